// SPDX-License-Identifier: GPL-2.0-only
/*
 * Requests that a listener's consumer has no room for.  A stock peer would ask
 * again only after 4.6 s, so they are held and offered again, one at a time.
 * Each keeps its id, which absorbs repeats and hears of a withdrawal.
 */
#include "rx.h"

/* After this a request has one more offer, in case it absorbed the peer's next copy. */
#define CM_HOLD_TIME		(4 * HZ)
#define CM_MAX_HOLD_PAUSE	(HZ / 4)

static void cm_backlog_offer(struct cm_id *listener)
{
	struct cm_listener *line = &listener->listener;
	struct cm_rx *rx;

	guard(spinlock_irqsave)(&listener->lock);
	rx = list_first_entry_or_null(&line->held, struct cm_rx, held_node);
	if (!rx)
		return;
	list_del(&rx->held_node);
	atomic_inc(&line->queued);
	if (rdma_mailbox_post(&listener->mailbox, &rx->introduction.letter))
		atomic_dec(&listener->dev->held);
	else
		list_add(&rx->held_node, &line->held);	/* for cm_backlog_close() */
	/* In case this one is neither taken nor held again. */
	mod_delayed_work(cm_timer_wq, &line->timer, CM_MAX_HOLD_PAUSE);
}

/* A work item, since on rxe an id's lock cannot be taken in a softirq. */
static void cm_backlog_timer(struct work_struct *work)
{
	cm_backlog_offer(container_of(work, struct cm_id, listener.timer.work));
}

void cm_backlog_open(struct cm_id *listener)
{
	struct cm_listener *line = &listener->listener;

	lockdep_assert_held(&listener->lock);

	INIT_LIST_HEAD(&line->held);
	INIT_DELAYED_WORK(&line->timer, cm_backlog_timer);
	line->pause = 1;
	line->open = true;
}

/* After the mailbox has closed.  Rejects what is held. */
void cm_backlog_close(struct cm_id *id)
{
	struct cm_listener *line = &id->listener;
	struct cm_rx *rx, *next;
	LIST_HEAD(held);

	if (!READ_ONCE(line->open))
		return;
	scoped_guard(spinlock_irq, &id->lock) {
		WRITE_ONCE(line->open, false);
		list_splice_init(&line->held, &held);
	}
	disable_delayed_work_sync(&line->timer);
	list_for_each_entry_safe(rx, next, &held, held_node) {
		atomic_dec(&id->dev->held);
		cm_id_destroy(rx->child, 0);
		cm_rx_put(rx);
		cond_resched();
	}
}

bool cm_backlog_admits(struct cm_id *listener, const struct cm_rx *rx)
{
	return rx->msg.kind == CM_REQ && READ_ONCE(listener->flags) & IB_CM_ID_HOLDS &&
	       !READ_ONCE(cm_fixed_timers) && atomic_read(&listener->dev->held) < CM_MAX_HELD;
}

/*
 * Hold @rx->child if it has been turned away, or would overtake those that have.
 * Behind a shared listener its consumer may be another, so there it gets a try.
 */
bool cm_backlog_hold(struct cm_id *listener, struct cm_rx *rx)
{
	struct cm_listener *line = &listener->listener;

	guard(spinlock_irqsave)(&listener->lock);
	if (!rx->no_room && (list_empty(&line->held) || READ_ONCE(line->sharers) > 1))
		return false;
	if (!line->open || !cm_backlog_admits(listener, rx))
		return false;

	if (rx->was_held)
		line->pause = min(2 * line->pause, CM_MAX_HOLD_PAUSE);
	else
		rx->held_until = jiffies + CM_HOLD_TIME;
	/* Otherwise the timer is running, and newcomers must not put it off. */
	if (rx->was_held || list_empty(&line->held))
		mod_delayed_work(cm_timer_wq, &line->timer, line->pause);
	rx->was_held = true;
	rx->no_room = false;
	kref_get(&rx->ref);
	list_add_tail(&rx->held_node, &line->held);
	atomic_inc(&listener->dev->held);
	return true;
}

bool cm_backlog_expired(const struct cm_rx *rx)
{
	return rx->was_held && time_after(jiffies, rx->held_until);
}

/* A held request has gone, so the next need not wait for the timer. */
void cm_backlog_advance(struct cm_id *listener)
{
	scoped_guard(spinlock_irq, &listener->lock)
		listener->listener.pause = 1;
	cm_backlog_offer(listener);
}
