/* SPDX-License-Identifier: GPL-2.0-only */
/* Requests and replies on libmnl, for all three netlink buses that we use. */
#ifndef CMSTAT_NETLINK_H
#define CMSTAT_NETLINK_H

#include <libmnl/libmnl.h>

#include "address.h"

struct request {
	struct nlmsghdr header;
	char payload[256];
};

struct mnl_socket *netlink_open(int bus);
void request_init(struct request *request, uint16_t type, uint16_t flags);

/* Calls @reply for each message of the answer.  Returns 0 or -errno. */
int netlink_ask(int bus, struct request *request, mnl_cb_t reply, void *data);

/* Handles one datagram.  Returns an MNL_CB_* value, and sets errno. */
int netlink_receive(struct mnl_socket *socket, mnl_cb_t reply, void *data);

/* Of generic netlink.  Ours have at most one multicast group. */
struct family {
	uint16_t id;
	uint32_t group;
};

/* False if the kernel has none of that name. */
bool family_find(struct family *family, const char *name);
void generic_request(struct request *request, uint16_t family, uint8_t command, uint16_t flags);

/* Attributes by type.  The getters give an empty value for one that is absent. */
#define MAX_ATTRIBUTES 128
struct attributes {
	const struct nlattr *by_type[MAX_ATTRIBUTES];
};

void attributes_of_message(struct attributes *set,
			   const struct nlmsghdr *message, size_t header_size);
void attributes_of_nest(struct attributes *set, const struct nlattr *nest);
uint64_t attribute_number(const struct attributes *set, int type);
const char *attribute_string(const struct attributes *set, int type);
union address attribute_address(const struct attributes *set, int type);

#endif
