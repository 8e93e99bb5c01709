// SPDX-License-Identifier: GPL-2.0-only
/*
 * The exported sends.  Each turns its parameters into a message and an input.
 *
 * All return -EINVAL, with nothing changed, if the id's state does not allow the
 * call or the private data is too long.  All may be called from the id's
 * callback, and all but the two requests from any context.
 */
#include "path.h"

#define CM_24_BITS	GENMASK(23, 0)
#define CM_MAX_RETRIES	15

static bool cm_set_data(struct cm_msg *msg, const void *data, u8 len)
{
	msg->data = data;
	msg->data_len = data ? len : 0;
	return cm_wire_fits(msg);
}

static int cm_send(struct ib_cm_id *cm_id, enum cm_input input, struct cm_msg *msg,
		   const void *data, u8 len)
{
	if (!cm_set_data(msg, data, len))
		return -EINVAL;
	return cm_step_unlocked(to_cm_id(cm_id), &(struct cm_step){ input, msg });
}

/* What a new request replaces in its id. */
struct cm_attempt {
	struct cm_av av;
	struct cm_av *alt_av;
	union ib_gid dgid;
	struct cm_qp qp;
	__be64 service_id;
	u32 try_ms;
	u8 retries;
};

/* Consumes @attempt's address vectors. */
static int cm_start(struct cm_id *id, struct cm_attempt *attempt, struct cm_step *step)
{
	struct cm_peer *peer = cm_peer_get(&attempt->av, be64_to_cpu(attempt->service_id),
					   id->owner.uid, GFP_KERNEL);
	struct cm_mad *kept = kmalloc(sizeof(*kept), GFP_KERNEL);
	unsigned long flags;
	int err = -ENOMEM;

	if (!peer || !kept)
		goto release;
	if (step->input == CM_IN_SEND_REQ && cm_peer_loses_replies(peer))
		step->msg->local_timeout = min(step->msg->local_timeout, CM_BRISK_TIMEOUT);

	spin_lock_irqsave(&id->lock, flags);
	if (cm_allows(id, step->input)) {
		swap(id->peer, peer);
		swap(id->kept, kept);
		id->kept_kind = CM_NO_MSG;
		swap(id->av, attempt->av);
		swap(id->alt_av, attempt->alt_av);
		id->dgid = attempt->dgid;
		id->note = IB_CM_NOTE_NONE;
		id->peer_note = IB_CM_NOTE_NONE;
		id->qp = attempt->qp;
		id->passive = false;
		id->try_ms = attempt->try_ms;
		id->max_copies = attempt->retries + 1;
		id->pub.service_id = attempt->service_id;
		id->pub.remote_id = 0;
		id->pub.lap_state = IB_CM_LAP_UNINIT;
		id->trail.cause = RDMA_REASON_NONE;
	}
	err = cm_step(id, step);
	cm_id_unlock(id, flags);
release:
	if (peer)
		cm_peer_put(peer);
	kfree(kept);
	cm_av_release(&attempt->av);
	cm_av_free(&attempt->alt_av);
	return err;
}

static bool cm_req_from_param(struct cm_msg *req, const struct ib_cm_req_param *param)
{
	const struct sa_path_rec *path = param->primary_path, *alt = param->alternate_path;

	if (!path || (alt && (alt->pkey != path->pkey || alt->mtu != path->mtu)))
		return false;

	*req = (struct cm_msg){
		.kind = CM_REQ,
		.attr_mod = param->ece.attr_mod,
		.vendor_id = param->ece.vendor_id,
		.qpn = param->qp_num & CM_24_BITS,
		.psn = param->starting_psn & CM_24_BITS,
		.pkey = be16_to_cpu(path->pkey),
		.mtu = path->mtu,
		.initiator_depth = param->initiator_depth,
		.flow_control = param->flow_control,
		.local_timeout = param->local_cm_response_timeout,
		.remote_timeout = param->remote_cm_response_timeout,
		.max_retries = min_t(u8, param->max_cm_retries, CM_MAX_RETRIES),
	};
	if (param->qp_type == IB_QPT_XRC_INI) {
		req->transport = CM_TRANSPORT_EXTENDED;
		req->extended_transport = CM_EXTENDED_XRC;
	} else if (param->qp_type == IB_QPT_RC || param->qp_type == IB_QPT_UC) {
		req->transport = param->qp_type == IB_QPT_RC ? CM_TRANSPORT_RC : CM_TRANSPORT_UC;
		req->responder_resources = param->responder_resources;
		req->retry_count = param->retry_count;
		req->rnr_retry_count = param->rnr_retry_count;
		req->srq = param->srq;
	} else {
		return false;
	}
	return cm_set_data(req, param->private_data, param->private_data_len);
}

static int cm_req_add_paths(struct cm_msg *req, struct cm_attempt *attempt,
			    struct cm_device *dev, const struct ib_cm_req_param *param)
{
	int err;

	err = cm_av_from_path(&attempt->av, dev, param->primary_path, param->ppath_sgid_attr);
	if (err)
		return err;
	cm_path_to_wire(&req->primary, param->primary_path, dev->ack_delay);
	/* Across subnets, the SA may give each direction of the data its own LID. */
	if (param->primary_path_inbound && !req->primary.subnet_local)
		req->primary.local_lid = be16_to_cpu(param->primary_path_inbound->ib.dlid);
	if (param->primary_path_outbound)
		attempt->av.data_dlid = be16_to_cpu(param->primary_path_outbound->ib.dlid);
	if (!param->alternate_path)
		return 0;

	err = cm_av_alloc(&attempt->alt_av, dev, param->alternate_path);
	if (err)
		cm_av_release(&attempt->av);
	else
		cm_path_to_wire(&req->alternate, param->alternate_path, dev->ack_delay);
	return err;
}

/**
 * ib_send_cm_req - ask for a connection
 * @cm_id: an idle id
 * @param: the request
 *
 * The callback gets one of IB_CM_REP_RECEIVED, IB_CM_REJ_RECEIVED and
 * IB_CM_REQ_ERROR, perhaps after IB_CM_MRA_RECEIVED.
 *
 * Context: May sleep.
 * Return: 0, -EINVAL, -ENOMEM, or the error from the path or the first send.
 */
int ib_send_cm_req(struct ib_cm_id *cm_id, struct ib_cm_req_param *param)
{
	struct cm_attempt attempt = { .service_id = param->service_id };
	struct cm_id *id = to_cm_id(cm_id);
	struct cm_msg req;
	int err;

	if (!cm_req_from_param(&req, param))
		return -EINVAL;
	err = cm_req_add_paths(&req, &attempt, id->dev, param);
	if (err)
		return err;

	attempt.try_ms = 2 * cm_iba_to_ms(param->primary_path->packet_life_time) +
			 cm_iba_to_ms(req.remote_timeout);
	attempt.retries = req.max_retries;
	attempt.dgid = param->primary_path->dgid;
	attempt.qp = (struct cm_qp){
		.type = param->qp_type,
		.local_qpn = req.qpn,
		.rq_psn = req.psn,
		.pkey = req.pkey,
		.mtu = req.mtu,
		.responder_resources = param->responder_resources,
		.initiator_depth = param->initiator_depth,
		.retry_count = param->retry_count,
	};
	return cm_start(id, &attempt, &(struct cm_step){ CM_IN_SEND_REQ, &req });
}
EXPORT_SYMBOL(ib_send_cm_req);

/**
 * ib_send_cm_rep - accept a request
 * @cm_id: the id that came with the request
 * @param: the reply
 *
 * Context: Any.
 * Return: 0, -EINVAL, or the send's error; after an error the request stands.
 */
int ib_send_cm_rep(struct ib_cm_id *cm_id, struct ib_cm_rep_param *param)
{
	struct cm_id *id = to_cm_id(cm_id);
	struct cm_msg rep = {
		.kind = CM_REP,
		.attr_mod = param->ece.attr_mod,
		.vendor_id = param->ece.vendor_id,
		.psn = param->starting_psn & CM_24_BITS,
		.responder_resources = param->responder_resources,
		.failover = param->failover_accepted,
		.rnr_retry_count = param->rnr_retry_count,
		.target_ack_delay = id->dev ? id->dev->ack_delay : 0,
	};
	int err;

	if (!cm_set_data(&rep, param->private_data, param->private_data_len))
		return -EINVAL;

	guard(spinlock_irqsave)(&id->lock);
	if (id->qp.type == IB_QPT_XRC_TGT) {
		rep.eecn = param->qp_num;
		rep.srq = 1;
	} else {
		rep.qpn = param->qp_num;
		rep.srq = param->srq;
		rep.initiator_depth = param->initiator_depth;
		rep.flow_control = param->flow_control;
	}
	err = cm_step(id, &(struct cm_step){ CM_IN_SEND_REP, &rep });
	if (err)
		return err;
	id->qp.local_qpn = param->qp_num & CM_24_BITS;
	id->qp.rq_psn = rep.psn;
	id->qp.responder_resources = param->responder_resources;
	id->qp.initiator_depth = param->initiator_depth;
	return 0;
}
EXPORT_SYMBOL(ib_send_cm_rep);

/**
 * ib_send_cm_rtu - confirm a reply, which establishes the connection
 * @cm_id: an id that has received a REP
 * @private_data: for the peer, or NULL
 * @private_data_len: its length
 *
 * Context: Any.
 * Return: 0, -EINVAL, or the send's error; after an error the reply stands.
 */
int ib_send_cm_rtu(struct ib_cm_id *cm_id, const void *private_data, u8 private_data_len)
{
	return cm_send(cm_id, CM_IN_SEND_RTU, &(struct cm_msg){ CM_RTU },
		       private_data, private_data_len);
}
EXPORT_SYMBOL(ib_send_cm_rtu);

/**
 * ib_send_cm_dreq - start to disconnect
 * @cm_id: an established id
 * @private_data: for the peer, or NULL
 * @private_data_len: its length
 *
 * Context: Any.
 * Return: 0, -EINVAL, or the send's error, after which the id is in timewait.
 */
int ib_send_cm_dreq(struct ib_cm_id *cm_id, const void *private_data, u8 private_data_len)
{
	struct cm_msg dreq = { CM_DREQ };
	struct cm_id *id = to_cm_id(cm_id);
	unsigned long flags;
	bool allowed;
	int err;

	if (!cm_set_data(&dreq, private_data, private_data_len))
		return -EINVAL;

	spin_lock_irqsave(&id->lock, flags);
	allowed = cm_allows(id, CM_IN_SEND_DREQ);
	err = cm_step(id, &(struct cm_step){ CM_IN_SEND_DREQ, &dreq });
	if (err && allowed)
		cm_step(id, &(struct cm_step){ CM_IN_DREQ_FAILED, .code = err });
	cm_id_unlock(id, flags);
	return err;
}
EXPORT_SYMBOL(ib_send_cm_dreq);

/**
 * ib_send_cm_drep - confirm the peer's disconnect, and enter timewait
 * @cm_id: an id that has received a DREQ
 * @private_data: for the peer, or NULL
 * @private_data_len: its length
 *
 * Context: Any.
 * Return: 0, -EINVAL, or the send's error; the id is in timewait even then.
 */
int ib_send_cm_drep(struct ib_cm_id *cm_id, const void *private_data, u8 private_data_len)
{
	return cm_send(cm_id, CM_IN_SEND_DREP, &(struct cm_msg){ CM_DREP },
		       private_data, private_data_len);
}
EXPORT_SYMBOL(ib_send_cm_drep);

/**
 * ib_send_cm_rej - refuse or withdraw a connection that is not yet established
 * @cm_id: the id
 * @reason: the reject code
 * @ari: more about the code, or NULL
 * @ari_length: its length
 * @private_data: for the peer, or NULL
 * @private_data_len: its length
 *
 * Context: Any.
 * Return: 0, -EINVAL, or the send's error; the connection has ended even then.
 */
int ib_send_cm_rej(struct ib_cm_id *cm_id, enum ib_cm_rej_reason reason, void *ari,
		   u8 ari_length, const void *private_data, u8 private_data_len)
{
	struct cm_msg rej = {
		.kind = CM_REJ,
		.code = reason,
		.info = ari,
		.info_len = ari ? ari_length : 0,
	};

	return cm_send(cm_id, CM_IN_SEND_REJ, &rej, private_data, private_data_len);
}
EXPORT_SYMBOL(ib_send_cm_rej);

/* Ask the peer to wait for @timeout, an IBA time: now, or @later if it repeats itself. */
int cm_send_mra(struct cm_id *id, u8 timeout, bool later, const void *data, u8 len)
{
	struct cm_msg mra = { .kind = CM_MRA, .service_timeout = timeout };
	struct cm_step step = { later ? CM_IN_ARM_MRA : CM_IN_SEND_MRA, &mra };

	if (!cm_set_data(&mra, data, len))
		return -EINVAL;

	guard(spinlock_irqsave)(&id->lock);
	if (id->state == CM_ESTABLISHED)
		return cm_step_lap(id, later ? CM_LAP_IN_ARM_MRA : CM_LAP_IN_SEND_MRA, &step);
	return cm_step(id, &step);
}

/**
 * ib_send_cm_sidr_req - ask which UD QP offers a service
 * @cm_id: an idle id
 * @param: the request
 *
 * The callback gets IB_CM_SIDR_REP_RECEIVED or IB_CM_SIDR_REQ_ERROR.
 *
 * Context: May sleep.
 * Return: 0, -EINVAL, -ENOMEM, or the error from the path or the first send.
 */
int ib_send_cm_sidr_req(struct ib_cm_id *cm_id, struct ib_cm_sidr_req_param *param)
{
	struct cm_attempt attempt = {
		.service_id = param->service_id,
		.try_ms = clamp_t(unsigned long, param->timeout_ms, 1, INT_MAX),
		.retries = min_t(u8, param->max_cm_retries, U8_MAX - 1),
	};
	struct cm_msg req = { CM_SIDR_REQ };
	struct cm_id *id = to_cm_id(cm_id);
	int err;

	if (!param->path || !cm_set_data(&req, param->private_data, param->private_data_len))
		return -EINVAL;
	req.pkey = be16_to_cpu(param->path->pkey);
	err = cm_av_from_path(&attempt.av, id->dev, param->path, param->sgid_attr);
	if (err)
		return err;
	return cm_start(id, &attempt, &(struct cm_step){ CM_IN_SEND_SIDR_REQ, &req });
}
EXPORT_SYMBOL(ib_send_cm_sidr_req);

/**
 * ib_send_cm_sidr_rep - answer a SIDR request
 * @cm_id: the id that came with the request
 * @param: the answer
 *
 * Context: Any.
 * Return: 0, -EINVAL, or the send's error; after an error the request stands.
 */
int ib_send_cm_sidr_rep(struct ib_cm_id *cm_id, struct ib_cm_sidr_rep_param *param)
{
	struct cm_msg rep = {
		.kind = CM_SIDR_REP,
		.attr_mod = param->ece.attr_mod,
		.vendor_id = param->ece.vendor_id,
		.code = param->status,
		.qpn = param->qp_num,
		.qkey = param->qkey,
		.info = param->info,
		.info_len = param->info ? param->info_length : 0,
	};

	return cm_send(cm_id, CM_IN_SEND_SIDR_REP, &rep, param->private_data,
		       param->private_data_len);
}
EXPORT_SYMBOL(ib_send_cm_sidr_rep);

/**
 * ib_cm_notify - pass on an event from the connection's QP
 * @cm_id: the id
 * @event: IB_EVENT_COMM_EST or IB_EVENT_PATH_MIG
 *
 * Context: Any, even a hard interrupt.
 * Return: 0; -EISCONN for IB_EVENT_COMM_EST once established; or -EINVAL.
 */
int ib_cm_notify(struct ib_cm_id *cm_id, enum ib_event_type event)
{
	if (event == IB_EVENT_COMM_EST)
		return cm_step_unlocked(to_cm_id(cm_id), &(struct cm_step){ CM_IN_COMM_EST });
	if (event == IB_EVENT_PATH_MIG)
		return cm_lap_migrate(to_cm_id(cm_id));
	return -EINVAL;
}
EXPORT_SYMBOL(ib_cm_notify);
