// SPDX-License-Identifier: GPL-2.0-only
/*
 * A program's memory that a link is using: for an operation, or for a zero-copy
 * send.  Cancel and close return only when it is the program's again.  A device
 * cannot be asked to skip one request, so a link that has stalled is reset.
 */
#include "socket.h"

void rds_loan_begin(struct rds_loan *loan, struct rds_msg *msg, struct rds_path *path)
{
	struct rds_sock *rs = msg->sender;

	lockdep_assert_held(&path->conn->lock);
	*loan = (struct rds_loan){ .path = path, .port = msg->hdr.dport };
	guard(spinlock_bh)(&rs->loan_lock);
	list_add_tail(&loan->node, &rs->loans);
}

void rds_loan_end(struct rds_loan *loan, struct rds_sock *rs)
{
	guard(spinlock_bh)(&rs->loan_lock);
	list_del(&loan->node);
	if (loan->recalled && !--rs->nr_recalled)
		wake_up_all(&rs->loans_back);
}

static bool rds_all_are_back(struct rds_sock *rs)
{
	guard(spinlock_bh)(&rs->loan_lock);
	return !rs->nr_recalled;
}

/* Returns a path that holds a recalled loan and has stalled, with a reference to its connection. */
static struct rds_path *rds_find_stalled(struct rds_sock *rs)
{
	struct rds_loan *loan;

	guard(spinlock_bh)(&rs->loan_lock);
	list_for_each_entry(loan, &rs->loans, node) {
		struct rds_path *path = loan->path;
		unsigned long moved = READ_ONCE(path->moved_at);

		if (loan->recalled && !time_in_range_open(jiffies, moved, moved + RDS_STALL_TIME)) {
			WRITE_ONCE(path->moved_at, jiffies);
			refcount_inc(&path->conn->ref);
			return path;
		}
	}
	return NULL;
}

/* Waits for what was lent for messages to @dest, or to anywhere if it is NULL. */
void rds_loans_recall(struct rds_sock *rs, const struct rds_addr *dest)
{
	struct rds_path *path;
	struct rds_loan *loan;

	scoped_guard(spinlock_bh, &rs->loan_lock) {
		list_for_each_entry(loan, &rs->loans, node) {
			if (dest && (loan->port != dest->port ||
				     !ipv6_addr_equal(&loan->path->conn->key.faddr, &dest->ip)))
				continue;
			rs->nr_recalled += !loan->recalled;
			loan->recalled = true;
		}
	}

	while (!wait_event_timeout(rs->loans_back, rds_all_are_back(rs), RDS_STALL_TIME)) {
		while ((path = rds_find_stalled(rs))) {
			scoped_guard(spinlock_bh, &path->conn->lock)
				rds_path_fail(path, RDMA_REASON_RDS_STALLED, -ETIMEDOUT, NULL);
			rds_conn_put(path->conn);
		}
	}
}
