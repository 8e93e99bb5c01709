/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef CMSTAT_H
#define CMSTAT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#ifndef __printf
#define __printf(string, first) __attribute__((__format__(printf, string, first)))
#endif

/* The exit codes, as the manual page gives them. */
enum status {
	STATUS_OK,
	STATUS_PROBLEM,
	STATUS_USAGE,
	STATUS_NOT_LOADED,
	STATUS_ERROR,
};

struct options {
	bool json;
	bool prometheus;
	bool verbose;
	bool all;
	const char *since;
	const char *source;
	char **operands;
	int nr_operands;
};

enum status cmd_list(const struct options *options);
enum status cmd_why(const struct options *options);
enum status cmd_health(const struct options *options);
enum status cmd_check(const struct options *options);
enum status cmd_watch(const struct options *options);
enum status cmd_counters(const struct options *options);
enum status cmd_status(const struct options *options);

enum origin { ORIGIN_NONE, ORIGIN_HAWSER, ORIGIN_STOCK, ORIGIN_OTHER };

enum origin origin_of_loaded(const char *module_name);

extern bool errors_in_json;

/* Returns @status if all the output could be written. */
enum status finish(enum status status);

/* Reports an error, in JSON too if that was asked for, and exits. */
_Noreturn void die(enum status status, const char *format, ...) __printf(2, 3);
void *grow_array(void *array, size_t count, size_t size);

#endif
