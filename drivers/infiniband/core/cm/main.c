// SPDX-License-Identifier: GPL-2.0-only
/* The InfiniBand and RoCE connection manager: loading and unloading. */
#include "id.h"

#include <linux/sysctl.h>
#include <compat/sysctl.h>

struct workqueue_struct *cm_wq;
struct workqueue_struct *cm_timer_wq;
struct workqueue_struct *cm_resolve_wq;
u8 cm_fixed_timers;

static struct ctl_table_header *cm_sysctl_header;

static struct ctl_table cm_sysctls[] = {
	{
		.procname	= "fixed_timers",
		.data		= &cm_fixed_timers,
		.maxlen		= sizeof(cm_fixed_timers),
		.mode		= 0644,
		.proc_handler	= proc_dou8vec_minmax,
		.extra1		= SYSCTL_ZERO,
		.extra2		= SYSCTL_ONE,
	},
};

static int __init cm_init(void)
{
	int err;

	err = cm_id_cache_init();
	if (err)
		return err;
	err = cm_index_init();
	if (err)
		goto no_index;
	err = -ENOMEM;
	cm_wq = rdma_mailbox_alloc_workqueue("ib_cm");
	if (!cm_wq)
		goto no_queue;
	/* Per CPU: its work never sleeps, so one worker takes a whole batch. */
	cm_timer_wq = alloc_workqueue("ib_cm_timer", WQ_PERCPU | WQ_MEM_RECLAIM, 0);
	if (!cm_timer_wq)
		goto no_timer_queue;
	/* Its own, so that waits for ARP cannot take the callbacks' workers. */
	cm_resolve_wq = alloc_workqueue("ib_cm_resolve", WQ_UNBOUND, WQ_UNBOUND_MAX_ACTIVE);
	if (!cm_resolve_wq)
		goto no_resolve_queue;
	cm_sysctl_header = register_net_sysctl(&init_net, "net/rdma_cm", cm_sysctls);
	if (!cm_sysctl_header)
		goto no_sysctl;
	err = ib_register_client(&cm_client);
	if (!err)
		return 0;

	unregister_net_sysctl_table(cm_sysctl_header);
no_sysctl:
	destroy_workqueue(cm_resolve_wq);
no_resolve_queue:
	destroy_workqueue(cm_timer_wq);
no_timer_queue:
	destroy_workqueue(cm_wq);
no_queue:
	cm_index_exit();
no_index:
	cm_id_cache_exit();
	return err;
}

static void __exit cm_exit(void)
{
	ib_unregister_client(&cm_client);
	unregister_net_sysctl_table(cm_sysctl_header);
	destroy_workqueue(cm_resolve_wq);
	destroy_workqueue(cm_timer_wq);
	destroy_workqueue(cm_wq);
	cm_index_exit();
	cm_id_cache_exit();
}

module_init(cm_init);
module_exit(cm_exit);

MODULE_DESCRIPTION("Hawser InfiniBand and RoCE connection manager");
MODULE_LICENSE("GPL");
