// SPDX-License-Identifier: GPL-2.0-only
/* "cmstat check": runs the steps in the order that a connect needs them. */
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "check.h"
#include "json.h"
#include "operands.h"

#define WALK_MS 4200

static const struct step {
	const char *name;
	struct finding (*run)(struct path *path);
	bool later_steps_need_it;
} steps[] = {
	{ "route", check_route, true },
	{ "device", check_device, true },
	{ "gid", check_gid, true },
	{ "neighbour", check_neighbour, true },
	{ "qp1", check_qp1, true },
	{ "mtu", check_mtu, false },
	{ "listener", check_listener, false },
};

uint64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000ULL + now.tv_nsec / 1000000;
}

bool wait_until(int fd, short events, uint64_t deadline)
{
	struct pollfd wanted = { .fd = fd, .events = events };
	uint64_t now = now_ms();

	return poll(&wanted, 1, now < deadline ? (int)(deadline - now) : 0) > 0;
}

/* RDMA keeps to the interface of a source that is given, which may be in a VRF. */
static bool bind_to_source(const struct path *path, int fd)
{
	return !path->bound ||
	       (!setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, path->interface,
			    strlen(path->interface)) &&
		!bind(fd, &path->source.sa, sizeof(path->source)));
}

int path_socket(const struct path *path, int type, int protocol,
		unsigned int port)
{
	union address peer = path->peer;
	int fd, error;

	fd = socket(peer.sa.sa_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC,
		    protocol);
	if (fd < 0)
		return -1;
	address_set_port(&peer, port);
	if (bind_to_source(path, fd) &&
	    (!connect(fd, &peer.sa, sizeof(peer)) || errno == EINPROGRESS))
		return fd;
	error = errno;
	close(fd);
	errno = error;
	return -1;
}

int socket_error(int fd)
{
	socklen_t size = sizeof(int);
	int error = 0;

	getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &size);
	return error;
}

static void print_finding(const struct options *options, const char *step,
			  const struct finding *finding)
{
	static const char *const verdicts[] = {
		[VERDICT_OK] = "ok",
		[VERDICT_SKIPPED] = "skipped",
		[VERDICT_FAILED] = "failed",
	};

	if (options->json) {
		json_object(NULL);
		json_string("step", step);
		json_string("result", verdicts[finding->verdict]);
		json_string("fact", finding->fact.s);
		json_string("advice", finding->advice.s);
		json_end();
		return;
	}
	text_line("%-10s %-8s %s", step, verdicts[finding->verdict],
		  finding->fact.s);
	if (*finding->advice.s)
		text_line("%-10s %-8s %s", "", "try:", finding->advice.s);
	fflush(stdout);
}

struct finding check_path_mtu(const union address *source, const union address *peer)
{
	struct path path = { .peer = *peer, .source = *source, .deadline = now_ms() + WALK_MS };

	path.bound = !address_is_wildcard(source);
	address_set_port(&path.source, 0);
	if (check_route(&path).verdict || check_device(&path).verdict)
		return skipped("there is no way to the peer");
	return check_mtu(&path);
}

static void parse_ends(const struct options *options, struct path *path)
{
	struct host host;
	size_t i = 0;

	if (options->source && (!address_parse(&path->source, options->source) ||
				address_is_wildcard(&path->source)))
		die(STATUS_USAGE, "'%s' is not an IPv4 or IPv6 address", options->source);
	path->bound = options->source;
	if (!options->nr_operands)
		die(STATUS_USAGE, "'check' needs the peer's address or name");
	if (!host_parse(&host, options->operands[0]) || address_is_wildcard(host.addresses))
		die(STATUS_USAGE, "'%s' is not a host's address or a known name",
		    options->operands[0]);
	if (options->nr_operands > 1 &&
	    (host.port || !port_parse(&host.port, options->operands[1])))
		die(STATUS_USAGE, "unexpected '%s': give one port from 1 to 65535",
		    options->operands[1]);

	while (path->bound && host.addresses[i].sa.sa_family != path->source.sa.sa_family)
		if (++i == host.count)
			die(STATUS_USAGE, "'%s' has no address of the source's family",
			    options->operands[0]);
	path->peer = host.addresses[i];
	address_set_port(&path->peer, host.port);
}

enum status cmd_check(const struct options *options)
{
	struct path path = { .deadline = now_ms() + WALK_MS };
	const char *blocked_by = NULL;
	const struct step *step;
	bool ok = true;

	parse_ends(options, &path);
	if (options->json) {
		json_object(NULL);
		json_array("steps");
	}
	for (step = steps; step < steps + ARRAY_SIZE(steps); step++) {
		struct finding finding = blocked_by ?
			skipped("needs the %s", blocked_by) : step->run(&path);

		print_finding(options, step->name, &finding);
		if (finding.verdict != VERDICT_FAILED)
			continue;
		ok = false;
		if (step->later_steps_need_it)
			blocked_by = step->name;
	}
	if (options->json) {
		json_end();
		json_bool("ok", ok);
		json_end();
	}
	return ok ? STATUS_OK : STATUS_PROBLEM;
}
