// SPDX-License-Identifier: GPL-2.0-only
/* Counts the calls that cost nothing here and most on an adapter. */
#include "adapter.h"

static struct ib_device_ops inner;

#define CHARGED(counter, type, op, parameters, arguments)	\
static type charged_##op parameters				\
{								\
	atomic_inc(&adapter_panel.counter);			\
	return inner.op arguments;				\
}

CHARGED(commands, int, create_ah,
	(struct ib_ah *ah, struct rdma_ah_init_attr *init, struct ib_udata *udata),
	(ah, init, udata))
CHARGED(commands, int, destroy_ah, (struct ib_ah *ah, u32 flags), (ah, flags))
CHARGED(commands, int, alloc_pd, (struct ib_pd *pd, struct ib_udata *udata), (pd, udata))
CHARGED(commands, int, dealloc_pd, (struct ib_pd *pd, struct ib_udata *udata), (pd, udata))
CHARGED(commands, struct ib_mr *, alloc_mr, (struct ib_pd *pd, enum ib_mr_type type, u32 pages),
	(pd, type, pages))
CHARGED(commands, int, dereg_mr, (struct ib_mr *mr, struct ib_udata *udata), (mr, udata))
CHARGED(commands, int, destroy_cq, (struct ib_cq *cq, struct ib_udata *udata), (cq, udata))
CHARGED(commands, int, create_qp,
	(struct ib_qp *qp, struct ib_qp_init_attr *init, struct ib_udata *udata), (qp, init, udata))
CHARGED(commands, int, modify_qp,
	(struct ib_qp *qp, struct ib_qp_attr *attr, int mask, struct ib_udata *udata),
	(qp, attr, mask, udata))
CHARGED(commands, int, query_qp,
	(struct ib_qp *qp, struct ib_qp_attr *attr, int mask, struct ib_qp_init_attr *init),
	(qp, attr, mask, init))
CHARGED(commands, int, destroy_qp, (struct ib_qp *qp, struct ib_udata *udata), (qp, udata))

CHARGED(doorbells, int, post_send,
	(struct ib_qp *qp, const struct ib_send_wr *wr, const struct ib_send_wr **bad),
	(qp, wr, bad))
CHARGED(doorbells, int, post_recv,
	(struct ib_qp *qp, const struct ib_recv_wr *wr, const struct ib_recv_wr **bad),
	(qp, wr, bad))
CHARGED(doorbells, int, req_notify_cq, (struct ib_cq *cq, enum ib_cq_notify_flags flags),
	(cq, flags))

#define CHARGE(ops, op) ((ops)->op = inner.op ? charged_##op : NULL)

/* Making a completion queue is left out, since its prototype goes by kernel: destroys match it. */
void adapter_count_charges(struct ib_device_ops *ops)
{
	inner = *ops;
	CHARGE(ops, create_ah);
	CHARGE(ops, destroy_ah);
	CHARGE(ops, alloc_pd);
	CHARGE(ops, dealloc_pd);
	CHARGE(ops, alloc_mr);
	CHARGE(ops, dereg_mr);
	CHARGE(ops, destroy_cq);
	CHARGE(ops, create_qp);
	CHARGE(ops, modify_qp);
	CHARGE(ops, query_qp);
	CHARGE(ops, destroy_qp);
	CHARGE(ops, post_send);
	CHARGE(ops, post_recv);
	CHARGE(ops, req_notify_cq);
}
