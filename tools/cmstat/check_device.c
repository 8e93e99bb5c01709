// SPDX-License-Identifier: GPL-2.0-only
/* The steps that look at the local RDMA device: device, GID and QP1. */
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "check.h"
#include "ports.h"

#define PKEY_PARTITION 0x7fff

static bool has_interface(const struct gid_entry *entry, const void *unused)
{
	return *entry->interface.s;
}

static bool is_source_address(const struct gid_entry *entry, const void *data)
{
	const struct path *path = data;
	union address address;

	if (IN6_IS_ADDR_V4MAPPED(&entry->gid))
		address_set(&address, entry->gid.s6_addr + 12, 4);
	else
		address_set(&address, &entry->gid, sizeof(entry->gid));
	return gid_serves(entry, path->interface) &&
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

static bool is_soft(const char *device)
{
	return file_exists(DEVICES "/%s/parent", device) ||
	       strstr(text_from_file(DEVICES "/%s/node_desc", device).s, "Software iWARP");
}

/* sysfs does not give an interface's kind, but its driver's name will do. */
static bool is_in_vrf(const char *interface)
{
	struct ethtool_drvinfo info = { .cmd = ETHTOOL_GDRVINFO };
	struct ifreq request = { .ifr_data = (char *)&info };
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct text master = text_from_file("/sys/class/net/%s/master/ifindex", interface);
	bool found = if_indextoname(atoi(master.s), request.ifr_name) &&
		     !ioctl(fd, SIOCETHTOOL, &request);

	close(fd);
	return found && !strcmp(info.driver, "vrf");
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

	if (!find_gid(&entry, gid_serves, path->interface))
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
	if (is_soft(entry.device) && is_in_vrf(path->interface))
		return failed("Take the interface out of the VRF, or use an adapter.",
			      "%s is in a VRF, and the sockets of the soft device %s are not",
			      path->interface, entry.device);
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

struct finding check_qp1(struct path *path)
{
	int state;

	if (path->transport == TRANSPORT_IWARP)
		return skipped("iWARP has no QP1");
	state = qp1_state(path->device.s, path->device_port);
	if (state < 0)
		return skipped("QP1 of %s is not visible from here", path->device.s);
	if (state != QP_STATE_RTS)
		return failed(QP1_ADVICE,
			      "QP1 on %s is in error (state %d), so no connection can be made",
			      path->device.s, state);
	return passed("QP1 on %s is ready to send", path->device.s);
}
