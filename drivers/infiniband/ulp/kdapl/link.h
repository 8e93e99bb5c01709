/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDAPL_LINK_H
#define _KDAPL_LINK_H

#include <rdma/rdma_cm.h>

#include "ep.h"

/* How long requests may wait with none completing, where nothing else ends that. */
#define KDAPL_PROGRESS_TIMEOUT (30 * HZ)

/**
 * struct kdapl_link - the id and queue pair of one connection attempt
 * @ref: its endpoint's or its request's, and one during an accept
 * @device: held until the link is gone
 * @id: its context is the link
 * @passive: it came from a request
 * @born: jiffies when it was made
 * @ep: set once, with a reference; the link is live while it is @ep->link
 * @pz: held for @qp
 * @cq: takes all the completions of @qp
 * @qp: made late, and moved through its states by us, not by rdma_cm;
 *	NULL again if a drain had to destroy it
 * @armed: @qp takes receives: it has left RESET and has not been drained
 * @ready: @qp has reached RTS by our moves
 * @max_reads: reads that may be outstanding
 * @data: the private data of the connect
 * @data_size: its size
 * @lock: guards the members from here to @fault, for completions
 * @open: completions may be posted
 * @early: those held back until then
 * @posted: the transfers that @qp has, oldest first
 * @free_wrs: room in the send queue
 * @requests: sends, reads, writes and binds on @qp
 * @reads: the reads among them
 * @progress: jiffies when one of them last completed, or the wait for them began
 * @finishing: a graceful close waits for @requests to reach 0
 * @fault: the first failed completion; its reason is NONE if there was none
 * @notes: bits of enum kdapl_note, set in any context
 * @qp_event: the asynchronous error, once KDAPL_NOTE_QP_ERROR is set
 * @work: feeds @notes to the endpoint
 * @deadline: ends a connect that takes too long
 * @stall: ends a connection whose queue pair flushes with no explanation
 * @watch: ends a connection whose requests make no progress
 * @chain_cqe: for the unsignalled work requests of a read or write
 * @invalidation: for kdapl_link_invalidate(), like the next two
 * @invalidated: its work request has ended
 * @invalid: and succeeded
 * @reaper: destroys the link
 *
 * The endpoint's lock guards the rest.
 */
struct kdapl_link {
	refcount_t ref;
	struct kdapl_device *device;
	struct rdma_cm_id *id;
	bool passive;
	unsigned long born;
	struct dat_ep *ep;
	struct dat_pz *pz;
	struct ib_cq *cq;
	struct ib_qp *qp;
	bool armed;
	bool ready;
	u32 max_reads;
	u8 data[DAT_MAX_CONNECT_DATA];
	u8 data_size;

	spinlock_t lock;	/* see above */
	bool open;
	struct list_head early;
	struct list_head posted;
	u32 free_wrs;
	u32 requests;
	u32 reads;
	unsigned long progress;
	bool finishing;
	struct kdapl_step fault;

	unsigned long notes;
	enum ib_event_type qp_event;
	struct work_struct work;
	struct delayed_work deadline;
	struct delayed_work stall;
	struct delayed_work watch;
	struct ib_cqe chain_cqe;
	struct ib_cqe invalidation;
	struct completion invalidated;
	bool invalid;
	struct work_struct reaper;
};

enum kdapl_note {
	KDAPL_NOTE_EARLY_DATA,
	KDAPL_NOTE_IDLE,
	KDAPL_NOTE_FAULT,
	KDAPL_NOTE_QP_ERROR,
};

/* The read depths that a request offers, as this side sees them. */
struct kdapl_offer {
	u8 reads_in;
	u8 reads_out;
};

/* link.c */
struct kdapl_link *kdapl_link_create(struct dat_ia *ia, struct rdma_cm_id *request);
int kdapl_link_attach(struct kdapl_link *link, struct dat_ep *ep);
void kdapl_link_note(struct kdapl_link *link, enum kdapl_note note);
void kdapl_link_failed(struct kdapl_link *link, enum ib_wc_status status);
struct kdapl_step kdapl_link_fault(struct kdapl_link *link);
void kdapl_link_tell(struct kdapl_link *link, struct kdapl_step step);
void kdapl_link_watch(struct kdapl_link *link);
bool kdapl_link_finish(struct kdapl_link *link);
bool kdapl_link_invalidate(struct kdapl_link *link, u32 key);
void kdapl_link_drain(struct kdapl_link *link);
void kdapl_link_put(struct kdapl_link *link);

static inline void kdapl_link_get(struct kdapl_link *link)
{
	refcount_inc(&link->ref);
}

/* link_cm.c */
int kdapl_link_event(struct rdma_cm_id *id, struct rdma_cm_event *event);
int kdapl_link_connect(struct kdapl_link *link, const struct dat_connect_param *param);
void kdapl_link_accept(struct kdapl_link *link, struct kdapl_offer offer,
		       const void *data, size_t size);
void kdapl_link_reject(struct kdapl_link *link);

#endif /* _KDAPL_LINK_H */
