// SPDX-License-Identifier: GPL-2.0-only
/*
 * The only caller of consumers' handlers.
 *
 * A lower CM's callback delivers directly, since that CM already keeps its
 * events in order.  Our own go through the id's mailbox.  The handler
 * mutex keeps the two apart.
 */
#include "id.h"
#include "report.h"
#include "transport.h"

static struct workqueue_struct *cma_workqueue;

static bool cma_event_holds_gid(struct cma_id *id, const struct rdma_cm_event *event)
{
	return event->event == RDMA_CM_EVENT_MULTICAST_JOIN ||
	       (event->event == RDMA_CM_EVENT_ESTABLISHED &&
		id->transport == &cma_sidr_transport);
}

/*
 * Called with the handler mutex, and releases it.  A non-zero result means that
 * the id has been destroyed; a lower CM that is calling must then destroy its
 * own id, which it does when its callback returns the same result.
 */
static int cma_event_deliver(struct cma_id *id, cma_translator *translate,
			     const void *arg, bool from_lower)
{
	struct rdma_cm_event event = {};
	int ret = CMA_SUPPRESS;

	lockdep_assert_held(&id->handler_mutex);

	if (cma_fsm_alive(cma_id_state(id)))
		ret = translate(id, arg, &event);
	if (ret == CMA_SUPPRESS) {
		ret = 0;
	} else if (ret == CMA_DELIVER) {
		rdma_cm_event_handler handler = READ_ONCE(id->pub.event_handler);
		bool holds_gid = cma_event_holds_gid(id, &event);

		ret = handler(&id->pub, &event);
		if (holds_gid)
			rdma_destroy_ah_attr(&event.param.ud.ah_attr);
	}

	if (ret)
		cma_id_start_destroy(id, ret);
	mutex_unlock(&id->handler_mutex);
	if (ret) {
		if (from_lower)
			cma_id_take_lower(id);
		cma_id_finish_destroy(id);
	}
	return ret;
}

void cma_handler_lock(struct cma_id *id)
{
	mutex_lock_nested(&id->handler_mutex, READ_ONCE(id->rank));
}

/* Take the handler mutex, but only if an event can then be delivered with no wait. */
bool cma_handler_trylock(struct cma_id *id)
{
	if (!id->prepare || !mutex_trylock(&id->handler_mutex))
		return false;
	lock_set_subclass(&id->handler_mutex.dep_map, READ_ONCE(id->rank), _THIS_IP_);
	if (!READ_ONCE(id->pub.qp) && (!cma_fsm_alive(cma_id_state(id)) || id->prepare(&id->pub)))
		return true;
	mutex_unlock(&id->handler_mutex);
	return false;
}

/* Deliver from the callback of @id's lower id, which must return the result. */
int cma_event_from_lower(struct cma_id *id, cma_translator *translate, const void *arg)
{
	cma_handler_lock(id);
	return cma_event_deliver(id, translate, arg, true);
}

/* The same from its nowait handler. */
bool cma_event_try_from_lower(struct cma_id *id, cma_translator *translate, const void *arg,
			      int *result)
{
	if (!cma_handler_trylock(id))
		return false;
	*result = cma_event_deliver(id, translate, arg, true);
	return true;
}

/* The same for a new id's first event, under its listener's handler mutex. */
int cma_event_offer(struct cma_id *child, cma_translator *translate, const void *request)
{
	mutex_lock_nested(&child->handler_mutex, RDMA_RANK_REQUEST);
	return cma_event_deliver(child, translate, request, true);
}

/* Deliver on this thread, which holds a reference to @id. */
void cma_event_from_host(struct cma_id *id, cma_translator *translate, const void *arg)
{
	cma_handler_lock(id);
	cma_event_deliver(id, translate, arg, false);
}

/* Have a worker deliver.  False if @letter is waiting already or @id is dead. */
bool cma_event_post(struct cma_id *id, struct cma_letter *letter)
{
	return rdma_mailbox_post(&id->mailbox, &letter->link);
}

/*
 * Deliver id->answer from inside the call that asked.  Only rdma_ucm can take
 * that: others hold locks across the call that their handlers want.
 */
void cma_event_answer(struct cma_id *id)
{
	if (id->user && mutex_trylock(&id->handler_mutex))
		cma_event_deliver(id, id->answer.translate, &id->answer, false);
	else
		cma_event_post(id, &id->answer);
}

/* Tell the consumer of @type, if the table takes @input. */
int cma_event_step(struct cma_id *id, struct rdma_cm_event *event,
		   enum rdma_cm_event_type type, enum cma_input input)
{
	event->event = type;
	if (!cma_id_step(id, input))
		return CMA_SUPPRESS;
	if (input == CMA_ESTABLISH && !event->status)
		cma_report_connected(id);
	return CMA_DELIVER;
}

/* The same for a close that the lower CM takes to be in good order. */
int cma_event_close(struct cma_id *id, struct rdma_cm_event *event)
{
	cma_report_closed(id);
	return cma_event_step(id, event, RDMA_CM_EVENT_DISCONNECTED, CMA_CLOSE);
}

/* The same for a new child, which now has its device and its lower id. */
int cma_event_request(struct cma_id *id, struct rdma_cm_event *event)
{
	cma_id_settle(id);
	cma_id_track(id);
	return cma_event_step(id, event, RDMA_CM_EVENT_CONNECT_REQUEST, CMA_REQUEST);
}

/* The same for a connection that has ended badly, which is also reported. */
int cma_event_end(struct cma_id *id, struct rdma_cm_event *event,
		  enum rdma_cm_event_type type, int status, enum rdma_reason reason)
{
	enum cma_input input = type == RDMA_CM_EVENT_DISCONNECTED ? CMA_CLOSE : CMA_FAIL;

	if (cma_fsm_next(cma_id_state(id), input))
		cma_report_failure(id, reason, status, NULL);
	event->status = status;
	return cma_event_step(id, event, type, input);
}

static struct cma_id *cma_mailbox_owner(struct rdma_mailbox *box)
{
	return container_of(box, struct cma_id, mailbox);
}

static void cma_mailbox_discard(struct rdma_mailbox *box, struct rdma_letter *link)
{
	struct cma_letter *letter = container_of(link, struct cma_letter, link);

	if (letter->done)
		letter->done(letter);
}

static void cma_mailbox_deliver(struct rdma_mailbox *box, struct rdma_letter *link)
{
	struct cma_letter *letter = container_of(link, struct cma_letter, link);

	cma_event_from_host(cma_mailbox_owner(box), letter->translate, letter);
	cma_mailbox_discard(box, link);
}

static void cma_mailbox_get(struct rdma_mailbox *box)
{
	cma_id_get(cma_mailbox_owner(box));
}

static void cma_mailbox_put(struct rdma_mailbox *box)
{
	cma_id_put(cma_mailbox_owner(box));
}

static const struct rdma_mailbox_ops cma_mailbox_ops = {
	.deliver	= cma_mailbox_deliver,
	.discard	= cma_mailbox_discard,
	.get		= cma_mailbox_get,
	.put		= cma_mailbox_put,
};

void cma_event_init(struct cma_id *id)
{
	rdma_mailbox_init(&id->mailbox, &cma_mailbox_ops, cma_workqueue);
}

/**
 * rdma_lock_handler - keep an id's handler from running
 * @id: the id
 *
 * Needed around rdma_accept() outside the handler.
 *
 * Context: Process; not in the handler of @id.
 */
void rdma_lock_handler(struct rdma_cm_id *id)
{
	/* A handler that is waiting may free the id before the unlock returns. */
	cma_id_get(to_cma_id(id));
	cma_handler_lock(to_cma_id(id));
}
EXPORT_SYMBOL(rdma_lock_handler);

/**
 * rdma_unlock_handler - undo rdma_lock_handler()
 * @id: the id
 */
void rdma_unlock_handler(struct rdma_cm_id *id)
{
	mutex_unlock(&to_cma_id(id)->handler_mutex);
	cma_id_put(to_cma_id(id));
}
EXPORT_SYMBOL(rdma_unlock_handler);

/**
 * rdma_set_nowait - let an id's handler run on a port's receive worker
 * @id: a new id; the children of a listener do as it does
 * @prepare: Is called first, with the handler held off, and gets what the handler
 *	would otherwise have to wait for.  If it returns false, the event comes from
 *	another worker.  Neither function may then wait for a lock that sleeps.
 *
 * This saves a switch of task for each event.
 */
void rdma_set_nowait(struct rdma_cm_id *id, bool (*prepare)(struct rdma_cm_id *id))
{
	to_cma_id(id)->prepare = prepare;
}
EXPORT_SYMBOL_GPL(rdma_set_nowait);

/**
 * rdma_event_msg - name an event
 * @event: any value
 *
 * Return: a constant string.
 */
const char *__attribute_const__ rdma_event_msg(enum rdma_cm_event_type event)
{
	static const char *const names[] = {
		[RDMA_CM_EVENT_ADDR_CHANGE]	 = "address change",
		[RDMA_CM_EVENT_ADDR_ERROR]	 = "address error",
		[RDMA_CM_EVENT_ADDR_RESOLVED]	 = "address resolved",
		[RDMA_CM_EVENT_CONNECT_ERROR]	 = "connect error",
		[RDMA_CM_EVENT_CONNECT_REQUEST]	 = "connect request",
		[RDMA_CM_EVENT_CONNECT_RESPONSE] = "connect response",
		[RDMA_CM_EVENT_DEVICE_REMOVAL]	 = "device removal",
		[RDMA_CM_EVENT_DISCONNECTED]	 = "disconnected",
		[RDMA_CM_EVENT_ESTABLISHED]	 = "established",
		[RDMA_CM_EVENT_MULTICAST_ERROR]	 = "multicast error",
		[RDMA_CM_EVENT_MULTICAST_JOIN]	 = "multicast join",
		[RDMA_CM_EVENT_REJECTED]	 = "rejected",
		[RDMA_CM_EVENT_ROUTE_ERROR]	 = "route error",
		[RDMA_CM_EVENT_ROUTE_RESOLVED]	 = "route resolved",
		[RDMA_CM_EVENT_TIMEWAIT_EXIT]	 = "timewait exit",
		[RDMA_CM_EVENT_UNREACHABLE]	 = "unreachable",
	};

	if ((unsigned int)event >= ARRAY_SIZE(names))
		return "unrecognized event";
	return names[event];
}
EXPORT_SYMBOL(rdma_event_msg);

int cma_event_start(void)
{
	cma_workqueue = rdma_mailbox_alloc_workqueue("rdma_cm");
	return cma_workqueue ? 0 : -ENOMEM;
}

void cma_event_stop(void)
{
	destroy_workqueue(cma_workqueue);
}
