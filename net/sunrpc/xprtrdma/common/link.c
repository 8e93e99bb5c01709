// SPDX-License-Identifier: GPL-2.0-only
/* The life of a link: building it, failing it and tearing it down.  See link.h. */
#include <rdma/cm_quirk.h>

#include "link.h"

/* Send-queue entries for each credit.  A busier queue spills into the backlog. */
#define WRS_PER_CREDIT 4u
/* ib_core adds an entry for each rdma_rw context, which we count on, and perhaps these. */
#define MORE_WRS_PER_CTX 2u

/* For all that RPCs wait for.  Its work waits neither for a peer nor for other work on it. */
struct workqueue_struct *rpcrdma_wq;
/* For links that have not come up: siw waits for the peer to connect one, or to free its QP. */
struct workqueue_struct *rpcrdma_slow_wq;

enum link_input { INPUT_PROGRESS, INPUT_FAILURE };

static const char *const state_names[] = {
	[RPCRDMA_LINK_NEW]		= "resolving address",
	[RPCRDMA_LINK_ROUTING]		= "resolving route",
	[RPCRDMA_LINK_CONNECTING]	= "connecting",
	[RPCRDMA_LINK_UP]		= "established",
	[RPCRDMA_LINK_DOWN]		= "down",
};

static const char *const input_names[] = {
	[INPUT_PROGRESS]	= "progress",
	[INPUT_FAILURE]		= "failure",
};

static const struct rdma_layer layer = {
	.name = "rpcrdma",
	.states = state_names,
	.inputs = input_names,
	.nr_states = ARRAY_SIZE(state_names),
	.nr_inputs = ARRAY_SIZE(input_names),
};

/* Describe @link for the flight recorder.  The result points into it. */
struct rdma_flight rpcrdma_link_flight(const struct rpcrdma_link *link)
{
	return (struct rdma_flight){
		.layer = &layer,
		.net = link->net,
		.local = link->local.ss_family ? (const struct sockaddr *)&link->local : NULL,
		.peer = (const struct sockaddr *)&link->peer,
		.device = link->device_name[0] ? link->device_name : NULL,
		.stage = state_names[READ_ONCE(link->last_state)],
		.passive = link->role->passive,
		.routed = true,
		.quiet = link->tested,
		.side = link->cause.side,
		.progress.established = READ_ONCE(link->last_state) == RPCRDMA_LINK_UP,
		.age_ms = jiffies_to_msecs(jiffies - link->born),
	};
}

/* Report trouble that the link survives. */
void rpcrdma_link_report(const struct rpcrdma_link *link, enum rdma_reason reason,
			 int code, const char *what)
{
	struct rdma_flight flight = rpcrdma_link_flight(link);

	rdma_flight_report(&flight, reason, code, "%s", what);
}

static void rpcrdma_report_end(struct rpcrdma_link *link)
{
	struct rdma_flight flight = rpcrdma_link_flight(link);
	enum rdma_reason reason = link->cause.reason;

	if (link->last_state == RPCRDMA_LINK_UP)
		pr_debug("rpcrdma: closed the connection with %pISpc\n", &link->peer);

	/* Clients come and go, and servers close idle connections. */
	flight.orderly = reason == RDMA_REASON_RPC_PEER_CLOSED &&
			 !(link->role->is_needed && link->role->is_needed(link));
	flight.trail = &link->trail;
	rdma_flight_report(&flight, reason, link->cause.code, link->cause.words ? "%s" : NULL,
			   link->cause.words);
}

/*
 * An iWARP close in good order waits for the peer, and some adapters then ignore a
 * move to error.  So a link that has failed is reset instead.
 */
static void rpcrdma_link_hang_up(struct rpcrdma_link *link)
{
	enum rdma_reason reason = link->cause.reason;

	if (reason && reason != RDMA_REASON_RPC_ONE_WAY && READ_ONCE(link->replaceable))
		rdma_stream_discard(link->id);
	if (reason && reason != RDMA_REASON_RPC_ONE_WAY &&
	    rdma_protocol_iwarp(link->device, link->id->port_num))
		rdma_stop_qp(link->qp);
	if (link->cause.words && reason != RDMA_REASON_RPC_PEER_CLOSED)
		rdma_try(rdma_note_failure, link->id);
	rdma_disconnect(link->id);
}

/* Behind a dead port, rxe takes 3 s to destroy a QP.  Calls that have another path go first. */
static bool rpcrdma_link_fence_early(struct rpcrdma_link *link)
{
	return link->last_state == RPCRDMA_LINK_UP && READ_ONCE(link->replaceable) &&
	       link->cause.reason && rdma_has_quirk(link->device, RDMA_QUIRK_QP_WAITS_FOR_ARP) &&
	       rdma_reset_qp(link->qp);
}

/*
 * The id goes before the QP, so that no event handler can meet a freed QP and
 * iWARP lets go of it.  Our own reference keeps the device past the id.
 */
static void rpcrdma_link_teardown(struct work_struct *work)
{
	struct rpcrdma_link *link = container_of(work, struct rpcrdma_link, teardown);
	unsigned int flags = rpcrdma_memalloc_save(false);

	cancel_delayed_work_sync(&link->watch);
	rpcrdma_report_end(link);

	if (link->last_state == RPCRDMA_LINK_UP)
		rpcrdma_link_hang_up(link);
	rpcrdma_sq_drain(link);
	if (link->cq && !link->role->on_cq_event)
		rdma_stop_polling(link->cq);
	if (link->id)
		rdma_destroy_id(link->id);
	link->fenced_early = rpcrdma_link_fence_early(link);
	if (link->fenced_early)
		link->role->fenced(link);
	if (link->qp)
		ib_destroy_qp(link->qp);
	if (link->cq)
		ib_free_cq(link->cq);

	if (!link->fenced_early)
		link->role->fenced(link);
	rpcrdma_buffers_free(link);
	if (link->pd)
		ib_dealloc_pd(link->pd);
	if (link->device)
		ib_device_put(link->device);
	link->role->gone(link);
	memalloc_flags_restore(flags);
}

/* For the last to leave a link. */
void rpcrdma_link_retire(struct rpcrdma_link *link)
{
	bool was_up = READ_ONCE(link->last_state) == RPCRDMA_LINK_UP;

	queue_work(was_up ? rpcrdma_wq : rpcrdma_slow_wq, &link->teardown);
}

/* The caller starts out inside the link, and keeps @net until gone(). */
void rpcrdma_link_init(struct rpcrdma_link *link, const struct rpcrdma_role *role,
		       struct net *net, u32 send_size, u32 recv_size)
{
	link->role = role;
	link->net = net;
	link->born = jiffies;
	link->trail.layer = &layer;
	link->offered = (struct rpcrdma_terms){
		.send_size = send_size,
		.recv_size = recv_size,
		.remote_invalidation = true,
	};
	refcount_set(&link->users, 2);
	spin_lock_init(&link->lock);
	INIT_LIST_HEAD(&link->recvs);
	INIT_LIST_HEAD(&link->idle_sends);
	INIT_WORK(&link->teardown, rpcrdma_link_teardown);
	rpcrdma_sq_init(&link->sq);
	rpcrdma_watch_init(link);
}

static int rpcrdma_create_queues(struct rpcrdma_link *link, struct rpcrdma_sizing *sizing)
{
	const struct ib_device_attr *limits = &link->device->attrs;
	/* One entry of the send queue is kept for the drain. */
	int most = min_t(int, rdma_max_send_wr(link->device, sizing->max_sge) -
			 MORE_WRS_PER_CTX * sizing->rdma_ctxs, limits->max_cqe / 2) - 1;
	int least = sizing->longest_op + RPCRDMA_SIGNAL_BATCH;
	struct ib_qp_init_attr attr = {
		.qp_type = IB_QPT_RC,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.port_num = link->id->port_num,
		.cap.max_recv_sge = 1,
		.cap.max_send_sge = sizing->max_sge,
		.cap.max_rdma_ctxs = sizing->rdma_ctxs,
	};
	struct ib_cq *cq;
	int err;

	if (most < least)
		return -EOPNOTSUPP;
	sizing->credits = min(sizing->credits, most - sizing->extra_recvs);
	link->sq.depth = clamp_t(u32, WRS_PER_CREDIT * sizing->credits + RPCRDMA_SIGNAL_BATCH,
				 least, most);
	attr.cap.max_send_wr = link->sq.depth + 1 - sizing->rdma_ctxs;
	attr.cap.max_recv_wr = sizing->credits + sizing->extra_recvs;

	cq = ib_alloc_cq(link->device, link, link->sq.depth + 1 + attr.cap.max_recv_wr,
			 rdma_next_comp_vector(link->device),
			 link->role->on_cq_event ? IB_POLL_DIRECT : IB_POLL_WORKQUEUE);
	if (IS_ERR(cq))
		return PTR_ERR(cq);
	link->cq = cq;
	if (link->role->on_cq_event) {
		cq->comp_handler = link->role->on_cq_event;
		ib_req_notify_cq(cq, IB_CQ_NEXT_COMP);
	}

	attr.send_cq = cq;
	attr.recv_cq = cq;
	err = rdma_create_qp(link->id, link->pd, &attr);
	if (!err)
		link->qp = link->id->qp;
	return err;
}

/**
 * rpcrdma_link_build() - give a link its PD, CQ, QP and one send buffer
 * @link: entered, with an id that is bound to a device
 * @sizing: what the role needs; its credits may be lowered
 *
 * Return: 0 or an errno.  The teardown frees whatever was made.
 */
int rpcrdma_link_build(struct rpcrdma_link *link, struct rpcrdma_sizing *sizing)
{
	struct rpcrdma_send *send;
	struct ib_pd *pd;
	int err;

	if (!ib_device_try_get(link->id->device))
		return -ENODEV;
	link->device = link->id->device;
	link->may_bounce = rdma_may_bounce(link->device);

	pd = ib_alloc_pd(link->device, 0);
	if (IS_ERR(pd))
		return PTR_ERR(pd);
	link->pd = pd;

	err = rpcrdma_create_queues(link, sizing);
	if (err)
		return err;

	send = rpcrdma_send_get(link);
	if (!send)
		return -ENOMEM;
	rpcrdma_send_put(link, send);
	return 0;
}

void rpcrdma_link_agree(struct rpcrdma_link *link, const struct rdma_conn_param *peer)
{
	u32 size = peer->private_data ? peer->private_data_len : 0;
	struct rpcrdma_terms theirs = rpcrdma_terms_decode(peer->private_data, size);

	link->offered.remote_invalidation = link->id->device->attrs.device_cap_flags &
					    IB_DEVICE_MEM_MGT_EXTENSIONS;
	link->agreed = rpcrdma_terms_agree(&link->offered, &theirs);
}

/**
 * rpcrdma_link_fail() - end a link
 * @link: need not be entered, but its memory must be held
 * @cause: kept if it is the first
 *
 * Context: process context; does not sleep.
 */
void rpcrdma_link_fail(struct rpcrdma_link *link, struct rpcrdma_cause cause)
{
	scoped_guard(spinlock, &link->lock) {
		if (link->state == RPCRDMA_LINK_DOWN)
			return;
		link->cause = cause;
		rdma_trail_add(&link->trail, link->state, INPUT_FAILURE,
			       RPCRDMA_LINK_DOWN, cause.reason, cause.code);
		rdma_trail_blame(&link->trail, cause.reason, cause.code);
		WRITE_ONCE(link->state, RPCRDMA_LINK_DOWN);
	}
	rpcrdma_link_leave(link);
}

static void rpcrdma_link_advance(struct rpcrdma_link *link, const struct rdma_cm_id *id,
				 enum rpcrdma_link_state state)
{
	guard(spinlock)(&link->lock);
	if (link->state >= state)
		return;
	link->local = id->route.addr.src_addr;
	strscpy(link->device_name, id->device->name, sizeof(link->device_name));
	rdma_trail_add(&link->trail, link->state, INPUT_PROGRESS, state,
		       RDMA_REASON_NONE, 0);
	WRITE_ONCE(link->last_state, state);
	WRITE_ONCE(link->state, state);
}

/* The part of handling an rdma_cm event that the two roles share. */
void rpcrdma_link_on_event(struct rpcrdma_link *link, struct rdma_cm_id *id,
			   const struct rdma_cm_event *event)
{
	struct rpcrdma_cause cause;

	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		rpcrdma_link_advance(link, id, RPCRDMA_LINK_ROUTING);
		break;
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		link->tested = rdma_is_probe(&event->param.conn);
		fallthrough;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		rpcrdma_link_advance(link, id, RPCRDMA_LINK_CONNECTING);
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		pr_debug("rpcrdma: connected with %pISpc on %s\n", &link->peer,
			 id->device->name);
		rpcrdma_link_advance(link, id, RPCRDMA_LINK_UP);
		break;
	default:
		if (rpcrdma_event_cause(event, &cause))
			rpcrdma_link_fail(link, cause);
	}
}

/* Return the link, entered, if @wc is a success that still matters. */
struct rpcrdma_link *rpcrdma_link_enter_completion(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rpcrdma_link *link = cq->cq_context;
	bool iwarp;

	if (!rpcrdma_link_enter(link))
		return NULL;
	if (likely(wc->status == IB_WC_SUCCESS))
		return link;

	iwarp = rdma_protocol_iwarp(link->device, link->id->port_num);
	/* rdma_cm flushes a refused connection's QP before it says why. */
	if (wc->status != IB_WC_WR_FLUSH_ERR || READ_ONCE(link->state) == RPCRDMA_LINK_UP)
		rpcrdma_link_fail(link, rpcrdma_completion_cause(wc->status, iwarp));
	rpcrdma_link_leave(link);
	return NULL;
}

int rpcrdma_links_init(void)
{
	if (rpcrdma_buffers_init())
		return -ENOMEM;
	rpcrdma_wq = alloc_workqueue("rpcrdma", WQ_UNBOUND | WQ_MEM_RECLAIM, WQ_UNBOUND_MAX_ACTIVE);
	if (!rpcrdma_wq)
		goto no_queue;
	rpcrdma_slow_wq = alloc_workqueue("rpcrdma_slow", WQ_UNBOUND, WQ_UNBOUND_MAX_ACTIVE);
	if (rpcrdma_slow_wq)
		return 0;
	destroy_workqueue(rpcrdma_wq);
no_queue:
	rpcrdma_buffers_exit();
	return -ENOMEM;
}

/* Waits for the links that were abandoned while they were connecting. */
void rpcrdma_links_exit(void)
{
	destroy_workqueue(rpcrdma_slow_wq);
	destroy_workqueue(rpcrdma_wq);
	rpcrdma_buffers_exit();
}
