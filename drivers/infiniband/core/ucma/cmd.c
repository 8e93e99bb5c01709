// SPDX-License-Identifier: GPL-2.0-only
/*
 * One write() is one command.  This file checks its sizes, copies it in, locks
 * the context that it names, and copies the answer out after unlocking.  The
 * order of the checks decides the errno of a command with several faults, and
 * is ABI.
 */
#include <linux/nospec.h>
#include <linux/nsproxy.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <rdma/ib.h>

#include "ucma.h"

enum target {
	TARGET_FILE,		/* the function finds its own context, if any */
	TARGET_ID,
	TARGET_BOUND_ID,	/* one that has a device */
};

/**
 * struct command - how to run one command
 * @run: does it
 * @valid: checks the arguments, before the handle is looked up; may be NULL
 * @undo: takes back a new handle that the process could not be told of
 * @target: what it acts on
 * @handle_at: where the handle is in the arguments
 * @answer_at: where the address for the answer is in them
 * @in: their size.  All of it is read, whatever the header says...
 * @in_min: ...unless this is set: then they may be this short
 * @out: the size of the answer
 * @out_min: the least room for it that the header must give
 */
struct command {
	int (*run)(struct ucma_call *call);
	bool (*valid)(union ucma_in *in);
	int (*undo)(struct ucma_call *call);
	enum target target;
	u16 handle_at;
	u16 answer_at;
	u16 in;
	u16 in_min;
	u16 out;
	u16 out_min;
};

#define ON_FILE(args)		.in = sizeof_field(union ucma_in, args)
#define ON(what, args)		ON_FILE(args), .target = TARGET_##what, \
				.handle_at = offsetof(union ucma_in, args.id)
#define ANSWERS(member)		.out = sizeof_field(union ucma_out, member), \
				.out_min = sizeof_field(union ucma_out, member)

static const struct command commands[] = {
	[RDMA_USER_CM_CMD_CREATE_ID] = {
		ucma_create_id, ON_FILE(create), ANSWERS(handle), .undo = ucma_destroy_id,
		.answer_at = offsetof(struct rdma_ucm_create_id, response),
	},
	[RDMA_USER_CM_CMD_DESTROY_ID] = {
		ucma_destroy_id, ON_FILE(destroy), ANSWERS(reported),
	},
	[RDMA_USER_CM_CMD_MIGRATE_ID] = {
		ucma_migrate_id, ON_FILE(migrate), .out = sizeof(u32),
	},
	[RDMA_USER_CM_CMD_GET_EVENT] = {
		ucma_get_event, ON_FILE(get_event),
		/* Old 32-bit programs have no padding after the parameters. */
		.out_min = offsetof(struct rdma_ucm_event_resp, reserved),
	},
	[RDMA_USER_CM_CMD_BIND_IP] = {
		ucma_bind_ip, ucma_bind_ip_valid, ON(ID, bind_ip),
	},
	[RDMA_USER_CM_CMD_BIND] = {
		ucma_bind, ucma_bind_valid, ON(ID, bind),
	},
	[RDMA_USER_CM_CMD_RESOLVE_IP] = {
		ucma_resolve_ip, ucma_resolve_ip_valid, ON(ID, resolve_ip),
	},
	[RDMA_USER_CM_CMD_RESOLVE_ADDR] = {
		ucma_resolve_addr, ucma_resolve_addr_valid, ON(ID, resolve_addr),
	},
	[RDMA_USER_CM_CMD_RESOLVE_ROUTE] = {
		ucma_resolve_route, ON(BOUND_ID, resolve_route),
	},
	[RDMA_USER_CM_CMD_LISTEN] = {
		ucma_listen, ON(ID, listen),
	},
	[RDMA_USER_CM_CMD_CONNECT] = {
		ucma_connect, ucma_connect_valid, ON(BOUND_ID, connect),
		.in_min = offsetof(struct rdma_ucm_connect, ece),
	},
	[RDMA_USER_CM_CMD_ACCEPT] = {
		ucma_accept, ON(BOUND_ID, accept),
		.in_min = offsetof(struct rdma_ucm_accept, ece),
	},
	[RDMA_USER_CM_CMD_REJECT] = {
		ucma_reject, ucma_reject_valid, ON(BOUND_ID, reject),
	},
	[RDMA_USER_CM_CMD_DISCONNECT] = {
		ucma_disconnect, ON(BOUND_ID, disconnect),
	},
	[RDMA_USER_CM_CMD_NOTIFY] = {
		ucma_notify, ON(BOUND_ID, notify),
	},
	[RDMA_USER_CM_CMD_SET_OPTION] = {
		ucma_set_option, ON_FILE(option),
	},
	[RDMA_USER_CM_CMD_INIT_QP_ATTR] = {
		ucma_init_qp_attr, ucma_init_qp_attr_valid, ON(BOUND_ID, qp_attr),
		ANSWERS(qp_attr),
	},
	[RDMA_USER_CM_CMD_QUERY_ROUTE] = {
		ucma_query_route, ON(ID, query),
		.out = sizeof(struct rdma_ucm_query_route_resp),
		.out_min = offsetof(struct rdma_ucm_query_route_resp, ibdev_index),
	},
	[RDMA_USER_CM_CMD_QUERY] = {
		ucma_query, ON(ID, query), .out = sizeof(union ucma_out),
	},
	[RDMA_USER_CM_CMD_JOIN_IP_MCAST] = {
		ucma_join_ip, ucma_join_ip_valid, ON(BOUND_ID, join_ip),
		ANSWERS(handle), .undo = ucma_leave,
	},
	[RDMA_USER_CM_CMD_JOIN_MCAST] = {
		ucma_join, ucma_join_valid, ON(BOUND_ID, join),
		ANSWERS(handle), .undo = ucma_leave,
	},
	[RDMA_USER_CM_CMD_LEAVE_MCAST] = {
		ucma_leave, ON_FILE(destroy), ANSWERS(reported),
	},
	[RDMA_USER_CM_CMD_RESOLVE_IB_SERVICE] = {
		ucma_resolve_service, ON(ID, resolve_service),
	},
	[RDMA_USER_CM_CMD_WRITE_CM_EVENT] = {
		ucma_write_event, ucma_write_event_valid, ON(ID, write_event),
	},
};

static int ucma_read_arguments(const struct command *command, struct ucma_call *call,
			       const struct rdma_ucm_cmd_hdr *hdr, const void __user *from)
{
	size_t size = command->in;

	if (hdr->out < command->out_min)
		return -ENOSPC;
	if (command->in_min && hdr->in < size) {
		if (hdr->in < command->in_min)
			return -EINVAL;
		memset((void *)&call->in + command->in_min, 0, size - command->in_min);
		size = command->in_min;
	}
	if (copy_from_user(&call->in, from, size))
		return -EFAULT;
	return !command->valid || command->valid(&call->in) ? 0 : -EINVAL;
}

static int ucma_run_on_context(const struct command *command, struct ucma_call *call)
{
	u32 handle = *(u32 *)((void *)&call->in + command->handle_at);
	int ret = -EINVAL;

	call->ctx = ucma_ctx_lock(call->file, handle);
	if (IS_ERR(call->ctx))
		return PTR_ERR(call->ctx);
	if (command->target == TARGET_ID || call->ctx->id->device)
		ret = command->run(call);
	ucma_ctx_unlock(call->ctx);
	return ret;
}

static int ucma_write_answer(const struct command *command, struct ucma_call *call)
{
	void *long_out __free(kfree) = call->long_out;
	size_t size = long_out ? call->out_size : min_t(size_t, command->out, call->out_size);
	u64 *address = (void *)&call->in + command->answer_at;

	if (!size || !copy_to_user(u64_to_user_ptr(*address), long_out ?: &call->out, size))
		return 0;
	if (command->undo) {
		call->in.destroy.id = call->out.handle;
		command->undo(call);
	}
	return -EFAULT;
}

static void ucma_report_wrong_credentials(void)
{
	struct rdma_owner owner;
	struct rdma_flight flight = {
		.layer	= &ucma_layer,
		.net	= current->nsproxy ? current->nsproxy->net_ns : NULL,
		.owner	= &owner,
		.stage	= "sending a command",
	};

	rdma_owner_init(&owner, NULL);
	rdma_flight_report(&flight, RDMA_REASON_UCM_CREDENTIALS_CHANGED, -EACCES, NULL);
}

ssize_t ucma_cmd_write(struct file *filp, const char __user *buf, size_t len,
		       loff_t *pos)
{
	const struct command *command;
	struct rdma_ucm_cmd_hdr hdr;
	struct ucma_call call;
	int ret;

	/* Commands hold pointers, so a setuid program must not be led to write one. */
	if (!ib_safe_file_access(filp)) {
		ucma_report_wrong_credentials();
		return -EACCES;
	}
	if (len < sizeof(hdr))
		return -EINVAL;
	if (copy_from_user(&hdr, buf, sizeof(hdr)))
		return -EFAULT;
	if (hdr.in > len - sizeof(hdr) || hdr.cmd > UCMA_LAST_COMMAND)
		return -EINVAL;
	command = &commands[array_index_nospec(hdr.cmd, ARRAY_SIZE(commands))];
	if (!command->run)
		return -ENOSYS;

	ret = ucma_read_arguments(command, &call, &hdr, buf + sizeof(hdr));
	if (ret)
		return ret;
	call.filp = filp;
	call.file = filp->private_data;
	call.out_size = hdr.out;
	call.long_out = NULL;
	memset(&call.out, 0, command->out);

	ret = command->target == TARGET_FILE ? command->run(&call) :
					       ucma_run_on_context(command, &call);
	return ret ?: ucma_write_answer(command, &call) ?: len;
}
