/* SPDX-License-Identifier: GPL-2.0-only */
/* The loaded ib_cm between a recording consumer and a fake port, on fake clocks. */
#ifndef _CM_RIG_H
#define _CM_RIG_H

#include <kunit/test.h>
#include <linux/kfifo.h>
#include <rdma/ib_cm.h>
#include <rdma/ib_cm_ext.h>

#include "../fsm.h"
#include "../test_hooks.h"
#include "../timing.h"
#include "fake_port.h"

#define RIG_PATIENCE	(30 * HZ)
#define RIG_SERVICE	0x1234000000005678ULL
#define RIG_QUERY_SERVICE 0x02ffffffffffffffULL
#define RIG_QPN		0x000abc
#define RIG_PSN		0x111111
#define RIG_TRY_MS	4608	/* from the time-outs in rig_req_param() */
#define RIG_TIMEWAIT_MS	512

#define PEER_LID	0x20
#define PEER_GUID	0x0002c90300002222ULL
#define PEER_PSN	0x222222

struct rig_event {
	struct ib_cm_id *id;
	struct ib_cm_event event;
	struct sa_path_rec path;
	struct sa_path_rec alt_path;
	u8 data[8];
};

struct rig {
	struct kunit *test;
	struct fake_port *port;
	struct ib_device *device;
	struct ib_cm_id *listener;

	/* The connection under test.  The id is NULL once its consumer is done with it. */
	struct ib_cm_id *id;
	u32 local_id;
	u32 peer_id;
	u32 peer_qpn;
	u8 peer_retries;	/* in its REQ; 0 for stock's */
	struct sa_path_rec path;

	int verdict;		/* what the handler returns */
	void (*in_handler)(struct rig *rig, struct ib_cm_id *id);
	spinlock_t lock;	/* for those who add events */
	wait_queue_head_t wait;
	DECLARE_KFIFO(events, struct rig_event, 16);

	/* The latest of each that the test has taken. */
	struct rig_event event;
	struct fake_packet packet;
	struct cm_msg sent;
};

int rig_init(struct kunit *test);
void rig_exit(struct kunit *test);
int rig_handler(struct ib_cm_id *id, const struct ib_cm_event *event);
bool rig_nowait_handler(struct ib_cm_id *id, const struct ib_cm_event *event, int *result);

/* Start another connection; the last one's id is left to the caller. */
void rig_next_peer(struct rig *rig);
void rig_create_id(struct rig *rig);
void rig_destroy_id(struct rig *rig);
struct ib_cm_req_param rig_req_param(struct rig *rig);
void rig_send_req(struct rig *rig);

void rig_peer_msg(struct rig *rig, enum cm_kind kind, struct cm_msg *msg);
void rig_inject(struct rig *rig, const struct cm_msg *msg);
void rig_peer_sends(struct rig *rig, enum cm_kind kind);
void rig_make_query(struct cm_msg *msg);

enum cm_state rig_advance(struct rig *rig, u32 ms);
enum cm_kind rig_take_sent(struct rig *rig);
enum cm_event rig_take_event(struct rig *rig, bool wait);
void rig_drain(struct rig *rig);

/* Set up the connection under test, and forget what that sent and delivered. */
void rig_connect(struct rig *rig);
void rig_accept_request(struct rig *rig);

#define EXPECT_STATE(rig, state)	KUNIT_EXPECT_EQ((rig)->test, rig_advance(rig, 0), state)
#define ASSERT_SENT(rig, kind)		KUNIT_ASSERT_EQ((rig)->test, rig_take_sent(rig), kind)
#define ASSERT_EVENT(rig, what) \
	KUNIT_ASSERT_EQ((rig)->test, rig_take_event(rig, true), what)
#define EXPECT_NO_EVENT(rig) \
	KUNIT_EXPECT_EQ((rig)->test, rig_take_event(rig, false), CM_EV_NONE)

#define RIG_SUITE(suite, cases)				\
	static struct kunit_suite suite = {		\
		.name = #suite,				\
		.init = rig_init,			\
		.exit = rig_exit,			\
		.test_cases = cases,			\
	};						\
	kunit_test_suite(suite)

#endif /* _CM_RIG_H */
