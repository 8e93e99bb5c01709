// SPDX-License-Identifier: GPL-2.0-only
/* What must be true of every cell, and of the timing arithmetic. */
#include <kunit/test.h>

#include "../fsm.h"
#include "../timing.h"

typedef void (*cell_check)(struct kunit *test, enum cm_state state, enum cm_input input,
			   const struct cm_cell *cell);

#define HOLDS(condition) \
	KUNIT_EXPECT_TRUE_MSG(test, condition, "%s in %s", cm_input_names[input], \
			      cm_state_names[state])

static void check_cells(struct kunit *test, cell_check check)
{
	for (int state = 0; state < CM_NR_STATES; state++)
		for (int input = 0; input < CM_NR_INPUTS; input++)
			check(test, state, input, cm_fsm_cell(state, input));
}

static void check_rules(struct kunit *test, const struct cm_rule *rule)
{
	u32 seen = 0;

	KUNIT_ASSERT_NOT_NULL(test, rule);
	for (; rule->states != CM_OTHER_STATES; rule++) {
		KUNIT_EXPECT_NE(test, rule->cell.verdict, CM_UNFILLED);
		KUNIT_EXPECT_EQ(test, rule->states & seen, 0);
		seen |= rule->states;
	}
	KUNIT_EXPECT_NE(test, rule->cell.verdict, CM_UNFILLED);
}

static void each_cell_is_filled_once(struct kunit *test)
{
	for (int input = 0; input < CM_NR_INPUTS; input++)
		check_rules(test, cm_rules[input]);
	for (int input = 0; input < CM_NR_LAP_INPUTS; input++)
		check_rules(test, cm_lap_rules[input]);
}

static void check_inaction(struct kunit *test, enum cm_state state, enum cm_input input,
			   const struct cm_cell *cell)
{
	HOLDS(!cell->error == (cell->verdict != CM_REFUSE));
	if (cell->verdict == CM_REFUSE || cell->verdict == CM_IGNORE)
		HOLDS(cell->reason && !cell->action && !cell->event && !cell->next);
	if (cell->verdict == CM_STAY)
		HOLDS(cell->action >= CM_RESEND && !cell->event);
	if (cell->verdict == CM_MOVE)
		HOLDS(cell->next != state);
	/* A peer cannot be handed an errno, and a caller must be. */
	if (cm_input_is_wire(input))
		HOLDS(cell->verdict != CM_REFUSE);
	if (input <= CM_IN_DESTROY)
		HOLDS(cell->verdict == CM_MOVE || cell->verdict == CM_REFUSE);
}

static void a_refusal_changes_nothing_and_says_why(struct kunit *test)
{
	check_cells(test, check_inaction);
}

static void check_timer(struct kunit *test, enum cm_state state, enum cm_input input,
			const struct cm_cell *cell)
{
	enum cm_timer timer = cm_traits[state].timer;
	bool acts = cell->verdict != CM_IGNORE;
	bool asks = cell->kind == CM_REQ || cell->kind == CM_REP || cell->kind == CM_DREQ ||
		    cell->kind == CM_SIDR_REQ;

	if (input == CM_IN_RETRY || input == CM_IN_GIVE_UP)
		HOLDS(acts == (timer == CM_TIMER_RETRY));
	if (input == CM_IN_TIME_UP)
		HOLDS(acts == (timer == CM_TIMER_TIMEWAIT || timer == CM_TIMER_REMEMBER));
	if (input == CM_IN_PEER_SILENT)
		HOLDS(acts == (timer == CM_TIMER_KEEPALIVE));
	if (cell->verdict != CM_MOVE)
		return;
	if (input == CM_IN_GIVE_UP || input == CM_IN_TIME_UP)
		HOLDS(cm_traits[cell->next].timer != timer);
	/* A wait begins with a message that needs an answer, and never changes message. */
	if (cm_traits[cell->next].timer == CM_TIMER_RETRY)
		HOLDS(timer == CM_TIMER_RETRY ? !cell->action : asks);
}

static void a_timer_runs_exactly_where_it_has_a_use(struct kunit *test)
{
	check_cells(test, check_timer);
}

static void check_keys(struct kunit *test, enum cm_state state, enum cm_input input,
		       const struct cm_cell *cell)
{
	const bool *before = cm_traits[state].keys, *after = cm_traits[cell->next].keys;

	if (cell->verdict != CM_MOVE)
		return;
	/* Only these inputs are preceded by a claim. */
	if (after[CM_KEY_QPN] && !before[CM_KEY_QPN])
		HOLDS(input == CM_IN_REQ || input == CM_IN_REP);
	if (input == CM_IN_REQ || input == CM_IN_REP)
		HOLDS(after[CM_KEY_ID] && after[CM_KEY_QPN]);
	if (cm_traits[cell->next].timer == CM_TIMER_TIMEWAIT)
		HOLDS(after[CM_KEY_ID] && !after[CM_KEY_QPN]);
}

static void keys_follow_the_state(struct kunit *test)
{
	check_cells(test, check_keys);
}

static void check_destroy(struct kunit *test, enum cm_state state, enum cm_input input,
			  const struct cm_cell *cell)
{
	bool owned = !cm_traits[state].orphan && state != CM_GONE;
	bool owned_after = !cm_traits[cell->next].orphan && cell->next != CM_GONE;
	bool ends = input == CM_IN_DESTROY || input == CM_IN_ABANDON;

	if (owned && ends)
		HOLDS(cell->verdict == CM_MOVE && !owned_after && !cell->event);
	if (owned && !ends && cell->verdict == CM_MOVE)
		HOLDS(owned_after);
	if (!owned)
		HOLDS(!cell->event && (cell->verdict != CM_MOVE || !owned_after));
}

static void only_destroy_ends_an_id_and_no_event_follows(struct kunit *test)
{
	check_cells(test, check_destroy);
}

static void time_alone_ends_every_orphan(struct kunit *test)
{
	for (int start = 0; start < CM_NR_STATES; start++) {
		enum cm_state state = start;

		if (!cm_traits[start].orphan)
			continue;
		for (int steps = 0; steps < 2 && state != CM_GONE; steps++) {
			bool retries = cm_traits[state].timer == CM_TIMER_RETRY;

			state = cm_fsm_cell(state, retries ? CM_IN_GIVE_UP : CM_IN_TIME_UP)->next;
		}
		KUNIT_EXPECT_EQ_MSG(test, state, CM_GONE, "from %s", cm_state_names[start]);
	}
}

static void check_failure(struct kunit *test, enum cm_state state, enum cm_input input,
			  const struct cm_cell *cell)
{
	bool is_failure = cell->event == CM_EV_REQ_ERROR || cell->event == CM_EV_REP_ERROR ||
			cell->event == CM_EV_DREQ_ERROR || cell->event == CM_EV_SIDR_REQ_ERROR ||
			cell->event == CM_EV_REJ_RECEIVED;

	if (is_failure || (cell->verdict == CM_MOVE && cell->kind == CM_REJ))
		HOLDS(cell->reason);
	/* Only a message has a sender to answer, and only a caller can hear of a failed send. */
	if (cell->action == CM_REPLAY || cell->action == CM_ANSWER)
		HOLDS(cm_input_is_wire(input));
	if (cell->action == CM_MUST_SEND)
		HOLDS(input < CM_IN_DESTROY);
}

static void every_failure_has_a_reason(struct kunit *test)
{
	check_cells(test, check_failure);
}

static void iba_times_match_stock(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, cm_iba_to_ms(0), 1);
	KUNIT_EXPECT_EQ(test, cm_iba_to_ms(8), 1);
	KUNIT_EXPECT_EQ(test, cm_iba_to_ms(20), 4096);
	KUNIT_EXPECT_EQ(test, cm_iba_to_ms(255), 1 << 23);
	KUNIT_EXPECT_EQ(test, cm_ack_timeout(15, 16), 17);
	KUNIT_EXPECT_EQ(test, cm_ack_timeout(16, 16), 18);
	KUNIT_EXPECT_EQ(test, cm_ack_timeout(18, 16), 19);
	KUNIT_EXPECT_EQ(test, cm_ack_timeout(19, 16), 19);
	KUNIT_EXPECT_EQ(test, cm_ack_timeout(31, 63), 31);
}

static void the_timeout_follows_the_round_trip(struct kunit *test)
{
	struct cm_rtt rtt = {};

	KUNIT_EXPECT_EQ(test, cm_rtt_timeout_ms(&rtt), CM_RTO_FIRST_MS);
	for (int i = 0; i < 100; i++)
		cm_rtt_sample(&rtt, 0);
	KUNIT_EXPECT_EQ(test, cm_rtt_timeout_ms(&rtt), CM_RTO_MIN_MS);

	cm_rtt_hold(&rtt, 300);
	KUNIT_EXPECT_EQ(test, cm_rtt_timeout_ms(&rtt), 300);
	for (int i = 0; i < 100; i++)
		cm_rtt_sample(&rtt, 80000);
	KUNIT_EXPECT_GT(test, cm_rtt_timeout_ms(&rtt), 80);
	KUNIT_EXPECT_LE(test, cm_rtt_timeout_ms(&rtt), 80 + CM_RTO_MIN_MS);

	cm_rtt_sample(&rtt, U64_MAX);
	KUNIT_EXPECT_EQ(test, cm_rtt_timeout_ms(&rtt), CM_RTO_MAX_MS);
}

static void waits_are_jittered_and_allow_for_late_timers(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, cm_jitter_ms(100, 0), 100);
	KUNIT_EXPECT_EQ(test, cm_jitter_ms(100, 255), 124);
	KUNIT_EXPECT_EQ(test, cm_deadline_ms(4608, 16), 82944);
	KUNIT_EXPECT_GT(test, cm_deadline_ms(INT_MAX, 255), (u64)U32_MAX);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(each_cell_is_filled_once),
	KUNIT_CASE(a_refusal_changes_nothing_and_says_why),
	KUNIT_CASE(a_timer_runs_exactly_where_it_has_a_use),
	KUNIT_CASE(keys_follow_the_state),
	KUNIT_CASE(only_destroy_ends_an_id_and_no_event_follows),
	KUNIT_CASE(time_alone_ends_every_orphan),
	KUNIT_CASE(every_failure_has_a_reason),
	KUNIT_CASE(iba_times_match_stock),
	KUNIT_CASE(the_timeout_follows_the_round_trip),
	KUNIT_CASE(waits_are_jittered_and_allow_for_late_timers),
	{}
};

static struct kunit_suite ib_cm_table = {
	.name = "ib_cm_table",
	.test_cases = cases,
};

kunit_test_suite(ib_cm_table);
