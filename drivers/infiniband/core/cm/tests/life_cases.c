// SPDX-License-Identifier: GPL-2.0-only
/* Listeners, callbacks against destroy, and a device that goes. */
#include <linux/delay.h>
#include <rdma/opa_addr.h>

#include "rig.h"

#define SAME(a, b) KUNIT_EXPECT_EQ(test, a, b)

static int other_handler(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	return -EINVAL;
}

static void listeners_clash_or_share(struct kunit *test)
{
	const __be64 service = cpu_to_be64(RIG_SERVICE + 1);
	struct rig *rig = test->priv;
	struct ib_cm_id *shared;
	struct cm_msg req;

	rig_create_id(rig);
	SAME(ib_cm_listen(rig->id, cpu_to_be64(RIG_SERVICE)), -EBUSY);
	SAME(ib_cm_listen(rig->id, IB_CM_ASSIGN_SERVICE_ID | cpu_to_be64(1)), -EINVAL);
	SAME(ib_cm_listen(rig->id, IB_CM_ASSIGN_SERVICE_ID), 0);
	KUNIT_EXPECT_TRUE(test, (rig->id->service_id & IB_SERVICE_ID_AGN_MASK) ==
				IB_CM_ASSIGN_SERVICE_ID);

	shared = ib_cm_insert_listen(rig->device, other_handler, service);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, shared);
	ib_cm_set_nowait_handler(shared, rig_nowait_handler);
	KUNIT_EXPECT_PTR_EQ(test, ib_cm_insert_listen(rig->device, other_handler, service), shared);
	SAME(PTR_ERR(ib_cm_insert_listen(rig->device, rig_handler, service)), -EINVAL);

	rig_peer_msg(rig, CM_REQ, &req);
	req.service_id++;
	for (int sharers = 1; sharers >= 0; sharers--) {
		ib_destroy_cm_id(shared);
		req.local_id += 0x1000000;
		rig_inject(rig, &req);
		ASSERT_SENT(rig, CM_REJ);
		SAME(rig->sent.code,
		     sharers ? IB_CM_REJ_CONSUMER_DEFINED : IB_CM_REJ_INVALID_SERVICE_ID);
	}
}

static void enomem_lets_the_peer_ask_again(struct kunit *test)
{
	struct rig *rig = test->priv;

	rig->verdict = -ENOMEM;
	rig_peer_sends(rig, CM_REQ);
	ASSERT_EVENT(rig, CM_EV_REQ_RECEIVED);
	ASSERT_SENT(rig, CM_NO_MSG);
	EXPECT_STATE(rig, CM_GONE);

	rig->verdict = 0;
	rig_peer_sends(rig, CM_REQ);
	ASSERT_EVENT(rig, CM_EV_REQ_RECEIVED);
}

/* A peer that has had no REP does not know our number. */
static void withdraw(struct rig *rig)
{
	__be64 guid = cpu_to_be64(PEER_GUID);
	struct cm_msg rej;

	rig_peer_msg(rig, CM_REJ, &rej);
	rej.remote_id = 0;
	rej.code = IB_CM_REJ_TIMEOUT;
	rej.info = &guid;
	rej.info_len = sizeof(guid);
	rig_inject(rig, &rej);
}

static void make_room(struct rig *rig, struct ib_cm_id *id)
{
	rig->verdict = 0;
}

static void a_request_that_finds_no_room_is_offered_again(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct ib_cm_rep_param param = { .qp_num = RIG_QPN };

	ib_cm_set_flags(rig->listener, IB_CM_ID_HOLDS);
	rig->verdict = -ENOMEM;
	rig->in_handler = make_room;
	rig_peer_sends(rig, CM_REQ);
	ASSERT_EVENT(rig, CM_EV_REQ_RECEIVED);
	ASSERT_EVENT(rig, CM_EV_REQ_RECEIVED);
	KUNIT_EXPECT_MEMEQ(test, rig->event.data, "from afar", sizeof(rig->event.data));
	KUNIT_ASSERT_EQ(test, ib_send_cm_rep(rig->id, &param), 0);
	ASSERT_SENT(rig, CM_REP);
	KUNIT_EXPECT_EQ(test, rig->sent.remote_id, rig->peer_id);
}

static bool decline(struct ib_cm_id *id, const struct ib_cm_event *event, int *result)
{
	return false;
}

static void an_event_that_would_wait_comes_from_a_worker(struct kunit *test)
{
	struct rig *rig = test->priv;

	ib_cm_set_nowait_handler(rig->listener, decline);
	rig_accept_request(rig);
	ib_cm_set_nowait_handler(rig->id, decline);
	rig_peer_sends(rig, CM_RTU);
	rig_peer_sends(rig, CM_DREQ);
	ASSERT_EVENT(rig, CM_EV_RTU_RECEIVED);
	ASSERT_EVENT(rig, CM_EV_DREQ_RECEIVED);
	EXPECT_NO_EVENT(rig);
}

/* Returns how many probes had left before @rig's DREQ was taken to have arrived, if it was. */
static int close_beside_probes(struct rig *rig, bool answer_them)
{
	struct cm_msg answer;
	int probes = 0;

	rig_connect(rig);
	KUNIT_ASSERT_EQ(rig->test, ib_send_cm_dreq(rig->id, NULL, 0), 0);
	for (int ms = 0; ms < RIG_TRY_MS && rig_advance(rig, 50) == CM_DREQ_SENT; ms += 50) {
		while (rig_take_sent(rig)) {
			if (rig->sent.qpn || !answer_them)
				continue;
			probes++;
			cm_answer_init(&answer, CM_DREP, &rig->sent);
			rig_inject(rig, &answer);
		}
	}
	return probes;
}

static void a_dreq_that_a_live_peer_ignores_has_arrived(struct kunit *test)
{
	struct rig *rig = test->priv;

	SAME(close_beside_probes(rig, true), CM_DREQ_PROBES);
	ASSERT_EVENT(rig, CM_EV_DREP_RECEIVED);
	rig_destroy_id(rig);
	rig_next_peer(rig);
	close_beside_probes(rig, false);
	EXPECT_STATE(rig, CM_DREQ_SENT);
}

static u8 named_timeout(struct rig *rig)
{
	rig_destroy_id(rig);
	rig_drain(rig);
	rig_next_peer(rig);
	rig_send_req(rig);
	ASSERT_SENT(rig, CM_REQ);
	return rig->sent.local_timeout;
}

static void only_a_late_rep_makes_us_ask_for_brisk_repeats(struct kunit *test)
{
	struct rig *rig = test->priv;

	SAME(named_timeout(rig), 20);
	rig_peer_sends(rig, CM_MRA);
	rig_advance(rig, 4096);
	rig_peer_sends(rig, CM_REP);
	SAME(named_timeout(rig), 20);
	rig_advance(rig, 4096);
	rig_peer_sends(rig, CM_REP);
	SAME(named_timeout(rig), CM_BRISK_TIMEOUT);
}

static void listen_on_omni_path(struct rig *rig)
{
	ib_destroy_cm_id(xchg(&rig->listener, NULL));
	fake_port_destroy(rig->port);
	rig->port = fake_port_create(RDMA_CORE_CAP_OPA_AH);
	KUNIT_ASSERT_NOT_NULL(rig->test, rig->port);
	rig->device = fake_port_device(rig->port);
	rig_create_id(rig);
	rig->listener = rig->id;
	rig_next_peer(rig);
	KUNIT_ASSERT_EQ(rig->test, ib_cm_listen(rig->listener, cpu_to_be64(RIG_SERVICE)), 0);
}

static void a_held_request_keeps_its_wide_lid(struct kunit *test)
{
	const u32 wide_lid = 0x12345;
	__be64 embedded = OPA_MAKE_ID(wide_lid);
	struct rig *rig = test->priv;
	struct cm_msg req;

	listen_on_omni_path(rig);
	ib_cm_set_flags(rig->listener, IB_CM_ID_HOLDS);
	rig->verdict = -ENOMEM;
	rig->in_handler = make_room;
	rig_peer_msg(rig, CM_REQ, &req);
	req.primary.local_lid = 0;
	memcpy(req.primary.local_gid + CM_GID_SIZE - sizeof(embedded), &embedded, sizeof(embedded));
	rig_inject(rig, &req);
	for (int offer = 0; offer < 2; offer++) {
		ASSERT_EVENT(rig, CM_EV_REQ_RECEIVED);
		SAME(be32_to_cpu(sa_path_get_dlid(&rig->event.path)), wide_lid);
	}
}

static void closing_a_listener_rejects_what_it_holds(struct kunit *test)
{
	struct rig *rig = test->priv;

	ib_cm_set_flags(rig->listener, IB_CM_ID_HOLDS);
	rig->verdict = -ENOMEM;
	for (int i = 0; i < 3; i++) {
		rig_next_peer(rig);
		rig_peer_sends(rig, CM_REQ);
	}
	ASSERT_SENT(rig, CM_NO_MSG);
	ib_destroy_cm_id(xchg(&rig->listener, NULL));
	for (int i = 0; i < 3; i++)
		ASSERT_SENT(rig, CM_REJ);
}

static void a_withdrawal_finds_the_id_by_guid(struct kunit *test)
{
	struct rig *rig = test->priv;

	rig_accept_request(rig);
	withdraw(rig);
	ASSERT_EVENT(rig, CM_EV_REJ_RECEIVED);
	SAME(rig->event.event.param.rej_rcvd.ari_length, 8);
}

static void calls_that_need_not_sleep_do_not(struct kunit *test)
{
	struct rig *rig = test->priv;
	unsigned long flags;
	int errs[4];

	rig_peer_sends(rig, CM_REQ);
	local_irq_save(flags);
	errs[0] = ib_send_cm_mra(rig->id, 20, "wait", 4);
	errs[1] = ib_send_cm_rep(rig->id, &(struct ib_cm_rep_param){});
	errs[2] = ib_cm_notify(rig->id, IB_EVENT_COMM_EST);
	errs[3] = ib_send_cm_dreq(rig->id, "bye", 3);
	local_irq_restore(flags);
	KUNIT_EXPECT_NULL(test, memchr_inv(errs, 0, sizeof(errs)));
	ASSERT_EVENT(rig, CM_EV_REQ_RECEIVED);
	ASSERT_EVENT(rig, CM_EV_USER_ESTABLISHED);
}

static atomic_t naps_begun, naps_ended;

static void nap(struct rig *rig, struct ib_cm_id *id)
{
	atomic_inc(&naps_begun);
	msleep(300);
	atomic_inc(&naps_ended);
}

static void start_napping(struct rig *rig)
{
	atomic_set(&naps_begun, 0);
	atomic_set(&naps_ended, 0);
	rig->in_handler = nap;
}

/* Stock drops its reference before this callback, so destroy need not wait. */
static void destroy_waits_for_a_send_errors_callback(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct ib_cm_req_param param = rig_req_param(rig);

	start_napping(rig);
	fake_port_fail(rig->port, 0, IB_WC_LOC_QP_OP_ERR);
	rig_create_id(rig);
	SAME(ib_send_cm_req(rig->id, &param), 0);
	ASSERT_EVENT(rig, CM_EV_REQ_ERROR);
	SAME(rig->event.event.param.send_status, IB_WC_LOC_QP_OP_ERR);
	rig_destroy_id(rig);
	SAME(atomic_read(&naps_ended), 1);
}

static void destroying_a_child_waits_for_its_request_callback(struct kunit *test)
{
	struct rig *rig = test->priv;

	start_napping(rig);
	ib_cm_set_nowait_handler(rig->listener, NULL);
	rig_peer_sends(rig, CM_REQ);
	ASSERT_EVENT(rig, CM_EV_REQ_RECEIVED);
	rig_destroy_id(rig);
	SAME(atomic_read(&naps_ended), 1);
}

static DECLARE_COMPLETION(released);

static void block(struct rig *rig, struct ib_cm_id *id)
{
	if (id->state == IB_CM_REQ_RCVD)
		wait_for_completion(&released);
}

static void a_stuck_listener_holds_up_only_its_own_requests(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct ib_cm_id *stuck;

	reinit_completion(&released);
	rig->in_handler = block;
	ib_cm_set_nowait_handler(rig->listener, NULL);
	rig_peer_sends(rig, CM_REQ);
	ASSERT_EVENT(rig, CM_EV_REQ_RECEIVED);
	stuck = rig->id;

	/* This one waits its turn, and is withdrawn before it comes. */
	rig_next_peer(rig);
	rig_peer_sends(rig, CM_REQ);
	withdraw(rig);
	EXPECT_NO_EVENT(rig);

	rig_next_peer(rig);
	rig_connect(rig);
	EXPECT_STATE(rig, CM_ESTABLISHED);
	rig_destroy_id(rig);

	rig_next_peer(rig);
	rig_peer_sends(rig, CM_REQ);
	complete_all(&released);
	ASSERT_EVENT(rig, CM_EV_REQ_RECEIVED);
	SAME(be32_to_cpu(rig->event.id->remote_id), rig->peer_id);
	ib_destroy_cm_id(stuck);
}

static void closing_a_listener_rejects_what_waits(struct kunit *test)
{
	struct rig *rig = test->priv;
	int rejects = 0;

	start_napping(rig);
	rig->verdict = -EINVAL;
	ib_cm_set_nowait_handler(rig->listener, NULL);
	for (int i = 0; i < 4; i++) {
		rig_next_peer(rig);
		rig_peer_sends(rig, CM_REQ);
	}
	ib_destroy_cm_id(rig->listener);
	rig->listener = NULL;
	SAME(atomic_read(&naps_begun), atomic_read(&naps_ended));
	while (rig_take_sent(rig) == CM_REJ)
		rejects++;
	SAME(rejects, 4);
}

static void removal_ends_orphans_and_ids_may_outlive_it(struct kunit *test)
{
	struct rig *rig = test->priv;
	u32 orphan;

	rig_connect(rig);
	orphan = rig->local_id;
	rig_destroy_id(rig);
	EXPECT_STATE(rig, CM_ORPHAN_DREQ_SENT);
	rig_next_peer(rig);
	rig_connect(rig);

	fake_port_destroy(rig->port);
	rig->port = NULL;
	SAME(cm_test_advance_clock(orphan, 0), CM_GONE);
	SAME(ib_send_cm_dreq(rig->id, NULL, 0), -ENODEV);
	rig_destroy_id(rig);
	EXPECT_STATE(rig, CM_GONE);
}

static void a_probe_names_no_connection_and_any_dreq_is_answered(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct cm_msg probe, answer;

	cm_test_set_timers(false, true);
	rig_connect(rig);
	ib_cm_set_keepalive(rig->id, 100);
	KUNIT_ASSERT_TRUE(test, fake_port_take(rig->port, &rig->packet, RIG_PATIENCE));
	KUNIT_ASSERT_TRUE(test, cm_wire_decode((void *)rig->packet.mad, &probe));
	SAME(probe.kind, CM_DREQ);
	KUNIT_EXPECT_GT(test, probe.remote_id, INT_MAX);
	SAME(probe.qpn, 0);
	SAME(cm_test_advance_clock(probe.local_id, 0), CM_GONE);

	/* A peer that has never answered a probe may just be one that drops them. */
	schedule_timeout_uninterruptible(HZ);
	SAME(rig->id->state, IB_CM_ESTABLISHED);
	cm_answer_init(&answer, CM_DREP, &probe);
	rig_inject(rig, &answer);
	ASSERT_EVENT(rig, CM_EV_DREQ_ERROR);
	rig_drain(rig);

	rig_inject(rig, &probe);
	ASSERT_SENT(rig, CM_DREP);
	SAME(rig->sent.tid, probe.tid);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(listeners_clash_or_share),
	KUNIT_CASE(enomem_lets_the_peer_ask_again),
	KUNIT_CASE(a_request_that_finds_no_room_is_offered_again),
	KUNIT_CASE(an_event_that_would_wait_comes_from_a_worker),
	KUNIT_CASE(a_dreq_that_a_live_peer_ignores_has_arrived),
	KUNIT_CASE(only_a_late_rep_makes_us_ask_for_brisk_repeats),
	KUNIT_CASE(a_held_request_keeps_its_wide_lid),
	KUNIT_CASE(closing_a_listener_rejects_what_it_holds),
	KUNIT_CASE(a_withdrawal_finds_the_id_by_guid),
	KUNIT_CASE(calls_that_need_not_sleep_do_not),
	KUNIT_CASE(destroy_waits_for_a_send_errors_callback),
	KUNIT_CASE(destroying_a_child_waits_for_its_request_callback),
	KUNIT_CASE(a_stuck_listener_holds_up_only_its_own_requests),
	KUNIT_CASE(closing_a_listener_rejects_what_waits),
	KUNIT_CASE(removal_ends_orphans_and_ids_may_outlive_it),
	KUNIT_CASE(a_probe_names_no_connection_and_any_dreq_is_answered),
	{}
};

RIG_SUITE(ib_cm_life, cases);
