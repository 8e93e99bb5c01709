/* SPDX-License-Identifier: GPL-2.0-only */
/* Entries for the table, from a command line or a file. */
#ifndef CMPATH_PEERS_H
#define CMPATH_PEERS_H

#include <rdma/rdma_mpath.h>

#include "address.h"

struct peer {
	struct {
		union address address;
		union address local;
	} paths[RDMA_MPATH_MAX_PATHS];
	size_t nr_paths;
	size_t line;
};

/* These return what is wrong, or the empty text. */
struct text peer_address(union address *address, const char *word);
struct text peer_parse(struct peer *peer, char **words, size_t count);

/* Exits, naming the line, unless the whole file is sound.  Returns how many there are. */
size_t peers_read(struct peer **peers, const char *name);

#endif
