// SPDX-License-Identifier: GPL-2.0-only
/*
 * Giving the transport a link, and taking it away.
 *
 * The connector is a work item that looks at the state of things, takes the one
 * step that is due and returns.  It waits for nothing, and does not hold
 * XPRT_LOCKED, so any number of transports can be without a server, and each can
 * be closed, readdressed or destroyed meanwhile.
 *
 * Demand is the tasks that sleep in xprt->pending.  The end of an attempt wakes
 * them all, and those that still want a link come back to ask for the next.
 */
#include <linux/random.h>
#include <linux/sunrpc/addr.h>

#include "client.h"
#include "plan.h"

/* Longer than address resolution, whose failure says more than a stall does. */
#define STALL_TIME	(6 * HZ)
/* ARP, the IB CM and TCP have not backed off far in an attempt as young as this. */
#define FIRST_RENEWAL	(2 * HZ)
/* How long a move may hold calls back for those before them, and how soon it may again. */
#define DRAIN_TIME	(2 * HZ)
#define DRAIN_INTERVAL	(5 * HZ)

static void rpcrdma_run_in(struct rpcrdma_client *client, unsigned long delay)
{
	/* This leaves alone a run that is due already, which may have work. */
	queue_delayed_work(rpcrdma_wq, &client->connector.work, delay);
}

/* Something has changed that the connector should look at.  Any context. */
void rpcrdma_connector_wake(struct rpcrdma_connector *connector)
{
	mod_delayed_work(rpcrdma_wq, &connector->work, 0);
}

static bool rpcrdma_connector_is_wanted(struct rpcrdma_client *client)
{
	return READ_ONCE(client->xprt.pending.qlen);
}

static void rpcrdma_stop_draining(struct rpcrdma_client *client)
{
	scoped_guard(spinlock, &client->lock)
		client->link->draining = false;
	xprt_write_space(&client->xprt);
}

static void rpcrdma_connector_hang_up(struct rpcrdma_connector *connector)
{
	struct rpcrdma_client *client = container_of(connector, struct rpcrdma_client, connector);

	if (connector->moving && client->link) {
		WRITE_ONCE(client->link->mpath.moving, false);
		rpcrdma_stop_draining(client);
	} else if (connector->attempt) {
		rpcrdma_release_outage(client);
	}
	rpcrdma_client_link_release(connector->attempt);
	connector->attempt = NULL;
	connector->moving = false;
}

/* A success counts too, so that a link which never carries a reply is paced. */
static void rpcrdma_lengthen_pause(struct rpcrdma_connector *connector)
{
	u32 pause = rpcrdma_plan_backoff(connector->pause_ms);

	connector->pause_ms = pause;
	/* The clients of one server should not all come back in step. */
	pause -= get_random_u32_below(pause / 4 + 1);
	connector->next_attempt = get_jiffies_64() + msecs_to_jiffies(pause);
}

/*
 * sunrpc sleeps 3 s on the errnos that it knows, and fails even a hard RPC on
 * the others.  So only a task that can act on the errno is told it.
 */
static bool rpcrdma_tell_task(struct rpc_task *task, void *error)
{
	int err = *(int *)error;
	bool rebinds = err == -ECONNREFUSED && task->tk_client->cl_autobind;

	task->tk_status = RPC_IS_SOFTCONN(task) || rebinds ? err : -EAGAIN;
	return true;
}

static void rpcrdma_connector_fail(struct rpcrdma_client *client, int err)
{
	struct rpc_wait_queue *waiting = &client->xprt.pending;

	rpcrdma_connector_hang_up(&client->connector);
	rpcrdma_lengthen_pause(&client->connector);
	/* The count keeps this from chasing tasks that have been told and are back. */
	for (unsigned int left = READ_ONCE(waiting->qlen); left; left--)
		rpc_wake_up_first(waiting, rpcrdma_tell_task, &err);
}

/* Make the attempt, which the caller has entered, the transport's link. */
static void rpcrdma_connector_adopt(struct rpcrdma_client *client, struct rpcrdma_client_link *cl)
{
	const struct rpcrdma_terms *terms = &cl->link.agreed;
	struct rpc_xprt *xprt = &client->xprt;

	guard(spinlock)(&xprt->transport_lock);
	/* This comes first: once calls can be sent, they too sleep in that queue. */
	xprt_wake_pending_tasks(xprt, -EAGAIN);
	xprt->stat.connect_time += jiffies - cl->link.born;
	xprt->stat.connect_count++;
	xprt->connect_cookie++;

	scoped_guard(spinlock, &client->lock) {
		client->callback_size = min3(terms->send_size, terms->recv_size, (u32)PAGE_SIZE) -
					RPCRDMA_PLAIN_HEADER;
		client->stats.mrs_allocated += list_count_nodes(&cl->idle_mrs);
		cl->link.no_probes = client->no_probes;
		/* Calls that still need another path will say so again. */
		client->needed = (struct rdma_mpath_ends){};
		cl->opening = client->has_resends ? RPCRDMA_OPENING_DUE : RPCRDMA_OPEN;
		/* Pairs with rpcrdma_client_received(). */
		smp_store_release(&cl->client, client);
		/* Pairs with rpcrdma_send_request(). */
		smp_store_release(&client->link, cl);
	}
	xprt_set_connected(xprt);
}

static void rpcrdma_connector_succeed(struct rpcrdma_client *client)
{
	struct rpcrdma_connector *connector = &client->connector;
	struct rpcrdma_client_link *cl = connector->attempt;

	rpcrdma_connector_adopt(client, cl);
	rpcrdma_link_leave(&cl->link);
	connector->attempt = NULL;
	connector->moving = false;
	connector->renewal_age = FIRST_RENEWAL;
	rpcrdma_lengthen_pause(connector);
	/* Silence to ping means something only from a server that is known to answer. */
	if (!rpcrdma_pinger_has_heard(client->pinger))
		rpcrdma_pinger_ask(client->pinger);
}

static void rpcrdma_connector_begin(struct rpcrdma_client *client,
				    const struct sockaddr_storage *server)
{
	struct rpcrdma_connector *connector = &client->connector;
	s64 pause = connector->next_attempt - get_jiffies_64();

	if (pause > 0) {
		rpcrdma_run_in(client, pause);
		return;
	}
	if (!rpcrdma_pinger_join(client, (const struct sockaddr *)server))
		connector->attempt = rpcrdma_attempt_start(client, server);
	if (!connector->attempt) {
		rpcrdma_connector_fail(client, -ENOMEM);
		return;
	}
	connector->stalled = false;
	rpcrdma_run_in(client, RPCRDMA_CLIENT_TICK);
}

static void rpcrdma_keep_waiting(struct rpcrdma_client *client)
{
	struct rpcrdma_connector *connector = &client->connector;
	struct rpcrdma_link *link = &connector->attempt->link;
	unsigned long age = jiffies - link->born;

	if (age >= STALL_TIME && !connector->stalled) {
		connector->stalled = true;
		rpcrdma_link_report(link, RDMA_REASON_RPC_CONNECT_STALLED, -ETIMEDOUT,
				    "Still trying");
		rpcrdma_note_outage(client, connector->attempt, RDMA_REASON_RPC_CONNECT_STALLED);
	}
	if (age >= RPCRDMA_CLIENT_TICK && rpcrdma_connector_is_wanted(client))
		rpcrdma_pinger_ask(client->pinger);
	rpcrdma_run_in(client, RPCRDMA_CLIENT_TICK);
}

static enum rpcrdma_link_state rpcrdma_state_of(struct rpcrdma_link *link)
{
	/* The lock orders this after the event that brought the terms or the cause. */
	guard(spinlock)(&link->lock);
	return link->state;
}

/* Its path has a say in that. */
static enum rpcrdma_link_state rpcrdma_attempt_state(struct rpcrdma_client *client)
{
	struct rpcrdma_client_link *cl = client->connector.attempt;

	if (rpcrdma_state_of(&cl->link) == RPCRDMA_LINK_UP)
		rpcrdma_path_arrive(client, cl);
	rpcrdma_path_check(client, cl);
	/* If it has come up just now, that wakes us again. */
	return cl->arrived || rpcrdma_link_is_down(&cl->link) ? rpcrdma_state_of(&cl->link) :
								RPCRDMA_LINK_CONNECTING;
}

static void rpcrdma_connector_follow(struct rpcrdma_client *client)
{
	struct rpcrdma_client_link *cl = client->connector.attempt;
	enum rpcrdma_link_state state = rpcrdma_attempt_state(client);
	struct rpcrdma_link *link = &cl->link;

	if (state == RPCRDMA_LINK_DOWN && rpcrdma_path_leave(cl)) {
		rpcrdma_connector_hang_up(&client->connector);
		client->connector.next_attempt = 0;
		rpcrdma_connector_wake(&client->connector);
	} else if (state == RPCRDMA_LINK_DOWN) {
		rpcrdma_note_outage(client, cl, link->cause.reason);
		rpcrdma_connector_fail(client, link->cause.error);
	} else if (state == RPCRDMA_LINK_UP && rpcrdma_link_enter(link)) {
		rpcrdma_connector_succeed(client);
	} else {
		rpcrdma_keep_waiting(client);
	}
}

/*
 * A request that went unanswered while the server was away is by now repeated
 * seldom, so a fresh one is quicker.  At no other time is one replaced: a server
 * that is only busy keeps every request that it is sent.  The age doubles, so that
 * a path which comes and goes cannot keep a slow connect from ever finishing.
 */
static void rpcrdma_on_server_return(struct rpcrdma_connector *connector)
{
	struct rpcrdma_client_link *cl = connector->attempt;

	connector->next_attempt = 0;
	if (cl && READ_ONCE(cl->link.state) == RPCRDMA_LINK_CONNECTING &&
	    jiffies - cl->link.born >= connector->renewal_age) {
		connector->renewal_age = min(2 * connector->renewal_age, 60UL * HZ);
		rpcrdma_connector_hang_up(connector);
	}
}

/* Whoever is inside the link may have been given a credit before the drain began. */
static bool rpcrdma_connector_drain(struct rpcrdma_client *client)
{
	struct rpcrdma_client_link *cl = client->link;

	guard(spinlock)(&client->lock);
	if (!cl->draining)
		client->connector.drain_ends = jiffies + DRAIN_TIME;
	cl->draining = true;
	return list_empty(&cl->calls) && !client->callbacks &&
	       cl->opening != RPCRDMA_OPENING_SENT && refcount_read(&cl->link.users) == 1;
}

/* The successor is up.  Once nothing is in flight, a reconnect loses nothing, and adopts it. */
static void rpcrdma_hand_over(struct rpcrdma_client *client)
{
	struct rpcrdma_connector *connector = &client->connector;
	struct rdma_flight flight;

	if (time_before(jiffies, connector->next_drain)) {
		rpcrdma_run_in(client, connector->next_drain - jiffies);
	} else if (rpcrdma_connector_drain(client)) {
		flight = rpcrdma_link_flight(&client->link->link);
		rdma_mpath_report_move(&flight, &connector->attempt->mpath.ends);
		rpcrdma_link_close(&client->link->link);
		xprt_force_disconnect(&client->xprt);
	} else {
		if (time_after(jiffies, connector->drain_ends)) {
			rpcrdma_stop_draining(client);
			connector->next_drain = jiffies + DRAIN_INTERVAL;
		}
		rpcrdma_run_in(client, 1);
	}
}

/* A link that is on the wrong path works on until one on a better path is up. */
static void rpcrdma_connector_steer(struct rpcrdma_client *client)
{
	struct rpcrdma_connector *connector = &client->connector;
	struct rpcrdma_client_link *cl = client->link;
	bool should_move = rpcrdma_path_check(client, cl);
	enum rpcrdma_link_state state;

	if (rpcrdma_link_is_down(&cl->link))
		return;
	if (connector->attempt) {
		state = rpcrdma_attempt_state(client);
		if (state == RPCRDMA_LINK_UP)
			rpcrdma_hand_over(client);
		if (state != RPCRDMA_LINK_DOWN)
			return;
		rpcrdma_connector_hang_up(connector);
		connector->next_attempt = get_jiffies_64() + HZ;
		rpcrdma_run_in(client, HZ);
	} else if (should_move && time_before64(get_jiffies_64(), connector->next_attempt)) {
		rpcrdma_run_in(client, HZ);
	} else if (should_move) {
		WRITE_ONCE(cl->mpath.moving, true);
		connector->moving = true;
		connector->stalled = false;
		connector->next_drain = jiffies;
		connector->attempt = rpcrdma_attempt_start(client, &cl->server);
		if (!connector->attempt)
			rpcrdma_connector_hang_up(connector);
	}
}

static void rpcrdma_connector_step(struct rpcrdma_client *client)
{
	struct rpcrdma_connector *connector = &client->connector;
	bool returned = atomic_xchg(&connector->server_returned, 0);
	struct sockaddr_storage server;

	if (client->link) {
		if (returned)
			rpcrdma_client_link_check(client->link);
		rpcrdma_connector_steer(client);
		return;
	}

	scoped_guard(spinlock, &client->lock)
		server = connector->server;
	if (connector->attempt && memcmp(&connector->attempt->server, &server, sizeof(server)))
		rpcrdma_connector_hang_up(connector);
	if (returned)
		rpcrdma_on_server_return(connector);

	if (connector->attempt)
		rpcrdma_connector_follow(client);
	else if (rpcrdma_connector_is_wanted(client))
		rpcrdma_connector_begin(client, &server);
}

static void rpcrdma_connector_work(struct work_struct *work)
{
	struct rpcrdma_client *client = container_of(work, typeof(*client), connector.work.work);
	unsigned int flags = rpcrdma_memalloc_save(atomic_read(&client->xprt.swapper));

	rpcrdma_connector_step(client);
	memalloc_flags_restore(flags);
}

void rpcrdma_connector_init(struct rpcrdma_connector *connector)
{
	INIT_DELAYED_WORK(&connector->work, rpcrdma_connector_work);
	connector->renewal_age = FIRST_RENEWAL;
}

/* rpcbind and sysfs change the address under XPRT_LOCKED, which the caller holds. */
static void rpcrdma_copy_address(struct rpcrdma_client *client)
{
	guard(spinlock)(&client->lock);
	client->connector.server = client->xprt.addr;
}

/* @task already sleeps in xprt->pending. */
void rpcrdma_connect(struct rpc_xprt *xprt, struct rpc_task *task)
{
	struct rpcrdma_client *client = to_client(xprt);
	bool too_late;

	rpcrdma_copy_address(client);
	/* While this is set, the next task to ask would sleep with XPRT_LOCKED held. */
	xprt_clear_connecting(xprt);
	scoped_guard(spinlock, &xprt->transport_lock)
		too_late = client->link;

	if (too_late || rpcrdma_call_move(to_call(task->tk_rqstp)))
		rpc_wake_up_queued_task(&xprt->pending, task);
	else
		rpcrdma_connector_wake(&client->connector);

	/* Only this way of letting go wakes someone who waits in sysfs. */
	if (xprt_lock_connect(xprt, task, client))
		xprt_unlock_connect(xprt, client);
}

/* Returns once the server can reach no memory through the link, if there was one. */
static void rpcrdma_connector_disown(struct rpcrdma_client *client)
{
	struct rpcrdma_client_link *cl = client->link;

	if (!cl)
		return;
	rpcrdma_link_close(&cl->link);
	wait_for_completion(&cl->torn_down);
	if (cl->answered || cl->link.cause.reason == RDMA_REASON_PATH_FAILOVER) {
		client->connector.pause_ms = 0;
		client->connector.next_attempt = 0;
	}
	scoped_guard(spinlock, &client->lock)
		client->link = NULL;
	rpcrdma_client_link_release(cl);
}

/* An attempt that is still wanted goes on, and keeps its place in the server's queue. */
void rpcrdma_close(struct rpc_xprt *xprt)
{
	struct rpcrdma_client *client = to_client(xprt);
	struct rpcrdma_connector *connector = &client->connector;

	disable_delayed_work_sync(&connector->work);
	rpcrdma_connector_disown(client);
	rpcrdma_copy_address(client);
	if (!rpcrdma_connector_is_wanted(client) && !connector->moving)
		rpcrdma_connector_hang_up(connector);

	/*
	 * Calls that will be resent keep their share of the window, so xprt->cong
	 * stands.  The new link's own count holds them to its first credit.
	 */
	scoped_guard(spinlock, &xprt->transport_lock)
		xprt->cwnd = RPC_CWNDSCALE;
	xprt->connect_cookie++;
	xprt_disconnect_done(xprt);

	enable_delayed_work(&connector->work);
	if (connector->attempt)
		rpcrdma_connector_wake(connector);
}

/* For a transport that is being destroyed. */
void rpcrdma_connector_stop(struct rpcrdma_client *client)
{
	disable_delayed_work_sync(&client->connector.work);
	rpcrdma_connector_hang_up(&client->connector);
	if (client->link) {
		struct rdma_flight flight = rpcrdma_outage_flight(client->link);

		rdma_outage_forget(&flight);
	}
	rpcrdma_connector_disown(client);
	rpcrdma_pinger_leave(client);
}
