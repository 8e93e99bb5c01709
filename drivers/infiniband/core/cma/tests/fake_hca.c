// SPDX-License-Identifier: GPL-2.0-only
/*
 * A fake InfiniBand adapter.  It carries only management datagrams, which is
 * enough to run the real ib_mad, ib_sa and ib_cm over LIDs.  One lock guards all
 * of its queues.
 */
#include "fake_hca.h"

#include <linux/kfifo.h>
#include <linux/unaligned.h>

#define FAKE_SM_LID	1
#define FAKE_QUEUE	1024

/* Offsets in a multicast member record. */
#define MEMBER_MLID	36

const union ib_gid fake_gid = { .raw = { 0xfe, 0x80, [8] = 0x02, [15] = 0x07 } };
const union ib_gid fake_broadcast_mgid = {
	.raw = { 0xff, 0x12, 0x40, 0x1b, 0xff, 0xff, [12] = 0xff, 0xff, 0xff, 0xff }
};

struct fake_ah {
	struct ib_ah ib;
	struct rdma_ah_attr attr;
};

struct fake_cq {
	struct ib_cq ib;
	DECLARE_KFIFO(done, struct ib_wc, FAKE_QUEUE);
};

struct fake_buffer {
	struct ib_cqe *cqe;
	void *memory;
};

struct fake_qp {
	struct ib_qp ib;
	DECLARE_KFIFO(buffers, struct fake_buffer, FAKE_QUEUE);
};

struct fake_pd {
	struct ib_pd ib;
};

static DEFINE_SPINLOCK(fake_lock);

static struct fake_hca *to_fake(struct ib_device *ib)
{
	return container_of(ib, struct fake_hca, ib);
}

static void fake_complete(struct ib_cq *ib, const struct ib_wc *wc)
{
	kfifo_put(&container_of(ib, struct fake_cq, ib)->done, *wc);
	ib->comp_handler(ib, ib->cq_context);
}

static void fake_receive(struct ib_qp *ib, const struct ib_sa_mad *mad, u16 from_lid)
{
	struct ib_wc wc = {
		.qp = ib, .opcode = IB_WC_RECV, .src_qp = 1, .slid = from_lid, .port_num = 1,
		.byte_len = sizeof(struct ib_grh) + sizeof(*mad),
	};
	struct fake_buffer buffer;

	if (!kfifo_get(&container_of(ib, struct fake_qp, ib)->buffers, &buffer))
		return;
	memcpy(buffer.memory + sizeof(struct ib_grh), mad, sizeof(*mad));
	wc.wr_cqe = buffer.cqe;
	fake_complete(ib->recv_cq, &wc);
}

/* Turn a question for the subnet administrator into its answer. */
static void fake_sa_answer(struct fake_hca *hca, struct ib_sa_mad *mad)
{
	bool leaving = mad->mad_hdr.method == IB_SA_METHOD_DELETE;
	struct sa_path_rec path;

	mad->mad_hdr.method = leaving ? IB_SA_METHOD_DELETE_RESP : IB_MGMT_METHOD_GET_RESP;
	if (hca->mood == FAKE_SA_REFUSES) {
		mad->mad_hdr.status = cpu_to_be16(0x0300);
	} else if (be16_to_cpu(mad->mad_hdr.attr_id) == IB_SA_ATTR_PATH_REC) {
		ib_sa_unpack_path(mad->data, &hca->asked);
		path = hca->asked;
		path.ib.slid = cpu_to_be16(FAKE_LID);
		path.ib.dlid = cpu_to_be16(FAKE_LID);
		path.sl = FAKE_SL;
		path.mtu = IB_MTU_2048;
		path.packet_life_time = 14;
		ib_sa_pack_path(&path, mad->data);
	} else if (be16_to_cpu(mad->mad_hdr.attr_id) == IB_SA_ATTR_MC_MEMBER_REC) {
		put_unaligned_be16(FAKE_MLID, mad->data + MEMBER_MLID);
		atomic_add(leaving ? -1 : 1, &hca->members);
	}
}

static int fake_post_send(struct ib_qp *ib, const struct ib_send_wr *wr,
			  const struct ib_send_wr **bad)
{
	struct ib_wc wc = { .wr_cqe = wr->wr_cqe, .qp = ib, .opcode = IB_WC_SEND };
	u16 to_lid = rdma_ah_get_dlid(&container_of(ud_wr(wr)->ah, struct fake_ah, ib)->attr);
	struct fake_hca *hca = to_fake(ib->device);
	struct ib_sa_mad mad;
	size_t length = 0;

	for (int i = 0; i < wr->num_sge; length += wr->sg_list[i++].length)
		memcpy((u8 *)&mad + length, ib_virt_dma_to_ptr(wr->sg_list[i].addr),
		       wr->sg_list[i].length);

	guard(spinlock_irqsave)(&fake_lock);
	fake_complete(ib->send_cq, &wc);
	if (to_lid == FAKE_LID) {
		fake_receive(ib, &mad, FAKE_LID);
	} else if (to_lid == FAKE_SM_LID && hca->mood != FAKE_SA_IS_SILENT) {
		fake_sa_answer(hca, &mad);
		fake_receive(ib, &mad, FAKE_SM_LID);
	}
	return 0;
}

static int fake_post_recv(struct ib_qp *ib, const struct ib_recv_wr *wr,
			  const struct ib_recv_wr **bad)
{
	struct fake_buffer buffer = { wr->wr_cqe, ib_virt_dma_to_ptr(wr->sg_list->addr) };

	guard(spinlock_irqsave)(&fake_lock);
	return kfifo_put(&container_of(ib, struct fake_qp, ib)->buffers, buffer) ? 0 : -ENOMEM;
}

static int fake_poll_cq(struct ib_cq *ib, int count, struct ib_wc *wc)
{
	guard(spinlock_irqsave)(&fake_lock);
	return kfifo_out(&container_of(ib, struct fake_cq, ib)->done, wc, count);
}

/* Every completion calls the handler, so there is nothing to arm. */
static int fake_arm_cq(struct ib_cq *ib, enum ib_cq_notify_flags flags)
{
	return 0;
}

static int fake_create_cq(struct ib_cq *ib, const struct ib_cq_init_attr *attr,
			  struct uverbs_attr_bundle *bundle)
{
	INIT_KFIFO(container_of(ib, struct fake_cq, ib)->done);
	return 0;
}

static int fake_destroy_cq(struct ib_cq *ib, struct ib_udata *udata)
{
	return 0;
}

static int fake_create_qp(struct ib_qp *ib, struct ib_qp_init_attr *attr, struct ib_udata *udata)
{
	INIT_KFIFO(container_of(ib, struct fake_qp, ib)->buffers);
	ib->qp_num = 1;
	return attr->qp_type == IB_QPT_GSI ? 0 : -EOPNOTSUPP;
}

static int fake_modify_qp(struct ib_qp *ib, struct ib_qp_attr *attr, int mask,
			  struct ib_udata *udata)
{
	return 0;
}

static int fake_destroy_qp(struct ib_qp *ib, struct ib_udata *udata)
{
	return 0;
}

static int fake_create_ah(struct ib_ah *ib, struct rdma_ah_init_attr *init, struct ib_udata *udata)
{
	container_of(ib, struct fake_ah, ib)->attr = *init->ah_attr;
	return 0;
}

static int fake_query_ah(struct ib_ah *ib, struct rdma_ah_attr *attr)
{
	*attr = container_of(ib, struct fake_ah, ib)->attr;
	return 0;
}

static int fake_destroy_ah(struct ib_ah *ib, u32 flags)
{
	return 0;
}

static int fake_pd_call(struct ib_pd *ib, struct ib_udata *udata)
{
	return 0;
}

/* ib_core insists on the three calls for memory regions, though nothing here uses them. */
static struct ib_mr *fake_get_dma_mr(struct ib_pd *pd, int access)
{
	return ERR_PTR(-EOPNOTSUPP);
}

static struct ib_mr *fake_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova,
				      int access, struct ib_udata *udata)
{
	return ERR_PTR(-EOPNOTSUPP);
}

static int fake_dereg_mr(struct ib_mr *mr, struct ib_udata *udata)
{
	return -EOPNOTSUPP;
}

static int fake_query_device(struct ib_device *ib, struct ib_device_attr *attr,
			     struct ib_udata *udata)
{
	attr->kernel_cap_flags = IBK_LOCAL_DMA_LKEY;
	attr->max_cqe = FAKE_QUEUE;
	return 0;
}

static int fake_query_port(struct ib_device *ib, u32 port, struct ib_port_attr *attr)
{
	*attr = (struct ib_port_attr){
		.state = IB_PORT_ACTIVE, .lid = FAKE_LID, .sm_lid = FAKE_SM_LID,
		.max_mtu = IB_MTU_4096, .active_mtu = IB_MTU_4096,
		.gid_tbl_len = 1, .pkey_tbl_len = 1,
	};
	return 0;
}

static int fake_modify_port(struct ib_device *ib, u32 port, int mask, struct ib_port_modify *change)
{
	return 0;
}

static int fake_port_immutable(struct ib_device *ib, u32 port, struct ib_port_immutable *fixed)
{
	fixed->gid_tbl_len = 1;
	fixed->pkey_tbl_len = 1;
	fixed->max_mad_size = IB_MGMT_MAD_SIZE;
	fixed->core_cap_flags = RDMA_CORE_PORT_IBA_IB & ~RDMA_CORE_CAP_IB_SMI;
	return 0;
}

static int fake_query_gid(struct ib_device *ib, u32 port, int index, union ib_gid *gid)
{
	*gid = fake_gid;
	return 0;
}

static int fake_query_pkey(struct ib_device *ib, u32 port, u16 index, u16 *pkey)
{
	*pkey = FAKE_PKEY;
	return 0;
}

static const struct ib_device_ops fake_ops = {
	.owner			= THIS_MODULE,
	.alloc_pd		= fake_pd_call,
	.dealloc_pd		= fake_pd_call,
	.create_ah		= fake_create_ah,
	.query_ah		= fake_query_ah,
	.destroy_ah		= fake_destroy_ah,
	.create_cq		= fake_create_cq,
	.poll_cq		= fake_poll_cq,
	.req_notify_cq		= fake_arm_cq,
	.destroy_cq		= fake_destroy_cq,
	.create_qp		= fake_create_qp,
	.modify_qp		= fake_modify_qp,
	.post_send		= fake_post_send,
	.post_recv		= fake_post_recv,
	.destroy_qp		= fake_destroy_qp,
	.get_dma_mr		= fake_get_dma_mr,
	.reg_user_mr		= fake_reg_user_mr,
	.dereg_mr		= fake_dereg_mr,
	.query_device		= fake_query_device,
	.query_port		= fake_query_port,
	.modify_port		= fake_modify_port,
	.get_port_immutable	= fake_port_immutable,
	.query_gid		= fake_query_gid,
	.query_pkey		= fake_query_pkey,
	INIT_RDMA_OBJ_SIZE(ib_ah, fake_ah, ib),
	INIT_RDMA_OBJ_SIZE(ib_cq, fake_cq, ib),
	INIT_RDMA_OBJ_SIZE(ib_pd, fake_pd, ib),
	INIT_RDMA_OBJ_SIZE(ib_qp, fake_qp, ib),
};

static netdev_tx_t fake_ipoib_transmit(struct sk_buff *skb, struct net_device *ndev)
{
	dev_kfree_skb(skb);
	return NETDEV_TX_OK;
}

static const struct net_device_ops fake_ipoib_ops = { .ndo_start_xmit = fake_ipoib_transmit };

/* An IPoIB link address is four bytes of flags and QP number, and then a GID. */
static void fake_ipoib_setup(struct net_device *ndev)
{
	ndev->netdev_ops = &fake_ipoib_ops;
	ndev->type = ARPHRD_INFINIBAND;
	ndev->addr_len = 4 + sizeof(union ib_gid);
	ndev->mtu = 2044;
	ndev->flags = IFF_NOARP;
	ndev->priv_flags |= IFF_NO_QUEUE;
	dev_addr_mod(ndev, 4, &fake_gid, sizeof(fake_gid));
	memcpy(ndev->broadcast + 4, &fake_broadcast_mgid, sizeof(fake_broadcast_mgid));
}

static struct net_device *fake_ipoib_find(struct ib_device *ib, u32 port, u16 pkey,
					  const union ib_gid *gid, const struct sockaddr *addr,
					  void *data)
{
	if (ib->ops.post_send != fake_post_send)
		return NULL;
	dev_hold(to_fake(ib)->ipoib);
	return to_fake(ib)->ipoib;
}

static struct ib_client fake_ipoib_client;

/* A switch has only port 0, but ib_sa reads port 1's data.  So ib_core is made to keep both. */
static int fake_become_switch(struct ib_device *ib)
{
	int err = ib_device_set_netdev(ib, NULL, 1);
	struct ib_port_data *port = ib->port_data;

	if (err)
		return err;
	port->ib_dev = ib;
	spin_lock_init(&port->pkey_list_lock);
	spin_lock_init(&port->netdev_lock);
	INIT_LIST_HEAD(&port->pkey_list);
	port[1].immutable.core_cap_flags = RDMA_CORE_PORT_IBA_IB;
	ib->is_switch = true;
	ib->node_type = RDMA_NODE_IB_SWITCH;
	return 0;
}

struct fake_hca *fake_hca_add(bool is_switch)
{
	struct fake_hca *hca = ib_alloc_device(fake_hca, ib);

	if (!hca)
		return NULL;
	hca->ib.node_type = RDMA_NODE_IB_CA;
	hca->ib.node_guid = fake_gid.global.interface_id;
	hca->ib.phys_port_cnt = 1;
	hca->ib.num_comp_vectors = 1;
	ib_set_device_ops(&hca->ib, &fake_ops);
	if (is_switch && fake_become_switch(&hca->ib))
		goto free_device;
	fake_ipoib_client = (struct ib_client){
		.name = "fake_ipoib", .get_net_dev_by_params = fake_ipoib_find,
	};

	hca->ipoib = alloc_netdev(0, "fakeib", NET_NAME_USER, fake_ipoib_setup);
	if (!hca->ipoib)
		goto free_device;
	if (register_netdev(hca->ipoib))
		goto free_ipoib;
	if (ib_register_client(&fake_ipoib_client))
		goto remove_ipoib;
	if (!ib_register_device(&hca->ib, "fake", NULL))
		return hca;

	ib_unregister_client(&fake_ipoib_client);
remove_ipoib:
	unregister_netdev(hca->ipoib);
free_ipoib:
	free_netdev(hca->ipoib);
free_device:
	ib_dealloc_device(&hca->ib);
	return NULL;
}

void fake_hca_remove(struct fake_hca *hca)
{
	ib_unregister_device(&hca->ib);
	ib_unregister_client(&fake_ipoib_client);
	unregister_netdev(hca->ipoib);
	free_netdev(hca->ipoib);
	ib_dealloc_device(&hca->ib);
}
