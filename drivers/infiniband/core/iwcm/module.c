// SPDX-License-Identifier: GPL-2.0-only
/* Loading and unloading iw_cm, and its sysctl. */
#include <linux/module.h>
#include <linux/sysctl.h>
#include <net/net_namespace.h>
#include <rdma/rdma_netlink.h>
#include <compat/sysctl.h>

#include "iwcm.h"
#include "portmap.h"

struct workqueue_struct *iwcm_wq;
int iwcm_default_backlog = 256;

static struct ctl_table_header *sysctl_header;
static struct ctl_table sysctls[] = {
	{
		.procname	= "default_backlog",
		.mode		= 0644,
		.data		= &iwcm_default_backlog,
		.maxlen		= sizeof(int),
		.proc_handler	= proc_dointvec_minmax,
		.extra1		= SYSCTL_ONE,
	},
};

static int __init iwcm_init(void)
{
	if (iwcm_ids_init())
		return -ENOMEM;
	iwcm_wq = rdma_mailbox_alloc_workqueue(KBUILD_MODNAME);
	if (!iwcm_wq)
		goto exit_ids;
	sysctl_header = register_net_sysctl(&init_net, "net/iw_cm", sysctls);
	if (!sysctl_header)
		goto destroy_wq;
	iwcm_portmap_init();
	return 0;

destroy_wq:
	destroy_workqueue(iwcm_wq);
exit_ids:
	iwcm_ids_exit();
	return -ENOMEM;
}
module_init(iwcm_init);

static void __exit iwcm_exit(void)
{
	iwcm_portmap_exit();
	unregister_net_sysctl_table(sysctl_header);
	destroy_workqueue(iwcm_wq);
	iwcm_ids_exit();
}
module_exit(iwcm_exit);

MODULE_DESCRIPTION("Hawser iWARP connection manager");
MODULE_LICENSE("GPL");
MODULE_ALIAS_RDMA_NETLINK(RDMA_NL_IWCM, 2);
