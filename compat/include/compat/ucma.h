/* SPDX-License-Identifier: GPL-2.0-only */
/* The commands that an older kernel lacks keep their places in the table, out of reach. */
#ifndef _COMPAT_UCMA_H
#define _COMPAT_UCMA_H

#include <rdma/rdma_user_cm.h>

#ifdef HAVE_IB_SERVICE
#define UCMA_LAST_COMMAND RDMA_USER_CM_CMD_WRITE_CM_EVENT
#else
#define UCMA_LAST_COMMAND RDMA_USER_CM_CMD_JOIN_MCAST

#define RDMA_USER_CM_CMD_RESOLVE_IB_SERVICE	(UCMA_LAST_COMMAND + 1)
#define RDMA_USER_CM_CMD_WRITE_CM_EVENT		(UCMA_LAST_COMMAND + 2)
#define RDMA_USER_CM_QUERY_IB_SERVICE		(RDMA_USER_CM_QUERY_GID + 1)

struct rdma_ucm_resolve_ib_service {
	u32 id;
};

struct rdma_ucm_write_cm_event {
	u32 id;
};
#endif

#endif /* _COMPAT_UCMA_H */
