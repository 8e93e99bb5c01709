/* SPDX-License-Identifier: GPL-2.0-only */
/* What RDS keeps for each network namespace. */
#ifndef _RDS_NET_H
#define _RDS_NET_H

#include <linux/rhashtable.h>
#include <linux/xarray.h>
#include <net/netns/generic.h>

#include "transport.h"

/* The names are ABI.  Those of mechanisms that we lack stay at zero. */
#define RDS_COUNTERS(C)							\
	C(conn_reset) C(recv_drop_bad_checksum) C(recv_drop_old_seq)	\
	C(recv_drop_no_sock) C(recv_drop_dead_sock) C(recv_deliver_raced) \
	C(recv_delivered) C(recv_queued) C(recv_immediate_retry)	\
	C(recv_delayed_retry) C(recv_ack_required) C(recv_rdma_bytes)	\
	C(recv_ping) C(send_queue_empty) C(send_queue_full)		\
	C(send_lock_contention) C(send_lock_queue_raced)		\
	C(send_immediate_retry) C(send_delayed_retry) C(send_drop_acked) \
	C(send_ack_required) C(send_queued) C(send_rdma) C(send_rdma_bytes) \
	C(send_pong) C(page_remainder_hit) C(page_remainder_miss)	\
	C(copy_to_user) C(copy_from_user) C(cong_update_queued)		\
	C(cong_update_received) C(cong_send_error) C(cong_send_blocked)	\
	C(recv_bytes_added_to_sock) C(recv_bytes_freed_fromsock)	\
	C(send_stuck_rm)

struct rds_counters {
	RDS_COUNTERS(RDS_COUNTER_MEMBER)
};

/* The sysctls in net/rds. */
struct rds_settings {
	unsigned long reconnect_min;	/* jiffies */
	unsigned long reconnect_max;
	int max_unacked_packets;
	int max_unacked_bytes;
	int ping_enable;
	int max_connections;
	unsigned long max_receive_backlog;
};

/* The connections that one user has asked for, or that peers have; under rds_net.mutex. */
struct rds_quota {
	kuid_t uid;
	struct list_head conns;
	unsigned int count;
};

/**
 * struct rds_net - the RDS state of one namespace
 * @net: the namespace
 * @counters: for RDS_INFO_COUNTERS
 * @settings: the sysctls
 * @sysctl_table: what @sysctls shows
 * @sysctls: their registration
 * @mutex: guards changes to @conn_table, @conns, @quotas and @socks
 * @conn_table: connections by key; read under RCU
 * @conns: the same, oldest first; read under RCU
 * @quotas: by user, each while it counts a connection
 * @socks: every open socket
 * @ports: bound sockets by address; read under RCU
 * @retry_lock: guards @retry_line; nests inside a connection's lock
 * @retry_line: see retry.c
 * @retry_work: serves it
 * @cong_lock: guards the next three; nests outside a socket's lock
 * @congested: sockets that peers must not send to
 * @nr_full: how many of them are full
 * @watchers: sockets to wake when a congestion map arrives
 * @cong_updates: how many have arrived
 */
struct rds_net {
	struct net *net;
	struct rds_counters __percpu *counters;
	struct rds_settings settings;
	struct ctl_table *sysctl_table;
	struct ctl_table_header *sysctls;

	struct mutex mutex;	/* see above */
	struct rhashtable conn_table;
	struct list_head conns;
	struct xarray quotas;
	struct list_head socks;
	struct rhashtable ports;

	spinlock_t retry_lock;	/* see above */
	struct list_head retry_line;
	struct work_struct retry_work;

	spinlock_t cong_lock;	/* see above */
	struct list_head congested;
	unsigned int nr_full;
	struct list_head watchers;
	atomic_t cong_updates;
};

#define rds_count_add(rn, name, n)	this_cpu_add((rn)->counters->name, n)
#define rds_count(rn, name)		rds_count_add(rn, name, 1)

extern unsigned int rds_net_id;
extern struct workqueue_struct *rds_workqueue;

static inline struct rds_net *rds_net(const struct net *net)
{
	return net_generic(net, rds_net_id);
}

int rds_sysctl_register(struct rds_net *rn);
void rds_sysctl_unregister(struct rds_net *rn);

#endif /* _RDS_NET_H */
