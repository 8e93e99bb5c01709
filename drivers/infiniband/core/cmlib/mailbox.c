// SPDX-License-Identifier: GPL-2.0-only
/*
 * Ordered callbacks and the close barrier; cm_mailbox.h states the rule.
 *
 * Whoever sets box->runner delivers until the mailbox is empty, so a letter
 * added meanwhile needs no work item.  To lockdep the runner holds a lock,
 * which closing the mailbox takes.
 */
#include <linux/export.h>
#include <linux/sched.h>
#include <linux/wait_bit.h>
#include <rdma/cm_mailbox.h>

static bool mailbox_has_mail(struct rdma_mailbox *box)
{
	lockdep_assert_held(&box->lock);

	return !box->paused && !box->closed && !list_empty(&box->letters);
}

static void mailbox_schedule(struct rdma_mailbox *box)
{
	if (!mailbox_has_mail(box) || box->runner || box->scheduled)
		return;
	box->scheduled = true;
	box->ops->get(box);
	queue_work(box->wq, &box->work);
}

static bool mailbox_append(struct rdma_mailbox *box, struct rdma_letter *letter)
{
	lockdep_assert_held(&box->lock);

	if (box->closed || !list_empty(&letter->node))
		return false;
	list_add_tail(&letter->node, &box->letters);
	return true;
}

/* Become the runner, and unlock. */
static void mailbox_begin_callback(struct rdma_mailbox *box, enum rdma_rank rank)
	__releases(&box->lock)
{
	box->runner = current;
	spin_unlock_irq(&box->lock);
	lock_acquire_exclusive(&box->map, rank, 0, NULL, _RET_IP_);
}

static void mailbox_end_callback(struct rdma_mailbox *box)
	__acquires(&box->lock)
{
	if (!box->closed_itself)
		lock_map_release(&box->map);
	spin_lock_irq(&box->lock);
	/* Pairs with the wait in rdma_mailbox_close(). */
	smp_store_release(&box->runner, NULL);
	if (box->closed) {
		/* wake_up_var() looks for waiters without a lock. */
		smp_mb();
		wake_up_var(&box->runner);
	}
}

/* Drops the lock around the callback.  False if the letter has been put back. */
static bool mailbox_deliver_next(struct rdma_mailbox *box, bool nowait)
	__must_hold(&box->lock)
{
	struct rdma_letter *letter = list_first_entry(&box->letters, struct rdma_letter, node);
	bool delivered = true;

	list_del_init(&letter->node);
	box->used = true;
	mailbox_begin_callback(box, box->rank);
	if (nowait)
		delivered = box->ops->try_deliver(box, letter);
	else
		box->ops->deliver(box, letter);
	mailbox_end_callback(box);
	if (!delivered)
		list_move(&letter->node, &box->letters);
	return delivered;
}

static void mailbox_drain(struct rdma_mailbox *box, bool nowait)
	__must_hold(&box->lock)
{
	while (!box->runner && mailbox_has_mail(box) && mailbox_deliver_next(box, nowait)) {
		/* Not after the last: the task just woken would only send us back here. */
		if (mailbox_has_mail(box) && need_resched()) {
			spin_unlock_irq(&box->lock);
			cond_resched();
			spin_lock_irq(&box->lock);
		}
	}
}

static void mailbox_work(struct work_struct *work)
{
	struct rdma_mailbox *box = container_of(work, struct rdma_mailbox, work);

	scoped_guard(spinlock_irq, &box->lock) {
		box->scheduled = false;
		mailbox_drain(box, false);
	}
	box->ops->put(box);
}

/**
 * rdma_mailbox_alloc_workqueue - make the queue for one module's mailboxes
 * @name: the queue's name
 *
 * The queue is unbound, so a sleeping callback holds up no other mailbox.  It
 * has no WQ_MEM_RECLAIM, with which a callback could not flush an ordinary
 * queue.  The module passes it to destroy_workqueue() when it unloads.
 *
 * Return: the queue, or NULL.
 */
struct workqueue_struct *rdma_mailbox_alloc_workqueue(const char *name)
{
	return alloc_workqueue("%s", WQ_UNBOUND, WQ_UNBOUND_MAX_ACTIVE, name);
}
EXPORT_SYMBOL_GPL(rdma_mailbox_alloc_workqueue);

void __rdma_mailbox_init(struct rdma_mailbox *box, const struct rdma_mailbox_ops *ops,
			 struct workqueue_struct *wq, const char *name, struct lock_class_key *key)
{
	*box = (struct rdma_mailbox){ .ops = ops, .wq = wq };
	spin_lock_init(&box->lock);
	INIT_LIST_HEAD(&box->letters);
	INIT_WORK(&box->work, mailbox_work);
	lockdep_init_map(&box->map, name, key, 0);
}
EXPORT_SYMBOL_GPL(__rdma_mailbox_init);

/**
 * rdma_mailbox_set_rank - say whose callbacks these are, if not a connection's
 * @box: the mailbox
 * @rank: for lockdep
 *
 * Context: Any.
 */
void rdma_mailbox_set_rank(struct rdma_mailbox *box, enum rdma_rank rank)
{
	guard(spinlock_irqsave)(&box->lock);
	box->rank = rank;
}
EXPORT_SYMBOL_GPL(rdma_mailbox_set_rank);

/**
 * rdma_mailbox_add - queue a letter without starting delivery
 * @box: the mailbox
 * @letter: the letter; an embedded one may be added again once delivery starts
 *
 * Follow with rdma_mailbox_try() or rdma_mailbox_kick().
 *
 * Context: Any.
 * Return: true if the mailbox took the letter; false if the mailbox is closed
 * or the letter is waiting already.
 */
bool rdma_mailbox_add(struct rdma_mailbox *box, struct rdma_letter *letter)
{
	guard(spinlock_irqsave)(&box->lock);
	return mailbox_append(box, letter);
}
EXPORT_SYMBOL_GPL(rdma_mailbox_add);

/**
 * rdma_mailbox_kick - have a worker deliver the waiting letters
 * @box: the mailbox
 *
 * Context: Any.
 */
void rdma_mailbox_kick(struct rdma_mailbox *box)
{
	guard(spinlock_irqsave)(&box->lock);
	mailbox_schedule(box);
}
EXPORT_SYMBOL_GPL(rdma_mailbox_kick);

/**
 * rdma_mailbox_post - queue a letter and have a worker deliver it
 * @box: the mailbox
 * @letter: the letter
 *
 * Context: Any.
 * Return: as rdma_mailbox_add().
 */
bool rdma_mailbox_post(struct rdma_mailbox *box, struct rdma_letter *letter)
{
	guard(spinlock_irqsave)(&box->lock);
	if (!mailbox_append(box, letter))
		return false;
	mailbox_schedule(box);
	return true;
}
EXPORT_SYMBOL_GPL(rdma_mailbox_post);

/**
 * rdma_mailbox_try - deliver on this thread the letters that need no wait
 * @box: the mailbox, whose owner the caller has pinned
 *
 * Saves the hop to a worker, which takes over from the first letter that is put
 * back.  Returns at once if another thread is delivering.
 *
 * Context: Process.
 */
void rdma_mailbox_try(struct rdma_mailbox *box)
{
	might_sleep();
	guard(spinlock_irq)(&box->lock);
	mailbox_drain(box, true);
	mailbox_schedule(box);
}
EXPORT_SYMBOL_GPL(rdma_mailbox_try);

/**
 * rdma_mailbox_pause - let letters wait until rdma_mailbox_resume()
 * @box: the mailbox
 *
 * A new passive id is paused until the callback for its request has returned.
 *
 * Context: Any.
 */
void rdma_mailbox_pause(struct rdma_mailbox *box)
{
	guard(spinlock_irqsave)(&box->lock);
	box->paused = true;
}
EXPORT_SYMBOL_GPL(rdma_mailbox_pause);

/**
 * rdma_mailbox_resume - undo rdma_mailbox_pause()
 * @box: the mailbox
 *
 * Context: Any.
 */
void rdma_mailbox_resume(struct rdma_mailbox *box)
{
	guard(spinlock_irqsave)(&box->lock);
	box->paused = false;
	mailbox_schedule(box);
}
EXPORT_SYMBOL_GPL(rdma_mailbox_resume);

/**
 * rdma_mailbox_enter - begin a new id's first callback, which has no letter
 * @box: paused since it was made
 *
 * A listener's callback uses this to hand over a request.  Destroying either id
 * then waits until rdma_mailbox_leave(), and so do the new id's later events.
 *
 * Context: Process.
 */
void rdma_mailbox_enter(struct rdma_mailbox *box)
{
	box->ops->get(box);
	spin_lock_irq(&box->lock);
	mailbox_begin_callback(box, RDMA_RANK_REQUEST);
}
EXPORT_SYMBOL_GPL(rdma_mailbox_enter);

/**
 * rdma_mailbox_leave - undo rdma_mailbox_enter(); the owner may then be gone
 * @box: the mailbox
 */
void rdma_mailbox_leave(struct rdma_mailbox *box)
{
	mailbox_end_callback(box);
	mailbox_schedule(box);
	spin_unlock_irq(&box->lock);
	box->ops->put(box);
}
EXPORT_SYMBOL_GPL(rdma_mailbox_leave);

/* Tell lockdep what a close could wait for, whether or not this one does. */
static void mailbox_annotate_close(struct rdma_mailbox *box, bool own, bool used, u8 rank)
{
	if (own && !box->closed_itself) {
		/* Only the id's destroyer waits for a callback, and that is this one. */
		box->closed_itself = true;
		lock_map_release(&box->map);
	} else if (!own && used) {
		/* An id that has had no event may be destroyed under its handler's locks. */
		lock_acquire_exclusive(&box->map, rank, 0, NULL, _RET_IP_);
		lock_map_release(&box->map);
	}
}

/**
 * rdma_mailbox_close - end all delivery
 * @box: the mailbox
 *
 * On return no callback is running on another thread, none will start, and the
 * waiting letters have been discarded.  A callback may close its own mailbox.
 * Closing twice is harmless.
 *
 * Context: Process, holding no lock that a running callback may want.
 */
void rdma_mailbox_close(struct rdma_mailbox *box)
{
	struct rdma_letter *letter, *next;
	LIST_HEAD(unread);
	bool own, used;
	u8 rank;

	might_sleep();

	spin_lock_irq(&box->lock);
	box->closed = true;
	own = box->runner == current;
	used = box->used;
	rank = box->rank;
	spin_unlock_irq(&box->lock);

	mailbox_annotate_close(box, own, used, rank);
	/* Acquire, so that the caller sees all that the callback did. */
	if (!own && smp_load_acquire(&box->runner))
		wait_var_event(&box->runner, !smp_load_acquire(&box->runner)); /* likewise */

	scoped_guard(spinlock_irq, &box->lock)
		list_splice_init(&box->letters, &unread);
	list_for_each_entry_safe(letter, next, &unread, node) {
		list_del_init(&letter->node);
		box->ops->discard(box, letter);
	}
}
EXPORT_SYMBOL_GPL(rdma_mailbox_close);
