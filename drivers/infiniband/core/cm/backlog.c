// SPDX-License-Identifier: GPL-2.0-only
/*
 * The second leg of a request's way.  A listener's backlog owns each request, with its
 * new id, from cm_backlog_add() until the consumer takes it or it is dropped:
 *
 *   add --> the listener's mailbox --> offer --> taken, or dropped
 *    |              ^                    |
 *    +----------> held <-----------------+  if the consumer has no room
 *
 * Stock drops a request that finds no room, and its peer asks again after 4.6 s.
 * Ours are offered again, one at a time.
 */
#include "rx.h"

#define CM_MAX_BACKLOG		8192
/* After this a request has one more offer, in case it absorbed the peer's next copy. */
#define CM_HOLD_TIME		(4 * HZ)
#define CM_MAX_HOLD_PAUSE	(HZ / 4)

/* Move the oldest held request to the mailbox. */
static void cm_backlog_release_one(struct cm_listener *backlog)
{
	struct cm_rx *rx = list_first_entry_or_null(&backlog->held, struct cm_rx, held_node);
	struct cm_id *listener = backlog->id;

	lockdep_assert_held(&listener->lock);

	if (!rx)
		return;
	list_del(&rx->held_node);
	if (rdma_mailbox_post(&listener->mailbox, &rx->letter.letter))
		atomic_dec(&listener->dev->held);
	else
		list_add(&rx->held_node, &backlog->held);	/* for cm_backlog_close() */
}

/* A work item, since on rxe an id's lock cannot be taken in a softirq. */
static void cm_backlog_timer(struct work_struct *work)
{
	struct cm_listener *backlog = container_of(work, struct cm_listener, timer.work);

	guard(spinlock_irq)(&backlog->id->lock);
	cm_backlog_release_one(backlog);
}

void cm_backlog_init(struct cm_listener *backlog, struct cm_id *id)
{
	backlog->id = id;
	backlog->pause = 1;
	INIT_LIST_HEAD(&backlog->held);
	INIT_DELAYED_WORK(&backlog->timer, cm_backlog_timer);
	rdma_mailbox_set_rank(&id->mailbox, RDMA_RANK_LISTENER);
}

bool cm_backlog_is_full(struct cm_id *listener)
{
	guard(spinlock_irq)(&listener->lock);
	return listener->listener->length >= CM_MAX_BACKLOG;
}

/* False if @rx cannot be held. */
static bool cm_backlog_hold(struct cm_listener *backlog, struct cm_rx *rx)
{
	struct cm_id *listener = backlog->id;

	lockdep_assert_held(&listener->lock);

	if (backlog->closed || rx->msg.kind != CM_REQ || !(listener->flags & IB_CM_ID_HOLDS) ||
	    READ_ONCE(cm_fixed_timers) || atomic_read(&listener->dev->held) >= CM_MAX_HELD ||
	    (rx->was_held && time_after(jiffies, rx->held_until)))
		return false;

	if (rx->was_held)
		backlog->pause = min(2 * backlog->pause, CM_MAX_HOLD_PAUSE);
	else
		rx->held_until = jiffies + CM_HOLD_TIME;
	/* Otherwise the timer is running, and newcomers must not put it off. */
	if (rx->was_held || list_empty(&backlog->held))
		mod_delayed_work(cm_timer_wq, &backlog->timer, backlog->pause);
	rx->was_held = true;
	list_add_tail(&rx->held_node, &backlog->held);
	atomic_inc(&listener->dev->held);
	return true;
}

/* @rx leaves the backlog.  If it had been held, the next need not wait for the timer. */
static void cm_backlog_remove(struct cm_id *listener, struct cm_rx *rx)
{
	struct cm_listener *backlog = listener->listener;

	scoped_guard(spinlock_irq, &listener->lock) {
		backlog->length--;
		if (rx->was_held) {
			backlog->pause = 1;
			cm_backlog_release_one(backlog);
		}
	}
	cm_rx_put(rx);
}

/* The peer is rejected, unless @error is -ENOMEM. */
void cm_backlog_drop(struct cm_id *listener, struct cm_rx *rx, int error)
{
	cm_id_destroy(rx->child, error);
	cm_backlog_remove(listener, rx);
}

/* Takes over @rx->child.  May offer it on this thread, if that needs no wait. */
void cm_backlog_add(struct cm_id *listener, struct cm_rx *rx)
{
	struct cm_listener *backlog = listener->listener;

	kref_get(&rx->ref);
	scoped_guard(spinlock_irq, &listener->lock) {
		backlog->length++;
		/* None overtakes those that are held, unless its consumer may be another. */
		if (!list_empty(&backlog->held) && READ_ONCE(backlog->sharers) == 1 &&
		    cm_backlog_hold(backlog, rx))
			return;
	}
	if (rdma_mailbox_add(&listener->mailbox, &rx->letter.letter))
		cm_events_start(listener);
	else
		cm_backlog_drop(listener, rx, 0);
}

static bool cm_request_stands(const struct cm_rx *rx)
{
	enum ib_cm_state state = READ_ONCE(rx->child->pub.state);

	return state == IB_CM_REQ_RCVD || state == IB_CM_SIDR_REQ_RCVD;
}

/* From the listener's mailbox.  False if @nowait kept the consumer from being asked. */
bool cm_backlog_offer(struct cm_id *listener, struct cm_rx *rx, bool nowait)
{
	int result;

	/* Nobody need hear of one that was withdrawn while it waited. */
	if (!cm_request_stands(rx)) {
		cm_backlog_drop(listener, rx, 0);
		return true;
	}
	if (!cm_event_offer(listener, rx, nowait, &result))
		return false;
	if (!result) {
		cm_backlog_remove(listener, rx);
		return true;
	}
	if (result == -ENOMEM && cm_request_stands(rx)) {
		guard(spinlock_irq)(&listener->lock);
		if (cm_backlog_hold(listener->listener, rx))
			return true;
	}
	cm_backlog_drop(listener, rx, result);
	return true;
}

/* After the mailbox has closed.  Rejects what is held. */
void cm_backlog_close(struct cm_id *listener)
{
	struct cm_listener *backlog = listener->listener;
	struct cm_rx *rx, *next;
	LIST_HEAD(held);

	scoped_guard(spinlock_irq, &listener->lock) {
		backlog->closed = true;
		list_splice_init(&backlog->held, &held);
	}
	cancel_delayed_work_sync(&backlog->timer);
	list_for_each_entry_safe(rx, next, &held, held_node) {
		atomic_dec(&listener->dev->held);
		cm_backlog_drop(listener, rx, 0);
		cond_resched();
	}
}
