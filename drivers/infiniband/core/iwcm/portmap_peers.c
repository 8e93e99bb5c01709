// SPDX-License-Identifier: GPL-2.0-only
/*
 * The real addresses of peers that are about to connect.  The daemon announces
 * one for every query that reaches it over UDP, so the table is bounded and
 * the oldest entry makes way.  peers_mutex guards it.
 */
#include <linux/hashtable.h>
#include <linux/in.h>
#include <linux/jhash.h>
#include <linux/slab.h>
#include <net/ipv6.h>
#include <rdma/cm_flight.h>

#include "portmap.h"

#define PEER_LIFETIME (60 * HZ)

/* The parts of an address that count.  The daemon leaves the rest undefined. */
struct endpoint {
	struct in6_addr addr;
	__be16 port;
	sa_family_t family;
};

struct peer_key {
	struct endpoint mapped_local;
	struct endpoint mapped_remote;
};

struct peer {
	struct hlist_node by_key;
	struct list_head by_age;
	unsigned long expires;
	struct peer_key key;
	struct endpoint remote;
};

static DEFINE_MUTEX(peers_mutex);
static DEFINE_HASHTABLE(peers_by_key, 8);
static LIST_HEAD(peers_by_age);
static unsigned int nr_peers;

static struct endpoint iwcm_endpoint_of(const struct sockaddr_storage *address)
{
	const struct sockaddr_in6 *sin6 = (const void *)address;
	const struct sockaddr_in *sin = (const void *)address;
	struct endpoint end = { .family = address->ss_family };

	if (end.family == AF_INET) {
		end.addr.s6_addr32[0] = sin->sin_addr.s_addr;
		end.port = sin->sin_port;
	} else if (end.family == AF_INET6) {
		end.addr = sin6->sin6_addr;
		end.port = sin6->sin6_port;
	}
	return end;
}

static void iwcm_endpoint_adopt(struct sockaddr_storage *to, const struct endpoint *end)
{
	bool wildcard = ipv6_addr_any(&end->addr) || end->family != to->ss_family;
	struct sockaddr_in6 *sin6 = (void *)to;
	struct sockaddr_in *sin = (void *)to;

	if (to->ss_family == AF_INET) {
		sin->sin_port = end->port;
		if (!wildcard)
			sin->sin_addr.s_addr = end->addr.s6_addr32[0];
	} else if (to->ss_family == AF_INET6) {
		sin6->sin6_port = end->port;
		if (!wildcard)
			sin6->sin6_addr = end->addr;
	}
}

bool iwcm_addr_equal(const struct sockaddr_storage *a,
		     const struct sockaddr_storage *b)
{
	struct endpoint x = iwcm_endpoint_of(a), y = iwcm_endpoint_of(b);

	return !memcmp(&x, &y, sizeof(x));
}

/* Take the port of @from, and its address unless that is the wildcard. */
void iwcm_addr_adopt(struct sockaddr_storage *to,
		     const struct sockaddr_storage *from)
{
	struct endpoint end = iwcm_endpoint_of(from);

	iwcm_endpoint_adopt(to, &end);
}

static u32 iwcm_peer_hash(const struct peer_key *key)
{
	return jhash(key, sizeof(*key), 0);
}

static struct peer *iwcm_peer_find(const struct peer_key *key)
{
	struct peer *peer;

	lockdep_assert_held(&peers_mutex);

	hash_for_each_possible(peers_by_key, peer, by_key, iwcm_peer_hash(key))
		if (!memcmp(&peer->key, key, sizeof(*key)))
			return peer;
	return NULL;
}

static void iwcm_peer_free(struct peer *peer)
{
	lockdep_assert_held(&peers_mutex);

	hash_del(&peer->by_key);
	list_del(&peer->by_age);
	kfree(peer);
	WRITE_ONCE(nr_peers, nr_peers - 1);
}

static void iwcm_peers_trim(unsigned int limit)
{
	struct peer *peer, *next;

	list_for_each_entry_safe(peer, next, &peers_by_age, by_age) {
		if (nr_peers <= limit && time_before(jiffies, peer->expires))
			break;
		rdma_flight_count(&init_net, RDMA_REASON_IW_MAPPER_PEER_FORGOTTEN);
		iwcm_peer_free(peer);
	}
}

/* Returns 0 or -ENOMEM. */
int iwcm_peers_add(const struct sockaddr_storage *mapped_local,
		   const struct sockaddr_storage *mapped_remote,
		   const struct sockaddr_storage *remote)
{
	struct peer *old, *peer = kmalloc(sizeof(*peer), GFP_KERNEL);

	if (!peer)
		return -ENOMEM;
	peer->key.mapped_local = iwcm_endpoint_of(mapped_local);
	peer->key.mapped_remote = iwcm_endpoint_of(mapped_remote);
	peer->remote = iwcm_endpoint_of(remote);

	guard(mutex)(&peers_mutex);
	old = iwcm_peer_find(&peer->key);
	if (old)
		iwcm_peer_free(old);
	iwcm_peers_trim(IWCM_MAX_PEERS - 1);
	peer->expires = jiffies + PEER_LIFETIME;
	hash_add(peers_by_key, &peer->by_key, iwcm_peer_hash(&peer->key));
	list_add_tail(&peer->by_age, &peers_by_age);
	WRITE_ONCE(nr_peers, nr_peers + 1);
	return 0;
}

/* If the mapped address @remote was announced, make it the real one, once. */
bool iwcm_peers_take(const struct sockaddr_storage *mapped_local,
		     struct sockaddr_storage *remote)
{
	struct peer_key key;
	struct peer *peer;

	if (!READ_ONCE(nr_peers))
		return false;
	key.mapped_local = iwcm_endpoint_of(mapped_local);
	key.mapped_remote = iwcm_endpoint_of(remote);

	guard(mutex)(&peers_mutex);
	iwcm_peers_trim(IWCM_MAX_PEERS);
	peer = iwcm_peer_find(&key);
	if (!peer)
		return false;
	iwcm_endpoint_adopt(remote, &peer->remote);
	iwcm_peer_free(peer);
	return true;
}

void iwcm_peers_clear(void)
{
	guard(mutex)(&peers_mutex);
	iwcm_peers_trim(0);
}
