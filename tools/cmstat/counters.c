// SPDX-License-Identifier: GPL-2.0-only
/* "cmstat counters": how often each cause occurred in this namespace. */
#include "json.h"
#include "metrics.h"

static void print_json(const struct entries *counters, bool all)
{
	const struct entry *counter;

	json_object(NULL);
	json_array("counters");
	for_each_entry(counter, counters) {
		if (!counter->count && !all)
			continue;
		json_object(NULL);
		json_string("reason", counter->reason);
		json_string("layer", counter->layer);
		json_number("count", counter->count);
		json_string("cause", counter->cause);
		json_string("advice", counter->advice);
		json_end();
	}
	json_end();
	json_end();
}

static void print_table(const struct entries *counters, bool all)
{
	const struct entry *counter;

	printf("%10s  %-28s %s\n", "COUNT", "REASON", "CAUSE");
	for_each_entry(counter, counters)
		if (counter->count || all)
			text_line("%10llu  %-28s %s", (unsigned long long)counter->count,
				  counter->reason, counter->cause);
}

enum status cmd_counters(const struct options *options)
{
	struct entries counters = recorder_counters();

	if (options->prometheus)
		metrics_print(&counters);
	else if (options->json)
		print_json(&counters, options->all);
	else
		print_table(&counters, options->all);
	entries_free(&counters);
	return STATUS_OK;
}
