/* SPDX-License-Identifier: GPL-2.0-only */
/* Why a link ends, and which events end it. */
#ifndef _RPCRDMA_CAUSE_H
#define _RPCRDMA_CAUSE_H

#include <rdma/cm_classify.h>
#include <rdma/rdma_cm.h>

/**
 * struct rpcrdma_cause - why a link ended
 * @reason: for the flight recorder; RDMA_REASON_NONE is an orderly close
 * @code: the raw status that came with it
 * @error: the errno of a connect that ends this way
 * @side: which part failed, if the classifier has said
 * @words: what it saw, or NULL
 */
struct rpcrdma_cause {
	enum rdma_reason reason;
	int code;
	int error;
	enum rdma_side side;
	const char *words;
};

bool rpcrdma_event_cause(const struct rdma_cm_event *event,
			 struct rpcrdma_cause *cause);
struct rpcrdma_cause rpcrdma_completion_cause(enum ib_wc_status status, bool iwarp);
struct rpcrdma_cause rpcrdma_setup_cause(int error);

#endif /* _RPCRDMA_CAUSE_H */
