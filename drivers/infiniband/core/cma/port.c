// SPDX-License-Identifier: GPL-2.0-only
/*
 * Who holds which port.  A port space is an xarray that maps a port to one of
 * its holders, and the holders of a port form a ring.  The xarray's own marks
 * find a free port without a scan.  All is under the namespace's ports_mutex.
 */
#include "port.h"
#include "net.h"
#include "report.h"

/* The part of a service id above the port. */
#define CMA_SERVICE_SPACE_SHIFT 16

static struct xarray *cma_port_space(struct cma_net *cnet, u64 ps)
{
	switch (ps) {
	case RDMA_PS_TCP:
		return &cnet->port_spaces[0];
	case RDMA_PS_UDP:
		return &cnet->port_spaces[1];
	case RDMA_PS_IPOIB:
		return &cnet->port_spaces[2];
	case RDMA_PS_IB:
		return &cnet->port_spaces[3];
	default:
		return NULL;
	}
}

/*
 * An AF_IB address names its space in its service id, as far as its mask goes,
 * and an id of RDMA_PS_IB may name TCP's or UDP's.  Completes the service id.
 */
static struct xarray *cma_port_space_of_ib(struct cma_id *id)
{
	static const u64 spaces[] = { RDMA_PS_IB, RDMA_PS_TCP, RDMA_PS_UDP };
	struct sockaddr_ib *sib = &cma_src(id)->sib;
	u64 mask = be64_to_cpu(sib->sib_sid_mask) & RDMA_IB_IP_PS_MASK;
	u64 prefix;
	int i;

	for (i = 0; i < ARRAY_SIZE(spaces); i++) {
		prefix = spaces[i] << CMA_SERVICE_SPACE_SHIFT;
		if (id->pub.ps != RDMA_PS_IB && id->pub.ps != spaces[i])
			continue;
		if ((be64_to_cpu(sib->sib_sid) ^ prefix) & mask)
			continue;
		sib->sib_sid = cpu_to_be64(prefix | cma_addr_port(cma_src(id)));
		sib->sib_sid_mask |= cpu_to_be64(RDMA_IB_IP_PS_MASK);
		return cma_port_space(cma_net(id), spaces[i]);
	}
	return NULL;
}

/* The first holder in @ring, which may be NULL, that @match likes. */
static struct cma_id *cma_port_find(struct cma_id *ring,
				    bool (*match)(struct cma_id *id, const void *arg),
				    const void *arg)
{
	struct cma_id *holder = ring;

	if (!ring)
		return NULL;
	do {
		if (match(holder, arg))
			return holder;
		holder = list_next_entry(holder, port_sharers);
	} while (holder != ring);
	return NULL;
}

static bool cma_addrs_overlap(const union cma_addr *a, const union cma_addr *b)
{
	return cma_addr_is_wild(a) || cma_addr_is_wild(b) || cma_addr_same_host(a, b);
}

struct cma_claim {
	struct cma_id *id;
	bool reuse;
};

/* Whether @holder keeps another id from choosing the same port. */
static bool cma_port_excludes(struct cma_id *holder, const void *arg)
{
	const struct cma_claim *claim = arg;
	struct cma_id *id = claim->id;

	if (holder == id || (claim->reuse && READ_ONCE(holder->reuseaddr)))
		return false;
	if (id->afonly && READ_ONCE(holder->afonly) &&
	    cma_src(id)->sa.sa_family != cma_src(holder)->sa.sa_family)
		return false;
	return cma_addrs_overlap(cma_src(id), cma_src(holder));
}

/* Whether @holder's connection could not be told from another's on the same port. */
static bool cma_port_confuses(struct cma_id *holder, const void *arg)
{
	const struct cma_claim *claim = arg;
	u16 ours = cma_addr_port(cma_dst(claim->id));
	u16 theirs = cma_addr_port(cma_dst(holder));

	return (!ours || !theirs || ours == theirs) &&
	       cma_addrs_overlap(cma_src(claim->id), cma_src(holder)) &&
	       cma_addrs_overlap(cma_dst(claim->id), cma_dst(holder));
}

static int cma_port_check(const struct cma_claim *claim, struct cma_id *ring)
{
	struct cma_id *holder = cma_port_find(ring, cma_port_excludes, claim);
	kuid_t reader = claim->id->owner.uid;
	const char *name = "another user";
	struct cma_words address, owner;
	bool wild;

	if (!holder)
		return 0;
	if (uid_eq(reader, GLOBAL_ROOT_UID) || uid_eq(reader, holder->owner.uid))
		name = cma_words_owner(&owner, &holder->owner);
	wild = cma_addr_is_wild(cma_src(claim->id)) || cma_addr_is_wild(cma_src(holder));
	return cma_report_failure(claim->id, RDMA_REASON_PORT_IN_USE,
				  wild ? -EADDRNOTAVAIL : -EADDRINUSE,
				  "Port %u is held on %s by %s", holder->port,
				  cma_words_address(&address, cma_src(holder)), name);
}

/* Each of the three ways to get a port returns it, or an errno. */
static int cma_port_take_chosen(struct cma_id *id, struct xarray *space, u16 port)
{
	struct cma_claim claim = { .id = id, .reuse = id->reuseaddr };
	struct cma_id *ring = xa_load(space, port);
	int ret;

	if (port < PROT_SOCK && !capable(CAP_NET_BIND_SERVICE))
		return cma_report_failure(id, RDMA_REASON_PORT_PRIVILEGED, -EACCES, NULL);
	if (!ring)
		return xa_insert(space, port, id, GFP_KERNEL) ?: port;

	ret = cma_port_check(&claim, ring);
	if (ret)
		return ret;
	list_add_tail(&id->port_sharers, &ring->port_sharers);
	return port;
}

static int cma_port_take_free(struct cma_id *id, struct xarray *space, int low, int high)
{
	u32 start = get_random_u32_inclusive(low, high);
	u32 port;
	int ret;

	ret = xa_alloc(space, &port, id, XA_LIMIT(start, high), GFP_KERNEL);
	if (ret == -EBUSY)
		ret = xa_alloc(space, &port, id, XA_LIMIT(low, start), GFP_KERNEL);
	return ret ?: port;
}

static bool cma_port_same_user(struct cma_id *holder, const void *arg)
{
	const struct cma_claim *claim = arg;

	return uid_eq(holder->owner.uid, claim->id->owner.uid);
}

/*
 * Every port has a holder.  Go on from the last port that was shared, so that
 * successive claims do not all pass over the same full ones.
 *
 * One user can hold them all, and must not stop another's connects.  Those then
 * take any port of other users: no request is looked up by its source port.
 */
static int cma_port_take_shared(struct cma_id *id, struct xarray *space, int low, int high)
{
	bool connects = cma_addr_port(cma_dst(id));
	struct cma_claim claim = { .id = id };
	struct cma_net *cnet = cma_net(id);
	int port = cnet->last_shared_port;
	struct cma_id *ring, *best = NULL;
	int left;

	for (left = high - low + 1; left; left--) {
		port = port < low || port >= high ? low : port + 1;
		ring = xa_load(space, port);
		if (!cma_port_find(ring, cma_port_confuses, &claim)) {
			best = ring;
			break;
		}
		if (connects && !best && !cma_port_find(ring, cma_port_same_user, &claim))
			best = ring;
	}
	if (!best)
		return cma_report_failure(id, RDMA_REASON_PORTS_EXHAUSTED, -EADDRNOTAVAIL,
					  "Ports %d to %d are all in use", low, high);
	list_add_tail(&id->port_sharers, &best->port_sharers);
	id->port_borrowed = true;
	cnet->last_shared_port = best->port;
	return best->port;
}

/* Give @id the port in its source address, or any if that is 0. */
int cma_port_claim(struct cma_id *id)
{
	struct cma_net *cnet = cma_net(id);
	struct xarray *space;
	int port, low, high;

	space = cma_addr_is_ib(cma_src(id)) ? cma_port_space_of_ib(id) :
					      cma_port_space(cnet, id->pub.ps);
	if (!space)
		return cma_report_failure(id, RDMA_REASON_BAD_ADDRESS, -EPROTONOSUPPORT,
					  "It is not in port space %#x", id->pub.ps);

	guard(mutex)(&cnet->ports_mutex);
	port = cma_addr_port(cma_src(id));
	if (port) {
		port = cma_port_take_chosen(id, space, port);
	} else {
		inet_get_local_port_range(cma_id_net(id), &low, &high);
		port = cma_port_take_free(id, space, low, high);
		if (port == -EBUSY)
			port = cma_port_take_shared(id, space, low, high);
	}
	if (port == -ENOMEM)
		cma_report_failure(id, RDMA_REASON_NO_MEMORY, port, NULL);
	if (port < 0)
		return port;

	id->port_space = space;
	id->port = port;
	cma_addr_set_port(cma_src(id), port);
	return 0;
}

/* A listener cannot share its address, whatever it allowed while it was only bound. */
int cma_port_stop_sharing(struct cma_id *id)
{
	struct cma_claim claim = { .id = id };
	int ret;

	if (!id->reuseaddr && !id->port_borrowed)
		return 0;
	guard(mutex)(&cma_net(id)->ports_mutex);
	ret = cma_port_check(&claim, id);
	if (!ret)
		WRITE_ONCE(id->reuseaddr, false);
	return ret;
}

void cma_port_release(struct cma_id *id)
{
	if (!id->port_space)
		return;
	guard(mutex)(&cma_net(id)->ports_mutex);
	if (list_empty(&id->port_sharers)) {
		xa_erase(id->port_space, id->port);
	} else {
		/* Replacing an entry needs no memory. */
		xa_store(id->port_space, id->port, list_next_entry(id, port_sharers), 0);
		list_del_init(&id->port_sharers);
	}
	id->port_space = NULL;
}

/* Change the source or destination of an id that others may be comparing with. */
void cma_port_set_address(struct cma_id *id, union cma_addr *field,
			  const struct sockaddr *value)
{
	guard(mutex)(&cma_net(id)->ports_mutex);
	cma_addr_copy(field, value);
}

/*
 * A holder of @service_id's port that @match likes, with a reference, or NULL.  With
 * @nowait, also NULL while another thread has the table.
 */
struct cma_id *cma_port_search(struct net *net, u64 service_id,
			       bool (*match)(struct cma_id *id, const void *arg),
			       const void *arg, bool nowait)
{
	struct cma_net *cnet = cma_net_of(net);
	struct xarray *space;
	struct cma_id *id;

	space = cma_port_space(cnet, service_id >> CMA_SERVICE_SPACE_SHIFT);
	if (!space)
		return NULL;
	if (!nowait)
		mutex_lock(&cnet->ports_mutex);
	else if (!mutex_trylock(&cnet->ports_mutex))
		return NULL;
	id = cma_port_find(xa_load(space, service_id & U16_MAX), match, arg);
	if (id)
		cma_id_get(id);
	mutex_unlock(&cnet->ports_mutex);
	return id;
}

/**
 * rdma_get_service_id - the IB service id that stands for an address's port
 * @id: gives the port space
 * @addr: the address
 *
 * Return: the service id.
 */
__be64 rdma_get_service_id(struct rdma_cm_id *id, struct sockaddr *addr)
{
	const union cma_addr *service = cma_addr(addr);

	if (cma_addr_is_ib(service))
		return service->sib.sib_sid;
	return cpu_to_be64((u64)id->ps << CMA_SERVICE_SPACE_SHIFT | cma_addr_port(service));
}
EXPORT_SYMBOL(rdma_get_service_id);
