// SPDX-License-Identifier: GPL-2.0-only
/*
 * Noticing that a server has gone away, and that it is back.
 *
 * A link cannot be asked that: whatever it sends during an outage ends it, and
 * with it the replies and callbacks that it would have carried afterwards.  So a
 * silent server is pinged, once for all the transports that lead to it.  Ping
 * only ever hastens things.  Where it is filtered, the RPCs' timeouts do the work.
 */
#include <linux/icmp.h>
#include <linux/icmpv6.h>
#include <linux/ip.h>
#include <linux/sunrpc/addr.h>
#include <net/checksum.h>
#include <net/sock.h>

#include "client.h"

/* Unanswered pings in a row after which an answer shows a return, and an outage is logged. */
#define MISSES_AWAY	3
#define MISSES_DOWN	8

/**
 * struct rpcrdma_pinger - what is known of one server's address
 * @node: in the list of all
 * @ref: one for each client, and one while @work is queued or running
 * @net: held
 * @addr: the port does not matter
 * @clients: the transports that lead there
 * @work: pings once
 * @next_ping: the earliest time for that, in 64-bit jiffies
 * @misses: unanswered pings in a row
 * @has_heard: whether any was ever answered
 */
struct rpcrdma_pinger {
	struct list_head node;
	struct kref ref;
	struct net *net;
	struct sockaddr_storage addr;
	struct list_head clients;
	struct work_struct work;
	u64 next_ping;
	unsigned int misses;
	bool has_heard;
};

/* Guards the list, and each pinger's clients. */
static DEFINE_SPINLOCK(pingers_lock);
static LIST_HEAD(pingers);
static struct workqueue_struct *ping_wq;

static int rpcrdma_send_echo(struct socket *sock, bool ipv6)
{
	/* The two protocols have one layout, and IPv6's sockets fill in the checksum. */
	struct icmphdr echo = { .type = ipv6 ? ICMPV6_ECHO_REQUEST : ICMP_ECHO };
	struct kvec data = { &echo, sizeof(echo) };
	struct msghdr msg = { .msg_flags = MSG_DONTWAIT };

	echo.un.echo.id = htons(get_random_u16());
	if (!ipv6)
		echo.checksum = ip_compute_csum(&echo, sizeof(echo));
	return kernel_sendmsg(sock, &msg, &data, 1, sizeof(echo));
}

/* The answer to any echo will do, so a round trip may be longer than the wait. */
static bool rpcrdma_await_echo(struct socket *sock, bool ipv6)
{
	unsigned long deadline = jiffies + RPCRDMA_CLIENT_TICK;

	for (long left = RPCRDMA_CLIENT_TICK; left > 0; left = deadline - jiffies) {
		u8 packet[sizeof(struct iphdr) + MAX_IPOPTLEN + 1] = {};
		struct kvec data = { packet, sizeof(packet) };
		struct msghdr msg = {};
		int size, start;

		sock->sk->sk_rcvtimeo = left;
		size = kernel_recvmsg(sock, &msg, &data, 1, sizeof(packet), 0);
		if (size < 0)
			break;
		/* IPv4's sockets keep the IP header. */
		start = ipv6 ? 0 : 4 * (packet[0] & 0xf);
		if (start < size && packet[start] == (ipv6 ? ICMPV6_ECHO_REPLY : ICMP_ECHOREPLY))
			return true;
	}
	return false;
}

/* A new socket each time follows changes of route and of source address. */
static bool rpcrdma_pinger_ping(struct rpcrdma_pinger *pinger)
{
	struct sockaddr *addr = (struct sockaddr *)&pinger->addr;
	bool ipv6 = addr->sa_family == AF_INET6;
	struct socket *sock;
	bool answered;

	if (sock_create_kern(pinger->net, addr->sa_family, SOCK_RAW,
			     ipv6 ? IPPROTO_ICMPV6 : IPPROTO_ICMP, &sock))
		return false;
	answered = !kernel_connect(sock, (void *)addr, rdma_addr_size(addr), 0) &&
		   rpcrdma_send_echo(sock, ipv6) > 0 && rpcrdma_await_echo(sock, ipv6);
	sock_release(sock);
	return answered;
}

static void rpcrdma_announce_return(struct rpcrdma_pinger *pinger)
{
	struct rpcrdma_client *client;

	guard(spinlock)(&pingers_lock);
	list_for_each_entry(client, &pinger->clients, pinger_node) {
		atomic_set(&client->connector.server_returned, 1);
		rpcrdma_connector_wake(&client->connector);
	}
}

static void rpcrdma_free_pinger(struct kref *ref)
{
	struct rpcrdma_pinger *pinger = container_of(ref, struct rpcrdma_pinger, ref);

	put_net(pinger->net);
	kfree(pinger);
}

static void rpcrdma_pinger_look(struct rpcrdma_pinger *pinger)
{
	/* A little under a tick, or one client's asking would count only every other time. */
	WRITE_ONCE(pinger->next_ping, get_jiffies_64() + RPCRDMA_CLIENT_TICK * 3 / 4);
	if (!rpcrdma_pinger_ping(pinger)) {
		WRITE_ONCE(pinger->misses, min(pinger->misses + 1, MISSES_DOWN));
		return;
	}
	if (pinger->misses >= MISSES_AWAY)
		rpcrdma_announce_return(pinger);
	WRITE_ONCE(pinger->misses, 0);
	WRITE_ONCE(pinger->has_heard, true);
}

static bool rpcrdma_pinger_is_due(const struct rpcrdma_pinger *pinger)
{
	return time_after_eq64(get_jiffies_64(), READ_ONCE(pinger->next_ping));
}

static void rpcrdma_look_work(struct work_struct *work)
{
	struct rpcrdma_pinger *pinger = container_of(work, struct rpcrdma_pinger, work);
	unsigned int flags = rpcrdma_memalloc_save(false);

	if (rpcrdma_pinger_is_due(pinger))
		rpcrdma_pinger_look(pinger);
	memalloc_flags_restore(flags);
	kref_put(&pinger->ref, rpcrdma_free_pinger);
}

/* Have the server pinged, unless that has just been done.  Does not sleep. */
void rpcrdma_pinger_ask(struct rpcrdma_pinger *pinger)
{
	if (!rpcrdma_pinger_is_due(pinger))
		return;
	kref_get(&pinger->ref);
	if (!queue_work(ping_wq, &pinger->work))
		kref_put(&pinger->ref, rpcrdma_free_pinger);
}

bool rpcrdma_pinger_has_heard(const struct rpcrdma_pinger *pinger)
{
	return READ_ONCE(pinger->has_heard);
}

/* Whether a server that used to answer has stopped.  It is stale unless someone asks. */
bool rpcrdma_pinger_is_down(const struct rpcrdma_pinger *pinger)
{
	return rpcrdma_pinger_has_heard(pinger) && READ_ONCE(pinger->misses) >= MISSES_DOWN;
}

static bool rpcrdma_pinger_watches(const struct rpcrdma_pinger *pinger, const struct net *net,
				   const struct sockaddr *server)
{
	return net_eq(pinger->net, net) &&
	       rpc_cmp_addr((const struct sockaddr *)&pinger->addr, server);
}

static struct rpcrdma_pinger *rpcrdma_find_or_add(struct rpcrdma_pinger *spare, struct net *net,
						  const struct sockaddr *server)
{
	struct rpcrdma_pinger *pinger;

	lockdep_assert_held(&pingers_lock);
	list_for_each_entry(pinger, &pingers, node) {
		if (rpcrdma_pinger_watches(pinger, net, server)) {
			kref_get(&pinger->ref);
			kfree(spare);
			return pinger;
		}
	}
	kref_init(&spare->ref);
	spare->net = get_net(net);
	memcpy(&spare->addr, server, rdma_addr_size(server));
	INIT_LIST_HEAD(&spare->clients);
	INIT_WORK(&spare->work, rpcrdma_look_work);
	list_add(&spare->node, &pingers);
	return spare;
}

/* Give @client, which has no link, the pinger for @server.  Returns 0 or -ENOMEM. */
int rpcrdma_pinger_join(struct rpcrdma_client *client, const struct sockaddr *server)
{
	struct net *net = client->xprt.xprt_net;
	struct rpcrdma_pinger *spare;

	if (client->pinger && rpcrdma_pinger_watches(client->pinger, net, server))
		return 0;
	spare = kzalloc(sizeof(*spare), GFP_NOIO);
	if (!spare)
		return -ENOMEM;
	rpcrdma_pinger_leave(client);

	guard(spinlock)(&pingers_lock);
	client->pinger = rpcrdma_find_or_add(spare, net, server);
	list_add(&client->pinger_node, &client->pinger->clients);
	return 0;
}

void rpcrdma_pinger_leave(struct rpcrdma_client *client)
{
	struct rpcrdma_pinger *pinger = client->pinger;

	if (!pinger)
		return;
	scoped_guard(spinlock, &pingers_lock) {
		list_del(&client->pinger_node);
		if (list_empty(&pinger->clients))
			list_del(&pinger->node);
	}
	client->pinger = NULL;
	kref_put(&pinger->ref, rpcrdma_free_pinger);
}

/* Every transport that has ever connected has a pinger. */
static int rpcrdma_on_paths_changed(struct notifier_block *block, unsigned long event, void *net)
{
	struct rpcrdma_pinger *pinger;
	struct rpcrdma_client *client;

	guard(spinlock)(&pingers_lock);
	list_for_each_entry(pinger, &pingers, node)
		if (net_eq(pinger->net, net))
			list_for_each_entry(client, &pinger->clients, pinger_node)
				rpcrdma_connector_wake(&client->connector);
	return NOTIFY_DONE;
}

static struct notifier_block paths_notifier = { .notifier_call = rpcrdma_on_paths_changed };

int rpcrdma_pingers_init(void)
{
	ping_wq = alloc_workqueue("rpcrdma_ping", WQ_UNBOUND, WQ_UNBOUND_MAX_ACTIVE);
	if (!ping_wq)
		return -ENOMEM;
	rdma_mpath_register(&paths_notifier);
	return 0;
}

void rpcrdma_pingers_exit(void)
{
	rdma_mpath_unregister(&paths_notifier);
	destroy_workqueue(ping_wq);
}
