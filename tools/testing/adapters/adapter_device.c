// SPDX-License-Identifier: GPL-2.0-only
/* Registers a device as its model: the attributes, address handles and regions. */
#include <linux/delay.h>
#include <linux/module.h>

#include "adapter.h"

const struct adapter_model *adapter;
struct adapter_panel adapter_panel;
struct ib_device_ops adapter_base;

static char *model = "plain";
module_param(model, charp, 0444);
MODULE_PARM_DESC(model, "The adapter that devices imitate");
module_param_named(atomic_handles, adapter_panel.atomic_handles.counter, int, 0644);
MODULE_PARM_DESC(atomic_handles, "Address handles made or destroyed without leave to sleep");
module_param_named(commands, adapter_panel.commands.counter, int, 0644);
MODULE_PARM_DESC(commands, "Calls that are firmware commands on an adapter");
module_param_named(doorbells, adapter_panel.doorbells.counter, int, 0644);
MODULE_PARM_DESC(doorbells, "Posts, and requests for a completion event");
module_param_named(interrupts, adapter_panel.interrupts.counter, int, 0644);
MODULE_PARM_DESC(interrupts, "Completion events, on rxe");
module_param_named(orderly_closes, adapter_panel.orderly_closes.counter, int, 0644);
MODULE_PARM_DESC(orderly_closes, "iWARP closes that would wait for the peer");
module_param_named(largest_send_queue, adapter_panel.largest_send_queue, uint, 0644);
MODULE_PARM_DESC(largest_send_queue, "In bytes, where the model counts them");
module_param_named(refuse_error_moves, adapter_panel.refuse_error_moves, bool, 0644);
MODULE_PARM_DESC(refuse_error_moves, "As cxgb4 after a Terminate, or bnxt_re after a fault");
module_param_named(fail_accepts, adapter_panel.fail_accepts, bool, 0644);
MODULE_PARM_DESC(fail_accepts, "As qedr when MPA fails: ESTABLISHED comes with an error");
module_param_named(check_empty_writes, adapter_panel.check_empty_writes, bool, 0644);
MODULE_PARM_DESC(check_empty_writes, "rxe checks the key of an RDMA Write of no bytes");

static u32 at_most(u32 value, u32 limit)
{
	return min_not_zero(value, limit);
}

static int query_device(struct ib_device *ib, struct ib_device_attr *attr, struct ib_udata *udata)
{
	int err = adapter_base.query_device(ib, attr, udata);

	if (err)
		return err;
	attr->vendor_id = adapter->vendor_id;
	attr->vendor_part_id = adapter->part_id;
	attr->max_qp_wr = at_most(attr->max_qp_wr, adapter->max_qp_wr);
	attr->max_send_sge = at_most(attr->max_send_sge, adapter->max_send_sge);
	attr->max_recv_sge = at_most(attr->max_recv_sge, adapter->max_recv_sge);
	attr->max_sge_rd = at_most(attr->max_sge_rd, adapter->max_sge_rd);
	attr->max_qp_rd_atom = at_most(attr->max_qp_rd_atom, adapter->max_reads_in);
	attr->max_qp_init_rd_atom = at_most(attr->max_qp_init_rd_atom, adapter->max_reads_out);
	attr->max_fast_reg_page_list_len = at_most(attr->max_fast_reg_page_list_len,
						   adapter->max_page_list);
	attr->max_sgl_rd = adapter->max_sgl_rd;
	if (attr->atomic_cap != IB_ATOMIC_NONE) {
		attr->atomic_cap = adapter->atomics;
		attr->masked_atomic_cap = adapter->masked_atomics;
	}
	if (adapter_has(ADAPTER_NO_INVALIDATION)) {
		attr->device_cap_flags &= ~IB_DEVICE_MEM_MGT_EXTENSIONS;
		attr->max_fast_reg_page_list_len = 0;
	}
	return 0;
}

static void wait_for_firmware(bool may_sleep)
{
	might_sleep_if(may_sleep);
	if (may_sleep)
		return;
	atomic_inc(&adapter_panel.atomic_handles);
	if (adapter_has(ADAPTER_SPINS_FOR_HANDLES))
		mdelay(1);
}

static int create_ah(struct ib_ah *ah, struct rdma_ah_init_attr *init, struct ib_udata *udata)
{
	wait_for_firmware(init->flags & RDMA_CREATE_AH_SLEEPABLE);
	return adapter_base.create_ah(ah, init, udata);
}

static int destroy_ah(struct ib_ah *ah, u32 flags)
{
	wait_for_firmware(flags & RDMA_DESTROY_AH_SLEEPABLE);
	return adapter_base.destroy_ah(ah, flags);
}

static struct ib_mr *alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 pages)
{
	might_sleep();
	if (pages > pd->device->attrs.max_fast_reg_page_list_len)
		return ERR_PTR(-EINVAL);
	return adapter_base.alloc_mr(pd, type, pages);
}

/* In place of ib_register_device().  The DMA device is the virtio card that is the cable. */
int adapter_register(struct ib_device *ib, const char *name, struct net_device *ndev)
{
	struct device *card = ndev->dev.parent ? ndev->dev.parent->parent : NULL;

	adapter = adapter_find_model(model);
	if (!adapter || !card || !card->dma_parms)
		return -ENODEV;
	dma_set_max_seg_size(card, UINT_MAX);

	adapter_base = ib->ops;
	ib->ops.query_device = query_device;
	ib->ops.alloc_mr = alloc_mr;
	adapter_wrap_queues(&ib->ops);
	if (ib->node_type == RDMA_NODE_RNIC) {
		adapter_wrap_iwarp(&ib->ops);
	} else {
		ib->ops.create_ah = create_ah;
		ib->ops.destroy_ah = destroy_ah;
	}
	adapter_count_charges(&ib->ops);
	return ib_register_device(ib, name, card);
}
