// SPDX-License-Identifier: GPL-2.0-only
/* Finds the socket of the host's own TCP under a connection on siw, which no verb gives. */
#include <rdma/cm_quirk.h>
#include <rdma/cm_verbs.h>
#include <rdma/rdma_cm.h>
#include <compat/inet.h>

static struct sock *rdma_stream_look_up(struct net *net, const struct rdma_addr *addr)
{
	const struct sockaddr_in6 *local6 = (const void *)&addr->src_addr;
	const struct sockaddr_in6 *peer6 = (const void *)&addr->dst_addr;
	const struct sockaddr_in *local = (const void *)&addr->src_addr;
	const struct sockaddr_in *peer = (const void *)&addr->dst_addr;
	int ifindex = addr->dev_addr.bound_dev_if;

	guard(rcu)();
	if (peer->sin_family == AF_INET)
		return inet_lookup_established(net, peer->sin_addr.s_addr,
					       peer->sin_port, local->sin_addr.s_addr,
					       local->sin_port, ifindex);
	if (!IS_ENABLED(CONFIG_IPV6))
		return NULL;
	return __inet6_lookup_established(net, &peer6->sin6_addr, peer6->sin6_port,
					  &local6->sin6_addr, ntohs(local6->sin6_port),
					  ifindex, 0);
}

/**
 * rdma_stream_get() - find a connection's TCP socket
 * @id: has a device
 *
 * Context: Any.
 * Return: a full socket, for sock_put(); NULL if there is none, as on an adapter.
 */
struct sock *rdma_stream_get(const struct rdma_cm_id *id)
{
	struct sock *sk;

	if (!rdma_has_quirk(id->device, RDMA_QUIRK_HOST_TCP))
		return NULL;
	sk = rdma_stream_look_up(&init_net, &id->route.addr);
	if (!sk || sk_fullsock(sk))
		return sk;
	sock_gen_put(sk);
	return NULL;
}
EXPORT_SYMBOL_GPL(rdma_stream_get);

/**
 * rdma_stream_discard() - have a connection's close drop what TCP has not delivered
 * @id: has a device, and is about to be closed
 *
 * Otherwise that data arrives when the path is back, long after it was sent again
 * on another.
 *
 * Context: Sleeps.
 */
void rdma_stream_discard(const struct rdma_cm_id *id)
{
	struct sock *sk = rdma_stream_get(id);

	if (!sk)
		return;
	sock_no_linger(sk);
	sock_put(sk);
}
EXPORT_SYMBOL_GPL(rdma_stream_discard);
