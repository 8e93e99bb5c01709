// SPDX-License-Identifier: GPL-2.0-only
/* A consumer sees each request once, and never gets the answer to another. */
#include "rig.h"

#define SAME(a, b) KUNIT_EXPECT_EQ(test, a, b)

static void send_sidr_req(struct rig *rig)
{
	struct ib_cm_sidr_req_param param = {
		.path = &rig->path,
		.service_id = cpu_to_be64(RIG_SERVICE),
		.timeout_ms = 4096,
		.max_cm_retries = 15,
	};

	rig_create_id(rig);
	KUNIT_ASSERT_EQ(rig->test, ib_send_cm_sidr_req(rig->id, &param), 0);
}

/* Returns the transaction id of the @kind that has just left for @service. */
static u64 expect_request(struct rig *rig, enum cm_kind kind, u64 service)
{
	ASSERT_SENT(rig, kind);
	KUNIT_EXPECT_EQ(rig->test, rig->sent.service_id, service);
	KUNIT_EXPECT_EQ(rig->test, rig->sent.local_id, rig->local_id);
	return rig->sent.tid;
}

static u64 await_query(struct rig *rig, enum cm_kind kind)
{
	rig_advance(rig, CM_RTO_MAX_MS);
	return expect_request(rig, kind, RIG_QUERY_SERVICE);
}

/* As a CM does that has no listener for a request of @kind. */
static void deny(struct rig *rig, enum cm_kind kind, u64 tid)
{
	struct cm_msg msg;

	rig_peer_msg(rig, kind == CM_REQ ? CM_REJ : CM_SIDR_REP, &msg);
	msg.tid = tid;
	msg.local_id = 0;
	msg.code = kind == CM_REQ ? IB_CM_REJ_INVALID_SERVICE_ID : IB_SIDR_UNSUPPORTED;
	rig_inject(rig, &msg);
}

static void lose_a_request(struct rig *rig, enum cm_kind kind, enum cm_event answer)
{
	u64 tid = expect_request(rig, kind, RIG_SERVICE);
	u64 first = await_query(rig, kind), second = await_query(rig, kind);

	deny(rig, kind, first);
	first = expect_request(rig, kind, RIG_QUERY_SERVICE);
	deny(rig, kind, second);
	ASSERT_SENT(rig, CM_NO_MSG);
	deny(rig, kind, first);
	KUNIT_EXPECT_EQ(rig->test, expect_request(rig, kind, RIG_SERVICE), tid);

	/* These say nothing of the copy that has just left. */
	deny(rig, kind, first);
	deny(rig, kind, second);
	ASSERT_SENT(rig, CM_NO_MSG);

	/* There may be a listener by the time that stock would ask, and that answer is final. */
	deny(rig, kind, tid);
	EXPECT_NO_EVENT(rig);
	rig_advance(rig, RIG_TRY_MS - 2 * CM_RTO_MAX_MS + 100);
	expect_request(rig, kind, RIG_SERVICE);
	deny(rig, kind, tid);
	ASSERT_EVENT(rig, answer);
}

static void an_early_copy_of_a_req_needs_two_denials(struct kunit *test)
{
	rig_send_req(test->priv);
	lose_a_request(test->priv, CM_REQ, CM_EV_REJ_RECEIVED);
}

static void an_early_copy_of_a_sidr_req_needs_two_denials(struct kunit *test)
{
	send_sidr_req(test->priv);
	lose_a_request(test->priv, CM_SIDR_REQ, CM_EV_SIDR_REP_RECEIVED);
}

static void a_denial_does_not_end_a_connection(struct kunit *test)
{
	struct rig *rig = test->priv;
	u64 tid;

	rig_send_req(rig);
	rig_drain(rig);
	tid = await_query(rig, CM_REQ);
	rig_peer_sends(rig, CM_REP);
	deny(rig, CM_REQ, tid);
	EXPECT_STATE(rig, CM_REP_RCVD);
	ASSERT_SENT(rig, CM_NO_MSG);
}

static void a_second_request_does_not_take_the_firsts_answer(struct kunit *test)
{
	struct rig *rig = test->priv;
	u64 tid;

	rig_send_req(rig);
	tid = expect_request(rig, CM_REQ, RIG_SERVICE);
	deny(rig, CM_REQ, tid);
	ASSERT_EVENT(rig, CM_EV_REJ_RECEIVED);
	rig_send_req(rig);
	deny(rig, CM_REQ, tid);
	EXPECT_STATE(rig, CM_REQ_SENT);
}

static void a_rej_that_follows_a_lost_rep_leaves_the_request(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct cm_msg rej;

	rig_send_req(rig);
	rig_peer_msg(rig, CM_REJ, &rej);
	rej.subject = CM_ABOUT_OTHER;
	rig_inject(rig, &rej);
	EXPECT_STATE(rig, CM_REQ_SENT);
}

static void a_failed_query_is_only_a_loss(struct kunit *test)
{
	struct rig *rig = test->priv;

	rig_send_req(rig);
	/* Injecting waits for the completions before it. */
	rig_peer_sends(rig, CM_DREP);
	fake_port_fail(rig->port, 0, IB_WC_LOC_QP_OP_ERR);
	rig_advance(rig, CM_RTO_MAX_MS);
	rig_peer_sends(rig, CM_DREP);
	fake_port_fail(rig->port, 0, IB_WC_SUCCESS);
	EXPECT_STATE(rig, CM_REQ_SENT);
}

static void reject_a_request(struct rig *rig)
{
	rig_peer_sends(rig, CM_REQ);
	KUNIT_ASSERT_EQ(rig->test,
			ib_send_cm_rej(rig->id, IB_CM_REJ_CONSUMER_DEFINED, NULL, 0, "no", 3), 0);
	rig_destroy_id(rig);
	rig_drain(rig);
}

static void a_query_gets_a_lost_rej_or_a_denial(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct cm_msg query;

	reject_a_request(rig);
	rig_peer_msg(rig, CM_REQ, &query);
	rig_make_query(&query);
	rig_inject(rig, &query);
	ASSERT_SENT(rig, CM_REJ);
	KUNIT_EXPECT_STREQ(test, (const char *)rig->sent.data, "no");

	/* About the same id's next request, which was lost. */
	query.tid ^= 0x100;
	rig_inject(rig, &query);
	ASSERT_SENT(rig, CM_REJ);
	SAME(rig->sent.code, IB_CM_REJ_INVALID_SERVICE_ID);
	SAME(rig->sent.tid, query.tid);
	EXPECT_NO_EVENT(rig);
}

static void a_request_that_is_made_again_is_judged_again(struct kunit *test)
{
	struct rig *rig = test->priv;

	reject_a_request(rig);
	rig_peer_sends(rig, CM_REQ);
	ASSERT_SENT(rig, CM_NO_MSG);
	ASSERT_EVENT(rig, CM_EV_REQ_RECEIVED);
	rig_destroy_id(rig);

	rig_next_peer(rig);
	for (int i = 0; i < 2; i++) {
		rig_peer_sends(rig, CM_SIDR_REQ);
		ASSERT_EVENT(rig, CM_EV_SIDR_REQ_RECEIVED);
		rig_destroy_id(rig);
	}
}

static void an_orphan_gives_up_the_peers_number(struct kunit *test)
{
	struct rig *rig = test->priv;

	rig_connect(rig);
	rig_destroy_id(rig);
	rig->peer_qpn += 0x10000;
	rig_send_req(rig);
	rig_peer_sends(rig, CM_REP);
	ASSERT_EVENT(rig, CM_EV_REP_RECEIVED);
	SAME(ib_send_cm_rtu(rig->id, NULL, 0), 0);
	rig_destroy_id(rig);
	EXPECT_STATE(rig, CM_ORPHAN_DREQ_SENT);

	rig->peer_qpn += 0x10000;
	rig_peer_sends(rig, CM_REQ);
	ASSERT_EVENT(rig, CM_EV_REQ_RECEIVED);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(an_early_copy_of_a_req_needs_two_denials),
	KUNIT_CASE(an_early_copy_of_a_sidr_req_needs_two_denials),
	KUNIT_CASE(a_denial_does_not_end_a_connection),
	KUNIT_CASE(a_second_request_does_not_take_the_firsts_answer),
	KUNIT_CASE(a_rej_that_follows_a_lost_rep_leaves_the_request),
	KUNIT_CASE(a_failed_query_is_only_a_loss),
	KUNIT_CASE(a_query_gets_a_lost_rej_or_a_denial),
	KUNIT_CASE(a_request_that_is_made_again_is_judged_again),
	KUNIT_CASE(an_orphan_gives_up_the_peers_number),
	{}
};

RIG_SUITE(ib_cm_queries, cases);
