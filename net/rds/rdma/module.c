// SPDX-License-Identifier: GPL-2.0-only
/* Loads and unloads the RDMA transport, and holds its settings. */
#include <linux/module.h>
#include <compat/sysctl.h>

#include "rdma.h"

DEFINE_PER_CPU(struct rds_rdma_counters, rds_rdma_counters);
struct workqueue_struct *rds_rdma_workqueue;
/* An iWARP connect can hold its worker, so peers that stay silent get a queue of their own. */
struct workqueue_struct *rds_rdma_retry_workqueue;

/* Seven tries of 134 ms give a silent peer about as long as stock's two of 537 ms. */
struct rds_rdma_settings rds_rdma_settings = {
	.max_send_wr = 256,
	.max_recv_wr = 1024,
	.max_unsignaled_wr = 16,
	.retry_count = 6,
	.ack_timeout = 15,
	.max_small_mrs = 348160,
	.max_large_mrs = 4096,
};

module_param_named(rds_ib_retry_count, rds_rdma_settings.retry_count, uint, 0444);
MODULE_PARM_DESC(rds_ib_retry_count, "Times that the device resends a packet, up to 6");
module_param_named(rds_ib_ack_timeout, rds_rdma_settings.ack_timeout, uint, 0644);
MODULE_PARM_DESC(rds_ib_ack_timeout, "RoCE resends a packet after 4.096 us times 2 to this power");
module_param_named(rds_ib_mr_8k_pool_size, rds_rdma_settings.max_small_mrs, uint, 0444);
MODULE_PARM_DESC(rds_ib_mr_8k_pool_size, "Most regions of one or two pages on a device");
module_param_named(rds_ib_mr_1m_pool_size, rds_rdma_settings.max_large_mrs, uint, 0444);
MODULE_PARM_DESC(rds_ib_mr_1m_pool_size, "Most regions of more pages on a device");

static unsigned long most_wrs = U32_MAX, most_unsignalled = 64, most_links = INT_MAX;

#define SETTING(name, handler, low, high) {		\
	.procname = #name,				\
	.data = &rds_rdma_settings.name,		\
	.maxlen = sizeof(rds_rdma_settings.name),	\
	.mode = 0644,					\
	.proc_handler = handler,			\
	.extra1 = low,					\
	.extra2 = high,					\
}

static struct ctl_table sysctl_table[] = {
	SETTING(max_send_wr, proc_doulongvec_minmax, SYSCTL_LONG_ONE, &most_wrs),
	SETTING(max_recv_wr, proc_doulongvec_minmax, SYSCTL_LONG_ONE, &most_wrs),
	SETTING(max_unsignaled_wr, proc_doulongvec_minmax, SYSCTL_LONG_ONE, &most_unsignalled),
	SETTING(max_recv_allocation, proc_doulongvec_minmax, NULL, NULL),
	SETTING(max_accepted_links, proc_doulongvec_minmax, SYSCTL_LONG_ONE, &most_links),
	SETTING(flow_control, proc_dointvec, NULL, NULL),
};

static struct ctl_table_header *sysctls;

static enum rdma_reason rds_rdma_check_addr(struct net *net, const struct rds_addr *addr)
{
	enum rdma_reason reason;
	bool iwarp;

	if (!net_eq(net, &init_net))
		return RDMA_REASON_RDS_NAMESPACE;
	reason = rds_rdma_probe(addr, &iwarp);
	if (!reason)
		rds_rdma_listen_on(addr, iwarp);
	return reason;
}

static struct rds_link *rds_rdma_create_link(struct rds_conn *conn)
{
	struct rds_rdma_link *rl = rds_rdma_link_alloc(conn, false);

	return rl ? &rl->link : NULL;
}

static void rds_rdma_add_counters(struct net *net, struct rds_info *info)
{
	static const char *const names[] = { RDS_RDMA_COUNTERS(RDS_COUNTER_NAME) };

	if (net_eq(net, &init_net))
		rds_info_add_counters(info, names, ARRAY_SIZE(names), &rds_rdma_counters);
}

/* iWARP goes by the same name and number, so that programs need no change. */
const struct rds_transport rds_rdma_transport = {
	.name = "infiniband",
	.owner = THIS_MODULE,
	.type = RDS_TRANS_IB,
	.max_paths = 1,
	.check_addr = rds_rdma_check_addr,
	.create = rds_rdma_create_link,
	.connect = rds_rdma_connect,
	.accept = rds_rdma_accept,
	.xmit = rds_rdma_xmit,
	.resume = rds_rdma_resume,
	.close = rds_rdma_close,
	.free = rds_rdma_link_free,
	.mr_create = rds_rdma_mr_create,
	.mr_register = rds_rdma_mr_register,
	.mr_wait = rds_rdma_mr_wait,
	.mr_sync = rds_rdma_mr_sync,
	.mr_invalidate = rds_rdma_mr_invalidate,
	.mr_wait_invalid = rds_rdma_mr_wait_invalid,
	.mr_revoke = rds_rdma_mr_revoke,
	.counters = rds_rdma_add_counters,
	.describe = rds_rdma_describe,
};

static int __init rds_rdma_init(void)
{
	int err = -ENOMEM;

	rds_rdma_settings.max_recv_allocation = totalram_pages() / 3;
	/* An idle link holds under 1 MiB. */
	rds_rdma_settings.max_accepted_links = max(totalram_pages() / (SZ_2M / PAGE_SIZE), 256UL);
	rds_rdma_workqueue = alloc_workqueue("rds_rdma", WQ_UNBOUND, WQ_UNBOUND_MAX_ACTIVE);
	if (!rds_rdma_workqueue)
		return -ENOMEM;
	rds_rdma_retry_workqueue = alloc_workqueue("rds_rdma_retry", WQ_UNBOUND,
						   WQ_UNBOUND_MAX_ACTIVE);
	if (!rds_rdma_retry_workqueue)
		goto free_workqueue;
	sysctls = register_net_sysctl(&init_net, "net/rds/ib", sysctl_table);
	if (!sysctls)
		goto free_retry_workqueue;
	err = rds_rdma_devices_init();
	if (err)
		goto free_sysctls;
	err = rds_rdma_listen();
	if (!err) {
		rds_transport_register(&rds_rdma_transport);
		return 0;
	}

	rds_conns_destroy(&init_net, &rds_rdma_transport);
	rds_rdma_devices_exit();
free_sysctls:
	unregister_net_sysctl_table(sysctls);
free_retry_workqueue:
	destroy_workqueue(rds_rdma_retry_workqueue);
free_workqueue:
	destroy_workqueue(rds_rdma_workqueue);
	return err;
}

static void __exit rds_rdma_exit(void)
{
	rds_transport_unregister(&rds_rdma_transport);
	rds_rdma_unlisten();
	rds_conns_destroy(&init_net, &rds_rdma_transport);
	rds_rdma_devices_exit();
	unregister_net_sysctl_table(sysctls);
	destroy_workqueue(rds_rdma_retry_workqueue);
	destroy_workqueue(rds_rdma_workqueue);
}

module_init(rds_rdma_init);
module_exit(rds_rdma_exit);

MODULE_DESCRIPTION("RDS over InfiniBand, RoCE and iWARP (Hawser)");
MODULE_LICENSE("GPL");
