// SPDX-License-Identifier: GPL-2.0
/*
 * One end of an RDMA connection, driven line by line, so that a script can play
 * an NFS or RDS peer.  Data is in hex, and each command prints one line.
 *
 *   connect ADDRESS PORT DATA	"ok KEY WINDOW DATA"; the peer may use the window
 *   listen ADDRESS PORT	"ok"
 *   accept DATA		the same as connect
 *   send DATA			"ok"
 *   recv MILLISECONDS		"ok DATA" or "timeout"
 *   read KEY OFFSET SIZE	"ok DATA", from the peer
 *   write KEY OFFSET DATA	"ok", to the peer
 *   notify KEY OFFSET DATA	the same, with immediate data
 *   peek OFFSET SIZE		"ok DATA", from the window
 *   poke OFFSET DATA		"ok", to the window
 *
 * A connection that has ended gives "closed".  "-" stands for no data.
 */
#include <err.h>
#include <netdb.h>
#include <poll.h>
#include <rdma/rdma_cma.h>
#include <rdma/rdma_verbs.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define RECVS		128
#define RECV_SIZE	(48 + 4096)	/* an RDS header and a fragment */
#define AREA_SIZE	(256 * 1024)

static struct {
	unsigned char window[AREA_SIZE];
	unsigned char staging[AREA_SIZE];
	unsigned char recvs[RECVS][RECV_SIZE];
} memory;

static struct rdma_event_channel *channel;
static struct rdma_cm_id *id;
static struct ibv_mr *mr;
static struct rdma_cm_event *early_request;

static char *next_word(void)
{
	char *word = strtok(NULL, "\n ");

	if (!word)
		errx(2, "a command is too short");
	return word;
}

static unsigned long next_number(void)
{
	return strtoul(next_word(), NULL, 0);
}

static size_t next_data(unsigned char *out)
{
	const char *hex = next_word();
	size_t size = strlen(hex) / 2;

	for (size_t i = 0; i < size; i++)
		out[i] = strtoul((char []){ hex[2 * i], hex[2 * i + 1], 0 }, NULL, 16);
	return size;
}

static void print_data(const unsigned char *data, size_t size)
{
	for (size_t i = 0; i < size; i++)
		printf("%02x", data[i]);
	puts(size ? "" : "-");
}

/* Skips the events that earlier connections leave behind, and a client's spare attempt. */
static struct rdma_cm_event *await(enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;

	while (!rdma_get_cm_event(channel, &event)) {
		if (event->event == type && !event->status)
			return event;
		if (event->event != RDMA_CM_EVENT_DISCONNECTED &&
		    event->event != RDMA_CM_EVENT_CONNECT_REQUEST &&
		    event->event != RDMA_CM_EVENT_TIMEWAIT_EXIT)
			errx(1, "%s, status %d", rdma_event_str(event->event), event->status);
		rdma_ack_cm_event(event);
	}
	err(1, "rdma_get_cm_event");
}

static void post_recv(unsigned char *buffer)
{
	rdma_post_recv(id, buffer, buffer, RECV_SIZE, mr);
}

static void make_queues(void)
{
	struct ibv_qp_init_attr attr = {
		.cap = { 4, RECVS, 1, 1 },
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = 1,
	};

	if (rdma_create_qp(id, NULL, &attr))
		err(1, "rdma_create_qp");
	mr = ibv_reg_mr(id->pd, &memory, sizeof(memory), IBV_ACCESS_LOCAL_WRITE |
			IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE);
	if (!mr)
		err(1, "ibv_reg_mr");
	for (int i = 0; i < RECVS; i++)
		post_recv(memory.recvs[i]);
}

static struct sockaddr *next_address(void)
{
	struct addrinfo hints = { .ai_flags = AI_NUMERICHOST }, *found;
	const char *host = next_word();

	if (getaddrinfo(host, next_word(), &hints, &found))
		errx(2, "bad address");
	return found->ai_addr;
}

static struct rdma_conn_param next_param(void)
{
	return (struct rdma_conn_param){
		.private_data = memory.staging,
		.private_data_len = next_data(memory.staging),
		.responder_resources = 16,
		.retry_count = 6,
		.rnr_retry_count = 7,
	};
}

static void greet(struct rdma_cm_event *event)
{
	printf("ok %u %lu ", mr->rkey, (unsigned long)memory.window);
	print_data(event->param.conn.private_data, event->param.conn.private_data_len);
	rdma_ack_cm_event(event);
}

static void do_connect(void)
{
	struct rdma_conn_param param;

	if (rdma_create_id(channel, &id, NULL, RDMA_PS_TCP) ||
	    rdma_resolve_addr(id, NULL, next_address(), 30000))
		err(1, "resolve");
	rdma_ack_cm_event(await(RDMA_CM_EVENT_ADDR_RESOLVED));
	if (rdma_resolve_route(id, 30000))
		err(1, "route");
	rdma_ack_cm_event(await(RDMA_CM_EVENT_ROUTE_RESOLVED));
	make_queues();
	param = next_param();
	if (rdma_connect(id, &param))
		err(1, "connect");
	greet(await(RDMA_CM_EVENT_ESTABLISHED));
}

static void do_listen(void)
{
	struct rdma_cm_id *listener;

	if (rdma_create_id(channel, &listener, NULL, RDMA_PS_TCP) ||
	    rdma_bind_addr(listener, next_address()) || rdma_listen(listener, 1))
		err(1, "listen");
	puts("ok");
}

static void do_accept(void)
{
	struct rdma_cm_event *request = early_request ?: await(RDMA_CM_EVENT_CONNECT_REQUEST);
	struct rdma_conn_param param = next_param();

	early_request = NULL;
	id = request->id;
	make_queues();
	param.responder_resources = 0;
	param.initiator_depth = 1;
	if (rdma_accept(id, &param))
		err(1, "accept");
	rdma_ack_cm_event(await(RDMA_CM_EVENT_ESTABLISHED));
	greet(request);
}

static bool transfer(enum ibv_wr_opcode opcode, uint32_t key, uint64_t offset, size_t size)
{
	struct ibv_sge sge = { (uintptr_t)memory.staging, size, mr->lkey };
	struct ibv_send_wr *bad, wr = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = opcode,
		.wr.rdma = { offset, key },
	};
	struct ibv_wc wc;

	if (!ibv_post_send(id->qp, &wr, &bad) && rdma_get_send_comp(id, &wc) == 1 && !wc.status)
		return true;
	puts("closed");
	return false;
}

static void do_recv(int timeout)
{
	struct pollfd waits[] = { { id->recv_cq_channel->fd, POLLIN }, { channel->fd, POLLIN } };
	struct rdma_cm_event *event;
	struct ibv_cq *cq;
	struct ibv_wc wc;
	void *context;

	while (!ibv_req_notify_cq(id->recv_cq, 0) && !ibv_poll_cq(id->recv_cq, 1, &wc)) {
		if (!poll(waits, 2, timeout)) {
			puts("timeout");
			return;
		}
		if (waits[0].revents && !ibv_get_cq_event(id->recv_cq_channel, &cq, &context))
			continue;
		if (rdma_get_cm_event(channel, &event))
			err(1, "rdma_get_cm_event");
		if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST) {
			/* The peer has given this connection up. */
			early_request = event;
			rdma_disconnect(id);
			continue;
		}
		rdma_disconnect(event->id);
		rdma_ack_cm_event(event);
	}
	if (wc.status) {
		puts("closed");
		return;
	}
	printf("ok ");
	print_data((void *)wc.wr_id, wc.byte_len);
	post_recv((void *)wc.wr_id);
}

static void do_rdma(enum ibv_wr_opcode opcode)
{
	bool reading = opcode == IBV_WR_RDMA_READ;
	uint32_t key = next_number();
	uint64_t offset = next_number();
	size_t size = reading ? next_number() : next_data(memory.staging);

	if (!transfer(opcode, key, offset, size))
		return;
	printf("ok ");
	print_data(memory.staging, reading ? size : 0);
}

static void do_window(bool reading)
{
	unsigned char *at = memory.window + next_number();

	if (!reading)
		next_data(at);
	printf("ok ");
	print_data(at, reading ? next_number() : 0);
}

static void run(const char *command)
{
	if (!strcmp(command, "connect"))
		do_connect();
	else if (!strcmp(command, "listen"))
		do_listen();
	else if (!strcmp(command, "accept"))
		do_accept();
	else if (!strcmp(command, "recv"))
		do_recv(next_number());
	else if (!strcmp(command, "read"))
		do_rdma(IBV_WR_RDMA_READ);
	else if (!strcmp(command, "write"))
		do_rdma(IBV_WR_RDMA_WRITE);
	else if (!strcmp(command, "notify"))
		do_rdma(IBV_WR_RDMA_WRITE_WITH_IMM);
	else if (!strcmp(command, "peek") || !strcmp(command, "poke"))
		do_window(!strcmp(command, "peek"));
	else if (strcmp(command, "send"))
		errx(2, "unknown command %s", command);
	else if (transfer(IBV_WR_SEND, 0, 0, next_data(memory.staging)))
		puts("ok");
}

int main(void)
{
	char *line = NULL;
	size_t room;

	channel = rdma_create_event_channel();
	if (!channel)
		err(1, "rdma_create_event_channel");
	while (getline(&line, &room, stdin) > 0) {
		run(strtok(line, "\n "));
		fflush(stdout);
	}
	return 0;
}
