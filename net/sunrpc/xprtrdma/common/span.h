/* SPDX-License-Identifier: GPL-2.0-only */
/* Describing part of an xdr_buf to the device. */
#ifndef _RPCRDMA_SPAN_H
#define _RPCRDMA_SPAN_H

#include <linux/scatterlist.h>
#include <linux/sunrpc/xdr.h>

/**
 * struct rpcrdma_span - bytes that one memory region can cover, as it allows no gap
 * @nr_sg: scatter entries, each within one page
 * @size: their total length
 */
struct rpcrdma_span {
	u32 nr_sg;
	u32 size;
};

static inline u32 rpcrdma_xdr_size(const struct xdr_buf *buf)
{
	return buf->head->iov_len + buf->page_len + buf->tail->iov_len;
}

struct rpcrdma_span rpcrdma_span_gather(struct scatterlist *sg, u32 max_sg,
					const struct xdr_buf *buf, u32 offset, u32 size,
					bool may_bounce);

#endif /* _RPCRDMA_SPAN_H */
