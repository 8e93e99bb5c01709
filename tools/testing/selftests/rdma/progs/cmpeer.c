// SPDX-License-Identifier: GPL-2.0
/*
 * A consumer with chosen manners, on made-up QP numbers.  It prints a line for
 * each event: milliseconds since the start, the event, and its status.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <error.h>
#include <poll.h>
#include <rdma/hawser.h>
#include <rdma/rdma_cma.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define USAGE \
"usage: cmpeer -p PORT [-Q FIRST_QP_NUMBER] [-u]      -u: datagram service\n" \
"       [-t CONNECT_TIMEOUT_MS] [-k KEEPALIVE_MS]\n" \
"  server: [-d DELAY_MS] [-r] [-i]   -r rejects; -i ignores disconnects\n" \
"  client: -a ADDRESS [-n COUNT] [-c]   one at a time; -c closes each, else holds them"

#define MAX_PENDING 4096

static struct sockaddr_in address = { .sin_family = AF_INET };
static struct rdma_event_channel *channel;
static enum rdma_port_space space = RDMA_PS_TCP;
static unsigned int count = 1, delay_ms, next_qp_number = 0x200000;
static int timeout_ms = -1, keepalive_ms = -1;
static bool rejects, ignores_close, closes;

/* Requests that wait out the delay, oldest first. */
static struct pending {
	struct rdma_cm_id *id;
	long due;
} pending[MAX_PENDING];
static unsigned int pending_head, pending_tail;

static void must(bool succeeded, const char *what)
{
	if (!succeeded)
		error(1, errno, "%s", what);
}

static long now_ms(void)
{
	static long start;
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	start = start ?: time.tv_sec * 1000 + time.tv_nsec / 1000000;
	return time.tv_sec * 1000 + time.tv_nsec / 1000000 - start;
}

static void say(const char *what, int status)
{
	dprintf(1, "%ld %s %d\n", now_ms(), what, status);
}

static struct rdma_cm_event next_event(void)
{
	struct rdma_cm_event *event, copy;

	must(!rdma_get_cm_event(channel, &event), "rdma_get_cm_event");
	copy = *event;
	rdma_ack_cm_event(event);
	say(rdma_event_str(copy.event) + strlen("RDMA_CM_EVENT_"), copy.status);
	return copy;
}

static void set_option(struct rdma_cm_id *id, int name, int ms)
{
	must(ms < 0 || !rdma_set_option(id, RDMA_OPTION_HAWSER, name, &ms, sizeof(ms)),
	     "rdma_set_option");
}

static struct rdma_conn_param parameters(const char *text)
{
	return (struct rdma_conn_param){
		.private_data = text,
		.private_data_len = strlen(text),
		.responder_resources = 2,
		.initiator_depth = 3,
		.retry_count = 5,
		.rnr_retry_count = 6,
		.flow_control = 1,
		.qp_num = next_qp_number++,
	};
}

/* "OVER" marks the end of a request that did not become a connection. */
static void end_request(struct rdma_cm_id *id)
{
	for (unsigned int i = pending_head; i != pending_tail; i++)
		if (pending[i % MAX_PENDING].id == id)
			pending[i % MAX_PENDING].id = NULL;
	must(!rdma_destroy_id(id), "rdma_destroy_id");
	say("OVER", 0);
}

static void answer(struct rdma_cm_id *id)
{
	struct rdma_conn_param reply = parameters("welcome");

	if (rejects)
		rdma_reject(id, "no", 2);
	if (rejects || rdma_accept(id, &reply) || space == RDMA_PS_UDP)
		end_request(id);
}

static void serve_event(void)
{
	struct rdma_cm_event event = next_event();

	switch (event.event) {
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		must(pending_tail - pending_head < MAX_PENDING, "too many requests");
		pending[pending_tail++ % MAX_PENDING] =
			(struct pending){ event.id, now_ms() + delay_ms };
		break;
	case RDMA_CM_EVENT_DISCONNECTED:
		if (!ignores_close)
			rdma_disconnect(event.id);
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
	case RDMA_CM_EVENT_TIMEWAIT_EXIT:
		break;
	default:
		end_request(event.id);
	}
}

static void serve(void)
{
	struct pollfd events = { channel->fd, POLLIN };
	struct rdma_cm_id *listener;

	must(!rdma_create_id(channel, &listener, NULL, space), "rdma_create_id");
	set_option(listener, RDMA_OPTION_HAWSER_KEEPALIVE, keepalive_ms);
	must(!rdma_bind_addr(listener, (struct sockaddr *)&address), "rdma_bind_addr");
	must(!rdma_listen(listener, 0), "rdma_listen");
	say("LISTENING", 0);

	for (;;) {
		struct pending oldest = pending[pending_head % MAX_PENDING];
		long wait = pending_head == pending_tail ? -1 : oldest.due - now_ms();

		if (pending_head != pending_tail && wait <= 0) {
			pending_head++;
			if (oldest.id)
				answer(oldest.id);
		} else if (poll(&events, 1, wait) > 0) {
			serve_event();
		}
	}
}

/* Events of the connections that are held are printed, and otherwise passed over. */
static enum rdma_cm_event_type next_event_of(struct rdma_cm_id *id)
{
	struct rdma_cm_event event;

	do {
		event = next_event();
	} while (event.id != id);
	return event.event;
}

static void connect_one(void)
{
	struct rdma_conn_param request = parameters("hello");
	struct rdma_cm_id *id;

	must(!rdma_create_id(channel, &id, NULL, space), "rdma_create_id");
	set_option(id, RDMA_OPTION_HAWSER_CONNECT_TIMEOUT, timeout_ms);
	set_option(id, RDMA_OPTION_HAWSER_KEEPALIVE, keepalive_ms);
	must(!rdma_resolve_addr(id, NULL, (struct sockaddr *)&address, 60000), "rdma_resolve_addr");
	must(next_event_of(id) == RDMA_CM_EVENT_ADDR_RESOLVED, "resolving the address");
	must(!rdma_resolve_route(id, 60000), "rdma_resolve_route");
	must(next_event_of(id) == RDMA_CM_EVENT_ROUTE_RESOLVED, "resolving the route");
	must(!rdma_connect(id, &request), "rdma_connect");
	if (next_event_of(id) == RDMA_CM_EVENT_CONNECT_RESPONSE) {
		must(!rdma_establish(id), "rdma_establish");
		if (!closes)
			return;
		must(!rdma_disconnect(id), "rdma_disconnect");
		next_event_of(id);
	}
	must(!rdma_destroy_id(id), "rdma_destroy_id");
}

int main(int argc, char **argv)
{
	int option;

	while ((option = getopt(argc, argv, "a:cd:ik:n:p:Q:rt:u")) != -1) {
		unsigned int number = optarg ? strtoul(optarg, NULL, 0) : 0;

		if (option == 'a' && inet_aton(optarg, &address.sin_addr))
			continue;
		if (option == 'c')
			closes = true;
		else if (option == 'd')
			delay_ms = number;
		else if (option == 'i')
			ignores_close = true;
		else if (option == 'k')
			keepalive_ms = number;
		else if (option == 't')
			timeout_ms = number;
		else if (option == 'n')
			count = number;
		else if (option == 'p')
			address.sin_port = htons(number);
		else if (option == 'Q')
			next_qp_number = number;
		else if (option == 'r')
			rejects = true;
		else if (option == 'u')
			space = RDMA_PS_UDP;
		else
			error(2, 0, USAGE);
	}

	channel = rdma_create_event_channel();
	must(channel, "rdma_create_event_channel");
	if (!address.sin_addr.s_addr)
		serve();
	while (count--)
		connect_one();
	say("DONE", 0);
	for (;;)
		next_event();
}
