// SPDX-License-Identifier: GPL-2.0-only
/* Creating and destroying ids, and the only writer of their state. */
#include "id.h"
#include "device.h"
#include "listen.h"
#include "multicast.h"
#include "net.h"
#include "netdev.h"
#include "port.h"
#include "report.h"
#include "resolve.h"
#include "transport.h"

#define CMA_PSN_MASK 0xffffff

static struct kmem_cache *cma_id_cache;

static const u8 cma_abi_states[CMA_NR_STATES] = {
	[CMA_IDLE]		= CMA_ABI_IDLE,
	[CMA_BOUND]		= CMA_ABI_ADDR_BOUND,
	[CMA_LISTENING]		= CMA_ABI_LISTEN,
	[CMA_ADDR_QUERY]	= CMA_ABI_ADDR_QUERY,
	[CMA_ADDR_RESOLVED]	= CMA_ABI_ADDR_RESOLVED,
	[CMA_SERVICE_QUERY]	= CMA_ABI_ADDRINFO_QUERY,
	[CMA_ROUTE_QUERY]	= CMA_ABI_ROUTE_QUERY,
	[CMA_ROUTE_RESOLVED]	= CMA_ABI_ROUTE_RESOLVED,
	[CMA_CONNECTING]	= CMA_ABI_CONNECT,
	[CMA_RESPONDED]		= CMA_ABI_CONNECT,
	[CMA_REQUESTED]		= CMA_ABI_CONNECT,
	[CMA_ACCEPTED]		= CMA_ABI_CONNECT,
	[CMA_ESTABLISHED]	= CMA_ABI_CONNECT,
	[CMA_DECLINED]		= CMA_ABI_CONNECT,
	[CMA_CLOSING]		= CMA_ABI_CONNECT,
	[CMA_FAILED]		= CMA_ABI_CONNECT,
	[CMA_DISCONNECTED]	= CMA_ABI_DISCONNECT,
	[CMA_REMOVED]		= CMA_ABI_DEVICE_REMOVAL,
	[CMA_DESTROYING]	= CMA_ABI_DESTROYING,
};

/* Feed @input to the table.  False, and nothing changes, if it is refused. */
bool cma_id_step(struct cma_id *id, enum cma_input input)
{
	enum cma_state next;

	guard(spinlock)(&id->lock);
	next = cma_fsm_next(id->state, input);
	if (next == CMA_REFUSED)
		return false;
	rdma_trail_add(&id->trail, id->state, input, next, RDMA_REASON_NONE, 0);
	WRITE_ONCE(id->state, next);
	WRITE_ONCE(id->abi.state, cma_abi_states[next]);
	return true;
}

/* Admit a consumer's @call, or return -EINVAL. */
int cma_id_begin(struct cma_id *id, enum cma_input call)
{
	bool admitted = cma_id_step(id, call);

	guard(spinlock)(&id->lock);
	if (admitted) {
		/* Whatever failed before, this is a new attempt. */
		id->trail.cause = RDMA_REASON_NONE;
		return 0;
	}
	rdma_trail_add(&id->trail, id->state, call, id->state,
		       RDMA_REASON_WRONG_STATE, -EINVAL);
	rdma_flight_count(cma_id_net(id), RDMA_REASON_WRONG_STATE);
	return -EINVAL;
}

static void cma_id_apply_interrupt(struct cma_id *id)
{
	lockdep_assert_held(&id->lock);

	if (!id->lower || id->settled || !id->transport->interrupt)
		return;
	if (id->unwanted || READ_ONCE(id->device->leaving))
		id->transport->interrupt(id);
}

/*
 * A connect may wait for the network with the handler mutex, which the caller
 * is about to need.  It fails, whether or not it has begun, once the id is
 * unwanted or its device is leaving.
 */
void cma_id_interrupt(struct cma_id *id)
{
	guard(spinlock)(&id->lock);
	cma_id_apply_interrupt(id);
}

void cma_id_set_lower(struct cma_id *id, void *lower)
{
	guard(spinlock)(&id->lock);
	WRITE_ONCE(id->lower, lower);
	cma_id_apply_interrupt(id);
	cma_keepalive_apply(id);
}

/* Part with the lower id, which the caller must see destroyed. */
void *cma_id_take_lower(struct cma_id *id)
{
	void *lower;

	guard(spinlock)(&id->lock);
	lower = id->lower;
	WRITE_ONCE(id->lower, NULL);
	return lower;
}

/* Destroy the lower id, if any, which waits for its running callback. */
void cma_id_drop_lower(struct cma_id *id)
{
	void *lower = cma_id_take_lower(id);

	if (lower)
		id->transport->destroy(lower);
}

static void cma_id_free(struct kref *ref)
{
	struct cma_id *id = container_of(ref, struct cma_id, ref);

	if (id->wildcard)
		cma_id_put(id->wildcard);
	if (id->stream)
		sock_put(id->stream);
	put_net(cma_id_net(id));
	kfree(id->pub.route.path_rec_inbound);
	kfree(id->pub.route.path_rec_outbound);
	kfree(id->both_paths);
	kfree(id->services);
	kmem_cache_free(cma_id_cache, id);
}

void cma_id_put(struct cma_id *id)
{
	kref_put(&id->ref, cma_id_free);
}

int cma_id_cache_init(void)
{
	cma_id_cache = kmem_cache_create("rdma_cm_id", sizeof(struct cma_id), 0, 0, NULL);
	return cma_id_cache ? 0 : -ENOMEM;
}

void cma_id_cache_exit(void)
{
	kmem_cache_destroy(cma_id_cache);
}

static struct cma_id *cma_id_alloc(struct net *net, enum rdma_ucm_port_space ps,
				   enum ib_qp_type qp_type, gfp_t gfp)
{
	struct cma_id *id = kmem_cache_zalloc(cma_id_cache, gfp);

	if (!id)
		return NULL;

	id->pub.ps = ps;
	id->pub.qp_type = qp_type;
	cma_link(id)->net = get_net(net);
	rdma_restrack_new(&id->abi.res, RDMA_RESTRACK_CM_ID);

	kref_init(&id->ref);
	spin_lock_init(&id->lock);
	mutex_init(&id->handler_mutex);
	mutex_init(&id->qp_mutex);
	cma_event_init(id);

	id->state = CMA_IDLE;
	id->trail.layer = &cma_layer;
	id->born = jiffies;
	id->psn = get_random_u32() & CMA_PSN_MASK;
	id->connect_timeout_ms = CMA_UNSET;
	id->keepalive_ms = CMA_UNSET;
	id->tos = CMA_UNSET;
	id->ack_timeout = CMA_UNSET;
	id->min_rnr_timer = CMA_UNSET;
	INIT_LIST_HEAD(&id->device_link);
	INIT_LIST_HEAD(&id->port_sharers);
	INIT_LIST_HEAD(&id->listen_link);
	INIT_LIST_HEAD(&id->proxies);
	INIT_LIST_HEAD(&id->groups);
	cma_resolve_init(id);
	cma_netdev_init(id);
	return id;
}

/* The last stage of creation: from here on, others can find @id. */
static int cma_id_publish(struct cma_id *id)
{
	int ret = cma_net_add_id(id);

	if (ret) {
		rdma_restrack_del(&id->abi.res);
		cma_id_put(id);
	}
	return ret;
}

static struct rdma_cm_id *cma_id_create(struct net *net, rdma_cm_event_handler handler,
					void *context, enum rdma_ucm_port_space ps,
					enum ib_qp_type qp_type, const char *module)
{
	struct cma_id *id = cma_id_alloc(net, ps, qp_type,
					 module ? GFP_KERNEL : GFP_KERNEL_ACCOUNT);
	int ret;

	if (!id)
		return ERR_PTR(-ENOMEM);
	id->pub.event_handler = handler;
	id->pub.context = context;
	id->user = !module;
	rdma_owner_init(&id->owner, module);
	rdma_restrack_set_name(&id->abi.res, module);
	ret = cma_id_publish(id);
	return ret ? ERR_PTR(ret) : &id->pub;
}

/**
 * __rdma_create_kernel_id - make an id for a kernel module; see rdma_create_id()
 * @net: its namespace, which it pins
 * @event_handler: is told of events, one at a time; may sleep.  If it returns
 *	non-zero, the id is destroyed.
 * @context: for the consumer's use
 * @ps: the port space
 * @qp_type: the type of its QP
 * @caller: the module's name, which must outlive the id
 *
 * Context: Process.
 * Return: the id, or ERR_PTR(-ENOMEM).
 */
struct rdma_cm_id *__rdma_create_kernel_id(struct net *net,
					   rdma_cm_event_handler event_handler,
					   void *context, enum rdma_ucm_port_space ps,
					   enum ib_qp_type qp_type, const char *caller)
{
	return cma_id_create(net, event_handler, context, ps, qp_type, caller);
}
EXPORT_SYMBOL(__rdma_create_kernel_id);

/**
 * rdma_create_user_id - make an id for the current task, in its namespace
 * @event_handler: as for a kernel id, but see rdma_cm_ext.h
 * @context: for the consumer's use
 * @ps: the port space
 * @qp_type: the type of its QP
 *
 * Context: Process.
 * Return: the id, or ERR_PTR(-ENOMEM).
 */
struct rdma_cm_id *rdma_create_user_id(rdma_cm_event_handler event_handler,
				       void *context, enum rdma_ucm_port_space ps,
				       enum ib_qp_type qp_type)
{
	return cma_id_create(current->nsproxy->net_ns, event_handler, context, ps,
			     qp_type, NULL);
}
EXPORT_SYMBOL(rdma_create_user_id);

static struct cma_id *cma_id_alloc_like(struct cma_id *listener, enum ib_qp_type qp_type)
{
	struct cma_id *id = cma_id_alloc(cma_id_net(listener), listener->pub.ps, qp_type,
					 GFP_KERNEL);

	if (!id)
		return NULL;
	id->user = listener->user;
	id->prepare = listener->prepare;
	id->owner = listener->owner;
	id->reporting = listener->reporting;
	id->keepalive_ms = READ_ONCE(listener->keepalive_ms);
	rdma_restrack_parent_name(&id->abi.res, &listener->abi.res);
	return id;
}

/* An idle id for a request that has reached @listener, or NULL. */
struct cma_id *cma_id_create_child(struct cma_id *listener, enum ib_qp_type qp_type)
{
	struct cma_id *id = cma_id_alloc_like(listener, qp_type);

	lockdep_assert_held(&listener->handler_mutex);

	if (!id)
		return NULL;
	id->passive = true;
	id->pub.event_handler = READ_ONCE(listener->pub.event_handler);
	id->pub.context = READ_ONCE(listener->pub.context);
	return cma_id_publish(id) ? NULL : id;
}

/* An id that will listen for @wildcard on one device, or NULL.  It gets no events. */
struct cma_id *cma_id_create_proxy(struct cma_id *wildcard)
{
	struct cma_id *id = cma_id_alloc_like(wildcard, wildcard->pub.qp_type);

	if (!id)
		return NULL;
	cma_id_get(wildcard);
	id->wildcard = wildcard;
	id->backlog = wildcard->backlog;
	id->tos = READ_ONCE(wildcard->tos);
	id->afonly = wildcard->afonly;
	*cma_src(id) = *cma_src(wildcard);
	cma_dst(id)->sa.sa_family = cma_src(id)->sa.sa_family;
	cma_id_step(id, CMA_BIND);
	cma_id_step(id, CMA_LISTEN);
	return id;
}

/* Show @id, which has a device for good, in 'rdma resource'. */
void cma_id_track(struct cma_id *id)
{
	rdma_restrack_add(&id->abi.res);
}

/* The first half of destruction: no event starts after this.  @code says why. */
void cma_id_start_destroy(struct cma_id *id, int code)
{
	lockdep_assert_held(&id->handler_mutex);

	cma_report_end(id, code);
	cma_id_step(id, CMA_DESTROY);
}

/*
 * The second half.  The handler mutex is free, so every callback that is waited
 * for here can take it, see that the id is dead, and return.
 */
void cma_id_finish_destroy(struct cma_id *id)
{
	cma_net_remove_id(id);
	cma_neighbour_unwatch(id);
	cma_resolve_cancel(id);
	cma_route_cancel(id);
	rdma_mailbox_close(&id->mailbox);
	cma_watch_stop(id);

	cma_listen_stop(id);
	/* First, since a driver's part of 'rdma resource' may look at the lower id. */
	rdma_restrack_del(&id->abi.res);
	cma_id_drop_lower(id);
	cma_multicast_leave_all(id);

	cma_port_release(id);
	cma_device_detach(id);
	cma_id_put(id);
}

/**
 * rdma_abandon_connect - keep rdma_connect() from waiting for the network
 * @id: an id that is about to be destroyed
 *
 * Some iWARP providers wait inside the call for a TCP handshake.  That call, or
 * a later one, fails with -ECONNABORTED, so the consumer can wait for the thread
 * that makes it before destroying @id.  A connect that has returned is unharmed.
 *
 * Context: Process; does not sleep.
 */
void rdma_abandon_connect(struct rdma_cm_id *id)
{
	struct cma_id *cma = to_cma_id(id);

	guard(spinlock)(&cma->lock);
	cma->unwanted = true;
	cma_id_apply_interrupt(cma);
}
EXPORT_SYMBOL_GPL(rdma_abandon_connect);

/**
 * rdma_destroy_id - end an id, and with it any connection or listening
 * @id: the id; its QP is the consumer's to destroy, and is not touched
 *
 * Waits for a handler that is running, but never for the network.
 *
 * Context: Process.  Of handlers, only a request's or a listener's may destroy a
 * connection, and none a listener.
 */
void rdma_destroy_id(struct rdma_cm_id *id)
{
	struct cma_id *cma = to_cma_id(id);

	rdma_abandon_connect(id);
	cma_handler_lock(cma);
	cma_id_start_destroy(cma, 0);
	mutex_unlock(&cma->handler_mutex);
	cma_id_finish_destroy(cma);
}
EXPORT_SYMBOL(rdma_destroy_id);
