// SPDX-License-Identifier: GPL-2.0-only
/* Local memory regions, and the triplets that name parts of them. */
#include <linux/highmem.h>
#include <linux/sched/task_stack.h>
#include <linux/vmalloc.h>

#include "memory.h"

/* The longest mapping that swiotlb makes. */
#define KDAPL_BOUNCE_BYTES SZ_256K

static struct page *kdapl_page_of(const void *address)
{
	if (is_vmalloc_addr(address))
		return vmalloc_to_page(address);
	return virt_addr_valid(address) ? virt_to_page(address) : NULL;
}

static bool kdapl_can_dma(const void *address, size_t length)
{
	unsigned long first = (unsigned long)address, last = first + length - 1;

	if (!length || last < first || object_is_on_stack(address))
		return false;
	for (unsigned long page = first >> PAGE_SHIFT; page <= last >> PAGE_SHIFT; page++) {
		if (!kdapl_page_of((void *)(page << PAGE_SHIFT)))
			return false;
	}
	return true;
}

/**
 * dat_lmr_kcreate - make a local memory region
 * @pz: its zone
 * @address: memory from kmalloc(), the page allocator or vmalloc()
 * @length: its size
 * @privileges: one or more of enum dat_mem_priv_flags
 *
 * The remote privileges are the most that dat_rmr_bind() may grant: no peer can
 * reach the memory before that call.
 *
 * Return: the region, -EBADF, -EINVAL, -ENODEV or -ENOMEM.
 */
struct dat_lmr *dat_lmr_kcreate(struct dat_pz *pz, void *address, size_t length,
				unsigned int privileges)
{
	struct dat_lmr *lmr;
	int err;

	if (IS_ERR_OR_NULL(pz))
		return ERR_PTR(-EBADF);
	if (!privileges || privileges & ~DAT_MEM_PRIV_ALL_FLAG ||
	    !kdapl_can_dma(address, length))
		return ERR_PTR(-EINVAL);
	err = kdapl_object_use(&pz->obj, pz->obj.ia);
	if (err)
		return ERR_PTR(err);
	lmr = kdapl_object_alloc(pz->obj.ia, &kdapl_lmr_type, sizeof(*lmr));
	if (!lmr) {
		kdapl_object_unuse(&pz->obj);
		return ERR_PTR(-ENOMEM);
	}
	lmr->pz = pz;
	lmr->address = address;
	lmr->length = length;
	lmr->privileges = privileges;

	err = kdapl_object_publish(&lmr->obj);
	if (err) {
		dat_lmr_free(lmr);
		return ERR_PTR(err);
	}
	return lmr;
}
EXPORT_SYMBOL_GPL(dat_lmr_kcreate);

/**
 * dat_lmr_free - free a local memory region, but not its memory
 * @lmr: the region
 *
 * Return: 0, -EBADF, or -EBUSY while a transfer or an RMR uses it.
 */
int dat_lmr_free(struct dat_lmr *lmr)
{
	int err = IS_ERR_OR_NULL(lmr) ? -EBADF : kdapl_object_retire(&lmr->obj);

	if (err)
		return err;
	kdapl_object_unuse(&lmr->pz->obj);
	kdapl_object_remove(&lmr->obj);
	return 0;
}
EXPORT_SYMBOL_GPL(dat_lmr_free);

static void kdapl_lmr_free(struct kdapl_object *obj)
{
	dat_lmr_free(container_of(obj, struct dat_lmr, obj));
}

const struct kdapl_object_type kdapl_lmr_type = {
	.free = kdapl_lmr_free,
};

/* Check that @triplet may be used in @pz with @privileges, and pin its region. */
int kdapl_triplet_use(const struct dat_lmr_triplet *triplet, struct dat_pz *pz,
		      unsigned int privileges)
{
	struct dat_lmr *lmr = triplet->lmr;
	size_t offset;

	if (IS_ERR_OR_NULL(lmr))
		return -EBADF;
	if (lmr->pz != pz)
		return -EXDEV;
	if (privileges & ~lmr->privileges)
		return -EACCES;
	/* An address below the region wraps to a large offset. */
	offset = (unsigned long)triplet->address - (unsigned long)lmr->address;
	if (offset > lmr->length || triplet->length > lmr->length - offset)
		return -ERANGE;
	return kdapl_object_use(&lmr->obj, pz->obj.ia);
}

void kdapl_triplet_unuse(const struct dat_lmr_triplet *triplet)
{
	kdapl_object_unuse(&triplet->lmr->obj);
}

/* How many of the @left bytes at @address are physically contiguous. */
static u32 kdapl_contiguous(const void *address, u32 left)
{
	size_t run = PAGE_SIZE - offset_in_page(address);
	unsigned long pfn;

	if (!is_vmalloc_addr(address))
		return left;
	pfn = vmalloc_to_pfn(address);
	while (run < left && vmalloc_to_pfn(address + run) == ++pfn)
		run += PAGE_SIZE;
	return min_t(size_t, run, left);
}

/* Count the contiguous pieces of @triplet, and put them in @sg unless it is NULL. */
unsigned int kdapl_triplet_to_sg(const struct dat_lmr_triplet *triplet,
				 struct scatterlist *sg)
{
	void *address = triplet->address;
	u32 left = triplet->length, run;
	unsigned int pieces;

	for (pieces = 0; left; pieces++) {
		run = kdapl_contiguous(address, left);
		if (triplet->lmr->obj.ia->may_bounce)
			run = min_t(u32, run, KDAPL_BOUNCE_BYTES - offset_in_page(address));
		if (sg)
			sg_set_page(&sg[pieces], kdapl_page_of(address), run,
				    offset_in_page(address));
		address += run;
		left -= run;
	}
	return pieces;
}

/* The DMA API knows nothing of a vmalloc() alias, so these two see to it. */
void kdapl_triplet_to_device(const struct dat_lmr_triplet *triplet)
{
	if (is_vmalloc_addr(triplet->address))
		flush_kernel_vmap_range(triplet->address, triplet->length);
}

void kdapl_triplet_to_cpu(const struct dat_lmr_triplet *triplet)
{
	if (is_vmalloc_addr(triplet->address))
		invalidate_kernel_vmap_range(triplet->address, triplet->length);
}
