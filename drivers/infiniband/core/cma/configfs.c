// SPDX-License-Identifier: GPL-2.0-only
/*
 * rdma_cm/DEVICE/ports/N/default_roce_{mode,tos} in configfs.
 *
 * The administrator makes a device's folder, and it may outlive the device.  So
 * it holds only the name, and each read or write looks the device up afresh.
 */
#include "device.h"
#include "configfs.h"

#include <linux/configfs.h>

struct cma_port_folder {
	struct config_group group;
	struct cma_device_folder *parent;
	u32 number;
};

struct cma_device_folder {
	struct config_group group;
	struct config_group ports_group;
	struct cma_port_folder ports[];
};

static struct cma_device *cma_device_named(const char *name)
{
	struct cma_device *device;

	lockdep_assert_held(&cma_devices_mutex);

	cma_for_each_device(device)
		if (!strcmp(device->ib->name, name))
			return device;
	return NULL;
}

/* The device and the port that @item stands for, or NULL. */
static struct cma_device *cma_folder_device(struct config_item *item, u32 *port)
{
	struct cma_port_folder *folder = container_of(to_config_group(item),
						      struct cma_port_folder, group);
	struct cma_device *device;

	device = cma_device_named(config_item_name(&folder->parent->group.cg_item));
	*port = folder->number;
	return device && rdma_is_port_valid(device->ib, *port) ? device : NULL;
}

static ssize_t cma_default_roce_mode_show(struct config_item *item, char *page)
{
	struct cma_device *device;
	u32 port;

	guard(mutex)(&cma_devices_mutex);
	device = cma_folder_device(item, &port);
	if (!device)
		return -ENODEV;
	return sysfs_emit(page, "%s\n", ib_cache_gid_type_str(cma_device_gid_type(device, port)));
}

static ssize_t cma_default_roce_mode_store(struct config_item *item, const char *page,
					   size_t length)
{
	int type = ib_cache_gid_parse_type_str(page);
	struct cma_device *device;
	u32 port;

	guard(mutex)(&cma_devices_mutex);
	device = cma_folder_device(item, &port);
	if (!device)
		return -ENODEV;
	/* InfiniBand and RoCE v1 share a name. */
	if (type == IB_GID_TYPE_IB && rdma_protocol_roce_eth_encap(device->ib, port))
		type = IB_GID_TYPE_ROCE;
	if (type < 0 || !(roce_gid_type_mask_support(device->ib, port) & BIT(type)))
		return -EINVAL;
	WRITE_ONCE(device->ports[port].gid_type, type);
	return length;
}

static ssize_t cma_default_roce_tos_show(struct config_item *item, char *page)
{
	struct cma_device *device;
	u32 port;

	guard(mutex)(&cma_devices_mutex);
	device = cma_folder_device(item, &port);
	return device ? sysfs_emit(page, "%u\n", device->ports[port].tos) : -ENODEV;
}

static ssize_t cma_default_roce_tos_store(struct config_item *item, const char *page,
					  size_t length)
{
	struct cma_device *device;
	u32 port;
	int ret;
	u8 tos;

	ret = kstrtou8(page, 0, &tos);
	if (ret)
		return ret;
	guard(mutex)(&cma_devices_mutex);
	device = cma_folder_device(item, &port);
	if (!device)
		return -ENODEV;
	WRITE_ONCE(device->ports[port].tos, tos);
	return length;
}

CONFIGFS_ATTR(cma_, default_roce_mode);
CONFIGFS_ATTR(cma_, default_roce_tos);

static struct configfs_attribute *cma_port_files[] = {
	&cma_attr_default_roce_mode,
	&cma_attr_default_roce_tos,
	NULL
};

static const struct config_item_type cma_port_type = {
	.ct_owner	= THIS_MODULE,
	.ct_attrs	= cma_port_files,
};

static const struct config_item_type cma_ports_type = {
	.ct_owner	= THIS_MODULE,
};

static void cma_device_folder_free(struct config_item *item)
{
	kfree(container_of(to_config_group(item), struct cma_device_folder, group));
}

static struct configfs_item_operations cma_device_folder_ops = {
	.release	= cma_device_folder_free,
};

static const struct config_item_type cma_device_type = {
	.ct_owner	= THIS_MODULE,
	.ct_item_ops	= &cma_device_folder_ops,
};

static int cma_count_ports(const char *name)
{
	struct cma_device *device;

	guard(mutex)(&cma_devices_mutex);
	device = cma_device_named(name);
	return device ? device->ib->phys_port_cnt : -ENODEV;
}

static struct config_group *cma_device_folder_make(struct config_group *root, const char *name)
{
	int i, count = cma_count_ports(name);
	struct cma_device_folder *folder;
	struct cma_port_folder *port;
	char number[12];

	if (count < 0)
		return ERR_PTR(count);
	folder = kzalloc(struct_size(folder, ports, count), GFP_KERNEL);
	if (!folder)
		return ERR_PTR(-ENOMEM);

	config_group_init_type_name(&folder->group, name, &cma_device_type);
	config_group_init_type_name(&folder->ports_group, "ports", &cma_ports_type);
	configfs_add_default_group(&folder->ports_group, &folder->group);
	for (i = 0; i < count; i++) {
		port = &folder->ports[i];
		port->parent = folder;
		port->number = i + 1;
		snprintf(number, sizeof(number), "%u", port->number);
		config_group_init_type_name(&port->group, number, &cma_port_type);
		configfs_add_default_group(&port->group, &folder->ports_group);
	}
	return &folder->group;
}

static void cma_device_folder_drop(struct config_group *root, struct config_item *item)
{
	struct cma_device_folder *folder = container_of(to_config_group(item),
							struct cma_device_folder, group);

	configfs_remove_default_groups(&folder->ports_group);
	configfs_remove_default_groups(&folder->group);
	config_item_put(item);
}

static struct configfs_group_operations cma_root_ops = {
	.make_group	= cma_device_folder_make,
	.drop_item	= cma_device_folder_drop,
};

static const struct config_item_type cma_root_type = {
	.ct_owner	= THIS_MODULE,
	.ct_group_ops	= &cma_root_ops,
};

static struct configfs_subsystem cma_subsystem;

int cma_configfs_start(void)
{
	config_group_init_type_name(&cma_subsystem.su_group, "rdma_cm", &cma_root_type);
	mutex_init(&cma_subsystem.su_mutex);
	return configfs_register_subsystem(&cma_subsystem);
}

void cma_configfs_stop(void)
{
	configfs_unregister_subsystem(&cma_subsystem);
}
