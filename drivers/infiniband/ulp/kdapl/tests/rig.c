// SPDX-License-Identifier: GPL-2.0-only
/* The rig uses whichever device rdma_cm picks for the address, be it RoCE or iWARP. */
#include <linux/inet.h>
#include <linux/module.h>

#include "rig.h"

static char *address = "192.0.2.1";
module_param(address, charp, 0444);
MODULE_PARM_DESC(address, "An IPv4 address of this host, with an RDMA device");

static int rig_ignore(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	return 0;
}

static void rig_find_device(struct rig *rig)
{
	struct kunit *test = rig->test;
	struct rdma_cm_id *id;
	int err;

	rig->address.sin_family = AF_INET;
	rig->address.sin_addr.s_addr = in_aton(address);
	id = MADE(rdma_create_id(&init_net, rig_ignore, NULL, RDMA_PS_TCP, IB_QPT_RC));
	err = rdma_bind_addr(id, (struct sockaddr *)&rig->address);
	if (!err)
		strscpy(rig->device, id->device->name);
	rdma_destroy_id(id);
	OK(err);
}

struct dat_ep_param rig_ep_param(struct rig *rig, struct dat_evd *evd)
{
	return (struct dat_ep_param){
		.pz = rig->pz,
		.recv_evd = evd,
		.request_evd = evd,
		.connect_evd = evd,
		.context = rig,
		.max_recv_dtos = RIG_DTOS,
		.max_request_dtos = RIG_DTOS,
		.max_rdma_read_in = RIG_READS,
		.max_rdma_read_out = RIG_READS,
	};
}

static void rig_init_side(struct rig *rig, struct side *side)
{
	struct kunit *test = rig->test;
	struct dat_ep_param param;

	side->evd = MADE(dat_evd_kcreate(rig->ia, 64, RIG_ALL_EVENTS, NULL));
	param = rig_ep_param(rig, side->evd);
	side->ep = MADE(dat_ep_create(rig->ia, &param));
	side->buffer = MADE(kunit_kzalloc(test, RIG_BUFFER, GFP_KERNEL));
	side->lmr = MADE(dat_lmr_kcreate(rig->pz, side->buffer, RIG_BUFFER, DAT_MEM_PRIV_ALL_FLAG));
}

int rig_init(struct kunit *test)
{
	static unsigned int conn_qual = 20000;
	struct rig *rig = MADE(kunit_kzalloc(test, sizeof(*rig), GFP_KERNEL));

	test->priv = rig;
	rig->test = test;
	rig_find_device(rig);
	rig->ia = MADE(dat_ia_open(&init_net, rig->device, NULL));
	OK(dat_ia_query(rig->ia, &rig->attr));
	rig->pz = MADE(dat_pz_create(rig->ia));
	rig->requests = MADE(dat_evd_kcreate(rig->ia, 4, DAT_EVD_CR_FLAG, NULL));
	rig_init_side(rig, &rig->active);
	rig_init_side(rig, &rig->passive);
	rig->to = (struct dat_connect_param){
		.address = (struct sockaddr *)&rig->address,
		.conn_qual = ++conn_qual,
		.timeout_ms = DAT_TIMEOUT_INFINITE,
	};
	return 0;
}

void rig_exit(struct kunit *test)
{
	struct rig *rig = test->priv;

	if (rig && rig->ia)
		KUNIT_EXPECT_EQ(test, dat_ia_close(rig->ia, DAT_CLOSE_ABRUPT_FLAG), 0);
}

struct dat_event rig_expect(struct kunit *test, struct dat_evd *evd,
			    enum dat_event_number number, int line)
{
	struct dat_event event;

	KUNIT_ASSERT_EQ_MSG(test, dat_evd_wait(evd, RIG_PATIENCE_MS, &event), 0,
			    "line %d: no %s", line, dat_event_name(number));
	KUNIT_ASSERT_EQ_MSG(test, event.number, number, "line %d: %s, not %s", line,
			    dat_event_name(event.number), dat_event_name(number));
	KUNIT_EXPECT_PTR_EQ(test, event.evd, evd);
	return event;
}

struct dat_event rig_complete(struct kunit *test, struct dat_evd *evd, u64 cookie,
			      enum dat_dto_status status, int line)
{
	struct dat_event event = rig_expect(test, evd, DAT_DTO_COMPLETION_EVENT, line);

	KUNIT_EXPECT_EQ_MSG(test, event.dto.cookie, cookie, "line %d", line);
	KUNIT_EXPECT_EQ_MSG(test, event.dto.status, status, "line %d", line);
	return event;
}

enum dat_ep_state rig_state(struct dat_ep *ep)
{
	struct dat_ep_status status;

	dat_ep_query(ep, &status);
	return status.state;
}

struct dat_lmr_triplet rig_part(struct side *side, size_t offset, u32 length)
{
	return (struct dat_lmr_triplet){ side->lmr, side->buffer + offset, length };
}

int rig_recv(struct side *side, u64 cookie)
{
	struct dat_lmr_triplet part = rig_part(side, 0, 64);

	return dat_ep_post_recv(side->ep, &part, 1, cookie);
}

int rig_send(struct side *side, u64 cookie)
{
	struct dat_lmr_triplet part = rig_part(side, 64, 16);

	return dat_ep_post_send(side->ep, &part, 1, cookie, 0);
}

void rig_listen(struct rig *rig)
{
	struct kunit *test = rig->test;

	if (!rig->sp)
		rig->sp = MADE(dat_psp_create(rig->ia, rig->to.conn_qual, rig->requests,
					      DAT_PSP_CONSUMER_FLAG, rig));
}

/* Connect the active side as far as the request. */
struct dat_cr *rig_request(struct rig *rig)
{
	struct kunit *test = rig->test;

	rig_listen(rig);
	OK(dat_ep_connect(rig->active.ep, &rig->to));
	return GETS_EVENT(rig->requests, CONNECTION_REQUEST_EVENT).request.cr;
}

void rig_connect(struct rig *rig)
{
	struct kunit *test = rig->test;

	OK(dat_cr_accept(rig_request(rig), rig->passive.ep, NULL, 0));
	GETS(rig->active.evd, ESTABLISHED);
	GETS(rig->passive.evd, ESTABLISHED);
}

/* Bring both sides back to UNCONNECTED, with no event waiting. */
void rig_reset(struct rig *rig)
{
	struct side *sides[] = { &rig->active, &rig->passive };
	struct kunit *test = rig->test;
	struct dat_event event;

	for (int i = 0; i < ARRAY_SIZE(sides); i++) {
		OK(dat_ep_disconnect(sides[i]->ep, DAT_CLOSE_ABRUPT_FLAG));
		OK(dat_ep_reset(sides[i]->ep));
		while (!dat_evd_dequeue(sides[i]->evd, &event))
			;
	}
}

/* Wait until every link is gone, so that nothing more can come from one. */
void rig_settle(struct rig *rig)
{
	struct kunit *test = rig->test;

	/* The device's own hold, the zone's and the listener's. */
	EVENTUALLY(refcount_read(&rig->ia->device->holds) <= 2 + !!rig->sp);
	flush_work(&rig->ia->events.work);
}

/* Act as rdma_cm, for an event that the fabric cannot be made to give. */
void rig_inject(struct dat_ep *ep, enum rdma_cm_event_type type, int status)
{
	struct rdma_cm_event event = { .event = type, .status = status };
	struct rdma_cm_id *id = ep->link->id;

	/* Without the handler lock, which the reaper could free under our unlock. */
	id->event_handler(id, &event);
}

static rdma_cm_event_handler rig_handler;
static enum rdma_cm_event_type rig_withheld_type;
static DECLARE_COMPLETION(rig_withheld);

static int rig_filter(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	if (event->event != rig_withheld_type)
		return rig_handler(id, event);
	id->event_handler = rig_handler;
	complete(&rig_withheld);
	return 0;
}

/* Keep the next event of @type on @id from the provider. */
void rig_withhold(struct rdma_cm_id *id, enum rdma_cm_event_type type)
{
	rdma_lock_handler(id);
	reinit_completion(&rig_withheld);
	rig_withheld_type = type;
	rig_handler = id->event_handler;
	id->event_handler = rig_filter;
	rdma_unlock_handler(id);
}

void rig_await_withheld(struct kunit *test)
{
	KUNIT_ASSERT_NE(test, 0, wait_for_completion_timeout(&rig_withheld,
							     msecs_to_jiffies(RIG_PATIENCE_MS)));
}

/* The last suite removes the device. */
kunit_test_suites(&kdapl_table_suite, &kdapl_active_suite, &kdapl_passive_suite,
		  &kdapl_events_suite, &kdapl_transfer_suite, &kdapl_lifetime_suite,
		  &kdapl_no_memory_suite, &kdapl_removal_suite);

MODULE_IMPORT_NS(EXPORTED_FOR_KUNIT_TESTING);
MODULE_DESCRIPTION("KUnit tests of kdapl");
MODULE_LICENSE("GPL");
