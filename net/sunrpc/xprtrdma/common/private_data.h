/* SPDX-License-Identifier: GPL-2.0-only */
/* What the two ends tell each other as they connect (RFC 8797).  Pure. */
#ifndef _RPCRDMA_PRIVATE_DATA_H
#define _RPCRDMA_PRIVATE_DATA_H

#include <linux/types.h>

#define RPCRDMA_PRIVATE_DATA_SIZE 8u
/* Our server follows its terms with a mark and a number for its host, which others ignore. */
#define RPCRDMA_IDENTITY_SIZE 8u

/**
 * struct rpcrdma_terms - what one end can do, or what the two agree on
 * @send_size: the longest message that this end sends
 * @recv_size: the longest that it receives
 * @remote_invalidation: whether a reply may invalidate one of the call's keys
 * @stated: false if the peer sent no terms, so that these are the defaults
 */
struct rpcrdma_terms {
	u32 send_size;
	u32 recv_size;
	bool remote_invalidation;
	bool stated;
};

void rpcrdma_terms_encode(u8 *out, const struct rpcrdma_terms *terms);
void rpcrdma_identity_encode(u8 *out, u32 host);
u64 rpcrdma_identity_decode(const u8 *data, u32 size);
struct rpcrdma_terms rpcrdma_terms_decode(const u8 *data, u32 size);
struct rpcrdma_terms rpcrdma_terms_agree(const struct rpcrdma_terms *ours,
					 const struct rpcrdma_terms *theirs);

#endif /* _RPCRDMA_PRIVATE_DATA_H */
