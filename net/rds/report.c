// SPDX-License-Identifier: GPL-2.0-only
/* Tells the flight recorder and the kernel log what became of a link. */
#include <rdma/cm_mpath.h>

#include "socket.h"

/* How far a report looks for users whose messages are waiting. */
#define MAX_OWNERS	8
#define OWNER_SCAN	256

const struct rdma_layer rds_layer = {
	.name = "rds",
	.states = rds_state_names,
	.inputs = rds_input_names,
	.nr_states = RDS_NR_STATES,
	.nr_inputs = RDS_NR_INPUTS,
};

struct description {
	struct rdma_flight flight;
	union rds_sockaddr local;
	union rds_sockaddr peer;
};

/* The well-known port belongs to the end that listens. */
static void rds_report_describe(struct description *desc, struct net *net,
				const struct rds_key *key, u16 port, bool passive)
{
	rds_sockaddr_fill(&desc->local, &key->laddr, passive ? port : 0, key->scope);
	rds_sockaddr_fill(&desc->peer, &key->faddr, passive ? 0 : port, key->scope);
	desc->flight = (struct rdma_flight){
		.layer = &rds_layer,
		.net = net,
		.local = &desc->local.sa,
		.peer = &desc->peer.sa,
		.passive = passive,
		.routed = true,
	};
}

static void rds_describe_path(struct description *desc, const struct rds_path *path)
{
	const struct rds_link *link = path->link;
	struct rds_conn *conn = path->conn;

	lockdep_assert_held(&conn->lock);
	rds_report_describe(desc, conn->rn->net, &conn->key, link ? link->port : 0,
			    link && link->passive);
	desc->flight.trail = &path->trail;
	desc->flight.idle = !conn->user_msgs && !conn->held_back;
	if (link) {
		desc->flight.side = link->cause.side;
		desc->flight.device = READ_ONCE(link->device);
		desc->flight.stage = READ_ONCE(link->stage);
	}
}

struct owners {
	const struct rdma_owner *list[MAX_OWNERS];
	unsigned int nr;
};

static void rds_add_owner(struct owners *owners, const struct rdma_owner *owner)
{
	for (unsigned int i = 0; i < owners->nr; i++)
		if (owners->list[i] && uid_eq(owners->list[i]->uid, owner->uid))
			return;
	if (owners->nr < MAX_OWNERS)
		owners->list[owners->nr++] = owner;
}

static void rds_add_senders(struct owners *owners, const struct list_head *queue)
{
	unsigned int left = OWNER_SCAN;
	struct rds_msg *msg;

	list_for_each_entry(msg, queue, node) {
		if (msg->sender)
			rds_add_owner(owners, &msg->sender->owner);
		if (!--left)
			break;
	}
}

/* One report for the last sender, or else for the module, and one for each user who waits. */
void rds_report(struct rds_path *path, enum rdma_reason reason, int code, const char *detail)
{
	struct rds_conn *conn = path->conn;
	struct owners owners = { { conn->owner.pid ? &conn->owner : NULL }, 1 };
	struct description desc;

	rds_describe_path(&desc, path);
	rds_for_each_path(other, conn)
		rds_add_senders(&owners, &other->queue);
	rds_add_senders(&owners, &conn->parked);
	for (unsigned int i = 0; i < owners.nr; i++) {
		desc.flight.owner = owners.list[i];
		rdma_flight_report(&desc.flight, reason, code, detail ? "%s" : NULL, detail);
	}
}

static const u16 reasons[RDMA_NR_FAULTS] = {
	[RDMA_FAULT_NO_MEMORY]		= RDMA_REASON_NO_MEMORY,
	[RDMA_FAULT_NO_DEVICE]		= RDMA_REASON_RDS_NO_DEVICE,
	[RDMA_FAULT_DEVICE_UNFIT]	= RDMA_REASON_RDS_UNFIT_DEVICE,
	[RDMA_FAULT_DEVICE_REMOVED]	= RDMA_REASON_DEVICE_REMOVED,
	[RDMA_FAULT_ADDRESS_MOVED]	= RDMA_REASON_RDS_ADDRESS_MOVED,
	[RDMA_FAULT_NO_ROUTE]		= RDMA_REASON_RDS_UNRESOLVED,
	[RDMA_FAULT_CALL]		= RDMA_REASON_RDS_LINK_ERROR,
	[RDMA_FAULT_WORK]		= RDMA_REASON_RDS_LINK_ERROR,
	[RDMA_FAULT_FLUSH]		= RDMA_REASON_RDS_LINK_ERROR,
	[RDMA_FAULT_NO_NEIGHBOUR]	= RDMA_REASON_RDS_UNRESOLVED,
	[RDMA_FAULT_NO_PATH]		= RDMA_REASON_RDS_UNRESOLVED,
	[RDMA_FAULT_NO_ANSWER]		= RDMA_REASON_RDS_NO_ANSWER,
	[RDMA_FAULT_SILENCE]		= RDMA_REASON_RDS_PEER_SILENT,
	[RDMA_FAULT_NO_LISTENER]	= RDMA_REASON_RDS_NO_LISTENER,
	[RDMA_FAULT_REJECTED]		= RDMA_REASON_RDS_CROSSED,
	[RDMA_FAULT_WITHDRAWN]		= RDMA_REASON_RDS_CROSSED,
	[RDMA_FAULT_STALE]		= RDMA_REASON_RDS_CROSSED,
	[RDMA_FAULT_REFUSED]		= RDMA_REASON_RDS_REFUSED,
	[RDMA_FAULT_CLOSED]		= RDMA_REASON_RDS_PEER_CLOSED,
	[RDMA_FAULT_RESET]		= RDMA_REASON_RDS_PEER_CLOSED,
	[RDMA_FAULT_NOT_READY]		= RDMA_REASON_RDS_LINK_ERROR,
	[RDMA_FAULT_ACCESS]		= RDMA_REASON_RDS_REMOTE_ACCESS,
};

/* As rds_link_fail(), for what the classifier has sorted. */
void rds_link_lose(struct rds_link *link, struct rdma_verdict verdict)
{
	struct rds_cause cause = { reasons[verdict.fault], verdict.code, verdict.side };

	strscpy(cause.detail, verdict.words, sizeof(cause.detail));
	rds_link_end(link, &cause);
}
EXPORT_SYMBOL_GPL(rds_link_lose);

/* Give up a link that works, for one on a better path. */
void rds_link_move(struct rds_link *link, const struct rdma_mpath_ends *to)
{
	struct description desc;

	rds_report_describe(&desc, link->net, link->key, link->port, false);
	rdma_mpath_report_move(&desc.flight, to);
	rds_link_end(link, &(struct rds_cause){ RDMA_REASON_RDS_RESET });
}
EXPORT_SYMBOL_GPL(rds_link_move);

/* The first path speaks for the connection; what is routine is only counted. */
void rds_report_failure(struct rds_path *path, enum rdma_reason reason, int code,
			const char *detail)
{
	struct rds_conn *conn = path->conn;
	struct description desc;

	if (path != conn->paths || reason == RDMA_REASON_RDS_CROSSED ||
	    reason == RDMA_REASON_RDS_RESET) {
		rdma_flight_count(conn->rn->net, reason);
		return;
	}
	rds_report(path, reason, code, detail);
	if (reason == RDMA_REASON_PATH_FAILOVER)
		return;
	rds_describe_path(&desc, path);
	rdma_outage_begin(&conn->outage, &desc.flight, reason);
}

void rds_report_recovery(struct rds_path *path)
{
	struct description desc;

	if (path != path->conn->paths)
		return;
	rds_describe_path(&desc, path);
	rdma_outage_end(&path->conn->outage, &desc.flight);
}

void rds_report_quota(struct net *net, const struct rds_key *key, const struct rdma_owner *owner)
{
	struct description desc;

	rds_report_describe(&desc, net, key, 0, false);
	desc.flight.owner = owner;
	desc.flight.stage = "sending";
	rdma_flight_report(&desc.flight, RDMA_REASON_RDS_TOO_MANY_PEERS, -ENOSPC,
			   "this user has too many connections that have never had a link");
}

/* For a request that is turned away before it reaches a connection. */
void rds_report_refusal(struct net *net, const struct rds_key *key, u16 port,
			enum rdma_reason reason, int code)
{
	struct description desc;

	rds_report_describe(&desc, net, key, port, true);
	desc.flight.stage = "checking the request";
	rdma_flight_report(&desc.flight, reason, code, NULL);
}
EXPORT_SYMBOL_GPL(rds_report_refusal);
