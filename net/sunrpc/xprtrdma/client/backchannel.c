// SPDX-License-Identifier: GPL-2.0-only
/*
 * Callbacks from the server (RFC 8167), which sunrpc's callback service answers.
 * They travel inline, and their credits are apart from those of our own calls.
 */
#include <linux/sunrpc/svc.h>

#include "client.h"

struct rpcrdma_callback {
	struct rpc_rqst rqst;
	unsigned int connect_cookie;
	void *call;
	void *reply;
};

int rpcrdma_callbacks_allow(struct rpc_xprt *xprt, unsigned int count)
{
	guard(spinlock)(&to_client(xprt)->lock);
	to_client(xprt)->callback_users += count;
	return 0;
}

/* The service may stop after this, and nobody clears xprt->bc_serv. */
void rpcrdma_callbacks_forbid(struct rpc_xprt *xprt, unsigned int count)
{
	struct rpcrdma_client *client = to_client(xprt);

	guard(spinlock)(&client->lock);
	client->callback_users -= min(count, client->callback_users);
}

size_t rpcrdma_callback_size(struct rpc_xprt *xprt)
{
	guard(spinlock)(&to_client(xprt)->lock);
	return to_client(xprt)->callback_size ?: SZ_1K - RPCRDMA_PLAIN_HEADER;
}

unsigned int rpcrdma_callback_slots(struct rpc_xprt *xprt)
{
	return RPCRDMA_CLIENT_CALLBACKS;
}

static void rpcrdma_callback_destroy(struct rpcrdma_callback *callback)
{
	kfree(callback->call);
	free_page((unsigned long)callback->reply);
	kfree(callback);
}

void rpcrdma_callback_free(struct rpc_rqst *rqst)
{
	struct rpc_xprt *xprt = rqst->rq_xprt;

	scoped_guard(spinlock, &to_client(xprt)->lock)
		to_client(xprt)->callbacks--;
	rpcrdma_callback_destroy(container_of(rqst, struct rpcrdma_callback, rqst));
	xprt_put(xprt);
}

static struct rpcrdma_callback *rpcrdma_callback_create(struct rpc_xprt *xprt,
							const struct rpcrdma_header *hdr)
{
	struct rpcrdma_callback *callback = kzalloc(sizeof(*callback), GFP_NOIO);
	struct rpc_rqst *rqst;

	if (!callback)
		return NULL;
	callback->call = kmemdup(rpcrdma_body(hdr), hdr->body_size, GFP_NOIO);
	/* The service takes the reply's head to be a whole page. */
	callback->reply = (void *)__get_free_page(GFP_NOIO);
	if (!callback->call || !callback->reply) {
		rpcrdma_callback_destroy(callback);
		return NULL;
	}
	callback->connect_cookie = READ_ONCE(xprt->connect_cookie);

	rqst = &callback->rqst;
	rqst->rq_xprt = xprt;
	rqst->rq_xid = hdr->xid;
	xdr_buf_init(&rqst->rq_snd_buf, callback->reply, PAGE_SIZE);
	xdr_buf_init(&rqst->rq_rcv_buf, callback->call, hdr->body_size);
	rqst->rq_private_buf.len = hdr->body_size;
	__set_bit(RPC_BC_PA_IN_USE, &rqst->rq_bc_pa_state);
	/* This puts the reply ahead of calls that wait for a credit. */
	rqst->rq_cong = 1;
	return callback;
}

static bool rpcrdma_hand_to_service(struct rpcrdma_client *client, struct rpc_rqst *rqst)
{
	struct rpc_xprt *xprt = &client->xprt;
	struct svc_serv *service;

	guard(spinlock)(&client->lock);
	service = READ_ONCE(xprt->bc_serv);
	/* A slot is freed a moment after its reply has returned the credit. */
	if (!service || !client->callback_users ||
	    client->callbacks >= 2 * RPCRDMA_CLIENT_CALLBACKS || !xprt_get(xprt))
		return false;
	client->callbacks++;
	atomic_inc(&xprt->bc_slot_count);
	lwq_enqueue(&rqst->rq_bc_list, &service->sv_cb_list);
	svc_pool_wake_idle_thread(service->sv_pools);
	return true;
}

void rpcrdma_callback_receive(struct rpcrdma_client_link *cl, const struct rpcrdma_header *hdr)
{
	struct rpcrdma_link *link = &cl->link;
	struct rpcrdma_callback *callback;

	if (rpcrdma_has_chunks(hdr)) {
		rpcrdma_link_report(link, RDMA_REASON_RPC_BAD_MESSAGE, 0,
				    "A callback had chunks");
		rpcrdma_send_error(link, hdr, RPCRDMA_CLIENT_CALLBACKS, RPCRDMA_ERR_CHUNK);
		return;
	}
	callback = rpcrdma_callback_create(&cl->client->xprt, hdr);
	if (!callback) {
		rpcrdma_link_drop(link, RDMA_REASON_NO_MEMORY, -ENOMEM);
	} else if (!rpcrdma_hand_to_service(cl->client, &callback->rqst)) {
		rdma_flight_count(link->net, RDMA_REASON_RPC_CALLBACK_DROPPED);
		rpcrdma_callback_destroy(callback);
	}
}

/* Called inside the link, under XPRT_LOCKED. */
int rpcrdma_callback_reply(struct rpcrdma_client_link *cl, struct rpc_rqst *rqst)
{
	struct rpcrdma_callback *callback = container_of(rqst, struct rpcrdma_callback, rqst);
	int err;

	/* The callback died with the link that brought it. */
	if (callback->connect_cookie != rqst->rq_xprt->connect_cookie)
		return 0;
	err = rpcrdma_send_plain(&cl->link, rqst->rq_xid, RPCRDMA_CLIENT_CALLBACKS,
				 &rqst->rq_snd_buf);
	if (err != -EMSGSIZE)
		return err;
	rpcrdma_link_drop(&cl->link, RDMA_REASON_RPC_TOO_LARGE, err);
	return 0;
}
