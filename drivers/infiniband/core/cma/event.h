/* SPDX-License-Identifier: GPL-2.0-only */
/* Telling the consumer. */
#ifndef _CMA_EVENT_H
#define _CMA_EVENT_H

#include <rdma/cm_mailbox.h>
#include <rdma/cm_reason.h>
#include <rdma/rdma_cm.h>

#include "fsm.h"

struct cma_id;

enum {
	CMA_DELIVER,	/* the event is filled in */
	CMA_SUPPRESS,	/* the consumer is not to hear of this */
};

/*
 * Apply @arg to a live id, under its handler mutex, and fill in the zeroed
 * @event.  Returns CMA_DELIVER, CMA_SUPPRESS, or an errno to destroy the id untold.
 */
typedef int cma_translator(struct cma_id *id, const void *arg,
			   struct rdma_cm_event *event);

/**
 * struct cma_letter - an event that waits in an id's mailbox
 * @link: the mailbox's part
 * @translate: is given the letter as its argument
 * @done: called once the letter has been delivered or discarded; may be NULL
 */
struct cma_letter {
	struct rdma_letter link;
	cma_translator *translate;
	void (*done)(struct cma_letter *letter);
};

static inline void cma_letter_init(struct cma_letter *letter, cma_translator *translate)
{
	rdma_letter_init(&letter->link);
	letter->translate = translate;
}

void cma_event_init(struct cma_id *id);
void cma_handler_lock(struct cma_id *id);
bool cma_handler_trylock(struct cma_id *id);
int cma_event_from_lower(struct cma_id *id, cma_translator *translate, const void *arg);
bool cma_event_try_from_lower(struct cma_id *id, cma_translator *translate, const void *arg,
			      int *result);
int cma_event_offer(struct cma_id *child, cma_translator *translate, const void *request);
void cma_event_from_host(struct cma_id *id, cma_translator *translate, const void *arg);
bool cma_event_post(struct cma_id *id, struct cma_letter *letter);
void cma_event_answer(struct cma_id *id);

/* The ends of most translators. */
int cma_event_step(struct cma_id *id, struct rdma_cm_event *event,
		   enum rdma_cm_event_type type, enum cma_input input);
int cma_event_close(struct cma_id *id, struct rdma_cm_event *event);
int cma_event_request(struct cma_id *id, struct rdma_cm_event *event);
int cma_event_end(struct cma_id *id, struct rdma_cm_event *event,
		  enum rdma_cm_event_type type, int status, enum rdma_reason reason);

int cma_event_start(void);
void cma_event_stop(void);

#endif /* _CMA_EVENT_H */
