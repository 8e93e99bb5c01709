// SPDX-License-Identifier: GPL-2.0-only
/* Properties of the connection table. */
#include <kunit/test.h>

#include "../path_fsm.c"

static bool is_closing(u8 state)
{
	return state == RDS_CLOSING || state == RDS_HANDOVER || state == RDS_DYING;
}

static bool has_live_link(u8 state)
{
	return state == RDS_CONNECTING || state == RDS_ACCEPTING || state == RDS_UP;
}

static bool is_offer(u8 input)
{
	return input == RDS_IN_OFFER || input == RDS_IN_RIVAL;
}

static u8 next_state(u8 state, u8 input)
{
	return rds_table[state][input].verdict == RDS_ACT ? rds_table[state][input].next : state;
}

static void check_move(struct kunit *test, u8 state, u8 input, const struct rds_cell *cell)
{
	u8 next = cell->next, job = RDS_JOB_NONE, timer = RDS_TIMER_STOP;

	if (next == RDS_CONNECTING || next == RDS_ACCEPTING) {
		job = next == RDS_CONNECTING ? RDS_JOB_CONNECT : RDS_JOB_ACCEPT;
		timer = RDS_TIMER_DEADLINE;
	} else if (next == RDS_BACKOFF) {
		timer = RDS_TIMER_PAUSE;
	} else if (is_closing(next) && !is_closing(state)) {
		job = RDS_JOB_CLOSE;
	}
	KUNIT_EXPECT_EQ(test, cell->job, job);
	KUNIT_EXPECT_EQ(test, cell->timer, timer);

	/* A link is closed once, and the next is made only after that. */
	if (has_live_link(state))
		KUNIT_EXPECT_TRUE(test, next == RDS_UP || is_closing(next));
	if (is_closing(state))
		KUNIT_EXPECT_EQ(test, is_closing(next), input != RDS_IN_CLOSED);

	/* An offer that is taken is used or held; one that is held is not forgotten. */
	KUNIT_EXPECT_EQ(test, next == RDS_ACCEPTING || next == RDS_HANDOVER,
			is_offer(input) || (state == RDS_HANDOVER && input == RDS_IN_CLOSED));
	KUNIT_EXPECT_FALSE(test, state == RDS_HANDOVER && is_offer(input));
	KUNIT_EXPECT_EQ(test, next == RDS_UP, input == RDS_IN_ESTABLISHED);
}

static void every_cell_is_sound(struct kunit *test)
{
	for (u8 state = 0; state < RDS_NR_STATES; state++) {
		KUNIT_EXPECT_NOT_NULL(test, rds_state_names[state]);
		for (u8 input = 0; input < RDS_NR_INPUTS; input++) {
			const struct rds_cell *cell = &rds_table[state][input];

			KUNIT_EXPECT_NOT_NULL(test, rds_input_names[input]);
			KUNIT_EXPECT_NE(test, cell->verdict, RDS_UNFILLED);
			if (cell->verdict == RDS_ACT)
				check_move(test, state, input, cell);
			else
				KUNIT_EXPECT_EQ(test, cell->verdict == RDS_REFUSE, is_offer(input));
		}
	}
}

static void destroy_always_ends(struct kunit *test)
{
	for (u8 state = 0; state < RDS_NR_STATES; state++)
		for (u8 noise = 0; noise < RDS_NR_INPUTS; noise++) {
			u8 retired = next_state(next_state(state, RDS_IN_DESTROY), noise);

			KUNIT_EXPECT_EQ(test, next_state(retired, RDS_IN_CLOSED), RDS_DEAD);
		}
}

static void a_failed_link_is_replaced(struct kunit *test)
{
	static const u8 recovery[] = {
		RDS_IN_FAILED, RDS_IN_CLOSED, RDS_IN_RETRY, RDS_IN_ESTABLISHED
	};

	for (u8 start = 0; start < RDS_NR_STATES; start++) {
		u8 state = start;

		if (!has_live_link(start))
			continue;
		for (unsigned int i = 0; i < ARRAY_SIZE(recovery); i++) {
			KUNIT_EXPECT_NE(test, next_state(state, recovery[i]), state);
			state = next_state(state, recovery[i]);
		}
		KUNIT_EXPECT_EQ(test, state, RDS_UP);
	}
}

static u8 after_request(u8 state, struct rds_contest contest)
{
	return next_state(state, rds_rank_offer(state, &contest));
}

static void closing_ignores_events_and_refuses_requests(struct kunit *test)
{
	for (u8 state = 0; state < RDS_NR_STATES; state++) {
		if (!is_closing(state))
			continue;
		KUNIT_EXPECT_EQ(test, next_state(state, RDS_IN_ESTABLISHED), state);
		KUNIT_EXPECT_EQ(test, next_state(state, RDS_IN_FAILED), state);
		KUNIT_EXPECT_EQ(test, after_request(state, (struct rds_contest){}), state);
	}
}

static void crossed_attempts_leave_one(struct kunit *test)
{
	struct rds_contest lower = { .lower = true, .asked = true }, higher = { .asked = true };

	KUNIT_EXPECT_EQ(test, after_request(RDS_CONNECTING, lower), RDS_CONNECTING);
	KUNIT_EXPECT_EQ(test, after_request(RDS_CONNECTING, higher), RDS_HANDOVER);

	/* The loser's request may straggle in, but a later one means that the link is stale. */
	lower.fresh = true;
	KUNIT_EXPECT_EQ(test, after_request(RDS_UP, lower), RDS_UP);
	lower.fresh = false;
	KUNIT_EXPECT_EQ(test, after_request(RDS_UP, lower), RDS_HANDOVER);

	/* Stock has rejected ours, or ours has not left. */
	lower.yielding = true;
	KUNIT_EXPECT_EQ(test, after_request(RDS_CONNECTING, lower), RDS_HANDOVER);
	lower = (struct rds_contest){ .lower = true };
	KUNIT_EXPECT_EQ(test, after_request(RDS_CONNECTING, lower), RDS_HANDOVER);
}

static struct kunit_case table_cases[] = {
	KUNIT_CASE(every_cell_is_sound),
	KUNIT_CASE(destroy_always_ends),
	KUNIT_CASE(a_failed_link_is_replaced),
	KUNIT_CASE(closing_ignores_events_and_refuses_requests),
	KUNIT_CASE(crossed_attempts_leave_one),
	{}
};

static struct kunit_suite table_suite = { .name = "rds_table", .test_cases = table_cases };

kunit_test_suite(table_suite);
