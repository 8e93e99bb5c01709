// SPDX-License-Identifier: GPL-2.0-only
/*
 * Receiving.  A buffer is a header and a fragment.  A short message is copied out
 * and the fragment is posted again; a long one keeps its fragments.  A link starts
 * with few buffers and gets more only under load, so an idle one is cheap.
 *
 * When long messages come from one of ours, each buffer is widened to four fragments
 * as it is posted again.  Once all are, the peer is told, and needs a quarter of the Sends.
 *
 * A device that takes one SGE gets a flat buffer, from which all is copied.
 */
#include "rdma.h"

#define FIRST_SIZE	(2 * RDS_RDMA_RX_CHUNK)
#define REPOST_BATCH	8
#define FLAT_BYTES	(RDS_HDR_BYTES + RDS_FRAG_BYTES)
#define GFP_POLL	(GFP_ATOMIC | __GFP_NOWARN)

struct buffer {
	struct ib_cqe cqe;
	struct ib_recv_wr wr;
	struct ib_sge sge[1 + RDS_RDMA_WIDE_FRAGS];
	const u8 *header;
	void *frags[RDS_RDMA_WIDE_FRAGS]; /* if it is flat, one that is part of the header's */
};

struct chunk {
	struct list_head node;
	u8 *headers;
	u64 headers_dma;
	struct buffer buffers[RDS_RDMA_RX_CHUNK];
};

static atomic_long_t total_frags;

/* The device writes one header while the CPU reads its neighbour. */
static size_t rds_rdma_header_stride(void)
{
	return ALIGN(RDS_HDR_BYTES, max(dma_get_cache_alignment(), 64));
}

static bool rds_rdma_rx_is_flat(const struct buffer *buf)
{
	return buf->sge[0].length == FLAT_BYTES;
}

/* Leaves @buf as it was on failure. */
static bool rds_rdma_give_frag(struct ib_device *ib, struct buffer *buf, u32 index, gfp_t gfp)
{
	void *frag = rds_frag_get(gfp);
	u64 dma;

	if (!frag)
		return false;
	dma = ib_dma_map_single(ib, frag, RDS_FRAG_BYTES, DMA_FROM_DEVICE);
	if (ib_dma_mapping_error(ib, dma)) {
		rds_frag_put(frag);
		return false;
	}
	buf->frags[index] = frag;
	buf->sge[1 + index] = (struct ib_sge){ dma, RDS_FRAG_BYTES, buf->sge[0].lkey };
	return true;
}

/* The second SGE is not posted, and only says where the payload is. */
static bool rds_rdma_make_flat(struct ib_device *ib, struct buffer *buf, gfp_t gfp)
{
	u8 *bytes = kmalloc(FLAT_BYTES, gfp);
	u64 dma;

	if (!bytes)
		return false;
	dma = ib_dma_map_single(ib, bytes, FLAT_BYTES, DMA_FROM_DEVICE);
	if (ib_dma_mapping_error(ib, dma)) {
		kfree(bytes);
		return false;
	}
	buf->header = bytes;
	buf->frags[0] = bytes + RDS_HDR_BYTES;
	buf->sge[0].addr = dma;
	buf->sge[0].length = FLAT_BYTES;
	buf->sge[1].addr = dma + RDS_HDR_BYTES;
	return true;
}

static void rds_rdma_rx_spend(struct rds_rdma_rx *rx, struct buffer *buf)
{
	buf->wr.next = rx->spent;
	rx->spent = &buf->wr;
	rx->nr_spent++;
}

static bool rds_rdma_rx_violation(struct rds_rdma_link *rl, const char *what)
{
	rds_link_fail(&rl->link, RDMA_REASON_RDS_BAD_FRAME, -EPROTO, "%s", what);
	return false;
}

static bool rds_rdma_out_of_memory(struct rds_rdma_link *rl)
{
	rds_link_fail(&rl->link, RDMA_REASON_NO_MEMORY, -ENOMEM, "for a received message");
	return false;
}

static void rds_rdma_copy_payload(struct ib_device *ib, void *to, const struct buffer *buf, u32 len)
{
	ib_dma_sync_single_for_cpu(ib, buf->sge[1].addr, len, DMA_FROM_DEVICE);
	memcpy(to, buf->frags[0], len);
	ib_dma_sync_single_for_device(ib, buf->sge[1].addr, len, DMA_FROM_DEVICE);
}

static bool rds_rdma_take_payload(struct rds_rdma_link *rl, struct buffer *buf, u32 index, u32 len)
{
	struct ib_device *ib = rl->dev->ib;
	struct rds_msg *msg = rl->rx.msg;
	void *frag = buf->frags[index];
	u64 dma = buf->sge[1 + index].addr;

	if (!msg->vecs) {
		rds_rdma_copy_payload(ib, msg->data, buf, len);
		return true;
	}
	if (rds_rdma_rx_is_flat(buf)) {
		frag = rds_frag_get(GFP_POLL);
		if (!frag)
			return rds_rdma_out_of_memory(rl);
		rds_rdma_copy_payload(ib, frag, buf, len);
		rds_msg_add_frag(msg, frag, len);
		return true;
	}
	if (!rds_rdma_give_frag(ib, buf, index, GFP_POLL))
		return rds_rdma_out_of_memory(rl);
	ib_dma_unmap_single(ib, dma, RDS_FRAG_BYTES, DMA_FROM_DEVICE);
	rds_msg_add_frag(msg, frag, len);
	return true;
}

static void rds_rdma_rx_deliver(struct rds_rdma_link *rl, struct rds_msg *msg,
				const struct rds_hdr *hdr)
{
	rds_link_deliver(&rl->link, msg);
	if (hdr->flags != RDS_HDR_MAP)
		rl->polled.received = hdr->seq;
	rl->polled.ack_wanted |= hdr->flags & RDS_HDR_WANT_ACK;
}

static bool rds_rdma_same_message(const struct rds_hdr *a, const struct rds_hdr *b)
{
	return a->seq == b->seq && a->len == b->len && a->sport == b->sport && a->dport == b->dport;
}

/* A long message foretells more of the kind.  Wide buffers take no more memory in all. */
static void rds_rdma_expect_more_like(struct rds_rdma_rx *rx, u32 len)
{
	u32 frames = len / RDS_FRAG_BYTES, most = rx->max_size / RDS_RDMA_WIDE_FRAGS;

	if (frames >= RDS_RDMA_WIDE_FRAGS && !rx->wide && READ_ONCE(rx->may_widen) &&
	    rx->size <= most)
		rx->wide = true;
	rx->wanted = max(rx->wanted, 8 * (rx->wide ? frames / RDS_RDMA_WIDE_FRAGS : frames));
}

static bool rds_rdma_take_fragment(struct rds_rdma_link *rl, struct buffer *buf,
				   const struct rds_hdr *hdr, u32 len)
{
	struct rds_rdma_rx *rx = &rl->rx;
	struct rds_msg *msg = rx->msg;
	u32 index = 0, expected;

	if (!msg) {
		msg = rds_msg_incoming(hdr, GFP_POLL);
		if (!msg)
			return rds_rdma_out_of_memory(rl);
		rx->msg = msg;
		rx->got = 0;
		rds_rdma_expect_more_like(rx, hdr->len);
	} else if (!rds_rdma_same_message(&msg->hdr, hdr)) {
		return rds_rdma_rx_violation(rl, "a fragment of another message");
	}

	do {
		expected = min(hdr->len - rx->got, RDS_FRAG_BYTES);
		if (len < expected)
			return rds_rdma_rx_violation(rl, "a short fragment");
		if (!rds_rdma_take_payload(rl, buf, index++, expected))
			return false;
		rx->got += expected;
		len -= expected;
	} while (len && rx->got < hdr->len && index < buf->wr.num_sge - 1);
	if (rx->got < hdr->len)
		return true;

	rx->msg = NULL;
	rds_rdma_rx_deliver(rl, msg, hdr);
	return true;
}

static bool rds_rdma_rx_unpack(struct rds_rdma_link *rl, const u8 *at, u32 left)
{
	struct rds_msg *msg;
	struct rds_hdr hdr;

	while (left) {
		if (left < RDS_HDR_BYTES || rds_hdr_decode(&hdr, at, false) ||
		    hdr.len > min_t(u32, left - RDS_HDR_BYTES, RDS_INLINE_BYTES))
			return rds_rdma_rx_violation(rl, "a malformed pack");
		msg = rds_msg_incoming(&hdr, GFP_POLL);
		if (!msg)
			return rds_rdma_out_of_memory(rl);
		memcpy(msg->data, at + RDS_HDR_BYTES, hdr.len);
		rds_rdma_rx_deliver(rl, msg, &hdr);
		at += RDS_HDR_BYTES + hdr.len;
		left -= RDS_HDR_BYTES + hdr.len;
	}
	return true;
}

static bool rds_rdma_take_pack(struct rds_rdma_link *rl, struct buffer *buf, u32 len)
{
	bool taken;

	if (rl->rx.msg || len > RDS_FRAG_BYTES)
		return rds_rdma_rx_violation(rl, "a misplaced pack");
	ib_dma_sync_single_for_cpu(rl->dev->ib, buf->sge[1].addr, len, DMA_FROM_DEVICE);
	taken = rds_rdma_rx_unpack(rl, buf->frags[0], len);
	ib_dma_sync_single_for_device(rl->dev->ib, buf->sge[1].addr, len, DMA_FROM_DEVICE);
	return taken;
}

/* Returns false after failing the link. */
static bool rds_rdma_take_frame(struct rds_rdma_link *rl, struct buffer *buf,
				const struct ib_wc *wc)
{
	struct ib_device *ib = rl->dev->ib;
	u32 len = wc->byte_len;
	struct rds_hdr hdr;
	bool valid;

	/* A write with immediate data uses up a buffer without filling it. */
	if (wc->opcode != IB_WC_RECV)
		return rds_rdma_rx_violation(rl, "a frame that is not a Send");
	if (len < RDS_HDR_BYTES)
		return rds_rdma_rx_violation(rl, "a frame without a header");
	ib_dma_sync_single_for_cpu(ib, buf->sge[0].addr, RDS_HDR_BYTES, DMA_FROM_DEVICE);
	valid = rds_link_decode(&rl->link, &hdr, buf->header);
	ib_dma_sync_single_for_device(ib, buf->sge[0].addr, RDS_HDR_BYTES, DMA_FROM_DEVICE);
	if (!valid)
		return false;

	rdma_mpath_count(&rl->mpath, &rl->mpath.received, len);
	rl->polled.heard = true;
	rl->polled.acked = max(rl->polled.acked, hdr.ack);
	rl->polled.credits += hdr.credit;
	if (hdr.credit)
		rds_rdma_count(ib_rx_credit_updates);

	/* A bare acknowledgment may come between the fragments of a message. */
	if (!hdr.sport && !hdr.dport && len == RDS_HDR_BYTES) {
		rds_rdma_count(ib_ack_received);
		rl->polled.peer_widened |= hdr.flags == RDS_HDR_WIDE && READ_ONCE(rl->rx.may_widen);
		return true;
	}
	if (hdr.flags == RDS_HDR_PACK)
		return rds_rdma_take_pack(rl, buf, len - RDS_HDR_BYTES);
	return rds_rdma_take_fragment(rl, buf, &hdr, len - RDS_HDR_BYTES);
}

static void rds_rdma_rx_received(struct ib_cq *cq, struct ib_wc *wc)
{
	struct buffer *buf = container_of(wc->wr_cqe, struct buffer, cqe);
	struct rds_rdma_link *rl = cq->cq_context;

	rds_rdma_count(ib_rx_cq_event);
	/* After a frame that was not taken, a later one would arrive out of order. */
	if (!rl->rx.lost && !rds_rdma_take_frame(rl, buf, wc))
		rl->rx.lost = true;
	rds_rdma_rx_spend(&rl->rx, buf);
}

static void rds_rdma_free_buffer(struct ib_device *ib, struct buffer *buf)
{
	if (rds_rdma_rx_is_flat(buf)) {
		ib_dma_unmap_single(ib, buf->sge[0].addr, FLAT_BYTES, DMA_FROM_DEVICE);
		kfree(buf->header);
		return;
	}
	for (u32 i = 0; i < RDS_RDMA_WIDE_FRAGS && buf->frags[i]; i++) {
		ib_dma_unmap_single(ib, buf->sge[1 + i].addr, RDS_FRAG_BYTES, DMA_FROM_DEVICE);
		rds_frag_put(buf->frags[i]);
	}
}

static void rds_rdma_free_chunk(struct ib_device *ib, struct chunk *chunk)
{
	for (unsigned int i = 0; i < RDS_RDMA_RX_CHUNK; i++)
		rds_rdma_free_buffer(ib, &chunk->buffers[i]);
	ib_dma_unmap_single(ib, chunk->headers_dma, RDS_RDMA_RX_CHUNK * rds_rdma_header_stride(),
			    DMA_FROM_DEVICE);
	kfree(chunk->headers);
	kfree(chunk);
}

static struct chunk *rds_rdma_alloc_chunk(struct ib_device *ib, gfp_t gfp)
{
	size_t size = RDS_RDMA_RX_CHUNK * rds_rdma_header_stride();
	struct chunk *chunk = kzalloc(sizeof(*chunk), gfp);

	if (!chunk)
		return NULL;
	chunk->headers = kmalloc(size, gfp);
	if (chunk->headers) {
		chunk->headers_dma = ib_dma_map_single(ib, chunk->headers, size, DMA_FROM_DEVICE);
		if (!ib_dma_mapping_error(ib, chunk->headers_dma))
			return chunk;
	}
	kfree(chunk->headers);
	kfree(chunk);
	return NULL;
}

static void rds_rdma_count_frags(struct rds_rdma_rx *rx, u32 nr)
{
	rx->nr_frags += nr;
	atomic_long_add(nr, &total_frags);
	this_cpu_add(rds_rdma_counters.ib_rx_total_frags, nr);
}

static bool rds_rdma_may_take_memory(void)
{
	if (atomic_long_read(&total_frags) < READ_ONCE(rds_rdma_settings.max_recv_allocation))
		return true;
	rds_rdma_count(ib_rx_alloc_limit);
	return false;
}

/* For a buffer that is not posted.  Returns whether it is now wide. */
static bool rds_rdma_rx_widen(struct rds_rdma_link *rl, struct buffer *buf)
{
	for (; buf->wr.num_sge < ARRAY_SIZE(buf->sge); buf->wr.num_sge++) {
		if (!rds_rdma_give_frag(rl->dev->ib, buf, buf->wr.num_sge - 1, GFP_POLL))
			return false;
	}
	return true;
}

static void rds_rdma_widen_spent(struct rds_rdma_link *rl)
{
	struct rds_rdma_rx *rx = &rl->rx;

	for (struct ib_recv_wr *wr = rx->spent; wr && rds_rdma_may_take_memory(); wr = wr->next) {
		if (wr->num_sge > RDS_RDMA_WIDE_FRAGS)
			continue;
		if (!rds_rdma_rx_widen(rl, container_of(wr, struct buffer, wr)))
			return;
		rds_rdma_count_frags(rx, RDS_RDMA_WIDE_FRAGS - 1);
		rl->polled.widened |= !--rx->nr_narrow;
	}
}

static bool rds_rdma_rx_grow(struct rds_rdma_link *rl, gfp_t gfp)
{
	struct ib_device *ib = rl->dev->ib;
	struct chunk *chunk = rds_rdma_alloc_chunk(ib, gfp);
	u32 lkey = rl->dev->pd->local_dma_lkey;

	if (!chunk)
		return false;
	for (unsigned int i = 0; i < RDS_RDMA_RX_CHUNK; i++) {
		struct buffer *buf = &chunk->buffers[i];
		size_t offset = i * rds_rdma_header_stride();

		buf->cqe.done = rds_rdma_rx_received;
		buf->header = chunk->headers + offset;
		buf->sge[0] = (struct ib_sge){ chunk->headers_dma + offset, RDS_HDR_BYTES, lkey };
		buf->wr.wr_cqe = &buf->cqe;
		buf->wr.sg_list = buf->sge;
		buf->wr.num_sge = min(ib->attrs.max_recv_sge, 2);
		if (!(buf->wr.num_sge > 1 ? rds_rdma_give_frag(ib, buf, 0, gfp) :
					    rds_rdma_make_flat(ib, buf, gfp)) ||
		    (rl->rx.wide && !rds_rdma_rx_widen(rl, buf))) {
			rds_rdma_free_chunk(ib, chunk);
			return false;
		}
	}

	for (unsigned int i = 0; i < RDS_RDMA_RX_CHUNK; i++)
		rds_rdma_rx_spend(&rl->rx, &chunk->buffers[i]);
	list_add(&chunk->node, &rl->rx.chunks);
	WRITE_ONCE(rl->rx.size, rl->rx.size + RDS_RDMA_RX_CHUNK);
	rl->rx.nr_narrow += rl->rx.wide ? 0 : RDS_RDMA_RX_CHUNK;
	rds_rdma_count_frags(&rl->rx, RDS_RDMA_RX_CHUNK * (rl->rx.wide ? RDS_RDMA_WIDE_FRAGS : 1));
	return true;
}

static int rds_rdma_post_spent(struct rds_rdma_link *rl)
{
	int err = ib_post_recv(rl->qp, rl->rx.spent, NULL);

	rl->rx.spent = NULL;
	rl->rx.nr_spent = 0;
	return err;
}

int rds_rdma_rx_start(struct rds_rdma_link *rl)
{
	while (rl->rx.size < min_t(u32, FIRST_SIZE, rl->rx.max_size))
		if (!rds_rdma_rx_grow(rl, GFP_KERNEL))
			return -ENOMEM;
	return rds_rdma_post_spent(rl);
}

/* Failing to grow costs only speed. */
static void rds_rdma_grow_to_load(struct rds_rdma_link *rl)
{
	struct rds_rdma_rx *rx = &rl->rx;
	u32 most = rx->wide ? rx->max_size / RDS_RDMA_WIDE_FRAGS : rx->max_size;

	if (rx->nr_spent == rx->size)
		rds_rdma_count(ib_rx_ring_empty);
	if (rx->nr_spent > rx->size / 2)
		rx->wanted = max(rx->wanted, 2 * rx->size);

	for (unsigned int i = 0; i < 4 && rx->size < min(rx->wanted, most); i++)
		if (!rds_rdma_may_take_memory() || !rds_rdma_rx_grow(rl, GFP_POLL))
			break;
	if (rx->wide && rx->nr_narrow)
		rds_rdma_widen_spent(rl);
}

/* Holding the buffers back is how a paused connection stops its peer. */
void rds_rdma_rx_refill(struct rds_rdma_link *rl)
{
	int err;

	if (rl->rx.nr_spent < REPOST_BATCH || rl->broken || rl->rx.lost ||
	    rds_link_paused(&rl->link))
		return;
	rds_rdma_grow_to_load(rl);
	rds_rdma_count(ib_rx_refill_from_cq);
	rl->polled.posted += rl->rx.nr_spent;
	err = rds_rdma_post_spent(rl);
	if (err)
		rds_link_fail(&rl->link, RDMA_REASON_RDS_LINK_ERROR, err, "posting receives");
}

/*
 * Whether the rest of a message is sure to come with no help from us.  If our own
 * sending has stalled, the peer may be waiting for it in the same way.
 */
bool rds_rdma_rx_can_wait(const struct rds_rdma_link *rl)
{
	const struct rds_rdma_rx *rx = &rl->rx;

	return rx->msg && !rl->tx.credits.granting && !READ_ONCE(rl->tx.frame.msg) &&
	       (rx->msg->hdr.len - rx->got) / RDS_FRAG_BYTES < (rx->size - rx->nr_spent) / 2;
}

void rds_rdma_rx_free(struct rds_rdma_link *rl)
{
	struct chunk *chunk, *next;

	list_for_each_entry_safe(chunk, next, &rl->rx.chunks, node)
		rds_rdma_free_chunk(rl->dev->ib, chunk);
	atomic_long_sub(rl->rx.nr_frags, &total_frags);
	if (rl->rx.msg)
		rds_msg_put(rl->rx.msg);
}
