// SPDX-License-Identifier: GPL-2.0-only
/* Packets with an LRH and perhaps a GRH, one to an Ethernet frame.  Neither CRC is computed. */
#include "rxe.h"
#include "rxe_loc.h"

#include <linux/etherdevice.h>

#define LNH_LOCAL	2
#define LNH_GLOBAL	3
#define GRH_NEXT_BTH	0x1b
#define MANAGEMENT_VL	15
#define PERMISSIVE_LID	0xffff

struct lrh {
	u8 vl;
	u8 sl_and_next;
	__be16 dlid;
	__be16 words;
	__be16 slid;
};

/* What a received packet has ahead of its BTH, whether or not it came with a GRH. */
struct routing {
	struct lrh lrh;
	struct ib_grh grh;
} __packed;

/* Kept where an address vector has the peer's MAC. */
struct local_route {
	u16 dlid;
	u8 sl;
	u8 path_bits;
	u8 rate;
	bool global;
};

static struct local_route *route_of(struct rxe_av *av)
{
	BUILD_BUG_ON(sizeof(struct local_route) > sizeof(av->dmac));
	return (void *)av->dmac;
}

static const struct routing *routing_of(struct rxe_pkt_info *pkt)
{
	return (void *)pkt->hdr - sizeof(struct routing);
}

static bool has_grh(const struct lrh *lrh)
{
	return (lrh->sl_and_next & 3) == LNH_GLOBAL;
}

static bool is_multicast(u16 lid)
{
	return lid >= be16_to_cpu(IB_MULTICAST_LID_BASE) && lid != PERMISSIVE_LID;
}

static bool is_ours(const struct ib_port_attr *attr, u16 lid)
{
	return attr->lid && lid >> attr->lmc == attr->lid >> attr->lmc;
}

void soft_ib_init_av(struct rdma_ah_attr *attr, struct rxe_av *av)
{
	rxe_av_from_attr(attr->port_num, av, attr);
	*route_of(av) = (struct local_route){
		attr->ib.dlid, attr->sl, attr->ib.src_path_bits, attr->static_rate,
		attr->ah_flags & IB_AH_GRH,
	};
}

/* After rxe has filled in the GRH. */
void soft_ib_query_av(struct rxe_av *av, struct rdma_ah_attr *attr)
{
	const struct local_route *route = route_of(av);

	attr->type = RDMA_AH_ATTR_TYPE_IB;
	attr->ah_flags = route->global ? IB_AH_GRH : 0;
	attr->ib = (struct ib_ah_attr){ route->dlid, route->path_bits };
	attr->sl = route->sl;
	attr->static_rate = route->rate;
}

struct sk_buff *soft_ib_alloc(struct rxe_dev *rxe, u32 paylen, struct rxe_pkt_info *pkt)
{
	u32 room = LL_RESERVED_SPACE(rxe->ib->ndev) + sizeof(struct routing);
	struct sk_buff *skb = alloc_skb(room + paylen, GFP_ATOMIC);

	if (!skb)
		return NULL;
	skb_reserve(skb, room);
	pkt->rxe = rxe;
	pkt->port_num = SOFT_IB_PORT;
	pkt->hdr = skb_put(skb, paylen);
	memset(pkt->hdr + paylen - RXE_ICRC_SIZE, 0, RXE_ICRC_SIZE);
	return skb;
}

static void set_keys(struct rxe_pkt_info *pkt)
{
	struct rxe_qp *qp = pkt->qp;
	u16 index = qp->ibqp.qp_num == 1 ? pkt->wqe->wr.wr.ud.pkey_index : qp->attr.pkey_index;

	if (qp->ibqp.qp_num)
		bth_set_pkey(pkt, be16_to_cpu(pkt->rxe->ib->pkeys[index % SOFT_IB_PKEYS]));
	if (pkt->mask & RXE_DETH_MASK && qp->ibqp.qp_num != 1 && deth_qkey(pkt) & IB_QP_SET_QKEY)
		deth_set_qkey(pkt, qp->attr.qkey);
}

int soft_ib_address(struct rxe_av *av, struct rxe_pkt_info *pkt, struct sk_buff *skb)
{
	const struct local_route *route = route_of(av);
	struct rxe_port *port = &pkt->rxe->port;
	u16 slid = port->attr.lid | (route->path_bits & ((1 << port->attr.lmc) - 1));
	struct ib_grh *grh;
	struct lrh *lrh;

	set_keys(pkt);
	if (route->global) {
		grh = skb_push(skb, sizeof(*grh));
		*grh = (struct ib_grh){
			.version_tclass_flow = cpu_to_be32(6 << 28 | av->grh.traffic_class << 20 |
							   av->grh.flow_label),
			.paylen = cpu_to_be16(pkt->paylen),
			.next_hdr = GRH_NEXT_BTH,
			.hop_limit = av->grh.hop_limit,
			.sgid.global = { port->subnet_prefix, port->port_guid },
		};
		memcpy(&grh->dgid, &av->grh.dgid, sizeof(grh->dgid));
	}
	lrh = skb_push(skb, sizeof(*lrh));
	*lrh = (struct lrh){
		.vl = pkt->qp->ibqp.qp_num ? 0 : MANAGEMENT_VL << 4,
		.sl_and_next = route->sl << 4 | (route->global ? LNH_GLOBAL : LNH_LOCAL),
		.dlid = cpu_to_be16(route->dlid),
		.words = cpu_to_be16(skb->len / 4),
		.slid = cpu_to_be16(route->dlid == PERMISSIVE_LID ? PERMISSIVE_LID : slid),
	};
	return 0;
}

static bool accepts(const struct ib_port_attr *attr, const struct lrh *lrh)
{
	u16 dlid = be16_to_cpu(lrh->dlid);

	if (lrh->vl >> 4 == MANAGEMENT_VL)
		return attr->state >= IB_PORT_INIT &&
		       (dlid == PERMISSIVE_LID || is_ours(attr, dlid));
	return attr->state >= IB_PORT_ARMED && (is_multicast(dlid) || is_ours(attr, dlid));
}

/* Gives rxe a copy of the packet in @frame. */
static void deliver(struct soft_ib_port *port, const struct sk_buff *frame)
{
	struct rxe_pkt_info *pkt;
	struct routing routing;
	struct sk_buff *skb;
	int start, paylen;

	/* An adapter leaves the place of a missing GRH as it was. */
	memset(&routing, 0xa5, sizeof(routing));
	if (skb_copy_bits(frame, 0, &routing.lrh, sizeof(routing.lrh)) ||
	    !accepts(&port->rxe->port.attr, &routing.lrh))
		return;
	start = has_grh(&routing.lrh) ? sizeof(routing) : sizeof(routing.lrh);
	paylen = 4 * be16_to_cpu(routing.lrh.words) - start;
	if (paylen < RXE_BTH_BYTES || start + paylen > frame->len)
		return;
	skb = alloc_skb(sizeof(routing) + paylen, GFP_ATOMIC);
	if (!skb)
		return;
	skb_copy_bits(frame, 0, &routing, start);
	skb_put_data(skb, &routing, sizeof(routing));
	skb_set_network_header(skb, offsetof(struct routing, grh));
	skb_pull(skb, sizeof(routing));
	skb_copy_bits(frame, start, skb_put(skb, paylen), paylen);
	skb->dev = port->ndev;
	/* rxe takes a GRH for an IPv6 header, and needs it only to find a group. */
	skb->protocol = htons(is_multicast(be16_to_cpu(routing.lrh.dlid)) ? ETH_P_IPV6 :
									    ETH_P_802_EX1);

	/* rxe does not look for the destination of a looped packet in its GID table. */
	pkt = SKB_TO_PKT(skb);
	*pkt = (struct rxe_pkt_info){
		.rxe = port->rxe,
		.hdr = skb->data,
		.mask = RXE_LOOPBACK_MASK | (has_grh(&routing.lrh) ? RXE_GRH_MASK : 0),
		.paylen = paylen,
		.port_num = SOFT_IB_PORT,
	};
	if (!bth_qpn(pkt))
		bth_set_qpn(pkt, port->qp0_index);
	if (ib_device_try_get(&port->rxe->ib_dev))
		rxe_rcv(skb);
	else
		kfree_skb(skb);
}

/* A link never refuses a packet: one that cannot leave is lost. */
int soft_ib_send(struct sk_buff *skb, struct rxe_pkt_info *pkt)
{
	const struct ib_port_attr *attr = &pkt->rxe->port.attr;
	struct soft_ib_port *port = pkt->rxe->ib;
	const struct lrh *lrh = (void *)skb->data;
	bool management = lrh->vl >> 4 == MANAGEMENT_VL;
	u16 dlid = be16_to_cpu(lrh->dlid);
	bool leaves = attr->state >= (management ? IB_PORT_INIT : IB_PORT_ACTIVE);

	if (leaves && (is_multicast(dlid) || is_ours(attr, dlid)))
		deliver(port, skb);
	if (!leaves || is_ours(attr, dlid)) {
		kfree_skb(skb);
		return 0;
	}
	skb->dev = port->ndev;
	skb->protocol = htons(ETH_P_802_EX1);
	skb_reset_network_header(skb);
	dev_hard_header(skb, skb->dev, ETH_P_802_EX1, skb->dev->broadcast, NULL, skb->len);
	dev_queue_xmit(skb);
	return 0;
}

int soft_ib_receive(struct sk_buff *skb, struct net_device *ndev, struct packet_type *type,
		    struct net_device *original)
{
	deliver(container_of(type, struct soft_ib_port, frames), skb);
	consume_skb(skb);
	return NET_RX_SUCCESS;
}

static bool has_pkey(struct rxe_pkt_info *pkt, u16 index)
{
	pkt->pkey_index = index % SOFT_IB_PKEYS;
	return pkey_match(bth_pkey(pkt), be16_to_cpu(pkt->rxe->ib->pkeys[pkt->pkey_index]));
}

/* The partition, and for a connection the sender. */
bool soft_ib_admits(struct rxe_qp *qp, struct rxe_pkt_info *pkt)
{
	if (!qp->ibqp.qp_num)
		return true;
	if (qp->ibqp.qp_num == 1) {
		for (u16 index = 0; index < SOFT_IB_PKEYS; index++)
			if (has_pkey(pkt, index))
				return true;
		return false;
	}
	if (qp_type(qp) != IB_QPT_UD &&
	    be16_to_cpu(routing_of(pkt)->lrh.slid) != route_of(&qp->pri_av)->dlid)
		return false;
	return has_pkey(pkt, qp->attr.pkey_index);
}

void soft_ib_complete(struct rxe_qp *qp, struct rxe_pkt_info *pkt, struct rxe_cqe *cqe)
{
	const struct lrh *lrh = &routing_of(pkt)->lrh;
	u8 path_bits = be16_to_cpu(lrh->dlid) & ((1 << pkt->rxe->port.attr.lmc) - 1);
	u32 absent = IB_WC_WITH_NETWORK_HDR_TYPE | (has_grh(lrh) ? 0 : IB_WC_GRH);

	if (qp->rcq->is_user) {
		cqe->uibwc.wc_flags &= ~absent;
		cqe->uibwc.slid = be16_to_cpu(lrh->slid);
		cqe->uibwc.sl = lrh->sl_and_next >> 4;
		cqe->uibwc.dlid_path_bits = path_bits;
		cqe->uibwc.pkey_index = pkt->pkey_index;
	} else {
		cqe->ibwc.wc_flags &= ~absent;
		cqe->ibwc.slid = be16_to_cpu(lrh->slid);
		cqe->ibwc.sl = lrh->sl_and_next >> 4;
		cqe->ibwc.dlid_path_bits = path_bits;
		cqe->ibwc.pkey_index = pkt->pkey_index;
	}
}
