// SPDX-License-Identifier: GPL-2.0-only
/*
 * The models, read from Linux 6.12's drivers.  Each comment names the place, under
 * drivers/infiniband/hw/NAME.  "Firmware" marks a figure that the source does not
 * show: it is a usual one, and has not been checked against an adapter.  Where a
 * family's members differ, a model is the strictest of them.
 *
 * Every model also has what all these drivers share: a queue holds no more than was
 * asked for, an entry is free only when its completion has been polled, a failed
 * completion has no valid opcode or length, and an iWARP connect returns at once.
 */
#include "adapter.h"

static const struct adapter_model models[] = { {
	/* No adapter: the software driver's limits, and only what all models share. */
	.name		= "plain",
	.max_inline	= U32_MAX,
	.atomics	= IB_ATOMIC_HCA,
	.reject_status	= -ECONNREFUSED,
	.silence_status	= -ETIMEDOUT,
}, {
	.name		= "mlx5",
	.vendor_id	= 0x02c9,
	.part_id	= 0x1017,
	/* main.c mlx5_ib_query_device(); the read depths and max_sgl_rd are firmware's */
	.max_qp_wr	= 8192,
	.max_send_sge	= 30,
	.max_sge_rd	= 30,
	.max_reads_in	= 16,
	.max_reads_out	= 16,
	.max_sgl_rd	= 3,
	.atomics	= IB_ATOMIC_HCA,
	.max_inline	= 888,				/* qp.c calc_sq_size() */
	.habits		= ADAPTER_SEND_QUEUE_IN_BYTES |	/* qp.c calc_sq_size() */
			  ADAPTER_POSTS_NO_ATOMICS |	/* wr.c handle_qpt_rc() */
			  ADAPTER_NO_ATOMIC_REGIONS,	/* umr.h mlx5r_umr_can_reconfig() */
}, {
	/* With SR-IOV.  It has masked atomics too, but rxe cannot do them. */
	.name		= "mlx4",
	.vendor_id	= 0x02c9,
	.part_id	= 0x1004,
	/* main.c mlx4_ib_query_device(); max_qp_wr and the read depth are firmware's */
	.max_qp_wr	= 16351,
	.max_sge_rd	= 30,
	.max_reads_in	= 16,
	.max_page_list	= 511,
	.atomics	= IB_ATOMIC_HCA,
	.max_inline	= 0,				/* qp.c set_kernel_sq_size() */
	.habits		= ADAPTER_NO_HEADER_TYPE |	/* cq.c mlx4_ib_poll_one() */
			  ADAPTER_TRACKS_CM_IDS,	/* cm.c mlx4_ib_multiplex_cm_handler() */
}, {
	/* It stands for every device without the memory management extensions. */
	.name		= "mthca",
	.vendor_id	= 0x02c9,
	.part_id	= 0x6282,
	.atomics	= IB_ATOMIC_HCA,		/* mthca_provider.c mthca_query_device() */
	.habits		= ADAPTER_NO_INVALIDATION,	/* mthca_qp.c mthca_arbel_post_send() */
}, {
	.name		= "bnxt_re",
	.vendor_id	= 0x14e4,
	/* qplib_sp.c bnxt_qplib_get_dev_attr(), and ib_verbs.c bnxt_re_query_device() */
	.max_qp_wr	= 4351,
	.max_send_sge	= 6,
	.max_recv_sge	= 6,
	.max_sge_rd	= 6,
	.max_reads_in	= 126,
	.max_reads_out	= 126,
	.max_page_list	= 512,
	.max_inline	= 96,
	.atomics	= IB_ATOMIC_GLOB,
	.masked_atomics	= IB_ATOMIC_GLOB,		/* but bnxt_re_post_send() refuses them */
	.habits		= ADAPTER_SPINS_FOR_HANDLES |	/* qplib_rcfw.c __block_for_resp() */
			  ADAPTER_ERROR_DISCARDS,	/* qplib_fp.c, the cq_process functions */
}, {
	/* An X722, whose limits are below an E810's.  Only the E810 has RoCE. */
	.name		= "irdma",
	.vendor_id	= 0x8086,
	/* verbs.c irdma_query_device(), from i40iw_hw.h */
	.max_qp_wr	= 895,
	.max_send_sge	= 3,
	.max_recv_sge	= 3,
	.max_sge_rd	= 3,				/* 1 on iWARP, which is siw's too */
	.max_reads_in	= 63,
	.max_reads_out	= 127,
	.max_inline	= 48,
	.reject_status	= -ECONNREFUSED,		/* cm.c irdma_cm_event_handler() */
	.silence_status	= -ECONNRESET,			/* cm.c irdma_event_connect_error() */
	.habits		= ADAPTER_SPINS_FOR_HANDLES |	/* verbs.c irdma_create_hw_ah() */
			  ADAPTER_FLUSHES_LATE |	/* verbs.c irdma_flush_worker() */
			  ADAPTER_KEEPS_STALE_COMPLETIONS |	/* irdma_generated_cmpls() */
			  ADAPTER_CANNOT_ABORT_CONNECT |	/* verbs.c irdma_destroy_qp() */
			  ADAPTER_IGNORES_REFUSALS |		/* cm.c irdma_cm_event_handler() */
			  ADAPTER_CLOSES_WITHOUT_STATUS,	/* cm.c irdma_cm_disconn_true() */
}, {
	.name		= "qedr",
	.vendor_id	= 0x1077,
	/* verbs.c qedr_query_device(), from the qed driver's qed_rdma_init_devinfo() */
	.max_qp_wr	= 32767,
	.max_send_sge	= 4,
	.max_recv_sge	= 4,
	.max_sge_rd	= 4,
	.max_reads_in	= 32,
	.max_reads_out	= 32,
	.max_inline	= 128,
	.atomics	= IB_ATOMIC_GLOB,
	.reject_status	= -ECONNREFUSED,		/* the qed driver's qed_iwarp.c */
	.silence_status	= -EBUSY,
	.habits		= ADAPTER_NO_HEADER_TYPE |	/* qedr_roce_cm.c qedr_gsi_poll_cq() */
			  ADAPTER_NO_DATAGRAMS |	/* verbs.c qedr_check_qp_attrs() */
			  ADAPTER_FLUSHES_LATE |	/* verbs.c process_resp_flush() */
			  ADAPTER_FLUSHES_ONLY_FROM_RTS |	/* qed's qed_roce_modify_qp() */
			  ADAPTER_KEEPS_STALE_COMPLETIONS |	/* verbs.c qedr_poll_cq() */
			  ADAPTER_IGNORES_REFUSALS,	/* qedr_iw_cm.c qedr_iw_mpa_request() */
}, {
	.name		= "cxgb4",
	.vendor_id	= 0x1425,
	/* provider.c c4iw_query_device(), from t4.h; the read depths are firmware's */
	.max_qp_wr	= 8189,
	.max_recv_sge	= 4,
	.max_sge_rd	= 1,
	.max_reads_in	= 32,
	.max_reads_out	= 32,
	.max_page_list	= 32,				/* t4.h t4_max_fr_depth() */
	.max_inline	= 280,
	.reject_status	= -ECONNREFUSED,		/* cm.c process_mpa_reply() */
	.silence_status	= -ETIMEDOUT,
}, {
	.name		= "erdma",
	.vendor_id	= 0x1ded,
	/* erdma_verbs.c erdma_query_device(), from erdma_verbs.h */
	.max_qp_wr	= 8192,
	.max_send_sge	= 6,
	.max_recv_sge	= 1,
	.max_sge_rd	= 1,
	.max_page_list	= 512,
	.max_inline	= 96,
	.reject_status	= -ECONNRESET,			/* erdma_cm.c erdma_proc_mpareply() */
	.silence_status	= -ETIMEDOUT,
	.habits		= ADAPTER_FLUSHES_LATE |	/* erdma_qp.c erdma_post_recv() */
			  ADAPTER_NO_IPV6,		/* erdma_cm.c erdma_connect() */
} };

const struct adapter_model *adapter_find_model(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(models); i++)
		if (!strcmp(models[i].name, name))
			return &models[i];
	return NULL;
}
