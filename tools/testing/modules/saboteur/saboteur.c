// SPDX-License-Identifier: GPL-2.0-only
/*
 * Fails a chosen call to rxe or siw, whoever makes it and in whatever context.
 * It never unloads.  Like a real driver, it lets a QP be flushed and drained.
 */
#include <linux/debugfs.h>
#include <linux/fault-inject.h>
#include <linux/module.h>
#include <rdma/ib_verbs.h>
#include <rdma/iw_cm.h>

static atomic_t countdown;
module_param_named(countdown, countdown.counter, int, 0644);
MODULE_PARM_DESC(countdown, "Fail the call that brings this to 0");

static char last[32];
module_param_string(last, last, sizeof(last), 0444);
MODULE_PARM_DESC(last, "The verb that failed last");

static struct ib_device_ops drivers[2];
static DEFINE_XARRAY_FLAGS(flushed, XA_FLAGS_LOCK_IRQ);

static struct ib_device_ops *real(struct ib_device *device)
{
	return &drivers[device->ops.driver_id == RDMA_DRIVER_SIW];
}

static bool strikes(const char *verb)
{
	if (atomic_dec_if_positive(&countdown))
		return false;
	strscpy(last, verb, sizeof(last));
	return true;
}

#define CALL(device, verb, failure, ...) \
	(strikes(#verb) ? (failure) : real(device)->verb(__VA_ARGS__))

static int alloc_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	return CALL(pd->device, alloc_pd, -ENOMEM, pd, udata);
}

static int create_ah(struct ib_ah *ah, struct rdma_ah_init_attr *attr, struct ib_udata *udata)
{
	return CALL(ah->device, create_ah, -ENOMEM, ah, attr, udata);
}

static int create_cq(struct ib_cq *cq, const struct ib_cq_init_attr *attr,
		     struct uverbs_attr_bundle *bundle)
{
	return CALL(cq->device, create_cq, -ENOMEM, cq, attr, bundle);
}

static int create_qp(struct ib_qp *qp, struct ib_qp_init_attr *attr, struct ib_udata *udata)
{
	xa_erase_irq(&flushed, (unsigned long)qp);
	return CALL(qp->device, create_qp, -ENOMEM, qp, attr, udata);
}

static int modify_qp(struct ib_qp *qp, struct ib_qp_attr *attr, int mask, struct ib_udata *udata)
{
	if (!(mask & IB_QP_STATE) || attr->qp_state != IB_QPS_ERR)
		return CALL(qp->device, modify_qp, -EIO, qp, attr, mask, udata);
	xa_store_irq(&flushed, (unsigned long)qp, xa_mk_value(0), GFP_KERNEL);
	return real(qp->device)->modify_qp(qp, attr, mask, udata);
}

static struct ib_mr *get_dma_mr(struct ib_pd *pd, int access)
{
	return CALL(pd->device, get_dma_mr, ERR_PTR(-ENOMEM), pd, access);
}

static struct ib_mr *alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 pages)
{
	return CALL(pd->device, alloc_mr, ERR_PTR(-ENOMEM), pd, type, pages);
}

static int map_mr_sg(struct ib_mr *mr, struct scatterlist *sg, int count, unsigned int *offset)
{
	return CALL(mr->device, map_mr_sg, -EIO, mr, sg, count, offset);
}

static int post_send(struct ib_qp *qp, const struct ib_send_wr *wr, const struct ib_send_wr **bad)
{
	if (xa_load(&flushed, (unsigned long)qp) || !strikes(__func__))
		return real(qp->device)->post_send(qp, wr, bad);
	*bad = wr;
	return -EIO;
}

/* QP1's receives are ib_core's own. */
static int post_recv(struct ib_qp *qp, const struct ib_recv_wr *wr, const struct ib_recv_wr **bad)
{
	if (qp->qp_type == IB_QPT_GSI || xa_load(&flushed, (unsigned long)qp) || !strikes(__func__))
		return real(qp->device)->post_recv(qp, wr, bad);
	*bad = wr;
	return -EIO;
}

static int iw_create_listen(struct iw_cm_id *id, int backlog)
{
	return CALL(id->device, iw_create_listen, -EIO, id, backlog);
}

static int iw_connect(struct iw_cm_id *id, struct iw_cm_conn_param *param)
{
	return CALL(id->device, iw_connect, -EIO, id, param);
}

/* A driver whose accept fails has dropped the request. */
static int iw_accept(struct iw_cm_id *id, struct iw_cm_conn_param *param)
{
	return CALL(id->device, iw_accept, real(id->device)->iw_reject(id, NULL, 0) ?: -EIO,
		    id, param);
}

#define WRAP(verb) WRITE_ONCE(device->ops.verb, device->ops.verb ? (verb) : NULL)

static int take_over(struct ib_device *device)
{
	*real(device) = device->ops;
	WRAP(alloc_pd);
	WRAP(create_ah);
	WRAP(create_cq);
	WRAP(create_qp);
	WRAP(modify_qp);
	WRAP(get_dma_mr);
	WRAP(alloc_mr);
	WRAP(map_mr_sg);
	WRAP(post_send);
	WRAP(post_recv);
	WRAP(iw_create_listen);
	WRAP(iw_connect);
	WRAP(iw_accept);
	return 0;
}

#ifdef CONFIG_FAULT_INJECTION_DEBUG_FS
/* The kernel's injectors fail every nth allocation, but cannot be told to count afresh. */
static int recount(const char *injector, const struct kernel_param *param)
{
	struct dentry *folder = debugfs_lookup(injector, NULL);
	struct dentry *file = folder ? debugfs_lookup("interval", folder) : NULL;

	if (file)
		container_of(d_inode(file)->i_private, struct fault_attr, interval)->count = 0;
	dput(file);
	dput(folder);
	return file ? 0 : -ENOENT;
}

module_param_call(recount, recount, NULL, NULL, 0200);
MODULE_PARM_DESC(recount, "Restart the count of failslab or fail_page_alloc");
#endif

static int __init saboteur_init(void)
{
	static struct ib_client client = { .name = KBUILD_MODNAME, .add = take_over };

	return ib_register_client(&client);
}
module_init(saboteur_init);

MODULE_DESCRIPTION("Fails chosen verbs calls, for tests");
MODULE_LICENSE("GPL");
