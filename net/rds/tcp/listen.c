// SPDX-License-Identifier: GPL-2.0-only
/* The listener of one namespace, for IPv4 and IPv6 together. */
#include "tcp.h"

#define ACCEPT_RETRY (HZ / 10)

static void rds_tcp_key_of(const struct sock *sk, struct rds_key *key)
{
	*key = (struct rds_key){ .type = RDS_TRANS_TCP };
	ipv6_addr_set_v4mapped(sk->sk_rcv_saddr, &key->laddr);
	ipv6_addr_set_v4mapped(sk->sk_daddr, &key->faddr);
#if IS_ENABLED(CONFIG_IPV6)
	if (sk->sk_family != AF_INET6)
		return;
	key->laddr = sk->sk_v6_rcv_saddr;
	key->faddr = sk->sk_v6_daddr;
	/* TCP leaves the incoming interface in mcast_oif. */
	if (rds_ip_is_scoped(&key->laddr) || rds_ip_is_scoped(&key->faddr))
		key->scope = sk->sk_bound_dev_if ?: READ_ONCE(inet6_sk(sk)->mcast_oif);
#endif
}

static void rds_tcp_listen_reset(struct socket *sock)
{
	tcp_abort(sock->sk, ECONNABORTED);
	sock_release(sock);
}

static void rds_tcp_listen_take(struct rds_tcp_net *tn, struct socket *sock)
{
	struct rds_conn *conn;
	struct rds_key key;

	rds_tcp_key_of(sock->sk, &key);
	conn = rds_conn_for_offer(tn->net, &rds_tcp_transport, &key, RDS_TCP_PORT);
	if (conn && !rds_key_is_lower(&key)) {
		rds_tcp_offer(conn, sock);
		rds_conn_put(conn);
		return;
	}

	rds_tcp_listen_reset(sock);
	if (conn) {
		rds_conn_prodded(conn);
		rds_conn_put(conn);
	}
}

/*
 * A stream from a peer that has overrun a socket can be neither read nor reset,
 * since TCP has acknowledged what it holds.  It waits, and so do those after it.
 */
static bool rds_tcp_must_wait(struct rds_tcp_net *tn, struct socket *sock)
{
	struct rds_key key, other;

	rds_tcp_key_of(sock->sk, &key);
	if (rds_key_is_lower(&key))
		return false;
	for (unsigned int i = 0; i < tn->nr_waiting; i++) {
		rds_tcp_key_of(tn->waiting[i]->sk, &other);
		if (!memcmp(&key, &other, sizeof(key)))
			return true;
	}
	return rds_peer_is_overrun(tn->net, &key);
}

static void rds_tcp_take_or_keep(struct rds_tcp_net *tn, struct socket *sock)
{
	if (rds_tcp_must_wait(tn, sock))
		tn->waiting[tn->nr_waiting++] = sock;
	else
		rds_tcp_listen_take(tn, sock);
}

static void rds_tcp_accept_all(struct work_struct *work)
{
	struct rds_tcp_net *tn = container_of(to_delayed_work(work), struct rds_tcp_net,
					      accept_work);
	unsigned int nr_kept = tn->nr_waiting;
	struct socket *sock;
	int err = 0;

	tn->nr_waiting = 0;
	for (unsigned int i = 0; i < nr_kept; i++)
		rds_tcp_take_or_keep(tn, tn->waiting[i]);

	/* A bounded round, so that stopping the listener never waits for a flood. */
	for (unsigned int i = 0; i < RDS_TCP_BACKLOG && !err; i++) {
		err = tn->nr_waiting < RDS_TCP_BACKLOG ?
		      kernel_accept(tn->listener, &sock, O_NONBLOCK) : -ENOBUFS;
		if (!err)
			rds_tcp_take_or_keep(tn, sock);
	}
	if (err != -EAGAIN || tn->nr_waiting)
		queue_delayed_work(rds_tcp_workqueue, &tn->accept_work, err ? ACCEPT_RETRY : 0);
}

/* New sockets inherit this callback, but not the pointer. */
static void rds_tcp_listener_ready(struct sock *sk)
{
	struct rds_tcp_net *tn;

	guard(rcu)();
	tn = rcu_dereference_sk_user_data(sk);
	if (tn)
		mod_delayed_work(rds_tcp_workqueue, &tn->accept_work, 0);
}

int rds_tcp_listen(struct rds_tcp_net *tn)
{
	union rds_sockaddr any = { .v6 = { AF_INET6, htons(RDS_TCP_PORT) } };
	struct sock *sk;
	int err;

	err = sock_create_kern(tn->net, AF_INET6, SOCK_STREAM, IPPROTO_TCP, &tn->listener);
	if (err == -EAFNOSUPPORT) {
		any.sa.sa_family = AF_INET;
		err = sock_create_kern(tn->net, AF_INET, SOCK_STREAM, IPPROTO_TCP, &tn->listener);
	}
	if (err)
		return err;

	INIT_DELAYED_WORK(&tn->accept_work, rds_tcp_accept_all);
	sk = tn->listener->sk;
	sk->sk_reuse = SK_CAN_REUSE;
	sk->sk_ipv6only = false;
	sk->sk_data_ready = rds_tcp_listener_ready;
	__rcu_assign_sk_user_data_with_flags(sk, tn, SK_USER_DATA_NOCOPY);

	err = kernel_bind(tn->listener, (struct sockaddr_unsized *)&any, sizeof(any)) ?:
	      kernel_listen(tn->listener, RDS_TCP_BACKLOG);
	if (err) {
		pr_err("rds_tcp: cannot listen on TCP port %u: %pe\n", RDS_TCP_PORT, ERR_PTR(err));
		sock_release(tn->listener);
	}
	return err;
}

void rds_tcp_unlisten(struct rds_tcp_net *tn)
{
	disable_delayed_work_sync(&tn->accept_work);
	while (tn->nr_waiting)
		rds_tcp_listen_reset(tn->waiting[--tn->nr_waiting]);
	rcu_assign_sk_user_data(tn->listener->sk, NULL);
	sock_release(tn->listener);
}
