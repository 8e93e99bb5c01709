// SPDX-License-Identifier: GPL-2.0-only
/* Sending a call.  That runs under XPRT_LOCKED, perhaps on behalf of another task. */
#include <linux/sunrpc/auth.h>

#include "../common/span.h"
#include "client.h"
#include "plan.h"

/* GSS integrity and privacy cover the whole message, so none of it may be moved. */
static struct rpcrdma_shape rpcrdma_shape_of(const struct rpc_rqst *rqst, const struct xdr_buf *buf,
					     u32 size, unsigned int placeable)
{
	bool wrapped = test_bit(RPCAUTH_AUTH_DATATOUCH, &rqst->rq_cred->cr_auth->au_flags);

	return (struct rpcrdma_shape){
		.size = size,
		.data = !wrapped && (buf->flags & placeable) ? buf->page_len : 0,
	};
}

/* The upper layer leaves these pages for us to allocate, and frees them itself. */
static int rpcrdma_fill_sparse_pages(struct xdr_buf *buf)
{
	u32 count = DIV_ROUND_UP(buf->page_base + buf->page_len, PAGE_SIZE);

	for (u32 i = 0; i < count; i++) {
		if (!buf->pages[i])
			buf->pages[i] = alloc_page(rpc_task_gfp_mask());
		if (!buf->pages[i])
			return -ENOBUFS;
	}
	return 0;
}

static int rpcrdma_offer_result(struct rpcrdma_client_link *cl, struct rpcrdma_call *call)
{
	struct xdr_buf *buf = &call->rqst.rq_rcv_buf;
	struct rpcrdma_shape shape =
		rpcrdma_shape_of(&call->rqst, buf, rpcrdma_xdr_size(buf), XDRBUF_READ);
	struct rpcrdma_offer *offer = &call->offer;

	if ((buf->flags & XDRBUF_SPARSE_PAGES) && rpcrdma_fill_sparse_pages(buf))
		return -ENOBUFS;

	switch (rpcrdma_plan_reply(shape, cl->link.agreed.recv_size)) {
	case RPCRDMA_DATA_CHUNK:
		/* A server from before RFC 8166 writes the padding; the tail has room. */
		if (!cl->link.agreed.stated && !READ_ONCE(rpcrdma_client_settings.omit_padding))
			shape.data = xdr_align_size(shape.data);
		return rpcrdma_mrs_expose(cl, call, &offer->result, buf->head->iov_len, shape.data);
	case RPCRDMA_WHOLE_CHUNK:
		offer->whole_reply = true;
		return rpcrdma_mrs_expose(cl, call, &offer->result, 0, shape.size);
	default:
		return 0;
	}
}

/* Returns, in @gap, the bytes from the offer's position on that are not sent inline. */
static int rpcrdma_offer_read(struct rpcrdma_client_link *cl, struct rpcrdma_call *call, u32 *gap)
{
	const struct xdr_buf *buf = &call->rqst.rq_snd_buf;
	struct rpcrdma_shape shape = rpcrdma_shape_of(&call->rqst, buf, buf->len, XDRBUF_WRITE);
	struct rpcrdma_offer *offer = &call->offer;

	switch (rpcrdma_plan_call(shape, cl->link.agreed.send_size, offer->result.nr_segments,
				  offer->whole_reply)) {
	case RPCRDMA_DATA_CHUNK:
		offer->position = buf->head->iov_len;
		*gap = min_t(u32, xdr_align_size(shape.data), shape.size - offer->position);
		return rpcrdma_mrs_expose(cl, call, &offer->read, offer->position, shape.data);
	case RPCRDMA_WHOLE_CHUNK:
		*gap = shape.size;
		return rpcrdma_mrs_expose(cl, call, &offer->read, 0, shape.size);
	default:
		offer->position = shape.size;
		*gap = 0;
		return 0;
	}
}

static void rpcrdma_count_offer(struct rpcrdma_stats *stats, const struct rpcrdma_offer *offer)
{
	stats->read_segments += offer->read.nr_segments;
	if (offer->whole_reply)
		stats->reply_segments += offer->result.nr_segments;
	else
		stats->write_segments += offer->result.nr_segments;
	if (!offer->position)
		stats->whole_calls++;
}

/* Expose the chunks and write the message to @out.  Returns its size or an errno. */
static int rpcrdma_call_marshal(struct rpcrdma_client_link *cl, struct rpcrdma_call *call,
				void *out)
{
	const struct xdr_buf *buf = &call->rqst.rq_snd_buf;
	struct rpcrdma_offer *offer = &call->offer;
	u32 size, gap, after;
	int err;

	offer->position = 0;
	offer->whole_reply = false;
	offer->read.nr_segments = 0;
	offer->result.nr_segments = 0;
	err = rpcrdma_offer_result(cl, call);
	if (!err)
		err = rpcrdma_offer_read(cl, call, &gap);
	if (err)
		return err;

	size = rpcrdma_encode_call(out, call->rqst.rq_xid, cl->max_credits, offer);
	after = buf->len - offer->position - gap;
	if (read_bytes_from_xdr_buf(buf, 0, out + size, offer->position))
		return -EIO;
	size += offer->position;
	if (after && read_bytes_from_xdr_buf(buf, offer->position + gap, out + size, after))
		return -EIO;

	rpcrdma_count_offer(&cl->client->stats, offer);
	cl->client->stats.call_bytes_copied += offer->position + after;
	return size + after;
}

static __be32 rpcrdma_take_xid(struct rpc_xprt *xprt)
{
	guard(spinlock)(&xprt->reserve_lock);
	return (__force __be32)xprt->xid++;
}

static int rpcrdma_send_opening(struct rpcrdma_client_link *cl, const struct rpc_rqst *rqst)
{
	const struct rpc_clnt *program = rqst->rq_task->tk_client;
	/* The zeroes are procedure 0, with no credential and no verifier. */
	__be32 null_call[10] = {
		rpcrdma_take_xid(rqst->rq_xprt), rpc_call, cpu_to_be32(RPC_VERSION),
		cpu_to_be32(program->cl_prog), cpu_to_be32(program->cl_vers),
	};
	struct xdr_buf body = {
		.head = { { null_call, sizeof(null_call) } },
		.len = sizeof(null_call),
	};
	int err;

	/* The reply can come at once. */
	scoped_guard(spinlock, &cl->client->lock) {
		cl->opening = RPCRDMA_OPENING_SENT;
		cl->opening_xid = null_call[0];
		cl->opening_deadline = jiffies + rqst->rq_timeout;
	}
	err = rpcrdma_send_plain(&cl->link, null_call[0], cl->max_credits, &body);
	if (err) {
		guard(spinlock)(&cl->client->lock);
		cl->opening = RPCRDMA_OPENING_DUE;
	}
	rpcrdma_watch_start(&cl->link, RPCRDMA_CLIENT_TICK);
	return err;
}

/*
 * A new link has one credit until its first reply, and a server ignores a resent
 * call whose first copy it is still running.  Such a call would hold up all the
 * others, so the one credit goes to a NULL call, which is always answered.
 */
static int rpcrdma_open_link(struct rpcrdma_client_link *cl, const struct rpc_rqst *rqst)
{
	if (READ_ONCE(cl->opening) == RPCRDMA_OPENING_DUE && rpcrdma_send_opening(cl, rqst))
		return -ENOBUFS;

	guard(spinlock)(&cl->client->lock);
	if (cl->opening == RPCRDMA_OPEN)
		return 0;
	xprt_wait_for_buffer_space(rqst->rq_xprt);
	return -EAGAIN;
}

/*
 * sunrpc's window counts the RPCs that are alive, but the server also holds a
 * credit for each that was abandoned, and a new link starts with one for all.
 */
static int rpcrdma_check_credit(struct rpcrdma_client_link *cl, struct rpc_rqst *rqst)
{
	if (!xprt_request_get_cong(rqst->rq_xprt, rqst))
		return -EBADSLT;

	guard(spinlock)(&cl->client->lock);
	if (cl->in_flight < cl->credits && !cl->draining)
		return 0;
	if (list_empty(&cl->calls) && !cl->draining) {
		rpcrdma_link_drop(&cl->link, RDMA_REASON_RPC_ABANDONED, 0);
		return -ENOTCONN;
	}
	xprt_wait_for_buffer_space(rqst->rq_xprt);
	return -EAGAIN;
}

/* No reply will bring the credit back, so the link ends once the call has left. */
static void rpcrdma_on_one_way_sent(struct rpcrdma_link *link, struct rpcrdma_op *op, bool ok)
{
	rpcrdma_send_put(link, container_of(op, struct rpcrdma_send, op));
	rpcrdma_link_drop(link, RDMA_REASON_RPC_ONE_WAY, 0);
}

/* Make the call's task exit with EIO at its next step, whatever that is. */
void rpcrdma_call_fail(struct rpcrdma_call *call)
{
	cmpxchg(&call->rqst.rq_task->tk_rpc_status, 0, -EIO);
}

static int rpcrdma_give_up_marshal(struct rpcrdma_client_link *cl, struct rpcrdma_call *call,
				   int err)
{
	cl->client->stats.failed_marshals++;
	rpcrdma_mrs_release(cl, call);
	if (err == -ENOBUFS)
		return err;

	/* An errno from here would fail whichever task happens to be sending. */
	rpcrdma_link_report(&cl->link, RDMA_REASON_RPC_TOO_LARGE, err, "A call was not sent");
	rpcrdma_call_fail(call);
	return 0;
}

static int rpcrdma_send_call(struct rpcrdma_client_link *cl, struct rpcrdma_call *call)
{
	struct rpcrdma_client *client = cl->client;
	struct rpcrdma_link *link = &cl->link;
	struct rpc_rqst *rqst = &call->rqst;
	bool waits = unlikely(call->pinned) && rpcrdma_call_must_wait(cl, call);
	struct rpcrdma_send *send;
	int size, err;

	/* The server may still use the first copy's credit and chunks. */
	if ((rqst->rq_connect_cookie == client->xprt.connect_cookie && !waits) ||
	    READ_ONCE(call->link)) {
		rpcrdma_link_drop(link, RDMA_REASON_RPC_RESEND, 0);
		return -ENOTCONN;
	}
	err = unlikely(READ_ONCE(cl->opening) != RPCRDMA_OPEN) ? rpcrdma_open_link(cl, rqst) : 0;
	if (!err && waits)
		return rpcrdma_call_park(cl, call);
	if (!err)
		err = rpcrdma_check_credit(cl, rqst);
	if (err)
		return err;

	send = rpcrdma_send_get(link);
	if (!send) {
		client->stats.no_send_buffer++;
		return -ENOBUFS;
	}
	size = rpcrdma_call_marshal(cl, call, send->data);
	if (size < 0) {
		rpcrdma_send_put(link, send);
		return rpcrdma_give_up_marshal(cl, call, size);
	}
	send->op.first = rpcrdma_mrs_register(call, &send->wr);
	if (!rpc_reply_expected(rqst->rq_task)) {
		send->op.signalled = true;
		send->op.done = rpcrdma_on_one_way_sent;
	}
	rqst->rq_xtime = ktime_get();
	rqst->rq_xmit_bytes_sent += rqst->rq_snd_buf.len;
	rdma_mpath_count(&cl->mpath, &cl->mpath.sent, rqst->rq_snd_buf.len);

	spin_lock(&client->lock);
	WRITE_ONCE(call->link, cl);
	call->reply = (struct rpcrdma_reply){};
	list_add_tail(&call->node, &cl->calls);
	cl->in_flight++;
	call->ticket = rpcrdma_send_submit(link, send, size);
	spin_unlock(&client->lock);

	rpcrdma_watch_start(link, RPCRDMA_CLIENT_TICK);
	return 0;
}

int rpcrdma_send_request(struct rpc_rqst *rqst)
{
	/* Pairs with rpcrdma_connector_adopt(). */
	struct rpcrdma_client_link *cl = smp_load_acquire(&to_client(rqst->rq_xprt)->link);
	int err = -ENOTCONN;

	if (!cl)
		return err;
	if (rpcrdma_link_enter(&cl->link)) {
		err = rqst->rq_buffer ? rpcrdma_send_call(cl, to_call(rqst)) :
					rpcrdma_callback_reply(cl, rqst);
		rpcrdma_link_leave(&cl->link);
	}
	/* Tasks would spin here until the teardown told sunrpc. */
	if (err == -ENOTCONN)
		xprt_force_disconnect(rqst->rq_xprt);
	return err;
}
