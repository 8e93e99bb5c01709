// SPDX-License-Identifier: GPL-2.0-only
/*
 * Have siw read what a prompt peer has sent.
 *
 * siw's accept sends the MPA reply, and only then gives the socket's data to the
 * queue pair.  A message that comes in between stays unread until the next one,
 * for which the peer may be awaiting an answer.  siw uses the host's TCP, so we
 * can find the socket and repeat the notice that it missed.
 */
#include <compat/inet.h>

#include "iwcm.h"

/* The socket of a passive id, with a reference, or NULL. */
static struct sock *iwcm_find_socket(struct iwcm_id *id)
{
	const struct sockaddr_in6 *local6 = (void *)&id->cm.m_local_addr;
	const struct sockaddr_in6 *peer6 = (void *)&id->cm.m_remote_addr;
	const struct sockaddr_in *local = (void *)local6, *peer = (void *)peer6;
	struct ib_device *ib = id->cm.device;
	struct net_device *ndev;

	guard(rcu)();
	ndev = rcu_dereference(ib->port_data[rdma_start_port(ib)].netdev);
	if (!ndev)
		return NULL;
	if (local->sin_family == AF_INET)
		return inet_lookup_established(dev_net(ndev), peer->sin_addr.s_addr, peer->sin_port,
					       local->sin_addr.s_addr, local->sin_port,
					       ndev->ifindex);
	if (!IS_ENABLED(CONFIG_IPV6))
		return NULL;
	return __inet6_lookup_established(dev_net(ndev), &peer6->sin6_addr, peer6->sin6_port,
					  &local6->sin6_addr, ntohs(local6->sin6_port),
					  ndev->ifindex, 0);
}

static void iwcm_repeat_data_ready(struct sock *sk)
{
	lock_sock(sk);
	if (!skb_queue_empty(&sk->sk_receive_queue)) {
		/* siw's callbacks expect a softirq. */
		local_bh_disable();
		sk->sk_data_ready(sk);
		local_bh_enable();
	}
	release_sock(sk);
}

/* The provider's accept has succeeded. */
void iwcm_siw_accepted(struct iwcm_id *id)
{
	struct sock *sk;

	if (!iwcm_has_quirk(id, RDMA_QUIRK_MISSES_FIRST_DATA))
		return;
	sk = iwcm_find_socket(id);
	if (sk) {
		if (sk_fullsock(sk))
			iwcm_repeat_data_ready(sk);
		sock_gen_put(sk);
	}
}
