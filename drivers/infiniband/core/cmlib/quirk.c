// SPDX-License-Identifier: GPL-2.0-only
/*
 * All that goes by driver.  A device is known by the vendor and part that it reports,
 * as ibv_devinfo shows them.  Each entry names the place in Linux 6.12 that shows it.
 */
#include <linux/pci_ids.h>
#include <rdma/cm_quirk.h>
#include <rdma/ib_verbs.h>

#define VENDOR_RXE		0xffffff
#define VENDOR_SIW		0x626d74
#define VENDOR_MELLANOX		0x0002c9

/* mlx5: an entry of an RC send queue is a header and its SGEs, in blocks. */
#define SQ_HEADER_BYTES		132
#define SQ_BLOCK_BYTES		64
#define SQ_MOST_BYTES		SZ_2M

struct rdma_quirk_entry {
	u32 vendor;
	u32 first_part;
	u32 last_part;		/* 0 for all */
	u32 quirks;
	u32 region_pages;	/* 0 for as many as it advertises */
};

static const struct rdma_quirk_entry rdma_quirk_table[] = {
	{
		VENDOR_RXE,
		/* rxe_flush_qps(), and the error paths of rxe_requester() */
		.quirks = RDMA_QUIRK_FRAGILE_QP1 |
		/* RXE_INFLIGHT_SKBS_PER_QP_HIGH counts packets in a neighbour's queue. */
			  RDMA_QUIRK_ARP_STOPS_QP1 |
		/* Each packet holds its QP until rxe_skb_tx_dtor(). */
			  RDMA_QUIRK_QP_WAITS_FOR_ARP |
		/* rxe_find_route4() */
			  (RXE_HAS_NAMESPACES ? 0 : RDMA_QUIRK_INIT_NET_ONLY) |
		/* rxe_completer() does not count down from 7. */
			  RDMA_QUIRK_RETRIES_FOR_EVER,
	}, {
		VENDOR_SIW,
		.quirks = RDMA_QUIRK_HOST_TCP |
		/* siw_connect() calls connect() in blocking mode. */
			  RDMA_QUIRK_BLOCKING_CONNECT |
		/* siw_cm_llp_state_change() takes an unaccepted socket for its listener. */
			  RDMA_QUIRK_LOSES_LISTENER |
		/* siw_accept() sends its reply before it gives the socket to the QP. */
			  RDMA_QUIRK_MISSES_FIRST_DATA,
	}, {
		/*
		 * ConnectX-3.  With SR-IOV, which a host's own function does not show,
		 * mlx4_ib_demux_cm_handler() forgets an id 30 s after any REJ to it.
		 */
		VENDOR_MELLANOX, 0x1002, 0x1010,
		.quirks = RDMA_QUIRK_REJ_ENDS_ID,
	}, {
		/* mlx5, from Connect-IB on */
		VENDOR_MELLANOX, 0x1011, 0xffff,
		/* calc_sq_size() */
		.quirks = RDMA_QUIRK_SEND_QUEUE_IN_BYTES |
		/* mlx5_ib_post_send() gives a registration a fence of the firmware's choice. */
			  RDMA_QUIRK_PARTIAL_FENCE,
	}, {
		PCI_VENDOR_ID_BROADCOM,
		/* bnxt_re's __block_for_resp(), for up to 8 s */
		.quirks = RDMA_QUIRK_SPINS_FOR_HANDLES |
		/* bnxt_re_build_reg_wqe() ignores the flag. */
			  RDMA_QUIRK_PARTIAL_FENCE,
	}, {
		PCI_VENDOR_ID_INTEL,
		/* irdma_create_hw_ah(), in steps of 1 ms */
		.quirks = RDMA_QUIRK_SPINS_FOR_HANDLES |
		/* irdma_cm_event_handler() drops the upcall's result. */
			  RDMA_QUIRK_IGNORES_REFUSAL,
		/* A longer list can have two levels, which irdma_post_send() takes for one. */
		.region_pages = 512,
	}, {
		PCI_VENDOR_ID_QLOGIC,
		/* qedr_iw_mpa_request() drops the upcall's result. */
		.quirks = RDMA_QUIRK_IGNORES_REFUSAL,
		/* A longer list has two levels, and qedr_set_page() writes over the upper. */
		.region_pages = 8192,
	}, {
		PCI_VENDOR_ID_CHELSIO,
		/* c4iw_post_send() fences only Sends and invalidations. */
		.quirks = RDMA_QUIRK_PARTIAL_FENCE,
	},
};

static const struct rdma_quirk_entry *rdma_quirk_find(const struct ib_device *ib)
{
	static const struct rdma_quirk_entry none;
	const struct rdma_quirk_entry *entry;
	u32 part = ib->attrs.vendor_part_id;

	for (entry = rdma_quirk_table; entry < rdma_quirk_table + ARRAY_SIZE(rdma_quirk_table);
	     entry++)
		if (entry->vendor == ib->attrs.vendor_id && part >= entry->first_part &&
		    part <= (entry->last_part ?: U32_MAX))
			return entry;
	return &none;
}

/* The bits of enum rdma_quirk.  Any context. */
u32 rdma_quirks(const struct ib_device *ib)
{
	return rdma_quirk_find(ib)->quirks;
}
EXPORT_SYMBOL_GPL(rdma_quirks);

/* The deepest send queue that an RC QP can have, if its requests have @sges entries. */
u32 rdma_max_send_wr(const struct ib_device *ib, u32 sges)
{
	u32 entry_bytes = ALIGN(SQ_HEADER_BYTES + sges * sizeof(struct ib_sge), SQ_BLOCK_BYTES);

	if (!rdma_has_quirk(ib, RDMA_QUIRK_SEND_QUEUE_IN_BYTES))
		return ib->attrs.max_qp_wr;
	return min_t(u32, ib->attrs.max_qp_wr, SQ_MOST_BYTES / entry_bytes);
}
EXPORT_SYMBOL_GPL(rdma_max_send_wr);

/* The most pages that one fast registration covers rightly. */
u32 rdma_max_region_pages(const struct ib_device *ib)
{
	return min(ib->attrs.max_fast_reg_page_list_len,
		   rdma_quirk_find(ib)->region_pages ?: U32_MAX);
}
EXPORT_SYMBOL_GPL(rdma_max_region_pages);
