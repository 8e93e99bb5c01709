// SPDX-License-Identifier: GPL-2.0-only
/* An adapter's connect returns at once, pins its QP until it ends, and has its own errnos. */
#include <linux/module.h>
#include <rdma/iw_cm.h>

#include "adapter.h"

struct connect {
	struct work_struct work;
	struct iw_cm_id *id;
	struct ib_qp *qp;
	struct iw_cm_conn_param param;
	u8 data[];
};

/* iw_cm gives every id the same one. */
static iw_event_handler cm_upcall;

static int upcall(struct iw_cm_id *id, struct iw_cm_event *event)
{
	int ret;

	if (event->event == IW_CM_EVENT_CONNECT_REPLY) {
		adapter_note_reply(id);
		if (event->status == -ECONNRESET)
			event->status = adapter->reject_status;
	} else if (event->event == IW_CM_EVENT_ESTABLISHED && adapter_panel.fail_accepts) {
		event->status = -ECONNRESET;
	} else if (event->event == IW_CM_EVENT_CLOSE && event->status &&
		   adapter_has(ADAPTER_CLOSES_WITHOUT_STATUS)) {
		cm_upcall(id, &(struct iw_cm_event){ IW_CM_EVENT_DISCONNECT, event->status });
		event->status = 0;
	}

	ret = cm_upcall(id, event);
	if (ret && event->event == IW_CM_EVENT_CONNECT_REQUEST &&
	    adapter_has(ADAPTER_IGNORES_REFUSALS))
		adapter_complain("a request that the CM refuses is never answered or freed");
	return ret;
}

static void intercept(struct iw_cm_id *id)
{
	if (id->event_handler != upcall)
		WRITE_ONCE(cm_upcall, id->event_handler);
	id->event_handler = upcall;
}

static void run_connect(struct work_struct *work)
{
	struct connect *connect = container_of(work, struct connect, work);
	struct iw_cm_event reply = { IW_CM_EVENT_CONNECT_REPLY };
	struct iw_cm_id *id = connect->id;
	int err = adapter_base.iw_connect(id, &connect->param);

	if (err) {
		/* A closed port is a reset like any other. */
		reply.status = err == -ECONNREFUSED ? -ECONNRESET : adapter->silence_status;
		adapter_note_reply(id);
		cm_upcall(id, &reply);
	}
	id->rem_ref(id);
	adapter_base.iw_rem_ref(connect->qp);
	kfree(connect);
	module_put(THIS_MODULE);
}

static bool is_refused(struct iw_cm_id *id)
{
	return adapter_has(ADAPTER_NO_IPV6) && id->local_addr.ss_family != AF_INET;
}

static int iw_connect(struct iw_cm_id *id, struct iw_cm_conn_param *param)
{
	struct ib_qp *qp = adapter_base.iw_get_qp(id->device, param->qpn);
	struct connect *connect;

	if (is_refused(id))
		return -EAFNOSUPPORT;
	if (!qp)
		return -EINVAL;
	connect = kmalloc(struct_size(connect, data, param->private_data_len), GFP_KERNEL);
	if (!connect)
		return -ENOMEM;
	*connect = (struct connect){ .id = id, .qp = qp, .param = *param };
	if (param->private_data_len)
		connect->param.private_data = memcpy(connect->data, param->private_data,
						     param->private_data_len);
	intercept(id);
	adapter_note_connect(qp, id);
	id->add_ref(id);
	adapter_base.iw_add_ref(qp);
	__module_get(THIS_MODULE);
	INIT_WORK(&connect->work, run_connect);
	queue_work(system_unbound_wq, &connect->work);
	return 0;
}

static int iw_accept(struct iw_cm_id *id, struct iw_cm_conn_param *param)
{
	intercept(id);
	return adapter_base.iw_accept(id, param);
}

static int iw_create_listen(struct iw_cm_id *id, int backlog)
{
	if (is_refused(id))
		return -EAFNOSUPPORT;
	intercept(id);
	return adapter_base.iw_create_listen(id, backlog);
}

void adapter_wrap_iwarp(struct ib_device_ops *ops)
{
	ops->iw_connect = iw_connect;
	ops->iw_accept = iw_accept;
	ops->iw_create_listen = iw_create_listen;
}
