// SPDX-License-Identifier: GPL-2.0-only
/*
 * Messages that wait for the way back to their sender, which on RoCE may take
 * ARP.  Each sender's wait in one line, so they keep their order, and one that
 * cannot be reached holds up no other.
 */
#include "path.h"

#include <linux/jhash.h>
#include <linux/wait_bit.h>

/* Hashed and compared as bytes. */
struct cm_sender_key {
	union ib_gid from;
	union ib_gid to;
	u32 port;
	u32 vlan;
};

/* Exists while it has messages.  Under the device's lock. */
struct cm_sender {
	struct cm_sender_key key;
	struct cm_device *dev;
	struct hlist_node hash_node;
	struct work_struct work;
	struct list_head line;
	u32 waiting;
};

static u32 cm_sender_key_init(struct cm_sender_key *key, const struct cm_rx *rx)
{
	const union rdma_network_hdr *header = (const void *)rx->mad->recv_buf.grh;
	const struct ib_wc *wc = rx->mad->wc;

	*key = (struct cm_sender_key){
		.port = rx->port->num,
		.vlan = wc->wc_flags & IB_WC_WITH_VLAN ? wc->vlan_id : 0,
	};
	if (wc->wc_flags & IB_WC_GRH)
		ib_get_gids_from_rdma_hdr(header, cm_rx_network(rx), &key->from, &key->to);
	return jhash(key, sizeof(*key), rx->port->dev->hash_seed);
}

static struct cm_sender *cm_sender_find(struct cm_device *dev, const struct cm_sender_key *key,
					u32 hash)
{
	struct cm_sender *sender;

	lockdep_assert_held(&dev->lock);

	hash_for_each_possible(dev->senders, sender, hash_node, hash)
		if (!memcmp(&sender->key, key, sizeof(*key)))
			return sender;
	return NULL;
}

/* Empties @batch, and returns its length.  One failure stands for all that waited through it. */
static u32 cm_sender_serve(struct cm_device *dev, struct list_head *batch)
{
	struct cm_rx *rx, *next;
	u32 count = 0;
	int err = 0;

	list_for_each_entry_safe(rx, next, batch, resolve_node) {
		list_del(&rx->resolve_node);
		if (!READ_ONCE(dev->dead)) {
			/* The quick way first, or a busy sender's line would never empty. */
			err = cm_av_peek_back(rx) ? 0 : err ?: cm_av_resolve_back(rx);
			if (err)
				cm_report_refusal(rx, RDMA_REASON_IB_NO_WAY_BACK, err);
			else
				rx->resume(rx);
		}
		cm_rx_put(rx);
		count++;
		cond_resched();
	}
	return count;
}

static void cm_sender_work(struct work_struct *work)
{
	struct cm_sender *sender = container_of(work, struct cm_sender, work);
	struct cm_device *dev = sender->dev;
	LIST_HEAD(batch);
	u32 served;

	scoped_guard(spinlock_irq, &dev->lock)
		list_splice_init(&sender->line, &batch);
	served = cm_sender_serve(dev, &batch);

	guard(spinlock_irq)(&dev->lock);
	sender->waiting -= served;
	WRITE_ONCE(dev->nr_resolving, dev->nr_resolving - served);
	if (sender->waiting) {
		queue_work(cm_resolve_wq, work);
		return;
	}
	hash_del(&sender->hash_node);
	kfree(sender);
	/* Pairs with the wait in cm_resolve_drain(). */
	smp_mb();
	wake_up_var(&dev->nr_resolving);
}

/* The device is dead, and receives no more. */
void cm_resolve_drain(struct cm_device *dev)
{
	wait_var_event(&dev->nr_resolving, !READ_ONCE(dev->nr_resolving));
	/* The last worker may still have the lock. */
	guard(spinlock_irq)(&dev->lock);
}

/* Join the sender's line, or else start one as *@fresh.  -ENOENT if there is neither. */
static int cm_sender_join(struct cm_rx *rx, struct cm_sender **fresh)
{
	struct cm_device *dev = rx->port->dev;
	struct cm_sender_key key;
	struct cm_sender *sender;
	u32 hash = cm_sender_key_init(&key, rx);

	guard(spinlock_irq)(&dev->lock);
	sender = cm_sender_find(dev, &key, hash);
	if (!sender && !fresh)
		return -ENOENT;
	if (dev->nr_resolving >= CM_MAX_RESOLVING ||
	    (sender && sender->waiting >= CM_MAX_RESOLVING / 2))
		return -ENOBUFS;
	if (!sender) {
		sender = no_free_ptr(*fresh);
		*sender = (struct cm_sender){ .key = key, .dev = dev };
		INIT_LIST_HEAD(&sender->line);
		INIT_WORK(&sender->work, cm_sender_work);
		hash_add(dev->senders, &sender->hash_node, hash);
		queue_work(cm_resolve_wq, &sender->work);
	}
	kref_get(&rx->ref);
	list_add_tail(&rx->resolve_node, &sender->line);
	sender->waiting++;
	WRITE_ONCE(dev->nr_resolving, dev->nr_resolving + 1);
	return 0;
}

/* As cm_rx_route_back(), but true whenever nothing from the same sender is waiting. */
bool cm_rx_keep_order(struct cm_rx *rx, void (*resume)(struct cm_rx *rx))
{
	int err;

	if (rx->back.port || !READ_ONCE(rx->port->dev->nr_resolving))
		return true;
	rx->resume = resume;
	err = cm_sender_join(rx, NULL);
	if (err == -ENOBUFS)
		cm_report_refusal(rx, RDMA_REASON_IB_OVERLOAD, err);
	return err == -ENOENT;
}

/*
 * True if @rx->back is ready.  Otherwise the caller is done with @rx, and
 * @resume is called from a worker if the way back is found.
 */
bool cm_rx_route_back(struct cm_rx *rx, void (*resume)(struct cm_rx *rx))
{
	struct cm_sender *fresh;

	if (!cm_rx_keep_order(rx, resume))
		return false;
	if (rx->back.port || cm_av_peek_back(rx))
		return true;

	rx->resume = resume;
	fresh = kmalloc(sizeof(*fresh), GFP_KERNEL);
	if (!fresh)
		cm_report_refusal(rx, RDMA_REASON_NO_MEMORY, -ENOMEM);
	else if (cm_sender_join(rx, &fresh))
		cm_report_refusal(rx, RDMA_REASON_IB_OVERLOAD, -ENOBUFS);
	kfree(fresh);
	return false;
}
