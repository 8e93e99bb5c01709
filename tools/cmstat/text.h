/* SPDX-License-Identifier: GPL-2.0-only */
/* Formatting for people, and the small sysfs files that hold one line. */
#ifndef CMSTAT_TEXT_H
#define CMSTAT_TEXT_H

#include <stdbool.h>
#include <stdint.h>

#include "cmstat.h"

/* A short string passed by value, so that helpers can nest in a printf(). */
struct text {
	char s[256];
};

struct text text_format(const char *format, ...) __printf(1, 2);
struct text text_duration(uint64_t ms);

/* Times are in nanoseconds since the epoch. */
#define NS_PER_MS 1000000
#define NS_PER_S 1000000000
uint64_t now_ns(void);
struct text text_local_time(uint64_t ns);
struct text text_utc_time(uint64_t ns);
struct text text_time_between(uint64_t from, uint64_t to);

/*
 * Prints like printf(), pads to @width, and writes every byte that is not
 * printable ASCII as \xNN.  All text from outside goes through here.
 */
void text_print(int width, const char *format, ...) __printf(2, 3);

/* The same, followed by a newline. */
#define text_line(...) (text_print(0, __VA_ARGS__), (void)putchar('\n'))

/* The first line of a file, or the empty string if it cannot be read. */
struct text text_from_file(const char *path_format, ...) __printf(1, 2);
bool file_exists(const char *path_format, ...) __printf(1, 2);

#endif
