// SPDX-License-Identifier: GPL-2.0-only
/* Memory regions and the four transfers. */
#include <linux/vmalloc.h>

#include "rig.h"

#define REMOTE_READ	DAT_MEM_PRIV_REMOTE_READ_FLAG
#define REMOTE_WRITE	DAT_MEM_PRIV_REMOTE_WRITE_FLAG

KUNIT_DEFINE_ACTION_WRAPPER(vfree_action, vfree, const void *);

/* Open @local to the active side. */
static struct dat_rmr *offer(struct rig *rig, struct dat_lmr_triplet local,
			     unsigned int privileges, struct dat_rmr_triplet *remote)
{
	struct kunit *test = rig->test;
	struct dat_rmr *rmr = MADE(dat_rmr_create(rig->pz));
	struct dat_event event;

	OK(dat_rmr_bind(rmr, &local, privileges, rig->passive.ep, 77, 0, remote));
	event = GETS_EVENT(rig->passive.evd, RMR_BIND_COMPLETION_EVENT);
	KUNIT_ASSERT_EQ(test, event.dto.status, DAT_DTO_SUCCESS);
	KUNIT_EXPECT_EQ(test, event.dto.cookie, 77);
	return rmr;
}

static void privileges_map_to_access_flags(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, kdapl_access_flags(DAT_MEM_PRIV_LOCAL_READ_FLAG), 0);
	KUNIT_EXPECT_EQ(test, kdapl_access_flags(DAT_MEM_PRIV_LOCAL_WRITE_FLAG),
			IB_ACCESS_LOCAL_WRITE);
	KUNIT_EXPECT_EQ(test, kdapl_access_flags(REMOTE_READ), IB_ACCESS_REMOTE_READ);
	KUNIT_EXPECT_EQ(test, kdapl_access_flags(REMOTE_WRITE),
			IB_ACCESS_REMOTE_WRITE | IB_ACCESS_LOCAL_WRITE);
}

static void regions_are_enforced(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct side *side = &rig->active;
	struct dat_lmr_triplet part = rig_part(side, 0, 16);
	struct dat_rmr *rmr = MADE(dat_rmr_create(rig->pz));
	struct dat_rmr_triplet remote = { .length = 8 };
	u8 on_stack[8];

	NOT_MADE(dat_lmr_kcreate(rig->pz, on_stack, 8, DAT_MEM_PRIV_ALL_FLAG), EINVAL);
	NOT_MADE(dat_lmr_kcreate(rig->pz, NULL, 8, DAT_MEM_PRIV_ALL_FLAG), EINVAL);
	NOT_MADE(dat_lmr_kcreate(rig->pz, side->buffer, 0, DAT_MEM_PRIV_ALL_FLAG), EINVAL);
	NOT_MADE(dat_lmr_kcreate(rig->pz, side->buffer, SIZE_MAX, DAT_MEM_PRIV_ALL_FLAG), EINVAL);
	NOT_MADE(dat_lmr_kcreate(rig->pz, side->buffer, 8, BIT(7)), EINVAL);
	FAILS(rig_send(side, 0), EBADFD);
	rig_connect(rig);

	FAILS(dat_ep_post_send(side->ep, &part, 1, 0, BIT(7)), EINVAL);
	FAILS(dat_ep_post_send(side->ep, NULL, 1, 0, 0), EINVAL);
	FAILS(dat_ep_post_send(side->ep, &part, rig->attr.max_iov + 1, 0, 0), ERANGE);
	FAILS(dat_ep_post_rdma_write(side->ep, &part, &remote, 0, 0), ERANGE);
	part = rig_part(side, RIG_BUFFER - 8, 9);
	FAILS(dat_ep_post_send(side->ep, &part, 1, 0, 0), ERANGE);
	part = rig_part(side, -1, 2);
	FAILS(dat_ep_post_send(side->ep, &part, 1, 0, 0), ERANGE);

	part = rig_part(side, 0, 8);
	part.lmr = dat_lmr_kcreate(dat_pz_create(rig->ia), side->buffer, 8, DAT_MEM_PRIV_ALL_FLAG);
	FAILS(dat_ep_post_send(side->ep, &part, 1, 0, 0), EXDEV);
	part.lmr = dat_lmr_kcreate(rig->pz, side->buffer, 8, DAT_MEM_PRIV_LOCAL_READ_FLAG);
	FAILS(dat_ep_post_recv(side->ep, &part, 1, 0), EACCES);
	FAILS(dat_ep_post_rdma_read(side->ep, &part, &remote, 0, 0), EACCES);
	FAILS(dat_rmr_bind(rmr, &part, REMOTE_READ, side->ep, 0, 0, &remote), EACCES);
	part.lmr = dat_lmr_kcreate(rig->pz, side->buffer, 8, DAT_MEM_PRIV_LOCAL_WRITE_FLAG);
	FAILS(dat_ep_post_send(side->ep, &part, 1, 0, 0), EACCES);
	FAILS(dat_rmr_sync_rdma_read(rmr), EBADFD);

	/* No refusal has left anything behind. */
	OK(dat_lmr_free(side->lmr));
	OK(dat_rmr_free(rmr));
	KUNIT_EXPECT_EQ(test, atomic_read(&side->ep->requests), 0);
	IN_STATE(side->ep, CONNECTED);
	IS_EMPTY(side->evd);
}

static void messages_gather_and_scatter(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct side *from = &rig->active, *to = &rig->passive;
	const struct dat_lmr_triplet out[] = {
		rig_part(from, 9000, 3), rig_part(from, 50, 0), rig_part(from, 1, 20000) };
	const struct dat_lmr_triplet in[] = { rig_part(to, 60000, 10), rig_part(to, 0, 30000) };
	struct dat_event event;

	get_random_bytes(from->buffer, 30000);
	OK(dat_ep_post_recv(to->ep, in, ARRAY_SIZE(in), 1));
	OK(rig_recv(to, 2));
	rig_connect(rig);
	OK(dat_ep_post_send(from->ep, out, ARRAY_SIZE(out), 3, DAT_COMPLETION_SUPPRESS_FLAG));
	OK(dat_ep_post_send(from->ep, NULL, 0, 4, DAT_COMPLETION_SOLICITED_WAIT_FLAG));

	event = COMPLETES(to->evd, 1, SUCCESS);
	KUNIT_EXPECT_EQ(test, event.dto.length, 20003);
	KUNIT_EXPECT_EQ(test, event.dto.operation, DAT_DTO_RECEIVE);
	KUNIT_EXPECT_MEMEQ(test, to->buffer + 60000, from->buffer + 9000, 3);
	KUNIT_EXPECT_MEMEQ(test, to->buffer + 60003, from->buffer + 1, 7);
	KUNIT_EXPECT_EQ(test, memcmp(to->buffer, from->buffer + 8, 19993), 0);
	KUNIT_EXPECT_EQ(test, COMPLETES(to->evd, 2, SUCCESS).dto.length, 0);
	COMPLETES(from->evd, 4, SUCCESS);
}

static void write_and_read_back(struct rig *rig, struct dat_lmr_triplet source,
				struct dat_lmr_triplet window, struct dat_lmr_triplet sink)
{
	struct kunit *test = rig->test;
	struct dat_rmr_triplet remote;
	struct dat_rmr *rmr = offer(rig, window, REMOTE_READ | REMOTE_WRITE, &remote);

	KUNIT_EXPECT_LT(test, remote.address, PAGE_SIZE);
	get_random_bytes(source.address, source.length);
	OK(dat_ep_post_rdma_write(rig->active.ep, &source, &remote, 1, 0));
	OK(dat_ep_post_rdma_read(rig->active.ep, &sink, &remote, 2,
				 DAT_COMPLETION_BARRIER_FENCE_FLAG));
	COMPLETES(rig->active.evd, 1, SUCCESS);
	KUNIT_EXPECT_EQ(test, COMPLETES(rig->active.evd, 2, SUCCESS).dto.length, sink.length);
	OK(dat_rmr_sync_rdma_write(rmr));
	KUNIT_EXPECT_EQ(test, memcmp(window.address, source.address, source.length), 0);
	KUNIT_EXPECT_EQ(test, memcmp(sink.address, source.address, source.length), 0);
	OK(dat_rmr_sync_rdma_read(rmr));

	FAILS(dat_lmr_free(window.lmr), EBUSY);
	FAILS(dat_rmr_bind(rmr, &window, REMOTE_READ, rig->passive.ep, 0, 0, &remote), EBUSY);
	OK(dat_rmr_free(rmr));
}

static void rdma_at_odd_offsets(struct kunit *test)
{
	struct rig *rig = test->priv;

	rig_connect(rig);
	/* More rounds than there are registrations for reads, so each is used again. */
	for (int i = 0; i < 2 * RIG_READS; i++)
		write_and_read_back(rig, rig_part(&rig->active, 3 + i, 10001),
				    rig_part(&rig->passive, 4090 + i, 10001),
				    rig_part(&rig->active, 50001, 10001));
}

static void rdma_of_the_largest_scattered_memory(struct kunit *test)
{
	struct rig *rig = test->priv;
	u32 size = min(rig->attr.max_rdma_size, rig->attr.max_rmr_size);
	struct dat_lmr_triplet parts[3];
	struct dat_rmr_triplet anywhere = { .length = U32_MAX };
	u8 *memory = MADE(vzalloc(3 * size));

	OK(kunit_add_action_or_reset(test, vfree_action, memory));
	parts[0].lmr = MADE(dat_lmr_kcreate(rig->pz, memory, 3 * size, DAT_MEM_PRIV_ALL_FLAG));
	for (int i = 0; i < 3; i++)
		parts[i] = (struct dat_lmr_triplet){ parts[0].lmr, memory + i * size, size };
	rig_connect(rig);
	write_and_read_back(rig, parts[0], parts[1], parts[2]);

	parts[0].length = rig->attr.max_rdma_size + 1;
	FAILS(dat_ep_post_rdma_write(rig->active.ep, parts, &anywhere, 0, 0), ERANGE);
	parts[0].length = rig->attr.max_rmr_size + 1;
	FAILS(dat_rmr_bind(dat_rmr_create(rig->pz), parts, REMOTE_READ, rig->active.ep, 0, 0,
			   &anywhere), ERANGE);
}

static void queues_are_bounded(struct kunit *test)
{
	struct rig *rig = test->priv;

	for (int i = 0; i < RIG_DTOS; i++)
		OK(rig_recv(&rig->passive, i));
	FAILS(rig_recv(&rig->passive, 0), ENOBUFS);
	rig_connect(rig);
	for (int i = 0; i < RIG_DTOS; i++)
		OK(rig_send(&rig->active, i));
	FAILS(rig_send(&rig->active, 0), ENOBUFS);

	COMPLETES(rig->passive.evd, 0, SUCCESS);
	OK(rig_recv(&rig->passive, 0));
	COMPLETES(rig->active.evd, 0, SUCCESS);
	OK(rig_send(&rig->active, 0));
}

static void reads_need_a_depth(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct dat_ep_param param = rig_ep_param(rig, rig->active.evd);
	struct dat_lmr_triplet sink = rig_part(&rig->active, 0, 8);

	param.max_rdma_read_out = 0;
	OK(dat_ep_modify(rig->active.ep, &param));
	rig_connect(rig);
	FAILS(dat_ep_post_rdma_read(rig->active.ep, &sink, &(struct dat_rmr_triplet){ 0, 8 }, 0, 0),
	      EOPNOTSUPP);
}

static void graceful_disconnect_finishes_its_sends(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct dat_lmr_triplet out = rig_part(&rig->active, 0, SZ_32K);
	struct dat_lmr_triplet in = rig_part(&rig->passive, 0, SZ_32K);

	for (int i = 0; i < RIG_DTOS; i++)
		OK(dat_ep_post_recv(rig->passive.ep, &in, 1, i));
	rig_connect(rig);
	for (int i = 0; i < RIG_DTOS; i++)
		OK(dat_ep_post_send(rig->active.ep, &out, 1, i, 0));
	OK(dat_ep_disconnect(rig->active.ep, DAT_CLOSE_GRACEFUL_FLAG));
	for (int i = 0; i < RIG_DTOS; i++) {
		COMPLETES(rig->active.evd, i, SUCCESS);
		COMPLETES(rig->passive.evd, i, SUCCESS);
	}
	GETS(rig->active.evd, DISCONNECTED);
	GETS(rig->passive.evd, DISCONNECTED);
}

static void await_both_ends(struct rig *rig)
{
	struct kunit *test = rig->test;

	EVENTUALLY(rig_state(rig->active.ep) == DAT_EP_STATE_DISCONNECTED);
	EVENTUALLY(rig_state(rig->passive.ep) == DAT_EP_STATE_DISCONNECTED);
}

static void oversized_message_breaks(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct dat_lmr_triplet out = rig_part(&rig->active, 0, 65);

	OK(rig_recv(&rig->passive, 1));
	rig_connect(rig);
	OK(dat_ep_post_send(rig->active.ep, &out, 1, 2, 0));
	KUNIT_EXPECT_NE(test, GETS_EVENT(rig->passive.evd, DTO_COMPLETION_EVENT).dto.status,
			DAT_DTO_SUCCESS);
	GETS(rig->passive.evd, BROKEN);
	await_both_ends(rig);
}

static void peer_is_kept_to_what_was_offered(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct dat_lmr_triplet out = rig_part(&rig->active, 0, 16);
	struct dat_rmr_triplet remote;
	struct dat_rmr *rmr;

	memset(out.address, 0xff, out.length);
	for (int trespass = 0; trespass < 4; trespass++) {
		rig_connect(rig);
		rmr = offer(rig, rig_part(&rig->passive, 100, 16),
			    trespass == 0 ? REMOTE_READ : REMOTE_WRITE, &remote);
		if (trespass == 1)
			remote.address++;
		if (trespass >= 2)
			OK(dat_rmr_unbind(rmr));
		/* The registration is used again, and the old key must not fit it. */
		if (trespass == 3) {
			struct dat_lmr_triplet again = rig_part(&rig->passive, 100, 16);
			struct dat_rmr_triplet fresh;

			OK(dat_rmr_bind(rmr, &again, REMOTE_WRITE, rig->passive.ep, 0, 0, &fresh));
			GETS_EVENT(rig->passive.evd, RMR_BIND_COMPLETION_EVENT);
			KUNIT_EXPECT_EQ(test, fresh.rmr_context >> 8, remote.rmr_context >> 8);
		}
		OK(dat_ep_post_rdma_write(rig->active.ep, &out, &remote, 0, 0));
		await_both_ends(rig);
		/* siw answers an unknown key by closing, and tells neither side why. */
		if (trespass < 2 || !rig_on_iwarp(rig))
			KUNIT_EXPECT_TRUE(test, rig->active.ep->trail.cause ||
					  rig->passive.ep->trail.cause);
		KUNIT_EXPECT_NULL(test, memchr_inv(rig->passive.buffer, 0, PAGE_SIZE));
		rig_reset(rig);
	}
}

static void unexplained_flush_breaks(struct kunit *test)
{
	struct ib_qp_attr error = { .qp_state = IB_QPS_ERR };
	struct rig *rig = test->priv;
	struct kdapl_link *link;

	OK(rig_recv(&rig->active, 1));
	rig_connect(rig);
	link = rig->active.ep->link;
	rig_withhold(link->id, RDMA_CM_EVENT_DISCONNECTED);
	kdapl_link_get(link);
	KUNIT_EXPECT_EQ(test, ib_modify_qp(link->qp, &error, IB_QP_STATE), 0);
	COMPLETES(rig->active.evd, 1, ERR_FLUSHED);
	flush_delayed_work(&link->stall);
	kdapl_link_put(link);
	GETS(rig->active.evd, BROKEN);
	await_both_ends(rig);
	rig_settle(rig);
}

/* Let the link's watch find that @age has passed since its last progress. */
static void age_requests(struct dat_ep *ep, unsigned long age)
{
	struct kdapl_link *link = ep->link;

	kdapl_link_get(link);
	scoped_guard(spinlock, &link->lock)
		link->progress = jiffies - age;
	flush_delayed_work(&link->watch);
	kdapl_link_put(link);
}

/* On iWARP a send without a receive breaks the connection, so one is only counted. */
static void post_stuck_send(struct rig *rig)
{
	struct kunit *test = rig->test;

	if (rig_on_iwarp(rig))
		rig->active.ep->link->requests++;
	else
		OK(rig_send(&rig->active, 1));
}

static void graceful_disconnect_gives_up_on_a_stuck_send(struct kunit *test)
{
	struct rig *rig = test->priv;

	rig_connect(rig);
	post_stuck_send(rig);
	OK(dat_ep_disconnect(rig->active.ep, DAT_CLOSE_GRACEFUL_FLAG));
	age_requests(rig->active.ep, KDAPL_PROGRESS_TIMEOUT / 2);
	IN_STATE(rig->active.ep, DISCONNECT_PENDING);

	age_requests(rig->active.ep, KDAPL_PROGRESS_TIMEOUT);
	if (!rig_on_iwarp(rig))
		COMPLETES(rig->active.evd, 1, ERR_FLUSHED);
	GETS(rig->active.evd, BROKEN);
	KUNIT_EXPECT_EQ(test, rig->active.ep->trail.cause, RDMA_REASON_DAT_NO_PROGRESS);
	await_both_ends(rig);
}

static void idle_connection_is_not_stuck(struct kunit *test)
{
	struct rig *rig = test->priv;

	OK(rig_recv(&rig->passive, 1));
	OK(rig_recv(&rig->active, 2));
	rig_connect(rig);
	OK(rig_send(&rig->active, 3));
	COMPLETES(rig->active.evd, 3, SUCCESS);
	KUNIT_EXPECT_TRUE(test, delayed_work_pending(&rig->active.ep->link->watch));
	age_requests(rig->active.ep, KDAPL_PROGRESS_TIMEOUT);
	IN_STATE(rig->active.ep, CONNECTED);
}

static struct kunit_case transfer_cases[] = {
	KUNIT_CASE(privileges_map_to_access_flags),
	KUNIT_CASE(regions_are_enforced),
	KUNIT_CASE(messages_gather_and_scatter),
	KUNIT_CASE(rdma_at_odd_offsets),
	KUNIT_CASE(rdma_of_the_largest_scattered_memory),
	KUNIT_CASE(queues_are_bounded),
	KUNIT_CASE(reads_need_a_depth),
	KUNIT_CASE(graceful_disconnect_finishes_its_sends),
	KUNIT_CASE(graceful_disconnect_gives_up_on_a_stuck_send),
	KUNIT_CASE(idle_connection_is_not_stuck),
	KUNIT_CASE(oversized_message_breaks),
	KUNIT_CASE(peer_is_kept_to_what_was_offered),
	KUNIT_CASE(unexplained_flush_breaks),
	{}
};

RIG_SUITE(kdapl_transfer, transfer_cases);
