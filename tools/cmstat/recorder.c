// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <linux/genetlink.h>
#include <stdlib.h>
#include <string.h>

#include "netlink.h"
#include "recorder.h"

struct collection {
	const struct filter *filter;
	struct entries list;
};

/* An empty answer from beside a stock rdma_cm would read as "all is well". */
static struct family find_family(void)
{
	enum origin manager = origin_of_loaded("rdma_cm");
	struct family family;

	if (manager != ORIGIN_NONE && manager != ORIGIN_HAWSER)
		die(STATUS_NOT_LOADED,
		    "the loaded rdma_cm is %s, which keeps no records; see 'cmstat status'",
		    manager == ORIGIN_STOCK ? "the stock module" : "not Hawser's");
	if (!family_find(&family, RDMA_FLIGHT_FAMILY_NAME))
		die(STATUS_NOT_LOADED, "Hawser's modules are not loaded; see 'cmstat status'");
	return family;
}

/* Steps come one layer after the other, and are merged by time. */
static int take_step(const struct nlattr *attribute, void *data)
{
	struct entry *entry = data;
	struct attributes set;
	struct step step;
	size_t place;

	if (mnl_attr_get_type(attribute) != RDMA_FLIGHT_A_STEP)
		return MNL_CB_OK;
	attributes_of_nest(&set, attribute);
	step = (struct step){
		.layer = attribute_string(&set, RDMA_FLIGHT_A_STEP_LAYER),
		.from = attribute_string(&set, RDMA_FLIGHT_A_STEP_FROM),
		.input = attribute_string(&set, RDMA_FLIGHT_A_STEP_INPUT),
		.to = attribute_string(&set, RDMA_FLIGHT_A_STEP_TO),
		.reason = attribute_string(&set, RDMA_FLIGHT_A_STEP_REASON),
		.ago_ms = attribute_number(&set, RDMA_FLIGHT_A_STEP_AGO_MS),
		.count = attribute_number(&set, RDMA_FLIGHT_A_STEP_COUNT),
		.code = attribute_number(&set, RDMA_FLIGHT_A_STEP_CODE),
	};
	entry->steps = grow_array(entry->steps, entry->nr_steps, sizeof(step));
	for (place = entry->nr_steps++;
	     place && entry->steps[place - 1].ago_ms < step.ago_ms; place--)
		entry->steps[place] = entry->steps[place - 1];
	entry->steps[place] = step;
	return MNL_CB_OK;
}

static union address address_at(const struct attributes *set, int address_type,
				int port_type)
{
	union address address = attribute_address(set, address_type);

	address_set_port(&address, attribute_number(set, port_type));
	return address;
}

static struct entry parse_entry(struct nlmsghdr *message)
{
	struct attributes set;

	attributes_of_message(&set, message, GENL_HDRLEN);
	return (struct entry){
		.message = message,
		.layer = attribute_string(&set, RDMA_FLIGHT_A_LAYER),
		.netns = attribute_number(&set, RDMA_FLIGHT_A_NETNS),
		.owner = attribute_string(&set, RDMA_FLIGHT_A_OWNER),
		.kernel = set.by_type[RDMA_FLIGHT_A_KERNEL],
		.pid = attribute_number(&set, RDMA_FLIGHT_A_PID),
		.uid = attribute_number(&set, RDMA_FLIGHT_A_UID),
		.local = address_at(&set, RDMA_FLIGHT_A_LOCAL_ADDRESS, RDMA_FLIGHT_A_LOCAL_PORT),
		.peer = address_at(&set, RDMA_FLIGHT_A_PEER_ADDRESS, RDMA_FLIGHT_A_PEER_PORT),
		.device = attribute_string(&set, RDMA_FLIGHT_A_DEVICE),
		.device_port = attribute_number(&set, RDMA_FLIGHT_A_DEVICE_PORT),
		.role = attribute_number(&set, RDMA_FLIGHT_A_ROLE),
		.stage = attribute_string(&set, RDMA_FLIGHT_A_STAGE),
		.state = attribute_string(&set, RDMA_FLIGHT_A_STATE),
		.established = set.by_type[RDMA_FLIGHT_A_ESTABLISHED],
		.age_ms = attribute_number(&set, RDMA_FLIGHT_A_AGE_MS),
		.tries = attribute_number(&set, RDMA_FLIGHT_A_TRIES),
		.waited_ms = attribute_number(&set, RDMA_FLIGHT_A_WAITED_MS),
		.left_ms = attribute_number(&set, RDMA_FLIGHT_A_LEFT_MS),
		.unsent = attribute_number(&set, RDMA_FLIGHT_A_UNSENT),
		.orderly = set.by_type[RDMA_FLIGHT_A_ORDERLY],
		.open = set.by_type[RDMA_FLIGHT_A_OPEN],
		.side = attribute_number(&set, RDMA_FLIGHT_A_SIDE),
		.recovered_time = attribute_number(&set, RDMA_FLIGHT_A_RECOVERED_TIME),
		.id = attribute_number(&set, RDMA_FLIGHT_A_ID),
		.refusal = set.by_type[RDMA_FLIGHT_A_REFUSAL],
		.first_time = attribute_number(&set, RDMA_FLIGHT_A_FIRST_TIME),
		.last_time = attribute_number(&set, RDMA_FLIGHT_A_LAST_TIME),
		.code = attribute_number(&set, RDMA_FLIGHT_A_CODE),
		.detail = attribute_string(&set, RDMA_FLIGHT_A_DETAIL),
		.reason = attribute_string(&set, RDMA_FLIGHT_A_REASON),
		.cause = attribute_string(&set, RDMA_FLIGHT_A_CAUSE),
		.advice = attribute_string(&set, RDMA_FLIGHT_A_ADVICE),
		.count = attribute_number(&set, RDMA_FLIGHT_A_COUNT),
	};
}

static int take_entry(const struct nlmsghdr *message, void *data)
{
	struct nlmsghdr *copy = grow_array(NULL, 0, message->nlmsg_len);
	struct collection *collection = data;
	struct entries *list = &collection->list;
	struct entry entry;

	entry = parse_entry(memcpy(copy, message, message->nlmsg_len));
	if (!filter_matches(collection->filter, &entry.local, &entry.peer, entry.device)) {
		free(copy);
		return MNL_CB_OK;
	}
	mnl_attr_parse(copy, GENL_HDRLEN, take_step, &entry);
	list->at = grow_array(list->at, list->count, sizeof(entry));
	list->at[list->count++] = entry;
	return MNL_CB_OK;
}

/* After an upgrade, the modules that are loaded know fewer commands until the reboot. */
static void ask(struct request *request, mnl_cb_t take, void *data)
{
	int error = netlink_ask(NETLINK_GENERIC, request, take, data);

	if (error && error != -EOPNOTSUPP)
		die(STATUS_ERROR, "cannot read the recorder: %s", strerror(-error));
}

static struct entries dump(uint8_t command, const struct filter *filter,
			   bool with_history)
{
	struct collection collection = { .filter = filter };
	struct request request;

	generic_request(&request, find_family().id, command, NLM_F_DUMP);
	if (with_history)
		mnl_attr_put(&request.header, RDMA_FLIGHT_A_WITH_HISTORY, 0, "");
	ask(&request, take_entry, &collection);
	return collection.list;
}

struct entries recorder_connections(const struct filter *filter, bool with_history)
{
	return dump(RDMA_FLIGHT_CMD_CONNECTION_GET, filter, with_history);
}

static int by_last_time(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return (a->last_time > b->last_time) - (a->last_time < b->last_time);
}

struct entries recorder_reports(const struct filter *filter)
{
	struct entries list = dump(RDMA_FLIGHT_CMD_REPORT_GET, filter, false);

	if (list.count)
		qsort(list.at, list.count, sizeof(*list.at), by_last_time);
	return list;
}

struct entries recorder_outages(const struct filter *filter)
{
	return dump(RDMA_FLIGHT_CMD_OUTAGE_GET, filter, false);
}

static int take_summary(const struct nlmsghdr *message, void *data)
{
	const struct nlattr *bounds, *counts;
	struct summary *summary = data;
	struct attributes set;

	attributes_of_message(&set, message, GENL_HDRLEN);
	bounds = set.by_type[RDMA_FLIGHT_A_CONNECT_BOUNDS_US];
	counts = set.by_type[RDMA_FLIGHT_A_CONNECT_COUNTS];
	if (!bounds || mnl_attr_get_payload_len(bounds) > sizeof(summary->connect_bounds_us) ||
	    !counts || mnl_attr_get_payload_len(counts) > sizeof(summary->connect_counts))
		return MNL_CB_OK;
	*summary = (struct summary){
		.known = true,
		.hidden_reports = attribute_number(&set, RDMA_FLIGHT_A_HIDDEN_REPORTS),
		.open_outages = attribute_number(&set, RDMA_FLIGHT_A_OPEN_OUTAGES),
		.listeners = attribute_number(&set, RDMA_FLIGHT_A_LISTENERS),
		.connected = attribute_number(&set, RDMA_FLIGHT_A_CONNECTED),
		.waiting = attribute_number(&set, RDMA_FLIGHT_A_WAITING),
		.nr_bounds = mnl_attr_get_payload_len(bounds) / sizeof(uint32_t),
		.connect_sum_us = attribute_number(&set, RDMA_FLIGHT_A_CONNECT_SUM_US),
	};
	memcpy(summary->connect_bounds_us, mnl_attr_get_payload(bounds),
	       mnl_attr_get_payload_len(bounds));
	memcpy(summary->connect_counts, mnl_attr_get_payload(counts),
	       mnl_attr_get_payload_len(counts));
	return MNL_CB_OK;
}

struct summary recorder_summary(void)
{
	struct summary summary = {};
	struct request request;

	generic_request(&request, find_family().id, RDMA_FLIGHT_CMD_SUMMARY_GET, NLM_F_DUMP);
	ask(&request, take_summary, &summary);
	return summary;
}

struct entries recorder_counters(void)
{
	return dump(RDMA_FLIGHT_CMD_COUNTER_GET, &(struct filter){}, false);
}

struct mnl_socket *recorder_subscribe(void)
{
	uint32_t group = find_family().group;
	struct mnl_socket *socket = netlink_open(NETLINK_GENERIC);

	if (!socket || mnl_socket_setsockopt(socket, NETLINK_ADD_MEMBERSHIP, &group,
					     sizeof(group)))
		die(STATUS_ERROR, "cannot follow the recorder: %s", strerror(errno));
	return socket;
}

static unsigned int service_port(const struct entry *entry)
{
	return address_port(entry->role == RDMA_FLIGHT_ROLE_ACTIVE ? &entry->peer : &entry->local);
}

bool entries_share_service(const struct entry *a, const struct entry *b)
{
	return address_same_host(&a->peer, &b->peer) && service_port(a) == service_port(b);
}

void entries_free(struct entries *list)
{
	struct entry *entry;

	for_each_entry(entry, list) {
		free(entry->message);
		free(entry->steps);
	}
	free(list->at);
	*list = (struct entries){};
}
