// SPDX-License-Identifier: GPL-2.0-only
/*
 * The life of an id.  Its consumer's destroy returns at once; the id then stays
 * as its device's orphan for as long as the table has something left to do.
 */
#include "path.h"

static struct kmem_cache *cm_id_cache;

int cm_id_cache_init(void)
{
	cm_id_cache = kmem_cache_create("ib_cm_id", sizeof(struct cm_id), 0, 0, NULL);
	return cm_id_cache ? 0 : -ENOMEM;
}

void cm_id_cache_exit(void)
{
	rcu_barrier();
	kmem_cache_destroy(cm_id_cache);
}

/* Not kfree_rcu(), for which an older kernel cannot wait. */
static void cm_id_free_rcu(struct rcu_head *rcu)
{
	kmem_cache_free(cm_id_cache, container_of(rcu, struct cm_id, rcu));
}

static void cm_id_free(struct kref *ref)
{
	struct cm_id *id = container_of(ref, struct cm_id, ref);

	if (id->peer)
		cm_peer_put(id->peer);
	if (id->dev)
		cm_device_put(id->dev);
	kfree(id->kept);
	kfree(id->listener);
	call_rcu(&id->rcu, cm_id_free_rcu);
}

void cm_id_put(struct cm_id *id)
{
	kref_put(&id->ref, cm_id_free);
}

struct cm_id *cm_id_create(struct ib_device *device, ib_cm_handler handler, void *context)
{
	struct cm_id *id = kmem_cache_zalloc(cm_id_cache, GFP_KERNEL);
	int err;

	if (!id)
		return ERR_PTR(-ENOMEM);
	id->pub.device = device;
	id->pub.cm_handler = handler;
	id->pub.context = context;
	id->pub.remote_cm_qpn = 1;
	id->dev = cm_device_get(device);
	id->trail.layer = &cm_layer;
	kref_init(&id->ref);
	spin_lock_init(&id->lock);
	INIT_LIST_HEAD(&id->orphan_node);
	cm_events_init(id);
	cm_timer_init(id);

	err = cm_index_add(id);
	if (err) {
		cm_id_put(id);
		return ERR_PTR(err);
	}
	return id;
}

/* Unlock after a step.  The credit that it freed starts other ids, under their locks. */
void cm_id_unlock(struct cm_id *id, unsigned long flags)
	__releases(&id->lock)
{
	struct cm_peer *peer = id->pacer_due ? id->peer : NULL;

	id->pacer_due = false;
	if (peer)
		kref_get(&peer->ref);
	spin_unlock_irqrestore(&id->lock, flags);
	if (peer) {
		cm_pacer_run(peer);
		cm_peer_put(peer);
	}
}

static void cm_orphan_unlink(struct cm_id *id)
{
	lockdep_assert_held(&id->dev->lock);

	if (list_empty(&id->orphan_node))
		return;
	list_del_init(&id->orphan_node);
	id->dev->nr_orphans--;
}

/* On reaching GONE.  The caller has a reference of its own. */
void cm_id_retire(struct cm_id *id)
{
	lockdep_assert_held(&id->lock);

	/* Before the device may go, which is as soon as it has no orphans. */
	cm_av_release(&id->av);
	cm_av_free(&id->alt_av);
	cm_index_remove(id);
	if (id->dev) {
		spin_lock(&id->dev->lock);
		cm_orphan_unlink(id);
		spin_unlock(&id->dev->lock);
	}
	cm_id_put(id);
}

/* Orphans that merely remember get half the room, and leave the rest to DREQs. */
static bool cm_orphan_adopt(struct cm_id *id)
{
	u32 room = id->state == CM_ORPHAN_DREQ_SENT ? CM_MAX_ORPHANS : CM_MAX_ORPHANS / 2;
	struct cm_device *dev = id->dev;

	guard(spinlock)(&dev->lock);
	if (dev->dead || dev->nr_orphans >= room)
		return false;
	list_add_tail(&id->orphan_node, &dev->orphans);
	dev->nr_orphans++;
	return true;
}

static void cm_orphan_end(struct cm_id *id)
{
	struct cm_step step = { CM_IN_ABANDON };

	if (id->state == CM_ORPHAN_DREQ_SENT) {
		step.reason = RDMA_REASON_IB_CLOSE_CUT_SHORT;
		if (!id->wait.sends)
			cm_step(id, &(struct cm_step){ CM_IN_RETRY });
	}
	cm_step(id, &step);
}

/* The device is dead, so it adopts no more. */
void cm_orphans_end(struct cm_device *dev)
{
	unsigned long flags;
	struct cm_id *id;

	for (;;) {
		scoped_guard(spinlock_irq, &dev->lock) {
			id = list_first_entry_or_null(&dev->orphans, struct cm_id, orphan_node);
			if (!id)
				return;
			kref_get(&id->ref);
		}
		spin_lock_irqsave(&id->lock, flags);
		cm_orphan_end(id);
		cm_id_unlock(id, flags);
		cm_id_put(id);
		cond_resched();
	}
}

/* Whether the peer is to hear nothing of a destroy. */
static bool cm_id_leaves_quietly(const struct cm_id *id, int error)
{
	switch (id->state) {
	case CM_REQ_RCVD:
	case CM_SIDR_REQ_RCVD:
		/* The consumer has no room just now, and the peer will ask again. */
		return error == -ENOMEM;
	case CM_REQ_SENT:
		return !id->wait.sends;
	case CM_ESTABLISHED:
		/* The QP is shared, and outlives the id. */
		return id->qp.type == IB_QPT_XRC_TGT;
	default:
		return false;
	}
}

/* @error is what the id's callback returned, or 0 from its owner. */
void cm_id_destroy(struct cm_id *id, int error)
{
	struct cm_step step = { CM_IN_DESTROY };
	unsigned long flags;

	kref_get(&id->ref);
	rdma_mailbox_close(&id->mailbox);
	if (id->listener)
		cm_backlog_close(id);

	spin_lock_irqsave(&id->lock, flags);
	if (cm_id_leaves_quietly(id, error)) {
		step.input = CM_IN_ABANDON;
		if (error)
			step.reason = RDMA_REASON_BACKLOG_FULL;
	}
	if (!cm_step(id, &step) && cm_traits[id->state].orphan) {
		/* A deleted GID keeps its index for as long as anything holds it. */
		cm_av_drop_gid(&id->av);
		cm_av_free(&id->alt_av);
		if (!cm_orphan_adopt(id))
			cm_orphan_end(id);
	}
	cm_id_unlock(id, flags);
	cm_id_put(id);
}

/**
 * ib_create_cm_id - make an idle communication id
 * @device: the device that it will use
 * @cm_handler: its callback; a non-zero return destroys the id
 * @context: for the callback
 *
 * Context: May sleep.
 * Return: the id, which the caller must destroy, or ERR_PTR(-ENOMEM).
 */
struct ib_cm_id *ib_create_cm_id(struct ib_device *device, ib_cm_handler cm_handler,
				 void *context)
{
	struct cm_id *id = cm_id_create(device, cm_handler, context);

	return IS_ERR(id) ? ERR_CAST(id) : &id->pub;
}
EXPORT_SYMBOL(ib_create_cm_id);

/**
 * ib_destroy_cm_id - give up an id, in any state
 * @cm_id: the id
 *
 * The peer is rejected or disconnected as the state requires.  On return no
 * callback is running and none will, unless the id is a listener that others
 * still share.
 *
 * Context: May sleep, for a running callback and for nothing else.
 */
void ib_destroy_cm_id(struct ib_cm_id *cm_id)
{
	struct cm_id *id = to_cm_id(cm_id);

	if (cm_listener_leave(id))
		cm_id_destroy(id, 0);
}
EXPORT_SYMBOL(ib_destroy_cm_id);

void ib_cm_set_flags(struct ib_cm_id *cm_id, unsigned int flags)
{
	struct cm_id *id = to_cm_id(cm_id);

	guard(spinlock_irqsave)(&id->lock);
	WRITE_ONCE(id->flags, flags);
}
EXPORT_SYMBOL_GPL(ib_cm_set_flags);

void ib_cm_set_nowait_handler(struct ib_cm_id *cm_id, ib_cm_nowait_handler handler)
{
	WRITE_ONCE(to_cm_id(cm_id)->nowait_handler, handler);
}
EXPORT_SYMBOL_GPL(ib_cm_set_nowait_handler);

void ib_cm_set_owner(struct ib_cm_id *cm_id, const struct rdma_owner *owner)
{
	struct cm_id *id = to_cm_id(cm_id);

	guard(spinlock_irqsave)(&id->lock);
	id->owner = *owner;
}
EXPORT_SYMBOL_GPL(ib_cm_set_owner);

void ib_cm_set_connect_timeout(struct ib_cm_id *cm_id, u32 ms)
{
	struct cm_id *id = to_cm_id(cm_id);

	guard(spinlock_irqsave)(&id->lock);
	id->connect_timeout_ms = ms;
}
EXPORT_SYMBOL_GPL(ib_cm_set_connect_timeout);

void ib_cm_set_keepalive(struct ib_cm_id *cm_id, u32 ms)
{
	struct cm_id *id = to_cm_id(cm_id);

	guard(spinlock_irqsave)(&id->lock);
	id->keepalive_ms = ms;
	if (cm_traits[id->state].timer == CM_TIMER_KEEPALIVE)
		cm_timer_keepalive(id);
}
EXPORT_SYMBOL_GPL(ib_cm_set_keepalive);

void ib_cm_get_progress(struct ib_cm_id *cm_id, struct rdma_progress *progress,
			struct rdma_trail *trail)
{
	struct cm_id *id = to_cm_id(cm_id);

	guard(spinlock_irqsave)(&id->lock);
	cm_wait_progress(id, progress);
	if (trail)
		*trail = id->trail;
}
EXPORT_SYMBOL_GPL(ib_cm_get_progress);
