/* SPDX-License-Identifier: GPL-2.0-only */
/* Devices, their ports, and posting MADs. */
#ifndef _CM_PORT_H
#define _CM_PORT_H

/*
 * A symbol's version depends on which structures are complete where it is
 * exported.  These five headers give stock's; one more may not.
 */
#include <linux/module.h>
#include <net/netns/generic.h>
#include <rdma/ib_cm.h>
#include <linux/tracepoint.h>
#include "../cmlib/core_abi.h"

#include <linux/hashtable.h>
#include <rdma/cm_quirk.h>
#include <rdma/cm_reason.h>

#include "wire.h"

#define CM_CLASS_VERSION 2

/* Bounds, per device, on what peers and destroyed ids can make us hold. */
#define CM_MAX_ORPHANS		65536
#define CM_MAX_HELD		8192	/* requests that wait for room in a backlog */
#define CM_MAX_RESOLVING	16384	/* messages that wait for ARP; half for one sender */
#define CM_MAX_SENDING		16384	/* MADs that the device has not taken */
#define CM_MAX_ANSWERING	8192	/* beyond this, answers are dropped */

enum cm_counter {
	CM_TX_MSGS,
	CM_TX_RETRIES,
	CM_RX_MSGS,
	CM_RX_DUPLICATES,
	CM_NR_COUNTERS
};

/* For handle.c. */
struct cm_handles {
	struct ib_pd *pd;		/* ib_mad's */
	spinlock_t lock;		/* inside the port's agent_lock */
	struct delayed_work sweep;
	DECLARE_HASHTABLE(all, 8);
};

/* For qp1.c. */
struct cm_qp1 {
	struct ib_qp *qp;		/* NULL unless it is fragile */
	struct ib_event_handler events;
	struct delayed_work work;
	atomic_t failed;
	atomic_t receives;		/* ours that have not completed */
	bool stopped;			/* changes under the port's agent_lock */
	bool taken;
};

struct cm_port {
	struct cm_device *dev;		/* NULL if the port has no CM */
	u32 num;
	u32 hi_tid;
	rwlock_t agent_lock;		/* keeps the agent while a MAD is posted */
	struct ib_mad_agent *agent;
	atomic_t posted;		/* MADs so far; they complete in order */
	atomic_t completed;
	struct cm_handles handles;
	struct cm_qp1 qp1;
	atomic_long_t counters[CM_NR_COUNTERS][CM_NR_KINDS];
};

/* Outlives the ib_device if an id does; it is then dead and has no agents. */
struct cm_device {
	struct kref ref;
	struct ib_device *ib;
	struct list_head node;
	__be64 guid;
	u8 ack_delay;
	u32 quirks;
	unsigned long next_arp;		/* see cm_av_would_stall_qp1() */
	u32 hash_seed;
	atomic_t sending;
	atomic_t held;

	spinlock_t lock;		/* guards the next eight */
	bool dead;
	u32 nr_orphans;
	u32 nr_peers;
	u32 nr_resolving;
	struct list_head orphans;
	struct list_head peer_lru;
	DECLARE_HASHTABLE(peers, 10);
	DECLARE_HASHTABLE(senders, 8);

	u32 nr_ports;
	struct cm_port ports[] __counted_by(nr_ports);
};

/* A RoCE GID by value, to look up again. */
struct cm_source {
	union ib_gid gid;
	enum ib_gid_type type;
	struct net_device *ndev;	/* not held: only to compare */
	int ifindex;
};

/* Where a MAD goes. */
struct cm_av {
	struct cm_port *port;
	struct rdma_ah_attr ah;
	struct cm_source source;
	u16 pkey_index;
	u16 data_dlid;			/* the QP's, if that differs */
	u8 ack_timeout;
};

/* main.c */
extern struct workqueue_struct *cm_wq;
extern struct workqueue_struct *cm_timer_wq;
extern struct workqueue_struct *cm_resolve_wq;
extern u8 cm_fixed_timers;

/* port.c */
extern struct ib_client cm_client;
struct cm_device *cm_device_get(struct ib_device *ib);
void cm_device_put(struct cm_device *dev);
struct cm_port *cm_device_port(struct cm_device *dev, u32 num);
int cm_port_post(struct cm_av *av, u32 qpn, const struct cm_mad *mad, u32 local_id);
int cm_port_post_afresh(const struct cm_av *av, u32 qpn, const struct cm_mad *mad, u32 local_id);
bool cm_port_still_holds(struct cm_port *port, u32 posted);
const struct ib_gid_attr *cm_av_find_source(const struct cm_av *av);
void cm_port_finish(struct cm_port *port, struct ib_mad_send_buf *buf, enum ib_wc_status status);

/* handle.c */
void cm_handles_init(struct cm_handles *table, struct ib_pd *pd);
void cm_handles_exit(struct cm_handles *table);
int cm_handle_post(struct cm_av *av, struct ib_mad_send_buf *buf);
void cm_handle_release(struct cm_port *port, struct ib_mad_send_buf *buf);

/* qp1.c */
void cm_qp1_watch(struct cm_port *port, struct ib_qp *qp);
void cm_qp1_unwatch(struct cm_port *port);
void cm_qp1_check(struct cm_port *port, bool failed);

/* counters.c */
int cm_counters_add(struct cm_port *port);
void cm_counters_remove(struct cm_port *port);

static inline void cm_count(struct cm_port *port, enum cm_counter counter, enum cm_kind kind)
{
	atomic_long_inc(&port->counters[counter][kind]);
}

#endif /* _CM_PORT_H */
