// SPDX-License-Identifier: GPL-2.0-only
/* Makes an rxe device show ib_core one InfiniBand port, whose cable is the interface. */
#include <linux/delay.h>

#include "rxe.h"

#define SOFT_IB_DRAIN_MS 100

bool soft_ib;
module_param_named(ib, soft_ib, bool, 0444);
MODULE_PARM_DESC(ib, "Devices have the InfiniBand link layer");

static int (*rxe_create_any_qp)(struct ib_qp *qp, struct ib_qp_init_attr *init,
				struct ib_udata *udata);

void soft_ib_event(struct soft_ib_port *port, enum ib_event_type type)
{
	ib_dispatch_event(&(struct ib_event){
		.device = &port->rxe->ib_dev, .element.port_num = SOFT_IB_PORT, .event = type });
}

/* Returns whether the port has stopped being active. */
static bool train(struct soft_ib_port *port, bool up)
{
	struct ib_port_attr *attr = &port->rxe->port.attr;
	bool was_active;

	guard(spinlock_bh)(&port->rxe->port.port_lock);
	was_active = attr->state == IB_PORT_ACTIVE;
	attr->phys_state = up ? IB_PORT_PHYS_STATE_LINK_UP : IB_PORT_PHYS_STATE_POLLING;
	attr->state = up ? IB_PORT_INIT : IB_PORT_DOWN;
	return was_active;
}

static int watch_link(struct notifier_block *block, unsigned long event, void *info)
{
	struct soft_ib_port *port = container_of(block, struct soft_ib_port, link_watch);

	if (netdev_notifier_info_to_dev(info) != port->ndev ||
	    (event != NETDEV_UP && event != NETDEV_GOING_DOWN))
		return NOTIFY_DONE;
	if (train(port, event == NETDEV_UP))
		soft_ib_event(port, IB_EVENT_PORT_ERR);
	/* A closed virtio interface keeps its last packets, and each holds its QP. */
	if (event == NETDEV_GOING_DOWN)
		msleep(SOFT_IB_DRAIN_MS);
	return NOTIFY_DONE;
}

static int query_port(struct ib_device *ib, u32 num, struct ib_port_attr *attr)
{
	*attr = to_rdev(ib)->port.attr;
	attr->subnet_prefix = be64_to_cpu(to_rdev(ib)->port.subnet_prefix);
	return 0;
}

static int query_gid(struct ib_device *ib, u32 num, int index, union ib_gid *gid)
{
	gid->global.subnet_prefix = to_rdev(ib)->port.subnet_prefix;
	gid->global.interface_id = to_rdev(ib)->port.port_guid;
	return 0;
}

static int query_pkey(struct ib_device *ib, u32 num, u16 index, u16 *pkey)
{
	if (index >= SOFT_IB_PKEYS)
		return -EINVAL;
	*pkey = be16_to_cpu(to_rdev(ib)->ib->pkeys[index]);
	return 0;
}

static enum rdma_link_layer get_link_layer(struct ib_device *ib, u32 num)
{
	return IB_LINK_LAYER_INFINIBAND;
}

static int get_port_immutable(struct ib_device *ib, u32 num, struct ib_port_immutable *immutable)
{
	*immutable = (struct ib_port_immutable){
		.pkey_tbl_len = SOFT_IB_PKEYS,
		.gid_tbl_len = 1,
		.core_cap_flags = RDMA_CORE_PORT_IBA_IB,
		.max_mad_size = IB_MGMT_MAD_SIZE,
	};
	return 0;
}

/* To rxe, QP0 is one more datagram QP.  soft_ib_link.c translates its number. */
static int create_qp(struct ib_qp *qp, struct ib_qp_init_attr *init, struct ib_udata *udata)
{
	struct ib_qp_init_attr datagram = *init;
	int err;

	if (init->qp_type != IB_QPT_SMI)
		return rxe_create_any_qp(qp, init, udata);
	datagram.qp_type = IB_QPT_UD;
	err = rxe_create_any_qp(qp, &datagram, udata);
	if (err)
		return err;
	to_rdev(qp->device)->ib->qp0_index = qp->qp_num;
	to_rqp(qp)->attr.port_num = SOFT_IB_PORT;
	qp->qp_num = 0;
	return 0;
}

static void dealloc_driver(struct ib_device *ib)
{
	struct soft_ib_port *port = to_rdev(ib)->ib;

	dev_remove_pack(&port->frames);
	unregister_netdevice_notifier(&port->link_watch);
	dev_put(port->ndev);
	kfree(port);
	rxe_dealloc(ib);
}

/* In place of telling ib_core the interface, which an InfiniBand port does not have. */
int soft_ib_attach(struct rxe_dev *rxe, struct net_device *ndev)
{
	struct soft_ib_port *port = kzalloc(sizeof(*port), GFP_KERNEL);
	struct ib_device_ops *ops = &rxe->ib_dev.ops;
	struct ib_port_attr *attr = &rxe->port.attr;

	if (!port)
		return -ENOMEM;
	port->rxe = rxe;
	port->ndev = ndev;
	dev_hold(ndev);
	port->pkeys[0] = cpu_to_be16(IB_DEFAULT_PKEY_FULL);
	rxe->ib = port;
	rxe->attr.max_pkeys = SOFT_IB_PKEYS;
	attr->pkey_tbl_len = SOFT_IB_PKEYS;
	attr->gid_tbl_len = 1;
	attr->port_cap_flags = IB_PORT_CLIENT_REG_SUP | IB_PORT_SYS_IMAGE_GUID_SUP |
			       IB_PORT_SL_MAP_SUP;
	attr->active_width = IB_WIDTH_4X;
	attr->active_speed = IB_SPEED_QDR;
	train(port, false);

	rxe_create_any_qp = ops->create_qp;
	ops->create_qp = create_qp;
	ops->dealloc_driver = dealloc_driver;
	ops->enable_driver = NULL;
	ops->get_link_layer = get_link_layer;
	ops->get_port_immutable = get_port_immutable;
	ops->process_mad = soft_ib_process_mad;
	ops->query_gid = query_gid;
	ops->query_pkey = query_pkey;
	ops->query_port = query_port;

	port->frames = (struct packet_type){
		.type = htons(ETH_P_802_EX1), .dev = ndev, .func = soft_ib_receive };
	dev_add_pack(&port->frames);
	port->link_watch.notifier_call = watch_link;
	return register_netdevice_notifier(&port->link_watch);
}
