// SPDX-License-Identifier: GPL-2.0-only
/* Encodes and decodes the RDS header.  Pure. */
#include <linux/string.h>
#include <linux/unaligned.h>

#include "wire.h"

enum {
	AT_SEQ		= 0,
	AT_ACK		= 8,
	AT_LEN		= 16,
	AT_SPORT	= 20,
	AT_DPORT	= 22,
	AT_BITS		= 24,
	AT_CREDIT	= 25,
	AT_CHECKSUM	= 30,
	AT_EXTENSIONS	= 32,
};

enum {
	EXT_VERSION	= 1,
	EXT_USED_KEY	= 2,
	EXT_COOKIE	= 3,
	EXT_RDMA_BYTES	= 4,
	EXT_NPATHS	= 5,
	EXT_GENERATION	= 6,
	EXT_PORT_IS_PATH = 8,
	NR_EXTS
};

/*
 * An extension carries no length, so an unknown type ends the list.  Two are only
 * stepped over: no receiver uses the count of RDMA bytes, and we tell a duplicate
 * without knowing which path a stream is for.  Older peers would misread either.
 */
static const u8 ext_bytes[NR_EXTS] = {
	[EXT_VERSION] = 4,
	[EXT_USED_KEY] = 4,
	[EXT_COOKIE] = 8,
	[EXT_RDMA_BYTES] = 8,
	[EXT_NPATHS] = 2,
	[EXT_GENERATION] = 4,
	[EXT_PORT_IS_PATH] = 1,
};

static u16 rds_ones_complement_sum(const u8 *wire)
{
	u64 sum = 0;

	for (unsigned int at = 0; at < RDS_HDR_BYTES; at += 4)
		sum += get_unaligned_be32(wire + at);
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	return sum;
}

/* Returns the body of a new extension, or NULL if the header is full. */
static u8 *rds_add_extension(u8 *wire, unsigned int *at, u8 type)
{
	u8 *ext = wire + *at;

	if (*at + 1 + ext_bytes[type] > RDS_HDR_BYTES)
		return NULL;
	*at += 1 + ext_bytes[type];
	ext[0] = type;
	return ext + 1;
}

static void rds_encode_extensions(const struct rds_hdr *hdr, u8 *wire)
{
	unsigned int at = AT_EXTENSIONS;
	u8 *body;

	body = hdr->has_used_key ? rds_add_extension(wire, &at, EXT_USED_KEY) : NULL;
	if (body)
		put_unaligned_be32(hdr->used_key, body);

	body = hdr->has_cookie ? rds_add_extension(wire, &at, EXT_COOKIE) : NULL;
	if (body) {
		put_unaligned_be32((u32)hdr->cookie, body);
		put_unaligned_be32(hdr->cookie >> 32, body + 4);
	}

	body = hdr->npaths ? rds_add_extension(wire, &at, EXT_NPATHS) : NULL;
	if (body)
		put_unaligned_be16(hdr->npaths, body);

	body = hdr->generation ? rds_add_extension(wire, &at, EXT_GENERATION) : NULL;
	if (body)
		put_unaligned_be32(hdr->generation, body);

	body = hdr->version ? rds_add_extension(wire, &at, EXT_VERSION) : NULL;
	if (body)
		put_unaligned_be32(hdr->version, body);
}

/* Writes RDS_HDR_BYTES at @wire. */
void rds_hdr_encode(const struct rds_hdr *hdr, u8 *wire, bool checksum)
{
	memset(wire + AT_BITS, 0, RDS_HDR_BYTES - AT_BITS);
	put_unaligned_be64(hdr->seq, wire + AT_SEQ);
	put_unaligned_be64(hdr->ack, wire + AT_ACK);
	put_unaligned_be32(hdr->len, wire + AT_LEN);
	put_unaligned_be16(hdr->sport, wire + AT_SPORT);
	put_unaligned_be16(hdr->dport, wire + AT_DPORT);
	wire[AT_BITS] = hdr->flags;
	wire[AT_CREDIT] = hdr->credit;
	rds_encode_extensions(hdr, wire);
	if (checksum)
		put_unaligned_be16(0xffff - rds_ones_complement_sum(wire), wire + AT_CHECKSUM);
}

static void rds_decode_extensions(struct rds_hdr *hdr, const u8 *wire)
{
	unsigned int at = AT_EXTENSIONS;

	while (at < RDS_HDR_BYTES) {
		u8 type = wire[at++];
		const u8 *body = wire + at;

		if (type >= NR_EXTS || !ext_bytes[type] || at + ext_bytes[type] > RDS_HDR_BYTES)
			return;
		at += ext_bytes[type];

		switch (type) {
		case EXT_VERSION:
			hdr->version = get_unaligned_be32(body);
			break;
		case EXT_USED_KEY:
			hdr->has_used_key = true;
			hdr->used_key = get_unaligned_be32(body);
			break;
		case EXT_COOKIE:
			hdr->has_cookie = true;
			hdr->cookie = (u64)get_unaligned_be32(body + 4) << 32 |
				      get_unaligned_be32(body);
			break;
		case EXT_NPATHS:
			hdr->npaths = get_unaligned_be16(body);
			break;
		case EXT_GENERATION:
			hdr->generation = get_unaligned_be32(body);
			break;
		}
	}
}

/* Reads RDS_HDR_BYTES at @wire.  A checksum of zero means that there is none. */
enum rds_hdr_fault rds_hdr_decode(struct rds_hdr *hdr, const u8 *wire, bool checksum)
{
	*hdr = (struct rds_hdr){
		.seq = get_unaligned_be64(wire + AT_SEQ),
		.ack = get_unaligned_be64(wire + AT_ACK),
		.len = get_unaligned_be32(wire + AT_LEN),
		.sport = get_unaligned_be16(wire + AT_SPORT),
		.dport = get_unaligned_be16(wire + AT_DPORT),
		.flags = wire[AT_BITS],
		.credit = wire[AT_CREDIT],
	};
	rds_decode_extensions(hdr, wire);

	if (checksum && get_unaligned_be16(wire + AT_CHECKSUM) &&
	    rds_ones_complement_sum(wire) != 0xffff)
		return RDS_HDR_BAD_CHECKSUM;
	return hdr->len > RDS_MAX_PAYLOAD ? RDS_HDR_TOO_LONG : RDS_HDR_OK;
}
