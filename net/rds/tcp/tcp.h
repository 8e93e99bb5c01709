/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * RDS over TCP.  Receiving happens in the socket's callbacks, under its lock, so
 * that what TCP has acknowledged is already delivered.  Sending needs process
 * context: the caller's, or else a worker's.
 */
#ifndef _RDS_TCP_H
#define _RDS_TCP_H

#include <net/netns/generic.h>
#include <net/tcp.h>

#include "../transport.h"

#define RDS_TCP_PORT 16385

#define RDS_TCP_COUNTERS(C)						\
	C(tcp_data_ready_calls) C(tcp_write_space_calls) C(tcp_sndbuf_full) \
	C(tcp_connect_raced) C(tcp_listen_closed_stale)

struct rds_tcp_counters {
	RDS_TCP_COUNTERS(RDS_COUNTER_MEMBER)
};

#define RDS_TCP_BACKLOG 64

/* One for each namespace.  A buffer size of 0 leaves it to TCP. */
struct rds_tcp_net {
	struct net *net;
	struct socket *listener;
	struct delayed_work accept_work;
	struct socket *waiting[RDS_TCP_BACKLOG];	/* accepted, but left unread */
	unsigned int nr_waiting;
	struct rds_tcp_counters __percpu *counters;
	struct ctl_table sysctl_table[2];
	struct ctl_table_header *sysctls;
	int sndbuf;
	int rcvbuf;
};

/* Under the socket's lock, except that rds_tcp_describe() and the work peek. */
struct rds_tcp_rx {
	u8 header[RDS_HDR_BYTES];
	struct rds_msg *msg;
	u32 len;		/* of @msg */
	u32 got;		/* of @header, or of @msg once there is one */
	bool has_turn;		/* see rds_stream_catch_up() */
	bool broken;		/* the stream makes no sense any more */
	struct delayed_work work;
};

struct rds_tcp_tx {
	struct mutex mutex;	/* guards the next three */
	struct rds_frame frame;
	u8 header[RDS_HDR_BYTES];
	u32 sent;		/* of @header and then the payload */
	bool blocked;
	struct delayed_work work;
	u32 una;		/* under the socket's lock, like @acked */
	u64 acked;
};

/**
 * struct rds_tcp_link - one TCP connection
 * @link: the core's part
 * @tn: its namespace
 * @sock: its socket; NULL if none could be made
 * @prod: it only asks the peer, at the lower address, to connect to us
 * @connected: the handshake is over; under the socket's lock
 * @closing: its end is no failure; under the socket's lock
 * @trust_work: puts an active link up although the peer has said nothing
 * @rx: the receiving half
 * @tx: the sending half
 */
struct rds_tcp_link {
	struct rds_link link;
	struct rds_tcp_net *tn;
	struct socket *sock;
	bool prod;
	bool connected;
	bool closing;
	struct delayed_work trust_work;
	struct rds_tcp_rx rx;
	struct rds_tcp_tx tx;
};

#define rds_tcp_count(tn, name) this_cpu_inc((tn)->counters->name)

extern const struct rds_transport rds_tcp_transport;
extern struct workqueue_struct *rds_tcp_workqueue;
extern unsigned int rds_tcp_net_id;

static inline struct rds_tcp_link *to_tcp_link(struct rds_link *link)
{
	return container_of(link, struct rds_tcp_link, link);
}

/* link.c */
struct rds_link *rds_tcp_create(struct rds_conn *conn);
void rds_tcp_connect(struct rds_link *link);
void rds_tcp_offer(struct rds_conn *conn, struct socket *sock);
void rds_tcp_close(struct rds_link *link);
void rds_tcp_free(struct rds_link *link);
void rds_tcp_fail(struct rds_tcp_link *tl, int err);
void rds_tcp_describe(struct rds_link *link, struct rds_info *info, bool v6);

/* listen.c */
int rds_tcp_listen(struct rds_tcp_net *tn);
void rds_tcp_unlisten(struct rds_tcp_net *tn);

/* rx.c */
bool rds_tcp_drain(struct rds_link *link, bool despite_pause);
void rds_tcp_read(struct rds_tcp_link *tl);
void rds_tcp_data_ready(struct sock *sk);
void rds_tcp_rx_work(struct work_struct *work);
void rds_tcp_resume(struct rds_link *link);

/* tx.c */
void rds_tcp_xmit(struct rds_link *link, bool may_sleep);
void rds_tcp_tx_work(struct work_struct *work);
void rds_tcp_note_acks(struct rds_tcp_link *tl);
void rds_tcp_write_space(struct sock *sk);

#endif /* _RDS_TCP_H */
