/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * An rdma_cm id.
 *
 * Locks, outermost first:
 *
 *   the lower CM's mailbox, or ours
 *   id->handler_mutex: a listener's, then a request's, then any other
 *   id->qp_mutex
 *   cma_devices_mutex, or a namespace's ports_mutex
 *   id->lock
 *   a device's lock, the neighbour table's, the mailbox's spinlock, the lower CM's
 *
 * The consumer makes one set-up call on an id at a time, and none while it
 * destroys the id.
 */
#ifndef _CMA_ID_H
#define _CMA_ID_H

/*
 * A symbol's version depends on which structures are complete where it is
 * exported.  These headers give stock's versions, so every file starts here.
 */
#include <linux/module.h>
#include <linux/igmp.h>
#include <linux/tracepoint.h>
#include <net/ip6_route.h>
#include <net/netns/generic.h>
#include <net/tcp.h>
#include <rdma/iw_cm.h>
#include <rdma/rdma_cm.h>
#include "../cmlib/core_abi.h"

#include <rdma/cm_flight.h>
#include <rdma/cm_mailbox.h>
#include <rdma/rdma_cm_ext.h>

#include "addr.h"
#include "event.h"
#include "fsm.h"
#include "id_abi.h"

struct cma_device;
struct cma_transport;
struct cma_watch;

/* The value of an option that the consumer has not set. */
#define CMA_UNSET (-1)

/* A wait for a neighbour, made of several of ib_core's.  Times are in jiffies. */
struct cma_look_up {
	unsigned long began;
	unsigned long limit;
	bool routed;			/* the peer is behind a gateway */
	bool wanted;			/* it has begun, and has not been cancelled */
};

struct cma_id {
	/* Members of ours fill the two gaps between those that ib_core reads. */
	union {
		struct rdma_cm_id pub;
		struct cma_abi abi;
		struct {
			u8 before_first_gap[offsetof(struct cma_abi, gap0)];

			struct list_head device_link;
			struct list_head port_sharers;	/* under the namespace's ports_mutex */
			struct list_head neighbour_link;
			struct list_head groups;	/* multicast */

			/* Under cma_devices_mutex. */
			struct list_head listen_link;	/* among the wildcards, or their proxies */
			struct list_head proxies;
		};
		struct {
			u8 before_second_gap[offsetof(struct cma_abi, gap2)];

			/* Guards state, trail, sa_query, and changes of lower and of the device. */
			spinlock_t lock;
			struct kref ref;		/* pins the memory and the namespace */
			struct mutex handler_mutex;	/* held while the consumer has an event */
			struct mutex qp_mutex;		/* guards pub.qp and groups */
			void *lower;			/* an ib_cm_id or an iw_cm_id */
			struct cma_device *device;
			const struct cma_transport *transport;
			struct cma_id *wildcard;	/* of a proxy: the listener it serves */
			bool (*prepare)(struct rdma_cm_id *id);	/* see rdma_set_nowait() */
			unsigned long born;
			enum cma_state state;
			u32 index;			/* in its namespace's ids; 0 for a proxy */
			u32 psn;
			int backlog;
		};
	};
	struct rdma_mailbox mailbox;	/* for events that no lower CM brings */
	struct rdma_owner owner;
	bool user;			/* a program's; see rdma_cm_ext.h */
	bool passive;
	bool unwanted;			/* see rdma_abandon_connect() */
	bool settled;			/* see cma_id_settle() */
	bool has_proxies;
	u8 rank;			/* of handler_mutex: an enum rdma_rank */

	/* Options. */
	s16 tos;
	s16 ack_timeout;
	s16 min_rnr_timer;
	int connect_timeout_ms;
	int keepalive_ms;
	bool reuseaddr;
	bool afonly;
	bool afonly_chosen;
	u8 node_type;			/* the only kind of device to use, or 0 */

	/* What the peer is told of our QP, besides abi.qp_num. */
	u32 qkey;
	struct rdma_ucm_ece ece;
	bool srq;

	/* port.c, under the namespace's ports_mutex */
	bool port_borrowed;		/* none was free, so it has other holders */
	u16 port;
	struct xarray *port_space;

	/* report.c and outage.c */
	u8 reporting;			/* an enum rdma_reporting */
	bool peer_thinking;		/* it has asked for more time to answer */
	u32 resolve_ms;			/* how long the neighbour took */
	u64 asked_ns;			/* when the connect was called */
	struct cma_watch *watch;

	/* resolve.c, service.c and route.c, which ask one question at a time */
	struct cma_letter answer;
	int answer_status;
	int sa_query_id;
	struct ib_sa_query *sa_query;
	union cma_addr answer_src;
	struct cma_look_up look_up;
	struct sa_path_rec path;
	struct sa_path_rec *both_paths;	/* of a request that has an alternate */
	void *services;

	/* netdev.c */
	struct cma_neighbour *neighbour;
	struct cma_letter neighbour_moved;
	struct cma_letter failed_over;

	/* keepalive.c, under the lock */
	struct sock *stream;		/* on siw, once keepalive has been on */

	struct rdma_trail trail;
};

static_assert(offsetofend(struct cma_id, proxies) <= offsetof(struct cma_abi, state));
static_assert(offsetofend(struct cma_id, backlog) <= offsetof(struct cma_abi, qp_num));

static inline struct cma_id *to_cma_id(struct rdma_cm_id *pub)
{
	return container_of(pub, struct cma_id, pub);
}

static inline union cma_addr *cma_src(struct cma_id *id)
{
	return (union cma_addr *)&id->pub.route.addr.src_addr;
}

static inline union cma_addr *cma_dst(struct cma_id *id)
{
	return (union cma_addr *)&id->pub.route.addr.dst_addr;
}

static inline struct rdma_dev_addr *cma_link(struct cma_id *id)
{
	return &id->pub.route.addr.dev_addr;
}

static inline struct net *cma_id_net(struct cma_id *id)
{
	return cma_link(id)->net;
}

static inline enum cma_state cma_id_state(struct cma_id *id)
{
	return READ_ONCE(id->state);
}

static inline void cma_id_get(struct cma_id *id)
{
	kref_get(&id->ref);
}

void cma_id_put(struct cma_id *id);

static inline bool cma_id_may_use(struct cma_id *id, const struct ib_device *ib)
{
	return rdma_dev_access_netns(ib, cma_id_net(id)) &&
	       (!id->node_type || id->node_type == ib->node_type);
}

/*
 * The listen, connect or request has succeeded: the lower id is set up, and stays
 * until destruction.  Before this, other threads may use it only under id->lock.
 */
static inline void cma_id_settle(struct cma_id *id)
{
	/* Pairs with cma_id_is_settled(). */
	smp_store_release(&id->settled, true);
}

static inline bool cma_id_is_settled(struct cma_id *id)
{
	/* Pairs with cma_id_settle(). */
	return smp_load_acquire(&id->settled);
}

int cma_id_cache_init(void);
void cma_id_cache_exit(void);
struct cma_id *cma_id_create_child(struct cma_id *listener, enum ib_qp_type qp_type);
struct cma_id *cma_id_create_proxy(struct cma_id *wildcard);
void cma_id_track(struct cma_id *id);

bool cma_id_step(struct cma_id *id, enum cma_input input);
int cma_id_begin(struct cma_id *id, enum cma_input call);

void cma_id_set_lower(struct cma_id *id, void *lower);
void *cma_id_take_lower(struct cma_id *id);
void cma_id_drop_lower(struct cma_id *id);
void cma_id_interrupt(struct cma_id *id);

/* keepalive.c */
void cma_keepalive_apply(struct cma_id *id);
void cma_keepalive_update(struct cma_id *id);
int cma_keepalive_stream_error(struct cma_id *id);

/* options.c */
u32 cma_connect_timeout(struct cma_id *id);

void cma_id_start_destroy(struct cma_id *id, int code);
void cma_id_finish_destroy(struct cma_id *id);

#endif /* _CMA_ID_H */
