// SPDX-License-Identifier: GPL-2.0-only
/*
 * From a resolved address to a path record.  InfiniBand asks the subnet
 * administrator, RoCE works it out from the interface, and iWARP needs none.
 * The record is built in id->path, and shown to the consumer with the event.
 */
#include "resolve.h"
#include "device.h"
#include "netdev.h"
#include "report.h"

#include <rdma/ib_cache.h>
#include <rdma/rdma_cm_ib.h>
#include <compat/cm.h>

/* 4.096 us times two to this: a quarter of a second. */
#define CMA_ROCE_PACKET_LIFE_TIME 16

struct ib_sa_client cma_sa_client;

static bool cma_on_roce(struct cma_id *id)
{
	return rdma_protocol_roce(id->pub.device, id->pub.port_num);
}

static void cma_route_show(struct cma_id *id, int paths)
{
	id->pub.route.path_rec = paths ? &id->path : NULL;
	id->pub.route.num_pri_alt_paths = paths;
}

int cma_route_translate(struct cma_id *id, struct rdma_cm_event *event)
{
	int status = id->answer_status;

	if (!status && cma_on_roce(id))
		status = cma_neighbour_watch(id);
	event->status = status;
	if (status) {
		cma_report_no_path(id, status);
		cma_id_step(id, CMA_FALL_BACK);
		event->event = RDMA_CM_EVENT_ROUTE_ERROR;
	} else {
		cma_route_show(id, !rdma_protocol_iwarp(id->pub.device, id->pub.port_num));
		cma_id_step(id, CMA_FOUND);
		event->event = RDMA_CM_EVENT_ROUTE_RESOLVED;
	}
	return CMA_DELIVER;
}

static int cma_keep_path(struct sa_path_rec **slot, const struct sa_path_rec *path)
{
	kfree(*slot);
	*slot = kmemdup(path, sizeof(*path), GFP_KERNEL);
	return *slot ? 0 : -ENOMEM;
}

/* A resolver in user space may give separate paths for the two directions of data. */
static int cma_keep_paths(struct cma_id *id, const struct sa_path_rec *paths,
			  unsigned int count)
{
	const struct sa_path_rec *path;
	bool have_primary = false;
	int ret = 0;

	for (path = paths; path < paths + count && !ret; path++) {
		if (!path->flags || path->flags & IB_PATH_GMP) {
			id->path = *path;
			have_primary = true;
		} else if (path->flags & IB_PATH_INBOUND) {
			ret = cma_keep_path(&id->pub.route.path_rec_inbound, path);
		} else if (path->flags & IB_PATH_OUTBOUND) {
			ret = cma_keep_path(&id->pub.route.path_rec_outbound, path);
		} else {
			ret = -EINVAL;
		}
	}
	return ret ?: have_primary ? 0 : -EINVAL;
}

/* The answer waits, so that a retry by the handler cannot race with the query's number. */
void cma_sa_query_begin(struct cma_id *id)
{
	rdma_mailbox_pause(&id->mailbox);
	cma_id_get(id);
}

/* @result is the query's number or an errno.  Returns 0 or that errno. */
int cma_sa_query_sent(struct cma_id *id, int result)
{
	id->sa_query_id = result;
	if (result < 0) {
		cma_report_no_path(id, result);
		cma_id_put(id);
	}
	rdma_mailbox_resume(&id->mailbox);
	return min(result, 0);
}

void cma_sa_query_end(struct cma_id *id, int status)
{
	scoped_guard(spinlock, &id->lock)
		id->sa_query = NULL;
	id->answer_status = status;
	cma_event_post(id, &id->answer);
	cma_id_put(id);
}

/* Called once for each query, even a cancelled one; the query pins the id. */
static void cma_sa_answered(int status, struct sa_path_rec *paths, unsigned int count,
			    void *id)
{
	cma_sa_query_end(id, status ?: cma_keep_paths(id, paths, count));
}

void cma_route_cancel(struct cma_id *id)
{
	/* The lock holds off the callback, after which the query's number is reused. */
	guard(spinlock)(&id->lock);
	if (id->sa_query)
		ib_sa_cancel_query(id->sa_query_id, id->sa_query);
}

static int cma_route_ask_sa(struct cma_id *id, unsigned long timeout_ms)
{
	ib_sa_comp_mask fields = IB_SA_PATH_REC_SERVICE_ID | IB_SA_PATH_REC_SGID |
				 IB_SA_PATH_REC_DGID | IB_SA_PATH_REC_PKEY |
				 IB_SA_PATH_REC_REVERSIBLE | IB_SA_PATH_REC_NUMB_PATH;
	const union cma_addr *src = cma_src(id);
	struct sa_path_rec wanted = {
		.service_id	= rdma_get_service_id(&id->pub, &cma_dst(id)->sa),
		.pkey		= cpu_to_be16(ib_addr_get_pkey(cma_link(id))),
		.reversible	= 1,
		.numb_path	= 1,
	};
	int ret;

	if (rdma_cap_opa_ah(id->pub.device, id->pub.port_num))
		wanted.rec_type = SA_PATH_REC_TYPE_OPA;
	rdma_read_gids(&id->pub, &wanted.sgid, &wanted.dgid);
	if (src->sa.sa_family == AF_INET) {
		wanted.qos_class = cpu_to_be16(max_t(s16, READ_ONCE(id->tos), 0));
		fields |= IB_SA_PATH_REC_QOS_CLASS;
	} else {
		wanted.traffic_class = ip6_tclass(cma_addr_is_ib(src) ? src->sib.sib_flowinfo :
								       src->sin6.sin6_flowinfo);
		fields |= IB_SA_PATH_REC_TRAFFIC_CLASS;
	}

	cma_sa_query_begin(id);
	ret = ib_sa_path_rec_get(&cma_sa_client, id->pub.device, id->pub.port_num, &wanted,
				 fields, timeout_ms, GFP_KERNEL, cma_sa_answered, id,
				 &id->sa_query);
	return cma_sa_query_sent(id, ret);
}

static u8 cma_interface_class(struct net_device *ndev, u8 priority)
{
	struct net_device *port = rdma_vlan_dev_real_dev(ndev) ?: ndev;

	if (port->num_tc)
		return netdev_get_prio_tc_map(port, priority);
	if (port == ndev)
		return 0;
	return (vlan_dev_get_egress_qos_mask(ndev, priority) & VLAN_PRIO_MASK) >>
	       VLAN_PRIO_SHIFT;
}

/* The service level is the class that the interface gives IP packets with @tos. */
static u8 cma_roce_service_level(struct net_device *ndev, u8 tos)
{
	struct list_head *iter = &ndev->adj_list.lower;
	struct net_device *lower = NULL;

	if (!is_vlan_dev(ndev))
		lower = netdev_next_lower_dev_rcu(ndev, &iter);
	return cma_interface_class(lower ?: ndev, rt_tos2priority(tos));
}

/* RoCE v1 cannot cross a router, so a route through one needs the v2 GID. */
static enum ib_gid_type cma_roce_gid_type(struct cma_id *id, struct net_device *ndev)
{
	struct rdma_dev_addr *link = cma_link(id);
	const struct ib_gid_attr *sgid = link->sgid_attr, *routable;

	if (sgid->gid_type == IB_GID_TYPE_ROCE &&
	    (link->network == RDMA_NETWORK_IPV4 || link->network == RDMA_NETWORK_IPV6)) {
		routable = rdma_find_gid_by_port(sgid->device, &sgid->gid,
						 IB_GID_TYPE_ROCE_UDP_ENCAP,
						 sgid->port_num, ndev);
		if (!IS_ERR(routable)) {
			link->sgid_attr = routable;
			rdma_put_gid_attr(sgid);
		}
	}
	return link->sgid_attr->gid_type;
}

/* Fill in what a RoCE path takes from the link.  NULL if the id has no interface. */
static struct net_device *cma_roce_link_path(struct cma_id *id, struct sa_path_rec *path)
{
	struct rdma_dev_addr *link = cma_link(id);
	struct net_device *ndev = dev_get_by_index_rcu(link->net, link->bound_dev_if);

	if (!ndev || !link->sgid_attr) {
		cma_report_failure(id, RDMA_REASON_NO_DEVICE, -ENODEV,
				   "RoCE needs an address on a real interface, not loopback");
		return NULL;
	}
	path->rec_type = sa_conv_gid_to_pathrec_type(cma_roce_gid_type(id, ndev));
	path->roce.route_resolved = true;
	sa_path_set_dmac(path, link->dst_dev_addr);
	return ndev;
}

/* Both ends derive their UDP source port from the flow label. */
static __be32 cma_roce_flow_label(struct cma_id *id)
{
	const union cma_addr *src = cma_src(id);
	u32 label = 0;

	if (src->sa.sa_family == AF_INET6)
		label = be32_to_cpu(src->sin6.sin6_flowinfo) & IB_GRH_FLOWLABEL_MASK;
	if (!label)
		label = cma_addr_port(src) * 31 + cma_addr_port(cma_dst(id));
	return cpu_to_be32(label & IB_GRH_FLOWLABEL_MASK);
}

static int cma_route_build_roce(struct cma_id *id)
{
	int ack_timeout = READ_ONCE(id->ack_timeout), tos = READ_ONCE(id->tos);
	struct sa_path_rec *path = &id->path;
	struct net_device *ndev;

	if (tos == CMA_UNSET)
		tos = READ_ONCE(id->device->ports[id->pub.port_num].tos);
	*path = (struct sa_path_rec){
		.hop_limit		= cma_link(id)->hoplimit,
		.traffic_class		= tos,
		.reversible		= 1,
		.pkey			= cpu_to_be16(0xffff),
		.mtu_selector		= IB_SA_EQ,
		.rate_selector		= IB_SA_EQ,
		.rate			= IB_RATE_PORT_CURRENT,
		.packet_life_time_selector = IB_SA_EQ,
		/* A round trip takes two lifetimes, and both are logarithms. */
		.packet_life_time	= ack_timeout > 0 ? ack_timeout - 1 :
							    CMA_ROCE_PACKET_LIFE_TIME,
	};
	rdma_read_gids(&id->pub, &path->sgid, &path->dgid);
	if (rdma_protocol_roce_udp_encap(id->pub.device, id->pub.port_num))
		path->flow_label = cma_roce_flow_label(id);

	guard(rcu)();
	ndev = cma_roce_link_path(id, path);
	if (!ndev)
		return -ENODEV;
	path->sl = cma_roce_service_level(ndev, tos);
	path->mtu = iboe_get_mtu(READ_ONCE(ndev->mtu));
	if (!path->mtu)
		return cma_report_failure(id, RDMA_REASON_MTU_TOO_SMALL, -EINVAL,
					  "%s has MTU %u", ndev->name, READ_ONCE(ndev->mtu));
	return 0;
}

/**
 * rdma_resolve_route - find the path for a resolved address
 * @id: an id that has had ADDR_RESOLVED
 * @timeout_ms: how long to wait for the subnet administrator; not 0
 *
 * Success is followed by ROUTE_RESOLVED or ROUTE_ERROR.  After an error of
 * either kind the id may try again.
 *
 * Context: Process; may be the handler.
 * Return: 0, -EINVAL, -ENODEV if the interface has gone, or the query's errno.
 */
int rdma_resolve_route(struct rdma_cm_id *id, unsigned long timeout_ms)
{
	struct cma_id *cma = to_cma_id(id);
	int ret;

	if (!timeout_ms)
		return -EINVAL;
	ret = cma_id_begin(cma, CMA_RESOLVE_ROUTE);
	if (ret)
		return ret;

	if (rdma_cap_ib_sa(id->device, id->port_num)) {
		ret = cma_route_ask_sa(cma, timeout_ms);
	} else {
		cma->answer_status = 0;
		if (cma_on_roce(cma))
			ret = cma_route_build_roce(cma);
		if (!ret)
			cma_event_answer(cma);
	}
	if (ret)
		cma_id_step(cma, CMA_FALL_BACK);
	return ret;
}
EXPORT_SYMBOL(rdma_resolve_route);

/**
 * rdma_set_ib_path - supply the path, in place of rdma_resolve_route()
 * @id: an id that has had ADDR_RESOLVED
 * @path_rec: the path, which is copied
 *
 * No event follows.
 *
 * Context: Process.
 * Return: 0, -EINVAL, or -ENODEV if a RoCE id has no interface.
 */
int rdma_set_ib_path(struct rdma_cm_id *id, struct sa_path_rec *path_rec)
{
	struct cma_id *cma = to_cma_id(id);
	int ret = cma_id_begin(cma, CMA_RESOLVE_ROUTE);

	if (ret)
		return ret;
	cma->path = *path_rec;
	scoped_guard(rcu)
		if (cma_on_roce(cma) && !cma_roce_link_path(cma, &cma->path))
			ret = -ENODEV;
	cma_route_show(cma, !ret);
	cma_id_step(cma, ret ? CMA_FALL_BACK : CMA_FOUND);
	return ret;
}
EXPORT_SYMBOL(rdma_set_ib_path);
