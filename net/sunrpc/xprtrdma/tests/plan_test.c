// SPDX-License-Identifier: GPL-2.0-only
/* The client's choice of chunks, its backoff, and the errnos of a failed connect. */
#include <rdma/ib_cm.h>
#include "../client/plan.c"
#include "../common/cause.c"
#include "seeded.h"

static void thresholds_are_exact(struct kunit *test)
{
	static const struct {
		struct rpcrdma_shape shape;
		enum rpcrdma_chunking chunking;
	} cases[] = {
		{ { 4096 - 28, 0 }, RPCRDMA_INLINE },
		{ { 4096 - 28, 4000 }, RPCRDMA_INLINE },
		{ { 4096 - 24, 4000 }, RPCRDMA_DATA_CHUNK },
		{ { 4096 - 24, 0 }, RPCRDMA_WHOLE_CHUNK },
		{ { 4096 + 8192, 8192 }, RPCRDMA_WHOLE_CHUNK },
		{ { U32_MAX, 0 }, RPCRDMA_WHOLE_CHUNK },
	};

	for (int i = 0; i < ARRAY_SIZE(cases); i++) {
		KUNIT_EXPECT_EQ(test, rpcrdma_plan_reply(cases[i].shape, 4096), cases[i].chunking);
		KUNIT_EXPECT_EQ(test, rpcrdma_plan_call(cases[i].shape, 4096, 0, false),
				cases[i].chunking);
	}
}

static u32 inline_part(struct rpcrdma_shape shape, enum rpcrdma_chunking chunking)
{
	if (chunking == RPCRDMA_WHOLE_CHUNK)
		return 0;
	return shape.size - (chunking == RPCRDMA_DATA_CHUNK ? shape.data : 0);
}

/* Measured with the real encoder, for any number of segments that mapping may give. */
static void whatever_is_chosen_fits_the_send(struct kunit *test)
{
	struct rpcrdma_offer *offer = kunit_kzalloc(test, sizeof(*offer), GFP_KERNEL);
	void *out = kunit_kmalloc(test, 1024, GFP_KERNEL);
	struct rnd_state random = seeded();

	KUNIT_ASSERT_TRUE(test, offer && out);
	for (int round = 0; round < 10 * ROUNDS; round++) {
		u32 room = 1024 * (1 + below(&random, 4)), size;
		struct rpcrdma_shape shape;
		enum rpcrdma_chunking reply, call;

		shape.data = below(&random, 2) ? below(&random, 2 * room) : 0;
		shape.size = shape.data + 8 + below(&random, room + 100);
		reply = rpcrdma_plan_reply(shape, room);
		offer->whole_reply = reply == RPCRDMA_WHOLE_CHUNK;
		offer->result.nr_segments = reply == RPCRDMA_INLINE ? 0 : 1 + below(&random, 16);
		offer->read.nr_segments = 0;
		size = rpcrdma_encode_call(out, 0, 1, offer);
		KUNIT_ASSERT_LE(test, size + inline_part(shape, reply), room);

		call = rpcrdma_plan_call(shape, room, offer->result.nr_segments,
					 offer->whole_reply);
		KUNIT_ASSERT_EQ(test, call == RPCRDMA_INLINE, size + shape.size <= room);
		offer->read.nr_segments = call == RPCRDMA_INLINE ? 0 : 1 + below(&random, 16);
		size = rpcrdma_encode_call(out, 0, 1, offer);
		KUNIT_ASSERT_LE(test, size + inline_part(shape, call), room);
		KUNIT_ASSERT_TRUE(test, shape.data || (call != RPCRDMA_DATA_CHUNK &&
						       reply != RPCRDMA_DATA_CHUNK));
	}
}

static void backoff_doubles_to_its_limit(struct kunit *test)
{
	static const u32 pauses[] = { 0, 100, 200, 400, 800, 1000, 1000 };

	for (int i = 1; i < ARRAY_SIZE(pauses); i++)
		KUNIT_EXPECT_EQ(test, rpcrdma_plan_backoff(pauses[i - 1]), pauses[i]);
}

static void events_give_stocks_errnos(struct kunit *test)
{
	static const struct {
		struct rdma_cm_event event;
		int error;
	} cases[] = {
		{ { RDMA_CM_EVENT_ADDR_ERROR }, -EPROTO },
		{ { RDMA_CM_EVENT_ROUTE_ERROR }, -ENETUNREACH },
		{ { RDMA_CM_EVENT_UNREACHABLE }, -ENETUNREACH },
		{ { RDMA_CM_EVENT_CONNECT_ERROR }, -ENOTCONN },
		{ { RDMA_CM_EVENT_REJECTED, IB_CM_REJ_INVALID_SERVICE_ID }, -ECONNREFUSED },
		{ { RDMA_CM_EVENT_REJECTED, IB_CM_REJ_STALE_CONN }, -ENOTCONN },
		{ { RDMA_CM_EVENT_DISCONNECTED }, -ECONNABORTED },
		{ { RDMA_CM_EVENT_DEVICE_REMOVAL }, -ENODEV },
		{ { RDMA_CM_EVENT_ADDR_CHANGE }, -ENODEV },
		{ { RDMA_CM_EVENT_ESTABLISHED }, 0 },
		{ { RDMA_CM_EVENT_TIMEWAIT_EXIT }, 0 },
	};

	for (int i = 0; i < ARRAY_SIZE(cases); i++) {
		struct rpcrdma_cause cause = {};

		KUNIT_EXPECT_EQ(test, rpcrdma_event_cause(&cases[i].event, &cause),
				!!cases[i].error);
		KUNIT_EXPECT_EQ(test, cause.error, cases[i].error);
	}
}

static struct kunit_case plan_cases[] = {
	KUNIT_CASE(thresholds_are_exact),
	KUNIT_CASE(whatever_is_chosen_fits_the_send),
	KUNIT_CASE(backoff_doubles_to_its_limit),
	KUNIT_CASE(events_give_stocks_errnos),
	{}
};

static struct kunit_suite plan_suite = { .name = "rpcrdma_plan", .test_cases = plan_cases };
kunit_test_suite(plan_suite);
