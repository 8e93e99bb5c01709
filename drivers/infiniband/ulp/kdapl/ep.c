// SPDX-License-Identifier: GPL-2.0-only
/* The consumer's calls on an endpoint, other than transfers. */
#include "link.h"

static void kdapl_ep_param_unuse(const struct dat_ep_param *param)
{
	struct dat_evd *evds[] = { param->recv_evd, param->request_evd, param->connect_evd };

	if (param->pz)
		kdapl_object_unuse(&param->pz->obj);
	for (size_t i = 0; i < ARRAY_SIZE(evds); i++) {
		if (evds[i])
			kdapl_object_unuse(&evds[i]->obj);
	}
}

/* Check @param, and become a user of each handle in it. */
static int kdapl_ep_param_use(struct dat_ia *ia, const struct dat_ep_param *param)
{
	struct dat_ep_param used = {};

	if (param->max_recv_dtos > ia->attr.max_dtos ||
	    param->max_request_dtos > ia->attr.max_dtos ||
	    param->max_rdma_read_in > ia->attr.max_rdma_read_in ||
	    param->max_rdma_read_out > ia->attr.max_rdma_read_out)
		return -EINVAL;

	if (param->pz && (IS_ERR(param->pz) || kdapl_object_use(&param->pz->obj, ia)))
		goto bad;
	used.pz = param->pz;
	if (param->recv_evd && kdapl_evd_use(param->recv_evd, ia, DAT_EVD_DTO_FLAG))
		goto bad;
	used.recv_evd = param->recv_evd;
	if (param->request_evd && kdapl_evd_use(param->request_evd, ia, DAT_EVD_DTO_FLAG))
		goto bad;
	used.request_evd = param->request_evd;
	if (param->connect_evd && kdapl_evd_use(param->connect_evd, ia, DAT_EVD_CONNECTION_FLAG))
		goto bad;
	return 0;

bad:
	kdapl_ep_param_unuse(&used);
	return -EBADF;
}

/**
 * dat_ep_create - make an endpoint
 * @ia: the adapter
 * @param: its parts and limits; NULL leaves them all for dat_ep_modify()
 *
 * It takes no hardware until it connects or accepts.
 *
 * Return: the endpoint, -EBADF, -EINVAL for more than the adapter offers,
 * -ENODEV or -ENOMEM.
 */
struct dat_ep *dat_ep_create(struct dat_ia *ia, const struct dat_ep_param *param)
{
	struct dat_ep *ep;
	int err;

	if (IS_ERR_OR_NULL(ia))
		return ERR_PTR(-EBADF);
	ep = kdapl_object_alloc(ia, &kdapl_ep_type, sizeof(*ep));
	if (!ep)
		return ERR_PTR(-ENOMEM);
	mutex_init(&ep->lock);
	INIT_LIST_HEAD(&ep->waiting);
	kdapl_entry_init(&ep->established, NULL);
	kdapl_entry_init(&ep->closed, NULL);
	ep->state = DAT_EP_STATE_UNCONNECTED;
	ep->trail.layer = &kdapl_layer;

	err = param ? dat_ep_modify(ep, param) : 0;
	if (!err)
		err = kdapl_object_publish(&ep->obj);
	if (err) {
		dat_ep_free(ep);
		return ERR_PTR(err);
	}
	return ep;
}
EXPORT_SYMBOL_GPL(dat_ep_create);

/**
 * dat_ep_modify - replace the parts and limits of an endpoint
 * @ep: the endpoint, before it connects or accepts
 * @param: the new ones
 *
 * Return: 0, -EBADF, -EBADFD, -EINVAL, or -EBUSY while it has a transfer that
 * has not been delivered.
 */
int dat_ep_modify(struct dat_ep *ep, const struct dat_ep_param *param)
{
	int err;

	if (IS_ERR_OR_NULL(ep))
		return -EBADF;
	if (!param)
		return -EINVAL;
	guard(mutex)(&ep->lock);
	err = kdapl_ep_allows(ep, KDAPL_IN_MODIFY);
	if (err)
		return err;
	if (atomic_read(&ep->recvs) || atomic_read(&ep->requests))
		return -EBUSY;
	err = kdapl_ep_param_use(ep->obj.ia, param);
	if (err)
		return err;
	kdapl_ep_param_unuse(&ep->param);
	ep->param = *param;
	return 0;
}
EXPORT_SYMBOL_GPL(dat_ep_modify);

/**
 * dat_ep_query - read an endpoint's state, parts and addresses
 * @ep: the endpoint
 * @status: filled in
 *
 * Return: 0 or -EBADF.
 */
int dat_ep_query(struct dat_ep *ep, struct dat_ep_status *status)
{
	if (IS_ERR_OR_NULL(ep))
		return -EBADF;
	guard(mutex)(&ep->lock);
	status->state = ep->state;
	status->param = ep->param;
	status->local = ep->local;
	status->remote = ep->remote;
	status->remote_conn_qual = ep->remote_conn_qual;
	return 0;
}
EXPORT_SYMBOL_GPL(dat_ep_query);

/* Whether @ep has all that it needs to take a link, by a connect or an accept. */
int kdapl_ep_can_connect(struct dat_ep *ep, enum kdapl_input input)
{
	const struct dat_ep_param *param = &ep->param;

	if (!param->connect_evd)
		return -EBADF;
	if (!param->pz || !param->recv_evd || !param->request_evd)
		return -EBADFD;
	/* If removal begins after this, it waits for the lock and breaks the link. */
	if (READ_ONCE(ep->obj.ia->unplugged))
		return -ENODEV;
	return kdapl_ep_allows(ep, input);
}

static int kdapl_ep_connect(struct dat_ep *ep, const struct dat_connect_param *param,
			    const struct sockaddr_storage *remote)
{
	struct kdapl_link *link;
	int err;

	err = kdapl_ep_can_connect(ep, KDAPL_IN_CONNECT);
	if (err)
		return err;
	link = kdapl_link_create(ep->obj.ia, NULL);
	if (!link)
		return -ENOMEM;
	err = kdapl_link_attach(link, ep);
	if (err) {
		kdapl_link_put(link);
		return err;
	}
	ep->remote = *remote;
	ep->remote_conn_qual = param->conn_qual;
	kdapl_ep_feed(ep, KDAPL_IN_CONNECT);
	return kdapl_link_connect(link, param);
}

/**
 * dat_ep_connect - start to connect an endpoint
 * @ep: the endpoint, UNCONNECTED
 * @param: the peer, the private data and the time allowed
 *
 * A qualifier up to 65535 is the peer's port, and a larger one stands for the
 * port 33534 + qualifier % 32001.  A peer that cannot be reached or does not
 * listen is reported by an event, not by the return value.
 *
 * Return: 0 if a connection event will follow.  Otherwise the endpoint is as it
 * was: -EBADF, also if it has no connect dispatcher; -EBADFD, also if it lacks
 * its zone or another dispatcher; -EINVAL, -EMSGSIZE, -EOPNOTSUPP for another
 * QoS or any flag, -ENODEV or -ENOMEM.
 */
int dat_ep_connect(struct dat_ep *ep, const struct dat_connect_param *param)
{
	struct sockaddr_storage remote;
	int err;

	if (IS_ERR_OR_NULL(ep))
		return -EBADF;
	if (!param || !param->address || !param->conn_qual || !param->timeout_ms ||
	    (param->private_data_size && !param->private_data) ||
	    kdapl_make_address(&remote, param->address, param->conn_qual))
		return -EINVAL;
	if (param->private_data_size > DAT_MAX_CONNECT_DATA)
		return -EMSGSIZE;
	if (param->qos != DAT_QOS_BEST_EFFORT || param->flags != DAT_CONNECT_DEFAULT_FLAG)
		return -EOPNOTSUPP;

	kdapl_ep_lock(ep);
	err = kdapl_ep_connect(ep, param, &remote);
	kdapl_ep_unlock(ep);
	return err;
}
EXPORT_SYMBOL_GPL(dat_ep_connect);

/**
 * dat_ep_disconnect - close an endpoint's connection, or stop it connecting
 * @ep: the endpoint
 * @flags: Graceful lets the outstanding requests complete and then closes in
 *	agreement with the peer; if none completes for 30 seconds, it ends with
 *	BROKEN.  Abrupt, also after graceful, has flushed every transfer and
 *	posted DISCONNECTED when it returns.
 *
 * Return: 0, also if there is no connection; -EBADF or -EINVAL.
 */
int dat_ep_disconnect(struct dat_ep *ep, enum dat_close_flags flags)
{
	int err;

	if (IS_ERR_OR_NULL(ep))
		return -EBADF;
	if (flags != DAT_CLOSE_ABRUPT_FLAG && flags != DAT_CLOSE_GRACEFUL_FLAG)
		return -EINVAL;
	kdapl_ep_lock(ep);
	err = kdapl_ep_feed(ep, flags == DAT_CLOSE_ABRUPT_FLAG ? KDAPL_IN_ABRUPT :
								 KDAPL_IN_GRACEFUL);
	kdapl_ep_unlock(ep);
	return err;
}
EXPORT_SYMBOL_GPL(dat_ep_disconnect);

/**
 * dat_ep_reset - make a DISCONNECTED endpoint ready to connect again
 * @ep: the endpoint
 *
 * Connection events that have not been delivered are dropped.
 *
 * Return: 0, also if it is UNCONNECTED; -EBADF or -EBADFD.
 */
int dat_ep_reset(struct dat_ep *ep)
{
	int err;

	if (IS_ERR_OR_NULL(ep))
		return -EBADF;
	guard(mutex)(&ep->lock);
	err = kdapl_ep_feed(ep, KDAPL_IN_RESET);
	if (err)
		return err;
	kdapl_entry_cancel(ep->obj.ia, &ep->established);
	kdapl_entry_cancel(ep->obj.ia, &ep->closed);
	memset(&ep->local, 0, sizeof(ep->local));
	memset(&ep->remote, 0, sizeof(ep->remote));
	ep->remote_conn_qual = 0;
	ep->peer_data_size = 0;
	ep->trail.count = 0;
	ep->trail.cause = RDMA_REASON_NONE;
	return 0;
}
EXPORT_SYMBOL_GPL(dat_ep_reset);

/**
 * dat_ep_free - free an endpoint, in any state
 * @ep: the endpoint
 *
 * Its connection is closed abruptly.  Its transfers end with no event, and their
 * memory is the consumer's again on return.
 *
 * Return: 0 or -EBADF.
 */
int dat_ep_free(struct dat_ep *ep)
{
	int err = IS_ERR_OR_NULL(ep) ? -EBADF : kdapl_object_retire(&ep->obj);

	if (err)
		return err;
	kdapl_events_mute(&ep->obj);
	scoped_guard(mutex, &ep->lock) {
		kdapl_ep_feed(ep, KDAPL_IN_FREE);
		kdapl_ep_param_unuse(&ep->param);
		ep->param = (struct dat_ep_param){};
	}
	kdapl_events_wait(&ep->obj);
	kdapl_object_remove(&ep->obj);
	return 0;
}
EXPORT_SYMBOL_GPL(dat_ep_free);

static void kdapl_ep_unplug(struct kdapl_object *obj)
{
	struct dat_ep *ep = container_of(obj, struct dat_ep, obj);

	guard(mutex)(&ep->lock);
	kdapl_ep_step(ep, KDAPL_FAILURE(FAULT, DEVICE_REMOVED, -ENODEV));
}

static void kdapl_ep_free(struct kdapl_object *obj)
{
	dat_ep_free(container_of(obj, struct dat_ep, obj));
}

const struct kdapl_object_type kdapl_ep_type = {
	.unplug = kdapl_ep_unplug,
	.free = kdapl_ep_free,
};
