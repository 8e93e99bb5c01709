/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What a transport sees of the core.
 *
 * A connection joins two addresses and outlives failures.  It has one or more
 * paths, each with a queue of unacknowledged messages.  A link is one attempt
 * to carry a path: the transport embeds it in its own structure, and nothing in
 * it is ever reset or reused.
 *
 * Unless they say otherwise, the functions here may be called from process
 * context or a softirq, but not with interrupts off.
 */
#ifndef _RDS_TRANSPORT_H
#define _RDS_TRANSPORT_H

#include <linux/completion.h>
#include <linux/scatterlist.h>
#include <rdma/cm_classify.h>

#include "message.h"

#define RDS_TRANS_LOOP	RDS_TRANS_COUNT
#define RDS_MAX_PATHS	8

struct rdma_mpath_ends;
struct rds_conn;
struct rds_info;
struct rds_path;

/* Names a connection.  A hash key, so it has no implicit padding. */
struct rds_key {
	struct in6_addr laddr;
	struct in6_addr faddr;
	u32 scope;	/* the interface, if either address is link-local */
	u8 type;	/* RDS_TRANS_* */
	u8 tos;
	u16 mirror;	/* the accepting end of a connection to the same address */
};

struct rds_cause {
	enum rdma_reason reason;
	int code;
	enum rdma_side side;
	char detail[96];
};

/**
 * struct rds_link - the core's part of a link
 * @conn: its connection, which outlives it
 * @key: the connection's name
 * @net: the connection's namespace
 * @path: the path that it serves; NULL until an offer is taken
 * @stream_node: in the connection's list of streams
 * @users: one for the path, and one for each caller inside the transport
 * @unused: completes when @users falls to zero
 * @passive: whether the peer started it
 * @asked: set by the transport once its own request has left
 * @failed: whether rds_link_fail() was called
 * @cause: what its first call said
 * @retry: more than one attempt before it has failed
 * @over_budget: set by the transport on an offer that it would rather not hold
 * @number: for a stream, counts from 1 in the order in which they connected
 * @greeted: whether a message has arrived on it, and has set the next three
 * @is_hawser: the peer is one of ours
 * @peer_paths: paths that both ends support; 0 if the peer did not say
 * @generation: the peer's; 0 for a stock peer
 * @caught_up: a message that was not a duplicate has arrived on it
 * @port: the transport's well-known port, for reports
 * @stage: how far it has come, for reports
 * @device: the name of its RDMA device, for reports
 */
struct rds_link {
	struct rds_conn *conn;
	const struct rds_key *key;
	struct net *net;
	struct rds_path *path;
	struct list_head stream_node;
	refcount_t users;
	struct completion unused;
	bool passive;
	bool asked;
	bool failed;
	struct rds_cause cause;
	bool retry;
	bool over_budget;
	u32 number;
	bool greeted;
	bool is_hawser;
	u8 peer_paths;
	u32 generation;
	bool caught_up;
	u16 port;
	const char *stage;
	const char *device;
};

/* User memory, pinned and charged to its user; an entry of @sg for each page. */
struct rds_pins {
	struct scatterlist *sg;
	u32 nents;
	bool writable;
	struct mmpin charge;
};

enum rds_op_kind {
	RDS_OP_READ,
	RDS_OP_WRITE,
	RDS_OP_FETCH_ADD,
	RDS_OP_COMPARE_SWAP,
};

/**
 * struct rds_op - an operation on the peer's memory, done before its message
 * @next: the message's next operation
 * @kind: what to do
 * @fence: the message must not overtake it
 * @masked: an atomic that needs its masks
 * @tell_success: whether the sender gets @note if it succeeds
 * @key: the peer's region
 * @remote: the address in that region
 * @operand: the addend, or the value to compare with
 * @operand_mask: where carries stop, or which bits to compare
 * @swap: the value to store
 * @swap_mask: which bits to store
 * @pins: the local memory
 * @msg: its message, which it holds once a link has taken it
 * @loan: from then on
 * @note: the notification, if any is wanted
 */
struct rds_op {
	struct rds_op *next;
	enum rds_op_kind kind;
	bool fence;
	bool masked;
	bool tell_success;
	u32 key;
	u64 remote;
	u64 operand;
	u64 operand_mask;
	u64 swap;
	u64 swap_mask;
	struct rds_pins pins;
	struct rds_msg *msg;
	struct rds_loan loan;
	struct rds_note *note;
};

/* A region that peers may read and write.  The transport embeds it. */
struct rds_mr {
	const struct rds_transport *trans;
	struct rds_conn *conn;	/* registered it; held while its socket has it */
	struct rds_pins pins;
	u32 key;
	bool use_once;
};

/*
 * The next thing to send.  The transport owns a reference to @msg, and must end
 * each of @ops with rds_op_end() before its close method returns.
 */
struct rds_frame {
	struct rds_hdr hdr;
	struct rds_msg *msg;
	struct rds_op *ops;
};

/**
 * struct rds_transport - one way of carrying RDS
 * @name: as RDS_INFO_CONNECTIONS shows it
 * @owner: its module
 * @type: RDS_TRANS_*
 * @max_paths: paths in a connection
 * @stream: It is a byte stream between hosts.  Only the lower address opens
 *	links, acknowledgments count bytes, zero copy works, there is no type of
 *	service, and local addresses are served by loopback.
 * @check_addr: RDMA_REASON_NONE if a socket may bind this local address
 * @create: allocate an active link and call rds_link_init() on it
 * @connect: start it; the outcome is rds_link_up() or rds_link_fail()
 * @accept: the same for a link that rds_link_offer() took
 * @xmit: send what rds_link_next() gives; may run on several CPUs at once
 * @resume: rds_link_paused() may have turned false; must not sleep
 * @drain: Give a stream its turn for good, and deliver what it holds, if need be
 *	despite the pause.  Returns false if some is left.
 * @close: Stop the link for good, after delivering all that it acknowledged.
 *	It may never have been connected or accepted.
 * @free: free a closed link; must not wait for anything
 * @mr_create: allocate a region for @pins, and take them over on success
 * @mr_register: have @link make it usable; must not wait for the link
 * @mr_wait: wait for that, with no link held; after -EINTR the link destroys it
 * @mr_sync: hand the region's contents to the CPU, or else to the device
 * @mr_invalidate: have @link kill its key, which spares the device a command; false if
 *	that cannot be done at once
 * @mr_wait_invalid: wait for that, or for the link's end; false after @timeout
 * @mr_revoke: end all access to a region, which the core then frees
 * @counters: add the transport's counters to @info
 * @describe: add the record of a link that is up to @info; must not sleep
 *
 * The methods may sleep unless it says otherwise.
 */
struct rds_transport {
	const char *name;
	struct module *owner;
	u8 type;
	u8 max_paths;
	bool stream;

	enum rdma_reason (*check_addr)(struct net *net, const struct rds_addr *addr);

	struct rds_link *(*create)(struct rds_conn *conn);
	void (*connect)(struct rds_link *link);
	void (*accept)(struct rds_link *link);
	void (*xmit)(struct rds_link *link, bool may_sleep);
	void (*resume)(struct rds_link *link);
	bool (*drain)(struct rds_link *link, bool despite_pause);
	void (*close)(struct rds_link *link);
	void (*free)(struct rds_link *link);

	struct rds_mr *(*mr_create)(struct rds_link *link, const struct rds_pins *pins);
	void (*mr_register)(struct rds_link *link, struct rds_mr *mr);
	int (*mr_wait)(struct rds_mr *mr);
	void (*mr_sync)(struct rds_mr *mr, bool for_cpu);
	bool (*mr_invalidate)(struct rds_link *link, struct rds_mr *mr);
	bool (*mr_wait_invalid)(struct rds_mr *mr, long timeout);
	void (*mr_revoke)(struct rds_mr *mr);

	void (*counters)(struct net *net, struct rds_info *info);
	void (*describe)(struct rds_link *link, struct rds_info *info, bool v6);
};

/* transport.c */
void rds_transport_register(const struct rds_transport *trans);
void rds_transport_unregister(const struct rds_transport *trans);

/* conn.c */
struct rds_conn *rds_conn_for_offer(struct net *net, const struct rds_transport *trans,
				    const struct rds_key *key, u16 port);
bool rds_peer_is_overrun(struct net *net, const struct rds_key *key);
void rds_conn_put(struct rds_conn *conn);
void rds_conns_reset(struct net *net, const struct rds_transport *trans);
void rds_conns_destroy(struct net *net, const struct rds_transport *trans);

/* path.c */
void rds_link_init(struct rds_link *link, struct rds_conn *conn, bool passive);
bool rds_link_offer(struct rds_link *link);
void rds_link_up(struct rds_link *link);
__printf(4, 5)
void rds_link_fail(struct rds_link *link, enum rdma_reason reason, int code, const char *fmt, ...);
void rds_conn_prodded(struct rds_conn *conn);

/* report.c */
void rds_link_move(struct rds_link *link, const struct rdma_mpath_ends *to);
void rds_link_lose(struct rds_link *link, struct rdma_verdict verdict);
void rds_report_refusal(struct net *net, const struct rds_key *key, u16 port,
			enum rdma_reason reason, int code);

/* queue.c */
bool rds_link_next(struct rds_link *link, struct rds_frame *frame);
void rds_link_acked(struct rds_link *link, u64 mark);

/* deliver.c */
bool rds_link_decode(struct rds_link *link, struct rds_hdr *hdr, const u8 *wire);
void rds_link_deliver(struct rds_link *link, struct rds_msg *msg);
bool rds_link_paused(const struct rds_link *link);

/* stream.c */
void rds_stream_join(struct rds_link *link);
void rds_stream_leave(struct rds_link *link);
bool rds_stream_catch_up(struct rds_link *link, bool last_chance);

/* op.c and mr.c; these sleep */
void rds_op_end(struct rds_link *link, struct rds_op *op, int status);
void rds_mr_destroy(struct rds_mr *mr);

/* info.c; the two macros expand a list of counters */
#define RDS_COUNTER_MEMBER(name)	u64 name;
#define RDS_COUNTER_NAME(name)		#name,

void rds_info_add(struct rds_info *info, const void *record, size_t size);
void rds_info_add_counters(struct rds_info *info, const char *const *names, unsigned int nr,
			   const void __percpu *counters);

static inline bool rds_key_is_lower(const struct rds_key *key)
{
	return memcmp(&key->laddr, &key->faddr, sizeof(key->laddr)) < 0;
}

/* Any user of a peer can ask for 255 types of service, so those get half of a limit. */
static inline unsigned int rds_peers_share(const struct rds_key *key, unsigned int limit)
{
	return key->tos ? DIV_ROUND_UP(limit, 2) : limit;
}

#endif /* _RDS_TRANSPORT_H */
