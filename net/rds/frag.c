// SPDX-License-Identifier: GPL-2.0-only
/*
 * The memory of payloads, in fragments of RDS_FRAG_BYTES.  A fragment is a page if
 * pages are that small, so that TCP can borrow it, and otherwise slab memory.
 *
 * Allocating one, clearing it and freeing it is the largest cost of a long message
 * that we can avoid, so spares are kept.  A spare holds old traffic, and nothing
 * reads more of a fragment than it has filled.
 */
#include <linux/percpu_counter.h>

#include "message.h"

#define MAX_SPARES (SZ_2M / RDS_FRAG_BYTES)

/* Each CPU's own, used with softirqs off. */
struct spares {
	u32 count;
	void *frags[MAX_SPARES];
};

static struct spares __percpu *spares;
static struct percpu_counter lent;

int rds_frags_init(void)
{
	spares = alloc_percpu(struct spares);
	if (spares && !percpu_counter_init(&lent, 0, GFP_KERNEL))
		return 0;
	free_percpu(spares);
	return -ENOMEM;
}

void rds_frags_exit(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct spares *own = per_cpu_ptr(spares, cpu);

		while (own->count)
			rds_frag_free(own->frags[--own->count]);
	}
	free_percpu(spares);
	percpu_counter_destroy(&lent);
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
	struct spares *own;
	void *frag;

	local_bh_disable();
	own = this_cpu_ptr(spares);
	frag = own->count ? own->frags[--own->count] : NULL;
	local_bh_enable();
	return frag ?: rds_frag_alloc(gfp);
}
EXPORT_SYMBOL_GPL(rds_frag_get);

/* For a fragment from rds_frag_get(), whose page TCP may still be using. */
void rds_frag_put(void *frag)
{
	const struct page *page = virt_to_page(frag);
	bool keep = !RDS_FRAG_IS_PAGE || (page_ref_count(page) == 1 && !page_is_pfmemalloc(page));
	struct spares *own;

	local_bh_disable();
	own = this_cpu_ptr(spares);
	keep &= own->count < MAX_SPARES && page_to_nid(page) == numa_mem_id();
	if (keep)
		own->frags[own->count++] = frag;
	local_bh_enable();
	if (!keep)
		rds_frag_free(frag);
}
EXPORT_SYMBOL_GPL(rds_frag_put);

/* Before Linux 6.3 a counter is not safe against softirqs. */
static void rds_count_lent(s64 change)
{
	local_bh_disable();
	percpu_counter_add_batch(&lent, change, MAX_SPARES / 2);
	local_bh_enable();
}

/* A spare is charged to no cgroup, so senders may hold only about as many as there are. */
bool rds_frags_lend(u32 nr)
{
	s64 limit = (s64)MAX_SPARES * num_online_cpus();

	/* Each CPU may have up to a batch that it has not yet passed on, either way. */
	if (percpu_counter_read(&lent) + nr > limit)
		return false;
	rds_count_lent(nr);
	return true;
}

void rds_frags_take_back(u32 nr)
{
	rds_count_lent(-(s64)nr);
}
