// SPDX-License-Identifier: GPL-2.0-only
/*
 * RDS traffic for tests and benchmarks.
 *
 * rdsload echo LOCAL            return every message to its sender
 * rdsload ask LOCAL PEER        time -n exchanges, -w in flight; -p 0 pings
 * rdsload stream LOCAL PEER     send numbered messages from -k sockets until
 *                               SIGUSR1 or -n each, and verify the peer's
 * rdsload cross LOCAL PEER      with the same on PEER, ping at the same moment
 *                               between -n new pairs of addresses
 */
#include <arpa/inet.h>
#include <endian.h>
#include <err.h>
#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define MAX_SIZE	0x100000
#define MAX_SOCKETS	64
#define PROGRESS_EVERY	20

static const char *local, *peer;
static int port = 4000, count = 1, window = 1, size = 64, sockets = 1;
static int send_pause_us, read_pause_us, rcvbuf = 4 << 20;
static atomic_int stopping;

struct address {
	struct sockaddr_storage name;
	socklen_t len;
};

static long long now_ns(void)
{
	struct timespec ts;

	clock_gettime(CLOCK_MONOTONIC, &ts);
	return ts.tv_sec * 1000000000LL + ts.tv_nsec;
}

static struct address resolve(const char *host, int port_number)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST };
	struct address address;
	struct addrinfo *found;

	if (getaddrinfo(host, NULL, &hints, &found))
		errx(2, "bad address %s", host);
	memcpy(&address.name, found->ai_addr, found->ai_addrlen);
	address.len = found->ai_addrlen;
	((struct sockaddr_in *)&address.name)->sin_port = htons(port_number);
	freeaddrinfo(found);
	return address;
}

static int open_rds(struct address address)
{
	int fd = socket(AF_RDS, SOCK_SEQPACKET, 0), sndbuf = size > 4096 ? 2 * MAX_SIZE : 1 << 16;

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDBUFFORCE, &sndbuf, sizeof(sndbuf)) ||
	    setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &rcvbuf, sizeof(rcvbuf)))
		err(1, "socket");
	if (bind(fd, (struct sockaddr *)&address.name, address.len))
		err(1, "bind");
	return fd;
}

static void put(int fd, const void *data, int len, const struct address *to)
{
	while (sendto(fd, data, len, 0, (const struct sockaddr *)&to->name, to->len) != len)
		if (errno != EINTR)
			err(1, "sendto");
}

static int get(int fd, void *data, struct address *from)
{
	for (;;) {
		int len;

		from->len = sizeof(from->name);
		len = recvfrom(fd, data, MAX_SIZE, 0, (struct sockaddr *)&from->name, &from->len);
		if (len >= 0)
			return len;
		if (errno != EINTR)
			err(1, "recvfrom");
	}
}

static int echo(void)
{
	static char data[MAX_SIZE];
	struct address from;
	int fd;

	size = MAX_SIZE;
	fd = open_rds(resolve(local, port));
	puts("ready");
	for (;;)
		put(fd, data, get(fd, data, &from), &from);
	return 0;
}

/* The first exchange is timed apart, since it may have to connect. */
static int ask(void)
{
	struct address to = resolve(peer, port), from;
	int fd = open_rds(resolve(local, 0)), sent = 0;
	static char data[MAX_SIZE];
	long long start, first;

	if (!port)
		size = 0;
	start = now_ns();
	put(fd, data, size, &to);
	get(fd, data, &from);
	first = now_ns() - start;

	start = now_ns();
	for (int got = 0; got < count; got++) {
		for (; sent < count && sent - got < window; sent++)
			put(fd, data, size, &to);
		if (get(fd, data, &from) != size)
			errx(1, "an answer of the wrong size");
	}
	printf("{\"first_ns\": %lld, \"each_ns\": %lld}\n", first,
	       (now_ns() - start) / (count ?: 1));
	return 0;
}

struct numbered {
	uint32_t socket;
	uint32_t number;
	uint32_t last;
	uint32_t checksum;
	uint32_t body[];
};

static uint32_t mix(uint32_t x)
{
	x = (x ^ x >> 16) * 0x45d9f3b;
	return (x ^ x >> 16) * 0x45d9f3b + 1;
}

/* Mostly short, often at a boundary of copying or fragmenting, sometimes the most. */
static int length_of(uint32_t socket, uint32_t number)
{
	static const int edges[] = { 208, 1792, 4096, 8192 };
	uint32_t dice = mix(mix(socket) + number), len = dice >> 8;

	if (dice % 64 == 0)
		len = size;
	else if (dice % 16 == 0)
		len %= size;
	else if (dice % 4 == 0)
		len = edges[len % 4] + len / 4 % 3 - 1;
	else
		len %= 300;
	if (len > size)
		len = size;
	return len < sizeof(struct numbered) ? sizeof(struct numbered) : len;
}

static uint32_t checksum(const struct numbered *msg, int len)
{
	int bytes = len - sizeof(*msg);
	uint32_t sum = 0, tail = 0;

	for (int i = 0; i < bytes / 4; i++)
		sum = sum * 31 + le32toh(msg->body[i]);
	memcpy(&tail, &msg->body[bytes / 4], bytes % 4);
	return sum * 31 + le32toh(tail);
}

/* To or from little-endian, since the peer may be another kind of processor. */
static void swap_header(struct numbered *msg)
{
	msg->socket = htole32(msg->socket);
	msg->number = htole32(msg->number);
	msg->last = htole32(msg->last);
	msg->checksum = htole32(msg->checksum);
}

static void *send_stream(void *arg)
{
	struct numbered *msg = calloc(1, MAX_SIZE + 4);
	int fd, len;
	struct address to = resolve(peer, port);

	if (!msg)
		err(1, "calloc");
	msg->socket = (uintptr_t)arg;
	fd = open_rds(resolve(local, port + 1 + msg->socket));
	for (; !msg->last; msg->number++) {
		len = length_of(msg->socket, msg->number);
		for (int i = 0; i <= (len - sizeof(*msg)) / 4; i++)
			msg->body[i] = (msg->number * MAX_SOCKETS + msg->socket) * 0x9e3779b1 + i;
		msg->checksum = checksum(msg, len);
		msg->last = stopping || msg->number + 1 == count;
		swap_header(msg);
		put(fd, msg, len, &to);
		swap_header(msg);
		if (send_pause_us)
			usleep(send_pause_us);
	}
	/* The socket stays open: closing it would cancel what is not yet acknowledged. */
	return NULL;
}

static void verify_stream(int fd)
{
	uint32_t next[MAX_SOCKETS] = {}, total = 0;
	struct numbered *msg = malloc(MAX_SIZE);
	struct address from;

	if (!msg)
		err(1, "malloc");
	for (int open = sockets; open; open -= msg->last) {
		int len = get(fd, msg, &from);

		swap_header(msg);
		if (len < sizeof(*msg) || msg->socket >= sockets ||
		    ntohs(((struct sockaddr_in *)&from.name)->sin_port) != port + 1 + msg->socket)
			errx(1, "a stray message of %d bytes", len);
		if (msg->number != next[msg->socket]++)
			errx(1, "socket %u: message %u came in place of %u", msg->socket,
			     msg->number, next[msg->socket] - 1);
		if (len != length_of(msg->socket, msg->number) ||
		    msg->checksum != checksum(msg, len))
			errx(1, "socket %u: message %u is damaged", msg->socket, msg->number);
		if (++total % PROGRESS_EVERY == 0)
			printf("verified %u\n", total);
		if (read_pause_us)
			usleep(read_pause_us);
	}
	printf("complete %u\n", total);
}

static void stop(int signal)
{
	stopping = 1;
}

/* Sends nothing until SIGUSR2, so that the peer's port can be bound first. */
static int stream(void)
{
	int fd = open_rds(resolve(local, port)), got;
	pthread_t thread;
	sigset_t go;

	sigemptyset(&go);
	sigaddset(&go, SIGUSR2);
	sigprocmask(SIG_BLOCK, &go, NULL);
	signal(SIGUSR1, stop);
	puts("ready");
	sigwait(&go, &got);

	for (uintptr_t i = 0; i < sockets; i++)
		if (pthread_create(&thread, NULL, send_stream, (void *)i))
			errx(1, "pthread_create");
	verify_stream(fd);
	for (;;)
		pause();
	return 0;
}

/* Returns once the peer has reached @round too.  Copies make up for loss. */
static void meet(int udp, const struct address *to, int round)
{
	struct pollfd ready = { udp, POLLIN };
	int theirs = -1;

	while (theirs < round) {
		put(udp, &round, sizeof(round), to);
		while (theirs < round && poll(&ready, 1, 100) > 0)
			if (recv(udp, &theirs, sizeof(theirs), 0) < 0)
				err(1, "recv");
	}
	for (int i = 0; i < 4; i++)
		put(udp, &round, sizeof(round), to);
}

static struct address nth(const char *first, int n)
{
	struct address address = resolve(first, 0);
	struct in_addr *ip = &((struct sockaddr_in *)&address.name)->sin_addr;

	ip->s_addr = htonl(ntohl(ip->s_addr) + n);
	return address;
}

static int cross(void)
{
	struct address here = resolve(local, port), there = resolve(peer, port), from;
	int udp = socket(AF_INET, SOCK_DGRAM, 0);
	static char data[MAX_SIZE];

	if (udp < 0 || bind(udp, (struct sockaddr *)&here.name, here.len))
		err(1, "udp");
	for (int round = 0; round < count; round++) {
		struct address to = nth(peer, round);
		int fd = open_rds(nth(local, round));
		long long start;

		meet(udp, &there, round);
		start = now_ns();
		put(fd, data, 0, &to);
		get(fd, data, &from);
		printf("%lld\n", now_ns() - start);
		close(fd);
	}
	return 0;
}

int main(int argc, char **argv)
{
	static const char letters[] = "pnwskdrb";
	int *const values[] = { &port, &count, &window, &size, &sockets, &send_pause_us,
				&read_pause_us, &rcvbuf };
	const char *mode;
	int option;

	setlinebuf(stdout);
	while ((option = getopt(argc, argv, "p:n:w:s:k:d:r:b:")) != -1) {
		if (option == '?')
			return 2;
		*values[strchr(letters, option) - letters] = atoi(optarg);
	}
	if (argc - optind < 2 || size < 0 || size > MAX_SIZE || sockets > MAX_SOCKETS)
		errx(2, "usage: rdsload echo|ask|stream|cross LOCAL [PEER] [options]");
	mode = argv[optind];
	local = argv[optind + 1];
	peer = argv[optind + 2] ?: local;

	if (!strcmp(mode, "echo"))
		return echo();
	if (!strcmp(mode, "ask"))
		return ask();
	if (!strcmp(mode, "stream"))
		return stream();
	if (!strcmp(mode, "cross"))
		return cross();
	errx(2, "unknown mode %s", mode);
}
