// SPDX-License-Identifier: GPL-2.0-only
/*
 * Remote memory regions.  post.c posts a bind.  An unbind has an idle endpoint
 * invalidate the registration, which is then kept, since making and destroying one
 * are firmware commands.  Failing that it is destroyed, which shuts the peer out
 * whatever became of the connection.
 */
#include "link.h"

static void kdapl_rmr_drop_mr(struct dat_rmr *rmr)
{
	if (!rmr->mr)
		return;
	ib_dereg_mr(rmr->mr);
	rmr->mr = NULL;
	kdapl_pz_unhold(rmr->pz);
}

static int kdapl_rmr_get_mr(struct dat_rmr *rmr, unsigned int pages)
{
	struct ib_mr *mr;

	if (rmr->mr && rmr->mr_pages >= pages)
		return 0;
	kdapl_rmr_drop_mr(rmr);
	mr = ib_alloc_mr(rmr->pz->pd, IB_MR_TYPE_MEM_REG, pages);
	if (IS_ERR(mr))
		return -ENOMEM;
	kdapl_pz_hold(rmr->pz);
	rmr->mr = mr;
	rmr->mr_pages = pages;
	return 0;
}

static int kdapl_rmr_map(struct dat_rmr *rmr, const struct dat_lmr_triplet *local)
{
	struct ib_device *ib = rmr->pz->pd->device;
	int mapped;

	if (kdapl_rmr_get_mr(rmr, PFN_UP(offset_in_page(local->address) + local->length)))
		return -ENOMEM;
	rmr->nents = kdapl_triplet_to_sg(local, NULL);
	rmr->sg = kvmalloc_array(rmr->nents, sizeof(*rmr->sg), GFP_KERNEL);
	if (!rmr->sg)
		goto drop;
	sg_init_table(rmr->sg, rmr->nents);
	kdapl_triplet_to_sg(local, rmr->sg);
	kdapl_triplet_to_device(local);
	mapped = rdma_region_map(ib, rmr->sg, rmr->nents);
	if (mapped <= 0)
		goto free;
	if (ib_map_mr_sg(rmr->mr, rmr->sg, mapped, NULL, PAGE_SIZE) == mapped) {
		/* The peer learns no kernel or bus address. */
		rmr->mr->iova = offset_in_page(rmr->mr->iova);
		return 0;
	}

	rdma_region_unmap(ib, rmr->sg, rmr->nents);
free:
	kvfree(rmr->sg);
drop:
	kdapl_rmr_drop_mr(rmr);
	return -ENOMEM;
}

/* Give @rmr a registration of @local, and describe in @wr how @ep is to enable it. */
int kdapl_rmr_register(struct dat_rmr *rmr, struct dat_ep *ep, const struct dat_lmr_triplet *local,
		       unsigned int privileges, struct ib_reg_wr *wr)
{
	int err;

	guard(mutex)(&rmr->lock);
	if (rmr->ep)
		return -EBUSY;
	if (offset_in_page(local->address) + (u64)local->length > rmr->obj.ia->attr.max_rmr_size)
		return -ERANGE;
	err = kdapl_triplet_use(local, rmr->pz, privileges);
	if (err)
		return err;
	err = kdapl_rmr_map(rmr, local);
	if (err) {
		kdapl_triplet_unuse(local);
		return err;
	}
	rmr->local = *local;
	rmr->valid = false;
	rmr->ep = ep;
	kdapl_object_get(&ep->obj);

	rdma_renew_key(rmr->mr);
	wr->wr.opcode = IB_WR_REG_MR;
	wr->mr = rmr->mr;
	wr->key = rmr->mr->rkey;
	wr->access = kdapl_access_flags(privileges);
	return 0;
}

/* With @keep, the registration has been invalidated. */
static void kdapl_rmr_unmap(struct dat_rmr *rmr, bool keep)
{
	struct ib_device *ib;

	lockdep_assert_held(&rmr->lock);
	if (!rmr->ep) {
		if (!keep)
			kdapl_rmr_drop_mr(rmr);
		return;
	}
	/* The hold outlasts the registration, for the device's sake. */
	ib = rmr->mr->device;
	kdapl_pz_hold(rmr->pz);
	if (!keep)
		kdapl_rmr_drop_mr(rmr);
	rdma_region_unmap(ib, rmr->sg, rmr->nents);
	kvfree(rmr->sg);
	kdapl_triplet_to_cpu(&rmr->local);
	kdapl_triplet_unuse(&rmr->local);
	kdapl_object_put(&rmr->ep->obj);
	rmr->ep = NULL;
	kdapl_pz_unhold(rmr->pz);
}

/* No work request may still name the registration. */
void kdapl_rmr_deregister(struct dat_rmr *rmr)
{
	guard(mutex)(&rmr->lock);
	kdapl_rmr_unmap(rmr, false);
}

/* An endpoint's lock comes before a region's, so one that is busy is passed over. */
static bool kdapl_rmr_invalidate(struct dat_rmr *rmr)
{
	struct dat_ep *ep = rmr->ep;
	bool invalid;

	if (!rmr->valid || !mutex_trylock(&ep->lock))
		return false;
	invalid = ep->state == DAT_EP_STATE_CONNECTED &&
		  kdapl_link_invalidate(ep->link, rmr->mr->rkey);
	mutex_unlock(&ep->lock);
	return invalid;
}

/**
 * dat_rmr_create - make a remote memory region, not yet bound
 * @pz: its zone
 *
 * Return: the region, -EBADF, -ENODEV or -ENOMEM.
 */
struct dat_rmr *dat_rmr_create(struct dat_pz *pz)
{
	struct dat_rmr *rmr;
	int err;

	err = IS_ERR_OR_NULL(pz) ? -EBADF : kdapl_object_use(&pz->obj, pz->obj.ia);
	if (err)
		return ERR_PTR(err);
	rmr = kdapl_object_alloc(pz->obj.ia, &kdapl_rmr_type, sizeof(*rmr));
	if (!rmr) {
		kdapl_object_unuse(&pz->obj);
		return ERR_PTR(-ENOMEM);
	}
	rmr->pz = pz;
	mutex_init(&rmr->lock);

	err = kdapl_object_publish(&rmr->obj);
	if (err) {
		dat_rmr_free(rmr);
		return ERR_PTR(err);
	}
	return rmr;
}
EXPORT_SYMBOL_GPL(dat_rmr_create);

/**
 * dat_rmr_sync_rdma_read - let the peer's next read see what the CPU has written
 * @rmr: the region
 *
 * Return: 0, -EBADF, or -EBADFD if it is not bound.
 */
int dat_rmr_sync_rdma_read(struct dat_rmr *rmr)
{
	if (IS_ERR_OR_NULL(rmr))
		return -EBADF;
	guard(mutex)(&rmr->lock);
	if (!rmr->ep)
		return -EBADFD;
	kdapl_triplet_to_device(&rmr->local);
	rdma_region_sync(rmr->mr->device, rmr->sg, rmr->nents, false);
	return 0;
}
EXPORT_SYMBOL_GPL(dat_rmr_sync_rdma_read);

/**
 * dat_rmr_sync_rdma_write - let the CPU see what the peer has written
 * @rmr: the region
 *
 * Return: 0, -EBADF, or -EBADFD if it is not bound.
 */
int dat_rmr_sync_rdma_write(struct dat_rmr *rmr)
{
	if (IS_ERR_OR_NULL(rmr))
		return -EBADF;
	guard(mutex)(&rmr->lock);
	if (!rmr->ep)
		return -EBADFD;
	rdma_region_sync(rmr->mr->device, rmr->sg, rmr->nents, true);
	kdapl_triplet_to_cpu(&rmr->local);
	return 0;
}
EXPORT_SYMBOL_GPL(dat_rmr_sync_rdma_write);

/**
 * dat_rmr_unbind - shut peers out of a region, so that it can be bound again
 * @rmr: the region; it need not be bound, nor its endpoint connected
 *
 * Return: 0, -EBADF, or -EBUSY until its bind has completed.
 */
int dat_rmr_unbind(struct dat_rmr *rmr)
{
	if (IS_ERR_OR_NULL(rmr))
		return -EBADF;
	guard(mutex)(&rmr->lock);
	if (atomic_read_acquire(&rmr->obj.users) > 0)
		return -EBUSY;
	kdapl_rmr_unmap(rmr, !rmr->ep || kdapl_rmr_invalidate(rmr));
	return 0;
}
EXPORT_SYMBOL_GPL(dat_rmr_unbind);

/**
 * dat_rmr_free - unbind and free a remote memory region
 * @rmr: the region
 *
 * Return: 0, -EBADF, or -EBUSY until its bind has completed.
 */
int dat_rmr_free(struct dat_rmr *rmr)
{
	int err = IS_ERR_OR_NULL(rmr) ? -EBADF : kdapl_object_retire(&rmr->obj);

	if (err)
		return err;
	kdapl_rmr_deregister(rmr);
	kdapl_object_unuse(&rmr->pz->obj);
	kdapl_object_remove(&rmr->obj);
	return 0;
}
EXPORT_SYMBOL_GPL(dat_rmr_free);

static void kdapl_rmr_unplug(struct kdapl_object *obj)
{
	kdapl_rmr_deregister(container_of(obj, struct dat_rmr, obj));
}

static void kdapl_rmr_free(struct kdapl_object *obj)
{
	dat_rmr_free(container_of(obj, struct dat_rmr, obj));
}

const struct kdapl_object_type kdapl_rmr_type = {
	.unplug = kdapl_rmr_unplug,
	.free = kdapl_rmr_free,
};
