// SPDX-License-Identifier: GPL-2.0-only
/*
 * With SR-IOV, mlx4 keeps a table of its functions' CM ids, and drops in silence a
 * message from an id that is not in it.  A REQ, REP, MRA or SIDR REQ makes an entry.
 * A received REJ dooms it: here at once, and on the adapter 30 s later.
 */
#include <linux/unaligned.h>
#include <rdma/ib_cm.h>

#include "adapter.h"

#define LIVE	xa_mk_value(1)
#define DOOMED	xa_mk_value(2)

static DEFINE_XARRAY_FLAGS(ids, XA_FLAGS_LOCK_IRQ);

static void set_entry(u32 id, void *from, void *to)
{
	unsigned long flags;

	xa_lock_irqsave(&ids, flags);
	__xa_cmpxchg(&ids, id, from, to, GFP_ATOMIC);
	xa_unlock_irqrestore(&ids, flags);
}

static bool is_tracked(const struct ib_mad_hdr *header)
{
	return adapter_has(ADAPTER_TRACKS_CM_IDS) && header->mgmt_class == IB_MGMT_CLASS_CM;
}

/* ib_mad posts a MAD's header and the rest of it apart. */
bool adapter_lets_mad_leave(const struct ib_send_wr *wr)
{
	const struct ib_mad_hdr *header = ib_virt_dma_to_ptr(wr->sg_list[0].addr);
	u32 id;

	if (!is_tracked(header))
		return true;
	id = get_unaligned_be32(ib_virt_dma_to_ptr(wr->sg_list[1].addr));
	switch (header->attr_id) {
	case CM_REQ_ATTR_ID:
	case CM_REP_ATTR_ID:
	case CM_MRA_ATTR_ID:
	case CM_SIDR_REQ_ATTR_ID:
		set_entry(id, NULL, LIVE);
		return true;
	case CM_REJ_ATTR_ID:
	case CM_SIDR_REP_ATTR_ID:
		return true;
	case CM_RTU_ATTR_ID:
		return xa_load(&ids, id);
	default:
		return xa_load(&ids, id) == LIVE;
	}
}

void adapter_note_mad(u64 buffer)
{
	const struct ib_mad *mad = ib_virt_dma_to_ptr(buffer) + sizeof(struct ib_grh);

	if (is_tracked(&mad->mad_hdr) && mad->mad_hdr.attr_id == CM_REJ_ATTR_ID)
		set_entry(get_unaligned_be32(mad->data + sizeof(u32)), LIVE, DOOMED);
}

void adapter_forget_cm_ids(void)
{
	xa_destroy(&ids);
}
