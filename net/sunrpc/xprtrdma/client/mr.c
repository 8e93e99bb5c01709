// SPDX-License-Identifier: GPL-2.0-only
/*
 * Fast registration: exposing parts of an RPC's buffers to the server, and
 * withdrawing them.  MRs belong to a link, are made on demand, and are reused
 * only once they are invalid.  The caller is inside the link or is its teardown.
 */
#include <linux/moduleparam.h>
#include <linux/sched/mm.h>

#include "../common/span.h"
#include "client.h"

/* With fewer, the longest message would not fit the segments of one chunk. */
#define MIN_MR_PAGES DIV_ROUND_UP(RPCRDMA_MAX_DATA_PAGES, RPCRDMA_OFFER_SEGMENTS - 4)

static unsigned int max_mr_pages = RPCRDMA_MAX_DATA_PAGES;
module_param(max_mr_pages, uint, 0644);
MODULE_PARM_DESC(max_mr_pages, "Most pages in one of the client's memory regions");

struct rpcrdma_mr {
	struct list_head node;
	struct ib_mr *mr;
	/* Both can wait in the send queue's backlog, if the call is abandoned there. */
	struct ib_reg_wr register_wr;
	struct ib_send_wr invalidate_wr;
	enum dma_data_direction direction;
	bool holds_pages;
	__be32 retired_xid;
	int nr_sg;
	struct scatterlist sg[];
};

static struct rpcrdma_mr *rpcrdma_mr_alloc(struct rpcrdma_client_link *cl)
{
	unsigned int flags = memalloc_noio_save();
	struct rpcrdma_mr *mr;

	mr = kmalloc(struct_size(mr, sg, cl->mr_pages), GFP_KERNEL | __GFP_NOWARN);
	if (mr) {
		sg_init_table(mr->sg, cl->mr_pages);
		mr->mr = ib_alloc_mr(cl->link.pd, IB_MR_TYPE_MEM_REG, cl->mr_pages);
		if (IS_ERR(mr->mr)) {
			kfree(mr);
			mr = NULL;
		}
	}
	memalloc_noio_restore(flags);
	return mr;
}

int rpcrdma_mrs_init(struct rpcrdma_client_link *cl)
{
	const struct ib_device_attr *limits = &cl->link.device->attrs;

	if (!(limits->device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS) ||
	    limits->max_fast_reg_page_list_len < MIN_MR_PAGES)
		return -EOPNOTSUPP;
	cl->mr_pages = clamp_t(u32, READ_ONCE(max_mr_pages), MIN_MR_PAGES, RPCRDMA_MAX_DATA_PAGES);
	cl->mr_pages = min(cl->mr_pages, rdma_max_region_pages(cl->link.device));

	/* Writeback must go on when memory is short: reserve for one long message. */
	for (u32 i = 0; i < DIV_ROUND_UP(RPCRDMA_MAX_DATA_PAGES, cl->mr_pages) + 2; i++) {
		struct rpcrdma_mr *mr = rpcrdma_mr_alloc(cl);

		if (!mr)
			return -ENOMEM;
		list_add(&mr->node, &cl->idle_mrs);
	}
	return 0;
}

void rpcrdma_mrs_destroy(struct rpcrdma_client_link *cl)
{
	struct rpcrdma_mr *mr, *next;

	list_splice_init(&cl->retired_mrs, &cl->idle_mrs);
	list_for_each_entry_safe(mr, next, &cl->idle_mrs, node) {
		ib_dereg_mr(mr->mr);
		kfree(mr);
	}
}

/* Give @call one more MR, which maps nothing yet. */
static struct rpcrdma_mr *rpcrdma_mr_take(struct rpcrdma_client_link *cl, struct rpcrdma_call *call)
{
	struct rpcrdma_client *client = cl->client;
	struct rpcrdma_mr *mr;

	spin_lock(&client->lock);
	mr = list_first_entry_or_null(&cl->idle_mrs, struct rpcrdma_mr, node);
	if (mr)
		list_del(&mr->node);
	spin_unlock(&client->lock);

	if (!mr) {
		mr = rpcrdma_mr_alloc(cl);
		if (!mr)
			return NULL;
		client->stats.mrs_allocated++;
	}
	mr->nr_sg = 0;
	list_add_tail(&mr->node, &call->mrs);
	return mr;
}

/* The head and the tail may be slab memory, which the RPC keeps to its end. */
static void rpcrdma_hold_pages(struct rpcrdma_mr *mr, void (*get_or_put)(struct page *page))
{
	for (int i = 0; i < mr->nr_sg; i++)
		if (!PageSlab(sg_page(&mr->sg[i])))
			get_or_put(sg_page(&mr->sg[i]));
}

static int rpcrdma_mr_map(struct ib_device *device, struct rpcrdma_mr *mr, int count)
{
	int mapped = ib_dma_map_sg(device, mr->sg, count, mr->direction);

	if (!mapped)
		return -ENOBUFS;
	mr->nr_sg = count;
	if (mr->holds_pages)
		rpcrdma_hold_pages(mr, get_page);
	/* The list fits and has no gaps, but a driver may need memory to note it. */
	if (ib_map_mr_sg(mr->mr, mr->sg, mapped, NULL, PAGE_SIZE) != mapped)
		return -ENOBUFS;

	/* The server has no business knowing our addresses. */
	mr->mr->iova = offset_in_page(mr->mr->iova);
	ib_update_fast_reg_key(mr->mr, ib_inc_rkey(mr->mr->rkey));
	return 0;
}

/**
 * rpcrdma_mrs_expose() - map a range of a call's buffers as the segments of a chunk
 * @cl: the link
 * @call: collects the MRs, even on failure
 * @chunk: the call's Read chunk, for the send buffer, or its result chunk
 * @offset: where the range starts in that buffer
 * @size: its length
 *
 * Return: 0; -ENOBUFS, which is worth another try; or -EMSGSIZE.
 */
int rpcrdma_mrs_expose(struct rpcrdma_client_link *cl, struct rpcrdma_call *call,
		       struct rpcrdma_offered_chunk *chunk, u32 offset, u32 size)
{
	bool outbound = chunk == &call->offer.read;
	const struct xdr_buf *buf = outbound ? &call->rqst.rq_snd_buf : &call->rqst.rq_rcv_buf;

	if (offset + size > rpcrdma_xdr_size(buf))
		return -EMSGSIZE;
	while (size) {
		struct rpcrdma_span span;
		struct rpcrdma_mr *mr;
		int err;

		if (chunk->nr_segments == RPCRDMA_OFFER_SEGMENTS)
			return -EMSGSIZE;
		mr = rpcrdma_mr_take(cl, call);
		if (!mr)
			return -ENOBUFS;
		mr->direction = outbound ? DMA_TO_DEVICE : DMA_FROM_DEVICE;
		/* GSS privacy frees its pages if the call is encoded again, fenced or not. */
		mr->holds_pages = outbound && call->rqst.rq_enc_pages_num;
		span = rpcrdma_span_gather(mr->sg, cl->mr_pages, buf, offset, size,
					   cl->link.may_bounce);
		err = rpcrdma_mr_map(cl->link.device, mr, span.nr_sg);
		if (err)
			return err;

		chunk->segments[chunk->nr_segments++] = (struct rpcrdma_segment){
			.handle = mr->mr->rkey,
			.length = span.size,
			.offset = mr->mr->iova,
		};
		cl->client->stats.bytes_offered += span.size;
		offset += span.size;
		size -= span.size;
	}
	return 0;
}

/* Return a chain that registers the call's MRs and goes on with @then. */
struct ib_send_wr *rpcrdma_mrs_register(struct rpcrdma_call *call, struct ib_send_wr *then)
{
	struct rpcrdma_mr *mr;

	list_for_each_entry(mr, &call->mrs, node) {
		mr->register_wr = (struct ib_reg_wr){
			.wr = { .next = then, .opcode = IB_WR_REG_MR },
			.mr = mr->mr,
			.key = mr->mr->rkey,
			.access = mr->direction == DMA_TO_DEVICE ? IB_ACCESS_REMOTE_READ :
				  IB_ACCESS_REMOTE_WRITE | IB_ACCESS_LOCAL_WRITE,
		};
		then = &mr->register_wr.wr;
	}
	return then;
}

/* Return a chain that invalidates the MRs which the reply did not; NULL if none. */
struct ib_send_wr *rpcrdma_mrs_invalidate(struct rpcrdma_client *client,
					  struct rpcrdma_call *call)
{
	const struct rpcrdma_reply *reply = &call->reply;
	struct ib_send_wr *first = NULL;
	struct rpcrdma_mr *mr;

	list_for_each_entry(mr, &call->mrs, node) {
		if (reply->invalidated && reply->invalidated_key == mr->mr->rkey)
			continue;
		mr->invalidate_wr = (struct ib_send_wr){
			.next = first,
			.opcode = IB_WR_LOCAL_INV,
			.ex.invalidate_rkey = mr->mr->rkey,
		};
		first = &mr->invalidate_wr;
		client->stats.local_invalidations++;
	}
	return first;
}

static void rpcrdma_unmap_to(struct list_head *list, struct rpcrdma_client_link *cl,
			     struct rpcrdma_call *call)
{
	struct rpcrdma_mr *mr;

	list_for_each_entry(mr, &call->mrs, node) {
		if (mr->nr_sg)
			ib_dma_unmap_sg(cl->link.device, mr->sg, mr->nr_sg, mr->direction);
		if (mr->holds_pages)
			rpcrdma_hold_pages(mr, put_page);
		mr->retired_xid = call->rqst.rq_xid;
	}
	spin_lock(&cl->client->lock);
	list_splice_init(&call->mrs, list);
	spin_unlock(&cl->client->lock);
}

/* Unmap MRs that are invalid, were never registered, or have lost their QP. */
void rpcrdma_mrs_release(struct rpcrdma_client_link *cl, struct rpcrdma_call *call)
{
	if (!list_empty(&call->mrs))
		rpcrdma_unmap_to(&cl->idle_mrs, cl, call);
}

/* The same, but a reply may still invalidate them, so no other call may have them yet. */
void rpcrdma_mrs_retire(struct rpcrdma_client_link *cl, struct rpcrdma_call *call)
{
	rpcrdma_unmap_to(&cl->retired_mrs, cl, call);
}

/* That reply has come. */
void rpcrdma_mrs_revive(struct rpcrdma_client_link *cl, __be32 xid)
{
	struct rpcrdma_mr *mr, *next;

	lockdep_assert_held(&cl->client->lock);
	list_for_each_entry_safe(mr, next, &cl->retired_mrs, node)
		if (mr->retired_xid == xid)
			list_move(&mr->node, &cl->idle_mrs);
}
