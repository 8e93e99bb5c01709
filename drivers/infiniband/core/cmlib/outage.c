// SPDX-License-Identifier: GPL-2.0-only
/*
 * The two log lines of a lasting connection that goes down and comes back.
 *
 * A mount that retries makes a new transport each time, so the outages that
 * were logged lately are remembered by peer, and a successor takes one over.
 */
#include <linux/cleanup.h>
#include <linux/printk.h>
#include <linux/ratelimit.h>

#include "flight.h"

#define MEMO_LIFE (60 * HZ)

struct outage_memo {
	struct {
		u64 net_cookie;
		char layer[FLIGHT_NAME_MAX];
		char peer[FLIGHT_ADDRESS_MAX];
	} key;
	enum rdma_reason reason;
	unsigned long since;
	u64 expires;
};

static DEFINE_RATELIMIT_STATE(outage_lines, 10 * HZ, 10);
static DEFINE_SPINLOCK(memo_lock);
static struct outage_memo memos[16];

static void memo_describe(struct outage_memo *memo, const struct rdma_flight *flight)
{
	memset(memo, 0, sizeof(*memo));
	memo->key.net_cookie = (flight->net ?: &init_net)->net_cookie;
	strscpy_pad(memo->key.layer, flight->layer->name, sizeof(memo->key.layer));
	flight_format_address(memo->key.peer, flight->peer);
}

static struct outage_memo *memo_find(const struct outage_memo *wanted)
{
	struct outage_memo *memo;

	lockdep_assert_held(&memo_lock);
	for (memo = memos; memo < memos + ARRAY_SIZE(memos); memo++)
		if (time_is_after_jiffies64(memo->expires) &&
		    !memcmp(&memo->key, &wanted->key, sizeof(memo->key)))
			return memo;
	return NULL;
}

static struct outage_memo *memo_oldest(void)
{
	struct outage_memo *memo, *oldest = memos;

	lockdep_assert_held(&memo_lock);
	for (memo = memos; memo < memos + ARRAY_SIZE(memos); memo++)
		if (memo->expires < oldest->expires)
			oldest = memo;
	return oldest;
}

/**
 * rdma_outage_begin() - log a failure, unless this outage has been logged
 * @outage: of the lasting connection
 * @flight: gives the layer, the namespace and the peer
 * @reason: why it is down
 *
 * Context: Any.  The caller serialises this with rdma_outage_end().
 */
void rdma_outage_begin(struct rdma_outage *outage,
		       const struct rdma_flight *flight, enum rdma_reason reason)
{
	struct outage_memo this, *memo;

	if (!outage->down)
		*outage = (struct rdma_outage){ .since = jiffies, .down = true };
	if (outage->logged)
		return;
	memo_describe(&this, flight);

	guard(spinlock_irqsave)(&memo_lock);
	memo = memo_find(&this);
	if (memo && memo->reason == reason)
		outage->since = memo->since;
	else if (__ratelimit(&outage_lines))
		pr_warn("%s: connection to %s is down: %s. See 'cmstat why'\n",
			this.key.layer, this.key.peer, flight_reason(reason)->cause);
	else
		return;

	outage->logged = true;
	this.reason = reason;
	this.since = outage->since;
	this.expires = get_jiffies_64() + MEMO_LIFE;
	*(memo ?: memo_oldest()) = this;
}
EXPORT_SYMBOL_GPL(rdma_outage_begin);

/**
 * rdma_outage_end() - log the recovery, if a failure was logged
 * @outage: of the lasting connection; need not have begun
 * @flight: gives the layer, the namespace and the peer
 *
 * Context: Any.
 */
void rdma_outage_end(struct rdma_outage *outage,
		     const struct rdma_flight *flight)
{
	struct outage_memo this, *memo;
	unsigned long tenths;

	memo_describe(&this, flight);

	guard(spinlock_irqsave)(&memo_lock);
	memo = memo_find(&this);
	if (memo || (outage->logged && __ratelimit(&outage_lines))) {
		tenths = (jiffies - (memo ? memo->since : outage->since)) / (HZ / 10);
		pr_info("%s: connection to %s is up after %lu.%lu s\n",
			this.key.layer, this.key.peer, tenths / 10, tenths % 10);
	}
	if (memo)
		memo->expires = 0;
	*outage = (struct rdma_outage){};
}
EXPORT_SYMBOL_GPL(rdma_outage_end);
