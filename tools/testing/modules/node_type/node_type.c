// SPDX-License-Identifier: GPL-2.0-only
/* While it is loaded, listens on one kind of device.  The listener is not for use. */
#include <linux/inet.h>
#include <linux/module.h>
#include <rdma/rdma_cm.h>

static unsigned char type;
module_param(type, byte, 0444);

static char *address = "0.0.0.0";
module_param(address, charp, 0444);

static struct rdma_cm_id *id;

static int refuse(struct rdma_cm_id *from, struct rdma_cm_event *event)
{
	return from == id ? 0 : -ECONNREFUSED;
}

static int __init node_type_init(void)
{
	struct sockaddr_in local = { AF_INET, htons(7900), { in_aton(address) } };
	int err;

	id = rdma_create_id(&init_net, refuse, NULL, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(id))
		return PTR_ERR(id);
	err = rdma_restrict_node_type(id, type) ?: rdma_bind_addr(id, (struct sockaddr *)&local) ?:
	      rdma_listen(id, 1);
	if (!err && rdma_restrict_node_type(id, type) != -EALREADY)
		err = -EPROTO;
	if (err)
		rdma_destroy_id(id);
	return err;
}
module_init(node_type_init);

static void __exit node_type_exit(void)
{
	rdma_destroy_id(id);
}
module_exit(node_type_exit);

MODULE_DESCRIPTION("Test driver for rdma_restrict_node_type()");
MODULE_LICENSE("GPL");
