// SPDX-License-Identifier: GPL-2.0-only
/* Socket options and ioctls. */
#include <linux/kmod.h>

#include "socket.h"

static int rds_copy_exact(void *to, size_t size, sockptr_t from, unsigned int len)
{
	if (len != size)
		return -EINVAL;
	return copy_from_sockptr(to, from, size) ? -EFAULT : 0;
}

static int rds_copy_flag(bool *flag, sockptr_t from, unsigned int len)
{
	int value, err = rds_copy_exact(&value, sizeof(value), from, min(len, 4U));

	if (!err)
		*flag = value;
	return err;
}

/* The length alone tells the family: programs leave the field unset. */
static int rds_sockopt_cancel_sent_to(struct rds_sock *rs, sockptr_t value, unsigned int len)
{
	union rds_sockaddr name;
	bool v6 = len >= sizeof(name.v6);
	struct rds_addr dest = {};

	if (!rds_sock_is_bound(rs))
		return -ENOTCONN;
	if (len < sizeof(name.v4))
		return -EINVAL;
	if (copy_from_sockptr(&name, value, v6 ? sizeof(name.v6) : sizeof(name.v4)))
		return -EFAULT;

	if (!v6 || name.sa.sa_family != AF_INET)
		name.sa.sa_family = v6 ? AF_INET6 : AF_INET;
	rds_sockaddr_ip(&name.sa, &dest.ip);
	dest.port = ntohs(name.v4.sin_port);
	rds_sock_cancel(rs, &dest);
	return 0;
}

static int rds_sockopt_get_mr(struct rds_sock *rs, sockptr_t value, unsigned int len)
{
	struct rds_get_mr_args args;
	u64 cookie;

	return rds_copy_exact(&args, sizeof(args), value, len) ?:
	       rds_mr_create(rs, NULL, &args, &cookie);
}

static int rds_sockopt_get_mr_for_dest(struct rds_sock *rs, sockptr_t value, unsigned int len)
{
	struct rds_get_mr_for_dest_args given;
	struct rds_get_mr_args args;
	struct rds_conn *conn = NULL;
	struct rds_addr dest;
	u64 cookie;
	int err;

	err = rds_copy_exact(&given, sizeof(given), value, len);
	if (err)
		return err;
	args = (struct rds_get_mr_args){ given.vec, given.cookie_addr, given.flags };

	/* The destination is a hint: stock never reads it, so it may be rubbish. */
	if (rds_sock_is_bound(rs) && rs->trans->mr_create &&
	    !rds_addr_parse(&dest, &given.dest_addr, sizeof(given.dest_addr)))
		conn = rds_sock_conn(rs, &dest);
	if (IS_ERR(conn))
		conn = NULL;
	err = rds_mr_create(rs, conn, &args, &cookie);
	if (conn)
		rds_conn_put(conn);
	return err;
}

static int rds_sockopt_free_mr(struct rds_sock *rs, sockptr_t value, unsigned int len)
{
	const struct rds_transport *trans = READ_ONCE(rs->trans);
	struct rds_free_mr_args args;
	int err;

	err = rds_copy_exact(&args, sizeof(args), value, len);
	if (err)
		return err;
	if (args.cookie)
		return rds_mr_free(rs, lower_32_bits(args.cookie));
	/* A flush.  Freed regions are revoked at once, so none is waiting. */
	return trans && trans->mr_create ? 0 : -EINVAL;
}

static int rds_set_recverr(struct rds_sock *rs, sockptr_t value, unsigned int len)
{
	bool on;
	int err = rds_copy_flag(&on, value, len);

	if (!err)
		WRITE_ONCE(rs->recverr, on);
	return err;
}

static int rds_set_monitor(struct rds_sock *rs, sockptr_t value, unsigned int len)
{
	bool on;
	int err = rds_copy_flag(&on, value, len);

	if (err)
		return err;

	guard(spinlock_bh)(&rs->lock);
	rs->monitor = on;
	if (!on) {
		rs->cong_blocked = 0;
		WRITE_ONCE(rs->cong_cleared, 0);
	}
	return 0;
}

static int rds_sockopt_set_transport(struct rds_sock *rs, sockptr_t value, unsigned int len)
{
	const struct rds_transport *trans;
	int type, err;

	if (READ_ONCE(rs->trans))
		return -EOPNOTSUPP;
	err = rds_copy_exact(&type, sizeof(type), value, len);
	if (err)
		return err;
	if (type < 0 || type >= RDS_TRANS_COUNT)
		return -EINVAL;
	if (type != RDS_TRANS_TCP && !net_eq(sock_net(&rs->sk), &init_net))
		return -EPROTOTYPE;

	trans = rds_transport_get(type);
	if (!trans && type != RDS_TRANS_GAP) {
		request_module("%s", type == RDS_TRANS_TCP ? "rds_tcp" : "rds_rdma");
		trans = rds_transport_get(type);
	}
	if (!trans)
		return -ENOPROTOOPT;

	lock_sock(&rs->sk);
	if (rs->trans) {
		rds_transport_put(trans);
		err = -EOPNOTSUPP;
	} else {
		WRITE_ONCE(rs->trans, trans);
	}
	release_sock(&rs->sk);
	return err;
}

static int rds_set_timestamp(struct sock *sk, int name, sockptr_t value, unsigned int len)
{
	int on;

	if (rds_copy_exact(&on, sizeof(on), value, len))
		return -EFAULT;
	lock_sock(sk);
	if (name == SO_TIMESTAMP_NEW)
		sock_set_flag(sk, SOCK_TSTAMP_NEW);
	sock_valbool_flag(sk, SOCK_RCVTSTAMP, on);
	release_sock(sk);
	return 0;
}

/* EFAULT for every mistake is ABI. */
static int rds_set_latency_trace(struct rds_sock *rs, sockptr_t value, unsigned int len)
{
	struct rds_rx_trace_so trace;

	if (rds_copy_exact(&trace, sizeof(trace), value, len) ||
	    trace.rx_traces > RDS_MSG_RX_DGRAM_TRACE_MAX)
		return -EFAULT;
	for (unsigned int i = 0; i < trace.rx_traces; i++)
		if (trace.rx_trace_pos[i] >= RDS_MSG_RX_DGRAM_TRACE_MAX)
			return -EFAULT;

	guard(spinlock_bh)(&rs->lock);
	if (!trace.rx_traces != !rs->trace.rx_traces)
		rds_msg_trace_latency(trace.rx_traces);
	memcpy(rs->trace.rx_trace_pos, trace.rx_trace_pos, sizeof(trace.rx_trace_pos));
	WRITE_ONCE(rs->trace.rx_traces, trace.rx_traces);
	return 0;
}

int rds_setsockopt(struct socket *sock, int level, int name, sockptr_t value, unsigned int len)
{
	struct rds_sock *rs = rds_sk(sock);

	if (level != SOL_RDS)
		return -ENOPROTOOPT;

	switch (name) {
	case RDS_CANCEL_SENT_TO:
		return rds_sockopt_cancel_sent_to(rs, value, len);
	case RDS_GET_MR:
		return rds_sockopt_get_mr(rs, value, len);
	case RDS_GET_MR_FOR_DEST:
		return rds_sockopt_get_mr_for_dest(rs, value, len);
	case RDS_FREE_MR:
		return rds_sockopt_free_mr(rs, value, len);
	case RDS_RECVERR:
		return rds_set_recverr(rs, value, len);
	case RDS_CONG_MONITOR:
		return rds_set_monitor(rs, value, len);
	case SO_RDS_TRANSPORT:
		return rds_sockopt_set_transport(rs, value, len);
	case SO_RDS_MSG_RXPATH_LATENCY:
		return rds_set_latency_trace(rs, value, len);
	case SO_TIMESTAMP_OLD:
	case SO_TIMESTAMP_NEW:
		return rds_set_timestamp(&rs->sk, name, value, len);
	default:
		return -ENOPROTOOPT;
	}
}

int rds_getsockopt(struct socket *sock, int level, int name, char __user *value, int __user *lenp)
{
	struct rds_sock *rs = rds_sk(sock);
	const struct rds_transport *trans = READ_ONCE(rs->trans);
	int len, answer;

	if (level != SOL_RDS)
		return -ENOPROTOOPT;
	if (get_user(len, lenp))
		return -EFAULT;

	if (name >= RDS_INFO_FIRST && name <= RDS_INFO_LAST)
		return rds_info_get(rs->rn, name, value, len, lenp);
	if (name == RDS_RECVERR)
		answer = READ_ONCE(rs->recverr);
	else if (name == SO_RDS_TRANSPORT)
		answer = trans ? trans->type : RDS_TRANS_NONE;
	else
		return -ENOPROTOOPT;

	if (len < (int)sizeof(answer))
		return -EINVAL;
	return put_user(answer, (int __user *)value) ?: put_user(sizeof(answer), lenp);
}

static int rds_set_tos(struct rds_sock *rs, u8 tos)
{
	const struct rds_transport *trans = READ_ONCE(rs->trans);

	if (!trans || trans == &rds_loop_transport)
		return -ENOIOCTLCMD;

	guard(spinlock_bh)(&rs->lock);
	if (rs->tos || rs->has_sent)
		return -EINVAL;
	WRITE_ONCE(rs->tos, trans->stream ? 0 : tos);
	return 0;
}

int rds_ioctl(struct socket *sock, unsigned int cmd, unsigned long arg)
{
	rds_tos_t __user *user = (rds_tos_t __user *)arg;
	rds_tos_t tos;

	if (cmd == SIOCRDSSETTOS)
		return get_user(tos, user) ?: rds_set_tos(rds_sk(sock), tos);
	if (cmd != SIOCRDSGETTOS)
		return -ENOIOCTLCMD;
	tos = READ_ONCE(rds_sk(sock)->tos);
	return put_user(tos, user);
}
