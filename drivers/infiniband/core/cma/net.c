// SPDX-License-Identifier: GPL-2.0-only
/*
 * Each network namespace's ids and sysctls.  An id pins its namespace, so a
 * namespace that is exiting has none.
 */
#include "net.h"

#include <linux/sysctl.h>
#include <compat/sysctl.h>

static unsigned int cma_net_key __read_mostly;
static unsigned int cma_longest_ms = 24 * 60 * 60 * MSEC_PER_SEC;

struct cma_net *cma_net_of(struct net *net)
{
	return net_generic(net, cma_net_key);
}

int cma_net_add_id(struct cma_id *id)
{
	return xa_alloc(&cma_net(id)->ids, &id->index, id, xa_limit_31b, GFP_KERNEL);
}

void cma_net_remove_id(struct cma_id *id)
{
	if (id->index)
		xa_erase(&cma_net(id)->ids, id->index);
}

/*
 * The first id at or after *@index, with a reference, or NULL.  Leaves *@index
 * at that id.  May sleep, so that a long walk does not hold the CPU.
 */
struct cma_id *cma_net_next_id(struct cma_net *cnet, unsigned long *index)
{
	struct cma_id *id;

	cond_resched();
	xa_lock(&cnet->ids);
	id = xa_find(&cnet->ids, index, ULONG_MAX, XA_PRESENT);
	if (id)
		cma_id_get(id);
	xa_unlock(&cnet->ids);
	return id;
}

static int cma_keepalive_sysctl(sysctl_const struct ctl_table *table, int write,
				void *buffer, size_t *length, loff_t *position)
{
	struct cma_net *cnet = container_of(table->data, struct cma_net, keepalive_ms);
	unsigned long index;
	struct cma_id *id;
	int ret;

	ret = proc_douintvec_minmax(table, write, buffer, length, position);
	if (ret || !write)
		return ret;
	for (index = 0; (id = cma_net_next_id(cnet, &index)); index++) {
		cma_keepalive_update(id);
		cma_id_put(id);
	}
	return 0;
}

static struct ctl_table cma_ms_sysctl(const char *name, unsigned int *value,
				      proc_handler *handler)
{
	return (struct ctl_table){
		.procname	= name,
		.data		= value,
		.maxlen		= sizeof(*value),
		.mode		= 0644,
		.proc_handler	= handler,
		.extra2		= &cma_longest_ms,
	};
}

static int __net_init cma_net_init(struct net *net)
{
	struct cma_net *cnet = cma_net_of(net);
	int i;

	xa_init_flags(&cnet->ids, XA_FLAGS_ALLOC1);
	mutex_init(&cnet->ports_mutex);
	for (i = 0; i < CMA_NR_PORT_SPACES; i++)
		xa_init_flags(&cnet->port_spaces[i], XA_FLAGS_ALLOC);

	cnet->sysctls[0] = cma_ms_sysctl("connect_timeout_ms", &cnet->connect_timeout_ms,
					 proc_douintvec_minmax);
	cnet->sysctls[1] = cma_ms_sysctl("keepalive_ms", &cnet->keepalive_ms,
					 cma_keepalive_sysctl);
	cnet->sysctl_header = register_net_sysctl(net, "net/rdma_cm", cnet->sysctls);
	return cnet->sysctl_header ? 0 : -ENOMEM;
}

static void __net_exit cma_net_exit(struct net *net)
{
	struct cma_net *cnet = cma_net_of(net);
	int i;

	unregister_net_sysctl_table(cnet->sysctl_header);

	/* An insertion that ran out of memory can leave empty nodes behind. */
	xa_destroy(&cnet->ids);
	for (i = 0; i < CMA_NR_PORT_SPACES; i++)
		xa_destroy(&cnet->port_spaces[i]);
}

static struct pernet_operations cma_net_ops = {
	.init	= cma_net_init,
	.exit	= cma_net_exit,
	.id	= &cma_net_key,
	.size	= sizeof(struct cma_net),
};

int cma_net_start(void)
{
	return register_pernet_subsys(&cma_net_ops);
}

void cma_net_stop(void)
{
	unregister_pernet_subsys(&cma_net_ops);
}
