/* SPDX-License-Identifier: GPL-2.0-only */
/* Ways of using the verbs and the DMA API that hold on every device, for our consumers. */
#ifndef _RDMA_CM_VERBS_H
#define _RDMA_CM_VERBS_H

#include <linux/random.h>
#include <rdma/ib_verbs.h>
#include <compat/verbs.h>

/*
 * Returns whether @qp may now be drained, provided that it has been in RTS.  A
 * device refuses the move if it has stopped the QP itself and will flush nothing.
 */
static inline bool rdma_stop_qp(struct ib_qp *qp)
{
	return !ib_modify_qp(qp, &(struct ib_qp_attr){ .qp_state = IB_QPS_ERR }, IB_QP_STATE);
}

/* Returns whether @qp has dropped its work and reaches no memory, as if it were destroyed. */
static inline bool rdma_reset_qp(struct ib_qp *qp)
{
	return !ib_modify_qp(qp, &(struct ib_qp_attr){ .qp_state = IB_QPS_RESET }, IB_QP_STATE);
}

/*
 * For a CQ of IB_POLL_WORKQUEUE, before rdma_stop_qp() if what has completed counts.
 * bnxt_re turns a completion that has not been polled by then into a flush.
 */
static inline void rdma_poll_now(struct ib_cq *cq)
{
	queue_work(cq->comp_wq, &cq->work);
	while (flush_work(&cq->work))
		;
}

/*
 * For such a CQ, before its QP is destroyed with work outstanding.  Some drivers
 * keep that QP's completions, and follow their pointer to it.
 */
static inline void rdma_stop_polling(struct ib_cq *cq)
{
	disable_work_sync(&cq->work);
}

/*
 * Whether a mapping may be a copy, as behind swiotlb.  A whole page then still
 * starts a page, but part of one can lie anywhere, and leave a gap in a region.
 */
static inline bool rdma_may_bounce(struct ib_device *ib)
{
	return !ib_uses_virt_dma(ib) && dma_max_mapping_size(ib->dma_device) != SIZE_MAX;
}

/* A completion vector for a new CQ.  They take turns, among those on the device's node. */
int rdma_next_comp_vector(struct ib_device *ib);

/* A key for an MR's next registration, which is never the last one's. */
static inline void rdma_renew_key(struct ib_mr *mr)
{
	ib_update_fast_reg_key(mr, mr->rkey + 1 + get_random_u32_below(U8_MAX));
}

struct rdma_cm_id;
struct sock *rdma_stream_get(const struct rdma_cm_id *id);
void rdma_stream_discard(const struct rdma_cm_id *id);

int rdma_region_map(struct ib_device *ib, struct scatterlist *sg, int nents);
void rdma_region_sync(struct ib_device *ib, struct scatterlist *sg, int nents, bool for_cpu);
void rdma_region_unmap(struct ib_device *ib, struct scatterlist *sg, int nents);

#endif /* _RDMA_CM_VERBS_H */
