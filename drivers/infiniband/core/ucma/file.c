// SPDX-License-Identifier: GPL-2.0-only
/* The device node /dev/infiniband/rdma_cm, and how librdmacm finds it. */
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/sysctl.h>
#include <rdma/rdma_netlink.h>
#include <compat/sysctl.h>

#include "../cmlib/core_abi.h"
#include "ucma.h"

struct workqueue_struct *ucma_wq;
unsigned int ucma_max_backlog = 1024;

static int ucma_file_open(struct inode *inode, struct file *filp)
{
	struct ucma_file *file = kmalloc(sizeof(*file), GFP_KERNEL_ACCOUNT);

	if (!file)
		return -ENOMEM;
	file->user = ucma_user_get();
	if (!file->user) {
		kfree(file);
		return -ENOMEM;
	}
	spin_lock_init(&file->lock);
	INIT_LIST_HEAD(&file->events);
	INIT_LIST_HEAD(&file->contexts);
	init_waitqueue_head(&file->readers);
	filp->private_data = file;
	return stream_open(inode, filp);
}

static int ucma_file_release(struct inode *inode, struct file *filp)
{
	struct ucma_file *file = filp->private_data;
	struct ucma_context *ctx, *next;

	/* Only commands change the list, and none can be running. */
	list_for_each_entry_safe(ctx, next, &file->contexts, node) {
		ucma_ctx_destroy(ctx);
		cond_resched();
	}
	ucma_user_put(file->user);
	kfree_rcu(file, rcu);
	return 0;
}

static __poll_t ucma_file_poll(struct file *filp, struct poll_table_struct *wait)
{
	struct ucma_file *file = filp->private_data;

	poll_wait(filp, &file->readers, wait);
	guard(spinlock)(&file->lock);
	return list_empty(&file->events) ? 0 : EPOLLIN | EPOLLRDNORM;
}

const struct file_operations ucma_file_ops = {
	.owner		= THIS_MODULE,
	.open		= ucma_file_open,
	.write		= ucma_cmd_write,
	.poll		= ucma_file_poll,
	.release	= ucma_file_release,
};

static ssize_t abi_version_show(struct device *dev, struct device_attribute *attr, char *text)
{
	return sysfs_emit(text, __stringify(RDMA_USER_CM_ABI_VERSION) "\n");
}
static DEVICE_ATTR_RO(abi_version);

static struct attribute *node_attrs[] = {
	&dev_attr_abi_version.attr,
	NULL
};
ATTRIBUTE_GROUPS(node);

static struct miscdevice node = {
	.name		= "rdma_cm",
	.nodename	= "infiniband/rdma_cm",
	.minor		= MISC_DYNAMIC_MINOR,
	.mode		= 0666,
	.groups		= node_groups,
	.fops		= &ucma_file_ops,
};

static int ucma_describe_node(struct ib_client_nl_info *info)
{
	info->cdev = node.this_device;
	info->abi = RDMA_USER_CM_ABI_VERSION;
	return 0;
}

/* Exists only to answer the library's netlink query for the node. */
static struct ib_client client = {
	.name			= "rdma_cm",
	.get_global_nl_info	= ucma_describe_node,
};

static struct ctl_table_header *sysctl_header;
static struct ctl_table sysctls[] = {
	{
		.procname	= "max_backlog",
		.mode		= 0644,
		.data		= &ucma_max_backlog,
		.maxlen		= sizeof(int),
		.proc_handler	= proc_dointvec_minmax,
		.extra1		= SYSCTL_ONE,
	},
	{
		.procname	= "max_user_ids",
		.mode		= 0644,
		.data		= &ucma_max_user_ids,
		.maxlen		= sizeof(int),
		.proc_handler	= proc_dointvec_minmax,
		.extra1		= SYSCTL_ONE,
	},
};

static int __init ucma_init(void)
{
	int ret = -ENOMEM;

	ucma_users_init();
	ucma_wq = alloc_workqueue(KBUILD_MODNAME, WQ_UNBOUND, 0);
	if (!ucma_wq)
		return ret;
	sysctl_header = register_net_sysctl(&init_net, "net/rdma_ucm", sysctls);
	if (!sysctl_header)
		goto destroy_wq;
	ret = misc_register(&node);
	if (ret)
		goto remove_sysctl;
	ret = ib_register_client(&client);
	if (ret)
		goto remove_node;
	return 0;

remove_node:
	misc_deregister(&node);
remove_sysctl:
	unregister_net_sysctl_table(sysctl_header);
destroy_wq:
	destroy_workqueue(ucma_wq);
	return ret;
}
module_init(ucma_init);

static void __exit ucma_exit(void)
{
	ib_unregister_client(&client);
	misc_deregister(&node);
	unregister_net_sysctl_table(sysctl_header);
	destroy_workqueue(ucma_wq);
}
module_exit(ucma_exit);

MODULE_DESCRIPTION("Hawser RDMA connection manager for user space");
MODULE_LICENSE("GPL");
MODULE_ALIAS_RDMA_CLIENT("rdma_cm");
