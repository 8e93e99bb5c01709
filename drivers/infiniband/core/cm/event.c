// SPDX-License-Identifier: GPL-2.0-only
/*
 * The only caller of consumers' handlers.  A request passes through two
 * mailboxes: the listener's puts requests in order, and the new id's runs the
 * callback.
 */
#include "rx.h"

static struct cm_id *cm_mailbox_owner(struct rdma_mailbox *box)
{
	return container_of(box, struct cm_id, mailbox);
}

static void cm_describe_req(struct ib_cm_req_event_param *param, struct cm_id *id,
			    struct cm_rx *rx)
{
	const struct cm_msg *req = &rx->msg;

	/* The peer's "local" is our "remote", and its initiator is our responder. */
	*param = (struct ib_cm_req_event_param){
		.listen_id = &rx->listener->pub,
		.bth_pkey = rx->bth_pkey,
		.port = id->av.port->num,
		.primary_path = &rx->path,
		.alternate_path = rx->has_alt_path ? &rx->alt_path : NULL,
		.ppath_sgid_attr = id->av.ah.grh.sgid_attr,
		.remote_ca_guid = cpu_to_be64(req->guid),
		.remote_qkey = req->qkey,
		.remote_qpn = req->qpn,
		.qp_type = id->qp.type,
		.starting_psn = req->psn,
		.responder_resources = req->initiator_depth,
		.initiator_depth = req->responder_resources,
		.local_cm_response_timeout = req->remote_timeout,
		.remote_cm_response_timeout = req->local_timeout,
		.flow_control = req->flow_control,
		.retry_count = req->retry_count,
		.rnr_retry_count = req->rnr_retry_count,
		.srq = req->srq,
		.ece = { req->vendor_id, req->attr_mod },
	};
}

static void cm_describe_rep(struct ib_cm_rep_event_param *param, struct cm_id *id,
			    const struct cm_msg *rep)
{
	*param = (struct ib_cm_rep_event_param){
		.remote_ca_guid = cpu_to_be64(rep->guid),
		.remote_qkey = rep->qkey,
		.remote_qpn = id->qp.remote_qpn,
		.starting_psn = rep->psn,
		.responder_resources = rep->initiator_depth,
		.initiator_depth = rep->responder_resources,
		.target_ack_delay = rep->target_ack_delay,
		.failover_accepted = rep->failover,
		.flow_control = rep->flow_control,
		.rnr_retry_count = rep->rnr_retry_count,
		.srq = rep->srq,
		.ece = { rep->vendor_id, rep->attr_mod },
	};
}

static void cm_describe(struct ib_cm_event *event, struct cm_id *id, struct cm_rx *rx)
{
	const struct cm_msg *msg = &rx->msg;

	event->private_data = (void *)msg->data;
	switch (msg->kind) {
	case CM_REQ:
		cm_describe_req(&event->param.req_rcvd, id, rx);
		break;
	case CM_REP:
		cm_describe_rep(&event->param.rep_rcvd, id, msg);
		break;
	case CM_MRA:
		event->param.mra_rcvd.service_timeout = msg->service_timeout;
		break;
	case CM_REJ:
		event->param.rej_rcvd = (struct ib_cm_rej_event_param){
			.reason = msg->code,
			.ari = (void *)msg->info,
			.ari_length = msg->info_len,
		};
		break;
	case CM_LAP:
		event->param.lap_rcvd.alternate_path = &rx->alt_path;
		break;
	case CM_SIDR_REQ:
		event->param.sidr_req_rcvd = (struct ib_cm_sidr_req_event_param){
			.listen_id = &rx->listener->pub,
			.service_id = cpu_to_be64(msg->service_id),
			.sgid_attr = id->av.ah.grh.sgid_attr,
			.bth_pkey = rx->bth_pkey,
			.port = id->av.port->num,
			.pkey = msg->pkey,
		};
		break;
	case CM_SIDR_REP:
		event->param.sidr_rep_rcvd = (struct ib_cm_sidr_rep_event_param){
			.status = msg->code,
			.qkey = msg->qkey,
			.qpn = msg->qpn,
			.info = (void *)msg->info,
			.info_len = msg->info_len,
			.sgid_attr = id->av.ah.grh.sgid_attr,
		};
		break;
	default:
		break;
	}
}

/* Hand a request to the listener's consumer, or if @listener is NULL refuse it. */
static void cm_hand_over(struct cm_id *listener, struct cm_rx *rx)
{
	struct cm_id *child = rx->child;
	enum ib_cm_state state = READ_ONCE(child->pub.state);

	atomic_dec(&rx->listener->listener.queued);
	/* An idle one was withdrawn while it waited, and nobody need hear of it. */
	if (!listener || state == IB_CM_IDLE || state == IB_CM_TIMEWAIT) {
		cm_id_destroy(child, 0);
	} else {
		child->pub.cm_handler = listener->pub.cm_handler;
		child->pub.context = listener->pub.context;
		ib_cm_set_flags(&child->pub, READ_ONCE(listener->flags) & IB_CM_ID_REPORTED);
		rdma_mailbox_run_first(&child->mailbox);
	}

	/* The consumer has seen that id destroyed, so the request needs another. */
	if (rx->no_room && !cm_backlog_expired(rx) && cm_backlog_admits(listener, rx))
		cm_request_admit(listener, rx);
	else if (listener && rx->was_held)
		cm_backlog_advance(listener);
	cm_rx_put(rx);
}

static void cm_deliver(struct rdma_mailbox *box, struct rdma_letter *mail)
{
	struct cm_letter *letter = container_of(mail, struct cm_letter, letter);
	struct cm_id *id = cm_mailbox_owner(box);
	struct ib_cm_event event = {};
	struct cm_rx *rx = NULL;
	ib_cm_handler handler;
	int err;

	if (letter->event == CM_EV_NONE) {
		cm_hand_over(id, container_of(letter, struct cm_rx, introduction));
		return;
	}

	event.event = letter->event - 1;
	if (letter->received) {
		rx = container_of(letter, struct cm_rx, letter);
		cm_describe(&event, id, rx);
	} else if (letter == &id->notices[CM_NOTICE_ERROR]) {
		event.param.send_status = id->send_status;
	}
	handler = READ_ONCE(id->pub.cm_handler);
	err = handler(&id->pub, &event);
	if (rx && rx->child == id)
		rx->no_room = err == -ENOMEM && READ_ONCE(id->pub.state) == IB_CM_REQ_RCVD;
	if (rx)
		cm_rx_put(rx);
	if (err)
		cm_id_destroy(id, err);
}

static void cm_discard(struct rdma_mailbox *box, struct rdma_letter *mail)
{
	struct cm_letter *letter = container_of(mail, struct cm_letter, letter);

	if (letter->event == CM_EV_NONE)
		cm_hand_over(NULL, container_of(letter, struct cm_rx, introduction));
	else if (letter->received)
		cm_rx_put(container_of(letter, struct cm_rx, letter));
}

static void cm_mailbox_get(struct rdma_mailbox *box)
{
	kref_get(&cm_mailbox_owner(box)->ref);
}

static void cm_mailbox_put(struct rdma_mailbox *box)
{
	cm_id_put(cm_mailbox_owner(box));
}

static const struct rdma_mailbox_ops cm_mailbox_ops = {
	.deliver	= cm_deliver,
	.discard	= cm_discard,
	.get		= cm_mailbox_get,
	.put		= cm_mailbox_put,
};

void cm_events_init(struct cm_id *id)
{
	int i;

	rdma_mailbox_init(&id->mailbox, &cm_mailbox_ops, cm_wq);
	for (i = 0; i < CM_NR_NOTICES; i++)
		rdma_letter_init(&id->notices[i].letter);
}

static struct cm_letter *cm_notice_for(struct cm_id *id, enum cm_event event)
{
	if (event == CM_EV_USER_ESTABLISHED)
		return &id->notices[CM_NOTICE_ESTABLISHED];
	if (event == CM_EV_TIMEWAIT_EXIT)
		return &id->notices[CM_NOTICE_TIMEWAIT_EXIT];
	return &id->notices[CM_NOTICE_ERROR];
}

/* With @rx, the caller follows with cm_events_start() once @id is unlocked. */
void cm_event_queue(struct cm_id *id, enum cm_event event, struct cm_rx *rx)
{
	struct cm_letter *letter = rx ? &rx->letter : cm_notice_for(id, event);

	lockdep_assert_held(&id->lock);

	letter->event = event;
	if (!rx) {
		rdma_mailbox_post(&id->mailbox, &letter->letter);
		return;
	}
	kref_get(&rx->ref);
	if (!rdma_mailbox_add(&id->mailbox, &letter->letter))
		cm_rx_put(rx);
}

/* May run callbacks on this thread. */
void cm_events_start(struct cm_id *id)
{
	if (READ_ONCE(id->flags) & IB_CM_ID_QUICK && !READ_ONCE(id->listener.unvouched))
		rdma_mailbox_run(&id->mailbox);
	else
		rdma_mailbox_kick(&id->mailbox);
}

/* Pass on @rx->child, whose paused mailbox holds the request.  Takes over the child. */
void cm_event_introduce(struct cm_id *listener, struct cm_rx *rx)
{
	atomic_inc(&listener->listener.queued);
	kref_get(&rx->ref);
	if (rdma_mailbox_add(&listener->mailbox, &rx->introduction.letter))
		cm_events_start(listener);
	else
		cm_hand_over(NULL, rx);
}
