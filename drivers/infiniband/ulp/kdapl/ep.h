/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDAPL_EP_H
#define _KDAPL_EP_H

#include <rdma/cm_classify.h>
#include <rdma/cm_flight.h>
#include <rdma/rdma_cm_ext.h>

#include "ep_fsm.h"
#include "memory.h"

/**
 * struct dat_ep - an endpoint
 * @obj: it has no users, so it can be freed in any state
 * @lock: guards all but the two counts; completions never take it
 * @state: written only by kdapl_ep_step()
 * @param: fixed while it has a link or a transfer
 * @link: its connection, in the four states that have one
 * @waiting: receives posted before there was a queue pair to take them
 * @recvs: receives posted and not yet delivered
 * @requests: the same for other transfers
 * @local: its address
 * @remote: the peer's
 * @remote_conn_qual: the qualifier connected to, or an active peer's port
 * @established: room for that event
 * @closed: room for the closing event
 * @peer_data: the private data of the peer's accept or reject
 * @peer_data_size: its size
 * @trail: the history of the present connection
 */
struct dat_ep {
	struct kdapl_object obj;
	struct mutex lock;	/* see above */
	enum dat_ep_state state;
	struct dat_ep_param param;
	struct kdapl_link *link;
	struct list_head waiting;
	atomic_t recvs;
	atomic_t requests;
	struct sockaddr_storage local;
	struct sockaddr_storage remote;
	u64 remote_conn_qual;
	struct kdapl_entry established;
	struct kdapl_entry closed;
	u8 peer_data[U8_MAX];
	u8 peer_data_size;
	struct rdma_trail trail;
};

/**
 * struct kdapl_step - an input, and why it came
 * @input: for the table
 * @reason: for the flight recorder; NONE if nothing went wrong
 * @code: the raw errno, reject code or completion status
 * @detail: the code in words, or NULL
 * @side: which part failed, if the classifier has said
 */
struct kdapl_step {
	enum kdapl_input input;
	enum rdma_reason reason;
	int code;
	const char *detail;
	enum rdma_side side;
};

#define KDAPL_NO_STEP ((struct kdapl_step){ KDAPL_NR_INPUTS })
#define KDAPL_FAILURE(in, why, raw) \
	((struct kdapl_step){ KDAPL_IN_##in, RDMA_REASON_##why, raw })
#define KDAPL_VERDICT(in, why, verdict) \
	((struct kdapl_step){ KDAPL_IN_##in, RDMA_REASON_##why, (verdict).code, (verdict).words, \
			      (verdict).side })

extern const struct rdma_layer kdapl_layer;

int kdapl_ep_allows(struct dat_ep *ep, enum kdapl_input input);
int kdapl_ep_step(struct dat_ep *ep, struct kdapl_step step);
int kdapl_ep_can_connect(struct dat_ep *ep, enum kdapl_input input);

/*
 * The lock, for a call that can lead to an event: the event's upcall may free
 * the endpoint while the caller is still inside mutex_unlock().
 */
static inline void kdapl_ep_lock(struct dat_ep *ep)
{
	kdapl_object_get(&ep->obj);
	mutex_lock(&ep->lock);
}

static inline void kdapl_ep_unlock(struct dat_ep *ep)
{
	mutex_unlock(&ep->lock);
	kdapl_object_put(&ep->obj);
}

static inline int kdapl_ep_feed(struct dat_ep *ep, enum kdapl_input input)
{
	return kdapl_ep_step(ep, (struct kdapl_step){ input });
}

#endif /* _KDAPL_EP_H */
