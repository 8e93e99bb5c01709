/* SPDX-License-Identifier: GPL-2.0-only */
/* Commands written straight to /dev/infiniband/rdma_cm, without librdmacm. */
#ifndef UCMA_RAW_H
#define UCMA_RAW_H

#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <rdma/rdma_user_cm.h>

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof((array)[0]))
#define NR_COMMANDS		(RDMA_USER_CM_CMD_JOIN_MCAST + 1)
#define BAD_POINTER		8
#define PATIENCE_MS		120000

enum {
	EV_ADDR_RESOLVED, EV_ADDR_ERROR, EV_ROUTE_RESOLVED, EV_ROUTE_ERROR,
	EV_CONNECT_REQUEST, EV_CONNECT_RESPONSE, EV_CONNECT_ERROR, EV_UNREACHABLE,
	EV_REJECTED, EV_ESTABLISHED, EV_DISCONNECTED, EV_DEVICE_REMOVAL,
	EV_MULTICAST_JOIN, EV_MULTICAST_ERROR, EV_ADDR_CHANGE, EV_TIMEWAIT_EXIT,
};

#define REQUIRE(condition) \
	((condition) ? (void)0 : errx(1, "%s:%d: not true: %s", __func__, __LINE__, #condition))

/* Returns 0 or a positive errno.  RUN() takes a command, its structure and the members. */
#define RUN(fd, op, type, out, ...)						\
	send_command(fd, RDMA_USER_CM_CMD_##op, &(struct rdma_ucm_##type){ __VA_ARGS__ }, \
		     sizeof(struct rdma_ucm_##type), out)

struct request {
	struct rdma_ucm_cmd_hdr hdr;
	union {
		struct rdma_ucm_create_id create;
		struct rdma_ucm_destroy_id destroy;
		struct rdma_ucm_migrate_id migrate;
		struct rdma_ucm_get_event get_event;
		struct rdma_ucm_bind_ip bind_ip;
		struct rdma_ucm_bind bind;
		struct rdma_ucm_resolve_ip resolve_ip;
		struct rdma_ucm_resolve_addr resolve_addr;
		struct rdma_ucm_resolve_route resolve_route;
		struct rdma_ucm_listen listen;
		struct rdma_ucm_connect connect;
		struct rdma_ucm_accept accept;
		struct rdma_ucm_reject reject;
		struct rdma_ucm_disconnect disconnect;
		struct rdma_ucm_notify notify;
		struct rdma_ucm_init_qp_attr qp_attr;
		struct rdma_ucm_query query;
		struct rdma_ucm_set_option option;
		struct rdma_ucm_join_ip_mcast join_ip;
		struct rdma_ucm_join_mcast join;
	};
};

/* The only address that these programs talk to, which is usually the guest's own. */
static struct in_addr here;

static inline int send_request(int fd, const struct request *request)
{
	ssize_t written = write(fd, request, sizeof(*request));

	REQUIRE(written < 0 || written == sizeof(*request));
	return written < 0 ? errno : 0;
}

static inline int send_command(int fd, int op, const void *in, size_t in_size, size_t out_size)
{
	struct request request = { .hdr = { op, in_size, out_size } };

	memcpy(&request.create, in, in_size);
	return send_request(fd, &request);
}

static inline int open_channel(void)
{
	int fd = open("/dev/infiniband/rdma_cm", O_RDWR | O_NONBLOCK);

	if (fd < 0)
		err(1, "/dev/infiniband/rdma_cm");
	return fd;
}

static inline struct sockaddr_in6 address(struct in_addr ip, int port)
{
	struct sockaddr_in sin = { AF_INET, htons(port), ip };
	struct sockaddr_in6 any = {};

	memcpy(&any, &sin, sizeof(sin));
	return any;
}

static inline struct sockaddr_in6 group_address(int number)
{
	return address((struct in_addr){ htonl(0xef010100 + number) }, 0);
}

/* A made-up QP number.  One that came twice would be a stale connection. */
static inline uint32_t next_qp_number(void)
{
	static uint32_t count;

	return 0x400000 + (getpid() % 64 << 16) + __atomic_add_fetch(&count, 1, __ATOMIC_RELAXED);
}

/*
 * A well-formed @op for @id.  @answer has room for any answer.  Listeners bind
 * to @port, and connections go to it.
 */
static inline struct request usual_request(int op, uint32_t id, void *answer, int port)
{
	const struct rdma_ucm_conn_param param = { .qp_num = next_qp_number(), .valid = 1 };
	const struct sockaddr_in6 addr = address(here, port), group = group_address(port % 4);
	const uintptr_t response = (uintptr_t)answer;
	static const uint8_t tos = 32;
	struct request r = { .hdr = { op, sizeof(r) - sizeof(r.hdr), 512 } };

#define ARGS(name, member, ...)							\
	(op == RDMA_USER_CM_CMD_##name ?					\
	 (void)(r.member = (typeof(r.member)){ __VA_ARGS__ }) : (void)0)
	ARGS(CREATE_ID, create, .uid = 1, .response = response, .ps = RDMA_PS_TCP);
	ARGS(DESTROY_ID, destroy, .response = response, .id = id);
	ARGS(BIND_IP, bind_ip, .addr = addr, .id = id);
	ARGS(RESOLVE_IP, resolve_ip, .dst_addr = addr, .id = id, .timeout_ms = PATIENCE_MS);
	ARGS(RESOLVE_ROUTE, resolve_route, .id = id, .timeout_ms = PATIENCE_MS);
	ARGS(QUERY_ROUTE, query, .response = response, .id = id);
	ARGS(CONNECT, connect, .conn_param = param, .id = id);
	ARGS(LISTEN, listen, .id = id, .backlog = 4);
	ARGS(ACCEPT, accept, .uid = 2, .conn_param = param, .id = id);
	ARGS(REJECT, reject, .id = id);
	ARGS(DISCONNECT, disconnect, .id = id);
	ARGS(INIT_QP_ATTR, qp_attr, .response = response, .id = id, .qp_state = 1);
	ARGS(GET_EVENT, get_event, .response = response);
	ARGS(SET_OPTION, option, .optval = (uintptr_t)&tos, .id = id, .optlen = 1);
	ARGS(NOTIFY, notify, .id = id, .event = 4);
	ARGS(JOIN_IP_MCAST, join_ip, .response = response, .uid = 3, .addr = group, .id = id);
	ARGS(LEAVE_MCAST, destroy, .response = response, .id = id);
	ARGS(MIGRATE_ID, migrate, .response = response, .id = id);
	ARGS(QUERY, query, .response = response, .id = id);
	ARGS(BIND, bind, .id = id, .addr_size = sizeof(struct sockaddr_in));
	ARGS(RESOLVE_ADDR, resolve_addr, .id = id, .timeout_ms = PATIENCE_MS,
	     .dst_size = sizeof(struct sockaddr_in));
	ARGS(JOIN_MCAST, join, .response = response, .uid = 3, .id = id,
	     .addr_size = sizeof(struct sockaddr_in));
#undef ARGS
	if (op == RDMA_USER_CM_CMD_BIND)
		memcpy(&r.bind.addr, &addr, sizeof(addr));
	if (op == RDMA_USER_CM_CMD_RESOLVE_ADDR)
		memcpy(&r.resolve_addr.dst_addr, &addr, sizeof(addr));
	if (op == RDMA_USER_CM_CMD_JOIN_MCAST)
		memcpy(&r.join.addr, &group, sizeof(group));
	return r;
}

static inline int send_usual(int fd, int op, uint32_t id, int port)
{
	char answer[512];
	struct request request = usual_request(op, id, answer, port);

	return send_request(fd, &request);
}

#define USUAL(fd, op, id, port) send_usual(fd, RDMA_USER_CM_CMD_##op, id, port)

static inline uint32_t create_id(int fd, int ps, uint64_t uid)
{
	uint32_t id;

	REQUIRE(!RUN(fd, CREATE_ID, create_id, 4, uid, (uintptr_t)&id, ps));
	return id;
}

/* These two return events_reported, or a negative errno. */
static inline int destroy_id(int fd, uint32_t id)
{
	uint32_t count;

	return -RUN(fd, DESTROY_ID, destroy_id, 4, (uintptr_t)&count, id) ?: (int)count;
}

static inline int migrate_id(int to, uint32_t id, int from)
{
	uint32_t count;

	return -RUN(to, MIGRATE_ID, migrate_id, 4, (uintptr_t)&count, id, from) ?: (int)count;
}

static inline bool readable(int fd, int ms)
{
	return poll(&(struct pollfd){ fd, POLLIN }, 1, ms) == 1;
}

static inline int read_event(int fd, struct rdma_ucm_event_resp *event)
{
	return RUN(fd, GET_EVENT, get_event, sizeof(*event), (uintptr_t)event);
}

static inline struct rdma_ucm_event_resp expect_event(int fd, unsigned int type)
{
	struct rdma_ucm_event_resp event;

	REQUIRE(readable(fd, PATIENCE_MS) && !read_event(fd, &event));
	if (event.event != type)
		errx(1, "event %u with status %d instead of event %u", event.event,
		     event.status, type);
	return event;
}

static inline uint32_t listener(int fd, int ps, int port, int backlog)
{
	uint32_t id = create_id(fd, ps, 100);

	REQUIRE(!USUAL(fd, BIND_IP, id, port));
	REQUIRE(!RUN(fd, LISTEN, listen, 0, id, backlog));
	return id;
}

/* An id that is ready to connect.  @fd must have no other event waiting. */
static inline uint32_t routed_id(int fd, int ps, int port)
{
	uint32_t id = create_id(fd, ps, 200);

	REQUIRE(!USUAL(fd, RESOLVE_IP, id, port));
	expect_event(fd, EV_ADDR_RESOLVED);
	REQUIRE(!USUAL(fd, RESOLVE_ROUTE, id, port));
	expect_event(fd, EV_ROUTE_RESOLVED);
	return id;
}

#endif /* UCMA_RAW_H */
