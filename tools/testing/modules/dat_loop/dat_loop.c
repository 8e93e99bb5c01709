// SPDX-License-Identifier: GPL-2.0-only
/*
 * Writing a device and its IPv4 address to the parameter "run" connects two DAT
 * endpoints, and makes an RDMA write and a send.  The write fails if they do:
 * with ETIME if an event never came, and with EBADMSG if the data is wrong.
 */
#include <linux/in.h>
#include <linux/inet.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <net/net_namespace.h>
#include <rdma/kdat.h>

#define CONNECT_MS	10000
#define PATIENCE_MS	60000
#define SIZE		64
#define ALL_EVENTS	(DAT_EVD_CR_FLAG | DAT_EVD_CONNECTION_FLAG | DAT_EVD_DTO_FLAG)

static unsigned int binds = 1;
module_param(binds, uint, 0644);
MODULE_PARM_DESC(binds, "How many times the window is bound, written and unbound");

enum { SOURCE, WINDOW, INBOX, NR_PARTS };

struct loop {
	struct dat_ia *ia;
	struct dat_evd *evd;
	struct dat_ep *active, *passive;
	struct dat_rmr *rmr;
	struct dat_lmr_triplet parts[NR_PARTS];
	u8 memory[NR_PARTS][SIZE];
};

static int set_up(struct loop *loop, const char *device, u64 port)
{
	struct dat_ep_param param = { .max_recv_dtos = 4, .max_request_dtos = 4 };
	struct dat_lmr *lmr;

	/* A call that is given a failed handle fails in turn. */
	loop->ia = dat_ia_open(&init_net, device, NULL);
	loop->evd = dat_evd_kcreate(loop->ia, 16, ALL_EVENTS, NULL);
	param.pz = dat_pz_create(loop->ia);
	if (IS_ERR(param.pz) || IS_ERR(loop->evd))
		return PTR_ERR_OR_ZERO(param.pz) ?: PTR_ERR(loop->evd);
	param.recv_evd = loop->evd;
	param.request_evd = loop->evd;
	param.connect_evd = loop->evd;
	loop->active = dat_ep_create(loop->ia, &param);
	loop->passive = dat_ep_create(loop->ia, &param);
	loop->rmr = dat_rmr_create(param.pz);
	lmr = dat_lmr_kcreate(param.pz, loop->memory, sizeof(loop->memory), DAT_MEM_PRIV_ALL_FLAG);
	for (int i = 0; i < NR_PARTS; i++)
		loop->parts[i] = (struct dat_lmr_triplet){ lmr, loop->memory[i], SIZE };

	return PTR_ERR_OR_ZERO(loop->active) ?: PTR_ERR_OR_ZERO(loop->rmr) ?:
	       PTR_ERR_OR_ZERO(lmr) ?:
	       PTR_ERR_OR_ZERO(dat_psp_create(loop->ia, port, loop->evd, 0, NULL));
}

/* Accepts any request, while it waits for @count good events of one kind. */
static int expect(struct loop *loop, enum dat_event_number number, int count)
{
	struct dat_event event;
	int err = 0;

	while (count && !err) {
		if (dat_evd_wait(loop->evd, PATIENCE_MS, &event))
			return -ETIME;
		if (event.number == DAT_CONNECTION_REQUEST_EVENT)
			err = dat_cr_accept(event.request.cr, loop->passive, NULL, 0);
		else if (event.number != number ||
			 (number == DAT_DTO_COMPLETION_EVENT && event.dto.status))
			err = -ECONNABORTED;
		else
			count--;
	}
	return err;
}

static int transfer(struct loop *loop)
{
	struct dat_rmr_triplet window;
	int err;

	get_random_bytes(loop->memory[SOURCE], SIZE);
	err = dat_ep_post_recv(loop->passive, &loop->parts[INBOX], 1, 0) ?:
	      dat_rmr_bind(loop->rmr, &loop->parts[WINDOW], DAT_MEM_PRIV_REMOTE_WRITE_FLAG,
			   loop->passive, 0, 0, &window) ?:
	      expect(loop, DAT_RMR_BIND_COMPLETION_EVENT, 1) ?:
	      dat_ep_post_rdma_write(loop->active, &loop->parts[SOURCE], &window, 0, 0) ?:
	      dat_ep_post_send(loop->active, &loop->parts[SOURCE], 1, 0, 0) ?:
	      expect(loop, DAT_DTO_COMPLETION_EVENT, 3);
	if (!err && memcmp(loop->memory[SOURCE], loop->memory[WINDOW], 2 * SIZE))
		return -EBADMSG;
	return err ?: dat_rmr_unbind(loop->rmr);
}

static int run(const char *text, const struct kernel_param *param)
{
	struct loop *loop __free(kfree) = kzalloc(sizeof(*loop), GFP_KERNEL);
	struct sockaddr_in address = { .sin_family = AF_INET };
	static u16 port = 20000;
	struct dat_connect_param to = { (struct sockaddr *)&address, ++port, CONNECT_MS };
	char device[16], ip[16];
	int err;

	if (!loop || sscanf(text, "%15s %15s", device, ip) != 2 ||
	    !in4_pton(ip, -1, (u8 *)&address.sin_addr, -1, NULL))
		return -EINVAL;
	err = set_up(loop, device, port) ?: dat_ep_connect(loop->active, &to) ?:
	      expect(loop, DAT_CONNECTION_EVENT_ESTABLISHED, 2);
	for (unsigned int i = 0; i < binds && !err; i++)
		err = transfer(loop);
	dat_ia_close(loop->ia, DAT_CLOSE_ABRUPT_FLAG);
	return err;
}

module_param_call(run, run, NULL, NULL, 0200);
MODULE_PARM_DESC(run, "The device and the address to connect through");

MODULE_DESCRIPTION("A DAT connection within one host, for tests");
MODULE_LICENSE("GPL");
