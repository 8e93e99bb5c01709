// SPDX-License-Identifier: GPL-2.0-only
/* How cmstat and cmpath end, and get memory. */
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "cmstat.h"
#include "json.h"

bool errors_in_json;

void die(enum status status, const char *format, ...)
{
	char message[512];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);

	/* It may quote a line of a file. */
	fprintf(stderr, "%s: ", program_invocation_short_name);
	for (const unsigned char *byte = (unsigned char *)message; *byte; byte++)
		fprintf(stderr, *byte >= ' ' && *byte <= '~' ? "%c" : "\\x%02x", *byte);
	fputc('\n', stderr);
	if (status == STATUS_USAGE)
		fprintf(stderr, "Try '%s --help'.\n", program_invocation_short_name);
	if (errors_in_json) {
		json_object(NULL);
		json_string("error", message);
		json_end();
	}
	exit(status);
}

/* Makes room for one more element after the first @count. */
void *grow_array(void *array, size_t count, size_t size)
{
	if (count & (count - 1))
		return array;
	array = reallocarray(array, count ? 2 * count : 1, size);
	if (!array)
		die(STATUS_ERROR, "out of memory");
	return array;
}

enum status finish(enum status status)
{
	if (fflush(stdout) || ferror(stdout))
		die(STATUS_ERROR, "cannot write the output: %s", strerror(errno));
	return status;
}
