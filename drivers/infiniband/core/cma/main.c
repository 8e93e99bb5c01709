// SPDX-License-Identifier: GPL-2.0-only
/*
 * rdma_cm: connections by IP address and port, over whichever connection
 * manager the device needs.  This file loads and unloads the module.
 */
#include "id.h"
#include "configfs.h"
#include "device.h"
#include "net.h"
#include "netdev.h"
#include "report.h"
#include "resolve.h"

static int __init cma_init(void)
{
	int ret;

	ret = cma_id_cache_init();
	if (ret)
		return ret;
	ret = cma_net_start();
	if (ret)
		goto no_net;
	ret = cma_event_start();
	if (ret)
		goto stop_net;
	ret = cma_netdev_start();
	if (ret)
		goto stop_event;
	ret = cma_device_start();
	if (ret)
		goto stop_netdev;
	ret = cma_configfs_start();
	if (ret)
		goto stop_device;
	ib_sa_register_client(&cma_sa_client);
	cma_report_start();
	return 0;

stop_device:
	cma_device_stop();
stop_netdev:
	cma_netdev_stop();
stop_event:
	cma_event_stop();
stop_net:
	cma_net_stop();
no_net:
	cma_id_cache_exit();
	return ret;
}
module_init(cma_init);

static void __exit cma_exit(void)
{
	cma_report_stop();
	ib_sa_unregister_client(&cma_sa_client);
	cma_configfs_stop();
	cma_device_stop();
	cma_netdev_stop();
	cma_event_stop();
	cma_net_stop();
	cma_id_cache_exit();
}
module_exit(cma_exit);

MODULE_DESCRIPTION("RDMA connections by IP address and port");
MODULE_LICENSE("GPL");
