// SPDX-License-Identifier: GPL-2.0-only
/*
 * Congestion maps.  Ours is built when it is sent, from the list of congested
 * sockets.  The peer's is the message that brought it, kept while any bit is set.
 * Between two of ours a map is twice as long while a port is full; see inbox.c.
 */
#include "socket.h"

/* Wakes the sockets that care.  @cleared has a bit for each group of ports. */
static void rds_wake_watchers(struct rds_net *rn, u64 cleared)
{
	struct rds_sock *rs;

	atomic_inc(&rn->cong_updates);

	guard(spinlock_bh)(&rn->cong_lock);
	list_for_each_entry(rs, &rn->watchers, watcher_node) {
		spin_lock(&rs->lock);
		WRITE_ONCE(rs->cong_cleared, rs->cong_cleared | (rs->cong_blocked & cleared));
		rs->cong_blocked &= ~cleared;
		spin_unlock(&rs->lock);
		rs->sk.sk_state_change(&rs->sk);
	}
}

/* Brings the list in line with the socket, and returns whether that changed it. */
static bool rds_cong_relist(struct rds_sock *rs)
{
	struct rds_net *rn = rs->rn;
	bool congested, full;

	guard(spinlock_bh)(&rn->cong_lock);
	scoped_guard(spinlock, &rs->lock) {
		congested = rs->congested;
		full = rs->full;
	}
	if (congested == !list_empty(&rs->congested_node) && full == rs->listed_full)
		return false;
	WRITE_ONCE(rn->nr_full, rn->nr_full + full - rs->listed_full);
	rs->listed_full = full;
	list_del_init(&rs->congested_node);
	if (congested)
		list_add(&rs->congested_node, &rn->congested);
	return true;
}

/* The port's congestion has changed: tell every peer of its address. */
void rds_cong_announce(struct rds_sock *rs)
{
	struct rds_net *rn = rs->rn;
	bool relisted = rds_cong_relist(rs), local_senders = false;
	struct rds_conn *conn;

	rcu_read_lock();
	list_for_each_entry_rcu(conn, &rn->conns, node) {
		if (rds_conn_is_loop(conn)) {
			local_senders |= ipv6_addr_equal(&conn->key.faddr, &rs->local.ip);
		} else if (relisted && ipv6_addr_equal(&conn->key.laddr, &rs->local.ip)) {
			rds_count(rn, cong_update_queued);
			scoped_guard(spinlock_bh, &conn->lock)
				conn->paths->map_due = true;
			rds_path_kick(conn->paths, false);
		}
	}
	rcu_read_unlock();

	/* Local senders read the flag itself, even if it never reached the list. */
	if (local_senders && !READ_ONCE(rs->congested))
		rds_wake_watchers(rn, RDS_CONG_MONITOR_MASK(rs->local.port));
}

static void rds_set_port(struct rds_msg *map, u32 base, u16 port)
{
	*(u8 *)rds_msg_at(map, base + port / 8) |= BIT(port % 8);
}

struct rds_msg *rds_cong_build_map(struct rds_conn *conn, u32 len)
{
	struct rds_msg *map = rds_msg_alloc(len, GFP_ATOMIC);
	struct rds_sock *rs;
	u32 room;

	if (!map)
		return NULL;
	for (u32 offset = 0; offset < len; offset += room) {
		void *bits = rds_msg_room(map, offset, &room, GFP_ATOMIC);

		if (!bits) {
			rds_msg_put(map);
			return NULL;
		}
		memset(bits, 0, room);
	}

	guard(spinlock_bh)(&conn->rn->cong_lock);
	list_for_each_entry(rs, &conn->rn->congested, congested_node) {
		if (!ipv6_addr_equal(&rs->local.ip, &conn->key.laddr) ||
		    (rs->local.scope && rs->local.scope != conn->key.scope))
			continue;
		rds_set_port(map, 0, rs->local.port);
		if (rs->listed_full && len == RDS_LONG_MAP_BYTES)
			rds_set_port(map, RDS_MAP_BYTES, rs->local.port);
	}
	return map;
}

static bool rds_map_is_clear(struct rds_msg *map)
{
	for (u32 offset = 0; offset < RDS_MAP_BYTES; offset += RDS_FRAG_BYTES)
		if (memchr_inv(rds_msg_at(map, offset), 0, RDS_FRAG_BYTES))
			return false;
	return true;
}

static u64 rds_map_word(struct rds_msg *map, u32 offset)
{
	return map ? le64_to_cpup(rds_msg_at(map, offset)) : 0;
}

static bool rds_cong_has_port(struct rds_msg *map, u32 base, u16 port)
{
	return rds_map_word(map, base + port / 64 * sizeof(u64)) & RDS_CONG_MONITOR_MASK(port);
}

static bool rds_cong_is_long(const struct rds_msg *map)
{
	return map && map->hdr.len == RDS_LONG_MAP_BYTES;
}

/* Whether the peer wants even queued messages for @port kept back. */
bool rds_cong_is_full(const struct rds_conn *conn, u16 port)
{
	lockdep_assert_held(&conn->lock);
	return rds_cong_is_long(conn->far_map) &&
	       rds_cong_has_port(conn->far_map, RDS_MAP_BYTES, port);
}

static bool rds_same_ports_full(struct rds_msg *a, struct rds_msg *b)
{
	if (!rds_cong_is_long(a) || !rds_cong_is_long(b))
		return rds_cong_is_long(a) == rds_cong_is_long(b);
	for (u32 offset = RDS_MAP_BYTES; offset < RDS_LONG_MAP_BYTES; offset += RDS_FRAG_BYTES)
		if (memcmp(rds_msg_at(a, offset), rds_msg_at(b, offset), RDS_FRAG_BYTES))
			return false;
	return true;
}

/* Consumes @map, which has one of the two lengths. */
void rds_cong_map_arrived(struct rds_conn *conn, struct rds_msg *map)
{
	bool repark = false;
	u64 cleared = 0;

	rds_count(conn->rn, cong_update_received);
	if (rds_map_is_clear(map)) {
		rds_msg_put(map);
		map = NULL;
	}

	spin_lock_bh(&conn->lock);
	if (conn->far_map)
		for (u32 offset = 0; offset < RDS_MAP_BYTES; offset += sizeof(u64))
			cleared |= rds_map_word(conn->far_map, offset) & ~rds_map_word(map, offset);
	if (!conn->dead) {
		struct rds_msg *old = conn->far_map;

		WRITE_ONCE(conn->far_map, map);
		repark = !rds_same_ports_full(old, map);
		if (repark)
			rds_queue_repark(conn);
		rds_path_watch(conn->paths);
		map = old;
	}
	spin_unlock_bh(&conn->lock);

	if (repark)
		rds_for_each_path(path, conn)
			rds_path_kick(path, false);
	if (map)
		rds_msg_put(map);
	rds_wake_watchers(conn->rn, cleared);
}

/* Whether @port at the far end of @conn is congested. */
bool rds_cong_test(struct rds_conn *conn, u16 port)
{
	struct rds_sock *rs;

	if (rds_conn_is_loop(conn)) {
		guard(rcu)();
		rs = rds_port_lookup(conn->rn, &conn->key.faddr, port, conn->key.scope);
		return rs && READ_ONCE(rs->congested);
	}
	if (!READ_ONCE(conn->far_map))
		return false;

	guard(spinlock_bh)(&conn->lock);
	return rds_cong_has_port(conn->far_map, 0, port);
}

/* See rds_sock_send_limit(). */
static bool rds_must_wait(struct rds_sock *rs, struct rds_conn *conn, u16 port)
{
	return rds_cong_test(conn, port) && !(READ_ONCE(rs->pausing) && READ_ONCE(conn->paused));
}

/* Once a socket has met congestion, every map wakes it. */
static void rds_cong_watch(struct rds_sock *rs, u64 blocked)
{
	guard(spinlock_bh)(&rs->rn->cong_lock);
	if (list_empty(&rs->watcher_node))
		list_add(&rs->watcher_node, &rs->rn->watchers);
	spin_lock(&rs->lock);
	if (rs->monitor)
		rs->cong_blocked |= blocked;
	spin_unlock(&rs->lock);
}

void rds_cong_unwatch(struct rds_sock *rs)
{
	guard(spinlock_bh)(&rs->rn->cong_lock);
	list_del_init(&rs->watcher_node);
}

/* Returns false if @conn has been evicted, and so will bring no map. */
static bool rds_hold_back(struct rds_conn *conn)
{
	guard(spinlock_bh)(&conn->lock);
	if (conn->dead)
		return false;
	conn->held_back = true;
	return true;
}

/* Nothing will tell the senders that @conn held back when a port clears, so let them retry. */
void rds_cong_evicted(struct rds_conn *conn)
{
	/* It is dead, so the flag no longer changes. */
	if (conn->held_back)
		rds_wake_watchers(conn->rn, U64_MAX);
}

/*
 * Returns 0 once @port may be sent to, else -ENOBUFS, -ETIMEDOUT or -ERESTARTSYS;
 * or -ESTALE if @conn has been evicted.
 */
int rds_cong_wait(struct rds_sock *rs, struct rds_conn *conn, u16 port, long *timeout)
{
	long left;

	if (!rds_must_wait(rs, conn, port))
		return 0;

	rds_cong_watch(rs, *timeout ? 0 : RDS_CONG_MONITOR_MASK(port));
	if (!rds_hold_back(conn))
		return -ESTALE;
	if (!*timeout) {
		/* The map may have changed before we were watching. */
		if (!rds_cong_test(conn, port))
			return 0;
		rds_count(rs->rn, cong_send_error);
		return -ENOBUFS;
	}

	rds_count(rs->rn, cong_send_blocked);
	left = wait_event_interruptible_timeout(*sk_sleep(&rs->sk), !rds_must_wait(rs, conn, port),
						*timeout);
	if (left <= 0)
		return left ?: -ETIMEDOUT;
	*timeout = left;
	return 0;
}
