// SPDX-License-Identifier: GPL-2.0
/* Prints Documentation/tables/rds.rst from the table that the module runs. */
#include <stdio.h>

#include "model.h"

static const char *const states[RDS_NR_STATES] = {
	[RDS_IDLE] = "There is no link, and none is wanted.",
	[RDS_BACKOFF] = "There is no link; the timer decides whether to try again.",
	[RDS_CONNECTING] = "Our attempt is under way.",
	[RDS_ACCEPTING] = "The peer's attempt is under way.",
	[RDS_UP] = "Messages flow.",
	[RDS_CLOSING] = "The link is being torn down.",
	[RDS_HANDOVER] = "The link is being torn down, and an offer waits to replace it.",
	[RDS_DYING] = "The link is being torn down for the last time.",
	[RDS_DEAD] = "The connection can be freed.",
};

static const char *const inputs[RDS_NR_INPUTS] = {
	[RDS_IN_DEMAND] = "There is something to send.",
	[RDS_IN_RETRY] = "The pause is over, and a link is wanted.",
	[RDS_IN_REST] = "The pause is over, and none is.",
	[RDS_IN_OFFER] = "The peer offers a link.",
	[RDS_IN_RIVAL] = "The same, but it ranks below our own attempt, or an RDMA link is closing.",
	[RDS_IN_ESTABLISHED] = "The link can send.",
	[RDS_IN_FAILED] = "An error, a disconnect or the deadline.",
	[RDS_IN_CLOSED] = "The link is gone.",
	[RDS_IN_DESTROY] = "The module or the namespace is going, or the connection is evicted.",
};

static const char *const jobs[] = { "", "; connect", "; accept the offer", "; close the link" };
static const char *const timers[] = { "", "; start the pause", "; start the deadline" };

static void print_state(int state)
{
	printf("\n%s\n  %s\n\n", rds_state_names[state], states[state]);
	for (int input = 0; input < RDS_NR_INPUTS; input++) {
		const struct rds_cell *cell = &rds_table[state][input];

		if (cell->verdict == RDS_REFUSE)
			printf("  - %s: refuse\n", rds_input_names[input]);
		else if (cell->verdict == RDS_ACT)
			printf("  - %s: go to %s%s%s\n", rds_input_names[input],
			       rds_state_names[cell->next], jobs[cell->job], timers[cell->timer]);
	}
}

void print_page(void)
{
	printf(".. %s: GPL-2.0\n", "SPDX-License-Identifier");
	puts(".. Generated from net/rds/path_fsm.c by \"make rds-table\".\n\n"
	     "The states of an RDS connection\n"
	     "===============================\n\n"
	     "This page lists how RDS makes, loses and replaces a link, for whoever reads a\n"
	     "trace or changes the table. A first message, a lost link and its repair go::\n\n"
	     "  IDLE  CONNECTING  UP  CLOSING  BACKOFF  CONNECTING  UP\n\n"
	     "Each path of a connection runs this table: one on RDMA, eight on TCP. A state\n"
	     "ignores an input that it does not list.\n\n"
	     "Inputs\n"
	     "------\n");
	for (int input = 0; input < RDS_NR_INPUTS; input++)
		printf("- %s: %s\n", rds_input_names[input], inputs[input]);
	puts("\nStates\n------");
	for (int state = 0; state < RDS_NR_STATES; state++)
		print_state(state);
}
