// SPDX-License-Identifier: GPL-2.0-only
/* The server's files in /proc/sys/sunrpc/svc_rdma. */
#include "../common/setting.h"
#include "defaults.h"
#include "server.h"

#include <compat/sysctl.h>

struct rpcrdma_server_settings rpcrdma_server_settings = {
	.inline_size = RPCRDMA_INLINE_SIZE,
};

struct percpu_counter rpcrdma_server_counters[RPCRDMA_NR_COUNTERS];

/* Scripts may set this, but the two devices decide the depth. */
static unsigned int outbound_reads = 16;

static unsigned int credit_range[] = { 4, SZ_16K };
static unsigned int inline_range[] = { SZ_4K, SZ_64K };
static unsigned int read_range[] = { 1, U8_MAX };

/* Any write resets a counter.  One with no data always reads as 0. */
static int rpcrdma_counter_handler(sysctl_const struct ctl_table *table, int write, void *buffer,
				   size_t *size, loff_t *position)
{
	struct percpu_counter *counter = table->data;
	unsigned long value;
	struct ctl_table shown = { .data = &value, .maxlen = sizeof(value) };

	if (!write) {
		value = counter ? percpu_counter_sum_positive(counter) : 0;
		return proc_doulongvec_minmax(&shown, write, buffer, size, position);
	}
	if (counter)
		percpu_counter_set(counter, 0);
	return 0;
}

#define COUNTER(name, counter) {		\
	.procname = "rdma_stat_" name,		\
	.data = (counter),			\
	.mode = 0644,				\
	.proc_handler = rpcrdma_counter_handler,	\
}

static struct ctl_table settings[] = {
	RPCRDMA_SETTING("max_requests", rpcrdma_server_settings.credits, credit_range),
	RPCRDMA_SETTING("max_req_size", rpcrdma_server_settings.inline_size, inline_range),
	RPCRDMA_SETTING("max_outbound_read_requests", outbound_reads, read_range),
	COUNTER("recv", &rpcrdma_server_counters[RPCRDMA_COUNT_RECV]),
	COUNTER("read", &rpcrdma_server_counters[RPCRDMA_COUNT_READ]),
	COUNTER("write", &rpcrdma_server_counters[RPCRDMA_COUNT_WRITE]),
	COUNTER("sq_starve", &rpcrdma_server_counters[RPCRDMA_COUNT_SQ_FULL]),
	COUNTER("rq_starve", NULL),
	COUNTER("rq_poll", NULL),
	COUNTER("rq_prod", NULL),
	COUNTER("sq_poll", NULL),
	COUNTER("sq_prod", NULL),
};

static struct ctl_table_header *header;

int rpcrdma_server_sysctl_init(void)
{
	int err = percpu_counter_init_many(rpcrdma_server_counters, 0, GFP_KERNEL,
					   RPCRDMA_NR_COUNTERS);

	if (err)
		return err;
	rpcrdma_server_settings.credits = rpcrdma_default_credits;
	header = register_sysctl("sunrpc/svc_rdma", settings);
	if (header)
		return 0;
	percpu_counter_destroy_many(rpcrdma_server_counters, RPCRDMA_NR_COUNTERS);
	return -ENOMEM;
}

void rpcrdma_server_sysctl_exit(void)
{
	unregister_sysctl_table(header);
	percpu_counter_destroy_many(rpcrdma_server_counters, RPCRDMA_NR_COUNTERS);
}
