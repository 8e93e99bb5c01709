// SPDX-License-Identifier: GPL-2.0-only
/*
 * The transport header of RFC 8166.  Pure: no locks, allocation or I/O.
 *
 *	xid, version, credits, type
 *	Read list:	{ 1, position, segment }... 0
 *	Write list:	{ 1, count, segment... }... 0
 *	Reply chunk:	1, count, segment...  or  0
 *
 * A segment is a handle, a length and a 64-bit offset.  The encoders return the
 * bytes that they wrote, and trust the caller to have checked the room.
 */
#include <linux/types.h>
#include <asm/byteorder.h>

#include "header.h"

#define WORD		4u
#define SEGMENT_WORDS	4u
#define READ_WORDS	(2 + SEGMENT_WORDS)
#define ERROR_SIZE	20u
/* An RPC call's words before the body of its credential; the last is its length. */
#define CALL_WORDS	8u

enum { DIRECTION_CALL, DIRECTION_REPLY };

struct reader {
	const __be32 *wire;
	u32 at;
	u32 end;
	u32 segments;	/* counted against RPCRDMA_MAX_SEGMENTS */
};

static bool rpcrdma_take_word(struct reader *in, u32 *word)
{
	if (in->at == in->end)
		return false;
	*word = be32_to_cpu(in->wire[in->at++]);
	return true;
}

static bool rpcrdma_take_flag(struct reader *in, bool *present)
{
	u32 word;

	if (!rpcrdma_take_word(in, &word) || word > 1)
		return false;
	*present = word;
	return true;
}

static struct rpcrdma_segment rpcrdma_segment_at(const __be32 *wire)
{
	return (struct rpcrdma_segment){
		.handle = be32_to_cpu(wire[0]),
		.length = be32_to_cpu(wire[1]),
		.offset = (u64)be32_to_cpu(wire[2]) << 32 | be32_to_cpu(wire[3]),
	};
}

static bool rpcrdma_take_segment(struct reader *in, struct rpcrdma_chunk *chunk)
{
	u32 length;

	if (in->end - in->at < SEGMENT_WORDS ||
	    ++in->segments > RPCRDMA_MAX_SEGMENTS)
		return false;
	length = rpcrdma_segment_at(in->wire + in->at).length;
	if (chunk->length + length < length)
		return false;
	chunk->length += length;
	chunk->nr_segments++;
	in->at += SEGMENT_WORDS;
	return true;
}

/* Neighbouring segments with one position make up one chunk. */
static bool rpcrdma_take_read_list(struct reader *in, struct rpcrdma_header *hdr)
{
	struct rpcrdma_chunk *chunk = hdr->reads;
	u32 position;
	bool more;

	while (rpcrdma_take_flag(in, &more)) {
		if (!more)
			return true;
		if (!rpcrdma_take_word(in, &position) || position % WORD)
			return false;
		if (hdr->nr_reads && position < chunk->position)
			return false;
		if (!hdr->nr_reads || position > chunk->position) {
			if (hdr->nr_reads == RPCRDMA_MAX_CHUNKS)
				return false;
			chunk = &hdr->reads[hdr->nr_reads++];
			*chunk = (struct rpcrdma_chunk){
				.position = position,
				.first_word = in->at,
				.stride = READ_WORDS,
			};
		}
		if (!rpcrdma_take_segment(in, chunk))
			return false;
	}
	return false;
}

static bool rpcrdma_take_counted_chunk(struct reader *in, struct rpcrdma_chunk *chunk)
{
	u32 count;

	if (!rpcrdma_take_word(in, &count))
		return false;
	*chunk = (struct rpcrdma_chunk){
		.first_word = in->at,
		.stride = SEGMENT_WORDS,
	};
	while (count--)
		if (!rpcrdma_take_segment(in, chunk))
			return false;
	return true;
}

static bool rpcrdma_take_write_list(struct reader *in, struct rpcrdma_header *hdr)
{
	bool more;

	while (rpcrdma_take_flag(in, &more)) {
		if (!more)
			return true;
		if (hdr->nr_writes == RPCRDMA_MAX_CHUNKS ||
		    !rpcrdma_take_counted_chunk(in, &hdr->writes[hdr->nr_writes++]))
			return false;
	}
	return false;
}

static bool rpcrdma_take_lists(struct reader *in, struct rpcrdma_header *hdr)
{
	if (!rpcrdma_take_read_list(in, hdr))
		return false;
	in->segments = 0;
	if (!rpcrdma_take_write_list(in, hdr) || !rpcrdma_take_flag(in, &hdr->has_reply))
		return false;
	return !hdr->has_reply || rpcrdma_take_counted_chunk(in, &hdr->reply);
}

/* The RPC message must be somewhere, and in one place only. */
static bool rpcrdma_body_is_sound(const struct rpcrdma_header *hdr)
{
	bool position_zero = hdr->nr_reads && !hdr->reads[0].position;
	const __be32 *body = rpcrdma_body(hdr);

	if (hdr->type == RPCRDMA_NOMSG)
		return position_zero || (!hdr->nr_reads && hdr->reply.length);
	return !position_zero && hdr->body_size >= RPCRDMA_RPC_PREFIX &&
	       body[0] == hdr->xid;
}

/**
 * rpcrdma_decode() - validate and describe a received message
 * @hdr: filled in; it points into @message
 * @message: aligned to four bytes
 * @size: bytes received
 *
 * Return: the verdict.  Use the lists only after RPCRDMA_VALID.
 */
enum rpcrdma_verdict rpcrdma_decode(struct rpcrdma_header *hdr,
				    const void *message, u32 size)
{
	struct reader in = { .wire = message, .at = 4, .end = size / WORD };

	if (size < ERROR_SIZE)
		return RPCRDMA_IGNORE;
	hdr->wire = message;
	hdr->xid = in.wire[0];
	hdr->version = be32_to_cpu(in.wire[1]);
	hdr->credits = be32_to_cpu(in.wire[2]);
	hdr->type = be32_to_cpu(in.wire[3]);
	hdr->size = ERROR_SIZE;
	hdr->body_size = 0;
	hdr->nr_reads = 0;
	hdr->nr_writes = 0;
	hdr->has_reply = false;
	hdr->reply = (struct rpcrdma_chunk){};

	if (hdr->version == RPCRDMA_VERSION && hdr->type == RPCRDMA_ERROR) {
		hdr->error = be32_to_cpu(in.wire[4]);
		return RPCRDMA_VALID;
	}
	if (size < RPCRDMA_PLAIN_HEADER)
		return RPCRDMA_IGNORE;
	if (hdr->version != RPCRDMA_VERSION)
		return RPCRDMA_BAD_VERSION;
	if (hdr->type == RPCRDMA_DONE)
		return RPCRDMA_IGNORE;
	if (hdr->type > RPCRDMA_NOMSG || !rpcrdma_take_lists(&in, hdr))
		return RPCRDMA_MALFORMED;

	hdr->size = in.at * WORD;
	if (hdr->type == RPCRDMA_MSG)
		hdr->body_size = size - hdr->size;
	return rpcrdma_body_is_sound(hdr) ? RPCRDMA_VALID : RPCRDMA_MALFORMED;
}

struct rpcrdma_segment rpcrdma_chunk_segment(const struct rpcrdma_header *hdr,
					     const struct rpcrdma_chunk *chunk,
					     u32 index)
{
	return rpcrdma_segment_at(hdr->wire + chunk->first_word + index * chunk->stride);
}

/* Only the RPC message tells the two directions of RFC 8167 apart. */
static bool rpcrdma_body_has_direction(const struct rpcrdma_header *hdr, u32 direction)
{
	const __be32 *body = rpcrdma_body(hdr);

	return hdr->body_size && be32_to_cpu(body[1]) == direction;
}

bool rpcrdma_body_is_call(const struct rpcrdma_header *hdr)
{
	return rpcrdma_body_has_direction(hdr, DIRECTION_CALL);
}

bool rpcrdma_body_is_reply(const struct rpcrdma_header *hdr)
{
	return rpcrdma_body_has_direction(hdr, DIRECTION_REPLY);
}

/* Whether the first @size bytes of the body hold a call's whole credential. */
bool rpcrdma_body_has_credential(const struct rpcrdma_header *hdr, u32 size)
{
	const __be32 *body = rpcrdma_body(hdr);

	return size <= hdr->body_size && size >= CALL_WORDS * WORD &&
	       size - CALL_WORDS * WORD >= be32_to_cpu(body[CALL_WORDS - 1]);
}

static bool rpcrdma_has_only_handle(const struct rpcrdma_header *hdr,
				    const struct rpcrdma_chunk *chunk, u32 *handle, u32 *seen)
{
	for (u32 i = 0; i < chunk->nr_segments; i++) {
		u32 next = rpcrdma_chunk_segment(hdr, chunk, i).handle;

		if ((*seen)++ && next != *handle)
			return false;
		*handle = next;
	}
	return true;
}

/*
 * Return whether a call names exactly one handle.  Only then is it safe to
 * invalidate: among several, some clients put one that outlives the call.
 */
bool rpcrdma_sole_handle(const struct rpcrdma_header *hdr, u32 *handle)
{
	u32 seen = 0;

	for (u32 i = 0; i < hdr->nr_reads; i++)
		if (!rpcrdma_has_only_handle(hdr, &hdr->reads[i], handle, &seen))
			return false;
	for (u32 i = 0; i < hdr->nr_writes; i++)
		if (!rpcrdma_has_only_handle(hdr, &hdr->writes[i], handle, &seen))
			return false;
	return rpcrdma_has_only_handle(hdr, &hdr->reply, handle, &seen) && seen;
}

/* The responder must have filled our own segments, in order, with no hole. */
static bool rpcrdma_chunk_fits(const struct rpcrdma_header *hdr,
			       const struct rpcrdma_chunk *chunk,
			       const struct rpcrdma_offered_chunk *offered)
{
	u32 left = chunk->length;

	for (u32 i = 0; left; i++) {
		struct rpcrdma_segment used;

		if (i == offered->nr_segments)
			return false;
		used = rpcrdma_chunk_segment(hdr, chunk, i);
		left -= used.length;
		if (used.handle != offered->segments[i].handle ||
		    used.length > offered->segments[i].length ||
		    (left && used.length < offered->segments[i].length))
			return false;
	}
	return true;
}

/**
 * rpcrdma_reply_fits_offer() - check a reply against the call that it answers
 * @hdr: a valid RPCRDMA_MSG or RPCRDMA_NOMSG
 * @offer: what the call offered
 * @written: set to the bytes that the responder put in @offer's result chunk
 *
 * Return: whether the reply claims only memory that it was offered.
 */
bool rpcrdma_reply_fits_offer(const struct rpcrdma_header *hdr,
			      const struct rpcrdma_offer *offer, u32 *written)
{
	u32 placed = hdr->nr_writes ? hdr->writes[0].length : 0;

	if (hdr->nr_reads || hdr->nr_writes > 1)
		return false;
	if (hdr->type == RPCRDMA_NOMSG) {
		*written = hdr->reply.length;
		return offer->whole_reply && !placed &&
		       *written >= RPCRDMA_RPC_PREFIX &&
		       rpcrdma_chunk_fits(hdr, &hdr->reply, &offer->result);
	}
	*written = placed;
	if (hdr->reply.length || !rpcrdma_body_is_reply(hdr))
		return false;
	return !placed || (!offer->whole_reply &&
			   rpcrdma_chunk_fits(hdr, hdr->writes, &offer->result));
}

u32 rpcrdma_call_header_size(u32 read_segments, u32 result_segments,
			     bool whole_reply)
{
	u32 words = read_segments * READ_WORDS + result_segments * SEGMENT_WORDS;

	if (result_segments)
		words += whole_reply ? 1 : 2;
	return RPCRDMA_PLAIN_HEADER + words * WORD;
}

/* A reply repeats the call's header, less the Read list. */
u32 rpcrdma_reply_header_size(const struct rpcrdma_header *call)
{
	u32 size = call->size;

	for (u32 i = 0; i < call->nr_reads; i++)
		size -= call->reads[i].nr_segments * READ_WORDS * WORD;
	return size;
}

static __be32 *rpcrdma_put_word(__be32 *out, u32 word)
{
	*out = cpu_to_be32(word);
	return out + 1;
}

static __be32 *rpcrdma_put_start(__be32 *out, __be32 xid, u32 version, u32 credits,
				 enum rpcrdma_type type)
{
	*out++ = xid;
	out = rpcrdma_put_word(out, version);
	out = rpcrdma_put_word(out, credits);
	return rpcrdma_put_word(out, type);
}

static __be32 *rpcrdma_put_segment(__be32 *out, struct rpcrdma_segment segment)
{
	out = rpcrdma_put_word(rpcrdma_put_word(out, segment.handle), segment.length);
	return rpcrdma_put_word(rpcrdma_put_word(out, segment.offset >> 32), (u32)segment.offset);
}

static u32 rpcrdma_bytes_between(const void *start, const __be32 *end)
{
	return (end - (const __be32 *)start) * WORD;
}

u32 rpcrdma_encode_plain(void *out, __be32 xid, u32 credits)
{
	__be32 *p = rpcrdma_put_start(out, xid, RPCRDMA_VERSION, credits, RPCRDMA_MSG);

	/* No Read list, no Write list and no Reply chunk */
	for (int list = 0; list < 3; list++)
		p = rpcrdma_put_word(p, 0);
	return rpcrdma_bytes_between(out, p);
}

static __be32 *rpcrdma_put_offered(__be32 *out, const struct rpcrdma_offered_chunk *chunk)
{
	out = rpcrdma_put_word(rpcrdma_put_word(out, 1), chunk->nr_segments);
	for (u32 i = 0; i < chunk->nr_segments; i++)
		out = rpcrdma_put_segment(out, chunk->segments[i]);
	return out;
}

u32 rpcrdma_encode_call(void *out, __be32 xid, u32 credits,
			const struct rpcrdma_offer *offer)
{
	bool whole_call = offer->read.nr_segments && !offer->position;
	bool has_result = offer->result.nr_segments;
	__be32 *p;

	p = rpcrdma_put_start(out, xid, RPCRDMA_VERSION, credits,
			      whole_call ? RPCRDMA_NOMSG : RPCRDMA_MSG);
	for (u32 i = 0; i < offer->read.nr_segments; i++) {
		p = rpcrdma_put_word(rpcrdma_put_word(p, 1), offer->position);
		p = rpcrdma_put_segment(p, offer->read.segments[i]);
	}
	p = rpcrdma_put_word(p, 0);
	if (has_result && !offer->whole_reply)
		p = rpcrdma_put_offered(p, &offer->result);
	p = rpcrdma_put_word(p, 0);
	if (has_result && offer->whole_reply)
		p = rpcrdma_put_offered(p, &offer->result);
	else
		p = rpcrdma_put_word(p, 0);
	return rpcrdma_bytes_between(out, p);
}

/* Return every segment of @chunk, with @used bytes spread over them in order. */
static __be32 *rpcrdma_put_echo(__be32 *out, const struct rpcrdma_header *call,
				const struct rpcrdma_chunk *chunk, u32 used)
{
	out = rpcrdma_put_word(rpcrdma_put_word(out, 1), chunk->nr_segments);
	for (u32 i = 0; i < chunk->nr_segments; i++) {
		struct rpcrdma_segment segment = rpcrdma_chunk_segment(call, chunk, i);

		if (segment.length > used)
			segment.length = used;
		used -= segment.length;
		out = rpcrdma_put_segment(out, segment);
	}
	return out;
}

u32 rpcrdma_encode_reply(void *out, const struct rpcrdma_header *call,
			 u32 credits, const struct rpcrdma_usage *usage)
{
	__be32 *p;

	p = rpcrdma_put_start(out, call->xid, RPCRDMA_VERSION, credits,
			      usage->reply ? RPCRDMA_NOMSG : RPCRDMA_MSG);
	p = rpcrdma_put_word(p, 0);
	for (u32 i = 0; i < call->nr_writes; i++)
		p = rpcrdma_put_echo(p, call, &call->writes[i], usage->writes[i]);
	p = rpcrdma_put_word(p, 0);
	if (call->has_reply)
		p = rpcrdma_put_echo(p, call, &call->reply, usage->reply);
	else
		p = rpcrdma_put_word(p, 0);
	return rpcrdma_bytes_between(out, p);
}

/* @xid and @version are those of the message that is being refused. */
u32 rpcrdma_encode_error(void *out, __be32 xid, u32 version, u32 credits,
			 enum rpcrdma_error error)
{
	__be32 *p = rpcrdma_put_start(out, xid, version, credits, RPCRDMA_ERROR);

	p = rpcrdma_put_word(p, error);
	if (error == RPCRDMA_ERR_VERS)
		p = rpcrdma_put_word(rpcrdma_put_word(p, RPCRDMA_VERSION), RPCRDMA_VERSION);
	return rpcrdma_bytes_between(out, p);
}
