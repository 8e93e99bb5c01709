/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Connections and their paths, as the core sees them.
 *
 * Lock order: rds_net.mutex, rds_conn.streams_mutex, a stream's locks,
 * rds_conn.rx_lock, an RDMA link's lock, rds_conn.lock, rds_sock.loan_lock.
 * rds_sock.lock and rds_net.cong_lock are never taken under rds_conn.lock.
 * All the spinlocks disable softirqs.
 */
#ifndef _RDS_CONN_H
#define _RDS_CONN_H

#include <linux/xarray.h>
#include <rdma/cm_flight.h>

#include "history.h"
#include "net.h"
#include "path_fsm.h"
#include "transport.h"

/* Bounds the pongs that a peer can make us hold by never acknowledging them. */
#define RDS_MAX_OWN_MSGS 1024

/**
 * struct rds_path - one ordered lane of a connection; all under the conn's lock
 * @conn: its connection
 * @state: an enum rds_state
 * @job: an enum rds_job that @work has yet to start
 * @yielding: see struct rds_contest
 * @link: the link, from its creation until it is closed
 * @offer: the peer's link that waits in RDS_HANDOVER
 * @work: runs @job, the only place where links are made and closed
 * @timer: the pause, the deadline of an attempt, or the next poke
 * @expires: when @timer is due, to tell a stale expiry
 * @attempts: failures since a link last stayed up
 * @up_at: jiffies when the link came up
 * @moved_at: jiffies at the last sign that the link gets things done; not locked
 * @trail: for the flight recorder
 * @queue: messages in order: those sent on this link, then those to send
 * @cursor: the first of those to send, or @queue itself
 * @in_flight: how many are before @cursor
 * @in_flight_bytes: their payload
 * @unasked: messages sent since an acknowledgment was last requested
 * @unasked_bytes: their payload
 * @sent_bytes: all that this link was given, for a stream's marks
 * @map_due: a congestion map goes out before the next message
 * @poke_due: an empty one does
 */
struct rds_path {
	struct rds_conn *conn;
	u8 state;
	u8 job;
	bool yielding;
	struct rds_link *link;
	struct rds_link *offer;
	struct work_struct work;
	struct timer_list timer;
	unsigned long expires;
	unsigned int attempts;
	unsigned long up_at;
	unsigned long moved_at;
	struct rdma_trail trail;

	struct list_head queue;
	struct list_head *cursor;
	u32 in_flight;
	u64 in_flight_bytes;
	u32 unasked;
	u64 unasked_bytes;
	u64 sent_bytes;
	bool map_due;
	bool poke_due;
};

/**
 * struct rds_conn - what two addresses share, across any number of links
 * @hash: in rds_net.conn_table
 * @key: its name
 * @node: in rds_net.conns
 * @quota: what it counts against, if anything
 * @quota_node: in that
 * @retry_node: in rds_net.retry_line
 * @retired: in the private list of whoever destroys it
 * @rcu: frees it
 * @ref: one for the table, and one for each caller that is using it
 * @rn: its namespace
 * @trans: its transport
 * @generation: tells the peer when this object is a new one
 * @paused: a local socket is too full to take more from the peer
 * @overrun: it has got round the pause by reconnecting, so it gets no new link
 * @surplus: memory that it has added to sockets that were over their limit; this
 *	and the two before are written under @rx_lock
 * @streams_mutex: keeps links from leaving @streams
 * @rx_lock: makes one step of the test for a duplicate and the delivery; guards
 *	the next six
 * @history: what has arrived
 * @next_rx_seq: one past the last message received
 * @has_delivered: a socket got a message, so @history must never be forgotten
 * @probed: a stock peer has sent a probe, or answered ours
 * @met_on: the number of the newest link that has greeted us
 * @lock: guards all below, and the paths
 * @streams: the links of a stream transport, in the order in which they connected
 * @nr_streams: how many have ever connected
 * @dead: it takes no more messages
 * @was_up: whether it ever had a link
 * @down_at: jiffies when it lost the last one
 * @outage: its part in one
 * @owner: its last local sender, for reports; all zeroes if it has had none
 * @is_hawser: the peer is one of ours; written under @rx_lock too, like the next
 * @peer_generation: the peer's @generation; 0 for a stock peer
 * @peer_paths: paths that both ends support; 0 until known
 * @lanes: paths that we spread messages over; 0 until the peer has spoken
 * @next_tx_seq: number of the next message queued, on whichever path
 * @parked: messages that wait, unsent, for ports that are full
 * @user_msgs: queued and parked messages that sockets sent
 * @own_msgs: the same for pongs and probes
 * @owed_pongs: by port, how many found no room in the queue
 * @far_map: the peer's congested ports; NULL if there are none
 * @map_on: the number of the link that brought the last map; 0 once we have asked for another
 * @maps_mixed: since then stock's have come on several streams, so @far_map may be stale
 * @held_back: a sender has met congestion on it, and may be waiting for a map
 * @paths: trans->max_paths of them
 */
struct rds_conn {
	struct rhash_head hash;
	struct rds_key key;
	struct list_head node;
	struct rds_quota *quota;
	struct list_head quota_node;
	struct list_head retry_node;
	struct list_head retired;
	struct rcu_head rcu;
	refcount_t ref;
	struct rds_net *rn;
	const struct rds_transport *trans;
	u32 generation;
	bool paused;
	bool overrun;
	size_t surplus;
	struct mutex streams_mutex;	/* see above */

	spinlock_t rx_lock;	/* see above */
	struct rds_history history;
	u64 next_rx_seq;
	bool has_delivered;
	bool probed;
	u32 met_on;

	spinlock_t lock;	/* see above */
	struct list_head streams;
	u32 nr_streams;
	bool dead;
	bool was_up;
	unsigned long down_at;
	struct rdma_outage outage;
	struct rdma_owner owner;
	bool is_hawser;
	u32 peer_generation;
	u8 peer_paths;
	u8 lanes;
	u64 next_tx_seq;
	struct list_head parked;
	unsigned int user_msgs;
	unsigned int own_msgs;
	struct xarray owed_pongs;
	struct rds_msg *far_map;
	u32 map_on;
	bool maps_mixed;
	bool held_back;
	struct rds_path paths[];
};

static inline struct rds_path *rds_path_after(struct rds_path *path)
{
	struct rds_conn *conn = path->conn;

	return ++path < conn->paths + conn->trans->max_paths ? path : NULL;
}

#define rds_for_each_path(path, conn) \
	for (struct rds_path *path = (conn)->paths; path; path = rds_path_after(path))

extern const struct rds_transport rds_loop_transport;
extern const struct rdma_layer rds_layer;

static inline bool rds_conn_is_loop(const struct rds_conn *conn)
{
	return conn->trans == &rds_loop_transport;
}

/* conn.c */
int rds_conns_init(struct rds_net *rn);
struct rds_conn *rds_conn_get(struct rds_net *rn, const struct rds_transport *trans,
			      const struct rds_key *key, const struct rdma_owner *owner);
bool rds_conn_evict(struct rds_conn *conn);
void rds_conns_resume(struct rds_net *rn);

/* quota.c */
int rds_quota_join(struct rds_conn *conn, kuid_t uid);
void rds_quota_leave(struct rds_conn *conn);

/* path.c */
void rds_path_init(struct rds_path *path, struct rds_conn *conn);
bool rds_path_step(struct rds_path *path, enum rds_input input);
void rds_path_fail(struct rds_path *path, enum rdma_reason reason, int code, const char *detail);
void rds_conn_widen(struct rds_conn *conn);
bool rds_path_end_pause(struct rds_path *path);
void rds_path_watch(struct rds_path *path);
struct rds_link *rds_path_hold(struct rds_path *path);
void rds_link_release(struct rds_link *link);
void rds_path_kick(struct rds_path *path, bool may_sleep);
void rds_path_resume(struct rds_path *path);

/* retry.c */
void rds_retry_init(struct rds_net *rn);
void rds_retry_join(struct rds_conn *conn);
void rds_retry_leave(struct rds_conn *conn);

/* report.c */
void rds_report(struct rds_path *path, enum rdma_reason reason, int code, const char *detail);
void rds_report_failure(struct rds_path *path, enum rdma_reason reason, int code,
			const char *detail);
void rds_link_end(struct rds_link *link, const struct rds_cause *cause);
void rds_report_recovery(struct rds_path *path);
void rds_report_quota(struct net *net, const struct rds_key *key, const struct rdma_owner *owner);

/* queue.c */
int rds_queue_add(struct rds_conn *conn, struct rds_msg *msg, bool may_sleep);
void rds_queue_rewind(struct rds_path *path, struct list_head *done);
void rds_queue_release(struct list_head *done);
void rds_queue_repark(struct rds_conn *conn);
void rds_queue_spread(struct rds_conn *conn, u8 lanes);
void rds_queue_drop(struct rds_path *path, struct rds_msg *msg);
void rds_queue_cancel(struct rds_conn *conn, const struct rds_sock *rs, int port);

/* deliver.c */
void rds_deliver_to_port(struct rds_conn *conn, struct rds_msg *msg, const struct in6_addr *from,
			 const struct in6_addr *to);

/* ping.c */
void rds_probe_send(struct rds_conn *conn);
bool rds_ping_accept(struct rds_conn *conn, u16 sport);
void rds_ping_answer(struct rds_conn *conn, u16 sport);
void rds_pongs_repay(struct rds_conn *conn);

/* cong.c */
bool rds_cong_is_full(const struct rds_conn *conn, u16 port);
void rds_cong_evicted(struct rds_conn *conn);

/* loop.c */
void rds_loop_send(struct rds_conn *conn, struct rds_msg *msg);

/* transport.c */
const struct rds_transport *rds_transport_get(u8 type);
void rds_transport_put(const struct rds_transport *trans);
const struct rds_transport *rds_transport_choose(struct net *net, const struct rds_addr *addr,
						 const struct rds_transport *wanted);

#endif /* _RDS_CONN_H */
