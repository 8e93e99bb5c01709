// SPDX-License-Identifier: GPL-2.0-only
#include "id.h"

/**
 * rdma_restrict_node_type - keep an id to iWARP, or to InfiniBand and RoCE
 * @id: idle
 * @node_type: RDMA_NODE_RNIC, RDMA_NODE_IB_CA, or RDMA_NODE_UNSPECIFIED for any
 *
 * Return: 0, -EINVAL for another type, or -EALREADY once the id is bound.
 */
int rdma_restrict_node_type(struct rdma_cm_id *id, u8 node_type)
{
	struct cma_id *cma = to_cma_id(id);
	bool any = node_type == RDMA_NODE_UNSPECIFIED;

	if (!any && node_type != RDMA_NODE_RNIC && node_type != RDMA_NODE_IB_CA)
		return -EINVAL;
	guard(spinlock)(&cma->lock);
	if (cma->state != CMA_IDLE)
		return -EALREADY;
	cma->node_type = any ? 0 : node_type;
	return 0;
}
EXPORT_SYMBOL(rdma_restrict_node_type);
