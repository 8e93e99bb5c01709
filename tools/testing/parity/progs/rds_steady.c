// SPDX-License-Identifier: GPL-2.0
/*
 * RDS's promise, checked at both ends: once, whole and in order.
 *
 *   ask LOCAL PEER...	each worker has a socket, and sends bursts to a peer
 *   echo LOCAL		returns each message; another port is never read
 *   flood LOCAL PEER	fills -w sockets with messages for that other port
 *   sweep LOCAL FIRST	pings -w addresses from one socket
 */
#include <arpa/inet.h>
#include <linux/rds.h>

#include "steady.h"

#define USAGE "usage: rds_steady " STEADY_USAGE " [-t] ask|echo|flood|sweep LOCAL PEER...  -t: TCP"

#define ECHO_PORT	4000
#define DEAF_PORT	4001
#define MAX_SIZE	100000
/* Less than a receive buffer, so that a worker need not read while it sends. */
#define BURST_BYTES	96000
#define MAX_BURST	4

struct header {
	uint32_t epoch, number;
};

struct asker {
	int fd;
	uint32_t number;
	char *wanted, *got;
};

static int transport = RDS_TRANS_IB, peer_count;
static char *local, **peers;

static struct sockaddr_in address_of(const char *host, int port)
{
	return (struct sockaddr_in){ AF_INET, htons(port), { inet_addr(host) } };
}

static int open_rds(int port)
{
	struct sockaddr_in address = address_of(local, port);
	int fd = socket(AF_RDS, SOCK_SEQPACKET, 0);

	if (fd < 0 || setsockopt(fd, SOL_RDS, SO_RDS_TRANSPORT, &transport, sizeof(transport)) ||
	    bind(fd, (struct sockaddr *)&address, sizeof(address)))
		err(1, "bind to %s", local);
	return fd;
}

static bool put(int fd, const void *data, ssize_t length, int flags, struct sockaddr_in to)
{
	while (sendto(fd, data, length, flags, (struct sockaddr *)&to, sizeof(to)) != length)
		if (errno != EINTR)
			return false;
	return true;
}

static size_t get(int fd, void *data, size_t room, struct sockaddr_in *from)
{
	socklen_t from_length = sizeof(*from);
	ssize_t length;

	while ((length = recvfrom(fd, data, room, MSG_TRUNC, (void *)from, &from_length)) < 0)
		if (errno != EINTR)
			err(1, "recvfrom");
	if (length < sizeof(struct header) || length > room)
		wrong("a message of %zd bytes", length);
	return length;
}

static void compose(struct worker *worker, uint32_t number, size_t length)
{
	struct asker *asker = worker->state;

	fill(asker->wanted, length, worker, number);
	*(struct header *)asker->wanted = (struct header){ epoch, number };
}

static void open_asker(struct worker *worker)
{
	struct asker *asker = must_allocate(sizeof(*asker));

	*asker = (struct asker){
		.fd = open_rds(0),
		.wanted = must_allocate(size + 2 * sizeof(struct header)),
		.got = must_allocate(MAX_SIZE),
	};
	worker->state = asker;
}

static bool exchange(struct worker *worker)
{
	struct sockaddr_in from, to = address_of(peers[worker->number % peer_count], ECHO_PORT);
	size_t lengths[MAX_BURST], total = 0, length;
	struct asker *asker;
	int burst;

	if (!worker->state)
		open_asker(worker);
	asker = worker->state;
	for (burst = 0; burst < MAX_BURST && total + size < BURST_BYTES; burst++) {
		lengths[burst] = sizeof(struct header) + pick_length(worker);
		total += lengths[burst];
		compose(worker, asker->number + burst, lengths[burst]);
		if (!put(asker->fd, asker->wanted, lengths[burst], 0, to))
			err(1, "sendto");
	}
	for (int i = 0; i < burst; i++, asker->number++) {
		struct header *header = (struct header *)asker->got;

		/* An earlier owner of this port may still be answered. */
		do {
			length = get(asker->fd, asker->got, MAX_SIZE, &from);
		} while (header->epoch != epoch);
		if (header->number != asker->number)
			wrong("answer %u came in place of %u", header->number, asker->number);
		compose(worker, asker->number, lengths[i]);
		if (length != lengths[i] || memcmp(asker->got, asker->wanted, length))
			wrong("answer %u is damaged", asker->number);
	}
	return true;
}

static int echo(void)
{
	struct header *message = must_allocate(MAX_SIZE);
	static struct header next[UINT16_MAX + 1];
	int fd = open_rds(ECHO_PORT);

	open_rds(DEAF_PORT);
	dprintf(1, "ready\n");
	for (;;) {
		struct sockaddr_in from;
		size_t length = get(fd, message, MAX_SIZE, &from);
		struct header *due = &next[from.sin_port];

		if (message->epoch != due->epoch)
			*due = (struct header){ message->epoch, 0 };
		if (message->number != due->number++)
			wrong("message %u came in place of %u", message->number, due->number - 1);
		if (!put(fd, message, length, 0, from))
			err(1, "sendto");
	}
}

/* These two mind no refusal: it is the other users who are judged. */
static void flood(void)
{
	static char data[MAX_SIZE];

	for (unsigned int i = 0; i < workers; i++) {
		int fd = open_rds(0);

		for (int sent = 0; sent < 2; sent++)
			put(fd, data, sizeof(data), MSG_DONTWAIT, address_of(*peers, DEAF_PORT));
	}
}

static void sweep(void)
{
	struct sockaddr_in to = address_of(*peers, 0);
	int fd = open_rds(0);

	for (unsigned int i = 0; i < workers; i++) {
		put(fd, NULL, 0, MSG_DONTWAIT, to);
		to.sin_addr.s_addr = htonl(ntohl(to.sin_addr.s_addr) + 1);
	}
}

int main(int argc, char **argv)
{
	const char *mode;
	int option;

	while ((option = getopt(argc, argv, STEADY_OPTIONS "t")) != -1) {
		if (option == 't')
			transport = RDS_TRANS_TCP;
		else if (!steady_option(option))
			errx(2, USAGE);
	}
	if (argc - optind < 2 || size >= BURST_BYTES)
		errx(2, USAGE);
	mode = argv[optind];
	local = argv[optind + 1];
	peers = argv + optind + 2;
	peer_count = argc - optind - 2;

	if (!strcmp(mode, "echo"))
		return echo();
	if (!peer_count)
		errx(2, USAGE);
	if (!strcmp(mode, "ask"))
		return steady();
	if (setuid(FIRST_UID - 1))
		err(1, "setuid");
	if (!strcmp(mode, "flood"))
		flood();
	else if (!strcmp(mode, "sweep"))
		sweep();
	else
		errx(2, USAGE);
	dprintf(1, "ready\n");
	return pause();
}
