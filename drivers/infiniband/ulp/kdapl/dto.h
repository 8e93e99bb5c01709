/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDAPL_DTO_H
#define _KDAPL_DTO_H

#include <rdma/rw.h>

#include "link.h"

/**
 * struct kdapl_dto - a transfer or a bind, from its post to its delivery
 * @entry: its completion event, filled in as far as possible at the post
 * @node: in the endpoint's waiting list, or the link's posted or early list
 * @cqe: finds it from its work completion
 * @flags: enum dat_completion_flags
 * @wrs: its share of the send queue
 * @rw: the work requests of a read or write
 * @rmr: the region of a bind
 * @count: length of @iov
 * @iov: its memory, each region pinned
 * @nents: length of @sg
 * @sg: the same memory in contiguous pieces
 */
struct kdapl_dto {
	struct kdapl_entry entry;
	struct list_head node;
	struct ib_cqe cqe;
	unsigned int flags;
	u32 wrs;
	struct rdma_rw_ctx rw;
	struct dat_rmr *rmr;
	unsigned int count;
	struct dat_lmr_triplet *iov;
	unsigned int nents;
	struct scatterlist sg[] __counted_by(nents);
};

struct kdapl_dto *kdapl_dto_create(struct dat_ep *ep, enum dat_dto_operation operation,
				   const struct dat_lmr_triplet *iov, unsigned int count,
				   u64 cookie, unsigned int flags);
void kdapl_dto_cancel(struct kdapl_dto *dto);
int kdapl_dto_map(struct kdapl_link *link, struct kdapl_dto *dto, struct ib_sge *sges);
void kdapl_dto_unmap(struct kdapl_link *link, struct kdapl_dto *dto);
int kdapl_dto_submit_recv(struct kdapl_link *link, struct kdapl_dto *dto);
int kdapl_dto_submit_waiting(struct dat_ep *ep);
void kdapl_dto_flush_posted(struct kdapl_link *link);
void kdapl_dto_flush_waiting(struct dat_ep *ep);
void kdapl_dto_release_early(struct kdapl_link *link);

static inline enum dma_data_direction kdapl_dto_direction(const struct kdapl_dto *dto)
{
	enum dat_dto_operation operation = dto->entry.event.dto.operation;

	return operation == DAT_DTO_RECEIVE || operation == DAT_DTO_RDMA_READ ?
	       DMA_FROM_DEVICE : DMA_TO_DEVICE;
}

#endif /* _KDAPL_DTO_H */
