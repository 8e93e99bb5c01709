// SPDX-License-Identifier: GPL-2.0-only
/* The attributes that take a connection's QP to INIT, RTR and RTS. */
#include "id.h"

static bool cm_qp_responds(const struct cm_qp *qp)
{
	return qp->type == IB_QPT_RC || qp->type == IB_QPT_XRC_TGT;
}

static bool cm_qp_initiates(const struct cm_qp *qp)
{
	return qp->type == IB_QPT_RC || qp->type == IB_QPT_XRC_INI;
}

static int cm_attr_alt_path(struct cm_id *id, struct ib_qp_attr *attr)
{
	static const struct cm_av none;
	const struct cm_av *av = id->alt_av ?: &none;

	attr->alt_ah_attr = av->ah;
	attr->alt_port_num = av->port ? av->port->num : 0;
	attr->alt_pkey_index = av->pkey_index;
	attr->alt_timeout = av->ack_timeout;
	return IB_QP_ALT_PATH;
}

static bool cm_has_alt_path(struct cm_id *id)
{
	return id->alt_av && rdma_ah_get_dlid(&id->alt_av->ah);
}

static int cm_attr_init(struct cm_id *id, struct ib_qp_attr *attr)
{
	const u64 can_flush = IB_DEVICE_FLUSH_GLOBAL | IB_DEVICE_FLUSH_PERSISTENT;
	int access = IB_ACCESS_REMOTE_WRITE;

	if (id->qp.responder_resources) {
		access |= IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_ATOMIC;
		if (id->pub.device->attrs.device_cap_flags & can_flush)
			access |= IB_ACCESS_FLUSH_GLOBAL | IB_ACCESS_FLUSH_PERSISTENT;
	}
	attr->qp_access_flags = access;
	attr->port_num = id->av.port->num;
	attr->pkey_index = id->av.pkey_index;
	return IB_QP_STATE | IB_QP_ACCESS_FLAGS | IB_QP_PORT | IB_QP_PKEY_INDEX;
}

static int cm_attr_rtr(struct cm_id *id, struct ib_qp_attr *attr)
{
	int mask = IB_QP_STATE | IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN | IB_QP_RQ_PSN;
	u16 data_dlid = id->av.data_dlid;

	attr->ah_attr = id->av.ah;
	if (id->av.ah.type == RDMA_AH_ATTR_TYPE_IB && data_dlid &&
	    cpu_to_be16(data_dlid) != IB_LID_PERMISSIVE)
		rdma_ah_set_dlid(&attr->ah_attr, data_dlid);
	attr->path_mtu = id->qp.mtu;
	attr->dest_qp_num = id->qp.remote_qpn;
	attr->rq_psn = id->qp.rq_psn;
	if (cm_qp_responds(&id->qp)) {
		attr->max_dest_rd_atomic = id->qp.responder_resources;
		attr->min_rnr_timer = 0;
		mask |= IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER;
	}
	return cm_has_alt_path(id) ? mask | cm_attr_alt_path(id, attr) : mask;
}

static int cm_attr_rearm(struct ib_qp_attr *attr)
{
	attr->path_mig_state = IB_MIG_REARM;
	return IB_QP_PATH_MIG_STATE;
}

static int cm_attr_rts(struct cm_id *id, struct ib_qp_attr *attr)
{
	int mask = IB_QP_STATE | IB_QP_SQ_PSN;

	/* After a LAP the QP is in RTS already, and only loads the new path. */
	if (id->pub.lap_state != IB_CM_LAP_UNINIT)
		return cm_attr_alt_path(id, attr) | cm_attr_rearm(attr);

	attr->sq_psn = id->qp.sq_psn;
	if (cm_qp_initiates(&id->qp)) {
		attr->retry_cnt = id->qp.retry_count;
		attr->rnr_retry = id->qp.rnr_retry_count;
		attr->max_rd_atomic = id->qp.initiator_depth;
		mask |= IB_QP_RETRY_CNT | IB_QP_RNR_RETRY | IB_QP_MAX_QP_RD_ATOMIC;
	}
	if (id->qp.type != IB_QPT_UC) {
		attr->timeout = id->av.ack_timeout;
		mask |= IB_QP_TIMEOUT;
	}
	return cm_has_alt_path(id) ? mask | cm_attr_rearm(attr) : mask;
}

/**
 * ib_cm_init_qp_attr - get the attributes for a QP's next state
 * @cm_id: an id that is connecting or established
 * @qp_attr: names the state in qp_state, and receives the attributes; its GID
 *	references are the id's
 * @qp_attr_mask: receives the mask for ib_modify_qp()
 *
 * Context: Any.
 * Return: 0, or -EINVAL if the state is not INIT, RTR or RTS, or if the id does
 * not know enough for it.
 */
int ib_cm_init_qp_attr(struct ib_cm_id *cm_id, struct ib_qp_attr *qp_attr, int *qp_attr_mask)
{
	struct cm_id *id = to_cm_id(cm_id);

	guard(spinlock_irqsave)(&id->lock);
	if (id->state < CM_REQ_SENT || id->state > CM_ESTABLISHED)
		return -EINVAL;

	if (qp_attr->qp_state == IB_QPS_INIT)
		*qp_attr_mask = cm_attr_init(id, qp_attr);
	else if (qp_attr->qp_state == IB_QPS_RTR && !cm_awaits_rep(id->state))
		*qp_attr_mask = cm_attr_rtr(id, qp_attr);
	else if (qp_attr->qp_state == IB_QPS_RTS && !cm_awaits_rep(id->state))
		*qp_attr_mask = cm_attr_rts(id, qp_attr);
	else
		return -EINVAL;
	return 0;
}
EXPORT_SYMBOL(ib_cm_init_qp_attr);
