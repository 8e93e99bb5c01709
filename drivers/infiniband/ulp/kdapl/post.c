// SPDX-License-Identifier: GPL-2.0-only
/* The consumer's calls that post a transfer or a bind. */
#include "dto.h"

#define KDAPL_REQUEST_FLAGS (DAT_COMPLETION_SUPPRESS_FLAG | DAT_COMPLETION_BARRIER_FENCE_FLAG)
#define KDAPL_SEND_FLAGS (KDAPL_REQUEST_FLAGS | DAT_COMPLETION_SOLICITED_WAIT_FLAG)
#define KDAPL_REMOTE_PRIVILEGES (DAT_MEM_PRIV_REMOTE_READ_FLAG | DAT_MEM_PRIV_REMOTE_WRITE_FLAG)

/* Every device fences a send.  Anything else may have to wait until the reads are done. */
static bool kdapl_post_lacks_fence(struct kdapl_link *link, const struct kdapl_dto *dto)
{
	return dto->flags & DAT_COMPLETION_BARRIER_FENCE_FLAG &&
	       dto->entry.event.dto.operation != DAT_DTO_SEND &&
	       rdma_has_quirk(link->device->ib, RDMA_QUIRK_PARTIAL_FENCE);
}

/* Take room in the send queue for the @wrs work requests of @dto. */
static int kdapl_post_reserve(struct kdapl_link *link, struct kdapl_dto *dto, u32 wrs)
{
	bool read = dto->entry.event.dto.operation == DAT_DTO_RDMA_READ;

	guard(spinlock)(&link->lock);
	if (wrs > link->free_wrs || (read && link->reads >= link->max_reads))
		return -ENOBUFS;
	if (link->reads && kdapl_post_lacks_fence(link, dto))
		return -ENOBUFS;
	list_add_tail(&dto->node, &link->posted);
	link->free_wrs -= wrs;
	link->reads += read;
	if (!link->requests++)
		kdapl_link_watch(link);
	dto->wrs = wrs;
	return 0;
}

/*
 * Post the reserved work requests from @first on.  If that fails, drivers differ in
 * how many they have taken, so the connection ends and its drain completes @dto.
 */
static void kdapl_post_chain(struct kdapl_link *link, struct kdapl_dto *dto,
			     struct ib_send_wr *first)
{
	struct ib_send_wr *wr;
	int err;

	for (wr = first; wr->next; wr = wr->next)
		wr->wr_cqe = &link->chain_cqe;
	wr->wr_cqe = &dto->cqe;
	wr->send_flags |= IB_SEND_SIGNALED;
	if (dto->flags & DAT_COMPLETION_SOLICITED_WAIT_FLAG)
		wr->send_flags |= IB_SEND_SOLICITED;
	if (dto->flags & DAT_COMPLETION_BARRIER_FENCE_FLAG)
		first->send_flags |= IB_SEND_FENCE;

	err = ib_post_send(link->qp, first, NULL);
	if (err)
		kdapl_ep_step(link->ep, KDAPL_FAILURE(FAULT, DAT_QP_FAILED, err));
}

static int kdapl_post_send(struct kdapl_link *link, struct kdapl_dto *dto)
{
	struct ib_sge sges[KDAPL_MAX_IOV];
	struct ib_send_wr wr = { .opcode = IB_WR_SEND, .sg_list = sges };
	int err;

	wr.num_sge = kdapl_dto_map(link, dto, sges);
	if (wr.num_sge < 0)
		return wr.num_sge;
	err = kdapl_post_reserve(link, dto, 1);
	if (err) {
		kdapl_dto_unmap(link, dto);
		return err;
	}
	kdapl_post_chain(link, dto, &wr);
	return 0;
}

static int kdapl_post_rdma(struct kdapl_link *link, struct kdapl_dto *dto,
			   const struct dat_rmr_triplet *remote)
{
	u32 port = link->id->port_num;
	int wrs, err;

	if (dto->entry.event.dto.operation == DAT_DTO_RDMA_READ && !link->max_reads)
		return -EOPNOTSUPP;
	/* rdma_rw registers the sink of a read on the fabrics that need it. */
	wrs = rdma_rw_ctx_init(&dto->rw, link->qp, port, dto->sg, dto->nents, 0,
			       remote->address, remote->rmr_context, kdapl_dto_direction(dto));
	if (wrs < 0)
		return wrs == -EAGAIN ? -ENOBUFS : -ENOMEM;
	err = kdapl_post_reserve(link, dto, wrs);
	if (err) {
		kdapl_dto_unmap(link, dto);
		return err;
	}
	kdapl_post_chain(link, dto, rdma_rw_ctx_wrs(&dto->rw, link->qp, port, &dto->cqe, NULL));
	return 0;
}

static int kdapl_post_recv(struct dat_ep *ep, struct kdapl_dto *dto)
{
	if (ep->link && ep->link->armed)
		return kdapl_dto_submit_recv(ep->link, dto);
	list_add_tail(&dto->node, &ep->waiting);
	return 0;
}

static int kdapl_post(struct dat_ep *ep, enum dat_dto_operation operation,
		      const struct dat_lmr_triplet *iov, unsigned int count,
		      const struct dat_rmr_triplet *remote, u64 cookie, unsigned int flags)
{
	struct kdapl_dto *dto;
	int err;

	kdapl_ep_lock(ep);
	dto = kdapl_dto_create(ep, operation, iov, count, cookie, flags);
	if (IS_ERR(dto)) {
		err = PTR_ERR(dto);
		goto unlock;
	}
	if (operation == DAT_DTO_RECEIVE)
		err = kdapl_post_recv(ep, dto);
	else if (operation == DAT_DTO_SEND)
		err = kdapl_post_send(ep->link, dto);
	else
		err = kdapl_post_rdma(ep->link, dto, remote);
	if (err)
		kdapl_dto_cancel(dto);
unlock:
	kdapl_ep_unlock(ep);
	return err;
}

/**
 * dat_ep_post_send - send a message
 * @ep: the endpoint, CONNECTED
 * @iov: the message, in regions with the local read privilege
 * @count: length of @iov; 0 sends an empty message
 * @cookie: handed back in the completion
 * @flags: enum dat_completion_flags
 *
 * The peer must have posted a receive that is large enough.  If it has none, IB
 * and RoCE wait for one, rxe for 30 seconds, and iWARP breaks the connection.
 *
 * Return: 0 if the transfer will complete.  Otherwise -EBADF, -EBADFD, -EINVAL,
 * -EACCES, -EXDEV, -ENOBUFS, -ENOMEM, or -ERANGE for memory outside its region
 * or in more pieces than the adapter's max_iov.
 */
int dat_ep_post_send(struct dat_ep *ep, const struct dat_lmr_triplet *iov,
		     unsigned int count, u64 cookie, unsigned int flags)
{
	if (IS_ERR_OR_NULL(ep))
		return -EBADF;
	if ((count && !iov) || flags & ~KDAPL_SEND_FLAGS)
		return -EINVAL;
	return kdapl_post(ep, DAT_DTO_SEND, iov, count, NULL, cookie, flags);
}
EXPORT_SYMBOL_GPL(dat_ep_post_send);

/**
 * dat_ep_post_recv - offer a buffer for the next message
 * @ep: the endpoint, in any state but DISCONNECTED
 * @iov: the buffer, in regions with the local write privilege
 * @count: length of @iov
 * @cookie: handed back in the completion
 *
 * A message that arrives early is delivered after ESTABLISHED.
 *
 * Return: as dat_ep_post_send().
 */
int dat_ep_post_recv(struct dat_ep *ep, const struct dat_lmr_triplet *iov,
		     unsigned int count, u64 cookie)
{
	if (IS_ERR_OR_NULL(ep))
		return -EBADF;
	if (count && !iov)
		return -EINVAL;
	return kdapl_post(ep, DAT_DTO_RECEIVE, iov, count, NULL, cookie, 0);
}
EXPORT_SYMBOL_GPL(dat_ep_post_recv);

static int kdapl_check_rdma(struct dat_ep *ep, const struct dat_lmr_triplet *local,
			    const struct dat_rmr_triplet *remote, unsigned int flags)
{
	if (IS_ERR_OR_NULL(ep))
		return -EBADF;
	if (!local || !remote || !local->length || flags & ~KDAPL_REQUEST_FLAGS)
		return -EINVAL;
	if (local->length > remote->length ||
	    offset_in_page(local->address) + (u64)local->length > ep->obj.ia->attr.max_rdma_size)
		return -ERANGE;
	return 0;
}

/**
 * dat_ep_post_rdma_read - copy from the peer's memory
 * @ep: the endpoint, CONNECTED
 * @local: where to, and how much; its region has the local write privilege
 * @remote: where from
 * @cookie: handed back in the completion
 * @flags: enum dat_completion_flags, but not solicited
 *
 * Return: as dat_ep_post_rdma_write(); -ENOBUFS also if max_rdma_read_out reads
 * are outstanding, and -EOPNOTSUPP if either side allows none.
 */
int dat_ep_post_rdma_read(struct dat_ep *ep, const struct dat_lmr_triplet *local,
			  const struct dat_rmr_triplet *remote, u64 cookie,
			  unsigned int flags)
{
	return kdapl_check_rdma(ep, local, remote, flags) ?:
	       kdapl_post(ep, DAT_DTO_RDMA_READ, local, 1, remote, cookie, flags);
}
EXPORT_SYMBOL_GPL(dat_ep_post_rdma_read);

/**
 * dat_ep_post_rdma_write - copy into the peer's memory
 * @ep: the endpoint, CONNECTED
 * @local: where from, and how much; its region has the local read privilege
 * @remote: where to
 * @cookie: handed back in the completion
 * @flags: enum dat_completion_flags, but not solicited
 *
 * The peer gets no event.  The data is in place when a later send reaches it.
 *
 * Return: as dat_ep_post_send(), with -ERANGE for more than @remote holds or
 * than the adapter's max_rdma_size.
 */
int dat_ep_post_rdma_write(struct dat_ep *ep, const struct dat_lmr_triplet *local,
			   const struct dat_rmr_triplet *remote, u64 cookie,
			   unsigned int flags)
{
	return kdapl_check_rdma(ep, local, remote, flags) ?:
	       kdapl_post(ep, DAT_DTO_RDMA_WRITE, local, 1, remote, cookie, flags);
}
EXPORT_SYMBOL_GPL(dat_ep_post_rdma_write);

static int kdapl_post_bind(struct kdapl_link *link, struct kdapl_dto *dto, struct dat_rmr *rmr,
			   const struct dat_lmr_triplet *local, unsigned int privileges,
			   struct dat_rmr_triplet *remote)
{
	struct ib_reg_wr wr = {};
	int err;

	if (rmr->pz != link->pz)
		return -EXDEV;
	err = kdapl_object_use(&rmr->obj, link->ep->obj.ia);
	if (err)
		return err;
	dto->rmr = rmr;
	err = kdapl_rmr_register(rmr, link->ep, local, privileges, &wr);
	if (err)
		return err;

	*remote = (struct dat_rmr_triplet){ wr.mr->iova, local->length, wr.key };
	err = kdapl_post_reserve(link, dto, 1);
	if (err)
		kdapl_rmr_deregister(rmr);
	else
		kdapl_post_chain(link, dto, &wr.wr);
	return err;
}

/**
 * dat_rmr_bind - open local memory to the peers of a zone
 * @rmr: a region that is not bound
 * @local: the memory
 * @privileges: the remote ones to grant, which the memory's region must have
 * @ep: the CONNECTED endpoint that does the work
 * @cookie: handed back in the completion, an RMR_BIND_COMPLETION
 * @flags: enum dat_completion_flags, but not solicited
 * @remote: set to what the peer needs; @ep may send it at once
 *
 * After a return of 0 the region stays bound until dat_rmr_unbind(), even if the
 * connection ends or the bind is flushed.
 *
 * Return: as dat_ep_post_send(), with -ERANGE for more than the adapter's
 * max_rmr_size, and -EBUSY if the region is bound.
 */
int dat_rmr_bind(struct dat_rmr *rmr, const struct dat_lmr_triplet *local,
		 unsigned int privileges, struct dat_ep *ep, u64 cookie,
		 unsigned int flags, struct dat_rmr_triplet *remote)
{
	struct kdapl_dto *dto;
	int err;

	if (IS_ERR_OR_NULL(rmr) || IS_ERR_OR_NULL(ep))
		return -EBADF;
	if (!local || !remote || !local->length || flags & ~KDAPL_REQUEST_FLAGS ||
	    !privileges || privileges & ~KDAPL_REMOTE_PRIVILEGES)
		return -EINVAL;

	kdapl_ep_lock(ep);
	dto = kdapl_dto_create(ep, DAT_DTO_BIND, NULL, 0, cookie, flags);
	err = PTR_ERR_OR_ZERO(dto);
	if (!err) {
		err = kdapl_post_bind(ep->link, dto, rmr, local, privileges, remote);
		if (err)
			kdapl_dto_cancel(dto);
	}
	kdapl_ep_unlock(ep);
	return err;
}
EXPORT_SYMBOL_GPL(dat_rmr_bind);
