/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The rule for locks, event order and destruction, for every layer:
 *
 *   State changes at once, under the id's spinlock.  Callbacks run later, one
 *   at a time and in order, with no spinlock held.  Destroy closes the mailbox
 *   and waits only for a callback that is already running.  The last reference
 *   only frees memory.
 *
 * An id embeds a mailbox, and each event is a letter.  Add the letter under
 * the lock that changed the state, so that both have the same order.
 */
#ifndef _RDMA_CM_MAILBOX_H
#define _RDMA_CM_MAILBOX_H

#include <linux/list.h>
#include <linux/lockdep.h>
#include <linux/spinlock.h>
#include <linux/workqueue.h>

struct rdma_mailbox;

/**
 * enum rdma_rank - the order of callbacks, which is lockdep's subclass
 * @RDMA_RANK_CONNECTION: any but the next two; innermost
 * @RDMA_RANK_REQUEST: a new id's first, which runs inside its listener's
 * @RDMA_RANK_LISTENER: a listener's; outermost
 *
 * A callback may wait for one of a lower rank, by destroying its id.  Two of one
 * rank could wait for each other.
 */
enum rdma_rank {
	RDMA_RANK_CONNECTION,
	RDMA_RANK_REQUEST,
	RDMA_RANK_LISTENER,
};

/**
 * struct rdma_letter - one event on its way to a callback
 * @node: place in a mailbox; empty while the letter is in none
 */
struct rdma_letter {
	struct list_head node;
};

/**
 * struct rdma_mailbox_ops - what the owner of a mailbox provides
 * @deliver: Run the callback, and dispose of the letter.  May sleep, and may
 *	close this mailbox or any of a lower rank.
 * @try_deliver: For rdma_mailbox_try().  The same, unless that would mean a wait
 *	for the consumer: then do nothing, and return false.
 * @discard: Dispose of a letter that was waiting at close.  May sleep.
 * @get: Pin the object that embeds the mailbox.  Any context.
 * @put: Undo @get.  Process context.
 */
struct rdma_mailbox_ops {
	void (*deliver)(struct rdma_mailbox *box, struct rdma_letter *letter);
	bool (*try_deliver)(struct rdma_mailbox *box, struct rdma_letter *letter);
	void (*discard)(struct rdma_mailbox *box, struct rdma_letter *letter);
	void (*get)(struct rdma_mailbox *box);
	void (*put)(struct rdma_mailbox *box);
};

/* All members are private to mailbox.c.  The lock is innermost. */
struct rdma_mailbox {
	spinlock_t lock;	/* guards letters, runner and the flags */
	u8 rank:2;
	u8 scheduled:1;
	u8 paused:1;
	u8 used:1;
	bool closed;
	bool closed_itself;	/* the runner's own */
	struct list_head letters;
	struct task_struct *runner;
	const struct rdma_mailbox_ops *ops;
	struct workqueue_struct *wq;
	struct work_struct work;
	struct lockdep_map map;
};

static inline void rdma_letter_init(struct rdma_letter *letter)
{
	INIT_LIST_HEAD(&letter->node);
}

struct workqueue_struct *rdma_mailbox_alloc_workqueue(const char *name);
void __rdma_mailbox_init(struct rdma_mailbox *box, const struct rdma_mailbox_ops *ops,
			 struct workqueue_struct *wq, const char *name, struct lock_class_key *key);
void rdma_mailbox_set_rank(struct rdma_mailbox *box, enum rdma_rank rank);
bool rdma_mailbox_add(struct rdma_mailbox *box, struct rdma_letter *letter);
void rdma_mailbox_kick(struct rdma_mailbox *box);
bool rdma_mailbox_post(struct rdma_mailbox *box, struct rdma_letter *letter);
void rdma_mailbox_try(struct rdma_mailbox *box);
void rdma_mailbox_pause(struct rdma_mailbox *box);
void rdma_mailbox_resume(struct rdma_mailbox *box);
void rdma_mailbox_enter(struct rdma_mailbox *box);
void rdma_mailbox_leave(struct rdma_mailbox *box);
void rdma_mailbox_close(struct rdma_mailbox *box);

/* Set up an open, empty mailbox.  @wq is from rdma_mailbox_alloc_workqueue(). */
#define rdma_mailbox_init(box, ops, wq) do {					\
	static struct lock_class_key __key;					\
										\
	__rdma_mailbox_init(box, ops, wq, KBUILD_MODNAME " mailbox", &__key);	\
} while (0)

#endif /* _RDMA_CM_MAILBOX_H */
