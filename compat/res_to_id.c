// SPDX-License-Identifier: GPL-2.0-only
/* An export that rdma_cm has since lost. */
#include "../drivers/infiniband/core/cma/id.h"

/**
 * rdma_res_to_id - the id that a restrack entry stands for
 * @res: an entry of type RDMA_RESTRACK_CM_ID
 *
 * Return: the id.
 */
struct rdma_cm_id *rdma_res_to_id(struct rdma_restrack_entry *res)
{
	return &container_of(res, struct cma_abi, res)->id;
}
EXPORT_SYMBOL(rdma_res_to_id);
