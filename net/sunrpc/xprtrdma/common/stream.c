// SPDX-License-Identifier: GPL-2.0-only
/*
 * The TCP stream under a link on siw.  siw leaves its retries to the host's TCP,
 * which backs off to two minutes and gives up after a quarter of an hour, and no
 * verb changes either.  On any other device these functions do nothing.
 */
#include <compat/inet.h>

#include "link.h"

bool rpcrdma_has_stream(const struct rdma_cm_id *id)
{
	return rdma_has_quirk(id->device, RDMA_QUIRK_HOST_TCP);
}

/* End the stream if what it sends goes unacknowledged for @ms. */
void rpcrdma_stream_limit(const struct rdma_cm_id *id, u32 ms)
{
	struct sock *sk = rdma_stream_get(id);

	if (!sk)
		return;
	tcp_sock_set_user_timeout(sk, ms);
	sock_put(sk);
}

static bool rpcrdma_is_backing_off(const struct sock *sk)
{
	return inet_csk(sk)->icsk_pending == ICSK_TIME_RETRANS && inet_csk(sk)->icsk_backoff &&
	       time_after(tcp_timeout_expires(sk), jiffies + HZ);
}

static void rpcrdma_retransmit_now(const struct rdma_cm_id *id, u32 heard_within)
{
	struct sock *sk = rdma_stream_get(id);

	if (!sk)
		return;
	local_bh_disable();
	bh_lock_sock(sk);
	if (!sock_owned_by_user(sk) && rpcrdma_is_backing_off(sk) &&
	    tcp_jiffies32 - inet_csk(sk)->icsk_ack.lrcvtime <= heard_within)
		inet_csk_reset_xmit_timer(sk, ICSK_TIME_RETRANS, 1, TCP_RTO_MAX);
	bh_unlock_sock(sk);
	local_bh_enable();
	sock_put(sk);
}

/* The path is known to work again, so cut short the stream's backoff. */
void rpcrdma_stream_hurry(const struct rdma_cm_id *id)
{
	rpcrdma_retransmit_now(id, U32_MAX);
}

/* The same, if the peer's data has shown that within the last @ticks jiffies. */
void rpcrdma_stream_hurry_if_heard(const struct rdma_cm_id *id, u32 ticks)
{
	rpcrdma_retransmit_now(id, ticks);
}
