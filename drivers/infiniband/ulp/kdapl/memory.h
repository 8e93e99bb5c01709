/* SPDX-License-Identifier: GPL-2.0-only */
/* Protection zones and the two kinds of memory region. */
#ifndef _KDAPL_MEMORY_H
#define _KDAPL_MEMORY_H

#include <linux/scatterlist.h>

#include "ia.h"

/**
 * struct dat_pz - a protection zone
 * @obj: its endpoints and regions are its users
 * @pd: valid only under a hold
 * @holds: one for each queue pair and registration, and one until it is unplugged
 * @unplugged: that last one has been given up
 *
 * A queue pair may outlast its endpoint, so the domain may outlast the zone.
 */
struct dat_pz {
	struct kdapl_object obj;
	struct ib_pd *pd;
	refcount_t holds;
	atomic_t unplugged;
};

/**
 * struct dat_lmr - a local memory region
 * @obj: transfers and bound RMRs are its users
 * @pz: its zone
 * @address: its first byte
 * @length: its size
 * @privileges: enum dat_mem_priv_flags
 *
 * It holds no hardware: each transfer maps the part that it needs.
 */
struct dat_lmr {
	struct kdapl_object obj;
	struct dat_pz *pz;
	void *address;
	size_t length;
	unsigned int privileges;
};

/**
 * struct dat_rmr - a remote memory region
 * @obj: a bind that has not completed is its user
 * @pz: its zone
 * @lock: guards the rest
 * @mr: its registration, which may be kept for the next bind; or NULL
 * @mr_pages: how many that takes
 * @ep: bound it, and is pinned; NULL if it is not bound
 * @valid: that bind has succeeded
 * @local: the memory that is bound
 * @sg: the same, mapped
 * @nents: length of @sg
 */
struct dat_rmr {
	struct kdapl_object obj;
	struct dat_pz *pz;
	struct mutex lock;	/* see above */
	struct ib_mr *mr;
	unsigned int mr_pages;
	struct dat_ep *ep;
	bool valid;
	struct dat_lmr_triplet local;
	struct scatterlist *sg;
	unsigned int nents;
};

/* Reading one's own memory needs no flag, and a peer's write is a local one. */
static inline int kdapl_access_flags(unsigned int privileges)
{
	int access = 0;

	if (privileges & DAT_MEM_PRIV_LOCAL_WRITE_FLAG)
		access |= IB_ACCESS_LOCAL_WRITE;
	if (privileges & DAT_MEM_PRIV_REMOTE_READ_FLAG)
		access |= IB_ACCESS_REMOTE_READ;
	if (privileges & DAT_MEM_PRIV_REMOTE_WRITE_FLAG)
		access |= IB_ACCESS_REMOTE_WRITE | IB_ACCESS_LOCAL_WRITE;
	return access;
}

void kdapl_pz_hold(struct dat_pz *pz);
void kdapl_pz_unhold(struct dat_pz *pz);

int kdapl_triplet_use(const struct dat_lmr_triplet *triplet, struct dat_pz *pz,
		      unsigned int privileges);
void kdapl_triplet_unuse(const struct dat_lmr_triplet *triplet);
unsigned int kdapl_triplet_to_sg(const struct dat_lmr_triplet *triplet,
				 struct scatterlist *sg);
void kdapl_triplet_to_device(const struct dat_lmr_triplet *triplet);
void kdapl_triplet_to_cpu(const struct dat_lmr_triplet *triplet);

int kdapl_rmr_register(struct dat_rmr *rmr, struct dat_ep *ep, const struct dat_lmr_triplet *local,
		       unsigned int privileges, struct ib_reg_wr *wr);
void kdapl_rmr_deregister(struct dat_rmr *rmr);

#endif /* _KDAPL_MEMORY_H */
