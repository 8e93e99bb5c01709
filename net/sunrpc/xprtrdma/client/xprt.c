// SPDX-License-Identifier: GPL-2.0-only
/* The "rdma" transport class: what sunrpc calls, and the transport's lifetime. */
#include <linux/module.h>
#include <linux/seq_file.h>
#include <linux/sunrpc/addr.h>

#include "../common/address.h"
#include "../common/rpc_buffer.h"
#include "../module.h"
#include "client.h"

static const struct rpc_timeout default_timeout = {
	.to_initval = 60 * HZ,
	.to_maxval = 60 * HZ,
};

static int rpcrdma_buf_alloc(struct rpc_task *task)
{
	int err = rpcrdma_rpc_buffer_alloc(task);

	if (err)
		return err;
	rpcrdma_call_bind_xprt(to_call(task->tk_rqstp));
	rpcrdma_note_siblings(to_call(task->tk_rqstp));
	return 0;
}

static void rpcrdma_buf_free(struct rpc_task *task)
{
	rpcrdma_call_unbind_xprt(to_call(task->tk_rqstp));
	rpcrdma_call_abandon(to_call(task->tk_rqstp));
	rpcrdma_rpc_buffer_free(task);
}

/* The reply to a callback only poses as the holder of a credit. */
static void rpcrdma_release_request(struct rpc_task *task)
{
	if (!bc_prealloc(task->tk_rqstp))
		xprt_release_rqst_cong(task);
}

/*
 * A live link is no sign that a reply will come: nfsd drops a duplicate of a call
 * that it is still running, and deferred calls when it has too many.  Only a new
 * link gets the credit back, and NFSv4 resends only on one.
 */
static void rpcrdma_xprt_on_timeout(struct rpc_xprt *xprt, struct rpc_task *task)
{
	struct rpcrdma_client_link *cl;

	guard(spinlock)(&to_client(xprt)->lock);
	cl = to_call(task->tk_rqstp)->link;
	if (cl)
		rpcrdma_link_drop(&cl->link, RDMA_REASON_RPC_TIMEOUT, -ETIMEDOUT);
}

static void rpcrdma_xprt_inject_disconnect(struct rpc_xprt *xprt)
{
	struct rpcrdma_client *client = to_client(xprt);

	guard(spinlock)(&client->lock);
	if (client->link)
		rpcrdma_link_drop(&client->link->link, RDMA_REASON_RPC_INJECTED, 0);
}

/* While this count is raised, sending and connecting may use the memory reserves. */
static int rpcrdma_enable_swap(struct rpc_xprt *xprt)
{
	atomic_inc(&xprt->swapper);
	return 0;
}

static void rpcrdma_disable_swap(struct rpc_xprt *xprt)
{
	atomic_dec_if_positive(&xprt->swapper);
}

/* nfs-utils reads these 27 columns by position.  The zeroes count nothing here. */
static void rpcrdma_print_stats(struct rpc_xprt *xprt, struct seq_file *seq)
{
	const struct rpcrdma_stats *stats = &to_client(xprt)->stats;
	const u64 columns[] = {
		0, xprt->stat.bind_count, xprt->stat.connect_count, xprt->stat.connect_time / HZ,
		xprt_connected(xprt) ? (jiffies - xprt->last_used) / HZ : 0,
		xprt->stat.sends, xprt->stat.recvs, xprt->stat.bad_xids,
		xprt->stat.req_u, xprt->stat.bklog_u,
		stats->read_segments, stats->write_segments, stats->reply_segments,
		stats->bytes_offered, stats->bytes_placed,
		stats->call_bytes_copied, stats->reply_bytes_copied, 0,
		stats->failed_marshals, stats->bad_replies, stats->whole_calls,
		0, stats->mrs_orphaned, stats->mrs_allocated,
		stats->local_invalidations, stats->no_send_buffer, 0,
	};

	seq_puts(seq, "\txprt:\trdma");
	for (int i = 0; i < ARRAY_SIZE(columns); i++)
		seq_put_decimal_ull(seq, " ", columns[i]);
	seq_putc(seq, '\n');
}

static void rpcrdma_xprt_destroy(struct rpc_xprt *xprt)
{
	rpcrdma_connector_stop(to_client(xprt));
	rpcrdma_address_free(xprt);
	xprt_free(xprt);
	module_put(THIS_MODULE);
}

static const struct rpc_xprt_ops ops = {
	.alloc_slot = xprt_alloc_slot,
	.free_slot = xprt_free_slot,
	.buf_alloc = rpcrdma_buf_alloc,
	.buf_free = rpcrdma_buf_free,
	.rpcbind = rpcb_getport_async,
	.set_port = rpcrdma_address_set_port,
	.connect = rpcrdma_connect,
	.reserve_xprt = xprt_reserve_xprt_cong,
	.send_request = rpcrdma_send_request,
	.release_xprt = xprt_release_xprt_cong,
	.wait_for_reply_request = xprt_wait_for_reply_request_def,
	.timer = rpcrdma_xprt_on_timeout,
	.release_request = rpcrdma_release_request,
	.inject_disconnect = rpcrdma_xprt_inject_disconnect,
	.close = rpcrdma_close,
	.destroy = rpcrdma_xprt_destroy,
	.enable_swap = rpcrdma_enable_swap,
	.disable_swap = rpcrdma_disable_swap,
	.print_stats = rpcrdma_print_stats,
#ifdef CONFIG_SUNRPC_BACKCHANNEL
	.bc_setup = rpcrdma_callbacks_allow,
	.bc_destroy = rpcrdma_callbacks_forbid,
	.bc_maxpayload = rpcrdma_callback_size,
	.bc_num_slots = rpcrdma_callback_slots,
	.bc_free_rqst = rpcrdma_callback_free,
#endif
};

/* sunrpc hands out and frees the slots; a fixed number keeps it from making any. */
static int rpcrdma_add_slots(struct rpc_xprt *xprt, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		struct rpcrdma_call *call = kzalloc(sizeof(*call), GFP_KERNEL);

		if (!call)
			return -ENOMEM;
		INIT_LIST_HEAD(&call->mrs);
		list_add(&call->rqst.rq_list, &xprt->free);
	}
	xprt->num_reqs = count;
	xprt->min_reqs = count;
	xprt->max_reqs = count;
	return 0;
}

static struct xprt_class client_class;

static struct rpc_xprt *rpcrdma_xprt_setup(struct xprt_create *args)
{
	struct rpc_xprt *xprt = xprt_alloc(args->net, sizeof(struct rpcrdma_client), 0, 0);
	int err;

	if (!xprt)
		return ERR_PTR(-ENOMEM);
	err = rpcrdma_add_slots(xprt, READ_ONCE(rpcrdma_client_settings.slots));
	if (!err)
		err = rpcrdma_address_init(xprt, args);
	if (err) {
		xprt_free(xprt);
		return ERR_PTR(err);
	}

	xprt->xprt_class = &client_class;
	xprt->ops = &ops;
	/* Upper layers take this to mean "reliable and congestion controlled". */
	xprt->prot = IPPROTO_TCP;
	xprt->max_payload = RPCRDMA_MAX_DATA_PAGES * PAGE_SIZE;
	xprt->timeout = &default_timeout;
	xprt->connect_timeout = default_timeout.to_initval;
	xprt->max_reconnect_timeout = default_timeout.to_maxval;
	xprt->bind_timeout = 60 * HZ;
	xprt->idle_timeout = 5 * 60 * HZ;
	if (rpc_get_port(args->dstaddr))
		xprt_set_bound(xprt);

	spin_lock_init(&to_client(xprt)->lock);
	rpcrdma_connector_init(&to_client(xprt)->connector);
	__module_get(THIS_MODULE);
	return xprt;
}

static struct xprt_class client_class = {
	.list = LIST_HEAD_INIT(client_class.list),
	.name = "rdma",
	.ident = XPRT_TRANSPORT_RDMA,
	.owner = THIS_MODULE,
	.setup = rpcrdma_xprt_setup,
	.netid = { RPCBIND_NETID_RDMA, RPCBIND_NETID_RDMA6, "" },
};

int rpcrdma_client_init(void)
{
	int err = rpcrdma_pingers_init();

	if (err)
		return err;
	err = rpcrdma_client_sysctl_init();
	if (err)
		goto out_pingers;
	err = xprt_register_transport(&client_class);
	if (err)
		goto out_sysctl;
	return 0;

out_sysctl:
	rpcrdma_client_sysctl_exit();
out_pingers:
	rpcrdma_pingers_exit();
	return err;
}

void rpcrdma_client_exit(void)
{
	xprt_unregister_transport(&client_class);
	rpcrdma_client_sysctl_exit();
	rpcrdma_pingers_exit();
}
