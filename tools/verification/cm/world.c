// SPDX-License-Identifier: GPL-2.0-only
/* What can happen next, and what follows: the model's stand-in for rx.c, send.c and step.c. */
#include <string.h>

#include "model.h"

#define CODE_NO_LISTENER	8
#define CODE_CONSUMER		14	/* the real one is too wide for a packet */

#define KEY(slot) (1 << (slot))

struct cm_cell table[CM_NR_STATES][CM_NR_INPUTS];
bool consulted[CM_NR_STATES][CM_NR_INPUTS];

struct place {
	const struct scenario *scenario;
	struct world *world;
	enum side side;
	struct host *host;
};

static union packet pack(const struct cm_msg *msg)
{
	bool judges = msg->kind == CM_REJ || msg->kind == CM_MRA;

	return (union packet){ { msg->kind, msg->local_id, msg->remote_id, msg->qpn,
				 judges ? msg->subject : 0, msg->code / 2 } };
}

static struct cm_msg unpack(union packet packet)
{
	return (struct cm_msg){
		.kind = packet.kind, .local_id = packet.local_id, .remote_id = packet.remote_id,
		.qpn = packet.qpn, .subject = packet.subject, .code = packet.code * 2,
	};
}

/* An inbox is a set, in falling order.  A full one loses the packet. */
static void send(const struct place *at, union packet packet)
{
	union packet *inbox = at->world->hosts[!at->side].inbox;
	int i = 0, room = at->scenario->in_flight;

	if (inbox[room - 1].all)
		return;
	while (inbox[i].all > packet.all)
		i++;
	if (inbox[i].all == packet.all)
		return;
	memmove(&inbox[i + 1], &inbox[i], (room - 1 - i) * sizeof(*inbox));
	inbox[i] = packet;
}

static u32 qpn_of(const struct place *at, const struct id *id)
{
	return at->side == CLIENT ? 1 : 2 + (id - at->host->ids);
}

static union packet compose(const struct place *at, const struct id *id, enum cm_kind kind)
{
	struct cm_msg msg = { kind, .local_id = id->number, .remote_id = id->remote_id,
			      .subject = cm_subject_in(id->state) };

	if (kind == CM_REQ || kind == CM_REP)
		msg.qpn = qpn_of(at, id);
	if (kind == CM_DREQ)
		msg.qpn = id->remote_qpn;
	if (kind == CM_REJ)
		msg.code = cm_awaits_rep(id->state) ? CM_REJ_TIMEOUT : CODE_CONSUMER;
	if (kind == CM_REJ && id->state == CM_REQ_RCVD)
		msg.local_id = 0;
	return pack(&msg);
}

static void answer(const struct place *at, const struct cm_msg *msg, enum cm_kind kind, u32 code)
{
	struct cm_msg bare;

	cm_answer_init(&bare, kind, msg);
	bare.code = code ?: bare.code;
	send(at, pack(&bare));
}

static void act(const struct place *at, struct id *id, const struct cm_cell *cell,
		const struct cm_msg *msg)
{
	bool has_it = id->kept.all && (!cell->kind || cell->kind == id->kept.kind);

	if (cell->action == CM_MUST_SEND || cell->action == CM_SEND || cell->action == CM_KEEP) {
		id->kept = compose(at, id, cell->kind);
		has_it = true;
	}
	if (cell->action == CM_QUIET || cell->action == CM_KEEP)
		return;
	if (has_it)
		send(at, id->kept);
	else if (cell->action == CM_ANSWER && msg)
		answer(at, msg, cell->kind, 0);
}

static void step(const struct place *at, struct id *id, enum cm_input input,
		 const struct cm_msg *msg)
{
	const struct cm_cell *cell = &table[id->state][input];

	consulted[id->state][input] = true;
	check_step(id, input, cell);
	if (cell->verdict == CM_REFUSE)
		return;
	act(at, id, cell, msg);
	if (cell->verdict != CM_MOVE)
		return;
	id->state = cell->next;
	for (int slot = 0; slot < CM_NR_KEYS; slot++)
		if (!cm_traits[id->state].keys[slot])
			id->keys &= ~KEY(slot);
	if (id->state == CM_GONE)
		*id = (struct id){};
}

static struct id *find(struct host *host, u32 number, int keys, u32 value)
{
	for (struct id *id = host->ids; id < host->ids + SLOTS; id++) {
		u32 held = keys == KEY(CM_KEY_ID) ? id->remote_id : id->remote_qpn;

		if (keys ? id->keys & keys && held == value : id->number == number)
			return id;
	}
	return NULL;
}

static struct id *holder(struct host *host, enum cm_key_slot slot, u32 value)
{
	return find(host, 0, KEY(slot), value);
}

/* True if @msg's QP belongs to an older connection, which is then told to go. */
static bool evicts(const struct place *at, const struct cm_msg *msg)
{
	struct id *old = holder(at->host, CM_KEY_QPN, msg->qpn);

	if (!old)
		return false;
	step(at, old, CM_IN_EVICT, NULL);
	answer(at, msg, CM_REJ, CM_REJ_STALE);
	return true;
}

static void claim(struct id *id, const struct cm_msg *msg)
{
	id->remote_id = msg->local_id;
	id->remote_qpn = msg->qpn;
	id->keys = KEY(CM_KEY_ID) | (msg->qpn ? KEY(CM_KEY_QPN) : 0);
}

static struct id *new_id(const struct place *at)
{
	struct id *id = find(at->host, 0, 0, 0);

	if (!id || at->host->ids_made == at->scenario->ids[at->side])
		return NULL;
	*id = (struct id){ .number = ++at->host->ids_made, .belief = FRESH };
	return id;
}

/* Once the scenario's ids are used up, the listener has gone. */
static void receive_request(const struct place *at, const struct cm_msg *msg)
{
	struct id *id;

	if (evicts(at, msg))
		return;
	id = new_id(at);
	if (!id) {
		answer(at, msg, msg->kind == CM_REQ ? CM_REJ : CM_SIDR_REP, CODE_NO_LISTENER);
		return;
	}
	claim(id, msg);
	step(at, id, msg->kind == CM_REQ ? CM_IN_REQ : CM_IN_SIDR_REQ, msg);
}

static void receive(const struct place *at, struct cm_msg msg, bool late)
{
	bool request = msg.kind == CM_REQ || msg.kind == CM_SIDR_REQ;
	enum cm_input input = CM_IN_FOREIGN;
	struct cm_msg reply;
	struct id *id = NULL;

	if (request || (msg.code == CM_REJ_TIMEOUT && !msg.remote_id))
		id = holder(at->host, CM_KEY_ID, msg.local_id);
	else if (msg.remote_id)
		id = find(at->host, msg.remote_id, 0, 0);
	/* Only a query gets a remembered answer, and a query is never a request. */
	if (request && id && !late && cm_traits[id->state].timer == CM_TIMER_REMEMBER) {
		id->keys = 0;
		id = NULL;
	}
	if (request && !id && late)
		return;
	if (request && !id) {
		receive_request(at, &msg);
		return;
	}

	if (id) {
		struct cm_view view = { id->state, id->remote_id, qpn_of(at, id), !late, late };

		input = cm_classify(&view, &msg);
	}
	if (input == CM_IN_REP) {
		if (evicts(at, &msg))
			return;
		claim(id, &msg);
	}
	if (input != CM_IN_FOREIGN)
		step(at, id, input, &msg);
	else if (cm_answer_foreign(&reply, &msg))
		send(at, pack(&reply));
}

void make_move(const struct scenario *scenario, struct world *world, struct move move)
{
	struct place at = { scenario, world, move.side, &world->hosts[move.side] };
	union packet *packet = &at.host->inbox[move.index % MAX_IN_FLIGHT];
	union packet taken = *packet;

	if (move.what == DELIVER || move.what == LOSE) {
		memmove(packet, packet + 1, (MAX_IN_FLIGHT - 1 - move.index) * sizeof(*packet));
		at.host->inbox[MAX_IN_FLIGHT - 1].all = 0;
	}
	if (move.what == DELIVER || move.what == REPEAT) {
		receive(&at, unpack(taken), move.late);
	} else if (move.what == INPUT) {
		step(&at, &at.host->ids[move.index], move.input, NULL);
	} else if (move.what == CONNECT) {
		step(&at, new_id(&at), move.input, NULL);
	} else if (move.what == RESTART) {
		memset(at.host->ids, 0, sizeof(at.host->ids));
		at.host->restarts++;
	}
	check_world(world);
}

static bool timer_gives(enum cm_timer timer, enum cm_input input)
{
	if (input == CM_IN_RETRY || input == CM_IN_GIVE_UP)
		return timer == CM_TIMER_RETRY;
	if (input == CM_IN_TIME_UP)
		return timer == CM_TIMER_TIMEWAIT || timer == CM_TIMER_REMEMBER;
	return input == CM_IN_PEER_SILENT && timer == CM_TIMER_KEEPALIVE;
}

/* The QP is free for the next connection once the last consumer is done with it. */
static bool may_connect(const struct scenario *scenario, const struct host *client)
{
	bool has_slot = false;

	for (const struct id *id = client->ids; id < client->ids + SLOTS; id++) {
		if (id->belief != NO_CONSUMER)
			return false;
		has_slot |= !id->number;
	}
	return has_slot && client->ids_made < scenario->ids[CLIENT];
}

static struct move *list_inputs(const struct world *world, enum side side, int slot,
				struct move *move)
{
	const struct id *id = &world->hosts[side].ids[slot];

	for (int input = 0; id->number && input < CM_NR_INPUTS; input++)
		if (input == CM_IN_ABANDON || timer_gives(cm_traits[id->state].timer, input) ||
		    (input <= CM_IN_DESTROY && call_is_in_bounds(world, side, id, input)))
			*move++ = (struct move){ INPUT, side, slot, input };
	return move;
}

int list_moves(const struct scenario *scenario, const struct world *world, struct move *moves)
{
	struct move *move = moves;

	if (may_connect(scenario, &world->hosts[CLIENT]))
		*move++ = (struct move){ CONNECT, CLIENT, 0,
					 scenario->sidr ? CM_IN_SEND_SIDR_REQ : CM_IN_SEND_REQ };
	for (int side = 0; side < NR_SIDES; side++) {
		const struct host *host = &world->hosts[side];

		for (int i = 0; i < MAX_IN_FLIGHT && host->inbox[i].all; i++) {
			bool timed = host->inbox[i].kind == CM_DREQ ||
				     cm_is_request(host->inbox[i].kind) ||
				     host->inbox[i].code * 2 == CM_REJ_STALE;

			for (int late = 0; late <= timed; late++) {
				*move++ = (struct move){ DELIVER, side, i, .late = late };
				*move++ = (struct move){ REPEAT, side, i, .late = late };
			}
			*move++ = (struct move){ LOSE, side, i };
		}
		for (int slot = 0; slot < SLOTS; slot++)
			move = list_inputs(world, side, slot, move);
		if (host->restarts < scenario->restarts[side])
			*move++ = (struct move){ RESTART, side };
	}
	return move - moves;
}
