// SPDX-License-Identifier: GPL-2.0-only
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "text.h"

#define FORMAT_INTO(buffer, last_argument)				\
	do {								\
		va_list args;						\
									\
		va_start(args, last_argument);				\
		vsnprintf(buffer, sizeof(buffer), last_argument, args);	\
		va_end(args);						\
	} while (0)

struct text text_format(const char *format, ...)
{
	struct text text;

	FORMAT_INTO(text.s, format);
	return text;
}

struct text text_duration(uint64_t ms)
{
	unsigned long long s = ms / 1000;

	if (!s)
		return text_format("%ums", (unsigned int)ms);
	if (s < 60)
		return text_format("%llu.%us", s, (unsigned int)(ms % 1000 / 100));
	if (s < 3600)
		return text_format("%llum%02llus", s / 60, s % 60);
	if (s < 86400)
		return text_format("%lluh%02llum", s / 3600, s / 60 % 60);
	return text_format("%llud%02lluh", s / 86400, s / 3600 % 24);
}

uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return (uint64_t)now.tv_sec * NS_PER_S + now.tv_nsec;
}

static struct text format_time(uint64_t ns, const char *format,
			       struct tm *(*split)(const time_t *))
{
	time_t seconds = ns / NS_PER_S;
	struct text text = { "" };

	strftime(text.s, sizeof(text.s), format, split(&seconds));
	return text;
}

struct text text_local_time(uint64_t ns)
{
	return format_time(ns, "%F %T", localtime);
}

/* For JSON; empty for 0. */
struct text text_utc_time(uint64_t ns)
{
	if (!ns)
		return (struct text){ "" };
	return text_format("%s.%03uZ", format_time(ns, "%FT%T", gmtime).s,
			   (unsigned int)(ns % NS_PER_S / NS_PER_MS));
}

struct text text_time_between(uint64_t from, uint64_t to)
{
	return text_duration(to > from ? (to - from) / NS_PER_MS : 0);
}

void text_print(int width, const char *format, ...)
{
	const unsigned char *byte;
	char line[2048];

	FORMAT_INTO(line, format);
	for (byte = (unsigned char *)line; *byte; byte++) {
		bool plain = *byte >= ' ' && *byte <= '~' && *byte != '\\';

		width -= printf(plain ? "%c" : "\\x%02x", *byte);
	}
	if (width > 0)
		printf("%*s", width, "");
}

struct text text_from_file(const char *path_format, ...)
{
	struct text line = { "" };
	char path[1024];
	FILE *file;

	FORMAT_INTO(path, path_format);
	file = fopen(path, "re");
	if (!file)
		return line;
	if (!fgets(line.s, sizeof(line.s), file))
		line.s[0] = '\0';
	fclose(file);
	line.s[strcspn(line.s, "\n")] = '\0';
	return line;
}

bool file_exists(const char *path_format, ...)
{
	char path[1024];

	FORMAT_INTO(path, path_format);
	return !access(path, F_OK);
}
