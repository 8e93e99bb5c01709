// SPDX-License-Identifier: GPL-2.0-only
#include <inttypes.h>
#include <linux/genetlink.h>
#include <string.h>

#include "json.h"
#include "mpath.h"
#include "netlink.h"

static int take_path(const struct nlmsghdr *message, void *data)
{
	struct mpaths *paths = data;
	struct attributes set;
	struct mpath *path;

	attributes_of_message(&set, message, GENL_HDRLEN);
	paths->at = grow_array(paths->at, paths->count, sizeof(*path));
	path = &paths->at[paths->count++];
	*path = (struct mpath){
		.first = attribute_address(&set, RDMA_MPATH_A_FIRST_ADDRESS),
		.address = attribute_address(&set, RDMA_MPATH_A_ADDRESS),
		.local = attribute_address(&set, RDMA_MPATH_A_LOCAL),
		.source = attribute_address(&set, RDMA_MPATH_A_SOURCE),
		.trunk = set.by_type[RDMA_MPATH_A_TRUNK],
		.state = attribute_number(&set, RDMA_MPATH_A_STATE),
		.hold_ms = attribute_number(&set, RDMA_MPATH_A_HOLD_MS),
		.cause = text_format("%s", attribute_string(&set, RDMA_MPATH_A_CAUSE)),
		.links = attribute_number(&set, RDMA_MPATH_A_LINKS),
		.sent = attribute_number(&set, RDMA_MPATH_A_SENT),
		.received = attribute_number(&set, RDMA_MPATH_A_RECEIVED),
		.failovers = attribute_number(&set, RDMA_MPATH_A_FAILOVERS),
	};
	snprintf(path->reason, sizeof(path->reason), "%s",
		 attribute_string(&set, RDMA_MPATH_A_REASON));
	return MNL_CB_OK;
}

struct mpaths mpaths_read(void)
{
	struct mpaths paths = {};
	struct request request;
	struct family family;
	int error;

	if (!family_find(&family, RDMA_MPATH_FAMILY_NAME))
		return paths;
	generic_request(&request, family.id, RDMA_MPATH_CMD_GET, NLM_F_DUMP);
	error = netlink_ask(NETLINK_GENERIC, &request, take_path, &paths);
	if (error)
		die(STATUS_ERROR, "cannot read the table of paths: %s", strerror(-error));
	return paths;
}

const char *mpath_state(const struct mpath *path)
{
	static const char *const names[] = {
		[RDMA_MPATH_STATE_IDLE] = "idle",
		[RDMA_MPATH_STATE_UP] = "up",
		[RDMA_MPATH_STATE_HELD] = "held",
		[RDMA_MPATH_STATE_DOWN] = "down",
	};

	return path->state < ARRAY_SIZE(names) ? names[path->state] : "unknown";
}

static struct text text_bytes(uint64_t bytes)
{
	const char *unit = "KMGTPE";
	double size = bytes / 1024.0;

	if (bytes < 1024)
		return text_format("%" PRIu64, bytes);
	for (; size >= 1024; unit++)
		size /= 1024;
	return text_format("%.1f%c", size, *unit);
}

static int widest_address(const struct mpaths *paths)
{
	size_t width = strlen("ADDRESS");

	for (size_t i = 0; i < paths->count; i++) {
		const union address *ends[] = { &paths->at[i].address, &paths->at[i].source };

		for (size_t end = 0; end < ARRAY_SIZE(ends); end++)
			if (width < strlen(address_host(ends[end]).s))
				width = strlen(address_host(ends[end]).s);
	}
	return width;
}

void mpaths_print(const struct mpaths *paths)
{
	int width = widest_address(paths);

	printf("%-*s  %-*s  %-*s  STATE  LINKS     SENT  RECEIVED  FAILOVERS\n", width, "PEER",
	       width, "ADDRESS", width, "FROM");
	for (const struct mpath *path = paths->at; path < paths->at + paths->count; path++) {
		printf("%-*s  %-*s  %-*s  %-5s  %5u  %7s  %8s  %9" PRIu64 "%s\n", width,
		       address_host(&path->first).s, width, address_host(&path->address).s, width,
		       address_with_port(&path->source).s, mpath_state(path), path->links,
		       text_bytes(path->sent).s, text_bytes(path->received).s, path->failovers,
		       path->trunk ? "  (NFS trunk)" : "");
		if (path->state == RDMA_MPATH_STATE_HELD)
			text_line("  It answers again, and is held down for %s more.",
				  text_duration(path->hold_ms).s);
		else if (*path->cause.s)
			text_line("  %s.", path->cause.s);
	}
}

void mpaths_json(const struct mpaths *paths)
{
	json_array("paths");
	for (const struct mpath *path = paths->at; path < paths->at + paths->count; path++) {
		json_object(NULL);
		json_string("peer", address_host(&path->first).s);
		json_string("address", address_host(&path->address).s);
		json_string("local", address_host(&path->local).s);
		json_string("source", address_host(&path->source).s);
		json_bool("trunk", path->trunk);
		json_string("state", mpath_state(path));
		json_number("hold_ms", path->hold_ms);
		json_string("reason", path->reason);
		json_string("cause", path->cause.s);
		json_number("links", path->links);
		json_number("sent_bytes", path->sent);
		json_number("received_bytes", path->received);
		json_number("failovers", path->failovers);
		json_end();
	}
	json_end();
}
