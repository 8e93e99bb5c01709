// SPDX-License-Identifier: GPL-2.0-only
#include <inttypes.h>
#include <stdlib.h>

#include "metrics.h"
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

void metrics_print(const struct entries *counters)
{
	struct summary summary = recorder_summary();

	print_events(counters);
	if (summary.known) {
		print_gauges(&summary);
		print_connects(&summary);
	}
	print_ports();
}
