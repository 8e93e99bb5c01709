// SPDX-License-Identifier: GPL-2.0-only
/* Converting between paths on the wire, path records and address vectors. */
#include "path.h"

#include <linux/if_vlan.h>
#include <rdma/cm_neigh.h>
#include <rdma/ib_cache.h>
#include <rdma/opa_addr.h>

#define CM_ANY_LID	0xffff
#define CM_ARP_SPACING	DIV_ROUND_UP(HZ, 8)

void cm_av_release(struct cm_av *av)
{
	rdma_destroy_ah_attr(&av->ah);
}

/* As cm_av_from_path(), for an alternate path.  Sets *@av only if it succeeds. */
int cm_av_alloc(struct cm_av **av, struct cm_device *dev, struct sa_path_rec *path)
{
	struct cm_av *new = kzalloc(sizeof(*new), GFP_KERNEL);
	int err = new ? cm_av_from_path(new, dev, path, NULL) : -ENOMEM;

	if (err)
		kfree(new);
	else
		*av = new;
	return err;
}

void cm_av_free(struct cm_av **av)
{
	if (*av)
		cm_av_release(*av);
	kfree(*av);
	*av = NULL;
}

/* Let go of a RoCE GID.  cm_port_post_afresh() can still send from its address. */
void cm_av_drop_gid(struct cm_av *av)
{
	if (av->ah.type == RDMA_AH_ATTR_TYPE_ROCE)
		cm_av_release(av);
}

/* Under RCU.  The initial namespace comes first, and also stands for an interface that has gone. */
static struct net *cm_source_net(const struct cm_source *source)
{
	struct net *net;

	for_each_net_rcu(net)
		if (dev_get_by_index_rcu(net, source->ifindex) == source->ndev)
			return net;
	return &init_net;
}

/*
 * rxe stops QP1, for all peers, while 64 of its packets wait for ARP, and ARP takes
 * 3 s to fail.  So of the repeats that stock would not send, only enough leave for a
 * host that is not answering to keep ARP asking.  Process context; uses no GID.
 */
bool cm_av_would_stall_qp1(const struct cm_av *av)
{
	struct cm_device *dev = av->port->dev;
	unsigned long next = READ_ONCE(dev->next_arp);
	struct sockaddr_in6 from, to;
	struct rdma_next_hop hop;

	rdma_gid2ip((struct sockaddr *)&from, &av->source.gid);
	rdma_gid2ip((struct sockaddr *)&to, &av->ah.grh.dgid);
	guard(rcu)();
	if (rdma_neigh_peek(cm_source_net(&av->source), av->source.ifindex,
			    (struct sockaddr *)&from, (struct sockaddr *)&to, &hop))
		return false;
	return time_in_range_open(jiffies, next - CM_ARP_SPACING, next) ||
	       !try_cmpxchg(&dev->next_arp, &next, jiffies + CM_ARP_SPACING);
}

static void cm_av_set_port(struct cm_av *av, struct cm_port *port)
{
	const struct ib_gid_attr *attr = av->ah.grh.sgid_attr;
	struct net_device *ndev;

	av->port = port;
	if (!attr)
		return;
	guard(rcu)();
	ndev = rcu_dereference(attr->ndev);
	av->source = (struct cm_source){ attr->gid, attr->gid_type, ndev };
	if (ndev)
		av->source.ifindex = ndev->ifindex;
}

static struct cm_port *cm_port_for_path(struct cm_device *dev, struct sa_path_rec *path,
					const struct ib_gid_attr *sgid_attr)
{
	u32 num;

	if (sgid_attr && sgid_attr->device != dev->ib)
		return NULL;
	if (sgid_attr)
		return cm_device_port(dev, sgid_attr->port_num);

	sgid_attr = rdma_find_gid(dev->ib, &path->sgid, sa_conv_pathrec_to_gid_type(path), NULL);
	if (IS_ERR(sgid_attr))
		return NULL;
	num = sgid_attr->port_num;
	rdma_put_gid_attr(sgid_attr);
	return cm_device_port(dev, num);
}

/* Fill in the empty @av.  May sleep, but never waits for the network. */
int cm_av_from_path(struct cm_av *av, struct cm_device *dev, struct sa_path_rec *path,
		    const struct ib_gid_attr *sgid_attr)
{
	struct cm_port *port;
	int err;

	if (!dev || READ_ONCE(dev->dead))
		return -EINVAL;
	port = cm_port_for_path(dev, path, sgid_attr);
	if (!port)
		return -EINVAL;
	err = ib_find_cached_pkey(dev->ib, port->num, be16_to_cpu(path->pkey), &av->pkey_index);
	if (err)
		return err;
	err = ib_init_ah_attr_from_path(dev->ib, port->num, path, &av->ah, sgid_attr);
	if (err)
		return err;
	cm_av_set_port(av, port);
	av->ack_timeout = min(path->packet_life_time + 1, 31);
	return 0;
}

static void cm_av_set_back(struct cm_rx *rx)
{
	cm_av_set_port(&rx->back, rx->port);
	rx->back.pkey_index = rx->mad->wc->pkey_index;
}

/* Set @rx->back.  On RoCE this may wait a second for the neighbour. */
int cm_av_resolve_back(struct cm_rx *rx)
{
	int err = ib_init_ah_attr_from_wc(rx->port->dev->ib, rx->port->num, rx->mad->wc,
					  rx->mad->recv_buf.grh, &rx->back.ah);

	if (!err)
		cm_av_set_back(rx);
	return err;
}

static bool cm_peek_hop(const struct ib_gid_attr *local, const union ib_gid *peer, u16 vlan,
			struct rdma_next_hop *hop)
{
	struct sockaddr_in6 from, to;
	struct net_device *ndev;
	u16 gid_vlan;

	if (rdma_read_gid_l2_fields(local, &gid_vlan, NULL) || gid_vlan != vlan)
		return false;
	rdma_gid2ip((struct sockaddr *)&from, &local->gid);
	rdma_gid2ip((struct sockaddr *)&to, peer);

	guard(rcu)();
	ndev = rdma_read_gid_attr_ndev_rcu(local);
	return !IS_ERR(ndev) && rdma_neigh_peek(dev_net(ndev), ndev->ifindex,
						(struct sockaddr *)&from,
						(struct sockaddr *)&to, hop);
}

/* Not every driver says, but the header itself does. */
enum rdma_network_type cm_rx_network(const struct cm_rx *rx)
{
	const union rdma_network_hdr *header = (const void *)rx->mad->recv_buf.grh;

	if (rx->mad->wc->wc_flags & IB_WC_WITH_NETWORK_HDR_TYPE)
		return rx->mad->wc->network_hdr_type;
	if (ib_get_rdma_header_version(header) == 4)
		return RDMA_NETWORK_IPV4;
	return header->ibgrh.next_hdr == IPPROTO_UDP ? RDMA_NETWORK_IPV6 : RDMA_NETWORK_ROCE_V1;
}

static bool cm_peek_roce(struct cm_rx *rx)
{
	const union rdma_network_hdr *header = (const void *)rx->mad->recv_buf.grh;
	enum rdma_network_type network = cm_rx_network(rx);
	u32 flow = be32_to_cpu(header->ibgrh.version_tclass_flow);
	const struct ib_wc *wc = rx->mad->wc;
	struct rdma_ah_attr *ah = &rx->back.ah;
	const struct ib_gid_attr *local;
	union ib_gid source, target;
	struct rdma_next_hop hop;

	if (!(wc->wc_flags & IB_WC_GRH) ||
	    ib_get_gids_from_rdma_hdr(header, network, &source, &target))
		return false;
	/* Such a GID holds its MAC, so ib_core asks nobody. */
	if (network == RDMA_NETWORK_ROCE_V1 && rdma_link_local_addr((struct in6_addr *)&source))
		return !cm_av_resolve_back(rx);

	local = rdma_find_gid_by_port(rx->port->dev->ib, &target, ib_network_to_gid_type(network),
				      rx->port->num, NULL);
	if (IS_ERR(local))
		return false;
	if (!cm_peek_hop(local, &source, wc->wc_flags & IB_WC_WITH_VLAN ? wc->vlan_id : 0xffff,
			 &hop)) {
		rdma_put_gid_attr(local);
		return false;
	}

	ah->type = RDMA_AH_ATTR_TYPE_ROCE;
	ah->port_num = rx->port->num;
	ah->sl = wc->sl;
	memcpy(ah->roce.dmac, hop.mac, ETH_ALEN);
	rdma_move_grh_sgid_attr(ah, &source, flow & IB_GRH_FLOWLABEL_MASK, hop.hop_limit,
				flow >> 20, local);
	cm_av_set_back(rx);
	return true;
}

/* Set @rx->back if that takes no waiting. */
bool cm_av_peek_back(struct cm_rx *rx)
{
	if (rdma_protocol_roce(rx->port->dev->ib, rx->port->num))
		return cm_peek_roce(rx);
	return !cm_av_resolve_back(rx);
}

/* Omni-Path LIDs that are too wide for their field travel inside the GIDs. */
static void cm_embed_lid(u8 *gid, __be32 lid)
{
	__be64 interface_id = OPA_MAKE_ID(be32_to_cpu(lid));

	memcpy(gid + offsetof(union ib_gid, global.interface_id), &interface_id,
	       sizeof(interface_id));
}

void cm_path_to_wire(struct cm_wire_path *wire, struct sa_path_rec *path, u8 ack_delay)
{
	__be32 slid = sa_path_get_slid(path), dlid = sa_path_get_dlid(path);

	*wire = (struct cm_wire_path){
		.local_lid = be32_to_cpu(slid),
		.remote_lid = be32_to_cpu(dlid),
		.flow_label = be32_to_cpu(path->flow_label),
		.rate = path->rate,
		.traffic_class = path->traffic_class,
		.hop_limit = path->hop_limit,
		.sl = path->sl,
		.subnet_local = path->hop_limit <= 1,
		.ack_timeout = cm_ack_timeout(ack_delay, path->packet_life_time),
	};
	memcpy(wire->local_gid, &path->sgid, CM_GID_SIZE);
	memcpy(wire->remote_gid, &path->dgid, CM_GID_SIZE);

	if (path->rec_type == SA_PATH_REC_TYPE_OPA && opa_is_extended_lid(dlid, slid)) {
		cm_embed_lid(wire->local_gid, slid);
		cm_embed_lid(wire->remote_gid, dlid);
		wire->local_lid = 0;
		wire->remote_lid = 0;
	}
	/* Our LIDs mean nothing beyond a router. */
	if (!wire->subnet_local) {
		wire->local_lid = CM_ANY_LID;
		wire->remote_lid = CM_ANY_LID;
	}
}

/* Turn the sender's path round.  @path->rec_type is set; 0 means InfiniBand. */
static void cm_path_from_wire(struct sa_path_rec *path, const struct cm_wire_path *wire,
			      const struct cm_port *port, u16 pkey, u8 mtu)
{
	u32 dlid = wire->local_lid, slid = wire->remote_lid;

	memcpy(&path->dgid, wire->local_gid, CM_GID_SIZE);
	memcpy(&path->sgid, wire->remote_gid, CM_GID_SIZE);
	if (path->rec_type == SA_PATH_REC_TYPE_IB && ib_is_opa_gid(&path->dgid) &&
	    rdma_cap_opa_ah(port->dev->ib, port->num)) {
		path->rec_type = SA_PATH_REC_TYPE_OPA;
		dlid = opa_get_lid_from_gid(&path->dgid);
		slid = opa_get_lid_from_gid(&path->sgid);
	}
	sa_path_set_dlid(path, dlid);
	sa_path_set_slid(path, slid);

	path->reversible = 1;
	path->pkey = cpu_to_be16(pkey);
	path->flow_label = cpu_to_be32(wire->flow_label);
	path->traffic_class = wire->traffic_class;
	path->hop_limit = wire->hop_limit;
	path->sl = wire->sl;
	path->mtu = mtu;
	path->rate = wire->rate;
	path->packet_life_time = max(wire->ack_timeout, 1U) - 1;
	path->mtu_selector = IB_SA_EQ;
	path->rate_selector = IB_SA_EQ;
	path->packet_life_time_selector = IB_SA_EQ;
}

/* A path through a router takes its LIDs from the packet that came along it. */
static struct cm_wire_path cm_localise(const struct cm_wire_path *sent, const struct ib_wc *wc)
{
	struct cm_wire_path wire = *sent;

	if (!wire.subnet_local && wire.local_lid == CM_ANY_LID) {
		wire.local_lid = ib_lid_cpu16(wc->slid);
		wire.sl = wc->sl;
	}
	if (!wire.subnet_local && wire.remote_lid == CM_ANY_LID)
		wire.remote_lid = wc->dlid_path_bits;
	return wire;
}

static void cm_req_path(struct sa_path_rec *path, const struct cm_wire_path *sent,
			struct cm_rx *rx)
{
	struct cm_wire_path wire = *sent;

	/* A request that is held for a full backlog comes here more than once. */
	*path = (struct sa_path_rec){};
	if (rx->back.ah.type == RDMA_AH_ATTR_TYPE_ROCE)
		path->rec_type = sa_conv_gid_to_pathrec_type(rx->back.ah.grh.sgid_attr->gid_type);
	else
		wire = cm_localise(sent, rx->mad->wc);
	cm_path_from_wire(path, &wire, rx->port, rx->msg.pkey, rx->msg.mtu);
	path->service_id = cpu_to_be64(rx->msg.service_id);
}

/* Set @rx->path and perhaps @rx->alt_path.  The first hop is that of the packet itself. */
void cm_paths_from_req(struct cm_rx *rx)
{
	const struct ib_global_route *grh = &rx->back.ah.grh;
	struct sa_path_rec *path = &rx->path;
	union ib_gid alt_gid;

	cm_req_path(path, &rx->msg.primary, rx);
	path->hop_limit = grh->hop_limit;
	if (path->rec_type == SA_PATH_REC_TYPE_IB) {
		sa_path_set_dlid(path, rx->mad->wc->slid);
	} else if (sa_path_is_roce(path)) {
		sa_path_set_dmac(path, rx->back.ah.roce.dmac);
		/* Finding the way back has checked this very route. */
		path->roce.route_resolved = path->rec_type == SA_PATH_REC_TYPE_ROCE_V2 &&
					    !memcmp(&path->dgid, &grh->dgid, CM_GID_SIZE) &&
					    !memcmp(&path->sgid, &grh->sgid_attr->gid, CM_GID_SIZE);
	}

	memcpy(&alt_gid, rx->msg.alternate.local_gid, CM_GID_SIZE);
	rx->has_alt_path = rx->msg.alternate.local_lid || ib_is_opa_gid(&alt_gid);
	if (rx->has_alt_path)
		cm_req_path(&rx->alt_path, &rx->msg.alternate, rx);
}

/* The LID that the sender wants data on, which may not be the one its REQ came from. */
u16 cm_req_data_dlid(const struct cm_rx *rx)
{
	if (rx->back.ah.type != RDMA_AH_ATTR_TYPE_IB)
		return 0;
	return cm_localise(&rx->msg.primary, rx->mad->wc).local_lid;
}

void cm_path_from_lap(struct cm_rx *rx, const struct cm_qp *qp)
{
	cm_path_from_wire(&rx->alt_path, &rx->msg.alternate, rx->port, qp->pkey, qp->mtu);
}

/* A consumer expects the port's own GID, not one with a LID embedded. */
void cm_path_show_port_gid(struct cm_port *port, struct sa_path_rec *path)
{
	union ib_gid gid;

	if (rdma_cap_opa_ah(port->dev->ib, port->num) && ib_is_opa_gid(&path->sgid) &&
	    !rdma_query_gid(port->dev->ib, port->num, 0, &gid))
		path->sgid = gid;
}
