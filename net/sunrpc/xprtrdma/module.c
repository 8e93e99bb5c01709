// SPDX-License-Identifier: GPL-2.0-only
/* RPC-over-RDMA version 1: loading and unloading the client and the server. */
#include <linux/module.h>

#include "common/link.h"
#include "common/rpc_buffer.h"
#include "module.h"

static int __init rpcrdma_init(void)
{
	int err;

	err = rpcrdma_rpc_buffers_init();
	if (err)
		return err;
	err = rpcrdma_links_init();
	if (err)
		goto out_buffers;
	err = rpcrdma_server_init();
	if (err)
		goto out_links;
	err = rpcrdma_client_init();
	if (err)
		goto out_server;
	return 0;

out_server:
	rpcrdma_server_exit();
out_links:
	rpcrdma_links_exit();
out_buffers:
	rpcrdma_rpc_buffers_exit();
	return err;
}

static void __exit rpcrdma_exit(void)
{
	rpcrdma_client_exit();
	rpcrdma_server_exit();
	rpcrdma_links_exit();
	rpcrdma_rpc_buffers_exit();
}

module_init(rpcrdma_init);
module_exit(rpcrdma_exit);

MODULE_DESCRIPTION("RPC-over-RDMA client and server (Hawser)");
MODULE_LICENSE("GPL");
MODULE_ALIAS("svcrdma");
MODULE_ALIAS("xprtrdma");
MODULE_ALIAS("rpcrdma6");
