// SPDX-License-Identifier: GPL-2.0-only
/* Says what this host's own InfiniBand port shows, when an address or a path is not found. */
#include "device.h"
#include "report.h"

#include <rdma/ib_cache.h>

static bool cma_report_port(struct cma_id *id, int code, struct ib_device *ib, u32 port)
{
	u16 index, pkey = ib_addr_get_pkey(cma_link(id));
	const char *name = ib->name;
	struct ib_port_attr attr;

	/* Not the cached state: no event tells of a link that comes up and is not made active. */
	if (ib_query_port(ib, port, &attr))
		return false;
	if (attr.state == IB_PORT_DOWN)
		cma_report_failure(id, RDMA_REASON_PORT_DOWN, code, "Port %u of %s has no link",
				   port, name);
	else if (attr.state != IB_PORT_ACTIVE)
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

/* The device that has @gid, with a reference, or NULL. */
static struct ib_device *cma_find_owner(const union ib_gid *gid, u32 *port)
{
	const struct ib_gid_attr *source;
	struct cma_device *device;

	guard(rcu)();
	cma_for_each_device(device) {
		source = rdma_find_gid(device->ib, gid, IB_GID_TYPE_IB, NULL);
		if (IS_ERR(source))
			continue;
		*port = source->port_num;
		rdma_put_gid_attr(source);
		return ib_device_try_get(device->ib) ? device->ib : NULL;
	}
	return NULL;
}

/* False, with no report, if the source is not on InfiniBand or its port is in order. */
bool cma_report_subnet(struct cma_id *id, int code)
{
	struct ib_device *ib;
	union ib_gid gid;
	bool reported;
	u32 port;

	might_sleep();
	if (cma_link(id)->dev_type != ARPHRD_INFINIBAND)
		return false;
	rdma_addr_get_sgid(cma_link(id), &gid);
	ib = cma_find_owner(&gid, &port);
	if (!ib)
		return false;
	reported = cma_report_port(id, code, ib, port);
	ib_device_put(ib);
	return reported;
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
