// SPDX-License-Identifier: GPL-2.0-only
/* Devices coming and going, and the ids that pin them. */
#include "device.h"
#include "listen.h"
#include "report.h"
#include "transport.h"

#include <rdma/ib_cache.h>

LIST_HEAD(cma_devices);
DEFINE_MUTEX(cma_devices_mutex);	/* see device.h */

static struct ib_client cma_client;

/* The first port with a connection manager, or an errno.  A switch has only port 0. */
static int cma_device_first_port(struct ib_device *ib)
{
	u32 port;

	rdma_for_each_port(ib, port)
		if (cma_transport_for(ib, port, IB_QPT_RC))
			return port;
	return -EOPNOTSUPP;
}

static void cma_device_put(struct cma_device *device)
{
	if (refcount_dec_and_test(&device->users))
		complete(&device->unused);
}

/*
 * Tie @id to @device, which the caller found in the list and still holds it for.
 * A @port of 0 stands for all.  Takes over the reference to @sgid, if there is
 * one, even on failure.  Does not sleep.
 */
int cma_device_attach(struct cma_id *id, struct cma_device *device, u32 port,
		      const struct ib_gid_attr *sgid)
{
	struct ib_device *ib = device->ib;

	guard(spinlock)(&id->lock);
	guard(spinlock)(&device->lock);
	if (device->leaving) {
		if (sgid)
			rdma_put_gid_attr(sgid);
		return -ENODEV;
	}
	refcount_inc(&device->users);
	if (!id->wildcard)
		list_add_tail(&id->device_link, &device->ids);

	WRITE_ONCE(id->device, device);
	id->transport = cma_transport_for(ib, port ?: cma_device_first_port(ib),
					  id->pub.qp_type);
	id->pub.device = ib;
	id->pub.port_num = port;
	cma_link(id)->transport = rdma_node_get_transport(ib->node_type);
	cma_link(id)->sgid_attr = sgid;
	return 0;
}

/* Undo cma_device_attach(), if it was done.  @id is not tracked, and has no lower id. */
void cma_device_detach(struct cma_id *id)
{
	struct cma_device *device = id->device;

	if (!device)
		return;
	if (cma_link(id)->sgid_attr)
		rdma_put_gid_attr(cma_link(id)->sgid_attr);

	scoped_guard(spinlock, &id->lock) {
		cma_link(id)->sgid_attr = NULL;
		id->pub.device = NULL;
		id->pub.port_num = 0;
		WRITE_ONCE(id->device, NULL);
	}
	scoped_guard(spinlock, &device->lock)
		list_del_init(&id->device_link);
	cma_device_put(device);
}

static enum ib_gid_type cma_device_best_gid_type(struct ib_device *ib, u32 port)
{
	unsigned long supported = roce_gid_type_mask_support(ib, port);

	if (supported & BIT(IB_GID_TYPE_ROCE_UDP_ENCAP))
		return IB_GID_TYPE_ROCE_UDP_ENCAP;
	return supported & BIT(IB_GID_TYPE_ROCE) ? IB_GID_TYPE_ROCE : IB_GID_TYPE_IB;
}

static void cma_port_event(struct ib_event_handler *handler, struct ib_event *event)
{
	struct cma_device *device = container_of(handler, struct cma_device, events);
	bool active = event->event == IB_EVENT_PORT_ACTIVE;
	struct rdma_flight flight = {
		.layer	= &cma_layer,
		.device	= device->ib->name,
		.port	= event->element.port_num,
	};

	if ((!active && event->event != IB_EVENT_PORT_ERR) ||
	    !rdma_is_port_valid(device->ib, flight.port))
		return;
	/* Some drivers say "down" of a port that has yet to come up. */
	if (active)
		rdma_flight_recover(&flight);
	else if (device->ports[flight.port].was_active)
		rdma_flight_report(&flight, RDMA_REASON_PORT_DOWN, 0, "Port %u of %s went down",
				   flight.port, flight.device);
	device->ports[flight.port].was_active = active;
}

static void cma_port_init(struct cma_device *device, u32 port)
{
	enum ib_port_state state;

	device->ports[port].gid_type = cma_device_best_gid_type(device->ib, port);
	device->ports[port].was_active = !ib_get_cached_port_state(device->ib, port, &state) &&
					 state == IB_PORT_ACTIVE;
}

static int cma_device_add(struct ib_device *ib)
{
	struct cma_device *device;
	u32 port;

	if (cma_device_first_port(ib) < 0)
		return -EOPNOTSUPP;
	device = kzalloc(struct_size(device, ports, rdma_end_port(ib) + 1), GFP_KERNEL);
	if (!device)
		return -ENOMEM;

	device->ib = ib;
	spin_lock_init(&device->lock);
	INIT_LIST_HEAD(&device->ids);
	refcount_set(&device->users, 1);
	init_completion(&device->unused);
	rdma_for_each_port(ib, port)
		cma_port_init(device, port);
	ib_set_client_data(ib, &cma_client, device);
	INIT_IB_EVENT_HANDLER(&device->events, ib, cma_port_event);
	ib_register_event_handler(&device->events);

	guard(mutex)(&cma_devices_mutex);
	list_add_tail_rcu(&device->link, &cma_devices);
	cma_listen_device_added(device);
	return 0;
}

static int cma_translate_removal(struct cma_id *id, const void *device,
				 struct rdma_cm_event *event)
{
	enum cma_state state = cma_id_state(id);

	/* A bind that failed has let go of the device meanwhile. */
	if (READ_ONCE(id->device) != device)
		return CMA_SUPPRESS;
	if (state != CMA_DISCONNECTED && state != CMA_CLOSING)
		cma_report_failure(id, RDMA_REASON_DEVICE_REMOVED, -ENODEV, NULL);
	cma_id_step(id, CMA_REMOVE);
	event->event = RDMA_CM_EVENT_DEVICE_REMOVAL;
	return CMA_DELIVER;
}

/* Close @device to new ids.  Returns one that has yet to be told, with a reference. */
static struct cma_id *cma_device_evict(struct cma_device *device)
{
	struct cma_id *id;

	guard(spinlock)(&device->lock);
	WRITE_ONCE(device->leaving, true);
	id = list_first_entry_or_null(&device->ids, struct cma_id, device_link);
	if (id) {
		list_del_init(&id->device_link);
		cma_id_get(id);
	}
	return id;
}

/* Returns only when every consumer has destroyed its ids on the device. */
static void cma_device_remove(struct ib_device *ib, void *data)
{
	struct cma_device *device = data;
	struct cma_id *id;

	ib_unregister_event_handler(&device->events);
	scoped_guard(mutex, &cma_devices_mutex)
		list_del_rcu(&device->link);
	cma_listen_device_removed(device);

	while ((id = cma_device_evict(device))) {
		cma_id_interrupt(id);
		cma_event_from_host(id, cma_translate_removal, device);
		cma_id_put(id);
		cond_resched();
	}
	cma_device_put(device);
	wait_for_completion(&device->unused);

	/* A reader of the list may still be looking at @ib's GID table. */
	synchronize_rcu();
	kfree(device);
}

static struct ib_client cma_client = {
	.name	= "cma",
	.add	= cma_device_add,
	.remove	= cma_device_remove,
};

int cma_device_start(void)
{
	return ib_register_client(&cma_client);
}

void cma_device_stop(void)
{
	ib_unregister_client(&cma_client);
}
