// SPDX-License-Identifier: GPL-2.0-only
/* Loads and unloads the TCP transport, and sets up each namespace. */
#include <linux/module.h>
#include <compat/sysctl.h>

#include "tcp.h"

struct workqueue_struct *rds_tcp_workqueue;
unsigned int rds_tcp_net_id;

static enum rdma_reason rds_tcp_check_addr(struct net *net, const struct rds_addr *addr)
{
	return RDMA_REASON_NONE;
}

static void rds_tcp_add_counters(struct net *net, struct rds_info *info)
{
	static const char *const names[] = { RDS_TCP_COUNTERS(RDS_COUNTER_NAME) };
	struct rds_tcp_net *tn = net_generic(net, rds_tcp_net_id);

	rds_info_add_counters(info, names, ARRAY_SIZE(names), tn->counters);
}

const struct rds_transport rds_tcp_transport = {
	.name = "tcp",
	.owner = THIS_MODULE,
	.type = RDS_TRANS_TCP,
	.max_paths = RDS_MAX_PATHS,
	.stream = true,
	.check_addr = rds_tcp_check_addr,
	.create = rds_tcp_create,
	.connect = rds_tcp_connect,
	.accept = rds_link_up,
	.xmit = rds_tcp_xmit,
	.resume = rds_tcp_resume,
	.drain = rds_tcp_drain,
	.close = rds_tcp_close,
	.free = rds_tcp_free,
	.counters = rds_tcp_add_counters,
	.describe = rds_tcp_describe,
};

/* A new size applies to new sockets, so the links are replaced. */
static int rds_tcp_buffer_sysctl(sysctl_const struct ctl_table *table, int write, void *buf,
				 size_t *len, loff_t *pos)
{
	struct rds_tcp_net *tn = table->extra2;
	struct ctl_table plain = *table;
	int err;

	plain.extra2 = NULL;
	err = proc_dointvec_minmax(&plain, write, buf, len, pos);
	if (!err && write)
		rds_conns_reset(tn->net, &rds_tcp_transport);
	return err;
}

static int rds_tcp_register_sysctls(struct rds_tcp_net *tn)
{
	static int min_sndbuf = SOCK_MIN_SNDBUF, min_rcvbuf = SOCK_MIN_RCVBUF;
	struct ctl_table *table = tn->sysctl_table;

	table[0] = (struct ctl_table){
		.procname = "rds_tcp_sndbuf",
		.data = &tn->sndbuf,
		.maxlen = sizeof(int),
		.mode = 0644,
		.proc_handler = rds_tcp_buffer_sysctl,
		.extra1 = &min_sndbuf,
		.extra2 = tn,
	};
	table[1] = table[0];
	table[1].procname = "rds_tcp_rcvbuf";
	table[1].data = &tn->rcvbuf;
	table[1].extra1 = &min_rcvbuf;

	tn->sysctls = register_net_sysctl(tn->net, "net/rds/tcp", tn->sysctl_table);
	return tn->sysctls ? 0 : -ENOMEM;
}

static int __net_init rds_tcp_net_init(struct net *net)
{
	struct rds_tcp_net *tn = net_generic(net, rds_tcp_net_id);
	int err;

	tn->net = net;
	tn->counters = alloc_percpu(struct rds_tcp_counters);
	if (!tn->counters)
		return -ENOMEM;
	err = rds_tcp_register_sysctls(tn);
	if (err)
		goto free_counters;
	err = rds_tcp_listen(tn);
	if (!err)
		return 0;

	unregister_net_sysctl_table(tn->sysctls);
free_counters:
	free_percpu(tn->counters);
	return err;
}

static void __net_exit rds_tcp_net_exit(struct net *net)
{
	struct rds_tcp_net *tn = net_generic(net, rds_tcp_net_id);

	rds_tcp_unlisten(tn);
	unregister_net_sysctl_table(tn->sysctls);
	rds_conns_destroy(net, &rds_tcp_transport);
	free_percpu(tn->counters);
	/* A listener's callback may still be looking at @tn. */
	synchronize_net();
}

static struct pernet_operations tcp_net_ops = {
	.init = rds_tcp_net_init,
	.exit = rds_tcp_net_exit,
	.id = &rds_tcp_net_id,
	.size = sizeof(struct rds_tcp_net),
};

static int __init rds_tcp_init(void)
{
	int err;

	rds_tcp_workqueue = alloc_workqueue("rds_tcp", WQ_UNBOUND, 0);
	if (!rds_tcp_workqueue)
		return -ENOMEM;
	/* As a device, so that the resets leave before the interfaces go. */
	err = register_pernet_device(&tcp_net_ops);
	if (err) {
		destroy_workqueue(rds_tcp_workqueue);
		return err;
	}
	rds_transport_register(&rds_tcp_transport);
	return 0;
}

static void __exit rds_tcp_exit(void)
{
	rds_transport_unregister(&rds_tcp_transport);
	unregister_pernet_device(&tcp_net_ops);
	destroy_workqueue(rds_tcp_workqueue);
}

module_init(rds_tcp_init);
module_exit(rds_tcp_exit);

MODULE_DESCRIPTION("RDS over TCP (Hawser)");
MODULE_LICENSE("GPL");
