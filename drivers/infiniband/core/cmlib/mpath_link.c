// SPDX-License-Identifier: GPL-2.0-only
/* Which path a link takes, and when it should give way to one on another. */
#include <linux/export.h>

#include "mpath.h"
#include "reason.h"

/* How long an attempt may wait while another path is up.  It doubles, for a slow peer. */
#define MPATH_PATIENCE		(3 * HZ)
#define MPATH_MAX_PATIENCE_SHIFT 5

/* Better is higher, and an earlier member counts for more. */
struct mpath_merit {
	int needed;
	int health;
	int cohort;
	int known;
	int load;
	int home;
};

enum { MPATH_BLOCKED, MPATH_DOUBTFUL, MPATH_ANSWERING, MPATH_UP };

static int mpath_health(const struct mpath_path *path)
{
	if (path->up)
		return MPATH_UP;
	if (mpath_answers(path) && path->reason != RDMA_REASON_PATH_WRONG_PEER)
		return MPATH_ANSWERING;
	return path->obstacle ? MPATH_BLOCKED : MPATH_DOUBTFUL;
}

static bool mpath_has_other(struct mpath_path *path, int health)
{
	mpath_for_each_path(other, path->peer)
		if (other != path && mpath_health(other) >= health)
			return true;
	return false;
}

static bool mpath_has_source(const struct mpath_path *path, const struct rdma_mpath_ends *ends)
{
	if (ipv6_addr_any(mpath_source(path)))
		return ipv6_addr_equal(&path->ends.peer, &ends->peer);
	return ipv6_addr_equal(mpath_source(path), &ends->local);
}

/* What answers at the address that the owner named is the peer, by definition. */
static u64 mpath_true_identity(struct mpath_peer *peer, const struct rdma_mpath_wish *wish)
{
	mpath_for_each_path(path, peer)
		if (path->identity && ipv6_addr_equal(&path->ends.peer, &wish->home))
			return path->identity;
	return 0;
}

static bool mpath_is_stranger(struct rdma_mpath_link *link, const struct rdma_mpath_wish *wish)
{
	u64 truth = mpath_true_identity(link->path->peer, wish);

	return link->identity && truth && link->identity != truth &&
	       !ipv6_addr_equal(&link->ends.peer, &wish->home);
}

static struct mpath_merit mpath_merit(struct mpath_path *path, const struct rdma_mpath_wish *wish,
				      const struct rdma_mpath_link *asker)
{
	struct mpath_merit merit = {
		.health = mpath_health(path),
		.home = ipv6_addr_equal(&path->ends.peer, &wish->home),
	};
	struct rdma_mpath_link *link;

	merit.needed = !ipv6_addr_any(&wish->needed.peer) && merit.health >= MPATH_ANSWERING &&
		       mpath_has_source(path, &wish->needed);
	if (!wish->cohort)
		return merit;
	merit.known = merit.home && !path->identity;
	list_for_each_entry(link, &path->links, node) {
		if (link == asker || READ_ONCE(link->moving))
			continue;
		merit.load--;
		merit.cohort -= link->cohort == wish->cohort;
	}
	return merit;
}

static int mpath_compare(const struct mpath_merit *a, const struct mpath_merit *b)
{
	return a->needed - b->needed ?: a->health - b->health ?: a->cohort - b->cohort ?:
	       a->known - b->known ?: a->load - b->load ?: a->home - b->home;
}

/* If none is up, they take turns. */
static struct mpath_path *mpath_best(struct mpath_peer *peer, const struct rdma_mpath_wish *wish,
				     const struct rdma_mpath_link *asker)
{
	struct mpath_path *best = peer->paths;
	struct mpath_merit top = mpath_merit(best, wish, asker);

	mpath_for_each_path(path, peer) {
		struct mpath_merit merit = mpath_merit(path, wish, asker);
		bool by_turn = !path->up && merit.needed == top.needed &&
			       merit.health == top.health;

		if (by_turn ? time_before(path->failed_at, best->failed_at) :
			      mpath_compare(&merit, &top) > 0) {
			best = path;
			top = merit;
		}
	}
	return best;
}

static void mpath_attach(struct rdma_mpath_link *link, struct mpath_path *path,
			 const struct rdma_mpath_wish *wish)
{
	lockdep_assert_held(&mpath_lock);

	link->cohort = wish->cohort;
	list_add_tail(&link->node, &path->links);
	WRITE_ONCE(link->path, path);
	path->peer->unsettled = true;
}

void mpath_detach(struct rdma_mpath_link *link)
{
	struct mpath_path *path = link->path;

	lockdep_assert_held(&mpath_lock);

	path->sent += atomic64_xchg(&link->sent, 0);
	path->received += atomic64_xchg(&link->received, 0);
	path->peer->unsettled = true;
	link->seen = 0;
	list_del(&link->node);
	/* Pairs with rdma_mpath_leave(), after which the link may be freed. */
	smp_store_release(&link->path, NULL);
}

static bool mpath_may_apply(const struct rdma_mpath_link *link, const struct rdma_mpath_wish *wish)
{
	return rdma_mpath_has_path(link) || wish->nr_trunk ||
	       READ_ONCE(mpath_net(wish->net)->nr_peers);
}

/**
 * rdma_mpath_pick() - choose the ends of a new link
 * @link: gets them; with no entry, the home address and no source
 * @wish: what it is for
 *
 * Return: whether the peer has an entry.  Either way, call rdma_mpath_leave() later.
 */
bool rdma_mpath_pick(struct rdma_mpath_link *link, const struct rdma_mpath_wish *wish)
{
	struct mpath_peer *peer;

	link->born = jiffies;
	link->ends = (struct rdma_mpath_ends){ .peer = wish->home };
	if (!mpath_may_apply(link, wish))
		return false;

	guard(spinlock_bh)(&mpath_lock);
	peer = mpath_find(wish);
	if (!peer)
		return false;
	mpath_watch(peer);
	mpath_attach(link, mpath_best(peer, wish, link), wish);
	link->ends = link->path->ends;
	return true;
}
EXPORT_SYMBOL_GPL(rdma_mpath_pick);

static struct mpath_path *mpath_match(struct mpath_peer *peer, const struct rdma_mpath_ends *ends)
{
	struct mpath_path *loose = NULL;

	mpath_for_each_path(path, peer) {
		if (!ipv6_addr_equal(&path->ends.peer, &ends->peer))
			continue;
		if (ipv6_addr_equal(&path->ends.local, &ends->local))
			return path;
		if (ipv6_addr_any(&path->ends.local))
			loose = path;
	}
	return loose;
}

static void mpath_learn(struct rdma_mpath_link *link)
{
	link->path->learnt = link->ends.local;
	link->path->identity = link->identity ?: link->path->identity;
}

/* Puts @link on its path in the entry that now serves it, and returns that entry. */
static struct mpath_peer *mpath_settle(struct rdma_mpath_link *link,
				       const struct rdma_mpath_wish *wish)
{
	struct mpath_peer *peer = mpath_find(wish);
	struct mpath_path *path;

	if (link->path && link->path->peer != peer)
		mpath_detach(link);
	if (!peer)
		return NULL;
	mpath_watch(peer);
	path = link->path ? NULL : mpath_match(peer, &link->ends);
	if (path)
		mpath_attach(link, path, wish);
	if (path && link->up)
		mpath_learn(link);
	link->cohort = wish->cohort;
	return peer;
}

/**
 * rdma_mpath_arrive() - note that a link is up
 * @link: was picked, or has had the peer in its ends filled in
 * @wish: what it is for
 * @local: its source
 * @identity: what the peer says that it is, or 0 if the protocol cannot tell
 *
 * Return: false if this is another host than the one at the home address.  Nothing
 * may then be sent on the link.
 */
bool rdma_mpath_arrive(struct rdma_mpath_link *link, const struct rdma_mpath_wish *wish,
		       const struct sockaddr *local, u64 identity)
{
	link->ends.local = rdma_mpath_address(local);
	link->identity = identity;
	link->born = jiffies;
	if (!mpath_may_apply(link, wish)) {
		link->up = true;
		return true;
	}

	guard(spinlock_bh)(&mpath_lock);
	mpath_settle(link, wish);
	if (link->path && mpath_is_stranger(link, wish))
		return false;
	link->up = true;
	if (link->path) {
		mpath_learn(link);
		mpath_heard(link->path);
		link->path->trials = 0;
		link->path->peer->unsettled = true;
	}
	return true;
}
EXPORT_SYMBOL_GPL(rdma_mpath_arrive);

static enum rdma_reason mpath_cause_to_leave(struct rdma_mpath_link *link,
					     const struct rdma_mpath_wish *wish)
{
	struct mpath_path *path = link->path;
	unsigned long patience = MPATH_PATIENCE << min(path->trials, MPATH_MAX_PATIENCE_SHIFT);

	if (link->up && mpath_is_stranger(link, wish)) {
		mpath_fail(path, RDMA_REASON_PATH_WRONG_PEER, true);
		return RDMA_REASON_PATH_WRONG_PEER;
	}
	if (mpath_is_dead(path) && mpath_has_other(path, MPATH_ANSWERING))
		return path->obstacle ?: RDMA_REASON_PATH_SILENT;
	if (!link->up && jiffies - link->born > patience && mpath_has_other(path, MPATH_UP))
		return RDMA_REASON_PEER_SILENT;
	return RDMA_REASON_NONE;
}

static bool mpath_is_better(struct mpath_path *best, struct rdma_mpath_link *link,
			    const struct rdma_mpath_wish *wish)
{
	struct mpath_merit there = mpath_merit(best, wish, link), here;

	if (!best->up && !there.needed)
		return false;
	if (!link->path)
		return true;
	here = mpath_merit(link->path, wish, link);
	/* For a link that keeps to the first path, any earlier one is better. */
	return (mpath_compare(&there, &here) ?: !wish->cohort && best < link->path) > 0;
}

/**
 * rdma_mpath_advise() - say what a link or an attempt should do
 * @link: was picked, or has arrived
 * @wish: what it is for
 * @view: filled in as far as the advice needs
 *
 * Call this after a kick, and after the table or @wish has changed.  A link that does
 * not follow the advice is kicked again in a second.
 *
 * Return: the advice.  An attempt is never told to move.
 */
enum rdma_mpath_advice rdma_mpath_advise(struct rdma_mpath_link *link,
					 const struct rdma_mpath_wish *wish,
					 struct rdma_mpath_view *view)
{
	bool at_home = ipv6_addr_equal(&link->ends.peer, &wish->home);
	enum rdma_reason cause = RDMA_REASON_NONE;
	struct mpath_peer *peer;
	struct mpath_path *best;

	*view = (struct rdma_mpath_view){ .target.peer = wish->home };
	if (at_home && !mpath_may_apply(link, wish))
		return RDMA_MPATH_STAY;

	guard(spinlock_bh)(&mpath_lock);
	peer = mpath_settle(link, wish);
	if (link->path)
		cause = mpath_cause_to_leave(link, wish);
	else if (!link->up && (peer || !at_home))
		cause = RDMA_REASON_PATH_CHANGED;
	if (cause) {
		view->cause = flight_reason(cause)->cause;
		return RDMA_MPATH_LEAVE;
	}
	if (!link->up)
		return RDMA_MPATH_STAY;
	if (!peer)
		return at_home ? RDMA_MPATH_STAY : RDMA_MPATH_MOVE;

	best = mpath_best(peer, wish, link);
	if (!mpath_is_better(best, link, wish)) {
		/* Only a link on a path is kicked, and a dead one may yet get a way out. */
		peer->unsettled |= link->path && !link->path->up;
		return RDMA_MPATH_STAY;
	}
	peer->unsettled = true;
	view->target = (struct rdma_mpath_ends){ *mpath_source(best), best->ends.peer };
	view->doubt = best->trials;
	view->doubt_age = jiffies - best->failed_at;
	return RDMA_MPATH_MOVE;
}
EXPORT_SYMBOL_GPL(rdma_mpath_advise);

/* What the end of @link says is wrong with its path, if anything. */
static enum rdma_reason mpath_blame(const struct rdma_mpath_link *link, enum rdma_reason reason,
				    enum rdma_side side)
{
	if (!reason || reason == RDMA_REASON_NO_MEMORY)
		return RDMA_REASON_NONE;
	if (reason == RDMA_REASON_PATH_FAILOVER)
		return RDMA_REASON_PATH_SILENT;
	if (!link->up || side == RDMA_SIDE_HOST || side == RDMA_SIDE_PATH)
		return reason;
	/* A port that fails may only flush the link's work. */
	return side == RDMA_SIDE_UNKNOWN ? mpath_obstacle(link->path) : RDMA_REASON_NONE;
}

/**
 * rdma_mpath_leave() - take a link off its path; there are no kicks after this
 * @link: in any state
 * @reason: why it has ended; RDMA_REASON_NONE if that says nothing of the path
 * @side: which part failed, if that is known
 *
 * Any failure of an attempt counts against its path.  That of a link that was up does
 * unless the peer ended it, or it is not known who did and this host can use the path.
 *
 * Return: whether it failed, and another path is up.
 */
bool rdma_mpath_leave(struct rdma_mpath_link *link, enum rdma_reason reason, enum rdma_side side)
{
	struct mpath_path *path;

	/* Pairs with mpath_detach(). */
	if (!smp_load_acquire(&link->path))
		return false;
	guard(spinlock_bh)(&mpath_lock);
	path = link->path;
	if (!path)
		return false;
	reason = mpath_blame(link, reason, side);
	if (reason)
		mpath_fail(path, reason, !link->up);
	/* An idle link may have moved off a path that is down, with no failure of its own. */
	path->failovers += link->up && !path->up && mpath_has_other(path, MPATH_ANSWERING);
	mpath_detach(link);
	return reason && mpath_has_other(path, MPATH_UP);
}
EXPORT_SYMBOL_GPL(rdma_mpath_leave);

/**
 * rdma_mpath_report_move() - tell the flight recorder of a move that lost nothing
 * @flight: the link that gives way
 * @to: the better path
 */
void rdma_mpath_report_move(const struct rdma_flight *flight, const struct rdma_mpath_ends *to)
{
	struct rdma_flight moved = *flight;
	struct sockaddr_in6 peer;

	moved.recovered = true;
	rdma_flight_report(&moved, RDMA_REASON_PATH_CHANGED, 0, "It now goes to %pISc",
			   rdma_mpath_sockaddr(&peer, &to->peer, 0));
}
EXPORT_SYMBOL_GPL(rdma_mpath_report_move);
