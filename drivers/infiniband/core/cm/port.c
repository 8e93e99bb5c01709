// SPDX-License-Identifier: GPL-2.0-only
/*
 * Devices and their MAD agents.  A MAD is posted once, with no time-out, and
 * pins nothing of its id: timer.c does the repeating.
 */
#include "rx.h"

#include <linux/inetdevice.h>
#include <rdma/ib_cache.h>

/* The usual size of QP1's send queue. */
#define CM_BACKED_UP 128

static LIST_HEAD(cm_devices);
static DEFINE_SPINLOCK(cm_devices_lock);

struct cm_device *cm_device_get(struct ib_device *ib)
{
	struct cm_device *dev;

	guard(spinlock_irqsave)(&cm_devices_lock);
	list_for_each_entry(dev, &cm_devices, node) {
		if (dev->ib == ib) {
			kref_get(&dev->ref);
			return dev;
		}
	}
	return NULL;
}

static void cm_device_free(struct kref *ref)
{
	kfree(container_of(ref, struct cm_device, ref));
}

void cm_device_put(struct cm_device *dev)
{
	kref_put(&dev->ref, cm_device_free);
}

/* NULL if there is no such port, or it has no CM. */
struct cm_port *cm_device_port(struct cm_device *dev, u32 num)
{
	return num < dev->nr_ports && dev->ports[num].dev ? &dev->ports[num] : NULL;
}

/* A GID is deleted some time after its address.  Only IPv4's routing notices. */
static bool cm_has_address(struct net_device *ndev, const union ib_gid *gid)
{
	const struct in6_addr *address = (const struct in6_addr *)gid;
	struct in_device *in_dev = __in_dev_get_rcu(ndev);
	const struct in_ifaddr *ifa;

	if (!ipv6_addr_v4mapped(address))
		return true;
	if (!in_dev)
		return false;
	in_dev_for_each_ifa_rcu(ifa, in_dev)
		if (ifa->ifa_local == address->s6_addr32[3])
			return true;
	return false;
}

/* A fragile QP1 fails, for the whole host, at a send with no interface, address or route. */
static bool cm_av_has_link(const struct cm_av *av)
{
	const struct ib_gid_attr *source = av->ah.grh.sgid_attr;
	u32 quirks = av->port->dev->quirks;
	struct net_device *ndev;

	if (av->ah.type != RDMA_AH_ATTR_TYPE_ROCE)
		return true;
	if (!source)
		return false;

	guard(rcu)();
	ndev = rdma_read_gid_attr_ndev_rcu(source);
	if (IS_ERR(ndev) || !netif_running(ndev))
		return false;
	if (quirks & RDMA_QUIRK_INIT_NET_ONLY && !net_eq(dev_net(ndev), &init_net))
		return false;
	return !(quirks & RDMA_QUIRK_FRAGILE_QP1) || cm_has_address(ndev, &source->gid);
}

static int cm_agent_post(struct ib_mad_agent *agent, struct cm_av *av, u32 qpn,
			 const struct cm_mad *mad, u32 local_id)
{
	struct ib_mad_send_buf *buf;
	int err;

	buf = ib_create_send_mad(agent, qpn, av->pkey_index, 0, IB_MGMT_MAD_HDR,
				 IB_MGMT_MAD_DATA, GFP_ATOMIC, IB_MGMT_BASE_VERSION);
	if (IS_ERR(buf))
		return PTR_ERR(buf);
	memcpy(buf->mad, mad, sizeof(*mad));
	buf->context[0] = (void *)(uintptr_t)local_id;
	buf->context[1] = NULL;

	err = cm_handle_post(av, buf);
	if (err)
		ib_free_send_mad(buf);
	return err;
}

/**
 * cm_port_post - send one copy of a message
 * @av: where to
 * @qpn: the peer CM's QP
 * @mad: the message
 * @local_id: the id to tell if the send fails later, or 0
 *
 * Context: Any.
 * Return: 0; -ENOLINK if the source address is unusable; -ENODEV after device
 * removal; -ENOBUFS if too much is waiting to be sent; or the device's error.
 */
int cm_port_post(struct cm_av *av, u32 qpn, const struct cm_mad *mad, u32 local_id)
{
	struct cm_port *port = av->port;
	int err = -ENOBUFS;

	guard(read_lock_irqsave)(&port->agent_lock);
	if (!port->agent)
		return -ENODEV;
	if (port->qp1.stopped || !cm_av_has_link(av))
		return -ENOLINK;
	if (atomic_inc_return(&port->dev->sending) <= CM_MAX_SENDING)
		err = cm_agent_post(port->agent, av, qpn, mad, local_id);
	if (err) {
		atomic_dec(&port->dev->sending);
		return err;
	}
	atomic_inc(&port->posted);
	cm_count(port, CM_TX_MSGS, cm_wire_kind(mad));
	return 0;
}

/* Whether @port is backed up, and has yet to send the MAD that made its count @posted. */
bool cm_port_still_holds(struct cm_port *port, u32 posted)
{
	u32 completed = atomic_read(&port->completed);

	return (s32)(atomic_read(&port->posted) - completed) >= CM_BACKED_UP &&
	       (s32)(posted - completed) > 0;
}

/* The GID that now has @av's source address, with a reference, or NULL.  Any context. */
const struct ib_gid_attr *cm_av_find_source(const struct cm_av *av)
{
	const struct cm_source *source = &av->source;
	const struct ib_gid_attr *attr;
	struct cm_port *port = av->port;

	guard(read_lock_irqsave)(&port->agent_lock);
	if (!port->agent || !source->ndev)
		return NULL;
	attr = rdma_find_gid_by_port(port->dev->ib, &source->gid, source->type, port->num,
				     source->ndev);
	return IS_ERR(attr) ? NULL : attr;
}

/* As cm_port_post(), when @av's GID has been let go or deleted. */
int cm_port_post_afresh(const struct cm_av *av, u32 qpn, const struct cm_mad *mad, u32 local_id)
{
	const struct ib_gid_attr *source = cm_av_find_source(av);
	struct cm_av fresh = *av;
	int err;

	if (!source)
		return -ENOLINK;
	fresh.ah.grh.sgid_attr = source;
	fresh.ah.grh.sgid_index = source->index;
	err = cm_port_post(&fresh, qpn, mad, local_id);
	rdma_put_gid_attr(source);
	return err;
}

/* The end of a MAD that cm_port_post() took.  Sleeps. */
void cm_port_finish(struct cm_port *port, struct ib_mad_send_buf *buf, enum ib_wc_status status)
{
	if (status != IB_WC_SUCCESS && !READ_ONCE(port->dev->dead)) {
		cm_qp1_check(port, true);
		cm_send_failed((uintptr_t)buf->context[0], cm_wire_kind(buf->mad), status);
	}
	atomic_inc(&port->completed);
	atomic_dec(&port->dev->sending);
	cm_handle_release(port, buf);
	ib_free_send_mad(buf);
}

static void cm_port_sent(struct ib_mad_agent *agent, struct ib_mad_send_wc *wc)
{
	cm_port_finish(agent->context, wc->send_buf, wc->status);
}

static void cm_port_stop_agent(struct cm_port *port)
{
	struct ib_mad_agent *agent = port->agent;

	scoped_guard(write_lock_irq, &port->agent_lock)
		port->agent = NULL;
	ib_unregister_mad_agent(agent);
	cm_qp1_unwatch(port);
	cm_handles_exit(&port->handles);
}

static int cm_port_start_agent(struct cm_port *port)
{
	struct ib_mad_reg_req class = {
		.mgmt_class = IB_MGMT_CLASS_CM,
		.mgmt_class_version = CM_CLASS_VERSION,
	};
	struct ib_mad_agent *agent;

	__set_bit(IB_MGMT_METHOD_SEND, class.method_mask);
	agent = ib_register_mad_agent(port->dev->ib, port->num, IB_QPT_GSI, &class, 0,
				      cm_port_sent, cm_rx_mad, port, 0);
	if (IS_ERR(agent))
		return PTR_ERR(agent);
	cm_handles_init(&port->handles, agent->qp->pd);
	cm_qp1_watch(port, agent->qp);

	guard(write_lock_irq)(&port->agent_lock);
	port->hi_tid = agent->hi_tid;
	port->agent = agent;
	return 0;
}

static int cm_port_open(struct cm_port *port)
{
	struct ib_port_modify advertise = { .set_port_cap_mask = IB_PORT_CM_SUP };
	int err;

	err = cm_counters_add(port);
	if (err)
		return err;
	err = cm_port_start_agent(port);
	if (!err) {
		err = ib_modify_port(port->dev->ib, port->num, 0, &advertise);
		if (!err)
			return 0;
		cm_port_stop_agent(port);
	}
	cm_counters_remove(port);
	return err;
}

static void cm_port_close(struct cm_port *port)
{
	struct ib_port_modify withdraw = { .clr_port_cap_mask = IB_PORT_CM_SUP };

	ib_modify_port(port->dev->ib, port->num, 0, &withdraw);
	cm_port_stop_agent(port);
	cm_counters_remove(port);
}

/* Waits for the device and for at most one ARP time-out, never for a peer. */
static void cm_device_remove(struct ib_device *ib, void *data)
{
	struct cm_device *dev = data;
	u32 num;

	scoped_guard(spinlock_irq, &cm_devices_lock)
		list_del(&dev->node);
	scoped_guard(spinlock_irq, &dev->lock)
		WRITE_ONCE(dev->dead, true);

	cm_orphans_end(dev);
	for (num = 0; num < dev->nr_ports; num++)
		if (dev->ports[num].agent)
			cm_port_close(&dev->ports[num]);
	cm_resolve_drain(dev);
	cm_peers_forget(dev);
	cm_device_put(dev);
}

static struct cm_device *cm_device_alloc(struct ib_device *ib)
{
	u32 num, nr_ports = rdma_end_port(ib) + 1;
	struct cm_device *dev;

	dev = kzalloc(struct_size(dev, ports, nr_ports), GFP_KERNEL);
	if (!dev)
		return NULL;
	kref_init(&dev->ref);
	dev->ib = ib;
	dev->guid = ib->node_guid;
	dev->ack_delay = ib->attrs.local_ca_ack_delay;
	dev->quirks = rdma_quirks(ib);
	dev->next_arp = jiffies;
	dev->hash_seed = get_random_u32();
	spin_lock_init(&dev->lock);
	INIT_LIST_HEAD(&dev->orphans);
	INIT_LIST_HEAD(&dev->peer_lru);
	dev->nr_ports = nr_ports;
	rdma_for_each_port(ib, num) {
		if (!rdma_cap_ib_cm(ib, num))
			continue;
		dev->ports[num].dev = dev;
		dev->ports[num].num = num;
		rwlock_init(&dev->ports[num].agent_lock);
	}
	return dev;
}

static int cm_device_add(struct ib_device *ib)
{
	struct cm_device *dev = cm_device_alloc(ib);
	int err = -EOPNOTSUPP;
	u32 num;

	if (!dev)
		return -ENOMEM;
	ib_set_client_data(ib, &cm_client, dev);
	scoped_guard(spinlock_irq, &cm_devices_lock)
		list_add(&dev->node, &cm_devices);

	rdma_for_each_port(ib, num) {
		if (!cm_device_port(dev, num))
			continue;
		err = cm_port_open(&dev->ports[num]);
		if (err)
			break;
	}
	if (err)
		cm_device_remove(ib, dev);
	return err;
}

struct ib_client cm_client = {
	.name	= "cm",
	.add	= cm_device_add,
	.remove	= cm_device_remove,
};
