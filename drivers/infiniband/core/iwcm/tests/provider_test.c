// SPDX-License-Identifier: GPL-2.0-only
/* iw_cm between a consumer and a provider that is early, late, failing or stuck. */
#include <linux/delay.h>
#include <linux/sched/signal.h>

#include "fake.h"

static struct fake *fake_of_consumer(struct consumer *consumer)
{
	return container_of(consumer, struct fake, consumer);
}

static void hold_callback(struct consumer *consumer, struct iw_cm_id *id)
{
	complete(&fake_of_consumer(consumer)->entered);
	wait_for_completion(&fake_of_consumer(consumer)->proceed);
}

static int destroy(struct iw_cm_id *id)
{
	iw_destroy_cm_id(id);
	return 0;
}

static void wait_for_state(struct kunit *test, struct iw_cm_id *id, enum iwcm_state state)
{
	unsigned long deadline = jiffies + PATIENCE;

	while (READ_ONCE(to_iwcm_id(id)->state) != state && time_before(jiffies, deadline))
		msleep(20);
	KUNIT_EXPECT_EQ(test, to_iwcm_id(id)->state, state);
}

/* A listener whose callback is stuck in its first request. */
static struct iw_cm_id *stuck_listener(struct kunit *test)
{
	struct iw_cm_id *id = fake_id(test);
	struct fake *fake = test->priv;

	fake->consumer.inside = hold_callback;
	fake->consumer.result = -ECONNABORTED;
	KUNIT_ASSERT_EQ(test, fake_listen(id), 0);
	KUNIT_ASSERT_EQ(test, fake_upcall(id, IW_CM_EVENT_CONNECT_REQUEST, 0), 0);
	wait_for_completion(&fake->entered);
	return id;
}

static void reply_is_copied_at_once(struct kunit *test)
{
	struct iw_cm_id *id = fake_id(test);
	struct fake *fake = test->priv;
	u8 data[U8_MAX];
	struct iw_cm_event event = {
		.event = IW_CM_EVENT_CONNECT_REPLY, .ird = 3, .ord = 4,
		.private_data = data, .private_data_len = sizeof(data),
		.local_addr = fake_addr(FAKE_HERE, 1),
	};
	struct note *note;

	memset(data, 0xa5, sizeof(data));
	KUNIT_ASSERT_EQ(test, fake_connect(id), 0);
	KUNIT_EXPECT_MEMEQ(test, &id->m_remote_addr, &id->remote_addr, sizeof(id->remote_addr));
	rdma_mailbox_pause(&to_iwcm_id(id)->box);
	KUNIT_EXPECT_EQ(test, fake_upcall_event(id, &event), 0);
	memset(data, 0, sizeof(data));
	rdma_mailbox_resume(&to_iwcm_id(id)->box);

	note = consumer_wait(test, &fake->consumer, 0);
	KUNIT_EXPECT_EQ(test, note->event.private_data_len, sizeof(data));
	KUNIT_EXPECT_NULL(test, memchr_inv(note->private_data, 0xa5, sizeof(data)));
	KUNIT_EXPECT_EQ(test, note->event.ird, 3);
	KUNIT_EXPECT_EQ(test, note->event.ord, 4);
	KUNIT_EXPECT_MEMEQ(test, &note->event.local_addr, &id->local_addr, sizeof(id->local_addr));
	KUNIT_EXPECT_MEMEQ(test, &id->m_local_addr, &event.local_addr, sizeof(id->local_addr));
	iw_destroy_cm_id(id);
}

/*
 * Stock drops the requests that are queued when their listener goes, without
 * rejecting them or freeing their private data.  kmemleak sees to the second.
 */
static void queued_requests_are_rejected(struct kunit *test)
{
	struct iw_cm_event event = {
		.event = IW_CM_EVENT_CONNECT_REQUEST, .private_data = "data", .private_data_len = 4,
	};
	struct iw_cm_id *id = stuck_listener(test);
	struct fake *fake = test->priv;
	struct background *destroyer;

	for (int i = 0; i < 3; i++)
		KUNIT_EXPECT_EQ(test, fake_upcall_event(id, &event), 0);
	id->add_ref(id);
	destroyer = background_start(test, destroy, id);
	wait_for_state(test, id, IWCM_DESTROYED);
	KUNIT_EXPECT_TRUE(test, work_busy(&destroyer->work));
	complete_all(&fake->proceed);
	background_finish(destroyer);

	KUNIT_EXPECT_EQ(test, atomic_read(&fake->consumer.count), 1);
	KUNIT_EXPECT_EQ(test, fake_calls(fake, REJECT), 4);
	id->rem_ref(id);
}

static void send_request(struct iw_cm_id *id)
{
	fake_of(id)->inside = NULL;
	WARN_ON(fake_upcall(id, IW_CM_EVENT_CONNECT_REQUEST, 0));
}

static void request_while_stopping_is_rejected(struct kunit *test)
{
	struct iw_cm_id *id = fake_id(test);
	struct fake *fake = test->priv;

	fake->device.attrs.vendor_id = FAKE_IRDMA;
	KUNIT_ASSERT_EQ(test, fake_listen(id), 0);
	fake->inside = send_request;
	iw_destroy_cm_id(id);
	KUNIT_EXPECT_EQ(test, fake_calls(fake, REJECT), 1);
	KUNIT_EXPECT_EQ(test, atomic_read(&fake->consumer.count), 0);
}

static void backlog_bounds_requests(struct kunit *test)
{
	struct iw_cm_id *id = stuck_listener(test);
	struct fake *fake = test->priv;

	for (int i = 0; i < 100; i++)
		KUNIT_EXPECT_EQ(test, fake_upcall(id, IW_CM_EVENT_CONNECT_REQUEST, 0),
				i < 4 ? 0 : -ENOMEM);
	complete_all(&fake->proceed);
	fake_settle(id);
	KUNIT_EXPECT_EQ(test, fake_upcall(id, IW_CM_EVENT_CONNECT_REQUEST, 0), 0);
	fake_settle(id);
	KUNIT_EXPECT_EQ(test, atomic_read(&fake->consumer.count), 6);
	KUNIT_EXPECT_EQ(test, fake_calls(fake, REJECT), 6);
	iw_destroy_cm_id(id);
}

static void any_backlog_is_free(struct kunit *test)
{
	struct iw_cm_id *id = fake_id(test);

	KUNIT_EXPECT_EQ(test, iw_cm_listen(id, INT_MAX), 0);
	iw_destroy_cm_id(id);
	id = fake_id(test);
	KUNIT_EXPECT_EQ(test, iw_cm_listen(id, -1), 0);
	KUNIT_EXPECT_EQ(test, to_iwcm_id(id)->backlog, 256);
	iw_destroy_cm_id(id);
}

/* As siw does it: the list of sockets is left behind. */
static void drop_listener(struct iw_cm_id *id)
{
	struct list_head *sockets = kmalloc(sizeof(*sockets), GFP_KERNEL);

	id->provider_data = sockets;
	id->rem_ref(id);
	flush_delayed_work(&to_iwcm_id(id)->timer);
}

static void listener_that_siw_dropped_listens_again(struct kunit *test)
{
	struct iw_cm_id *id = fake_id(test);
	struct fake *fake = test->priv;

	fake->inside = id->add_ref;
	KUNIT_EXPECT_EQ(test, fake_listen(id), 0);
	drop_listener(id);
	KUNIT_EXPECT_EQ(test, fake_calls(fake, LISTEN), 2);
	KUNIT_EXPECT_NULL(test, id->provider_data);

	/* The port is taken for a while. */
	fake->inside = NULL;
	fake->result = -EADDRINUSE;
	drop_listener(id);
	KUNIT_EXPECT_TRUE(test, cancel_delayed_work_sync(&to_iwcm_id(id)->timer));
	fake->inside = id->add_ref;
	fake->result = 0;
	fake_expire(id);
	KUNIT_EXPECT_EQ(test, atomic_read(&to_iwcm_id(id)->provider_refs), 1);

	fake->inside = id->rem_ref;
	iw_destroy_cm_id(id);
	KUNIT_EXPECT_EQ(test, fake_calls(fake, STOP_LISTENING), 1);
}

static void listener_that_siw_dropped_is_not_stopped(struct kunit *test)
{
	struct iw_cm_id *id = fake_id(test);
	struct fake *fake = test->priv;

	fake->inside = id->add_ref;
	KUNIT_EXPECT_EQ(test, fake_listen(id), 0);
	fake->inside = NULL;
	fake->result = -EADDRINUSE;
	drop_listener(id);
	iw_destroy_cm_id(id);
	KUNIT_EXPECT_EQ(test, fake_calls(fake, STOP_LISTENING), 0);
}

static void request_without_memory_is_refused(struct kunit *test)
{
	struct iw_cm_id *id = fake_id(test);

	KUNIT_ASSERT_EQ(test, fake_listen(id), 0);
	current->fail_nth = 1;
	KUNIT_EXPECT_EQ(test, fake_upcall(id, IW_CM_EVENT_CONNECT_REQUEST, 0), -ENOMEM);
	current->fail_nth = 0;
	KUNIT_EXPECT_EQ(test, to_iwcm_id(id)->waiting, 0);
	iw_destroy_cm_id(id);
}

static void stuck_callback_delays_no_other(struct kunit *test)
{
	struct consumer *other = kunit_kzalloc(test, sizeof(*other), GFP_KERNEL);
	struct iw_cm_id *listener = stuck_listener(test), *id = fake_id(test);
	struct fake *fake = test->priv;

	consumer_init(other);
	id->context = other;
	KUNIT_EXPECT_EQ(test, fake_connect(id), 0);
	fake_upcall(id, IW_CM_EVENT_CONNECT_REPLY, 0);
	consumer_wait(test, other, 0);
	id->add_ref(id);
	iw_destroy_cm_id(id);
	id->rem_ref(id);

	complete_all(&fake->proceed);
	iw_destroy_cm_id(listener);
}

static void establish_and_close(struct iw_cm_id *id)
{
	fake_of(id)->inside = NULL;
	fake_upcall(id, IW_CM_EVENT_ESTABLISHED, 0);
	fake_upcall(id, IW_CM_EVENT_DISCONNECT, 0);
	fake_upcall(id, IW_CM_EVENT_CLOSE, 0);
}

static void accept_in_callback(struct consumer *consumer, struct iw_cm_id *id)
{
	consumer->inside = NULL;
	fake_of(id)->inside = establish_and_close;
	WARN_ON(fake_accept(id));
	/* The QP is free, though the events wait for this callback. */
	WARN_ON(atomic_read(&fake_of(id)->qp_refs));
	fake_settle(id);
	WARN_ON(atomic_read(&consumer->count));
}

static void events_inside_accept_keep_order(struct kunit *test)
{
	struct iw_cm_id *id = fake_id(test);
	struct fake *fake = test->priv;
	struct note *notes = fake->consumer.notes;

	fake->consumer.inside = accept_in_callback;
	KUNIT_ASSERT_EQ(test, fake_listen(id), 0);
	fake_upcall(id, IW_CM_EVENT_CONNECT_REQUEST, 0);
	consumer_wait(test, &fake->consumer, 2);
	KUNIT_EXPECT_EQ(test, notes[0].event.event, IW_CM_EVENT_CONNECT_REQUEST);
	KUNIT_EXPECT_EQ(test, notes[1].event.event, IW_CM_EVENT_ESTABLISHED);
	KUNIT_EXPECT_EQ(test, notes[2].event.event, IW_CM_EVENT_CLOSE);
	iw_destroy_cm_id(notes[0].id);
	iw_destroy_cm_id(id);
}

static void failed_calls_say_why(struct kunit *test)
{
	static const struct { int error; enum rdma_reason reason; } cases[] = {
		{ -ECONNREFUSED, RDMA_REASON_NO_LISTENER },
		{ -ECONNRESET, RDMA_REASON_IW_CLOSED_IN_SETUP },
		{ -ETIMEDOUT, RDMA_REASON_IW_NO_ANSWER },
		{ -EHOSTUNREACH, RDMA_REASON_IW_UNREACHABLE },
		{ -EADDRINUSE, RDMA_REASON_IW_PORT_IN_USE },
		{ -ERESTARTSYS, RDMA_REASON_IW_GIVEN_UP },
		{ -EIO, RDMA_REASON_IW_DRIVER_FAILED },
	};
	static int (*const calls[])(struct iw_cm_id *) = { fake_listen, fake_connect, fake_accept };
	struct fake *fake = test->priv;
	struct iw_cm_id *id;

	for (int i = 0; i < ARRAY_SIZE(cases) * 3; i++) {
		fake->result = 0;
		id = calls[i % 3] == fake_accept ? fake_child(test) : fake_id(test);
		fake->result = cases[i / 3].error;
		KUNIT_EXPECT_EQ(test, calls[i % 3](id), fake->result);
		KUNIT_EXPECT_EQ(test, fake_cause(id), cases[i / 3].reason);
		KUNIT_EXPECT_EQ(test, atomic_read(&fake->qp_refs), 0);
		fake_settle(id);
		KUNIT_EXPECT_EQ(test, atomic_read(&fake->consumer.count), 0);
		iw_destroy_cm_id(id);
	}
	KUNIT_EXPECT_EQ(test, fake_calls(fake, REJECT), 0);
}

static void send_reply(struct iw_cm_id *id)
{
	fake_of(id)->inside = NULL;
	fake_upcall(id, IW_CM_EVENT_CONNECT_REPLY, 0);
}

static void failed_call_has_no_events(struct kunit *test)
{
	struct iw_cm_id *id = fake_id(test);
	struct fake *fake = test->priv;

	fake->inside = send_reply;
	fake->result = -EIO;
	KUNIT_EXPECT_EQ(test, fake_connect(id), -EIO);
	fake_settle(id);
	KUNIT_EXPECT_EQ(test, atomic_read(&fake->consumer.count), 0);
	KUNIT_EXPECT_EQ(test, fake_calls(fake, ABORT_QP), 1);
	iw_destroy_cm_id(id);
}

static void wrong_qp_leaves_the_request(struct kunit *test)
{
	struct iw_cm_id *id = fake_child(test);
	struct fake *fake = test->priv;

	KUNIT_EXPECT_EQ(test, iw_cm_accept(id, &(struct iw_cm_conn_param){ .qpn = 1 }), -EINVAL);
	KUNIT_EXPECT_EQ(test, fake_cause(id), RDMA_REASON_IW_NO_SUCH_QP);
	KUNIT_EXPECT_EQ(test, iw_cm_reject(id, "no", 2), 0);
	KUNIT_EXPECT_EQ(test, fake->reject_len, 2);
	iw_destroy_cm_id(id);
	KUNIT_EXPECT_EQ(test, fake_calls(fake, REJECT), 1);
}

/* The callback may ask for the destroy before connect has returned. */
static void failing_callback_destroys(struct kunit *test)
{
	struct iw_cm_id *id = fake_id(test);
	struct fake *fake = test->priv;

	fake->inside = send_reply;
	fake->consumer.result = 1;
	id->add_ref(id);
	KUNIT_EXPECT_EQ(test, fake_connect(id), 0);
	fake_settle(id);
	KUNIT_EXPECT_EQ(test, fake_calls(fake, ABORT_QP), 1);
	KUNIT_EXPECT_EQ(test, fake_upcall(id, IW_CM_EVENT_CLOSE, 0), 0);
	KUNIT_EXPECT_EQ(test, atomic_read(&fake->consumer.count), 1);
	KUNIT_EXPECT_EQ(test, kref_read(&to_iwcm_id(id)->ref), 1);
	scoped_guard(irqsave)
		id->rem_ref(id);
}

static void timeout_ends_connect(struct kunit *test)
{
	struct iw_cm_id *id = fake_id(test);
	struct fake *fake = test->priv;
	struct rdma_progress progress;
	int ret;

	iw_cm_set_connect_timeout(id, 100);
	ret = fake_connect(id) ?: consumer_wait(test, &fake->consumer, 0)->event.status;
	KUNIT_EXPECT_EQ(test, ret, -ETIMEDOUT);
	KUNIT_EXPECT_EQ(test, fake_cause(id), RDMA_REASON_IW_NO_ANSWER);
	iw_cm_get_progress(id, &progress, NULL);
	KUNIT_EXPECT_GE(test, progress.waited_ms, 100);
	KUNIT_EXPECT_EQ(test, progress.left_ms, 0);
	KUNIT_EXPECT_STREQ(test, progress.state, "CLOSED");
	iw_destroy_cm_id(id);
}

static void block_like_tcp(struct iw_cm_id *id)
{
	struct fake *fake = fake_of(id);

	complete(&fake->entered);
	fake->result = wait_for_completion_interruptible_timeout(&fake->proceed, PATIENCE) ?: -EIO;
}

static void timeout_interrupts_blocking_provider(struct kunit *test)
{
	struct iw_cm_id *id = fake_id(test);
	struct fake *fake = test->priv;

	fake->inside = block_like_tcp;
	iw_cm_set_connect_timeout(id, 300);
	KUNIT_EXPECT_EQ(test, fake_connect(id), -ETIMEDOUT);
	KUNIT_EXPECT_NE(test, fake->result, -EIO);
	KUNIT_EXPECT_FALSE(test, signal_pending(current));
	flush_delayed_work(&to_iwcm_id(id)->timer);
	fake_settle(id);
	KUNIT_EXPECT_EQ(test, atomic_read(&fake->consumer.count), 0);
	iw_destroy_cm_id(id);
}

static void giving_up_interrupts_blocking_provider(struct kunit *test)
{
	struct fake *fake = test->priv;
	struct background *connector;
	struct iw_cm_id *id;

	fake->inside = block_like_tcp;
	for (int way = 0; way < 2; way++) {
		id = fake_id(test);
		connector = background_start(test, fake_connect, id);
		wait_for_completion(&fake->entered);
		if (way)
			iw_cm_interrupt_connect(id);
		else
			KUNIT_EXPECT_EQ(test, iw_cm_disconnect(id, 0), 0);
		KUNIT_EXPECT_EQ(test, background_finish(connector), -ECONNABORTED);
		KUNIT_EXPECT_EQ(test, fake->result, -ERESTARTSYS);
		KUNIT_EXPECT_EQ(test, fake_cause(id), RDMA_REASON_IW_GIVEN_UP);
		iw_destroy_cm_id(id);
	}

	id = fake_id(test);
	iw_cm_interrupt_connect(id);
	KUNIT_EXPECT_EQ(test, fake_connect(id), -ECONNABORTED);
	KUNIT_EXPECT_EQ(test, fake_calls(fake, CONNECT), 2);
	iw_destroy_cm_id(id);
}

static int destroy_id(struct iw_cm_id *id)
{
	iw_destroy_cm_id(id);
	return 0;
}

static void an_adapters_connect_is_never_aborted(struct kunit *test)
{
	struct iw_cm_id *id = fake_id(test);
	struct fake *fake = test->priv;
	struct background *destroyer;

	fake->device.attrs.vendor_id = FAKE_IRDMA;
	KUNIT_ASSERT_EQ(test, fake_connect(id), 0);
	fake_expire(id);
	destroyer = background_start(test, destroy_id, id);
	while (!mutex_is_locked(&to_iwcm_id(id)->call_mutex))
		schedule_timeout_uninterruptible(1);
	schedule_timeout_uninterruptible(HZ / 10);
	KUNIT_EXPECT_EQ(test, fake_calls(fake, ABORT_QP), 0);
	KUNIT_EXPECT_EQ(test, atomic_read(&fake->consumer.count), 0);

	fake_upcall(id, IW_CM_EVENT_CONNECT_REPLY, 0);
	background_finish(destroyer);
	KUNIT_EXPECT_EQ(test, fake_calls(fake, ABORT_QP), 1);
}

static void an_adapters_connect_gets_no_signal(struct kunit *test)
{
	struct iw_cm_id *id = fake_id(test);
	struct fake *fake = test->priv;
	struct background *connector;

	fake->device.attrs.vendor_id = FAKE_IRDMA;
	fake->inside = block_like_tcp;
	connector = background_start(test, fake_connect, id);
	wait_for_completion(&fake->entered);
	iw_cm_interrupt_connect(id);
	schedule_timeout_uninterruptible(HZ / 10);
	KUNIT_EXPECT_EQ(test, fake->result, 0);
	complete(&fake->proceed);
	background_finish(connector);
	iw_destroy_cm_id(id);
}

static void a_driver_that_ignores_refusals_gets_none(struct kunit *test)
{
	struct iw_cm_id *listener = stuck_listener(test);
	struct fake *fake = test->priv;

	fake->device.attrs.vendor_id = FAKE_IRDMA;
	for (int i = 0; i < 10; i++)
		KUNIT_EXPECT_EQ(test, fake_upcall(listener, IW_CM_EVENT_CONNECT_REQUEST, 0), 0);
	complete_all(&fake->proceed);
	iw_destroy_cm_id(listener);
}

static void a_close_keeps_the_status_of_its_disconnect(struct kunit *test)
{
	struct iw_cm_id *id = fake_id(test);
	struct fake *fake = test->priv;

	KUNIT_ASSERT_EQ(test, fake_connect(id), 0);
	fake_upcall(id, IW_CM_EVENT_CONNECT_REPLY, 0);
	fake_upcall(id, IW_CM_EVENT_DISCONNECT, -ECONNRESET);
	fake_upcall(id, IW_CM_EVENT_CLOSE, 0);
	KUNIT_EXPECT_EQ(test, consumer_wait(test, &fake->consumer, 1)->event.status, -ECONNRESET);
	iw_destroy_cm_id(id);
}

static void stale_timer_spares_the_close(struct kunit *test)
{
	struct iw_cm_id *id = fake_id(test);
	struct iwcm_id *inner = to_iwcm_id(id);
	struct rdma_progress progress;

	KUNIT_ASSERT_EQ(test, fake_connect(id), 0);
	fake_upcall(id, IW_CM_EVENT_CONNECT_REPLY, 0);
	fake_upcall(id, IW_CM_EVENT_DISCONNECT, 0);
	inner->timer.work.func(&inner->timer.work);
	iw_cm_get_progress(id, &progress, NULL);
	KUNIT_EXPECT_STREQ(test, progress.state, "CLOSING");
	KUNIT_EXPECT_GT(test, progress.left_ms, 0);

	fake_upcall(id, IW_CM_EVENT_CLOSE, -ECONNRESET);
	KUNIT_EXPECT_EQ(test, fake_cause(id), RDMA_REASON_IW_RESET);
	iw_destroy_cm_id(id);
}

static void malformed_events_are_refused(struct kunit *test)
{
	struct iw_cm_id *id = fake_id(test);

	KUNIT_ASSERT_EQ(test, fake_listen(id), 0);
	KUNIT_EXPECT_EQ(test, fake_upcall(id, 99, 0), -EPROTO);
	KUNIT_EXPECT_EQ(test, fake_upcall(id, IW_CM_EVENT_CONNECT_REQUEST, -EIO), -EPROTO);
	iw_destroy_cm_id(id);
}

static void qp_attributes_and_messages(struct kunit *test)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_RTR };
	struct iw_cm_id *id = fake_id(test);
	int mask;

	KUNIT_EXPECT_EQ(test, iw_cm_init_qp_attr(id, &attr, &mask), 0);
	KUNIT_EXPECT_EQ(test, mask, IB_QP_STATE | IB_QP_ACCESS_FLAGS);
	KUNIT_EXPECT_EQ(test, attr.qp_access_flags, IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE);
	attr.qp_state = IB_QPS_SQD;
	KUNIT_EXPECT_EQ(test, iw_cm_init_qp_attr(id, &attr, &mask), -EINVAL);
	attr.qp_state = IB_QPS_RTS;
	KUNIT_EXPECT_EQ(test, iw_cm_init_qp_attr(id, &attr, &mask), 0);
	KUNIT_EXPECT_EQ(test, mask, 0);
	KUNIT_EXPECT_EQ(test, fake_listen(id), 0);
	KUNIT_EXPECT_EQ(test, iw_cm_init_qp_attr(id, &attr, &mask), -EINVAL);
	iw_destroy_cm_id(id);

	KUNIT_EXPECT_STREQ(test, iwcm_reject_msg(-ETIMEDOUT), "setup timeout");
	KUNIT_EXPECT_STREQ(test, iwcm_reject_msg(INT_MIN), "unrecognized reason");
}

static struct kunit_case provider_cases[] = {
	KUNIT_CASE(reply_is_copied_at_once),
	KUNIT_CASE(queued_requests_are_rejected),
	KUNIT_CASE(request_while_stopping_is_rejected),
	KUNIT_CASE(backlog_bounds_requests),
	KUNIT_CASE(any_backlog_is_free),
	KUNIT_CASE(listener_that_siw_dropped_listens_again),
	KUNIT_CASE(listener_that_siw_dropped_is_not_stopped),
	KUNIT_CASE(request_without_memory_is_refused),
	KUNIT_CASE(stuck_callback_delays_no_other),
	KUNIT_CASE(events_inside_accept_keep_order),
	KUNIT_CASE(failed_calls_say_why),
	KUNIT_CASE(failed_call_has_no_events),
	KUNIT_CASE(wrong_qp_leaves_the_request),
	KUNIT_CASE(failing_callback_destroys),
	KUNIT_CASE(timeout_ends_connect),
	KUNIT_CASE(timeout_interrupts_blocking_provider),
	KUNIT_CASE(giving_up_interrupts_blocking_provider),
	KUNIT_CASE(an_adapters_connect_is_never_aborted),
	KUNIT_CASE(an_adapters_connect_gets_no_signal),
	KUNIT_CASE(a_driver_that_ignores_refusals_gets_none),
	KUNIT_CASE(a_close_keeps_the_status_of_its_disconnect),
	KUNIT_CASE(stale_timer_spares_the_close),
	KUNIT_CASE(malformed_events_are_refused),
	KUNIT_CASE(qp_attributes_and_messages),
	{}
};

static struct kunit_suite provider_suite = {
	.name		= "iw_cm_provider",
	.init		= fake_init,
	.exit		= fake_exit,
	.test_cases	= provider_cases,
};

kunit_test_suite(provider_suite);
