/* SPDX-License-Identifier: GPL-2.0-only */
/* Prometheus's text format.  Labels name only what the administrator has set up. */
#ifndef CMSTAT_METRICS_H
#define CMSTAT_METRICS_H

#include "recorder.h"

void metrics_print(const struct entries *counters);

#endif
