// SPDX-License-Identifier: GPL-2.0-only
/*
 * Address resolution from the kernel's caches alone.  ib_core's resolver takes
 * a trip through a machine-wide queue even when it has the answer at hand.
 */
#include <linux/etherdevice.h>
#include <linux/export.h>
#include <linux/if_arp.h>
#include <linux/inetdevice.h>
#include <net/addrconf.h>
#include <net/ip6_route.h>
#include <net/neighbour.h>
#include <net/route.h>

#include "neigh.h"

static bool rdma_neigh_route4(struct net *net, int ifindex,
			      const struct sockaddr_in *local,
			      const struct sockaddr_in *peer,
			      struct rdma_next_hop *hop, struct neigh_route *route)
{
	struct flowi4 flow = {
		.flowi4_oif = ifindex,
		.saddr = local ? local->sin_addr.s_addr : 0,
		.daddr = peer->sin_addr.s_addr,
	};
	struct rtable *rt = ip_route_output_key(net, &flow);

	if (IS_ERR(rt))
		return false;
	hop->local.sin.sin_addr.s_addr = flow.saddr;
	hop->hop_limit = ip4_dst_hoplimit(&rt->dst);
	hop->gateway = rt->rt_uses_gateway;
	route->dst = &rt->dst;
	route->peer = &peer->sin_addr;
	if (rt->rt_type == RTN_LOCAL)
		route->owner = __ip_dev_find(net, peer->sin_addr.s_addr, false);
	return true;
}

static bool rdma_neigh_route6(struct net *net, int ifindex,
			      const struct sockaddr_in6 *local,
			      const struct sockaddr_in6 *peer,
			      struct rdma_next_hop *hop, struct neigh_route *route)
{
	struct flowi6 flow = { .flowi6_oif = ifindex, .daddr = peer->sin6_addr };
	struct dst_entry *dst;

	if (local)
		flow.saddr = local->sin6_addr;
	dst = ip6_dst_lookup_flow(net, NULL, &flow, NULL);
	if (IS_ERR(dst))
		return false;
	hop->local.sin6.sin6_addr = flow.saddr;
	hop->hop_limit = ip6_dst_hoplimit(dst);
	hop->gateway = dst_rt6_info(dst)->rt6i_flags & RTF_GATEWAY;
	route->dst = dst;
	route->peer = &peer->sin6_addr;
	if (dst_rt6_info(dst)->rt6i_flags & RTF_LOCAL)
		route->owner = ipv6_dev_find(net, &peer->sin6_addr, NULL);
	return true;
}

/* Under RCU.  If it succeeds, release @route->dst. */
bool rdma_neigh_route(struct net *net, int ifindex, const struct sockaddr *local,
		      const struct sockaddr *peer, struct rdma_next_hop *hop,
		      struct neigh_route *route)
{
	if (peer->sa_family == AF_INET)
		return rdma_neigh_route4(net, ifindex, (const void *)local, (const void *)peer, hop,
					 route);
	return ipv6_mod_enabled() && peer->sa_family == AF_INET6 &&
	       rdma_neigh_route6(net, ifindex, (const void *)local, (const void *)peer, hop, route);
}

static bool rdma_neigh_read_mac(const struct neigh_route *route, int bound_ifindex,
				struct rdma_next_hop *hop)
{
	struct net_device *ndev = READ_ONCE(route->dst->dev);
	bool to_self = ndev->flags & IFF_LOOPBACK;
	struct neighbour *neigh;
	bool valid;

	if (to_self)
		ndev = route->owner;
	if (!ndev || ndev->type != ARPHRD_ETHER ||
	    (bound_ifindex && ndev->ifindex != bound_ifindex))
		return false;
	hop->ifindex = ndev->ifindex;
	if (to_self) {
		memcpy(hop->mac, ndev->dev_addr, ETH_ALEN);
		return true;
	}

	neigh = dst_neigh_lookup(route->dst, route->peer);
	if (!neigh)
		return false;
	/* An update makes the entry valid before it writes the address. */
	read_lock_bh(&neigh->lock);
	valid = neigh->nud_state & NUD_VALID;
	memcpy(hop->mac, neigh->ha, ETH_ALEN);
	read_unlock_bh(&neigh->lock);
	/* An adapter's traffic bypasses the entry, so nothing else would check it. */
	if (valid)
		neigh_event_send(neigh, NULL);
	neigh_release(neigh);
	return valid && !is_zero_ether_addr(hop->mac);
}

/**
 * rdma_neigh_peek - find the next hop to an address, if it is known already
 * @net: the namespace
 * @bound_ifindex: the interface to leave by, or 0 for any
 * @local: the source address, of @peer's family; may be NULL or a wildcard
 * @peer: the destination
 * @hop: filled in on success; its gateway member whenever there is a route
 *
 * A stale entry is used, and the kernel is asked to confirm it.
 *
 * Context: Process; does not sleep.
 * Return: true for a valid neighbour, or an address of this host, on Ethernet.
 * False says nothing: ask rdma_resolve_ip().
 */
bool rdma_neigh_peek(struct net *net, int bound_ifindex,
		     const struct sockaddr *local, const struct sockaddr *peer,
		     struct rdma_next_hop *hop)
{
	struct neigh_route route = {};
	bool found;

	memset(hop, 0, sizeof(*hop));
	if (local && local->sa_family != peer->sa_family)
		return false;
	hop->local.sa.sa_family = peer->sa_family;

	guard(rcu)();
	if (!rdma_neigh_route(net, bound_ifindex, local, peer, hop, &route))
		return false;
	found = rdma_neigh_read_mac(&route, bound_ifindex, hop);
	dst_release(route.dst);
	return found;
}
EXPORT_SYMBOL_GPL(rdma_neigh_peek);

/**
 * rdma_address_interface - find the interface that has an address, in any VRF
 * @net: the namespace
 * @address: IPv4 or IPv6
 *
 * Context: Under RCU, which also keeps the result.
 * Return: the interface, or NULL.
 */
struct net_device *rdma_address_interface(struct net *net, const struct sockaddr *address)
{
	const struct sockaddr_in6 *v6 = (const void *)address;
	const struct sockaddr_in *v4 = (const void *)address;

	if (address->sa_family == AF_INET)
		return __ip_dev_find(net, v4->sin_addr.s_addr, false);
	if (!ipv6_mod_enabled())
		return NULL;
	return ipv6_dev_find(net, &v6->sin6_addr, dev_get_by_index_rcu(net, v6->sin6_scope_id));
}
EXPORT_SYMBOL_GPL(rdma_address_interface);
