// SPDX-License-Identifier: GPL-2.0-only
/*
 * An id's one timer, whose meaning follows from the state: see enum cm_timer.
 * It fires on a worker, because rxe cannot make an address handle in a softirq.
 */
#include "path.h"

#include <kunit/visibility.h>

#include "test_hooks.h"

/*
 * Keepalive.  After one interval of silence, probe this often per interval.  Give
 * up after three, and only if enough probes were sent, in case we were the ones
 * who slept.  Silence says nothing of a peer that has never answered a probe, so
 * the first are sent at once.
 */
#define CM_PROBES_PER_INTERVAL	8
#define CM_SILENT_INTERVALS	3
#define CM_MIN_PROBES		8
#define CM_MIN_KEEPALIVE_MS	100

static bool cm_fake_clocks;

static bool cm_clock_is_fake(const struct cm_id *id)
{
	return IS_ENABLED(CONFIG_HAWSER_KUNIT_TEST) && id->fake_now;
}

unsigned long cm_now(const struct cm_id *id)
{
	return cm_clock_is_fake(id) ? id->fake_now : jiffies;
}

unsigned long cm_after_ms(const struct cm_id *id, u64 ms)
{
	return cm_now(id) + msecs_to_jiffies(min_t(u64, ms, INT_MAX));
}

void cm_timer_set(struct cm_id *id, unsigned long due)
{
	lockdep_assert_held(&id->lock);

	id->due = due;
	if (cm_clock_is_fake(id))
		return;
	kref_get(&id->ref);
	if (mod_delayed_work(cm_timer_wq, &id->timer, max_t(long, due - cm_now(id), 0)))
		cm_id_put(id);
}

static void cm_timer_stop(struct cm_id *id)
{
	if (delayed_work_pending(&id->timer) && cancel_delayed_work(&id->timer))
		cm_id_put(id);
}

bool cm_drep_overdue(struct cm_id *id)
{
	return cm_now(id) - id->entered >= msecs_to_jiffies(CM_DREP_GRACE_MS);
}

/*
 * A peer that has restarted answers probes, so each connection also asks after itself:
 * whenever there is cause, and else so seldom that all together ask once an interval.
 */
static void cm_timer_ask_after(struct cm_id *id, unsigned long interval)
{
	u32 epoch = READ_ONCE(id->peer->epoch);

	if (epoch == id->checked_epoch &&
	    (jiffies - id->checked_at) / kref_read(&id->peer->ref) < interval)
		return;
	id->checked_epoch = epoch;
	id->checked_at = jiffies;
	cm_send_check(id);
}

/* Probes are per peer: the first id to notice the silence sends one for all. */
void cm_timer_keepalive(struct cm_id *id)
{
	unsigned long interval, spacing, silence, now = jiffies;
	struct cm_peer *peer = id->peer;
	bool proven, urgent, dead, probe;

	if (!id->keepalive_ms) {
		cm_timer_stop(id);
		return;
	}
	interval = msecs_to_jiffies(clamp_t(u32, id->keepalive_ms, CM_MIN_KEEPALIVE_MS, INT_MAX));
	spacing = interval / CM_PROBES_PER_INTERVAL;

	scoped_guard(spinlock, &peer->lock) {
		silence = max_t(long, now - peer->heard_at, 0);
		proven = READ_ONCE(peer->answers_probes);
		urgent = proven ? silence >= interval : peer->probes < CM_MIN_PROBES;
		dead = proven && silence / CM_SILENT_INTERVALS >= interval &&
		       peer->probes >= CM_MIN_PROBES;
		if (urgent)
			probe = !peer->probes || now - peer->probed_at >= spacing;
		else
			probe = !proven && now - peer->probed_at >= interval;
		if (probe && !dead) {
			peer->probed_at = now;
			peer->probes++;
		}
	}

	if (dead) {
		id->send_status = IB_WC_RESP_TIMEOUT_ERR;
		id->note = id->note ?: IB_CM_NOTE_FAILED;
		cm_step_timed_out(id, CM_IN_PEER_SILENT, id->wait.send_error);
		return;
	}
	if (probe)
		cm_send_probe(id);
	if (proven && silence < interval + spacing)
		cm_timer_ask_after(id, interval);
	cm_timer_set(id, cm_now(id) + (urgent ? spacing : proven ? interval - silence : interval));
}

static void cm_timer_start(struct cm_id *id)
{
	switch (cm_traits[id->state].timer) {
	case CM_TIMER_RETRY:
		/* Unless the pacer holds the message, sending it has set the timer. */
		if (!id->wait.sends)
			cm_wait_schedule(id);
		break;
	case CM_TIMER_TIMEWAIT:
		cm_timer_set(id, cm_after_ms(id, cm_iba_to_ms(id->av.ack_timeout)));
		break;
	case CM_TIMER_REMEMBER:
		cm_timer_set(id, cm_after_ms(id, CM_REMEMBER_MS));
		break;
	case CM_TIMER_KEEPALIVE:
		if (id->keepalive_ms) {
			cm_timer_set(id, cm_now(id));
			break;
		}
		fallthrough;
	default:
		cm_timer_stop(id);
	}
}

/* A peer chooses its own time-outs, up to hours.  It may not keep an orphan so long. */
static void cm_timer_limit_orphan(struct cm_id *id)
{
	unsigned long limit = cm_after_ms(id, CM_ORPHAN_MAX_MS);

	if (id->state == CM_ORPHAN_DREQ_SENT && time_after(id->wait.ends, limit))
		id->wait.ends = limit;
	if (time_after(id->due, limit))
		cm_timer_set(id, limit);
}

/* Bring the timer into line with the state, which has just changed. */
void cm_timer_follow(struct cm_id *id, enum cm_state from, const struct cm_step *step)
{
	enum cm_timer before = cm_traits[from].timer;

	id->entered = cm_now(id);
	if (before != cm_traits[id->state].timer) {
		if (before == CM_TIMER_RETRY)
			cm_wait_end(id, step->rx);
		cm_timer_start(id);
	}
	if (cm_traits[id->state].orphan)
		cm_timer_limit_orphan(id);
}

/* A route cannot be looked up under the id's lock. */
static bool cm_repeat_would_stall_qp1(struct cm_id *id)
{
	struct cm_av av;

	if (!id->dev || !(id->dev->quirks & RDMA_QUIRK_ARP_STOPS_QP1))
		return false;
	scoped_guard(spinlock_irq, &id->lock) {
		if (cm_traits[id->state].timer != CM_TIMER_RETRY)
			return false;
		av = id->av;
	}
	return cm_av_would_stall_qp1(&av);
}

static void cm_timer_check(struct cm_id *id)
{
	bool stalls_qp1 = cm_repeat_would_stall_qp1(id);
	unsigned long flags;

	spin_lock_irqsave(&id->lock, flags);
	/* A step may have set the timer anew while this expiry waited for the lock. */
	switch (time_before(cm_now(id), id->due) ? CM_TIMER_OFF : cm_traits[id->state].timer) {
	case CM_TIMER_RETRY:
		cm_wait_expire(id, stalls_qp1);
		break;
	case CM_TIMER_TIMEWAIT:
	case CM_TIMER_REMEMBER:
		cm_step(id, &(struct cm_step){ CM_IN_TIME_UP });
		break;
	case CM_TIMER_KEEPALIVE:
		cm_timer_keepalive(id);
		break;
	}
	cm_id_unlock(id, flags);
}

static void cm_timer_fire(struct work_struct *work)
{
	struct cm_id *id = container_of(work, struct cm_id, timer.work);

	cm_timer_check(id);
	cm_id_put(id);
}

void cm_timer_init(struct cm_id *id)
{
	INIT_DELAYED_WORK(&id->timer, cm_timer_fire);
	INIT_LIST_HEAD(&id->wait.turn);
	id->fake_now = READ_ONCE(cm_fake_clocks);
}

#if IS_ENABLED(CONFIG_HAWSER_KUNIT_TEST)
void cm_test_set_timers(bool fake, bool fixed)
{
	WRITE_ONCE(cm_fake_clocks, fake);
	WRITE_ONCE(cm_fixed_timers, fixed);
}
EXPORT_SYMBOL_IF_KUNIT(cm_test_set_timers);

int cm_test_advance_clock(u32 local_id, u32 ms)
{
	struct cm_id *id = cm_index_get(local_id);
	int state;

	if (!id)
		return CM_GONE;
	scoped_guard(spinlock_irq, &id->lock)
		if (id->fake_now)
			id->fake_now += msecs_to_jiffies(ms);
	cm_timer_check(id);
	state = READ_ONCE(id->state);
	cm_id_put(id);
	return state;
}
EXPORT_SYMBOL_IF_KUNIT(cm_test_advance_clock);
#endif
