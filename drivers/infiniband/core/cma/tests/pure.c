// SPDX-License-Identifier: GPL-2.0-only
/* Properties of the state table, and the IP header against known bytes. */
#include <kunit/test.h>

#include "../fsm.c"
#include "../header.c"

#define for_each_state(state) for (int state = CMA_IDLE; state < CMA_NR_STATES; state++)
#define for_each_input(input) for (int input = 0; input < CMA_NR_INPUTS; input++)

/* The states that one or more inputs lead to from @start. */
static unsigned long states_after(enum cma_state start)
{
	unsigned long found = 0, before;

	do {
		before = found;
		for_each_state(state)
			if (state == start || found & BIT(state))
				for_each_input(input)
					found |= BIT(cma_fsm_next(state, input));
	} while (found != before);
	return found & ~BIT(CMA_REFUSED);
}

static void every_state_and_input_is_used_and_named(struct kunit *test)
{
	for_each_state(state) {
		KUNIT_EXPECT_NOT_NULL(test, cma_state_names[state]);
		KUNIT_EXPECT_TRUE(test, states_after(CMA_IDLE) & BIT(state));
	}
	for_each_input(input) {
		bool used = false;

		for_each_state(state)
			used |= cma_fsm_next(state, input) != CMA_REFUSED;
		KUNIT_ASSERT_NOT_NULL(test, cma_input_names[input]);
		KUNIT_EXPECT_TRUE_MSG(test, used, "%s", cma_input_names[input]);
	}
}

static void any_id_can_be_removed_once_and_destroyed(struct kunit *test)
{
	for_each_state(state) {
		KUNIT_EXPECT_EQ(test, cma_fsm_next(state, CMA_REMOVE),
				cma_fsm_alive(state) ? CMA_REMOVED : CMA_REFUSED);
		if (state != CMA_DESTROYING)
			KUNIT_EXPECT_EQ(test, cma_fsm_next(state, CMA_DESTROY), CMA_DESTROYING);
	}
	KUNIT_EXPECT_EQ(test, states_after(CMA_REMOVED), BIT(CMA_DESTROYING));
	KUNIT_EXPECT_EQ(test, states_after(CMA_DESTROYING), 0);
}

static void a_connection_ends_once(struct kunit *test)
{
	const unsigned long gone = BIT(CMA_REMOVED) | BIT(CMA_DESTROYING);

	for_each_state(state) {
		enum cma_state failed = cma_fsm_next(state, CMA_FAIL);
		enum cma_state closed = cma_fsm_next(state, CMA_CLOSE);

		KUNIT_EXPECT_EQ(test, !failed, !closed);
		if (!failed)
			continue;
		KUNIT_EXPECT_EQ(test, states_after(failed), gone);
		KUNIT_EXPECT_EQ(test, states_after(closed) & ~gone, BIT(closed));
		KUNIT_EXPECT_EQ(test, cma_fsm_next(closed, CMA_CLOSE), CMA_REFUSED);
		KUNIT_EXPECT_EQ(test, cma_fsm_next(state, CMA_TIMEWAIT_EXIT), CMA_REFUSED);
	}
}

static void network_changes_miss_an_ended_connection(struct kunit *test)
{
	unsigned long ended = states_after(CMA_CLOSING) | states_after(CMA_DECLINED) |
			      BIT(CMA_DECLINED);

	for_each_state(state) {
		enum cma_state moved = cma_fsm_next(state, CMA_NEIGHBOUR_MOVE);
		enum cma_state failed_over = cma_fsm_next(state, CMA_FAILOVER);

		if (ended & BIT(state))
			KUNIT_EXPECT_TRUE_MSG(test, !moved && !failed_over, "%s",
					      cma_state_names[state]);
		KUNIT_EXPECT_TRUE(test, !moved || moved == state);
		KUNIT_EXPECT_TRUE(test, !failed_over || failed_over == state);
	}
}

static void falling_back_undoes_one_call(struct kunit *test)
{
	static const enum cma_input calls[] = {
		CMA_BIND, CMA_LISTEN, CMA_RESOLVE_ADDR, CMA_RESOLVE_SERVICE, CMA_RESOLVE_ROUTE,
		CMA_CONNECT
	};

	for (int i = 0; i < ARRAY_SIZE(calls); i++) {
		for_each_state(state) {
			enum cma_state next = cma_fsm_next(state, calls[i]);

			if (next)
				KUNIT_EXPECT_EQ(test, cma_fsm_next(next, CMA_FALL_BACK), state);
		}
	}
}

static const u8 ipv4_wire[CMA_HEADER_SIZE] = {
	0x00, 0x40, 0xc3, 0x51, [16] = 192, 0, 2, 2, [32] = 192, 0, 2, 1
};

static const u8 ipv6_wire[CMA_HEADER_SIZE] = {
	0x00, 0x60, 0x00, 0x50, 0x20, 0x01, 0x0d, 0xb8, [19] = 2, 0xfe, 0x80, [35] = 1
};

static void header_matches_the_wire(struct kunit *test)
{
	static const struct {
		const u8 *wire;
		struct cma_header header;
	} known[] = {
		{ ipv4_wire, { 4, 50001, { 192, 0, 2, 2 }, { 192, 0, 2, 1 } } },
		{ ipv6_wire,
		  { 6, 80, { 0x20, 1, 0xd, 0xb8, [15] = 2 }, { 0xfe, 0x80, [15] = 1 } } },
	};
	struct cma_header header;
	u8 wire[CMA_HEADER_SIZE];

	for (int i = 0; i < ARRAY_SIZE(known); i++) {
		memset(wire, 0xee, sizeof(wire));
		cma_header_encode(&known[i].header, wire);
		KUNIT_EXPECT_MEMEQ(test, wire, known[i].wire, sizeof(wire));
		KUNIT_ASSERT_TRUE(test, cma_header_decode(&header, wire, sizeof(wire)));
		KUNIT_EXPECT_MEMEQ(test, &header, &known[i].header, sizeof(header));
	}
}

static void header_refuses_what_it_does_not_know(struct kunit *test)
{
	struct cma_header header;
	u8 wire[CMA_HEADER_SIZE];

	memcpy(wire, ipv4_wire, sizeof(wire));
	KUNIT_EXPECT_FALSE(test, cma_header_decode(&header, wire, sizeof(wire) - 1));
	for (int byte = 0; byte < 256; byte++) {
		wire[0] = 0;
		wire[1] = byte;
		KUNIT_EXPECT_EQ(test, cma_header_decode(&header, wire, sizeof(wire)),
				byte >> 4 == 4 || byte >> 4 == 6);
		wire[0] = byte;
		wire[1] = 0x40;
		KUNIT_EXPECT_EQ(test, cma_header_decode(&header, wire, sizeof(wire)), !byte);
	}
}

static struct kunit_case pure_cases[] = {
	KUNIT_CASE(every_state_and_input_is_used_and_named),
	KUNIT_CASE(any_id_can_be_removed_once_and_destroyed),
	KUNIT_CASE(a_connection_ends_once),
	KUNIT_CASE(network_changes_miss_an_ended_connection),
	KUNIT_CASE(falling_back_undoes_one_call),
	KUNIT_CASE(header_matches_the_wire),
	KUNIT_CASE(header_refuses_what_it_does_not_know),
	{}
};

static struct kunit_suite pure_suite = { .name = "cma_pure", .test_cases = pure_cases };

kunit_test_suite(pure_suite);

MODULE_DESCRIPTION("Tests of rdma_cm's state table and IP header");
MODULE_LICENSE("GPL");
