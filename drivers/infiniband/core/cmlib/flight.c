// SPDX-License-Identifier: GPL-2.0-only
/*
 * Takes reports and counts from the other modules, in any context, and files
 * them in the recorder of their network namespace.
 */
#include <kunit/visibility.h>
#include <linux/cred.h>
#include <linux/ctype.h>
#include <linux/ratelimit.h>
#include <net/netlink.h>
#include <net/netns/generic.h>
#include <uapi/rdma/rdma_flight.h>

#include "flight.h"

#define CREATE_TRACE_POINTS
#include "flight_trace.h"

#define SAMPLES_PER_SECOND 32
#define NOTIFY_DELAY (HZ / 20)

const u32 flight_bounds_us[FLIGHT_NR_BOUNDS] = {
	250, 1000, 2500, 10000, 25000, 100000, 250000, 1000000, 2500000, 5000000, 10000000, 60000000
};

static unsigned int flight_net_id __read_mostly;

/* Users can make namespaces, so all but the initial one share a bound. */
static atomic_t container_records = ATOMIC_INIT(4096);

struct flight_net *flight_net(const struct net *net)
{
	return net_generic(net, flight_net_id);
}
EXPORT_SYMBOL_IF_KUNIT(flight_net);

/**
 * rdma_owner_init() - note who makes a connection
 * @owner: filled in
 * @kernel_name: the kernel module, or NULL for the current task
 */
void rdma_owner_init(struct rdma_owner *owner, const char *kernel_name)
{
	*owner = (struct rdma_owner){ .uid = GLOBAL_ROOT_UID };
	strscpy_pad(owner->name, kernel_name ?: current->comm, sizeof(owner->name));
	if (!kernel_name) {
		owner->pid = task_tgid_nr(current);
		owner->uid = current_uid();
	}
}
EXPORT_SYMBOL_GPL(rdma_owner_init);

struct rdma_owner flight_owner(const struct rdma_flight *flight)
{
	struct rdma_owner owner;

	if (flight->owner)
		return *flight->owner;
	rdma_owner_init(&owner, flight->layer->name);
	return owner;
}

/* "?" if there is no address. */
void flight_format_address(char text[FLIGHT_ADDRESS_MAX],
			   const struct sockaddr *address)
{
	struct flight_endpoint end = flight_endpoint(address);

	if (!end.length)
		strscpy(text, "?", FLIGHT_ADDRESS_MAX);
	else if (end.length == sizeof(end.address))
		snprintf(text, FLIGHT_ADDRESS_MAX, "[%pI6c]:%u", &end.address, end.port);
	else
		snprintf(text, FLIGHT_ADDRESS_MAX, "%pI4:%u", &end.address, end.port);
}

/* The client's port changes with each try, and is left out. */
static void flight_service_ends(const struct rdma_flight *flight, struct flight_endpoint *local,
				struct flight_endpoint *peer)
{
	*local = flight_endpoint(flight->local);
	*peer = flight_endpoint(flight->peer);
	if (flight->passive)
		peer->port = 0;
	else if (peer->length)
		local->port = 0;
}

static enum flight_shelf flight_shelf_for(const struct rdma_flight *flight)
{
	if (flight->orderly)
		return FLIGHT_CLOSES;
	return flight->passive && !flight->trail ? FLIGHT_REFUSALS : FLIGHT_FAILURES;
}

static void flight_make_key(struct flight_key *key, const struct rdma_flight *flight,
			    enum rdma_reason reason, int code)
{
	struct rdma_owner owner = flight_owner(flight);

	memset(key, 0, sizeof(*key));
	key->reason = reason;
	key->shelf = flight_shelf_for(flight);
	key->code = code;
	key->uid = owner.uid;
	key->device_port = flight->port;
	flight_service_ends(flight, &key->local, &key->peer);
	strscpy_pad(key->owner, owner.name, sizeof(key->owner));
	strscpy_pad(key->layer, flight->layer->name, sizeof(key->layer));
	strscpy_pad(key->device, flight->device ?: "", sizeof(key->device));
}

static struct flight_record *flight_describe(const struct rdma_flight *flight,
					     const struct flight_key *key,
					     const struct flight_finding *finding)
{
	const gfp_t gfp = GFP_ATOMIC | __GFP_NOWARN;
	struct flight_record *record = NULL;
	struct sk_buff *skb;

	skb = alloc_skb(flight_encoded_size(flight), gfp);
	if (!skb)
		return NULL;
	if (!flight_put_connection(skb, flight) && !flight_put_history(skb, flight) &&
	    !flight_put_finding(skb, finding))
		record = kmalloc(struct_size(record, attributes, skb->len), gfp);
	if (record) {
		record->key = *key;
		record->pid = flight->owner ? flight->owner->pid : 0;
		record->recovered_time = flight->recovered;
		record->size = skb->len;
		memcpy(record->attributes, skb->data, skb->len);
	}
	consume_skb(skb);
	return record;
}

/* In a flood a repeat only counts, and a new refusal or close is not kept at all. */
static bool flight_file_report(struct flight_net *recorder, const struct rdma_flight *flight,
			       const struct flight_key *key, const struct flight_finding *finding)
{
	struct flight_record *record;

	if (!__ratelimit(&recorder->samples[key->shelf])) {
		if (flight_store_fold(&recorder->store, key, flight->recovered))
			return true;
		if (key->shelf != FLIGHT_FAILURES)
			return false;
	}
	record = flight_describe(flight, key, finding);
	return record ? flight_store_add(&recorder->store, record) :
			flight_store_fold(&recorder->store, key, flight->recovered);
}

static noinline void flight_trace_report(const struct net *net,
					 const struct rdma_flight *flight,
					 const struct flight_key *key, char *detail)
{
	char local[FLIGHT_ADDRESS_MAX], peer[FLIGHT_ADDRESS_MAX], *c;

	/* The detail may quote a process name, which must not forge a line. */
	for (c = detail; *c; c++)
		if (!isascii(*c) || !isprint(*c))
			*c = '?';
	flight_format_address(local, flight->local);
	flight_format_address(peer, flight->peer);
	trace_rdma_flight_report(net, key, key->layer, key->device, local, peer, detail);
}

/*
 * A namespace whose last user has gone is being torn down, our part included.
 * One that still has a user stays whole until the RCU read section ends.
 */
static struct flight_net *flight_live_recorder(const struct net *net)
{
	lockdep_assert_in_rcu_read_lock();
	return check_net(net) ? flight_net(net) : NULL;
}

/**
 * rdma_flight_count() - count a drop that needs no report
 * @net: its namespace, or NULL for the initial one
 * @reason: why; RDMA_REASON_NONE counts nothing
 *
 * Context: Any.
 */
void rdma_flight_count(const struct net *net, enum rdma_reason reason)
{
	struct flight_net *recorder;

	if (!reason || WARN_ON_ONCE(reason >= RDMA_NR_REASONS))
		return;
	guard(rcu)();
	recorder = flight_live_recorder(net ?: &init_net);
	if (!recorder)
		return;
	atomic64_inc(&recorder->counters[reason]);
	trace_rdma_flight_count(recorder->net, reason);
}
EXPORT_SYMBOL_GPL(rdma_flight_count);

/**
 * rdma_flight_report() - count a failure, and keep its description
 * @flight: the connection, which must not change meanwhile
 * @reason: its first cause; RDMA_REASON_NONE reports nothing
 * @code: the raw errno or reject code
 * @fmt: the facts of this case in one short sentence, or NULL
 *
 * The owner of @flight can read the report, so @fmt must tell nothing that this
 * user may not know.
 *
 * Context: Any.
 */
void rdma_flight_report(const struct rdma_flight *flight,
			enum rdma_reason reason, int code, const char *fmt, ...)
{
	struct flight_finding finding = { .reason = reason };
	struct flight_net *recorder;
	struct flight_key key;
	va_list args;

	guard(rcu)();
	recorder = flight_live_recorder(flight->net ?: &init_net);
	if (!recorder || !reason || flight->quiet)
		return;
	if (fmt) {
		va_start(args, fmt);
		vsnprintf(finding.detail, sizeof(finding.detail), fmt, args);
		va_end(args);
	}
	flight_survey(flight, &finding);
	flight_make_key(&key, flight, finding.reason, code);

	rdma_flight_count(recorder->net, finding.reason);
	if (!flight_file_report(recorder, flight, &key, &finding))
		rdma_flight_count(recorder->net, RDMA_REASON_REPORT_NOT_KEPT);
	else if (flight_netlink_watched(recorder->net))
		schedule_delayed_work(&recorder->notify, NOTIFY_DELAY);
	if (trace_rdma_flight_report_enabled())
		flight_trace_report(recorder->net, flight, &key, finding.detail);
}
EXPORT_SYMBOL_GPL(rdma_flight_report);

/* One user's success tells nothing to another, but the kernel's is for all. */
void flight_recover(const struct rdma_flight *flight, enum rdma_reason reason, u64 time)
{
	struct flight_net *recorder;
	struct flight_key key;

	guard(rcu)();
	recorder = flight_live_recorder(flight->net ?: &init_net);
	flight_service_ends(flight, &key.local, &key.peer);
	if (!recorder || !flight_store_may_recover(&recorder->store, &key.local, &key.peer))
		return;
	flight_make_key(&key, flight, reason, 0);
	flight_store_recover(&recorder->store, &key, !flight->owner || !flight->owner->pid,
			     time ?: ktime_get_real_ns());
}

/**
 * rdma_flight_recover() - mark the reports of a service that works again
 * @flight: a connection that is up; with no peer, a listener or a device's port
 *
 * Context: Any.
 */
void rdma_flight_recover(const struct rdma_flight *flight)
{
	flight_recover(flight, RDMA_REASON_NONE, 0);
}
EXPORT_SYMBOL_GPL(rdma_flight_recover);

/**
 * rdma_flight_retract() - drop a report whose condition has passed without harm
 * @flight: as it was reported
 * @reason: likewise; the code was 0
 *
 * Context: Any.
 */
void rdma_flight_retract(const struct rdma_flight *flight, enum rdma_reason reason)
{
	struct flight_net *recorder;
	struct flight_key key;

	guard(rcu)();
	recorder = flight_live_recorder(flight->net ?: &init_net);
	flight_make_key(&key, flight, reason, 0);
	if (recorder)
		flight_store_retract(&recorder->store, &key);
}
EXPORT_SYMBOL_GPL(rdma_flight_retract);

/**
 * rdma_flight_time_connect() - add a successful connect to the histogram
 * @net: its namespace, which the caller holds
 * @ns: from the call to the peer's accept
 *
 * Context: Any.
 */
void rdma_flight_time_connect(const struct net *net, u64 ns)
{
	struct flight_histogram __percpu *connects = flight_net(net)->connects;
	u64 us = div_u64(ns, NSEC_PER_USEC);
	int bucket = 0;

	while (bucket < FLIGHT_NR_BOUNDS && us > flight_bounds_us[bucket])
		bucket++;
	this_cpu_inc(connects->counts[bucket]);
	this_cpu_add(connects->sum_us, us);
}
EXPORT_SYMBOL_GPL(rdma_flight_time_connect);

static void flight_notify_watchers(struct work_struct *work)
{
	flight_netlink_notify(container_of(work, struct flight_net, notify.work)->net);
}

static int __net_init flight_net_init(struct net *net)
{
	struct flight_net *recorder = flight_net(net);
	int shelf;

	recorder->connects = alloc_percpu(struct flight_histogram);
	if (!recorder->connects)
		return -ENOMEM;
	recorder->net = net;
	flight_store_init(&recorder->store,
			  net_eq(net, &init_net) ? NULL : &container_records);
	for (shelf = 0; shelf < FLIGHT_NR_SHELVES; shelf++) {
		ratelimit_state_init(&recorder->samples[shelf], HZ, SAMPLES_PER_SECOND);
		/* This keeps the rate limit from logging what it held back. */
		ratelimit_set_flags(&recorder->samples[shelf], RATELIMIT_MSG_ON_RELEASE);
	}
	INIT_DELAYED_WORK(&recorder->notify, flight_notify_watchers);
	return 0;
}

static void __net_exit flight_net_exit(struct net *net)
{
	struct flight_net *recorder = flight_net(net);

	flight_outages_drop(net);
	cancel_delayed_work_sync(&recorder->notify);
	flight_store_destroy(&recorder->store);
	free_percpu(recorder->connects);
}

static struct pernet_operations flight_net_ops = {
	.init = flight_net_init,
	.exit = flight_net_exit,
	.id = &flight_net_id,
	.size = sizeof(struct flight_net),
};

int __init flight_init(void)
{
	return register_pernet_subsys(&flight_net_ops);
}

void flight_exit(void)
{
	unregister_pernet_subsys(&flight_net_ops);
	flight_outages_exit();
}
