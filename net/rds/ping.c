// SPDX-License-Identifier: GPL-2.0-only
/*
 * The kernel's own messages: answers to pings, and the probe for a stock peer's
 * paths.  Only so many answers are queued; the rest are counted until there is room.
 */
#include "socket.h"

static struct rds_msg *rds_create_empty(u16 sport, u16 dport, u16 npaths)
{
	struct rds_msg *msg = rds_msg_alloc(0, GFP_ATOMIC | __GFP_NOWARN);

	if (msg) {
		msg->hdr.sport = sport;
		msg->hdr.dport = dport;
		msg->hdr.npaths = npaths;
	}
	return msg;
}

/* Consumes @msg, which may be NULL. */
static int rds_send_own(struct rds_conn *conn, struct rds_msg *msg)
{
	int err = msg ? rds_queue_add(conn, msg, false) : -ENOMEM;

	if (msg && err)
		rds_msg_put(msg);
	return err;
}

void rds_probe_send(struct rds_conn *conn)
{
	rds_send_own(conn, rds_create_empty(RDS_PROBE_PORT, RDS_PING_PORT, conn->trans->max_paths));
}

static bool rds_ping_is_probe(const struct rds_conn *conn, u16 sport)
{
	return conn->trans->stream && sport == RDS_PROBE_PORT;
}

/* Whether a message from @sport to port 0 is to be answered. */
bool rds_ping_accept(struct rds_conn *conn, u16 sport)
{
	if (sport == RDS_PING_PORT ||
	    (!rds_ping_is_probe(conn, sport) && !READ_ONCE(conn->rn->settings.ping_enable)))
		return false;
	rds_count(conn->rn, recv_ping);
	if (!rds_conn_is_loop(conn) && rds_cong_test(conn, sport))
		return false;
	rds_count(conn->rn, send_pong);
	return true;
}

static int rds_ping_send_pong(struct rds_conn *conn, u16 port)
{
	unsigned int paths = rds_ping_is_probe(conn, port) ? conn->trans->max_paths : 0;

	return rds_send_own(conn, rds_create_empty(RDS_PING_PORT, port, paths));
}

static void rds_ping_owe(struct rds_conn *conn, u16 port)
{
	unsigned long owed;

	guard(spinlock_bh)(&conn->lock);
	owed = xa_to_value(xa_load(&conn->owed_pongs, port));
	if (!conn->dead && owed < LONG_MAX)
		xa_store(&conn->owed_pongs, port, xa_mk_value(owed + 1), GFP_ATOMIC | __GFP_NOWARN);
}

/* Returns a port that is owed an answer for which there is room, or 0. */
static u16 rds_take_debt(struct rds_conn *conn)
{
	unsigned long port = 0, owed;

	guard(spinlock_bh)(&conn->lock);
	if (conn->own_msgs >= RDS_MAX_OWN_MSGS)
		return 0;
	owed = xa_to_value(xa_find(&conn->owed_pongs, &port, U16_MAX, XA_PRESENT));
	if (!owed)
		return 0;
	xa_store(&conn->owed_pongs, port, owed > 1 ? xa_mk_value(owed - 1) : NULL, GFP_ATOMIC);
	return port;
}

/* For when messages have left the queue. */
void rds_pongs_repay(struct rds_conn *conn)
{
	u16 port;

	while (!xa_empty(&conn->owed_pongs) && (port = rds_take_debt(conn))) {
		if (rds_ping_send_pong(conn, port)) {
			rds_ping_owe(conn, port);
			return;
		}
	}
}

void rds_ping_answer(struct rds_conn *conn, u16 sport)
{
	if (!rds_ping_accept(conn, sport) || !rds_ping_send_pong(conn, sport))
		return;
	rds_ping_owe(conn, sport);
	/* The queue may have emptied meanwhile. */
	rds_pongs_repay(conn);
}
