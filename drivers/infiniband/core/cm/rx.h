/* SPDX-License-Identifier: GPL-2.0-only */
/* A received message, from the MAD worker to the consumer's callback. */
#ifndef _CM_RX_H
#define _CM_RX_H

#include "id.h"

struct cm_rx {
	struct kref ref;
	struct cm_port *port;		/* later valid only under IB_CM_ID_HOLDS */
	struct ib_mad_recv_wc *mad;
	bool own_buffer;		/* qp1.c's, not ib_mad's */
	struct cm_msg msg;
	struct cm_letter letter;	/* to the id; a request's goes to the listener */

	/* The way back to the sender, once back.port is set. */
	struct cm_av back;
	struct list_head resolve_node;
	void (*resume)(struct cm_rx *rx);

	bool has_answer;
	struct cm_mad answer;

	/* For a request or a LAP. */
	struct sa_path_rec path;
	struct sa_path_rec alt_path;
	bool has_alt_path;
	u16 bth_pkey;
	struct cm_id *child;		/* its own, until the consumer takes it */

	/* For backlog.c. */
	bool was_held;
	unsigned long held_until;
	struct list_head held_node;
};

/* rx.c */
void cm_rx_mad(struct ib_mad_agent *agent, struct ib_mad_send_buf *unused,
	       struct ib_mad_recv_wc *mad);
void cm_rx_take(struct cm_port *port, struct ib_mad_recv_wc *mad, bool own_buffer);
void cm_rx_put(struct cm_rx *rx);
void cm_rx_set_answer(struct cm_rx *rx, const struct cm_msg *answer);
void cm_rx_send_answer(struct cm_rx *rx);
void cm_rx_step(struct cm_id *id, struct cm_rx *rx);
int cm_rx_claim_keys(struct cm_id *id, struct cm_rx *rx, u32 qpn);
void cm_rx_evict(struct cm_rx *rx, u32 qpn);

/* resolve.c */
bool cm_rx_route_back(struct cm_rx *rx, void (*resume)(struct cm_rx *rx));
bool cm_rx_keep_order(struct cm_rx *rx, void (*resume)(struct cm_rx *rx));
void cm_resolve_drain(struct cm_device *dev);

/* request.c */
bool cm_yields_to(struct cm_id *old, const struct cm_msg *msg);
void cm_rx_request(struct cm_rx *rx);

/* lap.c */
void cm_rx_lap(struct cm_id *id, struct cm_rx *rx);
int cm_lap_migrate(struct cm_id *id);

#endif /* _CM_RX_H */
