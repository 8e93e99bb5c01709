/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads and shows the kernel's table of paths. */
#ifndef CMSTAT_MPATH_H
#define CMSTAT_MPATH_H

#include <rdma/rdma_mpath.h>

#include "address.h"

struct mpath {
	union address first;		/* names the peer */
	union address address;
	union address local;		/* as it was set */
	union address source;		/* as it is used */
	bool trunk;
	enum rdma_mpath_state state;
	uint32_t hold_ms;
	char reason[32];
	struct text cause;
	uint32_t links;
	uint64_t sent;
	uint64_t received;
	uint64_t failovers;
};

struct mpaths {
	struct mpath *at;
	size_t count;
};

/* Empty if the kernel has no table.  Free its array. */
struct mpaths mpaths_read(void);
const char *mpath_state(const struct mpath *path);
void mpaths_print(const struct mpaths *paths);
/* As the member "paths" of the object that is open. */
void mpaths_json(const struct mpaths *paths);

#endif
