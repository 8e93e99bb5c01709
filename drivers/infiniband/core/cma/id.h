/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * An rdma_cm id.
 *
 * Locks, outermost first:
 *
 *   a listener's handler_mutex
 *   id->handler_mutex
 *   id->qp_mutex
 *   cma_devices_mutex, or a namespace's ports_mutex
 *   id->lock
 *   a device's lock, the neighbour table's, the mailbox's, the lower CM's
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
	union {
		struct rdma_cm_id pub;
		struct cma_abi abi;
	};
	struct kref ref;		/* pins the memory and the namespace */

	/* Guards state, trail, sa_query, and changes of lower and of the device. */
	spinlock_t lock;
	enum cma_state state;
	void *lower;			/* an ib_cm_id or an iw_cm_id */
	bool unwanted;			/* see rdma_abandon_connect() */
	bool settled;			/* see cma_id_settle() */

	struct mutex handler_mutex;	/* held while the consumer is told of an event */
	struct mutex qp_mutex;		/* guards pub.qp and groups */
	struct rdma_mailbox mailbox;	/* for news that no lower CM brings */

	/* Fixed at creation. */
	bool quick;			/* see rdma_cm_ext.h */
	bool passive;
	struct cma_id *wildcard;	/* if this is a proxy: the listener it serves */
	u32 index;			/* in its namespace's ids; 0 for a proxy */
	u32 psn;
	unsigned long born;
	struct rdma_owner owner;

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
	bool srq;
	u32 qkey;
	struct rdma_ucm_ece ece;

	/* report.c and outage.c */
	enum rdma_reporting reporting;
	bool peer_thinking;		/* it has asked for more time to answer */
	u32 resolve_ms;			/* how long the neighbour took */
	u64 asked_ns;			/* when the connect was called */
	struct cma_watch *watch;

	/* device.c */
	struct cma_device *device;
	const struct cma_transport *transport;
	struct list_head device_link;

	/* port.c, under the namespace's ports_mutex */
	struct xarray *port_space;
	struct list_head port_sharers;
	u16 port;
	bool port_borrowed;		/* none was free, so it has other holders */

	/* listen.c; the lists are under cma_devices_mutex */
	int backlog;
	bool has_proxies;
	struct list_head listen_link;	/* among the wildcards, or their proxies */
	struct list_head proxies;

	/* resolve.c, service.c and route.c, which ask one question at a time */
	struct cma_letter answer;
	int answer_status;
	union cma_addr answer_src;
	struct cma_look_up look_up;
	struct ib_sa_query *sa_query;
	int sa_query_id;
	struct sa_path_rec paths[2];
	void *services;

	/* netdev.c */
	struct cma_neighbour *neighbour;
	struct list_head neighbour_link;
	struct cma_letter neighbour_moved;
	struct cma_letter failed_over;

	/* keepalive.c, under the lock */
	struct sock *stream;		/* on siw, once keepalive has been on */

	/* multicast.c */
	struct list_head groups;

	struct rdma_trail trail;
};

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

void cma_id_condemn(struct cma_id *id, int code);
void cma_id_dismantle(struct cma_id *id);

#endif /* _CMA_ID_H */
