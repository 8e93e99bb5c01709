// SPDX-License-Identifier: GPL-2.0-only
/* Interface adapters: opening, closing and losing the device. */
#include <net/net_namespace.h>
#include <rdma/ib_addr.h>

#include "ia.h"

/* Each kind may use only those after it. */
static const struct kdapl_object_type *const kdapl_teardown_order[] = {
	&kdapl_sp_type, &kdapl_cr_type, &kdapl_ep_type, &kdapl_rmr_type,
	&kdapl_lmr_type, &kdapl_pz_type, &kdapl_evd_type,
};

/* Qualifiers that are no port fold onto these, as in uDAPL's cma provider. */
#define KDAPL_FOLDED_PORT_BASE	33534
#define KDAPL_FOLDED_PORTS	32001

/* Copy the address @from, and give it the port that stands for @conn_qual. */
int kdapl_make_address(struct sockaddr_storage *to, const struct sockaddr *from,
		       u64 conn_qual)
{
	u32 port = conn_qual;

	if (from->sa_family != AF_INET && from->sa_family != AF_INET6)
		return -EINVAL;
	if (conn_qual > U16_MAX)
		port = KDAPL_FOLDED_PORT_BASE + do_div(conn_qual, KDAPL_FOLDED_PORTS);

	memset(to, 0, sizeof(*to));
	memcpy(to, from, rdma_addr_size(from));
	if (from->sa_family == AF_INET)
		((struct sockaddr_in *)to)->sin_port = htons(port);
	else
		((struct sockaddr_in6 *)to)->sin6_port = htons(port);
	return 0;
}

void kdapl_ia_read_limits(struct dat_ia *ia, struct ib_device *ib)
{
	const struct ib_device_attr *device = &ib->attrs;
	unsigned int pages = rdma_max_region_pages(ib);
	struct dat_ia_attr *attr = &ia->attr;
	int entries;

	ia->may_bounce = rdma_may_bounce(ib);
	attr->max_iov = min3(device->max_send_sge, device->max_recv_sge, KDAPL_MAX_IOV);
	/* One completion queue serves both work queues, and each drains with one. */
	entries = min_t(int, rdma_max_send_wr(ib, attr->max_iov), device->max_cqe) -
		  KDAPL_MAX_RDMA_PAGES - 2;
	attr->max_dtos = max(entries, 0) / (KDAPL_WRS_PER_REQUEST + 1);
	attr->max_rdma_read_in = min_t(int, device->max_qp_rd_atom, U8_MAX);
	attr->max_rdma_read_out = min_t(int, device->max_qp_init_rd_atom, U8_MAX);
	attr->max_rdma_size = min_not_zero(pages, (unsigned int)KDAPL_MAX_RDMA_PAGES) * PAGE_SIZE;
	attr->max_rmr_size = min_t(u64, (u64)pages * PAGE_SIZE, U32_MAX);
}

static void kdapl_ia_release(struct kref *ref)
{
	struct dat_ia *ia = container_of(ref, struct dat_ia, ref);

	if (ia->device)
		kdapl_device_put(ia->device);
	xa_destroy(&ia->objects);
	put_net(ia->net);
	kfree(ia);
}

void kdapl_ia_put(struct dat_ia *ia)
{
	kref_put(&ia->ref, kdapl_ia_release);
}

/**
 * dat_ia_open - open an interface adapter
 * @net: the network namespace of its connections
 * @name: the RDMA device, such as "rxe0"
 * @address: the device's IPv4 or IPv6 address to listen on and connect from, or
 *	a wildcard; NULL is the IPv4 wildcard
 *
 * With a wildcard the routing table picks the source of a connect, and a
 * connection that would use another device is refused.
 *
 * Return: the adapter, -EINVAL, -ENODEV or -ENOMEM.
 */
struct dat_ia *dat_ia_open(struct net *net, const char *name,
			   const struct sockaddr *address)
{
	static const struct sockaddr_in any = { .sin_family = AF_INET };
	struct sockaddr_storage local;
	struct dat_ia *ia;
	int err;

	if (!net || !name ||
	    kdapl_make_address(&local, address ?: (const struct sockaddr *)&any, 0))
		return ERR_PTR(-EINVAL);
	ia = kzalloc(sizeof(*ia), GFP_KERNEL);
	if (!ia)
		return ERR_PTR(-ENOMEM);
	kref_init(&ia->ref);
	mutex_init(&ia->objects_lock);
	xa_init_flags(&ia->objects, XA_FLAGS_ALLOC1);
	kdapl_events_init(&ia->events);
	kdapl_entry_init(&ia->catastrophe, NULL);
	ia->catastrophe.event.number = DAT_ASYNC_ERROR_IA_CATASTROPHIC;
	ia->net = get_net(net);
	ia->address = local;

	ia->attr.async_evd = kdapl_evd_alloc(ia, UINT_MAX, 0, NULL);
	if (!ia->attr.async_evd) {
		kdapl_ia_put(ia);
		return ERR_PTR(-ENOMEM);
	}
	/* The adapter is its user, so the consumer cannot free it. */
	kdapl_object_use(&ia->attr.async_evd->obj, ia);

	err = kdapl_device_attach(ia, name);
	if (err) {
		kdapl_object_put(&ia->attr.async_evd->obj);
		kdapl_ia_put(ia);
		return ERR_PTR(err);
	}
	return ia;
}
EXPORT_SYMBOL_GPL(dat_ia_open);

/**
 * dat_ia_query - read an adapter's limits, and find its dispatcher for errors
 * @ia: the adapter
 * @attr: filled in
 *
 * Return: 0 or -EBADF.
 */
int dat_ia_query(struct dat_ia *ia, struct dat_ia_attr *attr)
{
	if (IS_ERR_OR_NULL(ia))
		return -EBADF;
	*attr = ia->attr;
	return 0;
}
EXPORT_SYMBOL_GPL(dat_ia_query);

static void kdapl_ia_tear_down(struct dat_ia *ia, bool free)
{
	const struct kdapl_object_type *type;
	struct kdapl_object *obj;
	unsigned long index;

	for (size_t i = 0; i < ARRAY_SIZE(kdapl_teardown_order); i++) {
		type = kdapl_teardown_order[i];
		index = 0;
		while ((obj = kdapl_object_next(ia, &index, type))) {
			if (free)
				type->free(obj);
			else if (type->unplug)
				type->unplug(obj);
			kdapl_object_put(obj);
		}
	}
}

/* The device is going.  The handles stay valid until the consumer frees them. */
void kdapl_ia_unplug(struct dat_ia *ia)
{
	scoped_guard(mutex, &ia->objects_lock) {
		WRITE_ONCE(ia->unplugged, true);
	}
	kdapl_ia_tear_down(ia, false);

	/* A close frees the dispatcher only after it has set the flag. */
	guard(mutex)(&ia->objects_lock);
	if (!ia->closing)
		kdapl_evd_post(ia->attr.async_evd, &ia->attr.async_evd->obj,
			       &ia->catastrophe, KDAPL_POST_ALWAYS);
}

/**
 * dat_ia_close - close an interface adapter
 * @ia: the adapter
 * @flags: abrupt frees all that it still owns; graceful refuses if there is any
 *
 * No upcall starts afterwards, and one that runs in another thread has returned.
 * No thread but an upcall's may be using the adapter's objects, except to wait
 * in dat_evd_wait().
 *
 * Return: 0, -EBADF, -EINVAL or -EBUSY.
 */
int dat_ia_close(struct dat_ia *ia, enum dat_close_flags flags)
{
	if (IS_ERR_OR_NULL(ia))
		return -EBADF;
	if (flags != DAT_CLOSE_ABRUPT_FLAG && flags != DAT_CLOSE_GRACEFUL_FLAG)
		return -EINVAL;
	scoped_guard(mutex, &ia->objects_lock) {
		if (ia->closing)
			return -EBADF;
		if (flags == DAT_CLOSE_GRACEFUL_FLAG && !xa_empty(&ia->objects))
			return -EBUSY;
		ia->closing = true;
	}

	kdapl_events_stop(&ia->events);
	kdapl_ia_tear_down(ia, true);
	kdapl_object_unuse(&ia->attr.async_evd->obj);
	dat_evd_free(ia->attr.async_evd);
	kdapl_device_detach(ia);
	kdapl_ia_put(ia);
	return 0;
}
EXPORT_SYMBOL_GPL(dat_ia_close);
