// SPDX-License-Identifier: GPL-2.0-only
/* What each fault is called here, and which errno sunrpc gets for it.  No state. */
#include "cause.h"

static const u16 reasons[RDMA_NR_FAULTS] = {
	[RDMA_FAULT_NO_MEMORY]		= RDMA_REASON_NO_MEMORY,
	[RDMA_FAULT_NO_DEVICE]		= RDMA_REASON_RPC_NO_ADDRESS,
	[RDMA_FAULT_DEVICE_UNFIT]	= RDMA_REASON_RPC_DEVICE_UNFIT,
	[RDMA_FAULT_DEVICE_REMOVED]	= RDMA_REASON_DEVICE_REMOVED,
	[RDMA_FAULT_ADDRESS_MOVED]	= RDMA_REASON_RPC_ADDRESS_MOVED,
	[RDMA_FAULT_NO_ROUTE]		= RDMA_REASON_RPC_NO_ROUTE,
	[RDMA_FAULT_CALL]		= RDMA_REASON_RPC_CONNECT_FAILED,
	[RDMA_FAULT_WORK]		= RDMA_REASON_RPC_TRANSFER_FAILED,
	[RDMA_FAULT_FLUSH]		= RDMA_REASON_RPC_TRANSFER_FAILED,
	[RDMA_FAULT_NO_NEIGHBOUR]	= RDMA_REASON_RPC_NO_ADDRESS,
	[RDMA_FAULT_NO_PATH]		= RDMA_REASON_RPC_NO_ROUTE,
	[RDMA_FAULT_NO_ANSWER]		= RDMA_REASON_RPC_UNREACHABLE,
	[RDMA_FAULT_SILENCE]		= RDMA_REASON_RPC_PEER_SILENT,
	[RDMA_FAULT_NO_LISTENER]	= RDMA_REASON_RPC_NO_SERVICE,
	[RDMA_FAULT_REJECTED]		= RDMA_REASON_REJECTED_BY_PEER,
	[RDMA_FAULT_WITHDRAWN]		= RDMA_REASON_REJECTED_BY_PEER,
	[RDMA_FAULT_STALE]		= RDMA_REASON_REJECTED_BY_PEER,
	[RDMA_FAULT_REFUSED]		= RDMA_REASON_REJECTED_BY_PEER,
	[RDMA_FAULT_CLOSED]		= RDMA_REASON_RPC_PEER_CLOSED,
	[RDMA_FAULT_RESET]		= RDMA_REASON_RPC_PEER_CLOSED,
	[RDMA_FAULT_NOT_READY]		= RDMA_REASON_RPC_PEER_NOT_READY,
	[RDMA_FAULT_ACCESS]		= RDMA_REASON_RPC_TRANSFER_FAILED,
};

/* Stock's, which mount.nfs acts on. */
static const s16 event_errors[] = {
	[RDMA_CM_EVENT_ADDR_ERROR]	= -EPROTO,
	[RDMA_CM_EVENT_ROUTE_ERROR]	= -ENETUNREACH,
	[RDMA_CM_EVENT_UNREACHABLE]	= -ENETUNREACH,
	[RDMA_CM_EVENT_CONNECT_ERROR]	= -ENOTCONN,
	[RDMA_CM_EVENT_REJECTED]	= -ECONNREFUSED,
	[RDMA_CM_EVENT_DISCONNECTED]	= -ECONNABORTED,
	[RDMA_CM_EVENT_DEVICE_REMOVAL]	= -ENODEV,
	[RDMA_CM_EVENT_ADDR_CHANGE]	= -ENODEV,
};

static struct rpcrdma_cause rpcrdma_cause_of(struct rdma_verdict verdict, int error)
{
	return (struct rpcrdma_cause){
		.reason = reasons[verdict.fault],
		.code = verdict.code,
		.error = error,
		.side = verdict.side,
		.words = verdict.words,
	};
}

/* Return whether @event ends a link, and if so, why. */
bool rpcrdma_event_cause(const struct rdma_cm_event *event,
			 struct rpcrdma_cause *cause)
{
	struct rdma_verdict verdict = rdma_classify_event(event);

	if (!verdict.fault)
		return false;
	/* The peer has just forgotten our past life, so another try will work. */
	*cause = rpcrdma_cause_of(verdict, verdict.fault == RDMA_FAULT_STALE ?
						   -ENOTCONN :
						   event_errors[event->event]);
	return true;
}

struct rpcrdma_cause rpcrdma_completion_cause(enum ib_wc_status status, bool iwarp)
{
	return rpcrdma_cause_of(rdma_classify_completion(status, iwarp), -ENOTCONN);
}

/* For an errno returned at once.  siw makes its TCP connection inside the call. */
struct rpcrdma_cause rpcrdma_setup_cause(int error)
{
	return rpcrdma_cause_of(rdma_classify_errno(error), error);
}
