// SPDX-License-Identifier: GPL-2.0-only
/* An id's options.  All may be set in the handler, and none sleeps. */
#include "net.h"

/* A QP's timers are five-bit codes. */
#define CMA_MAX_RNR_TIMER 31

/**
 * rdma_set_service_type - set the IP type of service, before the route is resolved
 * @id: the id
 * @tos: the low eight bits count
 */
void rdma_set_service_type(struct rdma_cm_id *id, int tos)
{
	WRITE_ONCE(to_cma_id(id)->tos, (u8)tos);
}
EXPORT_SYMBOL(rdma_set_service_type);

/**
 * rdma_set_ack_timeout - override the QP's local ACK timeout
 * @id: the id, before it connects or accepts
 * @timeout: 4.096 us times two to this power.  On RoCE, set before the route is
 *	resolved, it also sets the path's packet lifetime.
 *
 * Return: 0, or -EINVAL if the QP is not one that waits for acknowledgements.
 */
int rdma_set_ack_timeout(struct rdma_cm_id *id, u8 timeout)
{
	if (id->qp_type != IB_QPT_RC && id->qp_type != IB_QPT_XRC_INI)
		return -EINVAL;
	WRITE_ONCE(to_cma_id(id)->ack_timeout, timeout);
	return 0;
}
EXPORT_SYMBOL(rdma_set_ack_timeout);

/**
 * rdma_set_min_rnr_timer - override the QP's minimum RNR NAK timer
 * @id: the id, before it connects or accepts
 * @min_rnr_timer: an enum ib_rnr_timeout
 *
 * Return: 0, or -EINVAL for a bad code or a QP that sends no RNR NAKs.
 */
int rdma_set_min_rnr_timer(struct rdma_cm_id *id, u8 min_rnr_timer)
{
	if (min_rnr_timer > CMA_MAX_RNR_TIMER ||
	    (id->qp_type != IB_QPT_RC && id->qp_type != IB_QPT_XRC_TGT))
		return -EINVAL;
	WRITE_ONCE(to_cma_id(id)->min_rnr_timer, min_rnr_timer);
	return 0;
}
EXPORT_SYMBOL(rdma_set_min_rnr_timer);

/**
 * rdma_set_reuseaddr - let ids that all say so bind to one address and port
 * @id: the id; listening ends the sharing
 * @reuse: zero or not
 *
 * Return: 0, or -EINVAL for setting it on a listener or clearing it once bound.
 */
int rdma_set_reuseaddr(struct rdma_cm_id *id, int reuse)
{
	struct cma_id *cma = to_cma_id(id);

	guard(spinlock)(&cma->lock);
	if (reuse ? cma->state == CMA_LISTENING : cma->state != CMA_IDLE)
		return -EINVAL;
	WRITE_ONCE(cma->reuseaddr, reuse);
	return 0;
}
EXPORT_SYMBOL(rdma_set_reuseaddr);

/**
 * rdma_set_afonly - say whether a wildcard listener keeps to its own family
 * @id: idle or bound
 * @afonly: zero or not.  The default is yes for IPv4, and bindv6only for IPv6.
 *
 * Return: 0, or -EINVAL if it is too late.
 */
int rdma_set_afonly(struct rdma_cm_id *id, int afonly)
{
	struct cma_id *cma = to_cma_id(id);

	guard(spinlock)(&cma->lock);
	if (cma->state != CMA_IDLE && cma->state != CMA_BOUND)
		return -EINVAL;
	WRITE_ONCE(cma->afonly, afonly);
	cma->afonly_chosen = true;
	return 0;
}
EXPORT_SYMBOL(rdma_set_afonly);

/**
 * rdma_set_connect_timeout - set how long a connect waits for its peer
 * @id: the id, before it connects
 * @ms: as net.rdma_cm.connect_timeout_ms, or -1 to follow that
 *
 * Return: 0, or -EINVAL for any other negative time.
 */
int rdma_set_connect_timeout(struct rdma_cm_id *id, int ms)
{
	if (ms < CMA_UNSET)
		return -EINVAL;
	WRITE_ONCE(to_cma_id(id)->connect_timeout_ms, ms);
	return 0;
}
EXPORT_SYMBOL_GPL(rdma_set_connect_timeout);

u32 cma_connect_timeout(struct cma_id *id)
{
	int own = READ_ONCE(id->connect_timeout_ms);

	return own == CMA_UNSET ? READ_ONCE(cma_net(id)->connect_timeout_ms) : own;
}
