// SPDX-License-Identifier: GPL-2.0-only
/* The server's end of a link: accepting a client, and letting it go. */
#include <linux/jhash.h>
#include <linux/module.h>
#include <linux/sunrpc/addr.h>
#include <linux/utsname.h>
#include <rdma/rw.h>

#include "layout.h"
#include "server.h"

/* A client that overruns its credits after a signal is given time, not dropped. */
#define RNR_RETRIES 6

#define WATCH_INTERVAL	(10 * HZ)
#define STREAM_INTERVAL	HZ

/* The most that fit a send queue entry of 512 bytes on both mlx4 and mlx5. */
static unsigned int max_send_sge = 23;
module_param(max_send_sge, uint, 0644);
MODULE_PARM_DESC(max_send_sge, "Most pages in one of the server's RDMA work requests");

/* As long as sunrpc leaves an idle connection alone.  Clients close theirs after 300 s. */
static unsigned int idle_probe_s = 360;
module_param(idle_probe_s, uint, 0644);
MODULE_PARM_DESC(idle_probe_s, "Seconds of silence after which the server probes a client");

static u32 rpcrdma_idle_limit_ms(void)
{
	return clamp(READ_ONCE(idle_probe_s), 1u, 86400u) * MSEC_PER_SEC;
}

/*
 * An idle link outlives any outage in which nothing is sent, and may be the only
 * way to recall a delegation.  So the probe waits until a live client would long
 * have renewed its lease or closed.
 */
static unsigned long rpcrdma_conn_on_watch(struct rpcrdma_link *link, bool heard)
{
	struct rpcrdma_conn *conn = link_to_conn(link);

	if (heard) {
		conn->quiet_since = jiffies;
	} else if (jiffies - conn->quiet_since >= msecs_to_jiffies(rpcrdma_idle_limit_ms())) {
		conn->quiet_since = jiffies;
		rpcrdma_watch_probe(link);
	}
	if (!rpcrdma_has_stream(link->id))
		return WATCH_INTERVAL;
	/* Our client probes when the path is back, and its replies need not wait for TCP. */
	rpcrdma_stream_hurry_if_heard(link->id, STREAM_INTERVAL * 3 / 2);
	return STREAM_INTERVAL;
}

/* Any context. */
static void rpcrdma_on_cq_event(struct ib_cq *cq, void *link)
{
	struct svc_xprt *xprt = &link_to_conn(link)->xprt;

	set_bit(XPT_DATA, &xprt->xpt_flags);
	/* Pairs with the barrier in svc_xprt_received(), as it clears XPT_BUSY. */
	smp_mb__after_atomic();
	svc_xprt_enqueue(xprt);
}

static void rpcrdma_conn_on_received(struct rpcrdma_link *link, struct rpcrdma_recv *recv)
{
	rpcrdma_count(RPCRDMA_COUNT_RECV, 1);
	list_add_tail(&recv->node, &link_to_conn(link)->arrived);
}

static void rpcrdma_conn_on_fenced(struct rpcrdma_link *link)
{
	struct rpcrdma_conn *conn = link_to_conn(link);
	struct rpcrdma_request *request, *next;

	rpcrdma_request_free(conn->stalled);
	list_for_each_entry_safe(request, next, &conn->ready, op.node)
		rpcrdma_request_free(request);
}

/* sunrpc leaves XPT_BUSY set on a connection that it has not met or has deleted. */
static void rpcrdma_conn_on_gone(struct rpcrdma_link *link)
{
	struct svc_xprt *xprt = &link_to_conn(link)->xprt;

	svc_xprt_deferred_close(xprt);
	svc_xprt_put(xprt);
}

static const struct rpcrdma_role server_role = {
	.passive = true,
	.on_cq_event = rpcrdma_on_cq_event,
	.watch = rpcrdma_conn_on_watch,
	.received = rpcrdma_conn_on_received,
	.fenced = rpcrdma_conn_on_fenced,
	.gone = rpcrdma_conn_on_gone,
};

static int rpcrdma_conn_on_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	if (event->event == RDMA_CM_EVENT_ESTABLISHED)
		rpcrdma_stream_limit(id, rpcrdma_idle_limit_ms());
	rpcrdma_link_on_event(id->context, id, event);
	return 0;
}

static void rpcrdma_set_addresses(struct rpcrdma_conn *conn, struct rdma_addr *addr)
{
	struct sockaddr *local = (struct sockaddr *)&addr->src_addr;
	struct sockaddr *peer = (struct sockaddr *)&addr->dst_addr;

	conn->link.peer = addr->dst_addr;
	svc_xprt_set_local(&conn->xprt, local, rdma_addr_size(local));
	svc_xprt_set_remote(&conn->xprt, peer, rdma_addr_size(peer));
	/* The port changes with each link, and the reply cache must still match. */
	rpc_set_port((struct sockaddr *)&conn->xprt.xpt_remote, 0);
}

/**
 * rpcrdma_conn_create() - take over the id of a connection request
 * @listener: where it arrived
 * @id: its handler and context are replaced
 * @event: the request
 *
 * Return: a connection, for rpcrdma_conn_accept() or rpcrdma_conn_discard(); or
 * NULL, with @id untouched, if memory is short.
 */
struct rpcrdma_conn *rpcrdma_conn_create(struct svc_xprt *listener, struct rdma_cm_id *id,
					 const struct rdma_cm_event *event)
{
	u32 inline_size = READ_ONCE(rpcrdma_server_settings.inline_size);
	struct rpcrdma_conn *conn = kzalloc(sizeof(*conn), GFP_KERNEL);

	if (!conn)
		return NULL;
	/* The last svc_xprt_put() drops this. */
	__module_get(THIS_MODULE);
	svc_xprt_init(listener->xpt_net, &rpcrdma_server_class, &conn->xprt, listener->xpt_server);
	/* NFSv4 refuses a transport without congestion control. */
	set_bit(XPT_CONG_CTRL, &conn->xprt.xpt_flags);
	INIT_LIST_HEAD(&conn->arrived);
	INIT_LIST_HEAD(&conn->ready);
	conn->read_depth = event->param.conn.initiator_depth;

	svc_xprt_get(&conn->xprt);
	rpcrdma_link_init(&conn->link, &server_role, listener->xpt_net, inline_size, inline_size);
	conn->link.id = id;
	id->context = &conn->link;
	id->event_handler = rpcrdma_conn_on_event;
	rpcrdma_set_addresses(conn, &id->route.addr);
	rpcrdma_link_agree(&conn->link, &event->param.conn);
	rpcrdma_link_on_event(&conn->link, id, event);
	rpcrdma_link_leave(&conn->link);
	return conn;
}

static struct rpcrdma_sizing rpcrdma_size_for(struct rdma_cm_id *id, u32 max_pages)
{
	const struct ib_device_attr *limits = &id->device->attrs;
	u32 sge = clamp_t(u32, READ_ONCE(max_send_sge), 1, limits->max_send_sge);
	/* A batch is an MR's pages if rdma_rw uses MRs, and else the SGEs of one Read. */
	u32 batches = rdma_rw_mr_factor(id->device, id->port_num, max_pages);
	bool uses_mrs = rdma_rw_mr_factor(id->device, id->port_num, limits->max_sge_rd + 1) == 1;
	/* The end of the head cuts one part, and so does the end of each MR. */
	u32 ctxs = RPCRDMA_MAX_READ_PARTS + 1 + (uses_mrs ? batches : 0);

	/* A context takes up to three work requests, and more for each batch of pages. */
	return (struct rpcrdma_sizing){
		.credits = READ_ONCE(rpcrdma_server_settings.credits),
		.extra_recvs = RPCRDMA_SERVER_CALLBACKS + 4,
		.longest_op = 3 * ctxs + max_t(u32, batches, DIV_ROUND_UP(max_pages, sge)),
		.max_sge = sge,
		.rdma_ctxs = ctxs,
	};
}

static int rpcrdma_build_and_accept(struct rpcrdma_conn *conn)
{
	struct rpcrdma_link *link = &conn->link;
	struct rpcrdma_sizing sizing =
		rpcrdma_size_for(link->id, svc_serv_maxpages(conn->xprt.xpt_server));
	u8 terms[RPCRDMA_PRIVATE_DATA_SIZE + RPCRDMA_IDENTITY_SIZE];
	const char *host = utsname()->nodename;
	/* We expose no memory, so the client gets no responder resources. */
	struct rdma_conn_param param = {
		.private_data = terms,
		.private_data_len = sizeof(terms),
		.initiator_depth = min_t(u32, conn->read_depth,
					 link->id->device->attrs.max_qp_init_rd_atom),
		.rnr_retry_count = RNR_RETRIES,
	};
	int err;

	if (!param.initiator_depth)
		return -EOPNOTSUPP;
	err = rpcrdma_link_build(link, &sizing);
	if (err)
		return err;
	conn->credits = sizing.credits;
	err = rpcrdma_recvs_grow(link, sizing.credits + sizing.extra_recvs);
	if (err)
		return err;

	rpcrdma_terms_encode(terms, &link->offered);
	/* As for NFSv4.1's server owner, a host is known by its name. */
	rpcrdma_identity_encode(terms + RPCRDMA_PRIVATE_DATA_SIZE, jhash(host, strlen(host), 0));
	rdma_lock_handler(link->id);
	err = rdma_accept(link->id, &param);
	rdma_unlock_handler(link->id);
	return err;
}

/* Runs in a service thread.  If it returns false, discard the connection. */
bool rpcrdma_conn_accept(struct rpcrdma_conn *conn)
{
	struct rpcrdma_link *link = &conn->link;
	int err;

	if (!rpcrdma_link_enter(link))
		return false;
	conn->quiet_since = jiffies;
	err = rpcrdma_build_and_accept(conn);
	if (err)
		rpcrdma_link_fail(link, rpcrdma_setup_cause(err));
	else
		rpcrdma_watch_start(link, STREAM_INTERVAL);
	rpcrdma_link_leave(link);
	return !err;
}

/* End a connection that sunrpc has never been given. */
void rpcrdma_conn_discard(struct rpcrdma_conn *conn)
{
	rpcrdma_link_close(&conn->link);
	svc_xprt_put(&conn->xprt);
}

/* Answer the call @hdr with a transport error.  Call it inside the link. */
void rpcrdma_conn_refuse(struct rpcrdma_conn *conn, const struct rpcrdma_header *hdr,
			 enum rdma_reason reason, const char *what)
{
	enum rpcrdma_error error = reason == RDMA_REASON_RPC_BAD_VERSION ? RPCRDMA_ERR_VERS :
									   RPCRDMA_ERR_CHUNK;

	rpcrdma_link_report(&conn->link, reason, error, what);
	rpcrdma_send_error(&conn->link, hdr, conn->credits, error);
}
