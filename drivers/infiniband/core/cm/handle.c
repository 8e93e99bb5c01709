// SPDX-License-Identifier: GPL-2.0-only
/*
 * Address handles.  MADs are posted with interrupts off, and most drivers make a
 * handle in memory, so each MAD gets its own.  Where that would spin on firmware, a
 * worker makes the handle while the MADs wait in order, and later ones share it.
 * It soon goes again, because it holds its GID.
 */
#include "port.h"

#include <linux/jhash.h>
#include <linux/sched/mm.h>

#define CM_HANDLE_SWEEP (HZ / 8)

/* Hashed and compared as bytes. */
struct cm_handle_key {
	const struct ib_gid_attr *source;
	union ib_gid dgid;
	u32 flow_label;
	u16 dlid;
	u8 dmac[ETH_ALEN];
	u8 sl;
	u8 path_bits;
	u8 rate;
	u8 traffic_class;
	u8 hop_limit;
};

/* Under its table's lock. */
struct cm_handle {
	struct hlist_node node;
	struct cm_handle_key key;
	struct cm_port *port;
	struct rdma_ah_attr attr;	/* until @work has run */
	struct work_struct work;
	struct ib_ah *ah;
	bool ready;			/* no MAD waits, and @ah is set */
	bool recent;
	u32 users;			/* MADs, and @work */
	struct ib_mad_send_buf *first;	/* those that wait, linked by context[1] */
	struct ib_mad_send_buf *last;
};

static u32 cm_handle_key_init(struct cm_handle_key *key, struct rdma_ah_attr *attr, u32 seed)
{
	memset(key, 0, sizeof(*key));
	key->source = attr->grh.sgid_attr;
	key->dgid = attr->grh.dgid;
	key->flow_label = attr->grh.flow_label;
	key->dlid = rdma_ah_get_dlid(attr);
	if (attr->type == RDMA_AH_ATTR_TYPE_ROCE)
		memcpy(key->dmac, attr->roce.dmac, ETH_ALEN);
	key->sl = attr->sl;
	key->path_bits = rdma_ah_get_path_bits(attr);
	key->rate = attr->static_rate;
	key->traffic_class = attr->grh.traffic_class;
	key->hop_limit = attr->grh.hop_limit;
	return jhash(key, sizeof(*key), seed);
}

static int cm_handle_send(struct cm_handle *handle, struct ib_mad_send_buf *buf)
{
	buf->ah = handle->ah;
	buf->context[1] = handle;
	return handle->ah ? ib_post_send_mad(buf, NULL) : -ENOMEM;
}

/* NULL when none is left.  The worker is then done with @handle. */
static struct ib_mad_send_buf *cm_handle_next(struct cm_handle *handle)
{
	struct cm_handles *table = &handle->port->handles;
	struct ib_mad_send_buf *buf;

	guard(spinlock_irq)(&table->lock);
	buf = handle->first;
	if (buf) {
		handle->first = buf->context[1];
		return buf;
	}
	handle->ready = handle->ah;
	handle->users--;
	return NULL;
}

static void cm_handle_make(struct work_struct *work)
{
	struct cm_handle *handle = container_of(work, struct cm_handle, work);
	unsigned int flags = memalloc_noio_save();
	struct ib_mad_send_buf *buf;
	struct ib_ah *ah;

	ah = rdma_create_ah(handle->port->handles.pd, &handle->attr, RDMA_CREATE_AH_SLEEPABLE);
	memalloc_noio_restore(flags);
	rdma_destroy_ah_attr(&handle->attr);
	scoped_guard(spinlock_irq, &handle->port->handles.lock) {
		/* The next MAD is to try afresh. */
		if (IS_ERR(ah))
			memset(&handle->key, 0xff, sizeof(handle->key));
		else
			handle->ah = ah;
	}
	while ((buf = cm_handle_next(handle)))
		if (cm_handle_send(handle, buf))
			cm_port_finish(handle->port, buf, IB_WC_GENERAL_ERR);
}

static struct cm_handle *cm_handle_find(struct cm_port *port, struct rdma_ah_attr *attr)
{
	struct cm_handles *table = &port->handles;
	struct cm_handle_key key;
	struct cm_handle *handle;
	u32 hash = cm_handle_key_init(&key, attr, port->dev->hash_seed);

	lockdep_assert_held(&table->lock);

	hash_for_each_possible(table->all, handle, node, hash)
		if (!memcmp(&handle->key, &key, sizeof(key)))
			return handle;

	handle = kzalloc(sizeof(*handle), GFP_ATOMIC);
	if (!handle)
		return NULL;
	memcpy(&handle->key, &key, sizeof(key));
	handle->port = port;
	handle->users = 1;
	rdma_copy_ah_attr(&handle->attr, attr);
	hash_add(table->all, &handle->node, hash);
	INIT_WORK(&handle->work, cm_handle_make);
	queue_work(cm_wq, &handle->work);
	queue_delayed_work(cm_resolve_wq, &table->sweep, CM_HANDLE_SWEEP);
	return handle;
}

/* Counts @buf as a user of its handle.  Returns that if it is ready; else @buf waits for it. */
static struct cm_handle *cm_handle_use(struct cm_av *av, struct ib_mad_send_buf *buf)
{
	struct cm_handle *handle;

	guard(spinlock_irqsave)(&av->port->handles.lock);
	handle = cm_handle_find(av->port, &av->ah);
	if (!handle)
		return ERR_PTR(-ENOMEM);
	handle->recent = true;
	handle->users++;
	if (handle->ready)
		return handle;
	if (handle->first)
		handle->last->context[1] = buf;
	else
		handle->first = buf;
	handle->last = buf;
	return NULL;
}

static int cm_handle_post_shared(struct cm_av *av, struct ib_mad_send_buf *buf)
{
	struct cm_handle *handle = cm_handle_use(av, buf);
	int err;

	if (IS_ERR_OR_NULL(handle))
		return PTR_ERR_OR_ZERO(handle);
	err = cm_handle_send(handle, buf);
	if (err) {
		guard(spinlock_irqsave)(&av->port->handles.lock);
		handle->users--;
	}
	return err;
}

/* Unless this fails, cm_port_finish() follows.  Any context, with the agent held. */
int cm_handle_post(struct cm_av *av, struct ib_mad_send_buf *buf)
{
	int err;

	if (av->port->dev->quirks & RDMA_QUIRK_SPINS_FOR_HANDLES)
		return cm_handle_post_shared(av, buf);

	buf->ah = rdma_create_ah(av->port->handles.pd, &av->ah, 0);
	if (IS_ERR(buf->ah))
		return PTR_ERR(buf->ah);
	err = ib_post_send_mad(buf, NULL);
	if (err)
		rdma_destroy_ah(buf->ah, 0);
	return err;
}

/* @buf has been sent.  Sleeps. */
void cm_handle_release(struct cm_port *port, struct ib_mad_send_buf *buf)
{
	struct cm_handle *handle = buf->context[1];

	if (!handle) {
		rdma_destroy_ah(buf->ah, RDMA_DESTROY_AH_SLEEPABLE);
		return;
	}
	guard(spinlock_irq)(&port->handles.lock);
	handle->users--;
}

/* Frees the handles that nothing has used since the last call.  Returns whether any are left. */
static bool cm_handles_trim(struct cm_handles *table)
{
	struct cm_handle *handle;
	struct hlist_node *next;
	HLIST_HEAD(idle);
	bool left = false;
	int bucket;

	scoped_guard(spinlock_irq, &table->lock) {
		hash_for_each_safe(table->all, bucket, next, handle, node) {
			if (handle->users || handle->recent) {
				handle->recent = false;
				left = true;
			} else {
				hash_del(&handle->node);
				hlist_add_head(&handle->node, &idle);
			}
		}
	}
	hlist_for_each_entry_safe(handle, next, &idle, node) {
		if (handle->ah)
			rdma_destroy_ah(handle->ah, RDMA_DESTROY_AH_SLEEPABLE);
		kfree(handle);
	}
	return left;
}

static void cm_handles_sweep(struct work_struct *work)
{
	struct cm_handles *table = container_of(work, struct cm_handles, sweep.work);

	if (cm_handles_trim(table))
		queue_delayed_work(cm_resolve_wq, &table->sweep, CM_HANDLE_SWEEP);
}

void cm_handles_init(struct cm_handles *table, struct ib_pd *pd)
{
	table->pd = pd;
	spin_lock_init(&table->lock);
	INIT_DELAYED_WORK(&table->sweep, cm_handles_sweep);
}

/* The agent is gone, which has waited for every MAD.  A worker may yet have to let go. */
void cm_handles_exit(struct cm_handles *table)
{
	disable_delayed_work_sync(&table->sweep);
	while (cm_handles_trim(table))
		schedule_timeout_uninterruptible(1);
}
