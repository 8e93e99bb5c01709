// SPDX-License-Identifier: GPL-2.0-only
/* The sending part of a step: completing a message, keeping it, and posting it. */
#include "rx.h"

/* mlx4's SR-IOV layer goes by this number alone, and gives them out from 0 up. */
#define CM_PROBE_TARGET 0xfffffffe
#define CM_CHECK_MARK BIT_ULL(31)

static bool cm_needs_answer(enum cm_kind kind)
{
	return cm_is_request(kind) || kind == CM_REP || kind == CM_DREQ;
}

static u64 cm_new_tid(const struct cm_id *id)
{
	return (u64)id->av.port->hi_tid << 32 | cm_local_id(id);
}

/* What the CM says when the consumer has left without saying. */
static void cm_default_msg(struct cm_id *id, enum cm_kind kind, struct cm_msg *msg)
{
	*msg = (struct cm_msg){ .kind = kind };
	if (kind == CM_SIDR_REP) {
		msg->code = IB_SIDR_REJECT;
	} else if (kind == CM_REJ && cm_awaits_rep(id->state)) {
		/* We lack the peer's number, so it finds its id by our GUID and ours. */
		msg->code = IB_CM_REJ_TIMEOUT;
		msg->info = &id->dev->guid;
		msg->info_len = sizeof(id->dev->guid);
	} else if (kind == CM_REJ) {
		msg->code = IB_CM_REJ_CONSUMER_DEFINED;
	}
}

/* Add the fields that come from the id, as it is before the move. */
static void cm_address_msg(struct cm_id *id, struct cm_msg *msg)
{
	msg->tid = id->tid;
	msg->local_id = cm_local_id(id);
	msg->remote_id = be32_to_cpu(id->pub.remote_id);
	msg->service_id = be64_to_cpu(id->pub.service_id);
	msg->guid = be64_to_cpu(id->dev->guid);
	msg->subject = cm_subject_in(id->state);

	switch (msg->kind) {
	case CM_REQ:
	case CM_SIDR_REQ:
		id->wait.attempt++;
		id->tid = cm_request_tid(id);
		msg->tid = id->tid;
		break;
	case CM_DREQ:
		msg->tid = cm_new_tid(id);
		msg->qpn = id->qp.remote_qpn;
		break;
	case CM_REJ:
		/* The peer has not been told our number. */
		if (id->state == CM_REQ_RCVD)
			msg->local_id = 0;
		break;
	default:
		break;
	}
}

/* Note how a post went.  Returns the error that a consumer is to see. */
static int cm_posted(struct cm_id *id, int err)
{
	switch (err) {
	case 0:
		id->wait.send_error = RDMA_REASON_NONE;
		return 0;
	case -ENOLINK:
		cm_wait_unsent(id, READ_ONCE(id->av.port->qp1.stopped) ? RDMA_REASON_IB_QP1_DOWN :
									 RDMA_REASON_IB_LINK_DOWN);
		/* As on a cut cable, which a consumer cannot tell from a loss. */
		err = 0;
		break;
	case -ENODEV:
		cm_wait_unsent(id, RDMA_REASON_DEVICE_REMOVED);
		break;
	case -ENOBUFS:
		cm_wait_unsent(id, RDMA_REASON_IB_OVERLOAD);
		/* Others have filled the queue, which is no reason for this call to fail. */
		err = 0;
		break;
	default:
		cm_wait_unsent(id, RDMA_REASON_IB_SEND_FAILED);
	}
	rdma_flight_count(&init_net, id->wait.send_error);
	return err;
}

static int cm_post(struct cm_id *id, const struct cm_mad *mad)
{
	u32 qpn = READ_ONCE(id->pub.remote_cm_qpn);
	enum cm_kind kind = cm_wire_kind(mad);
	int err = cm_port_post(&id->av, qpn, mad, cm_local_id(id));

	/* No QP depends on these, so they can leave from an address that has come back. */
	if (err == -ENOLINK && (kind == CM_DREQ || kind == CM_DREP || kind == CM_REJ))
		err = cm_port_post_afresh(&id->av, qpn, mad, cm_local_id(id));
	return cm_posted(id, err);
}

/* Only requests are paced.  A reply that waited behind them could stall both hosts. */
static bool cm_must_queue(struct cm_id *id, enum cm_kind kind)
{
	if (kind == CM_REP || id->wait.fixed)
		return false;
	return !cm_pacer_admit(id, kind == CM_DREQ ? CM_LANE_CLOSE : CM_LANE_OPEN);
}

static int cm_send_first(struct cm_id *id, const struct cm_cell *cell, const struct cm_mad *mad)
{
	int err;

	if (!cm_needs_answer(cell->kind) || cm_traits[cell->next].timer != CM_TIMER_RETRY)
		return cm_post(id, mad);

	cm_wait_begin(id, cell->kind);
	if (cm_must_queue(id, cell->kind))
		return 0;
	err = cm_post(id, mad);
	if (err && cell->action == CM_MUST_SEND)
		id->pacer_due |= cm_pacer_leave(id);
	else
		cm_wait_sent(id, cm_is_request(cell->kind));
	return err;
}

/* Complete @msg from the id, and encode it. */
void cm_compose(struct cm_id *id, struct cm_msg *msg, struct cm_mad *mad)
{
	u8 note[CM_NOTE_SIZE];

	cm_address_msg(id, msg);
	cm_note_attach(id, msg, note);
	cm_wire_encode(msg, mad);
}

static int cm_make(struct cm_id *id, const struct cm_cell *cell, struct cm_step *step)
{
	struct cm_msg fallback, *msg = step->msg;
	struct cm_mad mad;
	bool rebuilds;
	int err = 0;

	if (!msg) {
		msg = &fallback;
		cm_default_msg(id, cell->kind, msg);
	}
	rebuilds = cm_can_rebuild(msg);
	cm_compose(id, msg, &mad);
	if (!step->code)
		step->code = msg->code;

	if (cell->action != CM_KEEP)
		err = cm_send_first(id, cell, &mad);
	if (!err || cell->action != CM_MUST_SEND)
		cm_keep(id, cell->kind, rebuilds ? NULL : &mad);
	return err;
}

static void cm_resend(struct cm_id *id, bool early)
{
	enum cm_kind kind = id->kept_kind;
	struct cm_mad mad;

	if (kind == CM_DREQ)
		cm_note_lateness(id);
	if (early && cm_is_request(kind))
		cm_query_make(id, &mad);
	else
		cm_kept_copy(id, &mad);
	id->wait.early = early;
	cm_post(id, &mad);
	if (!id->wait.send_error && id->wait.sends)
		cm_count(id->av.port, CM_TX_RETRIES, kind);
	cm_wait_sent(id, cm_is_request(kind) && !early);
}

/* The answer leaves once the id is unlocked, since finding the way back may sleep. */
static void cm_answer(struct cm_id *id, const struct cm_cell *cell, struct cm_rx *rx)
{
	enum cm_kind kept = id->kept_kind;
	u8 note[CM_NOTE_SIZE];
	struct cm_msg bare;

	if (kept != CM_NO_MSG && (kept == cell->kind || cell->kind == CM_NO_MSG)) {
		cm_kept_copy(id, &rx->answer);
		rx->has_answer = true;
	} else if (cell->action == CM_ANSWER) {
		cm_answer_init(&bare, cell->kind, &rx->msg);
		if (bare.kind == CM_DREP)
			cm_note_attach(id, &bare, note);
		cm_rx_set_answer(rx, &bare);
	}
}

/* Do a cell's action.  Returns the error of a first send. */
int cm_act(struct cm_id *id, const struct cm_cell *cell, struct cm_step *step)
{
	lockdep_assert_held(&id->lock);

	switch (cell->action) {
	case CM_MUST_SEND:
	case CM_SEND:
	case CM_KEEP:
		return cm_make(id, cell, step);
	case CM_RESEND:
		cm_resend(id, step->early);
		break;
	case CM_REPLAY:
	case CM_ANSWER:
		cm_answer(id, cell, step->rx);
		break;
	}
	return 0;
}

/*
 * Most CMs answer a DREQ that is for no connection.  This one cannot be for any,
 * and its transaction id leads the answer back to @id.
 */
void cm_send_probe(struct cm_id *id)
{
	struct cm_msg probe = {
		.kind = CM_DREQ,
		.tid = cm_new_tid(id),
		.local_id = cm_probe_id(),
		.remote_id = CM_PROBE_TARGET,
	};
	struct cm_mad mad;

	lockdep_assert_held(&id->lock);

	cm_wire_encode(&probe, &mad);
	cm_posted(id, cm_port_post(&id->av, READ_ONCE(id->pub.remote_cm_qpn), &mad, 0));
}

static u64 cm_check_tid(const struct cm_id *id)
{
	return cm_new_tid(id) ^ CM_CHECK_MARK;
}

/*
 * Asks whether the peer still has @id's connection, with a DREQ for QP 0.  A peer that
 * has it drops that, since the QP is wrong; one that has not answers as for a probe.
 */
void cm_send_check(struct cm_id *id)
{
	struct cm_msg check = {
		.kind = CM_DREQ,
		.tid = cm_check_tid(id),
		.local_id = cm_local_id(id),
		.remote_id = be32_to_cpu(id->pub.remote_id),
	};
	struct cm_mad mad;

	lockdep_assert_held(&id->lock);

	cm_wire_encode(&check, &mad);
	cm_port_post(&id->av, READ_ONCE(id->pub.remote_cm_qpn), &mad, 0);
}

bool cm_answers_check(const struct cm_id *id, const struct cm_msg *msg)
{
	return id->state == CM_ESTABLISHED && id->keepalive_ms && msg->tid == cm_check_tid(id);
}

/* The device took a MAD and then failed to send it. */
void cm_send_failed(u32 local_id, enum cm_kind kind, enum ib_wc_status status)
{
	struct cm_step give_up = { CM_IN_GIVE_UP, .reason = RDMA_REASON_IB_SEND_FAILED,
				   .code = -EIO };
	struct cm_id *id = cm_index_get(local_id);
	unsigned long flags;

	rdma_flight_count(&init_net, RDMA_REASON_IB_SEND_FAILED);
	if (!id)
		return;

	spin_lock_irqsave(&id->lock, flags);
	cm_wait_unsent(id, RDMA_REASON_IB_SEND_FAILED);
	/* A flush is some other MAD's fault, and an early repeat is one that stock is spared. */
	if (status != IB_WC_WR_FLUSH_ERR && !id->wait.early && kind == id->kept_kind &&
	    cm_allows(id, CM_IN_GIVE_UP)) {
		id->send_status = status;
		cm_step(id, &give_up);
	}
	cm_id_unlock(id, flags);
	cm_id_put(id);
}
