/* SPDX-License-Identifier: GPL-2.0-only */
/* What the two transports over ib_cm have in common. */
#ifndef _CMA_IB_H
#define _CMA_IB_H

#include "id.h"

/* A peer has 4.096 us times two to this power to answer each of our tries. */
#define CMA_IB_RESPONSE_TIMEOUT	20
#define CMA_IB_RETRIES		15

int cma_ib_listen(struct cma_id *id);
int cma_ib_open(struct cma_id *id, ib_cm_handler handler);
void cma_ib_adopt(struct cma_id *id, struct ib_cm_id *lower, ib_cm_handler handler);
int cma_ib_port_attr(struct cma_id *id, struct ib_qp_attr *attr, int *mask);
void cma_ib_get_progress(struct cma_id *id, struct rdma_progress *progress,
			 struct rdma_trail *trail);
void cma_ib_destroy(void *lower);
const char *cma_ib_reject_msg(int status);

int cma_sidr_request(struct ib_cm_id *lower, const struct ib_cm_event *cm_event);

#endif /* _CMA_IB_H */
