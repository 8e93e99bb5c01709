// SPDX-License-Identifier: GPL-2.0-only
/* Which addresses are one peer, in each network namespace. */
#include <linux/hashtable.h>
#include <linux/in.h>
#include <linux/module.h>
#include <linux/netlink.h>
#include <linux/notifier.h>
#include <net/netns/generic.h>

#include "mpath.h"

DEFINE_SPINLOCK(mpath_lock);
DEFINE_MUTEX(mpath_mutex);	/* keeps peers from being removed */

static DEFINE_HASHTABLE(mpath_paths, 10);
static BLOCKING_NOTIFIER_HEAD(mpath_chain);
static unsigned int mpath_net_id __read_mostly;
static u64 mpath_last_id;

#define for_each_path_to(path, address) \
	hash_for_each_possible(mpath_paths, path, hash_node, ipv6_addr_hash(address))

/**
 * rdma_mpath_address() - an IP address as the table keeps it
 * @address: of any family
 *
 * Return: the address, v4-mapped if need be; none for a wildcard or another family.
 */
struct in6_addr rdma_mpath_address(const struct sockaddr *address)
{
	const struct sockaddr_in *v4 = (const void *)address;
	struct in6_addr ip = {};

	if (address->sa_family == AF_INET6)
		ip = ((const struct sockaddr_in6 *)address)->sin6_addr;
	else if (address->sa_family == AF_INET && v4->sin_addr.s_addr)
		ipv6_addr_set_v4mapped(v4->sin_addr.s_addr, &ip);
	return ip;
}
EXPORT_SYMBOL_GPL(rdma_mpath_address);

/**
 * rdma_mpath_sockaddr() - the reverse of rdma_mpath_address()
 * @out: has room for a struct sockaddr_in6
 * @address: from the table
 * @port: in host order
 *
 * Return: @out, or NULL if there is no address.
 */
struct sockaddr *rdma_mpath_sockaddr(void *out, const struct in6_addr *address, u16 port)
{
	if (ipv6_addr_any(address))
		return NULL;
	if (ipv6_addr_v4mapped(address))
		*(struct sockaddr_in *)out =
			(struct sockaddr_in){ AF_INET, htons(port), { address->s6_addr32[3] } };
	else
		*(struct sockaddr_in6 *)out =
			(struct sockaddr_in6){ AF_INET6, htons(port), .sin6_addr = *address };
	return out;
}
EXPORT_SYMBOL_GPL(rdma_mpath_sockaddr);

struct mpath_net *mpath_net(const struct net *net)
{
	return net_generic(net, mpath_net_id);
}

struct mpath_peer *mpath_peer_alloc(struct net *net, const struct rdma_mpath_ends *ends,
				    unsigned int count, gfp_t gfp)
{
	struct mpath_peer *peer = kzalloc(struct_size(peer, paths, count), gfp);

	if (!peer)
		return NULL;
	peer->net = net;
	peer->nr_paths = count;
	mpath_for_each_path(path, peer) {
		path->peer = peer;
		path->ends = *ends++;
		path->cookie = get_random_u64();
		path->up = true;
		INIT_LIST_HEAD(&path->links);
	}
	return peer;
}

static void mpath_hash(struct mpath_peer *peer)
{
	lockdep_assert_held(&mpath_lock);
	mpath_for_each_path(path, peer)
		hash_add(mpath_paths, &path->hash_node, ipv6_addr_hash(&path->ends.peer));
}

static void mpath_unhash(struct mpath_peer *peer)
{
	lockdep_assert_held(&mpath_lock);
	mpath_for_each_path(path, peer)
		hash_del(&path->hash_node);
}

/* An entry holds the module, so that unloading its last user does not lose the table. */
static void mpath_publish(struct mpath_peer *peer)
{
	struct mpath_net *table = mpath_net(peer->net);

	lockdep_assert_held(&mpath_lock);
	peer->pending = false;
	peer->id = ++mpath_last_id;
	list_add_tail(&peer->node, &table->peers);
	if (peer->trunk)
		return;
	WRITE_ONCE(table->nr_peers, table->nr_peers + 1);
	__module_get(THIS_MODULE);
}

/* Its links are asked to look for their place again. */
void mpath_peer_remove(struct mpath_peer *peer)
{
	struct mpath_net *table = mpath_net(peer->net);
	struct rdma_mpath_link *link, *next;

	lockdep_assert_held(&mpath_mutex);
	mpath_for_each_path(path, peer) {
		list_for_each_entry_safe(link, next, &path->links, node) {
			link->kick(link);
			mpath_detach(link);
		}
	}
	mpath_unhash(peer);
	list_del(&peer->node);
	if (!peer->trunk) {
		WRITE_ONCE(table->nr_peers, table->nr_peers - 1);
		module_put(THIS_MODULE);
	}
	kfree(peer);
}

static bool mpath_leads_to(const struct mpath_path *path, const struct net *net,
			   const struct in6_addr *address)
{
	return net_eq(path->peer->net, net) && ipv6_addr_equal(&path->ends.peer, address);
}

static struct mpath_peer *mpath_find_entry(const struct net *net, const struct in6_addr *address)
{
	struct mpath_path *path;

	lockdep_assert_held(&mpath_lock);
	for_each_path_to(path, address)
		if (mpath_leads_to(path, net, address) && !path->peer->trunk &&
		    !path->peer->pending)
			return path->peer;
	return NULL;
}

static bool mpath_has_address(const struct mpath_peer *peer, const struct in6_addr *address)
{
	for (unsigned int i = 0; i < peer->nr_paths; i++)
		if (ipv6_addr_equal(&peer->paths[i].ends.peer, address))
			return true;
	return false;
}

static bool mpath_is_trunk_of(const struct mpath_peer *peer, const struct rdma_mpath_wish *wish)
{
	if (!peer->trunk || peer->nr_paths != wish->nr_trunk + 1)
		return false;
	for (unsigned int i = 0; i < wish->nr_trunk; i++)
		if (!mpath_has_address(peer, &wish->trunk[i]))
			return false;
	return true;
}

static struct mpath_peer *mpath_add_trunk(const struct rdma_mpath_wish *wish)
{
	struct rdma_mpath_ends ends[RDMA_MPATH_MAX_PATHS] = { { .peer = wish->home } };
	struct mpath_peer *peer;

	for (unsigned int i = 0; i < wish->nr_trunk; i++)
		ends[i + 1].peer = wish->trunk[i];
	peer = mpath_peer_alloc(wish->net, ends, wish->nr_trunk + 1, GFP_ATOMIC | __GFP_NOWARN);
	if (!peer)
		return NULL;
	peer->trunk = true;
	mpath_hash(peer);
	mpath_publish(peer);
	mpath_watch(peer);
	return peer;
}

/* The entry that serves @wish, or NULL. */
struct mpath_peer *mpath_find(const struct rdma_mpath_wish *wish)
{
	struct mpath_peer *peer = mpath_find_entry(wish->net, &wish->home);
	struct mpath_path *path;

	if (peer || !wish->nr_trunk)
		return peer;
	for_each_path_to(path, &wish->home)
		if (mpath_leads_to(path, wish->net, &wish->home) &&
		    mpath_is_trunk_of(path->peer, wish))
			return path->peer;
	return mpath_add_trunk(wish);
}

struct mpath_path *mpath_find_by_cookie(const struct in6_addr *address, u64 cookie)
{
	struct mpath_path *path;

	lockdep_assert_held(&mpath_lock);
	for_each_path_to(path, address)
		if (path->cookie == cookie)
			return path;
	return NULL;
}

/**
 * rdma_mpath_is_one_peer() - whether one entry has both addresses
 * @net: the namespace
 * @a: an address
 * @b: another
 *
 * Return: the answer.
 */
bool rdma_mpath_is_one_peer(struct net *net, const struct in6_addr *a, const struct in6_addr *b)
{
	struct mpath_peer *peer;

	guard(spinlock_bh)(&mpath_lock);
	peer = mpath_find_entry(net, a);
	return peer && mpath_has_address(peer, b);
}
EXPORT_SYMBOL_GPL(rdma_mpath_is_one_peer);

static bool mpath_is_same(const struct mpath_peer *a, const struct mpath_peer *b)
{
	if (a->nr_paths != b->nr_paths)
		return false;
	for (unsigned int i = 0; i < a->nr_paths; i++)
		if (memcmp(&a->paths[i].ends, &b->paths[i].ends, sizeof(a->paths[i].ends)))
			return false;
	return true;
}

static struct mpath_peer *mpath_namesake(const struct mpath_peer *peer)
{
	struct mpath_peer *old = mpath_find_entry(peer->net, &peer->paths->ends.peer);

	return old && ipv6_addr_equal(&old->paths->ends.peer, &peer->paths->ends.peer) ? old : NULL;
}

static int mpath_check_clash(struct mpath_peer *peer, struct netlink_ext_ack *extack)
{
	struct mpath_path *other;

	mpath_for_each_path(path, peer) {
		for_each_path_to(other, &path->ends.peer) {
			if (other->peer == peer || other->peer->trunk || other->peer->doomed ||
			    !mpath_leads_to(other, peer->net, &path->ends.peer))
				continue;
			NL_SET_ERR_MSG(extack, "An address belongs to another peer");
			return -EEXIST;
		}
	}
	return 0;
}

/* Dooms what @peers replace, and sees whether the table would then be sound. */
static int mpath_check(struct mpath_net *table, struct list_head *peers, bool replace,
		       struct netlink_ext_ack *extack)
{
	struct mpath_peer *peer, *old;
	unsigned int count = 0;
	int err = 0;

	list_for_each_entry(old, &table->peers, node)
		old->doomed = replace && !old->trunk;
	list_for_each_entry(peer, peers, node) {
		old = mpath_namesake(peer);
		if (old)
			old->doomed = true;
		peer->pending = true;
		mpath_hash(peer);
		count++;
	}
	list_for_each_entry(peer, peers, node)
		err = err ?: mpath_check_clash(peer, extack);
	list_for_each_entry(old, &table->peers, node)
		count += !old->doomed && !old->trunk;
	if (err || count <= RDMA_MPATH_MAX_PEERS)
		return err;
	NL_SET_ERR_MSG(extack, "The table would have too many peers");
	return -ENOSPC;
}

/* An entry that is set again as it was keeps its links and its health. */
static void mpath_commit(struct mpath_net *table, struct list_head *peers)
{
	struct mpath_peer *peer, *next, *old;

	list_for_each_entry_safe(peer, next, peers, node) {
		old = mpath_namesake(peer);
		if (old && mpath_is_same(old, peer)) {
			old->doomed = false;
			continue;
		}
		list_del(&peer->node);
		mpath_publish(peer);
	}
	list_for_each_entry_safe(old, next, &table->peers, node)
		if (old->doomed)
			mpath_peer_remove(old);
}

/* All or nothing.  With @replace, other entries go.  The caller frees what is left in @peers. */
int mpath_set(struct net *net, struct list_head *peers, bool replace,
	      struct netlink_ext_ack *extack)
{
	struct mpath_net *table = mpath_net(net);
	struct mpath_peer *peer;
	int err;

	scoped_guard(mutex, &mpath_mutex) {
		guard(spinlock_bh)(&mpath_lock);
		err = mpath_check(table, peers, replace, extack);
		if (!err)
			mpath_commit(table, peers);
		list_for_each_entry(peer, peers, node)
			mpath_unhash(peer);
	}
	if (!err)
		blocking_notifier_call_chain(&mpath_chain, 0, net);
	return err;
}

/* Removes the entry that has @address. */
int mpath_del(struct net *net, const struct in6_addr *address)
{
	struct mpath_peer *peer;

	guard(mutex)(&mpath_mutex);
	guard(spinlock_bh)(&mpath_lock);
	peer = mpath_find_entry(net, address);
	if (!peer)
		return -ENOENT;
	mpath_peer_remove(peer);
	return 0;
}

void rdma_mpath_register(struct notifier_block *block)
{
	blocking_notifier_chain_register(&mpath_chain, block);
}
EXPORT_SYMBOL_GPL(rdma_mpath_register);

void rdma_mpath_unregister(struct notifier_block *block)
{
	blocking_notifier_chain_unregister(&mpath_chain, block);
}
EXPORT_SYMBOL_GPL(rdma_mpath_unregister);

static int __net_init mpath_net_init(struct net *net)
{
	struct mpath_net *table = mpath_net(net);

	table->net = net;
	INIT_LIST_HEAD(&table->peers);
	INIT_DELAYED_WORK(&table->monitor, mpath_monitor);
	return 0;
}

static void __net_exit mpath_net_exit(struct net *net)
{
	struct mpath_net *table = mpath_net(net);
	struct mpath_peer *peer, *next;

	cancel_delayed_work_sync(&table->monitor);
	mpath_ping_stop(table);
	guard(mutex)(&mpath_mutex);
	guard(spinlock_bh)(&mpath_lock);
	list_for_each_entry_safe(peer, next, &table->peers, node)
		mpath_peer_remove(peer);
}

static struct pernet_operations mpath_net_ops = {
	.init = mpath_net_init,
	.exit = mpath_net_exit,
	.id = &mpath_net_id,
	.size = sizeof(struct mpath_net),
};

int __init mpath_init(void)
{
	int err = mpath_health_init();

	if (err)
		return err;
	err = register_pernet_subsys(&mpath_net_ops);
	if (err)
		goto out_health;
	err = mpath_netlink_init();
	if (!err)
		return 0;
	unregister_pernet_subsys(&mpath_net_ops);
out_health:
	mpath_health_exit();
	return err;
}

void mpath_exit(void)
{
	mpath_netlink_exit();
	unregister_pernet_subsys(&mpath_net_ops);
	mpath_health_exit();
}
