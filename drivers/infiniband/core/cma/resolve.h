/* SPDX-License-Identifier: GPL-2.0-only */
/* Finding the peer's link address (resolve.c), and then a path to it (route.c). */
#ifndef _CMA_RESOLVE_H
#define _CMA_RESOLVE_H

#include "id.h"

extern struct ib_sa_client cma_sa_client;

int cma_translate_answer(struct cma_id *id, const void *arg, struct rdma_cm_event *event);
void cma_resolve_init(struct cma_id *id);
void cma_resolve_cancel(struct cma_id *id);

void cma_sa_query_begin(struct cma_id *id);
int cma_sa_query_sent(struct cma_id *id, int result);
void cma_sa_query_end(struct cma_id *id, int status);
int cma_route_translate(struct cma_id *id, struct rdma_cm_event *event);
void cma_route_cancel(struct cma_id *id);

#endif /* _CMA_RESOLVE_H */
