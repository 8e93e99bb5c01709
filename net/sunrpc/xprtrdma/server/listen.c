// SPDX-License-Identifier: GPL-2.0-only
/* Listeners, and the "rdma" class that sunrpc sees for them and for connections. */
#include <linux/module.h>
#include <linux/sunrpc/addr.h>
#include <linux/sunrpc/xprt.h>

#include "../module.h"
#include "server.h"

#define BACKLOG			128
/* Requests that can wait while every thread is busy.  Each takes about 2 KiB and its id. */
#define MAX_QUEUED		16384
#define RELISTEN_INTERVAL	HZ

/**
 * struct rpcrdma_listener - one address and port
 * @xprt: sunrpc's part
 * @id_mutex: guards @id; no event handler takes it
 * @id: NULL while the address has no device
 * @relisten: replaces @id when its address has moved or its device has gone
 * @lock: guards the queue
 * @queue: connections that wait for a thread to accept them
 * @queued: its length
 */
struct rpcrdma_listener {
	struct svc_xprt xprt;
	struct mutex id_mutex; /* see above */
	struct rdma_cm_id *id;
	struct delayed_work relisten;
	spinlock_t lock; /* see above */
	struct list_head queue;
	unsigned int queued;
};

static struct rpcrdma_listener *rpcrdma_to_listener(struct svc_xprt *xprt)
{
	return container_of(xprt, struct rpcrdma_listener, xprt);
}

/* Requests time out oldest first, so those that were given up are at the front. */
static void rpcrdma_prune_queue(struct rpcrdma_listener *listener)
{
	struct rpcrdma_conn *conn, *next;
	LIST_HEAD(dead);

	scoped_guard(spinlock, &listener->lock) {
		list_for_each_entry_safe(conn, next, &listener->queue, node) {
			if (!rpcrdma_link_is_down(&conn->link))
				break;
			list_move(&conn->node, &dead);
			WRITE_ONCE(listener->queued, listener->queued - 1);
		}
	}
	list_for_each_entry_safe(conn, next, &dead, node)
		rpcrdma_conn_discard(conn);
}

/* -ENOMEM makes rdma_cm drop the request quietly, so that the client tries again. */
static int rpcrdma_listener_on_request(struct rpcrdma_listener *listener, struct rdma_cm_id *id,
				       const struct rdma_cm_event *event)
{
	struct rpcrdma_conn *conn;

	rpcrdma_prune_queue(listener);
	if (READ_ONCE(listener->queued) >= MAX_QUEUED)
		return -ENOMEM;
	conn = rpcrdma_conn_create(&listener->xprt, id, event);
	if (!conn)
		return -ENOMEM;

	spin_lock(&listener->lock);
	list_add_tail(&conn->node, &listener->queue);
	WRITE_ONCE(listener->queued, listener->queued + 1);
	set_bit(XPT_CONN, &listener->xprt.xpt_flags);
	spin_unlock(&listener->lock);
	svc_xprt_enqueue(&listener->xprt);
	return 0;
}

static int rpcrdma_listener_on_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct rpcrdma_listener *listener = id->context;

	switch (event->event) {
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		return rpcrdma_listener_on_request(listener, id, event);
	case RDMA_CM_EVENT_ADDR_CHANGE:
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		mod_delayed_work(system_long_wq, &listener->relisten, 0);
		return 0;
	default:
		return 0;
	}
}

static int rpcrdma_start_listening(struct rpcrdma_listener *listener)
{
	struct svc_xprt *xprt = &listener->xprt;
	struct rdma_cm_id *id;
	int err;

	lockdep_assert_held(&listener->id_mutex);
	id = rdma_create_id(xprt->xpt_net, rpcrdma_listener_on_event, listener, RDMA_PS_TCP,
			    IB_QPT_RC);
	if (IS_ERR(id))
		return PTR_ERR(id);
	rdma_try(rdma_set_reporting, id, RDMA_REPORT_SHARED);
	/* nfsd listens on one port twice, for IPv4 and for IPv6. */
	err = rdma_set_afonly(id, 1);
	if (!err)
		err = rdma_bind_addr(id, (struct sockaddr *)&xprt->xpt_local);
	if (!err)
		err = rdma_listen(id, BACKLOG);
	if (err) {
		rdma_destroy_id(id);
		return err;
	}
	/* rdma_cm has chosen the port if the caller did not. */
	rpc_set_port((struct sockaddr *)&xprt->xpt_local,
		     rpc_get_port((struct sockaddr *)&id->route.addr.src_addr));
	listener->id = id;
	return 0;
}

static void rpcrdma_stop_listening(struct rpcrdma_listener *listener)
{
	lockdep_assert_held(&listener->id_mutex);
	if (listener->id)
		rdma_destroy_id(listener->id);
	listener->id = NULL;
}

static void rpcrdma_listener_relisten(struct work_struct *work)
{
	struct rpcrdma_listener *listener =
		container_of(work, struct rpcrdma_listener, relisten.work);

	guard(mutex)(&listener->id_mutex);
	rpcrdma_stop_listening(listener);
	if (rpcrdma_start_listening(listener))
		queue_delayed_work(system_long_wq, &listener->relisten, RELISTEN_INTERVAL);
}

static struct rpcrdma_conn *rpcrdma_listener_dequeue(struct rpcrdma_listener *listener)
{
	struct rpcrdma_conn *conn;

	guard(spinlock)(&listener->lock);
	conn = list_first_entry_or_null(&listener->queue, struct rpcrdma_conn, node);
	if (conn) {
		list_del(&conn->node);
		WRITE_ONCE(listener->queued, listener->queued - 1);
	}
	if (!listener->queued)
		clear_bit(XPT_CONN, &listener->xprt.xpt_flags);
	return conn;
}

static void rpcrdma_close_listener(struct rpcrdma_listener *listener)
{
	struct rpcrdma_conn *conn;

	disable_delayed_work_sync(&listener->relisten);
	scoped_guard(mutex, &listener->id_mutex)
		rpcrdma_stop_listening(listener);
	while ((conn = rpcrdma_listener_dequeue(listener)))
		rpcrdma_conn_discard(conn);
	rpcrdma_pages_drain();
}

static struct svc_xprt *rpcrdma_create_listener(struct svc_serv *serv, struct net *net,
						struct sockaddr *addr, int addr_size, int flags)
{
	struct rpcrdma_listener *listener;
	struct svc_xprt *xprt;
	int err;

	if (addr->sa_family != AF_INET && addr->sa_family != AF_INET6)
		return ERR_PTR(-EAFNOSUPPORT);
	listener = kzalloc(sizeof(*listener), GFP_KERNEL);
	if (!listener)
		return ERR_PTR(-ENOMEM);
	INIT_DELAYED_WORK(&listener->relisten, rpcrdma_listener_relisten);
	mutex_init(&listener->id_mutex);
	spin_lock_init(&listener->lock);
	INIT_LIST_HEAD(&listener->queue);

	xprt = &listener->xprt;
	svc_xprt_init(net, &rpcrdma_server_class, xprt, serv);
	set_bit(XPT_LISTENER, &xprt->xpt_flags);
	strscpy(xprt->xpt_remotebuf, "listener", sizeof(xprt->xpt_remotebuf));
	svc_xprt_set_local(xprt, addr, addr_size);

	scoped_guard(mutex, &listener->id_mutex)
		err = rpcrdma_start_listening(listener);
	if (err) {
		rpcrdma_close_listener(listener);
		/* Both the last put and our caller drop a module reference. */
		__module_get(THIS_MODULE);
		svc_xprt_put(xprt);
		return ERR_PTR(err);
	}
	return xprt;
}

static struct svc_xprt *rpcrdma_xprt_accept(struct svc_xprt *xprt)
{
	struct rpcrdma_conn *conn = rpcrdma_listener_dequeue(rpcrdma_to_listener(xprt));

	if (!conn)
		return NULL;
	if (!rpcrdma_conn_accept(conn)) {
		rpcrdma_conn_discard(conn);
		return NULL;
	}
	/* Our caller has taken a module reference for it, and it had one. */
	module_put(THIS_MODULE);
	return &conn->xprt;
}

/* Replies never wait for room; recvfrom holds back new calls instead. */
static int rpcrdma_xprt_has_wspace(struct svc_xprt *xprt)
{
	return 1;
}

static void rpcrdma_xprt_release_ctxt(struct svc_xprt *xprt, void *request)
{
	rpcrdma_request_free(request);
}

static void rpcrdma_xprt_detach(struct svc_xprt *xprt)
{
	if (test_bit(XPT_LISTENER, &xprt->xpt_flags))
		rpcrdma_close_listener(rpcrdma_to_listener(xprt));
	else
		rpcrdma_link_close(&to_conn(xprt)->link);
}

static void rpcrdma_xprt_free_memory(struct svc_xprt *xprt)
{
	if (test_bit(XPT_LISTENER, &xprt->xpt_flags))
		kfree(rpcrdma_to_listener(xprt));
	else
		kfree(to_conn(xprt));
}

static const struct svc_xprt_ops ops = {
	.xpo_create = rpcrdma_create_listener,
	.xpo_accept = rpcrdma_xprt_accept,
	.xpo_has_wspace = rpcrdma_xprt_has_wspace,
	.xpo_recvfrom = rpcrdma_recvfrom,
	.xpo_result_payload = rpcrdma_result_payload,
	.xpo_sendto = rpcrdma_sendto,
	.xpo_release_ctxt = rpcrdma_xprt_release_ctxt,
	.xpo_kill_temp_xprt = rpcrdma_xprt_detach,
	.xpo_detach = rpcrdma_xprt_detach,
	.xpo_free = rpcrdma_xprt_free_memory,
	SVC_XPRT_OLDER_OPS
};

struct svc_xprt_class rpcrdma_server_class = {
	.xcl_name = "rdma",
	.xcl_ident = XPRT_TRANSPORT_RDMA,
	.xcl_owner = THIS_MODULE,
	.xcl_max_payload = RPCSVC_MAXPAYLOAD,
	.xcl_ops = &ops,
};

int rpcrdma_server_init(void)
{
	int err = rpcrdma_pages_init();

	if (err)
		return err;
	err = rpcrdma_server_sysctl_init();
	if (err)
		goto out_pages;
	err = xprt_register_transport(&rpcrdma_backchannel_class);
	if (err)
		goto out_sysctl;
	err = svc_reg_xprt_class(&rpcrdma_server_class);
	if (err)
		goto out_backchannel;
	return 0;

out_backchannel:
	xprt_unregister_transport(&rpcrdma_backchannel_class);
out_sysctl:
	rpcrdma_server_sysctl_exit();
out_pages:
	rpcrdma_pages_exit();
	return err;
}

void rpcrdma_server_exit(void)
{
	svc_unreg_xprt_class(&rpcrdma_server_class);
	xprt_unregister_transport(&rpcrdma_backchannel_class);
	rpcrdma_server_sysctl_exit();
	rpcrdma_pages_exit();
}
