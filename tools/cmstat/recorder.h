/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads the kernel's flight recorder. */
#ifndef CMSTAT_RECORDER_H
#define CMSTAT_RECORDER_H

#include <rdma/rdma_flight.h>

#include "operands.h"

struct step {
	const char *layer;
	const char *from;
	const char *input;
	const char *to;
	const char *reason;
	uint32_t ago_ms;
	uint32_t count;
	int code;
};

/*
 * A connection, a report, an outage or a counter, with the members that its kind has.
 * The strings lie in @message and are never NULL.
 */
struct entry {
	struct nlmsghdr *message;

	const char *layer;
	uint32_t netns;
	const char *owner;
	bool kernel;
	uint32_t pid;
	uint32_t uid;
	union address local;
	union address peer;
	const char *device;
	uint32_t device_port;
	enum rdma_flight_role role;
	const char *stage;
	const char *state;
	bool established;
	uint32_t age_ms;
	uint32_t tries;
	uint32_t waited_ms;
	uint32_t left_ms;
	uint32_t unsent;
	struct step *steps;		/* oldest first */
	size_t nr_steps;

	uint64_t id;
	bool refusal;
	bool orderly;
	bool open;
	enum rdma_flight_side side;
	uint64_t first_time;
	uint64_t last_time;
	uint64_t recovered_time;
	int code;
	const char *detail;

	const char *reason;
	const char *cause;
	const char *advice;
	uint64_t count;
};

struct entries {
	struct entry *at;
	size_t count;
};

#define for_each_entry(entry, list) \
	for (entry = (list)->at; entry && entry < (list)->at + (list)->count; entry++)

#define MAX_CONNECT_BOUNDS 32

/* The namespace's totals, which any user may see. */
struct summary {
	bool known;			/* false if the modules are too old to say */
	uint32_t hidden_reports;
	uint32_t open_outages;
	uint32_t listeners;
	uint32_t connected;
	uint32_t waiting;
	size_t nr_bounds;
	uint32_t connect_bounds_us[MAX_CONNECT_BOUNDS];
	uint64_t connect_counts[MAX_CONNECT_BOUNDS + 1];
	uint64_t connect_sum_us;
};

/* These exit with a message if the recorder cannot be read. */
struct entries recorder_connections(const struct filter *filter, bool with_history);
struct entries recorder_reports(const struct filter *filter);
struct entries recorder_outages(const struct filter *filter);
struct entries recorder_counters(void);
struct summary recorder_summary(void);
struct mnl_socket *recorder_subscribe(void);

/* Whether both are about one port of one peer. */
bool entries_share_service(const struct entry *a, const struct entry *b);
void entries_free(struct entries *list);

#endif
