// SPDX-License-Identifier: GPL-2.0-only
/*
 * The RDS_INFO_* options.  Each is a walk that adds records to a buffer, and
 * goes on counting when the buffer is full.  An IPv4 option lists only IPv4;
 * its IPv6 twin lists both.
 */
#include "socket.h"

struct rds_info {
	struct rds_net *rn;
	bool v6;
	u8 *buf;
	size_t room;
	size_t len;
};

void rds_info_add(struct rds_info *info, const void *record, size_t size)
{
	if (info->len + size <= info->room)
		memcpy(info->buf + info->len, record, size);
	info->len += size;
}
EXPORT_SYMBOL_GPL(rds_info_add);

/* @counters is a structure of @nr members, each a u64. */
void rds_info_add_counters(struct rds_info *info, const char *const *names, unsigned int nr,
			   const void __percpu *counters)
{
	const u64 __percpu *values = counters;

	for (unsigned int i = 0; i < nr; i++) {
		struct rds_info_counter record = {};
		int cpu;

		strscpy(record.name, names[i], sizeof(record.name));
		for_each_possible_cpu(cpu)
			record.value += READ_ONCE(per_cpu_ptr(values, cpu)[i]);
		rds_info_add(info, &record, sizeof(record));
	}
}
EXPORT_SYMBOL_GPL(rds_info_add_counters);

static void rds_walk_counters(struct rds_info *info)
{
	static const char *const names[] = { RDS_COUNTERS(RDS_COUNTER_NAME) };

	rds_info_add_counters(info, names, ARRAY_SIZE(names), info->rn->counters);
	for (u8 type = 0; type < RDS_TRANS_COUNT; type++) {
		const struct rds_transport *trans = rds_transport_get(type);

		if (trans) {
			trans->counters(info->rn->net, info);
			rds_transport_put(trans);
		}
	}
}

static bool rds_info_is_listed(const struct rds_info *info, const struct in6_addr *ip)
{
	return info->v6 || ipv6_addr_v4mapped(ip);
}

static u8 rds_connection_flags(const struct rds_path *path)
{
	if (rds_conn_is_loop(path->conn))
		return RDS_INFO_CONNECTION_FLAG_CONNECTED;
	if (path->state == RDS_CONNECTING || path->state == RDS_ACCEPTING)
		return RDS_INFO_CONNECTION_FLAG_CONNECTING;
	if (path->state != RDS_UP)
		return 0;
	return RDS_INFO_CONNECTION_FLAG_CONNECTED |
	       (path->cursor != &path->queue ? RDS_INFO_CONNECTION_FLAG_SENDING : 0);
}

static void rds_add_connection(struct rds_info *info, struct rds_path *path)
{
	const struct rds_conn *conn = path->conn;
	struct rds6_info_connection v6 = {
		.next_tx_seq = conn->next_tx_seq,
		.next_rx_seq = READ_ONCE(conn->next_rx_seq),
		.laddr = conn->key.laddr,
		.faddr = conn->key.faddr,
		.flags = rds_connection_flags(path),
	};
	struct rds_info_connection v4 = {
		.next_tx_seq = v6.next_tx_seq,
		.next_rx_seq = v6.next_rx_seq,
		.laddr = conn->key.laddr.s6_addr32[3],
		.faddr = conn->key.faddr.s6_addr32[3],
		.flags = v6.flags,
		.tos = conn->key.tos,
	};

	if (path != conn->paths || conn->key.mirror)
		return;
	strscpy(v6.transport, conn->trans->name, sizeof(v6.transport));
	strscpy(v4.transport, conn->trans->name, sizeof(v4.transport));
	rds_info_add(info, info->v6 ? (void *)&v6 : &v4, info->v6 ? sizeof(v6) : sizeof(v4));
}

static void rds_add_message(struct rds_info *info, const struct rds_msg *msg, u8 tos,
			    const struct rds_addr *local, const struct rds_addr *far)
{
	const struct rds6_info_message v6 = {
		msg->hdr.seq, msg->hdr.len, local->ip, far->ip,
		htons(local->port), htons(far->port), 0, tos,
	};
	const struct rds_info_message v4 = {
		v6.seq, v6.len, local->ip.s6_addr32[3], far->ip.s6_addr32[3],
		v6.lport, v6.fport, 0, tos,
	};

	rds_info_add(info, info->v6 ? (void *)&v6 : &v4, info->v6 ? sizeof(v6) : sizeof(v4));
}

static void rds_add_queue(struct rds_info *info, const struct rds_key *key, struct list_head *queue,
			  bool sent)
{
	struct rds_msg *msg;

	list_for_each_entry(msg, queue, node) {
		const struct rds_addr local = { key->laddr, 0, msg->hdr.sport };
		const struct rds_addr far = { key->faddr, 0, msg->hdr.dport };

		if (!!msg->mark == sent)
			rds_add_message(info, msg, key->tos, &local, &far);
	}
}

static void rds_add_unsent(struct rds_info *info, struct rds_path *path)
{
	struct rds_conn *conn = path->conn;

	rds_add_queue(info, &conn->key, &path->queue, false);
	if (path == conn->paths)
		rds_add_queue(info, &conn->key, &conn->parked, false);
}

static void rds_add_unacked(struct rds_info *info, struct rds_path *path)
{
	rds_add_queue(info, &path->conn->key, &path->queue, true);
}

static void rds_add_link(struct rds_info *info, struct rds_path *path)
{
	if (path->state == RDS_UP && !path->conn->key.mirror)
		path->conn->trans->describe(path->link, info, info->v6);
}

static void rds_add_inbox(struct rds_info *info, struct rds_sock *rs)
{
	struct rds_msg *msg;

	list_for_each_entry(msg, &rs->inbox, node)
		rds_add_message(info, msg, msg->tos, &rs->local, &msg->from);
}

static void rds_add_socket(struct rds_info *info, struct rds_sock *rs)
{
	const struct rds_addr local = rds_sock_is_bound(rs) ? rs->local : (struct rds_addr){};
	const struct rds6_info_socket v6 = {
		rds_sock_sndbuf(rs), local.ip, rs->peer.ip, htons(local.port),
		htons(rs->peer.port), rds_sock_rcvbuf(rs), SOCK_INODE(rs->sk.sk_socket)->i_ino,
	};
	const struct rds_info_socket v4 = {
		v6.sndbuf, local.ip.s6_addr32[3], rs->peer.ip.s6_addr32[3], v6.bound_port,
		v6.connected_port, v6.rcvbuf, v6.inum,
	};

	rds_info_add(info, info->v6 ? (void *)&v6 : &v4, info->v6 ? sizeof(v6) : sizeof(v4));
}

/* With neither callback, it is the counters.  @only names the transport it needs. */
struct option {
	int names[2];
	u16 sizes[2];
	void (*each_path)(struct rds_info *info, struct rds_path *path);
	void (*each_sock)(struct rds_info *info, struct rds_sock *rs);
	int only;
};

#define OPTION(name, record) \
	{ RDS_INFO_##name, RDS6_INFO_##name }, \
	{ sizeof(struct rds_info_##record), sizeof(struct rds6_info_##record) }

static const struct option options[] = {
	{ { RDS_INFO_COUNTERS }, { sizeof(struct rds_info_counter) }, NULL, NULL, RDS_TRANS_NONE },
	{ OPTION(CONNECTIONS, connection), rds_add_connection, NULL, RDS_TRANS_NONE },
	{ OPTION(SEND_MESSAGES, message), rds_add_unsent, NULL, RDS_TRANS_NONE },
	{ OPTION(RETRANS_MESSAGES, message), rds_add_unacked, NULL, RDS_TRANS_NONE },
	{ OPTION(RECV_MESSAGES, message), NULL, rds_add_inbox, RDS_TRANS_NONE },
	{ OPTION(SOCKETS, socket), NULL, rds_add_socket, RDS_TRANS_NONE },
	{ OPTION(TCP_SOCKETS, tcp_socket), rds_add_link, NULL, RDS_TRANS_TCP },
	{ OPTION(IB_CONNECTIONS, rdma_connection), rds_add_link, NULL, RDS_TRANS_IB },
};

static void rds_walk_paths(struct rds_info *info, const struct option *option)
{
	struct rds_conn *conn;

	guard(mutex)(&info->rn->mutex);
	list_for_each_entry(conn, &info->rn->conns, node) {
		if (!rds_info_is_listed(info, &conn->key.laddr) ||
		    (option->only != RDS_TRANS_NONE && conn->trans->type != option->only))
			continue;
		spin_lock_bh(&conn->lock);
		rds_for_each_path(path, conn)
			option->each_path(info, path);
		spin_unlock_bh(&conn->lock);
	}
}

static void rds_walk_socks(struct rds_info *info, const struct option *option)
{
	struct rds_sock *rs;

	guard(mutex)(&info->rn->mutex);
	list_for_each_entry(rs, &info->rn->socks, node) {
		if (!rds_info_is_listed(info, rds_sock_is_bound(rs) ? &rs->local.ip : &in6addr_any))
			continue;
		spin_lock_bh(&rs->lock);
		option->each_sock(info, rs);
		spin_unlock_bh(&rs->lock);
	}
}

/* The buffer grows to what there is to tell, not to what the caller claims to have. */
static int rds_info_snapshot(struct rds_info *info, const struct option *option, size_t limit)
{
	for (;;) {
		info->len = 0;
		if (option->each_path)
			rds_walk_paths(info, option);
		else if (option->each_sock)
			rds_walk_socks(info, option);
		else
			rds_walk_counters(info);

		if (info->len > limit)
			return -ENOSPC;
		if (info->len <= info->room)
			return 0;
		kvfree(info->buf);
		info->room = min(2 * info->len, limit);
		info->buf = kvmalloc(info->room, GFP_KERNEL_ACCOUNT);
		if (!info->buf)
			return -ENOMEM;
	}
}

static const struct option *rds_find_option(int name)
{
	const struct rds_transport *trans;
	const struct option *option;

	for (option = options; option->names[0] != name && option->names[1] != name;)
		if (++option == options + ARRAY_SIZE(options))
			return NULL;
	if (option->only == RDS_TRANS_NONE)
		return option;

	trans = rds_transport_get(option->only);
	if (!trans)
		return NULL;
	rds_transport_put(trans);
	return option;
}

/* Returns the size of one record, or -ENOSPC; either way *@lenp is the length needed. */
int rds_info_get(struct rds_net *rn, int name, char __user *value, int len, int __user *lenp)
{
	const struct option *option = rds_find_option(name);
	struct rds_info info = { .rn = rn };
	int err;

	if (len < 0 || len > INT_MAX - PAGE_SIZE + 1)
		return -EINVAL;
	if (!option)
		return -ENOPROTOOPT;
	info.v6 = name == option->names[1];

	err = rds_info_snapshot(&info, option, len);
	/* EAGAIN for a bad buffer is ABI. */
	if (!err && copy_to_user(value, info.buf, info.len))
		err = -EAGAIN;
	kvfree(info.buf);
	if (err && err != -ENOSPC)
		return err;
	len = min_t(size_t, info.len, INT_MAX);
	return put_user(len, lenp) ?: err ?: option->sizes[info.v6];
}
