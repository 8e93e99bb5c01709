/* SPDX-License-Identifier: GPL-2.0-only */
/* The ib_cm section of the list in cm_reason.h. */
#ifndef _RDMA_CM_REASONS_IB_CM_H
#define _RDMA_CM_REASONS_IB_CM_H

#define RDMA_IB_CM_REASONS(R) \
	R(IB_REQ_UNANSWERED, SILENCE, "No answer came to the connection request", \
	  "Check the MAC address, the peer's RDMA device, and any filter on UDP 4791") \
	R(IB_REP_UNANSWERED, SILENCE, \
	  "The connection was accepted here, and no confirmation came", \
	  "Check that packets from this host reach the peer") \
	R(IB_DREQ_UNANSWERED, SILENCE, "No answer came to the disconnect", \
	  "The peer may be down or cut off") \
	R(IB_PEER_TOO_SLOW, PEER, "The peer asked for more time, and no answer followed", \
	  "Look for a program on the peer that is stuck in accepting") \
	R(IB_PEER_SILENT, SILENCE, "No answer came to the keepalive probes", \
	  "The peer may be down or cut off; see net.rdma_cm.keepalive_ms") \
	R(IB_PEER_FORGOT, PEER, "The peer answered keepalive that it has no such connection", \
	  "It has probably restarted") \
	R(IB_PEER_GAVE_UP, PEER, "The peer withdrew its request, or no longer knew of it", \
	  "Its program ended or timed out; this host may be slow to accept") \
	R(IB_WITHDRAWN, HOST, "The connection was closed here before an answer came", \
	  "If the program had waited long, treat the request as unanswered") \
	R(IB_REFUSED_BY_PEER_CM, PEER, "The peer's connection manager refused a parameter", \
	  "Look up the reject code, and compare the two hosts' GIDs and MTUs") \
	R(IB_STALE, NONE, "A queue pair number was still in use by an older connection", \
	  "Usual after a host has restarted; else look for two hosts with one GUID") \
	R(IB_BAD_PATH, NONE, "A request named a GID or partition that this host lacks", \
	  "Compare the two hosts' addresses, RoCE versions and partition keys") \
	R(IB_BAD_REQUEST, PEER, "A request had an impossible MTU or transport type", \
	  "This is a fault in the peer") \
	R(IB_MALFORMED, PEER, "A connection manager message was malformed", \
	  "This is a fault in the peer") \
	R(IB_NO_WAY_BACK, UNRESOLVED, \
	  "A message came from an address to which no way back was found", \
	  "Check the route and the neighbour entry for the sender") \
	R(IB_LINK_DOWN, HOST, \
	  "The source address was gone or its interface down, so nothing was sent", \
	  "Check 'ip address' and 'ip link'") \
	R(IB_SEND_FAILED, HOST, "This host's device failed to send a connection manager message", \
	  "Check the route to the peer, and any filter on outgoing packets") \
	R(IB_QP1_RESTARTED, HOST, \
	  "The device put queue pair 1 in error, and it was started again", \
	  "Usual on rxe after its link has been down, or a packet could not leave") \
	R(IB_OVERLOAD, HOST, "Too many connection manager messages were waiting", \
	  "Look for a flood of requests; honest peers will retry") \
	R(IB_CLOSE_CUT_SHORT, HOST, \
	  "A closed connection could not be kept until its peer had heard", \
	  "The device was going, or very many were closing at once") \
	R(IB_DUPLICATE, NONE, "A message arrived again", \
	  "Harmless; many of them point to packet loss or a slow program") \
	R(IB_UNEXPECTED, NONE, "A message arrived in a state that has no use for it", \
	  "Harmless; it was late or crossed another") \
	R(IB_UNKNOWN_ID, NONE, "A message named a connection that does not exist", \
	  "Harmless; it was late, or a keepalive probe") \
	R(IB_WRONG_QPN, NONE, "A disconnect named the wrong queue pair", \
	  "Harmless if the peer has keepalive on, which asks in this way") \
	R(IB_QP1_DOWN, HOST, "This host's queue pair 1 was being restarted, so nothing was sent", \
	  "Look for sends that cannot leave: a link that is down, or a filter") \
	R(IB_PEER_BUSY, PEER, "The peer has the request, and its program has not answered", \
	  "Look for a program on the peer that is stopped, or slow to accept") \
	R(IB_EVICTED, NONE, \
	  "The connection was closed because another claimed its peer's GUID and QP number", \
	  "The peer has restarted, or two hosts have one GUID, as cloned ones may") \
	R(IB_EVICTED_BY_PEER, NONE, \
	  "The peer closed this connection when another claimed this host's GUID and QP number", \
	  "Look for a cloned host, or a second device with this one's MAC address") \
	R(IB_DREQ_LATE, PATH, "A disconnect was sent for over a second with no answer", \
	  "Look for an outage of the path at that time") \
	R(IB_PEER_FAILED, NONE, "The peer closed the connection because it had failed there", \
	  "Run 'cmstat why' on the peer") \
	R(IB_PEER_KILLED, PEER, "The peer's program was killed while it had the connection", \
	  "Run 'cmstat why' on the peer, which names the program and the signal")

#endif /* _RDMA_CM_REASONS_IB_CM_H */
