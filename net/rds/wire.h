/* SPDX-License-Identifier: GPL-2.0-only */
/* The header that starts every RDS frame, on every transport.  Pure. */
#ifndef _RDS_WIRE_H
#define _RDS_WIRE_H

#include <linux/types.h>

#define RDS_HDR_BYTES		48
#define RDS_FRAG_BYTES		4096
#define RDS_MAX_PAYLOAD		0x100000U
#define RDS_MAP_BYTES		8192	/* one little-endian bit for each port */
#define RDS_LONG_MAP_BYTES	16384	/* the same, and then a bit for each port that is full */

/* In the map that starts a link: the sender's numbers never fall, and it obeys long maps. */
#define RDS_HAWSER_VERSION		0x48570001

#define RDS_PING_PORT		0
#define RDS_PROBE_PORT		1

#define RDS_HDR_MAP		0x01	/* the payload is a congestion map */
#define RDS_HDR_WANT_ACK	0x02
#define RDS_HDR_RESENT		0x04
#define RDS_HDR_WIDE		0x40	/* with no payload: our buffers now take wide frames */
#define RDS_HDR_PACK		0x80	/* the payload is whole short messages, with headers */

/**
 * struct rds_hdr - a header in host order
 * @seq: number of the message; 0 in a map or a bare acknowledgment
 * @ack: number of the last message that the sender received
 * @len: bytes in the whole message, not in this fragment
 * @sport: source port
 * @dport: destination port
 * @flags: RDS_HDR_*
 * @credit: receive buffers newly granted
 * @has_used_key: whether @used_key is present
 * @has_cookie: whether @cookie is present
 * @npaths: paths that the sender supports; 0 if absent
 * @generation: changes when the sender loses its state; 0 if absent
 * @version: RDS_HAWSER_VERSION from one of ours; 0 if absent
 * @used_key: the receiver's region that an RDMA operation has just used
 * @cookie: a region of the sender's: its key, and above that its offset
 */
struct rds_hdr {
	u64 seq;
	u64 ack;
	u32 len;
	u16 sport;
	u16 dport;
	u8 flags;
	u8 credit;
	bool has_used_key;
	bool has_cookie;
	u16 npaths;
	u32 generation;
	u32 version;
	u32 used_key;
	u64 cookie;
};

enum rds_hdr_fault {
	RDS_HDR_OK,
	RDS_HDR_BAD_CHECKSUM,
	RDS_HDR_TOO_LONG,
};

/* These two are for streams. */
static inline bool rds_hdr_is_probe(const struct rds_hdr *hdr)
{
	return hdr->sport == RDS_PROBE_PORT && hdr->dport == RDS_PING_PORT;
}

static inline bool rds_hdr_answers_probe(const struct rds_hdr *hdr)
{
	return hdr->sport == RDS_PING_PORT && hdr->dport == RDS_PROBE_PORT;
}

void rds_hdr_encode(const struct rds_hdr *hdr, u8 *wire, bool checksum);
enum rds_hdr_fault rds_hdr_decode(struct rds_hdr *hdr, const u8 *wire, bool checksum);

#endif /* _RDS_WIRE_H */
