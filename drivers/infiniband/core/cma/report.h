/* SPDX-License-Identifier: GPL-2.0-only */
/* Telling the flight recorder. */
#ifndef _CMA_REPORT_H
#define _CMA_REPORT_H

#include "id.h"

extern const struct rdma_layer cma_layer;

/* An address, or a command and its pid, as words for a report. */
struct cma_words {
	char text[64];
};

const char *cma_words_address(struct cma_words *words, const union cma_addr *addr);
const char *cma_words_owner(struct cma_words *words, const struct rdma_owner *owner);
const char *cma_words_interface(struct cma_words *words, struct cma_id *id);

__printf(4, 5)
int cma_report_failure(struct cma_id *id, enum rdma_reason reason, int code,
		       const char *fmt, ...);
__printf(3, 4)
void cma_report_warning(struct cma_id *id, enum rdma_reason reason, const char *fmt, ...);
void cma_report_retract(struct cma_id *id, enum rdma_reason reason);
void cma_report_listening(struct cma_id *id);
void cma_report_connected(struct cma_id *id);
void cma_report_closed(struct cma_id *id);
void cma_report_end(struct cma_id *id, int code);
void cma_describe(struct cma_id *id, struct rdma_flight *flight, struct rdma_trail *lower_trail);

/* outage.c */
void cma_watch_start(struct cma_id *id);
void cma_watch_stop(struct cma_id *id);
void cma_outage_begin(struct cma_id *id, const struct rdma_flight *flight,
		      enum rdma_reason reason);
void cma_outage_end(struct cma_id *id, const struct rdma_flight *flight);

/* subnet.c */
bool cma_report_subnet(struct cma_id *id, int code);
void cma_report_no_path(struct cma_id *id, int code);

void cma_report_start(void);
void cma_report_stop(void);

#endif /* _CMA_REPORT_H */
