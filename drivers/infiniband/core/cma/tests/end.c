// SPDX-License-Identifier: GPL-2.0-only
/* A consumer for tests, and the means to change the guest's network under it. */
#include "end.h"

#include <linux/inet.h>
#include <linux/proc_ns.h>
#include <linux/umh.h>

const struct fabric rxe_fabric = {
	.name		 = "rxe",
	.ip		 = RXE_IP,
	.consumer_reject = IB_CM_REJ_CONSUMER_DEFINED,
	.no_listener	 = IB_CM_REJ_INVALID_SERVICE_ID,
};

const struct fabric siw_fabric = {
	.name		 = "siw",
	.ip		 = SIW_IP,
	.iwarp		 = true,
	.consumer_reject = -ECONNREFUSED,
	.no_listener	 = -ECONNREFUSED,
};

const void *fabric_gen_params(const void *previous, char *description)
{
	const struct fabric *next = previous ? &siw_fabric : &rxe_fabric;

	strscpy(description, next->name, KUNIT_PARAM_DESC_SIZE);
	return previous == &siw_fabric ? NULL : next;
}

int shell(const char *fmt, ...)
{
	char *environment[2] = { "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin" };
	char *arguments[4] = { "/bin/sh", "-ec" };
	va_list args;
	struct va_format command = { .fmt = fmt, .va = &args };
	int status;

	va_start(args, fmt);
	arguments[2] = kasprintf(GFP_KERNEL, "exec 2>/dev/kmsg; %pV", &command);
	va_end(args);
	if (!arguments[2])
		return -ENOMEM;
	status = call_usermodehelper(arguments[0], arguments, environment, UMH_WAIT_PROC);
	kfree(arguments[2]);
	return status;
}

static void shell_action(void *command)
{
	shell("%s", (char *)command);
}

/* Runs after the ends that were made later have been destroyed. */
void shell_at_exit(struct kunit *test, const char *command)
{
	KUNIT_ASSERT_EQ(test, kunit_add_action(test, shell_action, (void *)command), 0);
}

int siw_fabric_add(struct kunit_suite *suite)
{
	return shell("ip link add ftest up type dummy; ip address add " SIW_IP "/24 dev ftest;"
		     "rdma link add siwtest type siw netdev ftest") ? -ENODEV : 0;
}

void siw_fabric_remove(struct kunit_suite *suite)
{
	shell("rdma link del siwtest; ip link del ftest");
}

/* A namespace called "test", which lasts until the test ends. */
struct net *namespace_add(struct kunit *test)
{
	struct file *file;
	struct net *net;

	SHELL(test, "ip netns add test");
	shell_at_exit(test, "[ ! -e /run/netns/test ] || ip netns del test");
	file = filp_open("/run/netns/test", O_RDONLY, 0);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, file);
	net = container_of(get_proc_ns(file_inode(file)), struct net, ns);
	__fput_sync(file);
	return net;
}

struct sockaddr *address(struct kunit *test, const char *ip, u16 port)
{
	struct sockaddr_storage *storage = kunit_kzalloc(test, sizeof(*storage), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, storage);
	KUNIT_ASSERT_EQ(test, inet_pton_with_scope(&init_net, AF_UNSPEC, ip, NULL, storage), 0);
	cma_addr_set_port((union cma_addr *)storage, port);
	return (struct sockaddr *)storage;
}

/* A QP number that is used twice makes the older connection stale. */
u32 unused_qp_num(void)
{
	static atomic_t last = ATOMIC_INIT(0x100000);

	return atomic_inc_return(&last);
}

void end_drop_qp(struct end *end)
{
	if (end->qp && end->id)
		rdma_destroy_qp(end->id);
	else if (end->qp)
		ib_destroy_qp(end->qp);
	if (end->cq)
		ib_destroy_cq(end->cq);
	if (end->pd)
		ib_dealloc_pd(end->pd);
	end->qp = NULL;
	end->cq = NULL;
	end->pd = NULL;
}

/* The id goes first, as with nvmet and isert, so that no handler can meet a dying QP. */
void end_destroy(struct end *end)
{
	/* A handler that is running uses the field until this returns. */
	if (end->id)
		rdma_destroy_id(end->id);
	end->id = NULL;
	end_drop_qp(end);
}

static void end_free(void *arg)
{
	struct end *end = arg;

	end_destroy(end);
	/* A handler that destroyed the id may still be inside its wake-up. */
	spin_lock_irq(&end->wait.lock);
	spin_unlock_irq(&end->wait.lock);
	kfree(end);
}

struct end *end_alloc(struct kunit *test)
{
	struct end *end = kzalloc(sizeof(*end), GFP_KERNEL | __GFP_NOFAIL);

	end->test = test;
	init_waitqueue_head(&end->wait);
	KUNIT_EXPECT_EQ(test, kunit_add_action(test, end_free, end), 0);
	return end;
}

static void end_record(struct end *end, const struct rdma_cm_event *event, struct end *child)
{
	struct seen *seen;

	guard(spinlock_irq)(&end->wait.lock);
	seen = &end->events[end->added++ % END_EVENTS];
	*seen = (struct seen){ .event = *event, .child = child, .task = current };
	if (event->param.conn.private_data_len)
		memcpy(seen->data, event->param.conn.private_data,
		       event->param.conn.private_data_len);
	wake_up_locked(&end->wait);
}

int end_handler(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	unsigned int fail_nth = xchg(&current->fail_nth, 0);
	struct end *told = id->context, *end = told;
	int ret = 0;

	if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST) {
		end = end_alloc(told->test);
		end->id = id;
		end->act = told->act;
		end->arg = told->arg;
		id->context = end;
	}
	if (end->act)
		ret = end->act(end, event);
	if (ret)
		end->id = NULL;
	end_record(told, event, end);
	current->fail_nth = fail_nth;
	return ret;
}

static struct end *end_with(struct end *end, struct rdma_cm_id *id)
{
	KUNIT_ASSERT_NOT_ERR_OR_NULL(end->test, id);
	end->id = id;
	return end;
}

struct end *end_new_in(struct kunit *test, struct net *net, enum rdma_ucm_port_space ps,
		       enum ib_qp_type qp_type)
{
	struct end *end = end_alloc(test);

	return end_with(end, rdma_create_id(net, end_handler, end, ps, qp_type));
}

struct end *end_new(struct kunit *test)
{
	return end_new_in(test, &init_net, RDMA_PS_TCP, IB_QPT_RC);
}

struct end *end_new_datagram(struct kunit *test)
{
	return end_new_in(test, &init_net, RDMA_PS_UDP, IB_QPT_UD);
}

/* So that events come both ways. */
static bool every_other_time(struct rdma_cm_id *id)
{
	static atomic_t calls;

	return atomic_inc_return(&calls) % 2;
}

struct end *end_new_user(struct kunit *test)
{
	struct end *end = end_alloc(test);

	end_with(end, rdma_create_user_id(end_handler, end, RDMA_PS_TCP, IB_QPT_RC));
	rdma_set_nowait(end->id, every_other_time);
	return end;
}

void end_add_qp(struct end *end)
{
	struct ib_cq_init_attr cq_attr = { .cqe = 8 };
	struct ib_qp_init_attr attr = {
		.qp_type	= end->id->qp_type,
		.sq_sig_type	= IB_SIGNAL_ALL_WR,
		.cap		= { .max_send_wr = 2, .max_recv_wr = 2,
				    .max_send_sge = 1, .max_recv_sge = 1 },
	};
	struct ib_pd *pd = ib_alloc_pd(end->id->device, 0);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(end->test, pd);
	end->pd = pd;
	attr.send_cq = ib_create_cq(end->id->device, NULL, NULL, NULL, &cq_attr);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(end->test, attr.send_cq);
	attr.recv_cq = attr.send_cq;
	end->cq = attr.send_cq;
	KUNIT_ASSERT_EQ(end->test, rdma_create_qp(end->id, pd, &attr), 0);
	end->qp = end->id->qp;
}

static bool end_has_event(struct end *end)
{
	guard(spinlock_irq)(&end->wait.lock);
	return end->added != end->taken;
}

struct seen *end_next(struct end *end)
{
	KUNIT_ASSERT_TRUE_MSG(end->test,
			      wait_event_timeout(end->wait, end_has_event(end), PATIENCE),
			      "no event came");
	return &end->events[end->taken++ % END_EVENTS];
}

struct seen *end_expect(struct end *end, enum rdma_cm_event_type type, int status)
{
	struct seen *seen = end_next(end);

	KUNIT_ASSERT_TRUE_MSG(end->test, seen->event.event == type && seen->event.status == status,
			      "wanted %s %d, got %s %d", rdma_event_msg(type), status,
			      rdma_event_msg(seen->event.event), seen->event.status);
	return seen;
}

void end_expect_nothing(struct end *end)
{
	KUNIT_EXPECT_FALSE_MSG(end->test, end_has_event(end), "got %s",
			       rdma_event_msg(end->events[end->taken % END_EVENTS].event.event));
}

u16 end_port(struct end *end)
{
	return cma_addr_port((union cma_addr *)&end->id->route.addr.src_addr);
}

int end_bind(struct end *end, const char *ip, u16 port)
{
	return rdma_bind_addr(end->id, address(end->test, ip, port));
}

struct end *end_listen(struct end *end, const char *ip, u16 port)
{
	KUNIT_ASSERT_EQ(end->test, end_bind(end, ip, port), 0);
	KUNIT_ASSERT_EQ(end->test, rdma_listen(end->id, 8), 0);
	return end;
}

struct end *end_resolve_to(struct end *end, struct sockaddr *dst)
{
	KUNIT_ASSERT_EQ(end->test, rdma_resolve_addr(end->id, NULL, dst, PATIENCE_MS), 0);
	EXPECT(end, ADDR_RESOLVED, 0);
	KUNIT_ASSERT_EQ(end->test, rdma_resolve_route(end->id, PATIENCE_MS), 0);
	EXPECT(end, ROUTE_RESOLVED, 0);
	return end;
}

struct end *end_resolve(struct end *end, const char *ip, u16 port)
{
	return end_resolve_to(end, address(end->test, ip, port));
}

int end_accept(struct end *end, struct rdma_conn_param *param)
{
	int ret;

	rdma_lock_handler(end->id);
	ret = rdma_accept(end->id, param);
	rdma_unlock_handler(end->id);
	return ret;
}

/* Resolve, make a QP and send the request. */
struct end *end_connect(struct end *end, const char *ip, u16 port)
{
	struct rdma_conn_param param = { .retry_count = 7, .rnr_retry_count = 7 };

	end_add_qp(end_resolve(end, ip, port));
	KUNIT_ASSERT_EQ(end->test, rdma_connect(end->id, &param), 0);
	return end;
}

struct pair pair_request(struct kunit *test, const char *ip)
{
	struct pair pair = { .listener = end_listen(end_new(test), ip, 0) };

	pair.active = end_connect(end_new(test), ip, end_port(pair.listener));
	pair.passive = EXPECT(pair.listener, CONNECT_REQUEST, 0)->child;
	return pair;
}

void pair_accept(struct pair *pair)
{
	struct rdma_conn_param param = { .rnr_retry_count = 7 };

	end_add_qp(pair->passive);
	KUNIT_ASSERT_EQ(pair->passive->test, end_accept(pair->passive, &param), 0);
	EXPECT(pair->active, ESTABLISHED, 0);
	EXPECT(pair->passive, ESTABLISHED, 0);
}

struct pair pair_connect(struct kunit *test, const char *ip)
{
	struct pair pair = pair_request(test, ip);

	pair_accept(&pair);
	return pair;
}

int act_refuse(struct end *end, struct rdma_cm_event *event)
{
	if (event->event != (uintptr_t)end->arg)
		return 0;
	end_drop_qp(end);
	return -ECANCELED;
}

/* Have the handler return non-zero for the event @type. */
void end_refuse(struct end *end, enum rdma_cm_event_type type)
{
	end->arg = (void *)(uintptr_t)type;
	end->act = act_refuse;
}

MODULE_DESCRIPTION("Tests of rdma_cm through its kernel API");
MODULE_LICENSE("GPL");
