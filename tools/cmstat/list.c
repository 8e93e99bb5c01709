// SPDX-License-Identifier: GPL-2.0-only
/* "cmstat list": the listeners and connections that exist now. */
#include <stdlib.h>
#include <string.h>

#include "json.h"
#include "mpath.h"
#include "show.h"

enum { STAGE, LOCAL, PEER, DEVICE, AGE, TRIES, LEFT, OWNER, NR_COLUMNS };

struct row {
	struct text cells[NR_COLUMNS];
};

static struct row row_of(const struct entry *entry)
{
	const struct text none = { "-" };

	return (struct row){ {
		[STAGE] = text_format("%s", entry_status(entry)),
		[LOCAL] = address_with_port(&entry->local),
		[PEER] = address_with_port(&entry->peer),
		[DEVICE] = *entry->device ? text_format("%s", entry->device) : none,
		[AGE] = text_duration(entry->age_ms),
		[TRIES] = entry->tries ? text_format("%u", entry->tries) : none,
		[LEFT] = entry->left_ms ? text_duration(entry->left_ms) : none,
		[OWNER] = entry_owner(entry),
	} };
}

static void widen(size_t widths[NR_COLUMNS], const struct row *row)
{
	int column;

	for (column = 0; column < NR_COLUMNS; column++)
		if (widths[column] < strlen(row->cells[column].s))
			widths[column] = strlen(row->cells[column].s);
}

static void print_row(const size_t widths[NR_COLUMNS], const struct row *row)
{
	int column;

	for (column = 0; column < OWNER; column++)
		text_print(widths[column] + 2, "%s ", row->cells[column].s);
	text_line("%s", row->cells[OWNER].s);
}

static void print_table(const struct entries *list)
{
	struct row row = { {
		{ "STATE" }, { "LOCAL" }, { "PEER" }, { "DEVICE" },
		{ "AGE" }, { "TRIES" }, { "LEFT" }, { "OWNER" },
	} };
	const struct row heading = row;
	size_t widths[NR_COLUMNS] = {};
	const struct entry *entry;

	widen(widths, &heading);
	for_each_entry(entry, list) {
		row = row_of(entry);
		widen(widths, &row);
	}
	print_row(widths, &heading);
	for_each_entry(entry, list) {
		row = row_of(entry);
		print_row(widths, &row);
		show_history(entry);
	}
}

static bool has_id(const struct entries *list, size_t nr_ids, const struct entry *outage)
{
	for (size_t i = 0; i < nr_ids; i++)
		if (list->at[i].kernel && entries_share_service(&list->at[i], outage))
			return true;
	return false;
}

/* A mount or a peer that is between attempts has no id to be listed by. */
static void add_outages(struct entries *list, const struct filter *filter)
{
	struct entries outages = recorder_outages(filter);
	size_t nr_ids = list->count;
	struct entry *outage;

	for_each_entry(outage, &outages) {
		if (outage->established || has_id(list, nr_ids, outage))
			continue;
		list->at = grow_array(list->at, list->count, sizeof(*outage));
		list->at[list->count++] = *outage;
		outage->message = NULL;
	}
	entries_free(&outages);
}

static struct mpaths paths_matching(const struct filter *filter)
{
	struct mpaths paths = mpaths_read();
	size_t kept = 0;

	for (size_t i = 0; i < paths.count; i++)
		if (filter_matches(filter, &paths.at[i].first, &paths.at[i].address, ""))
			paths.at[kept++] = paths.at[i];
	paths.count = kept;
	return paths;
}

enum status cmd_list(const struct options *options)
{
	struct filter filter = filter_from(options);
	struct entries list = recorder_connections(&filter, options->verbose);
	struct mpaths paths = paths_matching(&filter);
	const struct entry *entry;

	add_outages(&list, &filter);
	if (options->json) {
		json_object(NULL);
		json_array("connections");
		for_each_entry(entry, &list)
			show_connection_json(entry, options->verbose);
		json_end();
		mpaths_json(&paths);
		json_end();
	} else {
		print_table(&list);
		if (paths.count) {
			putchar('\n');
			mpaths_print(&paths);
		}
	}
	free(paths.at);
	entries_free(&list);
	return STATUS_OK;
}
