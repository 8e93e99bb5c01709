/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The server: listeners, and one connection with one link for each client.
 *
 * No worker stands between the device and nfsd.  The CQ's interrupt queues the
 * connection, and the thread that takes it polls.  sunrpc's XPT_BUSY lets one
 * thread in at a time, so it guards all that is marked "poller" below.  Replies
 * are sent by many threads at once, and none of them ever waits for a client.
 */
#ifndef _RPCRDMA_SERVER_H
#define _RPCRDMA_SERVER_H

#include <linux/percpu_counter.h>
#include <linux/sunrpc/svc_xprt.h>

#include "../common/link.h"

struct rpcrdma_transfer;

/**
 * struct rpcrdma_conn - the connection of one client
 * @xprt: sunrpc's part; the link holds a reference until it is gone
 * @link: the shared part
 * @node: in the listener's queue, until a thread accepts it
 * @read_depth: RDMA Reads that the client takes at once
 * @credits: what every reply grants
 * @quiet_since: jiffies at the latest message or probe; the watch's
 * @arrived: receive buffers that have not been looked at; poller
 * @stalled: a request that waits for MRs to read with; poller
 * @ready: requests whose chunks have been read; poller
 * @nr_reading: requests whose Reads are submitted; poller
 */
struct rpcrdma_conn {
	struct svc_xprt xprt;
	struct rpcrdma_link link;
	struct list_head node;
	u32 read_depth;
	u32 credits;
	unsigned long quiet_since;

	struct list_head arrived;
	struct rpcrdma_request *stalled;
	struct list_head ready;
	u32 nr_reading;
};

/* A run of bytes in the reply that the upper layer has encoded. */
struct rpcrdma_range {
	u32 offset;
	u32 size;
};

/**
 * struct rpcrdma_request - a call that has chunks; others need no context
 * @op: its RDMA Reads; the node then puts it in the ready list
 * @transfer: those Reads, while they are submitted
 * @call: the whole call, if it has Read chunks
 * @pages: hold @call: its head, then its pages, then NULL
 * @nr_results: how many Write chunks the upper layer has used
 * @results: what goes in each
 * @hdr: points into @message
 * @message: a copy, so that the receive buffer is free at once
 *
 * It refers to nothing in the link once its Reads are done, and may outlive it.
 */
struct rpcrdma_request {
	struct rpcrdma_op op;
	struct rpcrdma_transfer *transfer;
	struct xdr_buf call;
	struct page **pages;
	u32 nr_results;
	struct rpcrdma_range results[RPCRDMA_MAX_CHUNKS];
	struct rpcrdma_header hdr;
	__be32 message[];
};

static inline struct rpcrdma_conn *to_conn(struct svc_xprt *xprt)
{
	return container_of(xprt, struct rpcrdma_conn, xprt);
}

static inline struct rpcrdma_conn *link_to_conn(struct rpcrdma_link *link)
{
	return container_of(link, struct rpcrdma_conn, link);
}

/* listen.c */
extern struct svc_xprt_class rpcrdma_server_class;

/* conn.c */
struct rpcrdma_conn *rpcrdma_conn_create(struct svc_xprt *listener, struct rdma_cm_id *id,
					 const struct rdma_cm_event *event);
bool rpcrdma_conn_accept(struct rpcrdma_conn *conn);
void rpcrdma_conn_discard(struct rpcrdma_conn *conn);
void rpcrdma_conn_refuse(struct rpcrdma_conn *conn, const struct rpcrdma_header *hdr,
			 enum rdma_reason reason, const char *what);

/* recv.c */
int rpcrdma_recvfrom(struct svc_rqst *rqstp);

/* read.c */
struct rpcrdma_request *rpcrdma_request_create(const struct rpcrdma_header *hdr, u32 size);
void rpcrdma_request_free(struct rpcrdma_request *request);
void rpcrdma_request_read(struct rpcrdma_conn *conn, struct rpcrdma_request *request);

/* reply.c */
int rpcrdma_result_payload(struct svc_rqst *rqstp, unsigned int offset, unsigned int size);
int rpcrdma_sendto(struct svc_rqst *rqstp);

/* pages.c */
bool rpcrdma_pages_get(struct page **pages, u32 count);
void rpcrdma_pages_replace(struct svc_rqst *rqstp, bool keep_head);
void rpcrdma_pages_drain(void);
int rpcrdma_pages_init(void);
void rpcrdma_pages_exit(void);

/* transfer.c */
struct rpcrdma_transfer *rpcrdma_transfer_create(const struct rpcrdma_link *link,
						 enum dma_data_direction direction,
						 u32 size, u32 runs);
void rpcrdma_transfer_add(struct rpcrdma_transfer *transfer, const struct xdr_buf *buf,
			  u32 offset, struct rpcrdma_segment remote);
bool rpcrdma_transfer_holds_pages(const struct rpcrdma_transfer *transfer);
struct ib_send_wr *rpcrdma_transfer_map(struct rpcrdma_link *link,
					struct rpcrdma_transfer *transfer,
					struct ib_send_wr *then);
void rpcrdma_transfer_free(struct rpcrdma_link *link, struct rpcrdma_transfer *transfer);

/* backchannel.c */
extern struct xprt_class rpcrdma_backchannel_class;

void rpcrdma_backchannel_receive(struct rpcrdma_conn *conn, const struct rpcrdma_header *hdr);

/* sysctl.c */
struct rpcrdma_server_settings {
	unsigned int credits;
	unsigned int inline_size;
};

enum rpcrdma_server_counter {
	RPCRDMA_COUNT_RECV,
	RPCRDMA_COUNT_READ,
	RPCRDMA_COUNT_WRITE,
	RPCRDMA_COUNT_SQ_FULL,
	RPCRDMA_NR_COUNTERS
};

extern struct rpcrdma_server_settings rpcrdma_server_settings;
extern struct percpu_counter rpcrdma_server_counters[RPCRDMA_NR_COUNTERS];

int rpcrdma_server_sysctl_init(void);
void rpcrdma_server_sysctl_exit(void);

static inline void rpcrdma_count(enum rpcrdma_server_counter counter, u32 amount)
{
	percpu_counter_add_local(&rpcrdma_server_counters[counter], amount);
}

#endif /* _RPCRDMA_SERVER_H */
