/* SPDX-License-Identifier: GPL-2.0-only */
/* The rpcrdma section of the list in cm_reason.h. */
#ifndef _RDMA_CM_REASONS_RPCRDMA_H
#define _RDMA_CM_REASONS_RPCRDMA_H

#define RDMA_RPCRDMA_REASONS(R) \
	R(RPC_NO_ADDRESS, UNRESOLVED, "The NFS server's address could not be resolved", \
	  "Run 'cmstat check' with the server's address") \
	R(RPC_NO_ROUTE, UNRESOLVED, "No RDMA path to the NFS server was found", \
	  "Run 'cmstat check' with the server's address") \
	R(RPC_UNREACHABLE, SILENCE, "The connection manager gave up on reaching the NFS peer", \
	  "Check that it is up, speaks the same fabric and is not filtered") \
	R(RPC_NO_SERVICE, PEER, "The server has no NFS listener on that RDMA port", \
	  "Start nfsd with rdma=y in nfs.conf, and mount with its port") \
	R(RPC_CONNECT_FAILED, NONE, "An NFS connection could not be set up", \
	  "The code is the errno; look for a report from rdma_cm beside this one") \
	R(RPC_CONNECT_STALLED, SILENCE, "An NFS connection is still waiting for an answer", \
	  "Run 'cmstat check' with the server's address and port") \
	R(RPC_DEVICE_UNFIT, HOST, "The RDMA device lacks a feature that NFS needs", \
	  "Use a device with fast registration and RDMA Read, or proto=tcp") \
	R(RPC_ADDRESS_MOVED, HOST, "The local address moved to another RDMA port", \
	  "Nothing: NFS reconnects after a bonding failover") \
	R(RPC_PEER_CLOSED, PEER, "The NFS connection was closed or reset from the peer's side", \
	  "Run 'cmstat why' on the peer, which may have restarted") \
	R(RPC_PEER_SILENT, SILENCE, "No acknowledgment came from the NFS peer", \
	  "Check that it is up, the cable, and that both ends have the same MTU") \
	R(RPC_PEER_NOT_READY, PEER, "The NFS peer had no receive buffer for a message", \
	  "It granted more credits than it can take: look in its log") \
	R(RPC_TRANSFER_FAILED, NONE, "An NFS work request failed", \
	  "Run 'cmstat why' on the peer too, and read both kernel logs") \
	R(RPC_TIMEOUT, WAIT, "An RPC outlasted the mount's timeo and must be sent again", \
	  "Look for load on the server, or raise timeo") \
	R(RPC_RESEND, NONE, "An RPC had to be sent again, which takes a new connection", \
	  "If it repeats, look for expired credentials or garbled replies") \
	R(RPC_ABANDONED, HOST, \
	  "An interrupted RPC held memory or credits that the server could use", \
	  "Nothing: a signal or a soft timeout ended it, and NFS reconnects") \
	R(RPC_AWAITS_PATH, PATH, \
	  "An NFS call that may have run waits for the path that it was sent on", \
	  "Mend that path; from another address it could run twice. NFSv4.1 need not wait") \
	R(RPC_ONE_WAY, HOST, "An RPC that expects no reply used up a credit", \
	  "Nothing: the next RPC reconnects") \
	R(RPC_INJECTED, HOST, "A disconnect was injected", \
	  "Turn off fail_sunrpc in debugfs") \
	R(RPC_BAD_VERSION, PEER, "The peer does not speak RPC-over-RDMA version 1", \
	  "Check what is connecting to this port") \
	R(RPC_BAD_MESSAGE, PEER, "The peer sent a malformed RPC-over-RDMA message", \
	  "Capture the traffic and report it to the peer's vendor") \
	R(RPC_UNKNOWN_XID, NONE, "A reply matched no outstanding RPC", \
	  "Harmless after an interrupted RPC") \
	R(RPC_REFUSED, PEER, "The server answered an RPC with a transport error", \
	  "Code 1 is a wrong version, 2 a chunk it cannot use; look in its log") \
	R(RPC_TOO_LARGE, NONE, "An RPC message does not fit the space that it was given", \
	  "Lower rsize and wsize, or raise the inline sizes on both hosts") \
	R(RPC_CALLBACK_DROPPED, NONE, "An NFS callback arrived when none was allowed", \
	  "Harmless during an unmount; else the server ignores its credits")

#endif /* _RDMA_CM_REASONS_RPCRDMA_H */
