/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A link is one attempt at a connection, with its id, QP, CQ and buffers.  It is
 * never reset: a reconnect builds another.
 *
 * Whoever touches those resources first enters the link, and leaves it after.
 * Failing a link shuts the entrance, and the last to leave queues the teardown,
 * which therefore runs alone and waits for no thread of sunrpc's.
 */
#ifndef _RPCRDMA_LINK_H
#define _RPCRDMA_LINK_H

#include <linux/refcount.h>
#include <linux/sched/mm.h>
#include <linux/workqueue.h>
#include <rdma/cm_flight.h>
#include <rdma/cm_quirk.h>
#include <rdma/cm_verbs.h>
#include <rdma/rdma_cm_ext.h>
#include <compat/sunrpc.h>

#include "cause.h"
#include "header.h"
#include "private_data.h"
#include "sq.h"

/* Holds a READ or WRITE of 4 KiB, which then needs no region and no RDMA operation. */
#define RPCRDMA_INLINE_SIZE		(SZ_4K + SZ_1K)

/* Reverse calls that our client takes, and that our server makes, at once. */
#define RPCRDMA_CLIENT_CALLBACKS	16u
#define RPCRDMA_SERVER_CALLBACKS	2u

enum rpcrdma_link_state {
	RPCRDMA_LINK_NEW,
	RPCRDMA_LINK_ROUTING,
	RPCRDMA_LINK_CONNECTING,
	RPCRDMA_LINK_UP,
	RPCRDMA_LINK_DOWN,
};

/* A receive buffer.  The role owns @node from received() until it reposts. */
struct rpcrdma_recv {
	struct list_head node;
	struct list_head link_node;
	struct ib_cqe cqe;
	struct ib_sge sge;
	void *data;
	u32 size;
	u32 invalidated_key;
	bool invalidated;
};

/* A Send, with a buffer of the link's own.  @context is the role's. */
struct rpcrdma_send {
	struct rpcrdma_op op;
	struct ib_send_wr wr;
	struct ib_sge sge;
	void *data;
	void *context;
};

/**
 * struct rpcrdma_role - what the client and the server do differently
 * @passive: true for the server
 * @on_cq_event: if set, the role polls the CQ itself; any context
 * @watch: Called inside the link, and told whether a message has come since the
 *	last time.  Returns the jiffies until the next, or 0.  It must not sleep.
 * @is_needed: whether calls are waiting on a link that has ended; may be NULL
 * @received: a message has arrived; called inside the link
 * @fenced: The QP is gone or reset, so the peer can reach no memory.  Release all
 *	that is mapped or registered; the device and the PD are still there.
 * @gone: the last call; the role may free the link
 */
struct rpcrdma_role {
	bool passive;
	ib_comp_handler on_cq_event;
	unsigned long (*watch)(struct rpcrdma_link *link, bool heard);
	bool (*is_needed)(struct rpcrdma_link *link);
	void (*received)(struct rpcrdma_link *link, struct rpcrdma_recv *recv);
	void (*fenced)(struct rpcrdma_link *link);
	void (*gone)(struct rpcrdma_link *link);
};

/**
 * struct rpcrdma_sizing - what a role needs of its QP
 * @credits: calls in flight; lowered if the device cannot take so many
 * @extra_recvs: receives beyond one a credit
 * @longest_op: work requests in the longest chain
 * @max_sge: scatter entries in one work request
 * @rdma_ctxs: rdma_rw contexts that may need an MR at once
 */
struct rpcrdma_sizing {
	u32 credits;
	u32 extra_recvs;
	u32 longest_op;
	u32 max_sge;
	u32 rdma_ctxs;
};

/**
 * struct rpcrdma_link - one connection
 * @role: client or server
 * @users: those inside, plus one until the link fails
 * @lock: innermost; guards @state, @cause, @trail and the idle sends
 * @state: how far it has come
 * @last_state: the state in which it failed
 * @cause: why it failed; the first cause wins
 * @trail: its history
 * @tested: it is only "cmstat check" that has connected
 * @replaceable: its calls may be sent again on another path
 * @fenced_early: they have been released although the QP is still to be destroyed
 * @born: jiffies
 * @net: its namespace
 * @local: this end, as of the latest event
 * @peer: the other end
 * @device_name: as of the latest event
 * @id: the link destroys it; handlers always return 0
 * @device: held from rpcrdma_link_build() to the end of the teardown
 * @may_bounce: see rdma_may_bounce()
 * @pd: its own, so that no other connection can use its keys
 * @cq: for both queues
 * @qp: reliable connected
 * @sq: the send queue's accounting
 * @offered: our terms, which size the buffers
 * @agreed: the terms in force
 * @recvs: every receive buffer; only one context at a time adds to it
 * @nr_recvs: its length
 * @idle_sends: send buffers that are free
 * @nr_sends: send buffers in all
 * @watch: calls the role's watch()
 * @heard: whether a message has come since @watch last ran
 * @no_probes: the peer has refused one, on this link or an earlier
 * @probing: non-zero while @probe is submitted
 * @probe: a zero-length RDMA Write
 * @probe_wr: its work request
 * @teardown: queued by the last to leave
 */
struct rpcrdma_link {
	const struct rpcrdma_role *role;
	refcount_t users;

	spinlock_t lock; /* see above */
	enum rpcrdma_link_state state;
	enum rpcrdma_link_state last_state;
	struct rpcrdma_cause cause;
	struct rdma_trail trail;
	bool tested;
	bool replaceable;
	bool fenced_early;
	unsigned long born;
	struct net *net;
	struct sockaddr_storage local;
	struct sockaddr_storage peer;
	char device_name[IB_DEVICE_NAME_MAX];

	struct rdma_cm_id *id;
	struct ib_device *device;
	bool may_bounce;
	struct ib_pd *pd;
	struct ib_cq *cq;
	struct ib_qp *qp;
	struct rpcrdma_sq sq;
	struct rpcrdma_terms offered;
	struct rpcrdma_terms agreed;

	struct list_head recvs;
	u32 nr_recvs;
	struct list_head idle_sends;
	u32 nr_sends;

	struct delayed_work watch;
	bool heard;
	bool no_probes;
	atomic_t probing;
	struct rpcrdma_op probe;
	struct ib_rdma_wr probe_wr;

	struct work_struct teardown;
};

/*
 * Writeback may be waiting for this very link, so nothing that makes or ends one
 * may wait for writeback.  Undo this with memalloc_flags_restore().
 */
static inline unsigned int rpcrdma_memalloc_save(bool swapping)
{
	return memalloc_flags_save(PF_MEMALLOC_NOIO | (swapping ? PF_MEMALLOC : 0));
}

/* link.c */
extern struct workqueue_struct *rpcrdma_wq;
extern struct workqueue_struct *rpcrdma_slow_wq;

int rpcrdma_links_init(void);
void rpcrdma_links_exit(void);
void rpcrdma_link_init(struct rpcrdma_link *link, const struct rpcrdma_role *role,
		       struct net *net, u32 send_size, u32 recv_size);
int rpcrdma_link_build(struct rpcrdma_link *link, struct rpcrdma_sizing *sizing);
void rpcrdma_link_agree(struct rpcrdma_link *link, const struct rdma_conn_param *peer);
void rpcrdma_link_on_event(struct rpcrdma_link *link, struct rdma_cm_id *id,
			   const struct rdma_cm_event *event);
void rpcrdma_link_retire(struct rpcrdma_link *link);
void rpcrdma_link_fail(struct rpcrdma_link *link, struct rpcrdma_cause cause);
struct rpcrdma_link *rpcrdma_link_enter_completion(struct ib_cq *cq, struct ib_wc *wc);
struct rdma_flight rpcrdma_link_flight(const struct rpcrdma_link *link);
void rpcrdma_link_report(const struct rpcrdma_link *link, enum rdma_reason reason,
			 int code, const char *what);

static inline bool rpcrdma_link_is_down(const struct rpcrdma_link *link)
{
	return READ_ONCE(link->state) == RPCRDMA_LINK_DOWN;
}

static inline bool rpcrdma_link_enter(struct rpcrdma_link *link)
{
	return !rpcrdma_link_is_down(link) && refcount_inc_not_zero(&link->users);
}

static inline void rpcrdma_link_leave(struct rpcrdma_link *link)
{
	if (refcount_dec_and_test(&link->users))
		rpcrdma_link_retire(link);
}

static inline void rpcrdma_link_drop(struct rpcrdma_link *link,
				     enum rdma_reason reason, int code)
{
	rpcrdma_link_fail(link, (struct rpcrdma_cause){ reason, code, -ENOTCONN });
}

static inline void rpcrdma_link_close(struct rpcrdma_link *link)
{
	rpcrdma_link_drop(link, RDMA_REASON_NONE, 0);
}

/* buffer.c */
int rpcrdma_buffers_init(void);
void rpcrdma_buffers_exit(void);
int rpcrdma_recvs_grow(struct rpcrdma_link *link, u32 count);
void rpcrdma_recv_post(struct rpcrdma_link *link, struct rpcrdma_recv *recv);
struct rpcrdma_send *rpcrdma_send_get(struct rpcrdma_link *link);
void rpcrdma_send_put(struct rpcrdma_link *link, struct rpcrdma_send *send);
u64 rpcrdma_send_submit(struct rpcrdma_link *link, struct rpcrdma_send *send, u32 size);
void rpcrdma_send_error(struct rpcrdma_link *link, const struct rpcrdma_header *hdr,
			u32 credits, enum rpcrdma_error error);
struct xdr_buf;
int rpcrdma_send_plain(struct rpcrdma_link *link, __be32 xid, u32 credits,
		       const struct xdr_buf *body);
void rpcrdma_buffers_free(struct rpcrdma_link *link);

/* stream.c */
bool rpcrdma_has_stream(const struct rdma_cm_id *id);
void rpcrdma_stream_limit(const struct rdma_cm_id *id, u32 ms);
void rpcrdma_stream_hurry(const struct rdma_cm_id *id);
void rpcrdma_stream_hurry_if_heard(const struct rdma_cm_id *id, u32 ticks);

/* watch.c */
void rpcrdma_watch_init(struct rpcrdma_link *link);
void rpcrdma_watch_probe(struct rpcrdma_link *link);

/* Start watching the peer, unless that has begun.  Call it inside the link. */
static inline void rpcrdma_watch_start(struct rpcrdma_link *link, unsigned long delay)
{
	if (!delayed_work_pending(&link->watch))
		queue_delayed_work(rpcrdma_wq, &link->watch, delay);
}

#endif /* _RPCRDMA_LINK_H */
