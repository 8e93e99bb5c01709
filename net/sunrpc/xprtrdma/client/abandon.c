// SPDX-License-Identifier: GPL-2.0-only
/*
 * Calls that end, or leave for another transport, without their reply.
 *
 * The server must lose its reach into such a call's memory, and the link should
 * survive for the other calls.  It will not if the server touches a region that
 * has been invalidated, so the reply is first given a moment to arrive.
 */
#include <linux/wait_bit.h>

#include "client.h"

#define GRACE		(HZ / 2)
#define LONGEST_FENCE	(60UL * HZ)

static void rpcrdma_wake_task(struct rpcrdma_call *call)
{
	/* The change must be visible before wake_up_var() looks for a waiter. */
	smp_mb();
	wake_up_var(call);
}

/* The call holds no MR any more, and its slot may be reused after this. */
void rpcrdma_call_detach(struct rpcrdma_call *call)
{
	lockdep_assert_held(&call->link->client->lock);
	list_del(&call->node);
	/* Pairs with rpcrdma_call_is_detached(). */
	smp_store_release(&call->link, NULL);
}

/* The same, for a call whose task may be in rpcrdma_call_abandon(). */
void rpcrdma_call_let_go(struct rpcrdma_call *call)
{
	rpcrdma_call_detach(call);
	rpcrdma_wake_task(call);
}

static bool rpcrdma_call_is_detached(struct rpcrdma_call *call)
{
	/* Pairs with rpcrdma_call_detach(). */
	return !smp_load_acquire(&call->link);
}

/* A reply that no RPC waits for brings back a credit, and perhaps an abandoned call's MRs. */
void rpcrdma_late_reply(struct rpcrdma_client_link *cl, __be32 xid,
			const struct rpcrdma_recv *recv)
{
	struct rpcrdma_call *call;

	guard(spinlock)(&cl->client->lock);
	if (cl->in_flight)
		cl->in_flight--;
	rpcrdma_mrs_revive(cl, xid);
	list_for_each_entry(call, &cl->calls, node) {
		if (call->rqst.rq_xid != xid || call->reply.recv || call->reply.late ||
		    !rpcrdma_sq_was_posted(&cl->link.sq, call->ticket))
			continue;
		call->reply.invalidated = recv->invalidated;
		call->reply.invalidated_key = recv->invalidated_key;
		WRITE_ONCE(call->reply.late, true);
		rpcrdma_wake_task(call);
	}
}

/* If the link failed instead, its teardown lets the call go once the QP is gone. */
static void rpcrdma_call_on_withdrawn(struct rpcrdma_link *link, struct rpcrdma_op *op, bool ok)
{
	struct rpcrdma_call *call = container_of(op, struct rpcrdma_call, invalidation);
	struct rpcrdma_client_link *cl = to_client_link(link);

	if (!ok)
		return;
	if (READ_ONCE(call->reply.late))
		rpcrdma_mrs_release(cl, call);
	else
		rpcrdma_mrs_retire(cl, call);

	guard(spinlock)(&cl->client->lock);
	rpcrdma_call_let_go(call);
}

static void rpcrdma_call_withdraw(struct rpcrdma_client *client, struct rpcrdma_call *call)
{
	struct rpcrdma_op *op = &call->invalidation;
	struct rpcrdma_link *link;

	scoped_guard(spinlock, &client->lock) {
		if (!call->link || !rpcrdma_link_enter(&call->link->link))
			return;
		link = &call->link->link;
		op->first = rpcrdma_mrs_invalidate(client, call);
	}
	op->done = rpcrdma_call_on_withdrawn;
	op->signalled = true;
	if (op->first)
		rpcrdma_sq_submit(link, op);
	else
		rpcrdma_call_on_withdrawn(link, op, true);
	rpcrdma_link_leave(link);
}

static void rpcrdma_call_fence(struct rpcrdma_client *client, struct rpcrdma_call *call)
{
	wait_var_event_timeout(call, rpcrdma_call_is_detached(call) || READ_ONCE(call->reply.late),
			       GRACE);
	rpcrdma_call_withdraw(client, call);
	if (wait_var_event_timeout(call, rpcrdma_call_is_detached(call),
				   min(call->rqst.rq_timeout, LONGEST_FENCE)))
		return;

	/* The send queue is stuck.  Dropping the link needs no answer from anyone. */
	scoped_guard(spinlock, &client->lock) {
		if (call->link)
			rpcrdma_link_drop(&call->link->link, RDMA_REASON_RPC_ABANDONED, -ETIMEDOUT);
	}
	wait_var_event(call, rpcrdma_call_is_detached(call));
}

/**
 * rpcrdma_call_abandon() - fence a call whose RPC is ending
 * @call: normally answered already; otherwise a signal or a timeout ended it
 *
 * Context: sleeps until the server can no longer reach the call's memory.
 */
void rpcrdma_call_abandon(struct rpcrdma_call *call)
{
	struct rpcrdma_client *client = to_client(call->rqst.rq_xprt);

	if (likely(rpcrdma_call_is_detached(call)))
		return;

	if (call->offer.read.nr_segments || call->offer.result.nr_segments) {
		rpcrdma_call_fence(client, call);
	} else {
		guard(spinlock)(&client->lock);
		if (call->link)
			rpcrdma_call_detach(call);
	}
	xprt_write_space(&client->xprt);
}

/*
 * When a transport is removed through sysfs, sunrpc moves the tasks that wait for
 * it to connect, and then follows a NULL pointer in xprt_adjust_timeout().  So a
 * task hides that it can move for as long as it is ours, and we send it back to
 * its start, where sunrpc moves it safely.  All three run in the task itself.
 */
void rpcrdma_call_bind_xprt(struct rpcrdma_call *call)
{
	struct rpc_task *task = call->rqst.rq_task;

	call->moveable = task->tk_flags & RPC_TASK_MOVEABLE;
	task->tk_flags &= ~RPC_TASK_MOVEABLE;
}

void rpcrdma_call_unbind_xprt(struct rpcrdma_call *call)
{
	if (call->moveable)
		call->rqst.rq_task->tk_flags |= RPC_TASK_MOVEABLE;
}

/* Returns whether the task will go to another transport when it is woken. */
bool rpcrdma_call_move(struct rpcrdma_call *call)
{
	struct rpc_task *task = call->rqst.rq_task;
	unsigned long *state = &call->rqst.rq_xprt->state;

	if (!call->moveable || (task->tk_flags & RPC_TASK_NO_ROUND_ROBIN) ||
	    !test_bit(XPRT_REMOVE, state) || !test_bit(XPRT_OFFLINE, state))
		return false;
	/* A restart would forget that it has been told to end. */
	if (READ_ONCE(task->tk_rpc_status))
		return false;
	rpcrdma_call_unbind_xprt(call);
	return rpc_restart_call(task);
}
