// SPDX-License-Identifier: GPL-2.0-only
/* Retries, timewait, stale connections and pacing, on the fake clock. */
#include "../peer.h"
#include "rig.h"

#define SAME(a, b) KUNIT_EXPECT_EQ(test, a, b)

#define TICK_MS		20
#define DEADLINE_MS	(18 * RIG_TRY_MS)

struct copies {
	u32 count;		/* not of queries */
	u32 sends;
	u32 second_at;
	u32 last_at;
	u32 longest_gap;	/* between copies */
	u32 ended_at;
};

static void note_send(struct copies *copies, const struct cm_msg *sent)
{
	if (++copies->sends == 2)
		copies->second_at = copies->ended_at;
	if (sent->service_id == RIG_QUERY_SERVICE)
		return;
	copies->count++;
	copies->longest_gap = max(copies->longest_gap, copies->ended_at - copies->last_at);
	copies->last_at = copies->ended_at;
}

/* Let time pass until the state changes, or for @most_ms. */
static struct copies watch(struct rig *rig, enum cm_kind kind, u32 most_ms)
{
	enum cm_state state = rig_advance(rig, 0);
	struct copies copies = {};

	do {
		while (rig_take_sent(rig))
			if (rig->sent.kind == kind)
				note_send(&copies, &rig->sent);
		copies.ended_at += TICK_MS;
	} while (rig_advance(rig, TICK_MS) == state && copies.ended_at < most_ms);
	return copies;
}

static void expect_near(struct kunit *test, u32 ms, u32 due_ms)
{
	KUNIT_EXPECT_GE(test, ms, due_ms);
	KUNIT_EXPECT_LE(test, ms, due_ms + 2 * TICK_MS);
}

static void a_req_is_repeated_early_and_fails_at_stocks_deadline(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct rdma_progress progress;
	struct rdma_trail trail;
	struct copies copies;

	rig_send_req(rig);
	copies = watch(rig, CM_REQ, U32_MAX);
	SAME(copies.count, 16);
	expect_near(test, copies.second_at, CM_RTO_FIRST_MS);
	expect_near(test, copies.longest_gap, RIG_TRY_MS);
	expect_near(test, copies.ended_at, DEADLINE_MS);
	ASSERT_EVENT(rig, CM_EV_REQ_ERROR);
	SAME(rig->event.event.param.send_status, IB_WC_RESP_TIMEOUT_ERR);
	EXPECT_STATE(rig, CM_IDLE);

	ib_cm_get_progress(rig->id, &progress, &trail);
	SAME(progress.tries, copies.sends);
	SAME(trail.cause, RDMA_REASON_IB_REQ_UNANSWERED);
}

static void fixed_timers_are_stocks(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct copies copies;

	cm_test_set_timers(true, true);
	rig_send_req(rig);
	copies = watch(rig, CM_REQ, U32_MAX);
	SAME(copies.count, 16);
	SAME(copies.sends, 16);
	expect_near(test, copies.second_at, RIG_TRY_MS);
	expect_near(test, copies.ended_at, DEADLINE_MS);
}

static void a_rep_keeps_to_the_peers_numbers(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct copies copies;

	rig_accept_request(rig);
	copies = watch(rig, CM_REP, U32_MAX);
	KUNIT_EXPECT_LE(test, copies.count, 15 + 10);
	expect_near(test, copies.ended_at, 18 * 4096);
	ASSERT_EVENT(rig, CM_EV_REP_ERROR);
	EXPECT_STATE(rig, CM_IDLE);
}

/* As Windows asks for. */
static void few_retries_are_spread_over_the_deadline(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct copies copies;

	rig->peer_retries = 4;
	rig_accept_request(rig);
	copies = watch(rig, CM_REP, 4 * 4096 + 10 * TICK_MS);
	KUNIT_EXPECT_GE(test, copies.last_at, 4 * 4096);
	KUNIT_EXPECT_LE(test, copies.longest_gap, 4096 + 2 * TICK_MS);
	KUNIT_EXPECT_GE(test, watch(rig, CM_REP, U32_MAX).ended_at, 4096);
	ASSERT_EVENT(rig, CM_EV_REP_ERROR);
}

static void an_mra_extends_the_wait_but_repeats_go_on(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct copies copies;

	rig_send_req(rig);
	rig_peer_sends(rig, CM_MRA);
	copies = watch(rig, CM_REQ, 2 * DEADLINE_MS);
	KUNIT_EXPECT_LT(test, copies.second_at, 2 * CM_PATIENT_MS);
	EXPECT_STATE(rig, CM_MRA_REQ_RCVD);
	rig_peer_sends(rig, CM_REP);
	EXPECT_STATE(rig, CM_REP_RCVD);
}

static void no_outage_delays_a_close_more_than_on_stock(struct kunit *test)
{
	struct rig *rig = test->priv;

	rig_connect(rig);
	SAME(ib_send_cm_dreq(rig->id, NULL, 0), 0);
	expect_near(test, watch(rig, CM_DREQ, 15 * RIG_TRY_MS).longest_gap, RIG_TRY_MS);
}

/* The peer answers the first early repeat with an MRA about @subject, and dies. */
static u32 wait_after_early_mra(struct rig *rig, enum cm_kind kind, enum cm_subject subject)
{
	struct cm_msg mra;

	rig_drain(rig);
	rig_advance(rig, 2 * CM_RTO_FIRST_MS);
	ASSERT_SENT(rig, kind);
	rig_peer_msg(rig, CM_MRA, &mra);
	mra.subject = subject;
	rig_inject(rig, &mra);
	ASSERT_EVENT(rig, CM_EV_MRA_RECEIVED);
	return watch(rig, kind, 2 * DEADLINE_MS).ended_at;
}

static void an_mra_that_stock_would_not_have_had_adds_no_time(struct kunit *test)
{
	struct rig *rig = test->priv;

	rig_send_req(rig);
	KUNIT_EXPECT_LE(test, wait_after_early_mra(rig, CM_REQ, CM_ABOUT_REQ), DEADLINE_MS);
	ASSERT_EVENT(rig, CM_EV_REQ_ERROR);
	rig_destroy_id(rig);
	rig_drain(rig);

	rig_next_peer(rig);
	rig_accept_request(rig);
	KUNIT_EXPECT_LE(test, wait_after_early_mra(rig, CM_REP, CM_ABOUT_REP), DEADLINE_MS);
	ASSERT_EVENT(rig, CM_EV_REP_ERROR);
}

static void a_peer_that_still_thinks_at_stocks_try_gets_stocks_time(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct rdma_progress progress;

	rig_send_req(rig);
	rig_advance(rig, 2 * CM_RTO_FIRST_MS);
	rig_peer_sends(rig, CM_MRA);
	rig_advance(rig, RIG_TRY_MS);
	rig_peer_sends(rig, CM_MRA);
	ib_cm_get_progress(rig->id, &progress, NULL);
	KUNIT_EXPECT_GE(test, progress.left_ms, 15 * 65536);
}

static void a_connect_timeout_beats_an_mra(struct kunit *test)
{
	struct rig *rig = test->priv;

	rig_create_id(rig);
	ib_cm_set_connect_timeout(rig->id, 1000);
	rig_send_req(rig);
	rig_peer_sends(rig, CM_MRA);
	ASSERT_EVENT(rig, CM_EV_MRA_RECEIVED);
	expect_near(test, watch(rig, CM_REQ, U32_MAX).ended_at, 1000);
	ASSERT_EVENT(rig, CM_EV_REQ_ERROR);
	ASSERT_SENT(rig, CM_REJ);
	SAME(rig->sent.code, IB_CM_REJ_TIMEOUT);
}

static void close_passively(struct rig *rig)
{
	rig_accept_request(rig);
	rig_peer_sends(rig, CM_RTU);
	rig_peer_sends(rig, CM_DREQ);
	KUNIT_ASSERT_EQ(rig->test, ib_send_cm_drep(rig->id, "bye", 4), 0);
	rig_drain(rig);
}

static void timewait_lasts_the_ack_timeout(struct kunit *test)
{
	struct rig *rig = test->priv;

	close_passively(rig);
	SAME(rig_advance(rig, RIG_TIMEWAIT_MS - TICK_MS), CM_TIMEWAIT);
	EXPECT_NO_EVENT(rig);
	SAME(rig_advance(rig, TICK_MS), CM_IDLE);
	ASSERT_EVENT(rig, CM_EV_TIMEWAIT_EXIT);

	/* Stock stops answering here, and its peer then waits for 74 s. */
	rig_peer_sends(rig, CM_DREQ);
	ASSERT_SENT(rig, CM_DREP);
	KUNIT_EXPECT_STREQ(test, (const char *)rig->sent.data, "bye");
}

static void timewait_outlives_the_id_and_drops_its_req(struct kunit *test)
{
	struct rig *rig = test->priv;

	close_passively(rig);
	rig_advance(rig, RIG_TIMEWAIT_MS - TICK_MS);
	rig_destroy_id(rig);
	rig_peer_sends(rig, CM_REQ);
	ASSERT_SENT(rig, CM_NO_MSG);
	SAME(rig_advance(rig, TICK_MS), CM_GONE);
	EXPECT_NO_EVENT(rig);

	rig_peer_sends(rig, CM_REQ);
	ASSERT_EVENT(rig, CM_EV_REQ_RECEIVED);
}

static void timewait_frees_the_qp_number(struct kunit *test)
{
	struct rig *rig = test->priv;

	close_passively(rig);
	rig_destroy_id(rig);
	rig->peer_id += 0x1000000;
	rig_peer_sends(rig, CM_REQ);
	ASSERT_EVENT(rig, CM_EV_REQ_RECEIVED);
}

static void an_orphan_finishes_its_close_within_a_limit(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct copies copies;
	struct cm_msg req;

	rig_peer_msg(rig, CM_REQ, &req);
	req.local_timeout = 31;
	req.primary.ack_timeout = 31;
	rig_inject(rig, &req);
	KUNIT_ASSERT_EQ(test, ib_send_cm_rep(rig->id, &(struct ib_cm_rep_param){}), 0);
	rig_peer_sends(rig, CM_RTU);
	rig_destroy_id(rig);

	copies = watch(rig, CM_DREQ, U32_MAX);
	KUNIT_EXPECT_GT(test, copies.count, 8);
	expect_near(test, copies.ended_at, CM_ORPHAN_MAX_MS);
	SAME(rig_advance(rig, CM_ORPHAN_MAX_MS), CM_GONE);
}

static void a_phantoms_rep_is_rejected(struct kunit *test)
{
	struct rig *rig = test->priv;

	rig_connect(rig);
	rig->peer_id += 0x1000000;
	rig_peer_sends(rig, CM_REP);
	ASSERT_SENT(rig, CM_REJ);
	SAME(rig->sent.remote_id, rig->peer_id);
	SAME(rig->sent.local_id, rig->local_id);
	SAME(rig->sent.subject, CM_ABOUT_REP);
	EXPECT_STATE(rig, CM_ESTABLISHED);
}

static void a_stale_connection_makes_way(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct ib_cm_id *old;

	rig_connect(rig);
	old = rig->id;
	rig->peer_id += 0x1000000;
	rig_peer_sends(rig, CM_REQ);
	ASSERT_SENT(rig, CM_DREQ);
	ASSERT_SENT(rig, CM_REJ);
	SAME(rig->sent.code, IB_CM_REJ_STALE_CONN);
	EXPECT_NO_EVENT(rig);

	rig_create_id(rig);
	rig_send_req(rig);
	ASSERT_SENT(rig, CM_REQ);
	rig_peer_sends(rig, CM_REP);
	ASSERT_SENT(rig, CM_REJ);
	SAME(rig->sent.subject, CM_ABOUT_REP);
	EXPECT_STATE(rig, CM_REQ_SENT);

	ib_destroy_cm_id(old);
	rig_peer_sends(rig, CM_REP);
	ASSERT_EVENT(rig, CM_EV_REP_RECEIVED);
}

static void a_stale_reject_is_retried_for_a_while(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct cm_msg rej;

	rig_send_req(rig);
	rig_peer_msg(rig, CM_REJ, &rej);
	rej.code = IB_CM_REJ_STALE_CONN;
	for (int ms = 0; ms < CM_STALE_MS; ms += 2 * CM_PATIENT_MS) {
		ASSERT_SENT(rig, CM_REQ);
		SAME(rig->sent.service_id, RIG_SERVICE);
		rig_inject(rig, &rej);
		EXPECT_NO_EVENT(rig);
		rig_advance(rig, 2 * CM_PATIENT_MS);
	}
	rig_inject(rig, &rej);
	ASSERT_EVENT(rig, CM_EV_REJ_RECEIVED);
	SAME(rig->event.event.param.rej_rcvd.reason, IB_CM_REJ_STALE_CONN);
}

static void destroy_id(void *id)
{
	ib_destroy_cm_id(id);
}

/* The pacer's own clock is real, so this checks order and not counts. */
static void requests_are_paced_and_replies_are_not(struct kunit *test)
{
	const int total = 3 * CM_WINDOW;
	struct ib_cm_id **ids = kunit_kcalloc(test, total, sizeof(*ids), GFP_KERNEL);
	struct rig *rig = test->priv;
	struct rdma_progress last;
	int i, held = 0;

	KUNIT_ASSERT_NOT_NULL(test, ids);
	for (i = 0; i < total; i++) {
		rig_create_id(rig);
		ids[i] = rig->id;
		KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, destroy_id, rig->id), 0);
	}
	for (i = 0; i < total; i++) {
		rig->id = ids[i];
		rig_send_req(rig);
		ib_cm_get_progress(ids[i], &last, NULL);
		KUNIT_EXPECT_TRUE(test, last.tries || i >= CM_WINDOW);
		held += !last.tries;
	}
	KUNIT_EXPECT_GT(test, held, 0);

	rig_next_peer(rig);
	rig_peer_sends(rig, CM_REQ);
	SAME(ib_send_cm_rep(rig->id, &(struct ib_cm_rep_param){}), 0);
	ib_cm_get_progress(rig->id, &last, NULL);
	SAME(last.tries, 1);

	/* Nobody answers, and still all leave. */
	for (i = 0; i < total + 1; i++)
		KUNIT_ASSERT_TRUE(test, fake_port_take(rig->port, &rig->packet, RIG_PATIENCE));
	for (i = 0; i < total; i++)
		kunit_release_action(test, destroy_id, ids[i]);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_SLOW(a_req_is_repeated_early_and_fails_at_stocks_deadline),
	KUNIT_CASE_SLOW(fixed_timers_are_stocks),
	KUNIT_CASE_SLOW(a_rep_keeps_to_the_peers_numbers),
	KUNIT_CASE(few_retries_are_spread_over_the_deadline),
	KUNIT_CASE_SLOW(an_mra_extends_the_wait_but_repeats_go_on),
	KUNIT_CASE_SLOW(no_outage_delays_a_close_more_than_on_stock),
	KUNIT_CASE_SLOW(an_mra_that_stock_would_not_have_had_adds_no_time),
	KUNIT_CASE(a_peer_that_still_thinks_at_stocks_try_gets_stocks_time),
	KUNIT_CASE(a_connect_timeout_beats_an_mra),
	KUNIT_CASE(timewait_lasts_the_ack_timeout),
	KUNIT_CASE(timewait_outlives_the_id_and_drops_its_req),
	KUNIT_CASE(timewait_frees_the_qp_number),
	KUNIT_CASE_SLOW(an_orphan_finishes_its_close_within_a_limit),
	KUNIT_CASE(a_phantoms_rep_is_rejected),
	KUNIT_CASE(a_stale_connection_makes_way),
	KUNIT_CASE(a_stale_reject_is_retried_for_a_while),
	KUNIT_CASE_SLOW(requests_are_paced_and_replies_are_not),
	{}
};

RIG_SUITE(ib_cm_time, cases);
