// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <linux/genetlink.h>
#include <string.h>

#include "cmstat.h"
#include "netlink.h"

struct mnl_socket *netlink_open(int bus)
{
	struct mnl_socket *socket = mnl_socket_open2(bus, SOCK_CLOEXEC);

	if (socket && mnl_socket_bind(socket, 0, MNL_SOCKET_AUTOPID) < 0)
		die(STATUS_ERROR, "cannot bind a netlink socket: %s",
		    strerror(errno));
	return socket;
}

void request_init(struct request *request, uint16_t type, uint16_t flags)
{
	memset(request, 0, sizeof(*request));
	mnl_nlmsg_put_header(request);
	request->header.nlmsg_type = type;
	request->header.nlmsg_flags = NLM_F_REQUEST | flags;
}

int netlink_receive(struct mnl_socket *socket, mnl_cb_t reply, void *data)
{
	static uint32_t buffer[8192];
	ssize_t size = mnl_socket_recvfrom(socket, buffer, sizeof(buffer));

	if (size < 0)
		return MNL_CB_ERROR;
	return mnl_cb_run(buffer, size, 0, 0, reply, data);
}

int netlink_ask(int bus, struct request *request, mnl_cb_t reply, void *data)
{
	struct mnl_socket *socket = netlink_open(bus);
	int result = MNL_CB_OK;

	if (!socket)
		return -errno;
	/* A whole table of paths is one message, which an error must not quote. */
	mnl_socket_setsockopt(socket, NETLINK_CAP_ACK, &(int){ 1 }, sizeof(int));
	if (request->header.nlmsg_len > sizeof(*request))
		setsockopt(mnl_socket_get_fd(socket), SOL_SOCKET, SO_SNDBUF,
			   &request->header.nlmsg_len, sizeof(int));
	if (mnl_socket_sendto(socket, request, request->header.nlmsg_len) < 0)
		result = MNL_CB_ERROR;
	while (result == MNL_CB_OK)
		result = netlink_receive(socket, reply, data);
	result = result == MNL_CB_ERROR ? -errno : 0;
	mnl_socket_close(socket);
	return result;
}

static int remember(const struct nlattr *attribute, void *data)
{
	uint16_t type = mnl_attr_get_type(attribute);
	struct attributes *set = data;

	if (type < MAX_ATTRIBUTES)
		set->by_type[type] = attribute;
	return MNL_CB_OK;
}

void attributes_of_message(struct attributes *set,
			   const struct nlmsghdr *message, size_t header_size)
{
	memset(set, 0, sizeof(*set));
	mnl_attr_parse(message, header_size, remember, set);
}

void attributes_of_nest(struct attributes *set, const struct nlattr *nest)
{
	memset(set, 0, sizeof(*set));
	mnl_attr_parse_nested(nest, remember, set);
}

uint64_t attribute_number(const struct attributes *set, int type)
{
	const struct nlattr *attribute = set->by_type[type];

	switch (attribute ? mnl_attr_get_payload_len(attribute) : 0) {
	case sizeof(uint8_t):
		return mnl_attr_get_u8(attribute);
	case sizeof(uint16_t):
		return mnl_attr_get_u16(attribute);
	case sizeof(uint32_t):
		return mnl_attr_get_u32(attribute);
	case sizeof(uint64_t):
		return mnl_attr_get_u64(attribute);
	default:
		return 0;
	}
}

const char *attribute_string(const struct attributes *set, int type)
{
	const struct nlattr *attribute = set->by_type[type];

	if (!attribute || mnl_attr_validate(attribute, MNL_TYPE_NUL_STRING) < 0)
		return "";
	return mnl_attr_get_str(attribute);
}

union address attribute_address(const struct attributes *set, int type)
{
	const struct nlattr *attribute = set->by_type[type];
	union address address = {};

	if (attribute)
		address_set(&address, mnl_attr_get_payload(attribute),
			    mnl_attr_get_payload_len(attribute));
	return address;
}

void generic_request(struct request *request, uint16_t family, uint8_t command, uint16_t flags)
{
	struct genlmsghdr *header;

	request_init(request, family, flags);
	header = mnl_nlmsg_put_extra_header(&request->header, sizeof(*header));
	header->cmd = command;
	header->version = 1;
}

static int take_family(const struct nlmsghdr *message, void *data)
{
	const struct nlattr *groups, *group;
	struct family *family = data;
	struct attributes set;

	attributes_of_message(&set, message, GENL_HDRLEN);
	family->id = attribute_number(&set, CTRL_ATTR_FAMILY_ID);
	groups = set.by_type[CTRL_ATTR_MCAST_GROUPS];
	if (!groups)
		return MNL_CB_STOP;
	mnl_attr_for_each_nested(group, groups) {
		attributes_of_nest(&set, group);
		family->group = attribute_number(&set, CTRL_ATTR_MCAST_GRP_ID);
	}
	return MNL_CB_STOP;
}

bool family_find(struct family *family, const char *name)
{
	struct request request;
	int error;

	*family = (struct family){};
	generic_request(&request, GENL_ID_CTRL, CTRL_CMD_GETFAMILY, 0);
	mnl_attr_put_strz(&request.header, CTRL_ATTR_FAMILY_NAME, name);
	error = netlink_ask(NETLINK_GENERIC, &request, take_family, family);
	if (error && error != -ENOENT)
		die(STATUS_ERROR, "cannot find %s: %s", name, strerror(-error));
	return !error;
}
