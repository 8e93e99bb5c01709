// SPDX-License-Identifier: GPL-2.0-only
/*
 * Received messages step the table on the port's MAD worker, in the order that
 * they came.  That worker never waits for a neighbour or for a consumer.
 */
#include "path.h"

#include <linux/unaligned.h>

static void cm_rx_free_buffer(struct ib_mad_recv_wc *mad, bool own_buffer)
{
	if (own_buffer)
		kfree(mad);
	else
		ib_free_recv_mad(mad);
}

static void cm_rx_free(struct kref *ref)
{
	struct cm_rx *rx = container_of(ref, struct cm_rx, ref);

	cm_av_release(&rx->back);
	cm_rx_free_buffer(rx->mad, rx->own_buffer);
	kfree(rx);
}

void cm_rx_put(struct cm_rx *rx)
{
	kref_put(&rx->ref, cm_rx_free);
}

void cm_rx_set_answer(struct cm_rx *rx, const struct cm_msg *answer)
{
	cm_wire_encode(answer, &rx->answer);
	rx->has_answer = true;
}

/* An answer is never repeated: if it is lost, or dropped here, the sender asks again. */
void cm_rx_send_answer(struct cm_rx *rx)
{
	if (!rx->has_answer || !cm_rx_route_back(rx, cm_rx_send_answer))
		return;
	if (atomic_read(&rx->port->dev->sending) >= CM_MAX_ANSWERING)
		rdma_flight_count(&init_net, RDMA_REASON_IB_OVERLOAD);
	else if (cm_port_post(&rx->back, 1, &rx->answer, 0))
		rdma_flight_count(&init_net, RDMA_REASON_IB_SEND_FAILED);
}

static void cm_rx_foreign(struct cm_rx *rx)
{
	struct cm_msg answer;

	rdma_flight_count(&init_net, RDMA_REASON_IB_UNKNOWN_ID);
	if (rx->msg.kind == CM_DREQ)
		cm_count(rx->port, CM_RX_DUPLICATES, CM_DREQ);
	if (cm_answer_foreign(&answer, &rx->msg))
		cm_rx_set_answer(rx, &answer);
}

/*
 * Claim the keys of the REQ or REP in @rx.  -EEXIST: another id has had this
 * message.  -ESTALE: another has this QP; follow with cm_rx_evict().
 */
int cm_rx_claim_keys(struct cm_id *id, struct cm_rx *rx, u32 qpn)
{
	const struct cm_msg *msg = &rx->msg;
	int err;

	err = cm_index_claim(id, &(struct cm_key){ msg->guid, msg->local_id, CM_SPACE_ID });
	if (err)
		return err;
	err = cm_index_claim(id, &(struct cm_key){ msg->guid, qpn, CM_SPACE_QPN });
	if (!err)
		return 0;
	cm_index_release(id, CM_KEY_ID);
	return err == -EEXIST ? -ESTALE : err;
}

static void cm_evict(struct cm_id *old, struct cm_rx *rx, u32 qpn)
{
	unsigned long flags;

	spin_lock_irqsave(&old->lock, flags);
	if (cm_allows(old, CM_IN_EVICT)) {
		old->note = IB_CM_NOTE_EVICTED;
		cm_report_eviction(old, rx, qpn);
	}
	cm_step(old, &(struct cm_step){ CM_IN_EVICT });
	cm_id_unlock(old, flags);
}

/* Close the old connection to the sender's QP, and refuse the new one for now. */
void cm_rx_evict(struct cm_rx *rx, u32 qpn)
{
	struct cm_id *old = cm_index_find(&(struct cm_key){ rx->msg.guid, qpn, CM_SPACE_QPN });
	struct cm_msg rej;

	if (old) {
		cm_evict(old, rx, qpn);
		cm_id_put(old);
	}
	cm_answer_init(&rej, CM_REJ, &rx->msg);
	rej.code = IB_CM_REJ_STALE_CONN;
	cm_rx_set_answer(rx, &rej);
	cm_report_refusal(rx, RDMA_REASON_IB_STALE, rej.code);
}

static int cm_take_rep(struct cm_id *id, struct cm_rx *rx, u32 qpn)
{
	const struct cm_msg *rep = &rx->msg;
	int err = cm_rx_claim_keys(id, rx, qpn);

	if (err)
		return err;
	id->pub.remote_id = cpu_to_be32(rep->local_id);
	id->qp.remote_qpn = qpn;
	id->qp.sq_psn = rep->psn;
	id->qp.initiator_depth = rep->responder_resources;
	id->qp.responder_resources = rep->initiator_depth;
	id->qp.rnr_retry_count = rep->rnr_retry_count;
	id->av.ack_timeout = cm_ack_timeout(rep->target_ack_delay, id->av.ack_timeout - 1);
	if (id->alt_av)
		id->alt_av->ack_timeout = cm_ack_timeout(rep->target_ack_delay,
							 id->alt_av->ack_timeout - 1);
	return 0;
}

static enum cm_input cm_rx_classify(struct cm_id *id, const struct cm_msg *msg)
{
	struct cm_view view = {
		.state = id->state,
		.remote_id = be32_to_cpu(id->pub.remote_id),
		.local_qpn = id->qp.local_qpn,
		.may_retry = msg->kind == CM_REJ && cm_wait_outlasts_stale(id),
		.drep_overdue = msg->kind == CM_DREQ && cm_drep_overdue(id),
		.lap_seen = id->pub.lap_state != IB_CM_LAP_UNINIT,
	};

	/* An id that has never had a peer has nothing to say, nor anywhere to say it. */
	return id->peer && id->state != CM_GONE ? cm_classify(&view, msg) : CM_IN_FOREIGN;
}

/* What a message means for the wait, even where the table ignores it. */
static void cm_rx_adjust_wait(struct cm_id *id, enum cm_input input, const struct cm_msg *msg)
{
	if ((input == CM_IN_MRA_OF_REQ && id->state == CM_MRA_REQ_RCVD) ||
	    (input == CM_IN_MRA_OF_REP && id->state == CM_MRA_REP_RCVD))
		cm_wait_extend(id, msg->service_timeout);
	else if (input == CM_IN_REJ_STALE_EARLY)
		cm_wait_refused(id);
}

/* Its other connections have probably gone too. */
static void cm_rx_forgotten(struct cm_id *id, struct cm_step *step)
{
	*step = (struct cm_step){ CM_IN_PEER_SILENT, .reason = RDMA_REASON_IB_PEER_FORGOT,
				  .code = -ECONNRESET };
	id->send_status = IB_WC_RESP_TIMEOUT_ERR;
	guard(spinlock)(&id->peer->lock);
	WRITE_ONCE(id->peer->epoch, id->peer->epoch + 1);
}

static bool cm_ends_connection(enum cm_input input)
{
	return input == CM_IN_REJ || input == CM_IN_DREQ || input == CM_IN_DREP;
}

/* -ENOENT if @rx is not for @id, or else as cm_rx_claim_keys(), with the sender's *@qpn. */
static int cm_rx_feed(struct cm_id *id, struct cm_rx *rx, u32 *qpn)
{
	const struct cm_msg *msg = &rx->msg;
	struct cm_step step = { .rx = rx, .code = msg->code };
	unsigned long flags;
	int err = 0;

	spin_lock_irqsave(&id->lock, flags);
	if (cm_query_take_answer(id, msg))
		goto unlock;
	step.input = cm_rx_classify(id, msg);
	*qpn = id->qp.type == IB_QPT_XRC_INI ? msg->eecn : msg->qpn;
	if (step.input == CM_IN_FOREIGN)
		err = -ENOENT;
	else if (step.input == CM_IN_REP)
		err = cm_take_rep(id, rx, *qpn);
	else if (step.input == CM_IN_DREP && cm_answers_check(id, msg))
		cm_rx_forgotten(id, &step);
	else if (step.input == CM_IN_DREQ && cm_allows(id, CM_IN_DREQ))
		id->tid = msg->tid;
	else if (step.input == CM_IN_REJ && !cm_traits[id->state].orphan)
		step.reason = cm_reject_reason(msg->code);
	else if (step.input == CM_IN_SIDR_REP && msg->code != IB_SIDR_SUCCESS)
		step.reason = msg->code == IB_SIDR_UNSUPPORTED ? RDMA_REASON_NO_LISTENER :
								 RDMA_REASON_REJECTED_BY_PEER;
	if (!err) {
		if (cm_ends_connection(step.input) && cm_allows(id, step.input))
			step.reason = cm_note_read(id, step.input, msg) ?: step.reason;
		cm_peer_heard(id->peer);
		cm_step(id, &step);
		cm_rx_adjust_wait(id, step.input, msg);
	}
unlock:
	cm_id_unlock(id, flags);
	return err;
}

/* True if the id that has the number of @rep's sender has given it up. */
static bool cm_rx_supersede(const struct cm_msg *rep)
{
	struct cm_key key = { rep->guid, rep->local_id, CM_SPACE_ID };
	struct cm_id *old = cm_index_find(&key);
	bool yields = !old || cm_yields_to(old, rep);

	if (old)
		cm_id_put(old);
	return yields;
}

/* Step @id with @rx, send any answer, and start any callback. */
void cm_rx_step(struct cm_id *id, struct cm_rx *rx)
{
	u32 qpn = 0;
	int err = cm_rx_feed(id, rx, &qpn);

	if (err == -EEXIST && cm_rx_supersede(&rx->msg))
		err = cm_rx_feed(id, rx, &qpn);

	if (err == -ENOENT || err == -EEXIST)
		cm_rx_foreign(rx);
	else if (err == -ESTALE)
		cm_rx_evict(rx, qpn);
	else if (err)
		rdma_flight_count(&init_net, RDMA_REASON_NO_MEMORY);
	cm_rx_send_answer(rx);
	if (rx->letter.event)
		cm_events_start(id);
}

static void cm_rx_probe_answer(struct cm_id *id, struct cm_rx *rx)
{
	unsigned long flags;

	spin_lock_irqsave(&id->lock, flags);
	if (id->peer) {
		WRITE_ONCE(id->peer->answers_probes, true);
		cm_peer_heard(id->peer);
		if (cm_wait_dreq_has_arrived(id))
			cm_step(id, &(struct cm_step){ CM_IN_DREP, .rx = rx });
	}
	cm_id_unlock(id, flags);
	if (rx->letter.event)
		cm_events_start(id);
}

static bool cm_answers_probe(const struct cm_msg *msg)
{
	return msg->kind == CM_DREP && msg->remote_id == cm_probe_id();
}

static struct cm_id *cm_rx_find_id(const struct cm_msg *msg)
{
	struct cm_key key = { .value = msg->local_id, .space = CM_SPACE_ID };

	if (cm_answers_probe(msg))
		return cm_index_get(lower_32_bits(msg->tid));
	if (msg->kind == CM_REJ && msg->code == IB_CM_REJ_TIMEOUT && !msg->remote_id) {
		key.scope = get_unaligned_be64(msg->info);
		return cm_index_find(&key);
	}
	return cm_index_get(msg->remote_id);
}

static void cm_rx_dispatch(struct cm_rx *rx)
{
	struct cm_id *id;

	if (cm_is_request(rx->msg.kind)) {
		cm_rx_request(rx);
		return;
	}

	id = cm_rx_find_id(&rx->msg);
	if (!id) {
		/* It may withdraw a request that is still waiting for ARP. */
		if (rx->msg.kind == CM_REJ && !cm_rx_keep_order(rx, cm_rx_dispatch))
			return;
		cm_rx_foreign(rx);
		cm_rx_send_answer(rx);
		return;
	}
	if (cm_answers_probe(&rx->msg))
		cm_rx_probe_answer(id, rx);
	else if (rx->msg.kind == CM_LAP)
		cm_rx_lap(id, rx);
	else
		cm_rx_step(id, rx);
	cm_id_put(id);
}

void cm_rx_take(struct cm_port *port, struct ib_mad_recv_wc *mad, bool own_buffer)
{
	struct cm_rx *rx = kzalloc(sizeof(*rx), GFP_KERNEL);
	bool valid;

	if (!rx) {
		rdma_flight_count(&init_net, RDMA_REASON_NO_MEMORY);
		cm_rx_free_buffer(mad, own_buffer);
		return;
	}
	kref_init(&rx->ref);
	rx->port = port;
	rx->mad = mad;
	rx->own_buffer = own_buffer;
	rx->letter.received = true;
	rdma_letter_init(&rx->letter.letter);

	valid = cm_wire_decode((const struct cm_mad *)mad->recv_buf.mad, &rx->msg);
	cm_count(rx->port, CM_RX_MSGS, rx->msg.kind);
	if (valid)
		cm_rx_dispatch(rx);
	else
		cm_report_refusal(rx, RDMA_REASON_IB_MALFORMED, -EPROTO);
	cm_rx_put(rx);
}

void cm_rx_mad(struct ib_mad_agent *agent, struct ib_mad_send_buf *unused,
	       struct ib_mad_recv_wc *mad)
{
	cm_rx_take(agent->context, mad, false);
}
