// SPDX-License-Identifier: GPL-2.0-only
/* The sysctls in net/rds, one set for each namespace. */
#include <linux/mm.h>
#include <linux/sizes.h>
#include <compat/sysctl.h>

#include "net.h"

static unsigned long shortest_pause = 1, longest_pause = INT_MAX;
static unsigned long smallest_backlog = SZ_1M;

/* @data starts as an offset into struct rds_settings. */
#define SETTING(name, member, handler, low, high) {			\
	.procname = name,						\
	.data = (void *)offsetof(struct rds_settings, member),		\
	.maxlen = sizeof_field(struct rds_settings, member),		\
	.mode = 0644,							\
	.proc_handler = handler,					\
	.extra1 = low,							\
	.extra2 = high,							\
}

static const struct ctl_table template[] = {
	SETTING("reconnect_min_delay_ms", reconnect_min, proc_doulongvec_ms_jiffies_minmax,
		&shortest_pause, &longest_pause),
	SETTING("reconnect_max_delay_ms", reconnect_max, proc_doulongvec_ms_jiffies_minmax,
		&shortest_pause, &longest_pause),
	SETTING("max_unacked_packets", max_unacked_packets, proc_dointvec_minmax,
		SYSCTL_ZERO, NULL),
	SETTING("max_unacked_bytes", max_unacked_bytes, proc_dointvec_minmax, SYSCTL_ZERO, NULL),
	SETTING("ping_enable", ping_enable, proc_dointvec, NULL, NULL),
	/* The limits on memory come last. */
	SETTING("max_connections", max_connections, proc_dointvec_minmax, SYSCTL_ONE, NULL),
	SETTING("max_receive_backlog", max_receive_backlog, proc_doulongvec_minmax,
		&smallest_backlog, NULL),
};

#define NR_MEMORY_LIMITS 2

int rds_sysctl_register(struct rds_net *rn)
{
	struct ctl_table *table = kmemdup(template, sizeof(template), GFP_KERNEL);
	size_t size = ARRAY_SIZE(template);

	if (!table)
		return -ENOMEM;
	rn->settings = (struct rds_settings){
		.reconnect_min = 1,
		.reconnect_max = HZ,
		.max_unacked_packets = 8,
		.max_unacked_bytes = SZ_16M,
		.ping_enable = 1,
		/* Its links apart, a connection holds under 40 KiB. */
		.max_connections = clamp(totalram_pages() / (SZ_256K / PAGE_SIZE), 1024UL, 65536UL),
		.max_receive_backlog = size_mul(totalram_pages() / 3, PAGE_SIZE),
	};
	for (size_t i = 0; i < size; i++) {
		table[i].data = (u8 *)&rn->settings + (size_t)table[i].data;
		/* The root of a container may not lift what protects the host. */
		if (i >= size - NR_MEMORY_LIMITS && rn->net->user_ns != &init_user_ns)
			table[i].mode = 0444;
	}

	rn->sysctl_table = table;
	rn->sysctls = register_net_sysctl_sz(rn->net, "net/rds", table, size);
	if (!rn->sysctls) {
		kfree(table);
		return -ENOMEM;
	}
	return 0;
}

void rds_sysctl_unregister(struct rds_net *rn)
{
	unregister_net_sysctl_table(rn->sysctls);
	kfree(rn->sysctl_table);
}
