// SPDX-License-Identifier: GPL-2.0-only
/*
 * Writes a connection as netlink attributes, for a report or for the live list.
 * The put functions return non-zero if the buffer is full.
 */
#include <net/netlink.h>
#include <rdma/ib.h>
#include <rdma/ib_verbs.h>
#include <uapi/rdma/rdma_flight.h>

#include "flight.h"

#define TEXT_MAX 64

/* Upper bounds, which flight_encoded_size() adds up. */
#define CONNECTION_SIZE (4 * nla_total_size(TEXT_MAX) + 18 * nla_total_size(16) + \
			 nla_total_size(FLIGHT_DETAIL_MAX))
#define STEP_SIZE (4 * nla_total_size(FLIGHT_NAME_MAX) + \
		   nla_total_size(TEXT_MAX) + 4 * nla_total_size(4))

struct flight_endpoint flight_endpoint(const struct sockaddr *address)
{
	const struct sockaddr_in6 *v6 = (const void *)address;
	const struct sockaddr_in *v4 = (const void *)address;
	const struct sockaddr_ib *ib = (const void *)address;
	struct flight_endpoint end = {};

	switch (address ? address->sa_family : AF_UNSPEC) {
	case AF_INET:
		end.address.s6_addr32[0] = v4->sin_addr.s_addr;
		end.length = sizeof(v4->sin_addr);
		end.port = ntohs(v4->sin_port);
		break;
	case AF_INET6:
		end.address = v6->sin6_addr;
		end.length = sizeof(end.address);
		end.port = ntohs(v6->sin6_port);
		break;
	case AF_IB:
		memcpy(&end.address, &ib->sib_addr, sizeof(end.address));
		end.length = sizeof(end.address);
		end.port = be64_to_cpu(ib->sib_sid) & U16_MAX;
		break;
	}
	return end;
}

static u32 flight_trail_length(const struct rdma_trail *trail)
{
	return trail ? min_t(u32, trail->count, RDMA_TRAIL_STEPS) : 0;
}

size_t flight_encoded_size(const struct rdma_flight *flight)
{
	u32 steps = flight_trail_length(flight->trail) + flight_trail_length(flight->lower_trail);

	return CONNECTION_SIZE + steps * STEP_SIZE;
}

/* Cuts @text to @max bytes with its NUL, and leaves out an empty one. */
int flight_put_text(struct sk_buff *skb, int type, const char *text, size_t max)
{
	size_t length = text ? strnlen(text, max - 1) : 0;
	struct nlattr *attribute;

	if (!length)
		return 0;
	attribute = nla_reserve(skb, type, length + 1);
	if (!attribute)
		return -EMSGSIZE;
	memcpy_and_pad(nla_data(attribute), length + 1, text, length, 0);
	return 0;
}

static int flight_put_endpoint(struct sk_buff *skb, int address_type, int port_type,
			       const struct sockaddr *address)
{
	struct flight_endpoint end = flight_endpoint(address);

	return end.length &&
	       (nla_put(skb, address_type, end.length, &end.address) ||
		nla_put_u32(skb, port_type, end.port));
}

static int flight_put_progress(struct sk_buff *skb, const struct rdma_progress *progress)
{
	return flight_put_text(skb, RDMA_FLIGHT_A_STATE, progress->state, TEXT_MAX) ||
	       (progress->established &&
		nla_put_flag(skb, RDMA_FLIGHT_A_ESTABLISHED)) ||
	       nla_put_u32(skb, RDMA_FLIGHT_A_TRIES, progress->tries) ||
	       nla_put_u32(skb, RDMA_FLIGHT_A_WAITED_MS, progress->waited_ms) ||
	       nla_put_u32(skb, RDMA_FLIGHT_A_LEFT_MS, progress->left_ms) ||
	       nla_put_u32(skb, RDMA_FLIGHT_A_UNSENT, progress->unsent);
}

static enum rdma_flight_role flight_role_of(const struct rdma_flight *flight)
{
	if (flight->listening)
		return RDMA_FLIGHT_ROLE_LISTENER;
	return flight->passive ? RDMA_FLIGHT_ROLE_PASSIVE : RDMA_FLIGHT_ROLE_ACTIVE;
}

/* All but the history, and the owner, whose numbers depend on the reader. */
int flight_put_connection(struct sk_buff *skb, const struct rdma_flight *flight)
{
	const struct net *net = flight->net ?: &init_net;

	return flight_put_text(skb, RDMA_FLIGHT_A_LAYER, flight->layer->name, TEXT_MAX) ||
	       nla_put_u32(skb, RDMA_FLIGHT_A_NETNS, net->ns.inum) ||
	       flight_put_endpoint(skb, RDMA_FLIGHT_A_LOCAL_ADDRESS,
				   RDMA_FLIGHT_A_LOCAL_PORT, flight->local) ||
	       flight_put_endpoint(skb, RDMA_FLIGHT_A_PEER_ADDRESS,
				   RDMA_FLIGHT_A_PEER_PORT, flight->peer) ||
	       flight_put_text(skb, RDMA_FLIGHT_A_DEVICE, flight->device, TEXT_MAX) ||
	       nla_put_u32(skb, RDMA_FLIGHT_A_DEVICE_PORT, flight->port) ||
	       nla_put_u32(skb, RDMA_FLIGHT_A_ROLE, flight_role_of(flight)) ||
	       flight_put_text(skb, RDMA_FLIGHT_A_STAGE, flight->stage, TEXT_MAX) ||
	       nla_put_u32(skb, RDMA_FLIGHT_A_AGE_MS, flight->age_ms) ||
	       flight_put_progress(skb, &flight->progress);
}

/* All but the reason. */
int flight_put_finding(struct sk_buff *skb, const struct flight_finding *finding)
{
	BUILD_BUG_ON((int)RDMA_SIDE_PEER != RDMA_FLIGHT_SIDE_PEER);
	return nla_put_u32(skb, RDMA_FLIGHT_A_SIDE, finding->side) ||
	       flight_put_text(skb, RDMA_FLIGHT_A_DETAIL, finding->detail, FLIGHT_DETAIL_MAX);
}

/* A layer need not name its states and inputs: the number then stands in. */
static int flight_put_name(struct sk_buff *skb, int type, const char *const *names,
			   u8 nr_names, u8 value)
{
	char number[4];

	if (names && value < nr_names && names[value])
		return flight_put_text(skb, type, names[value], FLIGHT_NAME_MAX);
	snprintf(number, sizeof(number), "%u", value);
	return nla_put_string(skb, type, number);
}

static int flight_put_step(struct sk_buff *skb, const struct rdma_layer *layer,
			   const struct rdma_trail_step *step, u32 now)
{
	struct nlattr *nest = nla_nest_start(skb, RDMA_FLIGHT_A_STEP);

	if (!nest || flight_put_text(skb, RDMA_FLIGHT_A_STEP_LAYER, layer->name, FLIGHT_NAME_MAX) ||
	    nla_put_u32(skb, RDMA_FLIGHT_A_STEP_AGO_MS, jiffies_to_msecs(now - step->time)) ||
	    flight_put_name(skb, RDMA_FLIGHT_A_STEP_FROM, layer->states, layer->nr_states,
			    step->from) ||
	    flight_put_name(skb, RDMA_FLIGHT_A_STEP_INPUT, layer->inputs, layer->nr_inputs,
			    step->input) ||
	    flight_put_name(skb, RDMA_FLIGHT_A_STEP_TO, layer->states, layer->nr_states,
			    step->to) ||
	    (step->reason && flight_put_text(skb, RDMA_FLIGHT_A_STEP_REASON,
					     flight_reason(step->reason)->name, TEXT_MAX)) ||
	    nla_put_s32(skb, RDMA_FLIGHT_A_STEP_CODE, step->code) ||
	    nla_put_u32(skb, RDMA_FLIGHT_A_STEP_COUNT, step->repeats + 1))
		return -EMSGSIZE;
	nla_nest_end(skb, nest);
	return 0;
}

static int flight_put_trail(struct sk_buff *skb, const struct rdma_trail *trail,
			    const struct rdma_layer *default_layer, u32 now)
{
	u32 left;

	for (left = flight_trail_length(trail); left; left--) {
		u32 index = (trail->count - left) % RDMA_TRAIL_STEPS;

		if (flight_put_step(skb, trail->layer ?: default_layer,
				    &trail->steps[index], now))
			return -EMSGSIZE;
	}
	return 0;
}

int flight_put_history(struct sk_buff *skb, const struct rdma_flight *flight)
{
	static const struct rdma_layer unnamed = { .name = "lower" };
	u32 now = jiffies;

	return flight_put_trail(skb, flight->trail, flight->layer, now) ||
	       flight_put_trail(skb, flight->lower_trail, &unnamed, now);
}
