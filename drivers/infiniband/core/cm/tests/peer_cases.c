// SPDX-License-Identifier: GPL-2.0-only
/* What a flood or a dead path does to the connections beside it. */
#include "../peer.h"
#include "rig.h"

#define SAME(a, b) KUNIT_EXPECT_EQ(test, a, b)

/* The pacer's clock is real, and lets a window go every so often. */
#define FLOOD (8 * CM_WINDOW)

static void destroy_id(void *id)
{
	ib_destroy_cm_id(id);
}

/* An id that lasts until the test ends it or returns. */
static struct ib_cm_id *spare_id(struct rig *rig)
{
	struct ib_cm_id *id;

	rig_create_id(rig);
	id = xchg(&rig->id, NULL);
	KUNIT_ASSERT_EQ(rig->test, kunit_add_action_or_reset(rig->test, destroy_id, id), 0);
	return id;
}

static u32 sends(struct ib_cm_id *id)
{
	struct rdma_progress progress;

	ib_cm_get_progress(id, &progress, NULL);
	return progress.tries;
}

static void request(struct rig *rig, struct ib_cm_id *id, u64 service)
{
	struct ib_cm_req_param param = rig_req_param(rig);

	param.service_id = cpu_to_be64(service);
	KUNIT_ASSERT_EQ(rig->test, ib_send_cm_req(id, &param), 0);
}

static struct ib_cm_id **flood(struct rig *rig)
{
	struct ib_cm_id **ids = kunit_kcalloc(rig->test, FLOOD, sizeof(*ids), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(rig->test, ids);
	for (int i = 0; i < FLOOD; i++)
		ids[i] = spare_id(rig);
	for (int i = 0; i < FLOOD; i++)
		request(rig, ids[i], RIG_SERVICE);
	return ids;
}

static void end_flood(struct kunit *test, struct ib_cm_id **ids)
{
	for (int i = FLOOD - 1; i >= 0; i--)
		kunit_release_action(test, destroy_id, ids[i]);
}

static void a_flood_holds_up_no_other_user_or_service(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct ib_cm_id *service = spare_id(rig), *user = spare_id(rig), *same = spare_id(rig);
	struct ib_cm_id **ids = flood(rig);

	request(rig, same, RIG_SERVICE);
	request(rig, service, RIG_SERVICE + 1);
	ib_cm_set_owner(user, &(struct rdma_owner){ .uid = KUIDT_INIT(1000) });
	request(rig, user, RIG_SERVICE);
	SAME(sends(service), 1);
	SAME(sends(user), 1);

	/* Nor even its own for long. */
	cm_test_advance_clock(be32_to_cpu(same->local_id), CM_MAX_PACED_MS);
	KUNIT_EXPECT_GE(test, sends(same), 1);

	end_flood(test, ids);
	kunit_release_action(test, destroy_id, same);
	kunit_release_action(test, destroy_id, user);
	kunit_release_action(test, destroy_id, service);
}

static void a_silent_peer_gets_few_early_repeats(struct kunit *test)
{
	struct ib_cm_id **ids = flood(test->priv);
	unsigned long began = jiffies;
	u32 repeats = 0;

	for (int i = 0; i < FLOOD; i++) {
		cm_test_advance_clock(be32_to_cpu(ids[i]->local_id), CM_MAX_PACED_MS);
		cm_test_advance_clock(be32_to_cpu(ids[i]->local_id), CM_RTO_MAX_MS);
		repeats += sends(ids[i]) - 1;
	}
	KUNIT_EXPECT_GE(test, repeats, CM_MAX_REPEATS);
	KUNIT_EXPECT_LE(test, repeats, CM_MAX_REPEATS + 1 +
			jiffies_to_msecs(jiffies - began) / CM_REPEAT_EARNED_MS);
	end_flood(test, ids);
}

static void a_full_send_queue_is_a_loss(struct kunit *test)
{
	struct rig *rig = test->priv;

	fake_port_fail(rig->port, -ENOBUFS, IB_WC_SUCCESS);
	rig_send_req(rig);
	fake_port_fail(rig->port, 0, IB_WC_SUCCESS);
	rig_advance(rig, RIG_TRY_MS);
	ASSERT_SENT(rig, CM_REQ);
}

static void keepalive_tells_partitions_apart(struct kunit *test)
{
	unsigned long limit = jiffies + RIG_PATIENCE;
	struct rig *rig = test->priv;
	struct cm_msg probe, answer;
	struct ib_cm_id *cut_off;
	bool is_cut = false;

	cm_test_set_timers(false, true);
	rig_connect(rig);
	cut_off = rig->id;
	rig_next_peer(rig);
	rig->path.pkey = cpu_to_be16(FAKE_PKEY_1);
	rig_connect(rig);
	ib_cm_set_keepalive(cut_off, 300);
	ib_cm_set_keepalive(rig->id, 300);

	while (READ_ONCE(cut_off->state) == IB_CM_ESTABLISHED && time_before(jiffies, limit)) {
		if (!fake_port_take(rig->port, &rig->packet, 1) ||
		    (is_cut && !rig->packet.pkey_index))
			continue;
		is_cut |= !rig->packet.pkey_index;
		cm_wire_decode((void *)rig->packet.mad, &probe);
		/* A peer that has the connection ignores a question about it. */
		if (probe.remote_id == be32_to_cpu(rig->id->remote_id) ||
		    probe.remote_id == be32_to_cpu(cut_off->remote_id))
			continue;
		cm_answer_init(&answer, CM_DREP, &probe);
		rig_inject(rig, &answer);
	}
	ib_cm_set_keepalive(rig->id, 0);
	KUNIT_EXPECT_NE(test, cut_off->state, IB_CM_ESTABLISHED);
	SAME(rig->id->state, IB_CM_ESTABLISHED);
	ib_destroy_cm_id(cut_off);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_SLOW(a_flood_holds_up_no_other_user_or_service),
	KUNIT_CASE_SLOW(a_silent_peer_gets_few_early_repeats),
	KUNIT_CASE(a_full_send_queue_is_a_loss),
	KUNIT_CASE_SLOW(keepalive_tells_partitions_apart),
	{}
};

RIG_SUITE(ib_cm_peers, cases);
