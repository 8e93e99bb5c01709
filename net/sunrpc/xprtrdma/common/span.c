// SPDX-License-Identifier: GPL-2.0-only
/* Describing part of an xdr_buf to the device. */
#include <linux/mm.h>

#include "span.h"

/* Take the pages from @pages, or if that is NULL, from the address @base. */
static struct rpcrdma_span rpcrdma_span_gather_from(struct scatterlist *sg, u32 max_sg,
						    struct page **pages, unsigned long base,
						    u32 size, bool may_bounce)
{
	u32 offset = offset_in_page(base);
	u32 count, left;

	if (may_bounce && offset)
		size = min_t(u32, size, PAGE_SIZE - offset);
	else if (may_bounce && size > PAGE_SIZE)
		size -= offset_in_page(size);
	left = size;
	for (count = 0; left && count < max_sg; count++) {
		u32 length = min_t(u32, left, PAGE_SIZE - offset);

		sg_set_page(&sg[count],
			    pages ? pages[base >> PAGE_SHIFT] : virt_to_page((void *)base),
			    length, offset);
		base += length;
		left -= length;
		offset = 0;
	}
	return (struct rpcrdma_span){ count, size - left };
}

/**
 * rpcrdma_span_gather() - fill a scatterlist from the start of a range
 * @sg: initialised entries
 * @max_sg: how many there are
 * @buf: its head and tail must be in the kernel's linear map
 * @offset: where the range starts
 * @size: its length; the range must lie within rpcrdma_xdr_size()
 * @may_bounce: part of a page is to be a span by itself; see rdma_may_bounce()
 *
 * Return: what was covered, which ends where the head or the pages do.
 */
struct rpcrdma_span rpcrdma_span_gather(struct scatterlist *sg, u32 max_sg,
					const struct xdr_buf *buf, u32 offset, u32 size,
					bool may_bounce)
{
	const struct kvec *vec = buf->head;

	if (offset >= vec->iov_len) {
		offset -= vec->iov_len;
		if (offset < buf->page_len)
			return rpcrdma_span_gather_from(sg, max_sg, buf->pages,
							buf->page_base + offset,
							min(size, buf->page_len - offset),
							may_bounce);
		offset -= buf->page_len;
		vec = buf->tail;
	}
	return rpcrdma_span_gather_from(sg, max_sg, NULL, (unsigned long)vec->iov_base + offset,
				      min_t(u32, size, vec->iov_len - offset), may_bounce);
}
