// SPDX-License-Identifier: GPL-2.0-only
/* Prints Documentation/tables/rdma_cm.rst from the state table. */
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "fsm.h"

static const char *const meanings[CMA_NR_INPUTS] = {
	[CMA_BIND]		= "``rdma_bind_addr()``, or a call that binds first",
	[CMA_LISTEN]		= "``rdma_listen()``",
	[CMA_RESOLVE_ADDR]	= "``rdma_resolve_addr()``",
	[CMA_RESOLVE_SERVICE]	= "``rdma_resolve_ib_service()``, where the kernel has it",
	[CMA_RESOLVE_ROUTE]	= "``rdma_resolve_route()``, or ``rdma_set_ib_path()``",
	[CMA_CONNECT]		= "``rdma_connect()``",
	[CMA_ACCEPT]		= "``rdma_accept()``",
	[CMA_REJECT]		= "``rdma_reject()``",
	[CMA_DISCONNECT]	= "``rdma_disconnect()``",
	[CMA_JOIN]		= "``rdma_join_multicast()``",
	[CMA_DESTROY]		= "``rdma_destroy_id()``, or a handler returns non-zero",
	[CMA_FOUND]		= "The address, service or route was resolved",
	[CMA_FALL_BACK]		= "The last call failed, and may be made again",
	[CMA_REQUEST]		= "The id was made for a peer's request",
	[CMA_RESPONSE]		= "The peer accepted, and the consumer is to confirm",
	[CMA_ESTABLISH]		= "The handshake is complete",
	[CMA_FAIL]		= "The peer rejected, did not answer, or cannot be used",
	[CMA_CLOSE]		= "The lower CM reports the end of the connection",
	[CMA_TIMEWAIT_EXIT]	= "The queue pair may be used again",
	[CMA_NEIGHBOUR_MOVE]	= "The peer's MAC address changed",
	[CMA_FAILOVER]		= "The bond under our address failed over",
	[CMA_REMOVE]		= "The device is being removed",
};

static void heading(const char *text, char rule)
{
	printf("\n%s\n", text);
	for (size_t i = 0; i < strlen(text); i++)
		putchar(rule);
	printf("\n\n");
}

static void print_state(enum cma_state state)
{
	static const char rule[] = "================ ==================";
	bool any = false;

	heading(cma_state_names[state], '-');
	for (int input = 0; input < CMA_NR_INPUTS; input++) {
		enum cma_state next = cma_fsm_next(state, input);

		if (next == CMA_REFUSED)
			continue;
		if (!any)
			printf("%s\n%-16s %s\n%s\n", rule, "Input", "Next state", rule);
		any = true;
		printf("%-16s %s\n", cma_input_names[input],
		       next == state ? "the same" : cma_state_names[next]);
	}
	printf("%s\n", any ? rule : "Nothing leaves this state.");
}

static void print_walk(const enum cma_input *inputs, size_t count)
{
	enum cma_state state = CMA_IDLE;

	printf("::\n\n    %-16s    %s\n", "", cma_state_names[state]);
	for (size_t i = 0; i < count; i++) {
		state = cma_fsm_next(state, inputs[i]);
		printf("    %-16s -> %s\n", cma_input_names[inputs[i]], cma_state_names[state]);
	}
}

int main(void)
{
	static const enum cma_input client[] = {
		CMA_BIND, CMA_RESOLVE_ADDR, CMA_FOUND, CMA_RESOLVE_ROUTE, CMA_FOUND, CMA_CONNECT,
		CMA_ESTABLISH, CMA_DISCONNECT, CMA_CLOSE, CMA_DESTROY,
	};

	printf(".. %s: GPL-2.0\n", "SPDX-License-Identifier");
	printf(".. Generated from drivers/infiniband/core/cma/fsm.c by \"make cma-table\".\n");
	heading("The states of an rdma_cm id", '=');
	printf("This page says which calls and events each state takes. The names are those that\n"
	       "``cmstat`` prints. A client's id, for example, goes this way:\n\n");
	print_walk(client, sizeof(client) / sizeof(*client));
	printf("\nA state refuses a call that it does not list, with -EINVAL, and does not pass on\n"
	       "an event that it does not list.\n");
	heading("Inputs", '-');
	printf(".. list-table::\n\n");
	for (int input = 0; input < CMA_NR_INPUTS; input++) {
		if (!meanings[input])
			return 1;
		printf("   * - %s\n     - %s\n", cma_input_names[input], meanings[input]);
	}
	for (int state = CMA_IDLE; state < CMA_NR_STATES; state++)
		print_state(state);
	return 0;
}
