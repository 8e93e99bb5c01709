/* SPDX-License-Identifier: GPL-2.0-only */
/* The iw_cm section of the list in cm_reason.h. */
#ifndef _RDMA_CM_REASONS_IW_CM_H
#define _RDMA_CM_REASONS_IW_CM_H

#define RDMA_IW_CM_REASONS(R)						\
	R(IW_NO_ANSWER, "The iWARP peer did not answer in time",	\
	  "Check that the peer is up and accepts, and that no filter drops the TCP port") \
	R(IW_UNREACHABLE, "TCP could not reach the iWARP peer",		\
	  "Check the route and the link with 'ping'")			\
	R(IW_PORT_IN_USE, "The TCP port that iWARP needs is taken",	\
	  "iWARP shares ports with TCP: find the holder with 'ss -tanp'") \
	R(IW_NO_SUCH_QP, "The iWARP device has no queue pair with the given number", \
	  "On iWARP a program must create its queue pair before it connects or accepts") \
	R(IW_DRIVER_FAILED, "The iWARP driver could not set up the connection", \
	  "Compare read depths and MPA options, and see that the server does not send first") \
	R(IW_DRIVER_CONFUSED, "The iWARP driver sent an event that made no sense", \
	  "This is a fault in the driver: report it with the state history") \
	R(IW_CLOSED_IN_SETUP, "The TCP connection closed before iWARP was set up", \
	  "Run 'cmstat why' on the peer, and check that the port speaks iWARP") \
	R(IW_RESET, "The iWARP connection was reset",			\
	  "Look for a crash or a protocol error on the peer")		\
	R(IW_GIVEN_UP, "The program on this host gave up before the connection was set up", \
	  "Its own time limit may be too short")			\
	R(IW_CLOSE_TIMED_OUT, "An orderly iWARP close timed out and became a reset", \
	  "Check that the peer is still up")				\
	R(IW_LISTENER_CLOSED, "The listener closed before it saw the request", \
	  "Harmless if the service was being stopped")			\
	R(IW_LISTENER_RENEWED, "siw dropped this listener, and it was started again", \
	  "Look for a port scan or a TCP health check: it can reset connects that are under way") \
	R(IW_LISTENER_LOST, "siw dropped this listener, and it could not be started again", \
	  "Free the TCP port; outside the initial network namespace, restart the service") \
	R(IW_MAPPER_SILENT, "The port mapper did not answer, so the port was used unmapped", \
	  "Run iwpmd on both hosts or on neither, and let UDP port 3935 through") \
	R(IW_MAPPER_REFUSED, "The port mapper refused, so the port was used unmapped", \
	  "Look in iwpmd's log, and check that the peer listens on the port") \
	R(IW_MAPPER_BAD_MESSAGE, "A malformed or late message from the port mapper was dropped", \
	  "Look in iwpmd's log")					\
	R(IW_MAPPER_PEER_FORGOTTEN, "A peer that the port mapper announced never connected", \
	  "Look for a filter on the mapped TCP ports, or a flood on UDP port 3935")

#endif /* _RDMA_CM_REASONS_IW_CM_H */
