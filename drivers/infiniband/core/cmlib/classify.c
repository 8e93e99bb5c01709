// SPDX-License-Identifier: GPL-2.0-only
/* The one reading of CM events, completions and errnos.  No state; any context. */
#include <linux/export.h>
#include <rdma/cm_classify.h>
#include <rdma/ib_cm.h>
#include <rdma/rdma_cm.h>

#define VERDICT(what, where, raw, sentence) \
	((struct rdma_verdict){ RDMA_FAULT_##what, RDMA_SIDE_##where, raw, sentence })

/**
 * rdma_classify_errno() - sort the error of a call, or of a TCP socket
 * @err: a negative errno; siw and TCP report the network's answer in this way
 *
 * Return: the verdict.
 */
struct rdma_verdict rdma_classify_errno(int err)
{
	switch (err) {
	case -ENOMEM:
		return VERDICT(NO_MEMORY, HOST, err, "An allocation failed");
	case -ENODEV:
		return VERDICT(NO_DEVICE, HOST, err, "No RDMA device serves the address");
	case -EOPNOTSUPP:
		return VERDICT(DEVICE_UNFIT, HOST, err, "The device lacks what was asked of it");
	case -ENETUNREACH:
	case -ENETDOWN:
	case -EADDRNOTAVAIL:
		return VERDICT(NO_ROUTE, HOST, err, "No usable route or source address was found");
	case -EHOSTUNREACH:
		return VERDICT(NO_NEIGHBOUR, PATH, err, "The peer was found unreachable");
	case -ETIMEDOUT:
		return VERDICT(NO_ANSWER, PATH, err, "The wait for an answer timed out");
	case -ECONNREFUSED:
		return VERDICT(NO_LISTENER, PEER, err, "The TCP port was refused");
	case -ECONNRESET:
	case -EPIPE:
		return VERDICT(RESET, PEER, err, "The TCP connection was reset");
	default:
		return VERDICT(CALL, UNKNOWN, err, "A call or the driver gave an error");
	}
}
EXPORT_SYMBOL_GPL(rdma_classify_errno);

/* The status is a reject code on IB and RoCE, and an errno on iWARP. */
static struct rdma_verdict rdma_classify_reject(const struct rdma_cm_event *event)
{
	int status = event->status;

	switch (status) {
	case -ECONNREFUSED:
		if (!event->param.conn.private_data_len)
			return VERDICT(NO_LISTENER, PEER, status, "The request was refused");
		fallthrough;
	case IB_CM_REJ_CONSUMER_DEFINED:
		return VERDICT(REJECTED, PEER, status, "The peer rejected the request");
	case IB_CM_REJ_INVALID_SERVICE_ID:
		return VERDICT(NO_LISTENER, PEER, status, "The peer knows no such service");
	case -ECONNRESET:
	case IB_CM_REJ_TIMEOUT:
	case IB_CM_REJ_INVALID_COMM_ID:
		return VERDICT(WITHDRAWN, PEER, status, "The peer broke off the handshake");
	case IB_CM_REJ_STALE_CONN:
		return VERDICT(STALE, PEER, status,
			       "The peer had an older connection with this queue pair number");
	default:
		return VERDICT(REFUSED, PEER, status, "The peer refused a parameter");
	}
}

static struct rdma_verdict rdma_classify_disconnect(int status)
{
	if (!status)
		return VERDICT(CLOSED, PEER, 0, "The peer disconnected");
	if (status == -ETIMEDOUT)
		return VERDICT(SILENCE, PATH, status, "A probe or a disconnect went unanswered");
	return VERDICT(RESET, UNKNOWN, status, "The connection was aborted");
}

/**
 * rdma_classify_event() - sort an event of rdma_cm, ours or stock's
 * @event: any; a DISCONNECTED is taken not to answer the consumer's own call
 *
 * Return: the verdict, whose fault is RDMA_FAULT_NONE if the connection goes on.
 */
struct rdma_verdict rdma_classify_event(const struct rdma_cm_event *event)
{
	int status = event->status;

	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_ERROR:
		if (status == -ETIMEDOUT)
			return VERDICT(NO_NEIGHBOUR, PATH, status, "No neighbour answered");
		if (status == -ENODEV)
			return rdma_classify_errno(status);
		return VERDICT(NO_ROUTE, HOST, status, "The route look-up failed");
	case RDMA_CM_EVENT_ROUTE_ERROR:
		return VERDICT(NO_PATH, PATH, status, "No path to the peer was found");
	case RDMA_CM_EVENT_UNREACHABLE:
		return VERDICT(NO_ANSWER, PATH, status, "The peer was given up as unreachable");
	case RDMA_CM_EVENT_CONNECT_ERROR:
		return rdma_classify_errno(status);
	case RDMA_CM_EVENT_REJECTED:
		return rdma_classify_reject(event);
	case RDMA_CM_EVENT_DISCONNECTED:
		return rdma_classify_disconnect(status);
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		return VERDICT(DEVICE_REMOVED, HOST, status, "The device is being unregistered");
	case RDMA_CM_EVENT_ADDR_CHANGE:
		return VERDICT(ADDRESS_MOVED, HOST, status, "A bond has failed over");
	default:
		return VERDICT(NONE, UNKNOWN, 0, NULL);
	}
}
EXPORT_SYMBOL_GPL(rdma_classify_event);

/**
 * rdma_classify_completion() - sort the status of a work completion
 * @status: an enum ib_wc_status
 * @iwarp: whether the device is one, which flushes before it tells of a close
 *
 * Return: the verdict.
 */
struct rdma_verdict rdma_classify_completion(int status, bool iwarp)
{
	switch (status) {
	case IB_WC_SUCCESS:
		return VERDICT(NONE, UNKNOWN, 0, NULL);
	case IB_WC_WR_FLUSH_ERR:
		if (iwarp)
			return VERDICT(CLOSED, UNKNOWN, status,
				       "Work was flushed, as it is when the TCP stream ends");
		return VERDICT(FLUSH, UNKNOWN, status,
			       "Work was flushed, because the queue pair was in error");
	case IB_WC_RETRY_EXC_ERR:
	case IB_WC_RESP_TIMEOUT_ERR:
		return VERDICT(SILENCE, PATH, status,
			       "A packet was never acknowledged, and the retries ran out");
	case IB_WC_RNR_RETRY_EXC_ERR:
		return VERDICT(NOT_READY, PEER, status,
			       "The peer kept answering that it had no receive posted");
	case IB_WC_REM_ACCESS_ERR:
		return VERDICT(ACCESS, PEER, status, "The peer refused a key or a range of memory");
	case IB_WC_REM_INV_REQ_ERR:
		return VERDICT(WORK, PEER, status, "The peer refused a request as invalid");
	case IB_WC_REM_OP_ERR:
	case IB_WC_REM_ABORT_ERR:
		return VERDICT(WORK, PEER, status, "The peer could not carry out a request");
	case IB_WC_BAD_RESP_ERR:
		return VERDICT(WORK, PEER, status, "A response had the wrong opcode");
	case IB_WC_LOC_LEN_ERR:
		return VERDICT(WORK, UNKNOWN, status, "A message did not fit its buffer");
	case IB_WC_LOC_ACCESS_ERR:
		return VERDICT(WORK, UNKNOWN, status, "A write arrived for memory that forbids it");
	case IB_WC_LOC_PROT_ERR:
	case IB_WC_MW_BIND_ERR:
		return VERDICT(WORK, HOST, status, "This host's device refused a local key");
	default:
		return VERDICT(WORK, HOST, status, "This host's device failed a work request");
	}
}
EXPORT_SYMBOL_GPL(rdma_classify_completion);

/**
 * rdma_classify_qp_event() - sort an asynchronous event of a QP or a CQ
 * @event: an enum ib_event_type
 *
 * Return: the verdict, whose fault is RDMA_FAULT_NONE if the QP goes on.
 */
struct rdma_verdict rdma_classify_qp_event(int event)
{
	switch (event) {
	case IB_EVENT_CQ_ERR:
		return VERDICT(WORK, HOST, event, "A completion queue overflowed or failed");
	case IB_EVENT_QP_FATAL:
		return VERDICT(WORK, UNKNOWN, event, "The device put the queue pair in error");
	case IB_EVENT_QP_REQ_ERR:
		return VERDICT(WORK, PEER, event, "An invalid request arrived");
	case IB_EVENT_QP_ACCESS_ERR:
		return VERDICT(WORK, PEER, event, "A request arrived with a wrong key or range");
	default:
		return VERDICT(NONE, UNKNOWN, 0, NULL);
	}
}
EXPORT_SYMBOL_GPL(rdma_classify_qp_event);
