// SPDX-License-Identifier: GPL-2.0-only
/*
 * An id's multicast groups.  On InfiniBand the subnet administrator grants the
 * membership; on RoCE there is nobody to ask, and IGMP tells the switches.
 *
 * The id's qp_mutex guards its list of groups.  A letter in the mailbox pins
 * its group, and id->lock settles the race between delivering and leaving.
 */
#include "multicast.h"
#include "device.h"
#include "qp.h"
#include "report.h"
#include "resolve.h"

#include <linux/wait_bit.h>

#define CMA_MULTICAST_QPN 0xffffff

/* In an IPoIB link address: where the GID starts, and the low byte of its signature. */
#define CMA_IPOIB_GID		4
#define CMA_IPOIB_SIGNATURE	7

struct cma_group {
	struct kref ref;
	struct cma_id *id;
	struct list_head link;
	union cma_addr address;
	void *context;

	struct ib_sa_multicast *membership;	/* on InfiniBand */
	int igmp_interface;			/* on RoCE, if IGMP was told */

	/* A membership is granted at most once, and then lost at most once. */
	struct cma_letter joined;
	struct cma_letter lost;
	struct ib_sa_mcmember_rec granted;
	enum ib_gid_type gid_type;
	int error;

	bool left;
	struct task_struct *teller;		/* who is telling the consumer of it */
};

static void cma_group_free(struct kref *ref)
{
	kfree(container_of(ref, struct cma_group, ref));
}

static void cma_group_post(struct cma_group *group, struct cma_letter *letter)
{
	kref_get(&group->ref);
	if (!cma_event_post(group->id, letter))
		kref_put(&group->ref, cma_group_free);
}

static bool cma_group_begin_telling(struct cma_group *group)
{
	guard(spinlock)(&group->id->lock);
	if (!group->left)
		WRITE_ONCE(group->teller, current);
	return !group->left;
}

static void cma_group_end_telling(struct cma_group *group)
{
	if (READ_ONCE(group->teller) == current) {
		/* Pairs with cma_group_is_quiet(). */
		smp_store_release(&group->teller, NULL);
		/* wake_up_var() looks for waiters without a lock. */
		smp_mb();
		wake_up_var(&group->teller);
	}
	kref_put(&group->ref, cma_group_free);
}

static bool cma_group_is_quiet(struct cma_group *group)
{
	/* Acquire, so that the consumer may free whatever its handler used. */
	struct task_struct *teller = smp_load_acquire(&group->teller);

	return !teller || teller == current;
}

static int cma_group_report(struct cma_group *group, int code)
{
	struct cma_words address;

	return cma_report_failure(group->id, RDMA_REASON_JOIN_FAILED, code, "The group is %s",
				  cma_words_address(&address, &group->address));
}

static int cma_group_describe(struct cma_group *group, struct rdma_ud_param *ud)
{
	struct cma_id *id = group->id;
	struct net_device *ndev;
	int ret;

	if (rdma_cap_ib_mcast(id->pub.device, id->pub.port_num)) {
		ret = cma_qp_agree_qkey(id, be32_to_cpu(group->granted.qkey));
		if (ret)
			return ret;
	}
	ud->qp_num = CMA_MULTICAST_QPN;
	ud->qkey = id->qkey;

	guard(rcu)();
	ndev = dev_get_by_index_rcu(cma_id_net(id), cma_link(id)->bound_dev_if);
	return ib_init_ah_from_mcmember(id->pub.device, id->pub.port_num, &group->granted,
					ndev, group->gid_type, &ud->ah_attr);
}

static int cma_group_translate(struct cma_group *group, int error, struct rdma_cm_event *event)
{
	if (!cma_group_begin_telling(group))
		return CMA_SUPPRESS;
	event->param.ud.private_data = group->context;
	event->status = error ?: cma_group_describe(group, &event->param.ud);
	event->event = RDMA_CM_EVENT_MULTICAST_JOIN;
	if (event->status) {
		cma_group_report(group, event->status);
		event->event = RDMA_CM_EVENT_MULTICAST_ERROR;
	}
	return CMA_DELIVER;
}

static int cma_translate_joined(struct cma_id *id, const void *arg, struct rdma_cm_event *event)
{
	return cma_group_translate(container_of(arg, struct cma_group, joined), 0, event);
}

static void cma_joined_done(struct cma_letter *letter)
{
	cma_group_end_telling(container_of(letter, struct cma_group, joined));
}

static int cma_translate_lost(struct cma_id *id, const void *arg, struct rdma_cm_event *event)
{
	struct cma_group *group = container_of(arg, struct cma_group, lost);

	return cma_group_translate(group, group->error, event);
}

static void cma_lost_done(struct cma_letter *letter)
{
	cma_group_end_telling(container_of(letter, struct cma_group, lost));
}

/* Freeing the membership waits for this, so the group and its id are alive. */
static int cma_membership_changed(int status, struct ib_sa_multicast *membership)
{
	struct cma_group *group = membership->context;

	if (status) {
		group->error = status;
		cma_group_post(group, &group->lost);
	} else {
		group->granted = membership->rec;
		cma_group_post(group, &group->joined);
	}
	return 0;
}

/* The subnet administrator hands these out, and a program passes one on as IPv6. */
static bool cma_is_assigned_mgid(const struct in6_addr *address)
{
	return address->s6_addr[0] == 0xff && address->s6_addr[1] >> 4 == 1 &&
	       address->s6_addr16[1] == htons(0xa01b);
}

/* A wildcard gives the zero MGID, which asks the subnet administrator for a new group. */
static union ib_gid cma_group_ib_mgid(struct cma_group *group)
{
	const union cma_addr *address = &group->address;
	const u8 *broadcast = cma_link(group->id)->broadcast;
	union ib_gid mgid = {};
	char ipoib[MAX_ADDR_LEN];

	if (cma_addr_is_wild(address))
		return mgid;
	if (cma_addr_is_ib(address)) {
		memcpy(&mgid, &address->sib.sib_addr, sizeof(mgid));
		return mgid;
	}
	if (address->sa.sa_family == AF_INET6 && cma_is_assigned_mgid(&address->sin6.sin6_addr)) {
		memcpy(&mgid, &address->sin6.sin6_addr, sizeof(mgid));
		return mgid;
	}

	if (address->sa.sa_family == AF_INET)
		ip_ib_mc_map(address->sin.sin_addr.s_addr, broadcast, ipoib);
	else
		ipv6_ib_mc_map(&address->sin6.sin6_addr, broadcast, ipoib);
	/* The UDP port space has its own signature, to keep clear of IPoIB's groups. */
	if (group->id->pub.ps == RDMA_PS_UDP)
		ipoib[CMA_IPOIB_SIGNATURE] = 0x01;
	memcpy(&mgid, ipoib + CMA_IPOIB_GID, sizeof(mgid));
	return mgid;
}

static int cma_group_join_ib(struct cma_group *group, u8 join_state)
{
	ib_sa_comp_mask fields = IB_SA_MCMEMBER_REC_JOIN_STATE | IB_SA_MCMEMBER_REC_MGID |
				 IB_SA_MCMEMBER_REC_PORT_GID | IB_SA_MCMEMBER_REC_QKEY |
				 IB_SA_MCMEMBER_REC_PKEY | IB_SA_MCMEMBER_REC_TRAFFIC_CLASS |
				 IB_SA_MCMEMBER_REC_FLOW_LABEL | IB_SA_MCMEMBER_REC_SL;
	struct rdma_cm_id *pub = &group->id->pub;
	struct rdma_dev_addr *link = cma_link(group->id);
	struct ib_sa_multicast *membership;
	struct ib_sa_mcmember_rec wanted;
	union ib_gid broadcast;
	int ret;

	/* A new group is made like the partition's broadcast group. */
	ib_addr_get_mgid(link, &broadcast);
	ret = ib_sa_get_mcmember_rec(pub->device, pub->port_num, &broadcast, &wanted);
	if (ret)
		return ret;
	wanted.mgid = cma_group_ib_mgid(group);
	wanted.join_state = join_state;
	wanted.qkey = cpu_to_be32(group->id->qkey);
	wanted.pkey = cpu_to_be16(ib_addr_get_pkey(link));
	rdma_addr_get_sgid(link, &wanted.port_gid);
	if (pub->ps == RDMA_PS_IPOIB)
		fields |= IB_SA_MCMEMBER_REC_HOP_LIMIT | IB_SA_MCMEMBER_REC_MTU |
			  IB_SA_MCMEMBER_REC_MTU_SELECTOR | IB_SA_MCMEMBER_REC_RATE |
			  IB_SA_MCMEMBER_REC_RATE_SELECTOR;

	membership = ib_sa_join_multicast(&cma_sa_client, pub->device, pub->port_num, &wanted,
					  fields, GFP_KERNEL, cma_membership_changed, group);
	if (IS_ERR(membership))
		return PTR_ERR(membership);
	group->membership = membership;
	return 0;
}

static int cma_group_igmp(struct cma_group *group, int interface, bool join)
{
	__be32 address = group->address.sin.sin_addr.s_addr;
	struct in_device *in_dev = NULL;
	struct net_device *ndev;

	rtnl_lock();
	ndev = __dev_get_by_index(cma_id_net(group->id), interface);
	if (ndev)
		in_dev = __in_dev_get_rtnl(ndev);
	if (in_dev && join) {
		ip_mc_inc_group(in_dev, address);
		group->igmp_interface = interface;
	} else if (in_dev) {
		ip_mc_dec_group(in_dev, address);
	}
	rtnl_unlock();
	return in_dev ? 0 : -ENODEV;
}

static int cma_group_roce_mtu(struct cma_id *id)
{
	struct net_device *ndev;

	guard(rcu)();
	ndev = dev_get_by_index_rcu(cma_id_net(id), cma_link(id)->bound_dev_if);
	if (!ndev)
		return -ENODEV;
	return (int)iboe_get_mtu(READ_ONCE(ndev->mtu)) ?: -EINVAL;
}

static int cma_group_join_roce(struct cma_group *group, u8 join_state)
{
	bool routable = group->gid_type == IB_GID_TYPE_ROCE_UDP_ENCAP;
	bool ipv4 = group->address.sa.sa_family == AF_INET;
	struct ib_sa_mcmember_rec *granted = &group->granted;
	struct cma_id *id = group->id;
	int ret;

	if (cma_addr_is_zero(&group->address) || rdma_ip2gid(&group->address.sa, &granted->mgid))
		return -EINVAL;
	if (routable && !ipv4)
		return -EOPNOTSUPP;
	ret = cma_group_roce_mtu(id);
	if (ret < 0)
		return ret;

	granted->mtu = ret;
	granted->rate = IB_RATE_PORT_CURRENT;
	granted->pkey = cpu_to_be16(0xffff);
	granted->hop_limit = routable ? IPV6_DEFAULT_HOPLIMIT : 1;
	rdma_read_gids(&id->pub, &granted->port_gid, NULL);
	if (ipv4 && !routable) {
		/* RoCE v1 has no IP header, so the GID itself must say "multicast". */
		granted->mgid.raw[0] = 0xff;
		granted->mgid.raw[1] = 0x0e;
	}
	if (routable && join_state != BIT(SENDONLY_FULLMEMBER_JOIN)) {
		ret = cma_group_igmp(group, cma_link(id)->bound_dev_if, true);
		if (ret)
			return ret;
	}
	cma_group_post(group, &group->joined);
	return 0;
}

static int cma_group_join(struct cma_group *group, u8 join_state)
{
	struct rdma_cm_id *pub = &group->id->pub;
	int ret;

	guard(mutex)(&group->id->qp_mutex);
	if (rdma_protocol_roce(pub->device, pub->port_num)) {
		/* RoCE has no broadcast group to give RDMA_PS_IPOIB a Q_Key. */
		cma_qp_default_qkey(group->id);
		ret = cma_group_join_roce(group, join_state);
	} else if (rdma_cap_ib_mcast(pub->device, pub->port_num)) {
		ret = cma_qp_default_qkey(group->id) ?: cma_group_join_ib(group, join_state);
	} else {
		ret = -ENOSYS;
	}
	if (ret)
		return cma_group_report(group, ret);
	list_add_tail(&group->link, &group->id->groups);
	return 0;
}

/**
 * rdma_join_multicast - join a multicast group
 * @id: a datagram id with a device and no QP of ours; bound, or with its address
 *	resolved
 * @addr: the group
 * @join_state: a bit of enum ib_sa_mc_join_states
 * @context: comes back as the private data of the group's events
 *
 * Success is followed by MULTICAST_JOIN or MULTICAST_ERROR.  MULTICAST_ERROR may
 * also come later.  Either way the consumer leaves the group, or destroys the id.
 *
 * Context: Process.
 * Return: 0, -EINVAL; -ENODEV; -ENOMEM; -ENOSYS on iWARP; -EOPNOTSUPP for IPv6 on
 * RoCE v2; -EADDRNOTAVAIL if the port is not in its partition's broadcast group.
 */
int rdma_join_multicast(struct rdma_cm_id *id, struct sockaddr *addr, u8 join_state,
			void *context)
{
	struct cma_id *cma = to_cma_id(id);
	struct cma_group *group;
	int ret;

	if (id->qp || id->qp_type != IB_QPT_UD || !cma->device || !rdma_addr_size(addr))
		return -EINVAL;
	ret = cma_id_begin(cma, CMA_JOIN);
	if (ret)
		return ret;
	group = kzalloc(sizeof(*group), GFP_KERNEL);
	if (!group)
		return cma_report_failure(cma, RDMA_REASON_NO_MEMORY, -ENOMEM, NULL);

	kref_init(&group->ref);
	group->id = cma;
	group->context = context;
	group->gid_type = cma_device_gid_type(cma->device, id->port_num);
	cma_addr_copy(&group->address, addr);
	cma_letter_init(&group->joined, cma_translate_joined);
	group->joined.done = cma_joined_done;
	cma_letter_init(&group->lost, cma_translate_lost);
	group->lost.done = cma_lost_done;

	/* The handler may destroy the id before we have returned. */
	cma_id_get(cma);
	ret = cma_group_join(group, join_state);
	cma_id_put(cma);
	if (ret)
		kfree(group);
	return ret;
}
EXPORT_SYMBOL(rdma_join_multicast);

/* Unlink the group with @address, or any if that is NULL. */
static struct cma_group *cma_group_take(struct cma_id *id, const struct sockaddr *address)
{
	struct cma_group *group;

	guard(mutex)(&id->qp_mutex);
	list_for_each_entry(group, &id->groups, link) {
		if (!address || !memcmp(&group->address, address, rdma_addr_size(address))) {
			list_del(&group->link);
			return group;
		}
	}
	return NULL;
}

static void cma_group_leave(struct cma_group *group)
{
	scoped_guard(spinlock, &group->id->lock)
		group->left = true;
	if (group->membership)
		ib_sa_free_multicast(group->membership);
	if (group->igmp_interface)
		cma_group_igmp(group, group->igmp_interface, false);
	wait_var_event(&group->teller, cma_group_is_quiet(group));
	kref_put(&group->ref, cma_group_free);
}

/**
 * rdma_leave_multicast - leave a group
 * @id: the id
 * @addr: exactly as it was given to rdma_join_multicast()
 *
 * On return no other thread is handling an event of the group, and none follows.
 *
 * Context: Process; may be the handler.
 */
void rdma_leave_multicast(struct rdma_cm_id *id, struct sockaddr *addr)
{
	struct cma_group *group;

	group = rdma_addr_size(addr) ? cma_group_take(to_cma_id(id), addr) : NULL;
	if (group)
		cma_group_leave(group);
}
EXPORT_SYMBOL(rdma_leave_multicast);

void cma_multicast_leave_all(struct cma_id *id)
{
	struct cma_group *group;

	if (id->pub.qp_type != IB_QPT_UD)
		return;
	while ((group = cma_group_take(id, NULL)))
		cma_group_leave(group);
}
