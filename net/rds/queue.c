// SPDX-License-Identifier: GPL-2.0-only
/*
 * The send queues.  A message stays on its path's queue, and charged to its
 * socket, until the peer acknowledges it or the sender cancels it.  A cursor
 * divides what this link has sent from the rest; a new link starts again.
 * What is for a port that is full is parked, so that it delays no other.
 */
#include "socket.h"

/* A port keeps to one path, which keeps its messages in order. */
static struct rds_path *rds_path_of(struct rds_conn *conn, const struct rds_msg *msg)
{
	return &conn->paths[conn->lanes > 1 ? msg->hdr.sport % conn->lanes : 0];
}

static void rds_queue_append(struct rds_path *path, struct rds_msg *msg)
{
	list_add_tail(&msg->node, &path->queue);
	if (path->cursor == &path->queue)
		path->cursor = &msg->node;
}

/* Gives @msg its number, unless it has to be parked. */
static void rds_queue_enqueue(struct rds_conn *conn, struct rds_msg *msg)
{
	if (unlikely(rds_cong_is_full(conn, msg->hdr.dport))) {
		list_add_tail(&msg->node, &conn->parked);
		return;
	}
	msg->hdr.seq = conn->next_tx_seq++;
	rds_queue_append(rds_path_of(conn, msg), msg);
}

static void rds_queue_unmark(struct rds_path *path, struct rds_msg *msg)
{
	path->in_flight--;
	path->in_flight_bytes -= msg->hdr.len;
	msg->mark = 0;
	if (msg->borrowed)
		rds_loan_end(&msg->zcopy->loan, msg->sender);
}

static void rds_queue_detach(struct rds_path *path, struct rds_msg *msg)
{
	if (path->cursor == &msg->node)
		path->cursor = msg->node.next;
	if (msg->mark)
		rds_queue_unmark(path, msg);
	list_del(&msg->node);
}

/* The caller passes @done to rds_queue_release() once it has dropped the lock. */
static void rds_queue_retire(struct rds_path *path, struct rds_msg *msg, struct list_head *done)
{
	struct rds_conn *conn = path->conn;

	lockdep_assert_held(&conn->lock);
	if (msg->sender)
		conn->user_msgs--;
	else
		conn->own_msgs--;
	rds_queue_detach(path, msg);
	list_add_tail(&msg->node, done);
}

/* Sleeps only for a message that was never sent and has operations. */
void rds_queue_release(struct list_head *done)
{
	struct rds_msg *msg, *next;

	list_for_each_entry_safe(msg, next, done, node) {
		if (msg->ops)
			rds_ops_cancel(msg);
		if (msg->sender)
			rds_sock_uncharge(msg->sender, msg->hdr.len);
		rds_msg_put(msg);
	}
}

/*
 * Queues @msg, takes over the caller's reference and starts to send.  Fails
 * with -ESTALE on a connection that is being destroyed, and with -ENOBUFS for
 * one pong too many.
 */
int rds_queue_add(struct rds_conn *conn, struct rds_msg *msg, bool may_sleep)
{
	struct rds_link *link;
	struct rds_path *path;

	scoped_guard(spinlock_bh, &conn->lock) {
		if (conn->dead)
			return -ESTALE;
		if (msg->sender) {
			conn->user_msgs++;
			conn->owner = msg->sender->owner;
		} else if (conn->own_msgs < RDS_MAX_OWN_MSGS) {
			conn->own_msgs++;
		} else {
			return -ENOBUFS;
		}

		path = rds_path_of(conn, msg);
		rds_queue_enqueue(conn, msg);
		link = rds_path_hold(path);
		if (!link && msg->sender)
			rds_path_step(conn->paths, RDS_IN_DEMAND);
	}
	rds_count(conn->rn, send_queued);
	if (link) {
		conn->trans->xmit(link, may_sleep);
		rds_link_release(link);
	}
	return 0;
}

/* While acknowledgments ride on the peer's own messages, none is asked for. */
static bool rds_ack_is_due(const struct rds_path *path)
{
	const struct rds_settings *settings = &path->conn->rn->settings;

	return min(path->unasked, path->in_flight) >= READ_ONCE(settings->max_unacked_packets) ||
	       min(path->unasked_bytes, path->in_flight_bytes) >=
			READ_ONCE(settings->max_unacked_bytes);
}

static void rds_take_message(struct rds_path *path, struct rds_frame *frame)
{
	struct rds_msg *msg = list_entry(path->cursor, struct rds_msg, node);
	u32 len = msg->hdr.len;

	path->cursor = msg->node.next;
	path->sent_bytes += RDS_HDR_BYTES + len;
	path->in_flight++;
	path->in_flight_bytes += len;
	path->unasked++;
	path->unasked_bytes += len;
	msg->mark = path->conn->trans->stream ? path->sent_bytes : msg->hdr.seq;

	frame->msg = rds_msg_get(msg);
	frame->hdr = msg->hdr;
	frame->ops = msg->ops;
	msg->ops = NULL;
	for (struct rds_op *op = frame->ops; op; op = op->next) {
		op->msg = rds_msg_get(msg);
		rds_loan_begin(&op->loan, msg, path);
	}
	if (msg->borrowed)
		rds_loan_begin(&msg->zcopy->loan, msg, path);

	if (rds_ack_is_due(path))
		frame->hdr.flags |= RDS_HDR_WANT_ACK;
	if (frame->hdr.flags & RDS_HDR_WANT_ACK) {
		path->unasked = 0;
		path->unasked_bytes = 0;
		rds_count(path->conn->rn, send_ack_required);
	}
}

/*
 * Every link starts with a map, which also introduces us; stock ignores the
 * extensions there.  Maps could overtake each other on different paths, so
 * only the first path carries the bits.
 */
static bool rds_queue_take_map(struct rds_link *link, struct rds_frame *frame, u32 len)
{
	struct rds_conn *conn = link->conn;

	frame->ops = NULL;
	frame->hdr = (struct rds_hdr){
		.len = len,
		.flags = RDS_HDR_MAP,
		.npaths = conn->trans->max_paths,
		.generation = conn->generation,
		.version = RDS_HAWSER_VERSION,
	};
	frame->msg = len ? rds_cong_build_map(conn, len) : rds_msg_alloc(0, GFP_ATOMIC);
	if (!frame->msg) {
		rds_count(conn->rn, cong_send_error);
		rds_link_fail(link, RDMA_REASON_NO_MEMORY, -ENOMEM, "for a congestion map");
	}
	return frame->msg;
}

static u32 rds_map_length(const struct rds_path *path)
{
	const struct rds_conn *conn = path->conn;

	if (!path->map_due || path != conn->paths)
		return 0;
	return conn->is_hawser && READ_ONCE(conn->rn->nr_full) ? RDS_LONG_MAP_BYTES : RDS_MAP_BYTES;
}

/* TCP acknowledges for a stream that the peer may yet refuse, so ours must speak first. */
static bool rds_queue_may_send(const struct rds_link *link)
{
	const struct rds_conn *conn = link->conn;

	return conn->lanes && (link->greeted || !conn->is_hawser || !conn->trans->stream);
}

/**
 * rds_link_next - take the next frame to send
 * @link: the link, whose transport serialises these calls
 * @frame: receives it
 *
 * Return: false if there is none, or if the link is no longer up.
 */
bool rds_link_next(struct rds_link *link, struct rds_frame *frame)
{
	struct rds_conn *conn = link->conn;
	struct rds_path *path;
	LIST_HEAD(done);
	u32 map_len;

	spin_lock_bh(&conn->lock);
	path = link->path;
	if (!path || path->link != link || path->state != RDS_UP)
		goto none;
	if (path->map_due || path->poke_due) {
		map_len = rds_map_length(path);
		path->map_due = false;
		path->poke_due = false;
		path->sent_bytes += RDS_HDR_BYTES + map_len;
		spin_unlock_bh(&conn->lock);
		return rds_queue_take_map(link, frame, map_len);
	}
	if (path->cursor == &path->queue || !rds_queue_may_send(link))
		goto none;

	rds_take_message(path, frame);
	if (frame->msg->silent)
		rds_queue_retire(path, frame->msg, &done);
	spin_unlock_bh(&conn->lock);
	rds_queue_release(&done);
	return true;
none:
	spin_unlock_bh(&conn->lock);
	return false;
}
EXPORT_SYMBOL_GPL(rds_link_next);

/**
 * rds_link_acked - the peer has all that this link sent up to a point
 * @link: the link
 * @mark: a sequence number, or on a stream a count of bytes
 */
void rds_link_acked(struct rds_link *link, u64 mark)
{
	struct rds_conn *conn = link->conn;
	struct rds_msg *msg, *next;
	LIST_HEAD(done);

	scoped_guard(spinlock_bh, &conn->lock) {
		if (!link->path || link->path->link != link)
			return;
		list_for_each_entry_safe(msg, next, &link->path->queue, node) {
			if (!msg->mark || msg->mark > mark)
				break;
			rds_queue_retire(link->path, msg, &done);
			rds_count(conn->rn, send_drop_acked);
		}
		/* On RDMA each of the peer's frames repeats the last acknowledgment. */
		if (conn->trans->stream || !list_empty(&done))
			WRITE_ONCE(link->path->moved_at, jiffies);
	}
	rds_queue_release(&done);
	rds_pongs_repay(conn);
}
EXPORT_SYMBOL_GPL(rds_link_acked);

/* The link is gone: what it sent may or may not have arrived. */
void rds_queue_rewind(struct rds_path *path, struct list_head *done)
{
	struct rds_msg *msg, *next;

	lockdep_assert_held(&path->conn->lock);
	list_for_each_entry_safe(msg, next, &path->queue, node) {
		if (!msg->mark)
			break;
		rds_queue_unmark(path, msg);
		msg->hdr.flags |= RDS_HDR_RESENT | RDS_HDR_WANT_ACK;
		if (msg->cancelled)
			rds_queue_retire(path, msg, done);
	}
	path->cursor = path->queue.next;
	path->sent_bytes = 0;
}

/* The peer's full ports have changed.  What may have arrived already keeps its number. */
void rds_queue_repark(struct rds_conn *conn)
{
	struct rds_msg *msg, *next;
	LIST_HEAD(waiting);

	lockdep_assert_held(&conn->lock);
	list_splice_init(&conn->parked, &waiting);
	rds_for_each_path(path, conn) {
		list_for_each_entry_safe(msg, next, &path->queue, node) {
			if (msg->mark || msg->hdr.flags & RDS_HDR_RESENT ||
			    !rds_cong_is_full(conn, msg->hdr.dport))
				continue;
			rds_queue_detach(path, msg);
			list_add_tail(&msg->node, &conn->parked);
		}
	}
	list_for_each_entry_safe(msg, next, &waiting, node)
		rds_queue_enqueue(conn, msg);
}

/* A peer that is new to us can take messages on @lanes paths. */
void rds_queue_spread(struct rds_conn *conn, u8 lanes)
{
	bool merging = lanes < conn->lanes;
	struct rds_msg *msg, *next;

	lockdep_assert_held(&conn->lock);
	/* What is on its way must not be overtaken, so then we stay narrow. */
	if (lanes == conn->lanes || (!merging && conn->paths->in_flight))
		return;

	conn->lanes = lanes;
	rds_for_each_path(path, conn) {
		list_for_each_entry_safe(msg, next, &path->queue, node) {
			if (rds_path_of(conn, msg) == path || msg->cancelled)
				continue;
			rds_queue_detach(path, msg);
			if (merging) {
				/* Stock wants the numbers on one path to rise. */
				msg->hdr.seq = conn->next_tx_seq++;
				msg->hdr.flags &= ~RDS_HDR_RESENT;
			}
			rds_queue_append(rds_path_of(conn, msg), msg);
		}
	}
}

/* Takes back a message that this link has sent, unless it is gone already. */
void rds_queue_drop(struct rds_path *path, struct rds_msg *msg)
{
	LIST_HEAD(done);

	scoped_guard(spinlock_bh, &path->conn->lock)
		if (msg->mark)
			rds_queue_retire(path, msg, &done);
	rds_queue_release(&done);
}

static void rds_cancel_in(struct rds_path *path, struct list_head *list, const struct rds_sock *rs,
			  int port, struct list_head *done)
{
	struct rds_msg *msg, *next;

	list_for_each_entry_safe(msg, next, list, node) {
		if ((rs && msg->sender != rs) || (port >= 0 && msg->hdr.dport != port))
			continue;
		if (msg->borrowed && msg->mark)
			msg->cancelled = true;
		else
			rds_queue_retire(path, msg, done);
	}
}

/* Drops what @rs sent to @port.  NULL is any sender, and -1 any port.  Sleeps. */
void rds_queue_cancel(struct rds_conn *conn, const struct rds_sock *rs, int port)
{
	LIST_HEAD(done);

	spin_lock_bh(&conn->lock);
	rds_for_each_path(path, conn)
		rds_cancel_in(path, &path->queue, rs, port, &done);
	rds_cancel_in(conn->paths, &conn->parked, rs, port, &done);
	spin_unlock_bh(&conn->lock);
	rds_queue_release(&done);
}
