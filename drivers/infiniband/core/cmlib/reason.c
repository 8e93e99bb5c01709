// SPDX-License-Identifier: GPL-2.0-only
/* The words that go with each reason.  Pure: the manual is made from it too. */
#include "reason.h"

#define DESCRIBE(name, where, cause, advice) \
	[RDMA_REASON_##name] = { #name, SECTION, cause, advice, FLIGHT_WHERE_##where },

static const struct flight_reason reasons[RDMA_NR_REASONS] = {
#define SECTION "common"
	RDMA_COMMON_REASONS(DESCRIBE)
#undef SECTION
#define SECTION "ib_cm"
	RDMA_IB_CM_REASONS(DESCRIBE)
#undef SECTION
#define SECTION "iw_cm"
	RDMA_IW_CM_REASONS(DESCRIBE)
#undef SECTION
#define SECTION "rdma_cm"
	RDMA_RDMA_CM_REASONS(DESCRIBE)
#undef SECTION
#define SECTION "rdma_ucm"
	RDMA_RDMA_UCM_REASONS(DESCRIBE)
#undef SECTION
#define SECTION "rds"
	RDMA_RDS_REASONS(DESCRIBE)
#undef SECTION
#define SECTION "rpcrdma"
	RDMA_RPCRDMA_REASONS(DESCRIBE)
#undef SECTION
#define SECTION "kdapl"
	RDMA_KDAPL_REASONS(DESCRIBE)
#undef SECTION
};

const struct flight_reason *flight_reason(enum rdma_reason reason)
{
	return &reasons[reason < RDMA_NR_REASONS ? reason : RDMA_REASON_NONE];
}
