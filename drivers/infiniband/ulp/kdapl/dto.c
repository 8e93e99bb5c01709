// SPDX-License-Identifier: GPL-2.0-only
/*
 * The life of a transfer.  Every one is signalled, so its memory is unmapped as
 * soon as it ends, and it keeps its place in the endpoint's count until its
 * event is delivered, which bounds the dispatchers.
 */
#include "dto.h"

static void kdapl_dto_done(struct ib_cq *cq, struct ib_wc *wc);

static atomic_t *kdapl_dto_counter(struct dat_ep *ep, enum dat_dto_operation operation)
{
	return operation == DAT_DTO_RECEIVE ? &ep->recvs : &ep->requests;
}

static void kdapl_dto_free(struct kdapl_entry *entry, bool delivered)
{
	atomic_dec(kdapl_dto_counter(entry->event.dto.ep, entry->event.dto.operation));
	kfree(container_of(entry, struct kdapl_dto, entry));
}

static void kdapl_iov_unuse(const struct dat_lmr_triplet *iov, unsigned int count)
{
	while (count--)
		kdapl_triplet_unuse(&iov[count]);
}

/* Pin the regions of @iov.  Returns the number of its contiguous pieces. */
static int kdapl_iov_use(struct dat_ep *ep, const struct dat_lmr_triplet *iov,
			 unsigned int count, unsigned int privilege, u32 *length)
{
	int pieces = 0, err;

	*length = 0;
	for (unsigned int i = 0; i < count; i++) {
		if (check_add_overflow(*length, iov[i].length, length) || *length > S32_MAX)
			err = -ERANGE;
		else
			err = kdapl_triplet_use(&iov[i], ep->param.pz, privilege);
		if (err) {
			kdapl_iov_unuse(iov, i);
			return err;
		}
		pieces += kdapl_triplet_to_sg(&iov[i], NULL);
	}
	return pieces;
}

/* Whether @ep is in a state for one more @operation, and has room for it. */
static int kdapl_dto_admit(struct dat_ep *ep, enum dat_dto_operation operation)
{
	bool recv = operation == DAT_DTO_RECEIVE;
	u32 limit = recv ? ep->param.max_recv_dtos : ep->param.max_request_dtos;
	int err;

	err = kdapl_ep_allows(ep, recv ? KDAPL_IN_POST_RECV : KDAPL_IN_POST_REQUEST);
	if (err)
		return err;
	if (!ep->param.pz || !ep->param.recv_evd)
		return -EBADFD;
	return atomic_read(kdapl_dto_counter(ep, operation)) < limit ? 0 : -ENOBUFS;
}

struct kdapl_dto *kdapl_dto_create(struct dat_ep *ep, enum dat_dto_operation operation,
				   const struct dat_lmr_triplet *iov, unsigned int count,
				   u64 cookie, unsigned int flags)
{
	bool inbound = operation == DAT_DTO_RECEIVE || operation == DAT_DTO_RDMA_READ;
	bool message = operation == DAT_DTO_RECEIVE || operation == DAT_DTO_SEND;
	u32 max_iov = ep->obj.ia->attr.max_iov, length;
	struct kdapl_dto *dto;
	int pieces, err;

	err = count > max_iov ? -ERANGE : kdapl_dto_admit(ep, operation);
	if (err)
		return ERR_PTR(err);
	pieces = kdapl_iov_use(ep, iov, count, inbound ? DAT_MEM_PRIV_LOCAL_WRITE_FLAG :
			       DAT_MEM_PRIV_LOCAL_READ_FLAG, &length);
	if (pieces < 0)
		return ERR_PTR(pieces);
	err = message && pieces > max_iov ? -ERANGE : 0;
	dto = err ? NULL : kzalloc(struct_size(dto, sg, pieces) + count * sizeof(*iov), GFP_KERNEL);
	if (!dto) {
		kdapl_iov_unuse(iov, count);
		return ERR_PTR(err ?: -ENOMEM);
	}

	dto->nents = pieces;
	dto->iov = (void *)dto + struct_size(dto, sg, pieces);
	if (pieces)
		sg_init_table(dto->sg, pieces);
	for (pieces = 0; dto->count < count; dto->count++, iov++) {
		dto->iov[dto->count] = *iov;
		pieces += kdapl_triplet_to_sg(iov, dto->sg + pieces);
		kdapl_triplet_to_device(iov);
	}
	dto->flags = flags;
	dto->cqe.done = kdapl_dto_done;
	kdapl_entry_init(&dto->entry, kdapl_dto_free);
	dto->entry.event = (struct dat_event){
		.number = operation == DAT_DTO_BIND ? DAT_RMR_BIND_COMPLETION_EVENT :
						      DAT_DTO_COMPLETION_EVENT,
		.context = ep->param.context,
		.dto = { .ep = ep, .cookie = cookie, .operation = operation, .length = length },
	};
	atomic_inc(kdapl_dto_counter(ep, operation));
	return dto;
}

/* Give the memory back to the consumer. */
static void kdapl_dto_unpin(struct kdapl_dto *dto)
{
	if (kdapl_dto_direction(dto) == DMA_FROM_DEVICE) {
		for (unsigned int i = 0; i < dto->count; i++)
			kdapl_triplet_to_cpu(&dto->iov[i]);
	}
	kdapl_iov_unuse(dto->iov, dto->count);
	if (dto->rmr)
		kdapl_object_unuse(&dto->rmr->obj);
}

/* Undo kdapl_dto_create(), for a post that fails. */
void kdapl_dto_cancel(struct kdapl_dto *dto)
{
	kdapl_dto_unpin(dto);
	kdapl_dto_free(&dto->entry, false);
}

/* Map a send or a receive.  Returns how many of @sges it has filled in. */
int kdapl_dto_map(struct kdapl_link *link, struct kdapl_dto *dto, struct ib_sge *sges)
{
	struct scatterlist *sg;
	int mapped, i;

	if (!dto->nents)
		return 0;
	mapped = ib_dma_map_sg(link->device->ib, dto->sg, dto->nents, kdapl_dto_direction(dto));
	if (mapped <= 0)
		return -ENOMEM;
	for_each_sg(dto->sg, sg, mapped, i)
		sges[i] = (struct ib_sge){ sg_dma_address(sg), sg_dma_len(sg),
					   link->qp->pd->local_dma_lkey };
	return mapped;
}

void kdapl_dto_unmap(struct kdapl_link *link, struct kdapl_dto *dto)
{
	enum dat_dto_operation operation = dto->entry.event.dto.operation;

	if (operation == DAT_DTO_RDMA_READ || operation == DAT_DTO_RDMA_WRITE)
		rdma_rw_ctx_destroy(&dto->rw, link->qp, link->id->port_num, dto->sg,
				    dto->nents, kdapl_dto_direction(dto));
	else if (dto->nents)
		ib_dma_unmap_sg(link->device->ib, dto->sg, dto->nents, kdapl_dto_direction(dto));
}

static void kdapl_dto_post_event(struct kdapl_dto *dto)
{
	struct dat_event *event = &dto->entry.event;
	struct dat_ep *ep = event->dto.ep;
	struct dat_evd *evd = event->dto.operation == DAT_DTO_RECEIVE ? ep->param.recv_evd :
									ep->param.request_evd;

	if (event->dto.status != DAT_DTO_SUCCESS)
		event->dto.length = 0;
	else if (dto->flags & DAT_COMPLETION_SUPPRESS_FLAG)
		evd = NULL;
	if (!evd || kdapl_evd_post(evd, &ep->obj, &dto->entry, KDAPL_POST_ALWAYS))
		kdapl_dto_free(&dto->entry, false);
}

static enum dat_dto_status kdapl_dto_status(enum ib_wc_status status)
{
	switch (status) {
	case IB_WC_SUCCESS:
		return DAT_DTO_SUCCESS;
	case IB_WC_WR_FLUSH_ERR:
		return DAT_DTO_ERR_FLUSHED;
	case IB_WC_LOC_LEN_ERR:
		return DAT_DTO_ERR_LOCAL_LENGTH;
	case IB_WC_LOC_QP_OP_ERR:
		return DAT_DTO_ERR_LOCAL_EP;
	case IB_WC_LOC_PROT_ERR:
	case IB_WC_LOC_ACCESS_ERR:
	case IB_WC_MW_BIND_ERR:
		return DAT_DTO_ERR_LOCAL_PROTECTION;
	case IB_WC_BAD_RESP_ERR:
		return DAT_DTO_ERR_BAD_RESPONSE;
	case IB_WC_REM_ACCESS_ERR:
		return DAT_DTO_ERR_REMOTE_ACCESS;
	case IB_WC_REM_INV_REQ_ERR:
	case IB_WC_REM_OP_ERR:
		return DAT_DTO_ERR_REMOTE_RESPONDER;
	case IB_WC_RNR_RETRY_EXC_ERR:
		return DAT_DTO_ERR_RECEIVER_NOT_READY;
	default:
		return DAT_DTO_ERR_TRANSPORT;
	}
}

static void kdapl_dto_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct kdapl_dto *dto = container_of(wc->wr_cqe, struct kdapl_dto, cqe);
	struct dat_event *event = &dto->entry.event;
	struct kdapl_link *link = cq->cq_context;

	kdapl_dto_unmap(link, dto);
	if (dto->rmr)
		dto->rmr->valid = wc->status == IB_WC_SUCCESS;
	kdapl_dto_unpin(dto);
	event->dto.status = kdapl_dto_status(wc->status);
	/* A write with immediate data uses up a receive, and puts nothing in it. */
	if (event->dto.operation == DAT_DTO_RECEIVE && wc->status == IB_WC_SUCCESS)
		event->dto.length = wc->opcode == IB_WC_RECV ?
				    min(wc->byte_len, event->dto.length) : 0;

	guard(spinlock)(&link->lock);
	list_del(&dto->node);
	if (wc->status != IB_WC_SUCCESS)
		kdapl_link_failed(link, wc->status);
	else if (!link->open)
		kdapl_link_note(link, KDAPL_NOTE_EARLY_DATA);
	if (event->dto.operation != DAT_DTO_RECEIVE) {
		link->progress = jiffies;
		link->free_wrs += dto->wrs;
		link->reads -= event->dto.operation == DAT_DTO_RDMA_READ;
		if (!--link->requests && link->finishing)
			kdapl_link_note(link, KDAPL_NOTE_IDLE);
	}
	if (link->open)
		kdapl_dto_post_event(dto);
	else
		list_add_tail(&dto->node, &link->early);
}

/* The queue pair has stopped, and its completions are no longer polled. */
void kdapl_dto_flush_posted(struct kdapl_link *link)
{
	struct ib_wc flush = { .status = IB_WC_WR_FLUSH_ERR };
	struct kdapl_dto *dto, *next;

	lockdep_assert_held(&link->ep->lock);
	list_for_each_entry_safe(dto, next, &link->posted, node) {
		flush.wr_cqe = &dto->cqe;
		kdapl_dto_done(link->cq, &flush);
	}
}

/* Post the completions that were held back, and hold back no more. */
void kdapl_dto_release_early(struct kdapl_link *link)
{
	struct kdapl_dto *dto, *next;

	guard(spinlock)(&link->lock);
	link->open = true;
	list_for_each_entry_safe(dto, next, &link->early, node) {
		list_del(&dto->node);
		kdapl_dto_post_event(dto);
	}
}

int kdapl_dto_submit_recv(struct kdapl_link *link, struct kdapl_dto *dto)
{
	struct ib_sge sges[KDAPL_MAX_IOV];
	struct ib_recv_wr wr = { .wr_cqe = &dto->cqe, .sg_list = sges };

	wr.num_sge = kdapl_dto_map(link, dto, sges);
	if (wr.num_sge < 0)
		return wr.num_sge;
	scoped_guard(spinlock, &link->lock)
		list_add_tail(&dto->node, &link->posted);
	if (!ib_post_recv(link->qp, &wr, NULL))
		return 0;
	/* There is room, so the queue pair has closed and the event is on its way. */
	scoped_guard(spinlock, &link->lock)
		list_del(&dto->node);
	kdapl_dto_unmap(link, dto);
	return -EBADFD;
}

int kdapl_dto_submit_waiting(struct dat_ep *ep)
{
	struct kdapl_dto *dto, *next;
	int err;

	lockdep_assert_held(&ep->lock);
	list_for_each_entry_safe(dto, next, &ep->waiting, node) {
		list_del(&dto->node);
		err = kdapl_dto_submit_recv(ep->link, dto);
		if (err) {
			list_add(&dto->node, &ep->waiting);
			return err;
		}
	}
	return 0;
}

/* Complete the receives that never reached a queue pair. */
void kdapl_dto_flush_waiting(struct dat_ep *ep)
{
	struct kdapl_dto *dto, *next;

	lockdep_assert_held(&ep->lock);
	list_for_each_entry_safe(dto, next, &ep->waiting, node) {
		list_del(&dto->node);
		kdapl_dto_unpin(dto);
		dto->entry.event.dto.status = DAT_DTO_ERR_FLUSHED;
		kdapl_dto_post_event(dto);
	}
}
