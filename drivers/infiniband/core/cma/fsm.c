// SPDX-License-Identifier: GPL-2.0-only
/*
 * The life of an rdma_cm id, as a table.  Pure.
 *
 * A cell holds the next state.  An input that a row leaves out is refused: a
 * call fails with -EINVAL, and an event is not passed on to the consumer.
 */
#include "fsm.h"

/* Whatever else happens, the device can go and the consumer can destroy. */
#define MORTAL \
	[CMA_REMOVE] = CMA_REMOVED, [CMA_DESTROY] = CMA_DESTROYING

/* The id relies on our MAC address, and is told when that changes. */
#define USES_LINK(state) \
	MORTAL, [CMA_FAILOVER] = (state)

/* It relies on the peer's too. */
#define USES_PATH(state) \
	USES_LINK(state), [CMA_NEIGHBOUR_MOVE] = (state)

/* The lower CM has yet to report the end of the connection. */
#define CAN_END \
	[CMA_FAIL] = CMA_FAILED, [CMA_CLOSE] = CMA_DISCONNECTED

static const u8 cma_fsm[CMA_NR_STATES][CMA_NR_INPUTS] = {
	[CMA_IDLE] = {
		MORTAL,
		[CMA_BIND]		= CMA_BOUND,
		[CMA_REQUEST]		= CMA_REQUESTED,
	},
	[CMA_BOUND] = {
		USES_LINK(CMA_BOUND),
		[CMA_FALL_BACK]		= CMA_IDLE,
		[CMA_LISTEN]		= CMA_LISTENING,
		[CMA_RESOLVE_ADDR]	= CMA_ADDR_QUERY,
		[CMA_RESOLVE_SERVICE]	= CMA_SERVICE_QUERY,
		[CMA_JOIN]		= CMA_BOUND,
	},
	[CMA_LISTENING] = {
		USES_LINK(CMA_LISTENING),
		[CMA_FALL_BACK]		= CMA_BOUND,
	},
	[CMA_ADDR_QUERY] = {
		USES_LINK(CMA_ADDR_QUERY),
		[CMA_FALL_BACK]		= CMA_BOUND,
		[CMA_FOUND]		= CMA_ADDR_RESOLVED,
	},
	[CMA_ADDR_RESOLVED] = {
		USES_LINK(CMA_ADDR_RESOLVED),
		[CMA_RESOLVE_ROUTE]	= CMA_ROUTE_QUERY,
		[CMA_JOIN]		= CMA_ADDR_RESOLVED,
	},
	[CMA_SERVICE_QUERY] = {
		USES_LINK(CMA_SERVICE_QUERY),
		[CMA_FALL_BACK]		= CMA_BOUND,
		[CMA_FOUND]		= CMA_ADDR_RESOLVED,
	},
	[CMA_ROUTE_QUERY] = {
		USES_LINK(CMA_ROUTE_QUERY),
		[CMA_FALL_BACK]		= CMA_ADDR_RESOLVED,
		[CMA_FOUND]		= CMA_ROUTE_RESOLVED,
	},
	[CMA_ROUTE_RESOLVED] = {
		USES_PATH(CMA_ROUTE_RESOLVED),
		[CMA_CONNECT]		= CMA_CONNECTING,
	},
	[CMA_CONNECTING] = {
		USES_PATH(CMA_CONNECTING), CAN_END,
		[CMA_FALL_BACK]		= CMA_ROUTE_RESOLVED,
		[CMA_RESPONSE]		= CMA_RESPONDED,
		[CMA_ESTABLISH]		= CMA_ESTABLISHED,
		[CMA_REJECT]		= CMA_DECLINED,
		[CMA_DISCONNECT]	= CMA_CLOSING,
	},
	[CMA_RESPONDED] = {
		USES_PATH(CMA_RESPONDED), CAN_END,
		[CMA_ACCEPT]		= CMA_RESPONDED,
		[CMA_ESTABLISH]		= CMA_ESTABLISHED,
		[CMA_REJECT]		= CMA_DECLINED,
		[CMA_DISCONNECT]	= CMA_CLOSING,
	},
	[CMA_REQUESTED] = {
		USES_PATH(CMA_REQUESTED), CAN_END,
		[CMA_ACCEPT]		= CMA_ACCEPTED,
		[CMA_REJECT]		= CMA_DECLINED,
	},
	[CMA_ACCEPTED] = {
		USES_PATH(CMA_ACCEPTED), CAN_END,
		[CMA_ESTABLISH]		= CMA_ESTABLISHED,
		[CMA_REJECT]		= CMA_DECLINED,
		[CMA_DISCONNECT]	= CMA_CLOSING,
	},
	[CMA_ESTABLISHED] = {
		USES_PATH(CMA_ESTABLISHED), CAN_END,
		[CMA_DISCONNECT]	= CMA_CLOSING,
	},
	[CMA_DECLINED] = {
		MORTAL, CAN_END,
	},
	[CMA_CLOSING] = {
		MORTAL, CAN_END,
		/* The lower CM was established before we had been told. */
		[CMA_ESTABLISH]		= CMA_CLOSING,
	},
	[CMA_DISCONNECTED] = {
		MORTAL,
		/* The consumer's answer to the peer's disconnect. */
		[CMA_DISCONNECT]	= CMA_DISCONNECTED,
		[CMA_TIMEWAIT_EXIT]	= CMA_DISCONNECTED,
	},
	[CMA_FAILED] = {
		MORTAL,
	},
	[CMA_REMOVED] = {
		[CMA_DESTROY]		= CMA_DESTROYING,
	},
};

const char *const cma_state_names[CMA_NR_STATES] = {
	[CMA_REFUSED]		= "refused",
	[CMA_IDLE]		= "idle",
	[CMA_BOUND]		= "bound",
	[CMA_LISTENING]		= "listening",
	[CMA_ADDR_QUERY]	= "resolving address",
	[CMA_ADDR_RESOLVED]	= "address resolved",
	[CMA_SERVICE_QUERY]	= "resolving service",
	[CMA_ROUTE_QUERY]	= "resolving route",
	[CMA_ROUTE_RESOLVED]	= "route resolved",
	[CMA_CONNECTING]	= "connecting",
	[CMA_RESPONDED]		= "confirming",
	[CMA_REQUESTED]		= "requested",
	[CMA_ACCEPTED]		= "accepting",
	[CMA_ESTABLISHED]	= "established",
	[CMA_DECLINED]		= "rejected",
	[CMA_CLOSING]		= "disconnecting",
	[CMA_DISCONNECTED]	= "disconnected",
	[CMA_FAILED]		= "failed",
	[CMA_REMOVED]		= "device removed",
	[CMA_DESTROYING]	= "destroying",
};

const char *const cma_input_names[CMA_NR_INPUTS] = {
	[CMA_BIND]		= "bind",
	[CMA_LISTEN]		= "listen",
	[CMA_RESOLVE_ADDR]	= "resolve address",
	[CMA_RESOLVE_SERVICE]	= "resolve service",
	[CMA_RESOLVE_ROUTE]	= "resolve route",
	[CMA_CONNECT]		= "connect",
	[CMA_ACCEPT]		= "accept",
	[CMA_REJECT]		= "reject",
	[CMA_DISCONNECT]	= "disconnect",
	[CMA_JOIN]		= "join",
	[CMA_DESTROY]		= "destroy",
	[CMA_FOUND]		= "found",
	[CMA_FALL_BACK]		= "fall back",
	[CMA_REQUEST]		= "request",
	[CMA_RESPONSE]		= "response",
	[CMA_ESTABLISH]		= "establish",
	[CMA_FAIL]		= "fail",
	[CMA_CLOSE]		= "close",
	[CMA_TIMEWAIT_EXIT]	= "timewait exit",
	[CMA_NEIGHBOUR_MOVE]	= "neighbour move",
	[CMA_FAILOVER]		= "failover",
	[CMA_REMOVE]		= "remove",
};

/* The state after @input, or CMA_REFUSED. */
enum cma_state cma_fsm_next(enum cma_state state, enum cma_input input)
{
	return cma_fsm[state][input];
}
