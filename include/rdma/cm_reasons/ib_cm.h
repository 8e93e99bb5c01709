/* SPDX-License-Identifier: GPL-2.0-only */
/* The ib_cm section of the list in cm_reason.h. */
#ifndef _RDMA_CM_REASONS_IB_CM_H
#define _RDMA_CM_REASONS_IB_CM_H

#define RDMA_IB_CM_REASONS(R)						\
	R(IB_REQ_UNANSWERED, "The peer never answered the connection request", \
	  "Check that the peer has the same kind of RDMA device, and no filter on UDP 4791") \
	R(IB_REP_UNANSWERED, "The peer never confirmed the accepted connection", \
	  "Check that packets from this host reach the peer")		\
	R(IB_DREQ_UNANSWERED, "The peer never confirmed the disconnect", \
	  "The peer may be down or cut off")				\
	R(IB_PEER_TOO_SLOW, "The peer asked for more time, then never answered", \
	  "Look for a program on the peer that is stuck in accepting")	\
	R(IB_PEER_SILENT, "The peer stopped answering keepalive probes", \
	  "The peer may be down or cut off; see net.rdma_cm.keepalive_ms") \
	R(IB_PEER_GAVE_UP, "The peer withdrew its request before it was answered", \
	  "Its program ended or timed out; this host may be slow to accept") \
	R(IB_WITHDRAWN, "The connection was closed here before the peer answered", \
	  "If the program had waited long, treat the request as unanswered") \
	R(IB_REFUSED_BY_PEER_CM, "The peer's connection manager refused a parameter", \
	  "Look up the reject code, and compare the two hosts' GIDs and MTUs") \
	R(IB_STALE, "A queue pair number was still in use by an older connection", \
	  "Usual after a host has restarted; the older connection is closed") \
	R(IB_BAD_PATH, "A request named a GID or partition that this host lacks", \
	  "Compare the two hosts' addresses, RoCE versions and partition keys") \
	R(IB_BAD_REQUEST, "A request had an impossible MTU or transport type", \
	  "This is a fault in the peer")				\
	R(IB_MALFORMED, "A connection manager message was malformed",	\
	  "This is a fault in the peer")				\
	R(IB_NO_WAY_BACK, "A message came from an address that cannot be answered", \
	  "Check the route and the neighbour entry for the sender")	\
	R(IB_LINK_DOWN, "The source address or its interface was gone, so nothing was sent", \
	  "Check 'ip address'; rxe works only in the initial namespace")	\
	R(IB_SEND_FAILED, "The device failed to send a connection manager message", \
	  "Check the route to the peer, and any filter on outgoing packets") \
	R(IB_QP1_RESTARTED, "The device put queue pair 1 in error, and it was started again", \
	  "Usual on rxe after its link has been down, or a packet could not leave") \
	R(IB_OVERLOAD, "Too many connection manager messages were waiting", \
	  "Look for a flood of requests; honest peers will retry")	\
	R(IB_CLOSE_CUT_SHORT, "A closed connection could not be kept until its peer had heard", \
	  "The device was going, or very many were closing at once")	\
	R(IB_DUPLICATE, "A message arrived again",			\
	  "Harmless; many of them point to packet loss or a slow program") \
	R(IB_UNEXPECTED, "A message arrived in a state that has no use for it", \
	  "Harmless; it was late or crossed another")			\
	R(IB_UNKNOWN_ID, "A message named a connection that does not exist", \
	  "Harmless; it was late, or a keepalive probe")		\
	R(IB_WRONG_QPN, "A disconnect named the wrong queue pair",	\
	  "This is a fault in the peer")

#endif /* _RDMA_CM_REASONS_IB_CM_H */
