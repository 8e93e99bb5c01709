// SPDX-License-Identifier: GPL-2.0-only
/*
 * Polling a connection and finding the thread a call.  All of this runs under
 * XPT_BUSY, inside the link.
 *
 * A call is copied out and its receive buffer reposted at once, so credits limit
 * nothing here by themselves.  A client that runs ahead is held back by leaving
 * its messages in their buffers, which starves that client alone.
 */
#include "layout.h"
#include "server.h"

#define POLL_BUDGET 64

/* Returns whether completions may remain that will raise no interrupt. */
static bool rpcrdma_poll_completions(struct rpcrdma_link *link)
{
	return ib_process_cq_direct(link->cq, POLL_BUDGET) >= POLL_BUDGET ||
	       ib_req_notify_cq(link->cq, IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS) > 0;
}

/* Whatever makes this false for a waiting message ends with a completion. */
static bool rpcrdma_may_take_message(struct rpcrdma_conn *conn)
{
	return !list_empty(&conn->arrived) && !conn->stalled &&
	       conn->nr_reading < conn->credits && !rpcrdma_sq_is_full(&conn->link.sq);
}

/* Lay the call out in the thread's own pages, as the socket transports do. */
static void rpcrdma_copy_call(struct svc_rqst *rqstp, const struct rpcrdma_header *hdr)
{
	struct xdr_buf *arg = &rqstp->rq_arg;

	arg->head->iov_len = min_t(u32, hdr->body_size, PAGE_SIZE);
	arg->page_len = hdr->body_size - arg->head->iov_len;
	arg->len = hdr->body_size;
	arg->buflen = hdr->body_size;
	write_bytes_to_xdr_buf(arg, 0, (void *)rpcrdma_body(hdr), hdr->body_size);
	svc_call_takes_pages(rqstp, DIV_ROUND_UP(hdr->body_size, PAGE_SIZE));
}

/* Returns whether the thread now has a call. */
static bool rpcrdma_handle_call(struct rpcrdma_conn *conn, struct svc_rqst *rqstp,
				const struct rpcrdma_header *hdr)
{
	u32 size = rpcrdma_call_size(hdr, rqstp->rq_server->sv_max_mesg);
	struct rpcrdma_request *request = NULL;

	if (!size) {
		rpcrdma_conn_refuse(conn, hdr, RDMA_REASON_RPC_BAD_MESSAGE,
				    "A call was too long, or its chunks did not fit together");
		return false;
	}
	if (rpcrdma_has_chunks(hdr)) {
		request = rpcrdma_request_create(hdr, size);
		if (!request) {
			rpcrdma_link_drop(&conn->link, RDMA_REASON_NO_MEMORY, -ENOMEM);
			return false;
		}
	}
	if (hdr->nr_reads) {
		rpcrdma_request_read(conn, request);
		return false;
	}
	rpcrdma_copy_call(rqstp, hdr);
	rqstp->rq_xprt_ctxt = request;
	return true;
}

/* Returns whether the thread now has a call. */
static bool rpcrdma_svc_handle_message(struct rpcrdma_conn *conn, struct svc_rqst *rqstp,
				       const struct rpcrdma_recv *recv)
{
	struct rpcrdma_header hdr;

	switch (rpcrdma_decode(&hdr, recv->data, recv->size)) {
	case RPCRDMA_VALID:
		break;
	case RPCRDMA_IGNORE:
		rdma_flight_count(conn->link.net, RDMA_REASON_RPC_BAD_MESSAGE);
		return false;
	case RPCRDMA_BAD_VERSION:
		rpcrdma_conn_refuse(conn, &hdr, RDMA_REASON_RPC_BAD_VERSION, "A call was refused");
		return false;
	case RPCRDMA_MALFORMED:
		rpcrdma_conn_refuse(conn, &hdr, RDMA_REASON_RPC_BAD_MESSAGE, "A call was refused");
		return false;
	}
	if (hdr.type == RPCRDMA_ERROR) {
		rdma_flight_count(conn->link.net, RDMA_REASON_RPC_REFUSED);
		return false;
	}
	if (rpcrdma_body_is_reply(&hdr)) {
		rpcrdma_backchannel_receive(conn, &hdr);
		return false;
	}
	return rpcrdma_handle_call(conn, rqstp, &hdr);
}

static bool rpcrdma_take_message(struct rpcrdma_conn *conn, struct svc_rqst *rqstp)
{
	struct rpcrdma_recv *recv = list_first_entry(&conn->arrived, struct rpcrdma_recv, node);
	bool taken;

	list_del(&recv->node);
	taken = rpcrdma_svc_handle_message(conn, rqstp, recv);
	rpcrdma_recv_post(&conn->link, recv);
	return taken;
}

/* The call stays in the request's pages, which leaves the thread's for the reply. */
static bool rpcrdma_take_ready(struct rpcrdma_conn *conn, struct svc_rqst *rqstp)
{
	struct rpcrdma_request *request =
		list_first_entry(&conn->ready, struct rpcrdma_request, op.node);

	list_del(&request->op.node);
	if (*(__be32 *)request->call.head->iov_base != request->hdr.xid) {
		rpcrdma_conn_refuse(conn, &request->hdr, RDMA_REASON_RPC_BAD_MESSAGE,
				    "The two XIDs of a call differed");
		rpcrdma_request_free(request);
		return false;
	}
	rqstp->rq_arg = request->call;
	rqstp->rq_xprt_ctxt = request;
	return true;
}

static bool rpcrdma_find_call(struct rpcrdma_conn *conn, struct svc_rqst *rqstp)
{
	bool more = rpcrdma_poll_completions(&conn->link);
	bool found = false;

	if (conn->stalled)
		rpcrdma_request_read(conn, conn->stalled);

	while (!found && !rpcrdma_link_is_down(&conn->link)) {
		if (!list_empty(&conn->ready))
			found = rpcrdma_take_ready(conn, rqstp);
		else if (rpcrdma_may_take_message(conn))
			found = rpcrdma_take_message(conn, rqstp);
		else
			break;
	}
	/* Another thread is woken only if there is work for it. */
	if (more || !list_empty(&conn->ready) || rpcrdma_may_take_message(conn))
		set_bit(XPT_DATA, &conn->xprt.xpt_flags);
	return found;
}

int rpcrdma_recvfrom(struct svc_rqst *rqstp)
{
	struct svc_xprt *xprt = rqstp->rq_xprt;
	struct rpcrdma_conn *conn = to_conn(xprt);
	bool found = false;

	svc_call_takes_pages(rqstp, 0);
	rqstp->rq_xprt_ctxt = NULL;
	clear_bit(XPT_DATA, &xprt->xpt_flags);
	/* A completion that the poll misses must leave the bit set. */
	smp_mb__after_atomic();

	if (rpcrdma_link_enter(&conn->link)) {
		found = rpcrdma_find_call(conn, rqstp);
		rpcrdma_link_leave(&conn->link);
	}
	svc_xprt_received(xprt);
	if (!found)
		return 0;

	svc_xprt_copy_addrs(rqstp, xprt);
	rqstp->rq_prot = IPPROTO_MAX;
	/* RDMA has no privileged ports, and "secure" is the default for an export. */
	set_bit(RQ_SECURE, &rqstp->rq_flags);
	return rqstp->rq_arg.len;
}
