/* SPDX-License-Identifier: GPL-2.0-only */
/* What a device does that no capability shows.  cmlib/quirk.c says which do, and why. */
#ifndef _RDMA_CM_QUIRK_H
#define _RDMA_CM_QUIRK_H

#include <linux/bits.h>
#include <linux/types.h>

struct ib_device;

/**
 * enum rdma_quirk - a device with none gets what is safe on any
 * @RDMA_QUIRK_FRAGILE_QP1: a send that cannot leave, or a link that goes down,
 *	puts QP1 in error
 * @RDMA_QUIRK_ARP_STOPS_QP1: QP1 stops while 64 packets wait for ARP
 * @RDMA_QUIRK_RETRIES_FOR_EVER: the highest retry count never runs out
 * @RDMA_QUIRK_HOST_TCP: a connection is a socket of the host's own TCP
 * @RDMA_QUIRK_BLOCKING_CONNECT: iw_connect() waits for TCP, a signal ends that,
 *	and so a connect may be aborted at any time
 * @RDMA_QUIRK_LOSES_LISTENER: a connection that closes early takes the listener with it
 * @RDMA_QUIRK_MISSES_FIRST_DATA: data that comes during iw_accept() is left unread
 * @RDMA_QUIRK_IGNORES_REFUSAL: a request that iw_cm turns down is never answered
 * @RDMA_QUIRK_SPINS_FOR_HANDLES: an address handle is a firmware command, which
 *	spins unless it may sleep
 * @RDMA_QUIRK_REJ_ENDS_ID: after a REJ, an id's later messages get lost
 * @RDMA_QUIRK_SEND_QUEUE_IN_BYTES: see rdma_max_send_wr()
 * @RDMA_QUIRK_PARTIAL_FENCE: some work requests ignore IB_SEND_FENCE
 * @RDMA_QUIRK_INIT_NET_ONLY: it has routes only in the initial network namespace
 * @RDMA_QUIRK_QP_WAITS_FOR_ARP: destroying a QP waits for its packets that wait for ARP
 */
enum rdma_quirk {
	RDMA_QUIRK_FRAGILE_QP1		= BIT(0),
	RDMA_QUIRK_ARP_STOPS_QP1	= BIT(1),
	RDMA_QUIRK_RETRIES_FOR_EVER	= BIT(2),
	RDMA_QUIRK_HOST_TCP		= BIT(3),
	RDMA_QUIRK_BLOCKING_CONNECT	= BIT(4),
	RDMA_QUIRK_LOSES_LISTENER	= BIT(5),
	RDMA_QUIRK_MISSES_FIRST_DATA	= BIT(6),
	RDMA_QUIRK_IGNORES_REFUSAL	= BIT(7),
	RDMA_QUIRK_SPINS_FOR_HANDLES	= BIT(8),
	RDMA_QUIRK_REJ_ENDS_ID		= BIT(9),
	RDMA_QUIRK_SEND_QUEUE_IN_BYTES	= BIT(10),
	RDMA_QUIRK_PARTIAL_FENCE	= BIT(11),
	RDMA_QUIRK_INIT_NET_ONLY	= BIT(12),
	RDMA_QUIRK_QP_WAITS_FOR_ARP	= BIT(13),
};

u32 rdma_quirks(const struct ib_device *ib);
u32 rdma_max_send_wr(const struct ib_device *ib, u32 sges);
u32 rdma_max_region_pages(const struct ib_device *ib);

static inline bool rdma_has_quirk(const struct ib_device *ib, enum rdma_quirk quirk)
{
	return rdma_quirks(ib) & quirk;
}

#endif /* _RDMA_CM_QUIRK_H */
