// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "json.h"
#include "show.h"

const char *entry_status(const struct entry *entry)
{
	if (entry->role == RDMA_FLIGHT_ROLE_LISTENER)
		return "listening";
	if (entry->established)
		return "established";
	return *entry->stage ? entry->stage : "unknown";
}

struct text entry_owner(const struct entry *entry)
{
	if (entry->kernel)
		return text_format("[%s]", entry->owner);
	if (!entry->pid)
		return text_format("%s (uid %u)", entry->owner, entry->uid);
	return text_format("%s (pid %u, uid %u)", entry->owner, entry->pid,
			   entry->uid);
}

const char *entry_side(const struct entry *entry)
{
	static const char *const sides[] = {
		[RDMA_FLIGHT_SIDE_HOST] = "host",
		[RDMA_FLIGHT_SIDE_PATH] = "path",
		[RDMA_FLIGHT_SIDE_PEER] = "peer",
	};

	return entry->side < ARRAY_SIZE(sides) ? sides[entry->side] : NULL;
}

void json_address(const char *key, const union address *address)
{
	if (!address_length(address)) {
		json_null(key);
		return;
	}
	json_object(key);
	json_string("address", address_host(address).s);
	json_number("port", address_port(address));
	json_end();
}

static void json_history(const struct entry *entry)
{
	size_t i;

	json_array("history");
	for (i = 0; i < entry->nr_steps; i++) {
		const struct step *step = &entry->steps[i];

		json_object(NULL);
		json_string("layer", step->layer);
		json_number("ago_ms", step->ago_ms);
		json_string("from", step->from);
		json_string("input", step->input);
		json_string("to", step->to);
		json_string("reason", step->reason);
		json_number("code", step->code);
		json_number("count", step->count);
		json_end();
	}
	json_end();
}

static void json_connection_members(const struct entry *entry)
{
	static const char *const roles[] = {
		[RDMA_FLIGHT_ROLE_ACTIVE] = "active",
		[RDMA_FLIGHT_ROLE_PASSIVE] = "passive",
		[RDMA_FLIGHT_ROLE_LISTENER] = "listener",
	};

	json_string("layer", entry->layer);
	json_number("netns", entry->netns);
	json_object("owner");
	json_string("name", entry->owner);
	json_bool("kernel", entry->kernel);
	if (entry->pid)
		json_number("pid", entry->pid);
	else
		json_null("pid");
	json_number("uid", entry->uid);
	json_end();
	json_string("role", entry->role < ARRAY_SIZE(roles) ? roles[entry->role] : NULL);
	json_address("local", &entry->local);
	json_address("peer", &entry->peer);
	json_string("device", entry->device);
	json_number("device_port", entry->device_port);
	json_string("stage", entry_status(entry));
	json_string("state", entry->state);
	json_number("age_ms", entry->age_ms);
	json_number("tries", entry->tries);
	json_number("waited_ms", entry->waited_ms);
	json_number("left_ms", entry->left_ms);
}

void show_connection_json(const struct entry *entry, bool with_history)
{
	json_object(NULL);
	json_connection_members(entry);
	if (with_history)
		json_history(entry);
	json_end();
}

static void json_report(const struct entry *report, const char *kind, const char *now)
{
	json_object(NULL);
	json_string("kind", kind);
	json_string("reason", report->reason);
	json_string("cause", report->cause);
	json_string("detail", report->detail);
	json_string("advice", report->advice);
	json_number("code", report->code);
	json_number("count", report->count);
	json_string("side", entry_side(report));
	json_string("now", now);
	json_string("first_time", text_utc_time(report->first_time).s);
	json_string("last_time", text_utc_time(report->last_time).s);
	json_string("recovered_time", text_utc_time(report->recovered_time).s);
	json_connection_members(report);
	json_history(report);
	json_end();
}

void show_history(const struct entry *entry)
{
	size_t i;

	for (i = 0; i < entry->nr_steps; i++) {
		const struct step *step = &entry->steps[i];

		text_print(0, "  %9s  %-8s %s: %s -> %s",
			   text_format("-%s", text_duration(step->ago_ms).s).s,
			   step->layer, step->input, step->from, step->to);
		if (*step->reason)
			text_print(0, ", %s", step->reason);
		if (step->code)
			printf(", code %d", step->code);
		if (step->count > 1)
			printf(", %u times", step->count);
		putchar('\n');
	}
}

static void print_who(const struct entry *report)
{
	bool passive = report->role == RDMA_FLIGHT_ROLE_PASSIVE;

	text_print(0, "%s  %s", text_local_time(report->last_time).s, entry_owner(report).s);
	if (address_length(&report->peer))
		text_print(0, "  %s %s %s", address_with_port(&report->local).s,
			   passive ? "<-" : "->", address_with_port(&report->peer).s);
	else if (address_length(&report->local))
		text_print(0, "  %s", address_with_port(&report->local).s);
	if (*report->device)
		text_print(0, " on %s", report->device);
	if (report->recovered_time)
		fputs("  (recovered)", stdout);
	putchar('\n');
}

static void print_raw_facts(const struct entry *report)
{
	text_print(0, "  Code:   %s", report->reason);
	if (report->code < 0)
		printf(", error %d (%s)", -report->code, strerror(-report->code));
	else if (report->code)
		printf(", code %d", report->code);
	text_print(0, ", from %s", report->layer);
	if (*report->stage)
		text_print(0, ", stage: %s", report->stage);
	if (report->tries > 1)
		printf(", %u tries in %s", report->tries,
		       text_duration(report->waited_ms).s);
	putchar('\n');
}

void print_sentence(const char *label, const char *sentence)
{
	size_t length = strlen(sentence);

	if (length)
		text_line("  %-7s %s%s", label, sentence,
			  strchr(".?", sentence[length - 1]) ? "" : ".");
}

void print_side(const struct entry *entry)
{
	static const char *const sides[] = {
		[RDMA_FLIGHT_SIDE_HOST] = "On this host",
		[RDMA_FLIGHT_SIDE_PATH] = "On the path, or at a peer that is silent",
		[RDMA_FLIGHT_SIDE_PEER] = "At the peer",
	};

	if (entry_side(entry))
		print_sentence("Where:", sides[entry->side]);
}

static void show_explained(const struct entry *report, const char *kind, const char *now,
			   const struct options *options)
{
	if (options->json) {
		json_report(report, kind, now);
		return;
	}
	print_who(report);
	print_sentence("Cause:", report->cause);
	print_sentence("Seen:", report->detail);
	print_sentence("Now:", now);
	print_side(report);
	if (report->count > 1)
		printf("  Repeat: %llu times, the first %s ago.\n",
		       (unsigned long long)report->count,
		       text_time_between(report->first_time, now_ns()).s);
	if (report->recovered_time)
		printf("  Over:   It worked again at %s, %s after the last failure.\n",
		       text_local_time(report->recovered_time).s,
		       text_time_between(report->last_time, report->recovered_time).s);
	print_sentence("Try:", report->advice);
	print_raw_facts(report);
	if (options->verbose)
		show_history(report);
	putchar('\n');
}

void show_report(const struct entry *report, const char *now, const struct options *options)
{
	const char *kind = report->refusal ? "refusal" : "failure";

	show_explained(report, report->orderly ? "close" : kind, now, options);
}

bool entry_is_stalled(const struct entry *entry)
{
	return *entry->reason;
}

static struct text stall_facts(const struct entry *stall)
{
	struct text waited = text_duration(stall->waited_ms);
	struct text unsent = { "" };

	if (!stall->left_ms)
		return text_format("It has waited %s", waited.s);
	if (stall->unsent)
		unsent = text_format(", of which %u did not leave this host", stall->unsent);
	return text_format("%u %s to %s in %s%s; %s left until it gives up", stall->tries,
			   stall->tries == 1 ? "try" : "tries", address_host(&stall->peer).s,
			   waited.s, unsent.s, text_duration(stall->left_ms).s);
}

/* The kernel reports a connect when it ends, which may be a minute away. */
void show_stall(const struct entry *connection, const struct options *options)
{
	struct entry report = *connection;
	char detail[2 * sizeof(struct text) + 2];
	struct text advice;

	snprintf(detail, sizeof(detail), "%s%s%s", stall_facts(connection).s,
		 *report.detail ? ". " : "", report.detail);
	report.detail = detail;
	if (!strcmp(report.reason, "PEER_SILENT")) {
		advice = text_format("Run 'cmstat check %s' here and 'cmstat why' there. The MAC address may be wrong, or the peer may be down, have no RoCE device, or sit behind a filter on UDP 4791",
				     address_host(&report.peer).s);
		report.reason = "STALLED";
		report.cause = "The connection is still waiting for an answer";
		report.advice = advice.s;
	}
	report.last_time = now_ns();
	report.first_time = report.last_time - (uint64_t)report.waited_ms * NS_PER_MS;
	show_explained(&report, "stall", "", options);
}
