/* SPDX-License-Identifier: GPL-2.0-only */
/* A message, on its way out or in.  It is on one list at a time. */
#ifndef _RDS_MESSAGE_H
#define _RDS_MESSAGE_H

#include <linux/bvec.h>
#include <linux/rds.h>
#include <linux/skbuff.h>

#include "addr.h"
#include "wire.h"

/* A payload up to this size shares the message's own allocation. */
#define RDS_INLINE_BYTES 1792

#define RDS_FRAG_IS_PAGE (PAGE_SIZE == RDS_FRAG_BYTES)

/* A link's use of a program's memory; in its socket's list, under rds_sock.loan_lock. */
struct rds_loan {
	struct list_head node;
	struct rds_path *path;
	u16 port;
	bool recalled;
};

/* What a zero-copy send owes its socket and its user.  It is on loan while it has a mark. */
struct rds_zcopy {
	struct mmpin charge;
	struct rds_note *note;
	struct rds_loan loan;
};

/**
 * struct rds_msg - one datagram
 * @node: in a path's queue, under the connection's lock, or in a socket's
 * @ref: the queue holds one, and so does a link while it reads the payload
 * @hdr: the header, without what the link adds
 * @sender: the socket charged for it; NULL for the kernel's own
 * @mark: once sent on this link, the acknowledgment that covers it
 * @ops: RDMA and atomic operations that no link has taken yet
 * @silent: only @ops are sent
 * @borrowed: @vecs are the user's own pages
 * @charged: @vecs are charged to the sender's cgroup
 * @lent: @vecs are the module's spare fragments, and count against what it may lend
 * @cancelled: it stays queued only because TCP may still read the user's pages
 * @zcopy: what a zero-copy send owes, until it has been paid
 * @from: where a received message came from
 * @tos: its connection's type of service
 * @stamp: when it was queued, if the socket wants to know
 * @arrived: local_clock() at its header, if any socket traces latency
 * @queued: the same, when it was queued
 * @nr_vecs: entries of @vecs that are filled
 * @vecs: the payload in pieces of RDS_FRAG_BYTES; NULL if it is in @data
 * @data: a short payload, or the room for @vecs
 */
struct rds_msg {
	struct list_head node;
	refcount_t ref;
	struct rds_hdr hdr;

	struct rds_sock *sender;
	u64 mark;
	struct rds_op *ops;
	bool silent;
	bool borrowed;
	bool charged;
	bool lent;
	bool cancelled;
	struct rds_zcopy *zcopy;

	struct rds_addr from;
	u8 tos;
	ktime_t stamp;
	u64 arrived;
	u64 queued;

	u32 nr_vecs;
	struct bio_vec *vecs;
	u8 data[] __aligned(8);
};

/* frag.c */
int rds_frags_init(void);
void rds_frags_exit(void);
void *rds_frag_alloc(gfp_t gfp);
void rds_frag_free(void *frag);
void *rds_frag_get(gfp_t gfp);
void rds_frag_put(void *frag);
bool rds_frags_lend(u32 nr);
void rds_frags_take_back(u32 nr);

/* message.c */
struct rds_msg *rds_msg_alloc(u32 len, gfp_t gfp);
struct rds_msg *rds_msg_incoming(const struct rds_hdr *hdr, gfp_t gfp);
void *rds_msg_room(struct rds_msg *msg, u32 offset, u32 *room, gfp_t gfp);
void rds_msg_put(struct rds_msg *msg);

struct rds_msg *rds_msg_from_user(struct iov_iter *from, u32 len);
struct rds_msg *rds_msg_borrow(struct iov_iter *from, u32 len, u32 cookie, bool copy);
int rds_msg_to_user(const struct rds_msg *msg, struct iov_iter *to);
void rds_msg_disown(struct rds_msg *msg);
void rds_msg_trace_latency(bool on);

static inline struct rds_msg *rds_msg_get(struct rds_msg *msg)
{
	refcount_inc(&msg->ref);
	return msg;
}

/* Appends the next fragment, and takes it over. */
static inline void rds_msg_add_frag(struct rds_msg *msg, void *frag, u32 len)
{
	bvec_set_page(&msg->vecs[msg->nr_vecs++], virt_to_page(frag), len, offset_in_page(frag));
}

/* The bytes at @offset, to the end of their fragment.  Not for zero copy. */
static inline void *rds_msg_at(struct rds_msg *msg, u32 offset)
{
	if (!msg->vecs)
		return msg->data + offset;
	return bvec_virt(&msg->vecs[offset / RDS_FRAG_BYTES]) + offset % RDS_FRAG_BYTES;
}

/* Roughly the memory that a received message holds. */
static inline size_t rds_msg_truesize(const struct rds_msg *msg)
{
	if (msg->vecs)
		return sizeof(*msg) + msg->nr_vecs * RDS_FRAG_BYTES;
	return roundup_pow_of_two(sizeof(*msg) + msg->hdr.len);
}

#endif /* _RDS_MESSAGE_H */
