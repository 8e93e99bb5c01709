// SPDX-License-Identifier: GPL-2.0-only
/* The host changing under an id: devices, neighbours, bonds, namespaces, configfs. */
#include "end.h"

#include <linux/delay.h>
#include <net/arp.h>

#define SPARE_IP	"198.51.100.1"
#define BOND_IP		"198.51.100.2"
#define VLAN_IP		"198.51.100.3"

/* The interface "spare" lasts as long as the suite, and each case gives it a device. */
static struct ib_device *spare;

/* What 'rdma link del' does. */
static void spare_remove_device(void *unused)
{
	struct ib_device *device = xchg(&spare, NULL);

	if (device)
		ib_unregister_device_and_put(device);
}

/* ib_core fills a RoCE port's GID table a little after the address appears. */
static struct end *end_bind_patiently(struct end *end, const char *ip)
{
	unsigned long deadline = jiffies + PATIENCE;

	while (end_bind(end, ip, 0)) {
		KUNIT_ASSERT_TRUE(end->test, time_before(jiffies, deadline));
		fsleep(10000);
	}
	return end;
}

static void spare_add_device_on(struct kunit *test, const char *type, const char *interface,
				const char *ip)
{
	struct end *probe = end_new(test);

	SHELL(test, "exec rdma link add spare type %s netdev %s", type, interface);
	spare = end_bind_patiently(probe, ip)->id->device;
	KUNIT_ASSERT_TRUE(test, ib_device_try_get(spare));
	end_destroy(probe);
	KUNIT_ASSERT_EQ(test, kunit_add_action(test, spare_remove_device, NULL), 0);
}

static void spare_add_device(struct kunit *test, const struct fabric *fabric)
{
	spare_add_device_on(test, fabric->name, "spare", SPARE_IP);
}

static void spare_remove_work(struct work_struct *work)
{
	spare_remove_device(NULL);
}

static DECLARE_WORK(spare_removal, spare_remove_work);

static void a_wildcard_follows_devices(struct kunit *test)
{
	struct pair pair = { end_listen(end_new(test), "0.0.0.0", 0) };

	spare_add_device(test, test->param_value);
	pair.active = end_connect(end_new(test), SPARE_IP, end_port(pair.listener));
	pair.passive = EXPECT(pair.listener, CONNECT_REQUEST, 0)->child;
	pair_accept(&pair);
	KUNIT_EXPECT_PTR_EQ(test, pair.passive->id->device, spare);
	end_destroy(pair.active);
	end_destroy(pair.passive);

	spare_remove_device(NULL);
	end_expect_nothing(pair.listener);
	end_connect(end_new(test), RXE_IP, end_port(pair.listener));
	EXPECT(pair.listener, CONNECT_REQUEST, 0);
}

static void removal_reaches_every_id_and_waits(struct kunit *test)
{
	struct end *failed, *slow, *ends[5];
	struct pair pair;

	spare_add_device(test, test->param_value);
	pair = pair_connect(test, SPARE_IP);
	failed = end_connect(end_new(test), SPARE_IP, end_port(pair.listener));
	end_destroy(EXPECT(pair.listener, CONNECT_REQUEST, 0)->child);
	end_next(failed);
	ends[0] = pair.listener;
	ends[1] = pair.active;
	ends[2] = pair.passive;
	ends[3] = failed;
	ends[4] = end_resolve(end_new(test), SPARE_IP, 9);
	for (int i = 0; i < ARRAY_SIZE(ends); i++)
		end_refuse(ends[i], RDMA_CM_EVENT_DEVICE_REMOVAL);
	slow = end_resolve(end_new(test), SPARE_IP, 9);

	queue_work(system_unbound_wq, &spare_removal);
	for (int i = 0; i < ARRAY_SIZE(ends); i++) {
		enum rdma_cm_event_type type = end_next(ends[i])->event.event;

		/* The other end of the connection may have been told first. */
		if (type == RDMA_CM_EVENT_DISCONNECTED)
			type = end_next(ends[i])->event.event;
		KUNIT_EXPECT_EQ(test, type, RDMA_CM_EVENT_DEVICE_REMOVAL);
	}
	EXPECT(slow, DEVICE_REMOVAL, 0);
	EXPECT_CAUSE(slow, DEVICE_REMOVED);
	KUNIT_EXPECT_EQ(test, rdma_connect(slow->id, NULL), -EINVAL);
	KUNIT_EXPECT_EQ(test, end_bind(end_new(test), SPARE_IP, 0), -ENODEV);
	KUNIT_EXPECT_TRUE(test, work_busy(&spare_removal));
	end_destroy(slow);
	flush_work(&spare_removal);
}

#define HEAD_START_MS 200

static DECLARE_COMPLETION(connecting);

static int act_connect(struct end *end, struct rdma_cm_event *event)
{
	bool *destroy_first = end->arg;

	if (event->event == RDMA_CM_EVENT_ROUTE_RESOLVED) {
		complete(&connecting);
		if (*destroy_first)
			msleep(HEAD_START_MS);
		rdma_connect_locked(end->id, NULL);
	}
	return 0;
}

static void destroy_beside_a_connect(struct kunit *test, bool destroy_first)
{
	unsigned long deadline = jiffies + PATIENCE;
	struct end *end = end_new(test);

	KUNIT_ASSERT_EQ(test, rdma_resolve_addr(end->id, address(test, SPARE_IP, 0),
						address(test, "198.51.100.99", 9), PATIENCE_MS), 0);
	EXPECT(end, ADDR_RESOLVED, 0);
	end_add_qp(end);
	end->arg = &destroy_first;
	end->act = act_connect;
	KUNIT_ASSERT_EQ(test, rdma_resolve_route(end->id, PATIENCE_MS), 0);
	KUNIT_EXPECT_TRUE(test, wait_for_completion_timeout(&connecting, PATIENCE));
	if (!destroy_first)
		msleep(HEAD_START_MS);
	end_destroy(end);
	KUNIT_EXPECT_TRUE(test, time_before(jiffies, deadline));
}

/* siw connects synchronously, and TCP would wait two minutes for the dummy to answer. */
static void destroy_interrupts_a_blocked_connect(struct kunit *test)
{
	spare_add_device(test, &siw_fabric);
	destroy_beside_a_connect(test, false);
	destroy_beside_a_connect(test, true);
}

static void resolution_says_what_is_missing(struct kunit *test)
{
	struct end *end;

	end = end_new(test);
	KUNIT_EXPECT_EQ(test, rdma_resolve_addr(end->id, NULL, address(test, "203.0.113.9", 9), 1),
			-ENETUNREACH);
	EXPECT_CAUSE(end, NO_ROUTE);
	KUNIT_ASSERT_EQ(test, rdma_resolve_addr(end->id, NULL, address(test, SPARE_IP, 9), 1), 0);
	EXPECT(end, ADDR_ERROR, -ENODEV);
	EXPECT_CAUSE(end, NO_DEVICE);
	KUNIT_ASSERT_EQ(test, rdma_resolve_addr(end->id, NULL, address(test, "192.0.2.77", 9), 50),
			0);
	EXPECT(end, ADDR_ERROR, -ETIMEDOUT);
	EXPECT_CAUSE(end, NO_NEIGHBOUR);
	end_resolve(end, RXE_IP, 9);

	/* Destroy does not wait for the network. */
	end = end_new(test);
	KUNIT_ASSERT_EQ(test, rdma_resolve_addr(end->id, NULL, address(test, "2001:db8::77", 9),
						100 * PATIENCE_MS), 0);
	end_destroy(end);
	end_expect_nothing(end);
}

static void loopback_stands_for_the_first_device(struct kunit *test)
{
	struct end *end = end_new(test);

	KUNIT_ASSERT_EQ(test, rdma_resolve_addr(end->id, NULL, address(test, "::1", 9), 1), 0);
	EXPECT(end, ADDR_RESOLVED, 0);
	KUNIT_EXPECT_STREQ(test, end->id->device->name, "rxe0");
	KUNIT_EXPECT_EQ(test, rdma_resolve_route(end->id, 1), -ENODEV);
}

/* A connection to this host believes that the neighbour has our own MAC address. */
static void neighbour_set(struct kunit *test, struct net *net, const u8 *mac)
{
	struct sockaddr_in *peer = (struct sockaddr_in *)address(test, RXE_IP, 0);
	struct net_device *ndev = dev_get_by_name(net, "eth0");
	struct neighbour *neigh;

	KUNIT_ASSERT_NOT_NULL(test, ndev);
	neigh = __neigh_lookup(&arp_tbl, &peer->sin_addr, ndev, true);
	neigh_update(neigh, mac ?: ndev->dev_addr, NUD_PERMANENT,
		     NEIGH_UPDATE_F_OVERRIDE | NEIGH_UPDATE_F_ADMIN, 0);
	neigh_release(neigh);
	dev_put(ndev);
}

static const u8 other_mac[ETH_ALEN] = { 2, 0, 0, 0, 0, 9 };

static void a_new_mac_reaches_only_live_ids(struct kunit *test)
{
	struct pair live, closed, rejected;

	closed = pair_connect(test, RXE_IP);
	rdma_disconnect(closed.active->id);
	end_destroy(closed.passive);
	EXPECT(closed.active, DISCONNECTED, 0);
	rejected = pair_request(test, RXE_IP);
	end_destroy(rejected.passive);
	EXPECT(rejected.active, REJECTED, IB_CM_REJ_CONSUMER_DEFINED);
	live = pair_connect(test, RXE_IP);
	EXPECT(closed.active, TIMEWAIT_EXIT, 0);

	neighbour_set(test, &init_net, NULL);
	neighbour_set(test, &init_net, other_mac);
	EXPECT(live.active, UNREACHABLE, -ETIMEDOUT);
	EXPECT_CAUSE(live.active, NEIGHBOUR_MOVED);
	neighbour_set(test, &init_net, NULL);

	/* The connection is still the consumer's to close. */
	end_destroy(live.passive);
	EXPECT(live.active, DISCONNECTED, 0);
	end_expect_nothing(closed.active);
	end_expect_nothing(rejected.active);
}

/* That is how a new entry looks half way through its update. */
static void a_blank_mac_is_no_move(struct kunit *test)
{
	static const u8 blank_mac[ETH_ALEN];
	struct pair pair = pair_connect(test, RXE_IP);

	neighbour_set(test, &init_net, blank_mac);
	neighbour_set(test, &init_net, NULL);
	end_destroy(pair.passive);
	EXPECT(pair.active, DISCONNECTED, 0);
}

/* Stock leaves the lower id alive, pointing at the freed one. */
static void refusing_a_new_mac_closes_the_connection(struct kunit *test)
{
	struct pair pair;

	pair = pair_connect(test, RXE_IP);
	end_refuse(pair.active, RDMA_CM_EVENT_UNREACHABLE);
	neighbour_set(test, &init_net, other_mac);
	EXPECT(pair.active, UNREACHABLE, -ETIMEDOUT);
	EXPECT(pair.passive, DISCONNECTED, 0);
	neighbour_set(test, &init_net, NULL);
}

/* Stock compares only the interface's index and the address. */
static void a_new_mac_stays_in_its_namespace(struct kunit *test)
{
	struct net *other = namespace_add(test);
	struct pair pair;

	SHELL(test, "read -r index </sys/class/net/eth0/ifindex\n"
		    "exec ip -n test link add eth0 index $index up type dummy");
	pair = pair_request(test, RXE_IP);
	neighbour_set(test, other, other_mac);
	pair_accept(&pair);
	end_expect_nothing(pair.active);
	EXPECT_CAUSE(pair.active, NONE);
}

static void a_failover_is_an_address_change(struct kunit *test)
{
	struct end *wildcard, *elsewhere, *bound;

	SHELL(test, "exec ip -batch - <<END\n"
		    "link add bond group 77 type bond mode 1 miimon 100 fail_over_mac active\n"
		    "link add leg0 group 77 master bond type dummy\n"
		    "link add leg1 group 77 master bond type dummy\n"
		    "link set bond up\naddress add " BOND_IP "/32 dev bond\nEND");
	spare_add_device_on(test, "siw", "bond", BOND_IP);
	wildcard = end_listen(end_new(test), "0.0.0.0", 0);
	elsewhere = end_listen(end_new(test), RXE_IP, 0);
	bound = end_listen(end_new(test), BOND_IP, 0);

	SHELL(test, "exec ip link set bond type bond active_slave leg1");
	EXPECT(bound, ADDR_CHANGE, 0);
	end_expect_nothing(wildcard);
	end_expect_nothing(elsewhere);
}

/* One send from there would put QP1 in error, and stop all of the host's connections. */
static void soft_roce_is_refused_in_another_namespace(struct kunit *test)
{
	struct end *end = end_new_in(test, namespace_add(test), RDMA_PS_TCP, IB_QPT_RC);
	unsigned long deadline = jiffies + PATIENCE;

	SHELL(test, "ip link add upper link eth0 netns test type macvlan;"
		    "ip -n test link set upper up; ip -n test address add 192.0.2.9/24 dev upper");
	while (end_bind(end, "192.0.2.9", 0) == -ENODEV &&
	       rdma_get_cause(end->id) != RDMA_REASON_SOFT_ROCE_NAMESPACE &&
	       time_before(jiffies, deadline))
		fsleep(10000);
	EXPECT_CAUSE(end, SOFT_ROCE_NAMESPACE);
	pair_connect(test, RXE_IP);
}

static void an_id_outlives_its_namespaces_name(struct kunit *test)
{
	struct end *end = end_new_in(test, namespace_add(test), RDMA_PS_TCP, IB_QPT_RC);

	KUNIT_ASSERT_EQ(test, end_bind(end, "0.0.0.0", 7500), 0);
	SHELL(test, "ip netns del test");
	KUNIT_EXPECT_EQ(test, rdma_listen(end->id, 1), 0);

	/* The lower listener is the device's, but the request is not this namespace's. */
	EXPECT(end_connect(end_new(test), RXE_IP, 7500), REJECTED, IB_CM_REJ_CONSUMER_DEFINED);
	end_expect_nothing(end);
}

#define CONFIGFS	"/sys/kernel/config/rdma_cm/"
#define DEFAULT		CONFIGFS "rxe0/ports/1/default_roce_"

static void configfs_sets_a_ports_defaults(struct kunit *test)
{
	struct end *end;

	shell_at_exit(test, "cd " CONFIGFS "; echo 0 >" DEFAULT "tos; exec rmdir rxe0 spare");
	spare_add_device(test, &siw_fabric);
	SHELL(test, "[ -d " CONFIGFS " ] || mount -t configfs none /sys/kernel/config\n"
		    "cd " CONFIGFS "; ! mkdir rxe0 spare absent 2>/dev/null");
	SHELL(test, "echo 0x28 >" DEFAULT "tos; read -r tos <" DEFAULT "tos; [ $tos = 40 ]\n"
		    "echo 'RoCE v2' >" DEFAULT "mode; read -r mode <" DEFAULT "mode\n"
		    "[ \"$mode\" = 'RoCE v2' ]; exec 2>/dev/null\n"
		    "for bad in 'IB/RoCE v1' v3; do ! echo $bad >" DEFAULT "mode || exit 1; done\n"
		    "! echo 256 >" DEFAULT "tos");
	end = end_resolve(end_new(test), RXE_IP, 9);
	KUNIT_EXPECT_EQ(test, end->id->route.path_rec->traffic_class, 0x28);

	/* A folder outlives its device. */
	spare_remove_device(NULL);
	SHELL(test, "cd " CONFIGFS "spare/ports/1; ! read -r tos <default_roce_tos");
}

static void a_vlans_priority_is_the_service_level(struct kunit *test)
{
	struct end *end;

	SHELL(test, "exec ip -batch - <<END\n"
		    "link add tagged link eth0 group 77 up type vlan id 5 egress-qos-map 6:3\n"
		    "address add " VLAN_IP "/32 dev tagged\nEND");
	end = end_bind_patiently(end_new(test), VLAN_IP);
	rdma_set_service_type(end->id, IPTOS_LOWDELAY);
	KUNIT_EXPECT_EQ(test, end_resolve(end, VLAN_IP, 9)->id->route.path_rec->sl, 3);
}

static struct kunit_case host_cases[] = {
	FABRIC_CASE(a_wildcard_follows_devices),
	FABRIC_CASE(removal_reaches_every_id_and_waits),
	KUNIT_CASE(destroy_interrupts_a_blocked_connect),
	KUNIT_CASE(resolution_says_what_is_missing),
	KUNIT_CASE(loopback_stands_for_the_first_device),
	KUNIT_CASE(a_new_mac_reaches_only_live_ids),
	KUNIT_CASE(a_blank_mac_is_no_move),
	KUNIT_CASE(refusing_a_new_mac_closes_the_connection),
	KUNIT_CASE(a_new_mac_stays_in_its_namespace),
	KUNIT_CASE(a_failover_is_an_address_change),
	KUNIT_CASE(soft_roce_is_refused_in_another_namespace),
	KUNIT_CASE(an_id_outlives_its_namespaces_name),
	KUNIT_CASE(configfs_sets_a_ports_defaults),
	KUNIT_CASE(a_vlans_priority_is_the_service_level),
	{}
};

static int host_init(struct kunit_suite *suite)
{
	return shell("exec ip -batch - <<END\nlink add spare index 77 group 77 up type dummy\n"
		     "address add " SPARE_IP "/24 dev spare\nEND") ? -ENODEV : 0;
}

static void host_exit(struct kunit_suite *suite)
{
	shell("exec ip link del group 77");
}

static struct kunit_suite host_suite = {
	.name		= "cma_host",
	.suite_init	= host_init,
	.suite_exit	= host_exit,
	.test_cases	= host_cases,
};

kunit_test_suite(host_suite);
