// SPDX-License-Identifier: GPL-2.0-only
/*
 * Pings for all of a namespace's paths, on one socket for each family.  ICMP needs
 * nothing of the peer, works on every fabric, and cannot harm a link that is only idle.
 */
#include <linux/icmp.h>
#include <linux/icmpv6.h>
#include <net/ip.h>
#include <net/sock.h>

#include "mpath.h"

/* The two protocols have one layout.  The answer brings the rest back. */
struct mpath_echo {
	struct icmphdr header;
	struct in6_addr peer;
	u64 cookie;
};

static void mpath_take_echo(struct sk_buff *skb, bool ipv6)
{
	struct mpath_echo echo;
	struct mpath_path *path;

	/* IPv4's sockets keep the IP header. */
	if (skb_copy_bits(skb, ipv6 ? 0 : ip_hdrlen(skb), &echo, sizeof(echo)) ||
	    echo.header.type != (ipv6 ? ICMPV6_ECHO_REPLY : ICMP_ECHOREPLY))
		return;
	guard(spinlock_bh)(&mpath_lock);
	path = mpath_find_by_cookie(&echo.peer, echo.cookie);
	if (!path)
		return;
	path->peer->pings_work = true;
	mpath_heard(path);
}

/* At once, so that no queue can overflow however many paths there are. */
static void mpath_data_ready(struct sock *sk)
{
	struct sk_buff *skb;

	while ((skb = skb_dequeue(&sk->sk_receive_queue))) {
		mpath_take_echo(skb, sk->sk_family == AF_INET6);
		consume_skb(skb);
	}
}

static struct socket *mpath_socket(struct mpath_net *table, bool ipv6)
{
	struct socket *sock = table->sockets[ipv6];

	if (sock || sock_create_kern(table->net, ipv6 ? AF_INET6 : AF_INET, SOCK_RAW,
				     ipv6 ? IPPROTO_ICMPV6 : IPPROTO_ICMP, &sock))
		return sock;
	/* Pings that wait for a dead path's ARP must not stop the others. */
	WRITE_ONCE(sock->sk->sk_sndbuf, INT_MAX / 4);
	WRITE_ONCE(sock->sk->sk_data_ready, mpath_data_ready);
	table->sockets[ipv6] = sock;
	return sock;
}

/* From the monitor.  With no local address, the route chooses.  Returns an errno or a size. */
int mpath_ping(struct mpath_net *table, const struct rdma_mpath_ends *ends, int ifindex,
	       u64 cookie)
{
	bool ipv6 = !ipv6_addr_v4mapped(&ends->peer);
	struct socket *sock = mpath_socket(table, ipv6);
	struct mpath_echo echo = {
		.header.type = ipv6 ? ICMPV6_ECHO_REQUEST : ICMP_ECHO,
		.header.un.echo.id = htons(cookie >> 48),
		.peer = ends->peer,
		.cookie = cookie,
	};
	unsigned long control[CMSG_SPACE(sizeof(struct in6_pktinfo)) / sizeof(long)];
	struct cmsghdr *source = (void *)control;
	struct kvec data = { &echo, sizeof(echo) };
	struct sockaddr_in6 to;
	struct msghdr msg = {
		.msg_name = rdma_mpath_sockaddr(&to, &ends->peer, 0),
		.msg_namelen = sizeof(to),
		.msg_control = control,
		.msg_flags = MSG_DONTWAIT,
	};

	if (!sock)
		return -ENOMEM;
	if (ipv6) {
		*source = (struct cmsghdr){ CMSG_LEN(sizeof(struct in6_pktinfo)), SOL_IPV6,
					    IPV6_PKTINFO };
		*(struct in6_pktinfo *)CMSG_DATA(source) =
			(struct in6_pktinfo){ ends->local, ifindex };
	} else {
		*source = (struct cmsghdr){ CMSG_LEN(sizeof(struct in_pktinfo)), SOL_IP,
					    IP_PKTINFO };
		*(struct in_pktinfo *)CMSG_DATA(source) =
			(struct in_pktinfo){ ifindex, { ends->local.s6_addr32[3] } };
		/* IPv6's sockets fill this in. */
		echo.header.checksum = ip_compute_csum(&echo, sizeof(echo));
	}
	msg.msg_controllen = source->cmsg_len;
	return kernel_sendmsg(sock, &msg, &data, 1, sizeof(echo));
}

void mpath_ping_stop(struct mpath_net *table)
{
	if (!table->sockets[0] && !table->sockets[1])
		return;
	for (int i = 0; i < ARRAY_SIZE(table->sockets); i++) {
		if (table->sockets[i])
			sock_release(table->sockets[i]);
		table->sockets[i] = NULL;
	}
	/* An answer may still be inside mpath_data_ready(). */
	synchronize_net();
}
