/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * RDS over IB, RoCE and iWARP.
 *
 * A link has one completion queue, polled in a softirq; that poll alone touches
 * the receiving half.  The sending half is under a spinlock and is driven by
 * whoever has work for it.  What must sleep, which is operations on the peer's
 * memory and the end of a registration, is left to the link's worker.
 */
#ifndef _RDS_RDMA_H
#define _RDS_RDMA_H

#include <linux/interrupt.h>
#include <rdma/cm_mpath.h>
#include <rdma/cm_quirk.h>
#include <rdma/cm_verbs.h>
#include <rdma/rdma_cm_ext.h>

#include "../transport.h"
#include "credit.h"
#include "private_data.h"

#define RDS_RDMA_PORT		18634
#define RDS_RDMA_PORT_V6	16385	/* not on iWARP, where it is rds_tcp's */

#define RDS_RDMA_RX_CHUNK	32	/* receive buffers come this many at a time */
#define RDS_RDMA_MIN_TX_DEPTH	16
#define RDS_RDMA_TX_BATCH	16
#define RDS_RDMA_WIDE_FRAGS	4	/* in a wide frame; any other has one */
#define RDS_RDMA_MR_ORDERS	10	/* a region has up to 2^9 pages */
#define RDS_RDMA_SLOT_BYTES	256	/* a Send up to this size is copied */

/* The names are ABI.  Those of mechanisms that we lack stay at zero. */
#define RDS_RDMA_COUNTERS(C)						\
	C(ib_connect_raced) C(ib_listen_closed_stale) C(ib_evt_handler_call) \
	C(ib_tasklet_call) C(ib_tx_cq_event) C(ib_tx_ring_full)		\
	C(ib_tx_throttle) C(ib_tx_sg_mapping_failure) C(ib_tx_stalled)	\
	C(ib_tx_credit_updates) C(ib_rx_cq_event) C(ib_rx_ring_empty)	\
	C(ib_rx_refill_from_cq) C(ib_rx_refill_from_thread)		\
	C(ib_rx_alloc_limit) C(ib_rx_total_frags) C(ib_rx_total_incs)	\
	C(ib_rx_credit_updates) C(ib_ack_sent) C(ib_ack_send_failure)	\
	C(ib_ack_send_delayed) C(ib_ack_send_piggybacked) C(ib_ack_received) \
	C(ib_rdma_mr_8k_alloc) C(ib_rdma_mr_8k_free) C(ib_rdma_mr_8k_used) \
	C(ib_rdma_mr_8k_pool_flush) C(ib_rdma_mr_8k_pool_wait)		\
	C(ib_rdma_mr_8k_pool_depleted) C(ib_rdma_mr_1m_alloc)		\
	C(ib_rdma_mr_1m_free) C(ib_rdma_mr_1m_used)			\
	C(ib_rdma_mr_1m_pool_flush) C(ib_rdma_mr_1m_pool_wait)		\
	C(ib_rdma_mr_1m_pool_depleted) C(ib_rdma_mr_8k_reused)		\
	C(ib_rdma_mr_1m_reused) C(ib_atomic_cswp) C(ib_atomic_fadd)

struct rds_rdma_counters {
	RDS_RDMA_COUNTERS(RDS_COUNTER_MEMBER)
};

DECLARE_PER_CPU(struct rds_rdma_counters, rds_rdma_counters);
#define rds_rdma_count(name) this_cpu_inc(rds_rdma_counters.name)

/* The sysctls in net/rds/ib, and the module's parameters. */
struct rds_rdma_settings {
	unsigned long max_send_wr;
	unsigned long max_recv_wr;
	unsigned long max_unsignaled_wr;
	unsigned long max_recv_allocation;	/* in fragments */
	unsigned long max_accepted_links;
	int flow_control;
	unsigned int retry_count;
	unsigned int ack_timeout;
	unsigned int max_small_mrs;
	unsigned int max_large_mrs;
};

/**
 * struct rds_rdma_dev - an RDMA device that can carry RDS
 * @node: in the list of devices
 * @ref: one for that list, and one for each region
 * @ib: the device, which is gone once it has no links or lingerers, and @mrs are revoked
 * @pd: shared by all links, so that a region outlives them
 * @iwarp: whether it is an RNIC
 * @may_bounce: see rdma_may_bounce()
 * @refuses_atomics: plain ones, and masked ones, though it advertises them
 * @refuses_atomic_regions: likewise a registration that allows them
 * @links: under the same lock as the list of devices
 * @lingerers: closed links that still have their queues; under that lock too
 * @mr_mutex: guards the rest
 * @mrs: regions that have not been revoked
 * @nr_mrs: how many are small, and how many large
 */
struct rds_rdma_dev {
	struct list_head node;
	struct kref ref;
	struct ib_device *ib;
	struct ib_pd *pd;
	bool iwarp;
	bool may_bounce;
	bool refuses_atomics[2];
	bool refuses_atomic_regions;
	struct list_head links;
	unsigned int lingerers;
	struct mutex mr_mutex;	/* see above */
	struct list_head mrs;
	unsigned int nr_mrs[2];
};

/**
 * struct rds_rdma_rx - the receiving half of a link
 * @chunks: the buffers
 * @size: how many there are; it grows with the load
 * @max_size: how many the queue pair takes
 * @wanted: how many there should be
 * @spent: those to post again, chained
 * @nr_spent: how many
 * @msg: a message that lacks fragments
 * @got: the bytes that it has
 * @lost: a frame was bad or could not be stored
 * @may_widen: the peer can send wide frames
 * @wide: each buffer is to take one
 * @nr_narrow: how many do not
 * @nr_frags: fragments in all the buffers
 */
struct rds_rdma_rx {
	struct list_head chunks;
	u32 size;
	u32 max_size;
	u32 wanted;
	struct ib_recv_wr *spent;
	u32 nr_spent;
	struct rds_msg *msg;
	u32 got;
	bool lost;
	bool may_widen;
	bool wide;
	u32 nr_narrow;
	u32 nr_frags;
};

/* What one round of polling has learnt, for the sending half. */
struct rds_rdma_polled {
	bool heard;		/* any frame arrived */
	u64 acked;		/* of our messages */
	u64 received;		/* of the peer's; 0 if none */
	bool ack_wanted;
	bool widened;		/* our last narrow buffer has gone */
	bool peer_widened;
	u32 credits;		/* granted by the peer */
	u32 posted;		/* buffers that we can grant */
	struct rds_rdma_slot *sent;	/* the last Send to complete */
};

/**
 * struct rds_rdma_tx - the sending half of a link
 * @lock: guards it all
 * @open: whether anything may be posted
 * @slots: a ring with an entry for each Send that has not completed
 * @depth: its size, and that of the send queue
 * @head: the next slot to fill
 * @tail: the oldest in use
 * @room: free entries in the send queue, which operations use too
 * @unsignalled: Sends since the last that asked for a completion
 * @max_unsignalled: the limit on that
 * @holding: one of them holds memory
 * @credits: flow control
 * @received: the last message to acknowledge
 * @acked: the last that we did
 * @ack_due: the acknowledgment must not wait for a message to ride on
 * @ack_timer: sets @ack_due after a while
 * @frame: what is being sent; its Sends wait until @frame.ops is empty
 * @offset: bytes of it that are posted
 * @fence: its first Send must wait for its operations
 * @mute: it has no Sends
 * @send_inline: whether a copied Send goes inside its work request
 * @may_pack: whether the peer understands packs
 * @frame_bytes: the most payload in one Send
 * @wide_due: the peer has yet to be told that it may send wide frames
 * @cork: the Send whose completion short messages wait for; may be NULL
 * @pack: those messages, each with its header; may be NULL
 * @pack_len: the bytes of @pack that are filled
 * @regs: regions to register
 * @nr_wrs: Sends prepared but not posted
 * @wrs: those Sends
 * @sges: their buffers
 */
struct rds_rdma_tx {
	spinlock_t lock;	/* see above */
	bool open;
	struct rds_rdma_slot *slots;
	u32 depth;
	u32 head;
	u32 tail;
	u32 room;
	u32 unsignalled;
	u32 max_unsignalled;
	bool holding;
	struct rds_credits credits;
	u64 received;
	u64 acked;
	bool ack_due;
	struct timer_list ack_timer;
	struct rds_frame frame;
	u32 offset;
	bool fence;
	bool mute;
	bool send_inline;
	bool may_pack;
	u32 frame_bytes;
	bool wide_due;
	struct rds_rdma_slot *cork;
	struct rds_msg *pack;
	u32 pack_len;
	struct list_head regs;
	u32 nr_wrs;
	struct ib_send_wr wrs[RDS_RDMA_TX_BATCH];
	struct ib_sge sges[RDS_RDMA_TX_BATCH][1 + RDS_RDMA_WIDE_FRAGS];
};

/**
 * struct rds_rdma_ops - operations in progress; only the link's worker uses it
 * @runs: the posted pieces, oldest first
 * @ready: a piece that waits for room in the send queue
 * @next_sg: how many pages of the current operation are in pieces
 * @next_byte: the same in bytes
 * @refused: the peer refused the oldest piece; set by the poll
 */
struct rds_rdma_ops {
	struct list_head runs;
	struct rds_rdma_run *ready;
	u32 next_sg;
	u32 next_byte;
	bool refused;
};

/**
 * struct rds_rdma_link - one queue pair, from its first packet to its last
 * @link: the core's part
 * @dev: its device, which waits for it
 * @dev_node: in the device's list
 * @dev_name: for reports, which may outlive the device
 * @id: its CM id
 * @cq: for both halves
 * @qp: the queue pair
 * @request: what a passive link was asked for
 * @peer_depths: the RDMA reads that the peer can serve and issue
 * @committed: it has called rdma_connect() or rdma_accept() with success
 * @heard: a frame has arrived
 * @tell_cm: it came before the CM knew that the link was up
 * @broken: a completion has failed
 * @lingers: it has closed, and @linger_work is to destroy its queues and free it
 * @linger_work: see @lingers
 * @qp_error: a fatal asynchronous event, plus one
 * @connect_work: sends the request, which can block on iWARP
 * @poller: polls @cq
 * @polling: whether it may
 * @work: the worker
 * @polled: what the poll in progress has learnt
 * @rx: the receiving half
 * @tx: the sending half
 * @ops: operations
 * @posted_regs: registrations on the send queue, under @tx.lock
 * @posted_invalidations: likewise
 * @spare_mrs: invalid ones, by the order of their size, under @tx.lock
 * @nr_spare_mrs: how many
 * @mpath: its path, if the peer has several
 * @steer_work: follows that path's advice
 * @alternate: its addresses are not its connection's
 * @arrived: the path knows that it is up
 * @has_keys: it has registered a region or used one, whose key is good on one device only
 */
struct rds_rdma_link {
	struct rds_link link;
	struct rds_rdma_dev *dev;
	struct list_head dev_node;
	char dev_name[IB_DEVICE_NAME_MAX];
	struct rdma_cm_id *id;
	struct ib_cq *cq;
	struct ib_qp *qp;
	struct rds_hello request;
	struct {
		u8 responder_resources;
		u8 initiator_depth;
	} peer_depths;
	bool committed;
	bool heard;
	bool tell_cm;
	bool broken;
	bool lingers;
	struct work_struct linger_work;
	int qp_error;
	struct work_struct connect_work;
	struct tasklet_struct poller;
	bool polling;
	struct work_struct work;
	struct rds_rdma_polled polled;
	struct rds_rdma_rx rx;
	struct rds_rdma_tx tx;
	struct rds_rdma_ops ops;
	struct list_head posted_regs;
	struct list_head posted_invalidations;
	struct list_head spare_mrs[RDS_RDMA_MR_ORDERS];
	u32 nr_spare_mrs;
	struct rdma_mpath_link mpath;
	struct work_struct steer_work;
	bool alternate;
	bool arrived;
	bool has_keys;
};

extern const struct rds_transport rds_rdma_transport;
extern struct rds_rdma_settings rds_rdma_settings;
extern struct workqueue_struct *rds_rdma_workqueue;
extern struct workqueue_struct *rds_rdma_retry_workqueue;

static inline struct rds_rdma_link *to_rdma_link(struct rds_link *link)
{
	return container_of(link, struct rds_rdma_link, link);
}

static inline bool rds_rdma_can_widen(const struct rds_rdma_link *rl)
{
	const struct ib_device_attr *attrs = &rl->dev->ib->attrs;

	return min(attrs->max_send_sge, attrs->max_recv_sge) > RDS_RDMA_WIDE_FRAGS;
}

static inline u16 rds_rdma_port(const struct in6_addr *ip, bool iwarp)
{
	return iwarp || ipv6_addr_v4mapped(ip) ? RDS_RDMA_PORT : RDS_RDMA_PORT_V6;
}

/* device.c */
int rds_rdma_devices_init(void);
void rds_rdma_devices_exit(void);
bool rds_rdma_attach(struct rds_rdma_link *rl, struct ib_device *ib);
void rds_rdma_detach(struct rds_rdma_link *rl);
void rds_rdma_lingerer_gone(struct rds_rdma_dev *dev);
void rds_rdma_dev_put(struct rds_rdma_dev *dev);
enum rdma_reason rds_rdma_probe(const struct rds_addr *addr, bool *iwarp);

/* listen.c */
int rds_rdma_listen(void);
void rds_rdma_unlisten(void);
void rds_rdma_listen_on(const struct rds_addr *addr, bool iwarp);
void rds_rdma_rescan(void);

/* connect.c */
void rds_rdma_connect(struct rds_link *link);
void rds_rdma_send_request(struct work_struct *work);
int rds_rdma_take_request(struct rdma_cm_id *id, const struct rdma_cm_event *event);
void rds_rdma_accept(struct rds_link *link);
void rds_rdma_first_frame(struct rds_rdma_link *rl);
void rds_rdma_hang_up(struct rds_rdma_link *rl);

/* multipath.c */
void rds_rdma_path_init(struct rds_rdma_link *rl);
void rds_rdma_path_pick(struct rds_rdma_link *rl, struct rdma_mpath_ends *ends);
bool rds_rdma_path_admit(const struct rds_hello *hello, struct rds_key *key);
bool rds_rdma_path_arrive(struct rds_rdma_link *rl, const struct rds_hello *reply);
void rds_rdma_path_leave(struct rds_rdma_link *rl);

/* link.c */
struct rds_rdma_link *rds_rdma_link_alloc(struct rds_conn *conn, bool passive);
void rds_rdma_link_free(struct rds_link *link);
bool rds_rdma_link_setup(struct rds_rdma_link *rl);
void rds_rdma_resume(struct rds_link *link);
void rds_rdma_close(struct rds_link *link);
void rds_rdma_describe(struct rds_link *link, struct rds_info *info, bool v6);

/* rx.c */
int rds_rdma_rx_start(struct rds_rdma_link *rl);
void rds_rdma_rx_refill(struct rds_rdma_link *rl);
bool rds_rdma_rx_can_wait(const struct rds_rdma_link *rl);
void rds_rdma_rx_free(struct rds_rdma_link *rl);

/* tx.c */
void rds_rdma_tx_init(struct rds_rdma_link *rl);
int rds_rdma_tx_start(struct rds_rdma_link *rl);
void rds_rdma_tx_open(struct rds_rdma_link *rl);
void rds_rdma_xmit(struct rds_link *link, bool may_sleep);
void rds_rdma_tx_update(struct rds_rdma_link *rl, const struct rds_rdma_polled *polled);
void rds_rdma_tx_give_up(struct rds_rdma_link *rl, int err, const char *what);
void rds_rdma_tx_post(struct rds_rdma_link *rl, const struct ib_send_wr *wr);
void rds_rdma_tx_free(struct rds_rdma_link *rl);

/* op.c */
void rds_rdma_ops_advance(struct rds_rdma_link *rl);
void rds_rdma_ops_note_failure(const struct ib_wc *wc);
bool rds_rdma_ops_in_device(struct rds_rdma_link *rl);
void rds_rdma_ops_unmap(struct rds_rdma_link *rl);
void rds_rdma_ops_end(struct rds_rdma_link *rl);

/* mr.c */
struct rds_mr *rds_rdma_mr_create(struct rds_link *link, const struct rds_pins *pins);
void rds_rdma_mr_register(struct rds_link *link, struct rds_mr *mr);
int rds_rdma_mr_wait(struct rds_mr *mr);
void rds_rdma_mr_sync(struct rds_mr *mr, bool for_cpu);
bool rds_rdma_mr_invalidate(struct rds_link *link, struct rds_mr *mr);
bool rds_rdma_mr_wait_invalid(struct rds_mr *mr, long timeout);
void rds_rdma_mr_revoke(struct rds_mr *mr);
void rds_rdma_mrs_revoke(struct rds_rdma_dev *dev);
void rds_rdma_regs_init(struct rds_rdma_link *rl);
void rds_rdma_regs_exit(struct rds_rdma_link *rl);
void rds_rdma_regs_post(struct rds_rdma_link *rl);
void rds_rdma_regs_finish(struct rds_rdma_link *rl, bool all);

#endif /* _RDS_RDMA_H */
