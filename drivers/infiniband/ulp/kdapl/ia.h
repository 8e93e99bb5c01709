/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Lock order, outermost first: cr->lock, an rdma_cm handler mutex, sp->lock,
 * ep->lock, rmr->lock, ia->objects_lock, link->lock, the adapter's event lock.
 */
#ifndef _KDAPL_IA_H
#define _KDAPL_IA_H

#include <linux/xarray.h>
#include <rdma/cm_quirk.h>
#include <rdma/cm_verbs.h>
#include <rdma/kdat.h>

#include "device.h"
#include "evd.h"

/* Pages in one read or write: what rdma_rw fits into one registration. */
#define KDAPL_MAX_RDMA_PAGES	256
#define KDAPL_MAX_IOV		16
/* A read may need an invalidation and a registration before it. */
#define KDAPL_WRS_PER_REQUEST	3

/**
 * struct dat_ia - an interface adapter
 * @ref: the memory
 * @device: the device that it was opened on
 * @node: in the device's list
 * @net: its namespace
 * @address: where it listens and connects from; the port is 0
 * @attr: its limits
 * @may_bounce: see rdma_may_bounce()
 * @objects_lock: guards @objects and the setting of the two flags
 * @objects: all that it owns, but for the asynchronous dispatcher
 * @closing: dat_ia_close() has begun
 * @unplugged: device removal has begun
 * @events: the queues of its dispatchers, and their upcalls
 * @catastrophe: the event for device removal
 */
struct dat_ia {
	struct kref ref;
	struct kdapl_device *device;
	struct list_head node;
	struct net *net;
	struct sockaddr_storage address;
	struct dat_ia_attr attr;
	bool may_bounce;
	struct mutex objects_lock;	/* see above */
	struct xarray objects;
	bool closing;
	bool unplugged;
	struct kdapl_events events;
	struct kdapl_entry catastrophe;
};

void kdapl_ia_read_limits(struct dat_ia *ia, struct ib_device *ib);
void kdapl_ia_unplug(struct dat_ia *ia);
void kdapl_ia_put(struct dat_ia *ia);
int kdapl_make_address(struct sockaddr_storage *to, const struct sockaddr *from,
		       u64 conn_qual);

#endif /* _KDAPL_IA_H */
