// SPDX-License-Identifier: GPL-2.0-only
/*
 * The first leg of a request's way, on the port's receive worker.  A REQ or SIDR REQ
 * is a repeat, is refused, or gets a new id and goes on to backlog.c.
 */
#include "path.h"

#include <rdma/ib_cache.h>

static enum ib_qp_type cm_req_qp_type(const struct cm_msg *req)
{
	if (req->transport == CM_TRANSPORT_RC)
		return IB_QPT_RC;
	if (req->transport == CM_TRANSPORT_UC)
		return IB_QPT_UC;
	if (req->transport == CM_TRANSPORT_EXTENDED && req->extended_transport == CM_EXTENDED_XRC)
		return IB_QPT_XRC_TGT;
	return IB_QPT_MAX;
}

/* A SIDR REQ has no GUID, so its sender is known by address: @rx->back must be ready. */
static struct cm_key cm_request_key(struct cm_rx *rx)
{
	const union ib_gid *gid = &rx->back.ah.grh.dgid;
	u64 address;

	if (rx->msg.kind == CM_REQ)
		return (struct cm_key){ rx->msg.guid, rx->msg.local_id, CM_SPACE_ID };
	address = be64_to_cpu(gid->global.subnet_prefix ^ gid->global.interface_id);
	return (struct cm_key){ address ^ rdma_ah_get_dlid(&rx->back.ah), rx->msg.local_id,
				CM_SPACE_SIDR };
}

/*
 * Whether @msg is about the connection that @old had, which has ended.  A request
 * that has been answered may be made again word for word, and deserve another
 * answer, so only a query gets the old one.
 */
static bool cm_belongs_to_ended(struct cm_id *old, const struct cm_msg *msg)
{
	if (!cm_is_request(msg->kind))
		return false;
	if (cm_is_query(msg))
		return cm_query_is_about(old, msg);
	return cm_traits[old->state].timer != CM_TIMER_REMEMBER &&
	       old->pub.service_id == cpu_to_be64(msg->service_id) &&
	       old->qp.remote_qpn == msg->qpn && old->qp.sq_psn == msg->psn;
}

/* A peer may use a number again once its connection has ended.  If so, @old lets it go. */
bool cm_yields_to(struct cm_id *old, const struct cm_msg *msg)
{
	const struct cm_traits *traits;

	guard(spinlock_irqsave)(&old->lock);
	traits = &cm_traits[old->state];
	if (!traits->orphan && traits->timer != CM_TIMER_TIMEWAIT &&
	    traits->timer != CM_TIMER_REMEMBER)
		return false;
	if (cm_belongs_to_ended(old, msg))
		return false;
	cm_index_release(old, CM_KEY_ID);
	return true;
}

static bool cm_request_is_repeat(struct cm_rx *rx)
{
	struct cm_key key = cm_request_key(rx);
	struct cm_id *old = cm_index_find(&key);
	bool repeat;

	if (!old)
		return false;
	repeat = !cm_yields_to(old, &rx->msg);
	if (repeat)
		cm_rx_step(old, rx);
	cm_id_put(old);
	return repeat;
}

static void cm_refuse(struct cm_rx *rx, enum rdma_reason reason, enum ib_cm_rej_reason code)
{
	struct cm_msg answer;
	union ib_gid gid;

	if (rx->msg.kind == CM_SIDR_REQ) {
		cm_answer_init(&answer, CM_SIDR_REP, &rx->msg);
		answer.code = IB_SIDR_UNSUPPORTED;
	} else {
		cm_answer_init(&answer, CM_REJ, &rx->msg);
		answer.code = code;
	}
	/* Suggest a GID that we do have. */
	if (reason == RDMA_REASON_IB_BAD_PATH &&
	    !rdma_query_gid(rx->port->dev->ib, rx->port->num, 0, &gid)) {
		answer.info = &gid;
		answer.info_len = sizeof(gid);
	}
	cm_rx_set_answer(rx, &answer);
	if (!cm_is_query(&rx->msg))
		cm_report_refusal(rx, reason, answer.code);
}

/* False if the REQ has been refused. */
static bool cm_req_find_paths(struct cm_rx *rx, struct cm_av *av, struct cm_av **alt_av)
{
	struct cm_device *dev = rx->port->dev;

	if (cm_req_qp_type(&rx->msg) == IB_QPT_MAX) {
		cm_refuse(rx, RDMA_REASON_IB_BAD_REQUEST, IB_CM_REJ_INVALID_TRANSPORT_TYPE);
		return false;
	}
	if (ib_mtu_enum_to_int(rx->msg.mtu) < 0) {
		cm_refuse(rx, RDMA_REASON_IB_BAD_REQUEST, IB_CM_REJ_INVALID_MTU);
		return false;
	}

	cm_paths_from_req(rx);
	if (cm_av_from_path(av, dev, &rx->path, rx->back.ah.grh.sgid_attr)) {
		cm_refuse(rx, RDMA_REASON_IB_BAD_PATH, IB_CM_REJ_INVALID_GID);
		return false;
	}
	av->data_dlid = cm_req_data_dlid(rx);
	cm_path_show_port_gid(rx->port, &rx->path);
	if (!rx->has_alt_path)
		return true;

	if (cm_av_alloc(alt_av, dev, &rx->alt_path)) {
		cm_refuse(rx, RDMA_REASON_IB_BAD_PATH, IB_CM_REJ_INVALID_ALT_GID);
		return false;
	}
	cm_path_show_port_gid(rx->port, &rx->alt_path);
	return true;
}

static int cm_take_req(struct cm_id *id, struct cm_rx *rx)
{
	const struct cm_msg *req = &rx->msg;

	/* One of ours asks for brisk repeats, which we make anyway, not for less patience. */
	id->try_ms = cm_iba_to_ms(req->local_timeout == CM_BRISK_TIMEOUT ?
				  max(req->local_timeout, req->remote_timeout) :
				  req->local_timeout);
	id->max_copies = req->max_retries + 1;
	id->dgid = rx->path.dgid;
	id->qp = (struct cm_qp){
		.type = cm_req_qp_type(req),
		.remote_qpn = req->qpn,
		.sq_psn = req->psn,
		.pkey = req->pkey,
		.mtu = req->mtu,
		.responder_resources = req->initiator_depth,
		.initiator_depth = req->responder_resources,
		.retry_count = req->retry_count,
		.rnr_retry_count = req->rnr_retry_count,
	};
	return cm_rx_claim_keys(id, rx, req->qpn);
}

/* Move the new @id out of IDLE.  It now absorbs repeats, and hears of a withdrawal. */
static int cm_child_start(struct cm_id *id, struct cm_rx *rx, struct cm_peer *peer)
{
	struct cm_step step = { .rx = rx };
	struct cm_key key;
	int err;

	guard(spinlock_irqsave)(&id->lock);
	id->passive = true;
	id->peer = peer;
	id->tid = rx->msg.tid;
	id->pub.remote_id = cpu_to_be32(rx->msg.local_id);
	id->pub.service_id = cpu_to_be64(rx->msg.service_id);
	if (rx->msg.kind == CM_REQ) {
		step.input = CM_IN_REQ;
		err = cm_take_req(id, rx);
	} else {
		step.input = CM_IN_SIDR_REQ;
		key = cm_request_key(rx);
		err = cm_index_claim(id, &key);
	}
	if (err)
		return err;
	cm_peer_heard(peer);
	return cm_step(id, &step);
}

/* Until it has a peer, a new id takes part in nothing, so it needs no lock. */
static int cm_child_prepare(struct cm_id *id, struct cm_rx *rx)
{
	struct cm_peer *peer;

	/* The device is going. */
	if (id->dev != rx->port->dev)
		return -ENODEV;

	id->kept = kmalloc(sizeof(*id->kept), GFP_KERNEL);
	if (!id->kept)
		return -ENOMEM;

	rdma_mailbox_pause(&id->mailbox);
	if (ib_get_cached_pkey(id->dev->ib, rx->port->num, rx->mad->wc->pkey_index, &rx->bth_pkey))
		rx->bth_pkey = 0;
	if (rx->msg.kind == CM_SIDR_REQ) {
		id->av = rx->back;
		rdma_copy_ah_attr(&id->av.ah, &rx->back.ah);
	} else if (!cm_req_find_paths(rx, &id->av, &id->alt_av)) {
		return -ECONNREFUSED;
	}
	peer = cm_peer_get(&id->av, rx->msg.service_id, id->owner.uid, GFP_KERNEL);
	return peer ? cm_child_start(id, rx, peer) : -ENOMEM;
}

static void cm_request_admit(struct cm_id *listener, struct cm_rx *rx)
{
	struct cm_id *child = cm_id_create(rx->port->dev->ib, NULL, NULL);
	int err = IS_ERR(child) ? PTR_ERR(child) : cm_child_prepare(child, rx);

	if (!err) {
		rx->child = child;
		cm_backlog_add(listener, rx);
		return;
	}

	if (!IS_ERR(child))
		cm_id_destroy(child, 0);
	if (err == -ESTALE)
		cm_rx_evict(rx, rx->msg.qpn);
	else if (err == -EEXIST)
		cm_count(rx->port, CM_RX_DUPLICATES, rx->msg.kind);
	else if (err == -ENODEV)
		cm_report_refusal(rx, RDMA_REASON_DEVICE_REMOVED, err);
	else if (err == -ENOMEM)
		cm_report_refusal(rx, RDMA_REASON_NO_MEMORY, err);
	cm_rx_send_answer(rx);
}

void cm_rx_request(struct cm_rx *rx)
{
	struct cm_id *listener;

	if (!cm_rx_route_back(rx, cm_rx_request) || cm_request_is_repeat(rx))
		return;

	listener = cm_listener_find(rx->port->dev->ib, rx->msg.service_id);
	if (!listener) {
		cm_refuse(rx, RDMA_REASON_NO_LISTENER, IB_CM_REJ_INVALID_SERVICE_ID);
		cm_rx_send_answer(rx);
		return;
	}
	if (cm_backlog_is_full(listener))
		cm_report_refusal(rx, RDMA_REASON_BACKLOG_FULL, -ENOBUFS);
	else
		cm_request_admit(listener, rx);
	cm_id_put(listener);
}
