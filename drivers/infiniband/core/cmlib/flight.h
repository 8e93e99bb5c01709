/* SPDX-License-Identifier: GPL-2.0-only */
/* What the files of the flight recorder share. */
#ifndef _CMLIB_FLIGHT_H
#define _CMLIB_FLIGHT_H

#include <linux/atomic.h>
#include <linux/ratelimit_types.h>
#include <linux/workqueue.h>
#include <net/net_namespace.h>
#include <rdma/cm_flight.h>

#include "flight_store.h"
#include "reason.h"

struct sk_buff;

#define FLIGHT_DETAIL_MAX 256
#define FLIGHT_ADDRESS_MAX 56
#define FLIGHT_NR_BOUNDS 12

/* Connects that took up to each of flight_bounds_us, and then longer. */
struct flight_histogram {
	u64 counts[FLIGHT_NR_BOUNDS + 1];
	u64 sum_us;
};

/* What a report says, once this host has been looked at. */
struct flight_finding {
	enum rdma_reason reason;
	enum rdma_side side;
	char detail[FLIGHT_DETAIL_MAX];
};

/* An outage, for a reader.  Times are in nanoseconds since the epoch. */
struct flight_outage_view {
	struct rdma_flight flight;
	enum rdma_reason reason;
	u64 first_time;
	u64 last_time;
	u32 failures;
	bool open;
};

/**
 * struct flight_net - the recorder of one network namespace
 * @net: that namespace
 * @store: its reports
 * @samples: for each shelf, how many reports we describe in full
 * @notify: tells watchers that @store changed
 * @counters: by reason
 * @connects: how long they took
 */
struct flight_net {
	struct net *net;
	struct flight_store store;
	struct ratelimit_state samples[FLIGHT_NR_SHELVES];
	struct delayed_work notify;
	atomic64_t counters[RDMA_NR_REASONS];
	struct flight_histogram __percpu *connects;
};

/* flight.c */
extern const u32 flight_bounds_us[FLIGHT_NR_BOUNDS];

int flight_init(void);
void flight_exit(void);
struct flight_net *flight_net(const struct net *net);
struct rdma_owner flight_owner(const struct rdma_flight *flight);
void flight_recover(const struct rdma_flight *flight, enum rdma_reason reason, u64 time);
void flight_format_address(char text[FLIGHT_ADDRESS_MAX],
			   const struct sockaddr *address);

/* flight_encode.c */
struct flight_endpoint flight_endpoint(const struct sockaddr *address);
size_t flight_encoded_size(const struct rdma_flight *flight);
int flight_put_text(struct sk_buff *skb, int type, const char *text, size_t max);
int flight_put_connection(struct sk_buff *skb, const struct rdma_flight *flight);
int flight_put_finding(struct sk_buff *skb, const struct flight_finding *finding);
int flight_put_history(struct sk_buff *skb, const struct rdma_flight *flight);

/* survey.c */
void flight_survey(const struct rdma_flight *flight, struct flight_finding *finding);

/* outage.c */
int flight_outages_walk(const struct net *net, u64 *after_id,
			int (*visit)(const struct flight_outage_view *view, void *arg), void *arg);
void flight_outages_drop(const struct net *net);
void flight_outages_exit(void);

/* flight_netlink.c */
int flight_netlink_init(void);
void flight_netlink_exit(void);
bool flight_netlink_watched(struct net *net);
void flight_netlink_notify(struct net *net);

#endif /* _CMLIB_FLIGHT_H */
