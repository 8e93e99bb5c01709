// SPDX-License-Identifier: GPL-2.0-only
/* The MTU step: does a packet of RoCE's full size cross to the peer and back? */
#include <errno.h>
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "check.h"

#define ECHO_MS 800
#define STRAGGLER_MS 300
#define ECHO_ROUNDS 3
#define SMALL_ECHO 16
#define MAX_ROCE_MTU 4096
/* What the kernel subtracts from an interface's MTU before it rounds down. */
#define ROCE_HEADROOM 96
/* UDP, base transport and RDMA headers, and the CRC. */
#define ROCE_HEADERS 40

#define MTU_ADVICE "Give both hosts, and the switches between them, the same MTU."

struct pinger {
	int fd;
	bool v6;
	bool reads_ip_header;
	bool small_answered;
	bool large_answered;
	int fragment_size;		/* of a large answer that was split */
};

static bool pinger_open(struct pinger *pinger, const struct path *path)
{
	bool v6 = path->peer.sa.sa_family == AF_INET6;
	int protocol = v6 ? IPPROTO_ICMPV6 : IPPROTO_ICMP;
	int level = v6 ? IPPROTO_IPV6 : IPPROTO_IP;
	int never_fragment = IP_PMTUDISC_DO, on = 1;

	*pinger = (struct pinger){ .v6 = v6 };
	pinger->fd = path_socket(path, SOCK_DGRAM, protocol, 0);
	if (pinger->fd < 0) {
		pinger->fd = path_socket(path, SOCK_RAW, protocol, 0);
		pinger->reads_ip_header = !v6;
	}
	if (pinger->fd < 0)
		return false;
	setsockopt(pinger->fd, level, v6 ? IPV6_MTU_DISCOVER : IP_MTU_DISCOVER,
		   &never_fragment, sizeof(never_fragment));
	setsockopt(pinger->fd, level, v6 ? IPV6_RECVFRAGSIZE : IP_RECVFRAGSIZE,
		   &on, sizeof(on));
	return true;
}

/* The two versions of ICMP lay an echo out alike. */
static void pinger_send(const struct pinger *pinger, size_t size)
{
	union {
		struct icmphdr header;
		uint16_t words[(MAX_ROCE_MTU + ROCE_HEADERS) / 2];
	} echo;
	uint32_t sum;

	memset(&echo, 0, sizeof(echo));
	echo.header.type = pinger->v6 ? ICMP6_ECHO_REQUEST : ICMP_ECHO;
	echo.header.un.echo.id = getpid();
	sum = echo.words[0] + echo.header.un.echo.id;
	echo.header.checksum = ~(sum + (sum >> 16));
	send(pinger->fd, &echo, size, 0);
}

static void pinger_receive(struct pinger *pinger, size_t large_size)
{
	uint8_t packet[2 * MAX_ROCE_MTU];
	struct iovec buffer = { packet, sizeof(packet) };
	struct cmsghdr control[4];
	struct msghdr message = {
		.msg_iov = &buffer,
		.msg_iovlen = 1,
		.msg_control = control,
		.msg_controllen = sizeof(control),
	};
	ssize_t size = recvmsg(pinger->fd, &message, 0);
	size_t start;

	if (size <= 0)
		return;
	start = pinger->reads_ip_header ? 4 * (packet[0] & 0xf) : 0;
	if (packet[start] != (pinger->v6 ? ICMP6_ECHO_REPLY : ICMP_ECHOREPLY))
		return;
	if (size - start == SMALL_ECHO)
		pinger->small_answered = true;
	if (size - start != large_size)
		return;
	pinger->large_answered = true;
	if (CMSG_FIRSTHDR(&message))
		memcpy(&pinger->fragment_size, CMSG_DATA(control), sizeof(int));
}

static void ping_both_sizes(struct pinger *pinger, size_t large_size)
{
	uint64_t deadline = now_ms() + ECHO_MS;
	int round;

	for (round = 0; round < ECHO_ROUNDS; round++) {
		pinger_send(pinger, large_size);
		pinger_send(pinger, SMALL_ECHO);
	}
	while (!pinger->large_answered && now_ms() < deadline &&
	       wait_until(pinger->fd, POLLIN, deadline)) {
		bool first = !pinger->small_answered;

		pinger_receive(pinger, large_size);
		if (first && pinger->small_answered)
			deadline = now_ms() + STRAGGLER_MS;
	}
}

struct finding check_mtu(struct path *path)
{
	int link_mtu = atoi(text_from_file("/sys/class/net/%s/mtu", path->interface).s);
	int roce_mtu = MAX_ROCE_MTU;
	struct pinger pinger;
	struct text ours;

	if (path->transport != TRANSPORT_ROCE)
		return skipped("only RoCE needs both ends to have one MTU");
	while (roce_mtu > 256 && roce_mtu + ROCE_HEADROOM > link_mtu)
		roce_mtu /= 2;
	ours = text_format("path MTU %d (%s MTU %d)", roce_mtu, path->interface,
			   link_mtu);

	if (!pinger_open(&pinger, path))
		return skipped("%s; cannot ping to test it: %s", ours.s,
			       strerror(errno));
	ping_both_sizes(&pinger, roce_mtu + ROCE_HEADERS);
	close(pinger.fd);

	if (pinger.fragment_size)
		return failed(MTU_ADVICE, "%s, but the peer splits packets at %d bytes",
			      ours.s, pinger.fragment_size);
	if (pinger.large_answered)
		return passed("%s crosses in both directions", ours.s);
	if (pinger.small_answered)
		return failed(MTU_ADVICE, "%s, but only small pings are answered",
			      ours.s);
	path->ping_unanswered = true;
	return skipped("%s; no ping is answered", ours.s);
}
