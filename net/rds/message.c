// SPDX-License-Identifier: GPL-2.0-only
/* Allocates messages, and moves their payload to and from user memory. */
#include <linux/sched/clock.h>
#include <linux/uio.h>

#include "socket.h"

/* Sockets that trace latency; without one the clock is not read. */
static atomic_t latency_tracers;

void rds_msg_trace_latency(bool on)
{
	atomic_add(on ? 1 : -1, &latency_tracers);
}

static struct rds_msg *rds_alloc_with_vecs(u32 len, u32 nr_vecs, gfp_t gfp)
{
	struct rds_msg *msg;

	msg = kmalloc(sizeof(*msg) + (nr_vecs ? nr_vecs * sizeof(*msg->vecs) : len), gfp);
	if (!msg)
		return NULL;
	memset(msg, 0, sizeof(*msg));
	INIT_LIST_HEAD(&msg->node);
	refcount_set(&msg->ref, 1);
	msg->hdr.len = len;
	if (nr_vecs)
		msg->vecs = (struct bio_vec *)msg->data;
	return msg;
}

/* A long payload gets its fragments later, as it is filled. */
struct rds_msg *rds_msg_alloc(u32 len, gfp_t gfp)
{
	return rds_alloc_with_vecs(len,
				   len > RDS_INLINE_BYTES ? DIV_ROUND_UP(len, RDS_FRAG_BYTES) : 0,
				   gfp);
}
EXPORT_SYMBOL_GPL(rds_msg_alloc);

/* Starts the message that a valid header announces. */
struct rds_msg *rds_msg_incoming(const struct rds_hdr *hdr, gfp_t gfp)
{
	struct rds_msg *msg = rds_msg_alloc(hdr->len, gfp);

	if (!msg)
		return NULL;
	msg->hdr = *hdr;
	if (atomic_read(&latency_tracers))
		msg->arrived = local_clock();
	return msg;
}
EXPORT_SYMBOL_GPL(rds_msg_incoming);

/*
 * Returns where to write the payload at @offset, and in @room how much fits
 * there, or NULL if memory is short.  The payload must be filled in order.
 */
void *rds_msg_room(struct rds_msg *msg, u32 offset, u32 *room, gfp_t gfp)
{
	void *frag;

	*room = min(msg->hdr.len - offset, RDS_FRAG_BYTES - offset % RDS_FRAG_BYTES);
	if (msg->vecs && offset / RDS_FRAG_BYTES == msg->nr_vecs) {
		frag = msg->charged ? rds_frag_alloc(gfp | __GFP_ACCOUNT) : rds_frag_get(gfp);
		if (!frag)
			return NULL;
		rds_msg_add_frag(msg, frag, *room);
	}
	return rds_msg_at(msg, offset);
}
EXPORT_SYMBOL_GPL(rds_msg_room);

static void rds_end_zcopy(struct rds_msg *msg)
{
	struct rds_zcopy *zcopy = msg->zcopy;

	mm_unaccount_pinned_pages(&zcopy->charge);
	if (msg->sender)
		rds_sock_notify(msg->sender, &msg->sender->zcopy_notes, zcopy->note);
	else
		kfree(zcopy->note);
	kfree(zcopy);
	msg->zcopy = NULL;
}

/* Any context but a hard interrupt; for a zero-copy message, with no lock of RDS held. */
void rds_msg_put(struct rds_msg *msg)
{
	if (!refcount_dec_and_test(&msg->ref))
		return;
	for (u32 i = 0; i < msg->nr_vecs; i++) {
		if (msg->borrowed)
			put_page(msg->vecs[i].bv_page);
		else if (msg->charged)
			rds_frag_free(bvec_virt(&msg->vecs[i]));
		else
			rds_frag_put(bvec_virt(&msg->vecs[i]));
	}
	if (msg->lent)
		rds_frags_take_back(DIV_ROUND_UP(msg->hdr.len, RDS_FRAG_BYTES));
	if (msg->zcopy)
		rds_end_zcopy(msg);
	if (msg->sender)
		sock_put(&msg->sender->sk);
	kfree(msg);
}
EXPORT_SYMBOL_GPL(rds_msg_put);

/* For a message that is handed straight to a local socket. */
void rds_msg_disown(struct rds_msg *msg)
{
	if (msg->zcopy)
		rds_end_zcopy(msg);
	sock_put(&msg->sender->sk);
	msg->sender = NULL;
}

struct rds_msg *rds_msg_from_user(struct iov_iter *from, u32 len)
{
	struct rds_msg *msg = rds_msg_alloc(len, GFP_KERNEL_ACCOUNT);
	u32 room;

	if (!msg)
		return ERR_PTR(-ENOMEM);
	if (msg->vecs) {
		msg->lent = rds_frags_lend(DIV_ROUND_UP(len, RDS_FRAG_BYTES));
		msg->charged = !msg->lent;
	}
	for (u32 offset = 0; offset < len; offset += room) {
		void *to = rds_msg_room(msg, offset, &room, GFP_KERNEL);

		if (!to || !copy_from_iter_full(to, room, from)) {
			rds_msg_put(msg);
			return ERR_PTR(to ? -EFAULT : -ENOMEM);
		}
	}
	return msg;
}

static struct rds_msg *rds_reference_user_pages(struct iov_iter *from, u32 len)
{
	u32 nr_vecs = iov_iter_npages(from, INT_MAX);
	struct rds_msg *msg = rds_alloc_with_vecs(len, nr_vecs, GFP_KERNEL_ACCOUNT);

	if (!msg)
		return ERR_PTR(-ENOMEM);
	msg->borrowed = true;
	while (len) {
		ssize_t got = 0;
		struct page *page;
		size_t offset;

		if (msg->nr_vecs < nr_vecs)
			got = iov_iter_get_pages2(from, &page, len, 1, &offset);
		if (got <= 0) {
			rds_msg_put(msg);
			return ERR_PTR(-EFAULT);
		}
		bvec_set_page(&msg->vecs[msg->nr_vecs++], page, got, offset);
		len -= got;
	}
	return msg;
}

/*
 * A zero-copy message: its sender gets @cookie back once the pages are free.
 * With @copy they are free at once.
 */
struct rds_msg *rds_msg_borrow(struct iov_iter *from, u32 len, u32 cookie, bool copy)
{
	struct rds_msg *msg = copy ? rds_msg_from_user(from, len) :
				     rds_reference_user_pages(from, len);
	struct rds_zcopy *zcopy;

	if (IS_ERR(msg))
		return msg;
	zcopy = kzalloc(sizeof(*zcopy), GFP_KERNEL_ACCOUNT);
	if (zcopy) {
		msg->zcopy = zcopy;
		zcopy->note = rds_note_alloc(cookie);
	}
	if (!zcopy || !zcopy->note ||
	    mm_account_pinned_pages(&zcopy->charge, copy ? 0 : msg->nr_vecs * PAGE_SIZE)) {
		rds_msg_put(msg);
		return ERR_PTR(-ENOMEM);
	}
	return msg;
}

/* Copies as much as fits, and returns how much that was or -EFAULT. */
int rds_msg_to_user(const struct rds_msg *msg, struct iov_iter *to)
{
	size_t len = min_t(size_t, msg->hdr.len, iov_iter_count(to));
	const struct bio_vec *vec = msg->vecs;

	if (!vec)
		return copy_to_iter(msg->data, len, to) == len ? len : -EFAULT;
	for (size_t left = len; left; vec++) {
		size_t part = min_t(size_t, left, vec->bv_len);

		if (copy_page_to_iter(vec->bv_page, vec->bv_offset, part, to) != part)
			return -EFAULT;
		left -= part;
	}
	return len;
}
