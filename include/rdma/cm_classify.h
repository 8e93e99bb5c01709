/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Sorts whatever ends a connection into a few faults, and says in words what was
 * seen and on which side.  A consumer only decides what to do about each.
 */
#ifndef _RDMA_CM_CLASSIFY_H
#define _RDMA_CM_CLASSIFY_H

#include <linux/types.h>
#include <rdma/cm_reason.h>

struct rdma_cm_event;

/**
 * enum rdma_fault - what went wrong
 * @RDMA_FAULT_NONE: nothing
 * @RDMA_FAULT_NO_MEMORY: on this host
 * @RDMA_FAULT_NO_DEVICE: none serves the address
 * @RDMA_FAULT_DEVICE_UNFIT: it lacks a feature
 * @RDMA_FAULT_DEVICE_REMOVED: it is going
 * @RDMA_FAULT_ADDRESS_MOVED: the local address is now on another port
 * @RDMA_FAULT_NO_ROUTE: this host has none, or no usable source
 * @RDMA_FAULT_CALL: a call failed with an errno that says no more
 * @RDMA_FAULT_WORK: a work request or the QP failed in some other way than below
 * @RDMA_FAULT_FLUSH: the QP was in error already, for a cause that is not known
 * @RDMA_FAULT_NO_NEIGHBOUR: no answer to ARP, or the host is said to be unreachable
 * @RDMA_FAULT_NO_PATH: the route could not be resolved
 * @RDMA_FAULT_NO_ANSWER: the CM or TCP gave up waiting
 * @RDMA_FAULT_SILENCE: a connection that was up heard nothing
 * @RDMA_FAULT_NO_LISTENER: the peer says that it has none
 * @RDMA_FAULT_REJECTED: the peer's consumer, or its stack in that name, refused
 * @RDMA_FAULT_WITHDRAWN: the peer dropped its part of the handshake
 * @RDMA_FAULT_STALE: the peer still had an older connection to this QP
 * @RDMA_FAULT_REFUSED: the peer's CM refused a parameter
 * @RDMA_FAULT_CLOSED: the peer's side closed
 * @RDMA_FAULT_RESET: or ended the connection abruptly
 * @RDMA_FAULT_NOT_READY: the peer had no receive
 * @RDMA_FAULT_ACCESS: the peer refused an RDMA operation's key or range
 * @RDMA_NR_FAULTS: how many there are
 */
enum rdma_fault {
	RDMA_FAULT_NONE,
	RDMA_FAULT_NO_MEMORY,
	RDMA_FAULT_NO_DEVICE,
	RDMA_FAULT_DEVICE_UNFIT,
	RDMA_FAULT_DEVICE_REMOVED,
	RDMA_FAULT_ADDRESS_MOVED,
	RDMA_FAULT_NO_ROUTE,
	RDMA_FAULT_CALL,
	RDMA_FAULT_WORK,
	RDMA_FAULT_FLUSH,
	RDMA_FAULT_NO_NEIGHBOUR,
	RDMA_FAULT_NO_PATH,
	RDMA_FAULT_NO_ANSWER,
	RDMA_FAULT_SILENCE,
	RDMA_FAULT_NO_LISTENER,
	RDMA_FAULT_REJECTED,
	RDMA_FAULT_WITHDRAWN,
	RDMA_FAULT_STALE,
	RDMA_FAULT_REFUSED,
	RDMA_FAULT_CLOSED,
	RDMA_FAULT_RESET,
	RDMA_FAULT_NOT_READY,
	RDMA_FAULT_ACCESS,
	RDMA_NR_FAULTS
};

/**
 * struct rdma_verdict - one event, completion or errno, sorted
 * @fault: what went wrong
 * @side: where
 * @code: the raw status
 * @words: a constant sentence on what was seen; NULL if nothing went wrong
 */
struct rdma_verdict {
	enum rdma_fault fault;
	enum rdma_side side;
	int code;
	const char *words;
};

struct rdma_verdict rdma_classify_errno(int err);
struct rdma_verdict rdma_classify_event(const struct rdma_cm_event *event);
struct rdma_verdict rdma_classify_completion(int status, bool iwarp);
struct rdma_verdict rdma_classify_qp_event(int event);

#endif /* _RDMA_CM_CLASSIFY_H */
