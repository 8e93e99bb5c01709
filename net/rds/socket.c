// SPDX-License-Identifier: GPL-2.0-only
/* The life of an AF_RDS socket, and its smaller calls. */
#include <linux/module.h>
#include <linux/poll.h>

#include "socket.h"

static struct proto rds_proto = {
	.name = "RDS",
	.owner = THIS_MODULE,
	.obj_size = sizeof(struct rds_sock),
};

/* Notes pile up if the program never reads them, so they count against it. */
struct rds_note *rds_note_alloc(u64 token)
{
	struct rds_note *note = kzalloc(sizeof(*note), GFP_KERNEL_ACCOUNT);

	if (note)
		note->token = token;
	return note;
}

/* Consumes @note. */
void rds_sock_notify(struct rds_sock *rs, struct list_head *notes, struct rds_note *note)
{
	scoped_guard(spinlock_bh, &rs->lock) {
		if (rs->closed) {
			kfree(note);
			return;
		}
		list_add_tail(&note->node, notes);
	}
	rs->sk.sk_data_ready(&rs->sk);
}

void rds_notes_free(struct list_head *notes)
{
	struct rds_note *note, *next;

	list_for_each_entry_safe(note, next, notes, node)
		kfree(note);
}

static void rds_drop_queued(struct rds_sock *rs, const struct rds_addr *dest)
{
	struct rds_conn *conn;

	guard(mutex)(&rs->rn->mutex);
	list_for_each_entry(conn, &rs->rn->conns, node)
		if (ipv6_addr_equal(&conn->key.laddr, &rs->local.ip) &&
		    (!dest || ipv6_addr_equal(&conn->key.faddr, &dest->ip)))
			rds_queue_cancel(conn, rs, dest ? dest->port : -1);
}

/*
 * Drops the unacknowledged messages to @dest, or to anywhere if it is NULL, and
 * waits until no link uses the program's memory for them.
 */
void rds_sock_cancel(struct rds_sock *rs, const struct rds_addr *dest)
{
	if (atomic_read(&rs->send_charge))
		rds_drop_queued(rs, dest);
	rds_loans_recall(rs, dest);
}

static int rds_release(struct socket *sock)
{
	struct rds_sock *rs;

	if (!sock->sk)
		return 0;
	rs = rds_sk(sock);

	scoped_guard(mutex, &rs->rn->mutex)
		list_del(&rs->node);
	rds_inbox_close(rs);
	rds_unbind(rs);
	rds_cong_unwatch(rs);
	rds_sock_cancel(rs, NULL);
	rds_mr_free_all(rs);
	rds_notes_free(&rs->op_notes);
	rds_notes_free(&rs->zcopy_notes);
	if (rs->trace.rx_traces)
		rds_msg_trace_latency(false);
	if (rs->trans)
		rds_transport_put(rs->trans);

	sock_orphan(&rs->sk);
	sock->sk = NULL;
	sock_put(&rs->sk);
	return 0;
}

static int rds_connect(struct socket *sock, struct sockaddr_unsized *name, int len, int flags)
{
	struct rds_sock *rs = rds_sk(sock);
	struct rds_addr addr;
	int err;

	err = rds_addr_parse(&addr, name, len);
	if (err)
		return err;

	lock_sock(&rs->sk);
	if (rs->bound && addr.scope && rs->local.scope && addr.scope != rs->local.scope) {
		err = -EINVAL;
	} else {
		spin_lock_bh(&rs->lock);
		rs->peer = addr;
		spin_unlock_bh(&rs->lock);
	}
	release_sock(&rs->sk);
	return err;
}

static int rds_getname(struct socket *sock, struct sockaddr *name, int want_peer)
{
	struct rds_sock *rs = rds_sk(sock);
	struct rds_addr peer;
	sa_family_t family;
	int len;

	if (!want_peer && rds_sock_is_bound(rs))
		return rds_sockaddr_fill(name, &rs->local.ip, rs->local.port, rs->local.scope);

	scoped_guard(spinlock_bh, &rs->lock)
		peer = rs->peer;
	if (ipv6_addr_any(&peer.ip)) {
		if (want_peer)
			return -ENOTCONN;
		memset(name, 0, sizeof(struct sockaddr_in));
		return sizeof(struct sockaddr_in);
	}

	len = rds_sockaddr_fill(name, &peer.ip, peer.port, peer.scope);
	if (!want_peer) {
		/* Unbound but connected: the wildcard of the peer's family. */
		family = name->sa_family;
		memset(name, 0, len);
		name->sa_family = family;
	}
	return len;
}

static __poll_t rds_poll(struct file *file, struct socket *sock, poll_table *wait)
{
	struct rds_sock *rs = rds_sk(sock);
	__poll_t mask = 0;
	int updates;

	sock_poll_wait(file, sock, wait);

	guard(spinlock_bh)(&rs->lock);
	updates = atomic_read(&rs->rn->cong_updates);
	/* Without a monitor, any map since the last poll is worth a retry. */
	if (!rs->monitor && rs->cong_seen != updates)
		mask |= EPOLLIN | EPOLLRDNORM | EPOLLWRBAND;
	rs->cong_seen = updates;

	if (!list_empty(&rs->inbox) || !list_empty(&rs->op_notes) ||
	    !list_empty(&rs->zcopy_notes) || rs->cong_cleared)
		mask |= EPOLLIN | EPOLLRDNORM;
	if (atomic_read(&rs->send_charge) < rds_sock_send_limit(rs))
		mask |= EPOLLOUT | EPOLLWRNORM;
	return mask;
}

static const struct proto_ops rds_proto_ops = {
	.family = AF_RDS,
	.owner = THIS_MODULE,
	.release = rds_release,
	.bind = rds_bind,
	.connect = rds_connect,
	.getname = rds_getname,
	.poll = rds_poll,
	.sendmsg = rds_sendmsg,
	.recvmsg = rds_recvmsg,
	.setsockopt = rds_setsockopt,
	.getsockopt = rds_getsockopt,
	.ioctl = rds_ioctl,
	.accept = sock_no_accept,
	.listen = sock_no_listen,
	.mmap = sock_no_mmap,
	.shutdown = sock_no_shutdown,
	.socketpair = sock_no_socketpair,
};

static int rds_create(struct net *net, struct socket *sock, int protocol, int kern)
{
	struct rds_sock *rs;
	struct sock *sk;

	if (sock->type != SOCK_SEQPACKET || protocol)
		return -ESOCKTNOSUPPORT;
	sk = sk_alloc(net, AF_RDS, GFP_KERNEL, &rds_proto, kern);
	if (!sk)
		return -ENOMEM;
	sock->ops = &rds_proto_ops;
	sock_init_data(sock, sk);
	sock_set_flag(sk, SOCK_RCU_FREE);

	rs = rds_sk(sock);
	rs->rn = rds_net(net);
	rs->cong_seen = atomic_read(&rs->rn->cong_updates);
	rdma_owner_init(&rs->owner, NULL);
	spin_lock_init(&rs->lock);
	spin_lock_init(&rs->loan_lock);
	INIT_LIST_HEAD(&rs->loans);
	init_waitqueue_head(&rs->loans_back);
	mutex_init(&rs->mr_mutex);
	xa_init(&rs->mrs);
	INIT_LIST_HEAD(&rs->congested_node);
	INIT_LIST_HEAD(&rs->watcher_node);
	INIT_LIST_HEAD(&rs->inbox);
	INIT_LIST_HEAD(&rs->op_notes);
	INIT_LIST_HEAD(&rs->zcopy_notes);

	guard(mutex)(&rs->rn->mutex);
	list_add_tail(&rs->node, &rs->rn->socks);
	return 0;
}

static const struct net_proto_family rds_family = {
	.family = AF_RDS,
	.create = rds_create,
	.owner = THIS_MODULE,
};

int rds_socket_register(void)
{
	int err = proto_register(&rds_proto, 1);

	if (err)
		return err;
	err = sock_register(&rds_family);
	if (err)
		proto_unregister(&rds_proto);
	return err;
}

void rds_socket_unregister(void)
{
	sock_unregister(AF_RDS);
	proto_unregister(&rds_proto);
}
