/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Software InfiniBand: rxe's transport layer over an InfiniBand link layer, with a
 * subnet management agent.  Two such ports on a cable make a subnet.  The lab's
 * edits (lab/drivers.py) call these functions from rxe.
 */
#ifndef _SOFT_IB_H
#define _SOFT_IB_H

#include <linux/netdevice.h>
#include <rdma/ib_smi.h>

#define SOFT_IB_PORT 1

#define SOFT_IB_PKEYS	32

struct rxe_av;
struct rxe_cqe;
struct rxe_dev;
struct rxe_pkt_info;
struct rxe_qp;

/* The port's state is in rxe's own attributes, where it has a field for it. */
struct soft_ib_port {
	struct rxe_dev *rxe;
	struct net_device *ndev;
	struct packet_type frames;
	struct notifier_block link_watch;
	u32 qp0_index;

	/* What the subnet manager has written. */
	struct ib_port_info info;
	__be16 pkeys[SOFT_IB_PKEYS];
	u8 sl_to_vl[IB_SMP_DATA_SIZE];
	u8 arbitration[4][IB_SMP_DATA_SIZE];
};

extern bool soft_ib;

/* soft_ib_device.c */
int soft_ib_attach(struct rxe_dev *rxe, struct net_device *ndev);
void soft_ib_event(struct soft_ib_port *port, enum ib_event_type type);

/* soft_ib_agent.c */
int soft_ib_process_mad(struct ib_device *ib, int flags, u32 num, const struct ib_wc *wc,
			const struct ib_grh *grh, const struct ib_mad *in, struct ib_mad *out,
			size_t *size, u16 *pkey_index);

/* soft_ib_link.c */
void soft_ib_init_av(struct rdma_ah_attr *attr, struct rxe_av *av);
void soft_ib_query_av(struct rxe_av *av, struct rdma_ah_attr *attr);
struct sk_buff *soft_ib_alloc(struct rxe_dev *rxe, u32 paylen, struct rxe_pkt_info *pkt);
int soft_ib_address(struct rxe_av *av, struct rxe_pkt_info *pkt, struct sk_buff *skb);
int soft_ib_send(struct sk_buff *skb, struct rxe_pkt_info *pkt);
int soft_ib_receive(struct sk_buff *skb, struct net_device *ndev, struct packet_type *type,
		    struct net_device *original);
bool soft_ib_admits(struct rxe_qp *qp, struct rxe_pkt_info *pkt);
void soft_ib_complete(struct rxe_qp *qp, struct rxe_pkt_info *pkt, struct rxe_cqe *cqe);

#endif /* _SOFT_IB_H */
