// SPDX-License-Identifier: GPL-2.0-only
/*
 * Telling a peer of ours why a connection is refused or closed.  A note is a mark
 * and a number, in bytes that are the consumer's to fill and that it has left empty:
 * the private data of a DREQ or DREP, or the additional information of a consumer's
 * REJ.  Other peers ignore it.  It changes only what is reported.
 */
#include "id.h"

static const u8 cm_note_mark[CM_NOTE_SIZE - 1] = { 'H', 'w', 's', 'r' };

static const struct cm_note_meaning {
	const char *words;
	enum rdma_reason in_dreq;
} cm_note_meanings[IB_CM_NR_NOTES] = {
	[IB_CM_NOTE_REJECTED]	= { "Its program rejected the connection" },
	[IB_CM_NOTE_REFUSED]	= { "Its RDMA stack refused, and no program saw the request" },
	[IB_CM_NOTE_DROPPED]	= { "Its program closed the id during the handshake" },
	[IB_CM_NOTE_EXITED]	= { "Its program exited during the handshake" },
	[IB_CM_NOTE_KILLED]	= { "Its program was killed", RDMA_REASON_IB_PEER_KILLED },
	[IB_CM_NOTE_FAILED]	= { "It said that its end had failed", RDMA_REASON_IB_PEER_FAILED },
	[IB_CM_NOTE_LATE]	= { "The first copies were lost", RDMA_REASON_IB_DREQ_LATE },
	[IB_CM_NOTE_EVICTED]	= { "It took this connection for a stale one",
				    RDMA_REASON_IB_EVICTED_BY_PEER },
};

void ib_cm_set_note(struct ib_cm_id *cm_id, enum ib_cm_note note)
{
	struct cm_id *id = to_cm_id(cm_id);

	guard(spinlock_irqsave)(&id->lock);
	id->note = id->note ?: note;
}
EXPORT_SYMBOL_GPL(ib_cm_set_note);

static enum ib_cm_note cm_note_for(const struct cm_id *id, const struct cm_msg *msg)
{
	if (msg->kind == CM_DREQ && !msg->data_len)
		return id->note;
	/* The sender cannot tell lost copies from a consumer that is slow to answer. */
	if (msg->kind == CM_DREP && !msg->data_len && id->peer_note == IB_CM_NOTE_LATE)
		return IB_CM_NOTE_LATE;
	if (msg->kind == CM_REJ && msg->code == IB_CM_REJ_CONSUMER_DEFINED && !msg->info_len &&
	    id->flags & IB_CM_ID_REPORTED)
		return id->note ?: IB_CM_NOTE_REFUSED;
	return IB_CM_NOTE_NONE;
}

/* Add to @msg any note that is due, in @bytes. */
void cm_note_attach(struct cm_id *id, struct cm_msg *msg, u8 bytes[CM_NOTE_SIZE])
{
	enum ib_cm_note note = cm_note_for(id, msg);

	if (!note)
		return;
	memcpy(bytes, cm_note_mark, sizeof(cm_note_mark));
	bytes[sizeof(cm_note_mark)] = note;
	if (msg->kind == CM_REJ) {
		msg->info = bytes;
		msg->info_len = CM_NOTE_SIZE;
	} else {
		msg->data = bytes;
		msg->data_len = CM_NOTE_SIZE;
	}
}

static bool cm_note_wait_is_long(const struct cm_id *id)
{
	return id->wait.sends &&
	       ktime_get_ns() - id->wait.sent_ns >= (u64)RDMA_STALL_MS * NSEC_PER_MSEC;
}

/*
 * After an outage, copies that waited for ARP arrive in order, and the first has no note.
 * A consumer that is only slow to answer would not have silenced our probes.
 */
static bool cm_note_peer_was_silent(const struct cm_id *id)
{
	return cm_note_wait_is_long(id) && id->wait.probing && !id->wait.probes_answered &&
	       cm_peer_is_quiet(id->peer);
}

/* Whether a silence outlasted our first DREQ, though a new connection may have ended it. */
static bool cm_note_silence_outlasted(const struct cm_id *id)
{
	struct cm_peer *peer = id->peer;

	if (!cm_note_wait_is_long(id))
		return false;
	guard(spinlock)(&peer->lock);
	return cm_peer_is_quiet(peer) ||
	       peer->returned_ns >= id->wait.sent_ns + (u64)RDMA_STALL_MS * NSEC_PER_MSEC;
}

/* Before a DREQ is repeated.  The peer acts on the first copy that it gets. */
void cm_note_lateness(struct cm_id *id)
{
	lockdep_assert_held(&id->lock);

	if (!id->note && cm_note_wait_is_long(id))
		id->note = IB_CM_NOTE_LATE;
}

/* Take the note of a message that is about to move @id.  Returns the cause that it gives. */
enum rdma_reason cm_note_read(struct cm_id *id, enum cm_input input, const struct cm_msg *msg)
{
	const u8 *bytes = input == CM_IN_REJ ? msg->info : msg->data;
	u32 length = input == CM_IN_REJ ? msg->info_len : msg->data_len;
	bool closing = id->state == CM_DREQ_SENT || id->state == CM_ORPHAN_DREQ_SENT;

	lockdep_assert_held(&id->lock);

	if (length >= CM_NOTE_SIZE && !memcmp(bytes, cm_note_mark, sizeof(cm_note_mark)) &&
	    bytes[sizeof(cm_note_mark)] < IB_CM_NR_NOTES)
		id->peer_note = bytes[sizeof(cm_note_mark)];
	/* A peer that sends its own DREQ has had no copy of ours.  Our DREP tells it so. */
	else if (closing && input == CM_IN_DREQ && cm_note_silence_outlasted(id))
		id->peer_note = IB_CM_NOTE_LATE;
	else
		return closing && cm_note_peer_was_silent(id) ? RDMA_REASON_IB_DREQ_LATE :
								RDMA_REASON_NONE;
	/* A REJ has a cause of its own, and an end that is closing has lost nothing. */
	if (input == CM_IN_REJ || (closing && id->peer_note != IB_CM_NOTE_LATE))
		return RDMA_REASON_NONE;
	return cm_note_meanings[id->peer_note].in_dreq;
}

/* What the peer's note said, or NULL. */
const char *cm_note_words(const struct cm_id *id)
{
	return cm_note_meanings[id->peer_note].words;
}
