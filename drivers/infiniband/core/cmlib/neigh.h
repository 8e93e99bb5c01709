/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _CMLIB_NEIGH_H
#define _CMLIB_NEIGH_H

#include <rdma/cm_neigh.h>

/* A route, with what differs between the two families already looked up. */
struct neigh_route {
	struct dst_entry *dst;
	const void *peer;
	struct net_device *owner;	/* of the peer's address, if it is ours */
};

bool rdma_neigh_route(struct net *net, int ifindex, const struct sockaddr *local,
		      const struct sockaddr *peer, struct rdma_next_hop *hop,
		      struct neigh_route *route);

#endif /* _CMLIB_NEIGH_H */
