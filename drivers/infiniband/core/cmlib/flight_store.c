// SPDX-License-Identifier: GPL-2.0-only
/*
 * The bounded store of reports.  Its lock is innermost and taken with
 * interrupts off, so every function here suits any context.
 */
#include <kunit/visibility.h>
#include <linux/cleanup.h>
#include <linux/slab.h>
#include <linux/timekeeping.h>

#include "flight_store.h"

static const unsigned int shelf_capacity[FLIGHT_NR_SHELVES] = {
	[FLIGHT_FAILURES] = FLIGHT_MAX_FAILURES,
	[FLIGHT_REFUSALS] = FLIGHT_MAX_REFUSALS,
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

static unsigned int store_size(struct flight_store *store)
{
	return store->nr_records[FLIGHT_FAILURES] + store->nr_records[FLIGHT_REFUSALS];
}

void flight_store_destroy(struct flight_store *store)
{
	struct flight_record *record, *next;

	list_for_each_entry_safe(record, next, &store->records, node)
		kfree(record);
	if (store->allowance && store_size(store) > FLIGHT_RESERVED)
		atomic_add(store_size(store) - FLIGHT_RESERVED, store->allowance);
}
EXPORT_SYMBOL_IF_KUNIT(flight_store_destroy);

static struct flight_record *store_find(struct flight_store *store,
					const struct flight_key *key)
{
	struct flight_record *record;

	lockdep_assert_held(&store->lock);
	list_for_each_entry_reverse(record, &store->records, node)
		if (!memcmp(&record->key, key, sizeof(*key)))
			return record;
	return NULL;
}

static void store_count_repeat(struct flight_store *store,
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
static struct flight_record *store_pick_victim(struct flight_store *store,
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

static bool store_make_room(struct flight_store *store,
			    const struct flight_key *key)
{
	struct flight_record *victim;

	if (store->nr_records[key->shelf] < shelf_capacity[key->shelf] &&
	    (!store->allowance || store_size(store) < FLIGHT_RESERVED ||
	     atomic_add_unless(store->allowance, -1, 0))) {
		store->nr_records[key->shelf]++;
		return true;
	}
	victim = store_pick_victim(store, key);
	if (!victim)
		return false;
	list_del(&victim->node);
	kfree(victim);
	return true;
}

/* Count a repeat and keep the description.  False if there was no first time. */
bool flight_store_fold(struct flight_store *store, const struct flight_key *key)
{
	struct flight_record *record;

	guard(spinlock_irqsave)(&store->lock);
	record = store_find(store, key);
	if (record)
		store_count_repeat(store, record);
	return record;
}
EXPORT_SYMBOL_IF_KUNIT(flight_store_fold);

/*
 * Take over @record, which has its key, pid and description.  A repeat replaces
 * the earlier description.  False if there was no room.
 */
bool flight_store_add(struct flight_store *store, struct flight_record *record)
{
	struct flight_record *earlier;

	guard(spinlock_irqsave)(&store->lock);
	earlier = store_find(store, &record->key);
	if (!earlier && !store_make_room(store, &record->key)) {
		kfree(record);
		return false;
	}

	record->count = earlier ? earlier->count : 0;
	store_count_repeat(store, record);
	if (earlier) {
		record->id = earlier->id;
		record->first_time = earlier->first_time;
		list_replace(&earlier->node, &record->node);
		kfree(earlier);
	} else {
		record->id = record->used;
		record->first_time = record->last_time;
		list_add_tail(&record->node, &store->records);
	}
	return true;
}
EXPORT_SYMBOL_IF_KUNIT(flight_store_add);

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
