// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sending.  Each Send has a slot with a small buffer that stays mapped.  The
 * header goes there, and so does a short payload, which then holds nothing and
 * needs no completion.  A longer one is sent from the message's own memory.
 *
 * When many short messages are in flight, and the peer is one of ours, those that
 * follow wait for one completion and then leave together in one Send, a pack.
 */
#include "rdma.h"

#define SLOT_BYTES	RDS_RDMA_SLOT_BYTES
#define BLOCK_BYTES	SZ_4K
#define SLOTS_PER_BLOCK	(BLOCK_BYTES / SLOT_BYTES)
/* How long an acknowledgment that nobody asked for waits for a message to ride on. */
#define ACK_DELAY	(HZ / 10)

struct rds_rdma_slot {
	struct ib_cqe cqe;
	u8 *buf;
	u64 buf_dma;
	struct rds_msg *msg;	/* if the payload is mapped */
	u64 payload_dma[RDS_RDMA_WIDE_FRAGS];
	u32 payload_len;	/* how much of it */
};

static u32 rds_rdma_slot_after(const struct rds_rdma_tx *tx, u32 index)
{
	return index + 1 == tx->depth ? 0 : index + 1;
}

static bool rds_rdma_tx_is_short(u32 len)
{
	return len <= SLOT_BYTES - RDS_HDR_BYTES;
}

static void rds_rdma_empty_slot(struct rds_rdma_link *rl, struct rds_rdma_slot *slot)
{
	if (!slot->msg)
		return;
	for (u32 done = 0; done < slot->payload_len; done += RDS_FRAG_BYTES)
		ib_dma_unmap_page(rl->dev->ib, slot->payload_dma[done / RDS_FRAG_BYTES],
				  min(slot->payload_len - done, RDS_FRAG_BYTES), DMA_TO_DEVICE);
	rds_msg_put(slot->msg);
	slot->msg = NULL;
}

static void rds_rdma_tx_sent(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rds_rdma_link *rl = cq->cq_context;

	rds_rdma_count(ib_tx_cq_event);
	rl->polled.sent = container_of(wc->wr_cqe, struct rds_rdma_slot, cqe);
}

/* A completion stands for all the Sends before it too. */
static void rds_rdma_retire_through(struct rds_rdma_link *rl, const struct rds_rdma_slot *last)
{
	struct rds_rdma_tx *tx = &rl->tx;
	struct rds_rdma_slot *slot;

	do {
		slot = &tx->slots[tx->tail];
		rds_rdma_empty_slot(rl, slot);
		if (slot == tx->cork)
			tx->cork = NULL;
		tx->tail = rds_rdma_slot_after(tx, tx->tail);
		tx->room++;
	} while (slot != last);
}

void rds_rdma_tx_give_up(struct rds_rdma_link *rl, int err, const char *what)
{
	WRITE_ONCE(rl->tx.open, false);
	rds_link_fail(&rl->link, RDMA_REASON_RDS_LINK_ERROR, err, "%s", what);
}

void rds_rdma_tx_post(struct rds_rdma_link *rl, const struct ib_send_wr *wr)
{
	int err;

	lockdep_assert_held(&rl->tx.lock);
	err = ib_post_send(rl->qp, wr, NULL);
	if (err)
		rds_rdma_tx_give_up(rl, err, "posting a work request");
}

static void rds_rdma_tx_signal(struct rds_rdma_tx *tx, struct ib_send_wr *wr)
{
	/* Soliciting as well lets a stock peer refill during a long message. */
	wr->send_flags |= IB_SEND_SIGNALED | IB_SEND_SOLICITED;
	tx->unsignalled = 0;
	tx->holding = false;
}

static void rds_rdma_tx_flush(struct rds_rdma_link *rl)
{
	struct rds_rdma_tx *tx = &rl->tx;
	struct ib_send_wr *last;

	if (!tx->nr_wrs)
		return;
	last = &tx->wrs[tx->nr_wrs - 1];
	last->next = NULL;
	/* On a link that then goes idle, nothing else would free the memory. */
	if (tx->holding)
		rds_rdma_tx_signal(tx, last);
	tx->nr_wrs = 0;
	rds_rdma_tx_post(rl, tx->wrs);
}

/* Fills in one of @sge for each fragment. */
static bool rds_rdma_map_payload(struct rds_rdma_link *rl, struct rds_rdma_slot *slot,
				 struct rds_msg *msg, u32 offset, u32 len, struct ib_sge *sge)
{
	struct ib_device *ib = rl->dev->ib;

	slot->msg = rds_msg_get(msg);
	slot->payload_len = 0;
	for (u64 *dma = slot->payload_dma; slot->payload_len < len; dma++) {
		void *frag = rds_msg_at(msg, offset + slot->payload_len);
		u32 size = min(len - slot->payload_len, RDS_FRAG_BYTES);

		*dma = ib_dma_map_page(ib, virt_to_page(frag), offset_in_page(frag), size,
				       DMA_TO_DEVICE);
		if (ib_dma_mapping_error(ib, *dma)) {
			rds_rdma_empty_slot(rl, slot);
			rds_rdma_count(ib_tx_sg_mapping_failure);
			rds_rdma_tx_give_up(rl, -ENOMEM, "mapping a fragment");
			return false;
		}
		*sge++ = (struct ib_sge){ *dma, size, rl->dev->pd->local_dma_lkey };
		slot->payload_len += size;
	}
	rl->tx.holding = true;
	return true;
}

/* Claims the queue entry and the credit for a frame, and fills in what rides on it. */
static bool rds_rdma_tx_admit(struct rds_rdma_tx *tx, struct rds_hdr *hdr)
{
	if (!tx->room) {
		rds_rdma_count(ib_tx_ring_full);
		return false;
	}
	if (!rds_credits_spend(&tx->credits, &hdr->credit)) {
		rds_rdma_count(ib_tx_throttle);
		return false;
	}
	if (hdr->credit)
		rds_rdma_count(ib_tx_credit_updates);
	if (tx->ack_due && (hdr->seq || hdr->len))
		rds_rdma_count(ib_ack_send_piggybacked);
	else if (tx->ack_due)
		rds_rdma_count(ib_ack_sent);
	hdr->ack = tx->received;
	tx->acked = tx->received;
	tx->ack_due = false;
	tx->room--;
	return true;
}

/* Prepares one Send, of @len bytes at @offset in @msg.  Returns false if it must wait. */
static bool rds_rdma_add_send(struct rds_rdma_link *rl, struct rds_hdr *hdr, struct rds_msg *msg,
			      u32 offset, u32 len, unsigned int flags)
{
	struct rds_rdma_tx *tx = &rl->tx;
	struct rds_rdma_slot *slot = &tx->slots[tx->head];
	bool copy = rds_rdma_tx_is_short(len);
	u32 lkey = rl->dev->pd->local_dma_lkey;
	struct ib_send_wr *wr = &tx->wrs[tx->nr_wrs];
	struct ib_sge *sge = tx->sges[tx->nr_wrs];

	if (!rds_rdma_tx_admit(tx, hdr) ||
	    (!copy && !rds_rdma_map_payload(rl, slot, msg, offset, len, sge + 1)))
		return false;

	sge[0] = (struct ib_sge){ slot->buf_dma, RDS_HDR_BYTES + (copy ? len : 0), lkey };
	ib_dma_sync_single_for_cpu(rl->dev->ib, slot->buf_dma, SLOT_BYTES, DMA_TO_DEVICE);
	rds_hdr_encode(hdr, slot->buf, true);
	if (copy && len)
		memcpy(slot->buf + RDS_HDR_BYTES, rds_msg_at(msg, offset), len);
	ib_dma_sync_single_for_device(rl->dev->ib, slot->buf_dma, SLOT_BYTES, DMA_TO_DEVICE);

	*wr = (struct ib_send_wr){
		.next = wr + 1,
		.wr_cqe = &slot->cqe,
		.sg_list = sge,
		.num_sge = 1 + (copy ? 0 : DIV_ROUND_UP(len, RDS_FRAG_BYTES)),
		.opcode = IB_WR_SEND,
		.send_flags = flags | (copy && tx->send_inline ? IB_SEND_INLINE : 0),
	};
	/* siw lends the pages of a long unsignalled Send to TCP, beyond any completion. */
	if (++tx->unsignalled >= tx->max_unsignalled || (!copy && rl->dev->iwarp))
		rds_rdma_tx_signal(tx, wr);
	/* A message asks for an acknowledgment when many are in flight. */
	if (tx->may_pack && (hdr->flags & RDS_HDR_PACK ||
			     (hdr->flags & RDS_HDR_WANT_ACK && rds_rdma_tx_is_short(hdr->len)))) {
		rds_rdma_tx_signal(tx, wr);
		tx->cork = slot;
	}

	tx->head = rds_rdma_slot_after(tx, tx->head);
	if (++tx->nr_wrs == RDS_RDMA_TX_BATCH)
		rds_rdma_tx_flush(rl);
	return true;
}

static bool rds_rdma_add_fragment(struct rds_rdma_link *rl)
{
	struct rds_rdma_tx *tx = &rl->tx;
	struct rds_frame *frame = &tx->frame;
	u32 len = min(frame->hdr.len - tx->offset, tx->frame_bytes);
	bool last = tx->offset + len == frame->hdr.len;
	/* A stock peer sleeps until a frame is solicited. */
	unsigned int flags = (last ? IB_SEND_SOLICITED : 0) | (tx->fence ? IB_SEND_FENCE : 0);

	if (!tx->mute && !rds_rdma_add_send(rl, &frame->hdr, frame->msg, tx->offset, len, flags))
		return false;
	tx->fence = false;
	tx->offset += len;
	if (last) {
		rds_msg_put(frame->msg);
		frame->msg = NULL;
	}
	return true;
}

/* Returns false if the current frame must go on its own. */
static bool rds_rdma_add_to_pack(struct rds_rdma_tx *tx)
{
	struct rds_frame *frame = &tx->frame;
	u32 len = frame->hdr.len, room;
	u8 *to;

	if (!tx->cork || frame->ops || tx->mute || tx->fence || !rds_rdma_tx_is_short(len))
		return false;
	if (!tx->pack)
		tx->pack = rds_msg_alloc(RDS_FRAG_BYTES, GFP_ATOMIC | __GFP_NOWARN);
	if (!tx->pack || tx->pack_len + RDS_HDR_BYTES + len > RDS_FRAG_BYTES)
		return false;
	to = rds_msg_room(tx->pack, tx->pack_len, &room, GFP_ATOMIC | __GFP_NOWARN);
	if (!to)
		return false;

	rds_hdr_encode(&frame->hdr, to, false);
	memcpy(to + RDS_HDR_BYTES, frame->msg->data, len);
	tx->pack_len += RDS_HDR_BYTES + len;
	rds_msg_put(frame->msg);
	frame->msg = NULL;
	return true;
}

static bool rds_rdma_send_pack(struct rds_rdma_link *rl)
{
	struct rds_rdma_tx *tx = &rl->tx;
	struct rds_hdr hdr = { .len = tx->pack_len, .flags = RDS_HDR_PACK };

	if (!rds_rdma_add_send(rl, &hdr, tx->pack, 0, hdr.len, IB_SEND_SOLICITED))
		return false;
	rds_msg_put(tx->pack);
	tx->pack = NULL;
	tx->pack_len = 0;
	return true;
}

/* Takes the current frame a step further.  Returns false if it must wait. */
static bool rds_rdma_tx_advance(struct rds_rdma_link *rl)
{
	if (rds_rdma_add_to_pack(&rl->tx))
		return true;
	if (rl->tx.pack_len)
		return rds_rdma_send_pack(rl);
	if (!rl->tx.frame.ops)
		return rds_rdma_add_fragment(rl);
	return false;
}

static bool rds_rdma_next_frame(struct rds_rdma_link *rl)
{
	struct rds_rdma_tx *tx = &rl->tx;

	if (!rds_link_next(&rl->link, &tx->frame))
		return false;
	tx->offset = 0;
	tx->mute = tx->frame.msg->silent;
	for (struct rds_op *op = tx->frame.ops; op; op = op->next)
		tx->fence |= op->fence;
	rdma_mpath_count(&rl->mpath, &rl->mpath.sent, RDS_HDR_BYTES + tx->frame.hdr.len);
	if (tx->frame.ops) {
		WRITE_ONCE(rl->has_keys, true);
		queue_work(rds_rdma_workqueue, &rl->work);
	}
	return true;
}

/* Posts all that can be posted. */
static void rds_rdma_tx_pump(struct rds_rdma_link *rl, bool look_for_more)
{
	struct rds_rdma_tx *tx = &rl->tx;

	lockdep_assert_held(&tx->lock);
	if (tx->open && !list_empty(&tx->regs))
		rds_rdma_regs_post(rl);
	if (tx->open && tx->wide_due)
		tx->wide_due = !rds_rdma_add_send(rl, &(struct rds_hdr){ .flags = RDS_HDR_WIDE },
						  NULL, 0, 0, IB_SEND_SOLICITED);

	while (tx->open && (tx->frame.msg || (look_for_more && rds_rdma_next_frame(rl))) &&
	       rds_rdma_tx_advance(rl))
		look_for_more = true;

	if (tx->open && tx->pack_len && (!tx->cork || tx->ack_due))
		rds_rdma_send_pack(rl);
	if (tx->open && (tx->ack_due || rds_credits_update_due(&tx->credits))) {
		struct rds_hdr bare = {};

		rds_rdma_add_send(rl, &bare, NULL, 0, 0, IB_SEND_SOLICITED);
	}
	rds_rdma_tx_flush(rl);
}

void rds_rdma_xmit(struct rds_link *link, bool may_sleep)
{
	struct rds_rdma_link *rl = to_rdma_link(link);
	bool was_stalled;

	guard(spinlock_bh)(&rl->tx.lock);
	was_stalled = rl->tx.frame.msg;
	rds_rdma_tx_pump(rl, true);
	/* The poll may be ignoring completions until the end of a message of the peer's. */
	if (rl->tx.frame.msg && !was_stalled)
		tasklet_schedule(&rl->poller);
}

/* Whatever stopped the queue left a frame in hand, so there is no need to look for one. */
void rds_rdma_tx_update(struct rds_rdma_link *rl, const struct rds_rdma_polled *polled)
{
	struct rds_rdma_tx *tx = &rl->tx;

	guard(spinlock_bh)(&tx->lock);
	if (polled->sent)
		rds_rdma_retire_through(rl, polled->sent);
	if (tx->frame.ops)
		queue_work(rds_rdma_workqueue, &rl->work);
	rds_credits_add(&tx->credits, polled->credits, polled->posted);
	tx->wide_due |= polled->widened;
	if (polled->peer_widened)
		tx->frame_bytes = RDS_RDMA_WIDE_FRAGS * RDS_FRAG_BYTES;
	if (polled->received)
		tx->received = polled->received;
	tx->ack_due |= polled->ack_wanted && tx->acked != tx->received;

	rds_rdma_tx_pump(rl, false);
	if (tx->acked != tx->received && !timer_pending(&tx->ack_timer))
		mod_timer(&tx->ack_timer, jiffies + ACK_DELAY);
}

/* So that the peer does not keep, and after a restart of ours resend, what has arrived. */
static void rds_rdma_ack_timer_expired(struct timer_list *timer)
{
	struct rds_rdma_link *rl = timer_container_of(rl, timer, tx.ack_timer);

	guard(spinlock_bh)(&rl->tx.lock);
	if (rl->tx.acked == rl->tx.received)
		return;
	rds_rdma_count(ib_ack_send_delayed);
	rl->tx.ack_due = true;
	rds_rdma_tx_pump(rl, false);
}

void rds_rdma_tx_open(struct rds_rdma_link *rl)
{
	scoped_guard(spinlock_bh, &rl->tx.lock) {
		/* A queue that has failed has lost count of its room. */
		if (READ_ONCE(rl->link.failed))
			return;
		WRITE_ONCE(rl->tx.open, true);
	}
	rds_link_up(&rl->link);
}

void rds_rdma_tx_init(struct rds_rdma_link *rl)
{
	spin_lock_init(&rl->tx.lock);
	timer_setup(&rl->tx.ack_timer, rds_rdma_ack_timer_expired, 0);
	INIT_LIST_HEAD(&rl->tx.regs);
	rl->tx.frame_bytes = RDS_FRAG_BYTES;
}

int rds_rdma_tx_start(struct rds_rdma_link *rl)
{
	struct ib_device *ib = rl->dev->ib;
	struct rds_rdma_tx *tx = &rl->tx;
	u8 *block = NULL;
	u64 dma = 0;

	tx->slots = kvcalloc(tx->depth, sizeof(*tx->slots), GFP_KERNEL);
	if (!tx->slots)
		return -ENOMEM;
	tx->room = tx->depth;
	/* An operation may need half the queue, and only a completion makes room. */
	tx->max_unsignalled = min_t(unsigned long, READ_ONCE(rds_rdma_settings.max_unsignaled_wr),
				    tx->depth / 4);

	for (u32 i = 0; i < tx->depth; i++) {
		u32 offset = i % SLOTS_PER_BLOCK * SLOT_BYTES;

		if (!offset) {
			block = kmalloc(BLOCK_BYTES, GFP_KERNEL);
			if (!block)
				return -ENOMEM;
			dma = ib_dma_map_single(ib, block, BLOCK_BYTES, DMA_TO_DEVICE);
			if (ib_dma_mapping_error(ib, dma)) {
				kfree(block);
				return -ENOMEM;
			}
		}
		tx->slots[i].cqe.done = rds_rdma_tx_sent;
		tx->slots[i].buf = block + offset;
		tx->slots[i].buf_dma = dma + offset;
	}
	return 0;
}

void rds_rdma_tx_free(struct rds_rdma_link *rl)
{
	struct rds_rdma_tx *tx = &rl->tx;

	for (u32 i = 0; tx->slots && i < tx->depth && tx->slots[i].buf; i++) {
		struct rds_rdma_slot *slot = &tx->slots[i];

		rds_rdma_empty_slot(rl, slot);
		if (i % SLOTS_PER_BLOCK == 0) {
			ib_dma_unmap_single(rl->dev->ib, slot->buf_dma, BLOCK_BYTES, DMA_TO_DEVICE);
			kfree(slot->buf);
		}
	}
	kvfree(tx->slots);
	if (tx->pack)
		rds_msg_put(tx->pack);
	if (tx->frame.msg)
		rds_msg_put(tx->frame.msg);
}
