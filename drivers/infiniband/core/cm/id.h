/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The communication id.  Lock order: cm_listen_mutex, an id's lock, then any
 * one of a device's, a peer's, a port's, the index's and a mailbox's.  No two
 * ids are ever locked together.
 */
#ifndef _CM_ID_H
#define _CM_ID_H

#include "port.h"

#include <linux/rhashtable-types.h>
#include <rdma/cm_flight.h>
#include <rdma/cm_mailbox.h>
#include <rdma/ib_cm_ext.h>

#include "fsm.h"
#include "peer.h"

struct cm_rx;

enum cm_key_space {
	CM_SPACE_SERVICE,	/* service id and local device */
	CM_SPACE_ID,		/* remote GUID and id */
	CM_SPACE_SIDR,		/* remote address and request id */
	CM_SPACE_QPN,		/* remote GUID and QP number */
};

struct cm_key {
	u64 scope;
	u32 value;
	u32 space;
};

struct cm_entry {
	struct rhash_head node;
	struct cm_key key;
	bool held;
};

struct cm_letter {
	struct rdma_letter letter;
	u8 event;
	bool received;		/* part of a struct cm_rx */
};

/* Events that have no message behind them, and so need no memory. */
enum cm_notice {
	CM_NOTICE_ESTABLISHED,
	CM_NOTICE_ERROR,
	CM_NOTICE_TIMEWAIT_EXIT,
	CM_NR_NOTICES
};

/* The wait for an answer to the kept message. */
struct cm_wait {
	unsigned long began;
	unsigned long ends;	/* the deadline; afterwards, when it did end */
	u32 sends;		/* of any kind; 0 while the pacer holds it back */
	u32 posted;		/* the port's count after the latest */
	u16 send_error;		/* why the latest could not leave, or NONE */
	u16 last_send_error;	/* the same for the latest that could not */
	u32 unsent;		/* how many could not */
	bool fixed;		/* stock's timers alone */
	bool bounded;		/* by the consumer, so an MRA adds no time */

	/* Stock's schedule. */
	unsigned long stock_due;	/* when stock would next try */
	unsigned long try_due;	/* the same, or later after an early copy */
	u32 try_ms;
	u8 tries;
	u8 postponed;		/* tries that found the last still unsent */
	bool acknowledged;	/* by any MRA */
	bool extended;		/* by one that stock would have had */

	/* The early repeats between its tries. */
	bool early;		/* the latest send was one */
	bool ahead;		/* the latest copy of the request was one */
	bool refused;		/* the latest copy met a stale connection */
	bool was_refused;
	unsigned long first_refused;
	u64 sent_ns;		/* the first copy */
	u32 serial;
	u32 first_ms;
	u32 backoff_ms;

	/* For query.c. */
	u8 attempt;		/* requests that this id has made */
	u8 round;
	u8 denials;

	/* Probes that were answered while a DREQ was not. */
	bool probing;
	u8 probes_answered;

	/* Under the peer's lock. */
	u8 lane;
	bool has_credit;
	struct list_head turn;
};

/* What the two ends agreed, for the QP. */
struct cm_qp {
	enum ib_qp_type type;
	u32 local_qpn;
	u32 remote_qpn;
	u32 rq_psn;
	u32 sq_psn;
	u16 pkey;
	u8 mtu;
	u8 responder_resources;
	u8 initiator_depth;
	u8 retry_count;
	u8 rnr_retry_count;
};

/* What only a listener has. */
struct cm_listener {
	struct cm_id *id;
	u32 sharers;		/* under cm_listen_mutex */

	/* For backlog.c, under the id's lock. */
	bool closed;
	u16 pause;		/* in jiffies, before a held request is offered again */
	u32 length;		/* requests in the mailbox or held */
	struct list_head held;
	struct delayed_work timer;
};

struct cm_id {
	struct ib_cm_id pub;
	struct cm_device *dev;	/* NULL if the device has no CM */
	struct cm_listener *listener;	/* set once */
	ib_cm_nowait_handler nowait_handler;
	struct rdma_mailbox mailbox;
	union {
		struct list_head orphan_node;	/* under the device's lock */
		struct rcu_head rcu;
	};
	struct kref ref;	/* one until GONE, and one for each user */

	spinlock_t lock;	/* guards the rest, and the states in pub */
	enum cm_state state;
	u8 flags;
	bool passive;
	bool pacer_due;		/* cm_id_unlock() is to run the pacer */
	u8 kept_kind;		/* of the last message that it made; see kept.c */
	struct cm_mad *kept;
	struct cm_entry entries[CM_NR_KEYS];

	struct cm_peer *peer;
	struct cm_av av;
	struct cm_av *alt_av;	/* seldom has one */
	union ib_gid dgid;	/* for reports: on InfiniBand, av may have only a LID */
	struct cm_qp qp;
	u64 tid;		/* of the exchange that we are answering */

	u32 try_ms;		/* stock's wait for each copy */
	u32 max_copies;
	struct rdma_owner owner;	/* has no name unless the consumer gave one */
	u32 connect_timeout_ms;
	u32 keepalive_ms;
	u32 checked_epoch;	/* the peer's, when it was last asked if it has this id */
	unsigned long checked_at;
	struct delayed_work timer;	/* holds a reference while it is set */
	unsigned long due;
	unsigned long entered;	/* this state */
	unsigned long fake_now;	/* for tests; 0 means the real clock */
	struct cm_wait wait;

	u8 note;		/* see note.c */
	u8 peer_note;
	enum ib_wc_status send_status;
	struct cm_letter notices[CM_NR_NOTICES];
	struct rdma_trail trail;
};

/* One input, with what comes with it. */
struct cm_step {
	enum cm_input input;
	struct cm_msg *msg;	/* the consumer's part of the message to send */
	struct cm_rx *rx;	/* the message that arrived */
	enum rdma_reason reason;	/* if better than the cell's */
	int code;
	bool early;		/* a RETRY that stock would not make */
};

static inline struct cm_id *to_cm_id(struct ib_cm_id *pub)
{
	return container_of(pub, struct cm_id, pub);
}

static inline u32 cm_local_id(const struct cm_id *id)
{
	return be32_to_cpu(id->pub.local_id);
}

static inline bool cm_allows(const struct cm_id *id, enum cm_input input)
{
	lockdep_assert_held(&id->lock);

	return cm_fsm_cell(id->state, input)->verdict == CM_MOVE;
}

/* id.c */
int cm_id_cache_init(void);
void cm_id_cache_exit(void);
struct cm_id *cm_id_create(struct ib_device *device, ib_cm_handler handler, void *context);
void cm_id_put(struct cm_id *id);
void cm_id_unlock(struct cm_id *id, unsigned long flags) __releases(&id->lock);
void cm_id_retire(struct cm_id *id);
void cm_id_destroy(struct cm_id *id, int error);
void cm_orphans_end(struct cm_device *dev);

/* backlog.c */
void cm_backlog_init(struct cm_listener *backlog, struct cm_id *id);
void cm_backlog_close(struct cm_id *listener);
bool cm_backlog_is_full(struct cm_id *listener);
void cm_backlog_add(struct cm_id *listener, struct cm_rx *rx);
bool cm_backlog_offer(struct cm_id *listener, struct cm_rx *rx, bool nowait);
void cm_backlog_drop(struct cm_id *listener, struct cm_rx *rx, int error);

/* index.c */
int cm_index_init(void);
void cm_index_exit(void);
u32 cm_probe_id(void);
int cm_index_add(struct cm_id *id);
void cm_index_remove(struct cm_id *id);
struct cm_id *cm_index_get(u32 local_id);
struct cm_id *cm_index_find(const struct cm_key *key);
int cm_index_claim(struct cm_id *id, const struct cm_key *key);
void cm_index_release(struct cm_id *id, enum cm_key_slot slot);

/* listen.c */
struct cm_id *cm_listener_find(struct ib_device *device, u64 service_id);
bool cm_listener_leave(struct cm_id *id);

/* step.c */
int cm_step(struct cm_id *id, struct cm_step *step);
void cm_step_timed_out(struct cm_id *id, enum cm_input input, enum rdma_reason obstacle);
int cm_step_unlocked(struct cm_id *id, struct cm_step *step);
int cm_step_lap(struct cm_id *id, enum cm_lap_input input, struct cm_step *step);

/* api.c */
int cm_send_mra(struct cm_id *id, u8 timeout, bool later, const void *data, u8 len);

/* kept.c */
bool cm_can_rebuild(const struct cm_msg *msg);
void cm_keep(struct cm_id *id, enum cm_kind kind, const struct cm_mad *mad);
void cm_kept_copy(struct cm_id *id, struct cm_mad *mad);

/* send.c */
void cm_compose(struct cm_id *id, struct cm_msg *msg, struct cm_mad *mad);
int cm_act(struct cm_id *id, const struct cm_cell *cell, struct cm_step *step);
void cm_send_probe(struct cm_id *id);
void cm_send_check(struct cm_id *id);
bool cm_answers_check(const struct cm_id *id, const struct cm_msg *msg);
void cm_send_failed(u32 local_id, enum cm_kind kind, enum ib_wc_status status);

/* note.c */
#define CM_NOTE_SIZE 5
void cm_note_attach(struct cm_id *id, struct cm_msg *msg, u8 bytes[CM_NOTE_SIZE]);
void cm_note_lateness(struct cm_id *id);
enum rdma_reason cm_note_read(struct cm_id *id, enum cm_input input, const struct cm_msg *msg);
const char *cm_note_words(const struct cm_id *id);

/* query.c */
bool cm_is_query(const struct cm_msg *msg);
bool cm_query_is_about(const struct cm_id *id, const struct cm_msg *query);
u64 cm_request_tid(const struct cm_id *id);
void cm_query_make(struct cm_id *id, struct cm_mad *mad);
void cm_query_restart(struct cm_id *id);
bool cm_query_take_answer(struct cm_id *id, const struct cm_msg *msg);

/* timer.c */
unsigned long cm_now(const struct cm_id *id);
unsigned long cm_after_ms(const struct cm_id *id, u64 ms);
void cm_timer_set(struct cm_id *id, unsigned long due);
void cm_timer_init(struct cm_id *id);
void cm_timer_follow(struct cm_id *id, enum cm_state from, const struct cm_step *step);
void cm_timer_keepalive(struct cm_id *id);
bool cm_drep_overdue(struct cm_id *id);

/* wait.c */
void cm_wait_begin(struct cm_id *id, enum cm_kind kind);
void cm_wait_sent(struct cm_id *id, bool request);
void cm_wait_schedule(struct cm_id *id);
void cm_wait_expire(struct cm_id *id, bool stalls_qp1);
void cm_wait_extend(struct cm_id *id, u32 service_timeout);
bool cm_wait_outlasts_stale(struct cm_id *id);
void cm_wait_refused(struct cm_id *id);
bool cm_wait_outlasts_absence(struct cm_id *id);
bool cm_wait_dreq_has_arrived(struct cm_id *id);
void cm_wait_end(struct cm_id *id, bool answered);
void cm_wait_unsent(struct cm_id *id, enum rdma_reason reason);
enum rdma_reason cm_wait_obstacle(const struct cm_id *id);
void cm_wait_progress(struct cm_id *id, struct rdma_progress *progress);

/* event.c */
void cm_events_init(struct cm_id *id);
void cm_event_queue(struct cm_id *id, enum cm_event event, struct cm_rx *rx);
void cm_events_start(struct cm_id *id);
bool cm_event_offer(struct cm_id *listener, struct cm_rx *rx, bool nowait, int *result);

/* report.c */
extern const struct rdma_layer cm_layer;
void cm_report_failure(struct cm_id *id, enum rdma_reason reason, int code);
void cm_report_progress(struct cm_id *id, enum cm_state from);
void cm_report_eviction(struct cm_id *old, struct cm_rx *rx, u32 qpn);
void cm_report_refusal(struct cm_rx *rx, enum rdma_reason reason, int code);
enum rdma_reason cm_reject_reason(u32 code);

#endif /* _CM_ID_H */
