/* SPDX-License-Identifier: GPL-2.0-only */
/* The addresses in an IB CM request: writing ours, and placing a peer's. */
#ifndef _CMA_REQUEST_H
#define _CMA_REQUEST_H

#include "id.h"

/**
 * struct cma_request - a REQ or a SIDR REQ on its way to a listener
 * @lower: the new lower id
 * @event: as ib_cm gave it
 * @service_id: the service asked for
 * @port: the device's port that it came to
 * @pkey: its partition
 * @qp_type: the type of QP asked for
 * @probe: it only tests the way
 * @arrived_on: the GID that it came to; NULL if it had no GRH
 * @path: NULL for a SIDR REQ
 * @nowait: it is on the port's receive worker
 * @data_size: the size of its private data, with any header
 * @ndev: the interface that it is for; NULL if it is not an IP request
 * @local: the IP address and port that it is for
 * @peer: the IP address and port that it is from
 * @listener: who takes it
 * @deferred: nothing has been done with it, because of @nowait
 *
 * The transport fills in the members up to @data_size, and zeroes the rest.
 */
struct cma_request {
	struct ib_cm_id *lower;
	const struct ib_cm_event *event;
	__be64 service_id;
	u32 port;
	u16 pkey;
	enum ib_qp_type qp_type;
	bool probe;
	const struct ib_gid_attr *arrived_on;
	const struct sa_path_rec *path;
	bool nowait;
	u8 data_size;

	struct net_device *ndev;
	union cma_addr local;
	union cma_addr peer;
	struct cma_id *listener;
	bool deferred;
};

int cma_request_pack(struct cma_id *id, const struct rdma_conn_param *param, u8 *data,
		     size_t size);
int cma_request_dispatch(struct cma_request *request, cma_translator *adopt);
int cma_request_place(struct cma_id *id, const struct cma_request *request,
		      const void **data, u8 *length);

#endif /* _CMA_REQUEST_H */
