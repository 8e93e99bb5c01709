// SPDX-License-Identifier: GPL-2.0-only
/*
 * The outages of lasting connections: which are open, since when, and their two
 * lines in the kernel log.
 *
 * An outage belongs to a module and a service, not to a connection, because a mount
 * or a stock consumer that retries makes a new one each time.  It is open while an
 * attempt holds it, and for a little after.  It is remembered for longer, so that a
 * link which keeps coming up and failing is seen as one outage.
 */
#include <kunit/visibility.h>
#include <linux/cleanup.h>
#include <linux/hashtable.h>
#include <linux/in.h>
#include <linux/jhash.h>
#include <linux/ratelimit.h>
#include <rdma/ib_verbs.h>

#include "flight.h"

/* Twice the pause of mount.nfs and NVMe between their attempts. */
#define OUTAGE_LINGER	(20 * HZ)
#define OUTAGE_MEMORY	(60 * HZ)
/* A link flaps once it has failed this often, with less than that time up between. */
#define FLAP_FAILURES	3
#define FLAP_CALM	(30 * HZ)
#define SWEEP_INTERVAL	(2 * HZ)
/* For the initial namespace, and as many again for all others. */
#define MAX_OUTAGES	4096

/* Compared and hashed as bytes. */
struct outage_key {
	const struct net *net;
	struct flight_endpoint service;
	char module[TASK_COMM_LEN];
};

union outage_address {
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* All under outage_lock. */
struct flight_outage {
	struct hlist_node hash_node;
	struct list_head node;		/* by rising id */
	struct outage_key key;
	u64 id;
	u32 holders;

	/* As of the latest failure. */
	union outage_address local;
	char device[IB_DEVICE_NAME_MAX];
	enum rdma_reason reason;
	enum rdma_side side;
	bool idle;

	bool up;
	bool logged;
	u32 failures;
	u32 losses;			/* with no calm between them */
	unsigned long first_loss;
	unsigned long last_loss;
	unsigned long since;
	unsigned long changed;		/* it last failed, came up or was let go */
};

static DEFINE_RATELIMIT_STATE(outage_lines, 10 * HZ, 10);
static DEFINE_SPINLOCK(outage_lock);
static DEFINE_HASHTABLE(outage_table, 8);
static LIST_HEAD(outages);
static unsigned int nr_outages[2];
static u64 last_outage_id;

static void outage_sweep(struct work_struct *work);
static DECLARE_DELAYED_WORK(sweep_work, outage_sweep);

static union outage_address outage_address(struct flight_endpoint end)
{
	union outage_address address = { .v6.sin6_port = htons(end.port) };

	if (end.length == sizeof(struct in_addr)) {
		address.v4.sin_family = AF_INET;
		address.v4.sin_addr.s_addr = end.address.s6_addr32[0];
	} else if (end.length) {
		address.v6.sin6_family = AF_INET6;
		address.v6.sin6_addr = end.address;
	}
	return address;
}

static u32 outage_key_init(struct outage_key *key, const struct rdma_flight *flight)
{
	memset(key, 0, sizeof(*key));
	key->net = flight->net ?: &init_net;
	key->service = flight_endpoint(flight->peer);
	if (flight->passive)
		key->service.port = flight_endpoint(flight->local).port;
	strscpy_pad(key->module, flight_owner(flight).name, sizeof(key->module));
	return jhash(key, sizeof(*key), 0);
}

static struct flight_outage *outage_find(const struct rdma_flight *flight)
{
	struct flight_outage *outage;
	struct outage_key key;
	u32 hash = outage_key_init(&key, flight);

	lockdep_assert_held(&outage_lock);
	hash_for_each_possible(outage_table, outage, hash_node, hash)
		if (!memcmp(&outage->key, &key, sizeof(key)))
			return outage;
	return NULL;
}

static unsigned int *outage_tally(const struct net *net)
{
	return &nr_outages[net_eq(net, &init_net)];
}

/* A new one is as if it had long been up. */
static struct flight_outage *outage_create(const struct rdma_flight *flight)
{
	unsigned int *tally = outage_tally(flight->net ?: &init_net);
	struct flight_outage *outage;

	lockdep_assert_held(&outage_lock);
	outage = *tally < MAX_OUTAGES ? kzalloc(sizeof(*outage), GFP_ATOMIC | __GFP_NOWARN) : NULL;
	if (!outage)
		return NULL;
	outage->id = ++last_outage_id;
	outage->up = true;
	outage->changed = jiffies - FLAP_CALM;
	hash_add(outage_table, &outage->hash_node, outage_key_init(&outage->key, flight));
	list_add_tail(&outage->node, &outages);
	WRITE_ONCE(*tally, *tally + 1);
	schedule_delayed_work(&sweep_work, SWEEP_INTERVAL);
	return outage;
}

static void outage_free(struct flight_outage *outage)
{
	unsigned int *tally = outage_tally(outage->key.net);

	lockdep_assert_held(&outage_lock);
	WRITE_ONCE(*tally, *tally - 1);
	hash_del(&outage->hash_node);
	list_del(&outage->node);
	kfree(outage);
}

static bool outage_changed_within(const struct flight_outage *outage, unsigned long time)
{
	return jiffies - outage->changed < time;
}

static bool outage_flaps(const struct flight_outage *outage)
{
	return outage->losses >= FLAP_FAILURES;
}

/* Whether somebody is still trying, or the link cannot yet be trusted. */
static bool outage_goes_on(const struct flight_outage *outage)
{
	if (outage->up)
		return outage_flaps(outage) && outage_changed_within(outage, FLAP_CALM);
	return outage->holders || outage_changed_within(outage, OUTAGE_LINGER);
}

static u64 outage_real_time_of(unsigned long when)
{
	return ktime_get_real_ns() - jiffies_to_nsecs(1) * (jiffies - when);
}

static void outage_log_down(struct flight_outage *outage, enum rdma_reason reason)
{
	union outage_address service = outage_address(outage->key.service);

	if (outage->logged || !__ratelimit(&outage_lines))
		return;
	pr_warn("%s: connection to %pISpc is down: %s. See 'cmstat why'\n", outage->key.module,
		&service, flight_reason(reason)->cause);
	outage->logged = true;
}

static void outage_log_up(struct flight_outage *outage)
{
	union outage_address service = outage_address(outage->key.service);
	unsigned long tenths = (outage->changed - outage->since) / (HZ / 10);

	if (outage->logged)
		pr_info("%s: connection to %pISpc is up after %lu.%lu s\n", outage->key.module,
			&service, tenths / 10, tenths % 10);
	outage->logged = false;
}

/* The link has stayed up, or nobody wants it. */
static void outage_stop_flapping(struct flight_outage *outage)
{
	union outage_address service = outage_address(outage->key.service);
	struct rdma_layer layer = { .name = outage->key.module };
	struct rdma_flight flight = { .layer = &layer, .net = outage->key.net };

	flight.peer = (struct sockaddr *)&service;
	if (outage_flaps(outage) && outage->up) {
		outage_log_up(outage);
		flight_recover(&flight, RDMA_REASON_LINK_FLAPPING,
			       outage_real_time_of(outage->changed));
	}
	outage->losses = 0;
}

/* A link may also come up and fail before its owner has seen it work. */
static bool outage_is_new_loss(const struct flight_outage *outage, const struct rdma_flight *flight)
{
	unsigned long age = msecs_to_jiffies(flight->age_ms);

	return outage->up || (flight->progress.established && age < FLAP_CALM &&
			      time_after_eq(jiffies - age, outage->last_loss));
}

static void outage_note_loss(struct flight_outage *outage)
{
	if (outage->up && !outage_changed_within(outage, FLAP_CALM))
		outage_stop_flapping(outage);
	if (!outage->losses++)
		outage->first_loss = jiffies;
	outage->last_loss = jiffies;
	if (outage_flaps(outage)) {
		outage->since = outage->first_loss;
	} else if (outage->up) {
		outage->since = jiffies;
		outage->failures = 0;
	}
	outage->up = false;
}

static void outage_report_flapping(const struct flight_outage *outage,
				   const struct rdma_flight *connection)
{
	struct rdma_flight flight = *connection;

	flight.side = outage->side;
	flight.orderly = false;
	rdma_flight_report(&flight, RDMA_REASON_LINK_FLAPPING, 0,
			   "It has failed %u times in %lu s, and came up in between. The latest: %s",
			   outage->losses, (jiffies - outage->first_loss) / HZ,
			   flight_reason(outage->reason)->cause);
}

/**
 * rdma_outage_begin() - note a failure or a stall of a lasting connection
 * @outage: the connection's part, which now holds the outage open
 * @flight: gives the namespace, the service, and the module as its owner or layer
 * @reason: why it is down
 *
 * Context: Any with interrupts on.
 */
void rdma_outage_begin(struct rdma_outage *outage,
		       const struct rdma_flight *flight, enum rdma_reason reason)
{
	struct flight_finding finding = { .reason = reason };
	struct flight_outage *shared;
	bool lost;

	outage->down = true;
	flight_survey(flight, &finding);

	guard(spinlock_bh)(&outage_lock);
	shared = outage->held ?: outage_find(flight) ?: outage_create(flight);
	if (!shared)
		return;
	shared->holders += !outage->held;
	outage->held = shared;

	lost = outage_is_new_loss(shared, flight);
	if (lost)
		outage_note_loss(shared);
	shared->failures++;
	shared->changed = jiffies;
	shared->reason = finding.reason;
	shared->side = finding.side;
	shared->idle = flight->idle;
	shared->local = outage_address(flight_endpoint(flight->local));
	shared->local.v6.sin6_port = 0;
	strscpy(shared->device, flight->device ?: "", sizeof(shared->device));

	if (lost && outage_flaps(shared))
		outage_report_flapping(shared, flight);
	outage_log_down(shared, outage_flaps(shared) ? RDMA_REASON_LINK_FLAPPING : finding.reason);
}
EXPORT_SYMBOL_GPL(rdma_outage_begin);

static struct flight_outage *outage_let_go(struct rdma_outage *outage)
{
	struct flight_outage *shared = outage->held;

	lockdep_assert_held(&outage_lock);
	if (shared) {
		shared->holders--;
		shared->changed = jiffies;
		outage->held = NULL;
	}
	return shared;
}

/**
 * rdma_outage_release() - stop holding an outage open
 * @outage: of a connection that is not trying just now, or is about to be freed
 *
 * The outage closes soon, unless there is another failure.
 *
 * Context: Any with interrupts on.
 */
void rdma_outage_release(struct rdma_outage *outage)
{
	if (!outage->held)
		return;
	guard(spinlock_bh)(&outage_lock);
	outage_let_go(outage);
}
EXPORT_SYMBOL_GPL(rdma_outage_release);

static bool outage_any_open(const struct rdma_flight *flight)
{
	return READ_ONCE(*outage_tally(flight->net ?: &init_net));
}

/**
 * rdma_outage_end() - note that a lasting connection works
 * @outage: the connection's part; it need not have begun
 * @flight: as for rdma_outage_begin()
 *
 * The outage ends with the last of the connections that hold it.
 *
 * Context: Any with interrupts on.
 */
void rdma_outage_end(struct rdma_outage *outage,
		     const struct rdma_flight *flight)
{
	struct flight_outage *shared;

	outage->down = false;
	rdma_flight_recover(flight);
	if (!outage_any_open(flight))
		return;

	guard(spinlock_bh)(&outage_lock);
	shared = outage_let_go(outage) ?: outage_find(flight);
	if (!shared || shared->holders || shared->up)
		return;
	shared->up = true;
	shared->changed = jiffies;
	if (!outage_flaps(shared))
		outage_log_up(shared);
}
EXPORT_SYMBOL_GPL(rdma_outage_end);

/**
 * rdma_outage_forget() - note that a working connection was closed on purpose
 * @flight: as for rdma_outage_begin()
 *
 * Its earlier failures then do not count against the next one to that service.
 *
 * Context: Any with interrupts on.
 */
void rdma_outage_forget(const struct rdma_flight *flight)
{
	struct flight_outage *outage;

	if (!outage_any_open(flight))
		return;
	guard(spinlock_bh)(&outage_lock);
	outage = outage_find(flight);
	if (!outage || !outage->up)
		return;
	outage_stop_flapping(outage);
	outage_free(outage);
}
EXPORT_SYMBOL_GPL(rdma_outage_forget);

static void outage_sweep(struct work_struct *work)
{
	struct flight_outage *outage, *next;

	guard(spinlock_bh)(&outage_lock);
	list_for_each_entry_safe(outage, next, &outages, node) {
		if (outage->holders ||
		    outage_changed_within(outage, outage->up ? FLAP_CALM : OUTAGE_MEMORY))
			continue;
		outage_stop_flapping(outage);
		outage_free(outage);
	}
	if (!list_empty(&outages))
		schedule_delayed_work(&sweep_work, SWEEP_INTERVAL);
}

static int outage_visit(const struct flight_outage *outage,
			int (*visit)(const struct flight_outage_view *view, void *arg), void *arg)
{
	union outage_address service = outage_address(outage->key.service);
	struct rdma_layer layer = { .name = outage->key.module };
	struct flight_outage_view view = {
		.flight = {
			.layer = &layer,
			.net = outage->key.net,
			.local = (const struct sockaddr *)&outage->local,
			.peer = (struct sockaddr *)&service,
			.device = outage->device,
			.stage = outage->up ? "flapping" : "reconnecting",
			.side = outage->side,
			.age_ms = jiffies_to_msecs(jiffies - outage->since),
			.progress = { .established = outage->up, .tries = outage->failures },
		},
		.reason = outage_flaps(outage) ? RDMA_REASON_LINK_FLAPPING : outage->reason,
		.first_time = outage_real_time_of(outage->since),
		.last_time = outage_real_time_of(outage->changed),
		.failures = outage->failures,
		.open = !outage->idle,
	};

	return visit(&view, arg);
}

/* As flight_store_walk(), for the outages of @net that go on. */
int flight_outages_walk(const struct net *net, u64 *after_id,
			int (*visit)(const struct flight_outage_view *view, void *arg), void *arg)
{
	struct flight_outage *outage;
	int err;

	guard(spinlock_bh)(&outage_lock);
	list_for_each_entry(outage, &outages, node) {
		if (outage->id <= *after_id || outage->key.net != net || !outage_goes_on(outage))
			continue;
		err = outage_visit(outage, visit, arg);
		if (err)
			return err;
		*after_id = outage->id;
	}
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(flight_outages_walk);

/* The modules that could hold one have left the namespace before us. */
void flight_outages_drop(const struct net *net)
{
	struct flight_outage *outage, *next;

	guard(spinlock_bh)(&outage_lock);
	list_for_each_entry_safe(outage, next, &outages, node)
		if (outage->key.net == net && !WARN_ON_ONCE(outage->holders))
			outage_free(outage);
}

void flight_outages_exit(void)
{
	cancel_delayed_work_sync(&sweep_work);
}
