// SPDX-License-Identifier: GPL-2.0-only
/*
 * Asking a peer whether it has our request.
 *
 * A stock listener forgets a request once it has rejected it, so a copy that
 * crosses the reject is a new request to its consumer.  An early repeat is
 * therefore a query: the same request, for a service that cannot exist.  A CM
 * looks for a duplicate first, so one that has the request says nothing, or
 * sends its MRA.  One that has not denies the service, and any answer that it
 * gave to the request is ahead of that denial on the wire.  Only then is a copy
 * sent.
 *
 * The low bytes of the transaction id, which every answer echoes, tell the
 * answers apart: the second counts the id's requests, and the first is 0 in a
 * request and the round in a query.
 */
#include "id.h"

/* The last of the ids that a CM assigns, and that no listener can ask for. */
#define CM_QUERY_SERVICE	0x02ffffffffffffffULL

/* Never in a connection, so no connection can be taken for stale. */
#define CM_QUERY_QPN		1

/* One could have overtaken the request or its answer, on another of the peer's CPUs. */
#define CM_DENIALS		2

#define CM_TID_ROUND		0x00ffULL
#define CM_TID_ATTEMPT		0xff00ULL

bool cm_is_query(const struct cm_msg *msg)
{
	return msg->service_id == CM_QUERY_SERVICE;
}

bool cm_query_is_about(const struct cm_id *id, const struct cm_msg *query)
{
	return id->passive && !((id->tid ^ query->tid) & ~CM_TID_ROUND);
}

/* An id's first request has stock's transaction id. */
u64 cm_request_tid(const struct cm_id *id)
{
	u8 earlier = id->wait.attempt - 1;

	return (u64)id->av.port->hi_tid << 32 | (cm_local_id(id) ^ earlier << 8);
}

void cm_query_make(struct cm_id *id, struct cm_mad *mad)
{
	struct cm_msg query;

	cm_wire_decode(id->kept, &query);
	query.tid ^= id->wait.round;
	query.service_id = CM_QUERY_SERVICE;
	query.qpn = CM_QUERY_QPN;
	query.data_len = 0;
	cm_wire_encode(&query, mad);
}

/* Answers to the queries that have left so far no longer count. */
static void cm_query_next_round(struct cm_id *id)
{
	id->wait.round = id->wait.round % CM_TID_ROUND + 1;
}

/* A copy of the request has left. */
void cm_query_restart(struct cm_id *id)
{
	id->wait.denials = 0;
	cm_query_next_round(id);
}

static bool cm_says_no_listener(const struct cm_msg *msg)
{
	if (msg->kind == CM_REJ)
		return msg->code == IB_CM_REJ_INVALID_SERVICE_ID;
	return msg->code == IB_SIDR_UNSUPPORTED;
}

/* True if @msg is not for the table: it answers a query or an earlier request, or too soon. */
bool cm_query_take_answer(struct cm_id *id, const struct cm_msg *msg)
{
	struct cm_step retry = { CM_IN_RETRY };
	u64 marks;

	lockdep_assert_held(&id->lock);

	if (msg->kind == CM_REJ ? !cm_awaits_rep(id->state) :
	    msg->kind != CM_SIDR_REP || id->state != CM_SIDR_REQ_SENT)
		return false;
	marks = msg->tid ^ id->tid;
	if (!marks)
		return cm_says_no_listener(msg) && cm_wait_outlasts_absence(id);
	if (marks & ~(CM_TID_ROUND | CM_TID_ATTEMPT))
		return false;

	if (marks == id->wait.round && id->wait.sends) {
		cm_query_next_round(id);
		retry.early = ++id->wait.denials < CM_DENIALS;
		cm_step(id, &retry);
	}
	return true;
}
