// SPDX-License-Identifier: GPL-2.0-only
/* Says what this host's own InfiniBand port shows, when an address or a path is not found. */
#include "device.h"
#include "report.h"

#include <rdma/ib_cache.h>

static bool cma_report_port(struct cma_id *id, int code, struct ib_device *ib, u32 port)
{
	u16 index, pkey = ib_addr_get_pkey(cma_link(id));
	const char *name = dev_name(&ib->dev);
	enum ib_port_state state;

	if (ib_get_cached_port_state(ib, port, &state))
		return false;
	if (state == IB_PORT_DOWN)
		cma_report_failure(id, RDMA_REASON_PORT_DOWN, code, "Port %u of %s has no link",
				   port, name);
	else if (state != IB_PORT_ACTIVE)
		cma_report_failure(id, RDMA_REASON_NO_SUBNET_MANAGER, code,
				   "Port %u of %s has a link, but has not been made active",
				   port, name);
	else if (ib_find_cached_pkey(ib, port, pkey, &index))
		cma_report_failure(id, RDMA_REASON_NOT_IN_PARTITION, code,
				   "Port %u of %s does not have P_Key %#x", port, name, pkey);
	else
		return false;
	return true;
}

/* False, with no report, if the source is not on InfiniBand or its port is in order. */
bool cma_report_subnet(struct cma_id *id, int code)
{
	const struct ib_gid_attr *source;
	struct cma_device *device;
	union ib_gid gid;
	bool reported;

	if (cma_link(id)->dev_type != ARPHRD_INFINIBAND)
		return false;
	rdma_addr_get_sgid(cma_link(id), &gid);

	guard(rcu)();
	cma_for_each_device(device) {
		source = rdma_find_gid(device->ib, &gid, IB_GID_TYPE_IB, NULL);
		if (IS_ERR(source))
			continue;
		reported = cma_report_port(id, code, device->ib, source->port_num);
		rdma_put_gid_attr(source);
		return reported;
	}
	return false;
}

/* A path query has failed, or could not be sent. */
void cma_report_no_path(struct cma_id *id, int code)
{
	bool asked = rdma_cap_ib_sa(id->pub.device, id->pub.port_num);

	if (cma_report_subnet(id, code))
		return;
	/* ib_sa says -EAGAIN while it knows no way to a manager, and -EINVAL for any refusal. */
	if (asked && (code == -ETIMEDOUT || code == -EAGAIN))
		cma_report_failure(id, RDMA_REASON_NO_SUBNET_MANAGER, code,
				   "The port is active, but a path query got no answer");
	else if (asked && code == -EINVAL)
		cma_report_failure(id, RDMA_REASON_NO_PATH, code,
				   "Its port refused; it also does if the manager has stopped");
	else
		cma_report_failure(id, RDMA_REASON_NO_PATH, code, NULL);
}
