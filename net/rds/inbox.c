// SPDX-License-Identifier: GPL-2.0-only
/*
 * A socket's queue of received messages, and what bounds it.  Nothing is refused.
 *
 * Above its receive buffer the port is congested, and senders stop.  What they
 * had already queued still comes, so there is a limit on memory, far higher.  At
 * half of that the port is full, and our own kind keep their queued messages
 * back.  Stock cannot be asked to, so at the limit its connection is paused.  A
 * peer that gets round that by reconnecting gets no more links.
 */
#include <linux/sched/clock.h>

#include "socket.h"

/* What one of ours may have had under way when the port filled up. */
#define HAWSER_SURPLUS	SZ_64M
/* What links that fail during a pause may deliver. */
#define MAX_SURPLUS	SZ_64M

/* What all sockets of the host hold beyond their allowances. */
static atomic_long_t total_backlog;

static u64 rds_inbox_allowance(const struct rds_sock *rs)
{
	return 8ULL * rds_sock_rcvbuf(rs);
}

static u64 rds_eighths_of_ram(unsigned int eighths)
{
	return (u64)(totalram_pages() / 8 * eighths) << PAGE_SHIFT;
}

static u64 rds_memory_limit(const struct rds_sock *rs)
{
	u64 others = atomic_long_read(&total_backlog) - rs->backlog, pool = rds_eighths_of_ram(4);

	lockdep_assert_held(&rs->lock);
	return rds_inbox_allowance(rs) + min_t(u64, READ_ONCE(rs->rn->settings.max_receive_backlog),
					       pool - min(pool, others));
}

/* Stock never congests loopback, so a program that set no size may send to itself first. */
static bool rds_inbox_has_rcvbuf(const struct rds_sock *rs)
{
	/* The flag is only ever set, and the next message sees it. */
	return data_race(rs->sk.sk_userlocks) & SOCK_RCVBUF_LOCK ||
	       READ_ONCE(rs->trans) != &rds_loop_transport;
}

/* Returns whether the port's congestion has changed. */
static bool rds_inbox_account(struct rds_sock *rs, const struct rds_msg *msg, int sign)
{
	bool congested = rs->congested, full = rs->full, over;
	size_t backlog;

	lockdep_assert_held(&rs->lock);
	rs->inbox_bytes += sign * (long)msg->hdr.len;
	rs->inbox_memory += sign * (long)rds_msg_truesize(msg);
	backlog = rs->inbox_memory - min_t(u64, rs->inbox_memory, rds_inbox_allowance(rs));
	if (backlog != rs->backlog) {
		atomic_long_add(backlog - rs->backlog, &total_backlog);
		rs->backlog = backlog;
	}

	/* Each clears at half the level where it is set. */
	WRITE_ONCE(rs->full, rs->inbox_memory > rds_memory_limit(rs) >> (1 + full));
	over = rs->inbox_bytes + congested > rds_sock_rcvbuf(rs) >> congested;
	WRITE_ONCE(rs->congested, rs->full || (over && rds_inbox_has_rcvbuf(rs)));
	return rs->congested != congested || rs->full != full;
}

/* @conn has added @size to a socket that is over its @limit. */
static void rds_inbox_restrain(struct rds_conn *conn, size_t size, u64 limit)
{
	bool tight = atomic_long_read(&total_backlog) > rds_eighths_of_ram(5);
	size_t grace = conn->is_hawser && !tight ? HAWSER_SURPLUS : 0;

	lockdep_assert_held(&conn->rx_lock);
	WRITE_ONCE(conn->surplus, conn->surplus + size);
	if (conn->surplus <= grace)
		return;
	WRITE_ONCE(conn->paused, true);
	if (tight || conn->surplus - grace > min_t(u64, 3 * limit, MAX_SURPLUS))
		WRITE_ONCE(conn->overrun, true);
}

/* Takes over @msg, unless the socket is closed. */
bool rds_inbox_add(struct rds_sock *rs, struct rds_msg *msg, struct rds_conn *conn)
{
	u32 len = msg->hdr.len;
	bool changed;

	if (sock_flag(&rs->sk, SOCK_RCVTSTAMP))
		msg->stamp = ktime_get_real();

	scoped_guard(spinlock_bh, &rs->lock) {
		if (rs->closed) {
			rds_count(rs->rn, recv_drop_dead_sock);
			return false;
		}
		if (rs->trace.rx_traces)
			msg->queued = local_clock();
		list_add_tail(&msg->node, &rs->inbox);
		changed = rds_inbox_account(rs, msg, 1);
		/* On loopback the senders themselves wait. */
		if (rs->full && !rds_conn_is_loop(conn) &&
		    rs->inbox_memory > rds_memory_limit(rs)) {
			WRITE_ONCE(rs->pausing, true);
			rds_inbox_restrain(conn, rds_msg_truesize(msg), rds_memory_limit(rs));
		}
	}
	rds_count(rs->rn, recv_queued);
	rds_count_add(rs->rn, recv_bytes_added_to_sock, len);
	if (changed)
		rds_cong_announce(rs);
	rs->sk.sk_data_ready(&rs->sk);
	return true;
}

/* Returns a reference to the first message, or NULL. */
struct rds_msg *rds_inbox_take(struct rds_sock *rs, bool peek)
{
	bool changed, resume;
	struct rds_msg *msg;

	if (list_empty(&rs->inbox))
		return NULL;
	scoped_guard(spinlock_bh, &rs->lock) {
		msg = list_first_entry_or_null(&rs->inbox, struct rds_msg, node);
		if (!msg)
			return NULL;
		if (peek)
			return rds_msg_get(msg);
		list_del(&msg->node);
		changed = rds_inbox_account(rs, msg, -1);
		resume = rs->pausing && rs->inbox_memory <= rds_memory_limit(rs) / 8 * 7;
		if (resume)
			WRITE_ONCE(rs->pausing, false);
	}
	rds_count_add(rs->rn, recv_bytes_freed_fromsock, msg->hdr.len);
	if (changed)
		rds_cong_announce(rs);
	if (resume)
		rds_conns_resume(rs->rn);
	return msg;
}

/* Undoes a take, so that a bad buffer loses no message. */
void rds_inbox_put_back(struct rds_sock *rs, struct rds_msg *msg)
{
	bool changed;

	rds_count_add(rs->rn, recv_bytes_added_to_sock, msg->hdr.len);
	scoped_guard(spinlock_bh, &rs->lock) {
		list_add(&msg->node, &rs->inbox);
		changed = rds_inbox_account(rs, msg, 1);
	}
	if (changed)
		rds_cong_announce(rs);
	rs->sk.sk_data_ready(&rs->sk);
}

/* Emptying the inbox also clears the port's congestion and ends its pauses. */
void rds_inbox_close(struct rds_sock *rs)
{
	struct rds_msg *msg;

	scoped_guard(spinlock_bh, &rs->lock)
		rs->closed = true;
	while ((msg = rds_inbox_take(rs, false))) {
		rds_msg_put(msg);
		cond_resched();
	}
}
