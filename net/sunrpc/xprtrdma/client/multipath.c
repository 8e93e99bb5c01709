// SPDX-License-Identifier: GPL-2.0-only
/*
 * A transport's link may go by any path to its server.  sunrpc sees only reconnects.
 *
 * NFSv3 and 4.0 know a resent call by its source address.  So one that must not run
 * twice, and may have run, waits for a link with the source that it first had.
 */
#include <linux/nfs.h>
#include <linux/sunrpc/addr.h>
#include <linux/sunrpc/xprtmultipath.h>

#include "client.h"

/* Time for the calls that a link was made for to be sent on it. */
#define SETTLING_TIME HZ

struct wish {
	struct rdma_mpath_wish mpath;
	struct rpcrdma_siblings siblings;
};

static void rpcrdma_make_wish(struct wish *wish, struct rpcrdma_client *client,
			      const struct rpcrdma_client_link *cl)
{
	guard(spinlock)(&client->lock);
	wish->siblings = client->siblings;
	wish->mpath = (struct rdma_mpath_wish){
		.net = cl->link.net,
		.home = rdma_mpath_address((const struct sockaddr *)&cl->server),
		/* sunrpc spreads a trunk itself. */
		.cohort = wish->siblings.nr_trunk ? NULL : wish->siblings.mount,
		.needed = client->needed,
		.trunk = wish->siblings.trunk,
		.nr_trunk = wish->siblings.nr_trunk,
	};
}

/* Only NFSv4.1's sessions let a task move. */
static bool rpcrdma_path_has_session(const struct rpcrdma_call *call)
{
	return call->moveable && call->rqst.rq_task->tk_client->cl_vers == 4;
}

static void rpcrdma_add_to_trunk(struct rpcrdma_siblings *siblings, const struct rpc_xprt *xprt,
				 const struct rpc_xprt *other)
{
	const struct sockaddr *ours = (const void *)&xprt->addr;
	const struct sockaddr *theirs = (const void *)&other->addr;
	struct in6_addr address = rdma_mpath_address(theirs);

	if (other->ops != xprt->ops || theirs->sa_family != ours->sa_family ||
	    rpc_get_port(theirs) != rpc_get_port(ours) || rpc_cmp_addr(theirs, ours) ||
	    ipv6_addr_type(&address) & IPV6_ADDR_LINKLOCAL)
		return;
	for (unsigned int i = 0; i < siblings->nr_trunk; i++)
		if (ipv6_addr_equal(&siblings->trunk[i], &address))
			return;
	if (siblings->nr_trunk < ARRAY_SIZE(siblings->trunk))
		siblings->trunk[siblings->nr_trunk++] = address;
}

static noinline void rpcrdma_find_siblings(struct rpcrdma_call *call, struct rpc_xprt_switch *mount)
{
	struct rpcrdma_siblings found = { mount, READ_ONCE(mount->xps_nxprts) };
	struct rpc_xprt *xprt = call->rqst.rq_xprt, *other;
	struct rpcrdma_client *client = to_client(xprt);
	bool is_member = false;

	list_for_each_entry_rcu(other, &mount->xps_xprt_list, xprt_switch) {
		is_member |= other == xprt;
		rpcrdma_add_to_trunk(&found, xprt, other);
	}
	/* An address that is only being tested may be any server's. */
	if (!is_member || !rpcrdma_path_has_session(call))
		found = (struct rpcrdma_siblings){ mount };

	guard(spinlock)(&client->lock);
	if (found.nr_trunk || client->siblings.nr_trunk)
		rpcrdma_connector_wake(&client->connector);
	client->siblings = found;
}

/* For each new RPC, in its own task. */
void rpcrdma_note_siblings(struct rpcrdma_call *call)
{
	struct rpcrdma_siblings *known = &to_client(call->rqst.rq_xprt)->siblings;
	struct rpc_xprt_switch *mount;

	call->pinned = false;
	guard(rcu)();
	mount = rcu_dereference(call->rqst.rq_task->tk_client->cl_xpi.xpi_xpswitch);
	if (mount && (mount != READ_ONCE(known->mount) ||
		      (rpcrdma_path_has_session(call) &&
		       READ_ONCE(mount->xps_nxprts) != READ_ONCE(known->counted))))
		rpcrdma_find_siblings(call, mount);
}

static void rpcrdma_path_kick(struct rdma_mpath_link *mpath)
{
	rpcrdma_connector_wake(container_of(mpath, struct rpcrdma_client_link, mpath)->steerer);
}

/* Give a new attempt, which has its server, its peer. */
void rpcrdma_path_pick(struct rpcrdma_client *client, struct rpcrdma_client_link *cl)
{
	struct wish wish;

	cl->steerer = &client->connector;
	cl->mpath.kick = rpcrdma_path_kick;
	cl->link.peer = cl->server;
	rpcrdma_make_wish(&wish, client, cl);
	if (rdma_mpath_pick(&cl->mpath, &wish.mpath))
		rdma_mpath_sockaddr(&cl->link.peer, &cl->mpath.ends.peer,
				    rpc_get_port((struct sockaddr *)&cl->server));
}

/* An attempt has come up.  This ends it if it has reached another host. */
void rpcrdma_path_arrive(struct rpcrdma_client *client, struct rpcrdma_client_link *cl)
{
	struct wish wish;

	if (cl->arrived)
		return;
	cl->arrived = true;
	rpcrdma_make_wish(&wish, client, cl);
	if (!rdma_mpath_arrive(&cl->mpath, &wish.mpath, (struct sockaddr *)&cl->link.local,
			       cl->identity))
		rpcrdma_link_drop(&cl->link, RDMA_REASON_PATH_WRONG_PEER, 0);
}

static bool rpcrdma_path_has_alternates(struct rpcrdma_client_link *cl)
{
	return rdma_mpath_has_path(&cl->mpath) ||
	       !rpc_cmp_addr((struct sockaddr *)&cl->link.peer, (struct sockaddr *)&cl->server);
}

/* Ends @cl if its path has failed.  Returns whether it should give way to another link. */
bool rpcrdma_path_check(struct rpcrdma_client *client, struct rpcrdma_client_link *cl)
{
	enum rdma_mpath_advice advice;
	struct rdma_mpath_view view;
	struct wish wish;

	if (rpcrdma_link_is_down(&cl->link))
		return false;
	rpcrdma_make_wish(&wish, client, cl);
	advice = rdma_mpath_advise(&cl->mpath, &wish.mpath, &view);
	WRITE_ONCE(cl->link.replaceable, rpcrdma_path_has_alternates(cl));
	if (advice == RDMA_MPATH_LEAVE) {
		rpcrdma_link_fail(&cl->link, (struct rpcrdma_cause){
			.reason = RDMA_REASON_PATH_FAILOVER,
			.error = -ENOTCONN,
			.words = view.cause,
		});
		return false;
	}
	/* With no entry there are no more kicks, and only a reconnect frees parked calls. */
	if (!rdma_mpath_has_path(&cl->mpath))
		return advice == RDMA_MPATH_MOVE || !ipv6_addr_any(&wish.mpath.needed.peer);
	return advice == RDMA_MPATH_MOVE && jiffies - cl->mpath.born >= SETTLING_TIME;
}

/* @cl has ended.  Returns whether to try another path at once. */
bool rpcrdma_path_leave(struct rpcrdma_client_link *cl)
{
	struct rpcrdma_cause cause;

	scoped_guard(spinlock, &cl->link.lock)
		cause = cl->link.cause;
	return rdma_mpath_leave(&cl->mpath, cause.reason, cause.side) ||
	       cause.reason == RDMA_REASON_PATH_FAILOVER;
}

/*
 * A WRITE that runs twice writes the same bytes, and its first copy cannot come later,
 * since the old link is reset.  NFSv4.0's OPEN, CLOSE and locks have their own numbers.
 */
static bool rpcrdma_may_run_twice(const struct rpcrdma_call *call)
{
	static const char *const unsafe[] = {
		"CREATE", "LINK", "MKDIR", "MKNOD", "REMOVE", "RENAME", "RMDIR", "SETACL",
		"SETATTR", "SYMLINK",
	};
	const char *name = call->rqst.rq_task->tk_msg.rpc_proc->p_name;

	return rpcrdma_path_has_session(call) || !name ||
	       match_string(unsafe, ARRAY_SIZE(unsafe), name) < 0;
}

/* @cl has ended, and @call has had no reply. */
void rpcrdma_call_pin(struct rpcrdma_client_link *cl, struct rpcrdma_call *call)
{
	lockdep_assert_held(&cl->client->lock);

	if (rpcrdma_may_run_twice(call))
		return;
	call->pinned = true;
	call->pin = cl->mpath.ends;
	cl->client->needed = call->pin;
}

/* For a call that is pinned. */
bool rpcrdma_call_must_wait(struct rpcrdma_client_link *cl, const struct rpcrdma_call *call)
{
	return rpcrdma_path_has_alternates(cl) &&
	       !ipv6_addr_equal(&call->pin.local, &cl->mpath.ends.local);
}

/*
 * To sunrpc the call has been sent, so that others pass it, and the next reconnect
 * sends it again.  It holds no credit meanwhile.
 */
int rpcrdma_call_park(struct rpcrdma_client_link *cl, struct rpcrdma_call *call)
{
	struct rpcrdma_client *client = cl->client;
	struct rdma_flight flight = rpcrdma_link_flight(&cl->link);
	struct sockaddr_in6 source;

	rdma_flight_report(&flight, RDMA_REASON_RPC_AWAITS_PATH, 0, "It is a %s from %pISc",
			   call->rqst.rq_task->tk_msg.rpc_proc->p_name,
			   rdma_mpath_sockaddr(&source, &call->pin.local, 0));
	scoped_guard(spinlock, &client->xprt.transport_lock)
		xprt_release_rqst_cong(call->rqst.rq_task);
	scoped_guard(spinlock, &client->lock)
		client->needed = call->pin;
	rpcrdma_connector_wake(&client->connector);
	return 0;
}
