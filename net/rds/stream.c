// SPDX-License-Identifier: GPL-2.0-only
/*
 * Keeps order between the streams of one connection.  A stream acknowledges what
 * is still unread, and can die unheard.  The peer then goes on with a new one, so
 * a stream is read only after each that was connected before it has been emptied.
 */
#include "conn.h"

/* The stream of @link is connected.  It must leave before it is freed. */
void rds_stream_join(struct rds_link *link)
{
	guard(spinlock_bh)(&link->conn->lock);
	link->number = ++link->conn->nr_streams;
	list_add_tail(&link->stream_node, &link->conn->streams);
}
EXPORT_SYMBOL_GPL(rds_stream_join);

/* Sleeps. */
void rds_stream_leave(struct rds_link *link)
{
	guard(mutex)(&link->conn->streams_mutex);
	guard(spinlock_bh)(&link->conn->lock);
	list_del(&link->stream_node);
}
EXPORT_SYMBOL_GPL(rds_stream_leave);

/**
 * rds_stream_catch_up - drain the streams that joined before @link, and then @link
 * @link: a link that has joined
 * @last_chance: @link is closing, so nothing can wait for the pause to end
 *
 * Context: Sleeps; the caller holds no stream's lock.
 * Return: whether @link got its turn.
 */
bool rds_stream_catch_up(struct rds_link *link, bool last_chance)
{
	struct rds_conn *conn = link->conn;
	struct rds_link *elder;

	/* Others may join meanwhile, but only behind @link. */
	guard(mutex)(&conn->streams_mutex);
	rds_history_prepare(conn);
	list_for_each_entry(elder, &conn->streams, stream_node) {
		if (elder == link)
			break;
		if (!conn->trans->drain(elder, last_chance) && !last_chance)
			return false;
	}
	conn->trans->drain(link, last_chance);
	return true;
}
EXPORT_SYMBOL_GPL(rds_stream_catch_up);
