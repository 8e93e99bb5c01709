// SPDX-License-Identifier: GPL-2.0-only
/* Connecting, accepting, rejecting and disconnecting, on any transport. */
#include "id.h"
#include "qp.h"
#include "report.h"
#include "transport.h"

/* A consumer that moves its own QP tells us which it is. */
static void cma_note_own_qp(struct cma_id *id, const struct rdma_conn_param *param)
{
	if (param && !id->pub.qp) {
		id->abi.qp_num = param->qp_num;
		id->srq = param->srq;
	}
}

static bool cma_has_lower(struct cma_id *id)
{
	return cma_id_is_settled(id) && READ_ONCE(id->lower);
}

/**
 * rdma_connect_locked - rdma_connect() for a caller that holds the handler lock
 * @id: as for rdma_connect()
 * @conn_param: likewise
 *
 * Context: The handler of @id, or under rdma_lock_handler().
 * Return: as rdma_connect().
 */
int rdma_connect_locked(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
	static const struct rdma_conn_param defaults;
	struct cma_id *cma = to_cma_id(id);
	int ret = cma_id_begin(cma, CMA_CONNECT);

	if (ret)
		return ret;
	cma_note_own_qp(cma, conn_param);
	cma->asked_ns = ktime_get_ns();
	cma_watch_start(cma);
	ret = cma->transport->connect(cma, conn_param ?: &defaults);
	if (ret) {
		/* A request that never left has no callback that could want our lock. */
		cma_report_failure(cma, RDMA_REASON_CONNECT_FAILED, ret, NULL);
		cma_id_drop_lower(cma);
		cma_id_step(cma, CMA_FALL_BACK);
		return ret;
	}
	cma_id_settle(cma);
	return 0;
}
EXPORT_SYMBOL(rdma_connect_locked);

/**
 * rdma_connect - ask the peer for a connection, or for its datagram QP
 * @id: an id that has had ROUTE_RESOLVED
 * @conn_param: the terms, and private data, which is copied
 *
 * Success is followed by ESTABLISHED, REJECTED, UNREACHABLE or CONNECT_ERROR.
 * On IB and RoCE, a consumer that moves its own QP gets CONNECT_RESPONSE in
 * place of ESTABLISHED, and answers with rdma_accept() or rdma_reject().
 *
 * Context: Process; not the handler of @id.
 * Return: 0; -EINVAL in another state or for too much data; the lower CM's errno.
 * After an error the id may try again.
 */
int rdma_connect(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
	int ret;

	rdma_lock_handler(id);
	ret = rdma_connect_locked(id, conn_param);
	rdma_unlock_handler(id);
	return ret;
}
EXPORT_SYMBOL(rdma_connect);

/**
 * rdma_connect_ece - rdma_connect() with enhanced connection establishment
 * @id: as for rdma_connect()
 * @conn_param: likewise
 * @ece: the vendor's options to offer
 *
 * Context: As rdma_connect().
 * Return: as rdma_connect().
 */
int rdma_connect_ece(struct rdma_cm_id *id, struct rdma_conn_param *conn_param,
		     struct rdma_ucm_ece *ece)
{
	to_cma_id(id)->ece = *ece;
	return rdma_connect(id, conn_param);
}
EXPORT_SYMBOL(rdma_connect_ece);

/**
 * rdma_accept - agree to a CONNECT_REQUEST, or confirm a CONNECT_RESPONSE
 * @id: the id that had the event
 * @conn_param: our terms and private data for a request; NULL for a response
 *
 * A connected request is followed by ESTABLISHED or a failure.  If accepting
 * fails, the peer is rejected and the QP is put in error.
 *
 * Context: The handler of @id, or under rdma_lock_handler().
 * Return: 0, -EINVAL, or the errno of the QP or the lower CM.
 */
int rdma_accept(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
	struct cma_id *cma = to_cma_id(id);
	int ret;

	lockdep_assert_held(&cma->handler_mutex);

	ret = cma_id_begin(cma, CMA_ACCEPT);
	if (ret)
		return ret;
	cma_note_own_qp(cma, conn_param);
	ret = cma->transport->accept(cma, conn_param);
	if (ret) {
		cma_report_failure(cma, RDMA_REASON_ACCEPT_FAILED, ret, NULL);
		cma_qp_fail(cma);
		cma->transport->reject(cma, NULL, 0, IB_CM_REJ_CONSUMER_DEFINED);
		cma_id_step(cma, CMA_REJECT);
	}
	return ret;
}
EXPORT_SYMBOL(rdma_accept);

/**
 * rdma_accept_ece - rdma_accept() with enhanced connection establishment
 * @id: as for rdma_accept()
 * @conn_param: likewise
 * @ece: the vendor's options that we agree to
 *
 * Context: As rdma_accept().
 * Return: as rdma_accept().
 */
int rdma_accept_ece(struct rdma_cm_id *id, struct rdma_conn_param *conn_param,
		    struct rdma_ucm_ece *ece)
{
	to_cma_id(id)->ece = *ece;
	return rdma_accept(id, conn_param);
}
EXPORT_SYMBOL(rdma_accept_ece);

/**
 * rdma_reject - refuse a CONNECT_REQUEST or a CONNECT_RESPONSE
 * @id: the id that had the event; the consumer still destroys it
 * @private_data: for the peer; may be NULL
 * @private_data_len: its length
 * @reason: an enum ib_cm_rej_reason; iWARP and datagrams carry none
 *
 * Context: Process; may be the handler.
 * Return: 0, -EINVAL if there is nothing to refuse, or the lower CM's errno.
 */
int rdma_reject(struct rdma_cm_id *id, const void *private_data, u8 private_data_len,
		u8 reason)
{
	struct cma_id *cma = to_cma_id(id);
	int ret;

	if (!cma_has_lower(cma))
		return -EINVAL;
	/* Before the lower CM can name a cause of its own. */
	if (cma_fsm_next(cma_id_state(cma), CMA_REJECT))
		cma_report_failure(cma, RDMA_REASON_REJECTED_HERE, reason, NULL);
	ret = cma->transport->reject(cma, private_data, private_data_len, reason);
	if (!ret)
		cma_id_step(cma, CMA_REJECT);
	return ret;
}
EXPORT_SYMBOL(rdma_reject);

/**
 * rdma_disconnect - end a connection, or answer the peer's DISCONNECTED
 * @id: the id; its QP is put in error
 *
 * Both ends get DISCONNECTED once.  Calling again is harmless.
 *
 * Context: Process; may be the handler, or hold locks that the handler takes.
 * Return: 0, -EINVAL if the id never tried to connect, or the QP's errno.
 */
int rdma_disconnect(struct rdma_cm_id *id)
{
	struct cma_id *cma = to_cma_id(id);
	int ret;

	if (!cma_has_lower(cma))
		return -EINVAL;

	/* The handler may destroy the id on DISCONNECTED before we have returned. */
	cma_id_get(cma);
	ret = cma->transport->disconnect(cma);
	if (!ret)
		cma_id_step(cma, CMA_DISCONNECT);
	cma_id_put(cma);
	return ret == -ENOTCONN ? 0 : ret;
}
EXPORT_SYMBOL(rdma_disconnect);

/**
 * rdma_notify - pass on an event of the QP
 * @id: the id
 * @event: IB_EVENT_COMM_EST stands in for a lost RTU
 *
 * Context: Any.
 * Return: 0, -EINVAL, or -EISCONN if the connection is established already.
 */
int rdma_notify(struct rdma_cm_id *id, enum ib_event_type event)
{
	struct cma_id *cma = to_cma_id(id);

	if (!cma_has_lower(cma))
		return -EINVAL;
	return cma->transport->notify ? cma->transport->notify(cma, event) : 0;
}
EXPORT_SYMBOL(rdma_notify);

/**
 * rdma_reject_msg - name the status of a REJECTED event
 * @id: the id that had the event
 * @reason: the status
 *
 * Return: a constant string.
 */
const char *__attribute_const__ rdma_reject_msg(struct rdma_cm_id *id, int reason)
{
	const struct cma_transport *transport = to_cma_id(id)->transport;

	return transport ? transport->reject_msg(reason) : "unrecognized transport";
}
EXPORT_SYMBOL(rdma_reject_msg);

/**
 * rdma_consumer_reject_data - what the peer's consumer sent with its reject
 * @id: the id that had the event
 * @ev: a REJECTED event
 * @data_len: receives the length
 *
 * Return: the data, or NULL if it was not the consumer that rejected.
 */
const void *rdma_consumer_reject_data(struct rdma_cm_id *id, struct rdma_cm_event *ev,
				      u8 *data_len)
{
	const struct cma_transport *transport = to_cma_id(id)->transport;
	bool by_consumer = transport && ev->status == transport->consumer_reject;

	*data_len = by_consumer ? ev->param.conn.private_data_len : 0;
	return by_consumer ? ev->param.conn.private_data : NULL;
}
EXPORT_SYMBOL(rdma_consumer_reject_data);
