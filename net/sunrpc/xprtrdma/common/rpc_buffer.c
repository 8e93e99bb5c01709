// SPDX-License-Identifier: GPL-2.0-only
/*
 * The memory in which sunrpc encodes a call and decodes its reply.  A WRITE fits
 * the usual size, of which a few are kept in reserve, since writeback needs them.
 */
#include <linux/mempool.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/sunrpc/xprt.h>

#include "rpc_buffer.h"

#define USUAL_BYTES	SZ_2K
#define RESERVED	16

static mempool_t reserve;

static size_t rpcrdma_bytes_for(const struct rpc_rqst *rqst)
{
	return max_t(size_t, rqst->rq_callsize + rqst->rq_rcvsize, USUAL_BYTES);
}

/* sunrpc tries again after -ENOMEM. */
int rpcrdma_rpc_buffer_alloc(struct rpc_task *task)
{
	struct rpc_rqst *rqst = task->tk_rqstp;
	void *buffer = kmalloc(rpcrdma_bytes_for(rqst), rpc_task_gfp_mask());

	if (!buffer && rpcrdma_bytes_for(rqst) == USUAL_BYTES)
		buffer = mempool_alloc(&reserve, GFP_NOWAIT | __GFP_NOWARN);
	if (!buffer)
		return -ENOMEM;
	rqst->rq_buffer = buffer;
	rqst->rq_rbuffer = buffer + rqst->rq_callsize;
	return 0;
}

void rpcrdma_rpc_buffer_free(struct rpc_task *task)
{
	struct rpc_rqst *rqst = task->tk_rqstp;

	if (rpcrdma_bytes_for(rqst) == USUAL_BYTES)
		mempool_free(rqst->rq_buffer, &reserve);
	else
		kfree(rqst->rq_buffer);
}

int rpcrdma_rpc_buffers_init(void)
{
	return mempool_init_kmalloc_pool(&reserve, RESERVED, USUAL_BYTES);
}

void rpcrdma_rpc_buffers_exit(void)
{
	mempool_exit(&reserve);
}
