// SPDX-License-Identifier: GPL-2.0-only
/* "cmstat why" and "cmstat watch": failures, past and coming. */
#include <errno.h>
#include <poll.h>
#include <string.h>

#include "check.h"
#include "json.h"
#include "netlink.h"
#include "show.h"

/* How soon "watch" notices that the modules were unloaded. */
#define RECHECK_MS 2000
#define COMEBACK_S 60
/* Each takes up to a second. */
#define MAX_MTU_TESTS 4

static size_t show_stalls(const struct filter *filter,
			  const struct options *options)
{
	struct entries live = recorder_connections(filter, options->verbose ||
							   options->json);
	const struct entry *entry;
	size_t shown = 0;

	for_each_entry(entry, &live) {
		if (!entry_is_stalled(entry))
			continue;
		show_stall(entry, options);
		shown++;
	}
	entries_free(&live);
	return shown;
}

/* A close is a failure if its owner soon came back for more. */
static bool close_was_unwanted(const struct entries *reports, const struct entry *close)
{
	uint64_t limit = close->last_time + (uint64_t)COMEBACK_S * NS_PER_S;
	const struct entry *other;

	if (close->role != RDMA_FLIGHT_ROLE_ACTIVE || !strcmp(close->layer, "rpcrdma"))
		return false;
	if (close->recovered_time && close->recovered_time < limit)
		return true;
	for_each_entry(other, reports)
		if (!other->orderly && entries_share_service(other, close) &&
		    other->last_time > close->last_time && other->first_time < limit)
			return true;
	return false;
}

static bool is_shown(const struct entries *reports, const struct entry *report,
		     const struct options *options)
{
	return !report->orderly || options->all || close_was_unwanted(reports, report);
}

/* A switch that drops large frames shows only in a link that dies at each large transfer. */
static struct text test_flapping(const struct entry *report, unsigned int *tests_left)
{
	struct finding mtu;

	if (report->recovered_time || strcmp(report->reason, "LINK_FLAPPING") || !*tests_left)
		return (struct text){ "" };
	--*tests_left;
	mtu = check_path_mtu(&report->local, &report->peer);
	return mtu.verdict == VERDICT_FAILED ? text_format("This end uses %s", mtu.fact.s) :
					       (struct text){ "" };
}

static void print_ending(size_t shown, uint32_t hidden, const struct options *options)
{
	if (options->json) {
		json_end();
		json_number("hidden", hidden);
		json_end();
		return;
	}
	if (!shown)
		printf("No %sfailure is recorded%s.\n",
		       options->nr_operands || options->since ? "matching " : "",
		       hidden ? " that you may see" : "");
	if (hidden)
		printf("%u %s of other users or of the kernel %s hidden; root sees all.\n", hidden,
		       hidden == 1 ? "report" : "reports", hidden == 1 ? "is" : "are");
}

enum status cmd_why(const struct options *options)
{
	uint64_t since = options->since ? time_from(options->since) : 0;
	struct filter filter = filter_from(options);
	struct entries reports = recorder_reports(&filter);
	uint32_t hidden = recorder_summary().hidden_reports;
	unsigned int tests_left = MAX_MTU_TESTS;
	size_t shown = 0, standing = 0, stalls;
	const struct entry *report;

	if (options->json) {
		json_object(NULL);
		json_array("failures");
	}
	for_each_entry(report, &reports) {
		if (report->last_time < since || !is_shown(&reports, report, options))
			continue;
		show_report(report, test_flapping(report, &tests_left).s, options);
		shown++;
		standing += !report->recovered_time && !report->orderly;
	}
	stalls = show_stalls(&filter, options);
	entries_free(&reports);
	print_ending(shown + stalls, hidden, options);
	return standing || stalls ? STATUS_PROBLEM : STATUS_OK;
}

static bool was_seen(const struct entries *seen, const struct entry *report)
{
	const struct entry *old;

	for_each_entry(old, seen)
		if (old->id == report->id && old->last_time == report->last_time)
			return true;
	return false;
}

/* The kernel's notices are empty, so it does no harm to lose some. */
static void wait_for_notice(struct mnl_socket *socket)
{
	struct pollfd wanted = { .fd = mnl_socket_get_fd(socket), .events = POLLIN };
	int timeout_ms = RECHECK_MS;

	for (; poll(&wanted, 1, timeout_ms) > 0; timeout_ms = 0)
		if (netlink_receive(socket, NULL, NULL) == MNL_CB_ERROR &&
		    errno != ENOBUFS)
			die(STATUS_ERROR, "cannot follow the recorder: %s",
			    strerror(errno));
}

enum status cmd_watch(const struct options *options)
{
	struct filter filter = filter_from(options);
	struct mnl_socket *socket = recorder_subscribe();
	struct entries seen = recorder_reports(&filter);
	const struct entry *report;

	fputs("cmstat: watching for failures\n", stderr);
	while (!fflush(stdout)) {
		struct entries reports;

		wait_for_notice(socket);
		reports = recorder_reports(&filter);
		for_each_entry(report, &reports)
			if (!was_seen(&seen, report) && (!report->orderly || options->all))
				show_report(report, "", options);
		entries_free(&seen);
		seen = reports;
	}
	die(STATUS_ERROR, "cannot write the output: %s", strerror(errno));
}
