// SPDX-License-Identifier: GPL-2.0-only
#include <linux/module.h>

#include "rig.h"

static void rig_gid(void *gid, u64 guid)
{
	__be64 halves[] = { cpu_to_be64(FAKE_PREFIX), cpu_to_be64(guid) };

	memcpy(gid, halves, sizeof(halves));
}

bool rig_nowait_handler(struct ib_cm_id *id, const struct ib_cm_event *event, int *result)
{
	*result = id->cm_handler(id, event);
	return true;
}

int rig_handler(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	struct rig_event copy = { id, *event };
	struct rig *rig = id->context;
	int verdict = rig->verdict;

	if (event->private_data)
		memcpy(copy.data, event->private_data, sizeof(copy.data));
	if (event->event == IB_CM_LAP_RECEIVED)
		copy.alt_path = *event->param.lap_rcvd.alternate_path;
	if (event->event == IB_CM_REQ_RECEIVED) {
		copy.path = *event->param.req_rcvd.primary_path;
		if (event->param.req_rcvd.alternate_path)
			copy.alt_path = *event->param.req_rcvd.alternate_path;
	}
	if (event->event == IB_CM_REQ_RECEIVED || event->event == IB_CM_SIDR_REQ_RECEIVED) {
		ib_cm_set_nowait_handler(id, rig_nowait_handler);
		rig->local_id = be32_to_cpu(id->local_id);
		rig->id = id;
	}
	if (verdict && rig->id == id)
		rig->id = NULL;

	kfifo_in_spinlocked(&rig->events, &copy, 1, &rig->lock);
	wake_up(&rig->wait);
	if (rig->in_handler)
		rig->in_handler(rig, id);
	return verdict;
}

void rig_next_peer(struct rig *rig)
{
	static u32 serial;

	serial++;
	rig->id = NULL;
	rig->local_id = 0;
	rig->peer_id = 0x70000000 + serial;
	rig->peer_qpn = 0x100000 + serial;
}

/* With a nowait handler, a message's callback has run by the time it has been injected. */
static struct ib_cm_id *rig_new_id(struct rig *rig)
{
	struct ib_cm_id *id = ib_create_cm_id(rig->device, rig_handler, rig);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(rig->test, id);
	ib_cm_set_nowait_handler(id, rig_nowait_handler);
	return id;
}

void rig_create_id(struct rig *rig)
{
	rig->id = rig_new_id(rig);
	rig->local_id = be32_to_cpu(rig->id->local_id);
}

void rig_destroy_id(struct rig *rig)
{
	if (rig->id)
		ib_destroy_cm_id(rig->id);
	rig->id = NULL;
}

int rig_init(struct kunit *test)
{
	struct rig *rig = kunit_kzalloc(test, sizeof(*rig), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, rig);
	test->priv = rig;
	rig->test = test;
	spin_lock_init(&rig->lock);
	init_waitqueue_head(&rig->wait);
	INIT_KFIFO(rig->events);
	rig->path = (struct sa_path_rec){
		.ib = { .slid = cpu_to_be16(FAKE_LID), .dlid = cpu_to_be16(PEER_LID) },
		.pkey = cpu_to_be16(IB_DEFAULT_PKEY_FULL),
		.mtu = IB_MTU_2048,
		.sl = 3,
		.packet_life_time = 16,
	};
	rig_gid(&rig->path.sgid, FAKE_GUID);
	rig_gid(&rig->path.dgid, PEER_GUID);
	rig_next_peer(rig);

	cm_test_set_timers(true, false);
	rig->port = fake_port_create(0);
	KUNIT_ASSERT_NOT_NULL(test, rig->port);
	rig->device = fake_port_device(rig->port);
	rig->listener = rig_new_id(rig);
	return ib_cm_listen(rig->listener, cpu_to_be64(RIG_SERVICE));
}

void rig_exit(struct kunit *test)
{
	struct rig *rig = test->priv;

	cm_test_set_timers(false, false);
	if (!rig)
		return;
	if (rig->listener)
		ib_destroy_cm_id(rig->listener);
	rig_destroy_id(rig);
	if (rig->port)
		fake_port_destroy(rig->port);
}

/* rdma_cm's usual numbers. */
struct ib_cm_req_param rig_req_param(struct rig *rig)
{
	return (struct ib_cm_req_param){
		.primary_path = &rig->path,
		.service_id = cpu_to_be64(RIG_SERVICE),
		.qp_num = RIG_QPN,
		.qp_type = IB_QPT_RC,
		.starting_psn = RIG_PSN,
		.responder_resources = 4,
		.initiator_depth = 5,
		.retry_count = 6,
		.rnr_retry_count = 7,
		.local_cm_response_timeout = 20,
		.remote_cm_response_timeout = 20,
		.max_cm_retries = 15,
	};
}

static bool rig_awaits_rep(struct rig *rig)
{
	return rig->id && cm_awaits_rep((enum cm_state)rig->id->state);
}

/* A well-formed message about the connection under test; the codec drops what @kind lacks. */
void rig_peer_msg(struct rig *rig, enum cm_kind kind, struct cm_msg *msg)
{
	bool names_our_qp = kind == CM_DREQ || kind == CM_LAP;
	bool has_qp = kind != CM_SIDR_REQ;

	*msg = (struct cm_msg){
		.kind = kind,
		.tid = 0x9900000000ULL + kind,
		.local_id = rig->peer_id,
		.remote_id = rig->local_id,
		.service_id = RIG_SERVICE,
		.guid = PEER_GUID,
		.qpn = names_our_qp ? RIG_QPN : has_qp * rig->peer_qpn,
		.psn = has_qp * PEER_PSN,
		.pkey = IB_DEFAULT_PKEY_FULL,
		.mtu = IB_MTU_1024,
		.responder_resources = 2,
		.initiator_depth = 3,
		.retry_count = 1,
		.rnr_retry_count = 2,
		.local_timeout = 20,
		.remote_timeout = 19,
		.max_retries = rig->peer_retries ?: 15,
		.service_timeout = 24,
		.subject = kind == CM_REJ && !rig_awaits_rep(rig) ? CM_ABOUT_OTHER : CM_ABOUT_REQ,
		.code = kind == CM_REJ ? IB_CM_REJ_CONSUMER_DEFINED : 0,
		.primary = {
			.local_lid = PEER_LID,
			.remote_lid = FAKE_LID,
			.sl = 2,
			.subnet_local = 1,
			.ack_timeout = 17,
		},
		.data = "from afar",
		.data_len = 8,
	};
	rig_gid(msg->primary.local_gid, PEER_GUID);
	rig_gid(msg->primary.remote_gid, FAKE_GUID);
}

void rig_inject(struct rig *rig, const struct cm_msg *msg)
{
	struct cm_mad mad;

	cm_wire_encode(msg, &mad);
	KUNIT_ASSERT_EQ(rig->test, fake_port_inject(rig->port, &mad, PEER_LID), 0);
}

void rig_peer_sends(struct rig *rig, enum cm_kind kind)
{
	struct cm_msg msg;

	rig_peer_msg(rig, kind, &msg);
	rig_inject(rig, &msg);
}

enum cm_state rig_advance(struct rig *rig, u32 ms)
{
	return cm_test_advance_clock(rig->local_id, ms);
}

enum cm_kind rig_take_sent(struct rig *rig)
{
	if (!fake_port_take(rig->port, &rig->packet, 0))
		return CM_NO_MSG;
	KUNIT_ASSERT_TRUE(rig->test, cm_wire_decode((void *)rig->packet.mad, &rig->sent));
	return rig->sent.kind;
}

enum cm_event rig_take_event(struct rig *rig, bool wait)
{
	if (wait)
		wait_event_timeout(rig->wait, !kfifo_is_empty(&rig->events), RIG_PATIENCE);
	if (!kfifo_out_spinlocked(&rig->events, &rig->event, 1, &rig->lock))
		return CM_EV_NONE;
	return rig->event.event.event + 1;
}

void rig_drain(struct rig *rig)
{
	while (rig_take_sent(rig) || rig_take_event(rig, false))
		;
}

/* Make a request, on a new id if there is none. */
void rig_send_req(struct rig *rig)
{
	struct ib_cm_req_param param = rig_req_param(rig);

	if (!rig->id)
		rig_create_id(rig);
	KUNIT_ASSERT_EQ(rig->test, ib_send_cm_req(rig->id, &param), 0);
}

/* Turn a request into a query about it, as another host of ours would. */
void rig_make_query(struct cm_msg *msg)
{
	msg->service_id = RIG_QUERY_SERVICE;
	msg->tid ^= 1;
	msg->qpn = 1;
}

void rig_connect(struct rig *rig)
{
	struct ib_cm_req_param param = rig_req_param(rig);

	rig_create_id(rig);
	KUNIT_ASSERT_EQ(rig->test, ib_send_cm_req(rig->id, &param), 0);
	rig_peer_sends(rig, CM_REP);
	KUNIT_ASSERT_EQ(rig->test, ib_send_cm_rtu(rig->id, NULL, 0), 0);
	rig_drain(rig);
}

/* Leaves the id in REP_SENT. */
void rig_accept_request(struct rig *rig)
{
	struct ib_cm_rep_param param = { .qp_num = RIG_QPN, .starting_psn = RIG_PSN };

	rig_peer_sends(rig, CM_REQ);
	ASSERT_EVENT(rig, CM_EV_REQ_RECEIVED);
	KUNIT_ASSERT_EQ(rig->test, ib_send_cm_rep(rig->id, &param), 0);
	ASSERT_SENT(rig, CM_REP);
}

MODULE_DESCRIPTION("KUnit tests of ib_cm");
MODULE_IMPORT_NS(EXPORTED_FOR_KUNIT_TESTING);
MODULE_LICENSE("GPL");
