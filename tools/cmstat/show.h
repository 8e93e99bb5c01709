/* SPDX-License-Identifier: GPL-2.0-only */
/* Prints connections and reports, as text or as JSON. */
#ifndef CMSTAT_SHOW_H
#define CMSTAT_SHOW_H

#include "recorder.h"

/* "listening", "established", or else the stage that its layer gives. */
const char *entry_status(const struct entry *entry);
struct text entry_owner(const struct entry *entry);
/* "host", "path", "peer" or NULL. */
const char *entry_side(const struct entry *entry);

void json_address(const char *key, const union address *address);
void print_sentence(const char *label, const char *sentence);
void print_side(const struct entry *entry);

void show_history(const struct entry *entry);
void show_connection_json(const struct entry *entry, bool with_history);
/* @now is what a test has just found, or empty. */
void show_report(const struct entry *report, const char *now, const struct options *options);

/* Whether it has waited a second for the peer, and still waits. */
bool entry_is_stalled(const struct entry *entry);
void show_stall(const struct entry *connection, const struct options *options);

#endif
