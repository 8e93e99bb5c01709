/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A model of an adapter: it stands between ib_core and rxe or siw, gives the device
 * real DMA mappings, and refuses what that adapter's driver refuses.  The lab's
 * edits (lab/drivers.py) link it into each of the two.
 */
#ifndef _ADAPTER_H
#define _ADAPTER_H

#include <linux/io.h>
#include <rdma/ib_verbs.h>

/* With no IOMMU a bus address is physical, a bounce buffer's too.  Inline data's is virtual. */
static inline void *adapter_bus_to_virt(u64 address)
{
	return (s64)address < 0 ? (void *)address : phys_to_virt(address);
}

#define ib_virt_dma_to_ptr(address)	adapter_bus_to_virt(address)
#define ib_virt_dma_to_page(address)	virt_to_page(adapter_bus_to_virt(address))

/* adapter_models.c says where each driver shows them. */
enum adapter_habit {
	ADAPTER_NO_HEADER_TYPE		= BIT(0),
	ADAPTER_SPINS_FOR_HANDLES	= BIT(1),
	ADAPTER_TRACKS_CM_IDS		= BIT(2),
	ADAPTER_SEND_QUEUE_IN_BYTES	= BIT(3),
	ADAPTER_POSTS_NO_ATOMICS	= BIT(4),
	ADAPTER_NO_ATOMIC_REGIONS	= BIT(5),
	ADAPTER_NO_INVALIDATION		= BIT(6),
	ADAPTER_NO_DATAGRAMS		= BIT(7),
	ADAPTER_FLUSHES_LATE		= BIT(8),
	ADAPTER_FLUSHES_ONLY_FROM_RTS	= BIT(9),
	ADAPTER_KEEPS_STALE_COMPLETIONS	= BIT(10),
	ADAPTER_ERROR_DISCARDS		= BIT(11),
	ADAPTER_CANNOT_ABORT_CONNECT	= BIT(12),
	ADAPTER_IGNORES_REFUSALS	= BIT(13),
	ADAPTER_CLOSES_WITHOUT_STATUS	= BIT(14),
	ADAPTER_NO_IPV6			= BIT(15),
};

/* A limit of 0, or one above the software driver's, leaves that driver's. */
struct adapter_model {
	const char *name;
	u32 vendor_id;
	u32 part_id;
	int max_qp_wr;
	int max_send_sge;
	int max_recv_sge;
	int max_sge_rd;
	int max_reads_in;
	int max_reads_out;
	u32 max_page_list;
	u32 max_inline;
	u32 max_sgl_rd;
	enum ib_atomic_cap atomics;
	enum ib_atomic_cap masked_atomics;
	int reject_status;	/* iWARP: the peer's consumer has refused */
	int silence_status;	/* iWARP: no answer */
	u32 habits;
};

/* The module's parameters: what tests can read, and faults that they can switch on. */
struct adapter_panel {
	atomic_t atomic_handles;
	atomic_t commands;
	atomic_t doorbells;
	atomic_t interrupts;
	atomic_t orderly_closes;
	unsigned int largest_send_queue;
	bool refuse_error_moves;
	bool fail_accepts;
	bool check_empty_writes;
};

extern const struct adapter_model *adapter;
extern struct adapter_panel adapter_panel;
extern struct ib_device_ops adapter_base;

static inline bool adapter_has(enum adapter_habit habit)
{
	return adapter->habits & habit;
}

/* For what would hang or corrupt a real host.  It fails the test, as any warning does. */
#define adapter_complain(text) WARN_ONCE(1, "On %s, " text "\n", adapter->name)

/* adapter_models.c */
const struct adapter_model *adapter_find_model(const char *name);

/* adapter_device.c */
int adapter_register(struct ib_device *ib, const char *name, struct net_device *ndev);

/* adapter_charges.c */
void adapter_count_charges(struct ib_device_ops *ops);

/* adapter_qp.c */
void adapter_wrap_queues(struct ib_device_ops *ops);
void adapter_note_connect(struct ib_qp *qp, const void *id);
void adapter_note_reply(const void *id);

/* adapter_cm_ids.c */
bool adapter_lets_mad_leave(const struct ib_send_wr *wr);
void adapter_note_mad(u64 buffer);
void adapter_forget_cm_ids(void);

/* adapter_iwarp.c */
void adapter_wrap_iwarp(struct ib_device_ops *ops);

#endif /* _ADAPTER_H */
