// SPDX-License-Identifier: GPL-2.0-only
/* The store on its own, then whole reports as the other modules file them. */
#include <kunit/test.h>
#include <linux/in.h>
#include <linux/irq_work.h>
#include <linux/module.h>
#include <net/netlink.h>
#include <uapi/rdma/rdma_flight.h>

#include "../flight.h"

#define FLOOD 1000

struct census {
	const struct flight_key *wanted;	/* if set, only this key */
	const char *layer;			/* if set, only this layer */
	unsigned int records;
	u64 reports;
	const struct flight_record *found;
};

static int count_record(const struct flight_record *record, void *arg)
{
	struct census *census = arg;

	if (census->layer && strncmp(record->key.layer, census->layer, FLIGHT_NAME_MAX - 1))
		return 0;
	if (census->wanted && memcmp(&record->key, census->wanted, sizeof(record->key)))
		return 0;
	census->records++;
	census->reports += record->count;
	census->found = record;
	return 0;
}

static struct census take_census(struct flight_store *store,
				 const struct flight_key *wanted, const char *layer)
{
	struct census census = { .wanted = wanted, .layer = layer };
	u64 after = 0;

	flight_store_walk(store, &after, count_record, &census);
	return census;
}

#define KEY(shelf_, user, number) \
	(&(struct flight_key){ .shelf = shelf_, .uid = KUIDT_INIT(user), .code = number })
#define FAILURE(user, number) KEY(FLIGHT_FAILURES, user, number)
#define holds(store, key) (take_census(store, key, NULL).records == 1)
#define total(store) (take_census(store, NULL, NULL).records)

KUNIT_DEFINE_ACTION_WRAPPER(destroy_store, flight_store_destroy, struct flight_store *);

static struct flight_store *new_store(struct kunit *test, atomic_t *allowance)
{
	struct flight_store *store = kunit_kzalloc(test, sizeof(*store), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, store);
	flight_store_init(store, allowance);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, destroy_store, store), 0);
	return store;
}

static bool add(struct flight_store *store, const struct flight_key *key, pid_t pid)
{
	struct flight_record *record = kzalloc(sizeof(*record), GFP_KERNEL | __GFP_NOFAIL);

	record->key = *key;
	record->pid = pid;
	return flight_store_add(store, record);
}

static void repeats_fold_and_keep_the_latest_description(struct kunit *test)
{
	struct flight_store *store = new_store(test, NULL);
	struct flight_record first;
	struct census census;

	KUNIT_EXPECT_FALSE(test, flight_store_fold(store, FAILURE(0, 1), false));
	add(store, FAILURE(0, 1), 100);
	first = *take_census(store, NULL, NULL).found;
	add(store, FAILURE(0, 1), 101);
	KUNIT_EXPECT_TRUE(test, flight_store_fold(store, FAILURE(0, 1), false));

	census = take_census(store, NULL, NULL);
	KUNIT_ASSERT_EQ(test, census.records, 1);
	KUNIT_EXPECT_EQ(test, census.reports, 3);
	KUNIT_EXPECT_EQ(test, census.found->pid, 101);
	KUNIT_EXPECT_EQ(test, census.found->id, first.id);
	KUNIT_EXPECT_EQ(test, census.found->first_time, first.first_time);
}

static void a_full_shelf_drops_the_least_recent(struct kunit *test)
{
	struct flight_store *store = new_store(test, NULL);
	int i;

	for (i = 0; i < FLIGHT_MAX_FAILURES; i++)
		add(store, FAILURE(0, i), 0);
	flight_store_fold(store, FAILURE(0, 0), false);
	add(store, FAILURE(0, -1), 0);

	KUNIT_EXPECT_EQ(test, total(store), FLIGHT_MAX_FAILURES);
	KUNIT_EXPECT_TRUE(test, holds(store, FAILURE(0, 0)));
	KUNIT_EXPECT_FALSE(test, holds(store, FAILURE(0, 1)));
	KUNIT_EXPECT_TRUE(test, holds(store, FAILURE(0, -1)));
}

static void a_flood_flushes_no_other_user_or_shelf(struct kunit *test)
{
	struct flight_store *store = new_store(test, NULL);
	int i;

	add(store, FAILURE(0, 1), 0);
	for (i = 0; i < FLOOD; i++) {
		add(store, FAILURE(1000, i), 0);
		add(store, KEY(FLIGHT_REFUSALS, 0, i), 0);
	}
	KUNIT_EXPECT_TRUE(test, holds(store, FAILURE(0, 1)));
	KUNIT_EXPECT_TRUE(test, holds(store, FAILURE(1000, FLOOD - 1)));
	KUNIT_EXPECT_EQ(test, total(store), FLIGHT_MAX_FAILURES + FLIGHT_MAX_REFUSALS);
}

static void stores_share_an_allowance(struct kunit *test)
{
	static atomic_t allowance;
	struct flight_store *greedy = new_store(test, &allowance);
	struct flight_store *late = new_store(test, &allowance);
	int i;

	atomic_set(&allowance, 3);
	for (i = 0; i < FLIGHT_RESERVED + 10; i++)
		KUNIT_EXPECT_TRUE(test, add(greedy, FAILURE(0, i), 0));
	KUNIT_EXPECT_EQ(test, total(greedy), FLIGHT_RESERVED + 3);
	for (i = 0; i < FLIGHT_RESERVED + 10; i++)
		KUNIT_EXPECT_TRUE(test, add(late, FAILURE(0, i), 0));
	KUNIT_EXPECT_EQ(test, total(late), FLIGHT_RESERVED);

	kunit_release_action(test, destroy_store, greedy);
	KUNIT_EXPECT_EQ(test, atomic_read(&allowance), 3);
	KUNIT_EXPECT_TRUE(test, add(late, FAILURE(0, 0), 0));
	KUNIT_EXPECT_EQ(test, total(late), FLIGHT_RESERVED + 1);
}

static int stop_at_code_two(const struct flight_record *record, void *arg)
{
	return record->key.code == 2 ? -EMSGSIZE : 0;
}

static void a_resumed_walk_meets_each_record_once(struct kunit *test)
{
	struct flight_store *store = new_store(test, NULL);
	struct census rest = {};
	u64 after = 0;
	int i;

	for (i = 0; i < 5; i++)
		add(store, FAILURE(0, i), 0);
	KUNIT_EXPECT_EQ(test, flight_store_walk(store, &after, stop_at_code_two, NULL),
			-EMSGSIZE);
	add(store, FAILURE(0, 0), 0);
	add(store, FAILURE(0, 3), 0);
	KUNIT_EXPECT_EQ(test, flight_store_walk(store, &after, count_record, &rest), 0);
	KUNIT_EXPECT_EQ(test, rest.records, 3);
}

static void a_trail_folds_retries_and_keeps_the_first_cause(struct kunit *test)
{
	struct rdma_trail trail = {};
	int i;

	rdma_trail_add(&trail, 0, 1, 2, RDMA_REASON_NONE, 0);
	for (i = 0; i < 100; i++)
		rdma_trail_add(&trail, 2, 3, 2, RDMA_REASON_NONE, 0);
	KUNIT_EXPECT_EQ(test, trail.count, 2);
	KUNIT_EXPECT_EQ(test, trail.steps[1].repeats, 99);

	KUNIT_EXPECT_TRUE(test, rdma_trail_blame(&trail, RDMA_REASON_NO_LISTENER, 8));
	KUNIT_EXPECT_FALSE(test, rdma_trail_blame(&trail, RDMA_REASON_NO_MEMORY, -ENOMEM));
	KUNIT_EXPECT_EQ(test, trail.cause, RDMA_REASON_NO_LISTENER);
	KUNIT_EXPECT_EQ(test, trail.code, 8);
}

/* The remaining cases file real reports, and find them again by their layer. */
static struct census reports_of(const struct rdma_layer *layer)
{
	return take_census(&flight_net(&init_net)->store, NULL, layer->name);
}

static u64 counter(enum rdma_reason reason)
{
	return atomic64_read(&flight_net(&init_net)->counters[reason]);
}

static void a_retry_loop_is_one_report(struct kunit *test)
{
	static const struct rdma_layer layer = { .name = "retry test" };
	struct sockaddr_in local = { .sin_family = AF_INET };
	struct sockaddr_in peer = { .sin_family = AF_INET, .sin_port = htons(7) };
	struct rdma_owner owner = { .name = "client" };
	struct rdma_flight flight = {
		.layer = &layer,
		.owner = &owner,
		.local = (struct sockaddr *)&local,
		.peer = (struct sockaddr *)&peer,
	};
	u64 before = counter(RDMA_REASON_NO_LISTENER);

	for (owner.pid = 1; owner.pid <= FLOOD; owner.pid++) {
		local.sin_port = htons(owner.pid);
		rdma_flight_report(&flight, RDMA_REASON_NO_LISTENER, 8, "try %d", owner.pid);
	}
	KUNIT_EXPECT_EQ(test, reports_of(&layer).records, 1);
	KUNIT_EXPECT_EQ(test, reports_of(&layer).reports, FLOOD);
	KUNIT_EXPECT_EQ(test, counter(RDMA_REASON_NO_LISTENER) - before, FLOOD);

	peer.sin_port = htons(8);
	rdma_flight_report(&flight, RDMA_REASON_NO_LISTENER, 8, NULL);
	KUNIT_EXPECT_EQ(test, reports_of(&layer).records, 2);
}

static void a_port_scan_is_counted_in_full_and_kept_in_part(struct kunit *test)
{
	static const struct rdma_layer layer = { .name = "scan test" };
	struct sockaddr_in local = { .sin_family = AF_INET };
	struct rdma_flight flight = {
		.layer = &layer,
		.local = (struct sockaddr *)&local,
		.passive = true,
	};
	u64 refused = counter(RDMA_REASON_NO_LISTENER);
	u64 not_kept = counter(RDMA_REASON_REPORT_NOT_KEPT);
	int port;

	for (port = 1; port <= FLOOD; port++) {
		local.sin_port = htons(port);
		rdma_flight_report(&flight, RDMA_REASON_NO_LISTENER, 8, NULL);
	}
	KUNIT_EXPECT_EQ(test, counter(RDMA_REASON_NO_LISTENER) - refused, FLOOD);
	KUNIT_EXPECT_GT(test, counter(RDMA_REASON_REPORT_NOT_KEPT), not_kept);
	KUNIT_EXPECT_GT(test, reports_of(&layer).records, 0);
	KUNIT_EXPECT_LE(test, reports_of(&layer).records, FLIGHT_MAX_REFUSALS);
}

static void the_largest_report_fits_and_outlives_its_names(struct kunit *test)
{
	char *name = kunit_kzalloc(test, 1000, GFP_KERNEL);
	const char *const names[] = { name };
	const struct rdma_layer layer = { name, names, names, 1, 1 };
	struct sockaddr_in6 address = { .sin6_family = AF_INET6 };
	struct rdma_trail trail = { .layer = &layer, .count = 3 * RDMA_TRAIL_STEPS };
	struct rdma_flight flight = {
		.layer = &layer, .device = name, .stage = name,
		.local = (struct sockaddr *)&address, .peer = (struct sockaddr *)&address,
		.progress = { .state = name, .established = true },
		.trail = &trail, .lower_trail = &trail,
	};
	const struct flight_record *record;
	const struct nlattr *attribute;
	int i, steps = 0, left;

	KUNIT_ASSERT_NOT_NULL(test, name);
	memset(name, 'x', 999);
	for (i = 0; i < RDMA_TRAIL_STEPS; i++)
		trail.steps[i].reason = RDMA_REASON_REJECTED_BY_PEER;
	rdma_flight_report(&flight, RDMA_REASON_NO_MEMORY, 0, "%s", name);
	record = reports_of(&layer).found;
	kunit_kfree(test, name);

	KUNIT_ASSERT_NOT_NULL(test, record);
	nla_for_each_attr(attribute, (struct nlattr *)record->attributes, record->size, left) {
		steps += nla_type(attribute) == RDMA_FLIGHT_A_STEP;
		if (nla_type(attribute) == RDMA_FLIGHT_A_DETAIL)
			KUNIT_EXPECT_EQ(test, strlen(nla_data(attribute)), FLIGHT_DETAIL_MAX - 1);
	}
	KUNIT_EXPECT_EQ(test, left, 0);
	KUNIT_EXPECT_EQ(test, steps, 2 * RDMA_TRAIL_STEPS);
}

static const struct rdma_layer interrupt_layer = { .name = "interrupt test" };

static void report_from_interrupt(struct irq_work *work)
{
	rdma_flight_report(&(struct rdma_flight){ .layer = &interrupt_layer },
			   RDMA_REASON_DEVICE_REMOVED, -ENODEV, NULL);
}

static void a_hard_interrupt_may_report(struct kunit *test)
{
	struct irq_work work = IRQ_WORK_INIT_HARD(report_from_interrupt);

	irq_work_queue(&work);
	irq_work_sync(&work);
	KUNIT_EXPECT_EQ(test, reports_of(&interrupt_layer).reports, 1);
}

static void a_success_recovers_only_its_own_service_and_user(struct kunit *test)
{
	static const struct rdma_layer layer = { .name = "recovery test" };
	struct sockaddr_in peer = { .sin_family = AF_INET, .sin_port = htons(9) };
	struct rdma_owner owner = { .pid = 1, .uid = KUIDT_INIT(1000) };
	struct rdma_flight flight = { .layer = &layer, .owner = &owner, .peer = (void *)&peer };

	rdma_flight_report(&flight, RDMA_REASON_NO_LISTENER, 8, NULL);
	peer.sin_port = htons(10);
	rdma_flight_recover(&flight);
	peer.sin_port = htons(9);
	owner.uid = KUIDT_INIT(1001);
	rdma_flight_recover(&flight);
	KUNIT_EXPECT_EQ(test, reports_of(&layer).found->recovered_time, 0);

	owner.uid = KUIDT_INIT(1000);
	rdma_flight_recover(&flight);
	KUNIT_EXPECT_NE(test, reports_of(&layer).found->recovered_time, 0);
	rdma_flight_report(&flight, RDMA_REASON_NO_LISTENER, 8, NULL);
	KUNIT_EXPECT_EQ(test, reports_of(&layer).found->recovered_time, 0);
}

struct sighting {
	const struct rdma_layer *layer;
	unsigned int outages;
	enum rdma_reason reason;
	u32 failures;
};

static int sight_outage(const struct flight_outage_view *view, void *arg)
{
	struct sighting *seen = arg;

	if (!strcmp(view->flight.layer->name, seen->layer->name))
		*seen = (struct sighting){ seen->layer, seen->outages + 1, view->reason,
					   view->failures };
	return 0;
}

static struct sighting outages_of(const struct rdma_layer *layer)
{
	struct sighting seen = { layer };

	flight_outages_walk(&init_net, &(u64){ 0 }, sight_outage, &seen);
	return seen;
}

static void an_outage_ends_with_its_last_holder(struct kunit *test)
{
	static const struct rdma_layer layer = { .name = "outage test" };
	struct rdma_outage gone = {}, first = {}, second = {};
	struct rdma_flight flight = { .layer = &layer };

	rdma_outage_begin(&gone, &flight, RDMA_REASON_NO_LISTENER);
	rdma_outage_release(&gone);
	KUNIT_EXPECT_EQ(test, outages_of(&layer).outages, 1);
	rdma_outage_begin(&first, &flight, RDMA_REASON_NO_LISTENER);
	rdma_outage_begin(&second, &flight, RDMA_REASON_NO_MEMORY);
	rdma_outage_end(&first, &flight);
	KUNIT_EXPECT_EQ(test, outages_of(&layer).outages, 1);
	KUNIT_EXPECT_EQ(test, outages_of(&layer).failures, 3);
	rdma_outage_end(&second, &flight);
	KUNIT_EXPECT_EQ(test, outages_of(&layer).outages, 0);
}

static void a_link_that_keeps_dying_is_one_outage(struct kunit *test)
{
	static const struct rdma_layer layer = { .name = "flapping test" };
	struct rdma_flight flight = { .layer = &layer };
	struct rdma_outage outage = {};

	for (int deaths = 1; deaths <= 5; deaths++) {
		rdma_outage_begin(&outage, &flight, RDMA_REASON_PEER_CLOSED);
		rdma_outage_end(&outage, &flight);
		KUNIT_EXPECT_EQ(test, outages_of(&layer).outages, deaths >= 3);
	}
	KUNIT_EXPECT_EQ(test, outages_of(&layer).reason, RDMA_REASON_LINK_FLAPPING);
	KUNIT_EXPECT_EQ(test, reports_of(&layer).records, 1);
	rdma_outage_forget(&flight);
	KUNIT_EXPECT_EQ(test, outages_of(&layer).outages, 0);
}

static struct kunit_case flight_cases[] = {
	KUNIT_CASE(repeats_fold_and_keep_the_latest_description),
	KUNIT_CASE(a_full_shelf_drops_the_least_recent),
	KUNIT_CASE(a_flood_flushes_no_other_user_or_shelf),
	KUNIT_CASE(stores_share_an_allowance),
	KUNIT_CASE(a_resumed_walk_meets_each_record_once),
	KUNIT_CASE(a_trail_folds_retries_and_keeps_the_first_cause),
	KUNIT_CASE(a_retry_loop_is_one_report),
	KUNIT_CASE(a_port_scan_is_counted_in_full_and_kept_in_part),
	KUNIT_CASE(the_largest_report_fits_and_outlives_its_names),
	KUNIT_CASE(a_hard_interrupt_may_report),
	KUNIT_CASE(a_success_recovers_only_its_own_service_and_user),
	KUNIT_CASE(an_outage_ends_with_its_last_holder),
	KUNIT_CASE(a_link_that_keeps_dying_is_one_outage),
	{}
};

static struct kunit_suite flight_suite = {
	.name = "rdma_flight",
	.test_cases = flight_cases,
};

kunit_test_suite(flight_suite);

MODULE_DESCRIPTION("Tests of the RDMA flight recorder");
MODULE_IMPORT_NS(EXPORTED_FOR_KUNIT_TESTING);
MODULE_LICENSE("GPL");
