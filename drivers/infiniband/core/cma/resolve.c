// SPDX-License-Identifier: GPL-2.0-only
/*
 * From the peer's address to a device and the peer's link address.
 *
 * Every kind of look-up leaves its result in id->answer_status and
 * id->answer_src.  The id stays in ADDR_QUERY until that is delivered.
 */
#include "resolve.h"
#include "bind.h"
#include "port.h"
#include "report.h"
#include "select.h"

#include <rdma/cm_neigh.h>

#define CMA_SHORTEST_LOOK_UP	1UL
#define CMA_LONGEST_LOOK_UP	(HZ / 2UL)

static void cma_report_no_arp(struct cma_id *id, int code, const char *interface)
{
	struct flowi4 flow = {
		.saddr = cma_src(id)->sin.sin_addr.s_addr,
		.daddr = cma_dst(id)->sin.sin_addr.s_addr,
		.flowi4_oif = l3mdev_master_ifindex_by_index(cma_id_net(id),
							     cma_link(id)->bound_dev_if),
	};
	struct rtable *route = ip_route_output_key(cma_id_net(id), &flow);

	/* Given an interface, IPv4 takes an address with no route to be on it. */
	if (IS_ERR(route)) {
		cma_report_failure(id, RDMA_REASON_NO_ROUTE, code,
				   "No route to %pI4; tried it as on-link on %s",
				   &flow.daddr, interface);
		return;
	}
	if (route->rt_gw_family == AF_INET &&
	    route->dst.dev->ifindex == cma_link(id)->bound_dev_if)
		cma_report_failure(id, RDMA_REASON_NO_NEIGHBOUR, code,
				   "No ARP reply from the gateway %pI4 on %s",
				   &route->rt_gw4, interface);
	else
		cma_report_failure(id, RDMA_REASON_NO_NEIGHBOUR, code,
				   "No ARP reply from %pI4 on %s", &flow.daddr, interface);
	ip_rt_put(route);
}

static int cma_report_unresolved(struct cma_id *id, int code)
{
	struct cma_words peer, interface;

	if (code == -ETIMEDOUT && cma_report_subnet(id, code))
		return code;
	cma_words_address(&peer, cma_dst(id));
	cma_words_interface(&interface, id);
	if (code != -ETIMEDOUT)
		cma_report_failure(id, RDMA_REASON_NO_ROUTE, code, "It was for %s", peer.text);
	else if (cma_dst(id)->sa.sa_family == AF_INET)
		cma_report_no_arp(id, code, interface.text);
	else
		cma_report_failure(id, RDMA_REASON_NO_NEIGHBOUR, code,
				   "No neighbour advertisement for %s on %s", peer.text,
				   interface.text);
	return code;
}

static void cma_resolve_fall_back(struct cma_id *id)
{
	/* The interface was the route's choice, and must not bind a second try. */
	if (!id->device)
		cma_link(id)->bound_dev_if = 0;
	cma_id_step(id, CMA_FALL_BACK);
}

static int cma_resolve_translate(struct cma_id *id, struct rdma_cm_event *event)
{
	int status = id->answer_status;

	if (status) {
		cma_report_unresolved(id, status);
	} else if (!id->device) {
		status = cma_select_by_source(id, &id->answer_src);
		if (!status)
			cma_id_track(id);
	}

	event->status = status;
	if (status) {
		cma_resolve_fall_back(id);
		event->event = RDMA_CM_EVENT_ADDR_ERROR;
	} else {
		if (id->look_up.wanted)
			id->resolve_ms = jiffies_to_msecs(jiffies - id->look_up.began);
		cma_port_set_address(id, cma_src(id), &id->answer_src.sa);
		cma_id_step(id, CMA_FOUND);
		event->event = RDMA_CM_EVENT_ADDR_RESOLVED;
	}
	return CMA_DELIVER;
}

int cma_translate_answer(struct cma_id *id, const void *arg, struct rdma_cm_event *event)
{
	return cma_id_state(id) == CMA_ADDR_QUERY ? cma_resolve_translate(id, event) :
						    cma_route_translate(id, event);
}

void cma_resolve_init(struct cma_id *id)
{
	cma_letter_init(&id->answer, cma_translate_answer);
}

/* Stop ib_core's look-up, and wait for its callback. */
void cma_resolve_cancel(struct cma_id *id)
{
	if (!id->look_up.wanted)
		return;
	WRITE_ONCE(id->look_up.wanted, false);
	rdma_addr_cancel(cma_link(id));
	/* The callback that was waited for may have begun one more. */
	rdma_addr_cancel(cma_link(id));
}

static void cma_look_up_done(int status, struct sockaddr *src,
			     struct rdma_dev_addr *link, void *context);

/*
 * ib_core looks at the neighbour and only then begins to listen for its changes,
 * so it sleeps through a prompt answer.  Nor does it ask again once ARP has given
 * up.  But it does look when its time is over.  So we give it a little time at
 * first, and then as much again as has passed, until the consumer's is used up.
 */
static int cma_look_up(struct cma_id *id, struct sockaddr *src, bool patient)
{
	unsigned long waited = jiffies - id->look_up.began;
	unsigned long time = id->look_up.limit - min(waited, id->look_up.limit);

	if (!patient)
		time = min(time, clamp(waited, CMA_SHORTEST_LOOK_UP, CMA_LONGEST_LOOK_UP));
	return rdma_resolve_ip(src, &cma_dst(id)->sa, cma_link(id), jiffies_to_msecs(time),
			       cma_look_up_done, false, id);
}

/* Runs on the one queue that all of the host's look-ups share, so it calls no consumer. */
static void cma_look_up_done(int status, struct sockaddr *src,
			     struct rdma_dev_addr *link, void *context)
{
	struct cma_id *id = context;

	if (status == -ETIMEDOUT && READ_ONCE(id->look_up.wanted) &&
	    jiffies - id->look_up.began < id->look_up.limit) {
		/* Beyond an InfiniBand router a daemon answers, and only to the latest question. */
		status = cma_look_up(id, src, id->look_up.routed &&
				     link->dev_type == ARPHRD_INFINIBAND);
		if (!status)
			return;
	}
	id->answer_status = status;
	cma_addr_copy(&id->answer_src, src);
	cma_event_post(id, &id->answer);
}

/* Answer from the neighbour table alone.  False if the interface has just gone. */
static bool cma_resolve_warm(struct cma_id *id, const struct rdma_next_hop *hop)
{
	struct rdma_dev_addr *link = cma_link(id);
	struct net_device *ndev;

	guard(rcu)();
	ndev = dev_get_by_index_rcu(link->net, hop->ifindex);
	if (!ndev)
		return false;
	rdma_copy_src_l2_addr(link, ndev);
	memcpy(link->dst_dev_addr, hop->mac, ETH_ALEN);
	link->hoplimit = hop->hop_limit;
	link->network = RDMA_NETWORK_IB;
	if (hop->local.sa.sa_family == AF_INET) {
		id->answer_src.sin.sin_addr = hop->local.sin.sin_addr;
		if (hop->gateway)
			link->network = RDMA_NETWORK_IPV4;
	} else {
		id->answer_src.sin6.sin6_addr = hop->local.sin6.sin6_addr;
		if (hop->gateway)
			link->network = RDMA_NETWORK_IPV6;
	}
	return true;
}

static int cma_resolve_ip(struct cma_id *id, unsigned long timeout_ms)
{
	struct rdma_dev_addr *link = cma_link(id);
	union cma_addr *dst = cma_dst(id);
	struct rdma_next_hop hop;
	int ret;

	if (!link->bound_dev_if && cma_addr_is_link_local(dst))
		link->bound_dev_if = dst->sin6.sin6_scope_id;
	if (rdma_neigh_peek(link->net, link->bound_dev_if, &cma_src(id)->sa, &dst->sa, &hop) &&
	    cma_resolve_warm(id, &hop)) {
		cma_event_answer(id);
		return 0;
	}

	id->look_up = (struct cma_look_up){
		.began	= jiffies,
		.limit	= msecs_to_jiffies(timeout_ms),
		.routed	= hop.gateway,
		.wanted	= true,
	};
	ret = cma_look_up(id, &cma_src(id)->sa, false);
	return ret ? cma_report_unresolved(id, ret) : 0;
}

static int cma_resolve_gid(struct cma_id *id)
{
	union ib_gid gid;
	int ret;

	if (!id->device) {
		ret = cma_select_by_ib_destination(id);
		if (ret)
			return ret;
		cma_id_track(id);
		rdma_addr_get_sgid(cma_link(id), &gid);
		memcpy(&id->answer_src.sib.sib_addr, &gid, sizeof(gid));
	}
	memcpy(&gid, &cma_dst(id)->sib.sib_addr, sizeof(gid));
	rdma_addr_set_dgid(cma_link(id), &gid);
	cma_event_answer(id);
	return 0;
}

static int cma_resolve_loopback(struct cma_id *id)
{
	union cma_addr *src = &id->answer_src;
	union ib_gid gid;
	int ret;

	if (!id->device) {
		ret = cma_select_any(id);
		if (ret)
			return ret;
		cma_id_track(id);
		if (src->sa.sa_family == AF_INET)
			src->sin.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
		else if (src->sa.sa_family == AF_INET6)
			ipv6_addr_set(&src->sin6.sin6_addr, 0, 0, 0, htonl(1));
		else
			ib_addr_set(&src->sib.sib_addr, 0, 0, 0, htonl(1));
	}
	rdma_addr_get_sgid(cma_link(id), &gid);
	rdma_addr_set_dgid(cma_link(id), &gid);
	cma_event_answer(id);
	return 0;
}

static int cma_resolve_bind(struct cma_id *id, const struct sockaddr *src,
			    const struct sockaddr *dst)
{
	union cma_addr wildcard = { .sib.sib_family = dst->sa_family };

	if (src && src->sa_family)
		return cma_bind(id, src, dst);
	if (dst->sa_family == AF_INET6)
		wildcard.sin6.sin6_scope_id = cma_addr(dst)->sin6.sin6_scope_id;
	else if (dst->sa_family == AF_IB)
		wildcard.sib.sib_pkey = cma_addr(dst)->sib.sib_pkey;
	return cma_bind(id, &wildcard.sa, dst);
}

static int cma_resolve_start(struct cma_id *id, const struct sockaddr *dst,
			     unsigned long timeout_ms)
{
	if (dst->sa_family != cma_src(id)->sa.sa_family)
		return cma_report_failure(id, RDMA_REASON_BAD_ADDRESS, -EINVAL,
					  "The source and the destination differ in family");

	/* ib_core knows a look-up only by its link address, so the last must be over. */
	cma_resolve_cancel(id);
	cma_port_set_address(id, cma_dst(id), dst);
	id->answer_status = 0;
	id->answer_src = *cma_src(id);

	if (cma_addr_is_wild(cma_dst(id)))
		return cma_resolve_loopback(id);
	if (cma_addr_is_ib(cma_dst(id)))
		return cma_resolve_gid(id);
	return cma_resolve_ip(id, timeout_ms);
}

/**
 * rdma_resolve_addr - find the device and the link address that reach a peer
 * @id: idle or bound
 * @src_addr: what to bind an idle id to; NULL lets the route choose
 * @dst_addr: the peer, with its port
 * @timeout_ms: how long to wait for the neighbour
 *
 * Success is followed by ADDR_RESOLVED or ADDR_ERROR.  After an error of either
 * kind the id may try again.
 *
 * Context: Process; may be the handler.
 * Return: 0, an errno of rdma_bind_addr() or of the route look-up, or -EINVAL.
 */
int rdma_resolve_addr(struct rdma_cm_id *id, struct sockaddr *src_addr,
		      const struct sockaddr *dst_addr, unsigned long timeout_ms)
{
	struct cma_id *cma = to_cma_id(id);
	int ret = 0;

	if (cma_id_state(cma) == CMA_IDLE)
		ret = cma_resolve_bind(cma, src_addr, dst_addr);
	if (!ret)
		ret = cma_id_begin(cma, CMA_RESOLVE_ADDR);
	if (ret)
		return ret;

	cma_watch_start(cma);
	/* After a start that succeeds, the handler may have destroyed the id. */
	ret = cma_resolve_start(cma, dst_addr, timeout_ms);
	if (ret)
		cma_resolve_fall_back(cma);
	return ret;
}
EXPORT_SYMBOL(rdma_resolve_addr);

/**
 * rdma_read_gids - the GIDs at the two ends of a connection
 * @cm_id: the id; one with no device gives zeroes
 * @sgid: receives ours; may be NULL
 * @dgid: receives the peer's; may be NULL
 */
void rdma_read_gids(struct rdma_cm_id *cm_id, union ib_gid *sgid, union ib_gid *dgid)
{
	struct cma_id *id = to_cma_id(cm_id);
	union ib_gid ours = {}, theirs = {};

	if (cm_id->device && rdma_protocol_roce(cm_id->device, cm_id->port_num)) {
		rdma_ip2gid(&cma_src(id)->sa, &ours);
		rdma_ip2gid(&cma_dst(id)->sa, &theirs);
	} else if (cm_id->device) {
		rdma_addr_get_sgid(cma_link(id), &ours);
		rdma_addr_get_dgid(cma_link(id), &theirs);
	}
	if (sgid)
		*sgid = ours;
	if (dgid)
		*dgid = theirs;
}
EXPORT_SYMBOL(rdma_read_gids);
