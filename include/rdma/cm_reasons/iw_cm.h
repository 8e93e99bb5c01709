/* SPDX-License-Identifier: GPL-2.0-only */
/* The iw_cm section of the list in cm_reason.h. */
#ifndef _RDMA_CM_REASONS_IW_CM_H
#define _RDMA_CM_REASONS_IW_CM_H

#define RDMA_IW_CM_REASONS(R) \
	R(IW_NO_ANSWER, SILENCE, "No answer came from the iWARP peer in time", \
	  "Check that the peer is up and accepts, and that no filter drops the TCP port") \
	R(IW_UNREACHABLE, UNRESOLVED, "TCP found the iWARP peer unreachable", \
	  "Check the route and the link with 'ping'") \
	R(IW_PORT_IN_USE, HOST, "The TCP port that iWARP needs is taken", \
	  "iWARP shares ports with TCP: find the holder with 'ss -tanp'") \
	R(IW_SOURCE_REFUSED, ROUTE, "The iWARP driver could not use the source address", \
	  "Check 'ip address'; siw cannot use an address in a VRF") \
	R(IW_NO_SUCH_QP, HOST, "The iWARP device has no queue pair with the given number", \
	  "On iWARP a program must create its queue pair before it connects or accepts") \
	R(IW_DRIVER_FAILED, NONE, "The iWARP driver failed the connection's set-up", \
	  "Compare read depths and MPA options, and see that the server does not send first") \
	R(IW_DRIVER_CONFUSED, HOST, "The iWARP driver sent an event that made no sense", \
	  "This is a fault in the driver: report it with the state history") \
	R(IW_CLOSED_IN_SETUP, NONE, "The TCP connection closed before iWARP was set up", \
	  "Run 'cmstat why' on the peer, and check that the port speaks iWARP") \
	R(IW_RESET, NONE, "The iWARP connection was reset", \
	  "Look for a crash or a protocol error on the peer") \
	R(IW_GIVEN_UP, HOST, "The program on this host gave up before the connection was set up", \
	  "Its own time limit may be too short") \
	R(IW_CLOSE_TIMED_OUT, SILENCE, "An orderly iWARP close timed out and became a reset", \
	  "Check that the peer is still up") \
	R(IW_LISTENER_CLOSED, HOST, "The listener closed before it saw the request", \
	  "Harmless if the service was being stopped") \
	R(IW_LISTENER_RENEWED, HOST, "siw dropped this listener, and it was started again", \
	  "Look for a port scan or a TCP health check: it can reset connects that are under way") \
	R(IW_LISTENER_LOST, HOST, "siw dropped this listener, and it could not be started again", \
	  "Free the TCP port; outside the initial network namespace, restart the service") \
	R(IW_MAPPER_SILENT, NONE, \
	  "The port mapper did not answer, so the port was used unmapped", \
	  "Run iwpmd on both hosts or on neither, and let UDP port 3935 through") \
	R(IW_MAPPER_REFUSED, NONE, "The port mapper refused, so the port was used unmapped", \
	  "Look in iwpmd's log, and check that the peer listens on the port") \
	R(IW_MAPPER_BAD_MESSAGE, HOST, \
	  "A malformed or late message from the port mapper was dropped", \
	  "Look in iwpmd's log") \
	R(IW_MAPPER_PEER_FORGOTTEN, NONE, \
	  "A peer that the port mapper announced never connected", \
	  "Look for a filter on the mapped TCP ports, or a flood on UDP port 3935")

#endif /* _RDMA_CM_REASONS_IW_CM_H */
