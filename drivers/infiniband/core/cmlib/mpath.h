/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the files of the table of paths share.  mpath_lock guards all that is here,
 * and the links' private members.  A peer is removed only with mpath_mutex too, so
 * either keeps it.
 */
#ifndef _CMLIB_MPATH_H
#define _CMLIB_MPATH_H

#include <linux/mutex.h>
#include <linux/workqueue.h>
#include <net/ipv6.h>
#include <rdma/cm_mpath.h>

struct netlink_ext_ack;

/* Silence is counted in ticks, not in time, so that a stall of this host is none. */
#define MPATH_TICK		(HZ / 8)
#define MPATH_TICKS_PER_PING	2
#define MPATH_ANSWERING_TICKS	6
#define MPATH_SILENT_TICKS	8

/**
 * struct mpath_path - one way to a peer
 * @hash_node: by its peer's address
 * @peer: whose it is
 * @ends: as they were set
 * @learnt: the source that its latest link had, if @ends names none
 * @cookie: in its pings
 * @links: those that use it or try to
 * @identity: what the peer last said here that it is, or 0
 * @up: it may be picked; else it is down, or is held down
 * @reason: why it last failed
 * @obstacle: what on this host keeps it from being used, if anything
 * @answered: a ping or a link has ever been heard
 * @silence: ticks since then
 * @lag: how many of those another path was answering for
 * @flaps: failures with no long calm between them
 * @trials: attempts that have failed in a row
 * @failed_at: jiffies
 * @good_since: jiffies since when nothing has been seen wrong
 * @sent: bytes, by links that have left
 * @received: likewise
 * @failovers: links that left it because it had failed
 */
struct mpath_path {
	struct hlist_node hash_node;
	struct mpath_peer *peer;
	struct rdma_mpath_ends ends;
	struct in6_addr learnt;
	u64 cookie;
	struct list_head links;
	u64 identity;

	bool up;
	enum rdma_reason reason;
	enum rdma_reason obstacle;
	bool answered;
	u8 silence;
	u8 lag;
	u8 flaps;
	u8 trials;
	unsigned long failed_at;
	unsigned long good_since;

	u64 sent;
	u64 received;
	u64 failovers;
};

/**
 * struct mpath_peer - an entry of the table
 * @node: in its namespace, by rising @id
 * @net: not held
 * @id: for dumps
 * @trunk: a mount made it, and it goes when it is unused
 * @pending: it is in the hash only to be checked for clashes
 * @doomed: a change that is being checked would remove it
 * @watched: its paths are being pinged
 * @pings_work: one of them has been answered, so silence means something
 * @unsettled: a link may be on the wrong path
 * @used_at: jiffies when it last had a link
 * @nr_paths: how many
 * @paths: the first names the entry
 */
struct mpath_peer {
	struct list_head node;
	struct net *net;
	u64 id;
	bool trunk;
	bool pending;
	bool doomed;
	bool watched;
	bool pings_work;
	bool unsettled;
	unsigned long used_at;
	unsigned int nr_paths;
	struct mpath_path paths[];
};

/**
 * struct mpath_net - the table of one network namespace
 * @net: that namespace
 * @peers: its entries
 * @nr_peers: how many were set, which leaves out trunks
 * @monitor: ticks while any is watched
 * @ticks: so far
 * @sockets: for IPv4's and IPv6's pings; the monitor's own
 */
struct mpath_net {
	struct net *net;
	struct list_head peers;
	unsigned int nr_peers;
	struct delayed_work monitor;
	unsigned int ticks;
	struct socket *sockets[2];
};

#define mpath_for_each_path(path, peer) \
	for (struct mpath_path *(path) = (peer)->paths; \
	     (path) < (peer)->paths + (peer)->nr_paths; (path)++)

extern spinlock_t mpath_lock;
extern struct mutex mpath_mutex;

static inline const struct in6_addr *mpath_source(const struct mpath_path *path)
{
	return ipv6_addr_any(&path->ends.local) ? &path->learnt : &path->ends.local;
}

static inline bool mpath_answers(const struct mpath_path *path)
{
	return !path->obstacle && path->answered && path->silence < MPATH_ANSWERING_TICKS;
}

/* mpath_table.c */
int mpath_init(void);
void mpath_exit(void);
struct mpath_net *mpath_net(const struct net *net);
struct mpath_peer *mpath_peer_alloc(struct net *net, const struct rdma_mpath_ends *ends,
				    unsigned int count, gfp_t gfp);
struct mpath_peer *mpath_find(const struct rdma_mpath_wish *wish);
struct mpath_path *mpath_find_by_cookie(const struct in6_addr *address, u64 cookie);
void mpath_peer_remove(struct mpath_peer *peer);
int mpath_set(struct net *net, struct list_head *peers, bool replace,
	      struct netlink_ext_ack *extack);
int mpath_del(struct net *net, const struct in6_addr *address);

/* mpath_link.c */
void mpath_detach(struct rdma_mpath_link *link);

/* mpath_health.c */
int mpath_health_init(void);
void mpath_health_exit(void);
void mpath_monitor(struct work_struct *work);
void mpath_watch(struct mpath_peer *peer);
void mpath_fail(struct mpath_path *path, enum rdma_reason reason, bool trial);
void mpath_heard(struct mpath_path *path);
enum rdma_reason mpath_obstacle(const struct mpath_path *path);
bool mpath_is_dead(const struct mpath_path *path);
unsigned long mpath_hold_left(const struct mpath_path *path);

/* mpath_ping.c */
int mpath_ping(struct mpath_net *table, const struct rdma_mpath_ends *ends, int ifindex,
	       u64 cookie);
void mpath_ping_stop(struct mpath_net *table);

/* mpath_netlink.c */
int mpath_netlink_init(void);
void mpath_netlink_exit(void);

#endif /* _CMLIB_MPATH_H */
