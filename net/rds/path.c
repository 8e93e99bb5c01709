// SPDX-License-Identifier: GPL-2.0-only
/*
 * Runs the connection table.  Inputs change a path's state at once, under its
 * connection's lock; whatever sleeps is left to the path's own worker, so one
 * stuck peer delays no other.
 */
#include <linux/random.h>
#include <linux/wait_bit.h>

#include "conn.h"

/* Longer than stock's CM takes to repeat a lost request. */
#define ATTEMPT_DEADLINE	(6 * HZ)
/* A link that lasts less does not end the back-off. */
#define STABLE_TIME		HZ
#define FRESH_TIME		(HZ / 4)
/* How long a connection with nothing to send tries to get its link back. */
#define LINGER_TIME		(60 * HZ)
/* How often a link is tested while its peer has a congested port. */
#define POKE_INTERVAL		(5 * HZ)
/* How long a map that may be stale holds senders back before we ask for another. */
#define DOUBT_TIME		HZ
/* A refusal looks like a lost race, until it has happened this often. */
#define MAX_CROSSINGS		8

/* The first retry is at once; then a random part of a bound that doubles. */
static unsigned long rds_pause_length(const struct rds_path *path)
{
	const struct rds_settings *settings = &path->conn->rn->settings;
	u64 bound;

	if (path->attempts <= 1)
		return 0;
	bound = (u64)READ_ONCE(settings->reconnect_min) << min(path->attempts - 2, 24U);
	bound = min_t(u64, bound, READ_ONCE(settings->reconnect_max));
	return get_random_u32_inclusive(DIV_ROUND_UP((u32)bound, 2), bound);
}

static bool rds_opens_links(const struct rds_conn *conn)
{
	return conn->trans->stream && rds_key_is_lower(&conn->key);
}

static bool rds_link_wanted(const struct rds_path *path)
{
	const struct rds_conn *conn = path->conn;

	if (conn->key.mirror)
		return false;
	if (path != conn->paths)
		return rds_opens_links(conn) && conn->paths->state == RDS_UP &&
		       path < conn->paths + conn->peer_paths;
	if (conn->user_msgs)
		return true;
	/* The peer's address has moved to this host, so loopback serves it. */
	if (conn->trans->stream &&
	    rds_ip_is_local(conn->rn->net, &conn->key.faddr, conn->key.scope))
		return false;
	if (conn->far_map)
		return true;
	/* A stock peer at the higher address waits for us, however long it takes. */
	return conn->was_up &&
	       (rds_opens_links(conn) || time_before(jiffies, conn->down_at + LINGER_TIME));
}

static void rds_set_timer(struct rds_path *path, enum rds_timer timer)
{
	if (timer == RDS_TIMER_STOP) {
		timer_delete(&path->timer);
		return;
	}
	path->expires = jiffies + (timer == RDS_TIMER_PAUSE ? rds_pause_length(path) :
							      ATTEMPT_DEADLINE);
	mod_timer(&path->timer, path->expires);
}

static void rds_note_link_lost(struct rds_path *path)
{
	rds_count(path->conn->rn, conn_reset);
	path->conn->down_at = jiffies;
	if (time_after(jiffies, path->up_at + STABLE_TIME))
		path->attempts = 0;
}

static bool rds_path_transition(struct rds_path *path, enum rds_input input,
				enum rdma_reason reason, int code)
{
	const struct rds_cell *cell = &rds_table[path->state][input];

	lockdep_assert_held(&path->conn->lock);
	if (cell->verdict != RDS_ACT)
		return false;

	rdma_trail_add(&path->trail, path->state, input, cell->next, reason, code);
	if (path->state == RDS_UP)
		rds_note_link_lost(path);
	WRITE_ONCE(path->state, cell->next);
	rds_set_timer(path, cell->timer);
	if (path == path->conn->paths && (path->state == RDS_IDLE || path->state == RDS_DEAD))
		rdma_outage_release(&path->conn->outage);

	if (cell->job == RDS_JOB_ACCEPT) {
		path->link = path->offer;
		path->offer = NULL;
		path->yielding = false;
	}
	if (cell->job) {
		path->job = cell->job;
		queue_work(rds_workqueue, &path->work);
	}
	return true;
}

/* Returns whether the table acted on @input. */
bool rds_path_step(struct rds_path *path, enum rds_input input)
{
	return rds_path_transition(path, input, RDMA_REASON_NONE, 0);
}

static void rds_close_further_paths(struct rds_conn *conn)
{
	rds_for_each_path(path, conn)
		if (path != conn->paths)
			rds_path_fail(path, RDMA_REASON_RDS_REPLACED, 0, NULL);
}

void rds_path_fail(struct rds_path *path, enum rdma_reason reason, int code, const char *detail)
{
	bool connecting = path->state == RDS_CONNECTING;

	if (reason == RDMA_REASON_RDS_CROSSED && path->attempts >= MAX_CROSSINGS)
		reason = RDMA_REASON_RDS_REFUSED;
	if (!rds_path_transition(path, RDS_IN_FAILED, reason, code))
		return;
	path->yielding = connecting;
	if (reason != RDMA_REASON_RDS_RESET && path->attempts < UINT_MAX)
		path->attempts++;
	rds_report_failure(path, reason, code, detail);
	/* A restarted stock peer has room for one stream, and another path may have taken it. */
	if (reason == RDMA_REASON_RDS_REFUSED && path == path->conn->paths)
		rds_close_further_paths(path->conn);
}

/* Returns whether an attempt has begun. */
bool rds_path_end_pause(struct rds_path *path)
{
	if (path->state != RDS_BACKOFF)
		return false;
	if (rds_link_wanted(path))
		return rds_path_step(path, RDS_IN_RETRY);
	rds_path_step(path, RDS_IN_REST);
	return false;
}

static void rds_end_pause(struct rds_path *path)
{
	if (path == path->conn->paths && !path->conn->was_up)
		rds_retry_join(path->conn);
	else
		rds_path_end_pause(path);
}

/*
 * Senders that wait for a congested port send nothing, so nothing would show that
 * the peer has restarted.  A stream has TCP's keepalive for that, but its map may be stale.
 */
void rds_path_watch(struct rds_path *path)
{
	struct rds_conn *conn = path->conn;

	lockdep_assert_held(&conn->lock);
	if (path != conn->paths || path->state != RDS_UP || !conn->far_map ||
	    (conn->trans->stream && !conn->maps_mixed))
		return;
	path->expires = jiffies + (conn->trans->stream ? DOUBT_TIME : POKE_INTERVAL);
	mod_timer(&path->timer, path->expires);
}

/*
 * Stock repeats its map only when a stream connects, so end one that we never send on.
 * If none of those is up, a map will come with the next that is.
 */
static void rds_ask_for_map(struct rds_conn *conn)
{
	struct rds_path *path = conn->paths + conn->trans->max_paths;

	lockdep_assert_held(&conn->lock);
	while (conn->maps_mixed && --path != conn->paths) {
		if (path->state != RDS_UP)
			continue;
		conn->map_on = 0;
		conn->maps_mixed = false;
		rds_path_fail(path, RDMA_REASON_RDS_RESET, 0, NULL);
		return;
	}
}

static void rds_timer_expired(struct timer_list *timer)
{
	struct rds_path *path = timer_container_of(path, timer, timer);

	scoped_guard(spinlock_bh, &path->conn->lock) {
		if (time_before(jiffies, path->expires))
			return;
		if (path->state == RDS_BACKOFF)
			rds_end_pause(path);
		else if (path->state != RDS_UP)
			rds_path_fail(path, RDMA_REASON_RDS_NO_ANSWER, -ETIMEDOUT, NULL);
		if (path->state != RDS_UP || !path->conn->far_map)
			return;
		if (path->conn->trans->stream) {
			rds_ask_for_map(path->conn);
			return;
		}
		path->poke_due = true;
		rds_path_watch(path);
	}
	rds_path_kick(path, false);
}

/* Opens the further paths, which wait for the first so that it pairs with the peer's. */
void rds_conn_widen(struct rds_conn *conn)
{
	rds_for_each_path(path, conn)
		if (path != conn->paths && rds_link_wanted(path))
			rds_path_step(path, RDS_IN_DEMAND);
}

static void rds_run_connect(struct rds_path *path)
{
	struct rds_conn *conn = path->conn;
	struct rds_link *link = conn->trans->create(conn);

	scoped_guard(spinlock_bh, &conn->lock) {
		if (!link) {
			rds_path_fail(path, RDMA_REASON_NO_MEMORY, -ENOMEM, NULL);
			return;
		}
		link->path = path;
		link->retry = path->attempts > 1;
		path->link = link;
		if (READ_ONCE(conn->overrun))
			rds_path_fail(path, RDMA_REASON_RDS_OVERRUN, -ENOBUFS, NULL);
		if (path->state != RDS_CONNECTING)
			return;
	}
	conn->trans->connect(link);
}

static void rds_run_close(struct rds_path *path, struct rds_link *link)
{
	struct rds_conn *conn = path->conn;
	LIST_HEAD(done);

	if (link) {
		rds_link_release(link);
		wait_for_completion(&link->unused);
		conn->trans->close(link);
	}

	spin_lock_bh(&conn->lock);
	rds_queue_rewind(path, &done);
	path->link = NULL;
	if (path->state == RDS_DYING && path->offer) {
		swap(path->link, path->offer);
		path->job = RDS_JOB_CLOSE;
		queue_work(rds_workqueue, &path->work);
	} else {
		rds_path_step(path, RDS_IN_CLOSED);
		if (path->state == RDS_BACKOFF && !time_before(jiffies, path->expires))
			rds_end_pause(path);
	}
	spin_unlock_bh(&conn->lock);

	rds_queue_release(&done);
	if (link)
		conn->trans->free(link);
	smp_mb();	/* the new state, before the test for a waiter */
	wake_up_var(path);
}

static void rds_fail_with_link(struct rds_link *link)
{
	const struct rds_cause *cause = &link->cause;

	rds_path_fail(link->path, cause->reason, cause->code,
		      cause->detail[0] ? cause->detail : NULL);
}

static void rds_run_job(struct work_struct *work)
{
	struct rds_path *path = container_of(work, struct rds_path, work);
	struct rds_conn *conn = path->conn;
	struct rds_link *link;
	enum rds_job job;

	spin_lock_bh(&conn->lock);
	/* An offer can fail while it waits, when there is no path to tell. */
	if (path->job == RDS_JOB_ACCEPT && path->link->failed)
		rds_fail_with_link(path->link);
	job = path->job;
	path->job = RDS_JOB_NONE;
	link = path->link;
	spin_unlock_bh(&conn->lock);

	if (job == RDS_JOB_CONNECT)
		rds_run_connect(path);
	else if (job == RDS_JOB_ACCEPT)
		conn->trans->accept(link);
	else if (job == RDS_JOB_CLOSE)
		rds_run_close(path, link);
}

void rds_path_init(struct rds_path *path, struct rds_conn *conn)
{
	path->conn = conn;
	path->trail.layer = &rds_layer;
	INIT_WORK(&path->work, rds_run_job);
	timer_setup(&path->timer, rds_timer_expired, 0);
	INIT_LIST_HEAD(&path->queue);
	path->cursor = &path->queue;
}

/* Returns the link if it is up.  It is not closed until it is released. */
struct rds_link *rds_path_hold(struct rds_path *path)
{
	lockdep_assert_held(&path->conn->lock);
	if (path->state != RDS_UP)
		return NULL;
	refcount_inc(&path->link->users);
	return path->link;
}

void rds_link_release(struct rds_link *link)
{
	if (refcount_dec_and_test(&link->users))
		complete(&link->unused);
}

static struct rds_link *rds_lock_and_hold(struct rds_path *path)
{
	guard(spinlock_bh)(&path->conn->lock);
	return rds_path_hold(path);
}

/* Has the link, if there is one, look for something to send. */
void rds_path_kick(struct rds_path *path, bool may_sleep)
{
	struct rds_link *link = rds_lock_and_hold(path);

	if (link) {
		path->conn->trans->xmit(link, may_sleep);
		rds_link_release(link);
	}
}

void rds_path_resume(struct rds_path *path)
{
	struct rds_link *link = rds_lock_and_hold(path);

	if (link) {
		path->conn->trans->resume(link);
		rds_link_release(link);
	}
}

void rds_link_init(struct rds_link *link, struct rds_conn *conn, bool passive)
{
	link->conn = conn;
	link->key = &conn->key;
	link->net = conn->rn->net;
	link->passive = passive;
	refcount_set(&link->users, 1);
	init_completion(&link->unused);
}
EXPORT_SYMBOL_GPL(rds_link_init);

/*
 * A stream does not say which path it is for, so it takes the first free one.
 * If none is free the peer has lost some, and we cannot tell which.
 */
static struct rds_path *rds_path_for_stream(struct rds_conn *conn)
{
	for (unsigned int i = 0; i < (conn->peer_paths ?: conn->trans->max_paths); i++) {
		u8 state = conn->paths[i].state;

		if (state != RDS_UP && state != RDS_ACCEPTING && state != RDS_HANDOVER)
			return &conn->paths[i];
	}
	rds_close_further_paths(conn);
	return conn->paths;
}

static enum rds_input rds_path_rank_offer(const struct rds_path *path)
{
	const struct rds_contest contest = {
		.lower = rds_key_is_lower(&path->conn->key),
		.asked = path->link && READ_ONCE(path->link->asked),
		.yielding = path->yielding,
		.fresh = time_before(jiffies, path->up_at + FRESH_TIME),
	};

	return rds_rank_offer(path->state, &contest);
}

/* A stream that gets here has acknowledged data, and is never turned down for a limit. */
static enum rdma_reason rds_limit_reached(const struct rds_link *link)
{
	const struct rds_conn *conn = link->conn;

	if (!conn->trans->stream && READ_ONCE(conn->overrun))
		return RDMA_REASON_RDS_OVERRUN;
	if (link->over_budget && !conn->paths->link && !conn->user_msgs)
		return RDMA_REASON_RDS_TOO_MANY_PEERS;
	return RDMA_REASON_NONE;
}

/**
 * rds_link_offer - offer a connection a link that the peer has started
 * @link: the link
 *
 * Return: true if it was taken, after which it may be accepted, closed or freed
 * at any time; false if the caller must turn the peer down and free it.
 */
bool rds_link_offer(struct rds_link *link)
{
	struct rds_conn *conn = link->conn;
	struct rds_path *path;
	enum rdma_reason reason;
	enum rds_input input;

	guard(spinlock_bh)(&conn->lock);
	reason = rds_limit_reached(link);
	if (reason) {
		rds_report_refusal(link->net, link->key, link->port, reason, -ENOSPC);
		return false;
	}
	path = conn->trans->stream ? rds_path_for_stream(conn) : conn->paths;
	input = conn->trans->stream ? RDS_IN_OFFER : rds_path_rank_offer(path);
	if (rds_table[path->state][input].verdict != RDS_ACT) {
		rdma_flight_count(link->net, RDMA_REASON_RDS_CROSSED);
		return false;
	}
	/* So soon after it came up, this is the end of a crossing. */
	if (path->state == RDS_UP && time_before(jiffies, path->up_at + STABLE_TIME))
		rdma_flight_count(link->net, RDMA_REASON_RDS_CROSSED);
	else if (path->state == RDS_UP)
		rds_report(path, RDMA_REASON_RDS_REPLACED, 0, NULL);
	link->path = path;
	path->offer = link;
	return rds_path_step(path, input);
}
EXPORT_SYMBOL_GPL(rds_link_offer);

static bool rds_path_is_current(const struct rds_link *link)
{
	lockdep_assert_held(&link->conn->lock);
	return link->path && link->path->link == link;
}

/* The link can send.  A repeat is harmless.  May call the xmit and resume methods. */
void rds_link_up(struct rds_link *link)
{
	struct rds_conn *conn = link->conn;
	struct rds_path *path;

	scoped_guard(spinlock_bh, &conn->lock) {
		path = link->path;
		if (!rds_path_is_current(link) || !rds_path_step(path, RDS_IN_ESTABLISHED))
			return;
		WRITE_ONCE(link->stage, "connected");
		path->up_at = jiffies;
		path->yielding = false;
		path->map_due = true;
		conn->was_up = true;
		rds_path_watch(path);
		rds_report_recovery(path);
		rds_conn_widen(conn);
	}
	rds_path_resume(path);
	rds_path_kick(path, false);
}
EXPORT_SYMBOL_GPL(rds_link_up);

/* The first cause wins. */
void rds_link_end(struct rds_link *link, const struct rds_cause *cause)
{
	guard(spinlock_bh)(&link->conn->lock);
	if (!link->failed)
		link->cause = *cause;
	WRITE_ONCE(link->failed, true);
	if (rds_path_is_current(link))
		rds_fail_with_link(link);
}

/**
 * rds_link_fail - give up a link; the first cause wins
 * @link: the link, which the path's worker goes on to close
 * @reason: why
 * @code: the errno or the raw status
 * @fmt: the facts of this case; may be NULL
 * @...: its arguments
 */
void rds_link_fail(struct rds_link *link, enum rdma_reason reason, int code, const char *fmt, ...)
{
	struct rds_cause cause = { reason, code };
	va_list args;

	if (fmt) {
		va_start(args, fmt);
		vsnprintf(cause.detail, sizeof(cause.detail), fmt, args);
		va_end(args);
	}
	rds_link_end(link, &cause);
}
EXPORT_SYMBOL_GPL(rds_link_fail);

/*
 * The peer, which may not open streams, asks for one.  If we think that we have
 * some, sending on them shows which it has lost.
 */
void rds_conn_prodded(struct rds_conn *conn)
{
	scoped_guard(spinlock_bh, &conn->lock) {
		rds_path_step(conn->paths, RDS_IN_DEMAND);
		rds_path_step(conn->paths, RDS_IN_RETRY);
		rds_for_each_path(path, conn)
			path->map_due = true;
	}
	rds_for_each_path(path, conn)
		rds_path_kick(path, false);
}
EXPORT_SYMBOL_GPL(rds_conn_prodded);
