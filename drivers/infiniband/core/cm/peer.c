// SPDX-License-Identifier: GPL-2.0-only
/*
 * The cache of peers, and the pacing of requests to each.  A request takes a
 * credit to leave and returns it when its wait ends, so requests go out as fast
 * as the peer answers them.  None waits longer than CM_MAX_PACED_MS.
 */
#include "id.h"

#include <linux/jhash.h>

static void cm_peer_free(struct kref *ref)
{
	kfree(container_of(ref, struct cm_peer, ref));
}

void cm_peer_put(struct cm_peer *peer)
{
	kref_put(&peer->ref, cm_peer_free);
}

static void cm_peer_forget(struct cm_device *dev, struct cm_peer *peer)
{
	lockdep_assert_held(&dev->lock);

	hash_del(&peer->hash_node);
	list_del(&peer->lru_node);
	dev->nr_peers--;
	cm_peer_put(peer);
}

void cm_peers_forget(struct cm_device *dev)
{
	struct cm_peer *peer, *next;

	guard(spinlock_irq)(&dev->lock);
	list_for_each_entry_safe(peer, next, &dev->peer_lru, lru_node)
		cm_peer_forget(dev, peer);
}

/* Looks at two for each one added, so the unused ones cannot pile up. */
static void cm_peers_trim(struct cm_device *dev)
{
	struct cm_peer *oldest;
	int i;

	for (i = 0; i < 2 && dev->nr_peers > CM_IDLE_PEERS; i++) {
		oldest = list_last_entry(&dev->peer_lru, struct cm_peer, lru_node);
		if (kref_read(&oldest->ref) == 1)
			cm_peer_forget(dev, oldest);
		else
			list_move(&oldest->lru_node, &dev->peer_lru);
	}
}

/* Takes a credit for the id at the head of a lane that has one. */
static struct cm_id *cm_pacer_next(struct cm_peer *peer)
{
	struct cm_pacer *pacer;
	struct cm_id *id;

	guard(spinlock_irqsave)(&peer->lock);
	for (pacer = peer->lanes; pacer < peer->lanes + CM_NR_LANES; pacer++) {
		id = list_first_entry_or_null(&pacer->queue, struct cm_id, wait.turn);
		if (!id || !pacer->credits)
			continue;
		pacer->credits--;
		pacer->starts++;
		list_del_init(&id->wait.turn);
		id->wait.has_credit = true;
		kref_get(&id->ref);
		return id;
	}
	return NULL;
}

/* Send the first copy of each request whose turn has come.  Any context, no id locked. */
void cm_pacer_run(struct cm_peer *peer)
{
	struct cm_id *id;

	while ((id = cm_pacer_next(peer))) {
		scoped_guard(spinlock_irqsave, &id->lock)
			if (cm_traits[id->state].timer == CM_TIMER_RETRY && !id->wait.sends)
				cm_step(id, &(struct cm_step){ CM_IN_RETRY });
		cm_id_put(id);
	}
}

static void cm_pacer_arm(struct cm_peer *peer)
{
	lockdep_assert_held(&peer->lock);

	/* The tick takes the lock before it drops its reference. */
	if (queue_delayed_work(cm_timer_wq, &peer->tick, msecs_to_jiffies(CM_STALL_MS)))
		kref_get(&peer->ref);
}

/* So that no tick is left when the last id has gone, and the module may unload. */
static void cm_pacer_disarm(struct cm_peer *peer)
{
	lockdep_assert_held(&peer->lock);

	if (delayed_work_pending(&peer->tick) && list_empty(&peer->lanes[CM_LANE_OPEN].queue) &&
	    list_empty(&peer->lanes[CM_LANE_CLOSE].queue) && cancel_delayed_work(&peer->tick))
		cm_peer_put(peer);
}

static void cm_pacer_tick(struct work_struct *work)
{
	struct cm_peer *peer = container_of(work, struct cm_peer, tick.work);
	struct cm_pacer *pacer;

	scoped_guard(spinlock_irqsave, &peer->lock) {
		for (pacer = peer->lanes; pacer < peer->lanes + CM_NR_LANES; pacer++) {
			if (!list_empty(&pacer->queue)) {
				if (pacer->starts < CM_STALL_STARTS)
					pacer->credits = CM_WINDOW;
				cm_pacer_arm(peer);
			}
			pacer->starts = 0;
		}
	}
	cm_pacer_run(peer);
	cm_peer_put(peer);
}

/* True if @id's request may leave now; otherwise cm_pacer_run() will send it. */
bool cm_pacer_admit(struct cm_id *id, enum cm_lane lane)
{
	struct cm_pacer *pacer = &id->peer->lanes[lane];

	lockdep_assert_held(&id->lock);

	guard(spinlock)(&id->peer->lock);
	id->wait.lane = lane;
	id->wait.has_credit = pacer->credits && list_empty(&pacer->queue);
	if (id->wait.has_credit) {
		pacer->credits--;
	} else {
		list_add_tail(&id->wait.turn, &pacer->queue);
		cm_pacer_arm(id->peer);
	}
	return id->wait.has_credit;
}

/* @id's wait has ended.  True if another request can now leave. */
bool cm_pacer_leave(struct cm_id *id)
{
	struct cm_pacer *pacer = &id->peer->lanes[id->wait.lane];

	lockdep_assert_held(&id->lock);

	guard(spinlock)(&id->peer->lock);
	list_del_init(&id->wait.turn);
	cm_pacer_disarm(id->peer);
	if (!id->wait.has_credit)
		return false;
	id->wait.has_credit = false;
	pacer->credits = min(pacer->credits + 1, CM_WINDOW);
	return !list_empty(&pacer->queue);
}

bool cm_peer_is_quiet(const struct cm_peer *peer)
{
	return time_is_before_jiffies(READ_ONCE(peer->heard_at) + msecs_to_jiffies(RDMA_STALL_MS));
}

void cm_peer_heard(struct cm_peer *peer)
{
	guard(spinlock_irqsave)(&peer->lock);
	if (cm_peer_is_quiet(peer))
		peer->returned_ns = ktime_get_ns();
	WRITE_ONCE(peer->heard_at, jiffies);
	if (peer->probes > 1)
		WRITE_ONCE(peer->epoch, peer->epoch + 1);
	peer->probes = 0;
}

/* Whether to ask for brisk repeats of a REP. */
bool cm_peer_loses_replies(struct cm_peer *peer)
{
	guard(spinlock_irqsave)(&peer->lock);
	return peer->late_rep_ns && !READ_ONCE(cm_fixed_timers) &&
	       ktime_get_ns() - peer->late_rep_ns < (u64)CM_BRISK_FOR_MS * NSEC_PER_MSEC;
}

void cm_peer_earn_repeats(struct cm_peer *peer, unsigned long count)
{
	lockdep_assert_held(&peer->lock);

	peer->repeats += min_t(unsigned long, count, CM_MAX_REPEATS - peer->repeats);
}

/* True if an early repeat may leave.  Under an id's lock. */
bool cm_peer_spend_repeat(struct cm_peer *peer)
{
	unsigned long each = msecs_to_jiffies(CM_REPEAT_EARNED_MS), earned;

	guard(spinlock)(&peer->lock);
	earned = (jiffies - peer->earned_at) / each;
	if (earned) {
		peer->earned_at = jiffies;
		cm_peer_earn_repeats(peer, earned);
	}
	if (!peer->repeats)
		return false;
	peer->repeats--;
	return true;
}

static struct cm_peer *cm_peer_alloc(const struct cm_peer_key *key, gfp_t gfp)
{
	struct cm_peer *peer = kzalloc(sizeof(*peer), gfp);
	int lane;

	if (!peer)
		return NULL;
	kref_init(&peer->ref);
	memcpy(&peer->key, key, sizeof(*key));
	spin_lock_init(&peer->lock);
	INIT_DELAYED_WORK(&peer->tick, cm_pacer_tick);
	peer->heard_at = jiffies;
	peer->earned_at = jiffies;
	peer->repeats = CM_MAX_REPEATS;
	for (lane = 0; lane < CM_NR_LANES; lane++) {
		INIT_LIST_HEAD(&peer->lanes[lane].queue);
		peer->lanes[lane].credits = CM_WINDOW;
	}
	return peer;
}

static struct cm_peer *cm_peer_find(struct cm_device *dev, const struct cm_peer_key *key, u32 hash)
{
	struct cm_peer *peer;

	lockdep_assert_held(&dev->lock);

	hash_for_each_possible(dev->peers, peer, hash_node, hash) {
		if (!memcmp(&peer->key, key, sizeof(*key))) {
			list_move(&peer->lru_node, &dev->peer_lru);
			kref_get(&peer->ref);
			return peer;
		}
	}
	return NULL;
}

/* The GID's index tells its type and VLAN, and an address from the same one added again. */
static void cm_peer_key_init(struct cm_peer_key *key, struct cm_av *av, u64 service_id, kuid_t user)
{
	const struct ib_global_route *grh = rdma_ah_read_grh(&av->ah);

	memset(key, 0, sizeof(*key));
	key->sgid = av->source.gid;
	key->dgid = grh->dgid;
	key->service_id = service_id;
	key->user = user;
	key->port = av->port->num;
	key->dlid = rdma_ah_get_dlid(&av->ah);
	key->pkey_index = av->pkey_index;
	key->sgid_index = grh->sgid_index;
	key->path_bits = rdma_ah_get_path_bits(&av->ah);
	key->sl = rdma_ah_get_sl(&av->ah);
	key->traffic_class = grh->traffic_class;
}

/* NULL if memory is short. */
struct cm_peer *cm_peer_get(struct cm_av *av, u64 service_id, kuid_t user, gfp_t gfp)
{
	struct cm_device *dev = av->port->dev;
	struct cm_peer *peer, *fresh;
	struct cm_peer_key key;
	u32 hash;

	cm_peer_key_init(&key, av, service_id, user);
	hash = jhash2((u32 *)&key, sizeof(key) / sizeof(u32), dev->hash_seed);
	scoped_guard(spinlock_irqsave, &dev->lock)
		peer = cm_peer_find(dev, &key, hash);
	if (peer)
		return peer;
	fresh = cm_peer_alloc(&key, gfp);
	if (!fresh)
		return NULL;

	guard(spinlock_irqsave)(&dev->lock);
	peer = cm_peer_find(dev, &key, hash);
	if (peer) {
		kfree(fresh);
		return peer;
	}
	if (!dev->dead) {
		kref_get(&fresh->ref);
		hash_add(dev->peers, &fresh->hash_node, hash);
		list_add(&fresh->lru_node, &dev->peer_lru);
		dev->nr_peers++;
		cm_peers_trim(dev);
	}
	return fresh;
}
