// SPDX-License-Identifier: GPL-2.0-only
/*
 * Takes locks in the right order, or in the wrong one, when its parameter "run" is
 * written.  Nothing deadlocks, since the two halves never overlap: lockdep must see it.
 */
#include <linux/module.h>
#include <rdma/cm_mailbox.h>
#include <rdma/rdma_cm.h>

static DEFINE_MUTEX(consumer_lock);
static DECLARE_COMPLETION(delivered);

static void deliver(struct rdma_mailbox *box, struct rdma_letter *letter)
{
	guard(mutex)(&consumer_lock);
	complete(&delivered);
}

static void discard(struct rdma_mailbox *box, struct rdma_letter *letter)
{
}

static void pin(struct rdma_mailbox *box)
{
}

/* A callback takes a lock, and its owner closes the mailbox under that lock. */
static int close_mailbox(bool inverted)
{
	static const struct rdma_mailbox_ops ops = {
		.deliver = deliver, .discard = discard, .get = pin, .put = pin,
	};
	struct workqueue_struct *wq = rdma_mailbox_alloc_workqueue(KBUILD_MODNAME);
	static struct rdma_letter letter;
	static struct rdma_mailbox box;

	if (!wq)
		return -ENOMEM;
	rdma_mailbox_init(&box, &ops, wq);
	rdma_letter_init(&letter);
	rdma_mailbox_post(&box, &letter);
	wait_for_completion(&delivered);
	flush_workqueue(wq);

	if (inverted)
		mutex_lock(&consumer_lock);
	rdma_mailbox_close(&box);
	if (inverted)
		mutex_unlock(&consumer_lock);
	destroy_workqueue(wq);
	return 0;
}

static int ignore(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	return 0;
}

static void nest(struct rdma_cm_id *outer, struct rdma_cm_id *inner)
{
	rdma_lock_handler(outer);
	rdma_lock_handler(inner);
	rdma_unlock_handler(inner);
	rdma_unlock_handler(outer);
}

/* A listener's handler comes before a connection's. */
static int nest_handlers(bool inverted)
{
	struct rdma_cm_id *listener, *other;
	int err;

	listener = rdma_create_id(&init_net, ignore, NULL, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(listener))
		return PTR_ERR(listener);
	other = rdma_create_id(&init_net, ignore, NULL, RDMA_PS_TCP, IB_QPT_RC);
	err = PTR_ERR_OR_ZERO(other) ?: rdma_listen(listener, 1);
	if (!err)
		nest(listener, other);
	if (!err && inverted)
		nest(other, listener);
	if (!IS_ERR(other))
		rdma_destroy_id(other);
	rdma_destroy_id(listener);
	return err;
}

static int run(const char *text, const struct kernel_param *param)
{
	bool inverted = strstr(text, "inverted");

	return strstr(text, "mailbox") ? close_mailbox(inverted) : nest_handlers(inverted);
}

module_param_call(run, run, NULL, NULL, 0200);
MODULE_PARM_DESC(run, "\"mailbox\" or \"handler\", and \"inverted\" for the wrong order");

MODULE_DESCRIPTION("Plants a lock inversion, for tests");
MODULE_LICENSE("GPL");
