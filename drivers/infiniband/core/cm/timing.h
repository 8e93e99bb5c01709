/* SPDX-License-Identifier: GPL-2.0-only */
/* How long the IB CM waits.  Pure: builds in user space too. */
#ifndef _CM_TIMING_H
#define _CM_TIMING_H

#include <linux/types.h>

/* The wait before the first repeat: for a peer not yet measured, and its bounds. */
#define CM_RTO_FIRST_MS		40
#define CM_RTO_MIN_MS		10
#define CM_RTO_MAX_MS		1000

/* The least wait after an MRA, and the most after a reject that is not final. */
#define CM_PATIENT_MS		250

/* The longest that the pacer holds a message back. */
#define CM_MAX_PACED_MS		2000

/* How long a final answer is kept for the peer's queries. */
#define CM_REMEMBER_MS		5000

/* How long a consumer has to answer a DREQ before repeats are answered for it. */
#define CM_DREP_GRACE_MS	500

/* The longest that a destroyed id waits in any one state. */
#define CM_ORPHAN_MAX_MS	80000

/* A stale reject is final if it comes this long after the first. */
#define CM_STALE_MS		1500

/* A DREQ has arrived if this many probes, each sent just behind a copy, are answered. */
#define CM_DREQ_PROBES		4

/*
 * Stock repeats a REP only at the interval that the REQ names.  For a while after one
 * has come late, we name this IBA time, 1 s.  Not always, since that peer's patience
 * with the connection is 16 of them.
 */
#define CM_BRISK_TIMEOUT	18
#define CM_BRISK_FOR_MS		60000
#define CM_LATE_REP_MS		750

/* A peer's round trip, from message to answer, which includes its consumer. */
struct cm_rtt {
	u32 smoothed_us;	/* 0 until the first sample */
	u32 deviation_us;
	u32 held_ms;		/* a floor that lasts until the next sample */
};

u32 cm_iba_to_ms(u32 exponent);
u8 cm_ack_timeout(u8 ack_delay, u8 packet_life);

void cm_rtt_sample(struct cm_rtt *rtt, u64 us);
void cm_rtt_hold(struct cm_rtt *rtt, u32 ms);
u32 cm_rtt_timeout_ms(const struct cm_rtt *rtt);

u32 cm_jitter_ms(u32 ms, u8 random);
u64 cm_deadline_ms(u32 try_ms, u32 tries);

#endif /* _CM_TIMING_H */
