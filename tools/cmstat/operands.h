/* SPDX-License-Identifier: GPL-2.0-only */
/* What people type: hosts, ports, prefixes, devices and times. */
#ifndef CMSTAT_OPERANDS_H
#define CMSTAT_OPERANDS_H

#include "address.h"

/* What the operands select.  An empty filter matches everything. */
struct filter {
	struct host host;
	unsigned int prefix_bits;	/* how much of each address counts */
	unsigned int port;		/* at either end */
	struct text device;
};

/* These exit with a message if a word cannot be understood. */
struct filter filter_from(const struct options *options);
struct text device_from(const char *word);
uint64_t time_from(const char *word);

bool filter_matches(const struct filter *filter, const union address *local,
		    const union address *peer, const char *device);

#endif
