// SPDX-License-Identifier: GPL-2.0-only
/* A link's queue pair and completion queue: made, polled and destroyed. */
#include "rdma.h"

#define POLL_BATCH	16
#define POLL_ROUNDS	16
/* iWARP needs a region for each piece of an RDMA read that is under way. */
#define READ_REGIONS	4
#define MAX_SGES	(1 + RDS_RDMA_WIDE_FRAGS)
/* A flush takes milliseconds, but never comes for a request that the device refused. */
#define FLUSH_PATIENCE	(2 * HZ)

static atomic_t accepted_links;

static void rds_rdma_completion_failed(struct rds_rdma_link *rl, const struct ib_wc *wc)
{
	struct rdma_verdict verdict = rdma_classify_completion(wc->status, rl->dev->iwarp);

	if (verdict.fault == RDMA_FAULT_ACCESS)
		rl->ops.refused = true;
	/* A link that has carried nothing is usually the loser of a crossing. */
	else if (wc->status == IB_WC_WR_FLUSH_ERR && !rl->heard)
		verdict.fault = RDMA_FAULT_WITHDRAWN;
	rds_link_lose(&rl->link, verdict);
}

/* Returns whether the queue may hold more. */
static bool rds_rdma_poll_some(struct rds_rdma_link *rl)
{
	struct ib_wc wcs[POLL_BATCH] __uninitialized;
	int nr = ib_poll_cq(rl->cq, POLL_BATCH, wcs);

	for (struct ib_wc *wc = wcs; wc < wcs + nr; wc++) {
		if (unlikely(wc->status != IB_WC_SUCCESS)) {
			/*
			 * A flush follows from something else.  Before the link is up,
			 * that is an event of the CM's, which says more.
			 */
			if (wc->status != IB_WC_WR_FLUSH_ERR || READ_ONCE(rl->tx.open))
				rds_rdma_completion_failed(rl, wc);
			rl->broken = true;
			rds_rdma_ops_note_failure(wc);
		} else if (wc->wr_cqe) {
			wc->wr_cqe->done(rl->cq, wc);
		}
	}
	return nr == POLL_BATCH;
}

static void rds_rdma_finish_poll(struct rds_rdma_link *rl)
{
	if (rl->polled.acked)
		rds_link_acked(&rl->link, rl->polled.acked);
	rds_rdma_tx_update(rl, &rl->polled);
	memset(&rl->polled, 0, sizeof(rl->polled));
}

/* The last fragment of a message is solicited, so those before it need wake nobody. */
static bool rds_rdma_link_rearm(struct rds_rdma_link *rl)
{
	enum ib_cq_notify_flags when = rds_rdma_rx_can_wait(rl) ? IB_CQ_SOLICITED : IB_CQ_NEXT_COMP;

	return ib_req_notify_cq(rl->cq, when | IB_CQ_REPORT_MISSED_EVENTS) <= 0;
}

static void rds_rdma_link_poll(struct tasklet_struct *tasklet)
{
	struct rds_rdma_link *rl = from_tasklet(rl, tasklet, poller);
	int qp_error = READ_ONCE(rl->qp_error);
	unsigned int rounds = POLL_ROUNDS;
	bool more;

	/* Pairs with rds_rdma_link_setup(). */
	if (!smp_load_acquire(&rl->polling))
		return;
	rds_rdma_count(ib_tasklet_call);
	do {
		more = rds_rdma_poll_some(rl);
	} while (more && --rounds);

	if (unlikely(qp_error))
		rds_link_lose(&rl->link, rdma_classify_qp_event(qp_error - 1));
	if (unlikely(rl->polled.heard && !rl->heard)) {
		rl->heard = true;
		rds_rdma_first_frame(rl);
	}
	rds_rdma_rx_refill(rl);
	rds_rdma_finish_poll(rl);

	if (more || !rds_rdma_link_rearm(rl))
		tasklet_schedule(tasklet);
}

static void rds_rdma_cq_ready(struct ib_cq *cq, void *context)
{
	struct rds_rdma_link *rl = context;

	rds_rdma_count(ib_evt_handler_call);
	tasklet_schedule(&rl->poller);
}

/* Possibly a hard interrupt, so the poll does the rest. */
static void rds_rdma_async_event(struct ib_event *event, void *context)
{
	struct rds_rdma_link *rl = context;

	if (!rdma_classify_qp_event(event->event).fault)
		return;
	WRITE_ONCE(rl->qp_error, event->event + 1);
	tasklet_schedule(&rl->poller);
}

void rds_rdma_resume(struct rds_link *link)
{
	tasklet_schedule(&to_rdma_link(link)->poller);
}

static void rds_rdma_link_work(struct work_struct *work)
{
	struct rds_rdma_link *rl = container_of(work, struct rds_rdma_link, work);

	if (READ_ONCE(rl->tell_cm)) {
		WRITE_ONCE(rl->tell_cm, false);
		rdma_notify(rl->id, IB_EVENT_COMM_EST);
	}
	rds_rdma_regs_finish(rl, false);
	rds_rdma_ops_advance(rl);
	rds_rdma_xmit(&rl->link, true);
}

struct rds_rdma_link *rds_rdma_link_alloc(struct rds_conn *conn, bool passive)
{
	struct rds_rdma_link *rl = kzalloc(sizeof(*rl), GFP_KERNEL);

	if (!rl)
		return NULL;
	rds_link_init(&rl->link, conn, passive);
	rl->link.port = rds_rdma_port(&rl->link.key->laddr, false);
	rl->link.stage = passive ? "accepting" : "resolving the address";
	INIT_WORK(&rl->connect_work, rds_rdma_send_request);
	tasklet_setup(&rl->poller, rds_rdma_link_poll);
	INIT_WORK(&rl->work, rds_rdma_link_work);
	INIT_LIST_HEAD(&rl->rx.chunks);
	INIT_LIST_HEAD(&rl->ops.runs);
	rds_rdma_regs_init(rl);
	rds_rdma_tx_init(rl);
	rds_rdma_path_init(rl);
	if (passive) {
		u32 limit = READ_ONCE(rds_rdma_settings.max_accepted_links);

		rl->link.over_budget = atomic_inc_return(&accepted_links) >
				       rds_peers_share(rl->link.key, limit);
	}
	return rl;
}

static void rds_rdma_destroy_queues(struct rds_rdma_link *rl)
{
	if (rl->qp)
		ib_destroy_qp(rl->qp);
	if (rl->cq)
		ib_destroy_cq(rl->cq);
	tasklet_kill(&rl->poller);
}

static void rds_rdma_link_forget(struct rds_rdma_link *rl)
{
	if (rl->link.passive)
		atomic_dec(&accepted_links);
	kfree(rl);
}

static void rds_rdma_linger(struct work_struct *work)
{
	struct rds_rdma_link *rl = container_of(work, struct rds_rdma_link, linger_work);

	rds_rdma_destroy_queues(rl);
	rds_rdma_lingerer_gone(rl->dev);
	rds_rdma_link_forget(rl);
}

void rds_rdma_link_free(struct rds_link *link)
{
	struct rds_rdma_link *rl = to_rdma_link(link);

	disable_work_sync(&rl->steer_work);
	rds_rdma_path_leave(rl);
	if (rl->lingers) {
		INIT_WORK(&rl->linger_work, rds_rdma_linger);
		queue_work(rds_rdma_workqueue, &rl->linger_work);
	} else {
		rds_rdma_link_forget(rl);
	}
}

/* Drivers round a queue up to a power of two after adding an entry, so stay below one. */
static void rds_rdma_choose_depths(struct rds_rdma_link *rl)
{
	const struct ib_device_attr *attrs = &rl->dev->ib->attrs;
	unsigned long limit = min(attrs->max_qp_wr / 2, attrs->max_cqe / 4);
	u32 tx = min(READ_ONCE(rds_rdma_settings.max_send_wr), limit);
	u32 rx = min(READ_ONCE(rds_rdma_settings.max_recv_wr), limit);

	rl->tx.depth = max_t(u32, tx, RDS_RDMA_MIN_TX_DEPTH + READ_REGIONS + 1) - READ_REGIONS - 1;
	rl->rx.max_size = max(round_down(rx - 1, RDS_RDMA_RX_CHUNK), RDS_RDMA_RX_CHUNK);
}

/* It spares a software device a key lookup.  siw has too little room for it. */
static bool rds_rdma_wants_inline(const struct rds_rdma_link *rl)
{
	return ib_uses_virt_dma(rl->dev->ib) && !rl->dev->iwarp;
}

static int rds_rdma_create_queues(struct rds_rdma_link *rl)
{
	struct ib_device *ib = rl->dev->ib;
	struct ib_cq_init_attr cq_attr = {
		.cqe = rl->tx.depth + rl->rx.max_size,
		.comp_vector = rdma_next_comp_vector(ib),
	};
	struct ib_qp_init_attr qp_attr = {
		.event_handler = rds_rdma_async_event,
		.qp_context = rl,
		.cap = {
			.max_send_wr = rl->tx.depth,
			.max_recv_wr = rl->rx.max_size,
			.max_send_sge = min(ib->attrs.max_send_sge, MAX_SGES),
			.max_recv_sge = min(ib->attrs.max_recv_sge,
					    rds_rdma_can_widen(rl) ? MAX_SGES : 2),
			.max_inline_data = rds_rdma_wants_inline(rl) ? RDS_RDMA_SLOT_BYTES : 0,
			.max_rdma_ctxs = READ_REGIONS,
		},
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_RC,
		.port_num = rl->id->port_num,
	};
	struct ib_cq *cq = ib_create_cq(ib, rds_rdma_cq_ready, rds_rdma_async_event, rl, &cq_attr);
	int err;

	if (IS_ERR(cq))
		return PTR_ERR(cq);
	rl->cq = cq;
	qp_attr.send_cq = cq;
	qp_attr.recv_cq = cq;
	err = rdma_create_qp(rl->id, rl->dev->pd, &qp_attr);
	if (err)
		return err;
	rl->qp = rl->id->qp;
	rl->tx.send_inline = rds_rdma_wants_inline(rl) &&
			     qp_attr.cap.max_inline_data >= RDS_RDMA_SLOT_BYTES;
	return 0;
}

/* Fails the link and returns false if it cannot; closing undoes any part of it. */
bool rds_rdma_link_setup(struct rds_rdma_link *rl)
{
	const char *what = "the queue pair";
	int err;

	rds_rdma_choose_depths(rl);
	err = rds_rdma_create_queues(rl);
	if (!err) {
		what = "the buffers";
		err = rds_rdma_tx_start(rl) ?: rds_rdma_rx_start(rl);
	}
	if (!err) {
		/* An event must not start the poll on half a link. */
		smp_store_release(&rl->polling, true);
		err = ib_req_notify_cq(rl->cq, IB_CQ_NEXT_COMP);
	}
	if (err)
		rds_link_fail(&rl->link, RDMA_REASON_RDS_SETUP_FAILED, err, "making %s", what);
	return !err;
}

static void rds_rdma_poll_all(struct rds_rdma_link *rl)
{
	bool more;

	do {
		local_bh_disable();
		more = rds_rdma_poll_some(rl);
		rds_rdma_finish_poll(rl);
		local_bh_enable();
	} while (more);
}

/* The move may return before the device has stopped, which only the flush shows. */
static void rds_rdma_stop_queues(struct rds_rdma_link *rl)
{
	unsigned long deadline = jiffies + FLUSH_PATIENCE;
	bool flushes = rdma_stop_qp(rl->qp);

	rds_rdma_poll_all(rl);
	while (flushes && rds_rdma_ops_in_device(rl) && time_before(jiffies, deadline)) {
		schedule_timeout_uninterruptible(1);
		rds_rdma_poll_all(rl);
	}
}

void rds_rdma_close(struct rds_link *link)
{
	struct rds_rdma_link *rl = to_rdma_link(link);

	if (rl->id)
		rdma_try(rdma_abandon_connect, rl->id);
	disable_work_sync(&rl->connect_work);
	WRITE_ONCE(rl->polling, false);
	tasklet_kill(&rl->poller);
	disable_work_sync(&rl->work);
	timer_shutdown_sync(&rl->tx.ack_timer);
	/* What has completed still counts, and bnxt_re discards it when the queue pair stops. */
	if (rl->qp && rds_rdma_ops_in_device(rl))
		rds_rdma_poll_all(rl);
	/* An iWARP close in good order waits for the peer, and can rule out a reset. */
	if (rl->dev && rl->dev->iwarp && READ_ONCE(rl->heard))
		rdma_stop_qp(rl->qp);
	rds_rdma_hang_up(rl);
	scoped_guard(spinlock_bh, &rl->tx.lock)
		WRITE_ONCE(rl->tx.open, false);

	if (rl->qp) {
		rds_rdma_stop_queues(rl);
		rds_rdma_ops_unmap(rl);
		/* Behind a dead port, rxe takes 3 s to destroy it.  The next link goes first. */
		rl->lingers = rdma_has_quirk(rl->dev->ib, RDMA_QUIRK_QP_WAITS_FOR_ARP) &&
			      rdma_reset_qp(rl->qp);
	}
	if (!rl->lingers)
		rds_rdma_destroy_queues(rl);

	/* The device no longer touches any of the link's memory. */
	rds_rdma_ops_end(rl);
	rds_rdma_regs_exit(rl);
	rds_rdma_tx_free(rl);
	rds_rdma_rx_free(rl);
	rds_rdma_detach(rl);
}

void rds_rdma_describe(struct rds_link *link, struct rds_info *info, bool v6)
{
	struct rds_rdma_link *rl = to_rdma_link(link);
	struct rds6_info_rdma_connection six;
	struct rds_info_rdma_connection four;
	union ib_gid src, dst;

	/* Not initialisers: the padding goes to user space too. */
	memset(&six, 0, sizeof(six));
	rdma_read_gids(rl->id, &src, &dst);
	memcpy(six.src_gid, &src, sizeof(src));
	memcpy(six.dst_gid, &dst, sizeof(dst));
	six.src_addr = link->key->laddr;
	six.dst_addr = link->key->faddr;
	six.max_send_wr = rl->tx.depth;
	six.max_recv_wr = rl->rx.max_size;
	six.max_send_sge = min(rl->dev->ib->attrs.max_send_sge, MAX_SGES);
	six.rdma_mr_max = rds_rdma_settings.max_large_mrs;
	six.rdma_mr_size = RDS_MAX_PAYLOAD / PAGE_SIZE;
	six.tos = link->key->tos;
	six.sl = rl->dev->iwarp ? 0 : rl->id->route.path_rec->sl;
	six.cache_allocs = READ_ONCE(rl->rx.size);

	/* After the addresses the two records are the same. */
	four.src_addr = six.src_addr.s6_addr32[3];
	four.dst_addr = six.dst_addr.s6_addr32[3];
	memcpy((u8 *)&four + 2 * sizeof(four.src_addr), (u8 *)&six + 2 * sizeof(six.src_addr),
	       sizeof(four) - 2 * sizeof(four.src_addr));
	rds_info_add(info, v6 ? (void *)&six : &four, v6 ? sizeof(six) : sizeof(four));
}
