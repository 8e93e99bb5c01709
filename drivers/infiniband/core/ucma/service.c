// SPDX-License-Identifier: GPL-2.0-only
/*
 * The commands behind rdma_resolve_addrinfo(): asking for an InfiniBand service, and
 * the event that the library writes to itself when it has asked DNS instead.
 */
#include <linux/slab.h>

#include "ucma.h"

int ucma_resolve_service(struct ucma_call *call)
{
	return ucma_events_check_room(call->ctx) ?:
	       rdma_resolve_ib_service(call->ctx->id, &call->in.resolve_service.ibs);
}

/* Under the handler mutex.  The count is of all records, even those that do not fit. */
int ucma_query_services(struct ucma_call *call)
{
	const struct rdma_route *route = &call->ctx->id->route;
	struct rdma_ucm_query_ib_service_resp *out;
	size_t count;

	BUILD_BUG_ON(sizeof(*out->recs) != sizeof(*route->service_recs));
	if (call->out_size < sizeof(*out))
		return -ENOSPC;
	if (!route->num_service_recs)
		return -ENODATA;

	count = min_t(size_t, route->num_service_recs,
		      (call->out_size - sizeof(*out)) / sizeof(*out->recs));
	call->out_size = struct_size(out, recs, count);
	out = kzalloc(call->out_size, GFP_KERNEL_ACCOUNT);
	if (!out)
		return -ENOMEM;
	out->num_service_recs = route->num_service_recs;
	memcpy(out->recs, route->service_recs, flex_array_size(out, recs, count));
	call->long_out = out;
	return 0;
}

bool ucma_write_event_valid(union ucma_in *in)
{
	return in->write_event.event == RDMA_CM_EVENT_USER ||
	       in->write_event.event == RDMA_CM_EVENT_INTERNAL;
}

int ucma_write_event(struct ucma_call *call)
{
	const struct rdma_ucm_write_cm_event *in = &call->in.write_event;

	return ucma_events_post(call->ctx, in->event, in->status, in->param.arg);
}
