// SPDX-License-Identifier: GPL-2.0-only
/* Spreading connections' interrupts. */
#include <rdma/cm_verbs.h>

/* Drivers give their first vectors to the processors of the device's own node. */
int rdma_next_comp_vector(struct ib_device *ib)
{
	static atomic_t turn;
	int node = ib->dev.parent ? dev_to_node(ib->dev.parent) : NUMA_NO_NODE;
	u32 near = node == NUMA_NO_NODE ? 0 : nr_cpus_node(node);
	u32 count = clamp_t(u32, ib->num_comp_vectors, 1, near ?: num_online_cpus());

	return (u32)atomic_inc_return(&turn) % count;
}
EXPORT_SYMBOL_GPL(rdma_next_comp_vector);
