// SPDX-License-Identifier: GPL-2.0-only
/* What only InfiniBand has: path queries, LIDs, AF_IB and granted multicast. */
#include "end.h"
#include "fake_hca.h"

#include <linux/delay.h>
#include <rdma/rdma_cm_ib.h>

#define IPOIB_IP	"198.51.100.7"
#define IPOIB_QKEY	0x0b1b

static struct fake_hca *hca;

static struct sockaddr *gid_address(struct kunit *test, const union ib_gid *gid, u64 service)
{
	struct sockaddr_ib *sib = kunit_kzalloc(test, sizeof(*sib), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, sib);
	sib->sib_family = AF_IB;
	sib->sib_pkey = htons(FAKE_PKEY);
	sib->sib_sid = cpu_to_be64(service);
	sib->sib_sid_mask = cpu_to_be64(service & U16_MAX ? U64_MAX : RDMA_IB_IP_PS_MASK);
	if (gid)
		memcpy(&sib->sib_addr, gid, sizeof(*gid));
	return (struct sockaddr *)sib;
}

/* Returns the request, once both ends are established. */
static struct seen *connect_over_lids(struct kunit *test, struct end *listener, struct end *active)
{
	struct rdma_conn_param param = {
		.qp_num = unused_qp_num(), .private_data = "hello", .private_data_len = 6,
	};
	struct ib_qp_attr attr = { .qp_state = IB_QPS_RTR };
	struct seen *seen;
	int mask;

	KUNIT_ASSERT_EQ(test, rdma_connect(active->id, &param), 0);
	seen = EXPECT(listener, CONNECT_REQUEST, 0);
	KUNIT_EXPECT_STREQ(test, (char *)seen->data, "hello");
	KUNIT_EXPECT_PTR_EQ(test, seen->child->id->device, &hca->ib);
	KUNIT_ASSERT_EQ(test, rdma_init_qp_attr(seen->child->id, &attr, &mask), 0);
	KUNIT_EXPECT_EQ(test, rdma_ah_get_dlid(&attr.ah_attr), FAKE_LID);
	KUNIT_EXPECT_EQ(test, rdma_ah_get_sl(&attr.ah_attr), FAKE_SL);
	KUNIT_EXPECT_EQ(test, attr.path_mtu, IB_MTU_2048);

	param.qp_num = unused_qp_num();
	KUNIT_ASSERT_EQ(test, end_accept(seen->child, &param), 0);
	EXPECT(active, CONNECT_RESPONSE, 0);
	KUNIT_ASSERT_EQ(test, end_accept(active, NULL), 0);
	EXPECT(seen->child, ESTABLISHED, 0);
	return seen;
}

static void ip_addresses_resolve_through_the_sa(struct kunit *test)
{
	struct end *listener = end_listen(end_new(test), "0.0.0.0", 7600), *active = end_new(test);
	struct seen *request;
	union ib_gid gid;

	rdma_set_service_type(active->id, 9);
	end_resolve(active, IPOIB_IP, 7600);
	KUNIT_EXPECT_EQ(test, be64_to_cpu(hca->asked.service_id), RDMA_IB_IP_PS_TCP + 7600);
	KUNIT_EXPECT_EQ(test, be16_to_cpu(hca->asked.qos_class), 9);
	KUNIT_EXPECT_EQ(test, be16_to_cpu(hca->asked.pkey), FAKE_PKEY);
	KUNIT_EXPECT_MEMEQ(test, &hca->asked.dgid, &fake_gid, sizeof(gid));

	request = connect_over_lids(test, listener, active);
	KUNIT_EXPECT_EQ(test, request->event.param.conn.private_data_len, 56);
	rdma_read_gids(request->child->id, NULL, &gid);
	KUNIT_EXPECT_MEMEQ(test, &gid, &fake_gid, sizeof(gid));
	end_destroy(active);
	EXPECT(request->child, DISCONNECTED, 0);
}

static void af_ib_needs_no_ip(struct kunit *test)
{
	const union ib_gid *bound[] = { &fake_gid, NULL };

	for (int i = 0; i < ARRAY_SIZE(bound); i++) {
		struct end *listener = end_new_in(test, &init_net, RDMA_PS_IB, IB_QPT_RC);
		struct end *active = end_new_in(test, &init_net, RDMA_PS_IB, IB_QPT_RC);
		struct sockaddr *any_port = gid_address(test, bound[i], RDMA_IB_IP_PS_IB);
		struct sockaddr_ib *child;
		struct seen *request;
		u64 service;

		KUNIT_ASSERT_EQ(test, rdma_bind_addr(listener->id, any_port), 0);
		KUNIT_ASSERT_EQ(test, rdma_listen(listener->id, 1), 0);
		service = RDMA_IB_IP_PS_IB + end_port(listener);
		end_resolve_to(active, gid_address(test, &fake_gid, service));

		request = connect_over_lids(test, listener, active);
		KUNIT_EXPECT_EQ(test, request->event.param.conn.private_data_len, 92);
		child = (struct sockaddr_ib *)&request->child->id->route.addr.src_addr;
		KUNIT_EXPECT_EQ(test, be64_to_cpu(child->sib_sid), service);
		KUNIT_EXPECT_MEMEQ(test, &child->sib_addr, &fake_gid, sizeof(fake_gid));
	}
}

static void af_ib_names_its_port_space(struct kunit *test)
{
	struct end *ib = end_new_in(test, &init_net, RDMA_PS_IB, IB_QPT_RC), *active;
	struct end *listener = end_listen(end_new(test), "0.0.0.0", 7601);
	struct sockaddr *tcp = gid_address(test, &fake_gid, RDMA_IB_IP_PS_TCP + 7601);
	struct rdma_conn_param param = { .qp_num = unused_qp_num() };

	KUNIT_EXPECT_EQ(test, rdma_bind_addr(ib->id, tcp), -EADDRNOTAVAIL);
	KUNIT_EXPECT_EQ(test, rdma_bind_addr(end_new_datagram(test)->id, tcp), -EPROTONOSUPPORT);

	/* It reaches the IP listener's service, but with no header. */
	active = end_resolve_to(end_new(test), tcp);
	KUNIT_ASSERT_EQ(test, rdma_connect(active->id, &param), 0);
	EXPECT(active, REJECTED, IB_CM_REJ_CONSUMER_DEFINED);
	end_expect_nothing(listener);
}

static void af_ib_chooses_by_subnet(struct kunit *test)
{
	union ib_gid near = fake_gid, far = fake_gid;
	struct end *end = end_new(test);

	near.raw[15]++;
	far.raw[7]++;
	KUNIT_EXPECT_EQ(test, rdma_resolve_addr(end->id, NULL, gid_address(test, &far, 1), 1),
			-ENODEV);
	end_resolve_to(end, gid_address(test, &near, 1));
	KUNIT_EXPECT_MEMEQ(test, &hca->asked.sgid, &fake_gid, sizeof(near));
	KUNIT_EXPECT_MEMEQ(test, &hca->asked.dgid, &near, sizeof(near));
}

static void a_datagram_lookup_gives_a_lid(struct kunit *test)
{
	struct sockaddr *service = gid_address(test, NULL, RDMA_IB_IP_PS_UDP + 7602);
	struct end *listener = end_new_datagram(test), *active = end_new_datagram(test);
	struct rdma_conn_param param = { .qp_num = 42, .qkey = 0x77 };
	struct rdma_ud_param *ud;

	KUNIT_ASSERT_EQ(test, rdma_bind_addr(listener->id, service), 0);
	KUNIT_ASSERT_EQ(test, rdma_listen(listener->id, 1), 0);
	end_resolve_to(active, gid_address(test, &fake_gid, RDMA_IB_IP_PS_UDP + 7602));
	KUNIT_ASSERT_EQ(test, rdma_connect(active->id, NULL), 0);
	KUNIT_ASSERT_EQ(test, end_accept(EXPECT(listener, CONNECT_REQUEST, 0)->child, &param), 0);
	ud = &EXPECT(active, ESTABLISHED, 0)->event.param.ud;
	KUNIT_EXPECT_EQ(test, ud->qp_num, 42);
	KUNIT_EXPECT_EQ(test, ud->qkey, 0x77);
	KUNIT_EXPECT_EQ(test, rdma_ah_get_dlid(&ud->ah_attr), FAKE_LID);
}

static void a_path_query_can_fail_and_be_cancelled(struct kunit *test)
{
	struct end *end = end_new(test);

	KUNIT_ASSERT_EQ(test, rdma_resolve_addr(end->id, NULL, address(test, IPOIB_IP, 9), 1), 0);
	EXPECT(end, ADDR_RESOLVED, 0);
	KUNIT_EXPECT_EQ(test, rdma_resolve_route(end->id, 0), -EINVAL);

	hca->mood = FAKE_SA_REFUSES;
	KUNIT_ASSERT_EQ(test, rdma_resolve_route(end->id, PATIENCE_MS), 0);
	EXPECT(end, ROUTE_ERROR, -EINVAL);
	EXPECT_CAUSE(end, NO_PATH);
	KUNIT_EXPECT_NULL(test, end->id->route.path_rec);

	hca->mood = FAKE_SA_IS_SILENT;
	KUNIT_ASSERT_EQ(test, rdma_resolve_route(end->id, 20), 0);
	EXPECT(end, ROUTE_ERROR, -ETIMEDOUT);
	KUNIT_ASSERT_EQ(test, rdma_resolve_route(end->id, 100 * PATIENCE_MS), 0);
	end_destroy(end);
	end_expect_nothing(end);
}

static struct ib_sa_client ipoib;
static DECLARE_COMPLETION(broadcast_joined);

static int broadcast_changed(int status, struct ib_sa_multicast *membership)
{
	complete(&broadcast_joined);
	return 0;
}

static void broadcast_leave(void *membership)
{
	ib_sa_free_multicast(membership);
	ib_sa_unregister_client(&ipoib);
}

/* Do what IPoIB would have done. */
static void broadcast_join(struct kunit *test)
{
	struct ib_sa_mcmember_rec record = {
		.mgid = fake_broadcast_mgid, .port_gid = fake_gid, .join_state = 1,
		.pkey = cpu_to_be16(FAKE_PKEY), .qkey = cpu_to_be32(IPOIB_QKEY),
		.mtu_selector = IB_SA_EQ, .rate_selector = IB_SA_EQ,
	};
	struct ib_sa_multicast *membership;

	ib_sa_register_client(&ipoib);
	membership = ib_sa_join_multicast(&ipoib, &hca->ib, 1, &record, IB_SA_MCMEMBER_REC_MGID,
					  GFP_KERNEL, broadcast_changed, NULL);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, membership);
	KUNIT_ASSERT_EQ(test, kunit_add_action(test, broadcast_leave, membership), 0);
	KUNIT_ASSERT_TRUE(test, wait_for_completion_timeout(&broadcast_joined, PATIENCE));
}

static struct rdma_ud_param *expect_join(struct end *end, struct sockaddr *group)
{
	KUNIT_ASSERT_EQ(end->test, rdma_join_multicast(end->id, group, BIT(FULLMEMBER_JOIN), NULL),
			0);
	return &EXPECT(end, MULTICAST_JOIN, 0)->event.param.ud;
}

static void the_sa_grants_and_takes_away_groups(struct kunit *test)
{
	static const u8 udp_mgid[16] = { 0xff, 0x12, 0x40, 0x01, 0xff, 0xff, [12] = 15, 1, 2, 3 };
	struct ib_event reset = { .device = &hca->ib, .event = IB_EVENT_CLIENT_REREGISTER };
	struct end *udp = end_new_datagram(test), *ip;
	struct sockaddr *group = address(test, "239.1.2.3", 0);
	unsigned long deadline = jiffies + PATIENCE;
	struct rdma_ud_param *ud;

	KUNIT_ASSERT_EQ(test, end_bind(udp, IPOIB_IP, 0), 0);
	KUNIT_EXPECT_EQ(test, rdma_join_multicast(udp->id, group, 1, NULL), -EADDRNOTAVAIL);
	broadcast_join(test);
	ud = expect_join(udp, group);
	KUNIT_EXPECT_MEMEQ(test, &ud->ah_attr.grh.dgid, udp_mgid, sizeof(udp_mgid));
	KUNIT_EXPECT_EQ(test, rdma_ah_get_dlid(&ud->ah_attr), FAKE_MLID);
	KUNIT_EXPECT_EQ(test, ud->qkey, RDMA_UDP_QKEY);
	ud = expect_join(udp, address(test, "ff12:a01b::5", 0));
	KUNIT_EXPECT_EQ(test, ud->ah_attr.grh.dgid.raw[2], 0xa0);

	ip = end_new_in(test, &init_net, RDMA_PS_IPOIB, IB_QPT_UD);
	KUNIT_ASSERT_EQ(test, end_bind(ip, IPOIB_IP, 0), 0);
	ud = expect_join(ip, address(test, "ff02::5", 0));
	KUNIT_EXPECT_EQ(test, ud->ah_attr.grh.dgid.raw[3], 0x1b);
	KUNIT_EXPECT_EQ(test, ud->qkey, IPOIB_QKEY);

	end_destroy(udp);
	while (atomic_read(&hca->members) != 2) {
		KUNIT_ASSERT_TRUE(test, time_before(jiffies, deadline));
		fsleep(2000);
	}
	hca->mood = FAKE_SA_REFUSES;
	KUNIT_ASSERT_EQ(test, rdma_join_multicast(ip->id, group, 1, NULL), 0);
	EXPECT(ip, MULTICAST_ERROR, -EINVAL);
	reset.element.port_num = 1;
	ib_dispatch_event(&reset);
	EXPECT(ip, MULTICAST_ERROR, -ENETRESET);
}

static int infiniband_case_init(struct kunit *test)
{
	hca->mood = FAKE_SA_GRANTS;
	return 0;
}

static int infiniband_init(struct kunit_suite *suite)
{
	hca = fake_hca_add(strstr(suite->name, "switch"));
	if (!hca)
		return -ENODEV;
	shell("ip link set fakeib up; ip address add " IPOIB_IP "/24 dev fakeib");
	return 0;
}

static void infiniband_exit(struct kunit_suite *suite)
{
	if (hca)
		fake_hca_remove(hca);
}

static struct kunit_case infiniband_cases[] = {
	KUNIT_CASE(ip_addresses_resolve_through_the_sa),
	KUNIT_CASE(af_ib_needs_no_ip),
	KUNIT_CASE(af_ib_names_its_port_space),
	KUNIT_CASE(af_ib_chooses_by_subnet),
	KUNIT_CASE(a_datagram_lookup_gives_a_lid),
	KUNIT_CASE(a_path_query_can_fail_and_be_cancelled),
	KUNIT_CASE(the_sa_grants_and_takes_away_groups),
	{}
};

static struct kunit_suite infiniband_suite = {
	.name		= "cma_infiniband",
	.suite_init	= infiniband_init,
	.suite_exit	= infiniband_exit,
	.init		= infiniband_case_init,
	.test_cases	= infiniband_cases,
};

static struct kunit_case switch_cases[] = {
	KUNIT_CASE(ip_addresses_resolve_through_the_sa),
	KUNIT_CASE(af_ib_needs_no_ip),
	{}
};

/* A switch's only port is 0. */
static struct kunit_suite switch_suite = {
	.name		= "cma_switch",
	.suite_init	= infiniband_init,
	.suite_exit	= infiniband_exit,
	.init		= infiniband_case_init,
	.test_cases	= switch_cases,
};

kunit_test_suites(&infiniband_suite, &switch_suite);
