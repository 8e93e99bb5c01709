/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The one list of reasons for a drop, a refusal or a failure.  It yields the
 * enum, the strings, the counters and the troubleshooting page, and builds in
 * user space too.
 *
 * An entry is R(NAME, where, cause, advice).  The cause states only what the code
 * saw, and any guess goes in the advice.  Names are ABI and are never reused;
 * numbers are private to one build.  "Where" is one of:
 *
 *   HOST, PATH, PEER  that side failed
 *   SERVER            the side that listens, whichever that is
 *   NONE              it is not known, or nothing failed
 *   ROUTE             this host, and a report says what its routes show
 *   UNRESOLVED        the same, but the path if they show nothing wrong
 *   SILENCE           the path, unless this host is seen to be unable to send,
 *                     which then becomes the reason
 *   WAIT              the same for a time limit, which says nothing of where
 */
#ifndef _RDMA_CM_REASON_H
#define _RDMA_CM_REASON_H

#include <rdma/cm_reasons/ib_cm.h>
#include <rdma/cm_reasons/iw_cm.h>
#include <rdma/cm_reasons/kdapl.h>
#include <rdma/cm_reasons/rdma_cm.h>
#include <rdma/cm_reasons/rdma_ucm.h>
#include <rdma/cm_reasons/rds.h>
#include <rdma/cm_reasons/rpcrdma.h>

/* Reasons that any layer may give. */
#define RDMA_COMMON_REASONS(R) \
	R(NONE, NONE, "Nothing went wrong", "") \
	R(NO_MEMORY, HOST, "The kernel was short of memory", \
	  "Look for memory pressure on this host") \
	R(REPORT_NOT_KEPT, NONE, "A failure was counted, but its report was not kept", \
	  "Refusals are sampled in a flood: use 'cmstat counters' for totals") \
	R(WRONG_STATE, HOST, "A call was made in a state that does not allow it", \
	  "This is a fault or a harmless race in the calling program") \
	R(DEVICE_REMOVED, HOST, "The RDMA device was removed", \
	  "Check 'rdma link' and the kernel log") \
	R(NO_LISTENER, SERVER, "The answer was that nothing listens on the requested RDMA port", \
	  "Start the service, or check the port; on iWARP a firewall's reject looks the same") \
	R(BACKLOG_FULL, HOST, "The listener's backlog was full", \
	  "Accept faster, or raise the backlog") \
	R(REJECTED_HERE, HOST, "The program on this host rejected the connection", \
	  "Look in that program's log") \
	R(REJECTED_BY_PEER, PEER, \
	  "The peer rejected the connection, or reset it in the handshake", \
	  "Run 'cmstat why' on the peer, or look in its service's log") \
	R(INTERFACE_DOWN, HOST, "This host's interface is down, or has no carrier", \
	  "Check 'ip link', the cable and the switch's port") \
	R(ADDRESS_GONE, HOST, "The connection's local address is no longer on this host", \
	  "Check 'ip address', and what removed or moved it") \
	R(CONNECT_SLOW, NONE, "A connection was made only after a stall", \
	  "Look for an outage or heavy loss at that time, or a busy peer") \
	R(LINK_FLAPPING, NONE, "The connection keeps coming up and failing", \
	  "If only large transfers fail, compare the MTUs of both hosts and the switches") \
	R(PEER_CLOSED, PEER, "The peer closed the connection", \
	  "Look in the log of the peer's service") \
	R(PATH_SILENT, SILENCE, "No answer came over one of the peer's paths", \
	  "Check that cable and the peer's port; let ICMP echo through on every path") \
	R(PATH_WRONG_PEER, PEER, "An alternate address answered as another host", \
	  "Compare 'cmpath show' with that host's addresses") \
	R(PATH_FAILOVER, NONE, "A connection left a path that had failed", \
	  "See 'cmpath show'") \
	R(PATH_CHANGED, NONE, "A working connection moved to a better path", \
	  "Nothing: a path has returned, or the table has changed")

#define RDMA_REASONS(R)			\
	RDMA_COMMON_REASONS(R)		\
	RDMA_IB_CM_REASONS(R)		\
	RDMA_IW_CM_REASONS(R)		\
	RDMA_RDMA_CM_REASONS(R)		\
	RDMA_RDMA_UCM_REASONS(R)	\
	RDMA_RDS_REASONS(R)		\
	RDMA_RPCRDMA_REASONS(R)		\
	RDMA_KDAPL_REASONS(R)

#define RDMA_REASON_ENUMERATOR(name, where, cause, advice) RDMA_REASON_##name,

enum rdma_reason {
	RDMA_REASONS(RDMA_REASON_ENUMERATOR)
	RDMA_NR_REASONS
};

/* Which part failed.  Silence is put down to the path, though the peer may be dead. */
enum rdma_side {
	RDMA_SIDE_UNKNOWN,
	RDMA_SIDE_HOST,
	RDMA_SIDE_PATH,
	RDMA_SIDE_PEER,
};

#endif /* _RDMA_CM_REASON_H */
