// SPDX-License-Identifier: GPL-2.0-only
/* Connections on iWARP, over iw_cm. */
#include "listen.h"
#include "net.h"
#include "port.h"
#include "qp.h"
#include "report.h"
#include "select.h"
#include "transport.h"

#include <rdma/iw_cm_ext.h>

struct cma_iw_request {
	struct iw_cm_id *lower;
	const struct iw_cm_event *cm_event;
};

static const struct sockaddr *cma_iw_address(const struct sockaddr_storage *address)
{
	return (const struct sockaddr *)address;
}

static void cma_iw_read_terms(const struct iw_cm_event *cm_event, struct rdma_conn_param *conn)
{
	conn->private_data = cm_event->private_data;
	conn->private_data_len = cm_event->private_data_len;
	conn->initiator_depth = cm_event->ird;
	conn->responder_resources = cm_event->ord;
}

static int cma_iw_establish(struct cma_id *id, struct rdma_cm_event *event)
{
	int verdict = cma_event_step(id, event, RDMA_CM_EVENT_ESTABLISHED, CMA_ESTABLISH);

	cma_keepalive_update(id);
	return verdict;
}

static int cma_iw_translate_reply(struct cma_id *id, const struct iw_cm_event *cm_event,
				  struct rdma_cm_event *event)
{
	switch (cm_event->status) {
	case 0:
		/* The provider has the last word on the addresses. */
		cma_port_set_address(id, cma_src(id), cma_iw_address(&cm_event->local_addr));
		cma_port_set_address(id, cma_dst(id), cma_iw_address(&cm_event->remote_addr));
		return cma_iw_establish(id, event);
	case -ECONNREFUSED:
	case -ECONNRESET:
		return cma_event_end(id, event, RDMA_CM_EVENT_REJECTED, cm_event->status,
				     RDMA_REASON_REJECTED_BY_PEER);
	case -ETIMEDOUT:
		return cma_event_end(id, event, RDMA_CM_EVENT_UNREACHABLE, cm_event->status,
				     RDMA_REASON_PEER_SILENT);
	default:
		return cma_event_end(id, event, RDMA_CM_EVENT_CONNECT_ERROR, cm_event->status,
				     RDMA_REASON_CONNECT_FAILED);
	}
}

static int cma_iw_translate(struct cma_id *id, const void *arg, struct rdma_cm_event *event)
{
	const struct iw_cm_event *cm_event = arg;
	int status;

	cma_iw_read_terms(cm_event, &event->param.conn);
	switch (cm_event->event) {
	case IW_CM_EVENT_CONNECT_REPLY:
		return cma_iw_translate_reply(id, cm_event, event);
	case IW_CM_EVENT_ESTABLISHED:
		/* qedr tells of a failed accept in this way, and then closes. */
		event->status = cm_event->status;
		return cma_iw_establish(id, event);
	case IW_CM_EVENT_CLOSE:
		status = cma_keepalive_stream_error(id) ?: cm_event->status;
		if (status)
			return cma_event_end(id, event, RDMA_CM_EVENT_DISCONNECTED, status,
					     status == -ETIMEDOUT ? RDMA_REASON_PEER_SILENT :
								    RDMA_REASON_CONNECTION_LOST);
		return cma_event_close(id, event);
	default:
		return CMA_SUPPRESS;
	}
}

static int cma_iw_callback(struct iw_cm_id *lower, struct iw_cm_event *cm_event)
{
	return cma_event_from_lower(lower->context, cma_iw_translate, cm_event);
}

static int cma_iw_translate_request(struct cma_id *id, const void *arg,
				    struct rdma_cm_event *event)
{
	const struct cma_iw_request *request = arg;
	struct iw_cm_id *lower = request->lower;
	int ret;

	id->pub.ps = RDMA_PS_TCP;
	cma_addr_copy(cma_src(id), cma_iw_address(&request->cm_event->local_addr));
	cma_addr_copy(cma_dst(id), cma_iw_address(&request->cm_event->remote_addr));
	ret = rdma_translate_ip(&cma_src(id)->sa, cma_link(id));
	if (ret)
		return cma_report_failure(id, RDMA_REASON_ADDRESS_NOT_LOCAL, ret, NULL);
	ret = cma_select_for_request(id, lower->device, 0, NULL);
	if (ret)
		return ret;

	lower->context = id;
	lower->cm_handler = cma_iw_callback;
	cma_id_set_lower(id, lower);
	cma_iw_read_terms(request->cm_event, &event->param.conn);
	if (rdma_is_probe(&event->param.conn))
		id->reporting = RDMA_REPORT_NOTHING;
	return cma_event_request(id, event);
}

/* @lower is new, and has its listener's context, whose destruction waits for us. */
static int cma_iw_listener_callback(struct iw_cm_id *lower, struct iw_cm_event *cm_event)
{
	struct cma_iw_request request = { .lower = lower, .cm_event = cm_event };
	struct cma_id *listener = lower->context;
	struct rdma_flight caller = {
		.layer		= &cma_layer,
		.net		= cma_id_net(listener),
		.local		= cma_iw_address(&cm_event->local_addr),
		.peer		= cma_iw_address(&cm_event->remote_addr),
		.device		= lower->device->name,
		.stage		= cma_state_names[CMA_REQUESTED],
		.passive	= true,
	};
	int ret;

	if (cm_event->event != IW_CM_EVENT_CONNECT_REQUEST)
		return 0;
	listener = listener->wildcard ?: listener;
	cma_handler_lock(listener);
	ret = cma_listen_offer(listener, IB_QPT_RC, cma_iw_translate_request, &request, &caller);
	mutex_unlock(&listener->handler_mutex);
	return ret;
}

static int cma_iw_open(struct cma_id *id, iw_cm_handler handler)
{
	struct iw_cm_id *lower = iw_create_cm_id(id->pub.device, handler, id);
	int tos = READ_ONCE(id->tos);

	if (IS_ERR(lower))
		return PTR_ERR(lower);
	lower->local_addr = id->pub.route.addr.src_addr;
	lower->tos_set = tos != CMA_UNSET;
	lower->tos = max(tos, 0);
	cma_id_set_lower(id, lower);
	return 0;
}

static int cma_iw_listen(struct cma_id *id)
{
	struct iw_cm_id *lower;
	int ret;

	ret = cma_iw_open(id, cma_iw_listener_callback);
	if (ret)
		return ret;
	lower = id->lower;
	lower->afonly = id->afonly;
	return iw_cm_listen(lower, id->backlog);
}

static struct iw_cm_conn_param cma_iw_terms(struct cma_id *id,
					    const struct rdma_conn_param *param)
{
	return (struct iw_cm_conn_param){
		.private_data	  = param->private_data,
		.private_data_len = param->private_data_len,
		.ord		  = param->initiator_depth,
		.ird		  = param->responder_resources,
		.qpn		  = id->abi.qp_num,
	};
}

static int cma_iw_connect(struct cma_id *id, const struct rdma_conn_param *param)
{
	struct iw_cm_conn_param terms = cma_iw_terms(id, param);
	struct iw_cm_id *lower;
	int ret;

	ret = cma_iw_open(id, cma_iw_callback);
	if (ret)
		return ret;
	lower = id->lower;
	lower->remote_addr = id->pub.route.addr.dst_addr;
	iw_cm_set_connect_timeout(lower, cma_connect_timeout(id));
	return cma_qp_ready_to_receive(id, param) ?: iw_cm_connect(lower, &terms);
}

static void cma_iw_interrupt(struct cma_id *id)
{
	iw_cm_interrupt_connect(id->lower);
}

static int cma_iw_accept(struct cma_id *id, const struct rdma_conn_param *param)
{
	struct iw_cm_conn_param terms;

	if (!param)
		return -EINVAL;
	terms = cma_iw_terms(id, param);
	return cma_qp_ready_to_receive(id, param) ?: iw_cm_accept(id->lower, &terms);
}

static int cma_iw_reject(struct cma_id *id, const void *data, u8 length, u8 reason)
{
	return iw_cm_reject(id->lower, data, length);
}

static int cma_iw_disconnect(struct cma_id *id)
{
	return iw_cm_disconnect(id->lower, false);
}

static int cma_iw_init_qp_attr(struct cma_id *id, struct ib_qp_attr *attr, int *mask)
{
	int ret = 0;

	if (id->lower) {
		ret = iw_cm_init_qp_attr(id->lower, attr, mask);
	} else {
		attr->qp_access_flags = 0;
		*mask = IB_QP_STATE | IB_QP_ACCESS_FLAGS;
	}
	attr->port_num = id->pub.port_num;
	*mask |= IB_QP_PORT;
	return ret;
}

static void cma_iw_get_progress(struct cma_id *id, struct rdma_progress *progress,
				struct rdma_trail *trail)
{
	iw_cm_get_progress(id->lower, progress, trail);
}

static void cma_iw_destroy(void *lower)
{
	iw_destroy_cm_id(lower);
}

static const char *cma_iw_reject_msg(int status)
{
	return iwcm_reject_msg(status);
}

const struct cma_transport cma_iw_transport = {
	.listen		 = cma_iw_listen,
	.connect	 = cma_iw_connect,
	.interrupt	 = cma_iw_interrupt,
	.accept		 = cma_iw_accept,
	.reject		 = cma_iw_reject,
	.disconnect	 = cma_iw_disconnect,
	.init_qp_attr	 = cma_iw_init_qp_attr,
	.get_progress	 = cma_iw_get_progress,
	.destroy	 = cma_iw_destroy,
	.reject_msg	 = cma_iw_reject_msg,
	.consumer_reject = -ECONNREFUSED,
};

/**
 * rdma_iw_cm_id - the iw_cm id under an id
 * @cm_id: the id
 *
 * Return: the lower id, or NULL if there is none or the device is not iWARP.
 */
struct iw_cm_id *rdma_iw_cm_id(struct rdma_cm_id *cm_id)
{
	struct cma_id *id = to_cma_id(cm_id);

	return id->transport == &cma_iw_transport ? READ_ONCE(id->lower) : NULL;
}
EXPORT_SYMBOL(rdma_iw_cm_id);
