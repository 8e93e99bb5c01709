/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What ib_core exports or reads but declares in no installed header.  The build
 * compares these with ib_core's BTF; see scripts/stock-abi.
 */
#ifndef _RDMA_CMLIB_CORE_ABI_H
#define _RDMA_CMLIB_CORE_ABI_H

#include <rdma/ib_addr.h>
#include <rdma/ib_verbs.h>
#include <rdma/restrack.h>

/*
 * Never used, but struct ib_device points at it, so the symbol versions of
 * ib_cm and rdma_cm depend on seeing it whole.  Those of iw_cm depend on not
 * seeing it.
 */
struct rdma_restrack_root {
	struct xarray xa;
	u32 next_id;
};

struct ib_client_nl_info {
	struct sk_buff *nl_msg;
	struct device *cdev;
	u32 port;
	u64 abi;
};

/* Resource tracking. */
void rdma_restrack_new(struct rdma_restrack_entry *entry,
		       enum rdma_restrack_type kind);
void rdma_restrack_set_name(struct rdma_restrack_entry *entry,
			    const char *kernel_owner);
void rdma_restrack_parent_name(struct rdma_restrack_entry *child,
			       const struct rdma_restrack_entry *parent);
void rdma_restrack_add(struct rdma_restrack_entry *entry);
void rdma_restrack_del(struct rdma_restrack_entry *entry);

/* Files under a port's sysfs folder. */
int ib_port_register_client_groups(struct ib_device *device, u32 port,
				   const struct attribute_group **groups);
void ib_port_unregister_client_groups(struct ib_device *device, u32 port,
				      const struct attribute_group **groups);

/* GID types and link addresses. */
unsigned long roce_gid_type_mask_support(struct ib_device *device, u32 port);
const char *ib_cache_gid_type_str(enum ib_gid_type type);
int ib_cache_gid_parse_type_str(const char *text);
void rdma_copy_src_l2_addr(struct rdma_dev_addr *addr,
			   const struct net_device *ndev);

#endif /* _RDMA_CMLIB_CORE_ABI_H */
