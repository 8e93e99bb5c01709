// SPDX-License-Identifier: GPL-2.0-only
/* Whatever ends a connection gets a fault and words. */
#include <kunit/test.h>
#include <rdma/cm_classify.h>
#include <rdma/rdma_cm.h>

static struct rdma_verdict verdict_on(unsigned int type, int status)
{
	return rdma_classify_event(&(struct rdma_cm_event){ .event = type, .status = status });
}

static void events_that_end_a_connection(struct kunit *test)
{
	const u32 ending = BIT(RDMA_CM_EVENT_ADDR_ERROR) | BIT(RDMA_CM_EVENT_ROUTE_ERROR) |
			   BIT(RDMA_CM_EVENT_CONNECT_ERROR) | BIT(RDMA_CM_EVENT_UNREACHABLE) |
			   BIT(RDMA_CM_EVENT_REJECTED) | BIT(RDMA_CM_EVENT_DEVICE_REMOVAL) |
			   BIT(RDMA_CM_EVENT_ADDR_CHANGE) | BIT(RDMA_CM_EVENT_DISCONNECTED);

	for (unsigned int type = 0; type < 32; type++) {
		for (int status = -200; status < 64; status++) {
			struct rdma_verdict verdict = verdict_on(type, status);

			KUNIT_ASSERT_EQ(test, !verdict.fault, !(ending & BIT(type)));
			KUNIT_ASSERT_EQ(test, !verdict.fault, !verdict.words);
		}
	}
}

static void a_disconnect_that_timed_out_is_not_the_peers_close(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, verdict_on(RDMA_CM_EVENT_DISCONNECTED, 0).side, RDMA_SIDE_PEER);
	KUNIT_EXPECT_EQ(test, verdict_on(RDMA_CM_EVENT_DISCONNECTED, -ETIMEDOUT).side,
			RDMA_SIDE_PATH);
}

static void rejects_are_told_apart(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, verdict_on(RDMA_CM_EVENT_REJECTED, 8).fault, RDMA_FAULT_NO_LISTENER);
	KUNIT_EXPECT_EQ(test, verdict_on(RDMA_CM_EVENT_REJECTED, 28).fault, RDMA_FAULT_REJECTED);
	KUNIT_EXPECT_EQ(test, verdict_on(RDMA_CM_EVENT_REJECTED, -ECONNREFUSED).fault,
			RDMA_FAULT_NO_LISTENER);
}

static void every_failed_completion_has_words(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, rdma_classify_completion(IB_WC_SUCCESS, false).fault, 0);
	for (int status = 1; status <= IB_WC_GENERAL_ERR + 1; status++) {
		KUNIT_EXPECT_NE(test, rdma_classify_completion(status, false).fault, 0);
		KUNIT_EXPECT_NOT_NULL(test, rdma_classify_completion(status, true).words);
	}
	KUNIT_EXPECT_EQ(test, rdma_classify_completion(IB_WC_WR_FLUSH_ERR, false).side,
			RDMA_SIDE_UNKNOWN);
	KUNIT_EXPECT_EQ(test, rdma_classify_completion(IB_WC_LOC_QP_OP_ERR, false).side,
			RDMA_SIDE_HOST);
}

static struct kunit_case classify_cases[] = {
	KUNIT_CASE(events_that_end_a_connection),
	KUNIT_CASE(a_disconnect_that_timed_out_is_not_the_peers_close),
	KUNIT_CASE(rejects_are_told_apart),
	KUNIT_CASE(every_failed_completion_has_words),
	{}
};

static struct kunit_suite classify_suite = { .name = "classify", .test_cases = classify_cases };
kunit_test_suite(classify_suite);

MODULE_DESCRIPTION("KUnit tests of the classifier");
MODULE_LICENSE("GPL");
