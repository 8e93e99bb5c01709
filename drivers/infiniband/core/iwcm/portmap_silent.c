// SPDX-License-Identifier: GPL-2.0-only
/*
 * The hosts that run no port mapper, so that a connect need not wait long for one.
 *
 * Silence alone proves nothing, since the host may be down.  It gets an entry
 * once a connect has also succeeded without a mapping.  It is still asked every
 * time, and any word from its mapper ends the entry.  In case that word is only
 * slow, each connect that fails doubles the wait.  silent_mutex guards the list.
 */
#include <linux/slab.h>
#include <net/ipv6.h>

#include "portmap.h"

#define SHORT_WAIT (HZ / 10)

struct silent_host {
	struct list_head node;
	struct in6_addr address;	/* IPv4 is mapped */
	unsigned long patience;
};

static DEFINE_MUTEX(silent_mutex);
static LIST_HEAD(silent_hosts);		/* the latest to be confirmed comes first */
static unsigned int nr_silent;

static struct in6_addr iwcm_host_address(const struct sockaddr_storage *peer)
{
	struct in6_addr address;

	if (peer->ss_family == AF_INET6)
		return ((const struct sockaddr_in6 *)peer)->sin6_addr;
	ipv6_addr_set_v4mapped(((const struct sockaddr_in *)peer)->sin_addr.s_addr, &address);
	return address;
}

static struct silent_host *iwcm_host_find(const struct sockaddr_storage *peer)
{
	struct in6_addr address = iwcm_host_address(peer);
	struct silent_host *host;

	lockdep_assert_held(&silent_mutex);

	list_for_each_entry(host, &silent_hosts, node)
		if (ipv6_addr_equal(&host->address, &address))
			return host;
	return NULL;
}

static void iwcm_host_free(struct silent_host *host)
{
	lockdep_assert_held(&silent_mutex);

	list_del(&host->node);
	kfree(host);
	nr_silent--;
}

/* How many jiffies to wait for the mapper of @peer. */
unsigned long iwcm_silent_patience(const struct sockaddr_storage *peer)
{
	struct silent_host *host;

	guard(mutex)(&silent_mutex);
	host = iwcm_host_find(peer);
	return host ? host->patience : IWCM_PM_ANSWER_TIMEOUT;
}

/* Its mapper was silent, and the connect succeeded. */
void iwcm_silent_confirm(const struct sockaddr_storage *peer)
{
	struct silent_host *old, *host = kmalloc(sizeof(*host), GFP_KERNEL);

	if (!host)
		return;
	host->address = iwcm_host_address(peer);
	host->patience = SHORT_WAIT;

	guard(mutex)(&silent_mutex);
	old = iwcm_host_find(peer);
	if (!old && nr_silent == IWCM_MAX_SILENT)
		old = list_last_entry(&silent_hosts, struct silent_host, node);
	if (old)
		iwcm_host_free(old);
	list_add(&host->node, &silent_hosts);
	nr_silent++;
}

/* Its mapper was silent, and the connect failed. */
void iwcm_silent_doubt(const struct sockaddr_storage *peer)
{
	struct silent_host *host;

	guard(mutex)(&silent_mutex);
	host = iwcm_host_find(peer);
	if (!host)
		return;
	host->patience *= 2;
	if (host->patience >= IWCM_PM_ANSWER_TIMEOUT)
		iwcm_host_free(host);
}

/* Its mapper has spoken. */
void iwcm_silent_forget(const struct sockaddr_storage *peer)
{
	struct silent_host *host;

	guard(mutex)(&silent_mutex);
	host = iwcm_host_find(peer);
	if (host)
		iwcm_host_free(host);
}

void iwcm_silent_clear(void)
{
	struct silent_host *host, *next;

	guard(mutex)(&silent_mutex);
	list_for_each_entry_safe(host, next, &silent_hosts, node)
		iwcm_host_free(host);
}
