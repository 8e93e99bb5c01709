// SPDX-License-Identifier: GPL-2.0-only
/*
 * Where each byte of a call comes from.  Pure: no locks, allocation or I/O.
 *
 * The base of a call is its inline body, or its position-zero chunk.  Every
 * other Read chunk goes in at its position, which counts the chunks before it,
 * and is padded to a multiple of four bytes.
 */
#include <linux/types.h>

#include "layout.h"

struct walk {
	const struct rpcrdma_header *hdr;
	rpcrdma_part_fn visit;
	void *arg;
	u32 position;	/* in the call */
	u32 base_used;
};

static bool rpcrdma_base_is_chunk(const struct rpcrdma_header *hdr)
{
	return hdr->nr_reads && !hdr->reads[0].position;
}

static u32 rpcrdma_base_size(const struct rpcrdma_header *hdr)
{
	return rpcrdma_base_is_chunk(hdr) ? hdr->reads[0].length : hdr->body_size;
}

static u32 rpcrdma_layout_padding(u32 size)
{
	return -size & 3;
}

/**
 * rpcrdma_call_size() - check that a call can be put together
 * @hdr: a valid header
 * @limit: the longest call that is acceptable
 *
 * Return: the length of the call; 0 if it is too short or too long, or if a chunk
 * overlaps another or lies beyond the base.
 */
u32 rpcrdma_call_size(const struct rpcrdma_header *hdr, u32 limit)
{
	u64 base_left = rpcrdma_base_size(hdr);
	u64 size = 0;

	if (base_left < RPCRDMA_RPC_PREFIX)
		return 0;
	for (u32 i = rpcrdma_base_is_chunk(hdr); i < hdr->nr_reads; i++) {
		const struct rpcrdma_chunk *chunk = &hdr->reads[i];

		if (chunk->position < size || chunk->position - size > base_left)
			return 0;
		base_left -= chunk->position - size;
		size = (u64)chunk->position + chunk->length + rpcrdma_layout_padding(chunk->length);
	}
	size += base_left;
	return size <= limit ? size : 0;
}

/*
 * How many of a call's @size bytes belong in its head.  That ends where a lone
 * chunk begins, so that the data is page aligned.  But RPCSEC_GSS takes all up to
 * the end of the credential to be contiguous, and does not check.
 */
u32 rpcrdma_call_head(const struct rpcrdma_header *hdr, u32 size)
{
	if (hdr->nr_reads == 1 && rpcrdma_body_has_credential(hdr, hdr->reads[0].position))
		return hdr->reads[0].position;
	return size;
}

static void rpcrdma_layout_emit(struct walk *walk, enum rpcrdma_source source,
				struct rpcrdma_segment from)
{
	struct rpcrdma_part part = { source, walk->position, from };

	if (!from.length)
		return;
	walk->visit(&part, walk->arg);
	walk->position += from.length;
}

static void rpcrdma_emit_chunk(struct walk *walk, const struct rpcrdma_chunk *chunk, u32 skip,
			       u32 size)
{
	for (u32 i = 0; size && i < chunk->nr_segments; i++) {
		struct rpcrdma_segment from = rpcrdma_chunk_segment(walk->hdr, chunk, i);

		if (skip >= from.length) {
			skip -= from.length;
			continue;
		}
		from.offset += skip;
		from.length -= skip;
		skip = 0;
		if (from.length > size)
			from.length = size;
		size -= from.length;
		rpcrdma_layout_emit(walk, RPCRDMA_FROM_PEER, from);
	}
}

static void rpcrdma_emit_base(struct walk *walk, u32 size)
{
	if (rpcrdma_base_is_chunk(walk->hdr))
		rpcrdma_emit_chunk(walk, walk->hdr->reads, walk->base_used, size);
	else
		rpcrdma_layout_emit(walk, RPCRDMA_FROM_BODY,
				    (struct rpcrdma_segment){ .length = size,
							      .offset = walk->base_used });
	walk->base_used += size;
}

/* Visit each part of a call that rpcrdma_call_size() has accepted. */
void rpcrdma_call_parts(const struct rpcrdma_header *hdr, rpcrdma_part_fn visit, void *arg)
{
	struct walk walk = { .hdr = hdr, .visit = visit, .arg = arg };

	for (u32 i = rpcrdma_base_is_chunk(hdr); i < hdr->nr_reads; i++) {
		const struct rpcrdma_chunk *chunk = &hdr->reads[i];

		rpcrdma_emit_base(&walk, chunk->position - walk.position);
		rpcrdma_emit_chunk(&walk, chunk, 0, chunk->length);
		rpcrdma_layout_emit(&walk, RPCRDMA_FROM_PADDING,
				    (struct rpcrdma_segment){
					    .length = rpcrdma_layout_padding(chunk->length) });
	}
	rpcrdma_emit_base(&walk, rpcrdma_base_size(hdr) - walk.base_used);
}
