// SPDX-License-Identifier: GPL-2.0-only
/*
 * The outages of kernel modules that keep no account of their own, such as NVMe-oF
 * and iSER.  A program's failure is no outage of the host's, or any user could make
 * one.  All is under the id's lock.
 */
#include "report.h"

/* Longer than a lost ARP request or a busy server costs. */
#define CMA_STALL_TIME (3 * HZ)

struct cma_watch {
	struct delayed_work work;
	struct cma_id *id;
	struct rdma_outage outage;
};

static bool cma_has_outages(const struct cma_id *id)
{
	return !id->user && id->reporting == RDMA_REPORT_ALL && id->pub.qp_type != IB_QPT_UD;
}

static enum rdma_reason cma_stall_reason(struct cma_id *id, const struct rdma_flight *flight)
{
	switch (id->state) {
	case CMA_ADDR_QUERY:
		return RDMA_REASON_NO_NEIGHBOUR;
	case CMA_ROUTE_QUERY:
		return RDMA_REASON_NO_SUBNET_MANAGER;
	case CMA_CONNECTING:
		return flight->progress.obstacle ?: RDMA_REASON_PEER_SILENT;
	default:
		return RDMA_REASON_NONE;
	}
}

static void cma_watch_expire(struct work_struct *work)
{
	struct cma_watch *watch = container_of(work, struct cma_watch, work.work);
	struct cma_id *id = watch->id;
	struct rdma_flight flight;
	enum rdma_reason reason;

	guard(spinlock)(&id->lock);
	cma_describe(id, &flight, NULL);
	reason = cma_stall_reason(id, &flight);
	if (reason)
		rdma_outage_begin(&watch->outage, &flight, reason);
}

/* A wait for the network begins, in a call of the consumer's. */
void cma_watch_start(struct cma_id *id)
{
	struct cma_watch *watch = id->watch;

	if (!cma_has_outages(id))
		return;
	if (!watch) {
		watch = kzalloc(sizeof(*watch), GFP_NOIO | __GFP_NOWARN);
		if (!watch)
			return;
		watch->id = id;
		INIT_DELAYED_WORK(&watch->work, cma_watch_expire);
		scoped_guard(spinlock, &id->lock)
			id->watch = watch;
	}
	cancel_delayed_work(&watch->work);
	schedule_delayed_work(&watch->work, CMA_STALL_TIME);
}

/* @id gets no more events. */
void cma_watch_stop(struct cma_id *id)
{
	struct cma_watch *watch = id->watch;

	if (!watch)
		return;
	cancel_delayed_work_sync(&watch->work);
	scoped_guard(spinlock, &id->lock)
		id->watch = NULL;
	rdma_outage_release(&watch->outage);
	kfree(watch);
}

/* @id has failed, so it is for its successor to keep the outage open. */
void cma_outage_begin(struct cma_id *id, const struct rdma_flight *flight,
		      enum rdma_reason reason)
{
	lockdep_assert_held(&id->lock);

	if (!id->watch || id->state == CMA_CLOSING)
		return;
	rdma_outage_begin(&id->watch->outage, flight, reason);
	rdma_outage_release(&id->watch->outage);
}

/* A connection that the peer made counts too, since in RDS either end may. */
void cma_outage_end(struct cma_id *id, const struct rdma_flight *flight)
{
	/* Such a consumer knows better when its service works. */
	if (id->reporting == RDMA_REPORT_SHARED && !id->passive)
		return;
	if (!cma_has_outages(id)) {
		rdma_flight_recover(flight);
		return;
	}
	guard(spinlock)(&id->lock);
	rdma_outage_end(id->watch ? &id->watch->outage : &(struct rdma_outage){}, flight);
}
