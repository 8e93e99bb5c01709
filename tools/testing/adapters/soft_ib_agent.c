// SPDX-License-Identifier: GPL-2.0-only
/* The subnet management agent of a channel adapter with one port and one data VL. */
#include "rxe.h"

#include <linux/unaligned.h>

#define STATUS_BAD_ATTRIBUTE	0x0c
#define STATUS_BAD_VALUE	0x1c
#define WIDTHS_1X_4X		3
#define SPEEDS_TO_QDR		7
#define CLIENT_REREGISTER	0x80
/* 4.096 us times 2 to this: a quarter of a second, for an emulated host. */
#define RESPONSE_TIME		16

static void get_node_info(struct rxe_dev *rxe, struct ib_node_info *info)
{
	*info = (struct ib_node_info){
		.base_version = IB_MGMT_BASE_VERSION,
		.class_version = 1,
		.node_type = RDMA_NODE_IB_CA,
		.num_ports = 1,
		.sys_guid = rxe->attr.sys_image_guid,
		.node_guid = rxe->ib_dev.node_guid,
		.port_guid = rxe->port.port_guid,
		.partition_cap = cpu_to_be16(SOFT_IB_PKEYS),
		.local_port_num = SOFT_IB_PORT,
	};
	put_unaligned_be24(rxe->ib_dev.attrs.vendor_id, info->vendor_id);
}

static void get_port_info(struct soft_ib_port *port, struct ib_port_info *info)
{
	const struct ib_port_attr *attr = &port->rxe->port.attr;

	*info = port->info;
	info->gid_prefix = port->rxe->port.subnet_prefix;
	info->cap_mask = cpu_to_be32(attr->port_cap_flags);
	info->local_port_num = SOFT_IB_PORT;
	info->link_width_enabled = WIDTHS_1X_4X;
	info->link_width_supported = WIDTHS_1X_4X;
	info->link_width_active = attr->active_width;
	info->linkspeed_portstate = SPEEDS_TO_QDR << 4 | attr->state;
	info->portphysstate_linkdown = attr->phys_state << 4 | IB_PORT_PHYS_STATE_POLLING;
	info->linkspeedactive_enabled = attr->active_speed << 4 | SPEEDS_TO_QDR;
	info->neighbormtu_mastersmsl = attr->active_mtu << 4 | attr->sm_sl;
	info->vlcap_inittype = attr->max_vl_num << 4;
	info->vl_arb_high_cap = 1;
	info->vl_arb_low_cap = 1;
	info->inittypereply_mtucap = attr->max_mtu;
	info->operationalvl_pei_peo_fpi_fpo = attr->max_vl_num << 4;
	info->pkey_violations = cpu_to_be16(attr->bad_pkey_cntr);
	info->qkey_violations = cpu_to_be16(attr->qkey_viol_cntr);
	info->guid_cap = attr->gid_tbl_len;
	info->clientrereg_resv_subnetto = attr->subnet_timeout;
	info->resv_resptimevalue = RESPONSE_TIME;
}

/* A link that is told to go down trains again at once. */
static bool set_state(struct soft_ib_port *port, enum ib_port_state state)
{
	struct ib_port_attr *attr = &port->rxe->port.attr;
	enum ib_port_state old = attr->state;

	if (state == IB_PORT_NOP || state == old)
		return true;
	if (state != IB_PORT_DOWN && (state < IB_PORT_ARMED || state != old + 1))
		return false;
	attr->state = state == IB_PORT_DOWN ? min(old, IB_PORT_INIT) : state;
	if (state == IB_PORT_ACTIVE || old == IB_PORT_ACTIVE)
		soft_ib_event(port, old == IB_PORT_ACTIVE ? IB_EVENT_PORT_ERR :
							    IB_EVENT_PORT_ACTIVE);
	return true;
}

static bool set_port_info(struct soft_ib_port *port, const struct ib_port_info *info)
{
	struct ib_port_attr *attr = &port->rxe->port.attr;
	bool new_prefix = info->gid_prefix != port->rxe->port.subnet_prefix;
	bool new_manager = info->sm_lid != port->info.sm_lid;
	bool new_lid = info->lid != port->info.lid;

	port->info = *info;
	port->rxe->port.subnet_prefix = info->gid_prefix;
	attr->lid = be16_to_cpu(info->lid);
	attr->lmc = info->mkeyprot_resv_lmc & 7;
	attr->sm_lid = be16_to_cpu(info->sm_lid);
	attr->sm_sl = info->neighbormtu_mastersmsl & 15;
	attr->active_mtu = clamp(info->neighbormtu_mastersmsl >> 4, IB_MTU_256, IB_MTU_4096);
	attr->subnet_timeout = info->clientrereg_resv_subnetto & 31;

	if (new_prefix)
		soft_ib_event(port, IB_EVENT_GID_CHANGE);
	if (new_lid)
		soft_ib_event(port, IB_EVENT_LID_CHANGE);
	if (new_manager)
		soft_ib_event(port, IB_EVENT_SM_CHANGE);
	if (info->clientrereg_resv_subnetto & CLIENT_REREGISTER)
		soft_ib_event(port, IB_EVENT_CLIENT_REREGISTER);
	return set_state(port, info->linkspeed_portstate & 15);
}

/* Returns whether that changed it. */
static bool access_table(void *table, const struct ib_smp *request, struct ib_smp *answer)
{
	bool changed = request->method == IB_MGMT_METHOD_SET &&
		       memcmp(table, request->data, IB_SMP_DATA_SIZE);

	if (changed)
		memcpy(table, request->data, IB_SMP_DATA_SIZE);
	memcpy(answer->data, table, IB_SMP_DATA_SIZE);
	return changed;
}

/* Returns the answer's status. */
static u16 serve(struct soft_ib_port *port, const struct ib_smp *request, struct ib_smp *answer)
{
	u32 modifier = be32_to_cpu(request->attr_mod), block = (modifier >> 16) - 1;
	struct rxe_dev *rxe = port->rxe;
	bool valid = true;

	switch (request->attr_id) {
	case IB_SMP_ATTR_NODE_DESC:
		memcpy(answer->data, rxe->ib_dev.node_desc, IB_SMP_DATA_SIZE);
		break;
	case IB_SMP_ATTR_NODE_INFO:
		get_node_info(rxe, (void *)answer->data);
		break;
	case IB_SMP_ATTR_GUID_INFO:
		valid = !modifier;
		memcpy(answer->data, &rxe->port.port_guid, sizeof(rxe->port.port_guid));
		break;
	case IB_SMP_ATTR_PORT_INFO:
		if (request->method == IB_MGMT_METHOD_SET)
			valid = set_port_info(port, (void *)request->data);
		get_port_info(port, (void *)answer->data);
		break;
	case IB_SMP_ATTR_PKEY_TABLE:
		valid = !(modifier & 0xffff);
		if (valid && access_table(port->pkeys, request, answer))
			soft_ib_event(port, IB_EVENT_PKEY_CHANGE);
		break;
	case IB_SMP_ATTR_SL_TO_VL_TABLE:
		access_table(port->sl_to_vl, request, answer);
		break;
	case IB_SMP_ATTR_VL_ARB_TABLE:
		valid = block < ARRAY_SIZE(port->arbitration);
		if (valid)
			access_table(port->arbitration[block], request, answer);
		break;
	default:
		return STATUS_BAD_ATTRIBUTE;
	}
	return valid ? 0 : STATUS_BAD_VALUE;
}

int soft_ib_process_mad(struct ib_device *ib, int flags, u32 num, const struct ib_wc *wc,
			const struct ib_grh *grh, const struct ib_mad *in, struct ib_mad *out,
			size_t *size, u16 *pkey_index)
{
	const struct ib_smp *request = (const void *)in;
	bool directed = request->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE;
	struct ib_smp *answer = (void *)out;
	struct rxe_dev *rxe = to_rdev(ib);

	/* These are for a manager on this host, or another agent. */
	if ((!directed && request->mgmt_class != IB_MGMT_CLASS_SUBN_LID_ROUTED) ||
	    (request->method != IB_MGMT_METHOD_GET && request->method != IB_MGMT_METHOD_SET) ||
	    request->attr_id == IB_SMP_ATTR_SM_INFO)
		return IB_MAD_RESULT_SUCCESS;

	*answer = *request;
	memset(answer->data, 0, sizeof(answer->data));
	answer->method = IB_MGMT_METHOD_GET_RESP;
	scoped_guard(spinlock_bh, &rxe->port.port_lock)
		answer->status = cpu_to_be16(serve(rxe->ib, request, answer));
	if (directed)
		answer->status |= IB_SMP_DIRECTION;
	return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}
