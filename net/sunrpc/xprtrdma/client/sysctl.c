// SPDX-License-Identifier: GPL-2.0-only
/* The client's files in /proc/sys/sunrpc. */
#include <linux/sunrpc/xprtrdma.h>
#include <compat/sysctl.h>

#include "../common/setting.h"
#include "client.h"

struct rpcrdma_client_settings rpcrdma_client_settings = {
	.slots = RPCRDMA_DEF_SLOT_TABLE,
	.recv_size = RPCRDMA_INLINE_SIZE,
	.send_size = RPCRDMA_INLINE_SIZE,
};

/* Scripts may set these two, but they have no effect. */
static unsigned int write_padding;
static unsigned int memreg_strategy = RPCRDMA_FRWR;

static unsigned int slot_range[] = { RPCRDMA_MIN_SLOT_TABLE, RPCRDMA_MAX_SLOT_TABLE };
static unsigned int inline_range[] = { RPCRDMA_MIN_INLINE, RPCRDMA_MAX_INLINE };
static unsigned int padding_range[] = { 0, PAGE_SIZE };
static unsigned int strategy_range[] = { 0, RPCRDMA_LAST - 1 };
static unsigned int any_range[] = { 0, INT_MAX };

static struct ctl_table settings[] = {
	RPCRDMA_SETTING("rdma_slot_table_entries", rpcrdma_client_settings.slots, slot_range),
	RPCRDMA_SETTING("rdma_max_inline_read", rpcrdma_client_settings.recv_size, inline_range),
	RPCRDMA_SETTING("rdma_max_inline_write", rpcrdma_client_settings.send_size, inline_range),
	RPCRDMA_SETTING("rdma_inline_write_padding", write_padding, padding_range),
	RPCRDMA_SETTING("rdma_memreg_strategy", memreg_strategy, strategy_range),
	RPCRDMA_SETTING("rdma_pad_optimize", rpcrdma_client_settings.omit_padding, any_range),
};

static struct ctl_table_header *header;

int rpcrdma_client_sysctl_init(void)
{
	header = register_sysctl("sunrpc", settings);
	return header ? 0 : -ENOMEM;
}

void rpcrdma_client_sysctl_exit(void)
{
	unregister_sysctl_table(header);
}
