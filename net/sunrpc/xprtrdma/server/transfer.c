// SPDX-License-Identifier: GPL-2.0-only
/*
 * The RDMA Reads of one call, or the RDMA Writes of one reply, on top of rdma_rw.
 * A transfer is cut into pieces, each contiguous at both ends.
 */
#include <rdma/rw.h>

#include "../common/span.h"
#include "server.h"

struct piece {
	struct rdma_rw_ctx ctx;
	struct rpcrdma_segment remote;
	struct scatterlist *sg;
	u32 nr_sg;
};

struct rpcrdma_transfer {
	enum dma_data_direction direction;
	bool may_bounce;	/* and the device may register the pieces */
	bool overflowed;
	struct page *copy;	/* small Writes are copied, to spare their reply a completion */
	u32 copied;
	u32 nr_sg, max_sg;
	u32 nr_pieces, max_pieces;
	u32 nr_mapped;
	struct scatterlist *sg;
	struct piece pieces[];
};

/**
 * rpcrdma_transfer_create() - make room for a transfer
 * @link: where it will go
 * @direction: DMA_FROM_DEVICE for Reads, DMA_TO_DEVICE for Writes
 * @size: the most bytes that will be added
 * @runs: the most calls of rpcrdma_transfer_add(), all for one xdr_buf
 *
 * Return: the transfer, or NULL if memory is short.
 */
struct rpcrdma_transfer *rpcrdma_transfer_create(const struct rpcrdma_link *link,
						 enum dma_data_direction direction,
						 u32 size, u32 runs)
{
	bool may_bounce = link->may_bounce && direction == DMA_FROM_DEVICE;
	/* A copy is kept until a later completion, so a large page would be a waste. */
	bool copy = direction == DMA_TO_DEVICE && size <= SZ_4K && PAGE_SIZE == SZ_4K;
	/* The ends of the head and of the pages can each cut one run, and a bounce both ends. */
	u32 max_pieces = copy ? runs : (runs + 2) * (may_bounce ? 3 : 1);
	u32 max_sg = copy ? runs : size / PAGE_SIZE + 2 * max_pieces;
	struct rpcrdma_transfer *transfer;

	transfer = kvmalloc(struct_size(transfer, pieces, max_pieces) +
			    max_sg * sizeof(*transfer->sg), GFP_KERNEL);
	if (!transfer)
		return NULL;
	*transfer = (struct rpcrdma_transfer){
		.direction = direction,
		.may_bounce = may_bounce,
		.max_sg = max_sg,
		.max_pieces = max_pieces,
		.sg = (struct scatterlist *)(transfer->pieces + max_pieces),
	};
	sg_init_table(transfer->sg, max_sg);
	if (copy && !rpcrdma_pages_get(&transfer->copy, 1)) {
		kvfree(transfer);
		return NULL;
	}
	return transfer;
}

/* Whether it holds references to the thread's pages, which must soon be dropped. */
bool rpcrdma_transfer_holds_pages(const struct rpcrdma_transfer *transfer)
{
	return transfer->direction == DMA_TO_DEVICE && !transfer->copy;
}

static struct rpcrdma_span rpcrdma_copy_span(struct rpcrdma_transfer *transfer,
					     struct scatterlist *sg, const struct xdr_buf *buf,
					     u32 offset, u32 size)
{
	read_bytes_from_xdr_buf(buf, offset, page_address(transfer->copy) + transfer->copied, size);
	sg_set_page(sg, transfer->copy, size, transfer->copied);
	transfer->copied += size;
	return (struct rpcrdma_span){ 1, size };
}

/* Pair @remote with as many bytes of @buf, from @offset on. */
void rpcrdma_transfer_add(struct rpcrdma_transfer *transfer, const struct xdr_buf *buf,
			  u32 offset, struct rpcrdma_segment remote)
{
	while (remote.length) {
		struct scatterlist *sg = transfer->sg + transfer->nr_sg;
		u32 room = transfer->max_sg - transfer->nr_sg;
		struct rpcrdma_span span;
		struct piece *piece;

		if (WARN_ON_ONCE(!room || transfer->nr_pieces == transfer->max_pieces)) {
			transfer->overflowed = true;
			return;
		}
		span = transfer->copy ?
			       rpcrdma_copy_span(transfer, sg, buf, offset, remote.length) :
			       rpcrdma_span_gather(sg, room, buf, offset, remote.length,
						   transfer->may_bounce);
		/* sunrpc lets go of a reply's pages and never writes to them again. */
		if (rpcrdma_transfer_holds_pages(transfer))
			for (u32 i = 0; i < span.nr_sg; i++)
				get_page(sg_page(&sg[i]));

		piece = &transfer->pieces[transfer->nr_pieces++];
		piece->remote = remote;
		piece->sg = sg;
		piece->nr_sg = span.nr_sg;
		transfer->nr_sg += span.nr_sg;
		offset += span.size;
		remote.offset += span.size;
		remote.length -= span.size;
	}
}

/**
 * rpcrdma_transfer_map() - map a transfer and chain its work requests
 * @link: entered
 * @transfer: must be submitted if this succeeds
 * @then: what follows it in the chain, or NULL
 *
 * Return: the chain, which is @then for an empty transfer, or an ERR_PTR.
 * -EAGAIN means that the QP's MRs are all in use.
 */
struct ib_send_wr *rpcrdma_transfer_map(struct rpcrdma_link *link,
					struct rpcrdma_transfer *transfer,
					struct ib_send_wr *then)
{
	u32 port = link->id->port_num;

	if (transfer->overflowed)
		return ERR_PTR(-EMSGSIZE);
	for (; transfer->nr_mapped < transfer->nr_pieces; transfer->nr_mapped++) {
		struct piece *piece = &transfer->pieces[transfer->nr_mapped];
		int err = rdma_rw_ctx_init(&piece->ctx, link->qp, port, piece->sg, piece->nr_sg, 0,
					   piece->remote.offset, piece->remote.handle,
					   transfer->direction);

		if (err < 0)
			return ERR_PTR(err);
	}
	for (u32 i = transfer->nr_pieces; i--; )
		then = rdma_rw_ctx_wrs(&transfer->pieces[i].ctx, link->qp, port, NULL, then);

	rpcrdma_count(transfer->direction == DMA_TO_DEVICE ? RPCRDMA_COUNT_WRITE :
							     RPCRDMA_COUNT_READ,
		      transfer->nr_pieces);
	return then;
}

/* The device must have finished with @transfer, which may be NULL. */
void rpcrdma_transfer_free(struct rpcrdma_link *link, struct rpcrdma_transfer *transfer)
{
	if (!transfer)
		return;
	for (u32 i = 0; i < transfer->nr_mapped; i++) {
		struct piece *piece = &transfer->pieces[i];

		rdma_rw_ctx_destroy(&piece->ctx, link->qp, link->qp->port, piece->sg,
				    piece->nr_sg, transfer->direction);
	}
	if (rpcrdma_transfer_holds_pages(transfer))
		for (u32 i = 0; i < transfer->nr_sg; i++)
			put_page(sg_page(&transfer->sg[i]));
	if (transfer->copy)
		put_page(transfer->copy);
	kvfree(transfer);
}
