/* SPDX-License-Identifier: GPL-2.0-only */
/* The rdma_ucm section of the list in cm_reason.h. */
#ifndef _RDMA_CM_REASONS_RDMA_UCM_H
#define _RDMA_CM_REASONS_RDMA_UCM_H

#define RDMA_RDMA_UCM_REASONS(R) \
	R(UCM_EVENTS_UNREAD, HOST, "A program has left too many events of one connection unread", \
	  "The program must read its RDMA event channel") \
	R(UCM_USER_LIMIT, HOST, "A user holds as many RDMA ids and multicast joins as one may", \
	  "Look for a program that leaks ids, or raise net.rdma_ucm.max_user_ids") \
	R(UCM_NOT_ACCEPTED, HOST, \
	  "An event was dropped because the program had not yet accepted", \
	  "The peer probably gave up: accept sooner") \
	R(UCM_LISTENER_CLOSED, HOST, "The listener closed before its program read the request", \
	  "Harmless if the service was being stopped") \
	R(UCM_CREDENTIALS_CHANGED, HOST, "An RDMA channel was used with changed credentials", \
	  "Open the channel after fork, setuid or exec, not before")

#endif /* _RDMA_CM_REASONS_RDMA_UCM_H */
