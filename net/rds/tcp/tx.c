// SPDX-License-Identifier: GPL-2.0-only
/* Writes frames to the stream.  TCP's own acknowledgment is the one that counts. */
#include "tcp.h"

#define SEND_FLAGS (MSG_DONTWAIT | MSG_NOSIGNAL)

/* The header, with the payload too if that is short. */
static int rds_tcp_send_copied(struct rds_tcp_link *tl)
{
	struct rds_msg *msg = tl->tx.frame.msg;
	struct msghdr mh = { .msg_flags = SEND_FLAGS | (msg->vecs ? MSG_MORE : 0) };
	const struct kvec parts[] = {
		{ tl->tx.header, RDS_HDR_BYTES },
		{ msg->data, msg->vecs ? 0 : msg->hdr.len },
	};

	iov_iter_kvec(&mh.msg_iter, ITER_SOURCE, parts, 2, RDS_HDR_BYTES + parts[1].iov_len);
	iov_iter_advance(&mh.msg_iter, tl->tx.sent);
	return sock_sendmsg(tl->sock, &mh);
}

static int rds_tcp_send_pages(struct rds_tcp_link *tl)
{
	struct msghdr mh = { .msg_flags = SEND_FLAGS };
	struct rds_msg *msg = tl->tx.frame.msg;

	/* TCP cannot borrow slab memory. */
	if (RDS_FRAG_IS_PAGE || msg->borrowed)
		mh.msg_flags |= MSG_SPLICE_PAGES;
	iov_iter_bvec(&mh.msg_iter, ITER_SOURCE, msg->vecs, msg->nr_vecs, msg->hdr.len);
	iov_iter_advance(&mh.msg_iter, tl->tx.sent - RDS_HDR_BYTES);
	return sock_sendmsg(tl->sock, &mh);
}

static void rds_tcp_wait_for_room(struct rds_tcp_link *tl)
{
	rds_tcp_count(tl->tn, tcp_sndbuf_full);
	WRITE_ONCE(tl->tx.blocked, true);
	smp_mb();	/* pairs with the one in tcp_check_space() */
	/* If room came meanwhile, or it was memory that ran out, no callback is due. */
	if (sk_stream_is_writeable(tl->sock->sk))
		queue_delayed_work(rds_tcp_workqueue, &tl->tx.work, 1);
}

static void rds_tcp_send_frames(struct rds_tcp_link *tl)
{
	struct rds_tcp_tx *tx = &tl->tx;
	int sent;

	guard(mutex)(&tx->mutex);
	WRITE_ONCE(tx->blocked, false);
	for (;;) {
		if (!tx->frame.msg) {
			if (!rds_link_next(&tl->link, &tx->frame))
				return;
			rds_hdr_encode(&tx->frame.hdr, tx->header, false);
			tx->sent = 0;
		}

		if (tx->sent < RDS_HDR_BYTES || !tx->frame.msg->vecs)
			sent = rds_tcp_send_copied(tl);
		else
			sent = rds_tcp_send_pages(tl);
		if (sent <= 0)
			break;

		tx->sent += sent;
		if (tx->sent == RDS_HDR_BYTES + tx->frame.hdr.len) {
			rds_msg_put(tx->frame.msg);
			tx->frame.msg = NULL;
			cond_resched();
		}
	}
	if (sent == -EAGAIN)
		rds_tcp_wait_for_room(tl);
	else
		rds_tcp_fail(tl, sent);
}

void rds_tcp_xmit(struct rds_link *link, bool may_sleep)
{
	struct rds_tcp_link *tl = to_tcp_link(link);

	if (!may_sleep)
		mod_delayed_work(rds_tcp_workqueue, &tl->tx.work, 0);
	else if (!READ_ONCE(tl->tx.blocked))
		rds_tcp_send_frames(tl);
}

void rds_tcp_tx_work(struct work_struct *work)
{
	rds_tcp_send_frames(container_of(to_delayed_work(work), struct rds_tcp_link, tx.work));
}

/* The caller has the socket's lock. */
void rds_tcp_note_acks(struct rds_tcp_link *tl)
{
	u32 una = tcp_sk(tl->sock->sk)->snd_una;

	if (!tl->connected || !after(una, tl->tx.una))
		return;
	tl->tx.acked += una - tl->tx.una;
	WRITE_ONCE(tl->tx.una, una);
	rds_link_acked(&tl->link, tl->tx.acked);
}

void rds_tcp_write_space(struct sock *sk)
{
	struct rds_tcp_link *tl = sk->sk_user_data;

	if (!tl)
		return;
	rds_tcp_count(tl->tn, tcp_write_space_calls);
	rds_tcp_note_acks(tl);
	if (READ_ONCE(tl->tx.blocked) && sk_stream_is_writeable(sk))
		mod_delayed_work(rds_tcp_workqueue, &tl->tx.work, 0);
}
