// SPDX-License-Identifier: GPL-2.0-only
/*
 * Waiting for the answer to a REQ, REP, DREQ or SIDR REQ.  There are two
 * schedules.  Stock's tries are always made, and alone set the deadline, so no
 * outage costs more than it does on stock.  Early repeats come between them,
 * from one round trip on, and may be left out.
 */
#include "id.h"

#include <linux/hash.h>
#include <rdma/ib_cache.h>

static u32 cm_ms_until(const struct cm_id *id, unsigned long when)
{
	return jiffies_delta_to_msecs(when - cm_now(id));
}

static unsigned long cm_sooner(unsigned long a, unsigned long b)
{
	return time_before(a, b) ? a : b;
}

/* At its limit, early repeats come only where tries do not: after the last, or an MRA. */
static u32 cm_wait_backoff_ms(const struct cm_id *id)
{
	return min(id->wait.backoff_ms, max_t(u32, id->try_ms, CM_RTO_MAX_MS));
}

static void cm_wait_plan_try(struct cm_id *id)
{
	id->wait.stock_due = cm_after_ms(id, id->wait.try_ms);
	id->wait.try_due = id->wait.stock_due;
}

/* A message that needs an answer is about to be sent, or queued. */
void cm_wait_begin(struct cm_id *id, enum cm_kind kind)
{
	struct cm_wait *wait = &id->wait;

	wait->sends = 0;
	wait->unsent = 0;
	wait->tries = 0;
	wait->postponed = 0;
	wait->try_ms = id->try_ms;
	wait->acknowledged = false;
	wait->extended = false;
	wait->early = false;
	wait->was_refused = false;
	wait->refused = false;
	wait->probing = false;
	wait->probes_answered = 0;
	/* A query's denial is a REJ, and so is what an early copy may meet. */
	wait->fixed = READ_ONCE(cm_fixed_timers) ||
		      (cm_is_request(kind) && id->dev->quirks & RDMA_QUIRK_REJ_ENDS_ID);
	wait->bounded = id->connect_timeout_ms && cm_is_request(kind);
	wait->began = cm_now(id);
	wait->try_due = cm_after_ms(id, CM_MAX_PACED_MS);
	wait->ends = cm_after_ms(id, wait->bounded ? id->connect_timeout_ms :
				     cm_deadline_ms(id->try_ms, id->max_copies));
	id->send_status = IB_WC_RESP_TIMEOUT_ERR;
}

void cm_wait_schedule(struct cm_id *id)
{
	struct cm_wait *wait = &id->wait;
	unsigned long due = wait->ends;
	u32 ms;

	if (wait->tries < id->max_copies)
		due = cm_sooner(due, wait->try_due);
	if (wait->sends && !wait->fixed) {
		/* A hash will do.  Until the kernel's generator is seeded, it is very slow. */
		ms = cm_jitter_ms(cm_wait_backoff_ms(id),
				  hash_32(cm_local_id(id) + hash_32(wait->sends, 32), 8));
		due = cm_sooner(due, cm_after_ms(id, ms));
	}
	cm_timer_set(id, due);
}

static void cm_wait_first_sent(struct cm_id *id)
{
	struct cm_wait *wait = &id->wait;
	struct cm_peer *peer = id->peer;

	scoped_guard(spinlock, &peer->lock) {
		wait->serial = ++peer->last_serial;
		wait->first_ms = cm_rtt_timeout_ms(&peer->rtt);
	}
	wait->backoff_ms = wait->first_ms;
	wait->sent_ns = ktime_get_ns();
	wait->tries = 1;
	cm_wait_plan_try(id);
	/* Time in the pacer's queue is not the peer's. */
	if (!wait->bounded)
		wait->ends += cm_now(id) - wait->began;
}

/* Something has been posted, or lost in the attempt.  With @request, a real one. */
void cm_wait_sent(struct cm_id *id, bool request)
{
	struct cm_wait *wait = &id->wait;

	wait->posted = atomic_read(&id->av.port->posted);
	if (!wait->sends++)
		cm_wait_first_sent(id);
	if (request) {
		/* A try any sooner could cross this copy's answer. */
		wait->try_due = cm_after_ms(id, wait->try_ms);
		wait->ahead = wait->sends > 1;
		wait->refused = false;
		cm_query_restart(id);
	}
	cm_wait_schedule(id);
}

/*
 * An MRA.  Stock allows its time for each try that is left, a quarter of an hour
 * in all.  One that an early repeat drew is one that stock would not have had,
 * and gets its time once; a peer that is still there will answer the next try.
 */
void cm_wait_extend(struct cm_id *id, u32 service_timeout)
{
	u32 mra_ms = cm_iba_to_ms(service_timeout) + cm_iba_to_ms(id->av.ack_timeout);
	struct cm_wait *wait = &id->wait;
	unsigned long ends;
	u32 tries = 1;

	if (wait->extended || !wait->sends)
		return;
	if (wait->sends == 1 || wait->tries > 1) {
		tries += id->max_copies - wait->tries;
		wait->extended = true;
		wait->try_ms = mra_ms;
		cm_wait_plan_try(id);
	} else if (wait->acknowledged) {
		return;
	}
	wait->acknowledged = true;
	ends = cm_after_ms(id, cm_deadline_ms(mra_ms, tries));
	if (!wait->bounded && time_after(ends, wait->ends))
		wait->ends = ends;

	wait->backoff_ms = max_t(u32, wait->backoff_ms, CM_PATIENT_MS);
	scoped_guard(spinlock, &id->peer->lock)
		cm_rtt_hold(&id->peer->rtt, CM_PATIENT_MS);
	cm_wait_schedule(id);
}

/* Whether to ask again after a stale reject, which stock's consumer would get at once. */
bool cm_wait_outlasts_stale(struct cm_id *id)
{
	const struct cm_wait *wait = &id->wait;

	if (wait->fixed || !wait->sends)
		return false;
	return !wait->was_refused ||
	       cm_now(id) - wait->first_refused < msecs_to_jiffies(CM_STALE_MS);
}

/* The peer has said that it dropped the request, so the next repeat can be a copy. */
void cm_wait_refused(struct cm_id *id)
{
	struct cm_wait *wait = &id->wait;

	if (!wait->was_refused)
		wait->first_refused = cm_now(id);
	wait->was_refused = true;
	wait->refused = true;
	wait->backoff_ms = min_t(u32, wait->backoff_ms, CM_PATIENT_MS);
	cm_wait_schedule(id);
}

/*
 * The peer has no listener.  True if that was the answer to an early copy: a host
 * that is just starting may have one by the time that stock would have asked.
 */
bool cm_wait_outlasts_absence(struct cm_id *id)
{
	struct cm_wait *wait = &id->wait;

	if (!wait->sends || !wait->ahead || !time_before(cm_now(id), wait->stock_due))
		return false;
	wait->try_due = wait->stock_due;
	wait->backoff_ms = min_t(u32, wait->backoff_ms, CM_PATIENT_MS);
	cm_wait_schedule(id);
	return true;
}

/*
 * A probe has been answered.  Stock answers a repeated DREQ only in timewait, for half a
 * second, so silence from a peer that hears us means that it has had an earlier copy.
 * The probes are far enough apart for its consumer to have had its time to answer.
 */
bool cm_wait_dreq_has_arrived(struct cm_id *id)
{
	struct cm_wait *wait = &id->wait;

	if (cm_traits[id->state].timer != CM_TIMER_RETRY || !wait->probing)
		return false;
	wait->probing = false;
	if (++wait->probes_answered == CM_DREQ_PROBES)
		return true;
	wait->backoff_ms = CM_PATIENT_MS;
	cm_wait_schedule(id);
	return false;
}

/* The request arrived, and no consumer asked for time, so the first REP was lost. */
static bool cm_wait_rep_is_late(struct cm_id *id)
{
	const struct cm_wait *wait = &id->wait;

	return id->state == CM_REP_RCVD && !wait->acknowledged && !wait->ahead &&
	       wait->tries <= 2 && cm_now(id) - wait->began >= msecs_to_jiffies(CM_LATE_REP_MS) &&
	       wait->sends > 1;
}

static void cm_wait_answered(struct cm_id *id)
{
	struct cm_wait *wait = &id->wait;
	struct cm_peer *peer = id->peer;
	u64 now = ktime_get_ns();

	guard(spinlock)(&peer->lock);
	if (cm_wait_rep_is_late(id))
		peer->late_rep_ns = now;
	if (wait->sends == 1)
		cm_rtt_sample(&peer->rtt, div_u64(now - wait->sent_ns, NSEC_PER_USEC));
	else
		cm_rtt_hold(&peer->rtt, 2 * wait->first_ms);
	if ((s32)(wait->serial - peer->answered_serial) > 0) {
		peer->answered_serial = wait->serial;
		peer->answered_ns = now;
	}
	cm_peer_earn_repeats(peer, CM_REPEATS_PER_ANSWER);
}

void cm_wait_end(struct cm_id *id, bool answered)
{
	if (answered && id->wait.sends)
		cm_wait_answered(id);
	id->wait.ends = cm_now(id);
	id->pacer_due |= cm_pacer_leave(id);
}

/* Whether the peer is still working through messages that left before this one. */
static bool cm_wait_in_line(struct cm_id *id)
{
	struct cm_wait *wait = &id->wait;
	struct cm_peer *peer = id->peer;

	if (wait->sends != 1)
		return false;
	guard(spinlock)(&peer->lock);
	return peer->answered_ns > wait->sent_ns &&
	       (s32)(wait->serial - peer->answered_serial) > 0 &&
	       ktime_get_ns() - peer->answered_ns < (u64)wait->first_ms * NSEC_PER_MSEC;
}

static void cm_wait_back_off(struct cm_id *id)
{
	id->wait.backoff_ms = cm_wait_backoff_ms(id) * 2;
}

static void cm_wait_try(struct cm_id *id, bool stalls_qp1)
{
	struct cm_wait *wait = &id->wait;

	if (wait->sends) {
		wait->tries++;
		cm_wait_plan_try(id);
		cm_wait_back_off(id);
	} else {
		/* It has waited long enough for its turn. */
		id->pacer_due |= cm_pacer_leave(id);
	}
	if (stalls_qp1 && wait->sends && cm_traits[id->state].orphan)
		cm_wait_schedule(id);
	else
		cm_step(id, &(struct cm_step){ CM_IN_RETRY });
	wait->ahead = false;
}

static void cm_wait_repeat_early(struct cm_id *id, bool stalls_qp1)
{
	cm_wait_back_off(id);
	if (id->wait.refused) {
		cm_step(id, &(struct cm_step){ CM_IN_RETRY });
		return;
	}
	if (stalls_qp1 || !cm_peer_spend_repeat(id->peer)) {
		cm_wait_schedule(id);
		return;
	}
	cm_step(id, &(struct cm_step){ CM_IN_RETRY, .early = true });
	if (id->kept_kind == CM_DREQ && !id->wait.send_error &&
	    cm_now(id) - id->wait.began >= msecs_to_jiffies(CM_DREP_GRACE_MS)) {
		id->wait.probing = true;
		cm_send_probe(id);
	}
}

/*
 * The last copy has not left this host, and another behind it would only lengthen
 * the queue.  Like stock, do not count that time against the peer, but unlike stock
 * at most double the wait.
 */
static void cm_wait_postpone(struct cm_id *id)
{
	struct cm_wait *wait = &id->wait;

	cm_wait_back_off(id);
	if (time_after_eq(cm_now(id), wait->try_due)) {
		cm_wait_plan_try(id);
		if (!wait->bounded && !cm_traits[id->state].orphan &&
		    wait->postponed < id->max_copies) {
			wait->postponed++;
			wait->ends += msecs_to_jiffies(id->try_ms);
		}
	}
	cm_wait_schedule(id);
}

/* A message could not leave, whether that was known at once or only later. */
void cm_wait_unsent(struct cm_id *id, enum rdma_reason reason)
{
	id->wait.send_error = reason;
	id->wait.last_send_error = reason;
	id->wait.unsent++;
}

static bool cm_port_is_down(struct cm_port *port)
{
	enum ib_port_state state;

	guard(read_lock_irqsave)(&port->agent_lock);
	return port->agent && rdma_protocol_ib(port->dev->ib, port->num) &&
	       !ib_get_cached_port_state(port->dev->ib, port->num, &state) &&
	       state == IB_PORT_DOWN;
}

/* What on this host explains the silence, if anything.  The latest copy may yet fail too. */
enum rdma_reason cm_wait_obstacle(const struct cm_id *id)
{
	const struct cm_wait *wait = &id->wait;

	if (wait->send_error || (wait->unsent && wait->unsent + 1 >= wait->sends))
		return wait->last_send_error;
	return id->av.port && cm_port_is_down(id->av.port) ? RDMA_REASON_PORT_DOWN :
							     RDMA_REASON_NONE;
}

/* With @stalls_qp1, only what stock would send is sent. */
void cm_wait_expire(struct cm_id *id, bool stalls_qp1)
{
	struct cm_wait *wait = &id->wait;
	bool late = time_after_eq(cm_now(id), wait->ends);

	/* Only the consumer's own limit ends a wait in which nothing has been sent. */
	if (late && (wait->sends || wait->bounded))
		cm_step_timed_out(id, CM_IN_GIVE_UP, cm_wait_obstacle(id));
	else if (wait->sends && cm_port_still_holds(id->av.port, wait->posted))
		cm_wait_postpone(id);
	else if (!wait->sends ||
		 (wait->tries < id->max_copies && time_after_eq(cm_now(id), wait->try_due)))
		cm_wait_try(id, stalls_qp1);
	else if (wait->fixed || cm_wait_in_line(id))
		cm_wait_schedule(id);
	else
		cm_wait_repeat_early(id, stalls_qp1);
}

void cm_wait_progress(struct cm_id *id, struct rdma_progress *progress)
{
	bool waiting = cm_traits[id->state].timer == CM_TIMER_RETRY;
	const struct cm_wait *wait = &id->wait;

	lockdep_assert_held(&id->lock);

	*progress = (struct rdma_progress){
		.state = cm_state_names[id->state],
		.established = id->state == CM_ESTABLISHED,
		.tries = wait->sends,
		.waited_ms = jiffies_to_msecs((waiting ? cm_now(id) : wait->ends) - wait->began),
		.left_ms = waiting ? cm_ms_until(id, wait->ends) : 0,
		.unsent = min(wait->unsent, wait->sends),
		.peer_said = cm_note_words(id),
	};
	if (id->state == CM_MRA_REQ_RCVD)
		progress->obstacle = RDMA_REASON_IB_PEER_BUSY;
	else if (waiting)
		progress->obstacle = cm_wait_obstacle(id);
}
