/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _COMPAT_VERBS_H
#define _COMPAT_VERBS_H

#include <rdma/ib_verbs.h>

#ifndef HAVE_DISABLE_WORK
static inline void compat_poll_nothing(struct work_struct *work)
{
}

/* ib_core cancels the CQ's work, which rdma_stop_polling() may have disabled. */
static inline void compat_free_cq(struct ib_cq *cq)
{
	if (cq->poll_ctx != IB_POLL_SOFTIRQ && compat_work_is_disabled(&cq->work)) {
		cq->work.func = compat_poll_nothing;
		enable_work(&cq->work);
	}
	ib_free_cq(cq);
}

#define ib_free_cq compat_free_cq
#endif

#endif /* _COMPAT_VERBS_H */
