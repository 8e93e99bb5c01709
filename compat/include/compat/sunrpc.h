/* SPDX-License-Identifier: GPL-2.0-only */
/* All that rpcrdma lacks on an older kernel. */
#ifndef _COMPAT_SUNRPC_H
#define _COMPAT_SUNRPC_H

#include <linux/percpu_counter.h>
#include <linux/sched/mm.h>
#include <linux/sunrpc/svc_xprt.h>

#ifndef HAVE_SVC_SERV_MAXPAGES
#define svc_serv_maxpages(serv) ((void)(serv), RPCSVC_MAXPAGES)
#endif

/* The call takes the thread's first @count pages, which a reply used to follow. */
static inline void svc_call_takes_pages(struct svc_rqst *rqstp, unsigned int count)
{
#ifndef HAVE_SEPARATE_REPLY_PAGES
	rqstp->rq_respages = rqstp->rq_pages + count;
	rqstp->rq_next_page = rqstp->rq_respages;
#endif
}

#ifdef HAVE_XPO_SECURE_PORT
static inline void compat_secure_port(struct svc_rqst *rqstp)
{
}

/* sunrpc calls this method without looking. */
#define SVC_XPRT_OLDER_OPS .xpo_secure_port = compat_secure_port,
#else
#define SVC_XPRT_OLDER_OPS
#endif

#if !defined(HAVE_SVC_IDLE_THREADS) && defined(CONFIG_SUNRPC_BACKCHANNEL)
static inline void compat_queue_callback(struct list_head *call, struct list_head *queue)
{
	struct svc_serv *service = container_of(queue, struct svc_serv, sv_cb_list);

	scoped_guard(spinlock_bh, &service->sv_cb_lock)
		list_add_tail(call, queue);
	wake_up(&service->sv_cb_waitq);
}

#define lwq_enqueue compat_queue_callback
#define svc_pool_wake_idle_thread(pool) ((void)(pool))
#endif

#ifndef HAVE_MEMALLOC_FLAGS
/* Returns the flags that were not set already. */
static inline unsigned int memalloc_flags_save(unsigned int wanted)
{
	wanted &= ~current->flags;
	current->flags |= wanted;
	return wanted;
}

#define memalloc_flags_restore(added) (current->flags &= ~(added))
#endif

#ifndef HAVE_PERCPU_COUNTER_MANY
static inline void percpu_counter_destroy_many(struct percpu_counter *counters, u32 count)
{
	while (count--)
		percpu_counter_destroy(&counters[count]);
}

static inline int percpu_counter_init_many(struct percpu_counter *counters, s64 value, gfp_t gfp,
					   u32 count)
{
	for (u32 i = 0; i < count; i++) {
		if (percpu_counter_init(&counters[i], value, gfp)) {
			percpu_counter_destroy_many(counters, i);
			return -ENOMEM;
		}
	}
	return 0;
}
#endif

#endif /* _COMPAT_SUNRPC_H */
