// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sending a reply.  Results go to the call's Write chunks.  The rest goes inline
 * if it fits, and to the Reply chunk if not.  The Writes and the Send are one
 * chain, and the thread is free as soon as that is submitted.
 */
#include "server.h"

/**
 * struct plan - how one reply travels
 * @usage: the bytes for each chunk
 * @placed: the bytes for all the Write chunks
 * @rest: the runs of the reply between its results
 * @nr_rest: how many runs
 * @rest_size: their total length
 */
struct plan {
	struct rpcrdma_usage usage;
	u32 placed;
	struct rpcrdma_range rest[RPCRDMA_MAX_CHUNKS + 1];
	u32 nr_rest;
	u32 rest_size;
};

/* The upper layer marks each result that may be placed; each takes the next chunk. */
int rpcrdma_result_payload(struct svc_rqst *rqstp, unsigned int offset, unsigned int size)
{
	struct rpcrdma_request *request = rqstp->rq_xprt_ctxt;
	const struct rpcrdma_chunk *chunk;

	if (!request || request->nr_results == request->hdr.nr_writes)
		return 0;
	chunk = &request->hdr.writes[request->nr_results];
	/* An empty chunk asks for this result inline. */
	if (!chunk->nr_segments)
		size = 0;
	if (size > chunk->length)
		return -E2BIG;
	request->results[request->nr_results++] = (struct rpcrdma_range){ offset, size };
	return 0;
}

static bool rpcrdma_follows_own_length(const struct xdr_buf *buf, struct rpcrdma_range result)
{
	u32 word;

	return result.offset >= XDR_UNIT && result.offset <= buf->len &&
	       xdr_align_size(result.size) <= buf->len - result.offset &&
	       !xdr_decode_word(buf, result.offset - XDR_UNIT, &word) && word == result.size;
}

/*
 * A result may since have been cut from the reply, or encrypted, and then it is
 * not placed.  NFSv4 READLINK marks its length word in place of its text.
 */
static bool rpcrdma_locate_result(const struct xdr_buf *buf, struct rpcrdma_range *result)
{
	if (rpcrdma_follows_own_length(buf, *result))
		return true;
	result->offset += XDR_UNIT;
	return rpcrdma_follows_own_length(buf, *result);
}

static void rpcrdma_svc_reply_keep(struct plan *plan, u32 from, u32 to)
{
	if (from == to)
		return;
	plan->rest[plan->nr_rest++] = (struct rpcrdma_range){ from, to - from };
	plan->rest_size += to - from;
}

/* Returns false if the reply fits nowhere. */
static bool rpcrdma_make_plan(struct plan *plan, struct rpcrdma_request *request,
			      const struct xdr_buf *buf, u32 send_size)
{
	const struct rpcrdma_header *call = &request->hdr;
	u32 header_size = rpcrdma_reply_header_size(call);
	u32 done = 0;

	for (u32 i = 0; i < request->nr_results; i++) {
		struct rpcrdma_range *result = &request->results[i];

		if (!result->size || !rpcrdma_locate_result(buf, result) || result->offset < done)
			continue;
		rpcrdma_svc_reply_keep(plan, done, result->offset);
		plan->usage.writes[i] = result->size;
		plan->placed += result->size;
		/* The padding goes nowhere. */
		done = result->offset + xdr_align_size(result->size);
	}
	rpcrdma_svc_reply_keep(plan, done, buf->len);

	if (header_size + plan->rest_size <= send_size)
		return true;
	plan->usage.reply = plan->rest_size;
	return header_size <= send_size && plan->rest_size <= call->reply.length;
}

/* Spread @ranges of @buf over the segments of @chunk, which has room for them. */
static void rpcrdma_fill_chunk(struct rpcrdma_transfer *transfer, const struct rpcrdma_header *call,
			       const struct rpcrdma_chunk *chunk, const struct xdr_buf *buf,
			       const struct rpcrdma_range *ranges, u32 nr_ranges)
{
	struct rpcrdma_segment room = {};
	u32 next_segment = 0;

	for (u32 i = 0; i < nr_ranges; i++) {
		struct rpcrdma_range left = ranges[i];

		while (left.size) {
			struct rpcrdma_segment part;

			while (!room.length)
				room = rpcrdma_chunk_segment(call, chunk, next_segment++);
			part = room;
			part.length = min(room.length, left.size);
			rpcrdma_transfer_add(transfer, buf, left.offset, part);
			room.offset += part.length;
			room.length -= part.length;
			left.offset += part.length;
			left.size -= part.length;
		}
	}
}

static struct rpcrdma_transfer *rpcrdma_prepare_writes(const struct rpcrdma_link *link,
						       const struct plan *plan,
						       const struct rpcrdma_request *request,
						       const struct xdr_buf *buf)
{
	const struct rpcrdma_header *call = &request->hdr;
	u32 runs = plan->usage.reply ? call->reply.nr_segments + plan->nr_rest : 0;
	struct rpcrdma_transfer *transfer;

	for (u32 i = 0; i < request->nr_results; i++)
		runs += call->writes[i].nr_segments;
	transfer = rpcrdma_transfer_create(link, DMA_TO_DEVICE, plan->placed + plan->usage.reply,
					   runs);
	if (!transfer)
		return NULL;

	for (u32 i = 0; i < request->nr_results; i++)
		if (plan->usage.writes[i])
			rpcrdma_fill_chunk(transfer, call, &call->writes[i], buf,
					   &request->results[i], 1);
	if (plan->usage.reply)
		rpcrdma_fill_chunk(transfer, call, &call->reply, buf, plan->rest, plan->nr_rest);
	return transfer;
}

static void rpcrdma_svc_reply_on_written(struct rpcrdma_link *link, struct rpcrdma_op *op, bool ok)
{
	struct rpcrdma_send *send = container_of(op, struct rpcrdma_send, op);

	rpcrdma_transfer_free(link, send->context);
	rpcrdma_send_put(link, send);
}

static int rpcrdma_chain_writes(struct rpcrdma_link *link, struct rpcrdma_send *send,
				struct rpcrdma_transfer *transfer)
{
	struct ib_send_wr *first;

	if (!transfer)
		return -ENOMEM;
	first = rpcrdma_transfer_map(link, transfer, &send->wr);
	if (IS_ERR(first)) {
		rpcrdma_transfer_free(link, transfer);
		return PTR_ERR(first);
	}
	send->context = transfer;
	send->op.first = first;
	send->op.done = rpcrdma_svc_reply_on_written;
	send->op.signalled = rpcrdma_transfer_holds_pages(transfer);
	return 0;
}

/* Returns whether the reply still refers to the thread's pages, or an errno. */
static int rpcrdma_send_with_chunks(struct rpcrdma_conn *conn, struct rpcrdma_request *request,
				    const struct xdr_buf *buf)
{
	const struct rpcrdma_header *call = &request->hdr;
	struct rpcrdma_link *link = &conn->link;
	struct rpcrdma_send *send;
	struct plan plan = {};
	bool holds_pages;
	u32 size;

	if (!rpcrdma_make_plan(&plan, request, buf, link->agreed.send_size))
		return -EMSGSIZE;
	send = rpcrdma_send_get(link);
	if (!send)
		return -ENOBUFS;
	if (plan.placed || plan.usage.reply) {
		int err = rpcrdma_chain_writes(link, send,
					       rpcrdma_prepare_writes(link, &plan, request, buf));

		if (err) {
			rpcrdma_send_put(link, send);
			return err;
		}
	}

	size = rpcrdma_encode_reply(send->data, call, conn->credits, &plan.usage);
	for (u32 i = 0; !plan.usage.reply && i < plan.nr_rest; i++) {
		read_bytes_from_xdr_buf(buf, plan.rest[i].offset, send->data + size,
					plan.rest[i].size);
		size += plan.rest[i].size;
	}
	if (link->agreed.remote_invalidation &&
	    rpcrdma_sole_handle(call, &send->wr.ex.invalidate_rkey))
		send->wr.opcode = IB_WR_SEND_WITH_INV;

	holds_pages = send->op.signalled;
	rpcrdma_send_submit(link, send, size);
	return holds_pages;
}

/* Kept out of line for the sake of the stack. */
static noinline void rpcrdma_refuse_oversize(struct rpcrdma_conn *conn, __be32 xid)
{
	struct rpcrdma_header call = { .xid = xid, .version = RPCRDMA_VERSION };

	rpcrdma_conn_refuse(conn, &call, RDMA_REASON_RPC_TOO_LARGE,
			    "A reply fitted neither inline nor in the client's chunks");
}

int rpcrdma_sendto(struct svc_rqst *rqstp)
{
	struct rpcrdma_conn *conn = to_conn(rqstp->rq_xprt);
	struct rpcrdma_link *link = &conn->link;
	int ret;

	if (!rpcrdma_link_enter(link))
		return -ENOTCONN;
	if (rqstp->rq_xprt_ctxt)
		ret = rpcrdma_send_with_chunks(conn, rqstp->rq_xprt_ctxt, &rqstp->rq_res);
	else
		ret = rpcrdma_send_plain(link, rqstp->rq_xid, conn->credits, &rqstp->rq_res);

	if (ret == -EMSGSIZE)
		rpcrdma_refuse_oversize(conn, rqstp->rq_xid);
	else if (ret < 0)
		rpcrdma_link_drop(link, RDMA_REASON_NO_MEMORY, ret);
	else
		rpcrdma_pages_replace(rqstp, !ret);

	if (rpcrdma_sq_is_full(&link->sq))
		rpcrdma_count(RPCRDMA_COUNT_SQ_FULL, 1);
	rpcrdma_link_leave(link);
	return min(ret, 0);
}
