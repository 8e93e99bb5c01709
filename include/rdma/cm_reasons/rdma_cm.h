/* SPDX-License-Identifier: GPL-2.0-only */
/* The rdma_cm section of the list in cm_reason.h. */
#ifndef _RDMA_CM_REASONS_RDMA_CM_H
#define _RDMA_CM_REASONS_RDMA_CM_H

#define RDMA_RDMA_CM_REASONS(R) \
	R(BAD_ADDRESS, HOST, "The program gave an address that cannot be used", \
	  "Check its family; an IPv6 link-local address needs an interface") \
	R(ADDRESS_NOT_LOCAL, HOST, "No interface in this network namespace has the address", \
	  "Compare it with 'ip address'") \
	R(PORT_IN_USE, HOST, "Another RDMA program holds the port", \
	  "Stop that program or choose another port; 'ss' does not show RDMA ports") \
	R(PORT_PRIVILEGED, HOST, "A port below 1024 needs CAP_NET_BIND_SERVICE", \
	  "Choose a higher port, or grant the capability") \
	R(PORTS_EXHAUSTED, HOST, "No local RDMA port was free", \
	  "Widen net.ipv4.ip_local_port_range") \
	R(NO_DEVICE, HOST, "The interface has no RDMA device", \
	  "Use an interface that 'rdma link' shows, or add a device with 'rdma link add'") \
	R(NO_GID, HOST, "The RDMA device has no GID for the source address", \
	  "Check that the interface is up and has the address, and the port's default RoCE mode") \
	R(SOFT_ROCE_NAMESPACE, HOST, \
	  "This kernel's soft RoCE works only in the initial network namespace", \
	  "Run in the initial namespace, or use siw or an adapter") \
	R(NO_ROUTE, ROUTE, "This host's route look-up for the peer failed", \
	  "Check the address, 'ip route get' and 'ip rule'") \
	R(NO_NEIGHBOUR, SILENCE, "No answer came to ARP or neighbour discovery", \
	  "Check the address, the link, and that the peer is up") \
	R(PORT_DOWN, HOST, "The RDMA device's port is down", \
	  "Check the cable, the switch's port and 'ip link'; 'rdma link' shows the state") \
	R(NO_SUBNET_MANAGER, PATH, "No answer has come from a subnet manager", \
	  "Start opensm on one host of the subnet, or the switch's own manager") \
	R(NOT_IN_PARTITION, HOST, "The InfiniBand port is not in the interface's partition", \
	  "Add the port in the subnet manager's partitions.conf, or use another interface") \
	R(NO_PATH, PATH, "The subnet administrator gave no path to the peer", \
	  "Check the subnet manager, the peer's port and the partition") \
	R(MTU_TOO_SMALL, HOST, "The interface's MTU is too small for RoCE", \
	  "Raise the interface's MTU") \
	R(PATH_MTU_MISMATCH, PATH, "The peer's path MTU is above what this host can carry", \
	  "Give both interfaces the same MTU, or large transfers will hang") \
	R(LISTEN_FAILED, HOST, "The RDMA device could not listen", \
	  "On iWARP, look for a TCP socket on the same port") \
	R(LISTEN_NO_DEVICE, HOST, "A program is listening, but there is no RDMA device", \
	  "Load the adapter's driver, or add a device with 'rdma link add'") \
	R(LISTENER_ELSEWHERE, HOST, "The port's listener is bound to another address", \
	  "Connect to that address, or bind the listener to the wildcard") \
	R(REQUEST_NOT_IP, PEER, "A request for an IP service had no valid IP header", \
	  "The peer uses AF_IB or the raw IB CM; make it use IP addresses") \
	R(REQUEST_INTERFACE, HOST, "A request arrived for an interface that is down or missing", \
	  "Check 'ip link', and on InfiniBand that IPoIB has the address") \
	R(REVERSE_PATH, ROUTE, \
	  "No route back to the peer leaves by the interface that its request came by", \
	  "Check 'ip route get' for the peer's address") \
	R(WRONG_QP_TYPE, NONE, "The request's QP type is not the listener's", \
	  "Make both programs use the same QP type") \
	R(WRONG_QKEY, NONE, "The Q_Key is not the one already in use", \
	  "Make both programs use the same Q_Key") \
	R(CONNECT_FAILED, NONE, "The connection could not be started or completed", \
	  "The error code says why; check the program's parameters") \
	R(ACCEPT_FAILED, NONE, "The connection could not be accepted", \
	  "The error code says why; the peer may have given up first") \
	R(QP_SETUP_FAILED, HOST, "The device refused to make the QP ready", \
	  "Check the responder resources and initiator depth against the device's limits") \
	R(CONNECT_ABANDONED, WAIT, "The connection was closed here before an answer came", \
	  "Run 'cmstat check' on the peer's address") \
	R(PEER_SILENT, SILENCE, "No answer came from the peer", \
	  "Check that the peer is up, and any filter between the hosts") \
	R(CONNECTION_LOST, NONE, "The connection ended with an error", \
	  "Run 'cmstat why' on the peer") \
	R(NEIGHBOUR_MOVED, SILENCE, "The neighbour table has a new MAC address for the peer", \
	  "Reconnect; look for a failover or a duplicate IP address") \
	R(BOND_FAILOVER, HOST, "The bond failed over to a port with another MAC address", \
	  "Reconnect; check the link that failed") \
	R(JOIN_FAILED, NONE, "A multicast group could not be joined, or was lost", \
	  "RoCE v2 takes only IPv4 groups; on InfiniBand, check the subnet manager") \
	R(REQUEST_WAITING, HOST, "A request is waiting for the program on this host to answer", \
	  "See whether the program is stopped or stuck") \
	R(REQUEST_DROPPED, HOST, \
	  "The request was closed here with neither an accept nor a reject", \
	  "Look in the program's log; its listener may have closed") \
	R(PROGRAM_ENDED, HOST, "The program on this host ended without closing the connection", \
	  "Look in its log, and in the kernel's for a crash or a lack of memory") \
	R(QP_FAILED, NONE, "The queue pair was in error when its module closed the connection", \
	  "Look in the kernel log for the module's own error, and on the peer")

#endif /* _RDMA_CM_REASONS_RDMA_CM_H */
