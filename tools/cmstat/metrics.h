/* SPDX-License-Identifier: GPL-2.0-only */
/* Prometheus's text format.  No label names a peer or a user, so the series are few. */
#ifndef CMSTAT_METRICS_H
#define CMSTAT_METRICS_H

#include "recorder.h"

void metrics_print(const struct entries *counters);

#endif
