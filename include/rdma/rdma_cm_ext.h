/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What our rdma_cm offers beyond the stock API.
 *
 * The handler of an id from rdma_create_user_id() may run inside rdma_resolve_addr()
 * and rdma_resolve_route().  A kernel id's never runs inside one of its own calls.
 */
#ifndef _RDMA_RDMA_CM_EXT_H
#define _RDMA_RDMA_CM_EXT_H

#include <linux/module.h>
#include <rdma/cm_reason.h>
#include <rdma/rdma_cm.h>
#include <uapi/rdma/hawser.h>

/**
 * enum rdma_reporting - what rdma_cm tells the flight recorder of an id
 * @RDMA_REPORT_ALL: every failure, and for a kernel module its outages too
 * @RDMA_REPORT_SHARED: only what the consumer cannot know, which reports the rest,
 *	and the recovery of a service that it connects to
 * @RDMA_REPORT_NOTHING: the id only asks a question, and "no" is no failure
 */
enum rdma_reporting {
	RDMA_REPORT_ALL,
	RDMA_REPORT_SHARED,
	RDMA_REPORT_NOTHING,
};

enum rdma_reason rdma_get_cause(struct rdma_cm_id *id);
void rdma_set_reporting(struct rdma_cm_id *id, enum rdma_reporting reporting);
int rdma_set_connect_timeout(struct rdma_cm_id *id, int ms);
int rdma_set_keepalive(struct rdma_cm_id *id, int ms);
void rdma_set_nowait(struct rdma_cm_id *id, bool (*prepare)(struct rdma_cm_id *id));
void rdma_note_failure(struct rdma_cm_id *id);
void rdma_abandon_connect(struct rdma_cm_id *id);

/* Call one of those from a module that must also load on stock's rdma_cm, which has none. */
#define rdma_try(function, ...) do {				\
	typeof(function) *__found = symbol_get(function);	\
								\
	if (__found) {						\
		__found(__VA_ARGS__);				\
		symbol_put(function);				\
	}							\
} while (0)

/* Whether a request only tests the way, as those of "cmstat check" do. */
static inline bool rdma_is_probe(const struct rdma_conn_param *request)
{
	return request->qp_num == RDMA_PROBE_QPN ||
	       (request->private_data_len == sizeof(RDMA_PROBE_DATA) &&
		!memcmp(request->private_data, RDMA_PROBE_DATA, sizeof(RDMA_PROBE_DATA)));
}

#endif /* _RDMA_RDMA_CM_EXT_H */
