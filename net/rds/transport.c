// SPDX-License-Identifier: GPL-2.0-only
/* The registry of transports, and the choice of one for a socket. */
#include <linux/module.h>
#include <linux/netdevice.h>
#include <rdma/cm_neigh.h>

#include "conn.h"

/* Exported here, since wire.c also builds in user space. */
EXPORT_SYMBOL_GPL(rds_hdr_encode);
EXPORT_SYMBOL_GPL(rds_hdr_decode);

static DEFINE_MUTEX(transports_mutex);
static const struct rds_transport *transports[RDS_TRANS_LOOP + 1] = {
	[RDS_TRANS_LOOP] = &rds_loop_transport,
};

/* From now on sockets may use it, so it must be ready. */
void rds_transport_register(const struct rds_transport *trans)
{
	guard(mutex)(&transports_mutex);
	transports[trans->type] = trans;
}
EXPORT_SYMBOL_GPL(rds_transport_register);

/* For a module's exit: each socket holds the module, so there are none. */
void rds_transport_unregister(const struct rds_transport *trans)
{
	guard(mutex)(&transports_mutex);
	transports[trans->type] = NULL;
}
EXPORT_SYMBOL_GPL(rds_transport_unregister);

/* Returns the transport with its module held, or NULL if it is not loaded. */
const struct rds_transport *rds_transport_get(u8 type)
{
	guard(mutex)(&transports_mutex);
	if (transports[type] && try_module_get(transports[type]->owner))
		return transports[type];
	return NULL;
}

void rds_transport_put(const struct rds_transport *trans)
{
	module_put(trans->owner);
}

static enum rdma_reason rds_trans_check(struct net *net, const struct rds_addr *addr,
					const struct rds_transport *trans)
{
	if (trans != &rds_loop_transport && !rds_ip_is_local(net, &addr->ip, addr->scope))
		return RDMA_REASON_RDS_NOT_LOCAL;
	return trans->check_addr(net, addr);
}

static const char *rds_trans_explain(enum rdma_reason reason)
{
	switch (reason) {
	case RDMA_REASON_RDS_NO_TRANSPORT:
		return "no transport is loaded: modprobe rds_rdma or rds_tcp";
	case RDMA_REASON_RDS_NOT_LOCAL:
		return "it is not an address of this host";
	case RDMA_REASON_RDS_NO_DEVICE:
		return "its interface has no RDMA device";
	case RDMA_REASON_RDS_UNFIT_DEVICE:
		return "its RDMA device cannot carry RDS";
	case RDMA_REASON_RDS_NAMESPACE:
		return "rds_rdma serves only the initial network namespace";
	default:
		return "out of memory";
	}
}

/* The name of the VRF that has @address, if one does. */
static bool rds_find_vrf(struct net *net, const struct sockaddr *address, char name[IFNAMSIZ])
{
	struct net_device *ndev;

	guard(rcu)();
	ndev = rdma_address_interface(net, address);
	if (ndev && netif_is_l3_slave(ndev))
		ndev = netdev_master_upper_dev_get_rcu(ndev);
	return ndev && netif_is_l3_master(ndev) && strscpy(name, ndev->name, IFNAMSIZ) > 0;
}

static void rds_report_bind(struct net *net, const struct rds_addr *addr, enum rdma_reason reason,
			    int err, bool tcp_would_do)
{
	const char *hint = tcp_would_do ? ", and rds_tcp is not loaded" : "";
	const char *cause = rds_trans_explain(reason);
	union rds_sockaddr local;
	struct rdma_owner owner;
	char vrf[IFNAMSIZ];
	const struct rdma_flight flight = {
		.layer = &rds_layer,
		.net = net,
		.owner = &owner,
		.local = &local.sa,
		.stage = "binding",
	};

	rdma_owner_init(&owner, NULL);
	rds_sockaddr_fill(&local, &addr->ip, addr->port, addr->scope);
	if (reason == RDMA_REASON_RDS_NOT_LOCAL && rds_find_vrf(net, &local.sa, vrf)) {
		cause = "it is in VRF ";
		hint = vrf;
	}
	rdma_flight_report(&flight, reason, err, "cannot bind %pISc: %s%s", &local, cause, hint);
	pr_info_ratelimited("rds: cannot bind %pISc: %s%s\n", &local, cause, hint);
}

/*
 * Returns the transport for a socket that binds @addr: @wanted if the socket
 * has chosen, else the first that serves the address, with its module held.
 */
const struct rds_transport *rds_transport_choose(struct net *net, const struct rds_addr *addr,
						 const struct rds_transport *wanted)
{
	static const u8 preference[] = { RDS_TRANS_LOOP, RDS_TRANS_IB, RDS_TRANS_TCP };
	enum rdma_reason reason = RDMA_REASON_NONE;

	if (wanted) {
		reason = rds_trans_check(net, addr, wanted);
		if (!reason)
			return wanted;
		rds_report_bind(net, addr, reason, -ENOPROTOOPT, false);
		return ERR_PTR(-ENOPROTOOPT);
	}

	for (unsigned int i = 0; i < ARRAY_SIZE(preference); i++) {
		const struct rds_transport *trans = rds_transport_get(preference[i]);

		if (!trans)
			continue;
		reason = rds_trans_check(net, addr, trans);
		if (!reason)
			return trans;
		rds_transport_put(trans);
	}
	rds_report_bind(net, addr, reason, -EADDRNOTAVAIL,
			reason != RDMA_REASON_RDS_NO_TRANSPORT &&
				reason != RDMA_REASON_RDS_NOT_LOCAL);
	return ERR_PTR(-EADDRNOTAVAIL);
}
