/* SPDX-License-Identifier: GPL-2.0-only */
/* The three ways to reach a peer.  An id gets one when it gets its device. */
#ifndef _CMA_TRANSPORT_H
#define _CMA_TRANSPORT_H

#include "id.h"

#include <rdma/ib_cm_ext.h>

/**
 * struct cma_transport - the only callers of the lower CMs
 * @listen: make a lower id that listens
 * @connect: make a lower id and send the request; @param is never NULL
 * @interrupt: make a @connect that is blocked fail; does not sleep; may be NULL
 * @accept: answer a request or a response; @param may be NULL
 * @reject: refuse one
 * @disconnect: end the connection, or answer the peer's ending it; -ENOTCONN if
 *	there was nothing to do
 * @notify: pass on an event of the QP, in any context; may be NULL
 * @init_qp_attr: as rdma_init_qp_attr(); there may be no lower id yet
 * @set_keepalive: does not sleep; may be NULL
 * @set_note: tell the peer why, with the reject or disconnect; likewise
 * @get_progress: does not sleep
 * @destroy: destroy a lower id, and wait for its running callback
 * @reject_msg: name a REJECTED event's status
 * @consumer_reject: the status that says that the peer's consumer rejected
 *
 * If @listen or @connect fails, the caller drops any lower id that it has set.
 */
struct cma_transport {
	int (*listen)(struct cma_id *id);
	int (*connect)(struct cma_id *id, const struct rdma_conn_param *param);
	void (*interrupt)(struct cma_id *id);
	int (*accept)(struct cma_id *id, const struct rdma_conn_param *param);
	int (*reject)(struct cma_id *id, const void *data, u8 length, u8 reason);
	int (*disconnect)(struct cma_id *id);
	int (*notify)(struct cma_id *id, enum ib_event_type event);
	int (*init_qp_attr)(struct cma_id *id, struct ib_qp_attr *attr, int *mask);
	void (*set_keepalive)(struct cma_id *id, u32 ms);
	void (*set_note)(struct cma_id *id, enum ib_cm_note note);
	void (*get_progress)(struct cma_id *id, struct rdma_progress *progress,
			     struct rdma_trail *trail);
	void (*destroy)(void *lower);
	const char *(*reject_msg)(int status);
	int consumer_reject;
};

extern const struct cma_transport cma_ib_transport;	/* connected, on IB or RoCE */
extern const struct cma_transport cma_sidr_transport;	/* datagram, on IB or RoCE */
extern const struct cma_transport cma_iw_transport;

/* NULL if the port has no connection manager. */
static inline const struct cma_transport *
cma_transport_for(struct ib_device *device, u32 port, enum ib_qp_type qp_type)
{
	if (rdma_cap_ib_cm(device, port))
		return qp_type == IB_QPT_UD ? &cma_sidr_transport : &cma_ib_transport;
	return rdma_cap_iw_cm(device, port) ? &cma_iw_transport : NULL;
}

#endif /* _CMA_TRANSPORT_H */
