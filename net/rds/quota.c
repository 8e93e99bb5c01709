// SPDX-License-Identifier: GPL-2.0-only
/*
 * Who has asked for each connection.  Every user may have max_connections, and
 * so may all peers together, so that none of them can shut out another.
 */
#include "conn.h"

/* How far one call searches, since a flood of requests can trigger it. */
#define EVICTION_SCAN 1024

/* Returns the quota of @uid, or that of the peers if it is invalid; NULL without memory. */
static struct rds_quota *rds_find_quota(struct rds_net *rn, kuid_t uid)
{
	struct rds_quota *quota = xa_load(&rn->quotas, __kuid_val(uid));

	if (quota)
		return quota;
	quota = kzalloc(sizeof(*quota), GFP_KERNEL);
	if (!quota)
		return NULL;
	INIT_LIST_HEAD(&quota->conns);
	quota->uid = uid;
	if (!xa_insert(&rn->quotas, __kuid_val(uid), quota, GFP_KERNEL))
		return quota;
	kfree(quota);
	return NULL;
}

void rds_quota_leave(struct rds_conn *conn)
{
	struct rds_quota *quota = conn->quota;

	lockdep_assert_held(&conn->rn->mutex);
	if (!quota)
		return;
	conn->quota = NULL;
	list_del(&conn->quota_node);
	if (!--quota->count)
		kfree(xa_erase(&conn->rn->quotas, __kuid_val(quota->uid)));
}

/* The newcomer is last in the list.  Those that cannot go move behind it. */
static bool rds_make_room(struct rds_quota *quota, unsigned int limit)
{
	unsigned int before = quota->count, turns = min(before - 1, EVICTION_SCAN);
	struct rds_conn *conn;

	while (quota->count > limit && turns--) {
		conn = list_first_entry(&quota->conns, struct rds_conn, quota_node);
		list_move_tail(&conn->quota_node, &quota->conns);
		/* A user cannot invent peers that answer, so those need not be counted. */
		if (!rds_conn_evict(conn) && uid_valid(quota->uid) && READ_ONCE(conn->was_up))
			rds_quota_leave(conn);
	}
	return quota->count <= limit || quota->count < before;
}

/* Counts a new connection against @uid, or against the peers if that is invalid. */
int rds_quota_join(struct rds_conn *conn, kuid_t uid)
{
	unsigned int limit = READ_ONCE(conn->rn->settings.max_connections);
	struct rds_quota *quota;

	lockdep_assert_held(&conn->rn->mutex);
	quota = rds_find_quota(conn->rn, uid);
	if (!quota)
		return -ENOMEM;
	conn->quota = quota;
	list_add_tail(&conn->quota_node, &quota->conns);
	quota->count++;

	if (rds_make_room(quota, uid_valid(uid) ? limit : rds_peers_share(&conn->key, limit)))
		return 0;
	rds_quota_leave(conn);
	return -ENOSPC;
}
