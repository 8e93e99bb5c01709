/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * An iWARP connection id.  Locks, outermost first: the consumer's own,
 * call_mutex, the provider's, lock, the mailbox's.
 */
#ifndef _IWCM_H
#define _IWCM_H

#include <linux/kref.h>
#include <linux/mutex.h>
#include <rdma/iw_cm.h>
#include <rdma/cm_flight.h>
#include <rdma/cm_mailbox.h>
#include <rdma/cm_quirk.h>

#include "fsm.h"

/* Longer than TCP's SYN retries, the port mapper and MPA together. */
#define IWCM_SETUP_TIMEOUT_MS	180000
#define IWCM_CLOSE_TIMEOUT_MS	60000

struct iwcm_mapping;

/* An event on its way to the consumer. */
struct iwcm_notice {
	struct rdma_letter letter;
	enum iw_cm_event_type type;
	int status;
	u8 ird;
	u8 ord;
};

/**
 * struct iwcm_id - one listener or one connection
 * @cm: what the consumer and the provider see
 * @ref: the owner, the provider, the mailbox, and calls in progress
 * @provider_refs: how many of those are the provider's
 * @call_mutex: one call to the provider at a time; upcalls never take it
 * @mapping: our entry at the port mapper; @call_mutex, then the destroyer
 * @mapper_silent: the connect went ahead without the mapper's answer; @call_mutex
 * @may_listen_again: see siw_listen.c; @call_mutex
 * @box: this id's events; a listener's holds its children's requests
 * @timer: runs while iwcm_holds[] says so, and for siw_listen.c
 * @lock: guards the rest
 * @state: changed only by step.c
 * @qp: pinned while iwcm_holds[] says so
 * @connector: the task that waits for the port mapper or the provider's connect
 * @interruption: the errno for a connect that must not go on, or 0
 * @close_status: from a DISCONNECT, for a CLOSE that has none
 * @timeout_ms: the consumer's limit on setting up, or 0
 * @started: when the latest wait began
 * @deadline: when the wait ends, or ended
 * @backlog: how many requests may wait in @box
 * @waiting: how many do
 * @trail: the history
 * @opening: the request or the reply, which carries @private_data
 * @established: the passive side's success
 * @closed: the last event
 * @private_data_len: bytes in @private_data
 * @private_data: the peer's
 *
 * The table sends each event at most once, so no event needs an allocation.
 */
struct iwcm_id {
	struct iw_cm_id cm;
	struct kref ref;
	atomic_t provider_refs;
	struct mutex call_mutex;	/* calls to the provider */
	struct iwcm_mapping *mapping;
	bool mapper_silent;
	bool may_listen_again;
	struct rdma_mailbox box;
	struct delayed_work timer;

	spinlock_t lock;		/* all below */
	enum iwcm_state state;
	struct ib_qp *qp;
	struct task_struct *connector;
	int interruption;
	int close_status;
	u32 timeout_ms;
	unsigned long started;
	unsigned long deadline;
	int backlog;
	int waiting;
	struct rdma_trail trail;

	struct iwcm_notice opening;
	struct iwcm_notice established;
	struct iwcm_notice closed;
	u8 private_data_len;
	u8 private_data[U8_MAX];
};

/**
 * struct iwcm_args - what comes with an input; most inputs use one member or none
 * @param: for connect and accept; for reject, only its private data
 * @backlog: for listen
 * @error: what the failed call returned
 * @event: the provider's event
 * @child: the new id for a request
 */
struct iwcm_args {
	struct iw_cm_conn_param *param;
	int backlog;
	int error;
	const struct iw_cm_event *event;
	struct iwcm_id *child;
};

static inline struct iwcm_id *to_iwcm_id(struct iw_cm_id *cm_id)
{
	return container_of(cm_id, struct iwcm_id, cm);
}

static inline bool iwcm_has_quirk(struct iwcm_id *id, enum rdma_quirk quirk)
{
	return rdma_has_quirk(id->cm.device, quirk);
}

/* module.c */
extern struct workqueue_struct *iwcm_wq;
extern int iwcm_default_backlog;

/* id.c */
int iwcm_ids_init(void);
void iwcm_ids_exit(void);
struct iwcm_id *iwcm_id_alloc(struct ib_device *device, gfp_t gfp);
void iwcm_id_put(struct iwcm_id *id);
void iwcm_id_destroy(struct iwcm_id *id);
void iwcm_id_report(struct iwcm_id *id, enum rdma_reason reason, int code);
void iwcm_id_report_refusal(struct iwcm_id *child, enum rdma_reason reason,
			    int code);

/* siw_accept.c */
void iwcm_siw_accepted(struct iwcm_id *id);

/* siw_listen.c */
void iwcm_siw_note_listener(struct iwcm_id *id);
void iwcm_siw_released(struct iwcm_id *id);
bool iwcm_siw_clear_dropped(struct iwcm_id *id);
bool iwcm_siw_timer(struct iwcm_id *id);

/* step.c */
int iwcm_step(struct iwcm_id *id, enum iwcm_input input,
	      const struct iwcm_args *args);
int iwcm_step_may_sleep(struct iwcm_id *id, enum iwcm_input input,
			const struct iwcm_args *args);
void iwcm_interrupt_connect(struct iwcm_id *id, int error);
void iwcm_step_timer(struct work_struct *work);

/* upcall.c */
extern const struct rdma_mailbox_ops iwcm_mailbox_ops;
int iwcm_upcall(struct iw_cm_id *cm_id, struct iw_cm_event *event);

#endif /* _IWCM_H */
