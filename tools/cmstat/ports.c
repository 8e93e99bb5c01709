// SPDX-License-Identifier: GPL-2.0-only
#include <arpa/inet.h>
#include <glob.h>
#include <net/if.h>
#include <rdma/rdma_netlink.h>
#include <string.h>

#include "netlink.h"
#include "ports.h"

#define QP_TYPE_GSI 1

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
bool find_gid(struct gid_entry *entry, gid_test test, const void *data)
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
				test(entry, data);
		globfree(&files);
	}
	return found;
}

/* An IPoIB interface's hardware address ends with its port's GID. */
static bool carries_ipoib(const struct gid_entry *entry, const char *interface)
{
	struct text address = text_from_file("/sys/class/net/%s/address",
					     interface);
	const uint8_t *guid = entry->gid.s6_addr + 8;

	return strstr(address.s,
		      text_format(":%02x:%02x:%02x:%02x:%02x:%02x:%02x:%02x",
				  guid[0], guid[1], guid[2], guid[3], guid[4],
				  guid[5], guid[6], guid[7]).s);
}

/* An older kernel's iWARP GID names no interface, but starts with its MAC address. */
static bool starts_with_mac(const struct gid_entry *entry, const char *interface)
{
	const uint8_t *mac = entry->gid.s6_addr;

	return !strcmp(text_from_file("/sys/class/net/%s/address", interface).s,
		       text_format("%02x:%02x:%02x:%02x:%02x:%02x", mac[0], mac[1], mac[2],
				   mac[3], mac[4], mac[5]).s);
}

bool gid_serves(const struct gid_entry *entry, const void *interface)
{
	if (!*entry->interface.s)
		return carries_ipoib(entry, interface) || starts_with_mac(entry, interface);
	return !strcmp(entry->interface.s, interface);
}

struct text device_named(const char *name)
{
	struct gid_entry entry;

	if (*name != '.' && !strchr(name, '/') && file_exists(DEVICES "/%s/ports", name))
		return text_format("%s", name);
	if (if_nametoindex(name) && find_gid(&entry, gid_serves, name))
		return text_format("%s", entry.device);
	return (struct text){ "" };
}

struct qp1_search {
	const char *device;
	uint32_t device_index;
	int state;
};

static int take_device_index(const struct nlmsghdr *message, void *data)
{
	struct qp1_search *search = data;
	struct attributes set;

	attributes_of_message(&set, message, 0);
	if (strcmp(attribute_string(&set, RDMA_NLDEV_ATTR_DEV_NAME),
		   search->device))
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
		search->state = attribute_number(&set, RDMA_NLDEV_ATTR_RES_STATE);
		return MNL_CB_STOP;
	}
	return MNL_CB_OK;
}

int qp1_state(const char *device, unsigned int port)
{
	struct qp1_search search = { .device = device, .state = -1 };
	struct request request;

	request_init(&request, RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_GET),
		     NLM_F_DUMP);
	netlink_ask(NETLINK_RDMA, &request, take_device_index, &search);
	request_init(&request,
		     RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_RES_QP_GET),
		     NLM_F_DUMP);
	mnl_attr_put_u32(&request.header, RDMA_NLDEV_ATTR_DEV_INDEX,
			 search.device_index);
	mnl_attr_put_u32(&request.header, RDMA_NLDEV_ATTR_PORT_INDEX, port);
	netlink_ask(NETLINK_RDMA, &request, take_qp1_state, &search);
	return search.state;
}

static void port_examine(struct port *port, const char *folder)
{
	struct text state = text_from_file("%s/state", folder);
	bool infiniband = !strcmp(text_from_file("%s/link_layer", folder).s, "InfiniBand");
	const char *name = strchr(state.s, ' ');
	int qp1;

	if (!strstr(state.s, "ACTIVE")) {
		port->fault = text_format("Port %u of %s is in state %s", port->number,
					  port->device, name ? name + 1 : "unknown");
		port->advice = infiniband && !strstr(state.s, "DOWN") ? SUBNET_MANAGER_ADVICE :
			       "Check the cable, 'ip link' and 'rdma link'.";
		return;
	}
	qp1 = qp1_state(port->device, port->number);
	if (qp1 >= 0 && qp1 != QP_STATE_RTS) {
		port->fault = text_format("QP1 on port %u of %s is in error", port->number,
					  port->device);
		port->advice = QP1_ADVICE;
	}
}

size_t ports_survey(struct port **ports)
{
	size_t count = 0;
	glob_t folders;

	*ports = NULL;
	if (glob(DEVICES "/*/ports/[1-9]*", 0, NULL, &folders))
		return 0;
	for (size_t i = 0; i < folders.gl_pathc; i++) {
		struct port port = {};

		if (sscanf(folders.gl_pathv[i], DEVICES "/%63[^/]/ports/%u", port.device,
			   &port.number) != 2)
			continue;
		port_examine(&port, folders.gl_pathv[i]);
		*ports = grow_array(*ports, count, sizeof(port));
		(*ports)[count++] = port;
	}
	globfree(&folders);
	return count;
}
