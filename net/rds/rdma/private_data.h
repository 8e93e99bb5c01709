/* SPDX-License-Identifier: GPL-2.0-only */
/* The private data of a connection request or of its reply.  Pure. */
#ifndef _RDS_RDMA_PRIVATE_DATA_H
#define _RDS_RDMA_PRIVATE_DATA_H

#include <linux/types.h>

#define RDS_HELLO_BYTES_V4	32
#define RDS_HELLO_BYTES_V6	56

#define RDS_VERSION_3_1		0x0301	/* what stock proposes, and so do we */
#define RDS_VERSION_4_0		0x0400
#define RDS_VERSION_4_1		0x0401

/* Sent in host order with every reject: stock gives up for good on any other. */
#define RDS_REJECT_CODE		1

/**
 * struct rds_hello - private data in host order
 * @saddr: the sender's address; IPv4 takes the last four bytes
 * @daddr: the receiver's
 * @version: major and minor; 0 if the peer gave none
 * @minors: a bit for each minor version of 4 that the sender speaks
 * @tos: the type of service
 * @ack: the last message that the sender received, or 0
 * @credits: receive buffers that it has posted; 0 for no flow control
 */
struct rds_hello {
	u8 saddr[16];
	u8 daddr[16];
	u16 version;
	u16 minors;
	u8 tos;
	u64 ack;
	u32 credits;
};

#define RDS_HELLO_MINORS	0x0003
/* Not a version, and stock ignores it: the sender understands RDS_HDR_PACK. */
#define RDS_HELLO_PACKS		0x8000
/* Likewise: the link is between other addresses than the two that are named here. */
#define RDS_HELLO_ALTERNATE	0x4000
/* Likewise: the sender will send wide frames once it has had RDS_HDR_WIDE. */
#define RDS_HELLO_WIDE		0x2000

size_t rds_hello_encode(const struct rds_hello *hello, u8 *wire, bool v6);
void rds_hello_decode(struct rds_hello *hello, const u8 *wire, size_t len, bool v6);
u16 rds_hello_agree(const struct rds_hello *hello);

#endif /* _RDS_RDMA_PRIVATE_DATA_H */
