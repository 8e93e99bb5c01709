/* SPDX-License-Identifier: GPL-2.0-only */
/* An RDS socket, and the files that implement its calls. */
#ifndef _RDS_SOCKET_H
#define _RDS_SOCKET_H

#include <net/sock.h>

#include "conn.h"

/* How long a call waits on a link that gets nothing done.  RoCE gives up sooner by itself. */
#define RDS_STALL_TIME (3 * HZ)

/* The outcome of an operation, or the cookie of a finished zero-copy send. */
struct rds_note {
	struct list_head node;
	u64 token;
	s32 status;
};

/**
 * struct rds_sock - an AF_RDS socket
 * @sk: the generic socket
 * @rn: its namespace
 * @owner: who opened it
 * @node: in rds_net.socks
 * @hash: in rds_net.ports
 * @trans: its transport; set once, under the socket lock
 * @local: its address; fixed once @bound is set
 * @bound: set with release semantics
 * @recverr: RDS_RECVERR
 * @monitor: RDS_CONG_MONITOR
 * @send_charge: unacknowledged bytes, an empty message counting as one
 * @mr_mutex: guards @mrs
 * @mrs: its memory regions, by key
 * @loan_lock: guards the next two
 * @loans: its memory that links are using
 * @nr_recalled: how many of them a cancel is waiting for
 * @loans_back: where it waits
 * @congested_node: in rds_net.congested, under rds_net.cong_lock
 * @listed_full: what the maps say of @full, under rds_net.cong_lock
 * @watcher_node: in rds_net.watchers, under rds_net.cong_lock
 * @cong_seen: rds_net.cong_updates at the last poll
 * @lock: guards all below
 * @peer: the address given to connect()
 * @tos: its type of service
 * @has_sent: after which @tos is fixed
 * @trace: SO_RDS_MSG_RXPATH_LATENCY
 * @closed: nothing more may be queued
 * @congested: peers should not send to it
 * @full: nor send what they have queued
 * @pausing: it is over its limit, and may have paused a connection
 * @inbox: received messages
 * @inbox_bytes: their payload
 * @inbox_memory: their true size
 * @backlog: how much of that is beyond its allowance
 * @op_notes: outcomes of operations
 * @zcopy_notes: finished zero-copy sends
 * @cong_blocked: groups of ports that refused a send
 * @cong_cleared: those of them that have since cleared
 */
struct rds_sock {
	struct sock sk;
	struct rds_net *rn;
	struct rdma_owner owner;
	struct list_head node;
	struct rhash_head hash;
	const struct rds_transport *trans;
	struct rds_addr local;
	bool bound;
	bool recverr;
	bool monitor;
	atomic_t send_charge;

	struct mutex mr_mutex;	/* see above */
	struct xarray mrs;

	spinlock_t loan_lock;	/* see above */
	struct list_head loans;
	unsigned int nr_recalled;
	wait_queue_head_t loans_back;

	struct list_head congested_node;
	bool listed_full;
	struct list_head watcher_node;
	int cong_seen;

	spinlock_t lock;	/* see above */
	struct rds_addr peer;
	u8 tos;
	bool has_sent;
	struct rds_rx_trace_so trace;
	bool closed;
	bool congested;
	bool full;
	bool pausing;
	struct list_head inbox;
	size_t inbox_bytes;
	size_t inbox_memory;
	size_t backlog;
	struct list_head op_notes;
	struct list_head zcopy_notes;
	u64 cong_blocked;
	u64 cong_cleared;
};

static inline struct rds_sock *rds_sk(const struct socket *sock)
{
	return container_of(sock->sk, struct rds_sock, sk);
}

static inline bool rds_sock_is_bound(const struct rds_sock *rs)
{
	/* Pairs with rds_bind(), so that @local and @trans can be read unlocked. */
	return smp_load_acquire(&rs->bound);
}

/* The socket layer doubles what the user sets, for an overhead that we do not count. */
static inline int rds_sock_sndbuf(const struct rds_sock *rs)
{
	return READ_ONCE(rs->sk.sk_sndbuf) / 2;
}

static inline int rds_sock_rcvbuf(const struct rds_sock *rs)
{
	return READ_ONCE(rs->sk.sk_rcvbuf) / 2;
}

/*
 * A pause also holds back the acknowledgments and maps that the reader may be waiting
 * for.  So that it can answer its way out, it may then send more and heed no map.
 */
static inline int rds_sock_send_limit(const struct rds_sock *rs)
{
	u64 overdraft = 0;

	if (READ_ONCE(rs->pausing))
		overdraft = min(READ_ONCE(rs->rn->settings.max_receive_backlog), SZ_512M);
	return rds_sock_sndbuf(rs) + overdraft;
}

/* socket.c */
int rds_socket_register(void);
void rds_socket_unregister(void);
struct rds_note *rds_note_alloc(u64 token);
void rds_notes_free(struct list_head *notes);
void rds_sock_notify(struct rds_sock *rs, struct list_head *notes, struct rds_note *note);
void rds_sock_cancel(struct rds_sock *rs, const struct rds_addr *dest);

/* bind.c */
int rds_ports_init(struct rds_net *rn);
int rds_bind(struct socket *sock, struct sockaddr_unsized *name, int len);
void rds_unbind(struct rds_sock *rs);
struct rds_sock *rds_port_lookup(struct rds_net *rn, const struct in6_addr *ip, u16 port,
				 u32 scope);

/* sockopt.c and info.c */
int rds_setsockopt(struct socket *sock, int level, int name, sockptr_t value, unsigned int len);
int rds_getsockopt(struct socket *sock, int level, int name, char __user *value, int __user *lenp);
int rds_ioctl(struct socket *sock, unsigned int cmd, unsigned long arg);
int rds_info_get(struct rds_net *rn, int name, char __user *value, int len, int __user *lenp);

/* sendmsg.c */
int rds_sendmsg(struct socket *sock, struct msghdr *mh, size_t len);
struct rds_conn *rds_sock_conn(struct rds_sock *rs, const struct rds_addr *dest);
void rds_sock_uncharge(struct rds_sock *rs, u32 len);

/* inbox.c and recvmsg.c */
bool rds_inbox_add(struct rds_sock *rs, struct rds_msg *msg, struct rds_conn *conn);
struct rds_msg *rds_inbox_take(struct rds_sock *rs, bool peek);
void rds_inbox_put_back(struct rds_sock *rs, struct rds_msg *msg);
void rds_inbox_close(struct rds_sock *rs);
int rds_recvmsg(struct socket *sock, struct msghdr *mh, size_t size, int flags);

/* cong.c */
void rds_cong_announce(struct rds_sock *rs);
struct rds_msg *rds_cong_build_map(struct rds_conn *conn, u32 len);
void rds_cong_map_arrived(struct rds_conn *conn, struct rds_msg *map);
bool rds_cong_test(struct rds_conn *conn, u16 port);
int rds_cong_wait(struct rds_sock *rs, struct rds_conn *conn, u16 port, long *timeout);
void rds_cong_unwatch(struct rds_sock *rs);

/* loan.c */
void rds_loan_begin(struct rds_loan *loan, struct rds_msg *msg, struct rds_path *path);
void rds_loan_end(struct rds_loan *loan, struct rds_sock *rs);
void rds_loans_recall(struct rds_sock *rs, const struct rds_addr *dest);

/* pin.c */
int rds_iovec_pages(const struct rds_iovec *iov);
int rds_pins_get(struct rds_pins *pins, const struct rds_iovec *iov, u32 nr, bool writable);
void rds_pins_put(struct rds_pins *pins);

/* mr.c */
int rds_mr_create(struct rds_sock *rs, struct rds_conn *conn, const struct rds_get_mr_args *args,
		  u64 *cookie);
int rds_mr_free(struct rds_sock *rs, u32 key);
int rds_mr_offer(struct rds_sock *rs, u32 key);
void rds_mr_used(struct rds_sock *rs, u32 key);
void rds_mr_free_all(struct rds_sock *rs);

/* op.c */
struct rds_op *rds_op_rdma(const struct rds_sock *rs, const struct rds_rdma_args *args);
struct rds_op *rds_op_atomic(const struct rds_sock *rs, int type,
			     const struct rds_atomic_args *args);
void rds_ops_cancel(struct rds_msg *msg);

#endif /* _RDS_SOCKET_H */
