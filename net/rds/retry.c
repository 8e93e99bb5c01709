// SPDX-License-Identifier: GPL-2.0-only
/*
 * The line in which connections that have never had a link wait to try again.  Any
 * user can make thousands of them.  Each on a worker of its own, they would leave
 * programs next to no CPU; in a line they take one worker's share.
 */
#include "conn.h"

/* The first in line, with a reference, or NULL. */
static struct rds_conn *rds_retry_next(struct rds_net *rn)
{
	struct rds_conn *conn;

	guard(spinlock_bh)(&rn->retry_lock);
	conn = list_first_entry_or_null(&rn->retry_line, struct rds_conn, retry_node);
	if (conn) {
		list_del_init(&conn->retry_node);
		refcount_inc(&conn->ref);
	}
	return conn;
}

static void rds_retry_work(struct work_struct *work)
{
	struct rds_net *rn = container_of(work, struct rds_net, retry_work);
	struct rds_conn *conn;
	bool started;

	while ((conn = rds_retry_next(rn))) {
		scoped_guard(spinlock_bh, &conn->lock)
			started = rds_path_end_pause(conn->paths);
		/* Starting an attempt never waits for the peer. */
		if (started)
			flush_work(&conn->paths->work);
		rds_conn_put(conn);
	}
}

void rds_retry_init(struct rds_net *rn)
{
	spin_lock_init(&rn->retry_lock);
	INIT_LIST_HEAD(&rn->retry_line);
	INIT_WORK(&rn->retry_work, rds_retry_work);
}

void rds_retry_join(struct rds_conn *conn)
{
	struct rds_net *rn = conn->rn;

	lockdep_assert_held(&conn->lock);
	guard(spinlock)(&rn->retry_lock);
	if (list_empty(&conn->retry_node))
		list_add_tail(&conn->retry_node, &rn->retry_line);
	queue_work(rds_workqueue, &rn->retry_work);
}

/* Before the table drops its reference. */
void rds_retry_leave(struct rds_conn *conn)
{
	guard(spinlock_bh)(&conn->rn->retry_lock);
	list_del_init(&conn->retry_node);
}
