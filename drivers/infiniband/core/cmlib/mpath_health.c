// SPDX-License-Identifier: GPL-2.0-only
/*
 * Whether each path works.  A path goes down when this host cannot send on it, when
 * it is silent, or when a link on it fails.  It comes up once it has been in order for
 * its hold time, which doubles while it flaps.
 */
#include <linux/netdevice.h>
#include <linux/sched/mm.h>
#include <rdma/cm_neigh.h>

#include "mpath.h"

#define MPATH_FIRST_HOLD	HZ
#define MPATH_MAX_FLAPS		7	/* a hold of 64 s */
#define MPATH_MAX_TRIAL_SHIFT	3	/* 8 s, so that a path that is back is soon tried */
#define MPATH_CALM		(60 * HZ)
/* After a stall of the peer, one path is heard again a moment before the others. */
#define MPATH_LAG_TICKS		4
/* Long enough for a link's successor to find the paths' health known. */
#define MPATH_LINGER		(30 * HZ)
#define MPATH_TICKS_PER_KICK	8

static const struct rdma_layer mpath_layer = { .name = "multipath" };
static struct workqueue_struct *mpath_wq;

/* With RDMA_REASON_NONE, that @path has recovered. */
static void mpath_report(const struct mpath_path *path, enum rdma_reason reason)
{
	struct sockaddr_in6 local, peer;
	struct rdma_flight flight = {
		.layer = &mpath_layer,
		.net = path->peer->net,
		.local = rdma_mpath_sockaddr(&local, mpath_source(path), 0),
		.peer = rdma_mpath_sockaddr(&peer, &path->ends.peer, 0),
		.routed = true,
	};

	if (reason)
		rdma_flight_report(&flight, reason, 0, "The path is down");
	else
		rdma_flight_recover(&flight);
}

static void mpath_kick_links(struct mpath_peer *peer, bool attempts_only)
{
	struct rdma_mpath_link *link;

	mpath_for_each_path(path, peer)
		list_for_each_entry(link, &path->links, node)
			if (!attempts_only || !link->up)
				link->kick(link);
}

static unsigned long mpath_hold(const struct mpath_path *path)
{
	return MPATH_FIRST_HOLD << max(path->flaps - 1, min_t(int, path->trials,
							      MPATH_MAX_TRIAL_SHIFT));
}

/* Jiffies until @path, if all stays well, may be picked again. */
unsigned long mpath_hold_left(const struct mpath_path *path)
{
	return mpath_hold(path) - min(jiffies - path->good_since, mpath_hold(path));
}

static void mpath_count_flap(struct mpath_path *path)
{
	if (path->up && jiffies - path->good_since > mpath_hold(path) + MPATH_CALM)
		path->flaps = 0;
	path->flaps = min(path->flaps + 1, MPATH_MAX_FLAPS);
}

static void mpath_take_down(struct mpath_path *path, enum rdma_reason reason)
{
	path->up = false;
	path->reason = reason;
	path->failed_at = jiffies;
	path->good_since = jiffies;
	path->peer->unsettled = true;
}

/* A link has failed on @path, or with @trial an attempt.  Its owner reports that. */
void mpath_fail(struct mpath_path *path, enum rdma_reason reason, bool trial)
{
	lockdep_assert_held(&mpath_lock);

	if (trial && path->up)
		path->trials = min(path->trials + 1, U8_MAX);
	else if (path->up)
		mpath_count_flap(path);
	mpath_take_down(path, path->up || reason == RDMA_REASON_PATH_WRONG_PEER ? reason :
										  path->reason);
}

void mpath_heard(struct mpath_path *path)
{
	lockdep_assert_held(&mpath_lock);

	path->answered = true;
	path->silence = 0;
	path->lag = 0;
}

static enum rdma_reason mpath_trouble(const struct mpath_path *path)
{
	if (path->obstacle)
		return path->obstacle;
	return path->peer->pings_work && path->silence >= MPATH_SILENT_TICKS ?
	       RDMA_REASON_PATH_SILENT : RDMA_REASON_NONE;
}

/* Whether the fault is this path's own, and not the whole peer's. */
bool mpath_is_dead(const struct mpath_path *path)
{
	return path->obstacle || (mpath_trouble(path) && path->lag >= MPATH_LAG_TICKS);
}

/* Start pinging @peer, if need be.  What was known of it may be long out of date. */
void mpath_watch(struct mpath_peer *peer)
{
	lockdep_assert_held(&mpath_lock);

	peer->used_at = jiffies;
	if (peer->watched)
		return;
	peer->watched = true;
	mpath_for_each_path(path, peer) {
		path->up = true;
		path->obstacle = RDMA_REASON_NONE;
		path->answered = false;
		path->silence = 0;
		path->lag = 0;
		path->good_since = jiffies;
		mpath_report(path, RDMA_REASON_NONE);
	}
	queue_delayed_work(mpath_wq, &mpath_net(peer->net)->monitor, 0);
}

/* The carrier is read, not awaited, since its events can be a second late. */
static enum rdma_reason mpath_check_source(struct net *net, const struct in6_addr *source,
					   int *ifindex)
{
	struct sockaddr_in6 local;
	struct net_device *ndev;

	if (!rdma_mpath_sockaddr(&local, source, 0))
		return RDMA_REASON_NONE;
	guard(rcu)();
	ndev = rdma_address_interface(net, (struct sockaddr *)&local);
	if (!ndev)
		return RDMA_REASON_ADDRESS_GONE;
	*ifindex = ndev->ifindex;
	return netif_running(ndev) && netif_carrier_ok(ndev) ? RDMA_REASON_NONE :
							       RDMA_REASON_INTERFACE_DOWN;
}

/* What on this host is wrong with @path now, which the monitor may not have seen yet. */
enum rdma_reason mpath_obstacle(const struct mpath_path *path)
{
	int ifindex;

	lockdep_assert_held(&mpath_lock);

	return path->obstacle ?: mpath_check_source(path->peer->net, mpath_source(path), &ifindex);
}

static void mpath_listen_to_links(struct mpath_path *path)
{
	struct rdma_mpath_link *link;

	list_for_each_entry(link, &path->links, node) {
		u64 received = atomic64_read(&link->received);

		if (received != link->seen)
			mpath_heard(path);
		link->seen = received;
		path->peer->used_at = jiffies;
	}
}

static void mpath_count_silence(struct mpath_path *path)
{
	path->silence = min(path->silence + 1, U8_MAX);
	mpath_for_each_path(other, path->peer) {
		if (other != path && mpath_answers(other)) {
			path->lag = min(path->lag + 1, U8_MAX);
			return;
		}
	}
	path->lag = 0;
}

static void mpath_judge(struct mpath_path *path, enum rdma_reason obstacle)
{
	bool was_in_trouble = mpath_trouble(path), was_dead = mpath_is_dead(path);
	enum rdma_reason trouble;

	path->obstacle = obstacle;
	mpath_count_silence(path);
	mpath_listen_to_links(path);
	trouble = mpath_trouble(path);

	if (trouble && (path->up || !was_in_trouble)) {
		/* One of its links may have felt this failure first. */
		if (path->up || jiffies - path->failed_at > MPATH_SILENT_TICKS * MPATH_TICK)
			mpath_count_flap(path);
		mpath_take_down(path, trouble);
		mpath_report(path, trouble);
	} else if (trouble) {
		path->good_since = jiffies;
	} else if (!path->up && !mpath_hold_left(path) &&
		   (mpath_answers(path) || !path->peer->pings_work)) {
		path->up = true;
		path->peer->unsettled = true;
		mpath_report(path, RDMA_REASON_NONE);
	}
	if (mpath_is_dead(path) && (!was_dead || path->obstacle))
		mpath_kick_links(path->peer, false);
}

static void mpath_tick_path(struct mpath_net *table, struct mpath_path *path)
{
	struct rdma_mpath_ends ends = { .peer = path->ends.peer };
	bool pings = (table->ticks + path->peer->id) % MPATH_TICKS_PER_PING;
	enum rdma_reason obstacle;
	int ifindex = 0;

	scoped_guard(spinlock_bh, &mpath_lock)
		ends.local = *mpath_source(path);
	obstacle = mpath_check_source(table->net, &ends.local, &ifindex);
	if (!obstacle && !pings && path->obstacle == RDMA_REASON_NO_ROUTE)
		obstacle = RDMA_REASON_NO_ROUTE;
	if (!obstacle && pings && mpath_ping(table, &ends, ifindex, path->cookie) == -ENETUNREACH)
		obstacle = RDMA_REASON_NO_ROUTE;

	guard(spinlock_bh)(&mpath_lock);
	mpath_judge(path, obstacle);
	/* Once its links have gone, the route may choose another. */
	if (obstacle == RDMA_REASON_ADDRESS_GONE && list_empty(&path->links))
		path->learnt = (struct in6_addr){};
}

/* Returns whether @peer is still watched.  A trunk that is not has been freed. */
static bool mpath_tick_peer(struct mpath_net *table, struct mpath_peer *peer)
{
	lockdep_assert_held(&mpath_lock);

	if (jiffies - peer->used_at > MPATH_LINGER) {
		peer->watched = false;
		if (peer->trunk)
			mpath_peer_remove(peer);
		return false;
	}
	if (peer->unsettled && !(table->ticks % MPATH_TICKS_PER_KICK)) {
		peer->unsettled = false;
		mpath_kick_links(peer, false);
	} else {
		mpath_kick_links(peer, true);
	}
	return true;
}

void mpath_monitor(struct work_struct *work)
{
	struct mpath_net *table = container_of(work, struct mpath_net, monitor.work);
	unsigned int flags = memalloc_noio_save();
	struct mpath_peer *peer, *next;
	bool again = false;

	mutex_lock(&mpath_mutex);
	spin_lock_bh(&mpath_lock);
	table->ticks++;
	list_for_each_entry_safe(peer, next, &table->peers, node) {
		if (!peer->watched)
			continue;
		spin_unlock_bh(&mpath_lock);
		mpath_for_each_path(path, peer)
			mpath_tick_path(table, path);
		cond_resched();
		spin_lock_bh(&mpath_lock);
		again |= mpath_tick_peer(table, peer);
	}
	spin_unlock_bh(&mpath_lock);
	mutex_unlock(&mpath_mutex);

	if (again)
		queue_delayed_work(mpath_wq, &table->monitor, MPATH_TICK);
	else
		mpath_ping_stop(table);
	memalloc_noio_restore(flags);
}

/* Writeback may be waiting for a failover. */
int __init mpath_health_init(void)
{
	mpath_wq = alloc_workqueue("rdma_mpath", WQ_UNBOUND | WQ_HIGHPRI | WQ_MEM_RECLAIM, 0);
	return mpath_wq ? 0 : -ENOMEM;
}

void mpath_health_exit(void)
{
	destroy_workqueue(mpath_wq);
}
