// SPDX-License-Identifier: GPL-2.0-only
/*
 * Events, from the provider to the consumer.  An upcall may come in any
 * context, even from inside our own call to the provider, so it only steps the
 * table.  The consumer's callback runs later, from the mailbox.
 */
#include "iwcm.h"
#include "portmap.h"

/* A non-zero result tells the provider to refuse the peer itself. */
static int iwcm_receive_request(struct iwcm_id *listener,
				const struct iw_cm_event *event)
{
	struct iwcm_args args = { .event = event };
	struct iwcm_id *child;
	int ret;

	child = iwcm_id_alloc(listener->cm.device, GFP_ATOMIC | __GFP_NOWARN);
	if (!child) {
		iwcm_id_report(listener, RDMA_REASON_NO_MEMORY, -ENOMEM);
		return -ENOMEM;
	}
	child->state = IWCM_REQUESTED;
	child->cm.provider_data = event->provider_data;
	child->cm.local_addr = event->local_addr;
	child->cm.m_local_addr = event->local_addr;
	child->cm.remote_addr = event->remote_addr;
	child->cm.m_remote_addr = event->remote_addr;
	rdma_mailbox_pause(&child->box);

	args.child = child;
	ret = iwcm_step(listener, IWCM_IN_REQUEST, &args);
	if (ret)
		iwcm_id_put(child);
	return ret;
}

static int iwcm_upcall_receive(struct iwcm_id *id, const struct iw_cm_event *event)
{
	const struct iwcm_args args = { .event = event };

	switch (event->event) {
	case IW_CM_EVENT_CONNECT_REQUEST:
		if (event->status)
			break;
		return iwcm_receive_request(id, event);
	case IW_CM_EVENT_CONNECT_REPLY:
		return iwcm_step(id, event->status ? IWCM_IN_REPLY_ERROR :
						     IWCM_IN_REPLY_OK, &args);
	case IW_CM_EVENT_ESTABLISHED:
		return iwcm_step(id, IWCM_IN_ESTABLISHED, &args);
	case IW_CM_EVENT_DISCONNECT:
		return iwcm_step(id, IWCM_IN_PEER_CLOSING, &args);
	case IW_CM_EVENT_CLOSE:
		return iwcm_step(id, IWCM_IN_CLOSED, &args);
	}
	iwcm_id_report(id, RDMA_REASON_IW_DRIVER_CONFUSED, event->event);
	return -EPROTO;
}

/* The provider's way in: the event_handler member of every id. */
int iwcm_upcall(struct iw_cm_id *cm_id, struct iw_cm_event *event)
{
	struct iwcm_id *id = to_iwcm_id(cm_id);
	int ret;

	/* Not every provider pins the id, and its callback may now destroy it. */
	kref_get(&id->ref);
	ret = iwcm_upcall_receive(id, event);
	iwcm_id_put(id);
	return ret;
}

static void iwcm_call_consumer(struct iwcm_id *id, const struct iwcm_notice *notice)
{
	struct iw_cm_event event = {
		.event		= notice->type,
		.status		= notice->status,
		.local_addr	= id->cm.local_addr,
		.remote_addr	= id->cm.remote_addr,
		.ird		= notice->ird,
		.ord		= notice->ord,
	};

	if (notice == &id->opening && id->private_data_len) {
		event.private_data = id->private_data;
		event.private_data_len = id->private_data_len;
	}
	if (notice->type == IW_CM_EVENT_CONNECT_REQUEST)
		event.provider_data = id->cm.provider_data;
	else if (notice->type == IW_CM_EVENT_CONNECT_REPLY)
		iwcm_portmap_connect_ended(id, notice->status);

	if (id->cm.cm_handler(&id->cm, &event))
		iwcm_id_destroy(id);
}

/* A request passes through the listener's mailbox, then is the child's first event. */
static void iwcm_hand_over(struct iwcm_id *listener, struct iwcm_id *child)
{
	child->cm.cm_handler = listener->cm.cm_handler;
	child->cm.context = listener->cm.context;
	iwcm_portmap_translate(listener, child);
	rdma_mailbox_enter(&child->box);
	rdma_mailbox_resume(&child->box);
	iwcm_call_consumer(child, &child->opening);
	rdma_mailbox_leave(&child->box);
}

/* The new id, if @letter is a request in a listener's mailbox. */
static struct iwcm_id *iwcm_child_of(struct rdma_letter *letter)
{
	struct iwcm_notice *notice = container_of(letter, struct iwcm_notice, letter);
	struct iwcm_id *child = container_of(notice, struct iwcm_id, opening);

	return notice->type == IW_CM_EVENT_CONNECT_REQUEST ? child : NULL;
}

static void iwcm_upcall_discard(struct rdma_mailbox *box, struct rdma_letter *letter)
{
	struct iwcm_id *child = iwcm_child_of(letter);

	if (!child)
		return;
	iwcm_id_report_refusal(child, RDMA_REASON_IW_LISTENER_CLOSED, -ECONNREFUSED);
	iwcm_id_destroy(child);
}

static void iwcm_upcall_deliver(struct rdma_mailbox *box, struct rdma_letter *letter)
{
	struct iwcm_id *id = container_of(box, struct iwcm_id, box);
	struct iwcm_id *child = iwcm_child_of(letter);
	bool destroyed;

	scoped_guard(spinlock_irq, &id->lock) {
		if (child)
			id->waiting--;
		destroyed = id->state == IWCM_STOPPING || id->state == IWCM_DESTROYED;
	}

	if (destroyed)
		iwcm_upcall_discard(box, letter);
	else if (child)
		iwcm_hand_over(id, child);
	else
		iwcm_call_consumer(id, container_of(letter, struct iwcm_notice, letter));
}

static void iwcm_box_get(struct rdma_mailbox *box)
{
	kref_get(&container_of(box, struct iwcm_id, box)->ref);
}

static void iwcm_box_put(struct rdma_mailbox *box)
{
	iwcm_id_put(container_of(box, struct iwcm_id, box));
}

const struct rdma_mailbox_ops iwcm_mailbox_ops = {
	.deliver	= iwcm_upcall_deliver,
	.discard	= iwcm_upcall_discard,
	.get		= iwcm_box_get,
	.put		= iwcm_box_put,
};
