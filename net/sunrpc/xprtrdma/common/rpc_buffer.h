/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _RPCRDMA_RPC_BUFFER_H
#define _RPCRDMA_RPC_BUFFER_H

struct rpc_task;

int rpcrdma_rpc_buffer_alloc(struct rpc_task *task);
void rpcrdma_rpc_buffer_free(struct rpc_task *task);
int rpcrdma_rpc_buffers_init(void);
void rpcrdma_rpc_buffers_exit(void);

#endif /* _RPCRDMA_RPC_BUFFER_H */
