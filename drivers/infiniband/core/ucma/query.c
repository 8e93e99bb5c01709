// SPDX-License-Identifier: GPL-2.0-only
/*
 * The commands that read an id: its addresses, its paths, and the attributes
 * for its QP.  Events change the route, so a query holds the handler mutex.
 */
#include <rdma/ib.h>
#include <rdma/ib_marshall.h>

#include "ucma.h"

bool ucma_init_qp_attr_valid(union ucma_in *in)
{
	return in->qp_attr.qp_state <= IB_QPS_ERR;
}

int ucma_init_qp_attr(struct ucma_call *call)
{
	struct ib_qp_attr attr = { .qp_state = call->in.qp_attr.qp_state };
	struct rdma_cm_id *id = call->ctx->id;
	int mask = 0;
	int ret;

	rdma_lock_handler(id);
	ret = rdma_init_qp_attr(id, &attr, &mask);
	rdma_unlock_handler(id);
	if (ret)
		return ret;
	ib_copy_qp_attr_to_user(id->device, &call->out.qp_attr, &attr);
	call->out.qp_attr.qp_attr_mask = mask;
	return 0;
}

/* Until there is a path, describe its two ends. */
static void ucma_fill_path_ends(struct ib_user_path_rec *path, struct rdma_cm_id *id)
{
	struct rdma_addr *addr = &id->route.addr;
	union ib_gid sgid = {}, dgid = {};

	if (rdma_protocol_roce(id->device, id->port_num)) {
		rdma_ip2gid((struct sockaddr *)&addr->src_addr, &sgid);
		rdma_ip2gid((struct sockaddr *)&addr->dst_addr, &dgid);
		path->pkey = cpu_to_be16(IB_DEFAULT_PKEY_FULL);
	} else {
		rdma_addr_get_sgid(&addr->dev_addr, &sgid);
		rdma_addr_get_dgid(&addr->dev_addr, &dgid);
		if (rdma_cap_ib_sa(id->device, id->port_num))
			path->pkey = cpu_to_be16(ib_addr_get_pkey(&addr->dev_addr));
	}
	memcpy(path->sgid, &sgid, sizeof(sgid));
	memcpy(path->dgid, &dgid, sizeof(dgid));
}

/* iWARP has no paths, whatever the route says. */
static u32 ucma_count_paths(struct rdma_cm_id *id)
{
	return id->route.path_rec ? min(id->route.num_pri_alt_paths, 2) : 0;
}

static void ucma_copy_ip_addr(struct sockaddr_in6 *to, struct sockaddr_storage *from)
{
	memcpy(to, from, from->ss_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(*to));
}

int ucma_query_route(struct ucma_call *call)
{
	struct rdma_ucm_query_route_resp *out = &call->out.route;
	struct rdma_cm_id *id = call->ctx->id;

	rdma_lock_handler(id);
	ucma_copy_ip_addr(&out->src_addr, &id->route.addr.src_addr);
	ucma_copy_ip_addr(&out->dst_addr, &id->route.addr.dst_addr);
	if (id->device) {
		out->ibdev_index = id->device->index;
		out->node_guid = (__force u64)id->device->node_guid;
		out->port_num = id->port_num;
	}
	/* A wildcard listener on one device has no port. */
	if (id->device && rdma_is_port_valid(id->device, id->port_num)) {
		out->num_paths = ucma_count_paths(id);
		for (u32 i = 0; i < out->num_paths; i++)
			ib_copy_path_rec_to_user(&out->ib_route[i], &id->route.path_rec[i]);
		if (!out->num_paths)
			ucma_fill_path_ends(&out->ib_route[0], id);
	}
	rdma_unlock_handler(id);
	return 0;
}

static u16 ucma_copy_addr(struct __kernel_sockaddr_storage *to, struct sockaddr_storage *from)
{
	int size = rdma_addr_size((struct sockaddr *)from);

	memcpy(to, from, size);
	return size;
}

/* Describe @from as an AF_IB address, given its GID. */
static u16 ucma_copy_as_ib(struct __kernel_sockaddr_storage *to, struct rdma_cm_id *id,
			   struct sockaddr_storage *from, const union ib_gid *gid, u16 pkey)
{
	struct sockaddr_ib *sib = (struct sockaddr_ib *)to;

	if (from->ss_family == AF_IB)
		return ucma_copy_addr(to, from);

	sib->sib_family = AF_IB;
	sib->sib_sid = rdma_get_service_id(id, (struct sockaddr *)from);
	sib->sib_pkey = (__force __be16)pkey;
	memcpy(&sib->sib_addr, gid, sizeof(*gid));
	return sizeof(*sib);
}

static int ucma_query_addresses(struct ucma_call *call, bool as_gids)
{
	struct rdma_ucm_query_addr_resp *out = &call->out.addr;
	struct rdma_cm_id *id = call->ctx->id;
	struct rdma_addr *addr = &id->route.addr;
	union ib_gid sgid = {}, dgid = {};

	if (call->out_size < offsetof(typeof(*out), ibdev_index))
		return -ENOSPC;
	call->out_size = min(call->out_size, sizeof(*out));

	if (id->device) {
		out->ibdev_index = id->device->index;
		out->node_guid = (__force u64)id->device->node_guid;
		out->port_num = id->port_num;
		out->pkey = (__force u16)cpu_to_be16(ib_addr_get_pkey(&addr->dev_addr));
	}
	if (as_gids) {
		rdma_read_gids(id, &sgid, &dgid);
		out->src_size =
			ucma_copy_as_ib(&out->src_addr, id, &addr->src_addr, &sgid, out->pkey);
		out->dst_size =
			ucma_copy_as_ib(&out->dst_addr, id, &addr->dst_addr, &dgid, out->pkey);
	} else {
		out->src_size = ucma_copy_addr(&out->src_addr, &addr->src_addr);
		out->dst_size = ucma_copy_addr(&out->dst_addr, &addr->dst_addr);
	}
	return 0;
}

/* The count is of all paths, even those that do not fit. */
static int ucma_query_paths(struct ucma_call *call)
{
	struct rdma_ucm_query_path_resp *out = &call->out.paths;
	struct rdma_cm_id *id = call->ctx->id;
	struct sa_path_rec path;
	u32 i;

	if (call->out_size < sizeof(*out))
		return -ENOSPC;

	out->num_paths = ucma_count_paths(id);
	for (i = 0; i < out->num_paths; i++) {
		if (call->out_size < struct_size(out, path_data, i + 1))
			break;
		path = id->route.path_rec[i];
		if (path.rec_type == SA_PATH_REC_TYPE_OPA)
			sa_convert_path_opa_to_ib(&path, &id->route.path_rec[i]);
		ib_sa_pack_path(&path, out->path_data[i].path_rec);
		out->path_data[i].flags = UCMA_PATH_FLAGS;
	}
	call->out_size = struct_size(out, path_data, i);
	return 0;
}

int ucma_query(struct ucma_call *call)
{
	u32 what = call->in.query.option;
	int ret = -ENOSYS;

	rdma_lock_handler(call->ctx->id);
	if (what == RDMA_USER_CM_QUERY_PATH)
		ret = ucma_query_paths(call);
	else if (what == RDMA_USER_CM_QUERY_ADDR || what == RDMA_USER_CM_QUERY_GID)
		ret = ucma_query_addresses(call, what == RDMA_USER_CM_QUERY_GID);
	else if (what == RDMA_USER_CM_QUERY_IB_SERVICE)
		ret = ucma_query_services(call);
	rdma_unlock_handler(call->ctx->id);
	return ret;
}
