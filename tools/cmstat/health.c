// SPDX-License-Identifier: GPL-2.0-only
/* "cmstat health": what is wrong now, in one line for a monitor and then in full. */
#include <stdlib.h>
#include <string.h>

#include "json.h"
#include "ports.h"
#include "show.h"

struct health {
	const struct options *options;
	struct summary summary;
	struct entries outages;
	struct entries reports;
	struct port *ports;
	size_t nr_ports;
	struct text *wanted;		/* the operands, as devices */
};

/* Every problem has the members of an outage that apply to it. */
typedef void (*problem_fn)(const char *kind, const struct entry *problem);

static bool is_wanted(const struct health *health, const char *device)
{
	for (int i = 0; i < health->options->nr_operands; i++)
		if (!strcmp(health->wanted[i].s, device))
			return true;
	return !health->options->nr_operands;
}

/* How many ports @device has, or how many that work.  NULL means all devices. */
static size_t count_ports(const struct health *health, const char *device, bool working)
{
	size_t count = 0;

	for (size_t i = 0; i < health->nr_ports; i++)
		count += (!device || !strcmp(health->ports[i].device, device)) &&
			 (!working || !*health->ports[i].fault.s);
	return count;
}

/* 0 if it has not been up since the modules were loaded, or the reader may not know. */
static uint64_t down_since(const struct health *health, const struct port *port)
{
	const struct entry *report;

	for_each_entry(report, &health->reports)
		if (!strcmp(report->reason, "PORT_DOWN") && !report->recovered_time &&
		    !address_length(&report->local) && !strcmp(report->device, port->device) &&
		    report->device_port == port->number)
			return report->last_time;
	return 0;
}

static struct entry host_problem(const char *device, const char *cause, const char *advice)
{
	return (struct entry){
		.owner = "", .reason = "", .device = device, .cause = cause, .advice = advice,
		.side = RDMA_FLIGHT_SIDE_HOST,
	};
}

static size_t visit_devices(const struct health *health, problem_fn visit)
{
	const char *advice = "Load the adapter's driver, or add a device with 'rdma link add'.";
	struct entry problem;
	size_t count = 0;

	if (!health->nr_ports && !health->options->nr_operands) {
		problem = host_problem("", "This host has no RDMA device", advice);
		visit("device", &problem);
		count++;
	}
	for (int i = 0; i < health->options->nr_operands; i++) {
		if (count_ports(health, health->wanted[i].s, false))
			continue;
		problem = host_problem(health->wanted[i].s, "There is no such RDMA device", advice);
		visit("device", &problem);
		count++;
	}
	for (size_t i = 0; i < health->nr_ports; i++) {
		const struct port *port = &health->ports[i];

		/* Many an adapter has only one of its ports cabled. */
		if (!is_wanted(health, port->device) || count_ports(health, port->device, true))
			continue;
		problem = host_problem(port->device, port->fault.s, port->advice);
		problem.device_port = port->number;
		problem.first_time = down_since(health, port);
		visit("device", &problem);
		count++;
	}
	return count;
}

static size_t visit_outages(const struct health *health, problem_fn visit)
{
	uint32_t hidden = health->summary.open_outages;
	const struct entry *outage;
	struct entry problem;
	struct text cause;
	size_t count = 0;

	for_each_entry(outage, &health->outages) {
		if (!outage->open)
			continue;
		visit("outage", outage);
		count++;
	}
	if (health->outages.count || !hidden)
		return count;
	cause = text_format("%u %s open", hidden, hidden == 1 ? "outage is" : "outages are");
	problem = host_problem("", cause.s, "Run this as root to see which.");
	problem.side = RDMA_FLIGHT_SIDE_UNKNOWN;
	visit("outage", &problem);
	return hidden;
}

static void pass_over(const char *kind, const struct entry *problem)
{
}

static void print_problem(const char *kind, const struct entry *problem)
{
	if (*problem->owner)
		text_print(0, "%s  -> %s%s", entry_owner(problem).s,
			   address_with_port(&problem->peer).s, *problem->device ? " on " : "");
	text_line("%s", *problem->owner || *problem->device ? problem->device : kind);
	print_sentence("Cause:", problem->cause);
	print_side(problem);
	if (problem->first_time)
		printf("  Since:  %s, for %s.\n", text_local_time(problem->first_time).s,
		       text_time_between(problem->first_time, now_ns()).s);
	if (*problem->owner)
		text_line("  Try:    cmstat why %s", address_host(&problem->peer).s);
	else
		print_sentence("Try:", problem->advice);
}

static void json_problem(const char *kind, const struct entry *problem)
{
	json_object(NULL);
	json_string("kind", kind);
	json_string("since", text_utc_time(problem->first_time).s);
	json_string("reason", problem->reason);
	json_string("cause", problem->cause);
	json_string("side", entry_side(problem));
	json_string("advice", problem->advice);
	json_string("owner", problem->owner);
	json_address("peer", &problem->peer);
	json_string("device", problem->device);
	json_number("device_port", problem->device_port);
	json_number("failures", problem->count);
	json_end();
}

static void print_verdict(const struct health *health, size_t outages, size_t devices)
{
	if (outages || devices)
		printf("CRITICAL: open outages: %zu, device faults: %zu\n", outages, devices);
	else
		printf("OK: working ports: %zu, connections: %u, listeners: %u\n",
		       count_ports(health, NULL, true), health->summary.connected,
		       health->summary.listeners);
}

enum status cmd_health(const struct options *options)
{
	struct health health = { .options = options, .summary = recorder_summary() };
	problem_fn show = options->json ? json_problem : print_problem;
	size_t outages, devices;

	if (!health.summary.known)
		die(STATUS_NOT_LOADED, "the loaded modules are too old; see 'cmstat status'");
	health.outages = recorder_outages(&(struct filter){});
	health.reports = recorder_reports(&(struct filter){});
	health.nr_ports = ports_survey(&health.ports);
	for (int i = 0; i < options->nr_operands; i++) {
		health.wanted = grow_array(health.wanted, i, sizeof(*health.wanted));
		health.wanted[i] = device_from(options->operands[i]);
	}

	outages = visit_outages(&health, pass_over);
	devices = visit_devices(&health, pass_over);
	if (options->json) {
		json_object(NULL);
		json_bool("ok", !outages && !devices);
		json_array("problems");
	} else {
		print_verdict(&health, outages, devices);
	}
	visit_devices(&health, show);
	visit_outages(&health, show);
	if (options->json) {
		json_end();
		json_end();
	}

	entries_free(&health.outages);
	entries_free(&health.reports);
	free(health.ports);
	free(health.wanted);
	return outages || devices ? STATUS_PROBLEM : STATUS_OK;
}
