// SPDX-License-Identifier: GPL-2.0-only
/*
 * The life of a link.  An endpoint drains its link and lets go of it at once.
 * A reaper destroys it later, because destroying an id waits for the id's
 * handler, which takes the endpoint's lock, and on iWARP may wait for the peer.
 */
#include <kunit/visibility.h>

#include "dto.h"

/* How long a flushed queue pair waits for the connection manager to say why. */
#define KDAPL_STALL_TIMEOUT (5 * HZ)

/* Feed @step to the link's endpoint, unless that has let go of it. */
void kdapl_link_tell(struct kdapl_link *link, struct kdapl_step step)
{
	struct dat_ep *ep = link->ep;

	guard(mutex)(&ep->lock);
	if (ep->link == link)
		kdapl_ep_step(ep, step);
}

/* Any context. */
void kdapl_link_note(struct kdapl_link *link, enum kdapl_note note)
{
	if (!test_and_set_bit(note, &link->notes))
		queue_work(kdapl_wq, &link->work);
}

/* What has gone wrong with the queue pair; the reason is NONE if nothing has. */
struct kdapl_step kdapl_link_fault(struct kdapl_link *link)
{
	struct kdapl_step step;

	scoped_guard(spinlock, &link->lock) {
		step = link->fault;
	}
	if (!step.reason && test_bit_acquire(KDAPL_NOTE_QP_ERROR, &link->notes)) {
		struct rdma_verdict verdict = rdma_classify_qp_event(READ_ONCE(link->qp_event));

		step = KDAPL_VERDICT(FAULT, DAT_QP_FAILED, verdict);
	}
	return step;
}

static void kdapl_link_work(struct work_struct *work)
{
	struct kdapl_link *link = container_of(work, struct kdapl_link, work);
	struct kdapl_step fault = kdapl_link_fault(link);

	if (fault.reason)
		kdapl_link_tell(link, fault);
	if (test_and_clear_bit(KDAPL_NOTE_EARLY_DATA, &link->notes))
		kdapl_link_tell(link, (struct kdapl_step){ KDAPL_IN_EARLY_DATA });
	if (test_and_clear_bit(KDAPL_NOTE_IDLE, &link->notes))
		kdapl_link_tell(link, (struct kdapl_step){ KDAPL_IN_IDLE });
}

static void kdapl_link_deadline(struct work_struct *work)
{
	kdapl_link_tell(container_of(work, struct kdapl_link, deadline.work),
			KDAPL_FAILURE(DEADLINE, DAT_TIMED_OUT, -ETIMEDOUT));
}

static void kdapl_link_stall(struct work_struct *work)
{
	kdapl_link_tell(container_of(work, struct kdapl_link, stall.work),
			KDAPL_FAILURE(FAULT, DAT_QP_FAILED, -EIO));
}

/*
 * An InfiniBand or RoCE adapter fails a request that is not acknowledged, so one
 * that lasts is waiting for a live peer's receive.  rxe takes the highest retry
 * count to mean for ever, and any lower one would not outlast an outage of a few
 * seconds.  TCP does not notice a peer that dies while it owes a read's data.
 */
static bool kdapl_link_needs_watch(struct kdapl_link *link)
{
	struct ib_device *ib = link->device->ib;

	return link->finishing || rdma_has_quirk(ib, RDMA_QUIRK_RETRIES_FOR_EVER) ||
	       rdma_protocol_iwarp(ib, link->id->port_num);
}

/* Start the clock on the outstanding requests. */
void kdapl_link_watch(struct kdapl_link *link)
{
	lockdep_assert_held(&link->lock);
	link->progress = jiffies;
	if (kdapl_link_needs_watch(link))
		queue_delayed_work(kdapl_wq, &link->watch, KDAPL_PROGRESS_TIMEOUT);
}

static void kdapl_link_check_progress(struct work_struct *work)
{
	struct kdapl_link *link = container_of(work, struct kdapl_link, watch.work);
	long left;

	scoped_guard(spinlock, &link->lock) {
		if (!link->requests)
			return;
		left = link->progress + KDAPL_PROGRESS_TIMEOUT - jiffies;
	}
	if (left > 0)
		queue_delayed_work(kdapl_wq, &link->watch, left);
	else
		kdapl_link_tell(link, KDAPL_FAILURE(FAULT, DAT_NO_PROGRESS, -ETIMEDOUT));
}

/*
 * A work request has failed.  A flush alone is no fault yet: iWARP flushes a
 * connection that the peer has closed in good order before it says so.
 */
void kdapl_link_failed(struct kdapl_link *link, enum ib_wc_status status)
{
	struct rdma_verdict verdict = rdma_classify_completion(status, false);

	lockdep_assert_held(&link->lock);
	if (verdict.fault == RDMA_FAULT_FLUSH) {
		queue_delayed_work(kdapl_wq, &link->stall, KDAPL_STALL_TIMEOUT);
	} else if (!link->fault.reason) {
		link->fault = KDAPL_VERDICT(FAULT, DAT_TRANSFER_FAILED, verdict);
		kdapl_link_note(link, KDAPL_NOTE_FAULT);
	}
}

static void kdapl_link_chain_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct kdapl_link *link = cq->cq_context;

	guard(spinlock)(&link->lock);
	if (wc->status != IB_WC_SUCCESS)
		kdapl_link_failed(link, wc->status);
}

static void kdapl_link_invalidated(struct ib_cq *cq, struct ib_wc *wc)
{
	struct kdapl_link *link = cq->cq_context;

	kdapl_link_chain_done(cq, wc);
	link->invalid = wc->status == IB_WC_SUCCESS;
	complete(&link->invalidated);
}

/*
 * Kill @key, if the send queue is empty: the device then needs nothing from the peer.
 * Returns whether it is dead.  If not, no work request names it any more.
 */
bool kdapl_link_invalidate(struct kdapl_link *link, u32 key)
{
	struct ib_send_wr wr = {
		.wr_cqe = &link->invalidation,
		.opcode = IB_WR_LOCAL_INV,
		.send_flags = IB_SEND_SIGNALED,
		.ex.invalidate_rkey = key,
	};

	lockdep_assert_held(&link->ep->lock);
	scoped_guard(spinlock, &link->lock) {
		if (link->requests || link->fault.reason)
			return false;
	}
	if (ib_post_send(link->qp, &wr, NULL))
		return false;
	if (wait_for_completion_timeout(&link->invalidated, KDAPL_STALL_TIMEOUT))
		return link->invalid;
	kdapl_ep_step(link->ep, KDAPL_FAILURE(FAULT, DAT_NO_PROGRESS, -ETIMEDOUT));
	return false;
}

static void kdapl_link_qp_event(struct ib_event *event, void *context)
{
	struct kdapl_link *link = context;

	if (event->event == IB_EVENT_COMM_EST) {
		kdapl_link_note(link, KDAPL_NOTE_EARLY_DATA);
	} else if (rdma_classify_qp_event(event->event).fault) {
		WRITE_ONCE(link->qp_event, event->event);
		kdapl_link_note(link, KDAPL_NOTE_QP_ERROR);
	}
}

/* Start a graceful close.  True if no request is outstanding; else IDLE follows. */
bool kdapl_link_finish(struct kdapl_link *link)
{
	guard(spinlock)(&link->lock);
	link->finishing = link->requests;
	if (link->finishing)
		kdapl_link_watch(link);
	return !link->finishing;
}

/*
 * An iWARP adapter goes on with a setup whatever becomes of its queue pair, and may
 * never flush that.  The receives are safe only when the setup has ended, for which
 * rdma_disconnect() waits, and the queue pair is gone.
 */
static void kdapl_link_abandon(struct kdapl_link *link)
{
	rdma_disconnect(link->id);
	rdma_stop_qp(link->qp);
	rdma_stop_polling(link->cq);
	ib_destroy_qp(link->qp);
	link->qp = NULL;
}

/* Stop the queue pair, and complete each of its transfers. */
void kdapl_link_drain(struct kdapl_link *link)
{
	struct ib_device *ib = link->device->ib;
	bool iwarp;

	lockdep_assert_held(&link->ep->lock);
	if (!link->armed)
		return;
	link->armed = false;
	iwarp = rdma_protocol_iwarp(ib, link->id->port_num);
	rdma_poll_now(link->cq);
	if (iwarp && !link->open && !rdma_has_quirk(ib, RDMA_QUIRK_BLOCKING_CONNECT)) {
		kdapl_link_abandon(link);
	} else {
		/* Before RTS it has taken no packet, and qedr would not flush it. */
		if (rdma_stop_qp(link->qp) && (link->ready || iwarp))
			ib_drain_qp(link->qp);
		rdma_stop_polling(link->cq);
	}
	kdapl_dto_flush_posted(link);
}

static void kdapl_link_reap(struct work_struct *work)
{
	struct kdapl_link *link = container_of(work, struct kdapl_link, reaper);

	/* The id goes first: an iWARP driver pins the queue pair for it. */
	rdma_destroy_id(link->id);
	if (link->ep) {
		if (link->qp)
			ib_destroy_qp(link->qp);
		ib_free_cq(link->cq);
		cancel_work_sync(&link->work);
		cancel_delayed_work_sync(&link->deadline);
		cancel_delayed_work_sync(&link->stall);
		cancel_delayed_work_sync(&link->watch);
		kdapl_pz_unhold(link->pz);
		kdapl_object_put(&link->ep->obj);
	}
	kdapl_device_unhold(link->device);
	kfree(link);
}

/* In the end the id rejects, withdraws or disconnects, as its state requires. */
void kdapl_link_put(struct kdapl_link *link)
{
	if (refcount_dec_and_test(&link->ref))
		queue_work(kdapl_reap_wq, &link->reaper);
}
EXPORT_SYMBOL_IF_KUNIT(kdapl_link_put);

/*
 * Make a link around the id of @request, or around a new id if that is NULL.
 * The caller's listener or endpoint keeps the device from going.
 */
struct kdapl_link *kdapl_link_create(struct dat_ia *ia, struct rdma_cm_id *request)
{
	struct kdapl_link *link = kzalloc(sizeof(*link), GFP_KERNEL);

	if (!link)
		return NULL;
	link->id = request ?: rdma_create_id(ia->net, kdapl_link_event, link,
					     RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(link->id)) {
		kfree(link);
		return NULL;
	}
	if (!request)
		rdma_try(rdma_set_reporting, link->id, RDMA_REPORT_SHARED);
	link->id->event_handler = kdapl_link_event;
	link->id->context = link;
	link->device = ia->device;
	refcount_inc(&link->device->holds);
	refcount_set(&link->ref, 1);
	link->passive = request;
	link->born = jiffies;
	link->chain_cqe.done = kdapl_link_chain_done;
	link->invalidation.done = kdapl_link_invalidated;
	init_completion(&link->invalidated);
	spin_lock_init(&link->lock);
	INIT_LIST_HEAD(&link->early);
	INIT_LIST_HEAD(&link->posted);
	INIT_WORK(&link->work, kdapl_link_work);
	INIT_DELAYED_WORK(&link->deadline, kdapl_link_deadline);
	INIT_DELAYED_WORK(&link->stall, kdapl_link_stall);
	INIT_DELAYED_WORK(&link->watch, kdapl_link_check_progress);
	INIT_WORK(&link->reaper, kdapl_link_reap);
	return link;
}

/* Room for every request of ordinary shape, and for one of the most scattered. */
static u32 kdapl_link_send_wrs(struct dat_ep *ep, struct ib_device *ib)
{
	u32 sges = min_not_zero(ep->obj.ia->attr.max_iov, (u32)ib->attrs.max_sge_rd);

	return ep->param.max_request_dtos * KDAPL_WRS_PER_REQUEST +
	       DIV_ROUND_UP(KDAPL_MAX_RDMA_PAGES, max(sges, 1U));
}

/* Give @link a queue pair, and make it the link of @ep.  A failure changes nothing. */
int kdapl_link_attach(struct kdapl_link *link, struct dat_ep *ep)
{
	struct ib_device *ib = link->device->ib;
	u32 send_wrs = kdapl_link_send_wrs(ep, ib);
	struct ib_qp_init_attr attr = {
		.event_handler = kdapl_link_qp_event,
		.qp_context = link,
		.qp_type = IB_QPT_RC,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		/* Not yet the connection's port: this only tells rdma_rw the protocol. */
		.port_num = link->id->port_num ?: rdma_start_port(ib),
		.cap = {
			/* One more of each, for the drain. */
			.max_send_wr = send_wrs + 1,
			.max_recv_wr = ep->param.max_recv_dtos + 1,
			.max_send_sge = ep->obj.ia->attr.max_iov,
			.max_recv_sge = ep->obj.ia->attr.max_iov,
			.max_rdma_ctxs = max(ep->param.max_rdma_read_out, 1U),
		},
	};
	struct ib_cq *cq;
	struct ib_qp *qp;

	lockdep_assert_held(&ep->lock);
	cq = ib_alloc_cq(ib, link, attr.cap.max_send_wr + attr.cap.max_recv_wr,
			 rdma_next_comp_vector(ib), IB_POLL_WORKQUEUE);
	if (IS_ERR(cq))
		return -ENOMEM;
	attr.send_cq = cq;
	attr.recv_cq = cq;
	qp = ib_create_qp(ep->param.pz->pd, &attr);
	if (IS_ERR(qp)) {
		ib_free_cq(cq);
		return -ENOMEM;
	}

	link->cq = cq;
	link->qp = qp;
	link->free_wrs = send_wrs;
	link->max_reads = ep->param.max_rdma_read_out;
	link->pz = ep->param.pz;
	kdapl_pz_hold(link->pz);
	link->ep = ep;
	kdapl_object_get(&ep->obj);
	ep->link = link;
	return 0;
}
