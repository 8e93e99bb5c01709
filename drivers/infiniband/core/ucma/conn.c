// SPDX-License-Identifier: GPL-2.0-only
/* The commands that set up and end a connection.  Each runs on a locked context. */
#include <rdma/ib_cm.h>

#include "ucma.h"

#define QP_NUMBER_MASK GENMASK(23, 0)

bool ucma_bind_ip_valid(union ucma_in *in)
{
	return rdma_addr_size_in6(&in->bind_ip.addr);
}

int ucma_bind_ip(struct ucma_call *call)
{
	return rdma_bind_addr(call->ctx->id, (struct sockaddr *)&call->in.bind_ip.addr);
}

static bool ucma_addr_has_size(struct __kernel_sockaddr_storage *addr, u16 size)
{
	return size && size == rdma_addr_size_kss(addr);
}

bool ucma_bind_valid(union ucma_in *in)
{
	return ucma_addr_has_size(&in->bind.addr, in->bind.addr_size) && !in->bind.reserved;
}

int ucma_bind(struct ucma_call *call)
{
	return rdma_bind_addr(call->ctx->id, (struct sockaddr *)&call->in.bind.addr);
}

static int ucma_conn_resolve(struct ucma_context *ctx, void *src, void *dst, u32 timeout_ms)
{
	return ucma_events_check_room(ctx) ?:
	       rdma_resolve_addr(ctx->id, src, dst, timeout_ms);
}

bool ucma_resolve_ip_valid(union ucma_in *in)
{
	struct rdma_ucm_resolve_ip *args = &in->resolve_ip;

	return rdma_addr_size_in6(&args->dst_addr) &&
	       (!args->src_addr.sin6_family || rdma_addr_size_in6(&args->src_addr));
}

int ucma_resolve_ip(struct ucma_call *call)
{
	struct rdma_ucm_resolve_ip *args = &call->in.resolve_ip;

	return ucma_conn_resolve(call->ctx, &args->src_addr, &args->dst_addr, args->timeout_ms);
}

bool ucma_resolve_addr_valid(union ucma_in *in)
{
	struct rdma_ucm_resolve_addr *args = &in->resolve_addr;

	return ucma_addr_has_size(&args->dst_addr, args->dst_size) && !args->reserved &&
	       (!args->src_size || ucma_addr_has_size(&args->src_addr, args->src_size));
}

int ucma_resolve_addr(struct ucma_call *call)
{
	struct rdma_ucm_resolve_addr *args = &call->in.resolve_addr;

	return ucma_conn_resolve(call->ctx, &args->src_addr, &args->dst_addr, args->timeout_ms);
}

int ucma_resolve_route(struct ucma_call *call)
{
	return ucma_events_check_room(call->ctx) ?:
	       rdma_resolve_route(call->ctx->id, call->in.resolve_route.timeout_ms);
}

static u32 ucma_swap_backlog(struct ucma_context *ctx, u32 backlog)
{
	guard(spinlock)(&ctx->file->lock);
	swap(ctx->backlog, backlog);
	return backlog;
}

int ucma_listen(struct ucma_call *call)
{
	u32 backlog = min_not_zero(call->in.listen.backlog, READ_ONCE(ucma_max_backlog));
	u32 old;
	int ret;

	/* A request may come before the call returns. */
	old = ucma_swap_backlog(call->ctx, backlog);
	ret = rdma_listen(call->ctx->id, backlog);
	if (ret)
		ucma_swap_backlog(call->ctx, old);
	return ret;
}

static struct rdma_conn_param ucma_conn_param(struct rdma_cm_id *id,
					      const struct rdma_ucm_conn_param *from)
{
	bool native = id->route.addr.src_addr.ss_family == AF_IB;

	return (struct rdma_conn_param){
		.qp_num			= from->qp_num & QP_NUMBER_MASK,
		.qkey			= native ? from->qkey : 0,
		.private_data		= from->private_data,
		.private_data_len	= from->private_data_len,
		.srq			= from->srq,
		.responder_resources	= from->responder_resources,
		.initiator_depth	= from->initiator_depth,
		.flow_control		= from->flow_control,
		.retry_count		= from->retry_count,
		.rnr_retry_count	= from->rnr_retry_count,
	};
}

bool ucma_connect_valid(union ucma_in *in)
{
	return in->connect.conn_param.valid;
}

/* Let a destroy interrupt us.  False if one is waiting already. */
static bool ucma_set_connecting(struct ucma_context *ctx, bool connecting)
{
	guard(spinlock)(&ctx->file->lock);
	ctx->connecting = connecting;
	return !ctx->unwanted;
}

int ucma_connect(struct ucma_call *call)
{
	struct rdma_ucm_connect *args = &call->in.connect;
	struct rdma_conn_param param = ucma_conn_param(call->ctx->id, &args->conn_param);
	int ret = -ECONNABORTED;

	if (ucma_set_connecting(call->ctx, true))
		ret = rdma_connect_ece(call->ctx->id, &param, &args->ece);
	ucma_set_connecting(call->ctx, false);
	return ret;
}

/* Without parameters this is the active side, confirming the peer's reply. */
int ucma_accept(struct ucma_call *call)
{
	struct rdma_ucm_accept *args = &call->in.accept;
	struct ucma_context *ctx = call->ctx;
	struct rdma_conn_param param = ucma_conn_param(ctx->id, &args->conn_param);
	bool passive = args->conn_param.valid;
	int ret;

	/* The lock holds back the id's next event until it has its tag. */
	rdma_lock_handler(ctx->id);
	ret = rdma_accept_ece(ctx->id, passive ? &param : NULL, &args->ece);
	if (passive && !ret)
		WRITE_ONCE(ctx->uid, args->uid);
	rdma_unlock_handler(ctx->id);
	return ret;
}

bool ucma_reject_valid(union ucma_in *in)
{
	u8 reason = in->reject.reason;

	return !reason || reason == IB_CM_REJ_CONSUMER_DEFINED ||
	       reason == IB_CM_REJ_VENDOR_OPTION_NOT_SUPPORTED;
}

int ucma_reject(struct ucma_call *call)
{
	struct rdma_ucm_reject *args = &call->in.reject;

	return rdma_reject(call->ctx->id, args->private_data, args->private_data_len,
			   args->reason ?: IB_CM_REJ_CONSUMER_DEFINED);
}

int ucma_disconnect(struct ucma_call *call)
{
	return rdma_disconnect(call->ctx->id);
}

int ucma_notify(struct ucma_call *call)
{
	return rdma_notify(call->ctx->id, call->in.notify.event);
}
