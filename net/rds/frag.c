// SPDX-License-Identifier: GPL-2.0-only
/*
 * The memory of payloads, in fragments of RDS_FRAG_BYTES.  A fragment is a page if
 * pages are that small, so that TCP can borrow it, and otherwise slab memory.
 *
 * Allocating one, clearing it and freeing it is the largest cost of a long message
 * that we can avoid, so spares are kept.  A spare holds old traffic, and nothing
 * reads more of a fragment than it has filled.
 */
#include <linux/ptr_ring.h>

#include "message.h"

#define MAX_SPARES (SZ_2M / RDS_FRAG_BYTES)

static struct ptr_ring spares;
static atomic_t lent;

int rds_frags_init(void)
{
	return ptr_ring_init(&spares, MAX_SPARES, GFP_KERNEL);
}

void rds_frags_exit(void)
{
	ptr_ring_cleanup(&spares, rds_frag_free);
}

/* A new fragment, which @gfp can charge to a cgroup. */
void *rds_frag_alloc(gfp_t gfp)
{
	return RDS_FRAG_IS_PAGE ? (void *)__get_free_page(gfp) : kmalloc(RDS_FRAG_BYTES, gfp);
}

void rds_frag_free(void *frag)
{
	if (RDS_FRAG_IS_PAGE)
		put_page(virt_to_page(frag));
	else
		kfree(frag);
}

/* It is not cleared, whatever @gfp says.  Any context but a hard interrupt. */
void *rds_frag_get(gfp_t gfp)
{
	return ptr_ring_consume_bh(&spares) ?: rds_frag_alloc(gfp);
}
EXPORT_SYMBOL_GPL(rds_frag_get);

/* For a fragment from rds_frag_get(), whose page TCP may still be using. */
void rds_frag_put(void *frag)
{
	const struct page *page = virt_to_page(frag);

	if ((RDS_FRAG_IS_PAGE && (page_ref_count(page) != 1 || page_is_pfmemalloc(page))) ||
	    ptr_ring_produce_bh(&spares, frag))
		rds_frag_free(frag);
}
EXPORT_SYMBOL_GPL(rds_frag_put);

/* A spare is charged to no cgroup, so senders may hold only so many at a time. */
bool rds_frags_lend(u32 nr)
{
	if (atomic_add_return(nr, &lent) <= MAX_SPARES)
		return true;
	rds_frags_take_back(nr);
	return false;
}

void rds_frags_take_back(u32 nr)
{
	atomic_sub(nr, &lent);
}
