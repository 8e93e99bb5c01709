// SPDX-License-Identifier: GPL-2.0-only
/* The command that sets an option, whose value is behind a pointer of its own. */
#include <linux/slab.h>
#include <linux/string.h>

#include "ucma.h"

#include <rdma/rdma_cm_ext.h>

static int ucma_set_id_option(struct rdma_cm_id *id, u32 name, void *value, u32 size)
{
	const u8 *byte = size == sizeof(u8) ? value : NULL;
	const int *flag = size == sizeof(int) ? value : NULL;

	switch (name) {
	case RDMA_OPTION_ID_TOS:
		if (byte)
			rdma_set_service_type(id, *byte);
		return byte ? 0 : -EINVAL;
	case RDMA_OPTION_ID_ACK_TIMEOUT:
		return byte ? rdma_set_ack_timeout(id, *byte) : -EINVAL;
	case RDMA_OPTION_ID_REUSEADDR:
		return flag ? rdma_set_reuseaddr(id, !!*flag) : -EINVAL;
	case RDMA_OPTION_ID_AFONLY:
		return flag ? rdma_set_afonly(id, !!*flag) : -EINVAL;
	default:
		return -ENOSYS;
	}
}

static int ucma_set_hawser_option(struct rdma_cm_id *id, u32 name, const int *value, u32 size)
{
	if (name > RDMA_OPTION_HAWSER_KEEPALIVE)
		return -ENOSYS;
	if (size != sizeof(*value))
		return -EINVAL;
	if (name == RDMA_OPTION_HAWSER_CONNECT_TIMEOUT)
		return rdma_set_connect_timeout(id, *value);
	if (name == RDMA_OPTION_HAWSER_KEEPALIVE)
		return rdma_set_keepalive(id, *value);
	rdma_set_reporting(id, *value ? RDMA_REPORT_NOTHING : RDMA_REPORT_ALL);
	return 0;
}

static int ucma_use_path(struct ucma_context *ctx, struct ib_path_rec_data *data)
{
	struct rdma_cm_event resolved = { .event = RDMA_CM_EVENT_ROUTE_RESOLVED };
	struct sa_path_rec path = { .rec_type = SA_PATH_REC_TYPE_IB };
	struct rdma_cm_id *id = ctx->id;
	int ret;

	ib_sa_unpack_path(data->path_rec, &path);
	if (rdma_cap_opa_ah(id->device, id->port_num)) {
		struct sa_path_rec ib = path;

		sa_convert_path_ib_to_opa(&path, &ib);
	}
	ret = rdma_set_ib_path(id, &path);
	if (ret)
		return ret;

	/* The library waits for this event, whoever found the route. */
	rdma_lock_handler(id);
	ucma_event_handler(id, &resolved);
	rdma_unlock_handler(id);
	return 0;
}

static int ucma_set_path(struct ucma_context *ctx, struct ib_path_rec_data *paths, u32 size)
{
	if (!ctx->id->device || size % sizeof(*paths))
		return -EINVAL;
	for (u32 i = 0; i < size / sizeof(*paths); i++)
		if (paths[i].flags == UCMA_PATH_FLAGS)
			return ucma_use_path(ctx, &paths[i]);
	return -EINVAL;
}

static int ucma_option_apply(struct ucma_context *ctx, const struct rdma_ucm_set_option *args,
			     void *value)
{
	if (args->level == RDMA_OPTION_ID)
		return ucma_set_id_option(ctx->id, args->optname, value, args->optlen);
	if (args->level == RDMA_OPTION_HAWSER)
		return ucma_set_hawser_option(ctx->id, args->optname, value, args->optlen);
	if (args->level == RDMA_OPTION_IB && args->optname == RDMA_OPTION_IB_PATH)
		return ucma_set_path(ctx, value, args->optlen);
	return -ENOSYS;
}

int ucma_set_option(struct ucma_call *call)
{
	const struct rdma_ucm_set_option *args = &call->in.option;
	struct ucma_context *ctx;
	void *value;
	int ret;

	if (args->optlen > KMALLOC_MAX_SIZE)
		return -EINVAL;

	/* Copy before locking, though a bad handle is the error that counts. */
	value = vmemdup_user(u64_to_user_ptr(args->optval), args->optlen);
	ctx = ucma_ctx_lock(call->file, args->id);
	ret = PTR_ERR_OR_ZERO(ctx) ?: PTR_ERR_OR_ZERO(value) ?: ucma_option_apply(ctx, args, value);

	if (!IS_ERR(ctx))
		ucma_ctx_unlock(ctx);
	if (!IS_ERR(value))
		kvfree(value);
	return ret;
}
