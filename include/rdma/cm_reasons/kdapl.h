/* SPDX-License-Identifier: GPL-2.0-only */
/* The kdapl section of the list in cm_reason.h. */
#ifndef _RDMA_CM_REASONS_KDAPL_H
#define _RDMA_CM_REASONS_KDAPL_H

#define RDMA_KDAPL_REASONS(R) \
	R(DAT_UNREACHABLE, UNRESOLVED, "A DAT endpoint found no way to the peer", \
	  "Run 'cmstat check' on the peer's address") \
	R(DAT_WRONG_ADAPTER, HOST, \
	  "The peer is behind another RDMA device than the DAT adapter's", \
	  "Open the adapter on that device, or give it a local address") \
	R(DAT_TIMED_OUT, WAIT, "A DAT connect ran out of the time that its caller gave", \
	  "Check that the peer answers its requests, or allow more time") \
	R(DAT_NO_ANSWER, SILENCE, "No answer came from the peer of a DAT endpoint", \
	  "Run 'cmstat check' on the peer's address") \
	R(DAT_REFUSED, PEER, "The peer refused a DAT connection, with no data from its program", \
	  "Check the qualifier, and run 'cmstat why' on the peer") \
	R(DAT_SETUP_FAILED, HOST, "A call failed while this host set up a DAT connection", \
	  "Check that the peer had not given up, and the device's limits") \
	R(DAT_LINK_FAILED, NONE, "The connection manager lost a DAT connection", \
	  "See the report of rdma_cm for the same addresses") \
	R(DAT_TRANSFER_FAILED, NONE, "A transfer on a DAT endpoint failed", \
	  "Check buffer sizes and remote keys on both sides, and the MTU") \
	R(DAT_NO_PROGRESS, WAIT, "No transfer on a DAT endpoint completed for 30 seconds", \
	  "Check that the peer is up, and that it posts receives") \
	R(DAT_QP_FAILED, NONE, "The queue pair of a DAT endpoint failed", \
	  "Check that the peer keeps within the memory offered to it") \
	R(DAT_EVD_OVERFLOW, HOST, "A DAT event dispatcher had no room for a connection", \
	  "Take events faster, or make the dispatcher longer") \
	R(DAT_NOT_LISTENING, HOST, "The DAT service point was spent or was being freed", \
	  "A reserved service point takes one connection only")

#endif /* _RDMA_CM_REASONS_KDAPL_H */
