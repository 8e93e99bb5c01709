// SPDX-License-Identifier: GPL-2.0-only
/* The steps that ask the IP layer: route and neighbour. */
#include <ifaddrs.h>
#include <linux/neighbour.h>
#include <linux/rtnetlink.h>
#include <string.h>
#include <unistd.h>

#include "check.h"
#include "netlink.h"

#define NEIGHBOUR_MS 1500
#define NEIGHBOUR_POLL_US 20000
#define DISCARD_PORT 9

static int take_route(const struct nlmsghdr *message, void *data)
{
	const struct rtmsg *route = mnl_nlmsg_get_payload(message);
	struct path *path = data;
	struct attributes set;

	attributes_of_message(&set, message, sizeof(*route));
	path->local = route->rtm_type == RTN_LOCAL;
	if (!path->bound) {
		path->ifindex = attribute_number(&set, RTA_OIF);
		path->source = attribute_address(&set, RTA_PREFSRC);
	}
	path->next_hop = set.by_type[RTA_GATEWAY] ?
			 attribute_address(&set, RTA_GATEWAY) : path->peer;
	return MNL_CB_STOP;
}

/* 0 if no interface has it. */
static unsigned int interface_of(const union address *address)
{
	struct ifaddrs *all, *one;
	unsigned int ifindex = 0;

	if (getifaddrs(&all))
		return 0;
	for (one = all; one; one = one->ifa_next)
		if (one->ifa_addr && address_same_host(address, (void *)one->ifa_addr) &&
		    (address->sa.sa_family != AF_INET6 || !address->v6.sin6_scope_id ||
		     address->v6.sin6_scope_id == if_nametoindex(one->ifa_name)))
			ifindex = if_nametoindex(one->ifa_name);
	freeifaddrs(all);
	return ifindex;
}

struct finding check_route(struct path *path)
{
	const union address *peer = &path->peer;
	struct request request;
	struct rtmsg *route;
	int error;

	request_init(&request, RTM_GETROUTE, 0);
	route = mnl_nlmsg_put_extra_header(&request.header, sizeof(*route));
	route->rtm_family = peer->sa.sa_family;
	route->rtm_dst_len = 8 * address_length(peer);
	mnl_attr_put(&request.header, RTA_DST, address_length(peer),
		     address_bytes(peer));
	if (path->bound) {
		path->ifindex = interface_of(&path->source);
		if (!path->ifindex)
			return failed("Compare it with 'ip address'.", "no interface has %s",
				      address_host(&path->source).s);
		route->rtm_src_len = route->rtm_dst_len;
		mnl_attr_put(&request.header, RTA_SRC, address_length(peer),
			     address_bytes(&path->source));
		mnl_attr_put_u32(&request.header, RTA_OIF, path->ifindex);
	} else if (peer->sa.sa_family == AF_INET6 && peer->v6.sin6_scope_id) {
		mnl_attr_put_u32(&request.header, RTA_OIF, peer->v6.sin6_scope_id);
	}

	error = netlink_ask(NETLINK_ROUTE, &request, take_route, path);
	if (error)
		return failed("Check the address, 'ip route' and 'ip rule'. For a VRF, give --source.",
			      "no route to %s: %s", address_host(peer).s,
			      strerror(-error));
	/* A route to this host names "lo", but RDMA uses the address's interface. */
	if (path->local && !path->bound)
		path->ifindex = interface_of(peer) ?: path->ifindex;
	if (!if_indextoname(path->ifindex, path->interface))
		return failed("Check 'ip route' and 'ip link'.",
			      "the route to %s has no interface",
			      address_host(peer).s);
	if (peer->sa.sa_family == AF_INET6 &&
	    IN6_IS_ADDR_LINKLOCAL(&peer->v6.sin6_addr))
		path->peer.v6.sin6_scope_id = path->ifindex;

	if (address_same_host(&path->next_hop, peer))
		return passed("leaves by %s from %s", path->interface,
			      address_host(&path->source).s);
	return passed("leaves by %s from %s through %s", path->interface,
		      address_host(&path->source).s,
		      address_host(&path->next_hop).s);
}

struct neighbour {
	uint16_t state;
	struct text mac;
};

static int take_neighbour(const struct nlmsghdr *message, void *data)
{
	const struct ndmsg *header = mnl_nlmsg_get_payload(message);
	struct neighbour *found = data;
	const struct nlattr *address;
	struct attributes set;

	attributes_of_message(&set, message, sizeof(*header));
	found->state = header->ndm_state;
	address = set.by_type[NDA_LLADDR];
	for (size_t i = 0; address && i < mnl_attr_get_payload_len(address); i++)
		found->mac = text_format("%s%s%02x", found->mac.s, i ? ":" : "",
					 ((uint8_t *)mnl_attr_get_payload(address))[i]);
	return MNL_CB_STOP;
}

static bool neighbour_is_known(const struct path *path, struct neighbour *found)
{
	const union address *hop = &path->next_hop;
	struct ndmsg *neighbour;
	struct request request;

	request_init(&request, RTM_GETNEIGH, 0);
	neighbour = mnl_nlmsg_put_extra_header(&request.header, sizeof(*neighbour));
	neighbour->ndm_family = hop->sa.sa_family;
	neighbour->ndm_ifindex = path->ifindex;
	mnl_attr_put(&request.header, NDA_DST, address_length(hop),
		     address_bytes(hop));
	*found = (struct neighbour){};
	netlink_ask(NETLINK_ROUTE, &request, take_neighbour, found);
	return found->state & ~(NUD_INCOMPLETE | NUD_FAILED);
}

/* Any datagram makes the kernel look the neighbour up, with no privilege. */
static void prompt_lookup(const struct path *path)
{
	int fd = path_socket(path, SOCK_DGRAM, 0, DISCARD_PORT);

	if (fd < 0)
		return;
	send(fd, "", 0, 0);
	close(fd);
}

struct finding check_neighbour(struct path *path)
{
	const char *protocol = path->peer.sa.sa_family == AF_INET ?
			       "ARP" : "neighbour discovery";
	uint64_t deadline = now_ms() + NEIGHBOUR_MS;
	struct neighbour found;

	if (path->local)
		return skipped("the address is this host's own");
	if (!neighbour_is_known(path, &found))
		prompt_lookup(path);
	while (!neighbour_is_known(path, &found)) {
		if (now_ms() > deadline)
			return failed("Check the address, and that the peer is up on this link.",
				      "no %s reply from %s on %s", protocol,
				      address_host(&path->next_hop).s,
				      path->interface);
		usleep(NEIGHBOUR_POLL_US);
	}
	path->mac = found.mac;
	return passed("%s on %s is %s, by %s", address_host(&path->next_hop).s, path->interface,
		      found.mac.s, found.state & NUD_PERMANENT ? "a permanent entry" : protocol);
}
