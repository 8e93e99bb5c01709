// SPDX-License-Identifier: GPL-2.0-only
/*
 * The client's decisions.  Pure: no locks, allocation, clock or I/O.
 *
 * A message goes inline if it fits.  Otherwise its data moves to a chunk, if
 * that leaves the rest room beside the longest such chunk.  Otherwise it all does.
 */
#include <linux/types.h>

#include "../common/header.h"
#include "plan.h"

#define FIRST_PAUSE_MS		100u
#define LONGEST_PAUSE_MS	1000u

static enum rpcrdma_chunking rpcrdma_plan_choose(struct rpcrdma_shape message, u32 room,
						 u32 inline_header, u32 chunk_header)
{
	if ((u64)inline_header + message.size <= room)
		return RPCRDMA_INLINE;
	if (message.data && (u64)chunk_header + message.size - message.data <= room)
		return RPCRDMA_DATA_CHUNK;
	return RPCRDMA_WHOLE_CHUNK;
}

enum rpcrdma_chunking rpcrdma_plan_reply(struct rpcrdma_shape reply, u32 recv_size)
{
	return rpcrdma_plan_choose(reply, recv_size, RPCRDMA_PLAIN_HEADER,
				   rpcrdma_call_header_size(0, RPCRDMA_OFFER_SEGMENTS, false));
}

/* The call's header also carries the chunk that was chosen for the reply. */
enum rpcrdma_chunking rpcrdma_plan_call(struct rpcrdma_shape call, u32 send_size,
					u32 result_segments, bool whole_reply)
{
	return rpcrdma_plan_choose(call, send_size,
				   rpcrdma_call_header_size(0, result_segments, whole_reply),
				   rpcrdma_call_header_size(RPCRDMA_OFFER_SEGMENTS, result_segments,
							    whole_reply));
}

/* The pause before the next attempt to connect, after one of @last_ms or none. */
u32 rpcrdma_plan_backoff(u32 last_ms)
{
	if (!last_ms)
		return FIRST_PAUSE_MS;
	return last_ms < LONGEST_PAUSE_MS / 2 ? 2 * last_ms : LONGEST_PAUSE_MS;
}
