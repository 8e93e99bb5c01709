// SPDX-License-Identifier: GPL-2.0-only
/* The only caller of consumers' handlers. */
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

/* With a @nowait_handler, false if that has declined. */
static bool cm_event_call(struct cm_id *id, const struct ib_cm_event *event,
			  ib_cm_nowait_handler nowait_handler, int *result)
{
	ib_cm_handler handler = READ_ONCE(id->pub.cm_handler);

	if (nowait_handler)
		return nowait_handler(&id->pub, event, result);
	*result = handler(&id->pub, event);
	return true;
}

/* Also undoes whatever a consumer that had no room did to @child. */
static void cm_child_inherit(struct cm_id *child, struct cm_id *listener)
{
	guard(spinlock_irq)(&child->lock);
	child->pub.cm_handler = listener->pub.cm_handler;
	child->pub.context = listener->pub.context;
	WRITE_ONCE(child->nowait_handler, NULL);
	WRITE_ONCE(child->flags, READ_ONCE(listener->flags) & IB_CM_ID_REPORTED);
	child->owner = (struct rdma_owner){};
	child->note = IB_CM_NOTE_NONE;
	child->keepalive_ms = 0;
}

/*
 * The last leg of a request's way: it is its new id's first event.  If *@result is 0,
 * the consumer owns that id, and may have destroyed it already.  Otherwise the caller
 * still does.  False if @nowait kept the consumer from being asked.
 */
bool cm_event_offer(struct cm_id *listener, struct cm_rx *rx, bool nowait, int *result)
{
	struct ib_cm_event event = { .event = rx->letter.event - 1 };
	struct cm_id *child = rx->child;
	bool asked;

	cm_child_inherit(child, listener);
	cm_describe(&event, child, rx);
	if (rx->msg.kind == CM_REQ)
		event.param.req_rcvd.listen_id = &listener->pub;
	else
		event.param.sidr_req_rcvd.listen_id = &listener->pub;

	rdma_mailbox_enter(&child->mailbox);
	asked = cm_event_call(child, &event, nowait ? READ_ONCE(listener->nowait_handler) : NULL,
			      result);
	if (asked && !*result)
		rdma_mailbox_resume(&child->mailbox);
	rdma_mailbox_leave(&child->mailbox);
	return asked;
}

/* The message that @mail is part of, if any. */
static struct cm_rx *cm_letter_rx(struct rdma_letter *mail)
{
	struct cm_letter *letter = container_of(mail, struct cm_letter, letter);

	return letter->received ? container_of(letter, struct cm_rx, letter) : NULL;
}

static bool cm_event_deliver(struct cm_id *id, struct rdma_letter *mail, bool nowait)
{
	struct cm_letter *letter = container_of(mail, struct cm_letter, letter);
	struct ib_cm_event event = { .event = letter->event - 1 };
	struct cm_rx *rx = cm_letter_rx(mail);
	int result;

	if (rx && rx->child)
		return cm_backlog_offer(id, rx, nowait);
	if (rx)
		cm_describe(&event, id, rx);
	else if (letter == &id->notices[CM_NOTICE_ERROR])
		event.param.send_status = id->send_status;

	if (!cm_event_call(id, &event, nowait ? READ_ONCE(id->nowait_handler) : NULL, &result))
		return false;
	if (rx)
		cm_rx_put(rx);
	if (result)
		cm_id_destroy(id, result);
	return true;
}

static void cm_mailbox_deliver(struct rdma_mailbox *box, struct rdma_letter *mail)
{
	cm_event_deliver(cm_mailbox_owner(box), mail, false);
}

static bool cm_mailbox_try_deliver(struct rdma_mailbox *box, struct rdma_letter *mail)
{
	struct cm_id *id = cm_mailbox_owner(box);

	return READ_ONCE(id->nowait_handler) && cm_event_deliver(id, mail, true);
}

static void cm_mailbox_discard(struct rdma_mailbox *box, struct rdma_letter *mail)
{
	struct cm_rx *rx = cm_letter_rx(mail);

	if (rx && rx->child)
		cm_backlog_drop(cm_mailbox_owner(box), rx, 0);
	else if (rx)
		cm_rx_put(rx);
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
	.deliver	= cm_mailbox_deliver,
	.try_deliver	= cm_mailbox_try_deliver,
	.discard	= cm_mailbox_discard,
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
	/* A request's letter goes to its listener. */
	if (cm_is_request(rx->msg.kind))
		return;
	kref_get(&rx->ref);
	if (!rdma_mailbox_add(&id->mailbox, &letter->letter))
		cm_rx_put(rx);
}

/* May run the nowait handler on this thread. */
void cm_events_start(struct cm_id *id)
{
	if (READ_ONCE(id->nowait_handler))
		rdma_mailbox_try(&id->mailbox);
	else
		rdma_mailbox_kick(&id->mailbox);
}
