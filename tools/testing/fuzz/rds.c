// SPDX-License-Identifier: GPL-2.0
/* Reads one input as an RDS header, with and without its checksum. */
#include <assert.h>
#include <stdlib.h>

#include "net/rds/wire.c"

static bool same(const struct rds_hdr *a, const struct rds_hdr *b)
{
	return a->seq == b->seq && a->ack == b->ack && a->len == b->len &&
	       a->sport == b->sport && a->dport == b->dport && a->flags == b->flags &&
	       a->credit == b->credit && a->has_used_key == b->has_used_key &&
	       a->has_cookie == b->has_cookie && a->npaths == b->npaths &&
	       a->generation == b->generation && a->used_key == b->used_key &&
	       a->cookie == b->cookie && a->version == b->version;
}

/* @wire is overwritten.  A change of any one bit must then fail the checksum. */
static void check_round_trip(const struct rds_hdr *hdr, u8 *wire)
{
	unsigned int bit = hdr->seq % (8 * RDS_HDR_BYTES);
	struct rds_hdr again;

	rds_hdr_encode(hdr, wire, true);
	assert(rds_hdr_decode(&again, wire, true) == RDS_HDR_OK && same(hdr, &again));
	wire[bit / 8] ^= 1 << bit % 8;
	if (get_unaligned_be16(wire + AT_CHECKSUM))
		assert(rds_hdr_decode(&again, wire, true) == RDS_HDR_BAD_CHECKSUM);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	/* On the heap and of its exact size, so that a read past either end shows. */
	u8 *wire = calloc(1, RDS_HDR_BYTES);
	struct rds_hdr checked, hdr;
	enum rds_hdr_fault fault;

	memcpy(wire, data, size < RDS_HDR_BYTES ? size : RDS_HDR_BYTES);
	fault = rds_hdr_decode(&checked, wire, true);
	if (rds_hdr_decode(&hdr, wire, false) == RDS_HDR_OK) {
		assert(hdr.len <= RDS_MAX_PAYLOAD);
		assert(fault == RDS_HDR_BAD_CHECKSUM || same(&hdr, &checked));
		check_round_trip(&hdr, wire);
	} else {
		assert(fault != RDS_HDR_OK);
	}
	free(wire);
	return 0;
}
