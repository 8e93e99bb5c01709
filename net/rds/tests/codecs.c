// SPDX-License-Identifier: GPL-2.0-only
/* The header and the private data, against bytes laid out by hand. */
#include <kunit/test.h>
#include <net/checksum.h>

#include "../rdma/private_data.c"
#include "../wire.c"

static const u8 plain[RDS_HDR_BYTES] = {
	1, 2, 3, 4, 5, 6, 7, 8,		9, 10, 11, 12, 13, 14, 15, 16,
	0, 1, 0, 2,  0x0f, 0xa0,  0x12, 0x34,  6, 200, 0, 0, 0, 0, 0, 0,
	3, 0xaa, 0xbb, 0xcc, 0xdd, 0, 0, 0x0f, 0xff,
};

static const struct rds_hdr plain_hdr = {
	.seq = 0x0102030405060708,
	.ack = 0x090a0b0c0d0e0f10,
	.len = 0x10002,
	.sport = 4000,
	.dport = 0x1234,
	.flags = RDS_HDR_WANT_ACK | RDS_HDR_RESENT,
	.credit = 200,
	.has_cookie = true,
	.cookie = 0xfffaabbccdd,
};

static void header_layout(struct kunit *test)
{
	u8 wire[RDS_HDR_BYTES];
	struct rds_hdr hdr;

	memset(wire, 0x55, sizeof(wire));
	rds_hdr_encode(&plain_hdr, wire, false);
	KUNIT_EXPECT_MEMEQ(test, wire, plain, sizeof(wire));

	KUNIT_EXPECT_EQ(test, rds_hdr_decode(&hdr, plain, true), RDS_HDR_OK);
	rds_hdr_encode(&hdr, wire, false);
	KUNIT_EXPECT_MEMEQ(test, wire, plain, sizeof(wire));
}

static void checksum_catches_every_flipped_bit(struct kunit *test)
{
	u8 wire[RDS_HDR_BYTES] __aligned(4);
	struct rds_hdr hdr;

	rds_hdr_encode(&plain_hdr, wire, true);
	KUNIT_EXPECT_EQ(test, (__force u16)ip_fast_csum(wire, RDS_HDR_BYTES / 4), 0);
	KUNIT_EXPECT_EQ(test, rds_hdr_decode(&hdr, wire, true), RDS_HDR_OK);

	for (unsigned int bit = 0; bit < 8 * RDS_HDR_BYTES; bit++) {
		wire[bit / 8] ^= BIT(bit % 8);
		KUNIT_EXPECT_EQ(test, rds_hdr_decode(&hdr, wire, true), RDS_HDR_BAD_CHECKSUM);
		KUNIT_EXPECT_NE(test, rds_hdr_decode(&hdr, wire, false), RDS_HDR_BAD_CHECKSUM);
		wire[bit / 8] ^= BIT(bit % 8);
	}
}

static void greeting_fits(struct kunit *test)
{
	struct rds_hdr hdr = { .npaths = 8, .generation = 7, .version = RDS_HAWSER_VERSION };
	u8 wire[RDS_HDR_BYTES];

	rds_hdr_encode(&hdr, wire, true);
	KUNIT_EXPECT_EQ(test, rds_hdr_decode(&hdr, wire, true), RDS_HDR_OK);
	KUNIT_EXPECT_EQ(test, hdr.npaths, 8);
	KUNIT_EXPECT_EQ(test, hdr.generation, 7);
	KUNIT_EXPECT_EQ(test, hdr.version, RDS_HAWSER_VERSION);
}

static void length_is_bounded(struct kunit *test)
{
	struct rds_hdr hdr = { .len = RDS_MAX_PAYLOAD };
	u8 wire[RDS_HDR_BYTES];

	rds_hdr_encode(&hdr, wire, true);
	KUNIT_EXPECT_EQ(test, rds_hdr_decode(&hdr, wire, true), RDS_HDR_OK);
	hdr.len++;
	rds_hdr_encode(&hdr, wire, true);
	KUNIT_EXPECT_EQ(test, rds_hdr_decode(&hdr, wire, true), RDS_HDR_TOO_LONG);
}

static struct rds_hdr with_extensions(struct kunit *test, const u8 extensions[16])
{
	u8 *wire = kunit_kzalloc(test, RDS_HDR_BYTES, GFP_KERNEL);
	struct rds_hdr hdr;

	KUNIT_ASSERT_NOT_NULL(test, wire);
	memcpy(wire + 32, extensions, 16);
	KUNIT_EXPECT_EQ(test, rds_hdr_decode(&hdr, wire, true), RDS_HDR_OK);
	return hdr;
}

#define WITH_EXTENSIONS(test, ...) with_extensions(test, (u8 [16]) { __VA_ARGS__ })

static void extensions(struct kunit *test)
{
	struct rds_hdr hdr;

	hdr = WITH_EXTENSIONS(test, 1, 9, 9, 9, 9,  5, 0, 8,  6, 0, 0, 1, 2);
	KUNIT_EXPECT_EQ(test, hdr.npaths, 8);
	KUNIT_EXPECT_EQ(test, hdr.generation, 0x102);

	/* Linux 7.3's count of RDMA bytes, and its word that a port names a path. */
	hdr = WITH_EXTENSIONS(test, 4, 3, 3, 3, 3, 1, 0, 0, 0,  8, 0,  5, 0, 8);
	KUNIT_EXPECT_TRUE(test, hdr.npaths == 8 && !hdr.has_cookie);

	/* Nothing after an unknown type can be trusted. */
	hdr = WITH_EXTENSIONS(test, 7,  5, 0, 8);
	KUNIT_EXPECT_EQ(test, hdr.npaths, 0);

	/* The last one would run off the end. */
	hdr = WITH_EXTENSIONS(test, 2, 0, 0, 0, 7,  5, 0, 8,  3, 1, 1, 1, 1, 1, 1, 1);
	KUNIT_EXPECT_TRUE(test, hdr.has_used_key);
	KUNIT_EXPECT_EQ(test, hdr.used_key, 7);
	KUNIT_EXPECT_FALSE(test, hdr.has_cookie);
}

static void extensions_that_do_not_fit_are_left_out(struct kunit *test)
{
	struct rds_hdr hdr = { .has_used_key = true, .has_cookie = true, .npaths = 8 };
	u8 *wire = kunit_kzalloc(test, RDS_HDR_BYTES, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, wire);
	rds_hdr_encode(&hdr, wire, false);
	rds_hdr_decode(&hdr, wire, false);
	KUNIT_EXPECT_TRUE(test, hdr.has_used_key && hdr.has_cookie && !hdr.npaths);
}

static const u8 request_v4[RDS_HELLO_BYTES_V4] = {
	192, 0, 2, 2,  192, 0, 2, 1,  3, 1,  0, 3,  5,  0, 0, 0,
	0, 0, 0, 0, 0, 0, 1, 2,  0, 0, 0, 64,
};

static void private_data_layout(struct kunit *test)
{
	u8 wire[RDS_HELLO_BYTES_V6];
	struct rds_hello hello, again;

	rds_hello_decode(&hello, request_v4, sizeof(request_v4), false);
	KUNIT_EXPECT_EQ(test, hello.version, RDS_VERSION_3_1);
	KUNIT_EXPECT_EQ(test, hello.minors, RDS_HELLO_MINORS);
	KUNIT_EXPECT_EQ(test, hello.tos, 5);
	KUNIT_EXPECT_EQ(test, hello.ack, 0x102);
	KUNIT_EXPECT_EQ(test, hello.credits, 64);
	KUNIT_EXPECT_EQ(test, hello.saddr[15], 2);

	memset(wire, 0x55, sizeof(wire));
	KUNIT_EXPECT_EQ(test, rds_hello_encode(&hello, wire, false), RDS_HELLO_BYTES_V4);
	KUNIT_EXPECT_MEMEQ(test, wire, request_v4, sizeof(request_v4));

	KUNIT_EXPECT_EQ(test, rds_hello_encode(&hello, wire, true), RDS_HELLO_BYTES_V6);
	KUNIT_EXPECT_MEMEQ(test, wire + 32, request_v4 + 8, 24);
	rds_hello_decode(&again, wire, sizeof(wire), true);
	KUNIT_EXPECT_MEMEQ(test, &again, &hello, sizeof(hello));
}

static void versions(struct kunit *test)
{
	static const u16 cases[][3] = {
		{ 0x0301, 0, RDS_VERSION_3_1 }, { 0x0300, 3, 0 }, { 0x0500, 3, 0 },
		{ 0x0401, 3, RDS_VERSION_4_1 }, { 0x0407, 0xff, RDS_VERSION_4_1 },
		{ 0x0400, 1, RDS_VERSION_4_0 }, { 0x0402, 4, 0 },
	};
	struct rds_hello hello;

	for (unsigned int i = 0; i < ARRAY_SIZE(cases); i++) {
		hello = (struct rds_hello){ .version = cases[i][0], .minors = cases[i][1] };
		KUNIT_EXPECT_EQ_MSG(test, rds_hello_agree(&hello), cases[i][2], "case %u", i);
	}
	for (size_t len = 0; len < sizeof(request_v4); len++) {
		rds_hello_decode(&hello, len ? request_v4 : NULL, len, false);
		KUNIT_EXPECT_EQ(test, rds_hello_agree(&hello), RDS_VERSION_4_0);
		KUNIT_EXPECT_EQ(test, hello.credits, 0);
	}
}

static struct kunit_case codec_cases[] = {
	KUNIT_CASE(header_layout),
	KUNIT_CASE(checksum_catches_every_flipped_bit),
	KUNIT_CASE(greeting_fits),
	KUNIT_CASE(length_is_bounded),
	KUNIT_CASE(extensions),
	KUNIT_CASE(extensions_that_do_not_fit_are_left_out),
	KUNIT_CASE(private_data_layout),
	KUNIT_CASE(versions),
	{}
};

static struct kunit_suite codec_suite = { .name = "rds_codecs", .test_cases = codec_cases };

kunit_test_suite(codec_suite);

MODULE_DESCRIPTION("Tests of RDS's codecs, connection table and credits");
MODULE_LICENSE("GPL");
