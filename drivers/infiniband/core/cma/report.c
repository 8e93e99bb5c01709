// SPDX-License-Identifier: GPL-2.0-only
/*
 * Describing ids to the flight recorder: their failures, and the list of the
 * live ones.  Report before stepping the table, so that the stage is the one at
 * which things went wrong.
 */
#include "report.h"
#include "net.h"
#include "transport.h"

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

/* Who and where.  These change only in the consumer's own calls and events. */
static struct rdma_flight cma_flight(struct cma_id *id)
{
	bool has_peer = cma_addr_port(cma_dst(id)) || !cma_addr_is_zero(cma_dst(id));

	return (struct rdma_flight){
		.layer		= &cma_layer,
		.net		= cma_id_net(id),
		.owner		= &id->owner,
		.local		= &cma_src(id)->sa,
		.peer		= has_peer ? &cma_dst(id)->sa : NULL,
		.passive	= id->passive,
		.routed		= true,
		.quiet		= id->reporting == RDMA_REPORT_NOTHING,
	};
}

void cma_describe(struct cma_id *id, struct rdma_flight *flight, struct rdma_trail *lower_trail)
{
	lockdep_assert_held(&id->lock);

	*flight = cma_flight(id);
	flight->device = id->device ? id->pub.device->name : NULL;
	flight->port = id->pub.port_num;
	flight->stage = cma_state_names[id->state];
	flight->listening = id->state == CMA_LISTENING;
	flight->age_ms = jiffies_to_msecs(jiffies - id->born);
	flight->trail = &id->trail;
	/* A request that no consumer has seen is a mere refusal: peers can make many. */
	if (id->passive && id->state == CMA_IDLE) {
		flight->stage = cma_state_names[CMA_REQUESTED];
		flight->trail = NULL;
	}
	if (id->lower) {
		id->transport->get_progress(id, &flight->progress, lower_trail);
		flight->lower_trail = lower_trail;
	}
	if (id->state == CMA_REQUESTED) {
		flight->progress.obstacle = RDMA_REASON_REQUEST_WAITING;
		flight->progress.waited_ms = flight->age_ms;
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

/* The facts that the lower CM has of a failure for @reason, if there are any to add. */
static bool cma_report_lower(struct cma_id *id, const struct rdma_flight *flight,
			     enum rdma_reason reason, int code)
{
	bool silent = reason == RDMA_REASON_PEER_SILENT || reason == RDMA_REASON_CONNECT_ABANDONED;
	const struct rdma_progress *progress = &flight->progress;
	bool connecting = id->state == CMA_CONNECTING;
	enum rdma_reason cause = id->trail.cause;
	struct cma_words peer;

	cma_words_address(&peer, cma_dst(id));
	if (progress->peer_said)
		rdma_flight_report(flight, cause, code, "%s", progress->peer_said);
	else if (connecting && (reason == RDMA_REASON_NO_LISTENER || code == -ECONNREFUSED ||
				reason == RDMA_REASON_REJECTED_BY_PEER))
		rdma_flight_report(flight, cause, code, "%s refused port %u", peer.text,
				   cma_addr_port(cma_dst(id)));
	else if (connecting && silent && id->peer_thinking)
		rdma_flight_report(flight, cause, code,
				   "%s had the request, but its program did not answer", peer.text);
	else if (silent && progress->tries && progress->waited_ms && id->state != CMA_ESTABLISHED)
		rdma_flight_report(flight, cause, code,
				   "It waited %u ms for %s. Tries: %u, of which %u did not leave",
				   progress->waited_ms, peer.text, progress->tries,
				   progress->unsent);
	else
		return false;
	return true;
}

/* Attempts that cross end in these ways, and only the consumer can tell that they did. */
static bool cma_is_consumers_to_report(const struct rdma_flight *flight, enum rdma_reason cause)
{
	switch (cause) {
	case RDMA_REASON_REJECTED_HERE:
	case RDMA_REASON_REJECTED_BY_PEER:
	case RDMA_REASON_REQUEST_DROPPED:
	case RDMA_REASON_ACCEPT_FAILED:
	case RDMA_REASON_IB_PEER_GAVE_UP:
	case RDMA_REASON_IW_CLOSED_IN_SETUP:
		return true;
	case RDMA_REASON_CONNECT_ABANDONED:
	case RDMA_REASON_IW_GIVEN_UP:
		return flight->progress.waited_ms < RDMA_STALL_MS;
	default:
		return false;
	}
}

static void cma_set_note(struct cma_id *id, enum ib_cm_note note)
{
	lockdep_assert_held(&id->lock);

	if (id->lower && id->state != CMA_LISTENING && id->transport->set_note)
		id->transport->set_note(id, note);
}

static enum ib_cm_note cma_note_for(enum rdma_reason reason)
{
	switch (reason) {
	case RDMA_REASON_REJECTED_HERE:
		return IB_CM_NOTE_REJECTED;
	case RDMA_REASON_REQUEST_DROPPED:
	case RDMA_REASON_CONNECT_ABANDONED:
		return IB_CM_NOTE_DROPPED;
	default:
		return IB_CM_NOTE_FAILED;
	}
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
	else if (cause == RDMA_REASON_CONNECT_ABANDONED && flight.progress.obstacle &&
		 flight.progress.waited_ms >= RDMA_STALL_MS)
		cause = flight.progress.obstacle;
	if (!rdma_trail_blame(&id->trail, cause, code))
		return code;
	cma_set_note(id, cma_note_for(reason));
	cma_outage_begin(id, &flight, cause);
	if (id->reporting == RDMA_REPORT_SHARED && cma_is_consumers_to_report(&flight, cause)) {
		rdma_flight_count(flight.net, cause);
		return code;
	}
	if (!fmt && cma_report_lower(id, &flight, reason, code))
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

/* The fault of such a warning has passed. */
void cma_report_retract(struct cma_id *id, enum rdma_reason reason)
{
	struct rdma_flight flight = cma_flight(id);

	rdma_flight_retract(&flight, reason);
}

void cma_report_listening(struct cma_id *id)
{
	struct rdma_flight flight = cma_flight(id);

	rdma_flight_recover(&flight);
}

static noinline void cma_report_slow(struct cma_id *id, u32 connect_ms)
{
	struct rdma_trail lower_trail;
	struct rdma_flight flight;

	guard(spinlock)(&id->lock);
	cma_describe(id, &flight, &lower_trail);
	flight.recovered = true;
	rdma_flight_report(&flight, RDMA_REASON_CONNECT_SLOW, 0,
			   "The neighbour took %u ms, and the peer's answer %u ms%s",
			   id->resolve_ms, connect_ms,
			   id->peer_thinking ? ". The request had to wait for its program" : "");
}

/* The peer has accepted, or has confirmed our accept. */
void cma_report_connected(struct cma_id *id)
{
	struct rdma_flight flight = cma_flight(id);
	u64 ns;

	if (flight.quiet)
		return;
	cma_outage_end(id, &flight);
	if (id->passive)
		return;
	ns = ktime_get_ns() - id->asked_ns;
	rdma_flight_time_connect(flight.net, ns);
	if (ns + (u64)id->resolve_ms * NSEC_PER_MSEC >= (u64)RDMA_STALL_MS * NSEC_PER_MSEC)
		cma_report_slow(id, div_u64(ns, NSEC_PER_MSEC));
}

static noinline void cma_report_orderly(struct cma_id *id)
{
	struct rdma_trail lower_trail;
	struct rdma_flight flight;

	guard(spinlock)(&id->lock);
	cma_describe(id, &flight, &lower_trail);
	flight.orderly = true;
	rdma_flight_report(&flight, RDMA_REASON_PEER_CLOSED, 0, NULL);
}

/*
 * The lower CM has seen a close.  A program's is its wish, unless the peer says
 * otherwise.  A module's connection is meant to last, so its close is noted.
 */
void cma_report_closed(struct cma_id *id)
{
	struct rdma_progress progress = {};
	struct rdma_trail lower_trail;

	scoped_guard(spinlock, &id->lock) {
		if (!id->lower || !cma_fsm_next(id->state, CMA_CLOSE))
			return;
		id->transport->get_progress(id, &progress, NULL);
		if (progress.peer_said)
			id->transport->get_progress(id, &progress, &lower_trail);
	}
	if (progress.peer_said && lower_trail.cause)
		cma_report_failure(id, lower_trail.cause, 0, NULL);
	else if (!id->user && id->reporting == RDMA_REPORT_ALL &&
		 cma_id_state(id) == CMA_ESTABLISHED)
		cma_report_orderly(id);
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

/* A program's ids are destroyed as it exits.  True if that is reported as the cause. */
static bool cma_report_exit(struct cma_id *id, enum cma_state state)
{
	int signal = current->exit_code & 0x7f;
	bool wished = !signal || signal == SIGINT || signal == SIGTERM || signal == SIGHUP;

	if (!id->user || !(current->flags & PF_EXITING) || (wished && state == CMA_ESTABLISHED))
		return false;
	scoped_guard(spinlock, &id->lock)
		cma_set_note(id, signal ? IB_CM_NOTE_KILLED : IB_CM_NOTE_EXITED);
	/* Whoever gives up on a silent peer wants to hear of the silence. */
	if (state == CMA_CONNECTING || state == CMA_ACCEPTED)
		return false;
	if (signal)
		cma_report_failure(id, RDMA_REASON_PROGRAM_ENDED, 0, "It was killed by signal %d",
				   signal);
	else
		cma_report_failure(id, RDMA_REASON_PROGRAM_ENDED, 0, "It exited with status %d",
				   current->exit_code >> 8 & 0xff);
	return true;
}

/* Report a connection that is destroyed half made or unbidden; @code is its handler's result. */
void cma_report_end(struct cma_id *id, int code)
{
	enum cma_state state = cma_id_state(id);

	switch (state) {
	case CMA_REQUESTED:
	case CMA_RESPONDED:
		if (code == -ENOMEM && id->user)
			cma_report_backlog_full(id);
		else if (code)
			cma_report_failure(id, RDMA_REASON_REJECTED_HERE, code,
					   "Its event handler returned an error");
		else if (!cma_report_exit(id, state))
			cma_report_failure(id, RDMA_REASON_REQUEST_DROPPED, 0, NULL);
		break;
	case CMA_CONNECTING:
	case CMA_ACCEPTED:
		cma_report_exit(id, state);
		cma_report_failure(id, RDMA_REASON_CONNECT_ABANDONED, code, NULL);
		break;
	case CMA_ESTABLISHED:
		cma_report_exit(id, state);
		break;
	default:
		break;
	}
}

/**
 * rdma_set_reporting - choose what the flight recorder is told of an id
 * @id: a new id; the children of a listener do as it does
 * @reporting: see the enum
 *
 * Context: Any.
 */
void rdma_set_reporting(struct rdma_cm_id *id, enum rdma_reporting reporting)
{
	WRITE_ONCE(to_cma_id(id)->reporting, reporting);
}
EXPORT_SYMBOL_GPL(rdma_set_reporting);

/**
 * rdma_note_failure - have the peer told that this end failed, and did not just close
 * @id: before its rdma_disconnect()
 *
 * Context: Process; does not sleep.
 */
void rdma_note_failure(struct rdma_cm_id *id)
{
	guard(spinlock)(&to_cma_id(id)->lock);
	cma_set_note(to_cma_id(id), IB_CM_NOTE_FAILED);
}
EXPORT_SYMBOL_GPL(rdma_note_failure);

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
