// SPDX-License-Identifier: GPL-2.0-only
/*
 * Brings QP1 back on a device that puts it in error for a passing cause.
 *
 * ib_mad forgets receives that are flushed, so such a port would never hear another
 * message.  The QP is then of no use to anyone, and we take it over: we start it
 * again, and post receives of our own.  Sends still go through ib_mad.  On RoCE
 * nothing else in the kernel has an agent there.
 */
#include "rx.h"

#include <linux/sched/mm.h>

/* As many as ib_mad posts, which the pacing counts on. */
#define CM_QP1_RECEIVES	512
/* A cause that lasts fails every send, and each failure calls for a restart. */
#define CM_QP1_PAUSE	(HZ / 50)
#define CM_QP1_RETRY	HZ

struct cm_qp1_buffer {
	struct ib_mad_recv_wc mad;	/* first, so that kfree() takes it */
	struct ib_wc wc;
	struct ib_cqe cqe;
	struct cm_port *port;
	u64 address;
	struct {
		struct ib_grh grh;
		struct ib_mad mad;
	} packet __aligned(ARCH_DMA_MINALIGN);
};

static void cm_qp1_received(struct ib_cq *cq, struct ib_wc *wc);

static int cm_qp1_post(struct cm_port *port)
{
	struct cm_qp1_buffer *buffer = kzalloc(sizeof(*buffer), GFP_NOIO);
	struct ib_qp *qp = port->qp1.qp;
	struct ib_sge sge = { .length = sizeof(buffer->packet), .lkey = qp->pd->local_dma_lkey };
	struct ib_recv_wr wr = { .sg_list = &sge, .num_sge = 1 };
	int err = -ENOMEM;

	if (!buffer)
		return err;
	sge.addr = ib_dma_map_single(qp->device, &buffer->packet, sge.length, DMA_FROM_DEVICE);
	if (ib_dma_mapping_error(qp->device, sge.addr))
		goto free;
	buffer->address = sge.addr;
	buffer->port = port;
	buffer->cqe.done = cm_qp1_received;
	wr.wr_cqe = &buffer->cqe;
	atomic_inc(&port->qp1.receives);
	err = ib_post_recv(qp, &wr, NULL);
	if (!err)
		return 0;
	atomic_dec(&port->qp1.receives);
	ib_dma_unmap_single(qp->device, sge.addr, sge.length, DMA_FROM_DEVICE);
free:
	kfree(buffer);
	return err;
}

static bool cm_qp1_is_for_us(const struct cm_qp1_buffer *buffer)
{
	const struct ib_mad_hdr *header = &buffer->packet.mad.mad_hdr;

	return buffer->wc.byte_len == sizeof(buffer->packet) &&
	       header->base_version == IB_MGMT_BASE_VERSION &&
	       header->mgmt_class == IB_MGMT_CLASS_CM &&
	       header->class_version == CM_CLASS_VERSION && header->method == IB_MGMT_METHOD_SEND;
}

/* On the MAD worker, like ib_mad's own. */
static void cm_qp1_received(struct ib_cq *cq, struct ib_wc *wc)
{
	struct cm_qp1_buffer *buffer = container_of(wc->wr_cqe, struct cm_qp1_buffer, cqe);
	struct cm_port *port = buffer->port;

	ib_dma_unmap_single(cq->device, buffer->address, sizeof(buffer->packet), DMA_FROM_DEVICE);
	buffer->wc = *wc;
	if (wc->status != IB_WC_SUCCESS || cm_qp1_post(port))
		cm_qp1_check(port, true);
	if (wc->status == IB_WC_SUCCESS && cm_qp1_is_for_us(buffer)) {
		buffer->mad.wc = &buffer->wc;
		buffer->mad.recv_buf.grh = &buffer->packet.grh;
		buffer->mad.recv_buf.mad = &buffer->packet.mad;
		cm_rx_take(port, &buffer->mad, true);
	} else {
		kfree(buffer);
	}
	/* Last: the port may go after this. */
	atomic_dec_return_release(&port->qp1.receives);
}

static int cm_qp1_move(struct cm_port *port, enum ib_qp_state state, int mask)
{
	struct ib_qp_attr attr = { .qp_state = state, .qkey = IB_QP1_QKEY };

	return ib_modify_qp(port->qp1.qp, &attr, IB_QP_STATE | mask);
}

/* Flushes all that we have posted.  ib_mad answers a failed send by moving the QP to RTS. */
static void cm_qp1_stop(struct cm_port *port)
{
	scoped_guard(write_lock_irq, &port->agent_lock)
		WRITE_ONCE(port->qp1.stopped, true);
	do {
		cm_qp1_move(port, IB_QPS_ERR, 0);
		schedule_timeout_uninterruptible(1);
	} while (atomic_read_acquire(&port->qp1.receives) ||
		 atomic_read(&port->posted) != atomic_read(&port->completed));
}

static int cm_qp1_start(struct cm_port *port)
{
	int err = cm_qp1_move(port, IB_QPS_RESET, 0) ?:
		  cm_qp1_move(port, IB_QPS_INIT, IB_QP_PKEY_INDEX | IB_QP_QKEY) ?:
		  cm_qp1_move(port, IB_QPS_RTR, 0) ?:
		  cm_qp1_move(port, IB_QPS_RTS, IB_QP_SQ_PSN);

	if (err)
		return err;
	scoped_guard(write_lock_irq, &port->agent_lock)
		WRITE_ONCE(port->qp1.stopped, false);
	while (!err && atomic_read(&port->qp1.receives) < CM_QP1_RECEIVES)
		err = cm_qp1_post(port);
	return atomic_read(&port->qp1.receives) ? 0 : err;
}

static bool cm_qp1_in_error(struct cm_port *port)
{
	struct ib_qp_init_attr unused;
	struct ib_qp_attr attr;

	return !ib_query_qp(port->qp1.qp, &attr, IB_QP_STATE, &unused) &&
	       attr.qp_state == IB_QPS_ERR;
}

static void cm_qp1_work(struct work_struct *work)
{
	struct cm_port *port = container_of(work, struct cm_port, qp1.work.work);
	unsigned int flags;
	int err;

	if (!atomic_read(&port->qp1.failed) && !cm_qp1_in_error(port))
		return;
	flags = memalloc_noio_save();
	port->qp1.taken = true;
	cm_qp1_stop(port);
	atomic_set(&port->qp1.failed, false);
	err = cm_qp1_start(port);
	memalloc_noio_restore(flags);

	rdma_flight_count(&init_net, RDMA_REASON_IB_QP1_RESTARTED);
	if (!err)
		return;
	dev_err_ratelimited(&port->dev->ib->dev,
			    "cannot restart queue pair 1: %pe; delete the device and add it again\n",
			    ERR_PTR(err));
	atomic_set(&port->qp1.failed, true);
	queue_delayed_work(cm_wq, &port->qp1.work, CM_QP1_RETRY);
}

/* With @failed, a work request has failed, and the QP's state proves nothing.  Any context. */
void cm_qp1_check(struct cm_port *port, bool failed)
{
	if (!port->qp1.qp || READ_ONCE(port->qp1.stopped))
		return;
	if (failed)
		atomic_set(&port->qp1.failed, true);
	queue_delayed_work(cm_wq, &port->qp1.work, CM_QP1_PAUSE);
}

static void cm_qp1_port_event(struct ib_event_handler *handler, struct ib_event *event)
{
	if (event->event == IB_EVENT_PORT_ACTIVE)
		cm_qp1_check(container_of(handler, struct cm_port, qp1.events), false);
}

/* Before the port's first post. */
void cm_qp1_watch(struct cm_port *port, struct ib_qp *qp)
{
	if (!(port->dev->quirks & RDMA_QUIRK_FRAGILE_QP1))
		return;
	INIT_DELAYED_WORK(&port->qp1.work, cm_qp1_work);
	port->qp1.qp = qp;
	INIT_IB_EVENT_HANDLER(&port->qp1.events, qp->device, cm_qp1_port_event);
	ib_register_event_handler(&port->qp1.events);
	cm_qp1_check(port, false);
}

/* After its last.  A QP that we had taken is left in error, as we found it. */
void cm_qp1_unwatch(struct cm_port *port)
{
	if (!port->qp1.qp)
		return;
	ib_unregister_event_handler(&port->qp1.events);
	disable_delayed_work_sync(&port->qp1.work);
	if (port->qp1.taken)
		cm_qp1_stop(port);
}
