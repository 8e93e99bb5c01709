/* SPDX-License-Identifier: GPL-2.0-only */
/* What rdma_cm calls in ib_core and ib_cm. */
#ifndef _COMPAT_CM_H
#define _COMPAT_CM_H

#include <rdma/ib_cm.h>
#include <rdma/ib_cm_ext.h>

#ifndef HAVE_UNSIGNED_PATH_COUNT
#define ib_sa_path_rec_get(client, device, port, wanted, fields, ms, gfp, done, ...) \
	ib_sa_path_rec_get(client, device, port, wanted, fields, ms, gfp, (void *)(done), \
			   __VA_ARGS__)
#endif

#ifndef HAVE_PREPARE_CM_MRA
#define ib_prepare_cm_mra(id) ib_send_cm_mra(id, IB_CM_MRA_FLAG_DELAY | IB_CM_MRA_PATIENCE, NULL, 0)
#endif

#endif /* _COMPAT_CM_H */
