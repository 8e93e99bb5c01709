/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The part of an id that stock ib_core reads.
 *
 * For 'rdma resource show cm_id', ib_core steps back from the restrack entry by
 * a fixed offset and reads id, state and qp_num, holding none of our locks.  So
 * the offsets of those four members, and the numbers of the states, must be
 * those of its private struct rdma_id_private.  The build compares them with
 * the kernel's BTF.
 */
#ifndef _CMA_ID_ABI_H
#define _CMA_ID_ABI_H

#include <rdma/rdma_cm.h>
#include <rdma/restrack.h>

enum cma_abi_state {
	CMA_ABI_IDLE		= 0,
	CMA_ABI_ADDR_QUERY	= 1,
	CMA_ABI_ADDR_RESOLVED	= 2,
	CMA_ABI_ROUTE_QUERY	= 3,
	CMA_ABI_ROUTE_RESOLVED	= 4,
	CMA_ABI_CONNECT		= 5,
	CMA_ABI_DISCONNECT	= 6,
	CMA_ABI_ADDR_BOUND	= 7,
	CMA_ABI_LISTEN		= 8,
	CMA_ABI_DEVICE_REMOVAL	= 9,
	CMA_ABI_DESTROYING	= 10,
	CMA_ABI_ADDRINFO_QUERY	= 11,
	CMA_ABI_ADDRINFO_RESOLVED = 12,
};

/* The gaps have kernel types, because the size of a lock depends on the config. */
struct cma_abi {
	struct rdma_cm_id id;

	void *gap0[12];
	int gap1;
	enum cma_abi_state state;

	u8 newer_gap[CMA_ABI_NODE_TYPE_BYTES];
	spinlock_t gap2;	/* only for its size */
	struct mutex gap3;	/* only for its size */
	struct completion gap4;
	refcount_t gap5;
	struct mutex gap6;	/* only for its size */
	int gap7[2];
	void *gap8;
	int gap9;
	void *gap10;
	u32 gap11[2];
	u32 qp_num;

	u32 gap12[4];
	struct rdma_restrack_entry res;
};

#endif /* _CMA_ID_ABI_H */
