// SPDX-License-Identifier: GPL-2.0-only
/*
 * Requests, and fetching their Read chunks.  No thread waits for the Reads: their
 * completion puts the request in the ready list.  Only the poller runs here.
 */
#include "layout.h"
#include "server.h"

void rpcrdma_request_free(struct rpcrdma_request *request)
{
	if (!request)
		return;
	for (struct page **page = request->pages; page && *page; page++)
		put_page(*page);
	kfree(request->pages);
	kfree(request);
}

static bool rpcrdma_alloc_call(struct rpcrdma_request *request, u32 size)
{
	u32 head = min_t(u32, rpcrdma_call_head(&request->hdr, size), PAGE_SIZE);
	u32 count = 1 + DIV_ROUND_UP(size - head, PAGE_SIZE);

	request->pages = kcalloc(count + 1, sizeof(*request->pages), GFP_KERNEL);
	if (!request->pages || !rpcrdma_pages_get(request->pages, count))
		return false;
	request->call = (struct xdr_buf){
		.head = { { page_address(request->pages[0]), head } },
		/* nfsd's SYMLINK takes the address of the first page, used or not. */
		.pages = request->pages + (size > head),
		.page_len = size - head,
		.buflen = size,
		.len = size,
	};
	return true;
}

/* @size is what rpcrdma_call_size() said of @hdr.  Returns NULL if memory is short. */
struct rpcrdma_request *rpcrdma_request_create(const struct rpcrdma_header *hdr, u32 size)
{
	u32 kept = hdr->size + (hdr->nr_reads ? hdr->body_size : 0);
	struct rpcrdma_request *request = kmalloc(sizeof(*request) + kept, GFP_KERNEL);

	if (!request)
		return NULL;
	memcpy(request->message, hdr->wire, kept);
	request->hdr = *hdr;
	request->hdr.wire = request->message;
	request->pages = NULL;
	request->nr_results = 0;
	if (hdr->nr_reads && !rpcrdma_alloc_call(request, size)) {
		rpcrdma_request_free(request);
		return NULL;
	}
	return request;
}

static void rpcrdma_place_part(const struct rpcrdma_part *part, void *arg)
{
	struct rpcrdma_request *request = arg;
	void *body = (void *)rpcrdma_body(&request->hdr);
	__be32 zeroes = 0;

	if (part->source == RPCRDMA_FROM_PEER)
		return;
	write_bytes_to_xdr_buf(&request->call, part->position,
			       part->source == RPCRDMA_FROM_BODY ? body + part->from.offset :
								   (void *)&zeroes,
			       part->from.length);
}

static void rpcrdma_fetch_part(const struct rpcrdma_part *part, void *arg)
{
	struct rpcrdma_request *request = arg;

	if (part->source == RPCRDMA_FROM_PEER)
		rpcrdma_transfer_add(request->transfer, &request->call, part->position, part->from);
}

/* The local parts go in last: they share cache lines with what the device wrote. */
static void rpcrdma_make_ready(struct rpcrdma_conn *conn, struct rpcrdma_request *request)
{
	rpcrdma_transfer_free(&conn->link, request->transfer);
	rpcrdma_call_parts(&request->hdr, rpcrdma_place_part, request);
	list_add_tail(&request->op.node, &conn->ready);
}

/* After a failure the teardown frees the ready list, and nobody reads it. */
static void rpcrdma_request_on_read(struct rpcrdma_link *link, struct rpcrdma_op *op, bool ok)
{
	struct rpcrdma_conn *conn = link_to_conn(link);

	conn->nr_reading--;
	rpcrdma_make_ready(conn, container_of(op, struct rpcrdma_request, op));
}

static struct ib_send_wr *rpcrdma_prepare_reads(struct rpcrdma_conn *conn,
						struct rpcrdma_request *request)
{
	const struct rpcrdma_header *hdr = &request->hdr;
	u32 runs = hdr->nr_reads;

	for (u32 i = 0; i < hdr->nr_reads; i++)
		runs += hdr->reads[i].nr_segments;
	request->transfer = rpcrdma_transfer_create(&conn->link, DMA_FROM_DEVICE,
						    request->call.len, runs);
	if (!request->transfer)
		return ERR_PTR(-ENOMEM);
	rpcrdma_call_parts(hdr, rpcrdma_fetch_part, request);
	return rpcrdma_transfer_map(&conn->link, request->transfer, NULL);
}

/* Start the Reads of a new request, or of the stalled one.  Takes over @request. */
void rpcrdma_request_read(struct rpcrdma_conn *conn, struct rpcrdma_request *request)
{
	struct ib_send_wr *first = rpcrdma_prepare_reads(conn, request);

	conn->stalled = NULL;
	if (!first) {
		/* Every chunk was empty. */
		rpcrdma_make_ready(conn, request);
		return;
	}
	if (!IS_ERR(first)) {
		request->op = (struct rpcrdma_op){
			.done = rpcrdma_request_on_read,
			.first = first,
			.signalled = true,
		};
		conn->nr_reading++;
		rpcrdma_sq_submit(&conn->link, &request->op);
		return;
	}

	rpcrdma_transfer_free(&conn->link, request->transfer);
	/* iWARP reads into MRs, and earlier requests have them all. */
	if (PTR_ERR(first) == -EAGAIN && conn->nr_reading) {
		conn->stalled = request;
		return;
	}
	rpcrdma_request_free(request);
	rpcrdma_link_drop(&conn->link, RDMA_REASON_NO_MEMORY, PTR_ERR(first));
}
