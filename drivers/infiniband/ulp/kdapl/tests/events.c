// SPDX-License-Identifier: GPL-2.0-only
/* Adapters and dispatchers: arguments, order, upcalls and overflow. */
#include "rig.h"

struct journal {
	struct dat_event events[8];
	bool more[8];
	atomic_t count;
};

static void journal_add(void *data, const struct dat_event *event, bool more)
{
	struct journal *journal = data;
	int count = atomic_read(&journal->count);

	if (count < ARRAY_SIZE(journal->events)) {
		journal->events[count] = *event;
		journal->more[count] = more;
	}
	atomic_set_release(&journal->count, count + 1);
}

static struct dat_upcall_object journal_upcall(struct kunit *test)
{
	return (struct dat_upcall_object){
		journal_add, MADE(kunit_kzalloc(test, sizeof(struct journal), GFP_KERNEL)) };
}

static void adapter_checks_its_arguments(struct kunit *test)
{
	const struct sockaddr unix_address = { .sa_family = AF_UNIX };
	struct rig *rig = test->priv;

	NOT_MADE(dat_ia_open(&init_net, "no such device", NULL), ENODEV);
	NOT_MADE(dat_ia_open(&init_net, NULL, NULL), EINVAL);
	NOT_MADE(dat_ia_open(&init_net, rig->device, &unix_address), EINVAL);
	NOT_MADE(dat_evd_kcreate(rig->ia, 0, DAT_EVD_DTO_FLAG, NULL), EINVAL);
	NOT_MADE(dat_evd_kcreate(rig->ia, 1, 0, NULL), EINVAL);
	NOT_MADE(dat_evd_kcreate(rig->ia, 1, 1, NULL), EINVAL);
	NOT_MADE(dat_evd_kcreate(rig->ia, 1, DAT_EVD_DTO_FLAG, &(struct dat_upcall_object){}),
		 EINVAL);
	FAILS(dat_evd_wait(rig->requests, 1, &(struct dat_event){}), ETIMEDOUT);
	FAILS(dat_ia_close(rig->ia, 2), EINVAL);
	FAILS(dat_ia_close(NULL, DAT_CLOSE_ABRUPT_FLAG), EBADF);
}

static void objects_are_freed_in_order(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct side *sides[] = { &rig->active, &rig->passive };

	FAILS(dat_evd_free(rig->attr.async_evd), EBUSY);
	OK(dat_evd_free(rig->requests));
	for (int i = 0; i < ARRAY_SIZE(sides); i++) {
		OK(rig_recv(sides[i], 1));
		FAILS(dat_ep_modify(sides[i]->ep, &(struct dat_ep_param){}), EBUSY);
		FAILS(dat_lmr_free(sides[i]->lmr), EBUSY);
		FAILS(dat_evd_free(sides[i]->evd), EBUSY);
		OK(dat_ep_free(sides[i]->ep));
		OK(dat_evd_free(sides[i]->evd));
		FAILS(dat_pz_free(rig->pz), EBUSY);
		OK(dat_lmr_free(sides[i]->lmr));
	}
	FAILS(dat_ia_close(rig->ia, DAT_CLOSE_GRACEFUL_FLAG), EBUSY);
	OK(dat_pz_free(rig->pz));
	OK(dat_ia_close(rig->ia, DAT_CLOSE_GRACEFUL_FLAG));
	rig->ia = NULL;
}

static void upcall_can_be_enabled_and_disabled(struct kunit *test)
{
	struct dat_upcall_object upcall = journal_upcall(test);
	struct journal *journal = upcall.instance_data;
	struct rig *rig = test->priv;

	OK(rig_recv(&rig->active, 1));
	OK(dat_ep_connect(rig->active.ep, &rig->to));
	EVENTUALLY(rig_state(rig->active.ep) == DAT_EP_STATE_DISCONNECTED);
	OK(dat_evd_modify_upcall(rig->active.evd, &upcall));
	EVENTUALLY(atomic_read_acquire(&journal->count) == 2);
	KUNIT_EXPECT_EQ(test, journal->events[0].number, DAT_DTO_COMPLETION_EVENT);
	KUNIT_EXPECT_EQ(test, journal->events[1].number, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
	KUNIT_EXPECT_TRUE(test, journal->more[0] && !journal->more[1]);

	OK(dat_evd_modify_upcall(rig->active.evd, NULL));
	rig_reset(rig);
	rig_connect(rig);
	KUNIT_EXPECT_EQ(test, atomic_read(&journal->count), 2);
}

/* The message is sent the moment that the connection is up, to race with that event. */
static void send_at_once(void *data, const struct dat_event *event, bool more)
{
	if (event->number == DAT_CONNECTION_EVENT_ESTABLISHED)
		rig_send(data, 0);
}

static void upcalls_keep_order_across_dispatchers(struct kunit *test)
{
	struct dat_upcall_object upcall = journal_upcall(test);
	struct journal *journal = upcall.instance_data;
	struct rig *rig = test->priv;
	struct dat_ep_param param = rig_ep_param(rig, rig->passive.evd);

	param.connect_evd = MADE(dat_evd_kcreate(rig->ia, 4, DAT_EVD_CONNECTION_FLAG, &upcall));
	param.recv_evd = MADE(dat_evd_kcreate(rig->ia, 4, DAT_EVD_DTO_FLAG, &upcall));
	OK(dat_ep_modify(rig->passive.ep, &param));
	OK(dat_evd_modify_upcall(rig->active.evd,
				 &(struct dat_upcall_object){ send_at_once, &rig->active }));

	for (int round = 0; round < 8; round++) {
		atomic_set(&journal->count, 0);
		OK(rig_recv(&rig->passive, round));
		OK(dat_cr_accept(rig_request(rig), rig->passive.ep, NULL, 0));
		EVENTUALLY(atomic_read_acquire(&journal->count) == 2);
		KUNIT_EXPECT_EQ(test, journal->events[0].number, DAT_CONNECTION_EVENT_ESTABLISHED);
		KUNIT_EXPECT_EQ(test, journal->events[1].dto.cookie, round);
		rig_reset(rig);
		flush_work(&rig->ia->events.work);
	}
}

/* On IB our queue pair starts inside the handler, so the race is made by hand. */
static void active_early_completion_follows_established(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct dat_ep *ep = rig->active.ep;

	OK(rig_recv(&rig->active, 1));
	OK(rig_recv(&rig->passive, 2));
	rig_connect(rig);
	OK(rig_send(&rig->active, 3));
	COMPLETES(rig->active.evd, 3, SUCCESS);
	ep->state = DAT_EP_STATE_ACTIVE_CONNECTION_PENDING;
	ep->link->open = false;

	OK(rig_send(&rig->passive, 4));
	EVENTUALLY(!list_empty_careful(&ep->link->early));
	IS_EMPTY(rig->active.evd);
	rig_inject(ep, RDMA_CM_EVENT_ESTABLISHED, 0);
	GETS(rig->active.evd, ESTABLISHED);
	COMPLETES(rig->active.evd, 1, SUCCESS);
}

static void lost_established_disconnects(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct dat_evd *evd = MADE(dat_evd_kcreate(rig->ia, 1, RIG_ALL_EVENTS, NULL));
	struct dat_ep_param param = rig_ep_param(rig, evd);
	struct dat_ep *filler = MADE(dat_ep_create(rig->ia, &param)), *ep = rig->active.ep;
	struct rdma_trail_step *step;

	OK(dat_ep_connect(filler, &rig->to));
	EVENTUALLY(READ_ONCE(evd->count));
	OK(dat_ep_modify(ep, &param));
	OK(dat_cr_accept(rig_request(rig), rig->passive.ep, NULL, 0));

	GETS_EVENT(rig->attr.async_evd, ASYNC_ERROR_EVD_OVERFLOW);
	EVENTUALLY(rig_state(ep) == DAT_EP_STATE_DISCONNECTED);
	GETS(evd, NON_PEER_REJECTED);
	GETS(evd, DISCONNECTED);
	step = &ep->trail.steps[ep->trail.count - 1];
	KUNIT_EXPECT_EQ(test, step->from, DAT_EP_STATE_DISCONNECT_PENDING);
	KUNIT_EXPECT_EQ(test, step->input, KDAPL_IN_ABRUPT);
	KUNIT_EXPECT_EQ(test, ep->trail.cause, RDMA_REASON_DAT_EVD_OVERFLOW);
	EVENTUALLY(rig_state(rig->passive.ep) == DAT_EP_STATE_DISCONNECTED);
}

static void overflow_loses_no_completion(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct dat_ep_param param = rig_ep_param(rig, rig->active.evd);

	param.recv_evd = MADE(dat_evd_kcreate(rig->ia, 2, DAT_EVD_DTO_FLAG, NULL));
	OK(dat_ep_modify(rig->active.ep, &param));
	for (int i = 0; i < RIG_DTOS; i++)
		OK(rig_recv(&rig->active, i));
	OK(dat_ep_connect(rig->active.ep, &rig->to));
	GETS(rig->active.evd, NON_PEER_REJECTED);

	KUNIT_EXPECT_PTR_EQ(test, param.recv_evd,
			    GETS_EVENT(rig->attr.async_evd, ASYNC_ERROR_EVD_OVERFLOW).async.evd);
	IS_EMPTY(rig->attr.async_evd);

	/* Undelivered completions keep their places, which is what bounds the queue. */
	OK(dat_ep_reset(rig->active.ep));
	FAILS(rig_recv(&rig->active, 0), ENOBUFS);
	for (int i = 0; i < RIG_DTOS; i++)
		COMPLETES(param.recv_evd, i, ERR_FLUSHED);
	OK(rig_recv(&rig->active, 0));
}

static struct kunit_case events_cases[] = {
	KUNIT_CASE(adapter_checks_its_arguments),
	KUNIT_CASE(objects_are_freed_in_order),
	KUNIT_CASE(upcall_can_be_enabled_and_disabled),
	KUNIT_CASE(upcalls_keep_order_across_dispatchers),
	KUNIT_CASE(active_early_completion_follows_established),
	KUNIT_CASE(lost_established_disconnects),
	KUNIT_CASE(overflow_loses_no_completion),
	{}
};

RIG_SUITE(kdapl_events, events_cases);
