/* SPDX-License-Identifier: GPL-2.0-only */
/* This host's RDMA ports, as sysfs and ib_core show them. */
#ifndef CMSTAT_PORTS_H
#define CMSTAT_PORTS_H

#include "address.h"

#define DEVICES "/sys/class/infiniband"
#define QP_STATE_RTS 3
#define QP1_ADVICE "Reset the device or reload its driver; see dmesg for the cause."
#define SUBNET_MANAGER_ADVICE "Start opensm on one host of the subnet, or the switch's own manager."

/* One used entry of a port's GID table. */
struct gid_entry {
	char device[64];
	unsigned int port;
	struct in6_addr gid;
	struct text interface;		/* empty on InfiniBand */
};

typedef bool (*gid_test)(const struct gid_entry *entry, const void *data);

bool find_gid(struct gid_entry *entry, gid_test test, const void *data);
bool gid_serves(const struct gid_entry *entry, const void *interface);

/* The RDMA device that has this name, or serves the interface that has; else empty. */
struct text device_named(const char *name);

/* An enum ib_qp_state, or -1 if there is none to be seen. */
int qp1_state(const char *device, unsigned int port);

struct port {
	char device[64];
	unsigned int number;
	struct text fault;		/* empty if it can make connections */
	const char *advice;
};

/* Returns how many there are; free *@ports. */
size_t ports_survey(struct port **ports);

#endif
