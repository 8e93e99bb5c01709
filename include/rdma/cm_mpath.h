/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Several paths to one peer.  The table says which addresses are one peer, and keeps
 * the health of each path.  A link picks a path, tells how it fares, and is advised
 * when to give way to another.  With no entry, no call here takes a lock.
 *
 * Addresses are IPv6 or v4-mapped, and all zeroes means none.  The calls do not
 * sleep, and need interrupts on.
 */
#ifndef _RDMA_CM_MPATH_H
#define _RDMA_CM_MPATH_H

#include <linux/atomic.h>
#include <linux/in6.h>
#include <linux/list.h>
#include <rdma/cm_flight.h>
#include <uapi/rdma/rdma_mpath.h>

struct mpath_path;
struct notifier_block;

struct rdma_mpath_ends {
	struct in6_addr local;
	struct in6_addr peer;
};

/**
 * struct rdma_mpath_wish - what a link is for
 * @net: its namespace
 * @home: the address that its owner named
 * @cohort: links with the same one are spread; with NULL, it keeps to the first path
 * @needed: if it has a peer, a path with this source comes before any other
 * @trunk: if the table has no entry, addresses that are known to be that peer too
 * @nr_trunk: how many; less than RDMA_MPATH_MAX_PATHS
 */
struct rdma_mpath_wish {
	struct net *net;
	struct in6_addr home;
	const void *cohort;
	struct rdma_mpath_ends needed;
	const struct in6_addr *trunk;
	unsigned int nr_trunk;
};

/**
 * struct rdma_mpath_link - one link's place on a path; starts as zeroes but for @kick
 * @kick: asks the owner to call rdma_mpath_advise() soon; atomic, and may take no
 *	lock that is held around a call here
 * @ends: where it goes; the local address is none until it is named or known
 * @moving: its successor has been picked; the owner sets this
 * @sent: bytes
 * @received: bytes
 * @path: private, like the rest; NULL if the peer has no entry
 * @node: in that path
 * @cohort: from its wish
 * @identity: what the peer said that it is, or 0
 * @seen: @received at the last look
 * @born: jiffies
 * @up: it has arrived
 */
struct rdma_mpath_link {
	void (*kick)(struct rdma_mpath_link *link);
	struct rdma_mpath_ends ends;
	bool moving;
	atomic64_t sent;
	atomic64_t received;

	struct mpath_path *path;
	struct list_head node;
	const void *cohort;
	u64 identity;
	u64 seen;
	unsigned long born;
	bool up;
};

/**
 * enum rdma_mpath_advice - what a link should do
 * @RDMA_MPATH_STAY: nothing
 * @RDMA_MPATH_MOVE: give way to a link on a better path, with no loss
 * @RDMA_MPATH_LEAVE: end now, since its path has failed and another has not
 */
enum rdma_mpath_advice {
	RDMA_MPATH_STAY,
	RDMA_MPATH_MOVE,
	RDMA_MPATH_LEAVE,
};

/**
 * struct rdma_mpath_view - what comes with the advice
 * @target: for a move, the better path, with its source if that is known
 * @doubt: how many attempts on that path have failed in a row
 * @doubt_age: jiffies since the last of them
 * @cause: for leaving, what is wrong with the link's path
 */
struct rdma_mpath_view {
	struct rdma_mpath_ends target;
	unsigned int doubt;
	unsigned long doubt_age;
	const char *cause;
};

bool rdma_mpath_pick(struct rdma_mpath_link *link, const struct rdma_mpath_wish *wish);
bool rdma_mpath_arrive(struct rdma_mpath_link *link, const struct rdma_mpath_wish *wish,
		       const struct sockaddr *local, u64 identity);
enum rdma_mpath_advice rdma_mpath_advise(struct rdma_mpath_link *link,
					 const struct rdma_mpath_wish *wish,
					 struct rdma_mpath_view *view);
bool rdma_mpath_leave(struct rdma_mpath_link *link, enum rdma_reason reason, enum rdma_side side);
void rdma_mpath_report_move(const struct rdma_flight *flight, const struct rdma_mpath_ends *to);

bool rdma_mpath_is_one_peer(struct net *net, const struct in6_addr *a, const struct in6_addr *b);

/* Called with the namespace, in a process, after its table has changed. */
void rdma_mpath_register(struct notifier_block *block);
void rdma_mpath_unregister(struct notifier_block *block);

struct in6_addr rdma_mpath_address(const struct sockaddr *address);
/* @out has room for a struct sockaddr_in6. */
struct sockaddr *rdma_mpath_sockaddr(void *out, const struct in6_addr *address, u16 port);

static inline bool rdma_mpath_has_path(const struct rdma_mpath_link *link)
{
	return READ_ONCE(link->path);
}

/* @counter is the link's sent or received. */
static inline void rdma_mpath_count(struct rdma_mpath_link *link, atomic64_t *counter, u32 bytes)
{
	if (unlikely(rdma_mpath_has_path(link)))
		atomic64_add(bytes, counter);
}

#endif /* _RDMA_CM_MPATH_H */
