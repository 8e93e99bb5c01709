// SPDX-License-Identifier: GPL-2.0-only
/*
 * Events, from rdma_cm to the process.  Each is on two lists, its file's and
 * its context's, so destroying or migrating a context touches only its own.
 *
 * librdmacm waits for as many acknowledgements as we say it has read.  Copying
 * an event out and counting it are therefore one step under the file's lock.
 */
#include <linux/pagemap.h>
#include <linux/poll.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <rdma/ib_marshall.h>

#include "ucma.h"

/**
 * struct ucma_event - one unread event
 * @in_file: in the file's events
 * @in_ctx: in the context's
 * @ctx: where it counts; for a request, the listener
 * @child: a request's new context, which the event owns
 * @group: the group of a multicast event, where it counts too
 * @body: what the process reads
 */
struct ucma_event {
	struct list_head in_file;
	struct list_head in_ctx;
	struct ucma_context *ctx;
	struct ucma_context *child;
	struct ucma_group *group;
	struct rdma_ucm_event_resp body;
};

/* Lock the file of a context that may be migrating. */
static struct ucma_file *ucma_lock_file_of(struct ucma_context *ctx)
	__acquires(&file->lock)
{
	struct ucma_file *file;

	guard(rcu)();
	for (;;) {
		file = READ_ONCE(ctx->file);
		spin_lock(&file->lock);
		if (file == READ_ONCE(ctx->file))
			return file;
		spin_unlock(&file->lock);
	}
}

static void ucma_event_account(struct ucma_event *event, int change)
{
	if (event->child) {
		event->ctx->requests += change;
	} else if (!event->group) {
		event->ctx->unread += change;
		atomic_add(change, &event->ctx->user->unread);
	}
}

static void ucma_event_queue(struct ucma_event *event, struct ucma_file *file)
{
	lockdep_assert_held(&file->lock);

	list_add_tail(&event->in_file, &file->events);
	list_add_tail(&event->in_ctx, &event->ctx->events);
	ucma_event_account(event, 1);
	wake_up_interruptible_poll(&file->readers, EPOLLIN | EPOLLRDNORM);
}

static void ucma_event_unqueue(struct ucma_event *event)
{
	lockdep_assert_held(&event->ctx->file->lock);

	list_del(&event->in_file);
	list_del(&event->in_ctx);
	ucma_event_account(event, -1);
}

static void ucma_fill_ud(struct rdma_ucm_ud_param *to, struct rdma_cm_id *id,
			 struct rdma_ud_param *from)
{
	*to = (struct rdma_ucm_ud_param){
		.qp_num			= from->qp_num,
		.qkey			= from->qkey,
		.private_data_len	= from->private_data_len,
	};
	ib_copy_ah_attr_to_user(id->device, &to->ah_attr, &from->ah_attr);
	if (to->private_data_len)
		memcpy(to->private_data, from->private_data, to->private_data_len);
}

static void ucma_fill_conn(struct rdma_ucm_conn_param *to,
			   const struct rdma_conn_param *from)
{
	*to = (struct rdma_ucm_conn_param){
		.qp_num			= from->qp_num,
		.private_data_len	= from->private_data_len,
		.srq			= from->srq,
		.responder_resources	= from->responder_resources,
		.initiator_depth	= from->initiator_depth,
		.flow_control		= from->flow_control,
		.retry_count		= from->retry_count,
		.rnr_retry_count	= from->rnr_retry_count,
	};
	if (to->private_data_len)
		memcpy(to->private_data, from->private_data, to->private_data_len);
}

/* The next event may then come on a port's receive worker. */
bool ucma_event_prepare(struct rdma_cm_id *id)
{
	struct ucma_context *ctx = id->context;

	if (!ctx->spare)
		ctx->spare = kzalloc(sizeof(*ctx->spare), GFP_NOWAIT | __GFP_NOWARN);
	return ctx->spare;
}

static struct ucma_event *ucma_event_alloc(struct ucma_context *ctx, struct rdma_cm_id *id,
					   struct rdma_cm_event *from, gfp_t gfp)
{
	struct ucma_event *event = ctx->spare ?: kzalloc(sizeof(*event), gfp);

	if (!event)
		return NULL;
	ctx->spare = NULL;
	event->ctx = ctx;
	event->body.uid = READ_ONCE(ctx->uid);
	event->body.id = ctx->handle;
	event->body.event = from->event;
	event->body.status = from->status;
	event->body.ece = from->ece;
	if (id->qp_type == IB_QPT_UD)
		ucma_fill_ud(&event->body.param.ud, id, &from->param.ud);
	else
		ucma_fill_conn(&event->body.param.conn, &from->param.conn);
	return event;
}

/* -ENOMEM makes an InfiniBand or RoCE peer try again.  rdma_cm reports it. */
static int ucma_receive_request(struct ucma_context *listener, struct rdma_cm_id *id,
				struct rdma_cm_event *from)
{
	struct ucma_context *child;
	struct ucma_event *event;
	struct ucma_file *file;
	bool room;

	event = ucma_event_alloc(listener, id, from, GFP_KERNEL);
	child = event ? ucma_ctx_alloc(listener->user, id->route.addr.dev_addr.net, GFP_KERNEL) :
			ERR_PTR(-ENOMEM);
	if (IS_ERR(child)) {
		if (PTR_ERR(child) == -ENOMEM)
			ucma_ctx_report(id, true, RDMA_REASON_NO_MEMORY, -ENOMEM);
		kfree(event);
		return -ENOMEM;
	}
	child->id = id;
	event->child = child;
	event->body.id = child->handle;

	file = ucma_lock_file_of(listener);
	room = listener->requests < listener->backlog;
	if (room) {
		id->context = child;
		ucma_event_queue(event, file);
	}
	spin_unlock(&file->lock);
	if (room)
		return 0;

	ucma_ctx_free(child);
	kfree(event);
	return -ENOMEM;
}

static void ucma_receive_multicast(struct ucma_context *ctx, struct ucma_event *event,
				   u32 handle)
{
	struct ucma_file *file = ucma_lock_file_of(ctx);
	struct ucma_group *group = ucma_group_find(ctx, handle);

	if (group) {
		event->group = group;
		event->body.id = group->handle;
		event->body.uid = group->uid;
		ucma_event_queue(event, file);
	}
	spin_unlock(&file->lock);
	if (!group)
		kfree(event);
}

/*
 * Commands that cause an event check for room first, and a connection has only
 * a few events.  That leaves ADDR_CHANGE, which the network can repeat without
 * end, and which says nothing new right after another.
 */
static bool ucma_event_is_surplus(struct ucma_context *ctx, enum rdma_cm_event_type type)
{
	lockdep_assert_held(&ctx->file->lock);

	return ctx->unread >= UCMA_MAX_UNREAD && type == RDMA_CM_EVENT_ADDR_CHANGE &&
	       list_last_entry(&ctx->events, struct ucma_event, in_ctx)->body.event == type;
}

static void ucma_event_receive(struct ucma_context *ctx, struct rdma_cm_id *id,
			       struct rdma_cm_event *from)
{
	struct ucma_event *event;
	struct ucma_file *file;
	bool room;

	/* Nothing would repeat a lost event, and the process would wait for ever. */
	event = ucma_event_alloc(ctx, id, from, GFP_KERNEL | __GFP_NOFAIL);

	if (from->event == RDMA_CM_EVENT_MULTICAST_JOIN ||
	    from->event == RDMA_CM_EVENT_MULTICAST_ERROR) {
		ucma_receive_multicast(ctx, event, (uintptr_t)from->param.ud.private_data);
		return;
	}

	file = ucma_lock_file_of(ctx);
	room = !ucma_event_is_surplus(ctx, from->event);
	if (room)
		ucma_event_queue(event, file);
	spin_unlock(&file->lock);
	if (!room) {
		ucma_ctx_report(id, false, RDMA_REASON_UCM_EVENTS_UNREAD, -ENOBUFS);
		kfree(event);
	}
}

/*
 * rdma_cm may call this from inside one of our own calls to it.  It waits for nothing
 * but memory, and after ucma_event_prepare() only for a request's, which may fail.
 */
int ucma_event_handler(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct ucma_context *ctx = id->context;

	if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST)
		return ucma_receive_request(ctx, id, event);

	if (event->event == RDMA_CM_EVENT_DEVICE_REMOVAL)
		ucma_ctx_device_removed(ctx);

	/* A passive id has no tag until it is accepted, which will now fail. */
	if (ctx->uid)
		ucma_event_receive(ctx, id, event);
	else
		rdma_flight_count(id->route.addr.dev_addr.net,
				  RDMA_REASON_UCM_NOT_ACCEPTED);
	return 0;
}

/* Call before a command that causes an event.  Returns 0 or -ENOBUFS. */
int ucma_events_check_room(struct ucma_context *ctx)
{
	bool crowded = atomic_read(&ctx->user->unread) >= ucma_user_limit(ctx->user);

	lockdep_assert_held(&ctx->mutex);

	scoped_guard(spinlock, &ctx->file->lock)
		if (ctx->unread < (crowded ? UCMA_MIN_UNREAD : UCMA_MAX_UNREAD))
			return 0;
	ucma_ctx_report(ctx->id, false, RDMA_REASON_UCM_EVENTS_UNREAD, -ENOBUFS);
	return -ENOBUFS;
}

/* Queue an event of the process's own.  A request has no tag for it until it is accepted. */
int ucma_events_post(struct ucma_context *ctx, u32 type, u32 status, u64 argument)
{
	int ret = ctx->uid ? ucma_events_check_room(ctx) : -EINVAL;
	struct ucma_event *event;

	if (ret)
		return ret;
	event = kzalloc(sizeof(*event), GFP_KERNEL_ACCOUNT);
	if (!event)
		return -ENOMEM;
	event->ctx = ctx;
	event->body.uid = ctx->uid;
	event->body.id = ctx->handle;
	event->body.event = type;
	event->body.status = status;
	memcpy(&event->body.param, &argument, sizeof(argument));

	guard(spinlock)(&ctx->file->lock);
	ucma_event_queue(event, ctx->file);
	return 0;
}

/* The caller holds the locks of both files. */
void ucma_events_move(struct ucma_context *ctx, struct ucma_file *to)
{
	struct ucma_event *event;

	lockdep_assert_held(&to->lock);

	list_for_each_entry(event, &ctx->events, in_ctx)
		list_move_tail(&event->in_file, &to->events);
	if (!list_empty(&ctx->events))
		wake_up_interruptible_poll(&to->readers, EPOLLIN | EPOLLRDNORM);
}

static void ucma_refuse_unread_request(struct ucma_context *child)
{
	scoped_guard(mutex, &child->mutex)
		if (child->id)
			ucma_ctx_report(child->id, true,
					RDMA_REASON_UCM_LISTENER_CLOSED, -ECONNREFUSED);
	ucma_ctx_destroy(child);
}

/* Drop the events of a context that cannot migrate, or @only those of a group. */
void ucma_events_purge(struct ucma_context *ctx, struct ucma_group *only)
{
	struct ucma_event *event, *next;
	LIST_HEAD(dropped);

	scoped_guard(spinlock, &ctx->file->lock) {
		list_for_each_entry_safe(event, next, &ctx->events, in_ctx) {
			if (only && event->group != only)
				continue;
			ucma_event_unqueue(event);
			list_add_tail(&event->in_ctx, &dropped);
		}
	}

	list_for_each_entry_safe(event, next, &dropped, in_ctx) {
		if (event->child)
			ucma_refuse_unread_request(event->child);
		kfree(event);
	}
}

/* Returns 0, -EAGAIN if there is no event, or -EFAULT if @to is not in memory. */
static int ucma_hand_out(struct ucma_file *file, void __user *to, size_t size)
{
	struct ucma_event *event;

	guard(spinlock)(&file->lock);
	event = list_first_entry_or_null(&file->events, struct ucma_event, in_file);
	if (!event)
		return -EAGAIN;
	if (copy_to_user_nofault(to, &event->body, size))
		return -EFAULT;

	ucma_event_unqueue(event);
	event->ctx->reported++;
	if (event->group)
		event->group->reported++;
	if (event->child)
		ucma_ctx_publish(event->child, file);
	kfree(event);
	return 0;
}

int ucma_get_event(struct ucma_call *call)
{
	size_t size = min(call->out_size, sizeof(struct rdma_ucm_event_resp));
	void __user *to = u64_to_user_ptr(call->in.get_event.response);
	struct ucma_file *file = call->file;
	int ret;

	for (;;) {
		ret = ucma_hand_out(file, to, size);
		if (ret == -EFAULT) {
			if (fault_in_subpage_writeable(to, size))
				return ret;
			if (fatal_signal_pending(current))
				return -EINTR;
			cond_resched();
			continue;
		}
		if (!ret || (call->filp->f_flags & O_NONBLOCK))
			return ret;
		ret = wait_event_interruptible(file->readers, !list_empty(&file->events));
		if (ret)
			return ret;
	}
}
