// SPDX-License-Identifier: GPL-2.0-only
/* Prints Documentation/tables/kdapl.rst from the endpoint's state table. */
#include <stdio.h>
#include <string.h>

#include "ep_fsm.h"

#define MEANING(name, meaning) meaning,
#define NAME(name, meaning) #name,

static const char *const input_meanings[] = { KDAPL_CALLS(MEANING) KDAPL_INDICATIONS(MEANING) };
static const char *const action_meanings[] = { KDAPL_ACTIONS(MEANING) };
static const char *const action_names[] = { KDAPL_ACTIONS(NAME) };

static void heading(const char *text, char rule)
{
	printf("\n%s\n", text);
	for (size_t i = 0; i < strlen(text); i++)
		putchar(rule);
	printf("\n\n");
}

static void glossary(const char *title, const char *const *names, const char *const *meanings,
		     int from, int to)
{
	heading(title, '-');
	printf(".. list-table::\n\n");
	for (int i = from; i < to; i++)
		printf("   * - %s\n     - %s\n", names[i], meanings[i]);
}

static void print_state(enum dat_ep_state state)
{
	static const char rule[] =
		"============ ============================ ======= =======================";
	struct kdapl_cell cell;
	int rows = 0;

	heading(kdapl_state_names[state], '-');
	for (int input = 0; input < KDAPL_NR_INPUTS; input++) {
		cell = kdapl_fsm_lookup(state, input);
		if (cell.verdict != KDAPL_ACT &&
		    (cell.verdict == KDAPL_REFUSE || input >= KDAPL_FIRST_INDICATION))
			continue;
		if (!rows++)
			printf("%s\n%-12s %-28s %-7s %s\n%s\n", rule, "Input", "Next state",
			       "Action", "Event", rule);
		printf("%-12s %-28s %-7s %s\n", kdapl_input_names[input],
		       cell.next == state ? "the same" : kdapl_state_names[cell.next],
		       cell.action ? action_names[cell.action] : "none",
		       cell.event ? kdapl_event_name(cell.event) : "none");
	}
	printf("%s\n", rows ? rule : "Nothing leaves this state.");
}

int main(void)
{
	printf(".. %s: GPL-2.0\n", "SPDX-License-Identifier");
	printf(".. Generated from drivers/infiniband/ulp/kdapl/ep_fsm.c by \"make kdapl-table\".\n");
	heading("The states of a DAT endpoint", '=');
	printf("This page says what each call, and each indication from rdma_cm or the device,\n"
	       "does to an endpoint. For example, CONNECT takes an UNCONNECTED endpoint to\n"
	       "ACTIVE_CONNECTION_PENDING.\n\n"
	       "A state refuses a call that it does not list, with -EBADFD, and ignores an\n"
	       "indication that it does not list. A freed endpoint refuses with -EBADF.\n");
	glossary("Calls", kdapl_input_names, input_meanings, 0, KDAPL_FIRST_INDICATION);
	glossary("Indications", kdapl_input_names, input_meanings, KDAPL_FIRST_INDICATION,
		 KDAPL_NR_INPUTS);
	glossary("Actions", action_names, action_meanings, KDAPL_DO_OPEN, KDAPL_NR_ACTIONS);
	for (int state = 0; state < KDAPL_NR_STATES; state++)
		print_state(state);
	return 0;
}
