// SPDX-License-Identifier: GPL-2.0-only
/*
 * RDMA reads, writes and atomics, in the link's worker.  An operation is cut into
 * runs that fit the send queue, and its message waits until the last is posted.
 * Each run has its own completion: siw lets a Send complete before an earlier read.
 */
#include <rdma/rw.h>

#include "rdma.h"

#define MAX_RUN_PAGES	64
/* Beside one for each page: an invalidate, a registration and the iWARP read-back. */
#define SPARE_WRS	3

struct rds_rdma_run {
	struct list_head node;
	struct ib_cqe cqe;
	struct rds_op *op;
	struct scatterlist *sg;
	u32 nents;
	u32 bytes;
	u32 nr_wrs;
	bool last;
	bool done;
	bool failed;
	struct ib_sge sge;
	union {
		struct ib_atomic_wr atomic;
		struct {
			struct rdma_rw_ctx ctx;
			struct ib_rdma_wr read_back;
		};
	};
};

static bool rds_rdma_op_is_atomic(const struct rds_op *op)
{
	return op->kind == RDS_OP_FETCH_ADD || op->kind == RDS_OP_COMPARE_SWAP;
}

static enum dma_data_direction rds_rdma_op_direction(const struct rds_op *op)
{
	return op->kind == RDS_OP_WRITE ? DMA_TO_DEVICE : DMA_FROM_DEVICE;
}

static void rds_rdma_run_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rds_rdma_link *rl = cq->cq_context;

	/* Pairs with rds_rdma_op_reap(): the program must see what was read. */
	smp_store_release(&container_of(wc->wr_cqe, struct rds_rdma_run, cqe)->done, true);
	queue_work(rds_rdma_workqueue, &rl->work);
}

void rds_rdma_ops_note_failure(const struct ib_wc *wc)
{
	if (wc->wr_cqe && wc->wr_cqe->done == rds_rdma_run_done)
		container_of(wc->wr_cqe, struct rds_rdma_run, cqe)->failed = true;
}

static int rds_rdma_map_atomic(struct rds_rdma_link *rl, struct rds_rdma_run *run)
{
	const struct rds_op *op = run->op;
	bool add = op->kind == RDS_OP_FETCH_ADD;
	struct ib_device *ib = rl->dev->ib;
	enum ib_wr_opcode opcode;

	if (op->masked)
		opcode = add ? IB_WR_MASKED_ATOMIC_FETCH_AND_ADD : IB_WR_MASKED_ATOMIC_CMP_AND_SWP;
	else
		opcode = add ? IB_WR_ATOMIC_FETCH_AND_ADD : IB_WR_ATOMIC_CMP_AND_SWP;
	if ((op->masked ? ib->attrs.masked_atomic_cap : ib->attrs.atomic_cap) == IB_ATOMIC_NONE ||
	    READ_ONCE(rl->dev->refuses_atomics[op->masked]) ||
	    !IS_ALIGNED(op->remote, sizeof(u64)))
		return -EOPNOTSUPP;
	if (!ib_dma_map_sg(ib, run->sg, 1, DMA_FROM_DEVICE))
		return -ENOMEM;

	run->sge = (struct ib_sge){
		sg_dma_address(run->sg), sizeof(u64), rl->dev->pd->local_dma_lkey
	};
	run->atomic = (struct ib_atomic_wr){
		.wr = {
			.wr_cqe = &run->cqe,
			.sg_list = &run->sge,
			.num_sge = 1,
			.opcode = opcode,
			.send_flags = IB_SEND_SIGNALED,
		},
		.remote_addr = op->remote,
		.compare_add = op->operand,
		.swap = op->swap,
		.compare_add_mask = op->operand_mask,
		.swap_mask = op->swap_mask,
		.rkey = op->key,
	};
	if (add)
		rds_rdma_count(ib_atomic_fadd);
	else
		rds_rdma_count(ib_atomic_cswp);
	return 1;
}

static bool rds_rdma_adjoins_next(const struct rds_rdma_link *rl, const struct scatterlist *sg)
{
	if (rl->dev->may_bounce)
		return sg[0].length == PAGE_SIZE && sg[1].length == PAGE_SIZE;
	return sg[0].offset + sg[0].length == PAGE_SIZE && !sg[1].offset;
}

/* A run has no gaps, so that it can be one region where the device needs that. */
static void rds_rdma_op_measure(const struct rds_rdma_link *rl, struct rds_rdma_run *run)
{
	u32 limit = min3(run->op->pins.nents - rl->ops.next_sg, MAX_RUN_PAGES,
			 (rl->tx.depth / 2 - SPARE_WRS));
	const struct scatterlist *sg = run->sg;

	do {
		run->bytes += sg->length;
	} while (++run->nents < limit && rds_rdma_adjoins_next(rl, sg++));
	run->last = rl->ops.next_sg + run->nents == run->op->pins.nents;
}

static struct rds_rdma_run *rds_rdma_op_prepare(struct rds_rdma_link *rl, struct rds_op *op)
{
	struct rds_rdma_run *run = kzalloc(sizeof(*run), GFP_KERNEL);
	int nr_wrs;

	if (!run)
		return ERR_PTR(-ENOMEM);
	run->cqe.done = rds_rdma_run_done;
	run->op = op;
	run->sg = op->pins.sg + rl->ops.next_sg;
	rds_rdma_op_measure(rl, run);

	if (rds_rdma_op_is_atomic(op))
		nr_wrs = rds_rdma_map_atomic(rl, run);
	else
		nr_wrs = rdma_rw_ctx_init(&run->ctx, rl->qp, rl->qp->port, run->sg, run->nents, 0,
					  op->remote + rl->ops.next_byte, op->key,
					  rds_rdma_op_direction(op));
	if (nr_wrs < 0) {
		kfree(run);
		return ERR_PTR(nr_wrs);
	}
	run->nr_wrs = nr_wrs + 1;
	return run;
}

static void rds_rdma_op_unmap(struct rds_rdma_link *rl, struct rds_rdma_run *run)
{
	if (rds_rdma_op_is_atomic(run->op))
		ib_dma_unmap_sg(rl->dev->ib, run->sg, 1, DMA_FROM_DEVICE);
	else
		rdma_rw_ctx_destroy(&run->ctx, rl->qp, rl->qp->port, run->sg, run->nents,
				    rds_rdma_op_direction(run->op));
}

/* An iWARP write completes when it is sent; an empty read shows that it has landed. */
static struct ib_send_wr *rds_rdma_first_wr(struct rds_rdma_link *rl, struct rds_rdma_run *run)
{
	struct ib_send_wr *chain = NULL;

	if (rl->dev->iwarp && run->op->kind == RDS_OP_WRITE) {
		run->sge.lkey = rl->dev->pd->local_dma_lkey;
		run->read_back.rkey = run->op->key;
		run->read_back.remote_addr = run->op->remote;
		chain = &run->read_back.wr;
		chain->wr_cqe = &run->cqe;
		chain->sg_list = &run->sge;
		chain->num_sge = 1;
		chain->opcode = IB_WR_RDMA_READ;
		chain->send_flags = IB_SEND_SIGNALED;
	}
	return rdma_rw_ctx_wrs(&run->ctx, rl->qp, rl->qp->port, &run->cqe, chain);
}

/* mlx5 and bnxt_re advertise atomics that the kernel cannot post.  That harms no link. */
static int rds_rdma_post_atomic(struct rds_rdma_link *rl, struct rds_rdma_run *run)
{
	int err = ib_post_send(rl->qp, &run->atomic.wr, NULL);

	if (err == -EOPNOTSUPP || err == -EINVAL) {
		WRITE_ONCE(rl->dev->refuses_atomics[run->op->masked], true);
		return -EOPNOTSUPP;
	}
	if (err)
		rds_rdma_tx_give_up(rl, err, "posting an atomic operation");
	return 0;
}

/* Returns -EAGAIN if the run must wait, or -EOPNOTSUPP if the device refuses it. */
static int rds_rdma_post_ready(struct rds_rdma_link *rl)
{
	struct rds_rdma_run *run = rl->ops.ready;
	struct rds_rdma_tx *tx = &rl->tx;

	guard(spinlock_bh)(&tx->lock);
	if (!tx->open || tx->pack_len || tx->room < run->nr_wrs)
		return -EAGAIN;
	if (!rds_rdma_op_is_atomic(run->op))
		rds_rdma_tx_post(rl, rds_rdma_first_wr(rl, run));
	else if (rds_rdma_post_atomic(rl, run))
		return -EOPNOTSUPP;
	tx->room -= run->nr_wrs;
	rl->ops.ready = NULL;
	list_add_tail(&run->node, &rl->ops.runs);
	rl->ops.next_sg = run->last ? 0 : rl->ops.next_sg + run->nents;
	rl->ops.next_byte = run->last ? 0 : rl->ops.next_byte + run->bytes;
	if (run->last)
		tx->frame.ops = run->op->next;
	return 0;
}

static struct rds_op *rds_rdma_current_op(struct rds_rdma_link *rl)
{
	guard(spinlock_bh)(&rl->tx.lock);
	return rl->tx.frame.ops;
}

/* Ends the operations that are not yet posted, and keeps their message back. */
static void rds_rdma_abandon_frame(struct rds_rdma_link *rl, int first_status)
{
	struct rds_op *op, *next;

	scoped_guard(spinlock_bh, &rl->tx.lock) {
		op = rl->tx.frame.ops;
		rl->tx.frame.ops = NULL;
		rl->tx.mute = true;
	}
	for (int status = first_status; op; op = next, status = RDS_RDMA_DROPPED) {
		next = op->next;
		rds_op_end(&rl->link, op, status);
	}
}

static void rds_rdma_op_reap(struct rds_rdma_link *rl)
{
	struct rds_rdma_run *run, *next;

	list_for_each_entry_safe(run, next, &rl->ops.runs, node) {
		/* Pairs with rds_rdma_run_done(). */
		if (!smp_load_acquire(&run->done))
			break;
		list_del(&run->node);
		rds_rdma_op_unmap(rl, run);
		scoped_guard(spinlock_bh, &rl->tx.lock)
			rl->tx.room += run->nr_wrs;
		if (run->last)
			rds_op_end(&rl->link, run->op, RDS_RDMA_SUCCESS);
		kfree(run);
	}
}

void rds_rdma_ops_advance(struct rds_rdma_link *rl)
{
	struct rds_rdma_run *run;
	struct rds_op *op;
	int err;

	rds_rdma_op_reap(rl);
	while ((op = rds_rdma_current_op(rl))) {
		run = rl->ops.ready ?: rds_rdma_op_prepare(rl, op);
		/* Out of regions: a completion will bring one back. */
		if (run == ERR_PTR(-EAGAIN) && !list_empty(&rl->ops.runs))
			return;
		if (IS_ERR(run) && rl->ops.next_sg) {
			rds_link_fail(&rl->link, RDMA_REASON_RDS_LINK_ERROR, PTR_ERR(run),
				      "mapping an RDMA operation");
			return;
		}
		if (IS_ERR(run)) {
			rds_rdma_abandon_frame(rl, RDS_RDMA_OTHER_ERROR);
			return;
		}
		rl->ops.ready = run;
		err = rds_rdma_post_ready(rl);
		if (err == -EAGAIN)
			return;
		if (err) {
			/* The next turn finds that the device has no such operation. */
			rl->ops.ready = NULL;
			rds_rdma_op_unmap(rl, run);
			kfree(run);
		}
	}
}

/* Whether the device may still reach the memory of an operation. */
bool rds_rdma_ops_in_device(struct rds_rdma_link *rl)
{
	struct rds_rdma_run *run;

	list_for_each_entry(run, &rl->ops.runs, node)
		if (!run->done && !run->failed)
			return true;
	return false;
}

/* The queue pair has stopped, and wants its regions back before it is destroyed. */
void rds_rdma_ops_unmap(struct rds_rdma_link *rl)
{
	struct rds_rdma_run *run;

	rds_rdma_op_reap(rl);
	list_for_each_entry(run, &rl->ops.runs, node)
		rds_rdma_op_unmap(rl, run);
	if (rl->ops.ready)
		rds_rdma_op_unmap(rl, rl->ops.ready);
}

/* The queue pair is gone.  If the peer refused anything, it was the oldest. */
void rds_rdma_ops_end(struct rds_rdma_link *rl)
{
	int status = rl->ops.refused ? RDS_RDMA_REMOTE_ERROR : RDS_RDMA_DROPPED;
	struct rds_rdma_run *run, *next;

	list_for_each_entry_safe(run, next, &rl->ops.runs, node) {
		if (run->last) {
			rds_op_end(&rl->link, run->op, status);
			status = RDS_RDMA_DROPPED;
		}
		kfree(run);
	}
	kfree(rl->ops.ready);
	rds_rdma_abandon_frame(rl, status);
}
