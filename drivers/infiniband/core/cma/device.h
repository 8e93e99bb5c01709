/* SPDX-License-Identifier: GPL-2.0-only */
/* The RDMA devices, and the ids on each. */
#ifndef _CMA_DEVICE_H
#define _CMA_DEVICE_H

#include "id.h"

struct cma_device_port {
	/* The defaults that configfs can change. */
	enum ib_gid_type gid_type;
	u8 tos;

	bool was_active;		/* as of the latest event */
};

struct cma_device {
	struct ib_device *ib;
	struct list_head link;		/* in cma_devices */

	spinlock_t lock;		/* guards ids and leaving */
	struct list_head ids;		/* those still to be told of a removal */
	bool leaving;
	refcount_t users;		/* each attached id, and one until removal */
	struct completion unused;

	struct ib_event_handler events;
	struct cma_device_port ports[];	/* by port number */
};

/*
 * Read the list under RCU or the mutex.  The mutex also guards the wildcard
 * listeners, so that each meets each device exactly once.
 */
extern struct list_head cma_devices;
extern struct mutex cma_devices_mutex;

#define cma_for_each_device(device) \
	list_for_each_entry_rcu(device, &cma_devices, link, \
				lockdep_is_held(&cma_devices_mutex))

static inline enum ib_gid_type cma_device_gid_type(struct cma_device *device, u32 port)
{
	return READ_ONCE(device->ports[port].gid_type);
}

int cma_device_attach(struct cma_id *id, struct cma_device *device, u32 port,
		      const struct ib_gid_attr *sgid);
void cma_device_detach(struct cma_id *id);

int cma_device_start(void);
void cma_device_stop(void);

#endif /* _CMA_DEVICE_H */
