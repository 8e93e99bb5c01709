/* SPDX-License-Identifier: GPL-2.0-only */
/* The life of an rdma_cm id, as a table.  Pure. */
#ifndef _CMA_FSM_H
#define _CMA_FSM_H

#include <linux/types.h>

enum cma_state {
	CMA_REFUSED,		/* no state: the answer to an input that does not apply */
	CMA_IDLE,
	CMA_BOUND,
	CMA_LISTENING,
	CMA_ADDR_QUERY,
	CMA_ADDR_RESOLVED,
	CMA_SERVICE_QUERY,
	CMA_ROUTE_QUERY,
	CMA_ROUTE_RESOLVED,
	CMA_CONNECTING,		/* active; waiting for the peer */
	CMA_RESPONDED,		/* active; waiting for our consumer to confirm */
	CMA_REQUESTED,		/* passive; waiting for our consumer */
	CMA_ACCEPTED,		/* passive; waiting for the peer */
	CMA_ESTABLISHED,
	CMA_DECLINED,		/* we rejected; the peer's own reject may cross ours */
	CMA_CLOSING,		/* we disconnected */
	CMA_DISCONNECTED,
	CMA_FAILED,
	CMA_REMOVED,
	CMA_DESTROYING,
	CMA_NR_STATES
};

enum cma_input {
	/* Calls. */
	CMA_BIND,
	CMA_LISTEN,
	CMA_RESOLVE_ADDR,
	CMA_RESOLVE_SERVICE,
	CMA_RESOLVE_ROUTE,
	CMA_CONNECT,
	CMA_ACCEPT,
	CMA_REJECT,
	CMA_DISCONNECT,
	CMA_JOIN,
	CMA_DESTROY,
	/* Results of a call. */
	CMA_FOUND,
	CMA_FALL_BACK,
	/* Events from the lower CM. */
	CMA_REQUEST,
	CMA_RESPONSE,
	CMA_ESTABLISH,
	CMA_FAIL,
	CMA_CLOSE,
	CMA_TIMEWAIT_EXIT,
	/* Events from the host. */
	CMA_NEIGHBOUR_MOVE,
	CMA_FAILOVER,
	CMA_REMOVE,
	CMA_NR_INPUTS
};

extern const char *const cma_state_names[CMA_NR_STATES];
extern const char *const cma_input_names[CMA_NR_INPUTS];

enum cma_state cma_fsm_next(enum cma_state state, enum cma_input input);

/* Whether an id in @state may still be told of anything. */
static inline bool cma_fsm_alive(enum cma_state state)
{
	return state != CMA_REMOVED && state != CMA_DESTROYING;
}

#endif /* _CMA_FSM_H */
