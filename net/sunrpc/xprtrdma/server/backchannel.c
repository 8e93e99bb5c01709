// SPDX-License-Identifier: GPL-2.0-only
/*
 * The transport on which the server calls a client back (RFC 8167).  It borrows
 * the client's connection, sends inline, and is dead once that connection is.
 */
#include <linux/module.h>
#include <linux/sunrpc/clnt.h>

#include "../common/address.h"
#include "../common/rpc_buffer.h"
#include "server.h"

/* An accepted RPC reply with an empty verifier. */
#define SHORTEST_REPLY 24

static const struct rpc_timeout default_timeout = {
	.to_initval = 60 * HZ,
	.to_maxval = 60 * HZ,
};

static bool rpcrdma_complete_call(struct rpc_xprt *xprt, const struct rpcrdma_header *hdr)
{
	u32 credits = clamp(hdr->credits, 1u, RPCRDMA_SERVER_CALLBACKS);
	struct rpc_rqst *rqst;
	struct kvec *head;

	guard(spinlock)(&xprt->queue_lock);
	rqst = xprt_lookup_rqst(xprt, hdr->xid);
	if (!rqst)
		return false;
	head = rqst->rq_rcv_buf.head;
	if (hdr->body_size > head->iov_len)
		return false;
	memcpy(head->iov_base, rpcrdma_body(hdr), hdr->body_size);

	scoped_guard(spinlock, &xprt->transport_lock)
		xprt->cwnd = credits << RPC_CWNDSHIFT;
	xprt_complete_rqst(rqst->rq_task, hdr->body_size);
	return true;
}

/* @hdr carries an RPC reply.  One that cannot be used is dropped. */
void rpcrdma_backchannel_receive(struct rpcrdma_conn *conn, const struct rpcrdma_header *hdr)
{
	/* Pairs with rpcrdma_svc_bc_setup(). */
	struct rpc_xprt *xprt = smp_load_acquire(&conn->xprt.xpt_bc_xprt);

	if (hdr->body_size < SHORTEST_REPLY || rpcrdma_has_chunks(hdr))
		rdma_flight_count(conn->link.net, RDMA_REASON_RPC_BAD_MESSAGE);
	else if (!xprt || !rpcrdma_complete_call(xprt, hdr))
		rdma_flight_count(conn->link.net, RDMA_REASON_RPC_UNKNOWN_XID);
}

/* Whoever makes callbacks holds a reference to the connection. */
static int rpcrdma_svc_bc_send_request(struct rpc_rqst *rqst)
{
	struct rpc_xprt *xprt = rqst->rq_xprt;
	struct rpcrdma_link *link = &to_conn(xprt->bc_xprt)->link;
	int err;

	if (!xprt_request_get_cong(xprt, rqst))
		return -EBADSLT;
	if (!rpcrdma_link_enter(link)) {
		xprt_force_disconnect(xprt);
		return -ENOTCONN;
	}
	rqst->rq_xtime = ktime_get();
	err = rpcrdma_send_plain(link, rqst->rq_xid, RPCRDMA_SERVER_CALLBACKS, &rqst->rq_snd_buf);
	rpcrdma_link_leave(link);
	return err;
}

/* Only the client can connect. */
static void rpcrdma_refuse_connect(struct rpc_xprt *xprt, struct rpc_task *task)
{
	xprt_clear_connecting(xprt);
	xprt_wake_pending_tasks(xprt, -ECONNREFUSED);
}

static void rpcrdma_svc_bc_inject_disconnect(struct rpc_xprt *xprt)
{
	rpcrdma_link_drop(&to_conn(xprt->bc_xprt)->link, RDMA_REASON_RPC_INJECTED, 0);
}

static void rpcrdma_svc_bc_destroy(struct rpc_xprt *xprt)
{
	rpcrdma_address_free(xprt);
	xprt_free(xprt);
	module_put(THIS_MODULE);
}

static const struct rpc_xprt_ops ops = {
	.alloc_slot = xprt_alloc_slot,
	.free_slot = xprt_free_slot,
	.buf_alloc = rpcrdma_rpc_buffer_alloc,
	.buf_free = rpcrdma_rpc_buffer_free,
	.connect = rpcrdma_refuse_connect,
	.reserve_xprt = xprt_reserve_xprt_cong,
	.send_request = rpcrdma_svc_bc_send_request,
	.release_xprt = xprt_release_xprt_cong,
	.wait_for_reply_request = xprt_wait_for_reply_request_def,
	.release_request = xprt_release_rqst_cong,
	.inject_disconnect = rpcrdma_svc_bc_inject_disconnect,
	.close = xprt_disconnect_done,
	.destroy = rpcrdma_svc_bc_destroy,
};

static struct rpc_xprt *rpcrdma_svc_bc_setup(struct xprt_create *args)
{
	struct rpc_xprt *xprt = xprt_alloc(args->net, sizeof(*xprt), RPCRDMA_SERVER_CALLBACKS,
					   RPCRDMA_SERVER_CALLBACKS);
	int err;

	if (!xprt)
		return ERR_PTR(-ENOMEM);
	err = rpcrdma_address_init(xprt, args);
	if (err) {
		xprt_free(xprt);
		return ERR_PTR(err);
	}
	xprt->xprt_class = &rpcrdma_backchannel_class;
	xprt->ops = &ops;
	xprt->prot = XPRT_TRANSPORT_BC_RDMA;
	xprt->timeout = &default_timeout;
	xprt->max_payload = to_conn(args->bc_xprt)->link.agreed.send_size - RPCRDMA_PLAIN_HEADER;
	xprt->bc_xprt = args->bc_xprt;
	xprt_set_bound(xprt);
	xprt_set_connected(xprt);
	__module_get(THIS_MODULE);

	/* The connection's reference; pairs with rpcrdma_backchannel_receive(). */
	smp_store_release(&args->bc_xprt->xpt_bc_xprt, xprt_get(xprt));
	return xprt;
}

struct xprt_class rpcrdma_backchannel_class = {
	.list = LIST_HEAD_INIT(rpcrdma_backchannel_class.list),
	.name = "rdma backchannel",
	.ident = XPRT_TRANSPORT_BC_RDMA,
	.owner = THIS_MODULE,
	.setup = rpcrdma_svc_bc_setup,
	.netid = { "" },
};
