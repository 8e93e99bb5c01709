// SPDX-License-Identifier: GPL-2.0-only
/*
 * The listeners.  IPv4 has one, on the wildcard.  IPv6 has one for each address:
 * a wildcard on its port would reach iWARP devices too, where it is a real TCP
 * port that belongs to rds_tcp.
 */
#include <net/addrconf.h>

#include "rdma.h"

#define BACKLOG 128

/* A new address cannot be bound until it has passed duplicate detection and has a GID. */
#define RESCAN_PASSES	6
#define RESCAN_INTERVAL	(HZ / 2)

struct listener {
	struct list_head node;
	struct rdma_cm_id *id;
	struct rds_addr addr;
	bool stale;
};

static struct rdma_cm_id *wildcard;
static DEFINE_MUTEX(listeners_mutex);	/* guards the list */
static LIST_HEAD(listeners);
static bool listening;
static atomic_t passes_left;

static void rds_rdma_listen_scan(struct work_struct *work);
static DECLARE_DELAYED_WORK(scan_work, rds_rdma_listen_scan);

/* Any context. */
void rds_rdma_rescan(void)
{
	if (!READ_ONCE(listening))
		return;
	atomic_set(&passes_left, RESCAN_PASSES);
	mod_delayed_work(rds_rdma_workqueue, &scan_work, 0);
}

static int rds_rdma_listener_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct listener *listener = id->context;

	if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST)
		return rds_rdma_take_request(id, event);
	if (listener) {
		/* Its device is going, or its address has moved. */
		WRITE_ONCE(listener->stale, true);
		rds_rdma_rescan();
	}
	return 0;
}

static struct rdma_cm_id *rds_rdma_listen_at(union rds_sockaddr *local, struct listener *listener)
{
	struct rdma_cm_id *id;
	int err;

	id = rdma_create_id(&init_net, rds_rdma_listener_event, listener, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(id))
		return id;
	rdma_try(rdma_set_reporting, id, RDMA_REPORT_SHARED);
	err = rdma_set_afonly(id, 1) ?: rdma_bind_addr(id, &local->sa) ?: rdma_listen(id, BACKLOG);
	if (err) {
		rdma_destroy_id(id);
		return ERR_PTR(err);
	}
	return id;
}

static bool rds_rdma_listen_is_covered(const struct rds_addr *addr)
{
	struct listener *listener;

	lockdep_assert_held(&listeners_mutex);
	list_for_each_entry(listener, &listeners, node)
		if (ipv6_addr_equal(&listener->addr.ip, &addr->ip) &&
		    listener->addr.scope == addr->scope)
			return true;
	return false;
}

/* Makes sure of a listener for an address that rds_rdma_probe() has approved. */
void rds_rdma_listen_on(const struct rds_addr *addr, bool iwarp)
{
	union rds_sockaddr local;
	struct listener *listener;

	guard(mutex)(&listeners_mutex);
	if (ipv6_addr_v4mapped(&addr->ip) || rds_rdma_listen_is_covered(addr))
		return;
	listener = kzalloc(sizeof(*listener), GFP_KERNEL);
	if (!listener)
		return;

	listener->addr = *addr;
	rds_sockaddr_fill(&local, &addr->ip, rds_rdma_port(&addr->ip, iwarp), addr->scope);
	listener->id = rds_rdma_listen_at(&local, listener);
	if (IS_ERR(listener->id)) {
		pr_warn_ratelimited("rds_rdma: cannot listen on %pISpc: %pe\n", &local,
				    listener->id);
		kfree(listener);
		return;
	}
	list_add(&listener->node, &listeners);
}

static void rds_rdma_listen_prune(bool all)
{
	struct listener *listener, *next;

	guard(mutex)(&listeners_mutex);
	list_for_each_entry_safe(listener, next, &listeners, node) {
		if (!all && !READ_ONCE(listener->stale) &&
		    rds_ip_is_local(&init_net, &listener->addr.ip, listener->addr.scope))
			continue;
		list_del(&listener->node);
		rdma_destroy_id(listener->id);
		kfree(listener);
	}
}

/* Stores up to @room usable IPv6 addresses, and returns how many there are. */
static size_t rds_rdma_listen_gather(struct rds_addr *addrs, size_t room)
{
	struct inet6_ifaddr *ifa;
	struct net_device *dev;
	size_t nr = 0;

	guard(rcu)();
	for_each_netdev_rcu(&init_net, dev) {
		struct inet6_dev *idev = __in6_dev_get(dev);

		if (!idev || (dev->flags & IFF_LOOPBACK))
			continue;
		list_for_each_entry_rcu(ifa, &idev->addr_list, if_list) {
			if (READ_ONCE(ifa->flags) & IFA_F_TENTATIVE)
				continue;
			if (nr < room)
				addrs[nr] = (struct rds_addr){
					ifa->addr, rds_ip_is_scoped(&ifa->addr) ? dev->ifindex : 0
				};
			nr++;
		}
	}
	return nr;
}

static void rds_rdma_listen_scan(struct work_struct *work)
{
	size_t room = rds_rdma_listen_gather(NULL, 0), nr = 0;
	struct rds_addr *addrs = kvcalloc(room, sizeof(*addrs), GFP_KERNEL);
	bool covered, iwarp;

	rds_rdma_listen_prune(false);
	if (addrs)
		nr = min(rds_rdma_listen_gather(addrs, room), room);
	for (size_t i = 0; i < nr; i++) {
		scoped_guard(mutex, &listeners_mutex)
			covered = rds_rdma_listen_is_covered(&addrs[i]);
		if (!covered && !rds_rdma_probe(&addrs[i], &iwarp))
			rds_rdma_listen_on(&addrs[i], iwarp);
	}
	kvfree(addrs);

	if (atomic_dec_if_positive(&passes_left) > 0)
		queue_delayed_work(rds_rdma_workqueue, &scan_work, RESCAN_INTERVAL);
}

static int rds_rdma_address_event(struct notifier_block *block, unsigned long event, void *data)
{
	const struct inet6_ifaddr *ifa = data;

	if (net_eq(dev_net(ifa->idev->dev), &init_net))
		rds_rdma_rescan();
	return NOTIFY_DONE;
}

/* An address added while the cable was out becomes usable with no event of its own. */
static int rds_rdma_netdev_event(struct notifier_block *block, unsigned long event, void *data)
{
	if (event == NETDEV_CHANGE)
		rds_rdma_rescan();
	return NOTIFY_DONE;
}

static struct notifier_block address_notifier = { .notifier_call = rds_rdma_address_event };
static struct notifier_block netdev_notifier = { .notifier_call = rds_rdma_netdev_event };

/* For when the transport is ready for requests. */
int rds_rdma_listen(void)
{
	union rds_sockaddr any = { .v4 = { AF_INET, htons(RDS_RDMA_PORT) } };
	int err;

	wildcard = rds_rdma_listen_at(&any, NULL);
	if (IS_ERR(wildcard)) {
		pr_err("rds_rdma: cannot listen on RDMA port %u: %pe\n", RDS_RDMA_PORT, wildcard);
		return PTR_ERR(wildcard);
	}
	err = register_netdevice_notifier_net(&init_net, &netdev_notifier);
	if (err) {
		rdma_destroy_id(wildcard);
		return err;
	}
	register_inet6addr_notifier(&address_notifier);
	WRITE_ONCE(listening, true);
	rds_rdma_rescan();
	return 0;
}

void rds_rdma_unlisten(void)
{
	unregister_inet6addr_notifier(&address_notifier);
	unregister_netdevice_notifier_net(&init_net, &netdev_notifier);
	disable_delayed_work_sync(&scan_work);
	rds_rdma_listen_prune(true);
	rdma_destroy_id(wildcard);
}
