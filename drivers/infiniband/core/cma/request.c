// SPDX-License-Identifier: GPL-2.0-only
/*
 * The addresses in an IB CM request.  ib_cm knows only a device and a service
 * id, which many listeners may share; the IP header says which one is meant,
 * and the interface says in which namespace.  Nothing in it is trusted.
 */
#include "request.h"
#include "bind.h"
#include "header.h"
#include "listen.h"
#include "port.h"
#include "report.h"
#include "select.h"

#include <net/ip_fib.h>
#include <rdma/ib_cache.h>

static size_t cma_header_size(struct cma_id *id)
{
	return cma_addr_is_ib(cma_src(id)) ? 0 : CMA_HEADER_SIZE;
}

/* Put our header and the consumer's data in @data.  Returns the length, or -EINVAL. */
int cma_request_pack(struct cma_id *id, const struct rdma_conn_param *param, u8 *data,
		     size_t size)
{
	const union cma_addr *src = cma_src(id), *dst = cma_dst(id);
	struct cma_header header = { .src_port = cma_addr_port(src) };
	size_t offset = cma_header_size(id);

	if (offset + param->private_data_len > size)
		return cma_report_failure(id, RDMA_REASON_CONNECT_FAILED, -EINVAL,
					  "%u bytes of private data, where %zu fit",
					  param->private_data_len, size - offset);
	if (param->private_data)
		memcpy(data + offset, param->private_data, param->private_data_len);
	else
		memset(data + offset, 0, param->private_data_len);

	if (src->sa.sa_family == AF_INET) {
		header.ip_version = 4;
		memcpy(header.src, &src->sin.sin_addr, sizeof(struct in_addr));
		memcpy(header.dst, &dst->sin.sin_addr, sizeof(struct in_addr));
	} else {
		header.ip_version = 6;
		memcpy(header.src, &src->sin6.sin6_addr, sizeof(struct in6_addr));
		memcpy(header.dst, &dst->sin6.sin6_addr, sizeof(struct in6_addr));
	}
	if (offset)
		cma_header_encode(&header, data);
	return offset + param->private_data_len;
}

static void cma_addr_from_header(union cma_addr *addr, u8 ip_version, const u8 *bytes,
				 u16 port)
{
	if (ip_version == 4) {
		addr->sa.sa_family = AF_INET;
		memcpy(&addr->sin.sin_addr, bytes, sizeof(struct in_addr));
	} else {
		addr->sa.sa_family = AF_INET6;
		memcpy(&addr->sin6.sin6_addr, bytes, sizeof(struct in6_addr));
	}
	cma_addr_set_port(addr, port);
}

/* The interface that an IP request is for, with a reference, or NULL. */
static struct net_device *cma_request_interface(const struct cma_request *request)
{
	struct ib_device *ib = request->lower->device;
	struct net_device *ndev;

	if (!rdma_protocol_roce(ib, request->port))
		return ib_get_net_dev_by_params(ib, request->port, request->pkey,
						request->path ? &request->path->sgid : NULL,
						&request->local.sa);
	if (!request->arrived_on)
		return NULL;

	guard(rcu)();
	ndev = rdma_read_gid_attr_ndev_rcu(request->arrived_on);
	if (IS_ERR(ndev))
		return NULL;
	dev_hold(ndev);
	return ndev;
}

static void cma_request_read_header(struct cma_request *request)
{
	struct cma_header header;

	if (!cma_header_decode(&header, request->event->private_data, request->data_size))
		return;
	cma_addr_from_header(&request->local, header.ip_version, header.dst,
			     be64_to_cpu(request->service_id) & U16_MAX);
	cma_addr_from_header(&request->peer, header.ip_version, header.src, header.src_port);
	request->ndev = cma_request_interface(request);
}

static bool cma_ipv4_is_unicast(__be32 address)
{
	return !ipv4_is_zeronet(address) && !ipv4_is_loopback(address) &&
	       !ipv4_is_multicast(address) && !ipv4_is_lbcast(address);
}

static bool cma_ipv4_routes_back(struct net *net, const struct cma_request *request)
{
	struct flowi4 flow = {
		.flowi4_oif	= request->ndev->ifindex,
		.saddr		= request->local.sin.sin_addr.s_addr,
		.daddr		= request->peer.sin.sin_addr.s_addr,
	};
	struct fib_result route;

	if (!cma_ipv4_is_unicast(flow.saddr) || !cma_ipv4_is_unicast(flow.daddr))
		return false;
	guard(rcu)();
	return !fib_lookup(net, &flow, &route, 0) && FIB_RES_DEV(route) == request->ndev;
}

static bool cma_ipv6_routes_back(struct net *net, const struct cma_request *request)
{
	struct rt6_info *route;
	bool same;

	if (!IS_ENABLED(CONFIG_IPV6))
		return false;
	route = rt6_lookup(net, &request->peer.sin6.sin6_addr, &request->local.sin6.sin6_addr,
			   request->ndev->ifindex, NULL, cma_addr_is_link_local(&request->peer));
	if (!route)
		return false;
	same = route->rt6i_idev && route->rt6i_idev->dev == request->ndev;
	ip6_rt_put(route);
	return same;
}

/* Whether the interface may take an IP request from that peer. */
static int cma_request_check_interface(struct net *net, const struct cma_request *request,
				       const struct rdma_flight *caller)
{
	struct net_device *ndev = request->ndev;

	if (!(READ_ONCE(ndev->flags) & IFF_UP)) {
		rdma_flight_report(caller, RDMA_REASON_REQUEST_INTERFACE, -EHOSTUNREACH,
				   "%s is down", ndev->name);
		return -EHOSTUNREACH;
	}
	if (request->peer.sa.sa_family == AF_INET ? cma_ipv4_routes_back(net, request) :
						    cma_ipv6_routes_back(net, request))
		return 0;
	rdma_flight_report(caller, RDMA_REASON_REVERSE_PATH, -EHOSTUNREACH,
			   "The request came by %s, which has no route to %pISc", ndev->name,
			   &request->peer.sa);
	return -EHOSTUNREACH;
}

/* A listen that has not returned may yet fail. */
static bool cma_is_listening(struct cma_id *id, const void *request)
{
	return cma_id_state(id) == CMA_LISTENING && cma_id_is_settled(id);
}

static bool cma_listens_for(struct cma_id *id, const void *arg)
{
	const struct cma_request *request = arg;
	const union cma_addr *bound = cma_src(id);
	int interface = cma_link(id)->bound_dev_if;

	if (!cma_is_listening(id, request) ||
	    (id->pub.device && id->pub.device != request->lower->device))
		return false;
	if (cma_addr_is_ib(bound))
		return !id->pub.port_num || id->pub.port_num == request->port;
	if (!request->ndev)
		return false;
	if (cma_addr_is_wild(bound))
		return !id->afonly || bound->sa.sa_family == request->local.sa.sa_family;
	return cma_addr_same_bytes(bound, &request->local) &&
	       (!cma_addr_is_link_local(bound) || interface == request->ndev->ifindex);
}

static void cma_request_report_unwanted(struct net *net, const struct cma_request *request,
					struct rdma_flight *caller)
{
	u64 service_id = be64_to_cpu(request->service_id);
	struct cma_words bound, owner;
	struct cma_id *other;

	if (!request->ndev) {
		rdma_flight_report(caller, caller->local ? RDMA_REASON_REQUEST_INTERFACE :
							   RDMA_REASON_REQUEST_NOT_IP,
				   -EINVAL, "It was for service %#llx", service_id);
		return;
	}
	other = cma_port_search(net, service_id, cma_is_listening, request, false);
	if (!other) {
		rdma_flight_report(caller, RDMA_REASON_NO_LISTENER, -EINVAL,
				   "The port's listener has closed, or is in another namespace");
		return;
	}
	caller->owner = &other->owner;
	rdma_flight_report(caller, RDMA_REASON_LISTENER_ELSEWHERE, -EINVAL,
			   "Port %u is bound to %s only (%s); the request was for %pISc",
			   other->port, cma_words_address(&bound, cma_src(other)),
			   cma_words_owner(&owner, &other->owner), &request->local.sa);
	cma_id_put(other);
}

static int cma_request_offer(struct cma_request *request, cma_translator *adopt,
			     struct rdma_flight *caller)
{
	struct cma_id *listener = request->listener;
	enum ib_qp_type wanted = listener->pub.qp_type;
	int ret;

	/* A listener that names no type takes any. */
	if (wanted && wanted != request->qp_type) {
		caller->owner = &listener->owner;
		rdma_flight_report(caller, RDMA_REASON_WRONG_QP_TYPE, -EINVAL,
				   "It asked for QP type %d, and the listener has %d",
				   request->qp_type, wanted);
		return -EINVAL;
	}

	if (request->nowait)
		request->deferred = !cma_handler_trylock(listener);
	else
		cma_handler_lock(listener);
	if (request->deferred)
		return 0;
	ret = cma_listen_offer(listener, request->qp_type, adopt, request, caller);
	mutex_unlock(&listener->handler_mutex);
	return ret;
}

static int cma_request_dispatch_in(struct net *net, struct cma_request *request,
				   cma_translator *adopt)
{
	bool has_header = request->local.sa.sa_family;
	struct rdma_flight caller = {
		.layer		= &cma_layer,
		.net		= net,
		.local		= has_header ? &request->local.sa : NULL,
		.peer		= has_header ? &request->peer.sa : NULL,
		.device		= request->lower->device->name,
		.port		= request->port,
		.stage		= cma_state_names[CMA_REQUESTED],
		.passive	= true,
		.routed		= true,
		.quiet		= request->probe,
	};
	int ret;

	if (request->ndev) {
		ret = cma_request_check_interface(net, request, &caller);
		if (ret)
			return ret;
	}

	/* The lower listener is shared, so only this reference keeps ours in memory. */
	request->listener = cma_port_search(net, be64_to_cpu(request->service_id),
					    cma_listens_for, request, request->nowait);
	if (!request->listener) {
		request->deferred = request->nowait;
		if (!request->deferred)
			cma_request_report_unwanted(net, request, &caller);
		return -EINVAL;
	}
	ret = cma_request_offer(request, adopt, &caller);
	cma_id_put(request->listener);
	return ret;
}

/*
 * Find the listener for @request and offer it a child, which @adopt makes with
 * cma_request_place().  The lower CM's callback must return the result.
 */
int cma_request_dispatch(struct cma_request *request, cma_translator *adopt)
{
	struct net *net;
	int ret = -ENODEV;

	cma_request_read_header(request);
	scoped_guard(rcu)
		net = maybe_get_net(request->ndev ? dev_net(request->ndev) : &init_net);
	if (net) {
		ret = cma_request_dispatch_in(net, request, adopt);
		put_net(net);
	} else {
		rdma_flight_count(NULL, RDMA_REASON_REQUEST_INTERFACE);
	}
	dev_put(request->ndev);
	return ret;
}

static void cma_addr_from_path(union cma_addr *addr, const struct sa_path_rec *path,
			       const union ib_gid *gid)
{
	addr->sib.sib_pkey = path->pkey;
	addr->sib.sib_flowinfo = path->flow_label;
	memcpy(&addr->sib.sib_addr, gid, sizeof(*gid));
}

/* An AF_IB listener's child takes its addresses from the path, as far as there is one. */
static void cma_request_place_ib(struct cma_id *id, const struct cma_request *request)
{
	union cma_addr *src = cma_src(id), *dst = cma_dst(id);
	union ib_gid gid;

	*src = *cma_src(request->listener);
	dst->sa.sa_family = AF_IB;
	if (request->path) {
		cma_addr_from_path(src, request->path, &request->path->sgid);
		cma_addr_from_path(dst, request->path, &request->path->dgid);
	} else if (cma_addr_is_wild(src) &&
		   !rdma_query_gid(request->lower->device, request->port, 0, &gid)) {
		memcpy(&src->sib.sib_addr, &gid, sizeof(gid));
		src->sib.sib_pkey = htons(request->pkey);
	}
	if (!request->ndev)
		cma_bind_link_to_gid(id, &src->sib.sib_addr, ntohs(src->sib.sib_pkey));
}

/* Give a new child its addresses and device, and point at the consumer's data. */
int cma_request_place(struct cma_id *id, const struct cma_request *request,
		      const void **data, u8 *length)
{
	int ret;

	if (cma_addr_is_ib(cma_src(request->listener))) {
		cma_request_place_ib(id, request);
	} else {
		*cma_src(id) = request->local;
		*cma_dst(id) = request->peer;
	}
	if (request->ndev)
		rdma_copy_src_l2_addr(cma_link(id), request->ndev);

	ret = cma_select_for_request(id, request->lower->device, request->port,
				     request->arrived_on);
	if (ret)
		return ret;
	*data = request->event->private_data + cma_header_size(id);
	*length = request->data_size - cma_header_size(id);
	return 0;
}
