/* SPDX-License-Identifier: GPL-2.0-only */
/* "cmstat check": what the steps learn about the way to a peer. */
#ifndef CMSTAT_CHECK_H
#define CMSTAT_CHECK_H

#include <net/if.h>

#include "address.h"

#define ROCE_UDP_PORT 4791

enum transport { TRANSPORT_ROCE, TRANSPORT_IWARP, TRANSPORT_IB };

struct path {
	union address peer;		/* the port is 0 if none was given */
	union address source;
	union address next_hop;
	bool bound;			/* the source was given */
	bool local;			/* the peer is this host */
	struct text mac;		/* of the next hop */
	bool ping_unanswered;
	unsigned int ifindex;
	char interface[IF_NAMESIZE];
	struct text device;
	unsigned int device_port;
	enum transport transport;
	uint64_t deadline;		/* of the whole walk, by now_ms() */
};

enum verdict { VERDICT_OK, VERDICT_SKIPPED, VERDICT_FAILED };

struct finding {
	enum verdict verdict;
	struct text fact;
	struct text advice;
};

#define passed(...) \
	((struct finding){ .verdict = VERDICT_OK, .fact = text_format(__VA_ARGS__) })
#define skipped(...) \
	((struct finding){ .verdict = VERDICT_SKIPPED, .fact = text_format(__VA_ARGS__) })
#define failed(next, ...) \
	((struct finding){ VERDICT_FAILED, text_format(__VA_ARGS__), text_format("%s", next) })

struct finding check_route(struct path *path);
struct finding check_device(struct path *path);
struct finding check_gid(struct path *path);
struct finding check_neighbour(struct path *path);
struct finding check_qp1(struct path *path);
struct finding check_mtu(struct path *path);
struct finding check_listener(struct path *path);
struct finding check_iwarp_listener(const struct path *path);

/* The steps up to the MTU's, which send only pings. */
struct finding check_path_mtu(const union address *source, const union address *peer);

uint64_t now_ms(void);

/* Waits for poll() @events on @fd, at the latest until @deadline. */
bool wait_until(int fd, short events, uint64_t deadline);

/* A non-blocking socket that is connected, or connecting, to the peer; or -1. */
int path_socket(const struct path *path, int type, int protocol,
		unsigned int port);
int socket_error(int fd);

#endif
