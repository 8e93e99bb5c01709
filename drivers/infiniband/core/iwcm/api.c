// SPDX-License-Identifier: GPL-2.0-only
/*
 * The exported functions.  Their symbol versions depend on which structures
 * are complete in this file, so add an include only with care.
 */
#include <linux/module.h>
#include <rdma/iw_cm.h>
#include <rdma/iw_cm_ext.h>

#include "iwcm.h"

/**
 * iw_create_cm_id - make an id for one listen or one connection
 * @device: an iWARP device
 * @cm_handler: gets the id's events, one at a time, and may sleep.  If it
 *	returns non-zero the id is destroyed; for a request, the new id.
 * @context: for the consumer's own use
 *
 * Context: Process.
 * Return: the id, or ERR_PTR(-ENOMEM).
 */
struct iw_cm_id *iw_create_cm_id(struct ib_device *device,
				 iw_cm_handler cm_handler, void *context)
{
	struct iwcm_id *id = iwcm_id_alloc(device, GFP_KERNEL);

	if (!id)
		return ERR_PTR(-ENOMEM);
	id->cm.cm_handler = cm_handler;
	id->cm.context = context;
	return &id->cm;
}
EXPORT_SYMBOL(iw_create_cm_id);

/**
 * iw_destroy_cm_id - end an id, and whatever it is doing
 * @cm_id: the id
 *
 * Unanswered requests are rejected, and a connection that is not yet closing
 * is reset.  Waits for the id's running callback, and on an adapter for the result
 * of a connect or accept that is under way.
 *
 * Context: Process, but not the id's own callback.
 */
void iw_destroy_cm_id(struct iw_cm_id *cm_id)
{
	iwcm_id_destroy(to_iwcm_id(cm_id));
}
EXPORT_SYMBOL(iw_destroy_cm_id);

/**
 * iw_cm_listen - listen on the id's local address
 * @cm_id: an unused id
 * @backlog: how many requests may wait for the callback; 0 for the default
 *
 * Context: Process.
 * Return: 0, -EINVAL if the id has been used, -ENOMEM, -EINTR if the task was
 * killed, or the provider's error.
 */
int iw_cm_listen(struct iw_cm_id *cm_id, int backlog)
{
	const struct iwcm_args args = {
		.backlog = backlog > 0 ? backlog : READ_ONCE(iwcm_default_backlog),
	};

	return iwcm_step_may_sleep(to_iwcm_id(cm_id), IWCM_IN_LISTEN, &args);
}
EXPORT_SYMBOL(iw_cm_listen);

/**
 * iw_cm_connect - connect from the id's local address to its remote one
 * @cm_id: an unused id
 * @iw_param: the QP, the read depths and the private data
 *
 * After success exactly one IW_CM_EVENT_CONNECT_REPLY follows.  If its status
 * is 0, IW_CM_EVENT_CLOSE follows when the connection ends.
 *
 * Context: Process.  Some providers wait here for the TCP handshake.
 * Return: 0, -EINVAL if the id has been used or there is no such QP, -ENOMEM,
 * -EINTR if the task was killed, -ETIMEDOUT, -ECONNABORTED if another thread
 * ended it, or the provider's error.  No event follows an error.
 */
int iw_cm_connect(struct iw_cm_id *cm_id, struct iw_cm_conn_param *iw_param)
{
	return iwcm_step_may_sleep(to_iwcm_id(cm_id), IWCM_IN_CONNECT,
				   &(struct iwcm_args){ .param = iw_param });
}
EXPORT_SYMBOL(iw_cm_connect);

/**
 * iw_cm_accept - accept a request
 * @cm_id: the id that came with the request
 * @iw_param: the QP, the read depths and the private data
 *
 * After success IW_CM_EVENT_ESTABLISHED follows, unless the connection ends
 * first, and IW_CM_EVENT_CLOSE follows when it does.
 *
 * Context: Process.
 * Return: 0; -EINVAL if there is no unanswered request or no such QP; or the
 * provider's error, after which the request is gone.
 */
int iw_cm_accept(struct iw_cm_id *cm_id, struct iw_cm_conn_param *iw_param)
{
	return iwcm_step_may_sleep(to_iwcm_id(cm_id), IWCM_IN_ACCEPT,
				   &(struct iwcm_args){ .param = iw_param });
}
EXPORT_SYMBOL(iw_cm_accept);

/**
 * iw_cm_reject - reject a request; no event follows
 * @cm_id: the id that came with the request
 * @private_data: for the peer; may be NULL
 * @private_data_len: its length
 *
 * Context: Process.
 * Return: 0, -EINVAL if there is no unanswered request, or the provider's error.
 */
int iw_cm_reject(struct iw_cm_id *cm_id, const void *private_data,
		 u8 private_data_len)
{
	struct iw_cm_conn_param param = {
		.private_data = private_data,
		.private_data_len = private_data_len,
	};

	return iwcm_step_may_sleep(to_iwcm_id(cm_id), IWCM_IN_REJECT,
				   &(struct iwcm_args){ .param = &param });
}
EXPORT_SYMBOL(iw_cm_reject);

/**
 * iw_cm_disconnect - close the connection, if there is one
 * @cm_id: the id
 * @abrupt: non-zero for a reset, 0 for an orderly close
 *
 * On siw a connection that is still being set up is reset, and its one remaining
 * event has the status -ECONNABORTED.  On an adapter the call waits for the setup.
 *
 * Context: Process.
 * Return: 0, or -EINVAL for a listener.
 */
int iw_cm_disconnect(struct iw_cm_id *cm_id, int abrupt)
{
	return iwcm_step_may_sleep(to_iwcm_id(cm_id),
				   abrupt ? IWCM_IN_ABORT : IWCM_IN_DISCONNECT,
				   &(struct iwcm_args){});
}
EXPORT_SYMBOL(iw_cm_disconnect);

/**
 * iw_cm_init_qp_attr - get the attributes for a move of the QP
 * @cm_id: the id
 * @qp_attr: its qp_state names the move; the rest is filled in
 * @qp_attr_mask: set to the attributes that count
 *
 * Context: Any.
 * Return: 0, or -EINVAL for a listener or a state other than INIT, RTR and RTS.
 */
int iw_cm_init_qp_attr(struct iw_cm_id *cm_id, struct ib_qp_attr *qp_attr,
		       int *qp_attr_mask)
{
	struct iwcm_id *id = to_iwcm_id(cm_id);

	guard(spinlock_irqsave)(&id->lock);
	if (id->state == IWCM_LISTENING)
		return -EINVAL;

	if (qp_attr->qp_state == IB_QPS_RTS) {
		/* The provider makes this move itself, when MPA has finished. */
		*qp_attr_mask = 0;
		return 0;
	}
	if (qp_attr->qp_state != IB_QPS_INIT && qp_attr->qp_state != IB_QPS_RTR)
		return -EINVAL;
	qp_attr->qp_access_flags = IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE;
	*qp_attr_mask = IB_QP_STATE | IB_QP_ACCESS_FLAGS;
	return 0;
}
EXPORT_SYMBOL(iw_cm_init_qp_attr);

/**
 * iwcm_reject_msg - describe the status of a failed reply
 * @reason: the status, a negative errno
 *
 * Return: a constant string, never NULL.
 */
const char *__attribute_const__ iwcm_reject_msg(int reason)
{
	switch (reason) {
	case -ECONNREFUSED:
		return "refused by remote application";
	case -ECONNRESET:
		return "reset by remote host";
	case -ETIMEDOUT:
		return "setup timeout";
	default:
		return "unrecognized reason";
	}
}
EXPORT_SYMBOL(iwcm_reject_msg);

void iw_cm_set_connect_timeout(struct iw_cm_id *cm_id, u32 ms)
{
	struct iwcm_id *id = to_iwcm_id(cm_id);

	guard(spinlock_irqsave)(&id->lock);
	id->timeout_ms = ms;
}
EXPORT_SYMBOL_GPL(iw_cm_set_connect_timeout);

void iw_cm_interrupt_connect(struct iw_cm_id *cm_id)
{
	struct iwcm_id *id = to_iwcm_id(cm_id);

	guard(spinlock_irqsave)(&id->lock);
	iwcm_interrupt_connect(id, -ECONNABORTED);
}
EXPORT_SYMBOL_GPL(iw_cm_interrupt_connect);

void iw_cm_get_progress(struct iw_cm_id *cm_id, struct rdma_progress *progress,
			struct rdma_trail *trail)
{
	struct iwcm_id *id = to_iwcm_id(cm_id);
	unsigned long until;

	guard(spinlock_irqsave)(&id->lock);
	until = jiffies;
	if (!iwcm_holds[id->state].timer || time_after(until, id->deadline))
		until = id->deadline;

	*progress = (struct rdma_progress){
		.state		= iwcm_state_names[id->state],
		.established	= id->state == IWCM_ESTABLISHED,
		/* TCP's retries are the provider's, and hidden from us. */
		.tries		= id->started ? 1 : 0,
		.waited_ms	= jiffies_to_msecs(until - id->started),
		.left_ms	= jiffies_to_msecs(id->deadline - until),
	};
	if (trail)
		*trail = id->trail;
}
EXPORT_SYMBOL_GPL(iw_cm_get_progress);
