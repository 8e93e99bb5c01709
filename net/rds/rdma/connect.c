// SPDX-License-Identifier: GPL-2.0-only
/*
 * A link's dealings with the CM.  The handlers only pass events on, and return 0
 * except to refuse a request; whatever is slow runs in a worker of the link's
 * own, since the CM's threads serve every connection on the host.
 */
#include <rdma/ib_cm.h>

#include "rdma.h"

#define RESOLVE_TIMEOUT_MS	5000
#define RNR_RETRY_FOR_EVER	7
#define MAX_RETRIES		6U	/* rxe takes 7 to mean for ever */
#define MAX_READS		16

static bool rds_rdma_is_v6(const struct rds_key *key)
{
	return !ipv6_addr_v4mapped(&key->laddr);
}

static void rds_rdma_setup_failed(struct rds_rdma_link *rl, int err, const char *call)
{
	rds_link_fail(&rl->link, RDMA_REASON_RDS_SETUP_FAILED, err, "%s failed", call);
}

static void rds_rdma_addr_resolved(struct rds_rdma_link *rl)
{
	struct rdma_cm_id *id = rl->id;
	int err;

	WRITE_ONCE(rl->link.stage, "resolving the route");
	rdma_set_service_type(id, rl->link.key->tos);
	/* On InfiniBand the subnet manager knows better. */
	if (rdma_protocol_roce(id->device, id->port_num))
		rdma_set_ack_timeout(id, min(READ_ONCE(rds_rdma_settings.ack_timeout), 31U));
	err = rdma_resolve_route(id, RESOLVE_TIMEOUT_MS);
	if (err)
		rds_rdma_setup_failed(rl, err, "rdma_resolve_route()");
}

static void rds_rdma_connect_agree(struct rds_rdma_link *rl, const struct rds_hello *peer)
{
	guard(spinlock_bh)(&rl->tx.lock);
	rds_credits_agree(&rl->tx.credits, peer->credits);
	rl->tx.may_pack = peer->minors & RDS_HELLO_PACKS;
	WRITE_ONCE(rl->rx.may_widen, peer->minors & RDS_HELLO_WIDE && rds_rdma_can_widen(rl));
}

static void rds_rdma_connect_established(struct rds_rdma_link *rl,
					 const struct rdma_conn_param *param)
{
	struct rds_hello reply;

	if (!rl->link.passive) {
		rds_hello_decode(&reply, param->private_data, param->private_data_len,
				 rds_rdma_is_v6(rl->link.key));
		if (!rds_hello_agree(&reply)) {
			rds_link_fail(&rl->link, RDMA_REASON_RDS_BAD_VERSION, -EPROTO,
				      "it replied with version %#x", reply.version);
			return;
		}
		if (!rds_rdma_path_arrive(rl, &reply)) {
			rds_link_fail(&rl->link, RDMA_REASON_PATH_WRONG_PEER, 0, NULL);
			return;
		}
		rds_rdma_connect_agree(rl, &reply);
	} else {
		rds_rdma_path_arrive(rl, NULL);
		if (rl->dev->iwarp)
			return;		/* the active end must send first */
	}
	rds_rdma_tx_open(rl);
}

/* To the passive end, a frame proves that the link is up even if the CM has not said so. */
void rds_rdma_first_frame(struct rds_rdma_link *rl)
{
	if (!rl->link.passive || READ_ONCE(rl->tx.open))
		return;
	/* From the worker, since rxe cannot send the CM's messages from a softirq. */
	if (!rl->dev->iwarp) {
		WRITE_ONCE(rl->tell_cm, true);
		queue_work(rds_rdma_workqueue, &rl->work);
	}
	rds_rdma_tx_open(rl);
}

static int rds_rdma_link_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct rdma_verdict verdict = rdma_classify_event(event);
	struct rds_rdma_link *rl = id->context;

	/* The peer may close the loser of a crossing just as it comes up. */
	if (verdict.fault == RDMA_FAULT_CLOSED && !READ_ONCE(rl->heard))
		verdict.fault = RDMA_FAULT_WITHDRAWN;
	if (verdict.fault)
		rds_link_lose(&rl->link, verdict);
	else if (event->event == RDMA_CM_EVENT_ADDR_RESOLVED)
		rds_rdma_addr_resolved(rl);
	else if (event->event == RDMA_CM_EVENT_ROUTE_RESOLVED)
		queue_work(rl->link.retry ? rds_rdma_retry_workqueue : rds_rdma_workqueue,
			   &rl->connect_work);
	else if (event->event == RDMA_CM_EVENT_ESTABLISHED)
		rds_rdma_connect_established(rl, &event->param.conn);
	return 0;
}

void rds_rdma_connect(struct rds_link *link)
{
	struct rds_rdma_link *rl = to_rdma_link(link);
	const struct rds_key *key = link->key;
	union rds_sockaddr local, peer;
	struct rdma_mpath_ends ends;
	struct rdma_cm_id *id;
	int err;

	id = rdma_create_id(link->net, rds_rdma_link_event, rl, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(id)) {
		rds_rdma_setup_failed(rl, PTR_ERR(id), "rdma_create_id()");
		return;
	}
	rl->id = id;
	rdma_try(rdma_set_reporting, id, RDMA_REPORT_SHARED);

	/* Binding first finds the device, on which the port depends. */
	rds_rdma_path_pick(rl, &ends);
	rds_sockaddr_fill(&local, &ends.local, 0, key->scope);
	err = rdma_bind_addr(id, &local.sa);
	if (err || !id->device || !rds_rdma_attach(rl, id->device)) {
		rds_link_fail(link, RDMA_REASON_RDS_NO_DEVICE, err ?: -ENODEV, NULL);
		return;
	}

	rds_sockaddr_fill(&peer, &ends.peer, link->port, key->scope);
	err = rdma_resolve_addr(id, &local.sa, &peer.sa, RESOLVE_TIMEOUT_MS);
	if (err)
		rds_link_fail(link, RDMA_REASON_RDS_UNRESOLVED, err, NULL);
}

struct offer {
	struct rdma_conn_param param;
	u8 data[RDS_HELLO_BYTES_V6];
};

/* The acknowledgment is left at 0, which cannot mislead a peer that has restarted. */
static void rds_rdma_connect_prepare(struct rds_rdma_link *rl, struct offer *offer, u16 version,
				     bool credits)
{
	const struct ib_device_attr *attrs = &rl->dev->ib->attrs;
	const struct rds_key *key = rl->link.key;
	struct rds_hello hello = {
		.version = version,
		.minors = RDS_HELLO_MINORS | RDS_HELLO_PACKS |
			  rl->alternate * RDS_HELLO_ALTERNATE |
			  rds_rdma_can_widen(rl) * RDS_HELLO_WIDE,
		.tos = key->tos,
		.credits = credits ? rl->rx.size : 0,
	};

	memcpy(hello.saddr, &key->laddr, sizeof(hello.saddr));
	memcpy(hello.daddr, &key->faddr, sizeof(hello.daddr));
	offer->param = (struct rdma_conn_param){
		.private_data = offer->data,
		.private_data_len = rds_hello_encode(&hello, offer->data, rds_rdma_is_v6(key)),
		.responder_resources = min3(MAX_READS, attrs->max_qp_rd_atom,
					    rl->peer_depths.responder_resources),
		.initiator_depth = min3(MAX_READS, attrs->max_qp_init_rd_atom,
					rl->peer_depths.initiator_depth),
		.retry_count = min(rds_rdma_settings.retry_count, MAX_RETRIES),
		.rnr_retry_count = RNR_RETRY_FOR_EVER,
	};
	rdma_set_min_rnr_timer(rl->id, IB_RNR_TIMER_000_32);
	rl->tx.credits.granting = credits;
}

/* iWARP cannot ask a sender to wait, so there credits are not optional. */
static bool rds_rdma_wants_credits(const struct rds_rdma_link *rl)
{
	return rl->dev->iwarp || READ_ONCE(rds_rdma_settings.flow_control);
}

void rds_rdma_send_request(struct work_struct *work)
{
	struct rds_rdma_link *rl = container_of(work, struct rds_rdma_link, connect_work);
	struct rdma_verdict verdict;
	struct offer offer;
	int err;

	if (READ_ONCE(rl->link.failed) || !rds_rdma_link_setup(rl))
		return;
	if (!rl->dev->iwarp)
		rl->id->route.path_rec->sl = rl->link.key->tos & 0xf;
	rl->peer_depths.responder_resources = MAX_READS;
	rl->peer_depths.initiator_depth = MAX_READS;
	rds_rdma_connect_prepare(rl, &offer, RDS_VERSION_3_1, rds_rdma_wants_credits(rl));

	WRITE_ONCE(rl->link.stage, "waiting for the peer's reply");
	WRITE_ONCE(rl->link.asked, true);
	err = rdma_connect(rl->id, &offer.param);
	rl->committed = !err;

	/* Some iWARP drivers open their TCP connection inside the call. */
	verdict = rdma_classify_errno(err);
	if (verdict.side == RDMA_SIDE_PATH || verdict.side == RDMA_SIDE_PEER)
		rds_link_lose(&rl->link, verdict);
	else if (err)
		rds_rdma_setup_failed(rl, err, "rdma_connect()");
}

void rds_rdma_accept(struct rds_link *link)
{
	struct rds_rdma_link *rl = to_rdma_link(link);
	struct offer offer;
	int err;

	if (!rds_rdma_link_setup(rl))
		return;
	rds_rdma_connect_prepare(rl, &offer, rds_hello_agree(&rl->request),
				 rds_rdma_wants_credits(rl) && rl->request.credits);
	rds_rdma_connect_agree(rl, &rl->request);

	rdma_lock_handler(rl->id);
	err = rdma_accept(rl->id, &offer.param);
	rdma_unlock_handler(rl->id);
	/* A failed accept has rejected the request. */
	rl->committed = true;
	if (err)
		rds_link_fail(link, RDMA_REASON_RDS_CROSSED, err, "rdma_accept() failed");
}

static void rds_rdma_connect_reject(struct rdma_cm_id *id)
{
	const int code = RDS_REJECT_CODE;

	rdma_reject(id, &code, sizeof(code), IB_CM_REJ_CONSUMER_DEFINED);
}

/* Tells the peer, and destroys the id: after this there are no more events. */
void rds_rdma_hang_up(struct rds_rdma_link *rl)
{
	if (!rl->id)
		return;
	if (rl->committed) {
		if (rl->link.cause.side == RDMA_SIDE_PATH)
			rdma_try(rdma_note_failure, rl->id);
		rdma_disconnect(rl->id);
	} else if (rl->link.passive) {
		rdma_lock_handler(rl->id);
		rds_rdma_connect_reject(rl->id);
		rdma_unlock_handler(rl->id);
	}
	rdma_destroy_id(rl->id);
}

/* The addresses come from the CM, which has checked them, unless our table allows others. */
static enum rdma_reason rds_rdma_read_request(struct rdma_cm_id *id,
					      const struct rdma_conn_param *param,
					      struct rds_key *key, struct rds_hello *hello)
{
	struct rdma_addr *addr = &id->route.addr;

	*key = (struct rds_key){ .type = RDS_TRANS_IB };
	rds_sockaddr_ip((struct sockaddr *)&addr->src_addr, &key->laddr);
	rds_sockaddr_ip((struct sockaddr *)&addr->dst_addr, &key->faddr);
	if (rds_ip_is_scoped(&key->laddr) || rds_ip_is_scoped(&key->faddr))
		key->scope = addr->dev_addr.bound_dev_if;
	key->mirror = ipv6_addr_equal(&key->laddr, &key->faddr);

	rds_hello_decode(hello, param->private_data, param->private_data_len, rds_rdma_is_v6(key));
	key->tos = hello->tos;

	if (!param->private_data_len || ipv6_addr_any(&key->laddr) || ipv6_addr_any(&key->faddr) ||
	    (id->device->node_type == RDMA_NODE_RNIC && hello->credits < 2))
		return RDMA_REASON_RDS_BAD_REQUEST;
	if (hello->minors & RDS_HELLO_ALTERNATE && !rds_rdma_path_admit(hello, key))
		return RDMA_REASON_RDS_UNKNOWN_PATH;
	return rds_hello_agree(hello) ? RDMA_REASON_NONE : RDMA_REASON_RDS_BAD_VERSION;
}

static bool rds_rdma_offer_link(struct rds_conn *conn, struct rdma_cm_id *id,
				const struct rdma_conn_param *param, const struct rds_hello *hello)
{
	struct rds_rdma_link *rl = rds_rdma_link_alloc(conn, true);

	if (!rl)
		return false;
	rl->id = id;
	rl->request = *hello;
	rl->peer_depths.responder_resources = param->responder_resources;
	rl->peer_depths.initiator_depth = param->initiator_depth;
	id->context = rl;
	id->event_handler = rds_rdma_link_event;

	if (!rds_rdma_attach(rl, id->device)) {
		rds_report_refusal(rl->link.net, rl->link.key, rl->link.port,
				   RDMA_REASON_RDS_UNFIT_DEVICE, -ENODEV);
	} else {
		if (rds_link_offer(&rl->link))
			return true;
		rds_rdma_count(ib_connect_raced);
		rds_rdma_detach(rl);
	}
	rds_rdma_link_free(&rl->link);
	return false;
}

/* Returns non-zero to have the CM destroy @id. */
int rds_rdma_take_request(struct rdma_cm_id *id, const struct rdma_cm_event *event)
{
	const struct rdma_conn_param *param = &event->param.conn;
	struct rds_conn *conn = NULL;
	enum rdma_reason reason;
	struct rds_hello hello;
	bool taken = false;
	struct rds_key key;
	u16 port;

	reason = rds_rdma_read_request(id, param, &key, &hello);
	port = rds_rdma_port(&key.laddr, id->device->node_type == RDMA_NODE_RNIC);
	if (reason && !rdma_is_probe(param))
		rds_report_refusal(&init_net, &key, port, reason, -EPROTO);
	else if (!reason)
		conn = rds_conn_for_offer(&init_net, &rds_rdma_transport, &key, port);
	if (conn) {
		taken = rds_rdma_offer_link(conn, id, param, &hello);
		rds_conn_put(conn);
	}
	if (taken)
		return 0;
	rds_rdma_connect_reject(id);
	return -ECONNREFUSED;
}
