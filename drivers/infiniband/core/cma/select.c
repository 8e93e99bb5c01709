// SPDX-License-Identifier: GPL-2.0-only
/*
 * Choosing an id's device, port and GID.  Everything here runs under RCU, which
 * holds the list of devices and the interfaces; ib_core's caches do not sleep.
 */
#include "select.h"
#include "bind.h"
#include "device.h"
#include "report.h"
#include "transport.h"

#include <rdma/cm_quirk.h>
#include <rdma/ib_cache.h>

static bool cma_may_use_port(struct cma_id *id, struct cma_device *device, u32 port)
{
	return cma_id_may_use(id, device->ib) &&
	       cma_transport_for(device->ib, port, id->pub.qp_type);
}

static struct net_device *cma_id_interface(struct cma_id *id)
{
	return dev_get_by_index_rcu(cma_id_net(id), cma_link(id)->bound_dev_if);
}

/* The interface that an Ethernet port sits on, or NULL. */
static struct net_device *cma_port_interface(struct ib_device *ib, u32 port)
{
	const struct ib_gid_attr *first;
	struct net_device *ndev;

	/* An older kernel's iWARP GIDs name no interface. */
	if (rdma_protocol_iwarp(ib, port) && rcu_access_pointer(ib->port_data[port].netdev))
		return rcu_dereference(ib->port_data[port].netdev);
	first = rdma_get_gid_attr(ib, port, 0);
	if (IS_ERR(first))
		return NULL;
	ndev = rdma_read_gid_attr_ndev_rcu(first);
	rdma_put_gid_attr(first);
	return IS_ERR(ndev) ? NULL : ndev;
}

/* Whether the port sits on @ndev, give or take a VLAN. */
static bool cma_port_serves(struct ib_device *ib, u32 port, struct net_device *ndev)
{
	struct net_device *own = cma_port_interface(ib, port);

	return own && net_eq(dev_net(own), dev_net(ndev)) &&
	       (own == ndev || own == rdma_vlan_dev_real_dev(ndev) ||
		rdma_vlan_dev_real_dev(own) == ndev);
}

/* The port's GID for @id sending from @src, or an error pointer. */
static const struct ib_gid_attr *cma_find_gid(struct cma_id *id, const union cma_addr *src,
					      struct ib_device *ib, u32 port,
					      enum ib_gid_type roce_type)
{
	bool on_infiniband = cma_link(id)->dev_type == ARPHRD_INFINIBAND;
	struct net_device *ndev;
	union ib_gid gid;

	if (on_infiniband != rdma_protocol_ib(ib, port))
		return ERR_PTR(-ENODEV);
	if (on_infiniband) {
		rdma_addr_get_sgid(cma_link(id), &gid);
		return rdma_find_gid_by_port(ib, &gid, IB_GID_TYPE_IB, port, NULL);
	}

	ndev = cma_id_interface(id);
	if (!ndev)
		return ERR_PTR(-ENODEV);
	if (rdma_protocol_iwarp(ib, port))
		return cma_port_serves(ib, port, ndev) ? rdma_get_gid_attr(ib, port, 0) :
							 ERR_PTR(-ENODEV);
	if (rdma_ip2gid((struct sockaddr *)&src->sa, &gid))
		return ERR_PTR(-ENODEV);
	return rdma_find_gid_by_port(ib, &gid, roce_type, port, ndev);
}

static int cma_attach(struct cma_id *id, struct cma_device *device, u32 port,
		      const struct ib_gid_attr *sgid)
{
	int ret = cma_device_attach(id, device, port, sgid);

	return ret ? cma_report_failure(id, RDMA_REASON_DEVICE_REMOVED, ret, NULL) : 0;
}

/* Say which interface lacks a device, and name one that has a device. */
static int cma_report_no_device(struct cma_id *id, const union cma_addr *src)
{
	const char *where = net_eq(cma_id_net(id), &init_net) ? "" : " in this namespace";
	struct net_device *ndev = cma_id_interface(id), *own, *other = NULL;
	const char *other_device = NULL;
	struct cma_device *device;
	struct cma_words address;
	u32 port;

	cma_words_address(&address, src);
	if (!ndev)
		return cma_report_failure(id, RDMA_REASON_NO_GID, -ENODEV,
					  "No port has %s", address.text);

	cma_for_each_device(device) {
		rdma_for_each_port(device->ib, port) {
			own = cma_port_interface(device->ib, port);
			if (!own || !net_eq(dev_net(own), cma_id_net(id)))
				continue;
			other = own;
			other_device = device->ib->name;
			if (cma_port_serves(device->ib, port, ndev))
				return cma_report_failure(id, RDMA_REASON_NO_GID, -ENODEV,
							  "%s has no GID for %s on %s",
							  other_device, address.text, ndev->name);
		}
	}
	if (!other)
		return cma_report_failure(id, RDMA_REASON_NO_DEVICE, -ENODEV,
					  "%s%s has no RDMA device", ndev->name, where);
	return cma_report_failure(id, RDMA_REASON_NO_DEVICE, -ENODEV,
				  "%s%s has no RDMA device; %s is on %s", ndev->name, where,
				  other_device, other->name);
}

/*
 * An older rxe has GIDs for an upper interface in any namespace, but routes only in
 * the initial one.  A single send that it cannot route puts QP1 in error, which
 * stops every connection on the device.
 */
static bool cma_would_break_rxe(struct cma_id *id, struct ib_device *ib)
{
	return rdma_has_quirk(ib, RDMA_QUIRK_INIT_NET_ONLY) && !net_eq(cma_id_net(id), &init_net);
}

static int cma_report_rxe_namespace(struct cma_id *id, struct ib_device *ib)
{
	struct cma_words interface;

	return cma_report_failure(id, RDMA_REASON_SOFT_ROCE_NAMESPACE, -ENODEV,
				  "%s belongs to %s, and a send from here would put its QP1 in error",
				  cma_words_interface(&interface, id), ib->name);
}

/* Choose by @src and the id's link address, which says on which interface it is. */
int cma_select_by_source(struct cma_id *id, const union cma_addr *src)
{
	struct ib_device *unusable = NULL;
	const struct ib_gid_attr *sgid;
	struct cma_device *device;
	u32 port;

	guard(rcu)();
	cma_for_each_device(device) {
		rdma_for_each_port(device->ib, port) {
			if (!cma_may_use_port(id, device, port))
				continue;
			sgid = cma_find_gid(id, src, device->ib, port,
					    cma_device_gid_type(device, port));
			if (IS_ERR(sgid))
				continue;
			if (!cma_would_break_rxe(id, device->ib))
				return cma_attach(id, device, port, sgid);
			rdma_put_gid_attr(sgid);
			unusable = device->ib;
		}
	}
	return unusable ? cma_report_rxe_namespace(id, unusable) :
			  cma_report_no_device(id, src);
}

static const struct ib_gid_attr *cma_find_request_gid(struct cma_id *id,
						      struct ib_device *ib, u32 port,
						      const struct ib_gid_attr *arrived_on)
{
	if (!rdma_protocol_roce(ib, port))
		return cma_find_gid(id, cma_src(id), ib, port, IB_GID_TYPE_IB);
	if (!arrived_on)
		return ERR_PTR(-ENODEV);
	if (!cma_addr_is_ib(cma_src(id)))
		return cma_find_gid(id, cma_src(id), ib, port, arrived_on->gid_type);
	rdma_hold_gid_attr(arrived_on);
	return arrived_on;
}

/*
 * Choose for a request that came to @port of @ib, and on RoCE to the GID
 * @arrived_on.  iWARP does not say which port, and passes 0.
 */
int cma_select_for_request(struct cma_id *id, struct ib_device *ib, u32 port,
			   const struct ib_gid_attr *arrived_on)
{
	const struct ib_gid_attr *sgid;
	struct cma_device *device;
	u32 each;

	guard(rcu)();
	cma_for_each_device(device) {
		if (device->ib != ib)
			continue;
		rdma_for_each_port(ib, each) {
			if ((port && each != port) || !cma_may_use_port(id, device, each))
				continue;
			sgid = cma_find_request_gid(id, ib, each, arrived_on);
			if (!IS_ERR(sgid))
				return cma_attach(id, device, each, sgid);
		}
		return cma_report_no_device(id, cma_src(id));
	}
	return cma_report_failure(id, RDMA_REASON_DEVICE_REMOVED, -ENODEV, NULL);
}

static bool cma_port_is_active(struct ib_device *ib, u32 port)
{
	enum ib_port_state state;

	return !ib_get_cached_port_state(ib, port, &state) && state == IB_PORT_ACTIVE;
}

/* The best GID so far.  A higher rank is better, and 0 means none. */
struct cma_candidate {
	int rank;
	struct cma_device *device;
	u32 port;
	union ib_gid gid;
};

static void cma_consider(struct cma_candidate *best, int rank, struct cma_device *device,
			 u32 port, const union ib_gid *gid)
{
	if (rank > best->rank)
		*best = (struct cma_candidate){ rank, device, port, *gid };
}

static void cma_consider_ib_port(struct cma_candidate *best, struct cma_device *device,
				 u32 port, const struct sockaddr_ib *dst)
{
	struct ib_device *ib = device->ib;
	union ib_gid gid;
	u16 pkey_index;
	int i;

	/* RoCE ports claim AF_IB too, but cannot find a path without an interface. */
	if (!rdma_protocol_ib(ib, port) ||
	    ib_find_cached_pkey(ib, port, ntohs(dst->sib_pkey), &pkey_index))
		return;
	for (i = 0; i < ib->port_data[port].immutable.gid_tbl_len; i++) {
		if (rdma_query_gid(ib, port, i, &gid))
			continue;
		if (!memcmp(&gid, &dst->sib_addr, sizeof(gid)))
			cma_consider(best, 2, device, port, &gid);
		else if (gid.global.subnet_prefix == dst->sib_addr.sib_subnet_prefix &&
			 cma_port_is_active(ib, port))
			cma_consider(best, 1, device, port, &gid);
	}
}

/* Choose the port that has the destination's GID, or else an active one on its subnet. */
int cma_select_by_ib_destination(struct cma_id *id)
{
	const struct sockaddr_ib *dst = &cma_dst(id)->sib;
	struct cma_candidate best = {};
	struct cma_device *device;
	u32 port;

	guard(rcu)();
	cma_for_each_device(device)
		rdma_for_each_port(device->ib, port)
			if (cma_may_use_port(id, device, port))
				cma_consider_ib_port(&best, device, port, dst);
	if (!best.rank)
		return cma_report_failure(id, RDMA_REASON_NO_GID, -ENODEV,
					  "No active port is on that subnet with P_Key %#x",
					  ntohs(dst->sib_pkey));

	cma_bind_link_to_gid(id, &best.gid, ntohs(cma_src(id)->sib.sib_pkey));
	return cma_attach(id, best.device, best.port, NULL);
}

/* Choose for a connection to loopback: the first port, and if possible an active one. */
int cma_select_any(struct cma_id *id)
{
	struct cma_candidate best = {};
	struct cma_device *device;
	u16 pkey = 0xffff;
	union ib_gid gid;
	u32 port;

	guard(rcu)();
	cma_for_each_device(device) {
		rdma_for_each_port(device->ib, port) {
			if (!cma_may_use_port(id, device, port) ||
			    cma_would_break_rxe(id, device->ib) ||
			    (cma_addr_is_ib(cma_dst(id)) && !rdma_cap_ib_cm(device->ib, port)) ||
			    rdma_query_gid(device->ib, port, 0, &gid))
				continue;
			cma_consider(&best, 1 + cma_port_is_active(device->ib, port), device,
				     port, &gid);
		}
	}
	if (!best.rank)
		return cma_report_failure(id, RDMA_REASON_NO_DEVICE, -ENODEV,
					  "There is no RDMA device for loopback to stand for");

	/* iWARP has no table of P_Keys. */
	ib_get_cached_pkey(best.device->ib, best.port, 0, &pkey);
	cma_link(id)->dev_type = rdma_protocol_ib(best.device->ib, best.port) ?
				 ARPHRD_INFINIBAND : ARPHRD_ETHER;
	rdma_addr_set_sgid(cma_link(id), &best.gid);
	ib_addr_set_pkey(cma_link(id), pkey);
	return cma_attach(id, best.device, best.port, NULL);
}
