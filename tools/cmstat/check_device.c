// SPDX-License-Identifier: GPL-2.0-only
/* The steps that look at the local RDMA device: device, GID and QP1. */
#include <arpa/inet.h>
#include <glob.h>
#include <rdma/rdma_netlink.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"
#include "netlink.h"

#define DEVICES "/sys/class/infiniband"
#define PKEY_PARTITION 0x7fff
#define QP_TYPE_GSI 1
#define QP_STATE_RTS 3

/* One used entry of a port's GID table. */
struct gid_entry {
	char device[64];
	unsigned int port;
	struct in6_addr gid;
	struct text interface;		/* empty on InfiniBand */
};

typedef bool (*gid_test)(const struct gid_entry *entry, const struct path *path);

static bool read_gid(struct gid_entry *entry, const char *file)
{
	unsigned int index;

	if (sscanf(file, DEVICES "/%63[^/]/ports/%u/gids/%u", entry->device,
		   &entry->port, &index) != 3 ||
	    inet_pton(AF_INET6, text_from_file("%s", file).s, &entry->gid) != 1 ||
	    IN6_IS_ADDR_UNSPECIFIED(&entry->gid))
		return false;
	entry->interface = text_from_file(DEVICES "/%s/ports/%u/gid_attrs/ndevs/%u",
					  entry->device, entry->port, index);
	return true;
}

/* Low indexes are tried first: tables are long, and fill from the start. */
static bool find_gid(struct gid_entry *entry, gid_test test,
		     const struct path *path)
{
	static const char *const indexes[] = { "?", "??*" };
	bool found = false;
	size_t round, i;
	glob_t files;

	for (round = 0; round < ARRAY_SIZE(indexes) && !found; round++) {
		if (glob(text_format(DEVICES "/*/ports/*/gids/%s", indexes[round]).s,
			 GLOB_NOSORT, NULL, &files))
			continue;
		for (i = 0; i < files.gl_pathc && !found; i++)
			found = read_gid(entry, files.gl_pathv[i]) &&
				test(entry, path);
		globfree(&files);
	}
	return found;
}

/* An IPoIB interface's hardware address ends with its port's GID. */
static bool carries_ipoib(const struct gid_entry *entry, const struct path *path)
{
	struct text address = text_from_file("/sys/class/net/%s/address",
					     path->interface);
	const uint8_t *guid = entry->gid.s6_addr + 8;

	return strstr(address.s,
		      text_format(":%02x:%02x:%02x:%02x:%02x:%02x:%02x:%02x",
				  guid[0], guid[1], guid[2], guid[3], guid[4],
				  guid[5], guid[6], guid[7]).s);
}

/* An older kernel's iWARP GID names no interface, but starts with its MAC address. */
static bool starts_with_mac(const struct gid_entry *entry, const struct path *path)
{
	const uint8_t *mac = entry->gid.s6_addr;

	return !strcmp(text_from_file("/sys/class/net/%s/address", path->interface).s,
		       text_format("%02x:%02x:%02x:%02x:%02x:%02x", mac[0], mac[1], mac[2],
				   mac[3], mac[4], mac[5]).s);
}

static bool serves_interface(const struct gid_entry *entry,
			     const struct path *path)
{
	if (!*entry->interface.s)
		return carries_ipoib(entry, path) || starts_with_mac(entry, path);
	return !strcmp(entry->interface.s, path->interface);
}

static bool has_interface(const struct gid_entry *entry, const struct path *path)
{
	return *entry->interface.s;
}

static bool is_source_address(const struct gid_entry *entry,
			      const struct path *path)
{
	union address address;

	if (IN6_IS_ADDR_V4MAPPED(&entry->gid))
		address_set(&address, entry->gid.s6_addr + 12, 4);
	else
		address_set(&address, &entry->gid, sizeof(entry->gid));
	return serves_interface(entry, path) &&
	       address_same_host(&address, &path->source);
}

static struct finding explain_no_device(const struct path *path)
{
	struct text advice = text_format("Route by an RDMA interface, or add a soft device: rdma link add NAME type rxe netdev %s",
					 path->interface);
	struct gid_entry other;

	if (!find_gid(&other, has_interface, path))
		return failed(advice.s, "%s has no RDMA device", path->interface);
	return failed(advice.s, "%s has no RDMA device; %s is on %s",
		      path->interface, other.device, other.interface.s);
}

static bool has_roce_socket(void)
{
	FILE *table = fopen("/proc/net/udp", "re");
	unsigned int port = 0;
	char line[256];

	while (table && port != ROCE_UDP_PORT && fgets(line, sizeof(line), table))
		if (sscanf(line, " %*u: %*x:%x", &port) != 1)
			port = 0;
	if (table)
		fclose(table);
	return !table || port == ROCE_UDP_PORT;
}

static bool port_has_pkey(const struct path *path, unsigned long pkey)
{
	struct text entry;

	for (unsigned int index = 0; ; index++) {
		entry = text_from_file(DEVICES "/%s/ports/%u/pkeys/%u", path->device.s,
				       path->device_port, index);
		if (!*entry.s)
			return false;
		if (!((strtoul(entry.s, NULL, 0) ^ pkey) & PKEY_PARTITION))
			return true;
	}
}

/* For a port that has a link. */
static struct finding check_subnet(const struct path *path, bool active)
{
	struct text broadcast = text_from_file("/sys/class/net/%s/broadcast", path->interface);
	unsigned int high, low, pkey = PKEY_PARTITION;

	/* Not every child interface has a "pkey" file, but its broadcast group holds the key. */
	if (sscanf(broadcast.s, "%*24[0-9a-f:]%x:%x", &high, &low) == 2)
		pkey = high << 8 | low;
	if (!active)
		return failed(SUBNET_MANAGER_ADVICE,
			      "port %u of %s has a link, but no subnet manager has made it active",
			      path->device_port, path->device.s);
	if (!port_has_pkey(path, pkey))
		return failed("Add the port in the subnet manager's partitions.conf, or use another interface.",
			      "%s is in partition %#x, but port %u of %s is not", path->interface,
			      pkey, path->device_port, path->device.s);
	return passed("%s port %u (InfiniBand) serves %s, in partition %#x", path->device.s,
		      path->device_port, path->interface, pkey);
}

struct finding check_device(struct path *path)
{
	struct gid_entry entry;
	struct text state;

	if (!find_gid(&entry, serves_interface, path))
		return explain_no_device(path);

	path->device = text_format("%s", entry.device);
	path->device_port = entry.port;
	if (strstr(text_from_file(DEVICES "/%s/node_type", entry.device).s, "RNIC"))
		path->transport = TRANSPORT_IWARP;
	else
		path->transport = *entry.interface.s ? TRANSPORT_ROCE : TRANSPORT_IB;

	/* Only rxe has "parent". */
	if (file_exists(DEVICES "/%s/parent", entry.device) && !has_roce_socket())
		return failed("Connect from the host's own network namespace, or add an rxe device in this one if the kernel allows that.",
			      "%s is soft RoCE, and has no UDP socket in this namespace",
			      entry.device);
	state = text_from_file(DEVICES "/%s/ports/%u/state", entry.device, entry.port);
	if (path->transport == TRANSPORT_IB && !strstr(state.s, "DOWN"))
		return check_subnet(path, strstr(state.s, "ACTIVE"));
	if (!strstr(state.s, "ACTIVE"))
		return failed("Check the cable, 'ip link' and 'rdma link'.",
			      "port %u of %s is in state %s", entry.port,
			      entry.device, state.s);
	return passed("%s port %u (%s) serves %s", entry.device, entry.port,
		      path->transport == TRANSPORT_ROCE ? "RoCE" : "iWARP", path->interface);
}

struct finding check_gid(struct path *path)
{
	struct text source = address_host(&path->source);
	struct gid_entry entry;

	if (path->transport != TRANSPORT_ROCE)
		return skipped("only RoCE makes GIDs from IP addresses");
	if (!find_gid(&entry, is_source_address, path))
		return failed("Add the address again; the GID table may be full.",
			      "%s has no GID for %s", path->device.s, source.s);
	return passed("%s has a GID for %s", entry.device, source.s);
}

struct qp1_search {
	const struct path *path;
	uint32_t device_index;
	bool found;
	unsigned int state;
};

static int take_device_index(const struct nlmsghdr *message, void *data)
{
	struct qp1_search *search = data;
	struct attributes set;

	attributes_of_message(&set, message, 0);
	if (strcmp(attribute_string(&set, RDMA_NLDEV_ATTR_DEV_NAME),
		   search->path->device.s))
		return MNL_CB_OK;
	search->device_index = attribute_number(&set, RDMA_NLDEV_ATTR_DEV_INDEX);
	return MNL_CB_STOP;
}

static int take_qp1_state(const struct nlmsghdr *message, void *data)
{
	const struct nlattr *table, *entry;
	struct qp1_search *search = data;
	struct attributes set;

	attributes_of_message(&set, message, 0);
	table = set.by_type[RDMA_NLDEV_ATTR_RES_QP];
	if (!table)
		return MNL_CB_OK;
	mnl_attr_for_each_nested(entry, table) {
		attributes_of_nest(&set, entry);
		if (attribute_number(&set, RDMA_NLDEV_ATTR_RES_TYPE) != QP_TYPE_GSI)
			continue;
		search->found = true;
		search->state = attribute_number(&set, RDMA_NLDEV_ATTR_RES_STATE);
		return MNL_CB_STOP;
	}
	return MNL_CB_OK;
}

struct finding check_qp1(struct path *path)
{
	struct qp1_search search = { .path = path };
	struct request request;

	if (path->transport == TRANSPORT_IWARP)
		return skipped("iWARP has no QP1");

	request_init(&request, RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_GET),
		     NLM_F_DUMP);
	netlink_ask(NETLINK_RDMA, &request, take_device_index, &search);
	request_init(&request,
		     RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_RES_QP_GET),
		     NLM_F_DUMP);
	mnl_attr_put_u32(&request.header, RDMA_NLDEV_ATTR_DEV_INDEX,
			 search.device_index);
	mnl_attr_put_u32(&request.header, RDMA_NLDEV_ATTR_PORT_INDEX,
			 path->device_port);
	netlink_ask(NETLINK_RDMA, &request, take_qp1_state, &search);

	if (!search.found)
		return skipped("QP1 of %s is not visible from here", path->device.s);
	if (search.state != QP_STATE_RTS)
		return failed("Reset the device or reload its driver; see dmesg for the cause.",
			      "QP1 on %s is in error (state %u), so no connection can be made",
			      path->device.s, search.state);
	return passed("QP1 on %s is ready to send", path->device.s);
}
