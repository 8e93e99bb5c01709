// SPDX-License-Identifier: GPL-2.0-only
/*
 * The client's end of a link.  An attempt runs by itself on rdma_cm's events and
 * knows of the transport only whom to wake, so that it can be abandoned at any
 * moment, even while it is blocked.
 */
#include "client.h"

#define RESOLVE_TIMEOUT_MS	5000
#define TRANSPORT_RETRIES	6	/* 7 means "for ever" to rxe */
/* The pinger's verdict may be from an earlier wait, until it has been asked afresh. */
#define TICKS_BEFORE_VERDICT	8

static void rpcrdma_free_link(struct kref *ref)
{
	struct rpcrdma_client_link *cl = container_of(ref, struct rpcrdma_client_link, ref);

	put_net(cl->link.net);
	kfree(cl);
}

/* The teardown waits for all who are inside the link, and one may be waiting for TCP. */
static void rpcrdma_client_unblock(struct rpcrdma_link *link)
{
	if (READ_ONCE(link->last_state) != RPCRDMA_LINK_CONNECTING ||
	    !refcount_inc_not_zero(&link->users))
		return;
	rdma_try(rdma_abandon_connect, link->id);
	rpcrdma_link_leave(link);
}

/* Close @cl, which may be NULL, and drop the transport's reference. */
void rpcrdma_client_link_release(struct rpcrdma_client_link *cl)
{
	if (!cl)
		return;
	scoped_guard(spinlock, &cl->link.lock)
		cl->connector = NULL;
	rpcrdma_link_close(&cl->link);
	rpcrdma_path_leave(cl);
	rpcrdma_client_unblock(&cl->link);
	kref_put(&cl->ref, rpcrdma_free_link);
}

static void rpcrdma_wake_connector(struct rpcrdma_client_link *cl)
{
	guard(spinlock)(&cl->link.lock);
	if (cl->connector)
		rpcrdma_connector_wake(cl->connector);
}

/* An outage is the server's, whichever path the link took. */
struct rdma_flight rpcrdma_outage_flight(struct rpcrdma_client_link *cl)
{
	struct rdma_flight flight = rpcrdma_link_flight(&cl->link);

	flight.peer = (struct sockaddr *)&cl->server;
	return flight;
}

void rpcrdma_note_outage(struct rpcrdma_client *client, struct rpcrdma_client_link *cl,
			 enum rdma_reason reason)
{
	struct rdma_flight flight = rpcrdma_outage_flight(cl);

	guard(spinlock)(&client->lock);
	rdma_outage_begin(&client->outage, &flight, reason);
}

/* No attempt is under way, and nothing waits on a silent link. */
void rpcrdma_release_outage(struct rpcrdma_client *client)
{
	guard(spinlock)(&client->lock);
	rdma_outage_release(&client->outage);
}

static bool rpcrdma_awaits_reply(struct rpcrdma_client_link *cl)
{
	guard(spinlock)(&cl->client->lock);
	return !list_empty(&cl->calls) || cl->opening == RPCRDMA_OPENING_SENT;
}

/* The opening call has no RPC, and so no timer of sunrpc's. */
static bool rpcrdma_opening_is_overdue(struct rpcrdma_client_link *cl)
{
	guard(spinlock)(&cl->client->lock);
	return cl->opening == RPCRDMA_OPENING_SENT && time_after(jiffies, cl->opening_deadline);
}

/* The link is kept even if the server is down, since it may only be cut off. */
static void rpcrdma_client_on_silence(struct rpcrdma_client_link *cl)
{
	struct rpcrdma_client *client = cl->client;

	rpcrdma_pinger_ask(client->pinger);
	if (++cl->silent_ticks < TICKS_BEFORE_VERDICT || !rpcrdma_pinger_is_down(client->pinger))
		return;
	scoped_guard(spinlock, &client->lock) {
		if (client->outage.held)
			return;
	}
	rpcrdma_link_report(&cl->link, RDMA_REASON_RPC_PEER_SILENT, -ETIMEDOUT,
			    "Calls are waiting, and it has stopped answering ping");
	rpcrdma_note_outage(client, cl, RDMA_REASON_RPC_PEER_SILENT);
}

static unsigned long rpcrdma_client_on_watch(struct rpcrdma_link *link, bool heard)
{
	struct rpcrdma_client_link *cl = to_client_link(link);
	bool waiting = rpcrdma_awaits_reply(cl);

	if (rpcrdma_opening_is_overdue(cl))
		rpcrdma_link_drop(link, RDMA_REASON_RPC_TIMEOUT, -ETIMEDOUT);
	else if (waiting && !heard)
		rpcrdma_client_on_silence(cl);
	else
		cl->silent_ticks = 0;
	if (!waiting)
		rpcrdma_release_outage(cl->client);
	return waiting ? RPCRDMA_CLIENT_TICK : 0;
}

/* The server is back, so a probe now fails only if it has forgotten the link. */
void rpcrdma_client_link_check(struct rpcrdma_client_link *cl)
{
	if (!rpcrdma_link_enter(&cl->link))
		return;
	if (rpcrdma_awaits_reply(cl)) {
		rpcrdma_stream_hurry(cl->link.id);
		rpcrdma_watch_probe(&cl->link);
	}
	rpcrdma_link_leave(&cl->link);
}

/* Nobody else is inside the link, but a task may be abandoning its call. */
static void rpcrdma_release_calls(struct rpcrdma_client_link *cl)
{
	struct rpcrdma_client *client = cl->client;
	struct rdma_flight flight = rpcrdma_outage_flight(cl);
	enum rdma_reason reason = cl->link.cause.reason;
	struct rpcrdma_call *call;

	spin_lock(&client->lock);
	/* A link that never opened has left the last one's calls as they were. */
	client->has_resends = !list_empty(&cl->calls) || cl->opening != RPCRDMA_OPEN;
	client->no_probes = cl->link.no_probes;
	/* Losing an idle link is no outage, and nor is dropping one on purpose. */
	if (reason && reason != RDMA_REASON_RPC_ABANDONED && reason != RDMA_REASON_PATH_FAILOVER &&
	    client->has_resends)
		rdma_outage_begin(&client->outage, &flight, reason);
	rdma_outage_release(&client->outage);

	while ((call = list_first_entry_or_null(&cl->calls, struct rpcrdma_call, node))) {
		if (call->reply.recv) {
			spin_unlock(&client->lock);
			rpcrdma_reply_deliver(cl, call);
			spin_lock(&client->lock);
			continue;
		}
		if (!list_empty(&call->mrs)) {
			client->stats.mrs_orphaned += list_count_nodes(&call->mrs);
			spin_unlock(&client->lock);
			rpcrdma_mrs_release(cl, call);
			spin_lock(&client->lock);
		}
		rpcrdma_call_pin(cl, call);
		rpcrdma_call_let_go(call);
	}
	spin_unlock(&client->lock);
}

static bool rpcrdma_client_is_needed(struct rpcrdma_link *link)
{
	return !to_client_link(link)->client || rpcrdma_awaits_reply(to_client_link(link));
}

/* The transport may take another link now, or be freed. */
static void rpcrdma_client_link_part(struct rpcrdma_client_link *cl)
{
	if (cl->client && cl->link.cause.reason)
		xprt_force_disconnect(&cl->client->xprt);
	rpcrdma_wake_connector(cl);
	complete(&cl->torn_down);
}

static void rpcrdma_client_on_fenced(struct rpcrdma_link *link)
{
	struct rpcrdma_client_link *cl = to_client_link(link);

	if (cl->client)
		rpcrdma_release_calls(cl);
	rpcrdma_mrs_destroy(cl);
	if (link->fenced_early)
		rpcrdma_client_link_part(cl);
}

static void rpcrdma_client_on_gone(struct rpcrdma_link *link)
{
	struct rpcrdma_client_link *cl = to_client_link(link);

	if (!link->fenced_early)
		rpcrdma_client_link_part(cl);
	kref_put(&cl->ref, rpcrdma_free_link);
}

static const struct rpcrdma_role client_role = {
	.watch = rpcrdma_client_on_watch,
	.is_needed = rpcrdma_client_is_needed,
	.received = rpcrdma_client_received,
	.fenced = rpcrdma_client_on_fenced,
	.gone = rpcrdma_client_on_gone,
};

static int rpcrdma_build_and_connect(struct rpcrdma_client_link *cl)
{
	struct rpcrdma_link *link = &cl->link;
	struct rpcrdma_sizing sizing = {
		.credits = cl->max_credits,
		.extra_recvs = RPCRDMA_CLIENT_EXTRA_RECVS,
		.longest_op = 2 * RPCRDMA_OFFER_SEGMENTS + 1,
		.max_sge = 1,
	};
	u8 terms[RPCRDMA_PRIVATE_DATA_SIZE];
	/* We issue no RDMA Reads, and credits make "receiver not ready" a fault. */
	struct rdma_conn_param param = {
		.private_data = terms,
		.private_data_len = sizeof(terms),
		.responder_resources = min(link->id->device->attrs.max_qp_rd_atom, U8_MAX),
		.retry_count = TRANSPORT_RETRIES,
	};
	int err;

	err = rpcrdma_link_build(link, &sizing);
	if (err)
		return err;
	cl->max_credits = sizing.credits;
	err = rpcrdma_mrs_init(cl);
	if (err)
		return err;
	err = rpcrdma_recvs_grow(link, cl->credits + RPCRDMA_CLIENT_EXTRA_RECVS);
	if (err)
		return err;

	rpcrdma_terms_encode(terms, &link->offered);
	return rdma_connect(link->id, &param);
}

static void rpcrdma_finish_step(struct rpcrdma_client_link *cl, int err)
{
	if (err) {
		rpcrdma_link_fail(&cl->link, rpcrdma_setup_cause(err));
		rpcrdma_wake_connector(cl);
	}
	rpcrdma_link_leave(&cl->link);
}

static void rpcrdma_setup_work(struct work_struct *work)
{
	struct rpcrdma_client_link *cl = container_of(work, struct rpcrdma_client_link, setup);
	unsigned int flags = rpcrdma_memalloc_save(cl->swapping);
	int err = rpcrdma_build_and_connect(cl);

	memalloc_flags_restore(flags);
	rpcrdma_finish_step(cl, err);
}

static void rpcrdma_resolve_route(struct rpcrdma_client_link *cl, struct rdma_cm_id *id)
{
	unsigned int flags = rpcrdma_memalloc_save(cl->swapping);
	int err = rdma_resolve_route(id, RESOLVE_TIMEOUT_MS);

	memalloc_flags_restore(flags);
	rpcrdma_finish_step(cl, err);
}

static int rpcrdma_client_on_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct rpcrdma_client_link *cl = id->context;
	struct rpcrdma_link *link = &cl->link;
	const struct rdma_conn_param *peer = &event->param.conn;

	if (event->event == RDMA_CM_EVENT_ESTABLISHED) {
		rpcrdma_link_agree(link, peer);
		cl->identity = rpcrdma_identity_decode(peer->private_data, peer->private_data ?
						       peer->private_data_len : 0);
	}
	rpcrdma_link_on_event(link, id, event);

	if (event->event == RDMA_CM_EVENT_ADDR_RESOLVED && rpcrdma_link_enter(link))
		rpcrdma_resolve_route(cl, id);
	else if (event->event == RDMA_CM_EVENT_ROUTE_RESOLVED && rpcrdma_link_enter(link))
		queue_work(rpcrdma_slow_wq, &cl->setup);
	else
		rpcrdma_wake_connector(cl);
	return 0;
}

static int rpcrdma_client_resolve(struct rpcrdma_client_link *cl)
{
	struct sockaddr_in6 source;
	struct rdma_cm_id *id;

	id = rdma_create_id(cl->link.net, rpcrdma_client_on_event, cl, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(id))
		return PTR_ERR(id);
	cl->link.id = id;
	rdma_try(rdma_set_reporting, id, RDMA_REPORT_SHARED);
	return rdma_resolve_addr(id, rdma_mpath_sockaddr(&source, &cl->mpath.ends.local, 0),
				 (struct sockaddr *)&cl->link.peer, RESOLVE_TIMEOUT_MS);
}

/**
 * rpcrdma_attempt_start() - begin to connect a new link to the server
 * @client: its connector is woken when the link is up or down
 * @server: the address and port
 *
 * Return: the link, for rpcrdma_client_link_release(); NULL if memory is short.
 */
struct rpcrdma_client_link *rpcrdma_attempt_start(struct rpcrdma_client *client,
						  const struct sockaddr_storage *server)
{
	struct rpcrdma_client_link *cl = kzalloc(sizeof(*cl), GFP_NOIO);
	struct rpc_xprt *xprt = &client->xprt;

	if (!cl)
		return NULL;
	rpcrdma_link_init(&cl->link, &client_role, get_net(xprt->xprt_net),
			  READ_ONCE(rpcrdma_client_settings.send_size),
			  READ_ONCE(rpcrdma_client_settings.recv_size));
	cl->server = *server;
	rpcrdma_path_pick(client, cl);
	cl->connector = &client->connector;
	cl->swapping = atomic_read(&xprt->swapper);
	cl->max_credits = xprt->max_reqs;
	cl->credits = 1;
	kref_init(&cl->ref);
	kref_get(&cl->ref);
	INIT_WORK(&cl->setup, rpcrdma_setup_work);
	init_completion(&cl->torn_down);
	INIT_LIST_HEAD(&cl->calls);
	INIT_LIST_HEAD(&cl->idle_mrs);
	INIT_LIST_HEAD(&cl->retired_mrs);

	rpcrdma_finish_step(cl, rpcrdma_client_resolve(cl));
	return cl;
}
