/* SPDX-License-Identifier: GPL-2.0-only WITH Linux-syscall-note */
/* What Hawser's rdma_ucm offers a program beyond the stock ABI. */
#ifndef _UAPI_RDMA_HAWSER_H
#define _UAPI_RDMA_HAWSER_H

/* A level for rdma_set_option(), on which stock modules fail with ENOSYS. */
#define RDMA_OPTION_HAWSER		0x4857

/* An int.  If it is not 0, the id's failures leave no report. */
#define RDMA_OPTION_HAWSER_QUIET	0

/*
 * Ints, in milliseconds, that stand in for the sysctls net.rdma_cm.connect_timeout_ms
 * and keepalive_ms on one id and a listener's children.  -1 goes back to the sysctl.
 */
#define RDMA_OPTION_HAWSER_CONNECT_TIMEOUT	1
#define RDMA_OPTION_HAWSER_KEEPALIVE		2

/*
 * A request that has this queue pair number, or just this private data, only tests
 * the way.  Its failure leaves no report on the host that receives it.  The number is
 * multicast's, so no connection is taken for stale.
 */
#define RDMA_PROBE_QPN			0xffffff
#define RDMA_PROBE_DATA			"cmstat check"

#endif /* _UAPI_RDMA_HAWSER_H */
