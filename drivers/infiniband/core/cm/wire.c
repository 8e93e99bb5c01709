// SPDX-License-Identifier: GPL-2.0-only
/*
 * The IB CM wire format (IBTA volume 1, chapter 12).  One list of fields per
 * message drives both directions, so they cannot disagree.  Pure.
 */
#include <linux/stddef.h>
#include <linux/string.h>

#include "wire.h"

#define MAD_HEADER	24
#define MAD_ATTR_ID	16
#define FIRST_ATTR_ID	0x10

/* Base version 1, class 7, class version 2, method Send. */
static const u8 mad_preamble[] = { 1, 7, 2, 3 };

/* A big-endian run of bits, and the member that holds it. */
struct field {
	u16 member;
	u16 bit;
	u8 width;	/* 1 to 32 for a u32, 64 for a u64, 128 for a GID */
	u8 shift;	/* of this run within a member that is split */
};

#define FIELD_PART(name, byte, bit, width, shift) \
	{ offsetof(struct cm_msg, name), (MAD_HEADER + (byte)) * 8 + (bit), width, shift }
#define FIELD(name, byte, bit, width) FIELD_PART(name, byte, bit, width, 0)

static const struct field header_fields[] = {
	{ offsetof(struct cm_msg, tid), 8 * 8, 64 },
	{ offsetof(struct cm_msg, attr_mod), 20 * 8, 32 },
	{}
};

static const struct field req_fields[] = {
	FIELD(local_id,			0, 0, 32),
	FIELD(vendor_id,		5, 0, 24),
	FIELD(service_id,		8, 0, 64),
	FIELD(guid,			16, 0, 64),
	FIELD(qkey,			28, 0, 32),
	FIELD(qpn,			32, 0, 24),
	FIELD(responder_resources,	35, 0, 8),
	FIELD(initiator_depth,		39, 0, 8),
	FIELD(remote_timeout,		43, 0, 5),
	FIELD(transport,		43, 5, 2),
	FIELD(flow_control,		43, 7, 1),
	FIELD(psn,			44, 0, 24),
	FIELD(local_timeout,		47, 0, 5),
	FIELD(retry_count,		47, 5, 3),
	FIELD(pkey,			48, 0, 16),
	FIELD(mtu,			50, 0, 4),
	FIELD(rnr_retry_count,		50, 5, 3),
	FIELD(max_retries,		51, 0, 4),
	FIELD(srq,			51, 4, 1),
	FIELD(extended_transport,	51, 5, 3),
	FIELD(primary.local_lid,	52, 0, 16),
	FIELD(primary.remote_lid,	54, 0, 16),
	FIELD(primary.local_gid,	56, 0, 128),
	FIELD(primary.remote_gid,	72, 0, 128),
	FIELD(primary.flow_label,	88, 0, 20),
	FIELD(primary.rate,		91, 2, 6),
	FIELD(primary.traffic_class,	92, 0, 8),
	FIELD(primary.hop_limit,	93, 0, 8),
	FIELD(primary.sl,		94, 0, 4),
	FIELD(primary.subnet_local,	94, 4, 1),
	FIELD(primary.ack_timeout,	95, 0, 5),
	FIELD(alternate.local_lid,	96, 0, 16),
	FIELD(alternate.remote_lid,	98, 0, 16),
	FIELD(alternate.local_gid,	100, 0, 128),
	FIELD(alternate.remote_gid,	116, 0, 128),
	FIELD(alternate.flow_label,	132, 0, 20),
	FIELD(alternate.rate,		135, 2, 6),
	FIELD(alternate.traffic_class,	136, 0, 8),
	FIELD(alternate.hop_limit,	137, 0, 8),
	FIELD(alternate.sl,		138, 0, 4),
	FIELD(alternate.subnet_local,	138, 4, 1),
	FIELD(alternate.ack_timeout,	139, 0, 5),
	{}
};

static const struct field mra_fields[] = {
	FIELD(local_id,			0, 0, 32),
	FIELD(remote_id,		4, 0, 32),
	FIELD(subject,			8, 0, 2),
	FIELD(service_timeout,		9, 0, 5),
	{}
};

static const struct field rej_fields[] = {
	FIELD(local_id,			0, 0, 32),
	FIELD(remote_id,		4, 0, 32),
	FIELD(subject,			8, 0, 2),
	FIELD(info_len,			9, 0, 7),
	FIELD(code,			10, 0, 16),
	{}
};

static const struct field rep_fields[] = {
	FIELD(local_id,			0, 0, 32),
	FIELD(remote_id,		4, 0, 32),
	FIELD(qkey,			8, 0, 32),
	FIELD(qpn,			12, 0, 24),
	FIELD_PART(vendor_id,		15, 0, 8, 16),
	FIELD(eecn,			16, 0, 24),
	FIELD_PART(vendor_id,		19, 0, 8, 8),
	FIELD(psn,			20, 0, 24),
	FIELD_PART(vendor_id,		23, 0, 8, 0),
	FIELD(responder_resources,	24, 0, 8),
	FIELD(initiator_depth,		25, 0, 8),
	FIELD(target_ack_delay,		26, 0, 5),
	FIELD(failover,			26, 5, 2),
	FIELD(flow_control,		26, 7, 1),
	FIELD(rnr_retry_count,		27, 0, 3),
	FIELD(srq,			27, 3, 1),
	FIELD(guid,			28, 0, 64),
	{}
};

/* RTU and DREP. */
static const struct field bare_fields[] = {
	FIELD(local_id,			0, 0, 32),
	FIELD(remote_id,		4, 0, 32),
	{}
};

static const struct field dreq_fields[] = {
	FIELD(local_id,			0, 0, 32),
	FIELD(remote_id,		4, 0, 32),
	FIELD(qpn,			8, 0, 24),
	{}
};

static const struct field sidr_req_fields[] = {
	FIELD(local_id,			0, 0, 32),
	FIELD(pkey,			4, 0, 16),
	FIELD(service_id,		8, 0, 64),
	{}
};

static const struct field sidr_rep_fields[] = {
	FIELD(remote_id,		0, 0, 32),
	FIELD(code,			4, 0, 8),
	FIELD(info_len,			5, 0, 8),
	FIELD_PART(vendor_id,		6, 0, 16, 8),
	FIELD(qpn,			8, 0, 24),
	FIELD_PART(vendor_id,		11, 0, 8, 0),
	FIELD(service_id,		12, 0, 64),
	FIELD(qkey,			20, 0, 32),
	{}
};

static const struct field lap_fields[] = {
	FIELD(local_id,			0, 0, 32),
	FIELD(remote_id,		4, 0, 32),
	FIELD(qpn,			12, 0, 24),
	FIELD(remote_timeout,		15, 0, 5),
	FIELD(alternate.local_lid,	20, 0, 16),
	FIELD(alternate.remote_lid,	22, 0, 16),
	FIELD(alternate.local_gid,	24, 0, 128),
	FIELD(alternate.remote_gid,	40, 0, 128),
	FIELD(alternate.flow_label,	56, 0, 20),
	FIELD(alternate.traffic_class,	59, 0, 8),
	FIELD(alternate.hop_limit,	60, 0, 8),
	FIELD(alternate.rate,		61, 2, 6),
	FIELD(alternate.sl,		62, 0, 4),
	FIELD(alternate.subnet_local,	62, 4, 1),
	FIELD(alternate.ack_timeout,	63, 0, 5),
	{}
};

static const struct field apr_fields[] = {
	FIELD(local_id,			0, 0, 32),
	FIELD(remote_id,		4, 0, 32),
	FIELD(info_len,			8, 0, 8),
	FIELD(code,			9, 0, 8),
	{}
};

/* Offsets are from the end of the MAD header.  Private data fills the rest. */
static const struct layout {
	const char *name;
	const struct field *fields;
	u8 data_at;
	u8 info_at;
} layouts[CM_NR_KINDS] = {
	[CM_NO_MSG]	= { "nothing" },
	[CM_REQ]	= { "REQ", req_fields, 140 },
	[CM_MRA]	= { "MRA", mra_fields, 10 },
	[CM_REJ]	= { "REJ", rej_fields, 84, 12 },
	[CM_REP]	= { "REP", rep_fields, 36 },
	[CM_RTU]	= { "RTU", bare_fields, 8 },
	[CM_DREQ]	= { "DREQ", dreq_fields, 12 },
	[CM_DREP]	= { "DREP", bare_fields, 8 },
	[CM_SIDR_REQ]	= { "SIDR REQ", sidr_req_fields, 16 },
	[CM_SIDR_REP]	= { "SIDR REP", sidr_rep_fields, 96, 24 },
	[CM_LAP]	= { "LAP", lap_fields, 64 },
	[CM_APR]	= { "APR", apr_fields, 84, 12 },
};

static u32 cm_data_size(const struct layout *layout)
{
	return CM_MAD_SIZE - MAD_HEADER - layout->data_at;
}

/* Every field is reached through the eight bytes that start with its first. */
static u64 cm_load_window(const u8 *at)
{
	return (u64)at[0] << 56 | (u64)at[1] << 48 | (u64)at[2] << 40 |
	       (u64)at[3] << 32 | (u64)at[4] << 24 | (u64)at[5] << 16 |
	       (u64)at[6] << 8 | at[7];
}

static void cm_merge_window(u8 *at, u64 bits)
{
	for (; bits; bits <<= 8)
		*at++ |= bits >> 56;
}

static void cm_read_fields(const struct field *field, const struct cm_mad *mad,
			   struct cm_msg *msg)
{
	for (; field->width; field++) {
		const u8 *at = &mad->bytes[field->bit / 8];
		void *member = (u8 *)msg + field->member;
		u64 bits = cm_load_window(at) << field->bit % 8;

		if (field->width == 128)
			memcpy(member, at, CM_GID_SIZE);
		else if (field->width == 64)
			*(u64 *)member = bits;
		else
			*(u32 *)member |= bits >> (64 - field->width) << field->shift;
	}
}

/* A value that is too wide for its field loses its high bits. */
static void cm_write_fields(const struct field *field, const struct cm_msg *msg,
			    struct cm_mad *mad)
{
	for (; field->width; field++) {
		const void *member = (const u8 *)msg + field->member;
		u8 *at = &mad->bytes[field->bit / 8];
		u64 value;

		if (field->width == 128) {
			memcpy(at, member, CM_GID_SIZE);
			continue;
		}
		if (field->width == 64)
			value = *(const u64 *)member;
		else
			value = *(const u32 *)member >> field->shift;
		cm_merge_window(at, value << (64 - field->width) >> field->bit % 8);
	}
}

/* CM_NO_MSG unless @mad holds a CM message. */
enum cm_kind cm_wire_kind(const struct cm_mad *mad)
{
	u32 attr_id = mad->bytes[MAD_ATTR_ID] << 8 | mad->bytes[MAD_ATTR_ID + 1];
	u32 index = attr_id - FIRST_ATTR_ID;

	if (memcmp(mad->bytes, mad_preamble, sizeof(mad_preamble)) ||
	    index > CM_APR - CM_REQ)
		return CM_NO_MSG;
	return CM_REQ + index;
}

/* False if @mad is malformed; @msg->kind is valid even then. */
bool cm_wire_decode(const struct cm_mad *mad, struct cm_msg *msg)
{
	const struct layout *layout;

	memset(msg, 0, sizeof(*msg));
	msg->kind = cm_wire_kind(mad);
	if (msg->kind == CM_NO_MSG)
		return false;

	layout = &layouts[msg->kind];
	cm_read_fields(header_fields, mad, msg);
	cm_read_fields(layout->fields, mad, msg);
	msg->data = &mad->bytes[MAD_HEADER + layout->data_at];
	msg->data_len = cm_data_size(layout);
	if (layout->info_at)
		msg->info = &mad->bytes[MAD_HEADER + layout->info_at];
	return msg->info_len <= CM_INFO_SIZE;
}

/* Whether @msg's private data and additional information fit its kind. */
bool cm_wire_fits(const struct cm_msg *msg)
{
	const struct layout *layout = &layouts[msg->kind];

	return msg->data_len <= cm_data_size(layout) &&
	       msg->info_len <= (layout->info_at ? CM_INFO_SIZE : 0);
}

/* @msg must have a kind and pass cm_wire_fits(). */
void cm_wire_encode(const struct cm_msg *msg, struct cm_mad *mad)
{
	const struct layout *layout = &layouts[msg->kind];

	memset(mad, 0, sizeof(*mad));
	memcpy(mad->bytes, mad_preamble, sizeof(mad_preamble));
	mad->bytes[MAD_ATTR_ID + 1] = FIRST_ATTR_ID + msg->kind - CM_REQ;
	cm_write_fields(header_fields, msg, mad);
	cm_write_fields(layout->fields, msg, mad);
	if (msg->info_len)
		memcpy(&mad->bytes[MAD_HEADER + layout->info_at], msg->info, msg->info_len);
	if (msg->data_len)
		memcpy(&mad->bytes[MAD_HEADER + layout->data_at], msg->data, msg->data_len);
}

const char *cm_kind_name(enum cm_kind kind)
{
	return layouts[kind].name;
}
