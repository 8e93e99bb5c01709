/* SPDX-License-Identifier: GPL-2.0-only */
/* What our iw_cm offers beyond the stock API. */
#ifndef _RDMA_IW_CM_EXT_H
#define _RDMA_IW_CM_EXT_H

#include <rdma/cm_flight.h>

struct iw_cm_id;

/*
 * Give up on the next connect or accept after @ms.  A connect then ends with a
 * reply of -ETIMEDOUT, or returns that if the provider was still blocking in
 * it.  0 leaves it to the provider, with three minutes as the last resort.
 * An adapter's setup cannot be aborted, and keeps its own time.  Any context.
 */
void iw_cm_set_connect_timeout(struct iw_cm_id *cm_id, u32 ms);

/*
 * Make a connect that is blocked in the provider, or has yet to get there,
 * return -ECONNABORTED.  Call it before waiting for a lock that the connecting
 * thread holds.  It does nothing to any other id.  Any context.
 */
void iw_cm_interrupt_connect(struct iw_cm_id *cm_id);

/*
 * Copy out the id's progress, and its history unless @trail is NULL.  The
 * consumer files the report for a failure that it is told of.  Any context.
 */
void iw_cm_get_progress(struct iw_cm_id *cm_id, struct rdma_progress *progress,
			struct rdma_trail *trail);

#endif /* _RDMA_IW_CM_EXT_H */
