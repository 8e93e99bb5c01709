// SPDX-License-Identifier: GPL-2.0-only
/* IBA time arithmetic, round-trip estimation and back-off.  Pure. */
#include "timing.h"

#define IBA_TIME_MAX 31

static u32 cm_timing_lesser(u32 a, u32 b)
{
	return a < b ? a : b;
}

static u32 cm_timing_greater(u32 a, u32 b)
{
	return a > b ? a : b;
}

/* IBA times are 4.096 us times a power of two; like stock, call 2^8 of them 1 ms. */
u32 cm_iba_to_ms(u32 exponent)
{
	return 1U << (cm_timing_greater(cm_timing_lesser(exponent, IBA_TIME_MAX), 8) - 8);
}

/* The IBA time nearest to two packet lives plus the adapter's delay. */
u8 cm_ack_timeout(u8 ack_delay, u8 packet_life)
{
	u32 longer = cm_timing_greater(packet_life + 1, ack_delay);
	u32 shorter = cm_timing_lesser(packet_life + 1, ack_delay);

	return cm_timing_lesser(longer + (longer - shorter <= 1), IBA_TIME_MAX);
}

/* As RFC 6298.  Only a message that was sent once gives a sample. */
void cm_rtt_sample(struct cm_rtt *rtt, u64 us)
{
	const u32 most = CM_RTO_MAX_MS * 1000;
	u32 sample = us < most ? cm_timing_greater(us, 1) : most;
	u32 error;

	rtt->held_ms = 0;
	if (!rtt->smoothed_us) {
		rtt->smoothed_us = sample;
		rtt->deviation_us = sample / 2;
		return;
	}
	error = cm_timing_greater(sample, rtt->smoothed_us) -
		cm_timing_lesser(sample, rtt->smoothed_us);
	rtt->deviation_us = (3 * rtt->deviation_us + error) / 4;
	rtt->smoothed_us = (7 * rtt->smoothed_us + sample) / 8;
}

/* Without this a peer that is slower than the estimate would never be sampled. */
void cm_rtt_hold(struct cm_rtt *rtt, u32 ms)
{
	rtt->held_ms = cm_timing_greater(rtt->held_ms, ms);
}

u32 cm_rtt_timeout_ms(const struct cm_rtt *rtt)
{
	u32 ms = CM_RTO_FIRST_MS;

	/* The least wait is a margin too: a steady round trip has no deviation. */
	if (rtt->smoothed_us)
		ms = (rtt->smoothed_us + cm_timing_greater(4 * rtt->deviation_us,
							   CM_RTO_MIN_MS * 1000)) / 1000;
	return cm_timing_lesser(cm_timing_greater(ms, rtt->held_ms), CM_RTO_MAX_MS);
}

/* Adds up to a quarter. */
u32 cm_jitter_ms(u32 ms, u8 random)
{
	return ms + ((u64)ms * random >> 10);
}

/* Stock sets a timer for each try, and the kernel's timers run up to an eighth late. */
u64 cm_deadline_ms(u32 try_ms, u32 tries)
{
	u64 ms = (u64)try_ms * tries;

	return ms + ms / 8;
}
