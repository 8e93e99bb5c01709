// SPDX-License-Identifier: GPL-2.0-only
/* Connections on InfiniBand and RoCE, over ib_cm. */
#include "ib.h"
#include "net.h"
#include "qp.h"
#include "report.h"
#include "request.h"
#include "transport.h"

#include <rdma/ib_cache.h>
#include <rdma/ib_cm_ext.h>
#include <compat/cm.h>

/* A QP's retry counts are three bits. */
#define CMA_IB_MAX_QP_RETRIES 7

/* Make @lower the lower id of @id, with its events going to @handler. */
void cma_ib_adopt(struct cma_id *id, struct ib_cm_id *lower, ib_cm_handler handler)
{
	lower->context = id;
	lower->cm_handler = handler;
	ib_cm_set_flags(lower, IB_CM_ID_REPORTED);
	ib_cm_set_owner(lower, &id->owner);
	cma_id_set_lower(id, lower);
}

/* Give @id a lower id that is about to send a request. */
int cma_ib_open(struct cma_id *id, ib_cm_handler handler)
{
	struct ib_cm_id *lower = ib_create_cm_id(id->pub.device, handler, id);

	if (IS_ERR(lower))
		return PTR_ERR(lower);
	ib_cm_set_connect_timeout(lower, cma_connect_timeout(id));
	cma_ib_adopt(id, lower, handler);
	return 0;
}

static int cma_ib_reject(struct cma_id *id, const void *data, u8 length, u8 reason)
{
	return ib_send_cm_rej(id->lower, reason, NULL, 0, data, length);
}

/* The active side's last step. */
static int cma_ib_confirm(struct cma_id *id)
{
	int ret = cma_qp_ready_to_receive(id, NULL) ?: cma_qp_ready_to_send(id, NULL) ?:
		  ib_send_cm_rtu(id->lower, NULL, 0);

	if (!ret)
		cma_id_step(id, CMA_ESTABLISH);
	return ret;
}

static int cma_ib_translate_reply(struct cma_id *id, const struct ib_cm_event *cm_event,
				  struct rdma_cm_event *event)
{
	const struct ib_cm_rep_event_param *rep = &cm_event->param.rep_rcvd;

	if (!cma_id_step(id, CMA_RESPONSE))
		return CMA_SUPPRESS;
	cma_report_connected(id);
	event->ece = rep->ece;
	event->param.conn = (struct rdma_conn_param){
		.private_data		= cm_event->private_data,
		.private_data_len	= IB_CM_REP_PRIVATE_DATA_SIZE,
		.qp_num			= rep->remote_qpn,
		.srq			= rep->srq,
		.initiator_depth	= rep->initiator_depth,
		.responder_resources	= rep->responder_resources,
		.flow_control		= rep->flow_control,
		.rnr_retry_count	= rep->rnr_retry_count,
	};

	ib_prepare_cm_mra(id->lower);
	if (!id->pub.qp) {
		event->event = RDMA_CM_EVENT_CONNECT_RESPONSE;
		return CMA_DELIVER;
	}

	event->status = cma_ib_confirm(id);
	event->event = RDMA_CM_EVENT_ESTABLISHED;
	if (event->status) {
		cma_report_failure(id, RDMA_REASON_CONNECT_FAILED, event->status, NULL);
		cma_qp_fail(id);
		cma_ib_reject(id, NULL, 0, IB_CM_REJ_CONSUMER_DEFINED);
		cma_id_step(id, CMA_FAIL);
		event->event = RDMA_CM_EVENT_CONNECT_ERROR;
	}
	return CMA_DELIVER;
}

static int cma_ib_translate_reject(struct cma_id *id, const struct ib_cm_event *cm_event,
				   struct rdma_cm_event *event)
{
	int reason = cm_event->param.rej_rcvd.reason;
	int verdict;

	verdict = cma_event_end(id, event, RDMA_CM_EVENT_REJECTED, reason,
				reason == IB_CM_REJ_INVALID_SERVICE_ID ?
				RDMA_REASON_NO_LISTENER : RDMA_REASON_REJECTED_BY_PEER);
	if (verdict == CMA_DELIVER) {
		cma_qp_fail(id);
		event->param.conn.private_data = cm_event->private_data;
		event->param.conn.private_data_len = IB_CM_REJ_PRIVATE_DATA_SIZE;
	}
	return verdict;
}

static int cma_ib_translate(struct cma_id *id, const void *arg, struct rdma_cm_event *event)
{
	const struct ib_cm_event *cm_event = arg;

	switch (cm_event->event) {
	case IB_CM_REP_RECEIVED:
		return cma_ib_translate_reply(id, cm_event, event);
	case IB_CM_REJ_RECEIVED:
		return cma_ib_translate_reject(id, cm_event, event);
	case IB_CM_RTU_RECEIVED:
	case IB_CM_USER_ESTABLISHED:
		return cma_event_step(id, event, RDMA_CM_EVENT_ESTABLISHED, CMA_ESTABLISH);
	case IB_CM_REQ_ERROR:
	case IB_CM_REP_ERROR:
		return cma_event_end(id, event, RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT,
				     RDMA_REASON_PEER_SILENT);
	case IB_CM_DREQ_ERROR:
		return cma_event_end(id, event, RDMA_CM_EVENT_DISCONNECTED, -ETIMEDOUT,
				     RDMA_REASON_PEER_SILENT);
	case IB_CM_DREQ_RECEIVED:
	case IB_CM_DREP_RECEIVED:
		return cma_event_close(id, event);
	case IB_CM_MRA_RECEIVED:
		id->peer_thinking = true;
		return CMA_SUPPRESS;
	case IB_CM_TIMEWAIT_EXIT:
		return cma_event_step(id, event, RDMA_CM_EVENT_TIMEWAIT_EXIT, CMA_TIMEWAIT_EXIT);
	default:
		return CMA_SUPPRESS;
	}
}

static int cma_ib_callback(struct ib_cm_id *lower, const struct ib_cm_event *cm_event)
{
	return cma_event_from_lower(lower->context, cma_ib_translate, cm_event);
}

static bool cma_ib_nowait_callback(struct ib_cm_id *lower, const struct ib_cm_event *cm_event,
				   int *result)
{
	return cma_event_try_from_lower(lower->context, cma_ib_translate, cm_event, result);
}

static void cma_ib_allow_nowait(struct cma_id *id, ib_cm_nowait_handler handler)
{
	if (id->prepare)
		ib_cm_set_nowait_handler(id->lower, handler);
}

/* Such a connection comes up, and hangs at its first large transfer. */
static void cma_ib_check_mtu(struct cma_id *id, struct net_device *ndev)
{
	unsigned int mtu = READ_ONCE(ndev->mtu);

	if (rdma_protocol_roce(id->pub.device, id->pub.port_num) &&
	    id->path.mtu > iboe_get_mtu(mtu))
		cma_report_warning(id, RDMA_REASON_PATH_MTU_MISMATCH,
				   "The peer asks for path MTU %d; %s can do %d (%s has MTU %u)",
				   ib_mtu_enum_to_int(id->path.mtu),
				   id->pub.device->name,
				   max(ib_mtu_enum_to_int(iboe_get_mtu(mtu)), 0), ndev->name, mtu);
}

static int cma_ib_translate_request(struct cma_id *id, const void *arg,
				    struct rdma_cm_event *event)
{
	const struct cma_request *request = arg;
	const struct ib_cm_req_event_param *req = &request->event->param.req_rcvd;
	struct rdma_conn_param *conn = &event->param.conn;
	int ret;

	*conn = (struct rdma_conn_param){
		.qp_num			= req->remote_qpn,
		.srq			= req->srq,
		.initiator_depth	= req->initiator_depth,
		.responder_resources	= req->responder_resources,
		.flow_control		= req->flow_control,
		.retry_count		= req->retry_count,
		.rnr_retry_count	= req->rnr_retry_count,
	};
	event->ece = req->ece;
	if (request->probe)
		id->reporting = RDMA_REPORT_NOTHING;
	ret = cma_request_place(id, request, &conn->private_data, &conn->private_data_len);
	if (ret)
		return ret;

	id->path = *req->primary_path;
	if (req->alternate_path) {
		id->both_paths = kmalloc_array(2, sizeof(id->path), GFP_KERNEL);
		if (!id->both_paths)
			return cma_report_failure(id, RDMA_REASON_NO_MEMORY, -ENOMEM, NULL);
		id->both_paths[0] = id->path;
		id->both_paths[1] = *req->alternate_path;
	}
	id->pub.route.path_rec = id->both_paths ?: &id->path;
	id->pub.route.num_pri_alt_paths = req->alternate_path ? 2 : 1;
	rdma_addr_set_dgid(cma_link(id), &id->path.dgid);

	cma_ib_adopt(id, request->lower, cma_ib_callback);
	cma_ib_allow_nowait(id, cma_ib_nowait_callback);
	ret = cma_event_request(id, event);
	if (request->ndev)
		cma_ib_check_mtu(id, request->ndev);
	return ret;
}

/* False if @nowait has kept it from doing anything. */
static bool cma_ib_request(struct ib_cm_id *lower, const struct ib_cm_event *cm_event, bool nowait,
			   int *result)
{
	const struct ib_cm_req_event_param *req = &cm_event->param.req_rcvd;
	struct cma_request request = {
		.lower		= lower,
		.event		= cm_event,
		.service_id	= req->primary_path->service_id,
		.port		= req->port,
		.pkey		= be16_to_cpu(req->primary_path->pkey),
		.qp_type	= req->qp_type,
		.probe		= req->remote_qpn == RDMA_PROBE_QPN,
		.arrived_on	= req->ppath_sgid_attr,
		.path		= req->primary_path,
		.nowait		= nowait,
		.data_size	= IB_CM_REQ_PRIVATE_DATA_SIZE,
	};

	*result = cma_request_dispatch(&request, cma_ib_translate_request);
	if (request.deferred)
		return false;
	/* Only now: a request that is dropped for a full backlog must be repeated. */
	if (!*result && READ_ONCE(lower->state) == IB_CM_REQ_RCVD)
		ib_prepare_cm_mra(lower);
	return true;
}

static int cma_ib_listener_callback(struct ib_cm_id *lower, const struct ib_cm_event *cm_event)
{
	int result;

	if (cm_event->event != IB_CM_REQ_RECEIVED)
		return cma_sidr_request(lower, cm_event);
	cma_ib_request(lower, cm_event, false, &result);
	return result;
}

static bool cma_ib_listener_nowait_callback(struct ib_cm_id *lower,
					    const struct ib_cm_event *cm_event, int *result)
{
	return cm_event->event == IB_CM_REQ_RECEIVED &&
	       cma_ib_request(lower, cm_event, true, result);
}

/* Listeners of every address and namespace share a port's lower id. */
int cma_ib_listen(struct cma_id *id)
{
	struct ib_cm_id *lower;

	lower = ib_cm_insert_listen(id->pub.device, cma_ib_listener_callback,
				    rdma_get_service_id(&id->pub, &cma_src(id)->sa));
	if (IS_ERR(lower))
		return PTR_ERR(lower);
	ib_cm_set_flags(lower, IB_CM_ID_REPORTED | IB_CM_ID_HOLDS);
	cma_id_set_lower(id, lower);
	cma_ib_allow_nowait(id, cma_ib_listener_nowait_callback);
	return 0;
}

static int cma_ib_connect(struct cma_id *id, const struct rdma_conn_param *param)
{
	u8 data[IB_CM_REQ_PRIVATE_DATA_SIZE];
	struct ib_cm_req_param req = {
		.service_id		= rdma_get_service_id(&id->pub, &cma_dst(id)->sa),
		.ppath_sgid_attr	= cma_link(id)->sgid_attr,
		.primary_path		= id->pub.route.path_rec,
		.primary_path_inbound	= id->pub.route.path_rec_inbound,
		.primary_path_outbound	= id->pub.route.path_rec_outbound,
		.private_data		= data,
		.qp_type		= id->pub.qp_type,
		.qp_num			= id->abi.qp_num,
		.srq			= id->srq,
		.starting_psn		= id->psn,
		.ece			= id->ece,
		.initiator_depth	= param->initiator_depth,
		.responder_resources	= param->responder_resources,
		.flow_control		= param->flow_control,
		.retry_count		= min(param->retry_count, CMA_IB_MAX_QP_RETRIES),
		.rnr_retry_count	= min(param->rnr_retry_count, CMA_IB_MAX_QP_RETRIES),
		.max_cm_retries		= CMA_IB_RETRIES,
		.local_cm_response_timeout  = CMA_IB_RESPONSE_TIMEOUT,
		.remote_cm_response_timeout = CMA_IB_RESPONSE_TIMEOUT,
	};
	int length = cma_request_pack(id, param, data, sizeof(data));
	int ret;

	if (length < 0)
		return length;
	req.private_data_len = length;
	ret = cma_ib_open(id, cma_ib_callback);
	if (ret)
		return ret;
	cma_ib_allow_nowait(id, cma_ib_nowait_callback);
	return ib_send_cm_req(id->lower, &req);
}

/* The peer may send as soon as it has our reply, so the QP is made ready first. */
static int cma_ib_reply(struct cma_id *id, const struct rdma_conn_param *param)
{
	struct ib_cm_rep_param rep = {
		.private_data		= param->private_data,
		.private_data_len	= param->private_data_len,
		.qp_num			= id->abi.qp_num,
		.srq			= id->srq,
		.starting_psn		= id->psn,
		.ece			= id->ece,
		.initiator_depth	= param->initiator_depth,
		.responder_resources	= param->responder_resources,
		.flow_control		= param->flow_control,
		.rnr_retry_count	= min(param->rnr_retry_count, CMA_IB_MAX_QP_RETRIES),
	};

	return cma_qp_ready_to_receive(id, param) ?: cma_qp_ready_to_send(id, param) ?:
	       ib_send_cm_rep(id->lower, &rep);
}

static int cma_ib_accept(struct cma_id *id, const struct rdma_conn_param *param)
{
	if (id->passive)
		return param ? cma_ib_reply(id, param) : -EINVAL;
	return param ? -EINVAL : cma_ib_confirm(id);
}

static int cma_ib_disconnect(struct cma_id *id)
{
	struct ib_cm_id *lower = id->lower;
	int ret;

	/* The consumer's own account of why it disconnects goes only to the kernel log. */
	if (id->reporting == RDMA_REPORT_ALL && cma_id_state(id) == CMA_ESTABLISHED &&
	    cma_qp_has_failed(id))
		cma_report_failure(id, RDMA_REASON_QP_FAILED, 0, NULL);
	ret = cma_qp_fail(id);
	if (ret)
		return ret;
	/* The peer's request may arrive between the look at the state and our own. */
	if (READ_ONCE(lower->state) != IB_CM_DREQ_RCVD && !ib_send_cm_dreq(lower, NULL, 0))
		return 0;
	return ib_send_cm_drep(lower, NULL, 0) ? -ENOTCONN : 0;
}

static int cma_ib_notify(struct cma_id *id, enum ib_event_type event)
{
	return ib_cm_notify(id->lower, event);
}

/* What a QP can be told before there is a peer. */
int cma_ib_port_attr(struct cma_id *id, struct ib_qp_attr *attr, int *mask)
{
	u16 pkey = 0xffff;

	if (!rdma_cap_eth_ah(id->pub.device, id->pub.port_num))
		pkey = ib_addr_get_pkey(cma_link(id));
	attr->port_num = id->pub.port_num;
	*mask = IB_QP_STATE | IB_QP_PORT | IB_QP_PKEY_INDEX;
	return ib_find_cached_pkey(id->pub.device, id->pub.port_num, pkey, &attr->pkey_index);
}

static int cma_ib_init_qp_attr(struct cma_id *id, struct ib_qp_attr *attr, int *mask)
{
	int ret;

	if (id->lower) {
		ret = ib_cm_init_qp_attr(id->lower, attr, mask);
	} else {
		ret = cma_ib_port_attr(id, attr, mask);
		attr->qp_access_flags = 0;
		*mask |= IB_QP_ACCESS_FLAGS;
	}
	if (attr->qp_state == IB_QPS_RTR)
		attr->rq_psn = id->psn;
	return ret;
}

static void cma_ib_set_keepalive(struct cma_id *id, u32 ms)
{
	ib_cm_set_keepalive(id->lower, ms);
}

static void cma_ib_set_note(struct cma_id *id, enum ib_cm_note note)
{
	ib_cm_set_note(id->lower, note);
}

void cma_ib_get_progress(struct cma_id *id, struct rdma_progress *progress,
			 struct rdma_trail *trail)
{
	ib_cm_get_progress(id->lower, progress, trail);
}

void cma_ib_destroy(void *lower)
{
	ib_destroy_cm_id(lower);
}

const char *cma_ib_reject_msg(int status)
{
	return ibcm_reject_msg(status);
}

const struct cma_transport cma_ib_transport = {
	.listen		 = cma_ib_listen,
	.connect	 = cma_ib_connect,
	.accept		 = cma_ib_accept,
	.reject		 = cma_ib_reject,
	.disconnect	 = cma_ib_disconnect,
	.notify		 = cma_ib_notify,
	.init_qp_attr	 = cma_ib_init_qp_attr,
	.set_keepalive	 = cma_ib_set_keepalive,
	.set_note	 = cma_ib_set_note,
	.get_progress	 = cma_ib_get_progress,
	.destroy	 = cma_ib_destroy,
	.reject_msg	 = cma_ib_reject_msg,
	.consumer_reject = IB_CM_REJ_CONSUMER_DEFINED,
};
