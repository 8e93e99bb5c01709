// SPDX-License-Identifier: GPL-2.0-only
/* Opens, watches and closes the socket of one link. */
#include "tcp.h"

#define KEEPALIVE_SECONDS	5
#define KEEPALIVE_PROBES	5

/*
 * A stock peer may reset a connection that TCP has accepted, and lose what it
 * acknowledged meanwhile.  So we wait to hear from it, but not for ever.
 */
#define TRUST_DELAY		HZ

void rds_tcp_fail(struct rds_tcp_link *tl, int err)
{
	struct rdma_verdict verdict = rdma_classify_errno(err ?: -ECONNRESET);

	verdict.code = err;
	if (!err)
		verdict.words = "The TCP connection was closed";
	if (verdict.fault == RDMA_FAULT_NO_ANSWER)
		verdict.fault = RDMA_FAULT_SILENCE;
	/* The peer drops a stream that it does not want before it greets us. */
	else if (verdict.fault == RDMA_FAULT_RESET && !READ_ONCE(tl->link.greeted))
		verdict.fault = RDMA_FAULT_WITHDRAWN;
	rds_link_lose(&tl->link, verdict);
}

static void rds_tcp_note_connected(struct rds_tcp_link *tl)
{
	tl->connected = true;
	tl->tx.una = tcp_sk(tl->sock->sk)->write_seq;
	rds_stream_join(&tl->link);
}

static void rds_tcp_link_state_change(struct sock *sk)
{
	struct rds_tcp_link *tl = sk->sk_user_data;

	if (!tl || tl->closing || sk->sk_state == TCP_SYN_SENT || sk->sk_state == TCP_SYN_RECV)
		return;
	if (sk->sk_state != TCP_ESTABLISHED) {
		rds_tcp_fail(tl, -READ_ONCE(sk->sk_err));
	} else if (!tl->connected && !tl->prod) {
		rds_tcp_note_connected(tl);
		queue_delayed_work(rds_tcp_workqueue, &tl->trust_work, TRUST_DELAY);
	}
}

static void rds_tcp_link_trust(struct work_struct *work)
{
	rds_link_up(&container_of(to_delayed_work(work), struct rds_tcp_link, trust_work)->link);
}

static struct rds_tcp_link *rds_tcp_alloc_link(struct rds_conn *conn, bool passive)
{
	struct rds_tcp_link *tl = kzalloc(sizeof(*tl), GFP_KERNEL);

	if (!tl)
		return NULL;
	rds_link_init(&tl->link, conn, passive);
	tl->link.port = RDS_TCP_PORT;
	tl->link.stage = passive ? "accepting" : "connecting";
	tl->tn = net_generic(tl->link.net, rds_tcp_net_id);
	tl->prod = !passive && !rds_key_is_lower(tl->link.key);
	mutex_init(&tl->tx.mutex);
	INIT_DELAYED_WORK(&tl->trust_work, rds_tcp_link_trust);
	INIT_DELAYED_WORK(&tl->rx.work, rds_tcp_rx_work);
	INIT_DELAYED_WORK(&tl->tx.work, rds_tcp_tx_work);
	return tl;
}

struct rds_link *rds_tcp_create(struct rds_conn *conn)
{
	struct rds_tcp_link *tl = rds_tcp_alloc_link(conn, false);

	return tl ? &tl->link : NULL;
}

/* The callbacks all run under the socket's lock, so that is what guards them. */
static void rds_tcp_link_adopt(struct rds_tcp_link *tl, struct socket *sock)
{
	int sndbuf = READ_ONCE(tl->tn->sndbuf), rcvbuf = READ_ONCE(tl->tn->rcvbuf);
	struct sock *sk = sock->sk;

	tl->sock = sock;
	tcp_sock_set_nodelay(sk);
	tcp_sock_set_keepidle(sk, KEEPALIVE_SECONDS);
	tcp_sock_set_keepintvl(sk, KEEPALIVE_SECONDS);
	tcp_sock_set_keepcnt(sk, KEEPALIVE_PROBES);
	sock_set_keepalive(sk);

	lock_sock(sk);
	if (sndbuf) {
		WRITE_ONCE(sk->sk_sndbuf, sndbuf);
		sk->sk_userlocks |= SOCK_SNDBUF_LOCK;
	}
	if (rcvbuf) {
		WRITE_ONCE(sk->sk_rcvbuf, rcvbuf);
		sk->sk_userlocks |= SOCK_RCVBUF_LOCK;
	}
	sk->sk_user_data = tl;
	sk->sk_data_ready = rds_tcp_data_ready;
	sk->sk_write_space = rds_tcp_write_space;
	sk->sk_state_change = rds_tcp_link_state_change;
	/* Never cleared, so that TCP tells us of every acknowledgment. */
	set_bit(SOCK_NOSPACE, &sock->flags);

	if (tl->link.passive) {
		rds_tcp_note_connected(tl);
		rds_tcp_link_state_change(sk);
	}
	release_sock(sk);
}

void rds_tcp_connect(struct rds_link *link)
{
	struct rds_tcp_link *tl = to_tcp_link(link);
	const struct rds_key *key = link->key;
	union rds_sockaddr local, peer;
	struct socket *sock;
	int len, err;

	len = rds_sockaddr_fill(&local, &key->laddr, 0, key->scope);
	rds_sockaddr_fill(&peer, &key->faddr, RDS_TCP_PORT, key->scope);

	err = sock_create_kern(link->net, local.sa.sa_family, SOCK_STREAM, IPPROTO_TCP, &sock);
	if (!err) {
		rds_tcp_link_adopt(tl, sock);
		err = kernel_bind(sock, (struct sockaddr_unsized *)&local, len);
	}
	if (err) {
		rds_link_fail(link, RDMA_REASON_RDS_SETUP_FAILED, err, "making the TCP socket");
		return;
	}
	err = kernel_connect(sock, (struct sockaddr_unsized *)&peer, len, O_NONBLOCK);
	if (err && err != -EINPROGRESS)
		rds_tcp_fail(tl, err);
}

/* Takes over @sock.  Even if the offer is refused, what has arrived is delivered. */
void rds_tcp_offer(struct rds_conn *conn, struct socket *sock)
{
	struct rds_tcp_link *tl = rds_tcp_alloc_link(conn, true);

	if (!tl) {
		tcp_abort(sock->sk, ECONNABORTED);
		sock_release(sock);
		return;
	}
	rds_tcp_link_adopt(tl, sock);
	rds_tcp_read(tl);
	if (rds_link_offer(&tl->link))
		return;
	rds_tcp_count(tl->tn, tcp_connect_raced);
	rds_tcp_close(&tl->link);
	rds_tcp_free(&tl->link);
}

/*
 * Aborting first means that nothing more is acknowledged while we drain, and
 * that no timer outlives the socket in a namespace that it does not hold.
 */
void rds_tcp_close(struct rds_link *link)
{
	struct rds_tcp_link *tl = to_tcp_link(link);
	struct sock *sk;

	disable_delayed_work_sync(&tl->trust_work);
	disable_delayed_work_sync(&tl->rx.work);
	disable_delayed_work_sync(&tl->tx.work);
	if (!tl->sock)
		return;
	sk = tl->sock->sk;

	lock_sock(sk);
	tl->closing = true;
	release_sock(sk);
	tcp_abort(sk, ECONNABORTED);

	if (tl->connected) {
		if (READ_ONCE(tl->rx.has_turn))
			rds_tcp_drain(link, true);
		else
			rds_stream_catch_up(link, true);
		rds_stream_leave(link);
	}

	lock_sock(sk);
	rds_tcp_note_acks(tl);
	sk->sk_user_data = NULL;
	release_sock(sk);
	sock_release(tl->sock);
}

void rds_tcp_free(struct rds_link *link)
{
	struct rds_tcp_link *tl = to_tcp_link(link);

	if (tl->rx.msg)
		rds_msg_put(tl->rx.msg);
	if (tl->tx.frame.msg)
		rds_msg_put(tl->tx.frame.msg);
	kfree(tl);
}

/* A snapshot without the socket's lock. */
void rds_tcp_describe(struct rds_link *link, struct rds_info *info, bool v6)
{
	struct rds_tcp_link *tl = to_tcp_link(link);
	const struct sock *sk = tl->sock->sk;
	u32 got = READ_ONCE(tl->rx.got), write_seq = READ_ONCE(tcp_sk(sk)->write_seq);
	bool in_payload = READ_ONCE(tl->rx.msg);
	const struct rds6_info_tcp_socket six = {
		.local_addr = link->key->laddr,
		.local_port = inet_sk(sk)->inet_sport,
		.peer_addr = link->key->faddr,
		.peer_port = inet_sk(sk)->inet_dport,
		.hdr_rem = in_payload ? 0 : RDS_HDR_BYTES - got,
		.data_rem = in_payload ? READ_ONCE(tl->rx.len) - got : 0,
		.last_sent_nxt = write_seq,
		.last_expected_una = write_seq,
		.last_seen_una = READ_ONCE(tl->tx.una),
	};
	const struct rds_info_tcp_socket four = {
		link->key->laddr.s6_addr32[3], six.local_port, link->key->faddr.s6_addr32[3],
		six.peer_port, six.hdr_rem, six.data_rem, write_seq, write_seq, six.last_seen_una,
	};

	rds_info_add(info, v6 ? (void *)&six : &four, v6 ? sizeof(six) : sizeof(four));
}
