// SPDX-License-Identifier: GPL-2.0-only
#include <inttypes.h>
#include <stdlib.h>

#include "metrics.h"
#include "mpath.h"
#include "ports.h"

#define US_PER_S 1e6

static void print_heading(const char *name, const char *type, const char *help)
{
	printf("# HELP hawser_%s %s\n# TYPE hawser_%s %s\n", name, help, name, type);
}

/* A series that appears only with its first event hides that event from rate(). */
static void print_events(const struct entries *counters)
{
	const struct entry *counter;

	print_heading("events_total", "counter",
		      "Drops, refusals and failures of RDMA connections, by cause.");
	for_each_entry(counter, counters)
		printf("hawser_events_total{layer=\"%s\",reason=\"%s\"} %" PRIu64 "\n",
		       counter->layer, counter->reason, counter->count);
}

static void print_gauges(const struct summary *summary)
{
	print_heading("connections", "gauge", "RDMA connections, by state.");
	printf("hawser_connections{state=\"established\"} %u\n", summary->connected);
	printf("hawser_connections{state=\"waiting\"} %u\n", summary->waiting);
	print_heading("listeners", "gauge", "RDMA listeners.");
	printf("hawser_listeners %u\n", summary->listeners);
	print_heading("open_outages", "gauge", "Services that a kernel module needs and has lost.");
	printf("hawser_open_outages %u\n", summary->open_outages);
}

static void print_connects(const struct summary *summary)
{
	uint64_t count = 0;

	print_heading("connect_seconds", "histogram", "Time from a connect to the peer's accept.");
	for (size_t i = 0; i < summary->nr_bounds; i++) {
		count += summary->connect_counts[i];
		printf("hawser_connect_seconds_bucket{le=\"%g\"} %" PRIu64 "\n",
		       summary->connect_bounds_us[i] / US_PER_S, count);
	}
	count += summary->connect_counts[summary->nr_bounds];
	printf("hawser_connect_seconds_bucket{le=\"+Inf\"} %" PRIu64 "\n", count);
	printf("hawser_connect_seconds_sum %.6f\n", summary->connect_sum_us / US_PER_S);
	printf("hawser_connect_seconds_count %" PRIu64 "\n", count);
}

/* A device's name may hold any bytes, and a label must be UTF-8. */
static void print_label(const char *text)
{
	for (const unsigned char *byte = (const void *)text; *byte; byte++) {
		if (*byte == '"')
			fputs("\\\"", stdout);
		else if (*byte < ' ' || *byte > '~' || *byte == '\\')
			printf("\\\\x%02x", *byte);
		else
			putchar(*byte);
	}
}

static void print_ports(void)
{
	struct port *ports;
	size_t count = ports_survey(&ports);

	print_heading("port_healthy", "gauge", "Whether a device's port can make connections.");
	for (size_t i = 0; i < count; i++) {
		fputs("hawser_port_healthy{device=\"", stdout);
		print_label(ports[i].device);
		printf("\",port=\"%u\"} %d\n", ports[i].number, !*ports[i].fault.s);
	}
	free(ports);
}

enum { PATH_UP, PATH_LINKS, PATH_SENT, PATH_RECEIVED, PATH_FAILOVERS, NR_PATH_METRICS };

static void print_path(const char *name, const struct mpath *path, size_t number, int metric)
{
	const uint64_t values[NR_PATH_METRICS] = {
		[PATH_UP] = path->state <= RDMA_MPATH_STATE_UP,
		[PATH_LINKS] = path->links,
		[PATH_SENT] = path->sent,
		[PATH_RECEIVED] = path->received,
		[PATH_FAILOVERS] = path->failovers,
	};

	printf("hawser_%s{peer=\"%s\",address=\"%s\",local=\"%s\",trunk=\"%zu\"} %" PRIu64 "\n",
	       name, address_host(&path->first).s, address_host(&path->address).s,
	       address_host(&path->local).s, number, values[metric]);
}

/* An entry and any number of trunks may have the same path, so the trunks are numbered. */
static size_t trunk_number(const struct mpaths *paths, const struct mpath *path)
{
	size_t number = 0;

	for (const struct mpath *other = paths->at; path->trunk && other <= path; other++)
		number += other->trunk && address_same_host(&other->first, &path->first) &&
			  address_same_host(&other->address, &path->address);
	return number;
}

static void print_paths(void)
{
	static const char *const metrics[NR_PATH_METRICS][3] = {
		[PATH_UP] = { "path_up", "gauge", "Whether a path is neither down nor held down." },
		[PATH_LINKS] = { "path_links", "gauge", "Connections on a path." },
		[PATH_SENT] = { "path_sent_bytes_total", "counter", "Bytes sent on a path." },
		[PATH_RECEIVED] = { "path_received_bytes_total", "counter",
				    "Bytes received on a path." },
		[PATH_FAILOVERS] = { "path_failovers_total", "counter",
				     "Connections that left a path because it had failed." },
	};
	struct mpaths paths = mpaths_read();

	for (int metric = 0; paths.count && metric < NR_PATH_METRICS; metric++) {
		print_heading(metrics[metric][0], metrics[metric][1], metrics[metric][2]);
		for (struct mpath *path = paths.at; path < paths.at + paths.count; path++)
			print_path(metrics[metric][0], path, trunk_number(&paths, path), metric);
	}
	free(paths.at);
}

void metrics_print(const struct entries *counters)
{
	struct summary summary = recorder_summary();

	print_events(counters);
	if (summary.known) {
		print_gauges(&summary);
		print_connects(&summary);
	}
	print_ports();
	print_paths();
}
