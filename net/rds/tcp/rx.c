// SPDX-License-Identifier: GPL-2.0-only
/* Cuts the byte stream into messages. */
#include "tcp.h"

#define MEMORY_RETRY (HZ / 50)

struct reader {
	struct rds_tcp_link *tl;
	gfp_t gfp;
	bool despite_pause;
	bool paused;
	bool short_of_memory;
};

/* Acts on a whole header or a whole payload.  Returns false if it must be tried again. */
static bool rds_tcp_rx_advance(struct reader *reader)
{
	struct rds_tcp_link *tl = reader->tl;
	struct rds_tcp_rx *rx = &tl->rx;
	struct rds_msg *msg;
	struct rds_hdr hdr;

	if (!rx->msg && rx->got == RDS_HDR_BYTES) {
		rx->broken = !rds_link_decode(&tl->link, &hdr, rx->header);
		if (rx->broken)
			return false;
		WRITE_ONCE(rx->msg, rds_msg_incoming(&hdr, reader->gfp));
		reader->short_of_memory = !rx->msg;
		if (!rx->msg)
			return false;
		WRITE_ONCE(rx->len, hdr.len);
		WRITE_ONCE(rx->got, 0);
	}
	if (rx->msg && rx->got == rx->len) {
		bool first = !tl->link.greeted;

		msg = rx->msg;
		WRITE_ONCE(rx->msg, NULL);
		WRITE_ONCE(rx->got, 0);
		rds_link_deliver(&tl->link, msg);
		if (first && !tl->link.passive)
			rds_link_up(&tl->link);
	}
	return true;
}

/* Returns where the next bytes go, or NULL to leave them in the socket for now. */
static void *rds_tcp_next_room(struct reader *reader, u32 *room)
{
	struct rds_tcp_link *tl = reader->tl;
	struct rds_tcp_rx *rx = &tl->rx;
	void *to;

	if (!rx->msg) {
		*room = RDS_HDR_BYTES - rx->got;
		reader->paused = rds_link_paused(&tl->link) && !reader->despite_pause;
		return reader->paused ? NULL : rx->header + rx->got;
	}
	to = rds_msg_room(rx->msg, rx->got, room, reader->gfp);
	reader->short_of_memory = !to;
	return to;
}

static int rds_tcp_rx_consume(read_descriptor_t *desc, struct sk_buff *skb, unsigned int offset,
			      size_t len)
{
	struct reader *reader = desc->arg.data;
	size_t used = 0;

	while (used < len) {
		u32 part;
		void *to = rds_tcp_next_room(reader, &part);

		part = min_t(size_t, part, len - used);
		if (!to || skb_copy_bits(skb, offset + used, to, part))
			goto stop;
		used += part;
		WRITE_ONCE(reader->tl->rx.got, reader->tl->rx.got + part);
		if (!rds_tcp_rx_advance(reader))
			goto stop;
	}
	return used;
stop:
	desc->count = 0;
	return used;
}

/* Takes what the socket holds; false if some is left.  The caller has its lock. */
static bool rds_tcp_read_socket(struct rds_tcp_link *tl, gfp_t gfp, bool despite_pause)
{
	struct reader reader = { tl, gfp, despite_pause };
	read_descriptor_t desc = { .arg.data = &reader, .count = 1 };

	if (!tl->rx.broken && rds_tcp_rx_advance(&reader))
		tcp_read_sock(tl->sock->sk, &desc, rds_tcp_rx_consume);
	if (reader.short_of_memory)
		queue_delayed_work(rds_tcp_workqueue, &tl->rx.work, MEMORY_RETRY);
	return !reader.paused && !reader.short_of_memory;
}

/* With @despite_pause it is the last chance for what TCP has acknowledged. */
bool rds_tcp_drain(struct rds_link *link, bool despite_pause)
{
	gfp_t gfp = GFP_KERNEL | (despite_pause ? __GFP_NOFAIL : 0);
	struct rds_tcp_link *tl = to_tcp_link(link);
	bool empty;

	lock_sock(tl->sock->sk);
	WRITE_ONCE(tl->rx.has_turn, true);
	empty = rds_tcp_read_socket(tl, gfp, despite_pause);
	release_sock(tl->sock->sk);
	return empty;
}

/* For a link that is connected.  Sleeps. */
void rds_tcp_read(struct rds_tcp_link *tl)
{
	if (READ_ONCE(tl->rx.has_turn))
		rds_tcp_drain(&tl->link, false);
	else if (!rds_stream_catch_up(&tl->link, false) && !rds_link_paused(&tl->link))
		queue_delayed_work(rds_tcp_workqueue, &tl->rx.work, MEMORY_RETRY);
}

void rds_tcp_data_ready(struct sock *sk)
{
	struct rds_tcp_link *tl = sk->sk_user_data;

	if (!tl || !tl->connected)
		return;
	rds_tcp_count(tl->tn, tcp_data_ready_calls);
	if (tl->rx.has_turn)
		rds_tcp_read_socket(tl, GFP_ATOMIC | __GFP_NOWARN, false);
	else
		queue_delayed_work(rds_tcp_workqueue, &tl->rx.work, 0);
}

void rds_tcp_rx_work(struct work_struct *work)
{
	rds_tcp_read(container_of(to_delayed_work(work), struct rds_tcp_link, rx.work));
}

void rds_tcp_resume(struct rds_link *link)
{
	mod_delayed_work(rds_tcp_workqueue, &to_tcp_link(link)->rx.work, 0);
}
