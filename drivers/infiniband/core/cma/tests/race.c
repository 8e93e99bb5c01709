// SPDX-License-Identifier: GPL-2.0-only
/* Destruction against events.  KASAN and lockdep are most of the oracle. */
#include "end.h"

#include <linux/delay.h>

static unsigned int rounds = 40;
module_param(rounds, uint, 0444);
MODULE_PARM_DESC(rounds, "Connections that each race starts");

/* A handler that stops in its first event until it is let go. */
struct gate {
	struct completion entered;
	struct completion open;
	struct completion destroyed;
	struct work_struct destroyer;
	struct end *victim;
};

static int act_wait_at_gate(struct end *end, struct rdma_cm_event *event)
{
	struct gate *gate = end->arg;

	complete(&gate->entered);
	wait_for_completion_timeout(&gate->open, PATIENCE);
	return 0;
}

static void gate_destroy_victim(struct work_struct *work)
{
	struct gate *gate = container_of(work, struct gate, destroyer);

	end_destroy(gate->victim);
	complete(&gate->destroyed);
}

static struct gate *gate_new(struct kunit *test)
{
	struct gate *gate = kunit_kzalloc(test, sizeof(*gate), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, gate);
	init_completion(&gate->entered);
	init_completion(&gate->open);
	init_completion(&gate->destroyed);
	INIT_WORK(&gate->destroyer, gate_destroy_victim);
	return gate;
}

static struct end *gate_guard(struct gate *gate, struct end *victim)
{
	gate->victim = victim;
	victim->arg = gate;
	victim->act = act_wait_at_gate;
	return victim;
}

/* Others connect while the handler is stuck, and destroy waits for it. */
static void expect_only_destroy_to_wait(struct kunit *test, struct gate *gate, const char *ip)
{
	KUNIT_ASSERT_TRUE(test, wait_for_completion_timeout(&gate->entered, PATIENCE));
	queue_work(system_unbound_wq, &gate->destroyer);
	pair_connect(test, ip);
	KUNIT_EXPECT_FALSE(test, completion_done(&gate->destroyed));
	complete_all(&gate->open);
	flush_work(&gate->destroyer);
}

static void a_stuck_address_handler_stops_nobody(struct kunit *test)
{
	struct gate *gate = gate_new(test);
	struct end *end = gate_guard(gate, end_new(test));

	KUNIT_ASSERT_EQ(test, rdma_resolve_addr(end->id, NULL, address(test, RXE_IP, 9), 1), 0);
	expect_only_destroy_to_wait(test, gate, RXE_IP);
}

static void a_stuck_connection_handler_stops_nobody(struct kunit *test)
{
	const struct fabric *fabric = test->param_value;
	struct gate *gate = gate_new(test);
	struct pair pair = pair_connect(test, fabric->ip);

	gate_guard(gate, pair.passive);
	KUNIT_ASSERT_EQ(test, rdma_disconnect(pair.active->id), 0);
	expect_only_destroy_to_wait(test, gate, fabric->ip);
}

/* With a sibling on the port, destroying a listener does not wait for ib_cm. */
static void a_shared_listener_waits_for_its_request(struct kunit *test)
{
	struct gate *gate = gate_new(test);
	struct end *sibling = end_listen(end_new(test), RXE_IP6, 7700);

	gate_guard(gate, end_listen(end_new(test), RXE_IP, 7700));
	end_connect(end_new(test), RXE_IP, 7700);
	expect_only_destroy_to_wait(test, gate, RXE_IP);
	end_connect(end_new(test), RXE_IP6, 7700);
	EXPECT(sibling, CONNECT_REQUEST, 0);
}

/* Ids that push on as far as they can, while the test destroys them at random. */
#define CROWD 64

struct crowd {
	spinlock_t lock;		/* guards children */
	struct rdma_cm_id *children[CROWD];
	unsigned int nr_children;
	atomic_t events;
	wait_queue_head_t stirred;
};

static bool crowd_admit(struct crowd *crowd, struct rdma_cm_id *child)
{
	guard(spinlock)(&crowd->lock);
	if (crowd->nr_children == CROWD || !get_random_u32_below(8))
		return false;
	crowd->children[crowd->nr_children++] = child;
	return true;
}

static bool crowd_destroy_child(struct crowd *crowd)
{
	struct rdma_cm_id *child = NULL;

	scoped_guard(spinlock, &crowd->lock)
		if (crowd->nr_children)
			child = crowd->children[--crowd->nr_children];
	if (child)
		rdma_destroy_id(child);
	return child;
}

static int crowd_handler(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct rdma_conn_param param = { .qp_num = unused_qp_num() };
	struct crowd *crowd = id->context;

	atomic_inc(&crowd->events);
	wake_up(&crowd->stirred);
	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		rdma_resolve_route(id, PATIENCE_MS);
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		rdma_connect_locked(id, &param);
		break;
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		if (!crowd_admit(crowd, id))
			return -ECANCELED;
		rdma_accept(id, &param);
		break;
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
		rdma_accept(id, NULL);
		break;
	default:
		rdma_disconnect(id);
	}
	return 0;
}

static struct rdma_cm_id *crowd_id(struct kunit *test, struct crowd *crowd)
{
	struct rdma_cm_id *id;

	if (get_random_u32_below(2))
		id = rdma_create_user_id(crowd_handler, crowd, RDMA_PS_TCP, IB_QPT_RC);
	else
		id = rdma_create_id(&init_net, crowd_handler, crowd, RDMA_PS_TCP, IB_QPT_RC);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, id);
	return id;
}

/* Let up to @most more events begin.  The connection may have ended sooner. */
static void crowd_let_run(struct crowd *crowd, int most)
{
	int target = atomic_read(&crowd->events) + get_random_u32_below(most + 1);

	wait_event_timeout(crowd->stirred, atomic_read(&crowd->events) >= target, HZ / 10);
}

/* Stock finds a shared listener without taking a reference to it. */
static void destroy_races_every_event(struct kunit *test)
{
	struct crowd *crowd = kunit_kzalloc(test, sizeof(*crowd), GFP_KERNEL);
	struct sockaddr *server = address(test, RXE_IP, 7701);
	struct rdma_cm_id *ids[3];

	KUNIT_ASSERT_NOT_NULL(test, crowd);
	spin_lock_init(&crowd->lock);
	init_waitqueue_head(&crowd->stirred);
	end_listen(end_new_user(test), RXE_IP6, 7701);

	for (unsigned int round = 0; round < rounds; round++) {
		for (int i = 0; i < ARRAY_SIZE(ids); i++)
			ids[i] = crowd_id(test, crowd);
		KUNIT_EXPECT_EQ(test, rdma_bind_addr(ids[0], server) ?: rdma_listen(ids[0], 4), 0);
		for (int i = 1; i < ARRAY_SIZE(ids); i++)
			KUNIT_EXPECT_EQ(test, rdma_resolve_addr(ids[i], NULL, server, 1000), 0);
		for (int i = 0; i < ARRAY_SIZE(ids); i++) {
			crowd_let_run(crowd, i ? 3 : 12);
			rdma_destroy_id(ids[(round + i) % ARRAY_SIZE(ids)]);
			crowd_destroy_child(crowd);
		}
		while (crowd_destroy_child(crowd))
			;
	}
	KUNIT_EXPECT_GT(test, atomic_read(&crowd->events), rounds);
	pair_connect(test, RXE_IP);
}

/* Whoever is destroyed at whatever point, the other end hears of it. */
static void destroy_races_an_accept(struct kunit *test)
{
	const struct fabric *fabric = test->param_value;
	struct rdma_conn_param param = {};

	for (unsigned int round = 0; round < rounds / 4; round++) {
		struct pair pair = pair_request(test, fabric->ip);
		struct end *victim = round % 2 ? pair.active : pair.passive;
		struct end *witness = round % 2 ? pair.passive : pair.active;
		enum rdma_cm_event_type type;

		end_add_qp(pair.passive);
		KUNIT_ASSERT_EQ(test, end_accept(pair.passive, &param), 0);
		fsleep(get_random_u32_below(4000));
		end_destroy(victim);
		type = end_next(witness)->event.event;
		if (type == RDMA_CM_EVENT_ESTABLISHED)
			type = end_next(witness)->event.event;
		KUNIT_EXPECT_TRUE_MSG(test, type == RDMA_CM_EVENT_DISCONNECTED ||
				      type == RDMA_CM_EVENT_REJECTED ||
				      type == RDMA_CM_EVENT_CONNECT_ERROR,
				      "%s", rdma_event_msg(type));
		end_destroy(witness);
		end_destroy(pair.listener);
	}
}

static struct kunit_case race_cases[] = {
	KUNIT_CASE(a_stuck_address_handler_stops_nobody),
	FABRIC_CASE(a_stuck_connection_handler_stops_nobody),
	KUNIT_CASE(a_shared_listener_waits_for_its_request),
	KUNIT_CASE(destroy_races_every_event),
	FABRIC_CASE(destroy_races_an_accept),
	{}
};

static struct kunit_suite race_suite = {
	.name		= "cma_race",
	.suite_init	= siw_fabric_add,
	.suite_exit	= siw_fabric_remove,
	.test_cases	= race_cases,
};

kunit_test_suite(race_suite);
