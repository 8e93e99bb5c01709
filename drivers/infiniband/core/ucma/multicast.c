// SPDX-License-Identifier: GPL-2.0-only
/*
 * Joining and leaving multicast groups.  rdma_cm leaves by address, so after
 * two joins of one group it may end the other one and still send an event for
 * ours.  Its context for a join is therefore our handle, never a pointer.
 */
#include <linux/slab.h>
#include <linux/xarray.h>

#include "ucma.h"

static DEFINE_XARRAY_ALLOC(groups);

/* The caller holds the context's mutex or its file's lock, which keeps the group. */
struct ucma_group *ucma_group_find(struct ucma_context *ctx, u32 handle)
{
	struct ucma_group *group;

	guard(rcu)();
	group = xa_load(&groups, handle);
	return group && group->ctx == ctx ? group : NULL;
}

/* Returns how many of the group's events the process has read. */
static u32 ucma_group_free(struct ucma_group *group, bool has_events)
{
	u32 reported;

	/* Unfindable first, so that no event can follow the purge. */
	xa_erase(&groups, group->handle);
	if (has_events)
		ucma_events_purge(group->ctx, group);
	reported = group->reported;
	list_del(&group->node);
	ucma_user_uncharge(group->ctx->user);
	kfree_rcu(group, rcu);
	return reported;
}

/* For a context whose id and events are gone. */
void ucma_groups_free(struct ucma_context *ctx)
{
	struct ucma_group *group, *next;

	list_for_each_entry_safe(group, next, &ctx->groups, node)
		ucma_group_free(group, false);
}

static int ucma_multicast_join(struct ucma_call *call, u64 uid, void *addr, u8 join_state)
{
	struct ucma_group *group = kzalloc(sizeof(*group), GFP_KERNEL_ACCOUNT);
	struct ucma_context *ctx = call->ctx;
	int ret;

	if (!group)
		return -ENOMEM;
	group->ctx = ctx;
	group->ctx_handle = ctx->handle;
	group->uid = uid;
	memcpy(&group->addr, addr, rdma_addr_size(addr));
	ret = ucma_user_charge(ctx->user, ctx->id->route.addr.dev_addr.net);
	if (ret) {
		kfree(group);
		return ret;
	}
	if (xa_alloc(&groups, &group->handle, group, xa_limit_31b, GFP_KERNEL)) {
		ucma_user_uncharge(ctx->user);
		kfree(group);
		return -ENOMEM;
	}
	list_add_tail(&group->node, &ctx->groups);
	call->out.handle = group->handle;

	ret = rdma_join_multicast(ctx->id, (struct sockaddr *)&group->addr, join_state,
				  (void *)(uintptr_t)group->handle);
	if (ret)
		ucma_group_free(group, true);
	return ret;
}

bool ucma_join_ip_valid(union ucma_in *in)
{
	return rdma_addr_size_in6(&in->join_ip.addr);
}

int ucma_join_ip(struct ucma_call *call)
{
	return ucma_multicast_join(call, call->in.join_ip.uid, &call->in.join_ip.addr,
				   BIT(FULLMEMBER_JOIN));
}

bool ucma_join_valid(union ucma_in *in)
{
	struct rdma_ucm_join_mcast *args = &in->join;

	return args->addr_size && args->addr_size == rdma_addr_size_kss(&args->addr) &&
	       args->join_flags < RDMA_MC_JOIN_FLAG_RESERVED;
}

int ucma_join(struct ucma_call *call)
{
	struct rdma_ucm_join_mcast *args = &call->in.join;
	bool send_only = args->join_flags == RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER;

	return ucma_multicast_join(call, args->uid, &args->addr,
				   BIT(send_only ? SENDONLY_FULLMEMBER_JOIN : FULLMEMBER_JOIN));
}

int ucma_leave(struct ucma_call *call)
{
	u32 ctx_handle, handle = call->in.destroy.id;
	struct ucma_context *ctx;
	struct ucma_group *group;

	scoped_guard(rcu) {
		group = xa_load(&groups, handle);
		if (!group)
			return -ENOENT;
		ctx_handle = group->ctx_handle;
	}
	ctx = ucma_ctx_lock(call->file, ctx_handle);
	if (IS_ERR(ctx))
		return PTR_ERR(ctx);

	/* Another thread may have left it meanwhile. */
	group = ucma_group_find(ctx, handle);
	if (group) {
		rdma_leave_multicast(ctx->id, (struct sockaddr *)&group->addr);
		call->out.reported = ucma_group_free(group, true);
	}
	ucma_ctx_unlock(ctx);
	return group ? 0 : -ENOENT;
}
