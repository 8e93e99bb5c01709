// SPDX-License-Identifier: GPL-2.0-only
/* The side that connects. */
#include <linux/inet.h>

#include "rig.h"

static void private_data_travels_both_ways(struct kunit *test)
{
	struct rig *rig = test->priv;
	u8 *data = rig->active.buffer;
	struct dat_cr_param request;
	struct dat_event event;

	kunit_info(test, "running on %s\n", rig->device);
	get_random_bytes(data, 512);
	rig->to.private_data = data;
	rig->to.private_data_size = DAT_MAX_CONNECT_DATA;
	rig_listen(rig);
	OK(dat_ep_connect(rig->active.ep, &rig->to));

	event = GETS_EVENT(rig->requests, CONNECTION_REQUEST_EVENT);
	KUNIT_EXPECT_PTR_EQ(test, event.request.sp, rig->sp);
	KUNIT_EXPECT_PTR_EQ(test, event.context, (void *)rig);
	KUNIT_EXPECT_EQ(test, event.request.conn_qual, rig->to.conn_qual);
	OK(dat_cr_query(event.request.cr, &request));
	KUNIT_ASSERT_EQ(test, request.private_data_size, DAT_MAX_CONNECT_DATA);
	KUNIT_EXPECT_MEMEQ(test, request.private_data, data, DAT_MAX_CONNECT_DATA);
	KUNIT_EXPECT_NULL(test, request.local_ep);

	OK(dat_cr_accept(event.request.cr, rig->passive.ep, data + 256, DAT_MAX_ACCEPT_DATA));
	event = GETS(rig->active.evd, ESTABLISHED);
	KUNIT_EXPECT_PTR_EQ(test, event.connection.ep, rig->active.ep);
	KUNIT_ASSERT_EQ(test, event.connection.private_data_size, DAT_MAX_ACCEPT_DATA);
	KUNIT_EXPECT_MEMEQ(test, event.connection.private_data, data + 256, DAT_MAX_ACCEPT_DATA);
	IN_STATE(rig->active.ep, CONNECTED);

	/* The passive side's goes to its own dispatcher, and is bare. */
	event = GETS(rig->passive.evd, ESTABLISHED);
	KUNIT_EXPECT_NULL(test, event.connection.private_data);
	KUNIT_EXPECT_EQ(test, event.connection.private_data_size, 0);
	IS_EMPTY(rig->requests);
}

static void connect_needs_every_part(struct kunit *test)
{
	struct rig *rig = test->priv;
	const struct dat_ep_param whole = rig_ep_param(rig, rig->active.evd);
	struct dat_ep *ep = rig->active.ep;
	struct dat_ep_param param;

	FAILS(dat_ep_connect(NULL, &rig->to), EBADF);
	FAILS(dat_ep_connect(ERR_PTR(-ENOMEM), &rig->to), EBADF);
	for (int missing = 0; missing < 4; missing++) {
		param = whole;
		param.connect_evd = missing == 0 ? NULL : whole.connect_evd;
		param.pz = missing == 1 ? NULL : whole.pz;
		param.recv_evd = missing == 2 ? NULL : whole.recv_evd;
		param.request_evd = missing == 3 ? NULL : whole.request_evd;
		OK(dat_ep_modify(ep, &param));
		FAILS(dat_ep_connect(ep, &rig->to), missing ? EBADFD : EBADF);
	}

	param = whole;
	param.connect_evd = rig->requests;
	FAILS(dat_ep_modify(ep, &param), EBADF);
	param = whole;
	param.max_recv_dtos = rig->attr.max_dtos + 1;
	FAILS(dat_ep_modify(ep, &param), EINVAL);
	IN_STATE(ep, UNCONNECTED);
}

static void connect_checks_its_arguments(struct kunit *test)
{
	const struct sockaddr unix_address = { .sa_family = AF_UNIX };
	struct rig *rig = test->priv;
	struct dat_connect_param bad[8];

	for (int i = 0; i < ARRAY_SIZE(bad); i++)
		bad[i] = rig->to;
	bad[0].qos = 1;
	bad[1].flags = 1;
	bad[2].private_data = rig->active.buffer;
	bad[2].private_data_size = DAT_MAX_CONNECT_DATA + 1;
	bad[3].private_data_size = 1;
	bad[4].timeout_ms = 0;
	bad[5].conn_qual = 0;
	bad[6].address = NULL;
	bad[7].address = &unix_address;
	for (int i = 0; i < ARRAY_SIZE(bad); i++)
		FAILS(dat_ep_connect(rig->active.ep, &bad[i]),
		      i < 2 ? EOPNOTSUPP : i == 2 ? EMSGSIZE : EINVAL);
	FAILS(dat_ep_disconnect(rig->active.ep, 2), EINVAL);
	IN_STATE(rig->active.ep, UNCONNECTED);
	IS_EMPTY(rig->active.evd);
}

static void connect_only_when_unconnected(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct dat_cr *cr = rig_request(rig);
	struct dat_ep *ep = rig->active.ep;

	FAILS(dat_ep_connect(ep, &rig->to), EBADFD);
	FAILS(dat_ep_reset(ep), EBADFD);
	OK(dat_cr_accept(cr, rig->passive.ep, NULL, 0));
	GETS(rig->active.evd, ESTABLISHED);
	FAILS(dat_ep_connect(ep, &rig->to), EBADFD);
	FAILS(dat_ep_modify(ep, &(struct dat_ep_param){}), EBADFD);
	OK(dat_ep_disconnect(ep, DAT_CLOSE_ABRUPT_FLAG));
	FAILS(dat_ep_connect(ep, &rig->to), EBADFD);
}

static void queue_pair_is_made_late(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct dat_ep *ep = rig->active.ep;

	OK(rig_recv(&rig->active, 1));
	KUNIT_EXPECT_EQ(test, atomic_read(&rig->pz->pd->usecnt), 0);

	/* More than the device has. */
	ep->param.max_recv_dtos = rig->ia->device->ib->attrs.max_qp_wr + 1;
	FAILS(dat_ep_connect(ep, &rig->to), ENOMEM);
	IN_STATE(ep, UNCONNECTED);
	IS_EMPTY(rig->active.evd);

	ep->param.max_recv_dtos = RIG_DTOS;
	rig_connect(rig);
	KUNIT_EXPECT_GE(test, atomic_read(&rig->pz->pd->usecnt), 2);
}

static void peer_is_recorded_before_it_answers(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct dat_ep_status status;
	struct sockaddr_in *remote = (void *)&status.remote;

	rig->to.conn_qual = 32001ULL * 1000000000 + 17;
	rig_request(rig);
	OK(dat_ep_query(rig->active.ep, &status));
	KUNIT_EXPECT_EQ(test, status.state, DAT_EP_STATE_ACTIVE_CONNECTION_PENDING);
	KUNIT_EXPECT_EQ(test, status.remote_conn_qual, rig->to.conn_qual);
	KUNIT_EXPECT_TRUE(test, remote->sin_addr.s_addr == rig->address.sin_addr.s_addr);
	KUNIT_EXPECT_EQ(test, ntohs(remote->sin_port), 33534 + 17);

	/* The listener has the port that its qualifier stands for. */
	NOT_MADE(dat_psp_create(rig->ia, 33534 + 17, rig->requests, 0, NULL), EADDRINUSE);
}

static void no_route_is_unreachable(struct kunit *test)
{
	struct rig *rig = test->priv;

	rig->address.sin_addr.s_addr = in_aton("203.0.113.1");
	OK(rig_recv(&rig->active, 1));
	OK(dat_ep_connect(rig->active.ep, &rig->to));
	COMPLETES(rig->active.evd, 1, ERR_FLUSHED);
	GETS(rig->active.evd, UNREACHABLE);
	IN_STATE(rig->active.ep, DISCONNECTED);
	KUNIT_EXPECT_EQ(test, rig->active.ep->trail.cause, RDMA_REASON_DAT_UNREACHABLE);
}

static void no_listener_is_non_peer_rejected(struct kunit *test)
{
	struct rig *rig = test->priv;

	OK(dat_ep_connect(rig->active.ep, &rig->to));
	GETS(rig->active.evd, NON_PEER_REJECTED);
	IN_STATE(rig->active.ep, DISCONNECTED);
	KUNIT_EXPECT_EQ(test, rig->active.ep->trail.cause, RDMA_REASON_DAT_REFUSED);
}

static void other_failure_restores_the_endpoint(struct kunit *test)
{
	const struct sockaddr_in6 v6 = {
		.sin6_family = AF_INET6,
		.sin6_addr.s6_addr = { 0x20, 0x01, 0x0d, 0xb8, [15] = 1 },
	};
	struct rig *rig = test->priv;
	struct dat_connect_param to = rig->to;

	/* rdma_cm refuses a source and a destination of different families. */
	memcpy(&rig->ia->address, &rig->address, sizeof(rig->address));
	to.address = (const struct sockaddr *)&v6;
	OK(rig_recv(&rig->active, 1));
	FAILS(dat_ep_connect(rig->active.ep, &to), EINVAL);
	IN_STATE(rig->active.ep, UNCONNECTED);
	IS_EMPTY(rig->active.evd);

	OK(rig_recv(&rig->passive, 2));
	rig_connect(rig);
	OK(rig_send(&rig->active, 3));
	COMPLETES(rig->active.evd, 3, SUCCESS);
	OK(rig_send(&rig->passive, 4));
	COMPLETES(rig->active.evd, 1, SUCCESS);
}

static void consumer_reject_is_peer_rejected(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct dat_event event;

	OK(dat_cr_reject(rig_request(rig)));
	event = GETS(rig->active.evd, PEER_REJECTED);
	KUNIT_EXPECT_NULL(test, memchr_inv(event.connection.private_data, 0,
					   event.connection.private_data_size));
	IN_STATE(rig->active.ep, DISCONNECTED);
	/* The request is gone with its link. */
	rig_settle(rig);
}

static void reject_as(struct rig *rig, const void *data, u8 size)
{
	struct dat_cr *cr = rig_request(rig);
	struct kunit *test = rig->test;

	OK(rdma_reject(cr->link->id, data, size, 28));
}

static void reject_data_decides(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct dat_event event;

	reject_as(rig, NULL, 0);
	GETS(rig->active.evd, NON_PEER_REJECTED);
	rig_reset(rig);

	reject_as(rig, "\2\0\2\0uDAPL", 9);
	event = GETS(rig->active.evd, PEER_REJECTED);
	KUNIT_ASSERT_GE(test, event.connection.private_data_size, 5);
	KUNIT_EXPECT_MEMEQ(test, event.connection.private_data, "uDAPL", 5);
	rig_reset(rig);

	reject_as(rig, "no", 2);
	event = GETS(rig->active.evd, PEER_REJECTED);
	KUNIT_ASSERT_GE(test, event.connection.private_data_size, 2);
	KUNIT_EXPECT_MEMEQ(test, event.connection.private_data, "no", 2);
}

static void unanswered_connect_times_out(struct kunit *test)
{
	struct rig *rig = test->priv;
	unsigned long start = jiffies;

	rig_listen(rig);
	rig->to.timeout_ms = 200;
	OK(dat_ep_connect(rig->active.ep, &rig->to));
	GETS(rig->active.evd, TIMED_OUT);
	KUNIT_EXPECT_GE(test, jiffies - start, msecs_to_jiffies(200));
	IN_STATE(rig->active.ep, DISCONNECTED);
	KUNIT_EXPECT_EQ(test, rig->active.ep->trail.cause, RDMA_REASON_DAT_TIMED_OUT);
}

static void deadline_spares_a_connection(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct delayed_work *deadline;

	rig_connect(rig);
	deadline = &rig->active.ep->link->deadline;
	deadline->work.func(&deadline->work);
	IN_STATE(rig->active.ep, CONNECTED);
}

struct verdict {
	const char *name;
	enum rdma_cm_event_type type;
	int status;
	enum dat_event_number connecting;
};

#define VERDICT(type, status, event) \
	{ #type " " #status, RDMA_CM_EVENT_##type, status, DAT_CONNECTION_EVENT_##event }

static const struct verdict verdicts[] = {
	VERDICT(ADDR_ERROR, -ETIMEDOUT, UNREACHABLE),
	VERDICT(ROUTE_ERROR, -EINVAL, UNREACHABLE),
	VERDICT(UNREACHABLE, -ETIMEDOUT, TIMED_OUT),
	VERDICT(UNREACHABLE, -EIO, UNREACHABLE),
	VERDICT(REJECTED, -ECONNRESET, NON_PEER_REJECTED),
	VERDICT(CONNECT_ERROR, -EHOSTUNREACH, UNREACHABLE),
	VERDICT(CONNECT_ERROR, -EPROTO, BROKEN),
	VERDICT(ADDR_CHANGE, 0, BROKEN),
	VERDICT(DEVICE_REMOVAL, 0, BROKEN),
};

KUNIT_ARRAY_PARAM_DESC(verdict, verdicts, name);

static void failure_of_the_handshake(struct kunit *test)
{
	const struct verdict *verdict = test->param_value;
	struct rig *rig = test->priv;

	rig_request(rig);
	rig_inject(rig->active.ep, verdict->type, verdict->status);
	rig_expect(test, rig->active.evd, verdict->connecting, __LINE__);
	IN_STATE(rig->active.ep, DISCONNECTED);
}

static void local_failure_is_non_peer_rejected(struct kunit *test)
{
	struct rig *rig = test->priv;

	rig_request(rig);
	/* Out of turn, so that the queue pair cannot be made ready. */
	rig_inject(rig->active.ep, RDMA_CM_EVENT_ADDR_RESOLVED, 0);
	GETS(rig->active.evd, NON_PEER_REJECTED);
	KUNIT_EXPECT_EQ(test, rig->active.ep->trail.cause, RDMA_REASON_DAT_SETUP_FAILED);
}

static void failure_of_a_connection_is_broken(struct kunit *test)
{
	struct rig *rig = test->priv;

	rig_connect(rig);
	rig_inject(rig->active.ep, RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
	GETS(rig->active.evd, BROKEN);
	rig_reset(rig);

	rig_connect(rig);
	rig_inject(rig->active.ep, RDMA_CM_EVENT_DISCONNECTED, -ECONNRESET);
	GETS(rig->active.evd, BROKEN);
}

static void disconnect_of_a_dead_connection_is_broken(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct kdapl_link *link;

	/* The queue pair has failed, and the peer's disconnect overtakes that event. */
	rig_connect(rig);
	link = rig->active.ep->link;
	link->qp_event = IB_EVENT_QP_FATAL;
	set_bit(KDAPL_NOTE_QP_ERROR, &link->notes);
	OK(dat_ep_disconnect(rig->passive.ep, DAT_CLOSE_ABRUPT_FLAG));
	GETS(rig->active.evd, BROKEN);
	IN_STATE(rig->active.ep, DISCONNECTED);
}

static void both_disconnects_and_reuse(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct side *closer, *other;

	for (int i = 0; i < 4; i++) {
		closer = i & 1 ? &rig->passive : &rig->active;
		other = i & 1 ? &rig->active : &rig->passive;
		OK(rig_recv(other, i));
		rig_connect(rig);
		OK(dat_ep_disconnect(closer->ep, i & 2 ? DAT_CLOSE_GRACEFUL_FLAG :
							 DAT_CLOSE_ABRUPT_FLAG));
		if (!(i & 2))
			IN_STATE(closer->ep, DISCONNECTED);
		GETS(closer->evd, DISCONNECTED);
		COMPLETES(other->evd, i, ERR_FLUSHED);
		GETS(other->evd, DISCONNECTED);
		KUNIT_EXPECT_EQ(test, other->ep->trail.cause, RDMA_REASON_NONE);
		FAILS(rig_recv(other, i), EBADFD);
		OK(dat_ep_reset(closer->ep));
		OK(dat_ep_reset(other->ep));
	}
}

static void disconnect_without_a_connection_succeeds(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct dat_ep *ep = rig->active.ep;

	OK(dat_ep_disconnect(ep, DAT_CLOSE_ABRUPT_FLAG));
	OK(dat_ep_disconnect(ep, DAT_CLOSE_GRACEFUL_FLAG));
	OK(dat_ep_reset(ep));
	IN_STATE(ep, UNCONNECTED);

	rig_request(rig);
	OK(dat_ep_disconnect(ep, DAT_CLOSE_GRACEFUL_FLAG));
	GETS(rig->active.evd, DISCONNECTED);
	OK(dat_ep_disconnect(ep, DAT_CLOSE_ABRUPT_FLAG));
	IS_EMPTY(rig->active.evd);
}

/* Leave the active side closing, with the peer unaware of it. */
static void close_halfway(struct rig *rig)
{
	struct kunit *test = rig->test;

	rig_connect(rig);
	rig->active.ep->link->requests++;
	OK(dat_ep_disconnect(rig->active.ep, DAT_CLOSE_GRACEFUL_FLAG));
	IN_STATE(rig->active.ep, DISCONNECT_PENDING);
}

static void established_is_ignored_while_closing(struct kunit *test)
{
	struct rig *rig = test->priv;

	close_halfway(rig);
	rig_inject(rig->active.ep, RDMA_CM_EVENT_ESTABLISHED, 0);
	IN_STATE(rig->active.ep, DISCONNECT_PENDING);
	IS_EMPTY(rig->active.evd);
	FAILS(rig_send(&rig->active, 1), EBADFD);
	OK(dat_ep_disconnect(rig->active.ep, DAT_CLOSE_ABRUPT_FLAG));
	GETS(rig->active.evd, DISCONNECTED);
}

static void freed_while_closing(struct kunit *test)
{
	struct rig *rig = test->priv;

	close_halfway(rig);
	OK(dat_ep_free(rig->active.ep));
	GETS(rig->passive.evd, DISCONNECTED);
	rig_settle(rig);
	IS_EMPTY(rig->active.evd);
}

static struct kunit_case active_cases[] = {
	KUNIT_CASE(private_data_travels_both_ways),
	KUNIT_CASE(connect_needs_every_part),
	KUNIT_CASE(connect_checks_its_arguments),
	KUNIT_CASE(connect_only_when_unconnected),
	KUNIT_CASE(queue_pair_is_made_late),
	KUNIT_CASE(peer_is_recorded_before_it_answers),
	KUNIT_CASE(no_route_is_unreachable),
	KUNIT_CASE(no_listener_is_non_peer_rejected),
	KUNIT_CASE(other_failure_restores_the_endpoint),
	KUNIT_CASE(consumer_reject_is_peer_rejected),
	KUNIT_CASE(reject_data_decides),
	KUNIT_CASE(unanswered_connect_times_out),
	KUNIT_CASE(deadline_spares_a_connection),
	KUNIT_CASE_PARAM(failure_of_the_handshake, verdict_gen_params),
	KUNIT_CASE(local_failure_is_non_peer_rejected),
	KUNIT_CASE(failure_of_a_connection_is_broken),
	KUNIT_CASE(disconnect_of_a_dead_connection_is_broken),
	KUNIT_CASE(both_disconnects_and_reuse),
	KUNIT_CASE(disconnect_without_a_connection_succeeds),
	KUNIT_CASE(established_is_ignored_while_closing),
	KUNIT_CASE(freed_while_closing),
	{}
};

RIG_SUITE(kdapl_active, active_cases);
