// SPDX-License-Identifier: GPL-2.0-only
/* Properties of every cell of the endpoint's table, on which ep_step.c relies. */
#include <kunit/test.h>

/* The table is private to the module, so the test has a copy of its own. */
#include "../ep_fsm.c"
#include "rig.h"

#define S(name) BIT(DAT_EP_STATE_##name)
#define HAS_LINK (S(ACTIVE_CONNECTION_PENDING) | S(COMPLETION_PENDING) | S(CONNECTED) | \
		  S(DISCONNECT_PENDING))

static void check_cells(struct kunit *test,
			bool (*holds)(enum dat_ep_state state, enum kdapl_input input,
				      struct kdapl_cell cell))
{
	for (int state = 0; state < KDAPL_NR_STATES; state++) {
		for (int input = 0; input < KDAPL_NR_INPUTS; input++) {
			bool ok = holds(state, input, kdapl_fsm_lookup(state, input));

			KUNIT_EXPECT_TRUE_MSG(test, ok, "%s in %s", kdapl_input_names[input],
					      kdapl_state_names[state]);
		}
	}
}

#define PROPERTY(name, condition)						\
	static bool name##_holds(enum dat_ep_state state, enum kdapl_input input, \
				 struct kdapl_cell cell)			\
	{									\
		bool linked __maybe_unused = BIT(state) & HAS_LINK;		\
		bool will_be __maybe_unused = BIT(cell.next) & HAS_LINK;	\
										\
		return condition;						\
	}									\
	static void name(struct kunit *test)					\
	{									\
		check_cells(test, name##_holds);				\
	}

#define IMPLIES(a, b) (!(a) || (b))

PROPERTY(only_an_act_changes_anything,
	 cell.verdict == KDAPL_ACT || (cell.next == state && !cell.action && !cell.event));
PROPERTY(an_indication_is_never_refused,
	 IMPLIES(input >= KDAPL_FIRST_INDICATION, cell.verdict != KDAPL_REFUSE));
PROPERTY(an_indication_without_a_link_is_ignored,
	 IMPLIES(input >= KDAPL_FIRST_INDICATION && !linked, cell.verdict == KDAPL_IGNORE));
PROPERTY(only_connect_and_accept_give_a_link,
	 IMPLIES(!linked && will_be, input == KDAPL_IN_CONNECT || input == KDAPL_IN_ACCEPT ||
		 input == KDAPL_IN_ACCEPT_OWN));
PROPERTY(a_link_is_destroyed_exactly_when_it_is_left,
	 IMPLIES(linked, !will_be == (cell.action == KDAPL_DO_CLOSE ||
				      cell.action == KDAPL_DO_DROP)));
PROPERTY(no_action_needs_a_link_that_is_not_there,
	 IMPLIES(!linked, !cell.action || input == KDAPL_IN_FREE));
PROPERTY(a_failure_always_ends_a_link,
	 IMPLIES(linked && input >= KDAPL_IN_PEER_REJECT && input != KDAPL_IN_DEADLINE,
		 cell.next == DAT_EP_STATE_DISCONNECTED));
PROPERTY(the_deadline_ends_only_a_connect,
	 IMPLIES(input == KDAPL_IN_DEADLINE, (cell.verdict == KDAPL_ACT) ==
		 (state == DAT_EP_STATE_ACTIVE_CONNECTION_PENDING)));
PROPERTY(one_closing_event_on_entering_disconnected,
	 (cell.event > DAT_CONNECTION_EVENT_ESTABLISHED) ==
	 (linked && cell.next == DAT_EP_STATE_DISCONNECTED));
PROPERTY(established_exactly_on_entering_connected,
	 (cell.event == DAT_CONNECTION_EVENT_ESTABLISHED) ==
	 (cell.next == DAT_EP_STATE_CONNECTED && state != DAT_EP_STATE_CONNECTED));
PROPERTY(established_only_from_a_pending_handshake,
	 IMPLIES(cell.event == DAT_CONNECTION_EVENT_ESTABLISHED,
		 BIT(state) & (S(ACTIVE_CONNECTION_PENDING) | S(COMPLETION_PENDING))));
PROPERTY(an_open_connection_is_disconnected_or_broken,
	 IMPLIES(cell.event && BIT(state) & (S(CONNECTED) | S(DISCONNECT_PENDING)),
		 cell.event == DAT_CONNECTION_EVENT_DISCONNECTED ||
		 cell.event == DAT_CONNECTION_EVENT_BROKEN));
PROPERTY(free_works_anywhere_and_is_silent,
	 IMPLIES(input == KDAPL_IN_FREE && state != DAT_EP_STATE_FREED,
		 cell.next == DAT_EP_STATE_FREED && cell.action == KDAPL_DO_CLOSE && !cell.event));
PROPERTY(nothing_happens_after_a_free,
	 IMPLIES(state == DAT_EP_STATE_FREED, cell.verdict != KDAPL_ACT));
PROPERTY(disconnect_always_succeeds,
	 IMPLIES((input == KDAPL_IN_GRACEFUL || input == KDAPL_IN_ABRUPT) &&
		 state != DAT_EP_STATE_FREED, cell.verdict != KDAPL_REFUSE));
PROPERTY(abrupt_ends_at_once, IMPLIES(input == KDAPL_IN_ABRUPT, !will_be));
PROPERTY(requests_only_when_connected,
	 IMPLIES(input == KDAPL_IN_POST_REQUEST,
		 (cell.verdict == KDAPL_ACT) == (state == DAT_EP_STATE_CONNECTED)));
PROPERTY(parts_are_fixed_under_a_link,
	 IMPLIES(input == KDAPL_IN_MODIFY && linked, cell.verdict == KDAPL_REFUSE));
/* These three are looked up and never stepped. */
PROPERTY(a_post_or_a_modify_changes_no_state,
	 IMPLIES(input == KDAPL_IN_MODIFY || input == KDAPL_IN_POST_RECV ||
		 input == KDAPL_IN_POST_REQUEST, cell.next == state && !cell.action));

static void every_state_and_event_can_be_reached(struct kunit *test)
{
	unsigned long states = S(UNCONNECTED), events = 0;
	struct kdapl_cell cell;
	int state;

	for (int round = 0; round < KDAPL_NR_STATES; round++) {
		for_each_set_bit(state, &states, KDAPL_NR_STATES) {
			for (int input = 0; input < KDAPL_NR_INPUTS; input++) {
				cell = kdapl_fsm_lookup(state, input);
				states |= BIT(cell.next);
				events |= BIT(cell.event & 0xf);
			}
		}
	}
	KUNIT_EXPECT_EQ(test, states, GENMASK(KDAPL_NR_STATES - 1, 0));
	KUNIT_EXPECT_EQ(test, events, GENMASK(8, 0));	/* none, and the eight */
}

static struct kunit_case table_cases[] = {
	KUNIT_CASE(only_an_act_changes_anything),
	KUNIT_CASE(an_indication_is_never_refused),
	KUNIT_CASE(an_indication_without_a_link_is_ignored),
	KUNIT_CASE(only_connect_and_accept_give_a_link),
	KUNIT_CASE(a_link_is_destroyed_exactly_when_it_is_left),
	KUNIT_CASE(no_action_needs_a_link_that_is_not_there),
	KUNIT_CASE(a_failure_always_ends_a_link),
	KUNIT_CASE(the_deadline_ends_only_a_connect),
	KUNIT_CASE(one_closing_event_on_entering_disconnected),
	KUNIT_CASE(established_exactly_on_entering_connected),
	KUNIT_CASE(established_only_from_a_pending_handshake),
	KUNIT_CASE(an_open_connection_is_disconnected_or_broken),
	KUNIT_CASE(free_works_anywhere_and_is_silent),
	KUNIT_CASE(nothing_happens_after_a_free),
	KUNIT_CASE(disconnect_always_succeeds),
	KUNIT_CASE(abrupt_ends_at_once),
	KUNIT_CASE(requests_only_when_connected),
	KUNIT_CASE(parts_are_fixed_under_a_link),
	KUNIT_CASE(a_post_or_a_modify_changes_no_state),
	KUNIT_CASE(every_state_and_event_can_be_reached),
	{}
};

struct kunit_suite kdapl_table_suite = { .name = "kdapl_table", .test_cases = table_cases };
