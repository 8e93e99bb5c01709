// SPDX-License-Identifier: GPL-2.0-only
/*
 * Looks at this host before a report blames the path: at the local address, its
 * interface, the route and the neighbour.  It says only what those tables hold now.
 */
#include <linux/if_arp.h>
#include <linux/inetdevice.h>
#include <net/addrconf.h>
#include <net/neighbour.h>
#include <rdma/ib.h>

#include "flight.h"
#include "neigh.h"

struct survey {
	struct flight_finding *finding;
	struct net *net;
	const struct sockaddr *local;	/* NULL if the route is to choose */
	const struct sockaddr *peer;
	struct net_device *source;	/* has @local */
};

static __printf(2, 3) void survey_say(struct survey *survey, const char *fmt, ...)
{
	char *detail = survey->finding->detail;
	va_list args;
	size_t length;

	if (*detail)
		strlcat(detail, ". ", FLIGHT_DETAIL_MAX);
	length = strlen(detail);
	va_start(args, fmt);
	vsnprintf(detail + length, FLIGHT_DETAIL_MAX - length, fmt, args);
	va_end(args);
}

static bool survey_is_ip_host(const struct sockaddr *address)
{
	struct flight_endpoint end = flight_endpoint(address);

	return end.length && address->sa_family != AF_IB && !ipv6_addr_any(&end.address) &&
	       !(address->sa_family == AF_INET6 && ipv6_addr_v4mapped(&end.address));
}

static bool survey_interface_fails(struct survey *survey, const struct net_device *ndev)
{
	if (!netif_running(ndev))
		survey_say(survey, "%s is down", ndev->name);
	else if (!netif_carrier_ok(ndev))
		survey_say(survey, "%s has no carrier", ndev->name);
	else
		return false;
	return true;
}

static bool survey_has_subnet_of(struct net_device *ndev, const struct sockaddr *peer)
{
	struct in_device *in_dev = __in_dev_get_rcu(ndev);
	const struct in_ifaddr *ifa;

	if (peer->sa_family == AF_INET6)
		return ipv6_mod_enabled() &&
		       ipv6_chk_prefix(&((const struct sockaddr_in6 *)peer)->sin6_addr, ndev);
	if (!in_dev)
		return false;
	in_dev_for_each_ifa_rcu(ifa, in_dev)
		if (inet_ifa_match(((const struct sockaddr_in *)peer)->sin_addr.s_addr, ifa))
			return true;
	return false;
}

static struct net_device *survey_vrf_of(struct net_device *ndev)
{
	return netif_is_l3_slave(ndev) ? netdev_master_upper_dev_get_rcu(ndev) : NULL;
}

/* There is no route, so name the interface that one might expect it to take. */
static void survey_subnets(struct survey *survey)
{
	struct net_device *ndev, *vrf;

	for_each_netdev_rcu(survey->net, ndev) {
		if (!survey_has_subnet_of(ndev, survey->peer))
			continue;
		vrf = survey_vrf_of(ndev);
		if (!netif_running(ndev))
			survey_say(survey, "%s is down, and has the peer's subnet", ndev->name);
		else if (vrf)
			survey_say(survey, "%s has the peer's subnet, but is in VRF %s", ndev->name,
				   vrf->name);
		else
			survey_say(survey,
				   "%s has the peer's subnet, but no route or rule gives it",
				   ndev->name);
		return;
	}
}

static void survey_neighbour(struct survey *survey, const struct neigh_route *route, bool gateway)
{
	const char *who = gateway ? "gateway" : "peer";
	struct neighbour *neigh = dst_neigh_lookup(route->dst, route->peer);
	u8 mac[MAX_ADDR_LEN], state;
	const char *name;

	if (!neigh)
		return;
	name = neigh->dev->name;
	state = READ_ONCE(neigh->nud_state);
	neigh_ha_snapshot(mac, neigh, neigh->dev);
	if (state & (NUD_INCOMPLETE | NUD_FAILED))
		survey_say(survey, "The %s's MAC address is asked for on %s, with no reply", who,
			   name);
	else if (state & NUD_PERMANENT)
		survey_say(survey, "The %s's MAC address on %s is %pM, from a permanent entry", who,
			   name, mac);
	else if (state & NUD_VALID && !(state & NUD_NOARP))
		survey_say(survey, "The %s's MAC address on %s is %pM, %s", who, name, mac,
			   state & NUD_REACHABLE ? "confirmed lately" : "not confirmed lately");
	neigh_release(neigh);
}

static bool survey_needs_its_interface(const struct survey *survey)
{
	const struct sockaddr_in6 *peer = (const void *)survey->peer;

	return netif_is_l3_slave(survey->source) ||
	       (peer->sin6_family == AF_INET6 &&
		ipv6_addr_type(&peer->sin6_addr) & IPV6_ADDR_LINKLOCAL);
}

static enum rdma_reason survey_route(struct survey *survey, bool with_neighbour)
{
	int ifindex =
		survey->source && survey_needs_its_interface(survey) ? survey->source->ifindex : 0;
	enum rdma_reason found = RDMA_REASON_NONE;
	struct rdma_next_hop hop = {};
	struct neigh_route route = {};
	struct net_device *ndev;

	if (!rdma_neigh_route(survey->net, ifindex, survey->local, survey->peer, &hop, &route)) {
		if (survey->finding->reason != RDMA_REASON_NO_ROUTE)
			survey_say(survey, "This host has no route to %pISc", survey->peer);
		survey_subnets(survey);
		return RDMA_REASON_NO_ROUTE;
	}
	ndev = READ_ONCE(route.dst->dev);
	if (ndev->flags & IFF_LOOPBACK || netif_is_l3_master(ndev))
		goto out;
	if (survey->source && ndev != survey->source)
		survey_say(survey, "The route to %pISc leaves by %s, but %pISc is on %s",
			   survey->peer, ndev->name, survey->local, survey->source->name);
	else if (survey_interface_fails(survey, ndev))
		found = RDMA_REASON_INTERFACE_DOWN;
	else if (with_neighbour && ndev->type == ARPHRD_ETHER)
		survey_neighbour(survey, &route, hop.gateway);
out:
	dst_release(route.dst);
	return found;
}

/* What keeps this host from sending, if anything. */
static enum rdma_reason survey_host(struct survey *survey, bool with_neighbour)
{
	struct net_device *vrf;

	guard(rcu)();
	if (survey->local) {
		survey->source = rdma_address_interface(survey->net, survey->local);
		if (!survey->source) {
			survey_say(survey, "No interface has %pISc", survey->local);
			return RDMA_REASON_ADDRESS_GONE;
		}
		if (survey_interface_fails(survey, survey->source))
			return RDMA_REASON_INTERFACE_DOWN;
		vrf = survey_vrf_of(survey->source);
		if (vrf)
			survey_say(survey, "%s is in VRF %s", survey->source->name, vrf->name);
	}
	return survey_route(survey, with_neighbour);
}

static enum rdma_side survey_side_of(enum rdma_reason reason, bool passive)
{
	switch (flight_reason(reason)->where) {
	case FLIGHT_WHERE_HOST:
	case FLIGHT_WHERE_ROUTE:
		return RDMA_SIDE_HOST;
	case FLIGHT_WHERE_PATH:
	case FLIGHT_WHERE_UNRESOLVED:
	case FLIGHT_WHERE_SILENCE:
		return RDMA_SIDE_PATH;
	case FLIGHT_WHERE_PEER:
		return RDMA_SIDE_PEER;
	case FLIGHT_WHERE_SERVER:
		return passive ? RDMA_SIDE_HOST : RDMA_SIDE_PEER;
	default:
		return RDMA_SIDE_UNKNOWN;
	}
}

/* Complete @finding, which has its reason and any detail.  The reason may change. */
void flight_survey(const struct rdma_flight *flight, struct flight_finding *finding)
{
	enum flight_where where = flight_reason(finding->reason)->where;
	bool silence = where == FLIGHT_WHERE_SILENCE || where == FLIGHT_WHERE_WAIT;
	struct survey survey = {
		.finding = finding,
		.net = (struct net *)flight->net ?: &init_net,
		.local = survey_is_ip_host(flight->local) ? flight->local : NULL,
		.peer = flight->peer,
	};
	enum rdma_reason found;

	finding->side = flight->side ?: survey_side_of(finding->reason, flight->passive);
	if (!flight->routed || !survey_is_ip_host(flight->peer) ||
	    (survey.local && survey.local->sa_family != survey.peer->sa_family))
		return;
	if (!silence && where != FLIGHT_WHERE_ROUTE && where != FLIGHT_WHERE_UNRESOLVED &&
	    finding->reason != RDMA_REASON_IB_LINK_DOWN)
		return;

	found = survey_host(&survey, finding->reason != RDMA_REASON_NO_NEIGHBOUR &&
			    finding->side != RDMA_SIDE_HOST);
	if (found)
		finding->side = RDMA_SIDE_HOST;
	if (found && silence)
		finding->reason = found;
}
