/* SPDX-License-Identifier: GPL-2.0-only */
/* A consumer for tests: one end of a connection, which records its events. */
#ifndef _CMA_TESTS_END_H
#define _CMA_TESTS_END_H

#include <kunit/test.h>
#include <rdma/ib_cm.h>
#include <rdma/rdma_cm.h>
#include <rdma/rdma_cm_ext.h>

#include "../addr.h"

/* A deadline that only a fault reaches, however slow the machine. */
#define PATIENCE_MS	60000
#define PATIENCE	msecs_to_jiffies(PATIENCE_MS)

/* The guest has rxe on eth0.  The siw fabric is a dummy interface of our own. */
#define RXE_IP		"192.0.2.1"
#define RXE_IP6		"2001:db8::1"
#define SIW_IP		"203.0.113.1"

struct fabric {
	const char *name;
	const char *ip;
	bool iwarp;
	int consumer_reject;
	int no_listener;
};

extern const struct fabric rxe_fabric, siw_fabric;

const void *fabric_gen_params(const void *previous, char *description);
int siw_fabric_add(struct kunit_suite *suite);
void siw_fabric_remove(struct kunit_suite *suite);

#define FABRIC_CASE(name) KUNIT_CASE_PARAM(name, fabric_gen_params)

struct seen {
	struct rdma_cm_event event;
	u8 data[256];			/* a copy of the private data */
	struct end *child;		/* of a CONNECT_REQUEST */
	struct task_struct *task;	/* that ran the handler */
};

#define END_EVENTS 16

/**
 * struct end - an id, which lasts until the test ends
 * @test: the test
 * @id: NULL once it has been destroyed, by either means
 * @pd: of its QP
 * @cq: of its QP
 * @qp: its QP
 * @act: runs in the handler before the event is recorded, and gives its result.
 *	A child starts with its listener's.
 * @arg: for @act
 * @wait: its lock guards the events
 * @added: events recorded
 * @taken: events looked at
 * @events: a ring
 */
struct end {
	struct kunit *test;
	struct rdma_cm_id *id;
	struct ib_pd *pd;
	struct ib_cq *cq;
	struct ib_qp *qp;
	int (*act)(struct end *end, struct rdma_cm_event *event);
	void *arg;
	wait_queue_head_t wait;
	unsigned int added;
	unsigned int taken;
	struct seen events[END_EVENTS];
};

struct pair {
	struct end *listener;
	struct end *active;
	struct end *passive;
};

__printf(1, 2) int shell(const char *fmt, ...);
#define SHELL(test, ...) KUNIT_ASSERT_EQ(test, shell(__VA_ARGS__), 0)
void shell_at_exit(struct kunit *test, const char *command);
struct net *namespace_add(struct kunit *test);
struct sockaddr *address(struct kunit *test, const char *ip, u16 port);
u32 unused_qp_num(void);

int end_handler(struct rdma_cm_id *id, struct rdma_cm_event *event);
struct end *end_alloc(struct kunit *test);
struct end *end_new_in(struct kunit *test, struct net *net, enum rdma_ucm_port_space ps,
		       enum ib_qp_type qp_type);
struct end *end_new(struct kunit *test);
struct end *end_new_datagram(struct kunit *test);
struct end *end_new_user(struct kunit *test);
void end_destroy(struct end *end);
void end_drop_qp(struct end *end);
void end_add_qp(struct end *end);

struct seen *end_next(struct end *end);
struct seen *end_expect(struct end *end, enum rdma_cm_event_type type, int status);
void end_expect_nothing(struct end *end);
#define EXPECT(end, type, status) end_expect(end, RDMA_CM_EVENT_##type, status)
#define EXPECT_CAUSE(end, reason) \
	KUNIT_EXPECT_EQ((end)->test, rdma_get_cause((end)->id), RDMA_REASON_##reason)

u16 end_port(struct end *end);
int end_bind(struct end *end, const char *ip, u16 port);
struct end *end_listen(struct end *end, const char *ip, u16 port);
struct end *end_resolve_to(struct end *end, struct sockaddr *dst);
struct end *end_resolve(struct end *end, const char *ip, u16 port);
int end_accept(struct end *end, struct rdma_conn_param *param);
struct end *end_connect(struct end *end, const char *ip, u16 port);
struct pair pair_request(struct kunit *test, const char *ip);
void pair_accept(struct pair *pair);
struct pair pair_connect(struct kunit *test, const char *ip);

int act_refuse(struct end *end, struct rdma_cm_event *event);
void end_refuse(struct end *end, enum rdma_cm_event_type type);

#endif /* _CMA_TESTS_END_H */
