// SPDX-License-Identifier: GPL-2.0-only
/*
 * Watching a link's peer, and probing it with a zero-length RDMA Write.  A device
 * that still has the link acknowledges that with no credit, key or thread.
 *
 * A probe that is sent during an outage ends a link which would have outlived it.
 * So each role decides for itself when that can cost nothing.
 */
#include "link.h"

static void rpcrdma_watch_on_probed(struct rpcrdma_link *link, struct rpcrdma_op *op, bool ok)
{
	const struct rpcrdma_cause *cause = &link->cause;

	/* Against the specification, a peer may check the key. */
	if (!ok && cause->reason == RDMA_REASON_RPC_TRANSFER_FAILED &&
	    (cause->code == IB_WC_REM_ACCESS_ERR || cause->code == IB_WC_REM_INV_REQ_ERR))
		link->no_probes = true;
	atomic_set_release(&link->probing, 0);
}

/* Send a probe, unless one is on its way.  Call it inside the link. */
void rpcrdma_watch_probe(struct rpcrdma_link *link)
{
	if (!link->no_probes && !atomic_xchg(&link->probing, 1))
		rpcrdma_sq_submit(link, &link->probe);
}

static void rpcrdma_watch(struct work_struct *work)
{
	struct rpcrdma_link *link = container_of(work, struct rpcrdma_link, watch.work);
	unsigned long next;
	bool heard;

	if (!rpcrdma_link_enter(link))
		return;
	heard = READ_ONCE(link->heard);
	if (heard)
		WRITE_ONCE(link->heard, false);
	next = link->role->watch(link, heard);
	if (next)
		rpcrdma_watch_start(link, next);
	rpcrdma_link_leave(link);
}

void rpcrdma_watch_init(struct rpcrdma_link *link)
{
	INIT_DELAYED_WORK(&link->watch, rpcrdma_watch);
	link->probe_wr.wr.opcode = IB_WR_RDMA_WRITE;
	/* The key is not checked, but some iWARP adapters reserve 0. */
	link->probe_wr.rkey = 1;
	link->probe.first = &link->probe_wr.wr;
	link->probe.done = rpcrdma_watch_on_probed;
	link->probe.signalled = true;
}
