// SPDX-License-Identifier: GPL-2.0-only
/* The listener step: makes a connection with no queue pair, and closes it. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "check.h"
#include "ports.h"

#include <rdma/hawser.h>
#include <rdma/rdma_user_cm.h>

#define CM_DEVICE "/dev/infiniband/rdma_cm"
#define RDS_PORT 18634
#define RESOLVE_MS 2000
#define UDP_INTERVAL_MS 100
#define ASK_HERE "Connect with the real program, then run 'cmstat why'."

/* The numbers of enum rdma_cm_event_type, which no kernel header gives us. */
enum {
	EVENT_ADDR_RESOLVED = 0,
	EVENT_ROUTE_RESOLVED = 2,
	EVENT_ROUTE_ERROR = 3,
	EVENT_CONNECT_RESPONSE = 5,
	EVENT_REJECTED = 8,
};

enum { REJECT_NO_LISTENER = 8, REJECT_BY_CONSUMER = 28 };

struct probe {
	int fd;
	uint64_t deadline;
	struct rdma_ucm_event_resp event;
};

/* These helpers return false and set errno, which is ETIME for silence. */
static bool command(const struct probe *probe, uint32_t number, const void *body,
		    uint16_t size, uint16_t answer_size)
{
	struct {
		struct rdma_ucm_cmd_hdr header;
		uint8_t body[sizeof(struct rdma_ucm_accept)];
	} message = { .header = { number, size, answer_size } };

	memcpy(message.body, body, size);
	return write(probe->fd, &message, sizeof(message.header) + size) >= 0;
}

static bool next_event(struct probe *probe)
{
	struct rdma_ucm_get_event get = { .response = (uintptr_t)&probe->event };

	errno = ETIME;
	return wait_until(probe->fd, POLLIN, probe->deadline) &&
	       command(probe, RDMA_USER_CM_CMD_GET_EVENT, &get, sizeof(get),
		       sizeof(probe->event));
}

static bool expect_event(struct probe *probe, uint32_t event)
{
	if (!next_event(probe))
		return false;
	errno = -(int)probe->event.status;
	return probe->event.event == event;
}

/* Stock modules refuse this, and keep no reports anyway. */
static void keep_quiet(const struct probe *probe, uint32_t id)
{
	int on = 1;
	struct rdma_ucm_set_option option = {
		.optval = (uintptr_t)&on,
		.id = id,
		.level = RDMA_OPTION_HAWSER,
		.optname = RDMA_OPTION_HAWSER_QUIET,
		.optlen = sizeof(on),
	};

	command(probe, RDMA_USER_CM_CMD_SET_OPTION, &option, sizeof(option), 0);
}

static bool resolve(struct probe *probe, const struct path *path, const union address *peer)
{
	struct rdma_ucm_create_id_resp created = {};
	struct rdma_ucm_create_id create = {
		.uid = 1,
		.response = (uintptr_t)&created,
		.ps = RDMA_PS_TCP,
	};
	struct rdma_ucm_resolve_ip address = { .timeout_ms = RESOLVE_MS };
	struct rdma_ucm_resolve_route route = { .timeout_ms = RESOLVE_MS };

	if (!command(probe, RDMA_USER_CM_CMD_CREATE_ID, &create, sizeof(create),
		     sizeof(created)))
		return false;
	keep_quiet(probe, created.id);
	address.id = created.id;
	if (path->bound)
		address.src_addr = path->source.v6;
	address.dst_addr = peer->v6;
	route.id = created.id;
	return command(probe, RDMA_USER_CM_CMD_RESOLVE_IP, &address, sizeof(address), 0) &&
	       expect_event(probe, EVENT_ADDR_RESOLVED) &&
	       command(probe, RDMA_USER_CM_CMD_RESOLVE_ROUTE, &route, sizeof(route), 0) &&
	       expect_event(probe, EVENT_ROUTE_RESOLVED);
}

static bool send_request(struct probe *probe)
{
	struct rdma_ucm_connect request = {
		.id = probe->event.id,
		.conn_param = {
			.qp_num = RDMA_PROBE_QPN,
			.responder_resources = 1,
			.initiator_depth = 1,
			.valid = 1,
		},
	};

	return command(probe, RDMA_USER_CM_CMD_CONNECT, &request, sizeof(request), 0);
}

/* Servers take a close in their stride, but some exit when they are rejected. */
static bool await_answer(struct probe *probe)
{
	struct rdma_ucm_accept confirm = {};

	if (!next_event(probe))
		return false;
	confirm.id = probe->event.id;
	if (probe->event.event == EVENT_CONNECT_RESPONSE)
		command(probe, RDMA_USER_CM_CMD_ACCEPT, &confirm, sizeof(confirm), 0);
	return true;
}

static struct finding explain_answer(const struct path *path,
				     const struct rdma_ucm_event_resp *event)
{
	unsigned int port = address_port(&path->peer);
	struct text host = address_host(&path->peer);
	const char *ask_peer = "Connect with the real program, then run 'cmstat why' on the peer.";

	if (event->event == EVENT_CONNECT_RESPONSE)
		return passed("%s accepts connections on RDMA port %u", host.s, port);
	if (event->event != EVENT_REJECTED)
		return failed(ASK_HERE, "the request failed: %s",
			      strerror(-(int)event->status));
	if (!port)
		return passed("%s answers connection requests; give a port to test its listener",
			      host.s);
	if (event->status == REJECT_NO_LISTENER)
		return failed("Start the service; 'cmstat' on the peer shows what listens.",
			      "%s refused: nothing listens on RDMA port %u",
			      host.s, port);
	if (event->status != REJECT_BY_CONSUMER)
		return failed(ask_peer, "%s refused with reject code %u", host.s,
			      event->status);
	if (port == RDS_PORT)
		return passed("%s has an RDS listener on port %u", host.s, port);
	return failed("It may be bound to another address, or admit only its own clients. 'cmstat' on the peer shows what listens.",
		      "%s has a listener on RDMA port %u, but refused the request",
		      host.s, port);
}

/*
 * Asks while the request is unanswered.  Linux sends a host one ICMP error a
 * second, which the repeats of a stalled connect can take from a single packet.
 */
static bool udp_is_closed(const struct probe *probe, int udp)
{
	while (now_ms() + UDP_INTERVAL_MS < probe->deadline &&
	       !wait_until(probe->fd, POLLIN, now_ms() + UDP_INTERVAL_MS))
		if (send(udp, "", 0, 0) < 0 && errno == ECONNREFUSED)
			return true;
	return socket_error(udp) == ECONNREFUSED;
}

/*
 * A host whose adapter handles RoCE can also report the UDP port closed, so
 * that report counts only when the request itself went unanswered.
 */
static struct finding explain_silence(const struct path *path, bool closed)
{
	struct text host = address_host(&path->peer);

	if (closed)
		return failed("Run 'rdma link' on the peer: it may have no RDMA device, or only iWARP.",
			      "%s reports UDP %d closed: there is no RoCE there",
			      host.s, ROCE_UDP_PORT);
	if (path->ping_unanswered && *path->mac.s)
		return failed("Compare that MAC address with the next hop's own, and check the peer's route back.",
			      "%s answers neither requests nor pings that are sent to %s",
			      host.s, path->mac.s);
	if (path->transport == TRANSPORT_ROCE)
		return failed("A filter may drop UDP 4791, or the peer may have no RoCE device: run 'rdma link' there.",
			      "%s does not answer requests on UDP %d", host.s,
			      ROCE_UDP_PORT);
	return failed("Check that the peer has ib_cm loaded.",
		      "%s does not answer requests", host.s);
}

static struct finding await_finding(const struct path *path, struct probe *probe, int udp)
{
	bool closed = udp >= 0 && udp_is_closed(probe, udp);

	return await_answer(probe) ? explain_answer(path, &probe->event) :
				     explain_silence(path, closed);
}

static struct finding explain_no_request(const struct path *path, struct probe *probe)
{
	if (path->transport != TRANSPORT_IB || probe->event.event != EVENT_ROUTE_ERROR)
		return failed(ASK_HERE, "cannot send a request: %s", strerror(errno));
	/* The host of a manager that has stopped refuses all queries, even for our own port. */
	if (errno == ETIMEDOUT ||
	    (!resolve(probe, path, &path->source) && probe->event.event == EVENT_ROUTE_ERROR))
		return failed(SUBNET_MANAGER_ADVICE, "no subnet manager answers a path query");
	return failed("Check that the peer's port is active, and in this partition.",
		      "the subnet manager has no path to %s", address_host(&path->peer).s);
}

static struct finding probe_with_request(const struct path *path)
{
	struct probe probe = { .deadline = path->deadline };
	struct finding finding;
	int udp = -1;

	probe.fd = open(CM_DEVICE, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	if (probe.fd < 0)
		return failed("modprobe rdma_ucm", "not tested: cannot open %s: %s",
			      CM_DEVICE, strerror(errno));
	if (path->transport == TRANSPORT_ROCE)
		udp = path_socket(path, SOCK_DGRAM, 0, ROCE_UDP_PORT);

	if (udp >= 0 && send(udp, "", 0, 0) < 0 && errno == EPERM)
		finding = failed("Look at 'nft list ruleset'.",
				 "this host's own filter stops packets to UDP %d", ROCE_UDP_PORT);
	else if (!resolve(&probe, path, &path->peer) || !send_request(&probe))
		finding = explain_no_request(path, &probe);
	else
		finding = await_finding(path, &probe, udp);

	if (udp >= 0)
		close(udp);
	close(probe.fd);
	return finding;
}

struct finding check_listener(struct path *path)
{
	if (path->transport == TRANSPORT_IWARP)
		return check_iwarp_listener(path);
	return probe_with_request(path);
}
