// SPDX-License-Identifier: GPL-2.0-only
/*
 * Tells a duplicate from a new message.
 *
 * One of ours names its generation, and its numbers rise on each path, so a
 * tally is exact.  Stock on TCP numbers each path apart, does not say which path
 * a stream is for, and moves a port to another path when it is bound again.  A
 * number alone proves nothing there, so we look for the message itself.
 */
#include <linux/jhash.h>

#include "conn.h"

#define NR_RECENT	2048
#define PRINT_BYTES	256U
/* More empty messages than TCP's largest default window holds. */
#define MAX_UNACKED	262144

struct rds_sighting {
	u32 seq;
	u32 print;
	u32 link;	/* 0 if the entry is unused */
	u16 port;
	bool resent;
};

/* Before a stream is first read.  TCP has acknowledged what it holds, so this cannot fail. */
void rds_history_prepare(struct rds_conn *conn)
{
	struct rds_sighting *recent;

	lockdep_assert_held(&conn->streams_mutex);
	if (conn->history.recent)
		return;
	recent = kvcalloc(NR_RECENT, sizeof(*recent), GFP_KERNEL | __GFP_NOFAIL);
	guard(spinlock_bh)(&conn->rx_lock);
	conn->history.recent = recent;
}

void rds_history_free(struct rds_history *history)
{
	kvfree(history->recent);
	xa_destroy(&history->older);
}

static struct rds_tally *rds_find_tally(struct rds_history *history, u32 generation)
{
	struct rds_tally *tallies = history->tallies, found = { generation };
	unsigned int i = 0;

	if (likely(tallies->generation == generation))
		return tallies;
	while (i < RDS_NR_TALLIES - 1 && tallies[i].generation != generation)
		i++;
	if (tallies[i].generation == generation)
		found = tallies[i];
	memmove(tallies + 1, tallies, i * sizeof(*tallies));
	*tallies = found;
	return tallies;
}

/* @link is from a peer that is new to us.  Returns whether an earlier one had sent anything. */
bool rds_history_restart(struct rds_link *link)
{
	struct rds_history *history = &link->conn->history;

	lockdep_assert_held(&link->conn->rx_lock);
	history->first_link = max(history->first_link, link->number);
	xa_destroy(&history->older);
	if (!link->generation)
		rds_find_tally(history, 0)->next[0] = 0;
	return link->conn->next_rx_seq;
}

/* For each message on a stream whose peer sent no generation with its map. */
bool rds_history_shows_restart(struct rds_link *link, const struct rds_hdr *hdr)
{
	struct rds_history *history = &link->conn->history;
	bool original = !(hdr->flags & RDS_HDR_RESENT);
	u32 known = history->probe_generation;

	lockdep_assert_held(&link->conn->rx_lock);
	/* A path's first message: the peer may be new, and then what is long ago misleads. */
	if (original && hdr->seq == 1)
		xa_destroy(&history->older);
	if (!rds_hdr_is_probe(hdr) && !rds_hdr_answers_probe(hdr))
		return false;
	if (hdr->generation) {
		history->probe_generation = hdr->generation;
		return known && known != hdr->generation;
	}
	/* Stock probes only until it has heard of our paths, which it never forgets. */
	return original && rds_hdr_is_probe(hdr) && link->conn->probed;
}

/*
 * Stock marks its copies, so an old number without the mark is from after a restart.
 * No link outlives a restart, so that holds only for a link's first new message.
 */
static bool rds_admit_by_tally(struct rds_link *link, const struct rds_hdr *hdr)
{
	struct rds_tally *tally = rds_find_tally(&link->conn->history, link->generation);
	u64 *next = &tally->next[link->peer_paths > 1 ? hdr->sport % link->peer_paths : 0];

	if (hdr->seq < *next && (link->is_hawser || link->caught_up || hdr->flags & RDS_HDR_RESENT))
		return false;
	link->caught_up = true;
	*next = hdr->seq + 1;
	return true;
}

/* An entry holds 31 bits everywhere, so these are serial numbers. */
static bool rds_history_is_older(struct rds_history *history, const struct rds_sighting *new)
{
	void *entry = xa_load(&history->older, new->port);

	return entry && ((xa_to_value(entry) - new->seq) & INT_MAX) < MAX_UNACKED;
}

static bool rds_history_is_valid(const struct rds_history *history, const struct rds_sighting *old)
{
	return old->link && old->link >= history->first_link;
}

/*
 * A copy follows its original, unless that was slow to come on an older link.
 * Copies come first on a link, and only there can one be too old for the ring.
 */
static bool rds_was_seen(struct rds_history *history, const struct rds_sighting *new,
			 bool caught_up)
{
	bool beyond_ring = new->resent && !caught_up;

	if (!new->resent && !history->nr_resent)
		return false;
	for (u32 age = 1; age <= NR_RECENT; age++) {
		struct rds_sighting *old = &history->recent[(history->head - age) % NR_RECENT];

		if (old->port != new->port || !rds_history_is_valid(history, old))
			continue;
		if (old->seq == new->seq && old->print == new->print &&
		    (new->resent || (old->resent && old->link > new->link)))
			return true;
		if ((s32)(old->seq - new->seq) <= 0)
			beyond_ring = false;
	}
	return beyond_ring && rds_history_is_older(history, new);
}

static void rds_history_remember(struct rds_history *history, const struct rds_sighting *new)
{
	struct rds_sighting *old = &history->recent[history->head++ % NR_RECENT];

	if (rds_history_is_valid(history, old))
		xa_store(&history->older, old->port, xa_mk_value(old->seq & INT_MAX),
			 GFP_ATOMIC | __GFP_NOWARN);
	history->nr_resent += new->resent - old->resent;
	*old = *new;
}

static bool rds_admit_by_sight(struct rds_link *link, struct rds_msg *msg)
{
	struct rds_history *history = &link->conn->history;
	const struct rds_hdr *hdr = &msg->hdr;
	const struct rds_sighting new = {
		.seq = hdr->seq,
		.print = jhash(rds_msg_at(msg, 0), min(hdr->len, PRINT_BYTES),
			       hdr->len << 11 ^ hdr->dport),
		.link = link->number,
		.port = hdr->sport,
		.resent = hdr->flags & RDS_HDR_RESENT,
	};

	if (rds_was_seen(history, &new, link->caught_up))
		return false;
	link->caught_up = true;
	rds_history_remember(history, &new);
	return true;
}

/* Returns whether @msg is new, and if so records it. */
bool rds_history_admit(struct rds_link *link, struct rds_msg *msg)
{
	lockdep_assert_held(&link->conn->rx_lock);
	if (link->conn->trans->stream && !link->is_hawser)
		return rds_admit_by_sight(link, msg);
	return rds_admit_by_tally(link, &msg->hdr);
}
