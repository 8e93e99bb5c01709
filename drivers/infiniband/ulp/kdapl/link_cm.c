// SPDX-License-Identifier: GPL-2.0-only
/*
 * A link's dealings with rdma_cm: the handshake, and the sorting of its events
 * into inputs of the table.  Nothing here asks what the fabric is.
 */
#include <linux/inet.h>
#include <rdma/ib_cm.h>
#include <compat/inet.h>

#include "dto.h"

#define KDAPL_RESOLVE_TIMEOUT_MS	4000
#define KDAPL_RETRIES			7	/* may mean for ever: see kdapl_link_watch() */

/* uDAPL marks a consumer's reject with its version; the consumer's data follows. */
static const u8 kdapl_reject_mark[] = { 2, 0, 2, 0 };

/* What a fault of the handshake means to DAT; @otherwise stands for one that says no more. */
static struct kdapl_step kdapl_step_for(struct rdma_verdict verdict, struct kdapl_step otherwise)
{
	switch (verdict.fault) {
	case RDMA_FAULT_NO_LISTENER:
	case RDMA_FAULT_RESET:
		return KDAPL_VERDICT(REJECT, DAT_REFUSED, verdict);
	case RDMA_FAULT_NO_ANSWER:
		if (verdict.code == -ETIMEDOUT)
			return KDAPL_VERDICT(NO_ANSWER, DAT_NO_ANSWER, verdict);
		fallthrough;
	case RDMA_FAULT_NO_DEVICE:
	case RDMA_FAULT_NO_ROUTE:
	case RDMA_FAULT_NO_NEIGHBOUR:
	case RDMA_FAULT_NO_PATH:
		return KDAPL_VERDICT(NO_ROUTE, DAT_UNREACHABLE, verdict);
	case RDMA_FAULT_DEVICE_REMOVED:
		return KDAPL_FAILURE(FAULT, DEVICE_REMOVED, -ENODEV);
	default:
		return otherwise;
	}
}

static struct kdapl_step kdapl_setup_failed(int err)
{
	return KDAPL_FAILURE(REJECT, DAT_SETUP_FAILED, err);
}

static struct kdapl_step kdapl_step_for_call(int err)
{
	return err ? kdapl_step_for(rdma_classify_errno(err), kdapl_setup_failed(err)) :
		     KDAPL_NO_STEP;
}

static int kdapl_link_move_qp(struct kdapl_link *link, enum ib_qp_state state,
			      const struct rdma_conn_param *depths)
{
	struct ib_qp_attr attr = { .qp_state = state };
	int mask, err;

	err = rdma_init_qp_attr(link->id, &attr, &mask);
	if (err)
		return err;
	if (depths) {
		attr.max_dest_rd_atomic = depths->responder_resources;
		attr.max_rd_atomic = depths->initiator_depth;
	}
	return ib_modify_qp(link->qp, &attr, mask);
}

static int kdapl_link_init_qp(struct kdapl_link *link)
{
	/* The default, 0, makes a peer that is ahead of our receives wait 655 ms. */
	return rdma_set_min_rnr_timer(link->id, IB_RNR_TIMER_001_28) ?:
	       kdapl_link_move_qp(link, IB_QPS_INIT, NULL);
}

/* Let the queue pair take the receives that have waited. */
static int kdapl_link_arm(struct kdapl_link *link)
{
	link->armed = true;
	return kdapl_dto_submit_waiting(link->ep);
}

static int kdapl_link_start_qp(struct kdapl_link *link, const struct rdma_conn_param *depths)
{
	int err = kdapl_link_move_qp(link, IB_QPS_RTR, depths) ?:
		  kdapl_link_move_qp(link, IB_QPS_RTS, depths);

	link->ready = !err;
	return err;
}

static struct rdma_conn_param kdapl_link_param(struct kdapl_link *link, const void *data,
					       size_t size)
{
	return (struct rdma_conn_param){
		.private_data = size ? data : NULL,
		.private_data_len = size,
		.responder_resources = link->ep->param.max_rdma_read_in,
		.initiator_depth = link->ep->param.max_rdma_read_out,
		.flow_control = 1,
		.retry_count = KDAPL_RETRIES,
		.rnr_retry_count = KDAPL_RETRIES,
		.qp_num = link->qp->qp_num,
	};
}

/* Start the handshake of an endpoint that has just entered its pending state. */
int kdapl_link_connect(struct kdapl_link *link, const struct dat_connect_param *param)
{
	struct dat_ep *ep = link->ep;
	struct sockaddr_storage source = ep->obj.ia->address;
	struct sockaddr *from = (struct sockaddr *)&source;
	struct kdapl_step step;
	int err;

	lockdep_assert_held(&ep->lock);
	link->data_size = param->private_data_size;
	if (link->data_size)
		memcpy(link->data, param->private_data, link->data_size);
	if (param->timeout_ms != DAT_TIMEOUT_INFINITE)
		queue_delayed_work(kdapl_wq, &link->deadline, msecs_to_jiffies(param->timeout_ms));

	err = rdma_resolve_addr(link->id, inet_addr_is_any(&source) ? NULL : from,
				(struct sockaddr *)&ep->remote, KDAPL_RESOLVE_TIMEOUT_MS);
	if (!err)
		return 0;
	step = kdapl_step_for(rdma_classify_errno(err),
			      KDAPL_FAILURE(ABANDON, DAT_SETUP_FAILED, err));
	kdapl_ep_step(ep, step);
	if (step.input != KDAPL_IN_ABANDON)
		return 0;
	return err == -EINVAL || err == -EAFNOSUPPORT ? -EINVAL : -ENOMEM;
}

/* Answer the request of an endpoint that has just entered its pending state. */
void kdapl_link_accept(struct kdapl_link *link, struct kdapl_offer offer,
		       const void *data, size_t size)
{
	struct rdma_conn_param param = kdapl_link_param(link, data, size);
	int err;

	lockdep_assert_held(&link->ep->lock);
	param.responder_resources = min(param.responder_resources, offer.reads_in);
	param.initiator_depth = min(param.initiator_depth, offer.reads_out);
	if (!param.initiator_depth)
		link->max_reads = 0;

	err = kdapl_link_init_qp(link) ?: kdapl_link_start_qp(link, &param) ?:
	      kdapl_link_arm(link) ?: rdma_accept(link->id, &param);
	if (err)
		kdapl_ep_step(link->ep, kdapl_setup_failed(err));
}

/* Refuse a request in the consumer's name. */
void kdapl_link_reject(struct kdapl_link *link)
{
	rdma_reject(link->id, kdapl_reject_mark, sizeof(kdapl_reject_mark),
		    IB_CM_REJ_CONSUMER_DEFINED);
}

static void kdapl_link_keep_data(struct kdapl_link *link, const void *data, u8 size)
{
	struct dat_ep *ep = link->ep;

	/* Later, the consumer may be reading what an earlier event brought. */
	if (ep->state != DAT_EP_STATE_ACTIVE_CONNECTION_PENDING || !data)
		return;
	memcpy(ep->peer_data, data, size);
	ep->peer_data_size = size;
}

static struct kdapl_step kdapl_link_addr_resolved(struct kdapl_link *link)
{
	int err;

	if (link->id->device != link->device->ib)
		return KDAPL_FAILURE(NO_ROUTE, DAT_WRONG_ADAPTER, -EXDEV);
	err = kdapl_link_init_qp(link) ?: kdapl_link_arm(link);
	if (err)
		return kdapl_setup_failed(err);
	return kdapl_step_for_call(rdma_resolve_route(link->id, KDAPL_RESOLVE_TIMEOUT_MS));
}

/*
 * siw blocks here for as long as a TCP connect takes, so there the endpoint is
 * unlocked and can time out or be freed.  The reaper waits for this handler.
 */
static struct kdapl_step kdapl_link_route_resolved(struct kdapl_link *link)
{
	struct rdma_conn_param param = kdapl_link_param(link, link->data, link->data_size);
	bool blocks = rdma_has_quirk(link->device->ib, RDMA_QUIRK_BLOCKING_CONNECT);
	int err;

	if (blocks)
		mutex_unlock(&link->ep->lock);
	err = rdma_connect_locked(link->id, &param);
	if (blocks)
		mutex_lock(&link->ep->lock);
	return kdapl_step_for_call(err);
}

/* The peer has accepted, and the last step of the handshake is ours. */
static struct kdapl_step kdapl_link_response(struct kdapl_link *link,
					     const struct rdma_conn_param *peer)
{
	int err;

	/* INIT again, as only now does rdma_cm know what access to grant. */
	err = kdapl_link_move_qp(link, IB_QPS_INIT, NULL) ?: kdapl_link_start_qp(link, NULL) ?:
	      rdma_accept(link->id, NULL);
	if (err)
		return kdapl_setup_failed(err);
	if (!peer->initiator_depth)
		link->max_reads = 0;
	kdapl_link_keep_data(link, peer->private_data, peer->private_data_len);
	return (struct kdapl_step){ KDAPL_IN_ESTABLISHED };
}

/*
 * Only data shows a consumer's hand, and IB pads every reject with zeroes.  The
 * status cannot tell: siw reports a consumer's reject as a reset.
 */
static struct kdapl_step kdapl_link_rejected(struct kdapl_link *link,
					     struct rdma_cm_event *event,
					     struct rdma_verdict verdict)
{
	const size_t mark = sizeof(kdapl_reject_mark);
	const u8 *data = event->param.conn.private_data;
	u8 size = event->param.conn.private_data_len;

	if (!data || !memchr_inv(data, 0, size))
		return KDAPL_VERDICT(REJECT, DAT_REFUSED, verdict);
	if (size >= mark && !memcmp(data, kdapl_reject_mark, mark))
		kdapl_link_keep_data(link, data + mark, size - mark);
	else
		kdapl_link_keep_data(link, data, size);
	return KDAPL_FAILURE(PEER_REJECT, REJECTED_BY_PEER, event->status);
}

/* A close that finds the connection already dead is a break. */
static struct kdapl_step kdapl_link_closed(struct kdapl_link *link, struct rdma_verdict verdict)
{
	struct kdapl_step fault;

	/* The completion that shows a fault may be behind this event. */
	kdapl_link_drain(link);
	fault = kdapl_link_fault(link);
	if (fault.reason)
		return fault;
	if (verdict.fault == RDMA_FAULT_SILENCE)
		return KDAPL_VERDICT(NO_ANSWER, DAT_NO_ANSWER, verdict);
	if (verdict.fault != RDMA_FAULT_CLOSED)
		return KDAPL_VERDICT(REJECT, DAT_LINK_FAILED, verdict);
	if (!link->open)
		return KDAPL_FAILURE(CLOSED, DAT_LINK_FAILED, -ECONNABORTED);
	return (struct kdapl_step){ KDAPL_IN_CLOSED };
}

static struct kdapl_step kdapl_link_handle(struct kdapl_link *link, struct rdma_cm_event *event)
{
	const struct rdma_conn_param *peer = &event->param.conn;
	struct rdma_verdict verdict = rdma_classify_event(event);

	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		return kdapl_link_addr_resolved(link);
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		return kdapl_link_route_resolved(link);
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
		return kdapl_link_response(link, peer);
	case RDMA_CM_EVENT_ESTABLISHED:
		kdapl_link_keep_data(link, peer->private_data, peer->private_data_len);
		return (struct kdapl_step){ KDAPL_IN_ESTABLISHED };
	case RDMA_CM_EVENT_REJECTED:
		return kdapl_link_rejected(link, event, verdict);
	case RDMA_CM_EVENT_DISCONNECTED:
		return kdapl_link_closed(link, verdict);
	default:
		if (!verdict.fault)
			return KDAPL_NO_STEP;
		return kdapl_step_for(verdict, KDAPL_VERDICT(FAULT, DAT_LINK_FAILED, verdict));
	}
}

/* The handler of every link's id.  Only the reaper destroys the id. */
int kdapl_link_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct kdapl_link *link = id->context;
	struct dat_ep *ep = link->ep;
	struct kdapl_step step;

	/* If the peer withdraws a request, the accept will fail and say so. */
	if (!ep)
		return 0;

	guard(mutex)(&ep->lock);
	if (ep->link != link)
		return 0;
	step = kdapl_link_handle(link, event);
	if (ep->link == link && step.input != KDAPL_NR_INPUTS)
		kdapl_ep_step(ep, step);
	return 0;
}
