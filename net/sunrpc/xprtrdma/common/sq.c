// SPDX-License-Identifier: GPL-2.0-only
/*
 * Send-queue accounting.  Ops are posted in the order of submission, and those
 * that do not fit wait in a backlog that completions feed to the device.
 *
 * The backlog always moves: fewer than RPCRDMA_SIGNAL_BATCH work requests are
 * ever left unsignalled, and no op is longer than the rest of the queue.
 *
 * After any error the link is failed and its ops stay where they are, so that
 * rpcrdma_sq_drain() is the only error path.
 */
#include "link.h"

static void rpcrdma_sq_post(struct rpcrdma_link *link, struct rpcrdma_op *op)
{
	struct rpcrdma_sq *sq = &link->sq;
	struct ib_send_wr *last = op->first;
	int err;

	lockdep_assert_held(&sq->lock);
	while (last->next)
		last = last->next;

	sq->unsignalled += op->nr_wrs;
	if (op->signalled || sq->unsignalled >= RPCRDMA_SIGNAL_BATCH) {
		op->signalled = true;
		last->send_flags |= IB_SEND_SIGNALED;
		last->wr_cqe = &op->cqe;
		sq->unsignalled = 0;
	}
	sq->used += op->nr_wrs;
	sq->nr_posted++;
	list_move_tail(&op->node, &sq->posted);

	err = ib_post_send(link->qp, op->first, NULL);
	if (err)
		rpcrdma_link_drop(link, RDMA_REASON_RPC_TRANSFER_FAILED, err);
}

static void rpcrdma_post_backlog(struct rpcrdma_link *link)
{
	struct rpcrdma_sq *sq = &link->sq;
	struct rpcrdma_op *op, *next;

	list_for_each_entry_safe(op, next, &sq->backlog, node) {
		if (sq->used + op->nr_wrs > sq->depth || rpcrdma_link_is_down(link))
			break;
		rpcrdma_sq_post(link, op);
	}
	WRITE_ONCE(sq->full, !list_empty(&sq->backlog));
}

static void rpcrdma_finish_ops(struct rpcrdma_link *link, struct list_head *ops, bool ok)
{
	struct rpcrdma_op *op, *next;

	list_for_each_entry_safe(op, next, ops, node)
		op->done(link, op, ok);
}

/*
 * A completion vouches for the unsignalled ops before it, but not for the
 * signalled ones: siw lets a Send overtake an RDMA Read.
 */
static void rpcrdma_sq_retire(struct rpcrdma_link *link, struct rpcrdma_op *completed)
{
	struct rpcrdma_sq *sq = &link->sq;
	struct rpcrdma_op *op, *next;
	LIST_HEAD(retired);

	spin_lock(&sq->lock);
	list_for_each_entry_safe(op, next, &sq->posted, node) {
		if (op->signalled && op != completed)
			continue;
		sq->used -= op->nr_wrs;
		list_move_tail(&op->node, &retired);
		if (op == completed)
			break;
	}
	rpcrdma_post_backlog(link);
	spin_unlock(&sq->lock);

	rpcrdma_finish_ops(link, &retired, true);
}

static void rpcrdma_on_op_completion(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rpcrdma_link *link = rpcrdma_link_enter_completion(cq, wc);

	if (!link)
		return;
	rpcrdma_sq_retire(link, container_of(wc->wr_cqe, struct rpcrdma_op, cqe));
	rpcrdma_link_leave(link);
}

static void rpcrdma_on_quiet_completion(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rpcrdma_link *link = rpcrdma_link_enter_completion(cq, wc);

	if (link)
		rpcrdma_link_leave(link);
}

void rpcrdma_sq_init(struct rpcrdma_sq *sq)
{
	spin_lock_init(&sq->lock);
	INIT_LIST_HEAD(&sq->posted);
	INIT_LIST_HEAD(&sq->backlog);
	sq->quiet_cqe.done = rpcrdma_on_quiet_completion;
}

/**
 * rpcrdma_sq_submit() - post an op now, or as soon as there is room
 * @link: entered by the caller
 * @op: belongs to the queue until its done() is called, whatever happens
 *
 * Context: process context; does not sleep.
 * Return: a ticket for rpcrdma_sq_was_posted().
 */
u64 rpcrdma_sq_submit(struct rpcrdma_link *link, struct rpcrdma_op *op)
{
	struct rpcrdma_sq *sq = &link->sq;
	u64 ticket;

	op->cqe.done = rpcrdma_on_op_completion;
	op->nr_wrs = 0;
	for (struct ib_send_wr *wr = op->first; wr; wr = wr->next) {
		wr->wr_cqe = &sq->quiet_cqe;
		wr->send_flags &= ~IB_SEND_SIGNALED;
		op->nr_wrs++;
	}
	if (op->nr_wrs + RPCRDMA_SIGNAL_BATCH > sq->depth)
		rpcrdma_link_drop(link, RDMA_REASON_RPC_TOO_LARGE, -EMSGSIZE);

	spin_lock(&sq->lock);
	ticket = ++sq->nr_submitted;
	list_add_tail(&op->node, &sq->backlog);
	rpcrdma_post_backlog(link);
	spin_unlock(&sq->lock);
	return ticket;
}

bool rpcrdma_sq_was_posted(struct rpcrdma_sq *sq, u64 ticket)
{
	guard(spinlock)(&sq->lock);
	return ticket <= sq->nr_posted;
}

/* Stop the device and give up every op.  Nobody may be inside the link. */
void rpcrdma_sq_drain(struct rpcrdma_link *link)
{
	struct rpcrdma_sq *sq = &link->sq;
	LIST_HEAD(ops);

	if (!list_empty(&sq->posted) && rdma_stop_qp(link->qp))
		ib_drain_sq(link->qp);
	list_splice_tail_init(&sq->posted, &ops);
	list_splice_tail_init(&sq->backlog, &ops);
	rpcrdma_finish_ops(link, &ops, false);
}
