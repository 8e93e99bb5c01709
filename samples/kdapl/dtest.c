// SPDX-License-Identifier: GPL-2.0-only
/*
 * An example of <rdma/kdat.h>: one side of a run of uDAPL's dtest.  Loading the
 * module makes the run, and fails if the run does.  Documentation/kdapl.rst
 * walks through this file.
 */
#undef pr_fmt
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/delay.h>
#include <linux/in.h>
#include <linux/inet.h>
#include <linux/module.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <net/net_namespace.h>
#include <rdma/kdat.h>

#include "rendezvous.h"

static char *device = "rxe0";
module_param(device, charp, 0444);
MODULE_PARM_DESC(device, "The RDMA device");

static char *server;
module_param(server, charp, 0444);
MODULE_PARM_DESC(server, "The server's IPv4 address; without it, be the server");

static char *provider = "ofa-v2-cma";
module_param(provider, charp, 0444);
MODULE_PARM_DESC(provider, "The dat.conf entry that a dtest client is to open");

static unsigned int size = SZ_64K;
module_param(size, uint, 0444);
MODULE_PARM_DESC(size, "Bytes in each transfer, as dtest's -b");

static unsigned int writes = 1000;
module_param(writes, uint, 0444);
MODULE_PARM_DESC(writes, "RDMA writes, as dtest's -B");

#define DTEST_CONN_QUAL		45248
#define DTEST_PRIVATE_DATA	48
#define DTEST_NOTES		3
#define DTEST_READS		4
#define DTEST_PINGS		100
#define DTEST_TEXT		32	/* dtest writes no more than this into a buffer */
#define DTEST_QUEUE		128
#define DTEST_CONNECT_TRIES	50
#define DTEST_TIMEOUT_MS	120000

/* Each side describes its window in a note, and repeats it to end a phase. */
struct dtest_note {
	__be64 address;
	__be32 length;
	__be32 rmr_context;
};

struct dtest {
	struct dat_ia *ia;
	struct dat_pz *pz;
	struct dat_evd *connections;
	struct dat_evd *receives;
	struct dat_evd *requests;
	struct dat_ep *ep;
	struct dat_rmr *rmr;
	struct dat_lmr_triplet window;		/* the peer writes and reads it */
	struct dat_lmr_triplet outbox;
	struct dat_lmr_triplet inbox;
	struct dat_lmr_triplet our_note;
	struct dat_lmr_triplet notes[DTEST_NOTES];
	struct dat_rmr_triplet peer_window;
};

static void dtest_adapter_error(void *unused, const struct dat_event *event, bool more)
{
	pr_err("the adapter reports %s\n", dat_event_name(event->number));
}

static int dtest_buffer(struct dtest *t, struct dat_lmr_triplet *buffer, u32 length,
			unsigned int remote_privileges)
{
	buffer->length = length;
	/* Buffers that the device writes must not share a cache line. */
	buffer->address = kzalloc(L1_CACHE_ALIGN(length), GFP_KERNEL);
	if (!buffer->address)
		return -ENOMEM;
	buffer->lmr = dat_lmr_kcreate(t->pz, buffer->address, length,
				      DAT_MEM_PRIV_LOCAL_READ_FLAG |
				      DAT_MEM_PRIV_LOCAL_WRITE_FLAG | remote_privileges);
	return PTR_ERR_OR_ZERO(buffer->lmr);
}

static int dtest_open(struct dtest *t)
{
	const struct dat_upcall_object on_error = { dtest_adapter_error };
	struct dat_ia_attr attr;
	int err;

	t->ia = dat_ia_open(&init_net, device, NULL);
	if (IS_ERR(t->ia))
		return PTR_ERR(t->ia);
	dat_ia_query(t->ia, &attr);
	dat_evd_modify_upcall(attr.async_evd, &on_error);
	if (size < 2 * DTEST_TEXT || size > min(attr.max_rdma_size, attr.max_rmr_size) || !writes)
		return -EINVAL;

	/* A call that is given a failed handle fails in turn, with -EBADF. */
	t->pz = dat_pz_create(t->ia);
	t->rmr = dat_rmr_create(t->pz);
	t->connections = dat_evd_kcreate(t->ia, 4, DAT_EVD_CR_FLAG | DAT_EVD_CONNECTION_FLAG, NULL);
	t->receives = dat_evd_kcreate(t->ia, DTEST_QUEUE, DAT_EVD_DTO_FLAG, NULL);
	t->requests = dat_evd_kcreate(t->ia, DTEST_QUEUE, DAT_EVD_DTO_FLAG, NULL);
	t->ep = dat_ep_create(t->ia, &(struct dat_ep_param){
		.pz = t->pz,
		.recv_evd = t->receives,
		.request_evd = t->requests,
		.connect_evd = t->connections,
		.max_recv_dtos = DTEST_QUEUE,
		.max_request_dtos = DTEST_QUEUE,
		.max_rdma_read_in = DTEST_READS,
		.max_rdma_read_out = DTEST_READS,
	});

	err = PTR_ERR_OR_ZERO(t->rmr) ?: PTR_ERR_OR_ZERO(t->ep) ?:
	      dtest_buffer(t, &t->window, size, DAT_MEM_PRIV_ALL_FLAG) ?:
	      dtest_buffer(t, &t->outbox, size, 0) ?:
	      dtest_buffer(t, &t->inbox, size, 0) ?:
	      dtest_buffer(t, &t->our_note, sizeof(struct dtest_note), 0);
	for (int i = 0; i < DTEST_NOTES && !err; i++)
		err = dtest_buffer(t, &t->notes[i], sizeof(struct dtest_note), 0);
	return err;
}

static void dtest_close(struct dtest *t)
{
	/* This frees every object, and the device no longer touches our memory. */
	dat_ia_close(t->ia, DAT_CLOSE_ABRUPT_FLAG);
	kfree(t->window.address);
	kfree(t->outbox.address);
	kfree(t->inbox.address);
	kfree(t->our_note.address);
	for (int i = 0; i < DTEST_NOTES; i++)
		kfree(t->notes[i].address);
}

static int dtest_expect(struct dat_evd *evd, enum dat_event_number number,
			struct dat_event *event)
{
	int err = dat_evd_wait(evd, DTEST_TIMEOUT_MS, event);

	if (err || event->number == number)
		return err;
	pr_err("got %s, not %s\n", dat_event_name(event->number), dat_event_name(number));
	return -ECONNABORTED;
}

/* Wait for the next completion on @evd, which must have moved @length bytes. */
static int dtest_complete(struct dat_evd *evd, u32 length)
{
	struct dat_event event;
	int err = dat_evd_wait(evd, DTEST_TIMEOUT_MS, &event);

	if (err || (event.dto.status == DAT_DTO_SUCCESS && event.dto.length == length))
		return err;
	pr_err("operation %d ended with status %d after %u bytes\n", event.dto.operation,
	       event.dto.status, event.dto.length);
	return -EIO;
}

/* iWARP cannot wait for a receive, so these are posted before connecting. */
static int dtest_await_notes(struct dtest *t)
{
	int err = 0;

	for (int i = 0; i < DTEST_NOTES && !err; i++)
		err = dat_ep_post_recv(t->ep, &t->notes[i], 1, i);
	return err;
}

static void dtest_count_from(u8 *data, u8 first)
{
	for (int i = 0; i < DTEST_PRIVATE_DATA; i++)
		data[i] = first + i;
}

static bool dtest_counts_from(const void *data, size_t data_size, u8 first)
{
	u8 wanted[DTEST_PRIVATE_DATA];

	dtest_count_from(wanted, first);
	return data_size >= sizeof(wanted) && !memcmp(data, wanted, sizeof(wanted));
}

static int dtest_connect(struct dtest *t)
{
	struct sockaddr_in address = { .sin_family = AF_INET };
	u8 data[DTEST_PRIVATE_DATA];
	struct dat_connect_param param = {
		.address = (struct sockaddr *)&address,
		.conn_qual = DTEST_CONN_QUAL,
		.timeout_ms = DTEST_TIMEOUT_MS,
		.private_data = data,
		.private_data_size = sizeof(data),
	};
	struct dat_event event;
	int err;

	if (!in4_pton(server, -1, (u8 *)&address.sin_addr, -1, NULL))
		return -EINVAL;
	err = dtest_rendezvous_ask(&address.sin_addr.s_addr, msecs_to_jiffies(DTEST_TIMEOUT_MS));
	dtest_count_from(data, 1);

	/* A dtest server listens only after it has told us to come. */
	for (int tries = 1; !err; tries++) {
		err = dtest_await_notes(t) ?: dat_ep_connect(t->ep, &param) ?:
		      dat_evd_wait(t->connections, DAT_TIMEOUT_INFINITE, &event);
		if (err || event.number != DAT_CONNECTION_EVENT_NON_PEER_REJECTED ||
		    tries == DTEST_CONNECT_TRIES)
			break;
		while (!dat_evd_dequeue(t->receives, &event))
			;	/* the flushed receives */
		err = dat_ep_reset(t->ep);
		msleep(200);
	}
	if (err)
		return err;
	if (event.number != DAT_CONNECTION_EVENT_ESTABLISHED) {
		pr_err("the connect gave %s\n", dat_event_name(event.number));
		return -ECONNREFUSED;
	}
	pr_info("connected to %pI4\n", &address.sin_addr);
	return dtest_counts_from(event.connection.private_data,
				 event.connection.private_data_size, 2) ? 0 : -EPROTO;
}

static int dtest_accept(struct dtest *t)
{
	u8 data[DTEST_PRIVATE_DATA];
	struct dat_cr_param request;
	struct dat_event event;
	struct dat_sp *sp;
	int err;

	sp = dat_psp_create(t->ia, DTEST_CONN_QUAL, t->connections, DAT_PSP_CONSUMER_FLAG, NULL);
	err = PTR_ERR_OR_ZERO(sp) ?: dtest_await_notes(t) ?:
	      dtest_rendezvous_serve(provider, msecs_to_jiffies(DTEST_TIMEOUT_MS)) ?:
	      dtest_expect(t->connections, DAT_CONNECTION_REQUEST_EVENT, &event);
	if (err)
		return err;
	dat_sp_free(sp);

	dat_cr_query(event.request.cr, &request);
	if (!dtest_counts_from(request.private_data, request.private_data_size, 1)) {
		dat_cr_reject(event.request.cr);
		return -EPROTO;
	}
	pr_info("accepting %pISc\n", &request.remote);
	dtest_count_from(data, 2);
	return dat_cr_accept(event.request.cr, t->ep, data, sizeof(data)) ?:
	       dtest_expect(t->connections, DAT_CONNECTION_EVENT_ESTABLISHED, &event);
}

/* Send @buffer, and want to hear no more of it unless it fails. */
static int dtest_send(struct dtest *t, const struct dat_lmr_triplet *buffer)
{
	return dat_ep_post_send(t->ep, buffer, 1, 0, DAT_COMPLETION_SUPPRESS_FLAG);
}

/* The client speaks first, as iWARP requires. */
static int dtest_exchange(struct dtest *t, const struct dat_lmr_triplet *buffer)
{
	if (server)
		return dtest_send(t, buffer) ?: dtest_complete(t->receives, buffer->length);
	return dtest_complete(t->receives, buffer->length) ?: dtest_send(t, buffer);
}

static int dtest_share_windows(struct dtest *t)
{
	struct dtest_note *ours = t->our_note.address, *theirs = t->notes[0].address;
	struct dat_rmr_triplet window;
	int err;

	err = dat_rmr_bind(t->rmr, &t->window,
			   DAT_MEM_PRIV_REMOTE_READ_FLAG | DAT_MEM_PRIV_REMOTE_WRITE_FLAG,
			   t->ep, 0, DAT_COMPLETION_SUPPRESS_FLAG, &window);
	if (err)
		return err;
	ours->address = cpu_to_be64(window.address);
	ours->length = cpu_to_be32(window.length);
	ours->rmr_context = cpu_to_be32(window.rmr_context);

	err = dtest_exchange(t, &t->our_note);
	if (err)
		return err;
	t->peer_window.address = be64_to_cpu(theirs->address);
	t->peer_window.length = be32_to_cpu(theirs->length);
	t->peer_window.rmr_context = be32_to_cpu(theirs->rmr_context);
	if (t->peer_window.length == size)
		return 0;
	pr_err("the peer's buffers have %u bytes, and ours %u\n", t->peer_window.length, size);
	return -EMSGSIZE;
}

static int dtest_write(struct dtest *t)
{
	static const char * const texts[] = {
		"server RDMA write data...", "client RDMA write data...",
	};
	const char *theirs = texts[!server];
	int err = 0;

	get_random_bytes(t->outbox.address, size);
	strscpy(t->outbox.address, texts[!!server], DTEST_TEXT);
	for (unsigned int i = 0; i < writes && !err; i++)
		err = dat_ep_post_rdma_write(t->ep, &t->outbox, &t->peer_window, i, 0) ?:
		      dtest_complete(t->requests, size);

	/* The peer's note follows its writes. */
	err = err ?: dtest_exchange(t, &t->our_note) ?: dat_rmr_sync_rdma_write(t->rmr);
	if (err)
		return err;
	if (memcmp(t->window.address, theirs, strlen(theirs) + 1))
		return -EBADMSG;
	pr_info("%u RDMA writes of %u bytes; the peer wrote \"%s\"\n", writes, size, theirs);
	return 0;
}

static int dtest_read(struct dtest *t)
{
	int err = 0;

	for (int i = 0; i < DTEST_READS && !err; i++)
		err = dat_ep_post_rdma_read(t->ep, &t->inbox, &t->peer_window, i, 0) ?:
		      dtest_complete(t->requests, size);
	if (err)
		return err;
	if (memcmp(t->inbox.address + DTEST_TEXT, t->outbox.address + DTEST_TEXT,
		   size - DTEST_TEXT))
		return -EBADMSG;
	pr_info("%d RDMA reads gave back what was written\n", DTEST_READS);

	/* The first ping may come right behind the note. */
	return dat_ep_post_recv(t->ep, &t->inbox, 1, 0) ?: dtest_exchange(t, &t->our_note);
}

static int dtest_ping_pong(struct dtest *t)
{
	u8 *ours = t->outbox.address, *theirs = t->inbox.address;
	int err;

	*ours = server ? 0x55 : 0xaa;
	/* dtest posts its receives only now, and nothing tells when it has. */
	if (server)
		msleep(MSEC_PER_SEC);

	for (int i = 0; i < DTEST_PINGS; i++) {
		err = (server ? dtest_send(t, &t->outbox) : 0) ?: dtest_complete(t->receives, size);
		if (err)
			return err;
		if (*theirs != (u8)~*ours)
			return -EBADMSG;
		*theirs = 0;
		if (i + 1 < DTEST_PINGS)
			err = dat_ep_post_recv(t->ep, &t->inbox, 1, 0);
		if (!err && !server)
			err = dtest_send(t, &t->outbox);
		if (err)
			return err;
	}
	pr_info("%d messages each way\n", DTEST_PINGS);
	return 0;
}

static int dtest_disconnect(struct dtest *t)
{
	struct dat_event event;

	if (server)
		dat_ep_disconnect(t->ep, DAT_CLOSE_GRACEFUL_FLAG);
	return dtest_expect(t->connections, DAT_CONNECTION_EVENT_DISCONNECTED, &event);
}

static int __init dtest_init(void)
{
	struct dtest t = {};
	int err;

	err = dtest_open(&t) ?: (server ? dtest_connect(&t) : dtest_accept(&t)) ?:
	      dtest_share_windows(&t) ?: dtest_write(&t) ?: dtest_read(&t) ?:
	      dtest_ping_pong(&t) ?: dtest_disconnect(&t);
	dtest_close(&t);
	if (err)
		pr_err("FAILED: %pe\n", ERR_PTR(err));
	else
		pr_info("PASSED\n");
	return err;
}

static void __exit dtest_exit(void)
{
}

module_init(dtest_init);
module_exit(dtest_exit);

MODULE_DESCRIPTION("An example of kDAPL that speaks uDAPL's dtest");
MODULE_LICENSE("GPL");
