// SPDX-License-Identifier: GPL-2.0-only
/*
 * A link's message buffers, which stay mapped until its teardown.  All that is
 * sent inline is copied, so a Send never holds memory that belongs to an RPC.
 * Every function here but the last is called inside the link.
 */
#include <linux/sunrpc/xdr.h>

#include "link.h"

/* Writeback may be waiting for this very link. */
#define BUFFER_GFP (GFP_NOIO | __GFP_NOWARN)

/* kmalloc() would round the usual size up to 8 KiB. */
static struct kmem_cache *buffer_cache;

int rpcrdma_buffers_init(void)
{
	buffer_cache = kmem_cache_create("rpcrdma_inline", RPCRDMA_INLINE_SIZE,
					 dma_get_cache_alignment(), SLAB_HWCACHE_ALIGN, NULL);
	return buffer_cache ? 0 : -ENOMEM;
}

void rpcrdma_buffers_exit(void)
{
	kmem_cache_destroy(buffer_cache);
}

static void rpcrdma_buffer_release(void *data, u32 size)
{
	if (size == RPCRDMA_INLINE_SIZE)
		kmem_cache_free(buffer_cache, data);
	else
		kfree(data);
}

static void *rpcrdma_buffer_alloc(struct rpcrdma_link *link, struct ib_sge *sge, u32 size,
				  enum dma_data_direction direction)
{
	void *data = size == RPCRDMA_INLINE_SIZE ? kmem_cache_alloc(buffer_cache, BUFFER_GFP) :
						   kmalloc(size, BUFFER_GFP);

	if (!data)
		return NULL;
	sge->addr = ib_dma_map_single(link->device, data, size, direction);
	if (ib_dma_mapping_error(link->device, sge->addr)) {
		rpcrdma_buffer_release(data, size);
		return NULL;
	}
	sge->length = size;
	sge->lkey = link->pd->local_dma_lkey;
	return data;
}

static void rpcrdma_on_recv_completion(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rpcrdma_link *link = rpcrdma_link_enter_completion(cq, wc);
	struct rpcrdma_recv *recv;

	if (!link)
		return;
	recv = container_of(wc->wr_cqe, struct rpcrdma_recv, cqe);
	/* A Write with immediate data uses a receive too, and reports its own length. */
	if (wc->opcode != IB_WC_RECV || wc->byte_len > recv->sge.length) {
		rpcrdma_link_drop(link, RDMA_REASON_RPC_BAD_MESSAGE, wc->opcode);
		rpcrdma_link_leave(link);
		return;
	}
	recv->size = wc->byte_len;
	recv->invalidated = wc->wc_flags & IB_WC_WITH_INVALIDATE;
	recv->invalidated_key = wc->ex.invalidate_rkey;
	ib_dma_sync_single_for_cpu(link->device, recv->sge.addr, recv->size,
				   DMA_FROM_DEVICE);
	WRITE_ONCE(link->heard, true);
	link->role->received(link, recv);
	rpcrdma_link_leave(link);
}

void rpcrdma_recv_post(struct rpcrdma_link *link, struct rpcrdma_recv *recv)
{
	struct ib_recv_wr wr = { .wr_cqe = &recv->cqe, .sg_list = &recv->sge, .num_sge = 1 };
	int err;

	ib_dma_sync_single_for_device(link->device, recv->sge.addr, recv->sge.length,
				      DMA_FROM_DEVICE);
	err = ib_post_recv(link->qp, &wr, NULL);
	if (err)
		rpcrdma_link_drop(link, RDMA_REASON_RPC_TRANSFER_FAILED, err);
}

/* Post new receive buffers until the link has @count. */
int rpcrdma_recvs_grow(struct rpcrdma_link *link, u32 count)
{
	while (link->nr_recvs < count) {
		struct rpcrdma_recv *recv = kzalloc(sizeof(*recv), BUFFER_GFP);

		if (!recv)
			return -ENOMEM;
		recv->data = rpcrdma_buffer_alloc(link, &recv->sge, link->offered.recv_size,
						  DMA_FROM_DEVICE);
		if (!recv->data) {
			kfree(recv);
			return -ENOMEM;
		}
		recv->cqe.done = rpcrdma_on_recv_completion;
		list_add(&recv->link_node, &link->recvs);
		link->nr_recvs++;
		rpcrdma_recv_post(link, recv);
	}
	return 0;
}

static struct rpcrdma_send *rpcrdma_send_alloc(struct rpcrdma_link *link)
{
	struct rpcrdma_send *send;

	/* Only a peer that ignores its credits gets us this far behind. */
	if (READ_ONCE(link->nr_sends) >= 2 * link->sq.depth)
		return NULL;
	send = kzalloc(sizeof(*send), BUFFER_GFP);
	if (!send)
		return NULL;
	send->data = rpcrdma_buffer_alloc(link, &send->sge, link->offered.send_size, DMA_TO_DEVICE);
	if (!send->data) {
		kfree(send);
		return NULL;
	}
	send->wr.sg_list = &send->sge;
	send->wr.num_sge = 1;

	spin_lock(&link->lock);
	WRITE_ONCE(link->nr_sends, link->nr_sends + 1);
	spin_unlock(&link->lock);
	return send;
}

void rpcrdma_send_put(struct rpcrdma_link *link, struct rpcrdma_send *send)
{
	spin_lock(&link->lock);
	list_add(&send->op.node, &link->idle_sends);
	spin_unlock(&link->lock);
}

static void rpcrdma_buffer_on_sent(struct rpcrdma_link *link, struct rpcrdma_op *op, bool ok)
{
	rpcrdma_send_put(link, container_of(op, struct rpcrdma_send, op));
}

/**
 * rpcrdma_send_get() - take a Send that is set up to go alone, unsignalled
 * @link: entered
 *
 * The caller may put work requests before it, through op.first, and may replace
 * op.done with a function that ends in rpcrdma_send_put().
 *
 * Context: may sleep.
 * Return: the Send, or NULL if memory is short.
 */
struct rpcrdma_send *rpcrdma_send_get(struct rpcrdma_link *link)
{
	struct rpcrdma_send *send;

	spin_lock(&link->lock);
	send = list_first_entry_or_null(&link->idle_sends, struct rpcrdma_send, op.node);
	if (send)
		list_del(&send->op.node);
	spin_unlock(&link->lock);

	if (!send)
		send = rpcrdma_send_alloc(link);
	if (!send) {
		/* A completion will bring the unsignalled Sends back. */
		if (READ_ONCE(link->nr_sends))
			rpcrdma_watch_probe(link);
		return NULL;
	}
	ib_dma_sync_single_for_cpu(link->device, send->sge.addr, send->sge.length,
				   DMA_TO_DEVICE);
	send->wr.opcode = IB_WR_SEND;
	send->op.first = &send->wr;
	send->op.done = rpcrdma_buffer_on_sent;
	/* With no probe to bring them back, each must complete by itself. */
	send->op.signalled = link->no_probes;
	return send;
}

/* Send the first @size bytes of the buffer.  Returns the send queue's ticket. */
u64 rpcrdma_send_submit(struct rpcrdma_link *link, struct rpcrdma_send *send, u32 size)
{
	/*
	 * siw lends the pages of a long unsignalled Send to TCP, unless they are
	 * slab memory, and TCP may still read them when we reuse the buffer.
	 */
	if (size >= PAGE_SIZE && link->offered.send_size > KMALLOC_MAX_CACHE_SIZE)
		send->op.signalled = true;

	send->sge.length = size;
	ib_dma_sync_single_for_device(link->device, send->sge.addr, size, DMA_TO_DEVICE);
	return rpcrdma_sq_submit(link, &send->op);
}

/* Refuse the message @hdr.  A refusal that cannot be sent ends the link. */
void rpcrdma_send_error(struct rpcrdma_link *link, const struct rpcrdma_header *hdr,
			u32 credits, enum rpcrdma_error error)
{
	struct rpcrdma_send *send = rpcrdma_send_get(link);
	u32 size;

	if (!send) {
		rpcrdma_link_drop(link, RDMA_REASON_NO_MEMORY, -ENOMEM);
		return;
	}
	size = rpcrdma_encode_error(send->data, hdr->xid, hdr->version, credits, error);
	rpcrdma_send_submit(link, send, size);
}

/* Send an RPC message with no chunks.  Returns 0, -EMSGSIZE or -ENOBUFS. */
int rpcrdma_send_plain(struct rpcrdma_link *link, __be32 xid, u32 credits,
		       const struct xdr_buf *body)
{
	struct rpcrdma_send *send;
	u32 size;

	if (body->len > link->agreed.send_size - RPCRDMA_PLAIN_HEADER)
		return -EMSGSIZE;
	send = rpcrdma_send_get(link);
	if (!send)
		return -ENOBUFS;
	size = rpcrdma_encode_plain(send->data, xid, credits);
	if (read_bytes_from_xdr_buf(body, 0, send->data + size, body->len)) {
		rpcrdma_send_put(link, send);
		return -EMSGSIZE;
	}
	rpcrdma_send_submit(link, send, size + body->len);
	return 0;
}

/* For the teardown, when the QP is gone and every Send is back. */
void rpcrdma_buffers_free(struct rpcrdma_link *link)
{
	struct rpcrdma_recv *recv, *next_recv;
	struct rpcrdma_send *send, *next_send;

	list_for_each_entry_safe(recv, next_recv, &link->recvs, link_node) {
		ib_dma_unmap_single(link->device, recv->sge.addr,
				    link->offered.recv_size, DMA_FROM_DEVICE);
		rpcrdma_buffer_release(recv->data, link->offered.recv_size);
		kfree(recv);
	}
	list_for_each_entry_safe(send, next_send, &link->idle_sends, op.node) {
		ib_dma_unmap_single(link->device, send->sge.addr,
				    link->offered.send_size, DMA_TO_DEVICE);
		rpcrdma_buffer_release(send->data, link->offered.send_size);
		kfree(send);
	}
}
