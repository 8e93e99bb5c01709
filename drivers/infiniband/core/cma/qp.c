// SPDX-License-Identifier: GPL-2.0-only
/*
 * An id's QP and Q_Key.  qp_mutex keeps pub.qp alive while it is being moved.
 * Some consumers destroy the QP behind our back just before the id, so nothing
 * on the way to destruction may touch it.
 */
#include "qp.h"
#include "report.h"
#include "transport.h"

#include <rdma/rdma_cm_ib.h>

/* Give @id its port space's Q_Key, unless it has one. */
int cma_qp_default_qkey(struct cma_id *id)
{
	struct ib_sa_mcmember_rec broadcast;
	union ib_gid mgid;
	int ret;

	if (id->qkey)
		return 0;
	if (id->pub.ps == RDMA_PS_UDP || id->pub.ps == RDMA_PS_IB)
		id->qkey = RDMA_UDP_QKEY;
	if (id->pub.ps != RDMA_PS_IPOIB)
		return 0;

	if (!rdma_cap_ib_mcast(id->pub.device, id->pub.port_num))
		return -EADDRNOTAVAIL;
	ib_addr_get_mgid(cma_link(id), &mgid);
	ret = ib_sa_get_mcmember_rec(id->pub.device, id->pub.port_num, &mgid, &broadcast);
	if (!ret)
		id->qkey = be32_to_cpu(broadcast.qkey);
	return ret;
}

/* Take @qkey, unless the QP may have been given another. */
int cma_qp_agree_qkey(struct cma_id *id, u32 qkey)
{
	if (!qkey || (id->qkey && id->qkey != qkey))
		return cma_report_failure(id, RDMA_REASON_WRONG_QKEY, -EINVAL, NULL);
	id->qkey = qkey;
	return 0;
}

/**
 * rdma_init_qp_attr - the attributes that take a consumer's own QP to a state
 * @id: an id with a device; for RTR and RTS, one that has heard from its peer
 * @qp_attr: gives the state, and receives the rest
 * @qp_attr_mask: receives the mask for ib_modify_qp()
 *
 * Context: Process.
 * Return: 0, or -EINVAL if it is too early or too late for that state.
 */
int rdma_init_qp_attr(struct rdma_cm_id *id, struct ib_qp_attr *qp_attr, int *qp_attr_mask)
{
	struct cma_id *cma = to_cma_id(id);
	int ack_timeout = READ_ONCE(cma->ack_timeout);
	int min_rnr_timer = READ_ONCE(cma->min_rnr_timer);
	int ret;

	if (!cma->device)
		return -EINVAL;
	ret = cma->transport->init_qp_attr(cma, qp_attr, qp_attr_mask);
	if (ret)
		return ret;
	if (ack_timeout != CMA_UNSET && *qp_attr_mask & IB_QP_TIMEOUT)
		qp_attr->timeout = ack_timeout;
	if (min_rnr_timer != CMA_UNSET && *qp_attr_mask & IB_QP_MIN_RNR_TIMER)
		qp_attr->min_rnr_timer = min_rnr_timer;
	return 0;
}
EXPORT_SYMBOL(rdma_init_qp_attr);

/* The accepting side's @param, if there is one, overrides what the peer asked for. */
static int cma_qp_move(struct cma_id *id, struct ib_qp *qp, enum ib_qp_state state,
		       const struct rdma_conn_param *param)
{
	struct ib_qp_attr attr = { .qp_state = state };
	int mask = 0;
	int ret;

	lockdep_assert_held(&id->qp_mutex);

	ret = rdma_init_qp_attr(&id->pub, &attr, &mask);
	if (ret)
		return ret;
	if (param) {
		attr.max_dest_rd_atomic = param->responder_resources;
		attr.max_rd_atomic = param->initiator_depth;
	}
	ret = ib_modify_qp(qp, &attr, mask);
	return ret ? cma_report_failure(id, RDMA_REASON_QP_SETUP_FAILED, ret, NULL) : 0;
}

int cma_qp_ready_to_receive(struct cma_id *id, const struct rdma_conn_param *param)
{
	guard(mutex)(&id->qp_mutex);
	if (!id->pub.qp)
		return 0;
	/* INIT once more, because only now are the access rights known. */
	return cma_qp_move(id, id->pub.qp, IB_QPS_INIT, NULL) ?:
	       cma_qp_move(id, id->pub.qp, IB_QPS_RTR, param);
}

int cma_qp_ready_to_send(struct cma_id *id, const struct rdma_conn_param *param)
{
	guard(mutex)(&id->qp_mutex);
	return id->pub.qp ? cma_qp_move(id, id->pub.qp, IB_QPS_RTS, param) : 0;
}

bool cma_qp_has_failed(struct cma_id *id)
{
	struct ib_qp_init_attr unused;
	struct ib_qp_attr attr;

	guard(mutex)(&id->qp_mutex);
	return id->pub.qp && !ib_query_qp(id->pub.qp, &attr, IB_QP_STATE, &unused) &&
	       attr.qp_state == IB_QPS_ERR;
}

int cma_qp_fail(struct cma_id *id)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_ERR };

	/* An id that has none may be on a port's receive worker. */
	if (!READ_ONCE(id->pub.qp))
		return 0;
	guard(mutex)(&id->qp_mutex);
	return id->pub.qp ? ib_modify_qp(id->pub.qp, &attr, IB_QP_STATE) : 0;
}

/* A datagram QP needs nothing from a peer, so it is made ready at once. */
static int cma_qp_open_datagram(struct ib_qp *qp)
{
	struct ib_qp_attr receive = { .qp_state = IB_QPS_RTR };
	struct ib_qp_attr send = { .qp_state = IB_QPS_RTS };

	return ib_modify_qp(qp, &receive, IB_QP_STATE) ?:
	       ib_modify_qp(qp, &send, IB_QP_STATE | IB_QP_SQ_PSN);
}

/**
 * rdma_create_qp - make a QP that follows the id through its states
 * @id: an id with a device; receives the QP in id->qp
 * @pd: on the same device
 * @qp_init_attr: as for ib_create_qp(); the port is filled in
 *
 * Context: Process; may be the handler.
 * Return: 0, -EINVAL if @pd is another device's, or the device's errno.
 */
int rdma_create_qp(struct rdma_cm_id *id, struct ib_pd *pd,
		   struct ib_qp_init_attr *qp_init_attr)
{
	struct cma_id *cma = to_cma_id(id);
	struct ib_qp *qp;
	int ret;

	if (pd->device != id->device)
		return -EINVAL;
	qp_init_attr->port_num = id->port_num;
	qp = ib_create_qp(pd, qp_init_attr);
	if (IS_ERR(qp))
		return PTR_ERR(qp);

	guard(mutex)(&cma->qp_mutex);
	ret = cma_qp_move(cma, qp, IB_QPS_INIT, NULL);
	if (!ret && id->qp_type == IB_QPT_UD)
		ret = cma_qp_open_datagram(qp);
	if (ret) {
		ib_destroy_qp(qp);
		return ret;
	}
	WRITE_ONCE(id->qp, qp);
	cma->abi.qp_num = qp->qp_num;
	cma->srq = qp->srq;
	return 0;
}
EXPORT_SYMBOL(rdma_create_qp);

/**
 * rdma_destroy_qp - destroy the QP from rdma_create_qp()
 * @id: the id
 *
 * Context: Process; may be the handler.
 */
void rdma_destroy_qp(struct rdma_cm_id *id)
{
	guard(mutex)(&to_cma_id(id)->qp_mutex);
	if (id->qp)
		ib_destroy_qp(id->qp);
	WRITE_ONCE(id->qp, NULL);
}
EXPORT_SYMBOL(rdma_destroy_qp);
