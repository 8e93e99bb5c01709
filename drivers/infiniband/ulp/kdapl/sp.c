// SPDX-License-Identifier: GPL-2.0-only
/* Service points: a public one takes many connections, a reserved one takes one. */
#include "sp.h"

static int kdapl_sp_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct dat_sp *sp = id->context;
	struct dat_ia *ia = sp->obj.ia;

	if (event->event != RDMA_CM_EVENT_CONNECT_REQUEST)
		return 0;

	guard(mutex)(&sp->lock);
	if (!sp->listening)
		kdapl_report_refusal(ia, id, RDMA_REASON_DAT_NOT_LISTENING, -ECONNREFUSED);
	else if (id->device != ia->device->ib)
		kdapl_report_refusal(ia, id, RDMA_REASON_DAT_WRONG_ADAPTER, -EXDEV);
	else if (!kdapl_cr_arrive(sp, id, &event->param.conn))
		return 0;
	/* rdma_cm destroys the new id, which rejects it with no data. */
	return -ECONNREFUSED;
}

static int kdapl_sp_listen(struct dat_sp *sp)
{
	struct dat_ia *ia = sp->obj.ia;
	struct sockaddr_storage address;
	struct rdma_cm_id *id;
	int err;

	if (!kdapl_device_hold(ia->device))
		return -ENODEV;
	id = rdma_create_id(ia->net, kdapl_sp_event, sp, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(id)) {
		kdapl_device_unhold(ia->device);
		return -ENOMEM;
	}
	rdma_try(rdma_set_reporting, id, RDMA_REPORT_SHARED);
	sp->id = id;

	kdapl_make_address(&address, (struct sockaddr *)&ia->address, sp->conn_qual);
	err = rdma_bind_addr(id, (struct sockaddr *)&address);
	if (!err && id->device && id->device != ia->device->ib)
		return -ENODEV;
	if (!err)
		err = rdma_listen(id, sp->evd->qlen);
	/* rdma_cm has three words for a port that is taken. */
	return err == -EADDRNOTAVAIL || err == -EBUSY ? -EADDRINUSE : err;
}

static int kdapl_sp_reserve(struct dat_sp *sp, struct dat_ep *ep)
{
	int err;

	if (ep->obj.ia != sp->obj.ia)
		return -EBADF;
	guard(mutex)(&ep->lock);
	err = kdapl_ep_feed(ep, KDAPL_IN_RESERVE);
	if (err)
		return err;
	kdapl_object_get(&ep->obj);
	sp->reserved = ep;
	return 0;
}

static struct dat_sp *kdapl_sp_create(struct dat_ia *ia, u64 conn_qual, struct dat_evd *evd,
				      struct dat_ep *ep, bool provide, void *context)
{
	struct dat_sp *sp;
	int err;

	if (IS_ERR_OR_NULL(ia))
		return ERR_PTR(-EBADF);
	err = conn_qual ? kdapl_evd_use(evd, ia, DAT_EVD_CR_FLAG) : -EINVAL;
	if (err)
		return ERR_PTR(err);
	sp = kdapl_object_alloc(ia, &kdapl_sp_type, sizeof(*sp));
	if (!sp) {
		kdapl_object_unuse(&evd->obj);
		return ERR_PTR(-ENOMEM);
	}
	mutex_init(&sp->lock);
	sp->evd = evd;
	sp->conn_qual = conn_qual;
	sp->context = context;
	sp->provide = provide;

	err = (ep ? kdapl_sp_reserve(sp, ep) : 0) ?: kdapl_sp_listen(sp) ?:
	      kdapl_object_publish(&sp->obj);
	if (err) {
		dat_sp_free(sp);
		return ERR_PTR(err);
	}

	/* The upcall for its first request may free it before the unlock is over. */
	kdapl_object_get(&sp->obj);
	scoped_guard(mutex, &sp->lock) {
		sp->listening = sp->id;
	}
	kdapl_object_put(&sp->obj);
	return sp;
}

/**
 * dat_psp_create - listen for any number of connections
 * @ia: the adapter
 * @conn_qual: the qualifier, mapped to a port as by dat_ep_connect(); not 0
 * @evd: takes the requests; its length is the backlog
 * @flags: who makes the endpoints
 * @context: handed back in each request event
 *
 * Return: the service point, -EBADF, -EINVAL, -EADDRINUSE, -EACCES for a
 * privileged port, -ENOMEM, or -ENODEV, also if the adapter's address is not
 * its device's.
 */
struct dat_sp *dat_psp_create(struct dat_ia *ia, u64 conn_qual,
			      struct dat_evd *evd, enum dat_psp_flags flags,
			      void *context)
{
	if (flags != DAT_PSP_CONSUMER_FLAG && flags != DAT_PSP_PROVIDER_FLAG)
		return ERR_PTR(-EINVAL);
	return kdapl_sp_create(ia, conn_qual, evd, NULL, flags == DAT_PSP_PROVIDER_FLAG, context);
}
EXPORT_SYMBOL_GPL(dat_psp_create);

/**
 * dat_rsp_create - listen for one connection, on one endpoint
 * @ia: the adapter
 * @conn_qual: as for dat_psp_create()
 * @ep: the endpoint, UNCONNECTED; it becomes RESERVED
 * @evd: takes the request; later ones are rejected
 * @context: handed back in the request event
 *
 * Return: as dat_psp_create(), or -EBADFD.
 */
struct dat_sp *dat_rsp_create(struct dat_ia *ia, u64 conn_qual,
			      struct dat_ep *ep, struct dat_evd *evd,
			      void *context)
{
	if (IS_ERR_OR_NULL(ep))
		return ERR_PTR(-EBADF);
	return kdapl_sp_create(ia, conn_qual, evd, ep, false, context);
}
EXPORT_SYMBOL_GPL(dat_rsp_create);

/* Stop listening.  No caller is a thread of the connection manager. */
static void kdapl_sp_unplug(struct kdapl_object *obj)
{
	struct dat_sp *sp = container_of(obj, struct dat_sp, obj);
	struct rdma_cm_id *id;

	scoped_guard(mutex, &sp->lock) {
		sp->listening = false;
		id = sp->id;
		sp->id = NULL;
	}
	if (id) {
		rdma_destroy_id(id);
		kdapl_device_unhold(obj->ia->device);
	}
}

/**
 * dat_sp_free - free a public or a reserved service point
 * @sp: the service point
 *
 * The qualifier is free on return.  Requests that have not been delivered are
 * rejected, and an endpoint that is still RESERVED becomes UNCONNECTED.
 * Delivered requests and open connections carry on.
 *
 * Return: 0 or -EBADF.
 */
int dat_sp_free(struct dat_sp *sp)
{
	int err = IS_ERR_OR_NULL(sp) ? -EBADF : kdapl_object_retire(&sp->obj);

	if (err)
		return err;
	kdapl_events_mute(&sp->obj);
	kdapl_sp_unplug(&sp->obj);
	if (sp->reserved) {
		scoped_guard(mutex, &sp->reserved->lock) {
			kdapl_ep_feed(sp->reserved, KDAPL_IN_RELEASE);
		}
		kdapl_object_put(&sp->reserved->obj);
	}
	kdapl_object_unuse(&sp->evd->obj);
	kdapl_events_wait(&sp->obj);
	kdapl_object_remove(&sp->obj);
	return 0;
}
EXPORT_SYMBOL_GPL(dat_sp_free);

static void kdapl_sp_free(struct kdapl_object *obj)
{
	dat_sp_free(container_of(obj, struct dat_sp, obj));
}

const struct kdapl_object_type kdapl_sp_type = {
	.unplug = kdapl_sp_unplug,
	.free = kdapl_sp_free,
};
