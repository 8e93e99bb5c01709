// SPDX-License-Identifier: GPL-2.0-only
/* This kernel's own default.  Its header uses many of our names, so it is read apart. */
#include <linux/sunrpc/svc_rdma.h>

#include "defaults.h"

const unsigned int rpcrdma_default_credits = RPCRDMA_MAX_REQUESTS;
