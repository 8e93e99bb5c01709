// SPDX-License-Identifier: GPL-2.0-only
/*
 * The recorder's generic netlink family.  A reader sees its own network
 * namespace, and without CAP_NET_ADMIN there only its own user's connections.
 * The multicast message is empty, so that this rule has no second home: a
 * watcher answers it with a dump.
 */
#include <linux/pid_namespace.h>
#include <linux/rwsem.h>
#include <net/genetlink.h>
#include <net/sock.h>
#include <uapi/rdma/rdma_flight.h>

#include "flight.h"

/* Holds a report with two full trails. */
#define MESSAGE_MAX SZ_16K
#define SENTENCE_MAX 512

static struct genl_family flight_family;

static DECLARE_RWSEM(source_lock);
static const struct rdma_flight_source *live_source;

/* What a dump keeps from one buffer to the next. */
struct dump_state {
	union {
		unsigned long index;
		u64 after_id;
	};
	kuid_t uid;
	bool sees_all;
	bool with_history;
};

struct dump {
	struct sk_buff *skb;
	struct netlink_callback *cb;
};

static struct dump_state *flight_state_of(struct netlink_callback *cb)
{
	BUILD_BUG_ON(sizeof(struct dump_state) > sizeof(cb->ctx));
	return (struct dump_state *)cb->ctx;
}

static int flight_dump_start(struct netlink_callback *cb)
{
	*flight_state_of(cb) = (struct dump_state){
		.uid = NETLINK_CREDS(cb->skb)->uid,
		.sees_all = netlink_net_capable(cb->skb, CAP_NET_ADMIN),
	};
	cb->min_dump_alloc = MESSAGE_MAX;
	return 0;
}

/* Only this command has a policy, and so an array of attributes that is long enough. */
static int flight_dump_connections_start(struct netlink_callback *cb)
{
	flight_dump_start(cb);
	flight_state_of(cb)->with_history = genl_info_dump(cb)->attrs[RDMA_FLIGHT_A_WITH_HISTORY];
	return 0;
}

static bool flight_netlink_may_see(const struct dump *dump, kuid_t uid)
{
	const struct dump_state *state = flight_state_of(dump->cb);

	return state->sees_all || uid_eq(state->uid, uid);
}

static void *flight_begin_message(const struct dump *dump)
{
	const struct genlmsghdr *request = nlmsg_data(dump->cb->nlh);

	return genlmsg_put(dump->skb, NETLINK_CB(dump->cb->skb).portid,
			   dump->cb->nlh->nlmsg_seq, &flight_family, NLM_F_MULTI, request->cmd);
}

static int flight_end_message(const struct dump *dump, void *header, bool overflowed)
{
	if (overflowed) {
		genlmsg_cancel(dump->skb, header);
		return -EMSGSIZE;
	}
	genlmsg_end(dump->skb, header);
	return 0;
}

/* A full buffer is sent, and the dump goes on in the next. */
static int flight_end_buffer(const struct sk_buff *skb, int err)
{
	return err == -EMSGSIZE && skb->len ? skb->len : err;
}

/* In another pid namespace, only a live process of that namespace has a number. */
static pid_t flight_pid_for_reader(pid_t pid)
{
	if (task_is_in_init_pid_ns(current))
		return pid;
	guard(rcu)();
	return pid_vnr(find_pid_ns(pid, &init_pid_ns));
}

static int flight_put_owner(const struct dump *dump, const char *name, pid_t pid,
			    kuid_t uid)
{
	struct user_namespace *users = sk_user_ns(NETLINK_CB(dump->cb->skb).sk);
	pid_t visible_pid = flight_pid_for_reader(pid);
	struct sk_buff *skb = dump->skb;

	return flight_put_text(skb, RDMA_FLIGHT_A_OWNER, name, TASK_COMM_LEN) ||
	       (!pid && nla_put_flag(skb, RDMA_FLIGHT_A_KERNEL)) ||
	       (visible_pid && nla_put_u32(skb, RDMA_FLIGHT_A_PID, visible_pid)) ||
	       nla_put_u32(skb, RDMA_FLIGHT_A_UID, from_kuid_munged(users, uid));
}

static int flight_put_u64(struct sk_buff *skb, int type, u64 value)
{
	return nla_put_u64_64bit(skb, type, value, RDMA_FLIGHT_A_PAD);
}

static int flight_put_reason(struct sk_buff *skb, enum rdma_reason reason, u64 count)
{
	const struct flight_reason *words = flight_reason(reason);

	return nla_put_string(skb, RDMA_FLIGHT_A_REASON, words->name) ||
	       flight_put_text(skb, RDMA_FLIGHT_A_CAUSE, words->cause, SENTENCE_MAX) ||
	       flight_put_text(skb, RDMA_FLIGHT_A_ADVICE, words->advice, SENTENCE_MAX) ||
	       flight_put_u64(skb, RDMA_FLIGHT_A_COUNT, count);
}

static bool flight_netlink_is_stalled(const struct rdma_flight *flight)
{
	const struct rdma_progress *progress = &flight->progress;

	return !progress->established && (progress->left_ms || progress->obstacle) &&
	       progress->waited_ms >= RDMA_STALL_MS;
}

/* What a report would say if the wait ended now. */
static int flight_put_stall(struct sk_buff *skb, const struct rdma_flight *flight)
{
	struct flight_finding finding = {
		.reason = flight->progress.obstacle ?: RDMA_REASON_PEER_SILENT,
	};

	flight_survey(flight, &finding);
	return flight_put_reason(skb, finding.reason, 1) || flight_put_finding(skb, &finding);
}

static int flight_dump_connection(const struct rdma_flight *flight, void *arg)
{
	struct rdma_owner owner = flight_owner(flight);
	const struct dump *dump = arg;
	void *header;

	if (!flight_netlink_may_see(dump, owner.uid))
		return 0;
	header = flight_begin_message(dump);
	if (!header)
		return -EMSGSIZE;
	return flight_end_message(dump, header,
				  flight_put_owner(dump, owner.name, owner.pid, owner.uid) ||
					  flight_put_connection(dump->skb, flight) ||
					  (flight_netlink_is_stalled(flight) &&
					   flight_put_stall(dump->skb, flight)) ||
					  (flight_state_of(dump->cb)->with_history &&
					   flight_put_history(dump->skb, flight)));
}

static int flight_dump_connections(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct dump dump = { skb, cb };

	guard(rwsem_read)(&source_lock);
	if (!live_source)
		return 0;
	return flight_end_buffer(skb,
				 live_source->walk(sock_net(skb->sk), &flight_state_of(cb)->index,
						   flight_dump_connection, &dump));
}

static int flight_put_record(const struct dump *dump, const struct flight_record *record)
{
	const struct flight_key *key = &record->key;
	struct sk_buff *skb = dump->skb;

	return flight_put_u64(skb, RDMA_FLIGHT_A_ID, record->id) ||
	       (key->shelf == FLIGHT_REFUSALS &&
		nla_put_flag(skb, RDMA_FLIGHT_A_REFUSAL)) ||
	       (key->shelf == FLIGHT_CLOSES && nla_put_flag(skb, RDMA_FLIGHT_A_ORDERLY)) ||
	       (record->recovered_time &&
		flight_put_u64(skb, RDMA_FLIGHT_A_RECOVERED_TIME, record->recovered_time)) ||
	       flight_put_u64(skb, RDMA_FLIGHT_A_FIRST_TIME, record->first_time) ||
	       flight_put_u64(skb, RDMA_FLIGHT_A_LAST_TIME, record->last_time) ||
	       nla_put_s32(skb, RDMA_FLIGHT_A_CODE, key->code) ||
	       flight_put_reason(skb, key->reason, record->count) ||
	       flight_put_owner(dump, key->owner, record->pid, key->uid) ||
	       nla_append(skb, record->size, record->attributes);
}

static int flight_dump_report(const struct flight_record *record, void *arg)
{
	const struct dump *dump = arg;
	void *header;

	if (!flight_netlink_may_see(dump, record->key.uid))
		return 0;
	header = flight_begin_message(dump);
	if (!header)
		return -EMSGSIZE;
	return flight_end_message(dump, header, flight_put_record(dump, record));
}

static int flight_dump_reports(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct dump dump = { skb, cb };

	return flight_end_buffer(skb, flight_store_walk(&flight_net(sock_net(skb->sk))->store,
							&flight_state_of(cb)->after_id,
							flight_dump_report, &dump));
}

static int flight_put_outage(const struct dump *dump, const struct flight_outage_view *view)
{
	struct sk_buff *skb = dump->skb;

	return (view->open && nla_put_flag(skb, RDMA_FLIGHT_A_OPEN)) ||
	       flight_put_u64(skb, RDMA_FLIGHT_A_FIRST_TIME, view->first_time) ||
	       flight_put_u64(skb, RDMA_FLIGHT_A_LAST_TIME, view->last_time) ||
	       flight_put_reason(skb, view->reason, view->failures) ||
	       nla_put_u32(skb, RDMA_FLIGHT_A_SIDE, view->flight.side) ||
	       flight_put_owner(dump, view->flight.layer->name, 0, GLOBAL_ROOT_UID) ||
	       flight_put_connection(skb, &view->flight);
}

static int flight_dump_outage(const struct flight_outage_view *view, void *arg)
{
	void *header = flight_begin_message(arg);

	return header ? flight_end_message(arg, header, flight_put_outage(arg, view)) : -EMSGSIZE;
}

static int flight_dump_outages(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct dump dump = { skb, cb };

	if (!flight_netlink_may_see(&dump, GLOBAL_ROOT_UID))
		return 0;
	return flight_end_buffer(skb, flight_outages_walk(sock_net(skb->sk),
							  &flight_state_of(cb)->after_id,
							  flight_dump_outage, &dump));
}

/* Totals, which name nobody and so are open to all. */
struct summary {
	struct dump dump;
	u32 hidden_reports;
	u32 open_outages;
	u32 listeners;
	u32 connected;
	u32 waiting;
	struct flight_histogram connects;
};

static int flight_sum_report(const struct flight_record *record, void *arg)
{
	struct summary *sum = arg;

	sum->hidden_reports += record->key.shelf != FLIGHT_CLOSES &&
			       !flight_netlink_may_see(&sum->dump, record->key.uid);
	return 0;
}

static int flight_sum_outage(const struct flight_outage_view *view, void *arg)
{
	((struct summary *)arg)->open_outages += view->open;
	return 0;
}

static int flight_sum_connection(const struct rdma_flight *flight, void *arg)
{
	struct summary *sum = arg;

	if (flight->listening)
		sum->listeners++;
	else if (flight->progress.established)
		sum->connected++;
	else if (flight->progress.left_ms || flight->progress.obstacle)
		sum->waiting++;
	return 0;
}

static void flight_netlink_summarise(struct net *net, struct summary *sum)
{
	struct flight_net *recorder = flight_net(net);
	int cpu;

	flight_store_walk(&recorder->store, &(u64){ 0 }, flight_sum_report, sum);
	flight_outages_walk(net, &(u64){ 0 }, flight_sum_outage, sum);
	for_each_possible_cpu(cpu) {
		const struct flight_histogram *part = per_cpu_ptr(recorder->connects, cpu);

		for (int i = 0; i <= FLIGHT_NR_BOUNDS; i++)
			sum->connects.counts[i] += READ_ONCE(part->counts[i]);
		sum->connects.sum_us += READ_ONCE(part->sum_us);
	}
	guard(rwsem_read)(&source_lock);
	if (live_source)
		live_source->walk(net, &(unsigned long){ 0 }, flight_sum_connection, sum);
}

static int flight_put_summary(struct sk_buff *skb, const struct summary *sum)
{
	return nla_put_u32(skb, RDMA_FLIGHT_A_HIDDEN_REPORTS, sum->hidden_reports) ||
	       nla_put_u32(skb, RDMA_FLIGHT_A_OPEN_OUTAGES, sum->open_outages) ||
	       nla_put_u32(skb, RDMA_FLIGHT_A_LISTENERS, sum->listeners) ||
	       nla_put_u32(skb, RDMA_FLIGHT_A_CONNECTED, sum->connected) ||
	       nla_put_u32(skb, RDMA_FLIGHT_A_WAITING, sum->waiting) ||
	       nla_put(skb, RDMA_FLIGHT_A_CONNECT_BOUNDS_US, sizeof(flight_bounds_us),
		       flight_bounds_us) ||
	       nla_put(skb, RDMA_FLIGHT_A_CONNECT_COUNTS, sizeof(sum->connects.counts),
		       sum->connects.counts) ||
	       flight_put_u64(skb, RDMA_FLIGHT_A_CONNECT_SUM_US, sum->connects.sum_us);
}

static int flight_dump_summary(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct summary sum = { .dump = { skb, cb } };
	void *header = flight_begin_message(&sum.dump);

	if (!header)
		return -EMSGSIZE;
	flight_netlink_summarise(sock_net(skb->sk), &sum);
	return flight_end_message(&sum.dump, header, flight_put_summary(skb, &sum));
}

static int flight_dump_counter(const struct dump *dump, enum rdma_reason reason)
{
	struct sk_buff *skb = dump->skb;
	u64 count = atomic64_read(&flight_net(sock_net(skb->sk))->counters[reason]);
	void *header = flight_begin_message(dump);

	if (!header)
		return -EMSGSIZE;
	return flight_end_message(dump, header,
				  flight_put_reason(skb, reason, count) ||
				  nla_put_string(skb, RDMA_FLIGHT_A_LAYER,
						 flight_reason(reason)->layer));
}

static int flight_dump_counters(struct sk_buff *skb, struct netlink_callback *cb)
{
	unsigned long *last_reason = &flight_state_of(cb)->index;
	struct dump dump = { skb, cb };

	for (; *last_reason + 1 < RDMA_NR_REASONS; ++*last_reason)
		if (flight_dump_counter(&dump, *last_reason + 1))
			return flight_end_buffer(skb, -EMSGSIZE);
	return 0;
}

/**
 * rdma_flight_set_source() - name the module that lists live connections
 * @source: its walker, or NULL to withdraw it
 *
 * Context: Sleeps until no dump is inside the previous source.
 */
void rdma_flight_set_source(const struct rdma_flight_source *source)
{
	guard(rwsem_write)(&source_lock);
	live_source = source;
}
EXPORT_SYMBOL_GPL(rdma_flight_set_source);

bool flight_netlink_watched(struct net *net)
{
	return genl_has_listeners(&flight_family, net, 0) > 0;
}

void flight_netlink_notify(struct net *net)
{
	struct sk_buff *skb = genlmsg_new(0, GFP_KERNEL);
	void *header;

	if (!skb)
		return;
	header = genlmsg_put(skb, 0, 0, &flight_family, 0, RDMA_FLIGHT_CMD_REPORT_NTF);
	if (!header) {
		nlmsg_free(skb);
		return;
	}
	genlmsg_end(skb, header);
	genlmsg_multicast_netns(&flight_family, net, skb, 0, 0, GFP_KERNEL);
}

static const struct nla_policy connection_policy[RDMA_FLIGHT_A_WITH_HISTORY + 1] = {
	[RDMA_FLIGHT_A_WITH_HISTORY] = { .type = NLA_FLAG },
};

static const struct genl_ops flight_ops[] = {
	{
		.cmd = RDMA_FLIGHT_CMD_CONNECTION_GET,
		.start = flight_dump_connections_start,
		.dumpit = flight_dump_connections,
		.policy = connection_policy,
		.maxattr = RDMA_FLIGHT_A_WITH_HISTORY,
	}, {
		.cmd = RDMA_FLIGHT_CMD_REPORT_GET,
		.start = flight_dump_start,
		.dumpit = flight_dump_reports,
	}, {
		.cmd = RDMA_FLIGHT_CMD_COUNTER_GET,
		.dumpit = flight_dump_counters,
	}, {
		.cmd = RDMA_FLIGHT_CMD_OUTAGE_GET,
		.start = flight_dump_start,
		.dumpit = flight_dump_outages,
	}, {
		.cmd = RDMA_FLIGHT_CMD_SUMMARY_GET,
		.start = flight_dump_start,
		.dumpit = flight_dump_summary,
	},
};

static const struct genl_multicast_group flight_groups[] = {
	{ .name = RDMA_FLIGHT_MCGRP_REPORTS },
};

static struct genl_family flight_family __ro_after_init = {
	.name = RDMA_FLIGHT_FAMILY_NAME,
	.version = RDMA_FLIGHT_FAMILY_VERSION,
	.module = THIS_MODULE,
	.netnsok = true,
	.parallel_ops = true,
	.ops = flight_ops,
	.n_ops = ARRAY_SIZE(flight_ops),
	.mcgrps = flight_groups,
	.n_mcgrps = ARRAY_SIZE(flight_groups),
};

int __init flight_netlink_init(void)
{
	return genl_register_family(&flight_family);
}

void flight_netlink_exit(void)
{
	genl_unregister_family(&flight_family);
}
