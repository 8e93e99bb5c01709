/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The client: a lasting transport, which adopts one link after another.
 *
 * sunrpc's XPRT_LOCKED serialises closing and sending, and closing stops the
 * connector meanwhile.  Replies are handled one at a time by the CQ's worker.  Lock
 * order: sunrpc's spinlocks, the transport's lock, the send queue's, the link's.
 */
#ifndef _RPCRDMA_CLIENT_H
#define _RPCRDMA_CLIENT_H

#include <linux/sunrpc/clnt.h>
#include <linux/sunrpc/xprt.h>
#include <rdma/cm_mpath.h>

#include "../common/link.h"

/* The longest payload, which may start anywhere in a page. */
#define RPCRDMA_MAX_DATA_PAGES (SZ_1M / PAGE_SIZE + 1)

/* Receives beyond one a credit: callbacks, and replies to abandoned calls. */
#define RPCRDMA_CLIENT_EXTRA_RECVS (RPCRDMA_CLIENT_CALLBACKS + 4)

/* How often a server that keeps us waiting is looked at. */
#define RPCRDMA_CLIENT_TICK (HZ / 2)

/* The transport's own columns of mountstats.  They are updated without a lock. */
struct rpcrdma_stats {
	unsigned long read_segments;
	unsigned long write_segments;
	unsigned long reply_segments;
	u64 bytes_offered;
	u64 bytes_placed;
	u64 call_bytes_copied;
	u64 reply_bytes_copied;
	unsigned long failed_marshals;
	unsigned long bad_replies;
	unsigned long whole_calls;
	unsigned long mrs_orphaned;
	unsigned long mrs_allocated;
	unsigned long local_invalidations;
	unsigned long no_send_buffer;
};

/**
 * struct rpcrdma_connector - what gets a transport its next link
 * @work: Takes one step.  It owns the members from @attempt on, and so does
 *	whoever has disabled it.
 * @server: a copy of the transport's address; guarded
 * @server_returned: non-zero if ping has been answered again after a gap
 * @attempt: the link that is connecting, or NULL
 * @stalled: whether that has been reported as slow
 * @renewal_age: how old it must be to be worth replacing
 * @pause_ms: the latest pause between attempts
 * @next_attempt: when that ends, in 64-bit jiffies
 * @moving: @attempt is to take over from a link that works
 * @drain_ends: jiffies until which that link may hold calls back
 * @next_drain: and before which it may not do so again
 */
struct rpcrdma_connector {
	struct delayed_work work;
	struct sockaddr_storage server;
	atomic_t server_returned;
	struct rpcrdma_client_link *attempt;
	bool stalled;
	unsigned long renewal_age;
	u32 pause_ms;
	u64 next_attempt;
	bool moving;
	unsigned long drain_ends;
	unsigned long next_drain;
};

/**
 * struct rpcrdma_siblings - the other transports of a transport's mount; guarded
 * @mount: their switch, only to compare
 * @counted: how many transports that had when @trunk was found
 * @trunk: their other addresses, if NFSv4.1 has shown them to be one server
 * @nr_trunk: how many
 */
struct rpcrdma_siblings {
	const void *mount;
	unsigned int counted;
	struct in6_addr trunk[RDMA_MPATH_MAX_PATHS - 1];
	unsigned int nr_trunk;
};

/**
 * struct rpcrdma_client - a transport
 * @xprt: sunrpc's part
 * @lock: guards the next four, the callback counts, and what the
 *	connector, the adopted link and its calls mark as guarded
 * @link: the adopted link; set by the connector, and cleared under XPRT_LOCKED
 * @has_resends: whether the last link ended with calls outstanding
 * @no_probes: whether the server has refused a probe
 * @outage: its part in one
 * @siblings: for spreading and trunks
 * @needed: the ends of a link that a call must be resent as from, if any; guarded
 * @connector: makes the attempts
 * @pinger: pings the server; changes only while there is no link
 * @pinger_node: in its list
 * @callback_users: how many sessions want callbacks
 * @callbacks: how many are being served
 * @callback_size: the longest callback message on the latest link
 * @stats: for mountstats
 */
struct rpcrdma_client {
	struct rpc_xprt xprt;
	spinlock_t lock; /* see above */
	struct rpcrdma_client_link *link;
	bool has_resends;
	bool no_probes;
	struct rdma_outage outage;
	struct rpcrdma_siblings siblings;
	struct rdma_mpath_ends needed;

	struct rpcrdma_connector connector;
	struct rpcrdma_pinger *pinger;
	struct list_head pinger_node;

	u32 callback_users;
	u32 callbacks;
	u32 callback_size;

	struct rpcrdma_stats stats;
};

/* Whether a link must still learn its grant from a NULL call.  See call.c. */
enum rpcrdma_opening {
	RPCRDMA_OPEN,
	RPCRDMA_OPENING_DUE,
	RPCRDMA_OPENING_SENT,
};

/**
 * struct rpcrdma_client_link - the client's end of a link
 * @link: the shared part
 * @ref: one for the transport, one for the teardown
 * @client: NULL until adopted; the transport then outlives the teardown
 * @connector: woken by each event of the attempt, until it lets go; under the link's lock
 * @setup: builds the QP and connects, which can block
 * @swapping: whether @setup may use the memory reserves
 * @torn_down: completed once the teardown has done with the transport
 * @mr_pages: pages in one MR
 * @max_credits: the most that we ask for
 * @credits: the server's grant; guarded
 * @in_flight: calls sent and not answered, abandoned ones too; guarded
 * @calls: those that an RPC still waits for; guarded
 * @idle_mrs: guarded
 * @retired_mrs: invalid, but the server may yet name them in a reply; guarded
 * @opening: guarded
 * @opening_xid: of the NULL call; guarded
 * @opening_deadline: for its reply, in jiffies; guarded
 * @answered: whether any call has had its reply
 * @silent_ticks: how long calls have waited with nothing heard; the watch's
 * @server: the transport's address, for which the link's peer may stand in
 * @mpath: its path; the connector's, like the next three
 * @steerer: is woken by that, until the link leaves it
 * @identity: what the server says that it is
 * @arrived: the path knows that it is up
 * @draining: it takes no more calls, since its successor is ready; guarded
 */
struct rpcrdma_client_link {
	struct rpcrdma_link link;
	struct kref ref;
	struct rpcrdma_client *client;
	struct rpcrdma_connector *connector;
	struct work_struct setup;
	bool swapping;
	struct completion torn_down;

	u32 mr_pages;
	u32 max_credits;
	u32 credits;
	u32 in_flight;
	struct list_head calls;
	struct list_head idle_mrs;
	struct list_head retired_mrs;
	enum rpcrdma_opening opening;
	__be32 opening_xid;
	unsigned long opening_deadline;
	bool answered;
	u32 silent_ticks;

	struct sockaddr_storage server;
	struct rdma_mpath_link mpath;
	struct rpcrdma_connector *steerer;
	u64 identity;
	bool arrived;
	bool draining;
};

/*
 * A reply that has been accepted, and waits for its call's MRs to be invalid.  Of
 * a @late one, which came after its RPC had ended, only the invalidation is noted.
 */
struct rpcrdma_reply {
	struct rpcrdma_recv *recv;
	const void *body;
	u32 body_size;
	u32 written;
	u32 type;
	u32 invalidated_key;
	bool invalidated;
	bool late;
};

/**
 * struct rpcrdma_call - a slot, and the RPC that is in it
 * @rqst: sunrpc's part; first, because sunrpc frees the slot by this address
 * @link: Where the call is outstanding, or NULL; guarded.  While it is set, the
 *	server may be able to reach the memory of @mrs.
 * @node: in that link's calls
 * @ticket: the send queue's, for the Send
 * @mrs: registered for @offer
 * @offer: the chunks in the call's header
 * @reply: its recv is set, under the lock, once a reply is accepted
 * @invalidation: the chain of local invalidations
 * @moveable: whether the task had RPC_TASK_MOVEABLE
 * @pinned: it may have run, and must not run twice
 * @pin: if so, the ends of the link that it was sent on
 */
struct rpcrdma_call {
	struct rpc_rqst rqst;
	struct rpcrdma_client_link *link;
	struct list_head node;
	u64 ticket;
	struct list_head mrs;
	struct rpcrdma_offer offer;
	struct rpcrdma_reply reply;
	struct rpcrdma_op invalidation;
	bool moveable;
	bool pinned;
	struct rdma_mpath_ends pin;
};

static inline struct rpcrdma_client *to_client(struct rpc_xprt *xprt)
{
	return container_of(xprt, struct rpcrdma_client, xprt);
}

static inline struct rpcrdma_client_link *to_client_link(struct rpcrdma_link *link)
{
	return container_of(link, struct rpcrdma_client_link, link);
}

static inline struct rpcrdma_call *to_call(struct rpc_rqst *rqst)
{
	return container_of(rqst, struct rpcrdma_call, rqst);
}

/* connect.c */
void rpcrdma_connector_init(struct rpcrdma_connector *connector);
void rpcrdma_connector_wake(struct rpcrdma_connector *connector);
void rpcrdma_connector_stop(struct rpcrdma_client *client);
void rpcrdma_connect(struct rpc_xprt *xprt, struct rpc_task *task);
void rpcrdma_close(struct rpc_xprt *xprt);

/* multipath.c */
void rpcrdma_note_siblings(struct rpcrdma_call *call);
void rpcrdma_path_pick(struct rpcrdma_client *client, struct rpcrdma_client_link *cl);
void rpcrdma_path_arrive(struct rpcrdma_client *client, struct rpcrdma_client_link *cl);
bool rpcrdma_path_check(struct rpcrdma_client *client, struct rpcrdma_client_link *cl);
bool rpcrdma_path_leave(struct rpcrdma_client_link *cl);
void rpcrdma_call_pin(struct rpcrdma_client_link *cl, struct rpcrdma_call *call);
bool rpcrdma_call_must_wait(struct rpcrdma_client_link *cl, const struct rpcrdma_call *call);
int rpcrdma_call_park(struct rpcrdma_client_link *cl, struct rpcrdma_call *call);

/* pinger.c */
int rpcrdma_pingers_init(void);
void rpcrdma_pingers_exit(void);
int rpcrdma_pinger_join(struct rpcrdma_client *client, const struct sockaddr *server);
void rpcrdma_pinger_leave(struct rpcrdma_client *client);
void rpcrdma_pinger_ask(struct rpcrdma_pinger *pinger);
bool rpcrdma_pinger_has_heard(const struct rpcrdma_pinger *pinger);
bool rpcrdma_pinger_is_down(const struct rpcrdma_pinger *pinger);

/* link.c */
struct rpcrdma_client_link *rpcrdma_attempt_start(struct rpcrdma_client *client,
						  const struct sockaddr_storage *server);
void rpcrdma_client_link_check(struct rpcrdma_client_link *cl);
void rpcrdma_client_link_release(struct rpcrdma_client_link *cl);
void rpcrdma_release_outage(struct rpcrdma_client *client);
struct rdma_flight rpcrdma_outage_flight(struct rpcrdma_client_link *cl);
void rpcrdma_note_outage(struct rpcrdma_client *client, struct rpcrdma_client_link *cl,
			 enum rdma_reason reason);

/* call.c */
int rpcrdma_send_request(struct rpc_rqst *rqst);
void rpcrdma_call_fail(struct rpcrdma_call *call);

/* abandon.c */
void rpcrdma_call_detach(struct rpcrdma_call *call);
void rpcrdma_call_let_go(struct rpcrdma_call *call);
void rpcrdma_call_abandon(struct rpcrdma_call *call);
void rpcrdma_late_reply(struct rpcrdma_client_link *cl, __be32 xid,
			const struct rpcrdma_recv *recv);
void rpcrdma_call_bind_xprt(struct rpcrdma_call *call);
void rpcrdma_call_unbind_xprt(struct rpcrdma_call *call);
bool rpcrdma_call_move(struct rpcrdma_call *call);

/* reply.c */
void rpcrdma_client_received(struct rpcrdma_link *link, struct rpcrdma_recv *recv);
void rpcrdma_reply_deliver(struct rpcrdma_client_link *cl, struct rpcrdma_call *call);

/* mr.c */
int rpcrdma_mrs_init(struct rpcrdma_client_link *cl);
void rpcrdma_mrs_destroy(struct rpcrdma_client_link *cl);
int rpcrdma_mrs_expose(struct rpcrdma_client_link *cl, struct rpcrdma_call *call,
		       struct rpcrdma_offered_chunk *chunk, u32 offset, u32 size);
struct ib_send_wr *rpcrdma_mrs_register(struct rpcrdma_call *call, struct ib_send_wr *then);
struct ib_send_wr *rpcrdma_mrs_invalidate(struct rpcrdma_client *client,
					  struct rpcrdma_call *call);
void rpcrdma_mrs_release(struct rpcrdma_client_link *cl, struct rpcrdma_call *call);
void rpcrdma_mrs_retire(struct rpcrdma_client_link *cl, struct rpcrdma_call *call);
void rpcrdma_mrs_revive(struct rpcrdma_client_link *cl, __be32 xid);

/* backchannel.c */
#ifdef CONFIG_SUNRPC_BACKCHANNEL
int rpcrdma_callbacks_allow(struct rpc_xprt *xprt, unsigned int count);
void rpcrdma_callbacks_forbid(struct rpc_xprt *xprt, unsigned int count);
size_t rpcrdma_callback_size(struct rpc_xprt *xprt);
unsigned int rpcrdma_callback_slots(struct rpc_xprt *xprt);
void rpcrdma_callback_free(struct rpc_rqst *rqst);
void rpcrdma_callback_receive(struct rpcrdma_client_link *cl, const struct rpcrdma_header *hdr);
int rpcrdma_callback_reply(struct rpcrdma_client_link *cl, struct rpc_rqst *rqst);
#else
static inline void rpcrdma_callback_receive(struct rpcrdma_client_link *cl,
					    const struct rpcrdma_header *hdr)
{
	rdma_flight_count(cl->link.net, RDMA_REASON_RPC_CALLBACK_DROPPED);
}

static inline int rpcrdma_callback_reply(struct rpcrdma_client_link *cl, struct rpc_rqst *rqst)
{
	return -EIO;
}
#endif

/* sysctl.c */
struct rpcrdma_client_settings {
	unsigned int slots;
	unsigned int recv_size;
	unsigned int send_size;
	unsigned int omit_padding;
};

extern struct rpcrdma_client_settings rpcrdma_client_settings;

int rpcrdma_client_sysctl_init(void);
void rpcrdma_client_sysctl_exit(void);

#endif /* _RPCRDMA_CLIENT_H */
