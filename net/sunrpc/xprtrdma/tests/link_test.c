// SPDX-License-Identifier: GPL-2.0-only
/* The context in which a link is torn down.  These links never get a device. */
#include <kunit/test.h>

#include "../common/buffer.c"
#include "../common/cause.c"
#include "../common/header.c"
#include "../common/link.c"
#include "../common/private_data.c"
#include "../common/sq.c"
#include "../common/watch.c"

struct observed {
	struct rpcrdma_link link;
	gfp_t allowed;
	struct completion gone;
};

static void note_context(struct rpcrdma_link *link)
{
	container_of(link, struct observed, link)->allowed = current_gfp_context(GFP_KERNEL);
}

static void note_gone(struct rpcrdma_link *link)
{
	complete(&container_of(link, struct observed, link)->gone);
}

static const struct rpcrdma_role observer = { .fenced = note_context, .gone = note_gone };

static void teardown_cannot_wait_for_writeback(struct kunit *test)
{
	struct observed *observed = kunit_kzalloc(test, sizeof(*observed), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, observed);
	KUNIT_ASSERT_EQ(test, rpcrdma_links_init(), 0);
	init_completion(&observed->gone);
	rpcrdma_link_init(&observed->link, &observer, &init_net, SZ_1K, SZ_1K);
	rpcrdma_link_close(&observed->link);
	rpcrdma_link_leave(&observed->link);
	wait_for_completion(&observed->gone);
	rpcrdma_links_exit();

	KUNIT_EXPECT_TRUE(test, observed->allowed == GFP_NOIO);
}

static struct kunit_case link_cases[] = {
	KUNIT_CASE(teardown_cannot_wait_for_writeback),
	{}
};

static struct kunit_suite link_suite = { .name = "rpcrdma_link", .test_cases = link_cases };
kunit_test_suite(link_suite);

MODULE_DESCRIPTION("KUnit tests of rpcrdma's links");
MODULE_LICENSE("GPL");
