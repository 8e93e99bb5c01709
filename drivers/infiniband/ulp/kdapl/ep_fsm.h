/* SPDX-License-Identifier: GPL-2.0-only */
/* The endpoint's state table.  Pure: it builds in user space too. */
#ifndef _KDAPL_EP_FSM_H
#define _KDAPL_EP_FSM_H

#include <rdma/dat_states.h>

#define KDAPL_NR_STATES (DAT_EP_STATE_FREED + 1)

/* Calls.  A state with no cell for one refuses it. */
#define KDAPL_CALLS(X)							\
	X(CONNECT, "dat_ep_connect()")					\
	X(ACCEPT, "dat_cr_accept() of a request that has no endpoint")	\
	X(ACCEPT_OWN, "dat_cr_accept() of the request that came with it") \
	X(RESERVE, "dat_rsp_create()")					\
	X(OFFER, "the provider made it for a request")			\
	X(REQUEST, "its reserved service point got a request")		\
	X(RELEASE, "its service point was freed or its request rejected") \
	X(ABANDON, "a connect could not be started")			\
	X(MODIFY, "dat_ep_modify()")					\
	X(POST_RECV, "dat_ep_post_recv()")				\
	X(POST_REQUEST, "a send, read, write or bind")			\
	X(GRACEFUL, "dat_ep_disconnect(), graceful")			\
	X(ABRUPT, "dat_ep_disconnect(), abrupt")			\
	X(RESET, "dat_ep_reset()")					\
	X(FREE, "dat_ep_free()")

/* Indications from the connection.  A state with no cell for one ignores it. */
#define KDAPL_INDICATIONS(X)							\
	X(ESTABLISHED, "the connection is up")				\
	X(EARLY_DATA, "data arrived before the event that it is up")	\
	X(OVERFLOW, "the dispatcher had no room for ESTABLISHED")	\
	X(IDLE, "the last outstanding request has completed")		\
	X(PEER_REJECT, "a reject that carries the consumer's data")	\
	X(REJECT, "any other reject, or a local failure in set-up")	\
	X(NO_ROUTE, "the peer's address cannot be reached")		\
	X(NO_ANSWER, "the connection manager gave up waiting")		\
	X(DEADLINE, "the time given to dat_ep_connect() is over")	\
	X(CLOSED, "the connection was closed in good order")		\
	X(FAULT, "a transfer, the queue pair or the device failed")

#define KDAPL_ACTIONS(X)						\
	X(NOTHING, "Only change the state")				\
	X(OPEN, "Post the event, then the completions that were held back") \
	X(NOTIFY, "Tell the connection manager that the peer is connected") \
	X(FINISH, "Feed IDLE once no request is outstanding")		\
	X(HANG_UP, "Ask the peer to close; feed ABRUPT if that fails")	\
	X(ABORT, "Feed ABRUPT")						\
	X(DROP, "Destroy the link, and keep the posted receives")	\
	X(CLOSE, "Complete every transfer, destroy the link, post the event")

#define KDAPL_INPUT(name, meaning) KDAPL_IN_##name,
#define KDAPL_ACTION(name, meaning) KDAPL_DO_##name,

enum kdapl_input {
	KDAPL_CALLS(KDAPL_INPUT)
	KDAPL_INDICATIONS(KDAPL_INPUT)
	KDAPL_NR_INPUTS
};

#define KDAPL_FIRST_INDICATION KDAPL_IN_ESTABLISHED

enum kdapl_action {
	KDAPL_ACTIONS(KDAPL_ACTION)
	KDAPL_NR_ACTIONS
};

enum kdapl_verdict {
	KDAPL_ACT = 1,
	KDAPL_IGNORE,
	KDAPL_REFUSE,
};

struct kdapl_cell {
	enum kdapl_verdict verdict;
	enum dat_ep_state next;
	enum kdapl_action action;
	enum dat_event_number event;	/* or 0 */
};

extern const char *const kdapl_state_names[KDAPL_NR_STATES];
extern const char *const kdapl_input_names[KDAPL_NR_INPUTS];

const char *kdapl_event_name(enum dat_event_number number);
struct kdapl_cell kdapl_fsm_lookup(enum dat_ep_state state, enum kdapl_input input);

#endif /* _KDAPL_EP_FSM_H */
