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

/* Unanswered pings in a row after which an answer is news, and an outage is logged. */
#define MISSES_AWAY	3
#define MISSES_DOWN	8

/**
 * struct rpcrdma_lookout - what is known of one server's address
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
struct rpcrdma_lookout {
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

/* Guards the list, and each lookout's clients. */
static DEFINE_SPINLOCK(lookouts_lock);
static LIST_HEAD(lookouts);
static struct workqueue_struct *ping_wq;

static int send_echo(struct socket *sock, bool ipv6)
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
static bool await_echo(struct socket *sock, bool ipv6)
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
static bool ping(struct rpcrdma_lookout *lookout)
{
	struct sockaddr *addr = (struct sockaddr *)&lookout->addr;
	bool ipv6 = addr->sa_family == AF_INET6;
	struct socket *sock;
	bool answered;

	if (sock_create_kern(lookout->net, addr->sa_family, SOCK_RAW,
			     ipv6 ? IPPROTO_ICMPV6 : IPPROTO_ICMP, &sock))
		return false;
	answered = !kernel_connect(sock, (void *)addr, rdma_addr_size(addr), 0) &&
		   send_echo(sock, ipv6) > 0 && await_echo(sock, ipv6);
	sock_release(sock);
	return answered;
}

static void announce_return(struct rpcrdma_lookout *lookout)
{
	struct rpcrdma_client *client;

	guard(spinlock)(&lookouts_lock);
	list_for_each_entry(client, &lookout->clients, lookout_node) {
		atomic_set(&client->dialler.server_returned, 1);
		rpcrdma_dialler_wake(&client->dialler);
	}
}

static void free_lookout(struct kref *ref)
{
	struct rpcrdma_lookout *lookout = container_of(ref, struct rpcrdma_lookout, ref);

	put_net(lookout->net);
	kfree(lookout);
}

static void look(struct rpcrdma_lookout *lookout)
{
	/* A little under a tick, or one client's asking would count only every other time. */
	WRITE_ONCE(lookout->next_ping, get_jiffies_64() + RPCRDMA_CLIENT_TICK * 3 / 4);
	if (!ping(lookout)) {
		WRITE_ONCE(lookout->misses, min(lookout->misses + 1, MISSES_DOWN));
		return;
	}
	if (lookout->misses >= MISSES_AWAY)
		announce_return(lookout);
	WRITE_ONCE(lookout->misses, 0);
	WRITE_ONCE(lookout->has_heard, true);
}

static bool is_due(const struct rpcrdma_lookout *lookout)
{
	return time_after_eq64(get_jiffies_64(), READ_ONCE(lookout->next_ping));
}

static void look_work(struct work_struct *work)
{
	struct rpcrdma_lookout *lookout = container_of(work, struct rpcrdma_lookout, work);
	unsigned int flags = rpcrdma_memalloc_save(false);

	if (is_due(lookout))
		look(lookout);
	memalloc_flags_restore(flags);
	kref_put(&lookout->ref, free_lookout);
}

/* Have the server pinged, unless that has just been done.  Does not sleep. */
void rpcrdma_lookout_ask(struct rpcrdma_lookout *lookout)
{
	if (!is_due(lookout))
		return;
	kref_get(&lookout->ref);
	if (!queue_work(ping_wq, &lookout->work))
		kref_put(&lookout->ref, free_lookout);
}

bool rpcrdma_lookout_has_heard(const struct rpcrdma_lookout *lookout)
{
	return READ_ONCE(lookout->has_heard);
}

/* Whether a server that used to answer has stopped.  It is stale unless someone asks. */
bool rpcrdma_lookout_is_down(const struct rpcrdma_lookout *lookout)
{
	return rpcrdma_lookout_has_heard(lookout) && READ_ONCE(lookout->misses) >= MISSES_DOWN;
}

static bool watches(const struct rpcrdma_lookout *lookout, const struct net *net,
		    const struct sockaddr *server)
{
	return net_eq(lookout->net, net) &&
	       rpc_cmp_addr((const struct sockaddr *)&lookout->addr, server);
}

static struct rpcrdma_lookout *find_or_add(struct rpcrdma_lookout *spare, struct net *net,
					   const struct sockaddr *server)
{
	struct rpcrdma_lookout *lookout;

	lockdep_assert_held(&lookouts_lock);
	list_for_each_entry(lookout, &lookouts, node) {
		if (watches(lookout, net, server)) {
			kref_get(&lookout->ref);
			kfree(spare);
			return lookout;
		}
	}
	kref_init(&spare->ref);
	spare->net = get_net(net);
	memcpy(&spare->addr, server, rdma_addr_size(server));
	INIT_LIST_HEAD(&spare->clients);
	INIT_WORK(&spare->work, look_work);
	list_add(&spare->node, &lookouts);
	return spare;
}

/* Give @client, which has no link, the lookout for @server.  Returns 0 or -ENOMEM. */
int rpcrdma_lookout_join(struct rpcrdma_client *client, const struct sockaddr *server)
{
	struct net *net = client->xprt.xprt_net;
	struct rpcrdma_lookout *spare;

	if (client->lookout && watches(client->lookout, net, server))
		return 0;
	spare = kzalloc(sizeof(*spare), GFP_NOIO);
	if (!spare)
		return -ENOMEM;
	rpcrdma_lookout_leave(client);

	guard(spinlock)(&lookouts_lock);
	client->lookout = find_or_add(spare, net, server);
	list_add(&client->lookout_node, &client->lookout->clients);
	return 0;
}

void rpcrdma_lookout_leave(struct rpcrdma_client *client)
{
	struct rpcrdma_lookout *lookout = client->lookout;

	if (!lookout)
		return;
	scoped_guard(spinlock, &lookouts_lock) {
		list_del(&client->lookout_node);
		if (list_empty(&lookout->clients))
			list_del(&lookout->node);
	}
	client->lookout = NULL;
	kref_put(&lookout->ref, free_lookout);
}

/* Every transport that has ever connected has a lookout. */
static int on_paths_changed(struct notifier_block *block, unsigned long event, void *net)
{
	struct rpcrdma_lookout *lookout;
	struct rpcrdma_client *client;

	guard(spinlock)(&lookouts_lock);
	list_for_each_entry(lookout, &lookouts, node)
		if (net_eq(lookout->net, net))
			list_for_each_entry(client, &lookout->clients, lookout_node)
				rpcrdma_dialler_wake(&client->dialler);
	return NOTIFY_DONE;
}

static struct notifier_block paths_notifier = { .notifier_call = on_paths_changed };

int rpcrdma_lookouts_init(void)
{
	ping_wq = alloc_workqueue("rpcrdma_ping", WQ_UNBOUND, WQ_UNBOUND_MAX_ACTIVE);
	if (!ping_wq)
		return -ENOMEM;
	rdma_mpath_register(&paths_notifier);
	return 0;
}

void rpcrdma_lookouts_exit(void)
{
	rdma_mpath_unregister(&paths_notifier);
	destroy_workqueue(ping_wq);
}
