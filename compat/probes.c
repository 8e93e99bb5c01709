// SPDX-License-Identifier: GPL-2.0-only
/*
 * What the kernel has, found by compiling this file once; see scripts/probe-kernel.
 *
 * A HAVE() that compiles with no warning defines HAVE_NAME.  If it does not, the
 * OTHERWISE() of that name must, and so must every NEED(), or the kernel is refused.
 * The compiler complains of a missing name only once, so no two may share one.
 */
#include <linux/file.h>
#include <linux/inet.h>
#include <linux/sunrpc/svc_xprt.h>
#include <linux/sunrpc/xprt.h>
#include <net/genetlink.h>
#include <net/ip6_fib.h>
#include <net/tcp.h>
#include <rdma/ib_cm.h>
#include <rdma/rdma_cm.h>
#include <rdma/rdma_netlink.h>

#define HAVE(name, ...)		static void __maybe_unused have_##name(__VA_ARGS__)
#define OTHERWISE(name, ...)	static void __maybe_unused otherwise_##name(__VA_ARGS__)
#define NEED(name, ...)		static void __maybe_unused need_##name(__VA_ARGS__)

NEED(LOCK_GUARDS, struct mutex *mutex, spinlock_t *lock)
{
	guard(mutex)(mutex);
	guard(spinlock)(lock);
	guard(rcu)();
}

NEED(TIMER_SHUTDOWN, struct timer_list *timer)
{
	timer_shutdown_sync(timer);
}

NEED(XPO_RELEASE_CTXT, struct svc_xprt *xprt)
{
	xprt->xpt_ops->xpo_release_ctxt(xprt, NULL);
}

HAVE(TIDY_SCOPED_GUARD, struct mutex *mutex, struct list_head done)
{
	scoped_guard(mutex, mutex)
		done.next = NULL;
}

HAVE(CONDITIONAL_GUARDS, struct mutex *mutex)
{
	guard(mutex_try)(mutex);
}

HAVE(STRUCT_SIZE_T, size_t *size)
{
	*size = struct_size_t(struct rdma_ucm_query_path_resp, path_data, 1);
}

HAVE(LIST_COUNT_NODES, struct list_head *head)
{
	list_count_nodes(head);
}

HAVE(DST_RT6_INFO, struct dst_entry *dst)
{
	dst_rt6_info(dst)->rt6i_flags = 0;
}

HAVE(SPINLOCK_BH_GUARD, spinlock_t *lock)
{
	guard(spinlock_bh)(lock);
}

HAVE(RWLOCK_GUARDS, rwlock_t *lock)
{
	guard(write_lock_irq)(lock);
}

HAVE(RCU_ASSERTIONS, void)
{
	lockdep_assert_in_rcu_read_lock();
}

HAVE(DISABLE_WORK, struct work_struct *work)
{
	disable_work_sync(work);
}

OTHERWISE(DISABLE_WORK, unsigned long *bits)
{
	*bits = WORK_STRUCT_PENDING | WORK_OFFQ_CANCELING;
}

HAVE(WQ_PERCPU, int *flags)
{
	*flags = WQ_PERCPU;
}

HAVE(TIMER_CONTAINER_OF, struct delayed_work **work, struct timer_list *expired)
{
	*work = timer_container_of(*work, expired, timer);
}

OTHERWISE(TIMER_CONTAINER_OF, struct delayed_work **work, struct timer_list *expired)
{
	*work = from_timer(*work, expired, timer);
}

HAVE(MEMALLOC_FLAGS, void)
{
	memalloc_flags_restore(0);
}

HAVE(ALLOC_PAGES_BULK, struct page **pages)
{
	alloc_pages_bulk(GFP_KERNEL, 1, pages);
}

OTHERWISE(ALLOC_PAGES_BULK, struct page **pages)
{
	alloc_pages_bulk_array(GFP_KERNEL, 1, pages);
}

HAVE(FD_FILE, struct fd fd, struct file **file)
{
	*file = fd_empty(fd) ? NULL : fd_file(fd);
}

HAVE(SIZED_SYSCTL, struct ctl_table *table)
{
	register_net_sysctl_sz(&init_net, "", table, 1);
}

HAVE(CONST_SYSCTL, const struct ctl_table *table)
{
	table->proc_handler(table, 0, NULL, NULL, NULL);
}

HAVE(GENL_INFO_DUMP, struct netlink_callback *cb)
{
	genl_info_dump(cb);
}

OTHERWISE(GENL_INFO_DUMP, struct netlink_callback *cb, struct nlattr ***attrs)
{
	*attrs = genl_dumpit_info(cb)->attrs;
}

HAVE(SOCKADDR_UNSIZED, struct socket *sock, void *addr)
{
	kernel_bind(sock, (struct sockaddr_unsized *)addr, 0);
}

OTHERWISE(SOCKADDR_UNSIZED, struct socket *sock, struct sockaddr *addr)
{
	kernel_bind(sock, addr, 0);
}

HAVE(ANY_ADDRESS_OF_STORAGE, struct sockaddr_storage *addr)
{
	inet_addr_is_any(addr);
}

HAVE(LOOKUP_BY_NAMESPACE, void)
{
	inet_lookup_established(&init_net, 0, 0, 0, 0, 0);
}

OTHERWISE(LOOKUP_BY_NAMESPACE, struct net *net)
{
	inet_lookup_established(net, net->ipv4.tcp_death_row.hashinfo, 0, 0, 0, 0, 0);
}

HAVE(TCP_TIMEOUT_EXPIRES, struct sock *sk)
{
	tcp_timeout_expires(sk);
}

OTHERWISE(TCP_TIMEOUT_EXPIRES, struct sock *sk)
{
	inet_csk(sk)->icsk_timeout = 0;
}

HAVE(FLUSH_ACCESS, int *access)
{
	*access = IB_ACCESS_FLUSH_GLOBAL;
}

HAVE(UNSIGNED_PATH_COUNT, void (*done)(int, struct sa_path_rec *, unsigned int, void *))
{
	ib_sa_path_rec_get(NULL, NULL, 0, NULL, 0, 0, GFP_KERNEL, done, NULL, NULL);
}

OTHERWISE(UNSIGNED_PATH_COUNT, void (*done)(int, struct sa_path_rec *, int, void *))
{
	ib_sa_path_rec_get(NULL, NULL, 0, NULL, 0, 0, GFP_KERNEL, done, NULL, NULL);
}

/* rxe got this method so that it could close the sockets of a namespace. */
HAVE(RXE_NAMESPACES, struct rdma_link_ops *ops)
{
	ops->dellink = NULL;
}

HAVE(PREPARE_CM_MRA, void)
{
	ib_prepare_cm_mra(NULL);
}

HAVE(SEND_CM_MRA, void)
{
	ib_send_cm_mra(NULL, 0, NULL, 0);
}

HAVE(RES_TO_ID, void)
{
	rdma_res_to_id(NULL);
}

HAVE(RESTRICT_NODE_TYPE, void)
{
	rdma_restrict_node_type(NULL, 0);
}

HAVE(IB_SERVICE, struct rdma_ucm_write_cm_event *event)
{
	rdma_resolve_ib_service(NULL, NULL);
	event->param.arg = 0;
}

HAVE(SVC_SERV_MAXPAGES, struct svc_serv *serv)
{
	svc_serv_maxpages(serv);
}

OTHERWISE(SVC_SERV_MAXPAGES, int *pages)
{
	*pages = RPCSVC_MAXPAGES;
}

HAVE(SEPARATE_REPLY_PAGES, struct svc_rqst *rqstp)
{
	rqstp->rq_pages_nfree = 0;
}

HAVE(XPO_SECURE_PORT, struct svc_xprt_ops *ops)
{
	ops->xpo_secure_port = NULL;
}

HAVE(SVC_IDLE_THREADS, struct svc_pool *pool)
{
	svc_pool_wake_idle_thread(pool);
}

HAVE(PERCPU_COUNTER_MANY, struct percpu_counter *counters)
{
	percpu_counter_destroy_many(counters, 1);
}
