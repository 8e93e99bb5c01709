/* SPDX-License-Identifier: GPL-2.0-only */
/* The client's decisions: what goes inline, and when to reconnect.  Pure. */
#ifndef _RPCRDMA_PLAN_H
#define _RPCRDMA_PLAN_H

#include <linux/types.h>

enum rpcrdma_chunking {
	RPCRDMA_INLINE,		/* all in the Send */
	RPCRDMA_DATA_CHUNK,	/* the data in a Read or Write chunk, the rest inline */
	RPCRDMA_WHOLE_CHUNK,	/* all in a position-zero or Reply chunk */
};

/**
 * struct rpcrdma_shape - an RPC message, as far as carrying it is concerned
 * @size: its length; for a reply, the most that it can be
 * @data: how much of that may be placed directly, not counting XDR padding
 */
struct rpcrdma_shape {
	u32 size;
	u32 data;
};

enum rpcrdma_chunking rpcrdma_plan_reply(struct rpcrdma_shape reply, u32 recv_size);
enum rpcrdma_chunking rpcrdma_plan_call(struct rpcrdma_shape call, u32 send_size,
					u32 result_segments, bool whole_reply);
u32 rpcrdma_plan_backoff(u32 last_ms);

#endif /* _RPCRDMA_PLAN_H */
