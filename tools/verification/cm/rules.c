// SPDX-License-Identifier: GPL-2.0-only
/* What is checked.  It is written from the consumer's contract, not from the table. */
#include "model.h"

/* The calls that must succeed, and where they leave the consumer.  Others must fail. */
static const u8 after_call[NR_BELIEFS][CM_IN_DESTROY] = {
	[FRESH]		= { [CM_IN_SEND_REQ] = ASKED, [CM_IN_SEND_SIDR_REQ] = SIDR_ASKED },
	[ASKED]		= { [CM_IN_SEND_REJ] = OVER },
	[OFFERED]	= { [CM_IN_SEND_REP] = ACCEPTED, [CM_IN_SEND_REJ] = OVER },
	[ACCEPTED]	= { [CM_IN_COMM_EST] = ACCEPTED, [CM_IN_SEND_REJ] = OVER },
	[REPLIED]	= { [CM_IN_SEND_RTU] = UP, [CM_IN_SEND_REJ] = OVER },
	[UP]		= { [CM_IN_SEND_DREQ] = CLOSING },
	[TOLD_TO_CLOSE]	= { [CM_IN_SEND_DREP] = OVER },
	[SIDR_OFFERED]	= { [CM_IN_SEND_SIDR_REP] = OVER },
};

/* The events that may come.  None leads back, so ESTABLISHED comes at most once. */
static const u8 after_event[NR_BELIEFS][CM_NR_EVENTS] = {
	[FRESH]		= { [CM_EV_REQ_RECEIVED] = OFFERED,
			    [CM_EV_SIDR_REQ_RECEIVED] = SIDR_OFFERED },
	[ASKED]		= { [CM_EV_MRA_RECEIVED] = ASKED, [CM_EV_REP_RECEIVED] = REPLIED,
			    [CM_EV_REJ_RECEIVED] = OVER, [CM_EV_REQ_ERROR] = OVER },
	[OFFERED]	= { [CM_EV_REJ_RECEIVED] = OVER },
	[ACCEPTED]	= { [CM_EV_MRA_RECEIVED] = ACCEPTED, [CM_EV_RTU_RECEIVED] = UP,
			    [CM_EV_USER_ESTABLISHED] = UP, [CM_EV_DREQ_RECEIVED] = TOLD_TO_CLOSE,
			    [CM_EV_REJ_RECEIVED] = OVER, [CM_EV_REP_ERROR] = OVER },
	[REPLIED]	= { [CM_EV_REJ_RECEIVED] = OVER },
	[UP]		= { [CM_EV_DREQ_RECEIVED] = TOLD_TO_CLOSE, [CM_EV_DREQ_ERROR] = OVER,
			    [CM_EV_REJ_RECEIVED] = OVER },
	[CLOSING]	= { [CM_EV_DREQ_RECEIVED] = TOLD_TO_CLOSE, [CM_EV_DREP_RECEIVED] = OVER,
			    [CM_EV_DREQ_ERROR] = OVER, [CM_EV_REJ_RECEIVED] = OVER },
	[TOLD_TO_CLOSE]	= { [CM_EV_DREP_RECEIVED] = OVER },
	[OVER]		= { [CM_EV_TIMEWAIT_EXIT] = OVER },
	[SIDR_ASKED]	= { [CM_EV_SIDR_REP_RECEIVED] = OVER, [CM_EV_SIDR_REQ_ERROR] = OVER },
};

#define IN(input)	(1ULL << CM_IN_##input)
#define REJECTED	(IN(REJ) | IN(REJ_STALE))

/* The inputs that a consumer must be told of. */
static const u64 inputs_told[NR_BELIEFS] = {
	[ASKED]		= REJECTED | IN(REP) | IN(GIVE_UP),
	[OFFERED]	= REJECTED,
	[ACCEPTED]	= REJECTED | IN(RTU) | IN(COMM_EST) | IN(DREQ) | IN(GIVE_UP),
	[REPLIED]	= REJECTED,
	[UP]		= REJECTED | IN(DREQ) | IN(PEER_SILENT),
	[CLOSING]	= REJECTED | IN(DREQ) | IN(DREP) | IN(GIVE_UP),
	[SIDR_ASKED]	= IN(SIDR_REP) | IN(GIVE_UP),
};

#define FOR_IDS(each, world, side) \
	for (const struct id *(each) = (world)->hosts[side].ids; \
	     (each) < (world)->hosts[side].ids + SLOTS; (each)++)

static bool paired(const struct id *a, const struct id *b)
{
	return a->number && a->remote_id == b->number && b->remote_id == a->number;
}

static bool peer_can_send_data(const struct world *world, enum side side, const struct id *id)
{
	FOR_IDS(peer, world, !side)
		if (paired(id, peer) && (peer->belief == REPLIED || peer->belief == UP))
			return true;
	return false;
}

/* Any call is tried at any time, but for starting an id anew, and data from nowhere. */
bool call_is_in_bounds(const struct world *world, enum side side, const struct id *id,
		       enum cm_input input)
{
	if (id->belief == NO_CONSUMER)
		return false;
	if (input == CM_IN_LISTEN || input == CM_IN_SEND_REQ || input == CM_IN_SEND_SIDR_REQ)
		return id->belief != OVER;
	if (input == CM_IN_COMM_EST && id->belief == ACCEPTED)
		return peer_can_send_data(world, side, id);
	return true;
}

static bool owes_answer(const struct id *id)
{
	return id->belief == OFFERED || id->belief == REPLIED;
}

static void check_call(struct id *id, enum cm_input input, const struct cm_cell *cell)
{
	bool succeeds = cell->verdict != CM_REFUSE;

	if (input == CM_IN_DESTROY || input == CM_IN_ABANDON) {
		REQUIRE(succeeds, "destroy is refused");
		id->belief = NO_CONSUMER;
	} else if (input == CM_IN_SEND_MRA || input == CM_IN_ARM_MRA) {
		REQUIRE(!succeeds || owes_answer(id), "an MRA is sent when no answer is owed");
		REQUIRE(cell->action || !owes_answer(id) || id->kept.kind == CM_MRA,
			"a consumer cannot ask for time");
	} else {
		REQUIRE(succeeds == !!after_call[id->belief][input],
			succeeds ? "a call succeeds out of turn" : "a call in turn is refused");
		if (succeeds)
			id->belief = after_call[id->belief][input];
	}
}

/* What must not be ignored. */
static void check_duties(const struct id *id, enum cm_input input, const struct cm_cell *cell)
{
	bool repeat = input == (id->belief == OFFERED ? CM_IN_REQ_AGAIN : CM_IN_REP_AGAIN);
	bool done = id->belief == OVER || id->belief == NO_CONSUMER;

	REQUIRE(cell->event || !(inputs_told[id->belief] >> input & 1), "the consumer is not told");
	REQUIRE(cell->action || !(repeat && owes_answer(id) && id->kept.kind == CM_MRA),
		"a repeat draws no MRA from a consumer that has asked for time");
	REQUIRE(cell->action || !((input == CM_IN_DREQ && done) || input == CM_IN_DREQ_OVERDUE),
		"a DREQ goes unanswered");
	REQUIRE(cell->verdict == CM_MOVE || (input != CM_IN_TIME_UP && input != CM_IN_ABANDON &&
					     (input != CM_IN_EVICT || id->belief != UP)),
		"an id outstays its end");
}

/* Before @cell is applied to @id. */
void check_step(struct id *id, enum cm_input input, const struct cm_cell *cell)
{
	bool had_peer = id->belief >= ASKED && id->belief <= UP;

	check_duties(id, input, cell);
	if (input <= CM_IN_DESTROY || input == CM_IN_ABANDON)
		check_call(id, input, cell);
	else
		REQUIRE(cell->verdict != CM_REFUSE, "an input with no caller is refused");

	if ((input == CM_IN_DESTROY || input == CM_IN_SEND_REJ) && cell->verdict != CM_REFUSE)
		REQUIRE(!had_peer || cell->action, "the peer is not told of the end");
	if (cell->kind == CM_DREP)
		REQUIRE(id->belief != UP && id->belief != ACCEPTED,
			"a DREP leaves before the consumer knows of the close");
	if (input == CM_IN_EVICT && cell->verdict == CM_MOVE && id->belief == UP)
		id->belief = CLOSING;
	if (cell->event) {
		REQUIRE(id->belief != NO_CONSUMER, "an event follows destroy");
		REQUIRE(after_event[id->belief][cell->event], "an event comes out of order");
		id->belief = after_event[id->belief][cell->event];
	}
}

static void check_id(const struct id *id)
{
	const struct cm_traits *traits = &cm_traits[id->state];
	bool waits = id->belief == ASKED || id->belief == ACCEPTED || id->belief == CLOSING ||
		     id->belief == SIDR_ASKED;

	REQUIRE(id->belief != FRESH, "a request is never announced");
	REQUIRE(traits->orphan == (id->belief == NO_CONSUMER), "an id has the wrong owner");
	REQUIRE(traits->orphan || waits == (traits->timer == CM_TIMER_RETRY),
		"a consumer waits with no timer, or a timer runs for nobody");
	REQUIRE(id->belief != OVER || id->state == CM_IDLE || traits->timer,
		"an ended id never comes to rest");
	REQUIRE(!traits->keys[CM_KEY_QPN] || id->keys >> CM_KEY_QPN, "a live id lacks its keys");
}

void check_world(const struct world *world)
{
	for (int side = 0; side < NR_SIDES; side++) {
		FOR_IDS(id, world, side) {
			if (id->number)
				check_id(id);
			if (id->belief != UP)
				continue;
			FOR_IDS(other, world, side)
				REQUIRE(other == id || other->belief != UP ||
					other->remote_qpn != id->remote_qpn,
					"two connections are up to one QP");
			FOR_IDS(peer, world, !side)
				REQUIRE(peer->number != id->remote_id || paired(id, peer),
					"a connection is up to an id that has another partner");
		}
	}
}

/*
 * A network that has healed, retries, and consumers that give the answers they
 * owe.  These alone must end every wait: a loss must never cost a time-out.
 */
bool move_repairs(struct move move)
{
	if (move.what != INPUT)
		return move.what == DELIVER;
	return move.input == CM_IN_RETRY || move.input == CM_IN_TIME_UP ||
	       move.input == CM_IN_SEND_REP || move.input == CM_IN_SEND_RTU ||
	       move.input == CM_IN_SEND_DREP || move.input == CM_IN_SEND_SIDR_REP;
}

bool nobody_waits(const void *any)
{
	const struct world *world = any;

	for (int side = 0; side < NR_SIDES; side++)
		FOR_IDS(id, world, side)
			if (cm_traits[id->state].timer == CM_TIMER_RETRY)
				return false;
	return true;
}

/* Destroy and the clock must empty both hosts, with no help from the network. */
bool move_winds_down(struct move move)
{
	return move.what == INPUT && (move.input == CM_IN_DESTROY || move.input == CM_IN_GIVE_UP ||
				      move.input == CM_IN_TIME_UP);
}

bool nothing_is_left(const void *any)
{
	const struct world *world = any;

	for (int side = 0; side < NR_SIDES; side++)
		FOR_IDS(id, world, side)
			if (id->number)
				return false;
	return true;
}
