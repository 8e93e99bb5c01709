// SPDX-License-Identifier: GPL-2.0-only
#include <linux/module.h>

#include "flight.h"
#include "mpath.h"

static int __init rdma_cmlib_init(void)
{
	int err = flight_init();

	if (err)
		return err;
	err = flight_netlink_init();
	if (err)
		goto out_flight;
	err = mpath_init();
	if (!err)
		return 0;
	flight_netlink_exit();
out_flight:
	flight_exit();
	return err;
}
module_init(rdma_cmlib_init);

static void __exit rdma_cmlib_exit(void)
{
	mpath_exit();
	flight_netlink_exit();
	flight_exit();
}
module_exit(rdma_cmlib_exit);

MODULE_DESCRIPTION("Mailboxes, flight recorder and paths of the RDMA connection managers");
MODULE_LICENSE("GPL");
