// SPDX-License-Identifier: GPL-2.0-only
/* Loopback.  It needs no link: a message moves straight to the receiver's inbox. */
#include "socket.h"

static enum rdma_reason rds_check_addr(struct net *net, const struct rds_addr *addr)
{
	if (ipv6_addr_v4mapped_loopback(&addr->ip) || ipv6_addr_loopback(&addr->ip))
		return RDMA_REASON_NONE;
	return RDMA_REASON_RDS_NO_TRANSPORT;
}

const struct rds_transport rds_loop_transport = {
	.name = "loopback",
	.type = RDS_TRANS_LOOP,
	.max_paths = 1,
	.check_addr = rds_check_addr,
};

/* Consumes @msg.  Sleeps. */
void rds_loop_send(struct rds_conn *conn, struct rds_msg *msg)
{
	const struct in6_addr *from = &conn->key.laddr, *to = &conn->key.faddr;
	struct rds_sock *sender = msg->sender;
	struct rds_msg *pong = NULL;

	rds_count(conn->rn, send_queued);
	rds_msg_disown(msg);
	scoped_guard(spinlock_bh, &conn->lock) {
		msg->hdr.seq = conn->next_tx_seq++;
		conn->next_rx_seq = conn->next_tx_seq;
	}

	if (msg->hdr.dport != RDS_PING_PORT) {
		rds_deliver_to_port(conn, msg, from, to);
		return;
	}

	/* Nothing else would stop a program that pings and never reads. */
	if (!READ_ONCE(sender->full) && rds_ping_accept(conn, msg->hdr.sport))
		pong = rds_msg_alloc(0, GFP_KERNEL_ACCOUNT);
	rds_msg_put(msg);
	if (pong) {
		pong->hdr.dport = sender->local.port;
		rds_deliver_to_port(conn, pong, to, from);
	}
}
