// SPDX-License-Identifier: GPL-2.0-only
/* Loads and unloads the RDS core, and sets up each namespace. */
#include <linux/module.h>

#include "socket.h"

unsigned int rds_net_id;
struct workqueue_struct *rds_workqueue;

/* A link sends until its queue is full, so there is no batch to size. */
static int send_batch_count = 1024;
module_param(send_batch_count, int, 0444);
MODULE_PARM_DESC(send_batch_count, "Accepted for compatibility; has no effect");

static int __net_init rds_net_init(struct net *net)
{
	struct rds_net *rn = rds_net(net);
	int err;

	rn->net = net;
	mutex_init(&rn->mutex);
	spin_lock_init(&rn->cong_lock);
	/* Not in conn.c, whose arrays are used in softirqs: a file's arrays share a lock class. */
	xa_init(&rn->quotas);
	INIT_LIST_HEAD(&rn->socks);
	INIT_LIST_HEAD(&rn->congested);
	INIT_LIST_HEAD(&rn->watchers);
	rds_retry_init(rn);

	rn->counters = alloc_percpu(struct rds_counters);
	if (!rn->counters)
		return -ENOMEM;
	err = rds_conns_init(rn);
	if (err)
		goto free_counters;
	err = rds_ports_init(rn);
	if (err)
		goto free_conns;
	err = rds_sysctl_register(rn);
	if (!err)
		return 0;

	rhashtable_destroy(&rn->ports);
free_conns:
	rhashtable_destroy(&rn->conn_table);
free_counters:
	free_percpu(rn->counters);
	return err;
}

/* There are no sockets by now, and the transports have ended their connections. */
static void __net_exit rds_net_exit(struct net *net)
{
	struct rds_net *rn = rds_net(net);

	rds_sysctl_unregister(rn);
	rds_conns_destroy(net, &rds_loop_transport);
	cancel_work_sync(&rn->retry_work);
	rhashtable_destroy(&rn->ports);
	rhashtable_destroy(&rn->conn_table);
	free_percpu(rn->counters);
}

static struct pernet_operations rds_net_ops = {
	.init = rds_net_init,
	.exit = rds_net_exit,
	.id = &rds_net_id,
	.size = sizeof(struct rds_net),
};

static int __init rds_init(void)
{
	int err;

	rds_workqueue = alloc_workqueue("rds", WQ_UNBOUND, WQ_UNBOUND_MAX_ACTIVE);
	if (!rds_workqueue)
		return -ENOMEM;
	err = rds_frags_init();
	if (err)
		goto free_workqueue;
	err = register_pernet_subsys(&rds_net_ops);
	if (err)
		goto free_frags;
	err = rds_socket_register();
	if (!err)
		return 0;

	unregister_pernet_subsys(&rds_net_ops);
free_frags:
	rds_frags_exit();
free_workqueue:
	destroy_workqueue(rds_workqueue);
	return err;
}

static void __exit rds_exit(void)
{
	rds_socket_unregister();
	unregister_pernet_subsys(&rds_net_ops);
	destroy_workqueue(rds_workqueue);
	rds_frags_exit();
}

module_init(rds_init);
module_exit(rds_exit);

/* No net-pf-21 alias, as on Debian: opening a socket does not load a protocol. */
MODULE_DESCRIPTION("Reliable Datagram Sockets (Hawser)");
MODULE_LICENSE("GPL");
