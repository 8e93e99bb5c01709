// SPDX-License-Identifier: GPL-2.0-only
/* The IP header that leads a request's private data on IB and RoCE.  Pure. */
#include <linux/string.h>

#include "header.h"

enum {
	AT_VERSION	= 0,
	AT_IP_VERSION	= 1,	/* the high four bits */
	AT_SRC_PORT	= 2,
	AT_SRC		= 4,
	AT_DST		= 20,
	ADDRESS_FIELD	= 16,	/* an IPv4 address fills the end of one */
};

static size_t cma_address_length(u8 ip_version)
{
	return ip_version == 4 ? 4 : ADDRESS_FIELD;
}

void cma_header_encode(const struct cma_header *header, u8 wire[CMA_HEADER_SIZE])
{
	size_t length = cma_address_length(header->ip_version);
	size_t padding = ADDRESS_FIELD - length;

	memset(wire, 0, CMA_HEADER_SIZE);
	wire[AT_IP_VERSION] = header->ip_version << 4;
	wire[AT_SRC_PORT] = header->src_port >> 8;
	wire[AT_SRC_PORT + 1] = header->src_port & 0xff;
	memcpy(wire + AT_SRC + padding, header->src, length);
	memcpy(wire + AT_DST + padding, header->dst, length);
}

/* False if the @length bytes at @wire do not start with a header that we know. */
bool cma_header_decode(struct cma_header *header, const u8 *wire, size_t length)
{
	size_t padding;
	u8 ip_version;

	if (length < CMA_HEADER_SIZE || wire[AT_VERSION] != 0)
		return false;
	ip_version = wire[AT_IP_VERSION] >> 4;
	if (ip_version != 4 && ip_version != 6)
		return false;

	memset(header, 0, sizeof(*header));
	header->ip_version = ip_version;
	header->src_port = wire[AT_SRC_PORT] << 8 | wire[AT_SRC_PORT + 1];
	padding = ADDRESS_FIELD - cma_address_length(ip_version);
	memcpy(header->src, wire + AT_SRC + padding, ADDRESS_FIELD - padding);
	memcpy(header->dst, wire + AT_DST + padding, ADDRESS_FIELD - padding);
	return true;
}
