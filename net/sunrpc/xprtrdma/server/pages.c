// SPDX-License-Identifier: GPL-2.0-only
/*
 * Recycling the pages of transfers.  Each WRITE needs pages for its data, and
 * each READ makes the thread replace its own.  Allocating and clearing them is
 * the largest cost of such a call that a transport can avoid.
 *
 * So each CPU has a ring, which keeps a reference to pages that it has handed out.
 * Their users just put them, and one that has only that reference left is free again.
 */
#include <linux/kfifo.h>
#include <linux/mm.h>

#include "server.h"

#define RING_PAGES (SZ_4M / PAGE_SIZE)

struct page_ring {
	spinlock_t lock;	/* a thread may change CPU */
	DECLARE_KFIFO(pages, struct page *, RING_PAGES);
};

static struct page_ring __percpu *rings;

/* Fill a prefix of @pages from the ring; return its length. */
static u32 rpcrdma_pages_reuse(struct page_ring *ring, struct page **pages, u32 count)
{
	int node = numa_mem_id();
	u32 found = 0;
	bool full;

	guard(spinlock)(&ring->lock);
	full = kfifo_avail(&ring->pages) < count;
	for (u32 tries = min(2 * count, kfifo_len(&ring->pages)); tries && found < count; tries--) {
		struct page *page;

		if (!kfifo_get(&ring->pages, &page))
			break;
		if (page_ref_count(page) == 1 && page_to_nid(page) == node) {
			get_page(page);
			pages[found++] = page;
		} else if (full) {
			/* An idle thread can keep its pages for ever. */
			put_page(page);
			continue;
		}
		kfifo_put(&ring->pages, page);
	}
	return found;
}

static void rpcrdma_pages_remember(struct page_ring *ring, struct page **pages, u32 count)
{
	guard(spinlock)(&ring->lock);
	for (u32 i = 0; i < count && kfifo_put(&ring->pages, pages[i]); i++)
		get_page(pages[i]);
}

/**
 * rpcrdma_pages_get() - fill an array with pages, each to be freed by put_page()
 * @pages: all NULL
 * @count: how many are wanted
 *
 * The pages may hold earlier traffic, as a service thread's own pages do.
 *
 * Return: false if memory is short; the rest of the array is then still NULL.
 */
bool rpcrdma_pages_get(struct page **pages, u32 count)
{
	struct page_ring *ring = raw_cpu_ptr(rings);
	u32 reused = rpcrdma_pages_reuse(ring, pages, count);
	u32 filled = reused;

	while (filled < count) {
		u32 before = filled;

		filled = alloc_pages_bulk(GFP_KERNEL, count, pages);
		if (filled == before)
			return false;
	}
	if (reused < count)
		rpcrdma_pages_remember(ring, pages + reused, count - reused);
	return true;
}

/*
 * Do what sunrpc would do next with the pages of a reply, but with recycled ones.
 * A head that was copied can stay; the pages after it may be a file's.
 */
void rpcrdma_pages_replace(struct svc_rqst *rqstp, bool keep_head)
{
	struct page **first = rqstp->rq_respages + keep_head;
	long count = rqstp->rq_next_page - first;

	if (count < 0 || rqstp->rq_next_page > rqstp->rq_page_end)
		return;
	if (count) {
		release_pages(first, count);
		memset(first, 0, count * sizeof(*first));
		if (!rpcrdma_pages_get(first, count))
			return;
	}
	/* That leaves sunrpc nothing to release, and no slot to fill. */
	rqstp->rq_next_page = rqstp->rq_respages;
}

void rpcrdma_pages_drain(void)
{
	struct page *page;
	int cpu;

	for_each_possible_cpu(cpu) {
		struct page_ring *ring = per_cpu_ptr(rings, cpu);

		guard(spinlock)(&ring->lock);
		while (kfifo_get(&ring->pages, &page))
			put_page(page);
	}
}

int rpcrdma_pages_init(void)
{
	int cpu;

	rings = alloc_percpu(struct page_ring);
	if (!rings)
		return -ENOMEM;
	for_each_possible_cpu(cpu) {
		struct page_ring *ring = per_cpu_ptr(rings, cpu);

		spin_lock_init(&ring->lock);
		INIT_KFIFO(ring->pages);
	}
	return 0;
}

void rpcrdma_pages_exit(void)
{
	rpcrdma_pages_drain();
	free_percpu(rings);
}
