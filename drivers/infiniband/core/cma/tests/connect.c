// SPDX-License-Identifier: GPL-2.0-only
/* Connections over rxe and siw, as a kernel consumer makes them. */
#include "end.h"

#include <linux/delay.h>
#include <rdma/rdma_cm_ib.h>

static void expect_message_to_pass(struct kunit *test, struct end *from, struct end *to)
{
	struct ib_send_wr send = { .opcode = IB_WR_SEND };
	struct ib_recv_wr receive = {};
	unsigned long deadline = jiffies + PATIENCE;
	struct ib_wc wc;

	KUNIT_ASSERT_EQ(test, ib_post_recv(to->qp, &receive, NULL), 0);
	KUNIT_ASSERT_EQ(test, ib_post_send(from->qp, &send, NULL), 0);
	while (ib_poll_cq(to->cq, 1, &wc) < 1 || (!wc.status && wc.opcode != IB_WC_RECV)) {
		KUNIT_ASSERT_TRUE(test, time_before(jiffies, deadline));
		fsleep(2000);
	}
	KUNIT_EXPECT_EQ(test, wc.status, IB_WC_SUCCESS);
}

static void a_connection_carries_data_and_closes(struct kunit *test)
{
	const struct fabric *fabric = test->param_value;
	struct pair pair = pair_connect(test, fabric->ip);
	struct rdma_addr *active = &pair.active->id->route.addr;
	struct rdma_addr *passive = &pair.passive->id->route.addr;

	KUNIT_EXPECT_MEMEQ(test, &active->src_addr, &passive->dst_addr, 8);
	KUNIT_EXPECT_MEMEQ(test, &active->dst_addr, &passive->src_addr, 8);
	KUNIT_EXPECT_EQ(test, !!rdma_iw_cm_id(pair.active->id), fabric->iwarp);
	KUNIT_EXPECT_EQ(test, !pair.passive->id->route.path_rec, fabric->iwarp);
	expect_message_to_pass(test, pair.active, pair.passive);
	expect_message_to_pass(test, pair.passive, pair.active);

	KUNIT_ASSERT_EQ(test, rdma_disconnect(pair.active->id), 0);
	EXPECT(pair.passive, DISCONNECTED, 0);
	KUNIT_EXPECT_EQ(test, rdma_disconnect(pair.passive->id), 0);
	EXPECT(pair.active, DISCONNECTED, 0);
	KUNIT_EXPECT_EQ(test, rdma_disconnect(pair.active->id), 0);
	EXPECT_CAUSE(pair.active, NONE);
	if (!fabric->iwarp) {
		EXPECT(pair.active, TIMEWAIT_EXIT, 0);
		EXPECT(pair.passive, TIMEWAIT_EXIT, 0);
	}
	end_expect_nothing(pair.active);
}

static void terms_and_private_data_cross(struct kunit *test)
{
	const struct fabric *fabric = test->param_value;
	struct end *listener = end_listen(end_new(test), fabric->ip, 0);
	struct end *active = end_resolve(end_new(test), fabric->ip, end_port(listener));
	struct rdma_conn_param param = {
		.private_data = "hello", .private_data_len = 6,
		.responder_resources = 2, .initiator_depth = 2, .retry_count = 200,
	};
	struct seen *seen;

	end_add_qp(active);
	KUNIT_ASSERT_EQ(test, rdma_connect(active->id, &param), 0);
	seen = EXPECT(listener, CONNECT_REQUEST, 0);
	KUNIT_EXPECT_STREQ(test, (char *)seen->data, "hello");
	KUNIT_EXPECT_EQ(test, seen->event.param.conn.private_data_len, fabric->iwarp ? 6 : 56);
	KUNIT_EXPECT_EQ(test, seen->event.param.conn.initiator_depth, 2);
	KUNIT_EXPECT_EQ(test, seen->event.param.conn.retry_count, fabric->iwarp ? 0 : 7);

	param.private_data = "world";
	end_add_qp(seen->child);
	KUNIT_ASSERT_EQ(test, end_accept(seen->child, &param), 0);
	KUNIT_EXPECT_EQ(test, end_accept(seen->child, &param), -EINVAL);
	EXPECT(seen->child, ESTABLISHED, 0);
	seen = EXPECT(active, ESTABLISHED, 0);
	KUNIT_EXPECT_STREQ(test, (char *)seen->data, "world");
	KUNIT_EXPECT_EQ(test, seen->event.param.conn.private_data_len, fabric->iwarp ? 6 : 196);
}

static void a_reject_carries_its_data(struct kunit *test)
{
	const struct fabric *fabric = test->param_value;
	struct pair pair = pair_request(test, fabric->ip);
	struct seen *seen;
	u8 length;

	KUNIT_ASSERT_EQ(test, rdma_reject(pair.passive->id, "no", 3, 28), 0);
	EXPECT_CAUSE(pair.passive, REJECTED_HERE);
	KUNIT_EXPECT_EQ(test, end_accept(pair.passive, NULL), -EINVAL);
	/* siw drops the data, and so cannot tell a reject from a reset. */
	seen = end_next(pair.active);
	KUNIT_ASSERT_EQ(test, seen->event.event, RDMA_CM_EVENT_REJECTED);
	KUNIT_EXPECT_NE(test, rdma_get_cause(pair.active->id), RDMA_REASON_NONE);
	KUNIT_EXPECT_NOT_NULL(test, rdma_reject_msg(pair.active->id, seen->event.status));
	if (fabric->iwarp)
		return;
	KUNIT_EXPECT_STREQ(test, (char *)seen->data, "no");
	KUNIT_EXPECT_NOT_NULL(test, rdma_consumer_reject_data(pair.active->id, &seen->event,
							      &length));
	KUNIT_EXPECT_EQ(test, length, 148);
}

static void nobody_listens(struct kunit *test)
{
	const struct fabric *fabric = test->param_value;
	struct end *end = end_resolve(end_new(test), fabric->ip, 9);
	int ret;

	end_add_qp(end);
	ret = rdma_connect(end->id, NULL);
	if (fabric->iwarp && ret)
		KUNIT_EXPECT_EQ(test, ret, fabric->no_listener);
	else
		EXPECT(end, REJECTED, fabric->no_listener);
	KUNIT_EXPECT_NE(test, rdma_get_cause(end->id), RDMA_REASON_NONE);
}

static void destroying_a_request_rejects_it(struct kunit *test)
{
	const struct fabric *fabric = test->param_value;
	struct pair pair = pair_request(test, fabric->ip);

	end_destroy(pair.passive);
	KUNIT_EXPECT_EQ(test, end_next(pair.active)->event.event, RDMA_CM_EVENT_REJECTED);
}

static void a_child_outlives_its_listener(struct kunit *test)
{
	const struct fabric *fabric = test->param_value;
	struct pair pair = pair_request(test, fabric->ip);

	end_destroy(pair.listener);
	pair_accept(&pair);
	end_destroy(pair.active);
	KUNIT_EXPECT_EQ(test, end_next(pair.passive)->event.event, RDMA_CM_EVENT_DISCONNECTED);
}

static void a_handler_refuses_a_request(struct kunit *test)
{
	const struct fabric *fabric = test->param_value;
	struct end *listener = end_listen(end_new(test), fabric->ip, 0), *active;

	end_refuse(listener, RDMA_CM_EVENT_CONNECT_REQUEST);
	active = end_connect(end_new(test), fabric->ip, end_port(listener));
	KUNIT_EXPECT_EQ(test, end_next(active)->event.event, RDMA_CM_EVENT_REJECTED);
	KUNIT_EXPECT_NULL(test, EXPECT(listener, CONNECT_REQUEST, 0)->child->id);
}

static void a_handler_ends_its_connection(struct kunit *test)
{
	const struct fabric *fabric = test->param_value;
	struct rdma_conn_param param = {};
	struct pair pair = pair_request(test, fabric->ip);

	end_refuse(pair.passive, RDMA_CM_EVENT_ESTABLISHED);
	end_add_qp(pair.passive);
	KUNIT_ASSERT_EQ(test, end_accept(pair.passive, &param), 0);
	EXPECT(pair.passive, ESTABLISHED, 0);
	EXPECT(pair.active, ESTABLISHED, 0);
	KUNIT_EXPECT_EQ(test, end_next(pair.active)->event.event, RDMA_CM_EVENT_DISCONNECTED);
	end_expect_nothing(pair.passive);
}

static void a_handler_ends_an_id_that_is_resolving(struct kunit *test)
{
	struct end *ends[] = { end_new(test), end_new_user(test) };
	unsigned long deadline = jiffies + PATIENCE;

	for (int i = 0; i < ARRAY_SIZE(ends); i++) {
		struct sockaddr *own = address(test, RXE_IP, 7400 + i);
		struct end *heir = end_new(test);

		end_refuse(ends[i], RDMA_CM_EVENT_ADDR_RESOLVED);
		KUNIT_ASSERT_EQ(test, rdma_resolve_addr(ends[i]->id, own, own, PATIENCE_MS), 0);
		EXPECT(ends[i], ADDR_RESOLVED, 0);
		while (rdma_bind_addr(heir->id, own)) {
			KUNIT_ASSERT_TRUE(test, time_before(jiffies, deadline));
			fsleep(2000);
		}
	}
}

static int act_full_twice(struct end *end, struct rdma_cm_event *event)
{
	return event->event == RDMA_CM_EVENT_CONNECT_REQUEST &&
	       atomic_inc_return(end->arg) <= 2 ? -ENOMEM : 0;
}

static void a_full_backlog_makes_the_peer_retry(struct kunit *test)
{
	atomic_t *requests = kunit_kzalloc(test, sizeof(*requests), GFP_KERNEL);
	struct pair pair = { .listener = end_listen(end_new_user(test), RXE_IP, 0) };

	pair.listener->arg = requests;
	pair.listener->act = act_full_twice;
	pair.active = end_connect(end_new(test), RXE_IP, end_port(pair.listener));
	for (int i = 0; i < 3; i++)
		pair.passive = EXPECT(pair.listener, CONNECT_REQUEST, 0)->child;
	pair_accept(&pair);
}

static void only_user_ids_are_answered_inside_the_call(struct kunit *test)
{
	struct end *user = end_resolve(end_new_user(test), RXE_IP, 9);
	struct end *kernel = end_resolve(end_new(test), RXE_IP, 9);

	for (int i = 0; i < 2; i++) {
		KUNIT_EXPECT_PTR_EQ(test, user->events[i].task, current);
		KUNIT_EXPECT_PTR_NE(test, kernel->events[i].task, current);
	}
}

static void a_locked_handler_holds_up_no_other_connection(struct kunit *test)
{
	struct end *locked = end_listen(end_new_user(test), RXE_IP, 0);

	rdma_lock_handler(locked->id);
	for (int i = 0; i < 2; i++)
		end_connect(end_new(test), RXE_IP, end_port(locked));
	pair_connect(test, RXE_IP);
	rdma_unlock_handler(locked->id);
	for (int i = 0; i < 2; i++)
		EXPECT(locked, CONNECT_REQUEST, 0);
}

/* Everything from inside the handler, as nvme-rdma does it. */
static int act_press_on(struct end *end, struct rdma_cm_event *event)
{
	struct rdma_conn_param param = { .qp_num = unused_qp_num() };

	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		return rdma_resolve_route(end->id, PATIENCE_MS);
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		return rdma_connect_locked(end->id, &param);
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		return rdma_accept(end->id, &param);
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
		return rdma_accept(end->id, NULL) ?: rdma_disconnect(end->id);
	case RDMA_CM_EVENT_DISCONNECTED:
		return rdma_disconnect(end->id);
	default:
		return 0;
	}
}

static void handlers_may_drive_the_whole_connection(struct kunit *test)
{
	struct end *listener = end_listen(end_new(test), RXE_IP6, 0);
	struct end *ends[] = { end_new(test), end_new_user(test) };
	struct sockaddr *server = address(test, RXE_IP6, end_port(listener));

	listener->act = act_press_on;
	for (int i = 0; i < ARRAY_SIZE(ends); i++) {
		ends[i]->act = act_press_on;
		KUNIT_ASSERT_EQ(test, rdma_resolve_addr(ends[i]->id, NULL, server, PATIENCE_MS), 0);
		EXPECT(ends[i], ADDR_RESOLVED, 0);
		EXPECT(ends[i], ROUTE_RESOLVED, 0);
		EXPECT(ends[i], CONNECT_RESPONSE, 0);
		EXPECT(ends[i], DISCONNECTED, 0);
	}
}

static int act_destroy_other(struct end *end, struct rdma_cm_event *event)
{
	end_destroy(end->arg);
	return 0;
}

static void a_handler_may_destroy_another_id(struct kunit *test)
{
	const struct fabric *fabric = test->param_value;
	struct pair old = pair_connect(test, fabric->ip);

	old.listener->arg = old.passive;
	old.listener->act = act_destroy_other;
	end_connect(end_new(test), fabric->ip, end_port(old.listener));
	EXPECT(old.listener, CONNECT_REQUEST, 0);
	KUNIT_EXPECT_EQ(test, end_next(old.active)->event.event, RDMA_CM_EVENT_DISCONNECTED);
}

static struct ib_qp_attr attributes_for(struct end *end, enum ib_qp_state state)
{
	struct ib_qp_attr attr = { .qp_state = state };
	int mask;

	KUNIT_ASSERT_EQ(end->test, rdma_init_qp_attr(end->id, &attr, &mask), 0);
	return attr;
}

static void ece_and_options_reach_a_consumers_own_qp(struct kunit *test)
{
	struct rdma_ucm_ece offered = { 0xabcdef, 0x11223344 }, agreed = { 0xabcdef, 0x44 };
	struct end *listener = end_listen(end_new(test), RXE_IP, 0), *active = end_new(test);
	struct rdma_conn_param param = { .qp_num = unused_qp_num() };
	struct end *passive;
	struct seen *seen;

	rdma_set_service_type(active->id, 0x68);
	KUNIT_EXPECT_EQ(test, rdma_set_ack_timeout(active->id, 12), 0);
	KUNIT_EXPECT_EQ(test, rdma_set_min_rnr_timer(active->id, 32), -EINVAL);
	KUNIT_EXPECT_EQ(test, rdma_set_min_rnr_timer(active->id, 5), 0);
	end_resolve(active, RXE_IP, end_port(listener));
	KUNIT_EXPECT_EQ(test, active->id->route.path_rec->packet_life_time, 11);
	KUNIT_EXPECT_EQ(test, be32_to_cpu(active->id->route.path_rec->flow_label),
			(end_port(active) * 31 + end_port(listener)) & 0xfffff);

	KUNIT_ASSERT_EQ(test, rdma_connect_ece(active->id, &param, &offered), 0);
	seen = EXPECT(listener, CONNECT_REQUEST, 0);
	passive = seen->child;
	KUNIT_EXPECT_MEMEQ(test, &seen->event.ece, &offered, sizeof(offered));
	KUNIT_EXPECT_EQ(test, passive->id->route.path_rec->traffic_class, 0x68);
	KUNIT_EXPECT_EQ(test, attributes_for(passive, IB_QPS_RTR).dest_qp_num, param.qp_num);

	param.qp_num = unused_qp_num();
	rdma_lock_handler(passive->id);
	KUNIT_EXPECT_EQ(test, rdma_accept_ece(passive->id, &param, &agreed), 0);
	rdma_unlock_handler(passive->id);
	seen = EXPECT(active, CONNECT_RESPONSE, 0);
	KUNIT_EXPECT_MEMEQ(test, &seen->event.ece, &agreed, sizeof(agreed));
	KUNIT_EXPECT_EQ(test, attributes_for(active, IB_QPS_RTR).min_rnr_timer, 5);
	KUNIT_EXPECT_EQ(test, attributes_for(active, IB_QPS_RTS).timeout, 12);
	KUNIT_EXPECT_EQ(test, attributes_for(active, IB_QPS_RTS).sq_psn,
			attributes_for(passive, IB_QPS_RTR).rq_psn);

	/* No RTU has been sent, so only the notice can establish it. */
	KUNIT_EXPECT_EQ(test, rdma_notify(passive->id, IB_EVENT_COMM_EST), 0);
	EXPECT(passive, ESTABLISHED, 0);
	KUNIT_EXPECT_EQ(test, rdma_notify(passive->id, IB_EVENT_COMM_EST), -EISCONN);
}

static void a_failed_connect_can_be_repeated(struct kunit *test)
{
	static const u8 data[57];
	struct pair pair = { end_listen(end_new(test), RXE_IP, 0), end_new(test) };
	struct rdma_conn_param param = { .private_data = data, .private_data_len = sizeof(data) };

	end_add_qp(end_resolve(pair.active, RXE_IP, end_port(pair.listener)));
	KUNIT_EXPECT_EQ(test, rdma_connect(pair.active->id, &param), -EINVAL);
	param.private_data_len--;
	KUNIT_ASSERT_EQ(test, rdma_connect(pair.active->id, &param), 0);
	pair.passive = EXPECT(pair.listener, CONNECT_REQUEST, 0)->child;
	pair_accept(&pair);
}

static void a_qp_that_cannot_be_readied_rejects(struct kunit *test)
{
	struct rdma_conn_param greedy = { .initiator_depth = 255 };
	struct pair pair = pair_request(test, RXE_IP);
	struct ib_qp_attr broken = { .qp_state = IB_QPS_ERR };

	end_add_qp(pair.passive);
	KUNIT_EXPECT_EQ(test, end_accept(pair.passive, &greedy), -EINVAL);
	EXPECT_CAUSE(pair.passive, QP_SETUP_FAILED);
	EXPECT(pair.active, REJECTED, IB_CM_REJ_CONSUMER_DEFINED);

	pair = pair_request(test, RXE_IP);
	KUNIT_ASSERT_EQ(test, ib_modify_qp(pair.active->qp, &broken, IB_QP_STATE), 0);
	greedy = (struct rdma_conn_param){ .qp_num = unused_qp_num() };
	KUNIT_ASSERT_EQ(test, end_accept(pair.passive, &greedy), 0);
	EXPECT(pair.active, CONNECT_ERROR, -EINVAL);
	EXPECT(pair.passive, REJECTED, IB_CM_REJ_CONSUMER_DEFINED);
}

static void a_listener_takes_only_its_qp_type(struct kunit *test)
{
	struct end *listener = end_new_in(test, &init_net, RDMA_PS_TCP, IB_QPT_UC);

	end_listen(listener, RXE_IP, 0);
	EXPECT(end_connect(end_new(test), RXE_IP, end_port(listener)), REJECTED,
	       IB_CM_REJ_CONSUMER_DEFINED);
	end_expect_nothing(listener);
	KUNIT_EXPECT_EQ(test, rdma_set_ack_timeout(listener->id, 1), -EINVAL);
}

static void a_consumer_may_supply_the_path(struct kunit *test)
{
	struct pair pair = { end_listen(end_new(test), RXE_IP, 0), end_new(test) };
	struct sockaddr *server = address(test, RXE_IP, end_port(pair.listener));
	struct sa_path_rec path = *end_resolve_to(end_new(test), server)->id->route.path_rec;

	path.sl = 3;
	sa_path_set_dmac_zero(&path);
	KUNIT_EXPECT_EQ(test, rdma_set_ib_path(pair.active->id, &path), -EINVAL);
	KUNIT_ASSERT_EQ(test, rdma_resolve_addr(pair.active->id, NULL, server, PATIENCE_MS), 0);
	EXPECT(pair.active, ADDR_RESOLVED, 0);
	KUNIT_ASSERT_EQ(test, rdma_set_ib_path(pair.active->id, &path), 0);
	end_add_qp(pair.active);
	KUNIT_ASSERT_EQ(test, rdma_connect(pair.active->id, NULL), 0);
	pair.passive = EXPECT(pair.listener, CONNECT_REQUEST, 0)->child;
	KUNIT_EXPECT_EQ(test, pair.passive->id->route.path_rec->sl, 3);
	pair_accept(&pair);
}

static struct kunit_case connect_cases[] = {
	FABRIC_CASE(a_connection_carries_data_and_closes),
	FABRIC_CASE(terms_and_private_data_cross),
	FABRIC_CASE(a_reject_carries_its_data),
	FABRIC_CASE(nobody_listens),
	FABRIC_CASE(destroying_a_request_rejects_it),
	FABRIC_CASE(a_child_outlives_its_listener),
	FABRIC_CASE(a_handler_refuses_a_request),
	FABRIC_CASE(a_handler_ends_its_connection),
	FABRIC_CASE(a_handler_may_destroy_another_id),
	KUNIT_CASE(a_handler_ends_an_id_that_is_resolving),
	KUNIT_CASE(a_full_backlog_makes_the_peer_retry),
	KUNIT_CASE(a_locked_handler_holds_up_no_other_connection),
	KUNIT_CASE(only_user_ids_are_answered_inside_the_call),
	KUNIT_CASE(handlers_may_drive_the_whole_connection),
	KUNIT_CASE(ece_and_options_reach_a_consumers_own_qp),
	KUNIT_CASE(a_failed_connect_can_be_repeated),
	KUNIT_CASE(a_qp_that_cannot_be_readied_rejects),
	KUNIT_CASE(a_listener_takes_only_its_qp_type),
	KUNIT_CASE(a_consumer_may_supply_the_path),
	{}
};

static struct kunit_suite connect_suite = {
	.name		= "cma_connect",
	.suite_init	= siw_fabric_add,
	.suite_exit	= siw_fabric_remove,
	.test_cases	= connect_cases,
};

kunit_test_suite(connect_suite);
