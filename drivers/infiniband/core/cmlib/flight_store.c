// SPDX-License-Identifier: GPL-2.0-only
/*
 * The bounded store of reports.  Its lock is innermost and taken with
 * interrupts off, so every function here suits any context.
 */
#include <kunit/visibility.h>
#include <linux/cleanup.h>
#include <linux/hash.h>
#include <linux/slab.h>
#include <linux/timekeeping.h>

#include "flight_store.h"

static const unsigned int shelf_capacity[FLIGHT_NR_SHELVES] = {
	[FLIGHT_FAILURES] = FLIGHT_MAX_FAILURES,
	[FLIGHT_REFUSALS] = FLIGHT_MAX_REFUSALS,
	[FLIGHT_CLOSES] = FLIGHT_MAX_CLOSES,
};

/*
 * Stores that share an @allowance, which may be NULL, hold that many records in
 * all.  Each has FLIGHT_RESERVED more, so that the others cannot silence it.
 */
void flight_store_init(struct flight_store *store, atomic_t *allowance)
{
	*store = (struct flight_store){ .allowance = allowance };
	spin_lock_init(&store->lock);
	INIT_LIST_HEAD(&store->records);
}
EXPORT_SYMBOL_IF_KUNIT(flight_store_init);

static unsigned int flight_store_size(struct flight_store *store)
{
	return store->nr_records[FLIGHT_FAILURES] + store->nr_records[FLIGHT_REFUSALS] +
	       store->nr_records[FLIGHT_CLOSES];
}

/* A key has only the port that is listened on, at whichever end. */
static u16 *flight_store_tally(struct flight_store *store, const struct flight_endpoint *local,
			       const struct flight_endpoint *peer)
{
	const u32 *words = (__force const u32 *)peer->address.s6_addr32;

	return &store->unrecovered[hash_32(words[0] ^ words[3] ^ (peer->port ?: local->port),
					   FLIGHT_SERVICE_BITS)];
}

static void flight_store_tally_add(struct flight_store *store, const struct flight_record *record,
				   int amount)
{
	u16 *tally = flight_store_tally(store, &record->key.local, &record->key.peer);

	lockdep_assert_held(&store->lock);
	if (!record->recovered_time)
		WRITE_ONCE(*tally, *tally + amount);
}

static void flight_store_set_recovered(struct flight_store *store, struct flight_record *record,
				       u64 time)
{
	flight_store_tally_add(store, record, -1);
	record->recovered_time = time;
	flight_store_tally_add(store, record, 1);
}

static void flight_store_free(struct flight_store *store, struct flight_record *record)
{
	flight_store_tally_add(store, record, -1);
	list_del(&record->node);
	kfree(record);
}

void flight_store_destroy(struct flight_store *store)
{
	struct flight_record *record, *next;

	list_for_each_entry_safe(record, next, &store->records, node)
		kfree(record);
	if (store->allowance && flight_store_size(store) > FLIGHT_RESERVED)
		atomic_add(flight_store_size(store) - FLIGHT_RESERVED, store->allowance);
}
EXPORT_SYMBOL_IF_KUNIT(flight_store_destroy);

static struct flight_record *flight_store_find(struct flight_store *store,
					       const struct flight_key *key)
{
	struct flight_record *record;

	lockdep_assert_held(&store->lock);
	list_for_each_entry_reverse(record, &store->records, node)
		if (!memcmp(&record->key, key, sizeof(*key)))
			return record;
	return NULL;
}

static void flight_store_count_repeat(struct flight_store *store,
				      struct flight_record *record)
{
	record->count++;
	record->used = ++store->clock;
	record->last_time = ktime_get_real_ns();
}

/*
 * The record that has gone longest without a repeat.  A user who already fills
 * a quarter of the shelf gives up one of their own, and so cannot flush others.
 */
static struct flight_record *flight_store_pick_victim(struct flight_store *store,
						      const struct flight_key *key)
{
	struct flight_record *record, *oldest = NULL, *oldest_own = NULL;
	unsigned int own = 0;

	lockdep_assert_held(&store->lock);
	list_for_each_entry(record, &store->records, node) {
		if (record->key.shelf != key->shelf)
			continue;
		if (!oldest || record->used < oldest->used)
			oldest = record;
		if (!uid_eq(record->key.uid, key->uid))
			continue;
		own++;
		if (!oldest_own || record->used < oldest_own->used)
			oldest_own = record;
	}
	return own >= shelf_capacity[key->shelf] / 4 ? oldest_own : oldest;
}

static bool flight_store_make_room(struct flight_store *store,
				   const struct flight_key *key)
{
	struct flight_record *victim;

	if (store->nr_records[key->shelf] < shelf_capacity[key->shelf] &&
	    (!store->allowance || flight_store_size(store) < FLIGHT_RESERVED ||
	     atomic_add_unless(store->allowance, -1, 0))) {
		store->nr_records[key->shelf]++;
		return true;
	}
	victim = flight_store_pick_victim(store, key);
	if (!victim)
		return false;
	flight_store_free(store, victim);
	return true;
}

/* Count a repeat and keep the description.  False if there was no first time. */
bool flight_store_fold(struct flight_store *store, const struct flight_key *key, bool recovered)
{
	struct flight_record *record;

	guard(spinlock_irqsave)(&store->lock);
	record = flight_store_find(store, key);
	if (!record)
		return false;
	flight_store_count_repeat(store, record);
	flight_store_set_recovered(store, record, recovered ? record->last_time : 0);
	return true;
}
EXPORT_SYMBOL_IF_KUNIT(flight_store_fold);

/*
 * Take over @record, which has its key, pid, time of recovery and description.  A
 * repeat replaces the earlier description.  False if there was no room.
 */
bool flight_store_add(struct flight_store *store, struct flight_record *record)
{
	struct flight_record *earlier;

	guard(spinlock_irqsave)(&store->lock);
	earlier = flight_store_find(store, &record->key);
	if (!earlier && !flight_store_make_room(store, &record->key)) {
		kfree(record);
		return false;
	}

	record->count = earlier ? earlier->count : 0;
	flight_store_count_repeat(store, record);
	if (record->recovered_time)
		record->recovered_time = record->last_time;
	flight_store_tally_add(store, record, 1);
	if (earlier) {
		record->id = earlier->id;
		record->first_time = earlier->first_time;
		list_add(&record->node, &earlier->node);
		flight_store_free(store, earlier);
	} else {
		record->id = record->used;
		record->first_time = record->last_time;
		list_add_tail(&record->node, &store->records);
	}
	return true;
}
EXPORT_SYMBOL_IF_KUNIT(flight_store_add);

/* The ends are as in a key.  Takes no lock. */
bool flight_store_may_recover(struct flight_store *store, const struct flight_endpoint *local,
			      const struct flight_endpoint *peer)
{
	return READ_ONCE(*flight_store_tally(store, local, peer));
}

/* With no peer, a key is about a listener's port or else about a device's. */
static bool flight_store_is_flapping(const struct flight_key *key)
{
	return key->reason == RDMA_REASON_LINK_FLAPPING;
}

static bool flight_same_service(const struct flight_key *a, const struct flight_key *b)
{
	u16 port = a->peer.port ?: a->local.port;

	if (port != (b->peer.port ?: b->local.port) || a->peer.length != b->peer.length ||
	    memcmp(&a->peer.address, &b->peer.address, sizeof(a->peer.address)))
		return false;
	return a->peer.length || port ||
	       (a->device[0] && a->device_port == b->device_port && !strcmp(a->device, b->device));
}

/*
 * Mark the records of @key's service and user.  One of a link that flaps is marked
 * only if @key has that reason, since coming up is part of flapping.
 */
void flight_store_recover(struct flight_store *store, const struct flight_key *key,
			  bool any_user, u64 time)
{
	struct flight_record *record;

	guard(spinlock_irqsave)(&store->lock);
	list_for_each_entry(record, &store->records, node)
		if (!record->recovered_time && flight_same_service(&record->key, key) &&
		    (any_user || uid_eq(record->key.uid, key->uid)) &&
		    flight_store_is_flapping(&record->key) == flight_store_is_flapping(key))
			flight_store_set_recovered(store, record, time);
}
EXPORT_SYMBOL_IF_KUNIT(flight_store_recover);

/* Drop the record that has just this key. */
void flight_store_retract(struct flight_store *store, const struct flight_key *key)
{
	struct flight_record *record;

	guard(spinlock_irqsave)(&store->lock);
	record = flight_store_find(store, key);
	if (!record)
		return;
	if (store->allowance && flight_store_size(store) > FLIGHT_RESERVED)
		atomic_inc(store->allowance);
	store->nr_records[key->shelf]--;
	flight_store_free(store, record);
}

/*
 * Call @visit, with the lock held, on each record after *@after_id.  If it
 * returns non-zero, so does this, and the next walk starts at that record.
 */
int flight_store_walk(struct flight_store *store, u64 *after_id,
		      int (*visit)(const struct flight_record *record, void *arg),
		      void *arg)
{
	struct flight_record *record;
	int err;

	guard(spinlock_irqsave)(&store->lock);
	list_for_each_entry(record, &store->records, node) {
		if (record->id <= *after_id)
			continue;
		err = visit(record, arg);
		if (err)
			return err;
		*after_id = record->id;
	}
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(flight_store_walk);
