/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The newest kernel's basic interfaces, on an older one.  Every file is compiled
 * with this, so it includes only headers that cannot change a symbol's version.
 * The rest is in include/compat/, for the files that need it.
 */
#ifndef _COMPAT_H
#define _COMPAT_H

/* The kernel's own would hide a variable called "done". */
#ifndef HAVE_TIDY_SCOPED_GUARD
#include <linux/cleanup.h>
#undef scoped_guard
#define scoped_guard(kind, ...) \
	for (CLASS(kind, scope)(__VA_ARGS__), *__left = NULL; \
	     __guard_ptr(kind)(&scope) && !__left; __left = &scope)
#endif

#if !defined(HAVE_SPINLOCK_BH_GUARD) || !defined(HAVE_RWLOCK_GUARDS)
#include <linux/spinlock.h>
#endif

#ifndef HAVE_SPINLOCK_BH_GUARD
DEFINE_LOCK_GUARD_1(spinlock_bh, spinlock_t, spin_lock_bh(_T->lock), spin_unlock_bh(_T->lock))
#endif

#ifndef HAVE_RWLOCK_GUARDS
DEFINE_LOCK_GUARD_1(write_lock_irq, rwlock_t, write_lock_irq(_T->lock), write_unlock_irq(_T->lock))
DEFINE_LOCK_GUARD_1(read_lock_irqsave, rwlock_t, read_lock_irqsave(_T->lock, _T->irqs),
		    read_unlock_irqrestore(_T->lock, _T->irqs), unsigned long irqs)
#endif

#ifndef HAVE_RCU_ASSERTIONS
#define lockdep_assert_in_rcu_read_lock() lockdep_assert_once(rcu_read_lock_held())
#endif

#ifndef HAVE_DISABLE_WORK
#include <compat/disable_work.h>
#endif

#ifndef HAVE_WQ_PERCPU
#define WQ_PERCPU 0
#endif

#ifndef HAVE_TIMER_CONTAINER_OF
#define timer_container_of from_timer
#endif

#ifndef HAVE_ALLOC_PAGES_BULK
#define alloc_pages_bulk alloc_pages_bulk_array
#endif

#ifndef HAVE_FD_FILE
#define fd_file(fd) ((fd).file)
#define fd_empty(fd) (!fd_file(fd))
#endif

#ifndef HAVE_SOCKADDR_UNSIZED
#define sockaddr_unsized sockaddr
#endif

#ifndef HAVE_GENL_INFO_DUMP
#define genl_info_dump genl_dumpit_info
#endif

#ifndef HAVE_TCP_TIMEOUT_EXPIRES
#define tcp_timeout_expires(sk) (inet_csk(sk)->icsk_timeout)
#endif

#ifndef HAVE_FLUSH_ACCESS
#define IB_ACCESS_FLUSH_GLOBAL 0
#define IB_ACCESS_FLUSH_PERSISTENT 0
#define IB_DEVICE_FLUSH_GLOBAL 0
#define IB_DEVICE_FLUSH_PERSISTENT 0
#endif

/* These came in late updates of 6.1.  With no conditional guards, a guard is always taken. */
#ifndef HAVE_CONDITIONAL_GUARDS
#define __guard_ptr(kind) sizeof
#endif

#ifndef __counted_by
#define __counted_by(member)
#endif

#ifndef HAVE_STRUCT_SIZE_T
#define struct_size_t(type, member, count) struct_size((type *)NULL, member, count)
#endif

#ifndef HAVE_LIST_COUNT_NODES
#define list_count_nodes(head) ({		\
	struct list_head *__node;		\
	size_t __nodes = 0;			\
						\
	list_for_each(__node, head)		\
		__nodes++;			\
	__nodes;				\
})
#endif

#ifndef HAVE_DST_RT6_INFO
#define dst_rt6_info(entry) container_of(entry, struct rt6_info, dst)
#endif

#define CMA_ABI_NODE_TYPE_BYTES __is_defined(HAVE_RESTRICT_NODE_TYPE)
#define RXE_HAS_NAMESPACES __is_defined(HAVE_RXE_NAMESPACES)

#endif /* _COMPAT_H */
