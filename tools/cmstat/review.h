/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef CMSTAT_REVIEW_H
#define CMSTAT_REVIEW_H

#include <sys/utsname.h>

#include "text.h"

struct review {
	struct text running;	/* the kernel's upstream version */
	const char *last;	/* the last of its series that was reviewed, or NULL */
	struct text warning;	/* empty if that covers it */
};

struct review review_of(const struct utsname *kernel);

#endif /* CMSTAT_REVIEW_H */
