// SPDX-License-Identifier: GPL-2.0-only
/* Service points, requests and the side that accepts. */
#include "rig.h"

static struct dat_ep *another_ep(struct rig *rig, struct dat_evd *evd)
{
	struct dat_ep_param param = rig_ep_param(rig, evd);
	struct kunit *test = rig->test;

	return MADE(dat_ep_create(rig->ia, &param));
}

static void service_point_checks_its_arguments(struct kunit *test)
{
	struct rig *rig = test->priv;
	u64 qual = rig->to.conn_qual;

	NOT_MADE(dat_psp_create(NULL, qual, rig->requests, 0, NULL), EBADF);
	NOT_MADE(dat_psp_create(rig->ia, qual, NULL, 0, NULL), EBADF);
	NOT_MADE(dat_psp_create(rig->ia, qual, rig->attr.async_evd, 0, NULL), EBADF);
	NOT_MADE(dat_psp_create(rig->ia, 0, rig->requests, 0, NULL), EINVAL);
	NOT_MADE(dat_psp_create(rig->ia, qual, rig->requests, 2, NULL), EINVAL);
	NOT_MADE(dat_rsp_create(rig->ia, qual, NULL, rig->requests, NULL), EBADF);

	rig_listen(rig);
	NOT_MADE(dat_rsp_create(rig->ia, qual, rig->passive.ep, rig->requests, NULL), EADDRINUSE);
	IN_STATE(rig->passive.ep, UNCONNECTED);
	FAILS(dat_evd_free(rig->requests), EBUSY);
	OK(dat_sp_free(rig->sp));
	MADE(dat_psp_create(rig->ia, qual, rig->requests, 0, NULL));
}

static void refused_accept_leaves_the_request(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct dat_cr *cr = rig_request(rig);
	struct dat_ep *ep = rig->passive.ep;

	FAILS(dat_cr_accept(NULL, ep, NULL, 0), EBADF);
	FAILS(dat_cr_accept(cr, NULL, NULL, 0), EBADF);
	FAILS(dat_cr_accept(cr, rig->active.ep, NULL, 0), EBADFD);
	FAILS(dat_cr_accept(cr, ep, NULL, 1), EINVAL);
	FAILS(dat_cr_accept(cr, ep, rig->passive.buffer, DAT_MAX_ACCEPT_DATA + 1), EMSGSIZE);
	ep->param.max_recv_dtos = rig->ia->device->ib->attrs.max_qp_wr + 1;
	FAILS(dat_cr_accept(cr, ep, NULL, 0), ENOMEM);
	IN_STATE(ep, UNCONNECTED);

	ep->param.max_recv_dtos = RIG_DTOS;
	OK(dat_cr_accept(cr, ep, NULL, 0));
	GETS(rig->passive.evd, ESTABLISHED);
}

static void failed_accept_rejects(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct dat_cr *cr = rig_request(rig);

	/* More reads than any device serves, so the accept fails at its last steps. */
	cr->offer.reads_in = U8_MAX;
	rig->passive.ep->param.max_rdma_read_in = U8_MAX;
	OK(rig_recv(&rig->passive, 1));
	OK(dat_cr_accept(cr, rig->passive.ep, NULL, 0));
	COMPLETES(rig->passive.evd, 1, ERR_FLUSHED);
	GETS(rig->passive.evd, ACCEPT_COMPLETION_ERROR);
	IN_STATE(rig->passive.ep, DISCONNECTED);
	EVENTUALLY(rig_state(rig->active.ep) == DAT_EP_STATE_DISCONNECTED);
	KUNIT_EXPECT_NE(test, rig->active.ep->established.event.number,
			DAT_CONNECTION_EVENT_ESTABLISHED);
}

/* Accept, and stop short of telling the provider that the peer is ready. */
static void accept_halfway(struct rig *rig)
{
	struct dat_cr *cr = rig_request(rig);
	struct kunit *test = rig->test;

	rig_withhold(cr->link->id, RDMA_CM_EVENT_ESTABLISHED);
	OK(dat_cr_accept(cr, rig->passive.ep, NULL, 0));
	GETS(rig->active.evd, ESTABLISHED);
	rig_await_withheld(test);
	IN_STATE(rig->passive.ep, COMPLETION_PENDING);
}

static void failure_after_an_accept(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct side *side = &rig->passive;

	accept_halfway(rig);
	rig_inject(side->ep, RDMA_CM_EVENT_REJECTED, -ECONNRESET);
	GETS(side->evd, ACCEPT_COMPLETION_ERROR);
	IN_STATE(side->ep, DISCONNECTED);
	rig_reset(rig);

	accept_halfway(rig);
	rig_inject(side->ep, RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
	GETS(side->evd, ACCEPT_COMPLETION_ERROR);
	IN_STATE(side->ep, DISCONNECTED);
	rig_reset(rig);

	accept_halfway(rig);
	rig_inject(side->ep, RDMA_CM_EVENT_CONNECT_ERROR, -EPROTO);
	GETS(side->evd, BROKEN);
	IN_STATE(side->ep, DISCONNECTED);
}

static void early_completion_follows_established(struct kunit *test)
{
	struct rig *rig = test->priv;

	OK(rig_recv(&rig->passive, 1));
	OK(rig_recv(&rig->passive, 2));
	accept_halfway(rig);
	OK(rig_send(&rig->active, 1));
	EVENTUALLY(!list_empty_careful(&rig->passive.ep->link->early));
	IS_EMPTY(rig->passive.evd);

	OK(rig_send(&rig->active, 2));
	rig_inject(rig->passive.ep, RDMA_CM_EVENT_ESTABLISHED, 0);
	GETS(rig->passive.evd, ESTABLISHED);
	COMPLETES(rig->passive.evd, 1, SUCCESS);
	COMPLETES(rig->passive.evd, 2, SUCCESS);
}

static void second_event_is_silent(struct kunit *test)
{
	struct rdma_cm_event again = { .event = RDMA_CM_EVENT_DISCONNECTED };
	struct rig *rig = test->priv;
	struct kdapl_link *link;

	rig_connect(rig);
	rig_inject(rig->passive.ep, RDMA_CM_EVENT_ESTABLISHED, 0);
	IS_EMPTY(rig->passive.evd);

	/* Keep the link from the reaper, as a handler that is running does. */
	link = rig->passive.ep->link;
	kdapl_link_get(link);
	OK(dat_ep_disconnect(rig->active.ep, DAT_CLOSE_ABRUPT_FLAG));
	GETS(rig->passive.evd, DISCONNECTED);
	link->id->event_handler(link->id, &again);
	again.event = RDMA_CM_EVENT_ESTABLISHED;
	link->id->event_handler(link->id, &again);
	IN_STATE(rig->passive.ep, DISCONNECTED);
	IS_EMPTY(rig->passive.evd);
	kdapl_link_put(link);
}

static void reserved_takes_one_connection(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct dat_ep *ep = rig->passive.ep, *second = another_ep(rig, rig->active.evd);
	struct dat_cr_param request;
	struct dat_cr *cr;

	rig->sp = MADE(dat_rsp_create(rig->ia, rig->to.conn_qual, ep, rig->requests, NULL));
	IN_STATE(ep, RESERVED);
	FAILS(dat_ep_connect(ep, &rig->to), EBADFD);
	NOT_MADE(dat_rsp_create(rig->ia, 1999, ep, rig->requests, NULL), EBADFD);

	cr = rig_request(rig);
	IN_STATE(ep, PASSIVE_CONNECTION_PENDING);
	OK(dat_cr_query(cr, &request));
	KUNIT_EXPECT_PTR_EQ(test, request.local_ep, ep);

	OK(dat_ep_connect(second, &rig->to));
	KUNIT_EXPECT_PTR_EQ(test, GETS(rig->active.evd, NON_PEER_REJECTED).connection.ep, second);
	IS_EMPTY(rig->requests);

	OK(dat_ep_reset(second));
	FAILS(dat_cr_accept(cr, second, NULL, 0), EBADF);
	OK(dat_cr_accept(cr, NULL, NULL, 0));
	GETS(rig->passive.evd, ESTABLISHED);
	OK(dat_sp_free(rig->sp));
	IN_STATE(ep, CONNECTED);
}

static void reserved_endpoint_is_released(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct dat_ep *ep = rig->passive.ep;
	u64 qual = rig->to.conn_qual;

	OK(dat_sp_free(dat_rsp_create(rig->ia, qual, ep, rig->requests, NULL)));
	IN_STATE(ep, UNCONNECTED);

	rig->sp = MADE(dat_rsp_create(rig->ia, qual, ep, rig->requests, NULL));
	OK(dat_cr_reject(rig_request(rig)));
	IN_STATE(ep, UNCONNECTED);
	GETS(rig->active.evd, PEER_REJECTED);
}

static void reserved_endpoint_is_freed(struct kunit *test)
{
	struct rig *rig = test->priv;

	MADE(dat_rsp_create(rig->ia, rig->to.conn_qual, rig->passive.ep, rig->requests, NULL));
	OK(dat_ep_free(rig->passive.ep));
	OK(dat_ep_connect(rig->active.ep, &rig->to));
	GETS(rig->active.evd, NON_PEER_REJECTED);
	IS_EMPTY(rig->requests);
}

static void provider_makes_the_endpoint(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct dat_ep_param param = rig_ep_param(rig, rig->passive.evd);
	struct dat_cr_param request;
	struct dat_cr *cr;
	u32 index;

	rig->sp = MADE(dat_psp_create(rig->ia, rig->to.conn_qual, rig->requests,
				      DAT_PSP_PROVIDER_FLAG, NULL));
	cr = rig_request(rig);
	index = cr->param.local_ep->obj.index;
	OK(dat_cr_reject(cr));
	KUNIT_EXPECT_NULL(test, xa_load(&rig->ia->objects, index));
	GETS(rig->active.evd, PEER_REJECTED);
	rig_reset(rig);

	cr = rig_request(rig);
	OK(dat_cr_query(cr, &request));
	IN_STATE(request.local_ep, TENTATIVE_CONNECTION_PENDING);
	FAILS(dat_cr_accept(cr, NULL, NULL, 0), EBADF);
	OK(dat_ep_modify(request.local_ep, &param));
	OK(dat_cr_accept(cr, NULL, NULL, 0));
	KUNIT_EXPECT_PTR_EQ(test, GETS(rig->passive.evd, ESTABLISHED).connection.ep,
			    request.local_ep);
}

static void freed_service_point_rejects_what_is_undelivered(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct dat_ep *late = another_ep(rig, rig->active.evd);
	struct dat_cr *delivered = rig_request(rig);

	OK(dat_ep_connect(late, &rig->to));
	EVENTUALLY(READ_ONCE(rig->requests->count));
	OK(dat_sp_free(rig->sp));
	IS_EMPTY(rig->requests);
	KUNIT_EXPECT_PTR_EQ(test, GETS(rig->active.evd, NON_PEER_REJECTED).connection.ep, late);

	OK(dat_cr_accept(delivered, rig->passive.ep, NULL, 0));
	GETS(rig->active.evd, ESTABLISHED);
}

static void full_dispatcher_rejects(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct dat_event event;

	rig->requests = MADE(dat_evd_kcreate(rig->ia, 1, DAT_EVD_CR_FLAG, NULL));
	rig_listen(rig);
	OK(dat_ep_connect(another_ep(rig, rig->passive.evd), &rig->to));
	EVENTUALLY(READ_ONCE(rig->requests->count));

	OK(dat_ep_connect(rig->active.ep, &rig->to));
	GETS(rig->active.evd, NON_PEER_REJECTED);
	IN_STATE(rig->active.ep, DISCONNECTED);
	event = GETS_EVENT(rig->attr.async_evd, ASYNC_ERROR_EVD_OVERFLOW);
	KUNIT_EXPECT_PTR_EQ(test, event.async.evd, rig->requests);
	GETS_EVENT(rig->requests, CONNECTION_REQUEST_EVENT);
	IS_EMPTY(rig->requests);
}

static void accept_on_another_adapter(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct dat_ia *ia = MADE(dat_ia_open(&init_net, rig->device,
					     (struct sockaddr *)&rig->address));
	struct dat_evd *evd = dat_evd_kcreate(ia, 4, DAT_EVD_CR_FLAG, NULL);
	struct dat_event event = {};
	int err;

	err = PTR_ERR_OR_ZERO(dat_psp_create(ia, rig->to.conn_qual, evd, 0, NULL)) ?:
	      dat_ep_connect(rig->active.ep, &rig->to) ?:
	      dat_evd_wait(evd, RIG_PATIENCE_MS, &event) ?:
	      dat_cr_accept(event.request.cr, rig->passive.ep, NULL, 0);
	FAILS(dat_ep_modify(another_ep(rig, NULL), &(struct dat_ep_param){ .connect_evd = evd }),
	      EBADF);
	OK(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));
	OK(err);
	GETS(rig->passive.evd, ESTABLISHED);
}

static void other_device_is_refused(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct dat_ia *ia = dat_ia_open(&init_net, strcmp(rig->device, "rxe0") ? "rxe0" : "siw0",
					NULL);
	struct dat_event ours = {}, theirs = {};
	struct dat_evd *evd;
	struct dat_ep *ep;
	int err;

	if (IS_ERR(ia))
		kunit_skip(test, "there is no second device");
	evd = dat_evd_kcreate(ia, 4, RIG_ALL_EVENTS, NULL);
	ep = dat_ep_create(ia, &(struct dat_ep_param){ dat_pz_create(ia), evd, evd, evd });
	err = PTR_ERR_OR_ZERO(dat_psp_create(ia, rig->to.conn_qual, evd, 0, NULL)) ?:
	      dat_ep_connect(ep, &rig->to) ?: dat_evd_wait(evd, RIG_PATIENCE_MS, &theirs) ?:
	      dat_ep_connect(rig->active.ep, &rig->to) ?:
	      dat_evd_wait(rig->active.evd, RIG_PATIENCE_MS, &ours);
	OK(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));
	OK(err);
	KUNIT_EXPECT_EQ(test, theirs.number, DAT_CONNECTION_EVENT_UNREACHABLE);
	KUNIT_EXPECT_EQ(test, ours.number, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

static struct kunit_case passive_cases[] = {
	KUNIT_CASE(service_point_checks_its_arguments),
	KUNIT_CASE(refused_accept_leaves_the_request),
	KUNIT_CASE(failed_accept_rejects),
	KUNIT_CASE(failure_after_an_accept),
	KUNIT_CASE(early_completion_follows_established),
	KUNIT_CASE(second_event_is_silent),
	KUNIT_CASE(reserved_takes_one_connection),
	KUNIT_CASE(reserved_endpoint_is_released),
	KUNIT_CASE(reserved_endpoint_is_freed),
	KUNIT_CASE(provider_makes_the_endpoint),
	KUNIT_CASE(freed_service_point_rejects_what_is_undelivered),
	KUNIT_CASE(full_dispatcher_rejects),
	KUNIT_CASE(accept_on_another_adapter),
	KUNIT_CASE(other_device_is_refused),
	{}
};

RIG_SUITE(kdapl_passive, passive_cases);
