// SPDX-License-Identifier: GPL-2.0-only
/*
 * The only writer of an id's state.  A step applies one cell, under the id's
 * lock and always in this order: send, move, record, queue the event.
 */
#include "rx.h"

#define CM_SAME(ours, public) static_assert((int)(ours) == (int)(public))

CM_SAME(CM_REQ_SENT, IB_CM_REQ_SENT);
CM_SAME(CM_ESTABLISHED, IB_CM_ESTABLISHED);
CM_SAME(CM_SIDR_REQ_RCVD, IB_CM_SIDR_REQ_RCVD);
CM_SAME(CM_LAP_RCVD, IB_CM_LAP_RCVD);
CM_SAME(CM_LAP_MRA_SENT, IB_CM_MRA_LAP_SENT);
CM_SAME(CM_EV_SIDR_REP_RECEIVED - 1, IB_CM_SIDR_REP_RECEIVED);
CM_SAME(CM_REJ_TIMEOUT, IB_CM_REJ_TIMEOUT);
CM_SAME(CM_REJ_UNKNOWN_ID, IB_CM_REJ_INVALID_COMM_ID);
CM_SAME(CM_REJ_STALE, IB_CM_REJ_STALE_CONN);

static void cm_move(struct cm_id *id, enum cm_state to, const struct cm_step *step)
{
	enum cm_state from = id->state;
	enum cm_key_slot slot;

	id->state = to;
	if (to == CM_ESTABLISHED) {
		id->checked_epoch = READ_ONCE(id->peer->epoch);
		id->checked_at = jiffies;
		if (id->kept_kind != CM_RTU)
			cm_keep(id, CM_NO_MSG, NULL);
	}
	WRITE_ONCE(id->pub.state, to <= CM_SIDR_REQ_RCVD ? (enum ib_cm_state)to : IB_CM_IDLE);
	for (slot = 0; slot < CM_NR_KEYS; slot++)
		if (!cm_traits[to].keys[slot])
			cm_index_release(id, slot);
	cm_timer_follow(id, from, step);
}

static void cm_record(struct cm_id *id, enum cm_state from, const struct cm_cell *cell,
		      const struct cm_step *step)
{
	enum rdma_reason reason = cell->reason;

	/* Duplicates alternate with retries, and would wash the rest out of the trail. */
	if (reason == RDMA_REASON_IB_DUPLICATE)
		return;
	if (cell->verdict == CM_MOVE && step->reason)
		reason = step->reason;
	rdma_trail_add(&id->trail, from, step->input, id->state, reason, step->code);

	if (cell->verdict == CM_MOVE && reason && rdma_trail_blame(&id->trail, reason, step->code))
		cm_report_failure(id, reason, step->code);
	else if (cell->verdict == CM_MOVE && !(id->flags & IB_CM_ID_REPORTED))
		cm_report_progress(id, from);
}

/* What both tables do with a cell, before the move. */
static int cm_perform(struct cm_id *id, const struct cm_cell *cell, struct cm_step *step)
{
	lockdep_assert_held(&id->lock);

	if (cell->verdict == CM_REFUSE)
		return -cell->error;
	if (step->rx && cell->verdict != CM_MOVE) {
		rdma_flight_count(&init_net, cell->reason);
		if (cell->reason == RDMA_REASON_IB_DUPLICATE)
			cm_count(step->rx->port, CM_RX_DUPLICATES, step->rx->msg.kind);
	}
	return cm_act(id, cell, step);
}

/**
 * cm_step - feed one input to an id
 * @id: the id, locked, and with a reference that outlasts the lock
 * @step: the input
 *
 * Unlock with cm_id_unlock() if the input can end a wait.  An event for a
 * received message is only queued: the caller starts its delivery.
 *
 * Return: 0, the cell's refusal, or the error of a send.
 */
int cm_step(struct cm_id *id, struct cm_step *step)
{
	const struct cm_cell *cell = cm_fsm_cell(id->state, step->input);
	enum cm_state from = id->state;
	int err = cm_perform(id, cell, step);

	if (cell->verdict == CM_REFUSE || (err && cell->action == CM_MUST_SEND)) {
		rdma_trail_add(&id->trail, from, step->input, from,
			       cell->verdict == CM_REFUSE ? cell->reason :
			       RDMA_REASON_IB_SEND_FAILED, err);
		return err;
	}

	if (cell->verdict == CM_MOVE)
		cm_move(id, cell->next, step);
	cm_record(id, from, cell, step);
	if (cell->event)
		cm_event_queue(id, cell->event, step->rx);
	if (cell->verdict == CM_MOVE && cell->next == CM_GONE)
		cm_id_retire(id);
	/* Only a consumer's own call has anyone to tell of a failed send. */
	return step->msg ? err : 0;
}

/* With no @obstacle on this host, the cell names the cause. */
void cm_step_timed_out(struct cm_id *id, enum cm_input input, enum rdma_reason obstacle)
{
	cm_step(id, &(struct cm_step){ input, .reason = obstacle, .code = -ETIMEDOUT });
}

int cm_step_unlocked(struct cm_id *id, struct cm_step *step)
{
	unsigned long flags;
	int err;

	spin_lock_irqsave(&id->lock, flags);
	err = cm_step(id, step);
	cm_id_unlock(id, flags);
	return err;
}

/* As cm_step(), for the table of alternate paths. */
int cm_step_lap(struct cm_id *id, enum cm_lap_input input, struct cm_step *step)
{
	const struct cm_cell *cell = cm_match(cm_lap_rules[input], id->pub.lap_state);
	int err;

	if (id->state != CM_ESTABLISHED)
		return -EINVAL;
	err = cm_perform(id, cell, step);
	if (err)
		return err;
	if (cell->verdict == CM_MOVE)
		id->pub.lap_state = cell->next;
	if (cell->event)
		cm_event_queue(id, cell->event, step->rx);
	return 0;
}
