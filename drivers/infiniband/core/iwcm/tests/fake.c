// SPDX-License-Identifier: GPL-2.0-only
/* The fake provider and the note-taking consumer of the iw_cm tests. */
#include <linux/module.h>

#include "fake.h"

void consumer_init(struct consumer *consumer)
{
	init_waitqueue_head(&consumer->wait);
}

int consumer_callback(struct iw_cm_id *id, struct iw_cm_event *event)
{
	struct consumer *consumer = id->context;
	int index = atomic_read(&consumer->count);
	int result = consumer->result;

	might_sleep();
	if (index < ARRAY_SIZE(consumer->notes)) {
		consumer->notes[index].id = id;
		consumer->notes[index].event = *event;
		if (event->private_data_len)
			memcpy(consumer->notes[index].private_data, event->private_data,
			       event->private_data_len);
	}
	if (consumer->inside)
		consumer->inside(consumer, id);

	guard(spinlock_irq)(&consumer->wait.lock);
	atomic_inc(&consumer->count);
	wake_up_locked(&consumer->wait);
	return result;
}

struct note *consumer_wait(struct kunit *test, struct consumer *consumer, int index)
{
	wait_event_timeout(consumer->wait, atomic_read(&consumer->count) > index, PATIENCE);
	/* The callback has let go of the consumer once we can take this. */
	spin_lock_irq(&consumer->wait.lock);
	spin_unlock_irq(&consumer->wait.lock);
	KUNIT_ASSERT_GT(test, atomic_read(&consumer->count), index);
	return &consumer->notes[index];
}

static int provider_call(struct iw_cm_id *id, enum iwcm_call call)
{
	struct fake *fake = fake_of(id);

	might_sleep();
	atomic_inc(&fake->calls[call]);
	if (fake->inside)
		fake->inside(id);
	return fake->result;
}

static int provider_listen(struct iw_cm_id *id, int backlog)
{
	return provider_call(id, IWCM_CALL_LISTEN);
}

static int provider_stop(struct iw_cm_id *id)
{
	return provider_call(id, IWCM_CALL_STOP_LISTENING);
}

static int provider_connect(struct iw_cm_id *id, struct iw_cm_conn_param *param)
{
	return provider_call(id, IWCM_CALL_CONNECT);
}

static int provider_accept(struct iw_cm_id *id, struct iw_cm_conn_param *param)
{
	return provider_call(id, IWCM_CALL_ACCEPT);
}

static int provider_reject(struct iw_cm_id *id, const void *data, u8 len)
{
	fake_of(id)->reject_len = len;
	return provider_call(id, IWCM_CALL_REJECT);
}

static struct ib_qp *provider_find_qp(struct ib_device *device, int qpn)
{
	return qpn == FAKE_QPN ? &container_of(device, struct fake, device)->qp : NULL;
}

static void provider_get_qp(struct ib_qp *qp)
{
	atomic_inc(&fake_of(qp)->qp_refs);
}

static void provider_put_qp(struct ib_qp *qp)
{
	WARN_ON(atomic_dec_return(&fake_of(qp)->qp_refs) < 0);
}

static int provider_modify_qp(struct ib_qp *qp, struct ib_qp_attr *attr, int mask,
			      struct ib_udata *udata)
{
	struct fake *fake = fake_of(qp);

	might_sleep();
	WARN_ON(!atomic_read(&fake->qp_refs) || mask != IB_QP_STATE);
	atomic_inc(&fake->calls[attr->qp_state == IB_QPS_SQD ? IWCM_CALL_CLOSE_QP :
							       IWCM_CALL_ABORT_QP]);
	return 0;
}

static const struct ib_device_ops provider_ops = {
	.iw_create_listen	= provider_listen,
	.iw_destroy_listen	= provider_stop,
	.iw_connect		= provider_connect,
	.iw_accept		= provider_accept,
	.iw_reject		= provider_reject,
	.iw_get_qp		= provider_find_qp,
	.iw_add_ref		= provider_get_qp,
	.iw_rem_ref		= provider_put_qp,
	.modify_qp		= provider_modify_qp,
};

int fake_init(struct kunit *test)
{
	struct fake *fake = kunit_kzalloc(test, sizeof(*fake), GFP_KERNEL);

	if (!fake)
		return -ENOMEM;
	fake->device.ops = provider_ops;
	fake->device.attrs.vendor_id = FAKE_SIW;
	strscpy(fake->device.name, "fake0");
	fake->device.port_data = fake->ports;
	strscpy(fake->device.iw_ifname, "eth9");
	fake->qp.device = &fake->device;
	fake->qp.real_qp = &fake->qp;
	fake->qp.port = 1;
	consumer_init(&fake->consumer);
	init_completion(&fake->entered);
	init_completion(&fake->proceed);
	test->priv = fake;
	return 0;
}

void fake_exit(struct kunit *test)
{
	struct fake *fake = test->priv;

	KUNIT_EXPECT_EQ(test, atomic_read(&fake->qp_refs), 0);
}

struct sockaddr_storage fake_addr(u32 ip, u16 port)
{
	struct sockaddr_storage addr = { .ss_family = AF_INET };
	struct sockaddr_in *sin = (struct sockaddr_in *)&addr;

	sin->sin_addr.s_addr = htonl(ip);
	sin->sin_port = htons(port);
	return addr;
}

struct iw_cm_id *fake_id(struct kunit *test)
{
	struct fake *fake = test->priv;
	struct iw_cm_id *id = iw_create_cm_id(&fake->device, consumer_callback, &fake->consumer);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, id);
	id->local_addr = fake_addr(FAKE_HERE, FAKE_PORT);
	id->remote_addr = fake_addr(FAKE_THERE, FAKE_PORT + 1);
	return id;
}

int fake_listen(struct iw_cm_id *id)
{
	return iw_cm_listen(id, 4);
}

int fake_connect(struct iw_cm_id *id)
{
	return iw_cm_connect(id, &(struct iw_cm_conn_param){ .qpn = FAKE_QPN });
}

int fake_accept(struct iw_cm_id *id)
{
	return iw_cm_accept(id, &(struct iw_cm_conn_param){ .qpn = FAKE_QPN });
}

/* Always from atomic context, so that the debug kernel catches any sleep. */
int fake_upcall_event(struct iw_cm_id *id, struct iw_cm_event *event)
{
	static DEFINE_SPINLOCK(provider_lock);

	guard(spinlock_irqsave)(&provider_lock);
	return id->event_handler(id, event);
}

int fake_upcall(struct iw_cm_id *id, enum iw_cm_event_type type, int status)
{
	struct iw_cm_event event = {
		.event		= type,
		.status		= status,
		.local_addr	= fake_addr(FAKE_HERE, FAKE_PORT),
		.remote_addr	= fake_addr(FAKE_THERE, FAKE_PORT + 1),
	};

	return fake_upcall_event(id, &event);
}

/* An unanswered request whose listener has gone.  The notes start afresh. */
struct iw_cm_id *fake_child(struct kunit *test)
{
	struct iw_cm_id *child, *listener = fake_id(test);
	struct fake *fake = test->priv;

	atomic_set(&fake->consumer.count, 0);
	KUNIT_ASSERT_EQ(test, fake_listen(listener), 0);
	KUNIT_ASSERT_EQ(test, fake_upcall(listener, IW_CM_EVENT_CONNECT_REQUEST, 0), 0);
	child = consumer_wait(test, &fake->consumer, 0)->id;
	iw_destroy_cm_id(listener);
	atomic_set(&fake->consumer.count, 0);
	return child;
}

/* The fake clock: the id's deadline is now. */
void fake_expire(struct iw_cm_id *cm_id)
{
	struct iwcm_id *id = to_iwcm_id(cm_id);

	scoped_guard(spinlock_irq, &id->lock)
		id->deadline = jiffies;
	cancel_delayed_work_sync(&id->timer);
	id->timer.work.func(&id->timer.work);
}

/* Wait until every event so far has been delivered. */
void fake_settle(struct iw_cm_id *id)
{
	while (flush_work(&to_iwcm_id(id)->box.work))
		;
}

enum rdma_reason fake_cause(struct iw_cm_id *id)
{
	struct rdma_progress progress;
	struct rdma_trail trail;

	iw_cm_get_progress(id, &progress, &trail);
	return trail.cause;
}

static void background_run(struct work_struct *work)
{
	struct background *background = container_of(work, struct background, work);

	background->result = background->call(background->id);
}

struct background *background_start(struct kunit *test, int (*call)(struct iw_cm_id *id),
				    struct iw_cm_id *id)
{
	struct background *background = kunit_kzalloc(test, sizeof(*background), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, background);
	background->call = call;
	background->id = id;
	INIT_WORK(&background->work, background_run);
	queue_work(system_unbound_wq, &background->work);
	return background;
}

int background_finish(struct background *background)
{
	flush_work(&background->work);
	return background->result;
}

MODULE_DESCRIPTION("KUnit tests of Hawser's iw_cm");
MODULE_LICENSE("GPL");
