/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A peer is one service at the end of one path, as one user sees it.  Its
 * connections share its timing, its pacing and its keepalive, so neither a flood
 * nor a dead path touches any others.
 */
#ifndef _CM_PEER_H
#define _CM_PEER_H

#include "port.h"
#include "timing.h"

/*
 * Requests that may be unanswered, per peer and lane.  Less than the usual
 * backlog of 128; and two lanes, with the answers to the peer's own two, fit in
 * its receive ring of 512.
 */
#define CM_WINDOW	96

/*
 * A lane that starts fewer requests than this in a tick is waiting for slow
 * consumers or a dead host, not for a busy ring, and gets a new window.
 */
#define CM_STALL_STARTS	8
#define CM_STALL_MS	50

/*
 * Early repeats are earned, by answers and slowly by time, so that a storm at a
 * peer that is dead or has no room costs little more than stock's tries.
 */
#define CM_MAX_REPEATS		256
#define CM_REPEATS_PER_ANSWER	2
#define CM_REPEAT_EARNED_MS	20

/* Peers that are remembered with no connection to them, per device. */
#define CM_IDLE_PEERS	1024

struct cm_id;

/* Closes do not hold up connects. */
enum cm_lane {
	CM_LANE_OPEN,
	CM_LANE_CLOSE,
	CM_NR_LANES
};

struct cm_pacer {
	struct list_head queue;		/* of cm_wait.turn */
	u32 credits;
	u32 starts;			/* since the last tick */
};

/* Hashed and compared as bytes. */
struct cm_peer_key {
	union ib_gid sgid;
	union ib_gid dgid;
	u64 service_id;
	kuid_t user;
	u32 port;
	u32 dlid;
	u16 pkey_index;
	u8 sgid_index;
	u8 path_bits;
	u8 sl;
	u8 traffic_class;
};

struct cm_peer {
	struct kref ref;		/* the cache's, and one for each id */
	struct hlist_node hash_node;
	struct list_head lru_node;
	struct cm_peer_key key;

	spinlock_t lock;		/* guards the rest; inside an id's lock */
	struct cm_rtt rtt;
	struct cm_pacer lanes[CM_NR_LANES];
	struct delayed_work tick;	/* set, with a reference, while a request is queued */

	u32 repeats;			/* early ones that it may be sent */
	unsigned long earned_at;

	/* Messages are numbered as they first leave, to tell a queue from a loss. */
	u32 last_serial;
	u32 answered_serial;
	u64 answered_ns;
	u64 late_rep_ns;		/* when one last came so; 0 if never */

	unsigned long heard_at;
	u64 returned_ns;		/* when it was last heard after a long silence */
	unsigned long probed_at;
	u32 probes;			/* since heard_at */
	u32 epoch;			/* counts the signs that it may have restarted */
	bool answers_probes;		/* some CMs drop them; set without the lock */
};

struct cm_peer *cm_peer_get(struct cm_av *av, u64 service_id, kuid_t user, gfp_t gfp);
void cm_peer_put(struct cm_peer *peer);
void cm_peers_forget(struct cm_device *dev);
bool cm_peer_is_quiet(const struct cm_peer *peer);
void cm_peer_heard(struct cm_peer *peer);
bool cm_peer_loses_replies(struct cm_peer *peer);
void cm_peer_earn_repeats(struct cm_peer *peer, unsigned long count);
bool cm_peer_spend_repeat(struct cm_peer *peer);

bool cm_pacer_admit(struct cm_id *id, enum cm_lane lane);
bool cm_pacer_leave(struct cm_id *id);
void cm_pacer_run(struct cm_peer *peer);

#endif /* _CM_PEER_H */
