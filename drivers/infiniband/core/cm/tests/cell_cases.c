// SPDX-License-Identifier: GPL-2.0-only
/*
 * Bring a real id to each state, give it each input that a consumer, a peer or
 * the clock can cause there, and see that it does what the cell says.
 */
#include "rig.h"

#define END CM_NR_INPUTS

#define VIA_REP		CM_IN_SEND_REQ, CM_IN_REP
#define VIA_ESTABLISHED	VIA_REP, CM_IN_SEND_RTU
#define VIA_TIMEWAIT	VIA_ESTABLISHED, CM_IN_DREQ, CM_IN_SEND_DREP

static const enum cm_input routes[][8] = {
	[CM_IDLE]		= { VIA_TIMEWAIT, CM_IN_TIME_UP, END },
	[CM_LISTEN]		= { CM_IN_LISTEN, END },
	[CM_REQ_SENT]		= { CM_IN_SEND_REQ, END },
	[CM_REQ_RCVD]		= { CM_IN_REQ, END },
	[CM_MRA_REQ_SENT]	= { CM_IN_REQ, CM_IN_ARM_MRA, END },
	[CM_MRA_REQ_RCVD]	= { CM_IN_SEND_REQ, CM_IN_MRA_OF_REQ, END },
	[CM_REP_SENT]		= { CM_IN_REQ, CM_IN_SEND_REP, END },
	[CM_REP_RCVD]		= { VIA_REP, END },
	[CM_MRA_REP_SENT]	= { VIA_REP, CM_IN_SEND_MRA, END },
	[CM_MRA_REP_RCVD]	= { CM_IN_REQ, CM_IN_SEND_REP, CM_IN_MRA_OF_REP, END },
	[CM_ESTABLISHED]	= { VIA_ESTABLISHED, END },
	[CM_DREQ_SENT]		= { VIA_ESTABLISHED, CM_IN_SEND_DREQ, END },
	[CM_DREQ_RCVD]		= { VIA_ESTABLISHED, CM_IN_DREQ, END },
	[CM_TIMEWAIT]		= { CM_IN_REQ, CM_IN_SEND_REP, CM_IN_SEND_REJ, END },
	[CM_SIDR_REQ_SENT]	= { CM_IN_SEND_SIDR_REQ, END },
	[CM_SIDR_REQ_RCVD]	= { CM_IN_SIDR_REQ, END },
	[CM_ANSWERED]		= { CM_IN_REQ, CM_IN_SEND_REJ, END },
	[CM_ORPHAN_DREQ_SENT]	= { VIA_ESTABLISHED, CM_IN_DESTROY, END },
	[CM_ORPHAN_TIMEWAIT]	= { VIA_TIMEWAIT, CM_IN_DESTROY, END },
	[CM_ORPHAN_ANSWERED]	= { VIA_REP, CM_IN_DESTROY, END },
};

/* What the test knows of the id. */
struct walk {
	struct rig *rig;
	enum cm_state state;
	enum cm_kind kept;
	enum cm_kind opener;	/* the peer's request, if the id is passive */
	u32 remote_id;
	u32 local_qpn;
};

static int call(struct rig *rig, enum cm_input input)
{
	struct ib_cm_req_param req = rig_req_param(rig);
	struct ib_cm_id *id = rig->id;

	switch (input) {
	case CM_IN_LISTEN:
		return ib_cm_listen(id, IB_CM_ASSIGN_SERVICE_ID);
	case CM_IN_SEND_REQ:
		return ib_send_cm_req(id, &req);
	case CM_IN_SEND_MRA:
		return ib_send_cm_mra(id, 24, NULL, 0);
	case CM_IN_ARM_MRA:
		return ib_send_cm_mra(id, 24 | IB_CM_MRA_FLAG_DELAY, NULL, 0);
	case CM_IN_SEND_REP:
		return ib_send_cm_rep(id, &(struct ib_cm_rep_param){ .qp_num = RIG_QPN });
	case CM_IN_SEND_RTU:
		return ib_send_cm_rtu(id, NULL, 0);
	case CM_IN_SEND_REJ:
		return ib_send_cm_rej(id, IB_CM_REJ_CONSUMER_DEFINED, NULL, 0, NULL, 0);
	case CM_IN_SEND_DREQ:
		return ib_send_cm_dreq(id, NULL, 0);
	case CM_IN_SEND_DREP:
		return ib_send_cm_drep(id, NULL, 0);
	case CM_IN_SEND_SIDR_REQ:
		return ib_send_cm_sidr_req(id, &(struct ib_cm_sidr_req_param){
			.path = &rig->path, .timeout_ms = 4096, .max_cm_retries = 15 });
	case CM_IN_SEND_SIDR_REP:
		return ib_send_cm_sidr_rep(id, &(struct ib_cm_sidr_rep_param){});
	case CM_IN_COMM_EST:
		return ib_cm_notify(id, IB_EVENT_COMM_EST);
	default:
		rig_destroy_id(rig);
		return 0;
	}
}

/* False if the message would be some other input in this state. */
static bool receive(struct walk *walk, enum cm_input input)
{
	static const enum cm_kind kinds[CM_NR_INPUTS] = {
		[CM_IN_REQ] = CM_REQ,		[CM_IN_SIDR_REQ] = CM_SIDR_REQ,
		[CM_IN_REP] = CM_REP,		[CM_IN_REP_AGAIN] = CM_REP,
		[CM_IN_MRA_OF_REQ] = CM_MRA,	[CM_IN_MRA_OF_REP] = CM_MRA,
		[CM_IN_REJ] = CM_REJ,		[CM_IN_REJ_STALE] = CM_REJ,
		[CM_IN_REJ_STALE_EARLY] = CM_REJ, [CM_IN_RTU] = CM_RTU,
		[CM_IN_DREQ] = CM_DREQ,		[CM_IN_DREQ_OVERDUE] = CM_DREQ,
		[CM_IN_DREQ_WRONG_QPN] = CM_DREQ, [CM_IN_DREP] = CM_DREP,
		[CM_IN_SIDR_REP] = CM_SIDR_REP,
	};
	struct cm_view view = { walk->state, walk->remote_id, walk->local_qpn, true,
				input == CM_IN_DREQ_OVERDUE };
	enum cm_kind kind = input == CM_IN_REQ_AGAIN ? walk->opener : kinds[input];
	bool opens = input == CM_IN_REQ || input == CM_IN_SIDR_REQ;
	struct cm_msg msg;

	if (!kind || walk->state == CM_LISTEN || opens == !!walk->rig->local_id)
		return false;
	rig_peer_msg(walk->rig, kind, &msg);
	if (input == CM_IN_REQ_AGAIN)
		rig_make_query(&msg);
	if (input == CM_IN_MRA_OF_REP)
		msg.subject = CM_ABOUT_REP;
	if (input == CM_IN_REJ_STALE || input == CM_IN_REJ_STALE_EARLY)
		msg.code = CM_REJ_STALE;
	if (kind == CM_DREQ)
		msg.qpn = walk->local_qpn + (input == CM_IN_DREQ_WRONG_QPN);
	if (!opens && cm_classify(&view, &msg) != input)
		return false;

	if (input == CM_IN_DREQ_OVERDUE)
		rig_advance(walk->rig, CM_DREP_GRACE_MS);
	rig_inject(walk->rig, &msg);
	if (opens)
		walk->opener = kind;
	if (opens || input == CM_IN_REP)
		walk->remote_id = msg.local_id;
	return true;
}

static bool pass_time(struct walk *walk, enum cm_input input)
{
	enum cm_timer timer = cm_traits[walk->state].timer;
	bool rests = timer == CM_TIMER_TIMEWAIT || timer == CM_TIMER_REMEMBER;

	if (input == CM_IN_RETRY && timer == CM_TIMER_RETRY)
		rig_advance(walk->rig, 2 * CM_RTO_MAX_MS);
	else if (input == CM_IN_GIVE_UP && timer == CM_TIMER_RETRY)
		rig_advance(walk->rig, 3600 * MSEC_PER_SEC);
	else if (input == CM_IN_TIME_UP && rests)
		rig_advance(walk->rig, CM_REMEMBER_MS);
	else
		return false;
	return true;
}

static enum cm_kind expected_message(struct walk *walk, const struct cm_cell *cell)
{
	switch (cell->action) {
	case CM_MUST_SEND:
	case CM_SEND:
		walk->kept = cell->kind;
		return cell->kind;
	case CM_KEEP:
		walk->kept = cell->kind;
		return CM_NO_MSG;
	case CM_RESEND:
	case CM_REPLAY:
		return !cell->kind || cell->kind == walk->kept ? walk->kept : CM_NO_MSG;
	default:
		return cell->kind;
	}
}

#define CELL_EQ(got, want) \
	KUNIT_EXPECT_EQ_MSG(rig->test, (int)(got), (int)(want), "%s in %s", \
			    cm_input_names[input], cm_state_names[from])

/* False if @input cannot be caused in this state. */
static bool take_step(struct walk *walk, enum cm_input input)
{
	const struct cm_cell *cell = cm_fsm_cell(walk->state, input);
	enum cm_state from = walk->state;
	struct rig *rig = walk->rig;

	if (input <= CM_IN_DESTROY) {
		if (!rig->local_id)
			rig_create_id(rig);
		if (!rig->id)
			return false;
		CELL_EQ(call(rig, input), -cell->error);
	} else if (!(cm_input_is_wire(input) ? receive(walk, input) : pass_time(walk, input))) {
		return false;
	}

	if (cell->verdict == CM_MOVE)
		walk->state = cell->next;
	if (cell->kind == CM_REQ || cell->kind == CM_REP)
		walk->local_qpn = RIG_QPN;
	CELL_EQ(rig_advance(rig, 0), walk->state);
	CELL_EQ(rig_take_sent(rig), expected_message(walk, cell));
	/* A probe may follow a DREQ's repeat. */
	if (rig_take_sent(rig))
		CELL_EQ(input == CM_IN_RETRY && rig->sent.kind == CM_DREQ && !rig->sent.qpn, true);
	CELL_EQ(rig_take_sent(rig), CM_NO_MSG);
	CELL_EQ(rig_take_event(rig, cell->event), cell->event);
	if (rig->id)
		CELL_EQ(rig->id->state, walk->state <= CM_SIDR_REQ_RCVD ? walk->state : CM_IDLE);
	return true;
}

static void end_walk(struct rig *rig)
{
	rig_destroy_id(rig);
	rig_advance(rig, CM_ORPHAN_MAX_MS);
	KUNIT_EXPECT_EQ(rig->test, rig_advance(rig, CM_ORPHAN_MAX_MS), CM_GONE);
	EXPECT_NO_EVENT(rig);
	rig_drain(rig);
	rig_next_peer(rig);
}

static void every_cell_has_its_effects(struct kunit *test)
{
	int tried = 0;

	for (int state = 0; state < ARRAY_SIZE(routes); state++) {
		for (int input = 0; input < CM_NR_INPUTS; input++) {
			struct walk walk = { test->priv };

			for (const enum cm_input *step = routes[state]; *step != END; step++)
				KUNIT_ASSERT_TRUE(test, take_step(&walk, *step));
			KUNIT_ASSERT_EQ(test, walk.state, state);
			tried += take_step(&walk, input);
			end_walk(test->priv);
		}
	}
	kunit_info(test, "%d cells\n", tried);
	KUNIT_EXPECT_GT(test, tried, 350);
}

static void a_failed_send_cancels_only_what_can_be_tried_again(struct kunit *test)
{
	struct rig *rig = test->priv;

	for (int from = 0; from < ARRAY_SIZE(routes); from++) {
		for (int input = 0; input < CM_IN_DESTROY; input++) {
			const struct cm_cell *cell = cm_fsm_cell(from, input);
			struct walk walk = { rig };

			if (cell->action != CM_MUST_SEND && cell->action != CM_SEND)
				continue;
			for (const enum cm_input *step = routes[from]; *step != END; step++)
				take_step(&walk, *step);
			fake_port_fail(rig->port, -EIO, IB_WC_SUCCESS);
			CELL_EQ(call(rig, input), -EIO);
			fake_port_fail(rig->port, 0, IB_WC_SUCCESS);

			if (cell->action == CM_MUST_SEND)
				take_step(&walk, input);
			else
				CELL_EQ(rig_advance(rig, 0),
					input == CM_IN_SEND_DREQ ? CM_TIMEWAIT : cell->next);
			end_walk(rig);
		}
	}
}

static struct kunit_case cases[] = {
	KUNIT_CASE_SLOW(every_cell_has_its_effects),
	KUNIT_CASE_SLOW(a_failed_send_cancels_only_what_can_be_tried_again),
	{}
};

RIG_SUITE(ib_cm_cells, cases);
