/* SPDX-License-Identifier: GPL-2.0-only */
/* The rds section of the list in cm_reason.h. */
#ifndef _RDMA_CM_REASONS_RDS_H
#define _RDMA_CM_REASONS_RDS_H

#define RDMA_RDS_REASONS(R) \
	R(RDS_NO_TRANSPORT, HOST, "No RDS transport is loaded", \
	  "Run 'modprobe rds_rdma' or 'modprobe rds_tcp'") \
	R(RDS_NOT_LOCAL, HOST, "The address to bind is not local in the main routing table", \
	  "Bind to an address of this namespace that is in no VRF") \
	R(RDS_NO_DEVICE, HOST, "The address is on an interface that has no RDMA device", \
	  "Bind another address, add a device with 'rdma link add', or load rds_tcp") \
	R(RDS_UNFIT_DEVICE, HOST, "The RDMA device cannot carry RDS", \
	  "Use a device with fast memory registration, or load rds_tcp") \
	R(RDS_NAMESPACE, HOST, "RDS over RDMA works only in the initial network namespace", \
	  "Run the program in the initial namespace, or load rds_tcp") \
	R(RDS_UNRESOLVED, UNRESOLVED, "The RDS peer's address could not be resolved", \
	  "Check the route and 'ip neighbour', and that the peer is up") \
	R(RDS_NO_ANSWER, SILENCE, "No answer came to an RDS connection request", \
	  "Check that the peer is up, on the same kind of fabric, and not behind a filter") \
	R(RDS_NO_LISTENER, PEER, "The peer has no RDS listener", \
	  "Load the same transport, rds_rdma or rds_tcp, on the peer") \
	R(RDS_CROSSED, NONE, \
	  "An RDS attempt was turned down, as it is when both hosts start one", \
	  "None is needed") \
	R(RDS_REFUSED, PEER, "The RDS peer keeps refusing the connection", \
	  "Run 'cmstat why' on the peer, or read its kernel log") \
	R(RDS_REPLACED, NONE, "The RDS peer connected again while the link seemed up", \
	  "The peer restarted or lost the link first: look there") \
	R(RDS_PEER_RESTARTED, PEER, "The RDS peer has restarted", \
	  "Messages that it had received but not read are gone") \
	R(RDS_PEER_CLOSED, PEER, "The RDS link was closed or reset from the peer's side", \
	  "Run 'cmstat why' on the peer, or read its kernel log") \
	R(RDS_PEER_SILENT, SILENCE, "No acknowledgment came from the RDS peer", \
	  "Check the cable, the peer, and that both ends have the same MTU") \
	R(RDS_ADDRESS_MOVED, HOST, "The local address moved to another port", \
	  "None is needed after a bonding failover") \
	R(RDS_LINK_ERROR, NONE, "The RDS link failed", \
	  "The details give the device's or the socket's own error") \
	R(RDS_SETUP_FAILED, HOST, "An RDS link could not be set up on this host", \
	  "The details name the step; check the device's limits and free memory") \
	R(RDS_REMOTE_ACCESS, PEER, "The RDS peer refused an RDMA operation", \
	  "The program used a wrong or freed cookie, or went outside the region") \
	R(RDS_BAD_REQUEST, PEER, "An RDS connection request was malformed", \
	  "Check what on the peer connects to the RDS port") \
	R(RDS_UNKNOWN_PATH, NONE, \
	  "An RDS request came by an alternate path that this host's table does not allow", \
	  "Give both hosts an entry with 'cmpath set', and check that the address is this host's") \
	R(RDS_BAD_VERSION, PEER, "The peer speaks an unsupported version of RDS", \
	  "The peer must speak version 3.1 or 4.1") \
	R(RDS_BAD_FRAME, NONE, "A malformed RDS message arrived", \
	  "Suspect the peer's software or corruption on the path") \
	R(RDS_TOO_MANY_PEERS, HOST, "The limit on RDS connections was reached", \
	  "Raise net.rds.max_connections, or net.rds.ib.max_accepted_links") \
	R(RDS_OVERRUN, PEER, "An RDS peer kept sending to a congested port", \
	  "Read the socket faster, or raise net.rds.max_receive_backlog") \
	R(RDS_RESET, HOST, "An RDS link was reset to apply a setting, or for a fresh map", \
	  "None is needed") \
	R(RDS_STALLED, WAIT, \
	  "An RDS link stalled while it held memory that a program wanted back", \
	  "Check the cable and the peer; the link was reset for a cancel or a close")

#endif /* _RDMA_CM_REASONS_RDS_H */
