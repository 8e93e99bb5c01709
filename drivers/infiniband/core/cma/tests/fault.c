// SPDX-License-Identifier: GPL-2.0-only
/*
 * Each allocation of a call fails in turn, ours and those of the layers below.
 * The call must then work when it is repeated; kmemleak looks for the rest.
 */
#include "../id.h"
#include "end.h"

/* Whether the @nth allocation of the latest attempt was reached. */
static bool fault_fired;

static void fault_arm(unsigned int nth)
{
	current->fail_nth = nth;
}

static int fault_disarm(int result)
{
	fault_fired = !xchg(&current->fail_nth, 0);
	return result;
}

/* Run @attempt with each allocation failing, and at last with none. */
static void fail_each(struct kunit *test, void (*attempt)(struct kunit *test, unsigned int nth))
{
	unsigned int nth = 0;

	do {
		attempt(test, ++nth);
	} while (fault_fired);
	KUNIT_EXPECT_GT_MSG(test, nth, 1, "no allocation was made to fail");
	kunit_info(test, "failed %u allocations", nth - 1);
}

static const char *fabric_ip(struct kunit *test)
{
	return ((const struct fabric *)test->param_value)->ip;
}

/* A lower layer may name another errno, but only the fault may make a call fail. */
static bool failed(struct kunit *test, int result)
{
	KUNIT_ASSERT_TRUE_MSG(test, !result || (result < 0 && fault_fired), "%d", result);
	return result;
}

static void attempt_resolve(struct kunit *test, unsigned int nth)
{
	struct sockaddr *peer = address(test, RXE_IP, 9);
	struct end *end = end_alloc(test);
	struct rdma_cm_id *id;
	int ret;

	/* A program's id does all of it on this thread. */
	fault_arm(nth);
	id = rdma_create_user_id(end_handler, end, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(id)) {
		KUNIT_EXPECT_TRUE(test, failed(test, fault_disarm(PTR_ERR(id))));
		return;
	}
	end->id = id;
	ret = rdma_resolve_addr(id, NULL, peer, PATIENCE_MS);
	if (!ret) {
		/* A fault in the route look-up sends it the slow way. */
		EXPECT(end, ADDR_RESOLVED, 0);
		ret = rdma_resolve_route(id, PATIENCE_MS);
	}
	if (failed(test, fault_disarm(ret))) {
		EXPECT_CAUSE(end, NO_MEMORY);
		end_resolve_to(end, peer);
	} else if (failed(test, end_next(end)->event.status)) {
		KUNIT_ASSERT_EQ(test, rdma_resolve_route(id, PATIENCE_MS), 0);
		EXPECT(end, ROUTE_RESOLVED, 0);
	}
	end_destroy(end);
}

static void resolving(struct kunit *test)
{
	fail_each(test, attempt_resolve);
}

static void attempt_listen(struct kunit *test, unsigned int nth)
{
	struct end *end = end_new(test);

	fault_arm(nth);
	if (failed(test, fault_disarm(rdma_listen(end->id, 1))))
		KUNIT_EXPECT_EQ(test, rdma_listen(end->id, 1), 0);
	end_destroy(end);
}

static void listening_on_every_device(struct kunit *test)
{
	fail_each(test, attempt_listen);
}

static void pair_destroy(struct pair *pair)
{
	end_destroy(pair->listener);
	end_destroy(pair->active);
	if (pair->passive)
		end_destroy(pair->passive);
}

static void attempt_connect(struct kunit *test, unsigned int nth)
{
	const struct fabric *fabric = test->param_value;
	struct pair pair = { end_new(test), end_new(test) };
	int ret;

	/* siw frees its listener if a peer closes before being accepted, so it listens late. */
	KUNIT_ASSERT_EQ(test, end_bind(pair.listener, fabric->ip, 0), 0);
	if (!fabric->iwarp)
		KUNIT_ASSERT_EQ(test, rdma_listen(pair.listener->id, 1), 0);
	end_add_qp(end_resolve(pair.active, fabric->ip, end_port(pair.listener)));
	fault_arm(nth);
	ret = fault_disarm(rdma_connect(pair.active->id, NULL));
	if (fabric->iwarp) {
		KUNIT_ASSERT_LT(test, ret, 0);
		KUNIT_ASSERT_EQ(test, rdma_listen(pair.listener->id, 1), 0);
	}
	if (fabric->iwarp || failed(test, ret)) {
		KUNIT_EXPECT_NE(test, rdma_get_cause(pair.active->id), RDMA_REASON_NONE);
		end_drop_qp(pair.active);
		end_add_qp(pair.active);
		KUNIT_ASSERT_EQ(test, rdma_connect(pair.active->id, NULL), 0);
	}
	pair.passive = EXPECT(pair.listener, CONNECT_REQUEST, 0)->child;
	pair_accept(&pair);
	pair_destroy(&pair);
}

static void connecting(struct kunit *test)
{
	fail_each(test, attempt_connect);
}

/* On siw the only allocations are TCP's, and siw does not survive their failing. */
static void attempt_accept(struct kunit *test, unsigned int nth)
{
	struct pair pair = pair_request(test, RXE_IP);
	struct rdma_conn_param param = {};

	end_add_qp(pair.passive);
	fault_arm(nth);
	if (failed(test, fault_disarm(end_accept(pair.passive, &param)))) {
		end_destroy(pair.passive);
		KUNIT_EXPECT_NE(test, end_next(pair.active)->event.status, 0);
	} else {
		EXPECT(pair.active, ESTABLISHED, 0);
	}
	pair_destroy(&pair);
}

static void accepting(struct kunit *test)
{
	fail_each(test, attempt_accept);
}

/* A request is handled on a worker, so the fault is armed from the lower listener's callback. */
static ib_cm_handler real_ib_callback;
static iw_cm_handler real_iw_callback;
static unsigned int request_nth;
static int request_result;
static DECLARE_COMPLETION(request_handled);

static int request_finish(int result)
{
	request_result = fault_disarm(result);
	complete(&request_handled);
	return result;
}

static int faulty_ib_callback(struct ib_cm_id *lower, const struct ib_cm_event *event)
{
	if (!request_nth)
		return real_ib_callback(lower, event);
	fault_arm(xchg(&request_nth, 0));
	return request_finish(real_ib_callback(lower, event));
}

static int faulty_iw_callback(struct iw_cm_id *lower, struct iw_cm_event *event)
{
	fault_arm(request_nth);
	return request_finish(real_iw_callback(lower, event));
}

static void attempt_request(struct kunit *test, unsigned int nth)
{
	struct pair pair = { end_listen(end_new(test), fabric_ip(test), 0), end_new(test) };
	struct iw_cm_id *iw = rdma_iw_cm_id(pair.listener->id);
	struct ib_cm_id *ib = to_cma_id(pair.listener->id)->lower;

	request_nth = nth;
	if (iw)
		real_iw_callback = xchg(&iw->cm_handler, faulty_iw_callback);
	else
		real_ib_callback = xchg(&ib->cm_handler, faulty_ib_callback);
	end_connect(pair.active, fabric_ip(test), end_port(pair.listener));
	KUNIT_ASSERT_TRUE(test, wait_for_completion_timeout(&request_handled, PATIENCE));

	/* The IB CM drops the request, and the peer repeats it. */
	if (failed(test, request_result) && iw) {
		KUNIT_EXPECT_EQ(test, end_next(pair.active)->event.event, RDMA_CM_EVENT_REJECTED);
	} else {
		pair.passive = EXPECT(pair.listener, CONNECT_REQUEST, 0)->child;
		pair_accept(&pair);
	}
	pair_destroy(&pair);
}

static void taking_a_request(struct kunit *test)
{
	fail_each(test, attempt_request);
}

static void attempt_join(struct kunit *test, unsigned int nth)
{
	struct sockaddr *group = address(test, "239.1.2.4", 0);
	struct end *end = end_new_datagram(test);

	KUNIT_ASSERT_EQ(test, end_bind(end, RXE_IP, 0), 0);
	fault_arm(nth);
	if (failed(test, fault_disarm(rdma_join_multicast(end->id, group, 1, NULL))))
		KUNIT_ASSERT_EQ(test, rdma_join_multicast(end->id, group, 1, NULL), 0);
	EXPECT(end, MULTICAST_JOIN, 0);
	end_destroy(end);
}

static void joining(struct kunit *test)
{
	fail_each(test, attempt_join);
}

static struct kunit_case fault_cases[] = {
	KUNIT_CASE(resolving),
	KUNIT_CASE(listening_on_every_device),
	FABRIC_CASE(connecting),
	FABRIC_CASE(taking_a_request),
	KUNIT_CASE(accepting),
	KUNIT_CASE(joining),
	{}
};

static struct kunit_suite fault_suite = {
	.name		= "cma_fault",
	.suite_init	= siw_fabric_add,
	.suite_exit	= siw_fabric_remove,
	.test_cases	= fault_cases,
};

kunit_test_suite(fault_suite);
