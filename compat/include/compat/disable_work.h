/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Disabling a work item.  Such a kernel refuses to queue an item while it is being
 * cancelled, so a disabled item is left looking like that.
 *
 * Calls on one item must not overlap, and they do not nest.  cancel_work_sync()
 * would wait for ever for a disabled item.
 */
#ifndef _COMPAT_DISABLE_WORK_H
#define _COMPAT_DISABLE_WORK_H

#include <linux/workqueue.h>

#define COMPAT_WORK_DISABLED ((long)WORK_STRUCT_PENDING | WORK_OFFQ_CANCELING)

static inline bool compat_work_is_disabled(struct work_struct *work)
{
	return (atomic_long_read(&work->data) & (COMPAT_WORK_DISABLED | WORK_STRUCT_PWQ)) ==
	       COMPAT_WORK_DISABLED;
}

/* This fails if the item is pending, and the caller cancels it first. */
static inline bool compat_try_disable_work(struct work_struct *work)
{
	long idle = atomic_long_read(&work->data) & ~(long)WORK_STRUCT_PENDING;

	return compat_work_is_disabled(work) ||
	       atomic_long_try_cmpxchg(&work->data, &idle, idle | COMPAT_WORK_DISABLED);
}

static inline void disable_work_sync(struct work_struct *work)
{
	while (!compat_try_disable_work(work))
		cancel_work_sync(work);
	flush_work(work);
}

static inline void disable_delayed_work_sync(struct delayed_work *dwork)
{
	while (!compat_try_disable_work(&dwork->work))
		cancel_delayed_work_sync(dwork);
	flush_work(&dwork->work);
}

static inline void enable_work(struct work_struct *work)
{
	atomic_long_fetch_andnot(COMPAT_WORK_DISABLED, &work->data);
}

static inline void enable_delayed_work(struct delayed_work *dwork)
{
	enable_work(&dwork->work);
}

#endif /* _COMPAT_DISABLE_WORK_H */
