/* SPDX-License-Identifier: GPL-2.0-only */
/* IB CM messages, decoded.  Pure: builds in user space too. */
#ifndef _CM_WIRE_H
#define _CM_WIRE_H

#include <linux/types.h>

#define CM_MAD_SIZE	256
#define CM_GID_SIZE	16
#define CM_INFO_SIZE	72

/* In the order of their attribute ids. */
enum cm_kind {
	CM_NO_MSG,
	CM_REQ,
	CM_MRA,
	CM_REJ,
	CM_REP,
	CM_RTU,
	CM_DREQ,
	CM_DREP,
	CM_SIDR_REQ,
	CM_SIDR_REP,
	CM_LAP,
	CM_APR,
	CM_NR_KINDS
};

/* The message that an MRA or a REJ is about. */
enum cm_subject {
	CM_ABOUT_REQ,
	CM_ABOUT_REP,
	CM_ABOUT_OTHER,
};

enum cm_transport {
	CM_TRANSPORT_RC,
	CM_TRANSPORT_UC,
	CM_TRANSPORT_RD,
	CM_TRANSPORT_EXTENDED,
};

#define CM_EXTENDED_XRC 1

/* The reject codes that pure code acts on; <rdma/ib_cm.h> has them all. */
enum cm_reject_code {
	CM_REJ_TIMEOUT = 4,
	CM_REJ_UNKNOWN_ID = 6,
	CM_REJ_STALE = 10,
};

struct cm_mad {
	u8 bytes[CM_MAD_SIZE];
};

/* "Local" and "remote" are as the sender sees them, here and below. */
struct cm_wire_path {
	u8 local_gid[CM_GID_SIZE];
	u8 remote_gid[CM_GID_SIZE];
	u32 local_lid;
	u32 remote_lid;
	u32 flow_label;
	u32 rate;
	u32 traffic_class;
	u32 hop_limit;
	u32 sl;
	u32 subnet_local;
	u32 ack_timeout;
};

/* The fields of every kind, in host order.  Those that a kind lacks are 0. */
struct cm_msg {
	enum cm_kind kind;
	u32 attr_mod;
	u64 tid;
	u32 local_id;		/* a SIDR REQ's request id */
	u32 remote_id;		/* a SIDR REP's request id */
	u64 service_id;
	u64 guid;
	u32 vendor_id;

	u32 qpn;		/* the receiver's in a DREQ or LAP */
	u32 eecn;		/* an XRC target's QP number */
	u32 qkey;
	u32 psn;
	u32 pkey;
	u32 mtu;
	u32 transport;
	u32 extended_transport;
	u32 responder_resources;
	u32 initiator_depth;
	u32 flow_control;
	u32 retry_count;
	u32 rnr_retry_count;
	u32 srq;
	u32 target_ack_delay;
	u32 failover;

	u32 local_timeout;
	u32 remote_timeout;
	u32 max_retries;
	u32 service_timeout;

	u32 subject;
	u32 code;		/* a reject reason or a status */

	struct cm_wire_path primary;
	struct cm_wire_path alternate;

	/* After decoding, these point into the MAD. */
	const void *info;
	const void *data;
	u32 info_len;
	u32 data_len;
};

static inline bool cm_is_request(enum cm_kind kind)
{
	return kind == CM_REQ || kind == CM_SIDR_REQ;
}

bool cm_wire_decode(const struct cm_mad *mad, struct cm_msg *msg);
bool cm_wire_fits(const struct cm_msg *msg);
void cm_wire_encode(const struct cm_msg *msg, struct cm_mad *mad);
enum cm_kind cm_wire_kind(const struct cm_mad *mad);
const char *cm_kind_name(enum cm_kind kind);

#endif /* _CM_WIRE_H */
