// SPDX-License-Identifier: GPL-2.0-only
/*
 * Datagram ids on InfiniBand and RoCE.  There is no connection: "connecting"
 * asks the peer for its QP number and Q_Key, and one reply ends the exchange.
 */
#include "ib.h"
#include "qp.h"
#include "report.h"
#include "request.h"
#include "transport.h"

/* The same time as CMA_IB_RESPONSE_TIMEOUT stands for. */
#define CMA_SIDR_TIMEOUT_MS BIT(CMA_IB_RESPONSE_TIMEOUT - 8)

static int cma_sidr_translate_reply(struct cma_id *id, const struct ib_cm_event *cm_event,
				    struct rdma_cm_event *event)
{
	const struct ib_cm_sidr_rep_event_param *rep = &cm_event->param.sidr_rep_rcvd;
	struct rdma_ud_param *ud = &event->param.ud;
	int ret;

	ud->private_data = cm_event->private_data;
	ud->private_data_len = IB_CM_SIDR_REP_PRIVATE_DATA_SIZE;
	if (rep->status != IB_SIDR_SUCCESS)
		return cma_event_end(id, event, RDMA_CM_EVENT_UNREACHABLE, rep->status,
				     rep->status == IB_SIDR_UNSUPPORTED ?
				     RDMA_REASON_NO_LISTENER : RDMA_REASON_REJECTED_BY_PEER);

	ret = cma_qp_agree_qkey(id, rep->qkey) ?:
	      ib_init_ah_attr_from_path(id->pub.device, id->pub.port_num,
					id->pub.route.path_rec, &ud->ah_attr, rep->sgid_attr);
	if (ret)
		return cma_event_end(id, event, RDMA_CM_EVENT_ADDR_ERROR, ret,
				     RDMA_REASON_CONNECT_FAILED);
	ud->qp_num = rep->qpn;
	ud->qkey = rep->qkey;
	ret = cma_event_step(id, event, RDMA_CM_EVENT_ESTABLISHED, CMA_ESTABLISH);
	if (ret != CMA_DELIVER)
		rdma_destroy_ah_attr(&ud->ah_attr);
	return ret;
}

static int cma_sidr_translate(struct cma_id *id, const void *arg, struct rdma_cm_event *event)
{
	const struct ib_cm_event *cm_event = arg;

	switch (cm_event->event) {
	case IB_CM_SIDR_REP_RECEIVED:
		return cma_sidr_translate_reply(id, cm_event, event);
	case IB_CM_SIDR_REQ_ERROR:
		return cma_event_end(id, event, RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT,
				     RDMA_REASON_PEER_SILENT);
	default:
		return CMA_SUPPRESS;
	}
}

static int cma_sidr_callback(struct ib_cm_id *lower, const struct ib_cm_event *cm_event)
{
	return cma_event_from_lower(lower->context, cma_sidr_translate, cm_event);
}

static int cma_sidr_translate_request(struct cma_id *id, const void *arg,
				      struct rdma_cm_event *event)
{
	const struct cma_request *request = arg;
	struct rdma_ud_param *ud = &event->param.ud;
	int ret;

	ret = cma_request_place(id, request, &ud->private_data, &ud->private_data_len);
	if (ret)
		return ret;
	cma_ib_adopt(id, request->lower, cma_sidr_callback);
	return cma_event_request(id, event);
}

int cma_sidr_request(struct ib_cm_id *lower, const struct ib_cm_event *cm_event)
{
	const struct ib_cm_sidr_req_event_param *req = &cm_event->param.sidr_req_rcvd;
	struct cma_request request = {
		.lower		= lower,
		.event		= cm_event,
		.service_id	= req->service_id,
		.port		= req->port,
		.pkey		= req->pkey,
		.qp_type	= IB_QPT_UD,
		.arrived_on	= req->sgid_attr,
		.data_size	= IB_CM_SIDR_REQ_PRIVATE_DATA_SIZE,
	};

	return cma_request_dispatch(&request, cma_sidr_translate_request);
}

static int cma_sidr_connect(struct cma_id *id, const struct rdma_conn_param *param)
{
	u8 data[IB_CM_SIDR_REQ_PRIVATE_DATA_SIZE];
	struct ib_cm_sidr_req_param req = {
		.service_id	= rdma_get_service_id(&id->pub, &cma_dst(id)->sa),
		.sgid_attr	= cma_link(id)->sgid_attr,
		.path		= id->pub.route.path_rec,
		.private_data	= data,
		.max_cm_retries	= CMA_IB_RETRIES,
		.timeout_ms	= CMA_SIDR_TIMEOUT_MS,
	};
	int length = cma_request_pack(id, param, data, sizeof(data));

	if (length < 0)
		return length;
	req.private_data_len = length;
	return cma_ib_open(id, cma_sidr_callback) ?: ib_send_cm_sidr_req(id->lower, &req);
}

static int cma_sidr_accept(struct cma_id *id, const struct rdma_conn_param *param)
{
	struct ib_cm_sidr_rep_param rep = {
		.status	= IB_SIDR_SUCCESS,
		.qp_num	= id->abi.qp_num,
		.ece	= id->ece,
	};
	int ret;

	ret = param && param->qkey ? cma_qp_agree_qkey(id, param->qkey) :
				     cma_qp_default_qkey(id);
	if (ret)
		return ret;
	rep.qkey = id->qkey;
	if (param) {
		rep.private_data = param->private_data;
		rep.private_data_len = param->private_data_len;
	}
	ret = ib_send_cm_sidr_rep(id->lower, &rep);
	if (!ret)
		cma_id_step(id, CMA_ESTABLISH);
	return ret;
}

static int cma_sidr_reject(struct cma_id *id, const void *data, u8 length, u8 reason)
{
	struct ib_cm_sidr_rep_param rep = {
		.status		  = IB_SIDR_REJECT,
		.private_data	  = data,
		.private_data_len = length,
	};

	return ib_send_cm_sidr_rep(id->lower, &rep);
}

static int cma_sidr_disconnect(struct cma_id *id)
{
	return cma_qp_fail(id) ?: -ENOTCONN;
}

static int cma_sidr_init_qp_attr(struct cma_id *id, struct ib_qp_attr *attr, int *mask)
{
	int ret = cma_ib_port_attr(id, attr, mask) ?: cma_qp_default_qkey(id);

	attr->qkey = id->qkey;
	*mask |= IB_QP_QKEY;
	return ret;
}

const struct cma_transport cma_sidr_transport = {
	.listen		 = cma_ib_listen,
	.connect	 = cma_sidr_connect,
	.accept		 = cma_sidr_accept,
	.reject		 = cma_sidr_reject,
	.disconnect	 = cma_sidr_disconnect,
	.init_qp_attr	 = cma_sidr_init_qp_attr,
	.get_progress	 = cma_ib_get_progress,
	.destroy	 = cma_ib_destroy,
	.reject_msg	 = cma_ib_reject_msg,
	.consumer_reject = IB_CM_REJ_CONSUMER_DEFINED,
};
