// SPDX-License-Identifier: GPL-2.0-only
/* Noticing that an idle connection's peer has gone: by ib_cm's probes, or on siw by TCP's. */
#include "net.h"
#include "transport.h"

#include <rdma/cm_verbs.h>

/* As ib_cm, which gives up after three silent intervals. */
#define CMA_SILENT_INTERVALS 3

static u32 cma_keepalive_ms(struct cma_id *id)
{
	int own = READ_ONCE(id->keepalive_ms);

	return own == CMA_UNSET ? READ_ONCE(cma_net(id)->keepalive_ms) : own;
}

/* Tell the lower CM. */
void cma_keepalive_apply(struct cma_id *id)
{
	lockdep_assert_held(&id->lock);

	if (id->lower && id->state != CMA_LISTENING && id->transport->set_keepalive)
		id->transport->set_keepalive(id, cma_keepalive_ms(id));
}

/* TCP counts in seconds.  Its probes stop while data is unacknowledged, hence the time limit. */
static void cma_keepalive_set_stream(struct sock *sk, u32 ms)
{
	int seconds = min_t(u32, DIV_ROUND_UP_ULL(ms, MSEC_PER_SEC), MAX_TCP_KEEPIDLE);

	tcp_sock_set_user_timeout(sk, seconds * CMA_SILENT_INTERVALS * MSEC_PER_SEC);
	if (!seconds) {
		lock_sock(sk);
		sock_reset_flag(sk, SOCK_KEEPOPEN);
		release_sock(sk);
		return;
	}
	tcp_sock_set_keepidle(sk, seconds);
	tcp_sock_set_keepintvl(sk, seconds);
	sock_set_keepalive(sk);
}

/* The interval may have changed, or the connection has just come up.  Sleeps. */
void cma_keepalive_update(struct cma_id *id)
{
	u32 ms = cma_keepalive_ms(id);
	struct sock *sk;

	scoped_guard(spinlock, &id->lock) {
		cma_keepalive_apply(id);
		if (id->state != CMA_ESTABLISHED)
			return;
		if (ms && !id->stream)
			id->stream = rdma_stream_get(&id->pub);
		sk = id->stream;
	}
	if (sk)
		cma_keepalive_set_stream(sk, ms);
}

/* siw tells of a stream that has timed out or been reset as of any close. */
int cma_keepalive_stream_error(struct cma_id *id)
{
	guard(spinlock)(&id->lock);
	return id->stream && id->state == CMA_ESTABLISHED ? -READ_ONCE(id->stream->sk_err) : 0;
}

/**
 * rdma_set_keepalive - set how soon an idle connection notices that its peer has gone
 * @id: in any state; the children of a listener do as it does
 * @ms: as net.rdma_cm.keepalive_ms, or -1 to follow that
 *
 * Context: Process; may be the handler.
 * Return: 0, or -EINVAL for any other negative time.
 */
int rdma_set_keepalive(struct rdma_cm_id *id, int ms)
{
	if (ms < CMA_UNSET)
		return -EINVAL;
	WRITE_ONCE(to_cma_id(id)->keepalive_ms, ms);
	cma_keepalive_update(to_cma_id(id));
	return 0;
}
EXPORT_SYMBOL_GPL(rdma_set_keepalive);
