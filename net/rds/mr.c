// SPDX-License-Identifier: GPL-2.0-only
/* A socket's memory regions: the memory that it lets peers read and write. */
#include <linux/mm.h>

#include "socket.h"

/* Eight bits of a key are random. */
#define KEY_TRIES 8

void rds_mr_destroy(struct rds_mr *mr)
{
	mr->trans->mr_revoke(mr);
	rds_pins_put(&mr->pins);
	kfree(mr);
}
EXPORT_SYMBOL_GPL(rds_mr_destroy);

static bool rds_start_invalidation(struct rds_mr *mr)
{
	struct rds_link *link;
	bool started;

	scoped_guard(spinlock_bh, &mr->conn->lock)
		link = rds_path_hold(mr->conn->paths);
	if (!link)
		return false;
	started = mr->trans->mr_invalidate(link, mr);
	rds_link_release(link);
	return started;
}

/* For a region that has been registered.  Its key is dead on return. */
static void rds_release_mr(struct rds_mr *mr)
{
	struct rds_conn *conn = mr->conn;
	struct rds_path *path = conn->paths;

	/* A device cannot be asked to skip one request. */
	if (rds_start_invalidation(mr)) {
		while (!mr->trans->mr_wait_invalid(mr, RDS_STALL_TIME)) {
			guard(spinlock_bh)(&conn->lock);
			if (time_after_eq(jiffies, READ_ONCE(path->moved_at) + RDS_STALL_TIME))
				rds_path_fail(path, RDMA_REASON_RDS_STALLED, -ETIMEDOUT, NULL);
		}
	}
	rds_mr_destroy(mr);
	rds_conn_put(conn);
}

/* Registering takes a link: that of @conn, or else any from the socket's address. */
static struct rds_link *rds_hold_link(struct rds_sock *rs, struct rds_conn *conn)
{
	struct rds_link *link = NULL;

	if (conn) {
		guard(spinlock_bh)(&conn->lock);
		rds_path_step(conn->paths, RDS_IN_DEMAND);
		return rds_path_hold(conn->paths);
	}

	guard(rcu)();
	list_for_each_entry_rcu(conn, &rs->rn->conns, node) {
		if (conn->trans != rs->trans || !ipv6_addr_equal(&conn->key.laddr, &rs->local.ip) ||
		    (rs->local.scope && conn->key.scope != rs->local.scope))
			continue;
		scoped_guard(spinlock_bh, &conn->lock)
			link = rds_path_hold(conn->paths);
		if (link)
			break;
	}
	return link;
}

/* Takes over @pins, also on failure. */
static struct rds_mr *rds_register_pins(struct rds_sock *rs, struct rds_conn *conn,
					struct rds_pins *pins)
{
	const struct rds_transport *trans = rs->trans;
	struct rds_link *link = rds_hold_link(rs, conn);
	struct rds_mr *mr = link ? trans->mr_create(link, pins) : ERR_PTR(-ENODEV);
	int err;

	if (!IS_ERR(mr)) {
		mr->trans = trans;
		mr->pins = *pins;
		conn = link->conn;
		refcount_inc(&conn->ref);
		trans->mr_register(link, mr);
	}
	if (link)
		rds_link_release(link);
	if (IS_ERR(mr)) {
		rds_pins_put(pins);
		return mr;
	}

	err = trans->mr_wait(mr);
	if (!err) {
		mr->conn = conn;
		return mr;
	}
	if (err != -EINTR)
		rds_mr_destroy(mr);
	rds_conn_put(conn);
	return ERR_PTR(err);
}

/* Fails with -EBUSY if the socket has the same key already, from another device. */
static int rds_try_create(struct rds_sock *rs, struct rds_conn *conn,
			  const struct rds_get_mr_args *args, u64 *cookie)
{
	struct rds_pins pins;
	struct rds_mr *mr;
	int err;

	err = rds_pins_get(&pins, &args->vec, 1, true);
	if (err)
		return err;
	mr = rds_register_pins(rs, conn, &pins);
	if (IS_ERR(mr))
		return PTR_ERR(mr);

	mr->use_once = args->flags & RDS_RDMA_USE_ONCE;
	*cookie = (u64)offset_in_page(args->vec.addr) << 32 | mr->key;
	if (args->cookie_addr)
		err = put_user(*cookie, (u64 __user *)u64_to_user_ptr(args->cookie_addr));
	if (!err) {
		guard(mutex)(&rs->mr_mutex);
		err = xa_insert(&rs->mrs, mr->key, mr, GFP_KERNEL_ACCOUNT);
	}
	if (err)
		rds_release_mr(mr);
	return err;
}

/* Fails with -ENODEV while there is no link.  @conn may be NULL. */
int rds_mr_create(struct rds_sock *rs, struct rds_conn *conn, const struct rds_get_mr_args *args,
		  u64 *cookie)
{
	int nr_pages = rds_iovec_pages(&args->vec);

	if (!rds_sock_is_bound(rs))
		return -ENOTCONN;
	if (!rs->trans->mr_create)
		return -EOPNOTSUPP;
	if (!can_do_mlock())
		return -EPERM;
	if (nr_pages < 0)
		return nr_pages;
	if (nr_pages > RDS_MAX_PAYLOAD / PAGE_SIZE + 1)
		return -EMSGSIZE;

	for (unsigned int i = 0; i < KEY_TRIES; i++) {
		int err = rds_try_create(rs, conn, args, cookie);

		if (err != -EBUSY)
			return err;
	}
	return -EAGAIN;
}

int rds_mr_free(struct rds_sock *rs, u32 key)
{
	struct rds_mr *mr;

	scoped_guard(mutex, &rs->mr_mutex)
		mr = xa_erase(&rs->mrs, key);
	if (!mr)
		return -EINVAL;
	rds_release_mr(mr);
	return 0;
}

/* The cookie is about to go to a peer, which must see what the program wrote. */
int rds_mr_offer(struct rds_sock *rs, u32 key)
{
	struct rds_mr *mr;

	guard(mutex)(&rs->mr_mutex);
	mr = xa_load(&rs->mrs, key);
	if (!mr)
		return -EINVAL;
	mr->trans->mr_sync(mr, false);
	return 0;
}

/* A peer says that it has used the region; the key may be anything. */
void rds_mr_used(struct rds_sock *rs, u32 key)
{
	struct rds_mr *mr;

	guard(mutex)(&rs->mr_mutex);
	mr = xa_load(&rs->mrs, key);
	if (!mr)
		return;
	if (mr->use_once)
		rds_release_mr(xa_erase(&rs->mrs, key));
	else
		mr->trans->mr_sync(mr, true);
}

void rds_mr_free_all(struct rds_sock *rs)
{
	struct rds_mr *mr;
	unsigned long key;

	xa_for_each(&rs->mrs, key, mr)
		rds_release_mr(mr);
	xa_destroy(&rs->mrs);
}
