// SPDX-License-Identifier: GPL-2.0-only
/*
 * Describing ids to the flight recorder: their failures, and the list of the
 * live ones.  Report before stepping the table, so that the stage is the one at
 * which things went wrong.
 */
#include "report.h"
#include "net.h"
#include "transport.h"

#include <rdma/rdma_cm_ext.h>

const struct rdma_layer cma_layer = {
	.name		= KBUILD_MODNAME,
	.states		= cma_state_names,
	.inputs		= cma_input_names,
	.nr_states	= CMA_NR_STATES,
	.nr_inputs	= CMA_NR_INPUTS,
};

const char *cma_words_address(struct cma_words *words, const union cma_addr *addr)
{
	if (cma_addr_is_ib(addr))
		snprintf(words->text, sizeof(words->text), "%pI6c", &addr->sib.sib_addr);
	else
		snprintf(words->text, sizeof(words->text), "%pISc", &addr->sa);
	return words->text;
}

const char *cma_words_owner(struct cma_words *words, const struct rdma_owner *owner)
{
	if (owner->pid)
		snprintf(words->text, sizeof(words->text), "%s, pid %d", owner->name,
			 owner->pid);
	else
		snprintf(words->text, sizeof(words->text), "the %s module", owner->name);
	return words->text;
}

const char *cma_words_interface(struct cma_words *words, struct cma_id *id)
{
	struct net_device *ndev;

	guard(rcu)();
	ndev = dev_get_by_index_rcu(cma_id_net(id), cma_link(id)->bound_dev_if);
	strscpy(words->text, ndev ? ndev->name : "an unknown interface", sizeof(words->text));
	return words->text;
}

static void cma_describe(struct cma_id *id, struct rdma_flight *flight,
			 struct rdma_trail *lower_trail)
{
	lockdep_assert_held(&id->lock);

	*flight = (struct rdma_flight){
		.layer		= &cma_layer,
		.net		= cma_id_net(id),
		.owner		= &id->owner,
		.local		= &cma_src(id)->sa,
		.device		= id->device ? id->pub.device->name : NULL,
		.port		= id->pub.port_num,
		.stage		= cma_state_names[id->state],
		.passive	= id->passive,
		.listening	= id->state == CMA_LISTENING,
		.age_ms		= jiffies_to_msecs(jiffies - id->born),
		.trail		= &id->trail,
	};
	/* A request that no consumer has seen is a mere refusal: peers can make many. */
	if (id->passive && id->state == CMA_IDLE) {
		flight->stage = cma_state_names[CMA_REQUESTED];
		flight->trail = NULL;
	}
	if (cma_addr_port(cma_dst(id)) || !cma_addr_is_zero(cma_dst(id)))
		flight->peer = &cma_dst(id)->sa;
	if (id->lower) {
		id->transport->get_progress(id, &flight->progress, lower_trail);
		flight->lower_trail = lower_trail;
	}
}

static void cma_report_file(const struct rdma_flight *flight, enum rdma_reason reason,
			    int code, struct va_format *detail)
{
	if (detail->fmt)
		rdma_flight_report(flight, reason, code, "%pV", detail);
	else
		rdma_flight_report(flight, reason, code, NULL);
}

/* The facts of a connect that has failed for @reason, if there are any to add. */
static bool cma_report_connect(struct cma_id *id, const struct rdma_flight *flight,
			       enum rdma_reason reason, int code)
{
	const struct ib_gid_attr *sgid = cma_link(id)->sgid_attr;
	bool silent = reason == RDMA_REASON_PEER_SILENT || reason == RDMA_REASON_CONNECT_ABANDONED;
	u32 tries = flight->progress.tries;
	struct cma_words peer;

	cma_words_address(&peer, cma_dst(id));
	if (reason == RDMA_REASON_NO_LISTENER || reason == RDMA_REASON_REJECTED_BY_PEER ||
	    code == -ECONNREFUSED)
		rdma_flight_report(flight, id->trail.cause, code, "%s refused port %u", peer.text,
				   cma_addr_port(cma_dst(id)));
	else if (silent && id->peer_thinking)
		rdma_flight_report(flight, id->trail.cause, code,
				   "%s had the request, but its program did not answer", peer.text);
	else if (silent && tries && sgid && sgid->gid_type == IB_GID_TYPE_ROCE_UDP_ENCAP)
		rdma_flight_report(flight, id->trail.cause, code,
				   "%u request%s to %s, UDP %u, went unanswered though %s works",
				   tries, tries == 1 ? "" : "s", peer.text, ROCE_V2_UDP_DPORT,
				   cma_dst(id)->sa.sa_family == AF_INET ? "ARP" :
									  "neighbour discovery");
	else
		return false;
	return true;
}

/*
 * Say why @id failed, unless it has failed already.  If the lower CM has a cause,
 * that came first and stands in place of @reason.  Returns @code.
 */
int cma_report_failure(struct cma_id *id, enum rdma_reason reason, int code,
		       const char *fmt, ...)
{
	struct rdma_trail lower_trail;
	struct rdma_flight flight;
	va_list args;
	struct va_format detail = { .fmt = fmt, .va = &args };
	enum rdma_reason cause = code == -ENOMEM ? RDMA_REASON_NO_MEMORY : reason;

	guard(spinlock)(&id->lock);
	cma_describe(id, &flight, &lower_trail);
	if (flight.lower_trail && lower_trail.cause)
		cause = lower_trail.cause;
	if (!rdma_trail_blame(&id->trail, cause, code))
		return code;
	if (!fmt && id->state == CMA_CONNECTING && cma_report_connect(id, &flight, reason, code))
		return code;

	va_start(args, fmt);
	cma_report_file(&flight, cause, code, &detail);
	va_end(args);
	return code;
}

/* Report a fault that @id lives on with. */
void cma_report_warning(struct cma_id *id, enum rdma_reason reason, const char *fmt, ...)
{
	struct rdma_trail lower_trail;
	struct rdma_flight flight;
	va_list args;
	struct va_format detail = { .fmt = fmt, .va = &args };

	guard(spinlock)(&id->lock);
	cma_describe(id, &flight, &lower_trail);
	va_start(args, fmt);
	cma_report_file(&flight, reason, 0, &detail);
	va_end(args);
}

/* The peer will try again, so this is a refusal, which has no trail. */
static void cma_report_backlog_full(struct cma_id *id)
{
	struct rdma_flight flight;

	guard(spinlock)(&id->lock);
	cma_describe(id, &flight, NULL);
	flight.trail = NULL;
	rdma_flight_report(&flight, RDMA_REASON_BACKLOG_FULL, -ENOMEM, NULL);
}

/* Report a connection that is destroyed half made; @code is its handler's result. */
void cma_report_end(struct cma_id *id, int code)
{
	switch (cma_id_state(id)) {
	case CMA_REQUESTED:
	case CMA_RESPONDED:
		if (code == -ENOMEM && id->quick)
			cma_report_backlog_full(id);
		else
			cma_report_failure(id, RDMA_REASON_REJECTED_HERE, code, NULL);
		break;
	case CMA_CONNECTING:
	case CMA_ACCEPTED:
		cma_report_failure(id, RDMA_REASON_CONNECT_ABANDONED, code, NULL);
		break;
	default:
		break;
	}
}

/**
 * rdma_get_cause - why an id's latest attempt or its connection failed
 * @id: the id
 *
 * Context: Process; does not sleep.  The cause is known by the time the handler
 * hears of the failure, or the failing call returns.
 * Return: the first cause, rdma_cm's or the lower CM's, or RDMA_REASON_NONE.
 */
enum rdma_reason rdma_get_cause(struct rdma_cm_id *id)
{
	struct cma_id *cma = to_cma_id(id);

	guard(spinlock)(&cma->lock);
	return cma->trail.cause;
}
EXPORT_SYMBOL_GPL(rdma_get_cause);

static int cma_report_visit(struct cma_id *id,
			    int (*visit)(const struct rdma_flight *flight, void *arg),
			    void *arg)
{
	struct rdma_flight flight;

	guard(spinlock)(&id->lock);
	if (id->state == CMA_IDLE || id->state == CMA_DESTROYING)
		return 0;
	cma_describe(id, &flight, NULL);
	return visit(&flight, arg);
}

static int cma_report_walk(struct net *net, unsigned long *index,
			   int (*visit)(const struct rdma_flight *flight, void *arg),
			   void *arg)
{
	struct cma_id *id;
	int ret;

	for (; (id = cma_net_next_id(cma_net_of(net), index)); ++*index) {
		ret = cma_report_visit(id, visit, arg);
		cma_id_put(id);
		if (ret)
			return ret;
	}
	return 0;
}

static const struct rdma_flight_source cma_flight_source = {
	.walk = cma_report_walk,
};

void cma_report_start(void)
{
	rdma_flight_set_source(&cma_flight_source);
}

void cma_report_stop(void)
{
	rdma_flight_set_source(NULL);
}
