/* SPDX-License-Identifier: GPL-2.0-only */
/* Moving the QP that rdma_create_qp() gave an id.  With no such QP, these do nothing. */
#ifndef _CMA_QP_H
#define _CMA_QP_H

#include "id.h"

int cma_qp_ready_to_receive(struct cma_id *id, const struct rdma_conn_param *param);
int cma_qp_ready_to_send(struct cma_id *id, const struct rdma_conn_param *param);
bool cma_qp_has_failed(struct cma_id *id);
int cma_qp_fail(struct cma_id *id);

int cma_qp_default_qkey(struct cma_id *id);
int cma_qp_agree_qkey(struct cma_id *id, u32 qkey);

#endif /* _CMA_QP_H */
