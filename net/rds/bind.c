// SPDX-License-Identifier: GPL-2.0-only
/* The table of bound ports.  A socket is freed only after a grace period. */
#include "socket.h"

#define FIRST_PORT	(RDS_PROBE_PORT + 1)
#define NR_PORTS	(U16_MAX + 1 - FIRST_PORT)

static const struct rhashtable_params port_table_params = {
	.head_offset = offsetof(struct rds_sock, hash),
	.key_offset = offsetof(struct rds_sock, local),
	.key_len = sizeof(struct rds_addr),
	.automatic_shrinking = true,
};

int rds_ports_init(struct rds_net *rn)
{
	return rhashtable_init(&rn->ports, &port_table_params);
}

/* The result is good until rcu_read_unlock(), but may have been closed. */
struct rds_sock *rds_port_lookup(struct rds_net *rn, const struct in6_addr *ip, u16 port,
				 u32 scope)
{
	const struct rds_addr addr = { *ip, rds_ip_is_scoped(ip) ? scope : 0, port };

	return rhashtable_lookup(&rn->ports, &addr, port_table_params);
}

static int rds_bind_claim(struct rds_sock *rs)
{
	int err = rhashtable_lookup_insert_fast(&rs->rn->ports, &rs->hash, port_table_params);

	if (!err)
		return 0;
	return err == -EEXIST ? -EADDRINUSE : -ENOMEM;
}

static int rds_claim_any(struct rds_sock *rs)
{
	u32 start = get_random_u32_below(NR_PORTS);
	int err = -EADDRINUSE;

	for (u32 i = 0; i < NR_PORTS && err == -EADDRINUSE; i++) {
		rs->local.port = FIRST_PORT + (start + i) % NR_PORTS;
		err = rds_bind_claim(rs);
	}
	return err;
}

static int rds_bind_locked(struct rds_sock *rs, const struct rds_addr *addr)
{
	const struct rds_transport *trans;
	int err = -EINVAL;

	if (rs->bound || (addr->scope && rs->peer.scope && addr->scope != rs->peer.scope))
		return -EINVAL;

	trans = rds_transport_choose(sock_net(&rs->sk), addr, rs->trans);
	if (IS_ERR(trans))
		return PTR_ERR(trans);

	rs->local = *addr;
	if (addr->port != RDS_PROBE_PORT)
		err = addr->port ? rds_bind_claim(rs) : rds_claim_any(rs);
	if (err) {
		if (!rs->trans)
			rds_transport_put(trans);
		return err;
	}
	WRITE_ONCE(rs->trans, trans);
	/* Pairs with rds_sock_is_bound(). */
	smp_store_release(&rs->bound, true);
	return 0;
}

int rds_bind(struct socket *sock, struct sockaddr_unsized *name, int len)
{
	struct rds_addr addr;
	int err;

	if (rds_addr_parse(&addr, name, len))
		return -EINVAL;
	lock_sock(sock->sk);
	err = rds_bind_locked(rds_sk(sock), &addr);
	release_sock(sock->sk);
	return err;
}

void rds_unbind(struct rds_sock *rs)
{
	if (rs->bound)
		rhashtable_remove_fast(&rs->rn->ports, &rs->hash, port_table_params);
}
