// SPDX-License-Identifier: GPL-2.0-only
/* Telling the flight recorder, and naming reject codes. */
#include "rx.h"

#include <rdma/ib_cache.h>
#include <uapi/rdma/hawser.h>

const struct rdma_layer cm_layer = {
	.name		= "ib_cm",
	.states		= cm_state_names,
	.inputs		= cm_input_names,
	.nr_states	= CM_NR_STATES,
	.nr_inputs	= CM_NR_INPUTS,
};

struct cm_flight {
	struct rdma_flight flight;
	struct sockaddr_in6 local;
	struct sockaddr_in6 peer;
};

static const struct sockaddr *cm_flight_address(struct sockaddr_in6 *addr, const void *gid,
						u64 service_id)
{
	union ib_gid aligned;

	memcpy(&aligned, gid, sizeof(aligned));
	if (rdma_is_zero_gid(&aligned))
		return NULL;
	rdma_gid2ip((struct sockaddr *)addr, &aligned);
	/* rdma_cm's services are a port space and a port.  Both families keep the port here. */
	if (!upper_32_bits(service_id))
		addr->sin6_port = htons(service_id & 0xffff);
	return (struct sockaddr *)addr;
}

/* The namespace is valid for as long as the caller holds the RCU lock. */
static void cm_flight_init(struct cm_flight *out, struct cm_port *port, const struct cm_av *av,
			   bool passive, u64 service_id)
{
	struct rdma_flight *flight = &out->flight;
	const struct ib_gid_attr *sgid_attr;
	struct net_device *ndev;

	*out = (struct cm_flight){ .flight = { .layer = &cm_layer, .passive = passive } };
	if (!port || READ_ONCE(port->dev->dead))
		return;
	flight->device = port->dev->ib->name;
	flight->port = port->num;
	flight->local = cm_flight_address(&out->local, &av->source.gid, passive ? service_id : 0);
	if (!flight->local)
		return;
	flight->peer = cm_flight_address(&out->peer, &av->ah.grh.dgid, passive ? 0 : service_id);
	sgid_attr = cm_av_find_source(av);
	if (!sgid_attr)
		return;
	ndev = rdma_read_gid_attr_ndev_rcu(sgid_attr);
	if (!IS_ERR(ndev))
		flight->net = dev_net(ndev);
	rdma_put_gid_attr(sgid_attr);
}

/* Under RCU, like cm_flight_init(). */
static void cm_flight_describe(struct cm_flight *out, struct cm_id *id)
{
	u64 service_id = be64_to_cpu(id->pub.service_id);
	struct rdma_flight *flight = &out->flight;

	lockdep_assert_held(&id->lock);

	cm_flight_init(out, id->av.port, &id->av, id->passive, service_id);
	if (!flight->peer)
		flight->peer = cm_flight_address(&out->peer, &id->dgid,
						 id->passive ? 0 : service_id);
	if (id->owner.name[0])
		flight->owner = &id->owner;
	cm_wait_progress(id, &flight->progress);
	flight->trail = &id->trail;
}

/* Whether a consumer that files its own reports is still there to be told. */
static bool cm_consumer_reports(const struct cm_id *id, enum rdma_reason reason)
{
	bool about_close = reason == RDMA_REASON_IB_DREQ_UNANSWERED ||
			   reason == RDMA_REASON_IB_DREQ_LATE ||
			   (id->state == CM_ORPHAN_TIMEWAIT && reason == id->wait.last_send_error);

	return id->flags & IB_CM_ID_REPORTED && reason != RDMA_REASON_IB_CLOSE_CUT_SHORT &&
	       !(about_close && cm_traits[id->state].orphan);
}

/* @reason has just become the id's first cause. */
void cm_report_failure(struct cm_id *id, enum rdma_reason reason, int code)
{
	struct cm_flight out;

	if (cm_consumer_reports(id, reason))
		return;
	guard(rcu)();
	cm_flight_describe(&out, id);
	rdma_flight_report(&out.flight, reason, code, cm_note_words(id) ? "%s" : NULL,
			   cm_note_words(id));
}

/* @id, whose consumer files no reports, has moved on with no new cause. */
void cm_report_progress(struct cm_id *id, enum cm_state from)
{
	bool closed = from == CM_ESTABLISHED && id->state == CM_DREQ_RCVD;
	struct cm_flight out;

	if (!closed && id->state != CM_ESTABLISHED)
		return;
	guard(rcu)();
	cm_flight_describe(&out, id);
	if (closed) {
		out.flight.orderly = true;
		rdma_flight_report(&out.flight, RDMA_REASON_PEER_CLOSED, 0, NULL);
		return;
	}
	if (!id->passive && out.flight.progress.waited_ms >= RDMA_STALL_MS)
		rdma_flight_report(&out.flight, RDMA_REASON_CONNECT_SLOW, 0, "It took %u ms",
				   out.flight.progress.waited_ms);
	rdma_flight_recover(&out.flight);
}

/* @rx, a REQ or a REP, names the GUID and @qpn of @old's peer.  Only ib_cm knows of both. */
void cm_report_eviction(struct cm_id *old, struct cm_rx *rx, u32 qpn)
{
	struct sockaddr_in6 address;
	const struct sockaddr *sender = cm_flight_address(&address, rx->msg.primary.local_gid, 0);
	struct cm_flight out;

	guard(rcu)();
	cm_flight_describe(&out, old);
	if (sender)
		rdma_flight_report(&out.flight, RDMA_REASON_IB_EVICTED, 0,
				   "A request from %pISc named GUID %016llx and queue pair %#x",
				   sender, rx->msg.guid, qpn);
	else
		rdma_flight_report(&out.flight, RDMA_REASON_IB_EVICTED, 0,
				   "A reply named GUID %016llx and queue pair %#x", rx->msg.guid,
				   qpn);
}

/* A message was dropped or refused before it had an id. */
void cm_report_refusal(struct cm_rx *rx, enum rdma_reason reason, int code)
{
	const struct cm_msg *msg = &rx->msg;
	struct cm_flight out;

	guard(rcu)();
	cm_flight_init(&out, rx->port, &rx->back, true, msg->service_id);
	if (!out.flight.peer) {
		out.flight.local = cm_flight_address(&out.local, msg->primary.remote_gid,
						     msg->service_id);
		out.flight.peer = cm_flight_address(&out.peer, msg->primary.local_gid, 0);
	}
	out.flight.stage = "receiving a request";
	out.flight.routed = out.flight.device &&
			    rdma_protocol_roce(rx->port->dev->ib, rx->port->num);
	out.flight.quiet = msg->kind == CM_REQ && msg->qpn == RDMA_PROBE_QPN;
	rdma_flight_report(&out.flight, reason, code, "%s for service id %#llx",
			   cm_kind_name(msg->kind), msg->service_id);
}

enum rdma_reason cm_reject_reason(u32 code)
{
	switch (code) {
	case IB_CM_REJ_INVALID_SERVICE_ID:
		return RDMA_REASON_NO_LISTENER;
	case IB_CM_REJ_TIMEOUT:
	case IB_CM_REJ_INVALID_COMM_ID:
		return RDMA_REASON_IB_PEER_GAVE_UP;
	case IB_CM_REJ_CONSUMER_DEFINED:
	case IB_CM_REJ_VENDOR_OPTION_NOT_SUPPORTED:
		return RDMA_REASON_REJECTED_BY_PEER;
	default:
		return RDMA_REASON_IB_REFUSED_BY_PEER_CM;
	}
}

/* By code.  Consumers log these, so the words are those that log readers know. */
static const char *const cm_reject_names[] = {
	/*  0 */ NULL, "no QP", "no EEC", "no resources", "timeout",
	/*  5 */ "unsupported", "invalid comm ID", "invalid comm instance",
	/*  8 */ "invalid service ID", "invalid transport type",
	/* 10 */ "stale conn", "RDC not exist", "invalid GID", "invalid LID", "invalid SL",
	/* 15 */ "invalid traffic class", "invalid hop limit", "invalid packet rate",
	/* 18 */ "invalid alt GID", "invalid alt LID", "invalid alt SL",
	/* 21 */ "invalid alt traffic class", "invalid alt hop limit", "invalid alt packet rate",
	/* 24 */ "port CM redirect", "port redirect", "invalid MTU",
	/* 27 */ "insufficient resp resources", "consumer defined", "invalid RNR retry",
	/* 30 */ "duplicate local comm ID", "invalid class version", "invalid flow label",
	/* 33 */ "invalid alt flow label", NULL, "vendor option is not supported",
};

static_assert(ARRAY_SIZE(cm_reject_names) == IB_CM_REJ_VENDOR_OPTION_NOT_SUPPORTED + 1);

/**
 * ibcm_reject_msg - name a reject code
 * @reason: the code
 *
 * Context: Any.
 * Return: a constant string, for any value.
 */
const char *__attribute_const__ ibcm_reject_msg(int reason)
{
	bool listed = reason >= 0 && reason < ARRAY_SIZE(cm_reject_names);

	return listed && cm_reject_names[reason] ? cm_reject_names[reason] : "unrecognized reason";
}
EXPORT_SYMBOL(ibcm_reject_msg);
