// SPDX-License-Identifier: GPL-2.0-only
/*
 * Queue pairs and completions.  The software driver sees a kernel's work request
 * under an id of ours, which says where it is in which queue.
 */
#include <linux/bitfield.h>
#include <linux/delay.h>

#include "adapter.h"

#define ID_MARK		GENMASK_ULL(63, 60)
#define ID_RECEIVE	BIT_ULL(59)
#define ID_SERIAL	GENMASK_ULL(58, 24)
#define ID_POSITION	GENMASK_ULL(23, 0)
#define OUR_MARK	5

#define FLUSH_DELAY_MS	20

/* mlx5: an RC entry is a header and its SGEs, in blocks. */
#define SQ_HEADER_BYTES	132
#define SQ_BLOCK_BYTES	64
#define SQ_MOST_BYTES	SZ_2M

struct entry {
	u64 wr_id;
	u64 buffer;
};

struct queue {
	spinlock_t lock;	/* orders posts; outside the software driver's locks */
	struct entry *entries;
	u32 mask;
	u32 depth;
	u32 head;
	u32 tail;
};

struct model_qp {
	struct list_head node;
	struct ib_qp *ib;
	u64 serial;
	struct ib_qp_cap cap;
	struct queue sends;
	struct queue receives;

	bool was_ready;		/* it has reached RTS */
	bool in_error;		/* by its consumer's move */
	const void *connecting;	/* its iWARP id, until the reply */

	u32 held_flushes;
	bool may_flush;
	struct delayed_work flush_work;

	void (*handler)(struct ib_event *event, void *context);
	bool reached_last_wqe;
	struct work_struct last_wqe_work;
};

/* Guards the list, and the state of each QP on it.  Innermost. */
static DEFINE_SPINLOCK(lock);
static LIST_HEAD(qps);
static u64 last_serial;
static struct ib_cq *stale_cq;

/* Sets @qp, perhaps to NULL.  A guest has few, and the latest found is tried first. */
#define find_qp(qp, condition) do {				\
	lockdep_assert_held(&lock);				\
	list_for_each_entry(qp, &qps, node)			\
		if (condition)					\
			break;					\
	if (list_entry_is_head(qp, &qps, node))			\
		qp = NULL;					\
	else							\
		list_move(&qp->node, &qps);			\
} while (0)

static struct model_qp *model_of(struct ib_qp *ib)
{
	struct model_qp *qp;

	guard(spinlock_irqsave)(&lock);
	find_qp(qp, qp->ib == ib);
	return qp;
}

static void announce(struct ib_cq *cq)
{
	if (cq->poll_ctx != IB_POLL_DIRECT && cq->comp_handler)
		cq->comp_handler(cq, cq->cq_context);
}

static void allow_flushes(struct work_struct *work)
{
	struct model_qp *qp = container_of(work, struct model_qp, flush_work.work);

	scoped_guard(spinlock_irqsave, &lock)
		qp->may_flush = true;
	announce(qp->ib->recv_cq);
}

static void tell_of_last_wqe(struct work_struct *work)
{
	struct model_qp *qp = container_of(work, struct model_qp, last_wqe_work);
	struct ib_event event = { qp->ib->device, { .qp = qp->ib }, IB_EVENT_QP_LAST_WQE_REACHED };

	qp->handler(&event, qp->ib->qp_context);
}

/* rxe raises this event again and again, and under a lock that a post needs. */
static void on_shared_queue_event(struct ib_event *event, void *context)
{
	struct model_qp *qp;

	guard(spinlock_irqsave)(&lock);
	find_qp(qp, qp->ib == event->element.qp);
	if (qp && event->event == IB_EVENT_QP_LAST_WQE_REACHED && !qp->reached_last_wqe) {
		qp->reached_last_wqe = true;
		schedule_work(&qp->last_wqe_work);
	}
}

static int check_send_queue_bytes(const struct ib_qp_cap *cap)
{
	u32 entry = SQ_HEADER_BYTES + max(16 * cap->max_send_sge, cap->max_inline_data + 4);
	u64 bytes = roundup_pow_of_two(max(cap->max_send_wr, 1U) * ALIGN(entry, SQ_BLOCK_BYTES));

	if (bytes > SQ_MOST_BYTES)
		return -ENOMEM;
	adapter_panel.largest_send_queue = max_t(u32, adapter_panel.largest_send_queue, bytes);
	return 0;
}

static int check_request(const struct ib_device_attr *limits, struct ib_qp_init_attr *init,
			 bool kernel)
{
	struct ib_qp_cap *cap = &init->cap;

	if (init->qp_type == IB_QPT_UD && adapter_has(ADAPTER_NO_DATAGRAMS))
		return -EOPNOTSUPP;
	if (cap->max_send_wr > limits->max_qp_wr || cap->max_send_sge > limits->max_send_sge ||
	    cap->max_recv_wr > limits->max_qp_wr || cap->max_recv_sge > limits->max_recv_sge)
		return -EINVAL;
	if (!kernel)
		return 0;
	if (!adapter->max_inline)
		cap->max_inline_data = 0;
	if (cap->max_inline_data > adapter->max_inline)
		return -EINVAL;
	if (init->qp_type == IB_QPT_RC && adapter_has(ADAPTER_SEND_QUEUE_IN_BYTES))
		return check_send_queue_bytes(cap);
	return 0;
}

/* With room to spare, since siw lets a Send complete before an earlier Read. */
static bool queue_init(struct queue *queue, u32 depth)
{
	spin_lock_init(&queue->lock);
	queue->depth = depth;
	queue->mask = 4 * roundup_pow_of_two(depth + 1) - 1;
	queue->entries = kvcalloc(queue->mask + 1, sizeof(*queue->entries), GFP_KERNEL);
	return queue->entries;
}

static void free_qp(struct model_qp *qp)
{
	kvfree(qp->sends.entries);
	kvfree(qp->receives.entries);
	kfree(qp);
}

static int create_qp(struct ib_qp *ib, struct ib_qp_init_attr *init, struct ib_udata *udata)
{
	int err = check_request(&ib->device->attrs, init, !udata);
	struct model_qp *qp;

	if (err)
		return err;
	qp = kzalloc(sizeof(*qp), GFP_KERNEL);
	if (!qp)
		return -ENOMEM;
	qp->ib = ib;
	qp->cap = init->cap;
	INIT_DELAYED_WORK(&qp->flush_work, allow_flushes);
	INIT_WORK(&qp->last_wqe_work, tell_of_last_wqe);
	if (!udata && !(queue_init(&qp->sends, qp->cap.max_send_wr) &&
			queue_init(&qp->receives, qp->cap.max_recv_wr)))
		err = -ENOMEM;
	err = err ?: adapter_base.create_qp(ib, init, udata);
	if (err) {
		free_qp(qp);
		return err;
	}

	if (!udata)
		init->cap = qp->cap;
	if (!udata && ib->srq) {
		qp->handler = ib->event_handler;
		ib->event_handler = on_shared_queue_event;
	}
	guard(spinlock_irqsave)(&lock);
	qp->serial = ++last_serial;
	list_add(&qp->node, &qps);
	return 0;
}

static int destroy_qp(struct ib_qp *ib, struct ib_udata *udata)
{
	struct model_qp *qp = model_of(ib);
	struct ib_cq *cq = ib->recv_cq;
	bool leaves_completions;
	int err;

	disable_work_sync(&qp->last_wqe_work);
	disable_delayed_work_sync(&qp->flush_work);
	scoped_guard(spinlock_irqsave, &lock) {
		leaves_completions = qp->in_error && qp->receives.head != qp->receives.tail;
		list_del(&qp->node);
	}
	if (ib->qp_type == IB_QPT_GSI)
		adapter_forget_cm_ids();
	free_qp(qp);
	err = adapter_base.destroy_qp(ib, udata);

	/* The worst case: their interrupt comes just now. */
	if (leaves_completions && adapter_has(ADAPTER_KEEPS_STALE_COMPLETIONS)) {
		WRITE_ONCE(stale_cq, cq);
		announce(cq);
		msleep(FLUSH_DELAY_MS);
		WRITE_ONCE(stale_cq, NULL);
	}
	return err;
}

void adapter_note_connect(struct ib_qp *ib, const void *id)
{
	WRITE_ONCE(model_of(ib)->connecting, id);
}

void adapter_note_reply(const void *id)
{
	struct model_qp *qp;

	guard(spinlock_irqsave)(&lock);
	find_qp(qp, qp->connecting == id);
	if (qp)
		qp->connecting = NULL;
}

static int modify_qp(struct ib_qp *ib, struct ib_qp_attr *attr, int mask, struct ib_udata *udata)
{
	const struct ib_device_attr *limits = &ib->device->attrs;
	int state = mask & IB_QP_STATE ? attr->qp_state : -1;
	struct model_qp *qp = model_of(ib);
	int err;

	might_sleep();
	if ((mask & IB_QP_MAX_QP_RD_ATOMIC && attr->max_rd_atomic > limits->max_qp_init_rd_atom) ||
	    (mask & IB_QP_MAX_DEST_RD_ATOMIC && attr->max_dest_rd_atomic > limits->max_qp_rd_atom))
		return -EINVAL;
	if (state == IB_QPS_ERR && READ_ONCE(adapter_panel.refuse_error_moves))
		return -EINVAL;
	if (state == IB_QPS_ERR && READ_ONCE(qp->connecting) &&
	    adapter_has(ADAPTER_CANNOT_ABORT_CONNECT))
		adapter_complain("a connecting QP that is moved to error may never be freed");
	if (state == IB_QPS_SQD && !qp->in_error)
		atomic_inc(&adapter_panel.orderly_closes);
	if (state == IB_QPS_ERR)
		WRITE_ONCE(qp->in_error, true);

	err = adapter_base.modify_qp(ib, attr, mask, udata);
	guard(spinlock_irqsave)(&lock);
	qp->was_ready |= !err && state == IB_QPS_RTS;
	if (!err && state == IB_QPS_RESET) {
		qp->in_error = false;
		qp->sends.tail = qp->sends.head;
		qp->receives.tail = qp->receives.head;
	}
	return err;
}

/* Fills in the entry at the head, and returns the id that stands for it, or 0. */
static u64 claim(struct model_qp *qp, struct queue *queue, u64 wr_id, u64 buffer)
{
	if (queue->head - READ_ONCE(queue->tail) >= queue->depth) {
		adapter_complain("a work queue would overflow");
		return 0;
	}
	queue->entries[queue->head & queue->mask] = (struct entry){ wr_id, buffer };
	return FIELD_PREP(ID_MARK, OUR_MARK) | (queue == &qp->receives ? ID_RECEIVE : 0) |
	       FIELD_PREP(ID_SERIAL, qp->serial) | (queue->head & ID_POSITION);
}

union any_send_wr {
	struct ib_send_wr wr;
	struct ib_rdma_wr rdma;
	struct ib_atomic_wr atomic;
	struct ib_reg_wr reg;
	struct ib_ud_wr ud;
};

/* Returns the driver's error if it would refuse @wr. */
static int copy_send(struct model_qp *qp, const struct ib_send_wr *wr, union any_send_wr *copy)
{
	const struct ib_device_attr *limits = &qp->ib->device->attrs;

	if (qp->ib->qp_type != IB_QPT_RC && qp->ib->qp_type != IB_QPT_UC) {
		copy->ud = *ud_wr(wr);
		/* To a QP that does not exist. */
		if (qp->ib->qp_type == IB_QPT_GSI && !adapter_lets_mad_leave(wr))
			copy->ud.remote_qpn = 2;
		return 0;
	}
	switch (wr->opcode) {
	case IB_WR_RDMA_READ:
	case IB_WR_RDMA_READ_WITH_INV:
		copy->rdma = *rdma_wr(wr);
		return wr->num_sge > limits->max_sge_rd ? -EINVAL : 0;
	case IB_WR_RDMA_WRITE:
	case IB_WR_RDMA_WRITE_WITH_IMM:
		copy->rdma = *rdma_wr(wr);
		return 0;
	case IB_WR_ATOMIC_CMP_AND_SWP:
	case IB_WR_ATOMIC_FETCH_AND_ADD:
		copy->atomic = *atomic_wr(wr);
		return !limits->atomic_cap || adapter_has(ADAPTER_POSTS_NO_ATOMICS) ?
		       -EOPNOTSUPP : 0;
	case IB_WR_REG_MR:
		copy->reg = *reg_wr(wr);
		return copy->reg.access & IB_ACCESS_REMOTE_ATOMIC &&
		       adapter_has(ADAPTER_NO_ATOMIC_REGIONS) ? -EINVAL : 0;
	case IB_WR_SEND_WITH_INV:
	case IB_WR_LOCAL_INV:
		copy->wr = *wr;
		return adapter_has(ADAPTER_NO_INVALIDATION) ? -EINVAL : 0;
	case IB_WR_SEND:
	case IB_WR_SEND_WITH_IMM:
		copy->wr = *wr;
		return 0;
	default:
		return -EINVAL;
	}
}

static int post_one_send(struct model_qp *qp, const struct ib_send_wr *wr)
{
	const struct ib_send_wr *refused;
	union any_send_wr copy;
	int err = copy_send(qp, wr, &copy);

	if (err || wr->num_sge > qp->cap.max_send_sge)
		return err ?: -EINVAL;
	copy.wr.next = NULL;
	copy.wr.wr_id = claim(qp, &qp->sends, wr->wr_id, 0);
	err = copy.wr.wr_id ? adapter_base.post_send(qp->ib, &copy.wr, &refused) : -ENOMEM;
	qp->sends.head += !err;
	return err;
}

static int post_send(struct ib_qp *ib, const struct ib_send_wr *wr, const struct ib_send_wr **bad)
{
	struct model_qp *qp = model_of(ib);
	int err = 0;

	if (ib->uobject)
		return adapter_base.post_send(ib, wr, bad);
	guard(spinlock_irqsave)(&qp->sends.lock);
	for (; wr && !err; wr = wr->next) {
		err = post_one_send(qp, wr);
		if (err)
			*bad = wr;
	}
	return err;
}

static int post_one_recv(struct model_qp *qp, const struct ib_recv_wr *wr)
{
	const struct ib_recv_wr *refused;
	struct ib_recv_wr copy = *wr;
	int err;

	if (wr->num_sge > qp->cap.max_recv_sge)
		return -EINVAL;
	copy.next = NULL;
	copy.wr_id = claim(qp, &qp->receives, wr->wr_id, wr->num_sge ? wr->sg_list->addr : 0);
	err = copy.wr_id ? adapter_base.post_recv(qp->ib, &copy, &refused) : -ENOMEM;
	qp->receives.head += !err;
	return err;
}

static int post_recv(struct ib_qp *ib, const struct ib_recv_wr *wr, const struct ib_recv_wr **bad)
{
	struct model_qp *qp = model_of(ib);
	int err = 0;

	if (ib->uobject)
		return adapter_base.post_recv(ib, wr, bad);
	guard(spinlock_irqsave)(&qp->receives.lock);
	for (; wr && !err; wr = wr->next) {
		err = post_one_recv(qp, wr);
		if (err)
			*bad = wr;
	}
	return err;
}

static void spoil(struct ib_wc *wc)
{
	wc->opcode = 0x5a;
	wc->byte_len = U32_MAX;
	wc->wc_flags = -1;
}

/* Whether the consumer is to get this flush now. */
static bool flushes_now(struct model_qp *qp, bool receive)
{
	if (READ_ONCE(adapter_panel.refuse_error_moves))
		return false;
	if (adapter_has(ADAPTER_FLUSHES_ONLY_FROM_RTS) && !qp->was_ready &&
	    qp->ib->device->node_type != RDMA_NODE_RNIC)
		return false;
	if (!receive || !adapter_has(ADAPTER_FLUSHES_LATE))
		return true;
	if (!qp->held_flushes++ && !qp->may_flush)
		schedule_delayed_work(&qp->flush_work, msecs_to_jiffies(FLUSH_DELAY_MS));
	return false;
}

/* Gives @wc its consumer's id.  False if the consumer is not to see it. */
static bool translate(struct ib_wc *wc)
{
	bool receive = wc->wr_id & ID_RECEIVE;
	const struct entry *entry;
	struct queue *queue;
	struct model_qp *qp;
	u32 distance;

	/* A shared receive queue's. */
	if (FIELD_GET(ID_MARK, wc->wr_id) != OUR_MARK)
		return true;
	guard(spinlock_irqsave)(&lock);
	find_qp(qp, qp->serial == FIELD_GET(ID_SERIAL, wc->wr_id));
	if (!qp)
		return false;
	if (qp->in_error && adapter_has(ADAPTER_ERROR_DISCARDS))
		wc->status = IB_WC_WR_FLUSH_ERR;
	if (wc->status == IB_WC_WR_FLUSH_ERR && !flushes_now(qp, receive))
		return false;

	queue = receive ? &qp->receives : &qp->sends;
	entry = &queue->entries[wc->wr_id & queue->mask];
	distance = (wc->wr_id - queue->tail) & ID_POSITION;
	if (distance <= queue->mask)
		WRITE_ONCE(queue->tail, queue->tail + distance + 1);
	wc->wr_id = entry->wr_id;
	if (wc->status != IB_WC_SUCCESS)
		spoil(wc);
	else if (receive && qp->ib->qp_type == IB_QPT_GSI)
		adapter_note_mad(entry->buffer);
	if (wc->status == IB_WC_SUCCESS && adapter_has(ADAPTER_NO_HEADER_TYPE)) {
		wc->wc_flags &= ~IB_WC_WITH_NETWORK_HDR_TYPE;
		wc->network_hdr_type = 0;
	}
	return true;
}

static bool take_late_flush(struct ib_cq *cq, struct ib_wc *wc)
{
	struct queue *queue;
	struct model_qp *qp;

	if (!adapter_has(ADAPTER_FLUSHES_LATE))
		return false;
	guard(spinlock_irqsave)(&lock);
	find_qp(qp, qp->held_flushes && qp->may_flush && qp->ib->recv_cq == cq);
	if (!qp)
		return false;
	queue = &qp->receives;
	*wc = (struct ib_wc){
		.wr_id = queue->entries[queue->tail & queue->mask].wr_id,
		.status = IB_WC_WR_FLUSH_ERR,
		.qp = qp->ib,
	};
	spoil(wc);
	WRITE_ONCE(queue->tail, queue->tail + 1);
	qp->held_flushes--;
	return true;
}

static int poll_cq(struct ib_cq *cq, int room, struct ib_wc *wc)
{
	int count = 0;

	if (cq == READ_ONCE(stale_cq))
		adapter_complain("polling the completions of a destroyed QP uses freed memory");
	while (count < room && adapter_base.poll_cq(cq, 1, wc + count) > 0)
		count += translate(wc + count);
	while (count < room && take_late_flush(cq, wc + count))
		count++;
	return count;
}

void adapter_wrap_queues(struct ib_device_ops *ops)
{
	ops->create_qp = create_qp;
	ops->destroy_qp = destroy_qp;
	ops->modify_qp = modify_qp;
	ops->post_send = post_send;
	ops->post_recv = post_recv;
	ops->poll_cq = poll_cq;
}
