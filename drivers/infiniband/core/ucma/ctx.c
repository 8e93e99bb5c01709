// SPDX-License-Identifier: GPL-2.0-only
/*
 * The life of a context: create, look up, migrate, lose the device, destroy.
 * Handles are global, because an id keeps its handle when it changes files.
 */
#include <linux/file.h>
#include <linux/nsproxy.h>
#include <linux/slab.h>
#include <linux/xarray.h>
#include <rdma/rdma_cm_ext.h>

#include "ucma.h"

/* librdmacm's index of ids has room for this many handles. */
#define LOW_HANDLES	65536
#define LOW_SHARE	15

static DEFINE_XARRAY_ALLOC(contexts);
static atomic_t low_handles_free = ATOMIC_INIT(LOW_HANDLES);

const struct rdma_layer ucma_layer = { .name = KBUILD_MODNAME };

static void ucma_ctx_release(struct kref *ref)
{
	struct ucma_context *ctx = container_of(ref, struct ucma_context, ref);

	kfree(ctx->spare);
	kfree_rcu(ctx, rcu);
}

static void ucma_ctx_destroy_id(struct ucma_context *ctx)
{
	lockdep_assert_held(&ctx->mutex);

	if (ctx->id)
		rdma_destroy_id(ctx->id);
	ctx->id = NULL;
}

static void ucma_ctx_removal_work(struct work_struct *work)
{
	struct ucma_context *ctx = container_of(work, struct ucma_context, removal);

	mutex_lock(&ctx->mutex);
	ucma_ctx_destroy_id(ctx);
	ucma_ctx_unlock(ctx);
}

/* Removal waits for every id, and must not wait for the process. */
void ucma_ctx_device_removed(struct ucma_context *ctx)
{
	WRITE_ONCE(ctx->removed, true);
	kref_get(&ctx->ref);
	if (!queue_work(ucma_wq, &ctx->removal))
		kref_put(&ctx->ref, ucma_ctx_release);
}

/*
 * The lowest free handle.  But a user who holds LOW_SHARE times as many ids as
 * there are low handles left gets a high one, and so leaves some for the others.
 */
static int ucma_ctx_take_handle(struct ucma_context *ctx)
{
	bool greedy = atomic_read(&ctx->user->held) > LOW_SHARE * atomic_read(&low_handles_free);
	int ret;

	ret = xa_alloc(&contexts, &ctx->handle, ctx, XA_LIMIT(greedy ? LOW_HANDLES : 0, INT_MAX),
		       GFP_KERNEL);
	if (!ret && ctx->handle < LOW_HANDLES)
		atomic_dec(&low_handles_free);
	return ret;
}

/*
 * The context has a handle, which no command can use until it is published.
 * Fails with -EMFILE at the user's limit, or with -ENOMEM.
 */
struct ucma_context *ucma_ctx_alloc(struct ucma_user *user, struct net *net, gfp_t gfp)
{
	int ret = ucma_user_charge(user, net);
	struct ucma_context *ctx;

	if (ret)
		return ERR_PTR(ret);
	ctx = kzalloc(sizeof(*ctx), gfp);
	if (!ctx)
		goto uncharge;
	ctx->user = user;
	kref_init(&ctx->ref);
	mutex_init(&ctx->mutex);
	INIT_LIST_HEAD(&ctx->groups);
	INIT_LIST_HEAD(&ctx->events);
	INIT_WORK(&ctx->removal, ucma_ctx_removal_work);
	if (!ucma_ctx_take_handle(ctx))
		return ctx;

	kfree(ctx);
uncharge:
	ucma_user_uncharge(user);
	return ERR_PTR(-ENOMEM);
}

/* Give up the handle and the owner's reference. */
void ucma_ctx_free(struct ucma_context *ctx)
{
	xa_erase(&contexts, ctx->handle);
	if (ctx->handle < LOW_HANDLES)
		atomic_inc(&low_handles_free);
	ucma_user_uncharge(ctx->user);
	kref_put(&ctx->ref, ucma_ctx_release);
}

void ucma_ctx_publish(struct ucma_context *ctx, struct ucma_file *file)
{
	lockdep_assert_held(&file->lock);

	list_add_tail(&ctx->node, &file->contexts);
	/* Pairs with ucma_ctx_check_owner(). */
	smp_store_release(&ctx->file, file);
}

static int ucma_ctx_check_owner(struct ucma_context *ctx, struct ucma_file *file)
{
	/* Pairs with ucma_ctx_publish(). */
	struct ucma_file *owner = smp_load_acquire(&ctx->file);

	if (!owner)
		return -ENOENT;
	return owner == file ? 0 : -EINVAL;
}

/* As ucma_ctx_lock(), but the context may have lost its device. */
static struct ucma_context *ucma_ctx_lock_any(struct ucma_file *file, u32 handle)
{
	struct ucma_context *ctx;
	int ret;

	scoped_guard(rcu) {
		ctx = xa_load(&contexts, handle);
		ret = ctx ? ucma_ctx_check_owner(ctx, file) : -ENOENT;
		if (!ret && !kref_get_unless_zero(&ctx->ref))
			ret = -ENOENT;
	}
	if (ret)
		return ERR_PTR(ret);

	mutex_lock(&ctx->mutex);
	ret = ctx->dead ? -ENOENT : ucma_ctx_check_owner(ctx, file);
	if (!ret)
		return ctx;
	ucma_ctx_unlock(ctx);
	return ERR_PTR(ret);
}

/**
 * ucma_ctx_lock - pin and lock a context for one command
 * @file: the file that must own it
 * @handle: its handle
 *
 * Return: a context that has an id; or -ENOENT for an unknown handle, -EINVAL
 * for another file's, or -ENXIO after the removal of its device.
 */
struct ucma_context *ucma_ctx_lock(struct ucma_file *file, u32 handle)
{
	struct ucma_context *ctx = ucma_ctx_lock_any(file, handle);

	if (IS_ERR(ctx) || !READ_ONCE(ctx->removed))
		return ctx;
	ucma_ctx_unlock(ctx);
	return ERR_PTR(-ENXIO);
}

void ucma_ctx_unlock(struct ucma_context *ctx)
{
	mutex_unlock(&ctx->mutex);
	kref_put(&ctx->ref, ucma_ctx_release);
}

/* For the sole owner of @ctx.  Returns how many events the process has read. */
u32 ucma_ctx_destroy(struct ucma_context *ctx)
{
	u32 reported;

	scoped_guard(mutex, &ctx->mutex) {
		ctx->dead = true;
		ucma_ctx_destroy_id(ctx);
	}

	/* No event can be added now, and after this none can be read. */
	if (ctx->file) {
		ucma_events_purge(ctx, NULL);
		scoped_guard(spinlock, &ctx->file->lock)
			list_del(&ctx->node);
	}
	reported = ctx->reported;
	ucma_groups_free(ctx);
	ucma_ctx_free(ctx);
	return reported;
}

/* The caller keeps @id from being destroyed. */
void ucma_ctx_report(struct rdma_cm_id *id, bool passive,
		     enum rdma_reason reason, int code)
{
	struct rdma_addr *addr = &id->route.addr;
	struct rdma_flight flight = {
		.layer		= &ucma_layer,
		.net		= addr->dev_addr.net,
		.local		= (struct sockaddr *)&addr->src_addr,
		.peer		= (struct sockaddr *)&addr->dst_addr,
		.device		= id->device ? id->device->name : NULL,
		.port		= id->port_num,
		.stage		= "waiting for the program",
		.passive	= passive,
	};

	rdma_flight_report(&flight, reason, code, NULL);
}

int ucma_create_id(struct ucma_call *call)
{
	const struct rdma_ucm_create_id *args = &call->in.create;
	enum ib_qp_type qp_type = args->qp_type;
	struct ucma_context *ctx;
	struct rdma_cm_id *id;

	if (args->ps == RDMA_PS_TCP)
		qp_type = IB_QPT_RC;
	else if (args->ps == RDMA_PS_UDP || args->ps == RDMA_PS_IPOIB)
		qp_type = IB_QPT_UD;
	else if (args->ps != RDMA_PS_IB)
		return -EINVAL;

	ctx = ucma_ctx_alloc(call->file->user, current->nsproxy->net_ns, GFP_KERNEL_ACCOUNT);
	if (IS_ERR(ctx))
		return PTR_ERR(ctx);
	id = rdma_create_user_id(ucma_event_handler, ctx, args->ps, qp_type);
	if (IS_ERR(id)) {
		ucma_ctx_free(ctx);
		return PTR_ERR(id);
	}
	rdma_set_nowait(id, ucma_event_prepare);
	ctx->id = id;
	ctx->uid = args->uid;
	call->out.handle = ctx->handle;

	guard(spinlock)(&call->file->lock);
	ucma_ctx_publish(ctx, call->file);
	return 0;
}

/* Another thread's connect may hold the context's mutex while it waits for the peer. */
static void ucma_ctx_abandon_connect(struct ucma_file *file, u32 handle)
{
	struct ucma_context *ctx;

	guard(rcu)();
	guard(spinlock)(&file->lock);
	ctx = xa_load(&contexts, handle);
	if (!ctx || ucma_ctx_check_owner(ctx, file))
		return;
	ctx->unwanted = true;
	if (ctx->connecting)
		rdma_abandon_connect(ctx->id);
}

int ucma_destroy_id(struct ucma_call *call)
{
	struct ucma_context *ctx;

	ucma_ctx_abandon_connect(call->file, call->in.destroy.id);
	ctx = ucma_ctx_lock_any(call->file, call->in.destroy.id);
	if (IS_ERR(ctx))
		return PTR_ERR(ctx);
	/* This makes us the sole owner: every other command now fails. */
	ctx->dead = true;
	ucma_ctx_unlock(ctx);
	call->out.reported = ucma_ctx_destroy(ctx);
	return 0;
}

/* Returns how many events the process read from the old file. */
static u32 ucma_ctx_move(struct ucma_context *ctx, struct ucma_file *to)
{
	struct ucma_file *from = ctx->file;
	u32 reported;

	lockdep_assert_held(&ctx->mutex);

	spin_lock(&min(from, to)->lock);
	if (from != to) {
		spin_lock_nested(&max(from, to)->lock, SINGLE_DEPTH_NESTING);
		/* A destroy that was sent to the old file will now fail. */
		ctx->unwanted = false;
		list_del(&ctx->node);
		ucma_ctx_publish(ctx, to);
		ucma_events_move(ctx, to);
	}
	reported = ctx->reported;
	if (from != to)
		spin_unlock(&from->lock);
	spin_unlock(&to->lock);
	return reported;
}

/* The command is written to the new file, and names the old one. */
int ucma_migrate_id(struct ucma_call *call)
{
	CLASS(fd, old)(call->in.migrate.fd);
	struct ucma_context *ctx;

	if (fd_empty(old))
		return -ENOENT;
	if (fd_file(old)->f_op != &ucma_file_ops)
		return -EINVAL;
	ctx = ucma_ctx_lock(fd_file(old)->private_data, call->in.migrate.id);
	if (IS_ERR(ctx))
		return PTR_ERR(ctx);
	call->out.reported = ucma_ctx_move(ctx, call->file);
	ucma_ctx_unlock(ctx);

	/* This command answers even if the header gives it no room. */
	call->out_size = sizeof(call->out.reported);
	return 0;
}
