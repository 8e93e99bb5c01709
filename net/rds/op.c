// SPDX-License-Identifier: GPL-2.0-only
/*
 * RDMA and atomic operations.  One belongs to its message until a link takes
 * it, and is never repeated: if it fails, its message is dropped as well.
 */
#include <linux/uio.h>

#include "socket.h"

static struct rds_op *rds_op_create(const struct rds_sock *rs, enum rds_op_kind kind, u64 flags,
				    u64 token, const struct rds_iovec *iov, u32 nr)
{
	struct rds_op *op = kzalloc(sizeof(*op), GFP_KERNEL_ACCOUNT);
	int err = 0;

	if (!op)
		return ERR_PTR(-ENOMEM);
	op->kind = kind;
	op->fence = flags & RDS_RDMA_FENCE;
	op->tell_success = flags & RDS_RDMA_NOTIFY_ME;
	if (op->tell_success || READ_ONCE(rs->recverr)) {
		op->note = rds_note_alloc(token);
		err = op->note ? 0 : -ENOMEM;
	}

	err = err ?: rds_pins_get(&op->pins, iov, nr, kind != RDS_OP_WRITE);
	if (err) {
		kfree(op->note);
		kfree(op);
		return ERR_PTR(err);
	}
	return op;
}

static void rds_op_aim(struct rds_op *op, u64 cookie, u64 addr)
{
	op->key = lower_32_bits(cookie);
	op->remote = addr + upper_32_bits(cookie);
}

struct rds_op *rds_op_rdma(const struct rds_sock *rs, const struct rds_rdma_args *args)
{
	bool write = args->flags & RDS_RDMA_READWRITE;
	struct rds_iovec *iov __free(kfree) = NULL;
	struct rds_op *op;
	u64 bytes = 0;

	if (!args->nr_local)
		return ERR_PTR(-EINVAL);
	if (args->nr_local > UIO_MAXIOV)
		return ERR_PTR(-EMSGSIZE);
	iov = memdup_array_user(u64_to_user_ptr(args->local_vec_addr), args->nr_local,
				sizeof(*iov));
	if (IS_ERR(iov))
		return ERR_CAST(no_free_ptr(iov));

	for (u32 i = 0; i < args->nr_local; i++) {
		bytes += iov[i].bytes;
		if (rds_iovec_pages(&iov[i]) < 0 || bytes > args->remote_vec.bytes)
			return ERR_PTR(-EINVAL);
	}

	op = rds_op_create(rs, write ? RDS_OP_WRITE : RDS_OP_READ, args->flags, args->user_token,
			   iov, args->nr_local);
	if (IS_ERR(op))
		return op;
	rds_op_aim(op, args->cookie, args->remote_vec.addr);
	rds_count(rs->rn, send_rdma);
	if (write)
		rds_count_add(rs->rn, send_rdma_bytes, bytes);
	else
		rds_count_add(rs->rn, recv_rdma_bytes, bytes);
	return op;
}

struct rds_op *rds_op_atomic(const struct rds_sock *rs, int type,
			     const struct rds_atomic_args *args)
{
	bool add = type == RDS_CMSG_ATOMIC_FADD || type == RDS_CMSG_MASKED_ATOMIC_FADD;
	bool has_masks = type == RDS_CMSG_MASKED_ATOMIC_FADD || type == RDS_CMSG_MASKED_ATOMIC_CSWP;
	const struct rds_iovec result = { args->local_addr, sizeof(u64) };
	struct rds_op *op;

	if (!IS_ALIGNED(result.addr, sizeof(u64)) || rds_iovec_pages(&result) < 0)
		return ERR_PTR(-EFAULT);
	op = rds_op_create(rs, add ? RDS_OP_FETCH_ADD : RDS_OP_COMPARE_SWAP, args->flags,
			   args->user_token, &result, 1);
	if (IS_ERR(op))
		return op;

	rds_op_aim(op, args->cookie, args->remote_addr);
	if (add) {
		op->operand = args->m_fadd.add;
		op->operand_mask = has_masks ? args->m_fadd.nocarry_mask : 0;
		op->masked = op->operand_mask;
	} else {
		op->operand = args->m_cswp.compare;
		op->swap = args->m_cswp.swap;
		op->operand_mask = has_masks ? args->m_cswp.compare_mask : U64_MAX;
		op->swap_mask = has_masks ? args->m_cswp.swap_mask : U64_MAX;
		op->masked = (op->operand_mask & op->swap_mask) != U64_MAX;
	}
	return op;
}

/* The memory is the program's again before it is told.  @rs may be NULL. */
static void rds_op_finish(struct rds_op *op, struct rds_sock *rs, int status)
{
	rds_pins_put(&op->pins);
	if (rs && op->note && (status != RDS_RDMA_SUCCESS || op->tell_success)) {
		op->note->status = status;
		rds_sock_notify(rs, &rs->op_notes, op->note);
	} else {
		kfree(op->note);
	}
	if (op->msg)
		rds_loan_end(&op->loan, rs);
	kfree(op);
}

/* Ends the operations that no link has taken.  Sleeps. */
void rds_ops_cancel(struct rds_msg *msg)
{
	while (msg->ops) {
		struct rds_op *op = msg->ops;

		msg->ops = op->next;
		rds_op_finish(op, msg->sender, RDS_RDMA_CANCELED);
	}
}

/**
 * rds_op_end - finish and free an operation that rds_link_next() gave
 * @link: the link that took it
 * @op: the operation, whose memory the device no longer uses
 * @status: RDS_RDMA_SUCCESS or one of its is_hawser
 *
 * Context: Sleeps.
 */
void rds_op_end(struct rds_link *link, struct rds_op *op, int status)
{
	struct rds_msg *msg = op->msg;

	WRITE_ONCE(link->path->moved_at, jiffies);
	if (status != RDS_RDMA_SUCCESS)
		rds_queue_drop(link->path, msg);
	rds_op_finish(op, msg->sender, status);
	rds_msg_put(msg);
}
EXPORT_SYMBOL_GPL(rds_op_end);
