// SPDX-License-Identifier: GPL-2.0-only
/* Connection requests: a link that has no endpoint yet, and the consumer's answer. */
#include "sp.h"

void kdapl_report_refusal(struct dat_ia *ia, struct rdma_cm_id *id,
			  enum rdma_reason reason, int code)
{
	struct rdma_flight flight = {
		.layer = &kdapl_layer,
		.net = ia->net,
		.local = (struct sockaddr *)&id->route.addr.src_addr,
		.peer = (struct sockaddr *)&id->route.addr.dst_addr,
		.device = id->device->name,
		.port = id->port_num,
		.stage = "request",
		.passive = true,
	};

	rdma_flight_report(&flight, reason, code, NULL);
}

/* Free a request whose link has gone.  Its endpoint, unless @accepted, is let go. */
static void kdapl_cr_remove(struct dat_cr *cr, bool accepted)
{
	struct dat_ep *ep = cr->param.local_ep;

	if (ep) {
		if (!accepted && cr->provided) {
			dat_ep_free(ep);
		} else if (!accepted) {
			guard(mutex)(&ep->lock);
			kdapl_ep_feed(ep, KDAPL_IN_RELEASE);
		}
		kdapl_object_put(&ep->obj);
	}
	kdapl_object_remove(&cr->obj);
}

/* Refuse the request, in the consumer's name if that is the @reason. */
static void kdapl_cr_refuse(struct dat_cr *cr, enum rdma_reason reason)
{
	guard(mutex)(&cr->lock);
	if (!cr->link)
		return;
	kdapl_report_refusal(cr->obj.ia, cr->link->id, reason, -ECONNREFUSED);
	if (reason == RDMA_REASON_REJECTED_HERE)
		kdapl_link_reject(cr->link);
	kdapl_link_put(cr->link);
	cr->link = NULL;
}

static int kdapl_cr_discard(struct dat_cr *cr, enum rdma_reason reason)
{
	int err = kdapl_object_retire(&cr->obj);

	if (err)
		return err;
	kdapl_cr_refuse(cr, reason);
	kdapl_cr_remove(cr, false);
	return 0;
}

static void kdapl_cr_dequeued(struct kdapl_entry *entry, bool delivered)
{
	if (!delivered)
		kdapl_cr_discard(container_of(entry, struct dat_cr, entry),
				 RDMA_REASON_DAT_NOT_LISTENING);
}

static struct dat_cr *kdapl_cr_alloc(struct dat_sp *sp, struct rdma_cm_id *id,
				     const struct rdma_conn_param *peer)
{
	struct dat_cr *cr = kdapl_object_alloc(sp->obj.ia, &kdapl_cr_type, sizeof(*cr));

	if (!cr)
		return NULL;
	mutex_init(&cr->lock);
	cr->offer = (struct kdapl_offer){ peer->responder_resources, peer->initiator_depth };
	cr->param.remote = id->route.addr.dst_addr;
	if (peer->private_data && peer->private_data_len) {
		memcpy(cr->data, peer->private_data, peer->private_data_len);
		cr->param.private_data = cr->data;
		cr->param.private_data_size = peer->private_data_len;
	}
	kdapl_entry_init(&cr->entry, kdapl_cr_dequeued);
	cr->entry.event = (struct dat_event){
		.number = DAT_CONNECTION_REQUEST_EVENT,
		.context = sp->context,
		.request = { sp, cr, sp->conn_qual },
	};
	return cr;
}

static int kdapl_cr_provide(struct dat_cr *cr)
{
	struct dat_ep *ep = dat_ep_create(cr->obj.ia, NULL);

	if (IS_ERR(ep))
		return PTR_ERR(ep);
	kdapl_object_get(&ep->obj);
	cr->param.local_ep = ep;
	cr->provided = true;
	guard(mutex)(&ep->lock);
	return kdapl_ep_feed(ep, KDAPL_IN_OFFER);
}

/* The reserved endpoint moves on only if the consumer will hear of the request. */
static int kdapl_cr_post_reserved(struct dat_sp *sp, struct dat_cr *cr)
{
	struct dat_ep *ep = sp->reserved;
	int err;

	kdapl_ep_lock(ep);
	cr->param.local_ep = ep;
	err = kdapl_ep_allows(ep, KDAPL_IN_REQUEST) ?:
	      kdapl_evd_post(sp->evd, &sp->obj, &cr->entry, KDAPL_POST_IF_ROOM);
	if (err) {
		cr->param.local_ep = NULL;
	} else {
		kdapl_ep_feed(ep, KDAPL_IN_REQUEST);
		sp->reserved = NULL;
		sp->listening = false;
	}
	kdapl_ep_unlock(ep);
	return err;
}

/*
 * Take in a request, in the listener's handler.  Returns 0 if @id is now a
 * link's, even if that link is on its way to the reaper.  The caller's lock keeps
 * device removal and dat_ia_close(), which begin with service points, from
 * reaching the request meanwhile.
 */
int kdapl_cr_arrive(struct dat_sp *sp, struct rdma_cm_id *id,
		    const struct rdma_conn_param *peer)
{
	struct dat_cr *cr = kdapl_cr_alloc(sp, id, peer);
	struct dat_ia *ia = sp->obj.ia;
	int err = -ENOMEM;

	lockdep_assert_held(&sp->lock);
	if (cr)
		cr->link = kdapl_link_create(ia, id);
	if (!cr || !cr->link) {
		if (cr)
			kdapl_object_put(&cr->obj);
		kdapl_report_refusal(ia, id, RDMA_REASON_NO_MEMORY, err);
		return err;
	}

	err = kdapl_object_publish(&cr->obj) ?: sp->provide ? kdapl_cr_provide(cr) : 0;
	if (!err)
		err = sp->reserved ? kdapl_cr_post_reserved(sp, cr) :
		      kdapl_evd_post(sp->evd, &sp->obj, &cr->entry, KDAPL_POST_IF_ROOM);
	if (err) {
		kdapl_report_refusal(ia, id, err == -ENOSPC ? RDMA_REASON_DAT_EVD_OVERFLOW :
				     err == -ENOMEM ? RDMA_REASON_NO_MEMORY :
				     RDMA_REASON_DAT_NOT_LISTENING, err);
		kdapl_link_put(cr->link);
		kdapl_cr_remove(cr, false);
	}
	return 0;
}

/**
 * dat_cr_query - read a connection request
 * @cr: the request
 * @param: filled in
 *
 * Return: 0 or -EBADF.
 */
int dat_cr_query(struct dat_cr *cr, struct dat_cr_param *param)
{
	if (IS_ERR_OR_NULL(cr))
		return -EBADF;
	*param = cr->param;
	return 0;
}
EXPORT_SYMBOL_GPL(dat_cr_query);

static int kdapl_cr_accept(struct dat_cr *cr, struct dat_ep *ep, const void *data, size_t size)
{
	enum kdapl_input input = cr->param.local_ep ? KDAPL_IN_ACCEPT_OWN : KDAPL_IN_ACCEPT;
	struct kdapl_link *link = cr->link;
	int err;

	err = kdapl_ep_can_connect(ep, input) ?: kdapl_link_attach(link, ep);
	if (err)
		return err;
	cr->link = NULL;
	ep->remote = cr->param.remote;
	/* The port is at the same place in both families. */
	ep->remote_conn_qual = ntohs(((struct sockaddr_in *)&ep->remote)->sin_port);
	kdapl_ep_feed(ep, input);
	kdapl_link_accept(link, cr->offer, data, size);
	return 0;
}

/**
 * dat_cr_accept - accept a connection request, and free it
 * @cr: the request
 * @ep: NULL or the request's own endpoint, if it has one.  Otherwise an
 *	UNCONNECTED endpoint of any adapter on the same device.
 * @private_data: for the peer's ESTABLISHED
 * @private_data_size: at most DAT_MAX_ACCEPT_DATA
 *
 * If the peer has given up or the answer fails, the request is rejected and the
 * endpoint gets ACCEPT_COMPLETION_ERROR.
 *
 * Return: 0 if a connection event will follow.  Otherwise the request is still
 * to be answered: -EBADF or -EBADFD as from dat_ep_connect(), -EINVAL,
 * -EMSGSIZE, -ENODEV or -ENOMEM.
 */
int dat_cr_accept(struct dat_cr *cr, struct dat_ep *ep,
		  const void *private_data, size_t private_data_size)
{
	struct kdapl_link *link;
	int err = -ENODEV;

	if (IS_ERR_OR_NULL(cr))
		return -EBADF;
	ep = ep ?: cr->param.local_ep;
	if (IS_ERR_OR_NULL(ep) || ep->obj.ia->device != cr->obj.ia->device ||
	    (cr->param.local_ep && ep != cr->param.local_ep))
		return -EBADF;
	if (private_data_size && !private_data)
		return -EINVAL;
	if (private_data_size > DAT_MAX_ACCEPT_DATA)
		return -EMSGSIZE;

	/* The new connection's upcall may close the adapter before this is over. */
	kdapl_object_get(&cr->obj);
	scoped_guard(mutex, &cr->lock) {
		link = cr->link;
		if (!link)
			break;
		kdapl_link_get(link);
		rdma_lock_handler(link->id);
		kdapl_ep_lock(ep);
		err = kdapl_cr_accept(cr, ep, private_data, private_data_size);
		kdapl_ep_unlock(ep);
		rdma_unlock_handler(link->id);
		kdapl_link_put(link);
		if (!err && !kdapl_object_retire(&cr->obj))
			kdapl_cr_remove(cr, true);
	}
	kdapl_object_put(&cr->obj);
	return err;
}
EXPORT_SYMBOL_GPL(dat_cr_accept);

/**
 * dat_cr_reject - reject a connection request, and free it
 * @cr: the request
 *
 * The peer gets PEER_REJECTED.  A reserved endpoint becomes UNCONNECTED, and one
 * that the provider made is freed.
 *
 * Return: 0 or -EBADF.
 */
int dat_cr_reject(struct dat_cr *cr)
{
	return IS_ERR_OR_NULL(cr) ? -EBADF : kdapl_cr_discard(cr, RDMA_REASON_REJECTED_HERE);
}
EXPORT_SYMBOL_GPL(dat_cr_reject);

static void kdapl_cr_unplug(struct kdapl_object *obj)
{
	kdapl_cr_refuse(container_of(obj, struct dat_cr, obj), RDMA_REASON_DEVICE_REMOVED);
}

static void kdapl_cr_free(struct kdapl_object *obj)
{
	kdapl_cr_discard(container_of(obj, struct dat_cr, obj), RDMA_REASON_DAT_NOT_LISTENING);
}

const struct kdapl_object_type kdapl_cr_type = {
	.unplug = kdapl_cr_unplug,
	.free = kdapl_cr_free,
};
