// SPDX-License-Identifier: GPL-2.0-only
/* The promises of cm_mailbox.h. */
#include <kunit/test.h>
#include <linux/delay.h>
#include <linux/module.h>
#include <rdma/cm_mailbox.h>

#define LETTERS 64

struct owner {
	struct rdma_mailbox box;
	struct workqueue_struct *wq;
	struct rdma_letter letters[LETTERS];
	void (*callback)(struct owner *owner);
	atomic_t refs;
	atomic_t running;
	int next;
	int delivered;
	int discarded;
	bool faulted;
	bool dead;
	struct completion entered;
};

static struct owner *to_owner(struct rdma_mailbox *box)
{
	return container_of(box, struct owner, box);
}

static void deliver(struct rdma_mailbox *box, struct rdma_letter *letter)
{
	struct owner *owner = to_owner(box);

	if (atomic_inc_return(&owner->running) != 1 || letter != &owner->letters[owner->next++])
		owner->faulted = true;
	complete(&owner->entered);
	if (owner->callback)
		owner->callback(owner);
	if (READ_ONCE(owner->dead))
		owner->faulted = true;
	owner->delivered++;
	atomic_dec(&owner->running);
}

/* Every fourth letter would have to wait. */
static bool try_deliver(struct rdma_mailbox *box, struct rdma_letter *letter)
{
	if ((letter - to_owner(box)->letters) % 4 == 1)
		return false;
	deliver(box, letter);
	return true;
}

static void discard(struct rdma_mailbox *box, struct rdma_letter *letter)
{
	to_owner(box)->discarded++;
}

static void get(struct rdma_mailbox *box)
{
	atomic_inc(&to_owner(box)->refs);
}

static void put(struct rdma_mailbox *box)
{
	atomic_dec(&to_owner(box)->refs);
}

static const struct rdma_mailbox_ops ops = { deliver, try_deliver, discard, get, put };

static void reopen(struct owner *owner)
{
	*owner = (struct owner){ .wq = owner->wq };
	rdma_mailbox_init(&owner->box, &ops, owner->wq);
	init_completion(&owner->entered);
	for (int i = 0; i < LETTERS; i++)
		rdma_letter_init(&owner->letters[i]);
}

static void settle(struct kunit *test, int delivered, int discarded)
{
	struct owner *owner = test->priv;

	drain_workqueue(owner->wq);
	KUNIT_EXPECT_FALSE(test, owner->faulted);
	KUNIT_EXPECT_EQ(test, atomic_read(&owner->refs), 0);
	KUNIT_EXPECT_EQ(test, owner->delivered, delivered);
	KUNIT_EXPECT_EQ(test, owner->discarded, discarded);
}

static void order_holds_across_workers_and_callers(struct kunit *test)
{
	struct owner *owner = test->priv;

	for (int i = 0; i < LETTERS; i++) {
		KUNIT_EXPECT_TRUE(test, rdma_mailbox_post(&owner->box, &owner->letters[i]));
		if (i % 3)
			rdma_mailbox_try(&owner->box);
	}
	settle(test, LETTERS, 0);
}

static void letters_wait_for_a_pause_and_for_the_first_callback(struct kunit *test)
{
	struct owner *owner = test->priv;

	rdma_mailbox_pause(&owner->box);
	rdma_mailbox_post(&owner->box, &owner->letters[0]);
	KUNIT_EXPECT_FALSE(test, rdma_mailbox_post(&owner->box, &owner->letters[0]));
	rdma_mailbox_post(&owner->box, &owner->letters[1]);
	rdma_mailbox_try(&owner->box);
	rdma_mailbox_enter(&owner->box);
	rdma_mailbox_leave(&owner->box);
	settle(test, 0, 0);

	rdma_mailbox_enter(&owner->box);
	rdma_mailbox_resume(&owner->box);
	msleep(50);
	KUNIT_EXPECT_EQ(test, READ_ONCE(owner->delivered), 0);
	rdma_mailbox_leave(&owner->box);
	settle(test, 2, 0);
}

static void nap(struct owner *owner)
{
	while (!READ_ONCE(owner->box.closed))
		msleep(20);
	msleep(100);
}

static void close_waits_for_the_running_callback_only(struct kunit *test)
{
	struct owner *owner = test->priv;

	owner->callback = nap;
	for (int i = 0; i < 3; i++)
		rdma_mailbox_post(&owner->box, &owner->letters[i]);
	wait_for_completion(&owner->entered);
	rdma_mailbox_close(&owner->box);
	WRITE_ONCE(owner->dead, true);
	KUNIT_EXPECT_FALSE(test, rdma_mailbox_post(&owner->box, &owner->letters[3]));
	settle(test, 1, 2);
}

static void close_own(struct owner *owner)
{
	rdma_mailbox_close(&owner->box);
}

static void a_callback_may_close_its_own_mailbox(struct kunit *test)
{
	struct owner *owner = test->priv;

	owner->callback = close_own;
	rdma_mailbox_add(&owner->box, &owner->letters[0]);
	rdma_mailbox_add(&owner->box, &owner->letters[1]);
	rdma_mailbox_kick(&owner->box);
	settle(test, 1, 1);
}

static void close_races_with_delivery(struct kunit *test)
{
	struct owner *owner = test->priv;

	for (int round = 0; round < 200; round++) {
		reopen(owner);
		for (int i = 0; i < LETTERS; i++)
			rdma_mailbox_post(&owner->box, &owner->letters[i]);
		udelay(round * 5);
		rdma_mailbox_close(&owner->box);
		WRITE_ONCE(owner->dead, true);
		settle(test, owner->delivered, LETTERS - owner->delivered);
	}
}

static int mailbox_test_init(struct kunit *test)
{
	struct owner *owner = kunit_kzalloc(test, sizeof(*owner), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, owner);
	owner->wq = rdma_mailbox_alloc_workqueue("mailbox_test");
	KUNIT_ASSERT_NOT_NULL(test, owner->wq);
	reopen(owner);
	test->priv = owner;
	return 0;
}

static void mailbox_test_exit(struct kunit *test)
{
	struct owner *owner = test->priv;

	if (owner)
		destroy_workqueue(owner->wq);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(order_holds_across_workers_and_callers),
	KUNIT_CASE(letters_wait_for_a_pause_and_for_the_first_callback),
	KUNIT_CASE(close_waits_for_the_running_callback_only),
	KUNIT_CASE(a_callback_may_close_its_own_mailbox),
	KUNIT_CASE_SLOW(close_races_with_delivery),
	{}
};

static struct kunit_suite rdma_mailbox_suite = {
	.name = "rdma_mailbox",
	.init = mailbox_test_init,
	.exit = mailbox_test_exit,
	.test_cases = cases,
};

kunit_test_suite(rdma_mailbox_suite);

MODULE_DESCRIPTION("KUnit tests of the mailbox");
MODULE_LICENSE("GPL");
