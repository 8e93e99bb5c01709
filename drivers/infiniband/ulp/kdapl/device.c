// SPDX-License-Identifier: GPL-2.0-only
/*
 * The module, and the RDMA devices that adapters can be opened on.  Removal
 * takes all hardware away from their objects and waits for no consumer.
 */
#include <linux/module.h>

#include "ia.h"

struct workqueue_struct *kdapl_wq;
struct workqueue_struct *kdapl_reap_wq;

/* Guards this list and each device's list of adapters. */
static DEFINE_MUTEX(kdapl_devices_lock);
static LIST_HEAD(kdapl_devices);

static struct ib_client kdapl_client;

bool kdapl_device_hold(struct kdapl_device *device)
{
	return refcount_inc_not_zero(&device->holds);
}

void kdapl_device_unhold(struct kdapl_device *device)
{
	if (refcount_dec_and_test(&device->holds))
		complete(&device->idle);
}

static void kdapl_device_release(struct kref *ref)
{
	kfree(container_of(ref, struct kdapl_device, ref));
}

void kdapl_device_put(struct kdapl_device *device)
{
	kref_put(&device->ref, kdapl_device_release);
}

int kdapl_device_attach(struct dat_ia *ia, const char *name)
{
	struct kdapl_device *device;

	guard(mutex)(&kdapl_devices_lock);
	list_for_each_entry(device, &kdapl_devices, node) {
		if (strcmp(device->ib->name, name) ||
		    !rdma_dev_access_netns(device->ib, ia->net))
			continue;
		kref_get(&device->ref);
		ia->device = device;
		kdapl_ia_read_limits(ia, device->ib);
		list_add_tail(&ia->node, &device->adapters);
		return 0;
	}
	return -ENODEV;
}

void kdapl_device_detach(struct dat_ia *ia)
{
	guard(mutex)(&kdapl_devices_lock);
	list_del_init(&ia->node);
}

static int kdapl_device_add(struct ib_device *ib)
{
	struct kdapl_device *device = kzalloc(sizeof(*device), GFP_KERNEL);

	if (!device)
		return -ENOMEM;
	kref_init(&device->ref);
	refcount_set(&device->holds, 1);
	init_completion(&device->idle);
	INIT_LIST_HEAD(&device->adapters);
	device->ib = ib;
	ib_set_client_data(ib, &kdapl_client, device);

	guard(mutex)(&kdapl_devices_lock);
	list_add_tail(&device->node, &kdapl_devices);
	return 0;
}

static void kdapl_device_remove(struct ib_device *ib, void *data)
{
	struct kdapl_device *device = data;
	struct dat_ia *ia;

	mutex_lock(&kdapl_devices_lock);
	list_del(&device->node);
	while (!list_empty(&device->adapters)) {
		ia = list_first_entry(&device->adapters, struct dat_ia, node);
		list_del_init(&ia->node);
		kref_get(&ia->ref);
		mutex_unlock(&kdapl_devices_lock);
		kdapl_ia_unplug(ia);
		kdapl_ia_put(ia);
		mutex_lock(&kdapl_devices_lock);
	}
	mutex_unlock(&kdapl_devices_lock);

	kdapl_device_unhold(device);
	wait_for_completion(&device->idle);
	kdapl_device_put(device);
}

static struct ib_client kdapl_client = {
	.name = "kdapl",
	.add = kdapl_device_add,
	.remove = kdapl_device_remove,
};

static int __init kdapl_init(void)
{
	int err = -ENOMEM;

	kdapl_wq = alloc_workqueue("kdapl", WQ_UNBOUND, 0);
	if (!kdapl_wq)
		return err;
	kdapl_reap_wq = alloc_workqueue("kdapl_reap", WQ_UNBOUND, 0);
	if (!kdapl_reap_wq)
		goto destroy_wq;
	err = ib_register_client(&kdapl_client);
	if (!err)
		return 0;

	destroy_workqueue(kdapl_reap_wq);
destroy_wq:
	destroy_workqueue(kdapl_wq);
	return err;
}

static void __exit kdapl_exit(void)
{
	ib_unregister_client(&kdapl_client);
	destroy_workqueue(kdapl_reap_wq);
	destroy_workqueue(kdapl_wq);
}

module_init(kdapl_init);
module_exit(kdapl_exit);

MODULE_DESCRIPTION("DAT endpoints for kernel consumers");
MODULE_LICENSE("GPL");
