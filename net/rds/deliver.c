// SPDX-License-Identifier: GPL-2.0-only
/* Takes whole messages from the links, drops duplicates and routes the rest. */
#include "socket.h"

/* Decodes a header from the peer.  If it is bad, fails the link and returns false. */
bool rds_link_decode(struct rds_link *link, struct rds_hdr *hdr, const u8 *wire)
{
	switch (rds_hdr_decode(hdr, wire, !link->conn->trans->stream)) {
	case RDS_HDR_OK:
		return true;
	case RDS_HDR_BAD_CHECKSUM:
		rds_count(link->conn->rn, recv_drop_bad_checksum);
		rds_link_fail(link, RDMA_REASON_RDS_BAD_FRAME, -EBADMSG, "bad header checksum");
		break;
	case RDS_HDR_TOO_LONG:
		rds_link_fail(link, RDMA_REASON_RDS_BAD_FRAME, -EMSGSIZE, "a message of %u bytes",
			      hdr->len);
		break;
	}
	return false;
}
EXPORT_SYMBOL_GPL(rds_link_decode);

/* While this is true, the link should take no more from the peer. */
bool rds_link_paused(const struct rds_link *link)
{
	return READ_ONCE(link->conn->paused);
}
EXPORT_SYMBOL_GPL(rds_link_paused);

static void rds_set_peer_paths(struct rds_conn *conn, u16 npaths)
{
	lockdep_assert_held(&conn->lock);
	conn->peer_paths = clamp_t(u16, npaths, 1, conn->trans->max_paths);
	rds_conn_widen(conn);
}

/*
 * Stock may pair our paths with different ones of its own after a failure, which
 * defeats its test for duplicates; so it gets our messages on one path.
 */
static void rds_follow_peer(struct rds_link *link)
{
	struct rds_conn *conn = link->conn;
	bool changed = link->generation != conn->peer_generation;

	lockdep_assert_held(&conn->lock);
	if (changed && (rds_history_restart(link) || conn->peer_generation))
		rds_report(conn->paths, RDMA_REASON_RDS_PEER_RESTARTED, 0, NULL);
	conn->met_on = link->number;
	conn->peer_generation = link->generation;
	/* Our first map was made for the peer that we knew before. */
	if (conn->is_hawser != link->is_hawser && READ_ONCE(conn->rn->nr_full))
		conn->paths->map_due = true;
	conn->is_hawser = link->is_hawser;
	if (link->generation)
		rds_set_peer_paths(conn, link->peer_paths);
	if (changed || !conn->lanes)
		rds_queue_spread(conn, link->peer_paths ?: 1);
}

/* The first message on a link says who the peer is, and the newest link is right. */
static void rds_meet_peer(struct rds_link *link, const struct rds_hdr *hdr)
{
	struct rds_conn *conn = link->conn;

	if (hdr->flags == RDS_HDR_MAP && hdr->generation) {
		link->generation = hdr->generation;
		link->peer_paths = clamp_t(u16, hdr->npaths, 1, conn->trans->max_paths);
		link->is_hawser = hdr->version == RDS_HAWSER_VERSION;
	}
	scoped_guard(spinlock_bh, &conn->lock) {
		if (link->number >= conn->met_on)
			rds_follow_peer(link);
		WRITE_ONCE(link->greeted, true);
	}
	if (conn->trans->stream && !link->generation)
		rds_probe_send(conn);
	rds_for_each_path(path, conn)
		rds_path_kick(path, false);
}

/*
 * Ours sends its maps on one link at a time, so one on an older link is out of date.
 * Stock sends them on any of its streams, so there we can only note the doubt.
 */
static bool rds_deliver_admit_map(struct rds_link *link)
{
	struct rds_conn *conn = link->conn;

	guard(spinlock_bh)(&conn->lock);
	if (conn->is_hawser && link->number < conn->map_on)
		return false;
	if (link->generation)
		conn->maps_mixed = false;
	else if (conn->map_on && conn->map_on != link->number)
		conn->maps_mixed = true;
	conn->map_on = link->number;
	return true;
}

static void rds_deliver_take_map(struct rds_link *link, struct rds_msg *map)
{
	if ((map->hdr.len != RDS_MAP_BYTES &&
	     (map->hdr.len != RDS_LONG_MAP_BYTES || !link->is_hawser)) ||
	    !rds_deliver_admit_map(link)) {
		rds_msg_put(map);
		return;
	}
	rds_cong_map_arrived(link->conn, map);
}

/* Learns what a stock peer's message on a stream tells.  Returns true if that was all of it. */
static bool rds_hear_stock(struct rds_link *link, const struct rds_hdr *hdr)
{
	struct rds_conn *conn = link->conn;
	bool answer = rds_hdr_answers_probe(hdr);

	if (rds_history_shows_restart(link, hdr)) {
		rds_history_restart(link);
		guard(spinlock_bh)(&conn->lock);
		rds_report(conn->paths, RDMA_REASON_RDS_PEER_RESTARTED, 0, NULL);
	}
	conn->probed |= answer || rds_hdr_is_probe(hdr);
	if (answer) {
		guard(spinlock_bh)(&conn->lock);
		rds_set_peer_paths(conn, hdr->npaths);
	}
	return answer;
}

/* Consumes @msg. */
void rds_deliver_to_port(struct rds_conn *conn, struct rds_msg *msg, const struct in6_addr *from,
			 const struct in6_addr *to)
{
	struct rds_sock *rs;
	bool taken = false;

	msg->from = (struct rds_addr){ *from, conn->key.scope, msg->hdr.sport };
	msg->tos = conn->key.tos;

	rcu_read_lock();
	rs = rds_port_lookup(conn->rn, to, msg->hdr.dport, conn->key.scope);
	if (rs)
		taken = rds_inbox_add(rs, msg, conn);
	else
		rds_count(conn->rn, recv_drop_no_sock);
	rcu_read_unlock();

	if (!taken)
		rds_msg_put(msg);
}

static void rds_deliver_route(struct rds_conn *conn, struct rds_msg *msg)
{
	WRITE_ONCE(conn->next_rx_seq, msg->hdr.seq + 1);
	if (msg->hdr.dport == RDS_PING_PORT) {
		rds_ping_answer(conn, msg->hdr.sport);
		rds_msg_put(msg);
		return;
	}
	WRITE_ONCE(conn->has_delivered, true);
	rds_deliver_to_port(conn, msg, &conn->key.faddr, &conn->key.laddr);
}

/**
 * rds_link_deliver - hand over a whole message from the peer
 * @link: where it arrived; the transport serialises these calls
 * @msg: the message, which is consumed and never refused
 *
 * Context: May call the xmit method of any link.
 */
void rds_link_deliver(struct rds_link *link, struct rds_msg *msg)
{
	struct rds_conn *conn = link->conn;

	/* An old stream and the one that replaced it can bring the same messages at once. */
	guard(spinlock_bh)(&conn->rx_lock);
	if (!link->greeted)
		rds_meet_peer(link, &msg->hdr);
	if (msg->hdr.flags == RDS_HDR_MAP) {
		rds_deliver_take_map(link, msg);
		return;
	}
	if (msg->hdr.flags & RDS_HDR_WANT_ACK)
		rds_count(conn->rn, recv_ack_required);

	if (conn->trans->stream && !link->generation && rds_hear_stock(link, &msg->hdr)) {
		rds_msg_put(msg);
	} else if (rds_history_admit(link, msg)) {
		rds_deliver_route(conn, msg);
	} else {
		rds_count(conn->rn, recv_drop_old_seq);
		rds_msg_put(msg);
	}
}
EXPORT_SYMBOL_GPL(rds_link_deliver);
