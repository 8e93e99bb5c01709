// SPDX-License-Identifier: GPL-2.0-only
/*
 * The table of connections: finds, creates and destroys them.
 *
 * A connection holds the sequence numbers that keep a message from arriving
 * twice, so once it has delivered one it lasts until its transport or its
 * namespace goes.  Others may be evicted when a quota is full.
 */
#include <linux/random.h>
#include <linux/wait_bit.h>

#include "conn.h"

static const struct rhashtable_params conn_table_params = {
	.head_offset = offsetof(struct rds_conn, hash),
	.key_offset = offsetof(struct rds_conn, key),
	.key_len = sizeof(struct rds_key),
	.automatic_shrinking = true,
};

int rds_conns_init(struct rds_net *rn)
{
	INIT_LIST_HEAD(&rn->conns);
	return rhashtable_init(&rn->conn_table, &conn_table_params);
}

void rds_conn_put(struct rds_conn *conn)
{
	if (refcount_dec_and_test(&conn->ref))
		kfree_rcu(conn, rcu);
}
EXPORT_SYMBOL_GPL(rds_conn_put);

static struct rds_conn *rds_conn_find_get(struct rds_net *rn, const struct rds_key *key)
{
	struct rds_conn *conn;

	guard(rcu)();
	conn = rhashtable_lookup(&rn->conn_table, key, conn_table_params);
	return conn && refcount_inc_not_zero(&conn->ref) ? conn : NULL;
}

/* First stage of destruction: no new users, and every link starts to close. */
static void rds_conn_retire(struct rds_conn *conn)
{
	lockdep_assert_held(&conn->lock);
	conn->dead = true;
	rds_for_each_path(path, conn)
		rds_path_step(path, RDS_IN_DESTROY);
}

static void rds_conn_unpublish(struct rds_conn *conn)
{
	struct rds_net *rn = conn->rn;

	lockdep_assert_held(&rn->mutex);
	rhashtable_remove_fast(&rn->conn_table, &conn->hash, conn_table_params);
	list_del_rcu(&conn->node);
	rds_quota_leave(conn);
}

static void rds_wait_for_links(struct rds_conn *conn)
{
	rds_for_each_path(path, conn) {
		wait_var_event(path, READ_ONCE(path->state) == RDS_DEAD);
		cancel_work_sync(&path->work);
	}
}

/* Last stage, once the paths' workers are done: let go of everything. */
static void rds_conn_reap(struct rds_conn *conn)
{
	struct rds_msg *map;

	rds_for_each_path(path, conn)
		timer_shutdown_sync(&path->timer);
	rds_retry_leave(conn);
	rds_queue_cancel(conn, NULL, -1);

	spin_lock_bh(&conn->lock);
	map = conn->far_map;
	WRITE_ONCE(conn->far_map, NULL);
	xa_destroy(&conn->owed_pongs);
	spin_unlock_bh(&conn->lock);

	rds_history_free(&conn->history);
	if (map)
		rds_msg_put(map);
	rds_conn_put(conn);
}

/* The caller may be a CM handler, so only a connection that needs no waiting for qualifies. */
static bool rds_retire_if_unused(struct rds_conn *conn)
{
	guard(spinlock_bh)(&conn->lock);
	if (conn->user_msgs || READ_ONCE(conn->has_delivered) || refcount_read(&conn->ref) > 1)
		return false;
	rds_for_each_path(path, conn)
		if ((path->state != RDS_IDLE && path->state != RDS_BACKOFF) ||
		    work_busy(&path->work))
			return false;
	rds_conn_retire(conn);
	return true;
}

/* Destroys @conn if nothing would be lost by that. */
bool rds_conn_evict(struct rds_conn *conn)
{
	if (!rds_retire_if_unused(conn))
		return false;
	rds_conn_unpublish(conn);
	rds_cong_evicted(conn);
	rds_conn_reap(conn);
	return true;
}

static struct rds_conn *rds_alloc_conn(struct rds_net *rn, const struct rds_transport *trans,
				       const struct rds_key *key, const struct rdma_owner *owner)
{
	struct rds_conn *conn = kzalloc(struct_size(conn, paths, trans->max_paths),
					owner ? GFP_KERNEL_ACCOUNT : GFP_KERNEL);

	if (!conn)
		return NULL;
	conn->key = *key;
	conn->rn = rn;
	conn->trans = trans;
	if (owner)
		conn->owner = *owner;
	conn->generation = get_random_u32_above(0);
	/* Stock cannot tell that we have restarted, so our numbers must go on rising. */
	conn->next_tx_seq = rds_conn_is_loop(conn) ? 1 : (ktime_get_real_ns() >> 8) + 1;
	conn->lanes = trans->max_paths == 1;
	refcount_set(&conn->ref, 2);
	mutex_init(&conn->streams_mutex);
	spin_lock_init(&conn->rx_lock);
	spin_lock_init(&conn->lock);
	INIT_LIST_HEAD(&conn->streams);
	INIT_LIST_HEAD(&conn->parked);
	INIT_LIST_HEAD(&conn->retry_node);
	xa_init(&conn->history.older);
	xa_init(&conn->owed_pongs);
	for (unsigned int i = 0; i < trans->max_paths; i++)
		rds_path_init(&conn->paths[i], conn);
	return conn;
}

/* Returns @conn, another that got there first, or an error. */
static struct rds_conn *rds_conn_publish(struct rds_conn *conn, kuid_t uid)
{
	struct rds_net *rn = conn->rn;
	struct rds_conn *rival;
	int err;

	guard(mutex)(&rn->mutex);
	rival = rds_conn_find_get(rn, &conn->key);
	if (rival)
		return rival;
	err = rds_quota_join(conn, uid);
	if (err)
		return ERR_PTR(err);
	if (rhashtable_insert_fast(&rn->conn_table, &conn->hash, conn_table_params)) {
		rds_quota_leave(conn);
		return ERR_PTR(-ENOMEM);
	}
	list_add_tail_rcu(&conn->node, &rn->conns);
	return conn;
}

/* @owner is NULL for a peer. */
static struct rds_conn *rds_find_or_create(struct rds_net *rn, const struct rds_transport *trans,
					   const struct rds_key *key,
					   const struct rdma_owner *owner)
{
	struct rds_conn *new, *conn = rds_conn_find_get(rn, key);

	if (conn)
		return conn;
	/* Outside the mutex, since a full cgroup can make this wait. */
	new = rds_alloc_conn(rn, trans, key, owner);
	if (!new)
		return ERR_PTR(-ENOMEM);
	conn = rds_conn_publish(new, owner ? owner->uid : INVALID_UID);
	if (conn != new)
		kfree(new);
	return conn;
}

static bool rds_conn_has_messages(struct rds_net *rn, const struct rds_key *key, bool or_link)
{
	struct rds_conn *conn;

	guard(rcu)();
	conn = rhashtable_lookup(&rn->conn_table, key, conn_table_params);
	/* A socket's own earlier messages are seen without the lock, and only those matter. */
	return conn && (data_race(conn->user_msgs) ||
			(or_link && READ_ONCE(conn->paths->state) == RDS_UP));
}

/*
 * Addresses move between hosts, so each message asks anew.  Those that were queued
 * before the address came here finish by a stream, and are not overtaken.
 */
static bool rds_goes_by_loopback(struct rds_net *rn, const struct rds_key *key)
{
	return ipv6_addr_equal(&key->laddr, &key->faddr) ||
	       (rds_ip_is_local(rn->net, &key->faddr, key->scope) &&
		!rds_conn_has_messages(rn, key, false));
}

/* For a local sender.  Returns a reference, -ENOSPC or -ENOMEM.  Sleeps. */
struct rds_conn *rds_conn_get(struct rds_net *rn, const struct rds_transport *trans,
			      const struct rds_key *key, const struct rdma_owner *owner)
{
	struct rds_key name = *key;
	struct rds_conn *conn;

	if (trans->stream && rds_goes_by_loopback(rn, key)) {
		trans = &rds_loop_transport;
		name.type = trans->type;
	}
	conn = rds_find_or_create(rn, trans, &name, owner);
	if (conn == ERR_PTR(-ENOSPC))
		rds_report_quota(rn->net, key, owner);
	return conn;
}

/* Any user of this host can open a stream to it, but RDS does so only for queued messages. */
static bool rds_is_local_stranger(struct rds_net *rn, const struct rds_key *key)
{
	struct rds_key back = *key;

	swap(back.laddr, back.faddr);
	return rds_goes_by_loopback(rn, key) && !rds_conn_has_messages(rn, &back, true);
}

/**
 * rds_conn_for_offer - find or create the connection that a peer asks for
 * @net: where the request arrived
 * @trans: on which transport
 * @key: for which connection
 * @port: the transport's port, for reports
 *
 * Context: Sleeps.
 * Return: a reference, which the caller keeps until its link has been taken or
 * closed; or NULL, after reporting why.
 */
struct rds_conn *rds_conn_for_offer(struct net *net, const struct rds_transport *trans,
				    const struct rds_key *key, u16 port)
{
	struct rds_net *rn = rds_net(net);
	struct rds_conn *conn;

	if (trans->stream && rds_is_local_stranger(rn, key)) {
		rds_report_refusal(net, key, port, RDMA_REASON_RDS_BAD_REQUEST, -EINVAL);
		return NULL;
	}
	conn = rds_find_or_create(rn, trans, key, NULL);
	if (!IS_ERR(conn))
		return conn;
	rds_report_refusal(net, key, port, conn == ERR_PTR(-ENOSPC) ?
			   RDMA_REASON_RDS_TOO_MANY_PEERS : RDMA_REASON_NO_MEMORY, PTR_ERR(conn));
	return NULL;
}
EXPORT_SYMBOL_GPL(rds_conn_for_offer);

/* Whether a new link from this peer would only add to a socket that is far too full. */
bool rds_peer_is_overrun(struct net *net, const struct rds_key *key)
{
	struct rds_conn *conn;

	guard(rcu)();
	conn = rhashtable_lookup(&rds_net(net)->conn_table, key, conn_table_params);
	return conn && READ_ONCE(conn->overrun);
}
EXPORT_SYMBOL_GPL(rds_peer_is_overrun);

/* A socket has room again.  If it is another that is full, the pause returns. */
void rds_conns_resume(struct rds_net *rn)
{
	struct rds_conn *conn;

	guard(rcu)();
	list_for_each_entry_rcu(conn, &rn->conns, node) {
		if (!READ_ONCE(conn->surplus))
			continue;
		scoped_guard(spinlock_bh, &conn->rx_lock) {
			WRITE_ONCE(conn->surplus, 0);
			WRITE_ONCE(conn->overrun, false);
			WRITE_ONCE(conn->paused, false);
		}
		rds_for_each_path(path, conn)
			rds_path_resume(path);
	}
}

/* Replaces every link of @trans in @net; no message is lost. */
void rds_conns_reset(struct net *net, const struct rds_transport *trans)
{
	struct rds_conn *conn;

	guard(rcu)();
	list_for_each_entry_rcu(conn, &rds_net(net)->conns, node) {
		if (conn->trans != trans)
			continue;
		spin_lock_bh(&conn->lock);
		rds_for_each_path(path, conn)
			rds_path_fail(path, RDMA_REASON_RDS_RESET, 0, NULL);
		spin_unlock_bh(&conn->lock);
	}
}
EXPORT_SYMBOL_GPL(rds_conns_reset);

/**
 * rds_conns_destroy - end every connection of one transport in one namespace
 * @net: the namespace
 * @trans: the transport, which has no sockets there and has stopped listening
 *
 * Context: Sleeps until all the links, which close side by side, are freed.
 */
void rds_conns_destroy(struct net *net, const struct rds_transport *trans)
{
	struct rds_net *rn = rds_net(net);
	struct rds_conn *conn, *next;
	LIST_HEAD(retired);

	mutex_lock(&rn->mutex);
	list_for_each_entry_safe(conn, next, &rn->conns, node) {
		if (conn->key.type != trans->type)
			continue;
		scoped_guard(spinlock_bh, &conn->lock)
			rds_conn_retire(conn);
		rds_conn_unpublish(conn);
		list_add_tail(&conn->retired, &retired);
	}
	mutex_unlock(&rn->mutex);

	list_for_each_entry_safe(conn, next, &retired, retired) {
		rds_wait_for_links(conn);
		rds_conn_reap(conn);
	}
}
EXPORT_SYMBOL_GPL(rds_conns_destroy);
