// SPDX-License-Identifier: GPL-2.0-only
/*
 * A link may go by any path to its peer.  The private data names the connection's own
 * addresses, so it keeps them and its sequence, and a change of path is a reconnect.
 */
#include <rdma/cm_neigh.h>

#include "rdma.h"

/* A move ends the link first, so a path on which attempts fail is tried ever more seldom. */
#define FIRST_RETRY	(4 * HZ)
#define MAX_RETRY_SHIFT	6U

static struct rdma_mpath_wish rds_rdma_wish_of(const struct rds_rdma_link *rl)
{
	return (struct rdma_mpath_wish){ .net = rl->link.net, .home = rl->link.key->faddr };
}

/* If the path names none: the connection's own address, or for an alternate the route's. */
static void rds_rdma_choose_source(const struct rds_rdma_link *rl, struct rdma_mpath_ends *ends)
{
	struct sockaddr_in6 peer;
	struct rdma_next_hop hop;

	if (!ipv6_addr_any(&ends->local))
		return;
	if (!ipv6_addr_equal(&ends->peer, &rl->link.key->faddr)) {
		rdma_neigh_peek(rl->link.net, 0, NULL, rdma_mpath_sockaddr(&peer, &ends->peer, 0),
				&hop);
		ends->local = rdma_mpath_address(&hop.local.sa);
	}
	if (ipv6_addr_any(&ends->local))
		ends->local = rl->link.key->laddr;
}

static bool rds_rdma_is_worth_moving(struct rds_rdma_link *rl, struct rdma_mpath_view *view)
{
	bool iwarp;

	if (rl->link.passive || READ_ONCE(rl->has_keys) ||
	    (view->doubt && view->doubt_age < FIRST_RETRY << min(view->doubt, MAX_RETRY_SHIFT)))
		return false;
	rds_rdma_choose_source(rl, &view->target);
	return !rds_rdma_probe(&(struct rds_addr){ .ip = view->target.local }, &iwarp);
}

static void rds_rdma_path_steer(struct work_struct *work)
{
	struct rds_rdma_link *rl = container_of(work, struct rds_rdma_link, steer_work);
	struct rdma_mpath_wish wish = rds_rdma_wish_of(rl);
	enum rdma_mpath_advice advice;
	struct rdma_mpath_view view;

	if (READ_ONCE(rl->link.failed) || (rl->link.passive && !READ_ONCE(rl->arrived)))
		return;
	advice = rdma_mpath_advise(&rl->mpath, &wish, &view);
	if (advice == RDMA_MPATH_LEAVE)
		rds_link_fail(&rl->link, RDMA_REASON_PATH_FAILOVER, 0, "%s", view.cause);
	else if (advice == RDMA_MPATH_MOVE && rds_rdma_is_worth_moving(rl, &view))
		rds_link_move(&rl->link, &view.target);
}

static void rds_rdma_path_kick(struct rdma_mpath_link *mpath)
{
	queue_work(rds_rdma_workqueue,
		   &container_of(mpath, struct rds_rdma_link, mpath)->steer_work);
}

void rds_rdma_path_init(struct rds_rdma_link *rl)
{
	rl->mpath.kick = rds_rdma_path_kick;
	INIT_WORK(&rl->steer_work, rds_rdma_path_steer);
}

/* The addresses that an active link is to use. */
void rds_rdma_path_pick(struct rds_rdma_link *rl, struct rdma_mpath_ends *ends)
{
	struct rdma_mpath_wish wish = rds_rdma_wish_of(rl);
	const struct rds_key *key = rl->link.key;

	rdma_mpath_pick(&rl->mpath, &wish);
	*ends = rl->mpath.ends;
	rds_rdma_choose_source(rl, ends);
	rl->alternate = !ipv6_addr_equal(&ends->local, &key->laddr) ||
			!ipv6_addr_equal(&ends->peer, &key->faddr);
}

static struct in6_addr rds_rdma_hello_address(const u8 *bytes, const struct in6_addr *like)
{
	struct in6_addr address;

	memcpy(&address, bytes, sizeof(address));
	if (ipv6_addr_v4mapped(like))
		ipv6_addr_set_v4mapped(address.s6_addr32[3], &address);
	return address;
}

/*
 * Change @key, which has the CM's addresses, to those of a request by an alternate path.
 * Programs trust a message's source, so only our own table can vouch for another.
 */
bool rds_rdma_path_admit(const struct rds_hello *hello, struct rds_key *key)
{
	struct in6_addr faddr = rds_rdma_hello_address(hello->saddr, &key->faddr);
	struct in6_addr laddr = rds_rdma_hello_address(hello->daddr, &key->laddr);

	if (key->scope || rds_ip_is_scoped(&laddr) || ipv6_addr_equal(&laddr, &faddr) ||
	    ipv6_addr_v4mapped(&laddr) != ipv6_addr_v4mapped(&faddr) ||
	    !rds_ip_is_local(&init_net, &laddr, 0) ||
	    (!ipv6_addr_equal(&faddr, &key->faddr) &&
	     !rdma_mpath_is_one_peer(&init_net, &faddr, &key->faddr)))
		return false;
	key->laddr = laddr;
	key->faddr = faddr;
	key->mirror = false;
	return true;
}

/* The CM says that the link is up.  False if @reply, if any, is another connection's. */
bool rds_rdma_path_arrive(struct rds_rdma_link *rl, const struct rds_hello *reply)
{
	const struct in6_addr *faddr = &rl->link.key->faddr;
	struct rdma_addr *addr = &rl->id->route.addr;
	struct rdma_mpath_wish wish = rds_rdma_wish_of(rl);
	struct in6_addr answerer;

	if (reply && rl->alternate) {
		answerer = rds_rdma_hello_address(reply->saddr, faddr);
		if (!ipv6_addr_equal(&answerer, faddr))
			return false;
	}
	if (rl->link.passive)
		rl->mpath.ends.peer = rdma_mpath_address((struct sockaddr *)&addr->dst_addr);
	rdma_mpath_arrive(&rl->mpath, &wish, (struct sockaddr *)&addr->src_addr, 0);
	WRITE_ONCE(rl->arrived, true);
	return true;
}

/* The link has been closed.  On its own addresses, a refusal is only a crossing. */
void rds_rdma_path_leave(struct rds_rdma_link *rl)
{
	enum rdma_reason reason = rl->link.cause.reason;

	if (reason == RDMA_REASON_RDS_CROSSED && (!rl->alternate || rl->arrived))
		reason = RDMA_REASON_NONE;
	rdma_mpath_leave(&rl->mpath, reason, rl->link.cause.side);
}
