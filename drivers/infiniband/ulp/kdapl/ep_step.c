// SPDX-License-Identifier: GPL-2.0-only
/* The only writer of an endpoint's state: look up, commit, record, then act. */
#include "dto.h"

const struct rdma_layer kdapl_layer = {
	.name = "kdapl",
	.states = kdapl_state_names,
	.inputs = kdapl_input_names,
	.nr_states = KDAPL_NR_STATES,
	.nr_inputs = KDAPL_NR_INPUTS,
};

static int kdapl_ep_post_event(struct dat_ep *ep, struct kdapl_entry *entry,
			       enum dat_event_number number, size_t data_size,
			       enum kdapl_post_mode mode)
{
	entry->event = (struct dat_event){
		.number = number,
		.context = ep->param.context,
		.connection = { ep, data_size ? ep->peer_data : NULL, data_size },
	};
	return kdapl_evd_post(ep->param.connect_evd, &ep->obj, entry, mode);
}

static struct kdapl_step kdapl_ep_open(struct dat_ep *ep, enum dat_event_number number)
{
	struct kdapl_link *link = ep->link;

	ep->local = link->id->route.addr.src_addr;
	cancel_delayed_work(&link->deadline);
	if (!link->passive)
		rdma_flight_recover(&(struct rdma_flight){
			.layer = &kdapl_layer,
			.net = ep->obj.ia->net,
			.peer = (struct sockaddr *)&link->id->route.addr.dst_addr,
		});
	if (kdapl_ep_post_event(ep, &ep->established, number,
				link->passive ? 0 : ep->peer_data_size,
				KDAPL_POST_IF_ROOM) == -ENOSPC)
		return KDAPL_FAILURE(OVERFLOW, DAT_EVD_OVERFLOW, -ENOSPC);
	kdapl_dto_release_early(link);
	return KDAPL_NO_STEP;
}

static void kdapl_ep_report(struct dat_ep *ep, enum dat_ep_state stage,
			    const struct kdapl_step *step)
{
	struct kdapl_link *link = ep->link;
	struct sockaddr *local = (struct sockaddr *)&link->id->route.addr.src_addr;
	struct rdma_flight flight = {
		.layer = &kdapl_layer,
		.net = ep->obj.ia->net,
		.local = local->sa_family ? local : NULL,
		.peer = (struct sockaddr *)&ep->remote,
		.device = link->device->ib->name,
		.port = link->id->port_num,
		.stage = kdapl_state_names[stage],
		.passive = link->passive,
		.routed = true,
		.side = step->side,
		.age_ms = jiffies_to_msecs(jiffies - link->born),
		.trail = &ep->trail,
	};

	rdma_flight_report(&flight, ep->trail.cause, ep->trail.code, step->detail ? "%s" : NULL,
			   step->detail);
}

static void kdapl_ep_drop_link(struct dat_ep *ep, enum dat_ep_state from,
			       const struct kdapl_step *step)
{
	if (!ep->link)
		return;
	if (ep->trail.cause)
		kdapl_ep_report(ep, from, step);
	kdapl_link_drain(ep->link);
	kdapl_dto_release_early(ep->link);
	kdapl_link_put(ep->link);
	ep->link = NULL;
}

static struct kdapl_step kdapl_ep_act(struct dat_ep *ep, enum dat_ep_state from,
				      struct kdapl_cell cell, const struct kdapl_step *step)
{
	switch (cell.action) {
	case KDAPL_DO_OPEN:
		return kdapl_ep_open(ep, cell.event);
	case KDAPL_DO_NOTIFY:
		rdma_notify(ep->link->id, IB_EVENT_COMM_EST);
		break;
	case KDAPL_DO_FINISH:
		if (kdapl_link_finish(ep->link))
			return (struct kdapl_step){ KDAPL_IN_IDLE };
		break;
	case KDAPL_DO_HANG_UP:
		if (!rdma_disconnect(ep->link->id))
			break;
		fallthrough;
	case KDAPL_DO_ABORT:
		return (struct kdapl_step){ KDAPL_IN_ABRUPT };
	case KDAPL_DO_DROP:
		kdapl_ep_drop_link(ep, from, step);
		ep->trail.cause = RDMA_REASON_NONE;
		break;
	case KDAPL_DO_CLOSE:
		kdapl_ep_drop_link(ep, from, step);
		kdapl_dto_flush_waiting(ep);
		if (cell.event == DAT_CONNECTION_EVENT_PEER_REJECTED)
			kdapl_ep_post_event(ep, &ep->closed, cell.event, ep->peer_data_size,
					    KDAPL_POST_ALWAYS);
		else if (cell.event)
			kdapl_ep_post_event(ep, &ep->closed, cell.event, 0, KDAPL_POST_ALWAYS);
		break;
	default:
		break;
	}
	return KDAPL_NO_STEP;
}

/* The error that kdapl_ep_step() would give for @input. */
int kdapl_ep_allows(struct dat_ep *ep, enum kdapl_input input)
{
	lockdep_assert_held(&ep->lock);
	if (kdapl_fsm_lookup(ep->state, input).verdict != KDAPL_REFUSE)
		return 0;
	return ep->state == DAT_EP_STATE_FREED ? -EBADF : -EBADFD;
}

/* Apply @step and all that follows from it.  Sleeps, but for the peer only as a drain may. */
int kdapl_ep_step(struct dat_ep *ep, struct kdapl_step step)
{
	int err = kdapl_ep_allows(ep, step.input);
	enum dat_ep_state from;
	struct kdapl_cell cell;

	while (step.input != KDAPL_NR_INPUTS) {
		from = ep->state;
		cell = kdapl_fsm_lookup(from, step.input);
		if (cell.verdict != KDAPL_ACT)
			break;
		ep->state = cell.next;
		rdma_trail_add(&ep->trail, from, step.input, cell.next, step.reason, step.code);
		if (step.reason)
			rdma_trail_blame(&ep->trail, step.reason, step.code);
		step = kdapl_ep_act(ep, from, cell, &step);
	}
	return err;
}
