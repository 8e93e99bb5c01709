/* SPDX-License-Identifier: GPL-2.0-only */
/* Address resolution that never waits. */
#ifndef _RDMA_CM_NEIGH_H
#define _RDMA_CM_NEIGH_H

#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/in6.h>

struct net;

/**
 * struct rdma_next_hop - how to reach an address on Ethernet
 * @local: the source address that the route prefers, or the one given; port 0
 * @ifindex: the interface that the route leaves by
 * @hop_limit: of the route
 * @gateway: whether @mac is a router's
 * @mac: the next hop's address
 */
struct rdma_next_hop {
	union {
		struct sockaddr sa;
		struct sockaddr_in sin;
		struct sockaddr_in6 sin6;
	} local;
	int ifindex;
	u8 hop_limit;
	bool gateway;
	u8 mac[ETH_ALEN];
};

bool rdma_neigh_peek(struct net *net, int bound_ifindex,
		     const struct sockaddr *local, const struct sockaddr *peer,
		     struct rdma_next_hop *hop);
struct net_device *rdma_address_interface(struct net *net, const struct sockaddr *address);

#endif /* _RDMA_CM_NEIGH_H */
