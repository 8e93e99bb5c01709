// SPDX-License-Identifier: GPL-2.0-only
/* Pins user memory for a device, and charges it against RLIMIT_MEMLOCK. */
#include <linux/mm.h>

#include "socket.h"

#define PIN_BATCH 32

/* Returns how many pages @iov touches, or -EINVAL if it is empty or wraps. */
int rds_iovec_pages(const struct rds_iovec *iov)
{
	u64 end = iov->addr + iov->bytes;

	if (!iov->bytes || iov->bytes > UINT_MAX || end < iov->addr || end > ULONG_MAX - PAGE_SIZE)
		return -EINVAL;
	return ((end - 1) >> PAGE_SHIFT) - (iov->addr >> PAGE_SHIFT) + 1;
}

static int rds_pin_range(struct rds_pins *pins, const struct rds_iovec *iov)
{
	unsigned int flags = FOLL_LONGTERM | (pins->writable ? FOLL_WRITE : 0);
	unsigned long addr = iov->addr, end = addr + iov->bytes;
	int left = rds_iovec_pages(iov);
	struct page *pages[PIN_BATCH];

	while (left) {
		int got = pin_user_pages_fast(addr & PAGE_MASK, min(left, PIN_BATCH), flags, pages);

		if (got <= 0)
			return got ?: -EFAULT;
		for (int i = 0; i < got; i++) {
			u32 len = min(end - addr, PAGE_SIZE - offset_in_page(addr));

			sg_set_page(&pins->sg[pins->nents++], pages[i], len, offset_in_page(addr));
			addr += len;
		}
		left -= got;
	}
	return 0;
}

/* The caller has checked each of @iov, and has bounded their total length. */
int rds_pins_get(struct rds_pins *pins, const struct rds_iovec *iov, u32 nr, bool writable)
{
	u32 nr_pages = 0;
	int err = 0;

	for (u32 i = 0; i < nr; i++)
		nr_pages += rds_iovec_pages(&iov[i]);

	*pins = (struct rds_pins){ .writable = writable };
	if (mm_account_pinned_pages(&pins->charge, nr_pages * PAGE_SIZE))
		return -ENOMEM;
	pins->sg = kvmalloc_array(nr_pages, sizeof(*pins->sg), GFP_KERNEL_ACCOUNT);
	if (pins->sg)
		sg_init_table(pins->sg, nr_pages);
	else
		err = -ENOMEM;

	for (u32 i = 0; i < nr && !err; i++)
		err = rds_pin_range(pins, &iov[i]);
	if (err)
		rds_pins_put(pins);
	return err;
}

/* Sleeps. */
void rds_pins_put(struct rds_pins *pins)
{
	for (u32 i = 0; i < pins->nents; i++) {
		struct page *page = sg_page(&pins->sg[i]);

		unpin_user_pages_dirty_lock(&page, 1, pins->writable);
	}
	kvfree(pins->sg);
	mm_unaccount_pinned_pages(&pins->charge);
}
