// SPDX-License-Identifier: GPL-2.0-only
/* sendmsg(): checks the request, builds the message, waits for room and queues it. */
#include "socket.h"

/* The control messages of one call; each kind may be given once. */
struct controls {
	const struct rds_rdma_args *rdma;
	const struct rds_atomic_args *atomic;
	int atomic_type;
	const struct rds_get_mr_args *map;
	const u64 *dest;
	const u32 *zcopy_cookie;
};

/* Returns the data of @cmsg, or NULL if it is short or repeats @earlier. */
static const void *rds_control_data(struct cmsghdr *cmsg, size_t size, const void *earlier)
{
	return earlier || cmsg->cmsg_len < CMSG_LEN(size) ? NULL : CMSG_DATA(cmsg);
}

static bool rds_parse_control(struct controls *ctl, struct cmsghdr *cmsg)
{
	switch (cmsg->cmsg_type) {
	case RDS_CMSG_RDMA_ARGS:
		ctl->rdma = rds_control_data(cmsg, sizeof(*ctl->rdma), ctl->rdma);
		return ctl->rdma;
	case RDS_CMSG_ATOMIC_FADD ... RDS_CMSG_MASKED_ATOMIC_CSWP:
		ctl->atomic_type = cmsg->cmsg_type;
		ctl->atomic = rds_control_data(cmsg, sizeof(*ctl->atomic), ctl->atomic);
		return ctl->atomic;
	case RDS_CMSG_RDMA_MAP:
		ctl->map = rds_control_data(cmsg, sizeof(*ctl->map), ctl->map);
		return ctl->map && !ctl->dest;
	case RDS_CMSG_RDMA_DEST:
		ctl->dest = rds_control_data(cmsg, sizeof(*ctl->dest), ctl->dest);
		return ctl->dest && !ctl->map;
	case RDS_CMSG_ZCOPY_COOKIE:
		ctl->zcopy_cookie = rds_control_data(cmsg, sizeof(u32), NULL);
		return ctl->zcopy_cookie;
	default:
		return false;
	}
}

static int rds_check_request(struct rds_sock *rs, struct msghdr *mh, size_t len,
			     struct controls *ctl)
{
	bool asks_zcopy = mh->msg_flags & MSG_ZEROCOPY;
	bool zcopy = asks_zcopy && sock_flag(&rs->sk, SOCK_ZEROCOPY);
	struct cmsghdr *cmsg;

	for_each_cmsghdr(cmsg, mh)
		if (!CMSG_OK(mh, cmsg) ||
		    (cmsg->cmsg_level == SOL_RDS && !rds_parse_control(ctl, cmsg)))
			return -EINVAL;

	if (len > RDS_MAX_PAYLOAD || len > rds_sock_sndbuf(rs) ||
	    (ctl->rdma && ctl->rdma->remote_vec.bytes > RDS_MAX_PAYLOAD))
		return -EMSGSIZE;
	if (zcopy && !rs->trans->stream)
		return -EOPNOTSUPP;
	if (ctl->zcopy_cookie ? !zcopy : asks_zcopy)
		return -EINVAL;
	if ((ctl->rdma || ctl->atomic) && (ctl->map || ctl->dest || ctl->zcopy_cookie))
		return -EINVAL;
	return 0;
}

static int rds_find_dest(struct rds_sock *rs, const struct msghdr *mh, struct rds_addr *dest)
{
	if (!mh->msg_namelen) {
		guard(spinlock_bh)(&rs->lock);
		*dest = rs->peer;
	} else if (rds_addr_parse(dest, mh->msg_name, mh->msg_namelen)) {
		return -EINVAL;
	}
	return !rds_sock_is_bound(rs) || ipv6_addr_any(&dest->ip) ? -ENOTCONN : 0;
}

/* Returns a reference to the connection from a bound socket to @dest. */
struct rds_conn *rds_sock_conn(struct rds_sock *rs, const struct rds_addr *dest)
{
	struct rds_key key = {
		.laddr = rs->local.ip,
		.faddr = dest->ip,
		.scope = dest->scope ?: rs->local.scope,
		.type = rs->trans->type,
	};

	if (ipv6_addr_v4mapped(&key.laddr) != ipv6_addr_v4mapped(&key.faddr))
		return ERR_PTR(-EOPNOTSUPP);
	if (rs->local.scope && rs->local.scope != key.scope)
		return ERR_PTR(-EINVAL);

	scoped_guard(spinlock_bh, &rs->lock) {
		rs->has_sent = true;
		key.tos = rs->tos;
	}
	return rds_conn_get(rs->rn, rs->trans, &key, &rs->owner);
}

static int rds_add_op(struct rds_msg *msg, struct rds_op *op, u64 flags)
{
	if (IS_ERR(op))
		return PTR_ERR(op);
	msg->silent = (flags & RDS_RDMA_SILENT) && !msg->hdr.len && (!msg->ops || msg->silent);
	op->next = msg->ops;
	msg->ops = op;
	return 0;
}

static int rds_apply_controls(struct rds_sock *rs, struct rds_conn *conn, struct rds_msg *msg,
			      const struct controls *ctl)
{
	int err = 0;

	if (ctl->dest) {
		msg->hdr.has_cookie = true;
		msg->hdr.cookie = *ctl->dest;
		return rds_mr_offer(rs, lower_32_bits(*ctl->dest));
	}
	if (ctl->map) {
		err = rds_mr_create(rs, conn, ctl->map, &msg->hdr.cookie);
		msg->hdr.has_cookie = !err;
		return err == -ENODEV ? -EAGAIN : err;
	}
	if (ctl->rdma) {
		msg->hdr.has_used_key = true;
		msg->hdr.used_key = lower_32_bits(ctl->rdma->cookie);
		err = rds_add_op(msg, rds_op_rdma(rs, ctl->rdma), ctl->rdma->flags);
	}
	if (ctl->atomic && !err)
		err = rds_add_op(msg, rds_op_atomic(rs, ctl->atomic_type, ctl->atomic),
				 ctl->atomic->flags);
	if (!err && msg->ops && !conn->trans->mr_create)
		return -EOPNOTSUPP;
	return err;
}

/* A message of any size fits while the buffer is not full. */
static bool rds_try_charge(struct rds_sock *rs, struct rds_msg *msg)
{
	int charge = atomic_read(&rs->send_charge), cost = max(msg->hdr.len, 1U);

	do {
		if (charge >= rds_sock_send_limit(rs))
			return false;
	} while (!atomic_try_cmpxchg(&rs->send_charge, &charge, charge + cost));

	if (charge + cost >= rds_sock_sndbuf(rs) / 2)
		msg->hdr.flags |= RDS_HDR_WANT_ACK;
	return true;
}

void rds_sock_uncharge(struct rds_sock *rs, u32 len)
{
	/* Waking only a full socket spares a reader the acknowledgments. */
	if (atomic_fetch_sub(max(len, 1U), &rs->send_charge) >= rds_sock_sndbuf(rs))
		rs->sk.sk_write_space(&rs->sk);
}

static int rds_sendmsg_charge(struct rds_sock *rs, struct rds_msg *msg, long timeout)
{
	if (rds_try_charge(rs, msg))
		return 0;
	rds_count(rs->rn, send_queue_full);
	if (!timeout)
		return -EAGAIN;
	timeout = wait_event_interruptible_timeout(*sk_sleep(&rs->sk), rds_try_charge(rs, msg),
						   timeout);
	return timeout > 0 ? 0 : timeout ?: -ETIMEDOUT;
}

/* Consumes @msg on success.  -ESTALE means that @conn was evicted meanwhile. */
static int rds_sendmsg_submit(struct rds_sock *rs, struct rds_conn *conn, struct rds_msg *msg,
			      long timeout)
{
	int err = rds_cong_wait(rs, conn, msg->hdr.dport, &timeout);

	if (!err && !rds_conn_is_loop(conn))
		err = rds_sendmsg_charge(rs, msg, timeout);
	if (err)
		return err;

	sock_hold(&rs->sk);
	msg->sender = rs;
	if (rds_conn_is_loop(conn)) {
		rds_loop_send(conn, msg);
		return 0;
	}
	err = rds_queue_add(conn, msg, true);
	if (err) {
		rds_sock_uncharge(rs, msg->hdr.len);
		msg->sender = NULL;
		sock_put(&rs->sk);
	}
	return err;
}

static int rds_send_on(struct rds_sock *rs, struct rds_conn *conn, struct msghdr *mh, u32 len,
		       u16 port, const struct controls *ctl)
{
	struct rds_msg *msg;
	int err;

	if (ctl->zcopy_cookie)
		msg = rds_msg_borrow(&mh->msg_iter, len, *ctl->zcopy_cookie,
				     rds_conn_is_loop(conn));
	else
		msg = rds_msg_from_user(&mh->msg_iter, len);
	if (IS_ERR(msg))
		return PTR_ERR(msg);
	rds_count_add(rs->rn, copy_from_user, len);
	msg->hdr.sport = rs->local.port;
	msg->hdr.dport = port;

	err = rds_apply_controls(rs, conn, msg, ctl);
	if (!err)
		err = rds_sendmsg_submit(rs, conn, msg,
					 sock_sndtimeo(&rs->sk, mh->msg_flags & MSG_DONTWAIT));
	if (!err)
		return 0;

	if (ctl->map && msg->hdr.has_cookie)
		rds_mr_free(rs, lower_32_bits(msg->hdr.cookie));
	rds_ops_cancel(msg);
	rds_msg_put(msg);
	return err;
}

int rds_sendmsg(struct socket *sock, struct msghdr *mh, size_t len)
{
	struct rds_sock *rs = rds_sk(sock);
	struct controls ctl = {};
	struct rds_conn *conn;
	struct rds_addr dest;
	int err;

	if (mh->msg_flags & ~(MSG_DONTWAIT | MSG_ZEROCOPY | MSG_CMSG_COMPAT))
		return -EOPNOTSUPP;
	err = rds_find_dest(rs, mh, &dest) ?: rds_check_request(rs, mh, len, &ctl);

	while (!err) {
		conn = rds_sock_conn(rs, &dest);
		if (IS_ERR(conn))
			return PTR_ERR(conn);
		err = rds_send_on(rs, conn, mh, len, dest.port, &ctl);
		rds_conn_put(conn);
		if (err != -ESTALE)
			break;
		iov_iter_revert(&mh->msg_iter, len);
		err = 0;
	}
	return err ?: len;
}
