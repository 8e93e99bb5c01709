/* SPDX-License-Identifier: GPL-2.0-only */
/* What our ib_cm offers beyond the stock API. */
#ifndef _RDMA_IB_CM_EXT_H
#define _RDMA_IB_CM_EXT_H

#include <linux/bits.h>
#include <rdma/cm_flight.h>

struct ib_cm_event;
struct ib_cm_id;

/* How long ib_prepare_cm_mra() asks a peer to wait, as an IBA time: 68 s. */
#define IB_CM_MRA_PATIENCE 24

/**
 * enum ib_cm_id_flags - promises that a consumer makes about an id
 * @IB_CM_ID_REPORTED: The consumer files the flight report when the connection
 *	fails, with ib_cm_get_progress().  A listener's children inherit it.
 * @IB_CM_ID_HOLDS: This listener is destroyed before its device goes.  A REQ
 *	whose callback returns -ENOMEM may then be held and offered again, as if the
 *	peer had repeated it.
 */
enum ib_cm_id_flags {
	IB_CM_ID_REPORTED	= BIT(1),
	IB_CM_ID_HOLDS		= BIT(2),
};

/* Any context. */
void ib_cm_set_flags(struct ib_cm_id *cm_id, unsigned int flags);

/*
 * Is offered an event first, on the port's receive worker, which saves a switch of
 * task.  It must not wait for a consumer's lock, or for memory without end.  If it
 * would, it does nothing and returns false, and the id's handler gets the event on
 * another worker.  Otherwise *@result is what that handler would return.
 */
typedef bool (*ib_cm_nowait_handler)(struct ib_cm_id *cm_id, const struct ib_cm_event *event,
				     int *result);

/* A listener's is offered the requests, and is not inherited.  Any context. */
void ib_cm_set_nowait_handler(struct ib_cm_id *cm_id, ib_cm_nowait_handler handler);

/*
 * Whose id this is, for reports and so that each user is paced alone.  Before its
 * first request, or in the callback for the peer's; else it is root's.
 */
void ib_cm_set_owner(struct ib_cm_id *cm_id, const struct rdma_owner *owner);

/**
 * enum ib_cm_note - why an end is refusing or closing; the numbers go on the wire
 * @IB_CM_NOTE_NONE: it does not say
 * @IB_CM_NOTE_REJECTED: its program rejected
 * @IB_CM_NOTE_REFUSED: its stack did, and no program saw the request
 * @IB_CM_NOTE_DROPPED: its program closed the id in the handshake
 * @IB_CM_NOTE_EXITED: its program exited then
 * @IB_CM_NOTE_KILLED: its program was killed
 * @IB_CM_NOTE_FAILED: the connection had failed there
 * @IB_CM_NOTE_LATE: it has been sending this DREQ for a while
 * @IB_CM_NOTE_EVICTED: another connection claimed the receiver's GUID and QP
 * @IB_CM_NR_NOTES: how many there are
 */
enum ib_cm_note {
	IB_CM_NOTE_NONE,
	IB_CM_NOTE_REJECTED,
	IB_CM_NOTE_REFUSED,
	IB_CM_NOTE_DROPPED,
	IB_CM_NOTE_EXITED,
	IB_CM_NOTE_KILLED,
	IB_CM_NOTE_FAILED,
	IB_CM_NOTE_LATE,
	IB_CM_NOTE_EVICTED,
	IB_CM_NR_NOTES
};

/* Have the id's REJ or DREQ tell a peer of ours why.  The first note stands.  Any context. */
void ib_cm_set_note(struct ib_cm_id *cm_id, enum ib_cm_note note);

/*
 * Give up on the next REQ or SIDR REQ after @ms, MRA or not.  0 means the
 * deadline that follows from the request's parameters.  Any context.
 */
void ib_cm_set_connect_timeout(struct ib_cm_id *cm_id, u32 ms);

/*
 * While established, end the connection with IB_CM_DREQ_ERROR within four times
 * @ms of the peer going silent; its state is then TIMEWAIT.  0 turns this off.
 * May be set in any state.  Any context.
 */
void ib_cm_set_keepalive(struct ib_cm_id *cm_id, u32 ms);

/* Copy out the id's progress, and its history unless @trail is NULL.  Any context. */
void ib_cm_get_progress(struct ib_cm_id *cm_id, struct rdma_progress *progress,
			struct rdma_trail *trail);

#endif /* _RDMA_IB_CM_EXT_H */
