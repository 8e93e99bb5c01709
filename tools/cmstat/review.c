// SPDX-License-Identifier: GPL-2.0-only
/* Whether the fixes to the stock modules that we hide have been held against ours. */
#include <stdio.h>
#include <string.h>

#include "cmstat.h"
#include "review.h"

#define DEBIAN " Debian "

static const char *const reviewed[] = { HAWSER_REVIEWED };

struct version {
	unsigned int major, minor, update;
};

static struct version parse(const char *text)
{
	struct version version = {};

	if (sscanf(text, "%u.%u.%u", &version.major, &version.minor, &version.update) < 2)
		return (struct version){};
	return version;
}

struct review review_of(const struct utsname *kernel)
{
	/* Debian calls every 6.1 "6.1.0", and gives the rest with the package's version. */
	const char *package = strstr(kernel->version, DEBIAN);
	struct version running = parse(package ? package + strlen(DEBIAN) : kernel->release);
	struct review review = {
		.running = text_format("%u.%u.%u", running.major, running.minor, running.update),
	};

	for (size_t i = 0; i < ARRAY_SIZE(reviewed); i++) {
		struct version last = parse(reviewed[i]);

		if (last.major != running.major || last.minor != running.minor)
			continue;
		review.last = reviewed[i];
		if (running.update > last.update)
			review.warning = text_format("Linux %s is newer than %s, the last whose stock fixes were reviewed.",
						     review.running.s, review.last);
		return review;
	}
	review.warning = text_format("The stock fixes of Linux %u.%u have not been reviewed.",
				     running.major, running.minor);
	return review;
}
