// SPDX-License-Identifier: GPL-2.0-only
/* What our rdma_ucm promises beyond stock's, one scenario a run.  Exits 0 if it holds. */
#define _GNU_SOURCE
#include <infiniband/verbs.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <time.h>

#include "ucma_raw.h"

#define PORT 7340

static sigset_t go_on;

/* Let the test look at the kernel, until it sends SIGUSR1. */
static void pause_at(const char *name)
{
	int number;

	printf("%s\n", name);
	fflush(stdout);
	sigwait(&go_on, &number);
}

static uint32_t connecting_id(int fd)
{
	uint32_t id = routed_id(fd, RDMA_PS_TCP, PORT);

	REQUIRE(!USUAL(fd, CONNECT, id, PORT));
	return id;
}

/* Six requests meet a backlog of two.  A second listen must not make room. */
static void backlog(long unused)
{
	int server = open_channel(), client = open_channel();
	uint32_t id = listener(server, RDMA_PS_TCP, PORT, 2);

	for (int i = 0; i < 6; i++) {
		connecting_id(client);
		REQUIRE(RUN(server, LISTEN, listen, 0, id, 100) == EINVAL);
	}
	pause_at("full");
	for (int i = 0; i < 6; i++)
		expect_event(server, EV_CONNECT_REQUEST);
	REQUIRE(destroy_id(server, id) == 6);
}

/* A listener takes its unread requests along, and wakes a sleeper on the new file. */
static void migrate_listener(long unused)
{
	int old = open_channel(), new = open_channel(), client = open_channel(), status;
	uint32_t child, id = listener(old, RDMA_PS_TCP, PORT, 2);

	connecting_id(client);
	REQUIRE(readable(old, PATIENCE_MS));
	if (!fork()) {
		close(old);
		exit(!readable(new, PATIENCE_MS));
	}
	pause_at("waiting");
	REQUIRE(migrate_id(new, id, old) == 0);
	REQUIRE(wait(&status) > 0 && !status);
	close(old);

	child = expect_event(new, EV_CONNECT_REQUEST).id;
	REQUIRE(!USUAL(new, ACCEPT, child, PORT));
	expect_event(client, EV_CONNECT_RESPONSE);
}

/* Each failed resolution leaves an event, and can be tried again. */
static void unread(long unused)
{
	const struct sockaddr_in6 no_device = address((struct in_addr){ htonl(0xc6336401) }, PORT);
	int fd = open_channel(), queued = 0, error;
	uint32_t id = create_id(fd, RDMA_PS_TCP, 1);
	time_t deadline = time(NULL) + PATIENCE_MS / 1000;

	do {
		REQUIRE(queued < 1000 && time(NULL) < deadline);
		error = RUN(fd, RESOLVE_IP, resolve_ip, 0, .dst_addr = no_device, .id = id,
			    .timeout_ms = 1);
		queued += !error;
		if (error)
			usleep(1000);
	} while (error != ENOBUFS);

	printf("%d queued\n", queued);
	for (int i = 0; i < queued; i++)
		expect_event(fd, EV_ADDR_ERROR);
	REQUIRE(destroy_id(fd, id) == queued);
}

/* The device goes while this process does nothing. */
static void removal(long unused)
{
	int server = open_channel(), client = open_channel(), joiner = open_channel();
	uint32_t listening = listener(server, RDMA_PS_TCP, PORT, 2), child, group;
	uint32_t active = connecting_id(client), member = create_id(joiner, RDMA_PS_UDP, 1);

	REQUIRE(readable(server, PATIENCE_MS));
	REQUIRE(!USUAL(joiner, BIND, member, 0) && !USUAL(joiner, JOIN_MCAST, member, PORT));
	group = expect_event(joiner, EV_MULTICAST_JOIN).id;
	pause_at("ready");

	child = expect_event(server, EV_CONNECT_REQUEST).id;
	REQUIRE(expect_event(server, EV_DEVICE_REMOVAL).id == listening);
	expect_event(joiner, EV_DEVICE_REMOVAL);
	REQUIRE(USUAL(server, ACCEPT, child, PORT) == ENXIO);
	REQUIRE(USUAL(client, QUERY, active, PORT) == ENXIO);
	REQUIRE(USUAL(joiner, LEAVE_MCAST, group, PORT) == ENXIO);
	REQUIRE(migrate_id(client, listening, server) == -ENXIO);
	REQUIRE(destroy_id(server, child) == 0 && destroy_id(server, listening) == 2);
	REQUIRE(destroy_id(joiner, member) == 2);
	REQUIRE(USUAL(joiner, LEAVE_MCAST, group, PORT) == ENOENT);
}

static void resolve(long unused)
{
	int fd = open_channel();

	REQUIRE(!USUAL(fd, RESOLVE_IP, create_id(fd, RDMA_PS_TCP, 1), PORT));
	expect_event(fd, EV_ADDR_RESOLVED);
}

static uint32_t make_qp(void)
{
	struct ibv_qp_init_attr attr = { .qp_type = IBV_QPT_RC, .cap = { 1, 1, 1, 1 } };
	struct ibv_context *device = ibv_open_device(ibv_get_device_list(NULL)[0]);
	struct ibv_qp *qp;

	REQUIRE(device);
	attr.send_cq = ibv_create_cq(device, 2, NULL, NULL, 0);
	attr.recv_cq = attr.send_cq;
	qp = ibv_create_qp(ibv_alloc_pd(device), &attr);
	REQUIRE(qp);
	return qp->qp_num;
}

struct attempt {
	int fd;
	uint32_t id;
};

static void *connect_in_vain(void *arg)
{
	const struct rdma_ucm_conn_param param = { .qp_num = make_qp(), .valid = 1 };
	const struct attempt *attempt = arg;

	REQUIRE(RUN(attempt->fd, CONNECT, connect, 0, param, attempt->id) == ECONNABORTED);
	return NULL;
}

/* Another thread is blocked in siw's connect to an address that does not answer. */
static void destroy_connecting(long unused)
{
	struct attempt attempt = { open_channel() };
	pthread_t thread;

	attempt.id = routed_id(attempt.fd, RDMA_PS_TCP, PORT);
	REQUIRE(!pthread_create(&thread, NULL, connect_in_vain, &attempt));
	pause_at("connecting");
	REQUIRE(destroy_id(attempt.fd, attempt.id) == 2);
	pthread_join(thread, NULL);
}

/* Print how many were had, the highest handle and the last errno, and keep them. */
static void hold(long count, uint32_t highest, int error)
{
	printf("%ld %u %d\n", count, highest, error);
	pause_at("holding");
}

static void hoard(long most, bool bind)
{
	int fd = open_channel(), error = 0;
	uint32_t id, highest = 0;
	long count;

	for (count = 0; count < most; count++) {
		error = RUN(fd, CREATE_ID, create_id, 4, 1, (uintptr_t)&id, RDMA_PS_TCP);
		if (!error && bind)
			error = USUAL(fd, BIND_IP, id, 0);
		if (error)
			break;
		highest = id > highest ? id : highest;
	}
	hold(count, highest, error);
}

static void hoard_ids(long most)
{
	hoard(most, false);
}

static void hoard_ports(long most)
{
	hoard(most, true);
}

static void hoard_joins(long most)
{
	int fd = open_channel(), error = 0;
	uint32_t id = create_id(fd, RDMA_PS_UDP, 1);
	long count = 0;

	REQUIRE(!USUAL(fd, BIND, id, 0));
	while (count < most && !(error = USUAL(fd, JOIN_MCAST, id, PORT)))
		count++;
	hold(count, id, error);
}

static long long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

/* Print the nanoseconds per id to close a file of @count ids, each with an unread event. */
static void close_cost(long count)
{
	int fd = open_channel(), last = open_channel(), on = 1;
	long long start;

	for (long i = 0; i <= count; i++) {
		int channel = i < count ? fd : last;
		uint32_t id = create_id(channel, RDMA_PS_TCP, 1);

		REQUIRE(!RUN(channel, SET_OPTION, set_option, 0, (uintptr_t)&on, id, RDMA_OPTION_ID,
			     RDMA_OPTION_ID_REUSEADDR, sizeof(on)));
		REQUIRE(!RUN(channel, RESOLVE_IP, resolve_ip, 0, address(here, 10000 + i),
			     address(here, PORT), id, PATIENCE_MS));
	}
	expect_event(last, EV_ADDR_RESOLVED);
	start = now();
	close(fd);
	printf("%lld\n", (now() - start) / count);
}

/* Print the least nanoseconds that a listen with @size as its backlog takes. */
static void listen_cost(long size)
{
	long long start, took, least = 1LL << 62;

	for (int i = 0; i < 20; i++) {
		int fd = open_channel();
		uint32_t id = create_id(fd, RDMA_PS_TCP, 1);

		REQUIRE(!USUAL(fd, BIND_IP, id, PORT));
		start = now();
		REQUIRE(!RUN(fd, LISTEN, listen, 0, id, size));
		took = now() - start;
		least = took < least ? took : least;
		close(fd);
	}
	printf("%lld\n", least);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(long number);
	} scenarios[] = {
		{ "backlog", backlog }, { "migrate-listener", migrate_listener },
		{ "unread", unread }, { "removal", removal },
		{ "resolve", resolve }, { "destroy-connecting", destroy_connecting },
		{ "hoard-ids", hoard_ids }, { "hoard-ports", hoard_ports },
		{ "hoard-joins", hoard_joins },
		{ "close-cost", close_cost }, { "listen-cost", listen_cost },
	};

	sigaddset(&go_on, SIGUSR1);
	sigprocmask(SIG_BLOCK, &go_on, NULL);
	for (int i = 0; i < ARRAY_SIZE(scenarios); i++) {
		if (argc >= 3 && inet_aton(argv[1], &here) && !strcmp(argv[2], scenarios[i].name)) {
			scenarios[i].run(argc > 3 ? atol(argv[3]) : 1);
			return 0;
		}
	}
	errx(2, "usage: ucma_limits ADDRESS SCENARIO [NUMBER]");
}
