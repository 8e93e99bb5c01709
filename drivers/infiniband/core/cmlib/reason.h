/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _CMLIB_REASON_H
#define _CMLIB_REASON_H

#include <rdma/cm_reason.h>

/* See cm_reason.h. */
enum flight_where {
	FLIGHT_WHERE_NONE,
	FLIGHT_WHERE_HOST,
	FLIGHT_WHERE_PATH,
	FLIGHT_WHERE_PEER,
	FLIGHT_WHERE_SERVER,
	FLIGHT_WHERE_ROUTE,
	FLIGHT_WHERE_UNRESOLVED,
	FLIGHT_WHERE_SILENCE,
	FLIGHT_WHERE_WAIT,
};

struct flight_reason {
	const char *name;
	const char *layer;
	const char *cause;
	const char *advice;
	enum flight_where where;
};

const struct flight_reason *flight_reason(enum rdma_reason reason);

#endif /* _CMLIB_REASON_H */
