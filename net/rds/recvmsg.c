// SPDX-License-Identifier: GPL-2.0-only
/* recvmsg(): outcomes of operations first, then congestion updates, then data. */
#include <linux/sched/clock.h>

#include "socket.h"

static bool rds_control_fits(const struct msghdr *mh, size_t size)
{
	return mh->msg_control && mh->msg_controllen >= CMSG_SPACE(size);
}

static struct rds_note *rds_take_note(struct rds_sock *rs, struct list_head *notes)
{
	struct rds_note *note;

	guard(spinlock_bh)(&rs->lock);
	note = list_first_entry_or_null(notes, struct rds_note, node);
	if (note)
		list_del(&note->node);
	return note;
}

/*
 * As many as fit.  A caller that gives no room still uses up one, and sees
 * MSG_CTRUNC; else it would never reach the data behind them.
 */
static int rds_put_op_notes(struct rds_sock *rs, struct msghdr *mh)
{
	struct rds_rdma_notify notify;
	struct rds_note *note;
	int err;

	memset(&notify, 0, sizeof(notify));
	do {
		note = rds_take_note(rs, &rs->op_notes);
		if (!note)
			break;
		notify.user_token = note->token;
		notify.status = note->status;
		err = put_cmsg(mh, SOL_RDS, RDS_CMSG_RDMA_STATUS, sizeof(notify), &notify);
		if (err) {
			guard(spinlock_bh)(&rs->lock);
			list_add(&note->node, &rs->op_notes);
			return err;
		}
		kfree(note);
	} while (rds_control_fits(mh, sizeof(notify)));
	return 0;
}

static int rds_put_cong_update(struct rds_sock *rs, struct msghdr *mh)
{
	u64 cleared;
	int err;

	scoped_guard(spinlock_bh, &rs->lock) {
		cleared = rs->cong_cleared;
		WRITE_ONCE(rs->cong_cleared, 0);
	}
	err = put_cmsg(mh, SOL_RDS, RDS_CMSG_CONG_UPDATE, sizeof(cleared), &cleared);
	if (err) {
		guard(spinlock_bh)(&rs->lock);
		WRITE_ONCE(rs->cong_cleared, rs->cong_cleared | cleared);
	}
	return err;
}

/* Returns whether any cookies were handed over. */
static bool rds_put_zcopy_notes(struct rds_sock *rs, struct msghdr *mh)
{
	struct rds_zcopy_cookies done = {};
	struct rds_note *note;
	LIST_HEAD(taken);

	if (list_empty(&rs->zcopy_notes) || !rds_control_fits(mh, sizeof(done)))
		return false;

	while (done.num < RDS_MAX_ZCOOKIES && (note = rds_take_note(rs, &rs->zcopy_notes))) {
		done.cookies[done.num++] = note->token;
		list_add_tail(&note->node, &taken);
	}
	if (!done.num || put_cmsg(mh, SOL_RDS, RDS_CMSG_ZCOPY_COMPLETION, sizeof(done), &done)) {
		guard(spinlock_bh)(&rs->lock);
		list_splice(&taken, &rs->zcopy_notes);
		return false;
	}
	rds_notes_free(&taken);
	return true;
}

static int rds_put_timestamp(struct sock *sk, struct msghdr *mh, ktime_t stamp)
{
	struct __kernel_old_timeval old = ns_to_kernel_old_timeval(stamp);
	struct timespec64 ts = ktime_to_timespec64(stamp);
	struct __kernel_sock_timeval new = { ts.tv_sec, ts.tv_nsec / NSEC_PER_USEC };

	if (sock_flag(sk, SOCK_TSTAMP_NEW))
		return put_cmsg(mh, SOL_SOCKET, SO_TIMESTAMP_NEW, sizeof(new), &new);
	return put_cmsg(mh, SOL_SOCKET, SO_TIMESTAMP_OLD, sizeof(old), &old);
}

/* Reassembly starts with the header, so the first interval is always zero. */
static int rds_put_latency(struct rds_sock *rs, struct msghdr *mh, const struct rds_msg *msg)
{
	u64 spent[RDS_MSG_RX_DGRAM_TRACE_MAX] = {};
	struct rds_cmsg_rx_trace trace;

	if (msg->queued) {
		spent[RDS_MSG_RX_DGRAM_REASSEMBLE] = msg->arrived ? msg->queued - msg->arrived : 0;
		spent[RDS_MSG_RX_DGRAM_DELIVERED] = local_clock() - msg->queued;
	}

	memset(&trace, 0, sizeof(trace));
	scoped_guard(spinlock_bh, &rs->lock) {
		trace.rx_traces = rs->trace.rx_traces;
		memcpy(trace.rx_trace_pos, rs->trace.rx_trace_pos, trace.rx_traces);
	}
	for (unsigned int i = 0; i < trace.rx_traces; i++)
		trace.rx_trace[i] = spent[trace.rx_trace_pos[i]];
	return put_cmsg(mh, SOL_RDS, RDS_CMSG_RXPATH_LATENCY, sizeof(trace), &trace);
}

static int rds_put_controls(struct rds_sock *rs, struct msghdr *mh, struct rds_msg *msg)
{
	int err = 0;

	if (msg->hdr.has_cookie)
		err = put_cmsg(mh, SOL_RDS, RDS_CMSG_RDMA_DEST, sizeof(u64), &msg->hdr.cookie);
	if (!err && msg->stamp && sock_flag(&rs->sk, SOCK_RCVTSTAMP))
		err = rds_put_timestamp(&rs->sk, mh, msg->stamp);
	if (!err && READ_ONCE(rs->trace.rx_traces))
		err = rds_put_latency(rs, mh, msg);
	return err;
}

static int rds_put_message(struct rds_sock *rs, struct msghdr *mh, struct rds_msg *msg, int flags)
{
	int copied = rds_msg_to_user(msg, &mh->msg_iter);

	if (copied < 0 || rds_put_controls(rs, mh, msg))
		return -EFAULT;
	rds_put_zcopy_notes(rs, mh);
	if (mh->msg_name)
		mh->msg_namelen = rds_sockaddr_fill(mh->msg_name, &msg->from.ip, msg->from.port,
						    msg->from.scope);
	/* The program learns only now that the peer is done with the region. */
	if (msg->hdr.has_used_key)
		rds_mr_used(rs, msg->hdr.used_key);

	rds_count(rs->rn, recv_delivered);
	rds_count_add(rs->rn, copy_to_user, copied);
	if (copied < msg->hdr.len)
		mh->msg_flags |= MSG_TRUNC;
	return flags & MSG_TRUNC ? msg->hdr.len : copied;
}

static bool rds_recvmsg_is_readable(const struct rds_sock *rs)
{
	return !list_empty(&rs->inbox) || !list_empty(&rs->op_notes) || READ_ONCE(rs->cong_cleared);
}

int rds_recvmsg(struct socket *sock, struct msghdr *mh, size_t size, int flags)
{
	struct rds_sock *rs = rds_sk(sock);
	long timeout = sock_rcvtimeo(&rs->sk, flags & MSG_DONTWAIT);
	struct rds_msg *msg;
	int ret;

	if (flags & MSG_OOB)
		return 0;
	if (flags & MSG_ERRQUEUE)
		return -EAGAIN;

	for (;;) {
		if (!list_empty(&rs->op_notes))
			return rds_put_op_notes(rs, mh);
		if (READ_ONCE(rs->cong_cleared))
			return rds_put_cong_update(rs, mh);
		msg = rds_inbox_take(rs, flags & MSG_PEEK);
		if (msg)
			break;
		if (!timeout)
			return rds_put_zcopy_notes(rs, mh) ? 0 : -EAGAIN;
		timeout = wait_event_interruptible_timeout(*sk_sleep(&rs->sk),
							   rds_recvmsg_is_readable(rs), timeout);
		if (timeout <= 0)
			return timeout ?: -ETIMEDOUT;
	}

	ret = rds_put_message(rs, mh, msg, flags);
	if (ret < 0 && !(flags & MSG_PEEK))
		rds_inbox_put_back(rs, msg);
	else
		rds_msg_put(msg);
	return ret;
}
