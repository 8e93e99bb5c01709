// SPDX-License-Identifier: GPL-2.0-only
/*
 * The listener step on iWARP: the MPA handshake of RFC 5044 on a TCP socket.
 * A bare TCP connect would not tell iWARP from other services, and closing one
 * before siw has accepted it makes that driver free its listener.
 */
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "check.h"

#include <rdma/hawser.h>

#define MPA_FLAG_CRC 0x40
#define MPA_FLAG_REJECT 0x20

struct mpa_frame {
	char key[16];
	uint8_t flags;
	uint8_t revision;
	uint16_t private_data_length;
};

static struct finding shake_hands(const struct path *path, int fd)
{
	struct mpa_frame frame = {
		"MPA ID Req Frame", MPA_FLAG_CRC, 1, htons(sizeof(RDMA_PROBE_DATA))
	};
	struct iovec request[] = {
		{ &frame, sizeof(frame) }, { RDMA_PROBE_DATA, sizeof(RDMA_PROBE_DATA) }
	};
	struct msghdr message = { .msg_iov = request, .msg_iovlen = ARRAY_SIZE(request) };
	unsigned int port = address_port(&path->peer);
	struct text host = address_host(&path->peer);
	int whole = sizeof(frame);

	setsockopt(fd, SOL_SOCKET, SO_RCVLOWAT, &whole, sizeof(whole));
	if (sendmsg(fd, &message, MSG_NOSIGNAL) < whole ||
	    !wait_until(fd, POLLIN, path->deadline) ||
	    recv(fd, &frame, whole, 0) != whole ||
	    memcmp(frame.key, "MPA ID Rep Frame", sizeof(frame.key)))
		return failed("It may be a plain TCP service, or it refused. 'cmstat' on the peer shows what listens.",
			      "%s has TCP port %u open, but gave no iWARP reply",
			      host.s, port);
	if (frame.flags & MPA_FLAG_REJECT)
		return failed("It may admit only its own clients.",
			      "%s has an iWARP listener on port %u, but refused the request",
			      host.s, port);
	return passed("%s accepts iWARP connections on port %u", host.s, port);
}

struct finding check_iwarp_listener(const struct path *path)
{
	unsigned int port = address_port(&path->peer);
	struct text host = address_host(&path->peer);
	struct finding finding;
	int fd, error;

	if (!port)
		return skipped("give a port to test an iWARP listener");
	fd = path_socket(path, SOCK_STREAM, 0, port);
	if (fd < 0)
		error = errno;
	else if (wait_until(fd, POLLOUT, path->deadline))
		error = socket_error(fd);
	else
		error = ETIMEDOUT;

	if (!error)
		finding = shake_hands(path, fd);
	else if (error == ECONNREFUSED)
		finding = failed("Start the service. A peer with iwpmd may listen on a mapped port.",
				 "%s refused TCP port %u", host.s, port);
	else
		finding = failed("Check for a filter on the way.",
				 "TCP port %u of %s: %s", port, host.s, strerror(error));
	if (fd >= 0)
		close(fd);
	return finding;
}
