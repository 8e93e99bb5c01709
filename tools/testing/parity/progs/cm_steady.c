// SPDX-License-Identifier: GPL-2.0
/*
 * A librdmacm service and its clients.  Each exchange is a message and its
 * echo.  Odd workers keep their connection, and even ones make a new one every
 * time.  Any worker connects again when its connection fails, but a connect
 * that the connection manager refuses or gives up counts as an error.  Verbs
 * refuse a thread that has changed its user, so each user needs a process.
 */
#include <arpa/inet.h>
#include <poll.h>
#include <rdma/rdma_cma.h>
#include <rdma/rdma_verbs.h>

#include "steady.h"

#define USAGE "usage: cm_steady " STEADY_USAGE " [ADDRESS...]  with no address, it serves"

#define PORT		7000
#define RESOLVE_MS	2000
#define ECHO_MS		3000
#define CLOSE_MS	1000
/* Short of 7, which on rxe is for ever. */
#define RETRIES		6

/* The first half of the buffer is sent from, and the second is received into. */
struct link {
	struct rdma_event_channel *channel;
	struct rdma_cm_id *id;
	struct ibv_mr *mr;
	char *buffer;
};

static const char greeting[] = "steady";
static const struct rdma_conn_param terms = {
	.private_data = greeting, .private_data_len = sizeof(greeting),
	.retry_count = RETRIES, .rnr_retry_count = RETRIES,
};

static struct ibv_pd *pd;
static int address_count;
static char **addresses;

/* The CQ's size covers an mmap offset that siw's library takes for an error. */
static struct ibv_cq *open_device(struct ibv_comp_channel **channel)
{
	struct ibv_context **devices = rdma_get_devices(NULL);
	struct ibv_cq *cq;

	if (!devices || !*devices)
		err(1, "rdma_get_devices");
	pd = ibv_alloc_pd(*devices);
	*channel = ibv_create_comp_channel(*devices);
	cq = ibv_create_cq(*devices, 32767, NULL, *channel, 0);
	if (!pd || !cq || ibv_req_notify_cq(cq, 0))
		err(1, "open the device");
	return cq;
}

static struct link *new_link(void)
{
	struct link *link = calloc(1, sizeof(*link));

	if (!link)
		err(1, "calloc");
	link->buffer = must_allocate(2 * size);
	link->mr = ibv_reg_mr(pd, link->buffer, 2 * size, IBV_ACCESS_LOCAL_WRITE);
	if (!link->mr)
		err(1, "ibv_reg_mr");
	return link;
}

static int post_receive(struct link *link)
{
	return rdma_post_recv(link->id, link, link->buffer + size, size, link->mr);
}

static int post_send(struct link *link, size_t length)
{
	return rdma_post_send(link->id, link, link->buffer, length, link->mr, IBV_SEND_SIGNALED);
}

/* With no @cq, librdmacm makes the id its own. */
static int create_qp(struct link *link, struct ibv_cq *cq)
{
	struct ibv_qp_init_attr attributes = {
		.send_cq = cq, .recv_cq = cq, .qp_type = IBV_QPT_RC,
		.cap = { .max_send_wr = 4, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1 },
	};

	return rdma_create_qp(link->id, pd, &attributes) ?: post_receive(link);
}

static void hang_up(struct link *link)
{
	if (link->id->qp)
		rdma_destroy_qp(link->id);
	rdma_destroy_id(link->id);
	link->id = NULL;
}

static bool readable(int fd, int ms)
{
	return poll(&(struct pollfd){ fd, POLLIN }, 1, ms) > 0;
}

static struct rdma_cm_event next_event(struct rdma_event_channel *channel)
{
	struct rdma_cm_event *event, copy;
	bool greets;

	if (rdma_get_cm_event(channel, &event))
		err(1, "rdma_get_cm_event");
	copy = *event;
	greets = copy.event == RDMA_CM_EVENT_CONNECT_REQUEST ||
		 (copy.event == RDMA_CM_EVENT_ESTABLISHED && address_count);
	if (greets && (copy.param.conn.private_data_len < sizeof(greeting) ||
		       memcmp(copy.param.conn.private_data, greeting, sizeof(greeting))))
		wrong("the private data of %s", rdma_event_str(copy.event));
	/* A software device cannot go while a program has it open. */
	if (copy.event == RDMA_CM_EVENT_DEVICE_REMOVAL)
		errx(1, "the device is going");
	rdma_ack_cm_event(event);
	return copy;
}

static bool dial(struct link *link, const char *host)
{
	struct sockaddr_in to = { AF_INET, htons(PORT), { inet_addr(host) } };
	struct rdma_conn_param request = terms;
	struct rdma_cm_event event;

	if (rdma_create_id(link->channel, &link->id, NULL, RDMA_PS_TCP))
		err(1, "rdma_create_id");
	if (rdma_resolve_addr(link->id, NULL, (struct sockaddr *)&to, RESOLVE_MS) ||
	    next_event(link->channel).event != RDMA_CM_EVENT_ADDR_RESOLVED ||
	    rdma_resolve_route(link->id, RESOLVE_MS) ||
	    next_event(link->channel).event != RDMA_CM_EVENT_ROUTE_RESOLVED ||
	    create_qp(link, NULL) || rdma_connect(link->id, &request))
		return false;
	event = next_event(link->channel);
	if (event.event != RDMA_CM_EVENT_ESTABLISHED && !errors++)
		warnx("%s, status %d", rdma_event_str(event.event), event.status);
	return event.event == RDMA_CM_EVENT_ESTABLISHED;
}

static bool completes(struct ibv_cq *cq, struct ibv_wc *wc)
{
	void *context;

	while (!ibv_req_notify_cq(cq, 0) && !ibv_poll_cq(cq, 1, wc)) {
		if (!readable(cq->channel->fd, ECHO_MS) ||
		    ibv_get_cq_event(cq->channel, &cq, &context))
			return false;
		ibv_ack_cq_events(cq, 1);
	}
	return wc->status == IBV_WC_SUCCESS;
}

static bool echoes(struct worker *worker, struct link *link)
{
	size_t length = pick_length(worker);
	struct ibv_wc wc = { .status = IBV_WC_GENERAL_ERR };

	fill(link->buffer, length, worker, worker->round);
	if (post_send(link, length) || !completes(link->id->send_cq, &wc) ||
	    !completes(link->id->recv_cq, &wc))
		return false;
	if (wc.byte_len != length || memcmp(link->buffer, link->buffer + size, length))
		wrong("the echo of %zu bytes", length);
	return !post_receive(link);
}

static bool exchange(struct worker *worker)
{
	struct link *link = worker->state;
	bool done;

	if (!link) {
		link = new_link();
		link->channel = rdma_create_event_channel();
		if (!link->channel)
			err(1, "rdma_create_event_channel");
		worker->state = link;
	}
	done = (link->id || dial(link, addresses[worker->number % address_count])) &&
	       echoes(worker, link);
	if (done && worker->number % 2)
		return true;
	if (done && !rdma_disconnect(link->id) && readable(link->channel->fd, CLOSE_MS))
		next_event(link->channel);
	hang_up(link);
	return done;
}

static void serve_completions(struct ibv_cq *cq)
{
	struct ibv_wc wc;

	while (ibv_poll_cq(cq, 1, &wc) > 0) {
		struct link *link = (struct link *)wc.wr_id;

		if (wc.status || wc.opcode != IBV_WC_RECV || !link->id)
			continue;
		memcpy(link->buffer, link->buffer + size, wc.byte_len);
		if (post_receive(link) || post_send(link, wc.byte_len))
			rdma_disconnect(link->id);
	}
}

static void serve_event(struct rdma_cm_event event, struct ibv_cq *cq)
{
	struct link *link = event.id->context;
	struct rdma_conn_param reply = terms;

	if (event.event == RDMA_CM_EVENT_CONNECT_REQUEST) {
		link = new_link();
		link->id = event.id;
		event.id->context = link;
		if (!create_qp(link, cq) && !rdma_accept(link->id, &reply))
			return;
	}
	if (!link || event.event == RDMA_CM_EVENT_ESTABLISHED)
		return;
	rdma_disconnect(link->id);
	hang_up(link);
	serve_completions(cq);
	ibv_dereg_mr(link->mr);
	free(link->buffer);
	free(link);
}

static int serve(struct ibv_comp_channel *completions, struct ibv_cq *cq)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct sockaddr_in any = { AF_INET, htons(PORT) };
	struct rdma_cm_id *listener;
	void *context;

	if (!channel || rdma_create_id(channel, &listener, NULL, RDMA_PS_TCP) ||
	    rdma_bind_addr(listener, (struct sockaddr *)&any) || rdma_listen(listener, 128))
		err(1, "listen");
	dprintf(1, "ready\n");
	for (;;) {
		struct pollfd ready[] = { { completions->fd, POLLIN }, { channel->fd, POLLIN } };

		if (poll(ready, 2, -1) < 0)
			continue;
		if (ready[0].revents && !ibv_get_cq_event(completions, &cq, &context)) {
			ibv_ack_cq_events(cq, 1);
			ibv_req_notify_cq(cq, 0);
			serve_completions(cq);
		}
		if (ready[1].revents)
			serve_event(next_event(channel), cq);
	}
}

int main(int argc, char **argv)
{
	struct ibv_comp_channel *completions;
	struct ibv_cq *cq;
	int option;

	while ((option = getopt(argc, argv, STEADY_OPTIONS)) != -1)
		if (!steady_option(option) || size % 8 || users)
			errx(2, USAGE);
	addresses = argv + optind;
	address_count = argc - optind;
	cq = open_device(&completions);
	return address_count ? steady() : serve(completions, cq);
}
