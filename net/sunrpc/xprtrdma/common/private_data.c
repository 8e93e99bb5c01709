// SPDX-License-Identifier: GPL-2.0-only
/* The connection private data of RFC 8797.  Pure: no locks, allocation or I/O. */
#include <linux/string.h>
#include <linux/unaligned.h>

#include "private_data.h"

#define SIZE_UNIT		1024u
#define FLAG_REMOTE_INVALIDATION 0x01

/* The format identifier and the version, then one byte each. */
static const u8 signature[] = { 0xf6, 0xab, 0x0e, 0x18, 1 };
enum { FLAGS_BYTE = sizeof(signature), SEND_SIZE_BYTE, RECV_SIZE_BYTE };

/* The sizes must be from 1 KiB to 256 KiB; they are rounded down to whole KiB. */
void rpcrdma_terms_encode(u8 *out, const struct rpcrdma_terms *terms)
{
	for (u32 i = 0; i < sizeof(signature); i++)
		out[i] = signature[i];
	out[FLAGS_BYTE] = terms->remote_invalidation ? FLAG_REMOTE_INVALIDATION : 0;
	out[SEND_SIZE_BYTE] = terms->send_size / SIZE_UNIT - 1;
	out[RECV_SIZE_BYTE] = terms->recv_size / SIZE_UNIT - 1;
}

static bool rpcrdma_terms_has_signature(const u8 *data)
{
	for (u32 i = 0; i < sizeof(signature); i++)
		if (data[i] != signature[i])
			return false;
	return true;
}

/* A lower layer may put bytes of its own first, so look at every offset. */
struct rpcrdma_terms rpcrdma_terms_decode(const u8 *data, u32 size)
{
	for (; size >= RPCRDMA_PRIVATE_DATA_SIZE; data++, size--) {
		if (!rpcrdma_terms_has_signature(data))
			continue;
		return (struct rpcrdma_terms){
			.send_size = (data[SEND_SIZE_BYTE] + 1) * SIZE_UNIT,
			.recv_size = (data[RECV_SIZE_BYTE] + 1) * SIZE_UNIT,
			.remote_invalidation = data[FLAGS_BYTE] & FLAG_REMOTE_INVALIDATION,
			.stated = true,
		};
	}
	return (struct rpcrdma_terms){ .send_size = SIZE_UNIT, .recv_size = SIZE_UNIT };
}

static const u8 identity_mark[] = { 'H', 'w', 's', 'r' };

void rpcrdma_identity_encode(u8 *out, u32 host)
{
	memcpy(out, identity_mark, sizeof(identity_mark));
	put_unaligned_be32(host, out + sizeof(identity_mark));
}

/* Never 0.  All servers that give none count as one, since that too tells them from ours. */
u64 rpcrdma_identity_decode(const u8 *data, u32 size)
{
	for (; size >= RPCRDMA_IDENTITY_SIZE; data++, size--)
		if (!memcmp(data, identity_mark, sizeof(identity_mark)))
			return 1ULL << 32 | get_unaligned_be32(data + sizeof(identity_mark));
	return 1;
}

/* The peer knows our size only as we advertised it. */
static u32 rpcrdma_lower_size(u32 ours, u32 theirs)
{
	ours -= ours % SIZE_UNIT;
	return ours < theirs ? ours : theirs;
}

struct rpcrdma_terms rpcrdma_terms_agree(const struct rpcrdma_terms *ours,
					 const struct rpcrdma_terms *theirs)
{
	return (struct rpcrdma_terms){
		.send_size = rpcrdma_lower_size(ours->send_size, theirs->recv_size),
		.recv_size = rpcrdma_lower_size(ours->recv_size, theirs->send_size),
		.remote_invalidation = ours->remote_invalidation &&
				       theirs->remote_invalidation,
		.stated = theirs->stated,
	};
}
