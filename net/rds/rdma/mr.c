// SPDX-License-Identifier: GPL-2.0-only
/*
 * Regions for peers to read and write.  One covers exactly the bytes that the
 * program named, and its key is dead as soon as it is freed.  Making and destroying
 * an MR are firmware commands, so a link that works invalidates it instead, and keeps it.
 */
#include "rdma.h"

#define SMALL_MR_PAGES	2
#define MAX_SPARE_MRS	256

#define count_mr(large, what) \
	this_cpu_inc(*((large) ? &rds_rdma_counters.ib_rdma_mr_1m_##what : \
				 &rds_rdma_counters.ib_rdma_mr_8k_##what))

/**
 * struct region - the transport's part of a region
 * @mr: the core's part; first, because the core frees it
 * @dev: its device, which it keeps from being freed but not from being removed
 * @dev_node: in the device's list
 * @ib_mr: NULL once it is revoked or kept as a spare
 * @mapped: it has not been revoked; under the device's mutex
 * @link_node: in a link's lists while it is being registered or invalidated
 * @cqe: for @wr
 * @wr: registers it
 * @valid: @wr has completed
 * @parted: set by the link or by a killed waiter; whichever is second owns it
 * @settled: completes when it is registered, or never will be; then the same for invalid
 */
struct region {
	struct rds_mr mr;
	struct rds_rdma_dev *dev;
	struct list_head dev_node;
	struct ib_mr *ib_mr;
	bool mapped;
	struct list_head link_node;
	struct ib_cqe cqe;
	struct ib_reg_wr wr;
	bool valid;
	unsigned long parted;
	struct completion settled;
};

static struct region *rds_rdma_to_region(struct rds_mr *mr)
{
	return container_of(mr, struct region, mr);
}

static bool rds_rdma_mr_is_large(const struct rds_pins *pins)
{
	return pins->nents > SMALL_MR_PAGES;
}

static void rds_rdma_mr_registered(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rds_rdma_link *rl = cq->cq_context;

	guard(spinlock_bh)(&rl->tx.lock);
	container_of(wc->wr_cqe, struct region, cqe)->valid = true;
	rl->tx.room++;
	queue_work(rds_rdma_workqueue, &rl->work);
}

static struct list_head *rds_rdma_spares_for(struct rds_rdma_link *rl, const struct rds_pins *pins)
{
	BUILD_BUG_ON(RDS_MAX_PAYLOAD / PAGE_SIZE + 1 > BIT(RDS_RDMA_MR_ORDERS - 1));
	return &rl->spare_mrs[order_base_2(pins->nents)];
}

/* The spare that has waited longest, so that a key is slow to come round again. */
static struct ib_mr *rds_rdma_get_mr(struct rds_rdma_link *rl, const struct rds_pins *pins)
{
	struct ib_mr *ib_mr;

	scoped_guard(spinlock_bh, &rl->tx.lock) {
		ib_mr = list_first_entry_or_null(rds_rdma_spares_for(rl, pins), struct ib_mr,
						 qp_entry);
		if (ib_mr) {
			list_del(&ib_mr->qp_entry);
			rl->nr_spare_mrs--;
			count_mr(rds_rdma_mr_is_large(pins), reused);
			return ib_mr;
		}
	}
	return ib_alloc_mr(rl->dev->pd, IB_MR_TYPE_MEM_REG,
			   min_t(u32, roundup_pow_of_two(pins->nents),
				 rdma_max_region_pages(rl->dev->ib)));
}

static struct ib_mr *rds_rdma_mr_map(struct rds_rdma_link *rl, const struct rds_pins *pins)
{
	struct ib_mr *ib_mr = rds_rdma_get_mr(rl, pins);
	struct rds_rdma_dev *dev = rl->dev;
	int nents;

	if (IS_ERR(ib_mr))
		return ib_mr;
	nents = rdma_region_map(dev->ib, pins->sg, pins->nents);
	if (nents && ib_map_mr_sg(ib_mr, pins->sg, nents, NULL, PAGE_SIZE) == nents) {
		/* Addresses count from the start of the first page. */
		ib_mr->iova = pins->sg->offset;
		rdma_renew_key(ib_mr);
		return ib_mr;
	}
	if (nents)
		rdma_region_unmap(dev->ib, pins->sg, pins->nents);
	ib_dereg_mr(ib_mr);
	return ERR_PTR(-ENOMEM);
}

static bool rds_rdma_claim_quota(struct rds_rdma_dev *dev, bool large)
{
	guard(mutex)(&dev->mr_mutex);
	if (dev->nr_mrs[large] >= (large ? rds_rdma_settings.max_large_mrs :
					   rds_rdma_settings.max_small_mrs))
		return false;
	dev->nr_mrs[large]++;
	return true;
}

struct rds_mr *rds_rdma_mr_create(struct rds_link *link, const struct rds_pins *pins)
{
	struct rds_rdma_dev *dev = to_rdma_link(link)->dev;
	bool large = rds_rdma_mr_is_large(pins);
	struct region *region;
	struct ib_mr *ib_mr;

	WRITE_ONCE(to_rdma_link(link)->has_keys, true);
	if (pins->nents > rdma_max_region_pages(dev->ib))
		return ERR_PTR(-EMSGSIZE);
	if (!rds_rdma_claim_quota(dev, large)) {
		count_mr(large, pool_depleted);
		return ERR_PTR(-EAGAIN);
	}
	region = kzalloc(sizeof(*region), GFP_KERNEL);
	ib_mr = region ? rds_rdma_mr_map(to_rdma_link(link), pins) : ERR_PTR(-ENOMEM);

	guard(mutex)(&dev->mr_mutex);
	if (IS_ERR(ib_mr)) {
		dev->nr_mrs[large]--;
		kfree(region);
		return ERR_CAST(ib_mr);
	}
	kref_get(&dev->ref);
	region->dev = dev;
	region->ib_mr = ib_mr;
	region->mapped = true;
	region->mr.key = ib_mr->rkey;
	init_completion(&region->settled);
	list_add(&region->dev_node, &dev->mrs);
	count_mr(large, alloc);
	return &region->mr;
}

void rds_rdma_mr_register(struct rds_link *link, struct rds_mr *mr)
{
	struct rds_rdma_link *rl = to_rdma_link(link);
	struct region *region = rds_rdma_to_region(mr);

	region->cqe.done = rds_rdma_mr_registered;
	region->wr = (struct ib_reg_wr){
		.wr = {
			.wr_cqe = &region->cqe,
			.opcode = IB_WR_REG_MR,
			.send_flags = IB_SEND_SIGNALED,
		},
		.mr = region->ib_mr,
		.key = mr->key,
		.access = IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE,
	};
	count_mr(rds_rdma_mr_is_large(&mr->pins), used);

	guard(spinlock_bh)(&rl->tx.lock);
	list_add_tail(&region->link_node, &rl->tx.regs);
	rds_rdma_regs_post(rl);
}

/* Some mlx5 have atomics but not in a fast registration, which only a post shows. */
static bool rds_rdma_post_with_atomics(struct rds_rdma_link *rl, struct region *region)
{
	struct rds_rdma_dev *dev = rl->dev;
	struct ib_reg_wr wr = region->wr;
	int err;

	if (dev->ib->attrs.atomic_cap == IB_ATOMIC_NONE || READ_ONCE(dev->refuses_atomic_regions))
		return false;
	wr.access |= IB_ACCESS_REMOTE_ATOMIC;
	err = ib_post_send(rl->qp, &wr.wr, NULL);
	if (err == -EINVAL)
		WRITE_ONCE(dev->refuses_atomic_regions, true);
	else if (err)
		rds_rdma_tx_give_up(rl, err, "posting a registration");
	return err != -EINVAL;
}

void rds_rdma_regs_post(struct rds_rdma_link *rl)
{
	struct region *region, *next;

	list_for_each_entry_safe(region, next, &rl->tx.regs, link_node) {
		if (!rl->tx.open || !rl->tx.room)
			break;
		rl->tx.room--;
		list_move_tail(&region->link_node, &rl->posted_regs);
		if (!rds_rdma_post_with_atomics(rl, region))
			rds_rdma_tx_post(rl, &region->wr.wr);
	}
}

/* Lets go of the regions that are registered, or with @all of the rest too. */
void rds_rdma_regs_finish(struct rds_rdma_link *rl, bool all)
{
	struct region *region, *next;
	LIST_HEAD(finished);

	scoped_guard(spinlock_bh, &rl->tx.lock) {
		if (all)
			list_splice_init(&rl->tx.regs, &finished);
		list_for_each_entry_safe(region, next, &rl->posted_regs, link_node)
			if (all || region->valid)
				list_move_tail(&region->link_node, &finished);
	}
	list_for_each_entry_safe(region, next, &finished, link_node) {
		if (test_and_set_bit(0, &region->parted))
			rds_mr_destroy(&region->mr);
		else
			complete(&region->settled);
	}
}

void rds_rdma_regs_init(struct rds_rdma_link *rl)
{
	INIT_LIST_HEAD(&rl->posted_regs);
	INIT_LIST_HEAD(&rl->posted_invalidations);
	for (u32 order = 0; order < RDS_RDMA_MR_ORDERS; order++)
		INIT_LIST_HEAD(&rl->spare_mrs[order]);
}

/* The queue pair is gone, and nobody holds the link. */
void rds_rdma_regs_exit(struct rds_rdma_link *rl)
{
	struct region *region, *next_region;
	struct ib_mr *ib_mr, *next_mr;

	rds_rdma_regs_finish(rl, true);
	list_for_each_entry_safe(region, next_region, &rl->posted_invalidations, link_node)
		complete(&region->settled);
	for (u32 order = 0; order < RDS_RDMA_MR_ORDERS; order++)
		list_for_each_entry_safe(ib_mr, next_mr, &rl->spare_mrs[order], qp_entry)
			ib_dereg_mr(ib_mr);
}

/* No socket has the region any more, and its device waits for this link: it is ours. */
static void rds_rdma_mr_invalidated(struct ib_cq *cq, struct ib_wc *wc)
{
	struct region *region = container_of(wc->wr_cqe, struct region, cqe);
	struct rds_rdma_link *rl = cq->cq_context;

	scoped_guard(spinlock_bh, &rl->tx.lock) {
		rl->tx.room++;
		list_del(&region->link_node);
		if (rl->nr_spare_mrs < MAX_SPARE_MRS) {
			list_add_tail(&region->ib_mr->qp_entry,
				      rds_rdma_spares_for(rl, &region->mr.pins));
			rl->nr_spare_mrs++;
			region->ib_mr = NULL;
		}
	}
	complete(&region->settled);
}

/* A queue that is backed up may be waiting for a dead peer. */
bool rds_rdma_mr_invalidate(struct rds_link *link, struct rds_mr *mr)
{
	struct rds_rdma_link *rl = to_rdma_link(link);
	struct region *region = rds_rdma_to_region(mr);
	struct ib_send_wr wr = {
		.wr_cqe = &region->cqe,
		.opcode = IB_WR_LOCAL_INV,
		.send_flags = IB_SEND_SIGNALED,
		.ex.invalidate_rkey = mr->key,
	};

	guard(spinlock_bh)(&rl->tx.lock);
	if (rl->dev != region->dev || !rl->tx.open || rl->tx.room < rl->tx.depth / 4)
		return false;
	region->cqe.done = rds_rdma_mr_invalidated;
	rl->tx.room--;
	list_add_tail(&region->link_node, &rl->posted_invalidations);
	rds_rdma_tx_post(rl, &wr);
	return true;
}

bool rds_rdma_mr_wait_invalid(struct rds_mr *mr, long timeout)
{
	return wait_for_completion_timeout(&rds_rdma_to_region(mr)->settled, timeout);
}

/* Returns -EINTR if the caller was killed, and has left the region to its link. */
int rds_rdma_mr_wait(struct rds_mr *mr)
{
	struct region *region = rds_rdma_to_region(mr);

	if (wait_for_completion_killable(&region->settled)) {
		if (!test_and_set_bit(0, &region->parted))
			return -EINTR;
		wait_for_completion(&region->settled);
	}
	return region->valid ? 0 : -ENODEV;
}

void rds_rdma_mr_sync(struct rds_mr *mr, bool for_cpu)
{
	struct region *region = rds_rdma_to_region(mr);

	guard(mutex)(&region->dev->mr_mutex);
	if (region->mapped)
		rdma_region_sync(region->dev->ib, mr->pins.sg, mr->pins.nents, for_cpu);
}

static void rds_rdma_region_revoke(struct region *region)
{
	const struct rds_pins *pins = &region->mr.pins;
	struct rds_rdma_dev *dev = region->dev;

	lockdep_assert_held(&dev->mr_mutex);
	if (!region->mapped)
		return;
	if (region->ib_mr)
		ib_dereg_mr(region->ib_mr);
	region->ib_mr = NULL;
	region->mapped = false;
	rdma_region_unmap(dev->ib, pins->sg, pins->nents);
	list_del(&region->dev_node);
	dev->nr_mrs[rds_rdma_mr_is_large(pins)]--;
	count_mr(rds_rdma_mr_is_large(pins), free);
}

void rds_rdma_mr_revoke(struct rds_mr *mr)
{
	struct region *region = rds_rdma_to_region(mr);

	scoped_guard(mutex, &region->dev->mr_mutex)
		rds_rdma_region_revoke(region);
	rds_rdma_dev_put(region->dev);
}

/* The device is going.  Its regions stay with their sockets, but their keys are dead. */
void rds_rdma_mrs_revoke(struct rds_rdma_dev *dev)
{
	struct region *region, *next;

	guard(mutex)(&dev->mr_mutex);
	list_for_each_entry_safe(region, next, &dev->mrs, dev_node)
		rds_rdma_region_revoke(region);
}
