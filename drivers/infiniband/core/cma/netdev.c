// SPDX-License-Identifier: GPL-2.0-only
/*
 * Changes in the network under an id.  A QP is told both MAC addresses once, so
 * its consumer must hear when either changes: the peer's as UNREACHABLE, ours
 * as ADDR_CHANGE.  The state table keeps both from an id that has ended.
 */
#include "netdev.h"
#include "net.h"
#include "report.h"

#include <linux/hashtable.h>
#include <net/netevent.h>

#define CMA_NEIGHBOUR_HASH_BITS 10

/*
 * The RoCE ids that believe one thing of one neighbour.  Most updates change no
 * address, and this way they cost the same however many ids there are.
 */
struct cma_neighbour {
	struct hlist_node node;
	const struct net *net;		/* pinned by the ids */
	int interface;
	struct in6_addr address;	/* IPv4 is mapped */
	u8 mac[ETH_ALEN];
	struct list_head ids;
};

static DEFINE_HASHTABLE(cma_neighbours, CMA_NEIGHBOUR_HASH_BITS);

/* Guards the table and each id's place in it.  Updates arrive in softirqs. */
static DEFINE_SPINLOCK(cma_neighbours_lock);

static u32 cma_neighbour_hash(const struct cma_neighbour *key)
{
	return __ipv6_addr_jhash(&key->address, net_hash_mix(key->net));
}

static bool cma_neighbour_is(const struct cma_neighbour *entry, const struct cma_neighbour *key)
{
	return net_eq(entry->net, key->net) && entry->interface == key->interface &&
	       ipv6_addr_equal(&entry->address, &key->address);
}

/* Add @id to the entry that is like @key, or else to *@spare, which is then used up. */
static bool cma_neighbour_join(struct cma_id *id, const struct cma_neighbour *key,
			       struct cma_neighbour **spare)
{
	u32 hash = cma_neighbour_hash(key);
	struct cma_neighbour *entry;

	guard(spinlock_bh)(&cma_neighbours_lock);
	hash_for_each_possible(cma_neighbours, entry, node, hash)
		if (cma_neighbour_is(entry, key) && ether_addr_equal(entry->mac, key->mac))
			break;
	if (!entry) {
		entry = *spare;
		if (!entry)
			return false;
		*spare = NULL;
		*entry = *key;
		INIT_LIST_HEAD(&entry->ids);
		hash_add(cma_neighbours, &entry->node, hash);
	}
	list_add_tail(&id->neighbour_link, &entry->ids);
	WRITE_ONCE(id->neighbour, entry);
	return true;
}

/* Tell @id, once, if its peer's MAC address is no longer the one that it resolved. */
int cma_neighbour_watch(struct cma_id *id)
{
	struct cma_neighbour key = {
		.net		= cma_id_net(id),
		.interface	= cma_link(id)->bound_dev_if,
	};
	struct cma_neighbour *spare = NULL;

	memcpy(&key.address, &id->path.dgid, sizeof(key.address));
	memcpy(key.mac, cma_link(id)->dst_dev_addr, ETH_ALEN);
	while (!cma_neighbour_join(id, &key, &spare)) {
		spare = kmalloc(sizeof(*spare), GFP_KERNEL);
		if (!spare)
			return -ENOMEM;
	}
	kfree(spare);
	return 0;
}

static void cma_neighbour_free(struct cma_neighbour *entry)
{
	hash_del(&entry->node);
	kfree(entry);
}

void cma_neighbour_unwatch(struct cma_id *id)
{
	/* Pairs with cma_neighbour_moved(), which is then done with the id. */
	if (!smp_load_acquire(&id->neighbour))
		return;

	guard(spinlock_bh)(&cma_neighbours_lock);
	if (!id->neighbour)
		return;
	list_del(&id->neighbour_link);
	if (list_empty(&id->neighbour->ids))
		cma_neighbour_free(id->neighbour);
	id->neighbour = NULL;
}

static void cma_neighbour_moved(struct cma_neighbour *entry)
{
	struct cma_id *id, *next;

	lockdep_assert_held(&cma_neighbours_lock);

	list_for_each_entry_safe(id, next, &entry->ids, neighbour_link) {
		cma_event_post(id, &id->neighbour_moved);
		/* Last, since the id may be freed as soon as it sees this. */
		smp_store_release(&id->neighbour, NULL);
	}
	cma_neighbour_free(entry);
}

static int cma_neighbour_updated(struct notifier_block *self, unsigned long what, void *data)
{
	struct neighbour *neigh = data;
	struct cma_neighbour key, *entry;
	struct hlist_node *next;

	/* An entry that is still asking, or has given up, knows of no new address. */
	if (what != NETEVENT_NEIGH_UPDATE || neigh->dev->addr_len != ETH_ALEN ||
	    !(READ_ONCE(neigh->nud_state) & NUD_VALID) || READ_ONCE(neigh->dead))
		return NOTIFY_DONE;
	if (neigh->tbl->family == AF_INET)
		ipv6_addr_set_v4mapped(*(__be32 *)neigh->primary_key, &key.address);
	else if (neigh->tbl->family == AF_INET6)
		key.address = *(struct in6_addr *)neigh->primary_key;
	else
		return NOTIFY_DONE;
	key.net = dev_net(neigh->dev);
	key.interface = neigh->dev->ifindex;
	neigh_ha_snapshot(key.mac, neigh, neigh->dev);
	/* Another CPU is half way through an update, and will call us too. */
	if (is_zero_ether_addr(key.mac))
		return NOTIFY_DONE;

	guard(spinlock_bh)(&cma_neighbours_lock);
	hash_for_each_possible_safe(cma_neighbours, entry, next, node, cma_neighbour_hash(&key))
		if (cma_neighbour_is(entry, &key) && !ether_addr_equal(entry->mac, key.mac))
			cma_neighbour_moved(entry);
	return NOTIFY_DONE;
}

static int cma_translate_move(struct cma_id *id, const void *arg, struct rdma_cm_event *event)
{
	if (!cma_id_step(id, CMA_NEIGHBOUR_MOVE))
		return CMA_SUPPRESS;
	event->event = RDMA_CM_EVENT_UNREACHABLE;
	event->status = cma_report_failure(id, RDMA_REASON_NEIGHBOUR_MOVED, -ETIMEDOUT,
					   "It was %pM", cma_link(id)->dst_dev_addr);
	return CMA_DELIVER;
}

static int cma_translate_failover(struct cma_id *id, const void *arg,
				  struct rdma_cm_event *event)
{
	struct cma_words bond;

	if (!id->device || !cma_id_step(id, CMA_FAILOVER))
		return CMA_SUPPRESS;
	cma_report_failure(id, RDMA_REASON_BOND_FAILOVER, 0, "The bond is %s",
			   cma_words_interface(&bond, id));
	event->event = RDMA_CM_EVENT_ADDR_CHANGE;
	return CMA_DELIVER;
}

void cma_netdev_init(struct cma_id *id)
{
	cma_letter_init(&id->neighbour_moved, cma_translate_move);
	cma_letter_init(&id->failed_over, cma_translate_failover);
}

static bool cma_link_is_stale(struct cma_id *id, const struct net_device *bond)
{
	guard(spinlock)(&id->lock);
	return id->device && cma_link(id)->bound_dev_if == bond->ifindex &&
	       memcmp(cma_link(id)->src_dev_addr, bond->dev_addr, bond->addr_len);
}

static int cma_interface_changed(struct notifier_block *self, unsigned long what, void *data)
{
	struct net_device *bond = netdev_notifier_info_to_dev(data);
	unsigned long index;
	struct cma_id *id;

	if (what != NETDEV_BONDING_FAILOVER || !netif_is_bond_master(bond))
		return NOTIFY_DONE;
	for (index = 0; (id = cma_net_next_id(cma_net_of(dev_net(bond)), &index)); index++) {
		if (cma_link_is_stale(id, bond))
			cma_event_post(id, &id->failed_over);
		cma_id_put(id);
	}
	return NOTIFY_DONE;
}

static struct notifier_block cma_interface_notifier = {
	.notifier_call = cma_interface_changed,
};

static struct notifier_block cma_neighbour_notifier = {
	.notifier_call = cma_neighbour_updated,
};

int cma_netdev_start(void)
{
	int ret = register_netdevice_notifier(&cma_interface_notifier);

	if (ret)
		return ret;
	ret = register_netevent_notifier(&cma_neighbour_notifier);
	if (ret)
		unregister_netdevice_notifier(&cma_interface_notifier);
	return ret;
}

void cma_netdev_stop(void)
{
	unregister_netevent_notifier(&cma_neighbour_notifier);
	unregister_netdevice_notifier(&cma_interface_notifier);
}
