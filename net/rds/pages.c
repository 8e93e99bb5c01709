// SPDX-License-Identifier: GPL-2.0-only
/*
 * Spare pages for payloads.  Allocating a page, clearing it and freeing it is the
 * largest cost of a long message that we can avoid.  A spare holds old traffic,
 * and nothing reads more of a page than it has filled.
 */
#include <linux/ptr_ring.h>

#include "message.h"

#define MAX_SPARES (SZ_2M / PAGE_SIZE)

static struct ptr_ring spares;
static atomic_t lent;

int rds_pages_init(void)
{
	return ptr_ring_init(&spares, MAX_SPARES, GFP_KERNEL);
}

void rds_pages_exit(void)
{
	struct page *page;

	while ((page = ptr_ring_consume_bh(&spares)))
		put_page(page);
	ptr_ring_cleanup(&spares, NULL);
}

/* The page is not cleared, whatever @gfp says.  Any context but a hard interrupt. */
struct page *rds_page_get(gfp_t gfp)
{
	return ptr_ring_consume_bh(&spares) ?: alloc_page(gfp);
}
EXPORT_SYMBOL_GPL(rds_page_get);

/* A spare is charged to no cgroup, so senders may hold only so many at a time. */
bool rds_pages_lend(u32 nr)
{
	if (atomic_add_return(nr, &lent) <= MAX_SPARES)
		return true;
	rds_pages_take_back(nr);
	return false;
}

void rds_pages_take_back(u32 nr)
{
	atomic_sub(nr, &lent);
}

/* For a page from rds_page_get(), which TCP may still be using. */
void rds_page_put(struct page *page)
{
	if (page_ref_count(page) != 1 || page_is_pfmemalloc(page) ||
	    ptr_ring_produce_bh(&spares, page))
		put_page(page);
}
