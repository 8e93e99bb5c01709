// SPDX-License-Identifier: GPL-2.0-only
/* Alternate paths: a LAP from the peer, and the QP's move to the other path. */
#include "path.h"

static bool cm_lap_is_for(struct cm_id *id, const struct cm_msg *lap)
{
	lockdep_assert_held(&id->lock);

	return id->state == CM_ESTABLISHED && id->pub.remote_id == cpu_to_be32(lap->local_id);
}

static enum rdma_reason cm_lap_take(struct cm_id *id, struct cm_rx *rx, struct cm_av **av)
{
	struct cm_qp qp;

	scoped_guard(spinlock_irqsave, &id->lock) {
		if (!cm_lap_is_for(id, &rx->msg))
			return RDMA_REASON_IB_UNKNOWN_ID;
		qp = id->qp;
	}
	if (id->dev != rx->port->dev || rdma_protocol_roce(id->dev->ib, rx->port->num))
		return RDMA_REASON_IB_UNEXPECTED;
	cm_path_from_lap(rx, &qp);
	if (cm_av_alloc(av, id->dev, &rx->alt_path))
		return RDMA_REASON_IB_BAD_PATH;

	guard(spinlock_irqsave)(&id->lock);
	if (!cm_lap_is_for(id, &rx->msg))
		return RDMA_REASON_IB_UNKNOWN_ID;
	cm_step_lap(id, CM_LAP_IN_LAP, &(struct cm_step){ .rx = rx });
	if (rx->letter.event) {
		swap(id->alt_av, *av);
		id->tid = rx->msg.tid;
	}
	return RDMA_REASON_NONE;
}

void cm_rx_lap(struct cm_id *id, struct cm_rx *rx)
{
	struct cm_av *av = NULL;
	enum rdma_reason dropped = cm_lap_take(id, rx, &av);

	cm_av_free(&av);
	if (dropped)
		rdma_flight_count(&init_net, dropped);
	cm_rx_send_answer(rx);
	cm_events_start(id);
}

/* CM messages follow the QP to its alternate path. */
int cm_lap_migrate(struct cm_id *id)
{
	struct cm_peer *peer;
	int err;

	guard(spinlock_irqsave)(&id->lock);
	err = cm_step_lap(id, CM_LAP_IN_MIGRATED, &(struct cm_step){});
	if (err || !id->alt_av)
		return err;
	rdma_replace_ah_attr(&id->av.ah, &id->alt_av->ah);
	id->av = *id->alt_av;

	/* Keepalive is to judge the new path, and not by the old one's silence. */
	peer = cm_peer_get(&id->av, id->peer->key.service_id, id->owner.uid, GFP_ATOMIC);
	if (peer) {
		swap(id->peer, peer);
		cm_peer_put(peer);
	}
	cm_peer_heard(id->peer);
	return 0;
}
