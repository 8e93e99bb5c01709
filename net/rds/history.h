/* SPDX-License-Identifier: GPL-2.0-only */
/* What a connection has received.  All of it is under rds_conn.rx_lock. */
#ifndef _RDS_HISTORY_H
#define _RDS_HISTORY_H

#include <linux/xarray.h>

#include "transport.h"

/* An address can move between hosts, and come back to one that still has messages. */
#define RDS_NR_TALLIES 4

/* For one generation of the peer: one past the last number on each of its paths. */
struct rds_tally {
	u32 generation;
	u64 next[RDS_MAX_PATHS];
};

/**
 * struct rds_history - what tells a duplicate from a new message
 * @tallies: the most recently used first
 * @recent: a ring of the last messages on streams whose peer is not one of ours
 * @head: its oldest entry
 * @nr_resent: its entries that came as resent copies
 * @older: by source port, the last number that left @recent
 * @first_link: entries from links before this one are from before a restart
 * @probe_generation: what a stock peer's probe last said; Linux 6.12 says nothing
 */
struct rds_history {
	struct rds_tally tallies[RDS_NR_TALLIES];
	struct rds_sighting *recent;
	u32 head;
	u32 nr_resent;
	struct xarray older;
	u32 first_link;
	u32 probe_generation;
};

void rds_history_prepare(struct rds_conn *conn);
void rds_history_free(struct rds_history *history);
bool rds_history_restart(struct rds_link *link);
bool rds_history_shows_restart(struct rds_link *link, const struct rds_hdr *hdr);
bool rds_history_admit(struct rds_link *link, struct rds_msg *msg);

#endif /* _RDS_HISTORY_H */
