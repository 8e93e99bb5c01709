// SPDX-License-Identifier: GPL-2.0-only
/*
 * The port mapper against a scripted daemon on a real netlink socket.  siw asks
 * for its ports to be left alone, so only here does a port really change.
 */
#include <linux/net.h>
#include <net/netlink.h>
#include <net/sock.h>
#include <rdma/iw_portmap.h>
#include <rdma/rdma_netlink.h>

#include "fake.h"

#include "../portmap_peers.c"
#include "../portmap_silent.c"

#define LIBRARY "iWarpPortMapperUser"

/* One attribute.  A message's attributes are numbered from 1, in order. */
struct value {
	const void *data;
	int len;
};

#define U16(n)		{ &(u16){ n }, sizeof(u16) }
#define U32(n)		{ &(u32){ n }, sizeof(u32) }
#define TEXT(s)		{ s, sizeof(s) }
#define ADDR(ip, port)	{ &(struct padded_addr){ { .sin_family = AF_INET,		\
			    .sin_port = htons(port), .sin_addr.s_addr = htonl(ip) } },	\
			  sizeof(struct padded_addr) }
#define VALUES(...)	((const struct value[]){ __VA_ARGS__, {} })
#define SAY(op, ...)	say(test, RDMA_NL_IWPM_##op, VALUES(__VA_ARGS__))
#define HEAR(op, ...)	hear(test, RDMA_NL_IWPM_##op, VALUES(__VA_ARGS__))
#define ANY(type)	{ NULL, sizeof(type) }

struct padded_addr {
	struct sockaddr_in sin;
	u8 padding[sizeof(struct sockaddr_storage) - sizeof(struct sockaddr_in)];
};

static struct socket *daemon;
static u32 buffer[256];

static struct nlmsghdr *receive(int flags)
{
	struct kvec vec = { buffer, sizeof(buffer) };
	struct msghdr msg = {};
	int len;

	do
		len = kernel_recvmsg(daemon, &msg, &vec, 1, sizeof(buffer), flags);
	while (len == -ENOBUFS);
	return len > 0 ? (struct nlmsghdr *)buffer : NULL;
}

static void drain(void)
{
	while (receive(MSG_DONTWAIT))
		;
}

static void say(struct kunit *test, int op, const struct value *values)
{
	struct sockaddr_nl kernel = { .nl_family = AF_NETLINK };
	struct msghdr msg = { .msg_name = &kernel, .msg_namelen = sizeof(kernel) };
	struct sk_buff *skb = nlmsg_new(1024, GFP_KERNEL);
	struct nlmsghdr *nlh;
	int sent;

	KUNIT_ASSERT_NOT_NULL(test, skb);
	nlh = nlmsg_put(skb, 0, 55, RDMA_NL_GET_TYPE(RDMA_NL_IWCM, op), 0, NLM_F_REQUEST);
	for (int i = 0; values[i].len; i++)
		nla_put(skb, i + 1, values[i].len, values[i].data);
	nlmsg_end(skb, nlh);
	sent = kernel_sendmsg(daemon, &msg, &(struct kvec){ skb->data, skb->len }, 1, skb->len);
	nlmsg_free(skb);
	KUNIT_ASSERT_GT(test, sent, 0);
}

/* The kernel's verdict on what the daemon has just said. */
static int verdict(struct kunit *test)
{
	struct nlmsghdr *nlh = receive(0);

	KUNIT_ASSERT_NOT_NULL(test, nlh);
	KUNIT_ASSERT_EQ(test, nlh->nlmsg_type, NLMSG_DONE);
	return *(int *)nlmsg_data(nlh);
}

static struct nlmsghdr *next_message(int flags)
{
	struct nlmsghdr *nlh;

	do
		nlh = receive(flags);
	while (nlh && nlh->nlmsg_type == NLMSG_DONE);
	return nlh;
}

/* Expect a message with exactly these attributes.  Returns its sequence number. */
static u32 hear(struct kunit *test, int op, const struct value *values)
{
	struct nlmsghdr *nlh = next_message(0);
	struct nlattr *attr;
	int i = 0, left;

	KUNIT_ASSERT_NOT_NULL(test, nlh);
	KUNIT_EXPECT_EQ(test, nlh->nlmsg_type, RDMA_NL_GET_TYPE(RDMA_NL_IWCM, op));
	nlmsg_for_each_attr(attr, nlh, 0, left) {
		KUNIT_ASSERT_EQ(test, nla_len(attr), values[i].len);
		KUNIT_EXPECT_EQ(test, nla_type(attr), i + 1);
		if (values[i].data)
			KUNIT_EXPECT_MEMEQ(test, nla_data(attr), values[i].data, values[i].len);
		i++;
	}
	KUNIT_EXPECT_EQ(test, values[i].len, 0);
	return nlh->nlmsg_seq;
}

static void daemon_start(struct kunit *test, u16 version)
{
	if (daemon)
		sock_release(daemon);
	daemon = NULL;
	KUNIT_ASSERT_EQ(test, sock_create_kern(&init_net, AF_NETLINK, SOCK_RAW, NETLINK_RDMA,
					       &daemon), 0);
	daemon->sk->sk_rcvtimeo = PATIENCE;
	SAY(HELLO, U16(version));
	HEAR(HELLO, U16(min(version, 4)));
	SAY(MAPINFO, TEXT(LIBRARY), U16(version));
}

static void daemon_registers(struct kunit *test, u16 version)
{
	static const char ifname[IWPM_IFNAME_SIZE] = "eth9";
	static const char devname[IWPM_DEVNAME_SIZE] = "fake0";
	static const char library[IWPM_ULIBNAME_SIZE] = LIBRARY;
	u32 seq = HEAR(REG_PID, U32(55), TEXT(ifname), TEXT(devname), TEXT(library));

	SAY(REG_PID, U32(seq), TEXT("fake0"), TEXT(LIBRARY), U16(version), U16(0));
}

static void expect_addr(struct kunit *test, struct sockaddr_storage *addr, u32 ip, u16 port)
{
	struct sockaddr_storage wanted = fake_addr(ip, port);

	KUNIT_EXPECT_MEMEQ(test, addr, &wanted, sizeof(wanted));
}

/* A wildcard listener on @port, which the daemon maps to @port + 1000. */
static struct iw_cm_id *mapped_listener(struct kunit *test, u16 port, bool first)
{
	struct iw_cm_id *id = fake_id(test);
	struct background *listener;
	u32 seq;

	id->local_addr = fake_addr(0, port);
	listener = background_start(test, fake_listen, id);
	if (first)
		daemon_registers(test, 4);
	seq = HEAR(ADD_MAPPING, U32(55), ADDR(0, port), U32(0));
	SAY(ADD_MAPPING, U32(seq), ADDR(0, port), ADDR(0, port + 1000), U16(0));
	KUNIT_EXPECT_EQ(test, background_finish(listener), 0);
	expect_addr(test, &id->m_local_addr, 0, port + 1000);
	return id;
}

static struct iw_cm_event *request_from(struct kunit *test, struct iw_cm_id *id, u16 port)
{
	struct iw_cm_event event = {
		.event		= IW_CM_EVENT_CONNECT_REQUEST,
		.local_addr	= fake_addr(FAKE_HERE, 8000),
		.remote_addr	= fake_addr(FAKE_THERE, port),
	};
	struct consumer *consumer = id->context;

	consumer->result = 1;
	atomic_set(&consumer->count, 0);
	KUNIT_ASSERT_EQ(test, fake_upcall_event(id, &event), 0);
	fake_settle(id);
	return &consumer_wait(test, consumer, 0)->event;
}

static void announce(struct kunit *test, u16 port, u16 mapped_port)
{
	SAY(REMOTE_INFO, U32(0), ADDR(0, 7000), ADDR(FAKE_THERE, port), ADDR(0, 8000),
	    ADDR(FAKE_THERE, mapped_port), U16(0));
	drain();
}

static void listener_translates_its_peers(struct kunit *test)
{
	struct iw_cm_event *event;
	struct iw_cm_id *id;

	daemon_start(test, 5);
	id = mapped_listener(test, 7000, true);
	announce(test, 1, 600);
	announce(test, 500, 600);
	event = request_from(test, id, 600);
	expect_addr(test, &event->local_addr, FAKE_HERE, 7000);
	expect_addr(test, &event->remote_addr, FAKE_THERE, 500);

	/* An announcement serves one connection. */
	expect_addr(test, &request_from(test, id, 600)->remote_addr, FAKE_THERE, 600);
	iw_destroy_cm_id(id);
	HEAR(REMOVE_MAPPING, U32(55), ADDR(0, 7000));
}

static struct sockaddr_storage ipv6_addr(u8 host, u16 port)
{
	struct sockaddr_storage addr = { .ss_family = AF_INET6 };
	struct sockaddr_in6 *sin6 = (struct sockaddr_in6 *)&addr;

	sin6->sin6_addr.s6_addr[15] = host;
	sin6->sin6_port = htons(port);
	return addr;
}

/* This uses the test's own copy of the table. */
static void announced_peers_are_bounded(struct kunit *test)
{
	struct sockaddr_storage local = ipv6_addr(0, 1), real = ipv6_addr(2, 9), remote;

	for (int i = 0; i <= IWCM_MAX_PEERS; i++) {
		remote = ipv6_addr(3, i);
		KUNIT_EXPECT_EQ(test, iwcm_peers_add(&local, &remote, &real), 0);
	}
	KUNIT_EXPECT_LE(test, nr_peers, IWCM_MAX_PEERS);
	KUNIT_EXPECT_TRUE(test, iwcm_peers_take(&local, &remote));
	KUNIT_EXPECT_MEMEQ(test, &remote, &real, sizeof(real));
	remote = ipv6_addr(3, 0);
	KUNIT_EXPECT_FALSE(test, iwcm_peers_take(&local, &remote));

	list_first_entry(&peers_by_age, struct peer, by_age)->expires = jiffies;
	remote = ipv6_addr(3, 1);
	KUNIT_EXPECT_FALSE(test, iwcm_peers_take(&local, &remote));
	iwcm_peers_clear();
}

static struct background *start_query(struct kunit *test, struct iw_cm_id *id, u32 *seq)
{
	struct background *connector;

	daemon_start(test, 4);
	connector = background_start(test, fake_connect, id);
	daemon_registers(test, 4);
	*seq = HEAR(QUERY_MAPPING, U32(55), ADDR(FAKE_HERE, 7000), ADDR(FAKE_THERE, 7001), U32(0));
	drain();
	return connector;
}

static void answer_query(struct kunit *test, u32 seq, u16 port, u16 error)
{
	SAY(QUERY_MAPPING, U32(seq), ADDR(FAKE_HERE, 7000), ADDR(FAKE_THERE, port),
	    ADDR(FAKE_HERE, 8000), ADDR(0, 8001), U16(error));
}

static void connect_uses_both_mappings(struct kunit *test)
{
	struct iw_cm_id *id = fake_id(test);
	u32 seq;
	struct background *connector = start_query(test, id, &seq);

	answer_query(test, seq + 1, 7001, 0);
	KUNIT_EXPECT_EQ(test, verdict(test), -EINVAL);
	answer_query(test, seq, 1234, 0);
	KUNIT_EXPECT_EQ(test, verdict(test), -EINVAL);
	answer_query(test, seq, 7001, 0);
	KUNIT_EXPECT_EQ(test, background_finish(connector), 0);
	expect_addr(test, &id->m_local_addr, FAKE_HERE, 8000);
	expect_addr(test, &id->m_remote_addr, FAKE_THERE, 8001);
	iw_destroy_cm_id(id);
	HEAR(REMOVE_MAPPING, ANY(u32), ADDR(FAKE_HERE, 7000));
}

static void expect_unmapped_connect(struct kunit *test, struct background *connector)
{
	KUNIT_EXPECT_EQ(test, background_finish(connector), 0);
	expect_addr(test, &connector->id->m_local_addr, FAKE_HERE, 7000);
	expect_addr(test, &connector->id->m_remote_addr, FAKE_THERE, 7001);
	iw_destroy_cm_id(connector->id);
}

static void refusal_by_peer_frees_our_port(struct kunit *test)
{
	u32 seq;
	struct background *connector = start_query(test, fake_id(test), &seq);

	answer_query(test, seq, 7001, IWPM_REMOTE_QUERY_REJECT);
	expect_unmapped_connect(test, connector);
	HEAR(REMOVE_MAPPING, ANY(u32), ADDR(FAKE_HERE, 7000));
}

/* A removal here would take the port from whoever holds it. */
static void duplicate_is_not_removed(struct kunit *test)
{
	u32 seq;
	struct background *connector = start_query(test, fake_id(test), &seq);

	SAY(HANDLE_ERR, U32(seq), U16(IWPM_DUPLICATE_MAPPING_ERR));
	expect_unmapped_connect(test, connector);
	KUNIT_EXPECT_NULL(test, next_message(MSG_DONTWAIT));
}

static void silence_leaves_time_to_connect(struct kunit *test)
{
	struct iw_cm_id *id = fake_id(test);
	u32 seq;

	iw_cm_set_connect_timeout(id, 14000);
	expect_unmapped_connect(test, start_query(test, id, &seq));
	HEAR(REMOVE_MAPPING, ANY(u32), ADDR(FAKE_HERE, 7000));
}

static void interrupt_ends_the_wait(struct kunit *test)
{
	struct iw_cm_id *id = fake_id(test);
	struct fake *fake = test->priv;
	u32 seq;
	struct background *connector = start_query(test, id, &seq);

	iw_cm_interrupt_connect(id);
	KUNIT_EXPECT_EQ(test, background_finish(connector), -ECONNABORTED);
	KUNIT_EXPECT_FALSE(test, to_iwcm_id(id)->mapper_silent);
	KUNIT_EXPECT_EQ(test, fake_calls(fake, CONNECT), 0);
	iw_destroy_cm_id(id);
	HEAR(REMOVE_MAPPING, ANY(u32), ADDR(FAKE_HERE, 7000));
}

/* These two use the test's own copy of the list. */
static void silent_host_is_doubted_and_forgotten(struct kunit *test)
{
	struct sockaddr_storage host = fake_addr(FAKE_THERE, 1), again = fake_addr(FAKE_THERE, 2);

	iwcm_silent_doubt(&host);
	KUNIT_EXPECT_EQ(test, iwcm_silent_patience(&host), IWCM_PM_ANSWER_TIMEOUT);
	iwcm_silent_confirm(&host);
	KUNIT_EXPECT_EQ(test, iwcm_silent_patience(&again), SHORT_WAIT);
	iwcm_silent_doubt(&host);
	KUNIT_EXPECT_EQ(test, iwcm_silent_patience(&host), 2 * SHORT_WAIT);
	for (int i = 0; i < 6; i++)
		iwcm_silent_doubt(&host);
	KUNIT_EXPECT_EQ(test, nr_silent, 0);

	iwcm_silent_confirm(&host);
	iwcm_silent_forget(&again);
	KUNIT_EXPECT_EQ(test, iwcm_silent_patience(&host), IWCM_PM_ANSWER_TIMEOUT);
}

static void silent_hosts_are_bounded(struct kunit *test)
{
	struct sockaddr_storage host;

	for (int i = 0; i <= IWCM_MAX_SILENT; i++) {
		host = fake_addr(i, 1);
		iwcm_silent_confirm(&host);
	}
	KUNIT_EXPECT_EQ(test, nr_silent, IWCM_MAX_SILENT);
	KUNIT_EXPECT_EQ(test, iwcm_silent_patience(&host), SHORT_WAIT);
	host = fake_addr(0, 1);
	KUNIT_EXPECT_EQ(test, iwcm_silent_patience(&host), IWCM_PM_ANSWER_TIMEOUT);
	iwcm_silent_clear();
}

static void version_3_has_no_flags(struct kunit *test)
{
	struct iw_cm_id *id = fake_id(test);
	struct fake *fake = test->priv;
	struct background *listener;
	u32 seq;

	daemon_start(test, 3);
	listener = background_start(test, fake_listen, id);
	daemon_registers(test, 3);
	seq = HEAR(ADD_MAPPING, U32(55), ADDR(FAKE_HERE, 7000));
	SAY(HANDLE_ERR, U32(seq), U16(IWPM_CREATE_MAPPING_ERR));
	KUNIT_EXPECT_EQ(test, background_finish(listener), 0);
	iw_destroy_cm_id(id);

	fake->device.iw_driver_flags = IW_F_NO_PORT_MAP;
	id = fake_id(test);
	KUNIT_EXPECT_EQ(test, fake_listen(id), 0);
	iw_destroy_cm_id(id);
	KUNIT_EXPECT_NULL(test, next_message(MSG_DONTWAIT));
}

static void new_daemon_gets_a_replay(struct kunit *test)
{
	struct iw_cm_id *first, *second;

	daemon_start(test, 4);
	first = mapped_listener(test, 7000, true);
	second = mapped_listener(test, 7002, false);
	daemon_start(test, 4);
	HEAR(MAPINFO, ADDR(0, 7000), ADDR(0, 8000), U32(0));
	HEAR(MAPINFO, ADDR(0, 7002), ADDR(0, 8002), U32(0));
	HEAR(MAPINFO_NUM, ANY(u32), U32(2));
	SAY(MAPINFO_NUM, U32(0), U32(2), U32(2));
	iw_destroy_cm_id(first);
	HEAR(REMOVE_MAPPING, ANY(u32), ADDR(0, 7000));

	/* With the daemon dead, nothing waits for it. */
	sock_release(daemon);
	daemon = NULL;
	first = fake_id(test);
	KUNIT_EXPECT_EQ(test, fake_listen(first), 0);
	KUNIT_EXPECT_FALSE(test, (bool)first->mapped);
	iw_destroy_cm_id(first);
	iw_destroy_cm_id(second);
}

static void full_socket_delays_only_removals(struct kunit *test)
{
	struct iw_cm_id *ids[8];

	daemon_start(test, 4);
	for (int i = 0; i < ARRAY_SIZE(ids); i++)
		ids[i] = mapped_listener(test, 7000 + i, !i);
	daemon->sk->sk_rcvbuf = 1;
	for (int i = 0; i < ARRAY_SIZE(ids); i++)
		iw_destroy_cm_id(ids[i]);
	for (int i = 0; i < ARRAY_SIZE(ids); i++)
		HEAR(REMOVE_MAPPING, ANY(u32), ADDR(0, 7000 + i));
}

static void malformed_messages_are_refused(struct kunit *test)
{
	static const struct sockaddr_storage ipv6 = { .ss_family = AF_INET6 }, other = {};

	daemon_start(test, 4);
	drain();
	SAY(HELLO, U16(2));
	KUNIT_EXPECT_EQ(test, verdict(test), -EINVAL);
	SAY(HELLO, { "4", 1 });
	KUNIT_EXPECT_EQ(test, verdict(test), -EINVAL);
	SAY(MAPINFO, TEXT(LIBRARY));
	KUNIT_EXPECT_EQ(test, verdict(test), -EINVAL);
	SAY(MAPINFO, TEXT("another"), U16(4));
	KUNIT_EXPECT_EQ(test, verdict(test), -EINVAL);
	SAY(MAPINFO, TEXT(LIBRARY LIBRARY), U16(4));
	KUNIT_EXPECT_EQ(test, verdict(test), -EINVAL);
	SAY(REMOTE_INFO, U32(0), ADDR(0, 1), ADDR(1, 1), ADDR(0, 1),
	    { &ipv6, sizeof(ipv6) }, U16(0));
	KUNIT_EXPECT_EQ(test, verdict(test), -EINVAL);
	SAY(ADD_MAPPING, U32(0), { &other, sizeof(other) }, { &other, sizeof(other) }, U16(0));
	KUNIT_EXPECT_EQ(test, verdict(test), -EINVAL);
}

static void portmap_exit(struct kunit *test)
{
	if (daemon)
		sock_release(daemon);
	daemon = NULL;
	fake_exit(test);
}

static struct kunit_case portmap_cases[] = {
	KUNIT_CASE(listener_translates_its_peers),
	KUNIT_CASE(announced_peers_are_bounded),
	KUNIT_CASE(connect_uses_both_mappings),
	KUNIT_CASE(refusal_by_peer_frees_our_port),
	KUNIT_CASE(duplicate_is_not_removed),
	KUNIT_CASE_SLOW(silence_leaves_time_to_connect),
	KUNIT_CASE(interrupt_ends_the_wait),
	KUNIT_CASE(silent_host_is_doubted_and_forgotten),
	KUNIT_CASE(silent_hosts_are_bounded),
	KUNIT_CASE(version_3_has_no_flags),
	KUNIT_CASE(new_daemon_gets_a_replay),
	KUNIT_CASE(full_socket_delays_only_removals),
	KUNIT_CASE(malformed_messages_are_refused),
	{}
};

static struct kunit_suite portmap_suite = {
	.name		= "iw_cm_portmap",
	.init		= fake_init,
	.exit		= portmap_exit,
	.test_cases	= portmap_cases,
};

kunit_test_suite(portmap_suite);
