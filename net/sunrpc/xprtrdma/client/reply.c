// SPDX-License-Identifier: GPL-2.0-only
/*
 * Receiving a reply, in the CQ's worker.  It is checked against its call, the
 * call's MRs are invalidated, and only then is the RPC completed.  The request
 * is pinned all that time, so that its task cannot end.
 */
#include "../common/span.h"
#include "client.h"

/* Move the end of the head to @size bytes.  The tail follows it in one buffer. */
static void rpcrdma_move_head_end(struct xdr_buf *buf, u32 size)
{
	u32 room = buf->head->iov_len + buf->tail->iov_len;

	buf->head->iov_len = size;
	buf->tail->iov_base = buf->head->iov_base + size;
	buf->tail->iov_len = room - size;
}

/*
 * Where in the body the placed data belongs.  The upper layer's head is only an
 * estimate, and sunrpc would shift the data if it were wrong.  But XDR puts a
 * length just before the data, so a body that ends with that length ends there.
 */
static u32 rpcrdma_data_position(const struct xdr_buf *buf, const struct rpcrdma_reply *reply)
{
	u32 size = round_down(reply->body_size, XDR_UNIT);
	u32 last_word = be32_to_cpup(reply->body + size - XDR_UNIT);

	if (xdr_align_size(last_word) == xdr_align_size(reply->written) &&
	    size + XDR_UNIT <= buf->head->iov_len + buf->tail->iov_len)
		return size;
	return min_t(u32, size, buf->head->iov_len);
}

/* Like the socket transports, cut short what the buffer cannot hold. */
static u32 rpcrdma_copy_in(struct xdr_buf *buf, u32 offset, const void *from, u32 size)
{
	u32 room = rpcrdma_xdr_size(buf);

	offset = min(offset, room);
	size = min(size, room - offset);
	if (size)
		write_bytes_to_xdr_buf(buf, offset, (void *)from, size);
	return offset + size;
}

/* Put the inline part around what the server wrote; return the reply's length. */
static u32 rpcrdma_reply_assemble(struct rpc_rqst *rqst, const struct rpcrdma_reply *reply)
{
	struct xdr_buf *buf = &rqst->rq_rcv_buf;
	u32 position;

	if (reply->type == RPCRDMA_NOMSG)
		return reply->written;
	if (!reply->written)
		return rpcrdma_copy_in(buf, 0, reply->body, reply->body_size);

	position = rpcrdma_data_position(buf, reply);
	/* sunrpc insists that its two copies stay alike. */
	rpcrdma_move_head_end(buf, position);
	rpcrdma_move_head_end(&rqst->rq_private_buf, position);
	rpcrdma_copy_in(buf, 0, reply->body, position);
	return rpcrdma_copy_in(buf, position + xdr_align_size(reply->written),
			       reply->body + position, reply->body_size - position);
}

static bool rpcrdma_has_own_xid(const struct rpc_rqst *rqst)
{
	return *(const __be32 *)rqst->rq_rcv_buf.head->iov_base == rqst->rq_xid;
}

/**
 * rpcrdma_reply_deliver() - complete the RPC of a call that has been answered
 * @cl: entered, or being torn down
 * @call: pinned, with MRs that are invalid or have lost their QP
 */
void rpcrdma_reply_deliver(struct rpcrdma_client_link *cl, struct rpcrdma_call *call)
{
	struct rpcrdma_client *client = cl->client;
	struct rpc_xprt *xprt = &client->xprt;
	struct rpc_rqst *rqst = &call->rqst;
	bool complete = true;
	u32 size = 0;

	rpcrdma_mrs_release(cl, call);
	if (call->reply.type == RPCRDMA_ERROR) {
		rpcrdma_call_fail(call);
	} else {
		size = rpcrdma_reply_assemble(rqst, &call->reply);
		rdma_mpath_count(&cl->mpath, &cl->mpath.received, size);
		client->stats.bytes_placed += call->reply.written;
		client->stats.reply_bytes_copied += call->reply.body_size;
		/* The chunks are spent, so only a new link can carry the call again. */
		complete = rpcrdma_has_own_xid(rqst);
		if (!complete) {
			client->stats.bad_replies++;
			rpcrdma_link_drop(&cl->link, RDMA_REASON_RPC_BAD_MESSAGE, 0);
		}
	}
	if (!rpcrdma_link_is_down(&cl->link))
		rpcrdma_recv_post(&cl->link, call->reply.recv);

	spin_lock(&client->lock);
	if (cl->in_flight)
		cl->in_flight--;
	rpcrdma_call_detach(call);
	/* The outage may have been logged by an earlier try of the same mount. */
	if (unlikely(!cl->answered || client->outage.down) && !rpcrdma_link_is_down(&cl->link)) {
		struct rdma_flight flight = rpcrdma_link_flight(&cl->link);

		rdma_flight_recover(&flight);
		flight = rpcrdma_outage_flight(cl);
		rdma_outage_end(&client->outage, &flight);
	}
	cl->answered |= complete;
	spin_unlock(&client->lock);

	spin_lock(&xprt->queue_lock);
	if (complete)
		xprt_complete_rqst(rqst->rq_task, size);
	xprt_unpin_rqst(rqst);
	spin_unlock(&xprt->queue_lock);
	xprt_write_space(xprt);
}

/* If the link failed instead, its teardown delivers once the QP is gone. */
static void rpcrdma_reply_on_invalidated(struct rpcrdma_link *link, struct rpcrdma_op *op, bool ok)
{
	if (ok)
		rpcrdma_reply_deliver(to_client_link(link),
				      container_of(op, struct rpcrdma_call, invalidation));
}

/* Use no more credits than we have receives for. */
static void rpcrdma_take_grant(struct rpcrdma_client_link *cl, u32 grant)
{
	struct rpc_xprt *xprt = &cl->client->xprt;
	struct rpcrdma_link *link = &cl->link;

	grant = clamp(grant, 1u, cl->max_credits);
	if (likely(grant == cl->credits))
		return;
	if (rpcrdma_recvs_grow(link, grant + RPCRDMA_CLIENT_EXTRA_RECVS))
		grant = link->nr_recvs - RPCRDMA_CLIENT_EXTRA_RECVS;

	scoped_guard(spinlock, &cl->client->lock)
		cl->credits = grant;
	scoped_guard(spinlock, &xprt->transport_lock)
		xprt->cwnd = (unsigned long)grant << RPC_CWNDSHIFT;
}

/* RFC 8166 has a requester drop these silently; the call will time out. */
static void rpcrdma_reply_discard(struct rpcrdma_client_link *cl, enum rdma_reason reason,
				  const char *what)
{
	cl->client->stats.bad_replies++;
	rpcrdma_link_report(&cl->link, reason, 0, what);
}

/* Tie the reply to @call if the call is waiting for just such a one. */
static bool rpcrdma_accept_reply(struct rpcrdma_client_link *cl, struct rpcrdma_call *call,
				 const struct rpcrdma_header *hdr, struct rpcrdma_recv *recv)
{
	u32 written = 0;

	guard(spinlock)(&cl->client->lock);
	if (call->link != cl || call->reply.recv ||
	    !rpcrdma_sq_was_posted(&cl->link.sq, call->ticket))
		return false;
	if (hdr->type != RPCRDMA_ERROR && !rpcrdma_reply_fits_offer(hdr, &call->offer, &written))
		return false;

	call->reply = (struct rpcrdma_reply){
		.recv = recv,
		.body = rpcrdma_body(hdr),
		.body_size = hdr->body_size,
		.written = written,
		.type = hdr->type,
		.invalidated_key = recv->invalidated_key,
		.invalidated = recv->invalidated,
	};
	return true;
}

/* Returns whether @hdr answers the NULL call that opened the link. */
static bool rpcrdma_finish_opening(struct rpcrdma_client_link *cl, const struct rpcrdma_header *hdr)
{
	scoped_guard(spinlock, &cl->client->lock) {
		if (cl->opening != RPCRDMA_OPENING_SENT || hdr->xid != cl->opening_xid)
			return false;
	}
	rpcrdma_take_grant(cl, hdr->credits);
	scoped_guard(spinlock, &cl->client->lock)
		cl->opening = RPCRDMA_OPEN;
	xprt_write_space(&cl->client->xprt);
	return true;
}

/* Returns whether a call has taken over @recv. */
static bool rpcrdma_handle_reply(struct rpcrdma_client_link *cl, const struct rpcrdma_header *hdr,
				 struct rpcrdma_recv *recv)
{
	struct rpc_xprt *xprt = &cl->client->xprt;
	struct rpcrdma_call *call;
	struct rpc_rqst *rqst;

	if (unlikely(!cl->answered) && rpcrdma_finish_opening(cl, hdr))
		return false;

	spin_lock(&xprt->queue_lock);
	rqst = xprt_lookup_rqst(xprt, hdr->xid);
	if (rqst)
		xprt_pin_rqst(rqst);
	spin_unlock(&xprt->queue_lock);
	if (!rqst) {
		rdma_flight_count(cl->link.net, RDMA_REASON_RPC_UNKNOWN_XID);
		rpcrdma_late_reply(cl, hdr->xid, recv);
		xprt_write_space(xprt);
		return false;
	}

	call = to_call(rqst);
	if (!rpcrdma_accept_reply(cl, call, hdr, recv)) {
		scoped_guard(spinlock, &xprt->queue_lock)
			xprt_unpin_rqst(rqst);
		rpcrdma_reply_discard(cl, RDMA_REASON_RPC_BAD_MESSAGE,
				      "A reply did not match its call");
		return false;
	}
	if (hdr->type == RPCRDMA_ERROR) {
		cl->client->stats.bad_replies++;
		rpcrdma_link_report(&cl->link, RDMA_REASON_RPC_REFUSED, hdr->error,
				    "The RPC fails with EIO");
	}
	rpcrdma_take_grant(cl, hdr->credits);

	call->invalidation.first = rpcrdma_mrs_invalidate(cl->client, call);
	if (!call->invalidation.first) {
		rpcrdma_reply_deliver(cl, call);
		return true;
	}
	call->invalidation.done = rpcrdma_reply_on_invalidated;
	call->invalidation.signalled = true;
	rpcrdma_sq_submit(&cl->link, &call->invalidation);
	return true;
}

/* Returns whether a call has taken over @recv. */
static bool rpcrdma_reply_handle_message(struct rpcrdma_client_link *cl, struct rpcrdma_recv *recv)
{
	struct rpcrdma_header hdr;

	switch (rpcrdma_decode(&hdr, recv->data, recv->size)) {
	case RPCRDMA_VALID:
		break;
	case RPCRDMA_BAD_VERSION:
		rpcrdma_reply_discard(cl, RDMA_REASON_RPC_BAD_VERSION, "A reply was dropped");
		return false;
	default:
		rpcrdma_reply_discard(cl, RDMA_REASON_RPC_BAD_MESSAGE, "A reply was dropped");
		return false;
	}
	/* Only a call can have a Read list. */
	if (rpcrdma_body_is_call(&hdr) || (hdr.type == RPCRDMA_NOMSG && hdr.nr_reads)) {
		rpcrdma_callback_receive(cl, &hdr);
		return false;
	}
	return rpcrdma_handle_reply(cl, &hdr, recv);
}

void rpcrdma_client_received(struct rpcrdma_link *link, struct rpcrdma_recv *recv)
{
	struct rpcrdma_client_link *cl = to_client_link(link);

	/* Pairs with rpcrdma_connector_adopt().  Nothing before our first call is wanted. */
	if (!smp_load_acquire(&cl->client) || !rpcrdma_reply_handle_message(cl, recv))
		rpcrdma_recv_post(link, recv);
}
