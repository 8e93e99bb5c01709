// SPDX-License-Identifier: GPL-2.0-only
/*
 * Listening, and handing a request to its listener's consumer.
 *
 * A wildcard listener has no device.  It has a proxy on each: an id that owns
 * the lower listener there and shows in 'rdma resource', but that the consumer
 * never sees.  cma_devices_mutex guards the lists of both.  Destroying a proxy
 * waits for a request's handler, which may want that mutex, so proxies are
 * unlinked under it and destroyed outside it.
 */
#include "listen.h"
#include "bind.h"
#include "device.h"
#include "port.h"
#include "report.h"
#include "transport.h"

static LIST_HEAD(cma_wildcards);

/*
 * Make a child of @listener and deliver its CONNECT_REQUEST, from the lower CM's
 * callback, which must return the result.  @adopt makes the child from @request.
 * @caller describes the request, in case it is refused before it has an id.
 */
int cma_listen_offer(struct cma_id *listener, enum ib_qp_type qp_type,
		     cma_translator *adopt, const void *request,
		     struct rdma_flight *caller)
{
	struct cma_id *child;

	lockdep_assert_held(&listener->handler_mutex);

	caller->owner = &listener->owner;
	if (cma_id_state(listener) != CMA_LISTENING) {
		rdma_flight_report(caller, RDMA_REASON_NO_LISTENER, -ECONNABORTED,
				   "The listener was closing");
		return -ECONNABORTED;
	}
	child = cma_id_create_child(listener, qp_type);
	if (!child) {
		rdma_flight_report(caller, RDMA_REASON_NO_MEMORY, -ENOMEM, NULL);
		return -ENOMEM;
	}
	return cma_event_offer(child, adopt, request);
}

static int cma_listen_on_device(struct cma_id *id)
{
	int ret = id->transport->listen(id);

	if (ret) {
		cma_report_failure(id, RDMA_REASON_LISTEN_FAILED, ret, NULL);
		cma_id_drop_lower(id);
	}
	return ret;
}

static void cma_proxy_destroy(struct cma_id *proxy)
{
	cma_id_step(proxy, CMA_DESTROY);
	cma_id_finish_destroy(proxy);
}

static void cma_proxies_destroy(struct list_head *proxies)
{
	struct cma_id *proxy, *next;

	lockdep_assert_not_held(&cma_devices_mutex);

	list_for_each_entry_safe(proxy, next, proxies, listen_link)
		cma_proxy_destroy(proxy);
}

static int cma_proxy_add(struct cma_id *wildcard, struct cma_device *device)
{
	struct ib_device *ib = device->ib;
	struct cma_id *proxy;
	int ret;

	lockdep_assert_held(&cma_devices_mutex);

	if (!cma_id_may_use(wildcard, ib) ||
	    (cma_addr_is_ib(cma_src(wildcard)) && !rdma_cap_ib_cm(ib, rdma_start_port(ib))))
		return 0;
	proxy = cma_id_create_proxy(wildcard);
	if (!proxy)
		return cma_report_failure(wildcard, RDMA_REASON_NO_MEMORY, -ENOMEM, NULL);

	ret = cma_device_attach(proxy, device, 0, NULL) ?: cma_listen_on_device(proxy);
	if (ret) {
		/* It never listened, so there is no handler to wait for. */
		scoped_guard(spinlock, &wildcard->lock)
			rdma_trail_blame(&wildcard->trail, proxy->trail.cause, ret);
		cma_proxy_destroy(proxy);
		return ret;
	}
	cma_id_track(proxy);
	list_add_tail(&proxy->listen_link, &wildcard->proxies);
	return 0;
}

static void cma_wildcard_check_deaf(struct cma_id *wildcard)
{
	lockdep_assert_held(&cma_devices_mutex);

	if (list_empty(&wildcard->proxies))
		cma_report_warning(wildcard, RDMA_REASON_LISTEN_NO_DEVICE,
				   "Listening on port %u with no RDMA device", wildcard->port);
}

static int cma_wildcard_start(struct cma_id *wildcard)
{
	struct cma_device *device;
	int ret;

	guard(mutex)(&cma_devices_mutex);
	cma_for_each_device(device) {
		ret = cma_proxy_add(wildcard, device);
		if (ret)
			return ret;
	}
	list_add_tail(&wildcard->listen_link, &cma_wildcards);
	cma_wildcard_check_deaf(wildcard);
	return 0;
}

/* Take the proxies from @id, if it is a wildcard listener. */
void cma_listen_stop(struct cma_id *id)
{
	LIST_HEAD(proxies);

	if (!id->has_proxies)
		return;
	scoped_guard(mutex, &cma_devices_mutex) {
		list_del_init(&id->listen_link);
		list_splice_init(&id->proxies, &proxies);
	}
	cma_proxies_destroy(&proxies);
}

/* A listener that cannot use the new device is reported, and keeps the others. */
void cma_listen_device_added(struct cma_device *device)
{
	struct cma_id *wildcard;

	list_for_each_entry(wildcard, &cma_wildcards, listen_link)
		if (!cma_proxy_add(wildcard, device) && !list_empty(&wildcard->proxies))
			cma_report_retract(wildcard, RDMA_REASON_LISTEN_NO_DEVICE);
}

/* @device has left the list, so it gets no new proxies. */
void cma_listen_device_removed(struct cma_device *device)
{
	struct cma_id *wildcard, *proxy;
	LIST_HEAD(proxies);

	mutex_lock(&cma_devices_mutex);
	list_for_each_entry(wildcard, &cma_wildcards, listen_link) {
		list_for_each_entry(proxy, &wildcard->proxies, listen_link) {
			if (proxy->device == device) {
				list_move_tail(&proxy->listen_link, &proxies);
				cma_wildcard_check_deaf(wildcard);
				break;
			}
		}
	}
	mutex_unlock(&cma_devices_mutex);
	cma_proxies_destroy(&proxies);
}

static void cma_set_rank(struct cma_id *id, enum rdma_rank rank)
{
	WRITE_ONCE(id->rank, rank);
	rdma_mailbox_set_rank(&id->mailbox, rank);
}

/**
 * rdma_listen - take connection requests
 * @id: bound, or idle for any port on the IPv4 wildcard
 * @backlog: how many unanswered requests an iWARP device should hold
 *
 * Each request arrives as CONNECT_REQUEST on a new id, one at a time.  An id
 * with no device listens on all, now and later, and gets no DEVICE_REMOVAL.
 *
 * Context: Process.
 * Return: 0, an errno of rdma_bind_addr(), or that of a device that cannot listen.
 */
int rdma_listen(struct rdma_cm_id *id, int backlog)
{
	struct sockaddr_in anywhere = { .sin_family = AF_INET };
	struct cma_id *cma = to_cma_id(id);
	int ret = 0;

	if (cma_id_state(cma) == CMA_IDLE)
		ret = cma_bind(cma, (struct sockaddr *)&anywhere, NULL);
	if (!ret)
		ret = cma_id_begin(cma, CMA_LISTEN);
	if (ret)
		return ret;

	cma_set_rank(cma, RDMA_RANK_LISTENER);
	cma->backlog = backlog;
	cma->has_proxies = !cma->device;
	ret = cma_port_stop_sharing(cma);
	if (!ret) {
		/* First, so that what goes wrong now is not taken to have recovered. */
		cma_report_listening(cma);
		ret = cma->has_proxies ? cma_wildcard_start(cma) : cma_listen_on_device(cma);
	}
	if (ret) {
		cma_id_step(cma, CMA_FALL_BACK);
		cma_listen_stop(cma);
		cma_set_rank(cma, RDMA_RANK_CONNECTION);
		return ret;
	}
	cma_id_settle(cma);
	return 0;
}
EXPORT_SYMBOL(rdma_listen);
