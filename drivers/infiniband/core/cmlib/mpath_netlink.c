// SPDX-License-Identifier: GPL-2.0-only
/* The generic netlink family of the table of paths.  Anyone in the namespace may read it. */
#include <linux/in.h>
#include <linux/module.h>
#include <net/genetlink.h>

#include "mpath.h"
#include "reason.h"

static struct genl_family mpath_family;

static const struct nla_policy mpath_path_policy[RDMA_MPATH_A_LOCAL + 1] = {
	[RDMA_MPATH_A_ADDRESS] = { .type = NLA_BINARY },
	[RDMA_MPATH_A_LOCAL] = { .type = NLA_BINARY },
};

static const struct nla_policy mpath_peer_policy[RDMA_MPATH_A_PATH + 1] = {
	[RDMA_MPATH_A_PATH] = NLA_POLICY_NESTED(mpath_path_policy),
};

static const struct nla_policy mpath_set_policy[RDMA_MPATH_A_PEER + 1] = {
	[RDMA_MPATH_A_REPLACE] = { .type = NLA_FLAG },
	[RDMA_MPATH_A_PEER] = NLA_POLICY_NESTED(mpath_peer_policy),
};

/* A link-local address would need an interface too. */
static bool mpath_read_address(const struct nlattr *attribute, struct in6_addr *address)
{
	int type;

	if (attribute && nla_len(attribute) == sizeof(struct in_addr)) {
		__be32 v4 = nla_get_in_addr(attribute);

		ipv6_addr_set_v4mapped(v4, address);
		return !ipv4_is_zeronet(v4) && !ipv4_is_multicast(v4) && !ipv4_is_lbcast(v4) &&
		       !ipv4_is_loopback(v4);
	}
	if (!attribute || nla_len(attribute) != sizeof(*address))
		return false;
	*address = nla_get_in6_addr(attribute);
	type = ipv6_addr_type(address);
	return type & IPV6_ADDR_UNICAST &&
	       !(type & (IPV6_ADDR_LINKLOCAL | IPV6_ADDR_LOOPBACK | IPV6_ADDR_MAPPED));
}

/* Reads ends[@count], which follows those before it. */
static int mpath_read_path(const struct nlattr *nest, struct rdma_mpath_ends *ends,
			   unsigned int count, struct netlink_ext_ack *extack)
{
	const struct nlattr *local = nla_find_nested(nest, RDMA_MPATH_A_LOCAL);
	struct rdma_mpath_ends *path = &ends[count];

	if (!mpath_read_address(nla_find_nested(nest, RDMA_MPATH_A_ADDRESS), &path->peer) ||
	    (local && !mpath_read_address(local, &path->local))) {
		NL_SET_ERR_MSG_ATTR(extack, nest, "Not a host's routable address");
		return -EINVAL;
	}
	if (ipv6_addr_v4mapped(&path->peer) != ipv6_addr_v4mapped(&ends->peer) ||
	    (local && ipv6_addr_v4mapped(&path->local) != ipv6_addr_v4mapped(&ends->peer))) {
		NL_SET_ERR_MSG_ATTR(extack, nest, "A peer's addresses must be of one family");
		return -EINVAL;
	}
	while (count--) {
		if (memcmp(&ends[count], path, sizeof(*path)))
			continue;
		NL_SET_ERR_MSG_ATTR(extack, nest, "A path is given twice");
		return -EINVAL;
	}
	return 0;
}

static int mpath_read_peer(struct genl_info *info, const struct nlattr *nest,
			   struct list_head *peers)
{
	struct rdma_mpath_ends ends[RDMA_MPATH_MAX_PATHS] = {};
	const struct nlattr *path;
	struct mpath_peer *peer;
	unsigned int count = 0;
	int left, err;

	nla_for_each_nested(path, nest, left) {
		if (count == RDMA_MPATH_MAX_PATHS)
			break;
		err = mpath_read_path(path, ends, count++, info->extack);
		if (err)
			return err;
	}
	if (count < 2 || left) {
		NL_SET_ERR_MSG_ATTR(info->extack, nest, "A peer has from 2 to 8 paths");
		return -EINVAL;
	}
	peer = mpath_peer_alloc(genl_info_net(info), ends, count, GFP_KERNEL_ACCOUNT);
	if (!peer)
		return -ENOMEM;
	list_add_tail(&peer->node, peers);
	return 0;
}

static int mpath_set_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct mpath_peer *peer, *next;
	const struct nlattr *attribute;
	unsigned int count = 0;
	LIST_HEAD(peers);
	int left, err = 0;

	nlmsg_for_each_attr(attribute, info->nlhdr, GENL_HDRLEN, left) {
		if (err || nla_type(attribute) != RDMA_MPATH_A_PEER)
			continue;
		err = ++count > RDMA_MPATH_MAX_PEERS ? -ENOSPC :
		      mpath_read_peer(info, attribute, &peers);
	}
	if (!err)
		err = mpath_set(genl_info_net(info), &peers, info->attrs[RDMA_MPATH_A_REPLACE],
				info->extack);
	list_for_each_entry_safe(peer, next, &peers, node)
		kfree(peer);
	return err;
}

static int mpath_del_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct in6_addr address;

	if (mpath_read_address(info->attrs[RDMA_MPATH_A_ADDRESS], &address))
		return mpath_del(genl_info_net(info), &address);
	NL_SET_ERR_MSG(info->extack, "Not a host's routable address");
	return -EINVAL;
}

static int mpath_put_address(struct sk_buff *skb, int type, const struct in6_addr *address)
{
	if (ipv6_addr_v4mapped(address))
		return nla_put_in_addr(skb, type, address->s6_addr32[3]);
	return ipv6_addr_any(address) ? 0 : nla_put_in6_addr(skb, type, address);
}

static enum rdma_mpath_state mpath_state(const struct mpath_path *path)
{
	if (!path->peer->watched)
		return RDMA_MPATH_STATE_IDLE;
	if (path->up)
		return RDMA_MPATH_STATE_UP;
	return mpath_answers(path) ? RDMA_MPATH_STATE_HELD : RDMA_MPATH_STATE_DOWN;
}

static int mpath_put_health(struct sk_buff *skb, const struct mpath_path *path)
{
	const struct flight_reason *words = flight_reason(path->reason);
	enum rdma_mpath_state state = mpath_state(path);

	if (nla_put_u32(skb, RDMA_MPATH_A_STATE, state))
		return -EMSGSIZE;
	return state >= RDMA_MPATH_STATE_HELD &&
	       (nla_put_u32(skb, RDMA_MPATH_A_HOLD_MS, jiffies_to_msecs(mpath_hold_left(path))) ||
		nla_put_string(skb, RDMA_MPATH_A_REASON, words->name) ||
		nla_put_string(skb, RDMA_MPATH_A_CAUSE, words->cause));
}

static int mpath_put_path(struct sk_buff *skb, const struct mpath_path *path)
{
	u64 sent = path->sent, received = path->received;
	struct rdma_mpath_link *link;
	u32 links = 0;

	list_for_each_entry(link, &path->links, node) {
		links += link->up;
		sent += atomic64_read(&link->sent);
		received += atomic64_read(&link->received);
	}
	return mpath_put_address(skb, RDMA_MPATH_A_FIRST_ADDRESS, &path->peer->paths->ends.peer) ||
	       mpath_put_address(skb, RDMA_MPATH_A_ADDRESS, &path->ends.peer) ||
	       mpath_put_address(skb, RDMA_MPATH_A_LOCAL, &path->ends.local) ||
	       mpath_put_address(skb, RDMA_MPATH_A_SOURCE, mpath_source(path)) ||
	       (path->peer->trunk && nla_put_flag(skb, RDMA_MPATH_A_TRUNK)) ||
	       mpath_put_health(skb, path) || nla_put_u32(skb, RDMA_MPATH_A_LINKS, links) ||
	       nla_put_u64_64bit(skb, RDMA_MPATH_A_SENT, sent, RDMA_MPATH_A_PAD) ||
	       nla_put_u64_64bit(skb, RDMA_MPATH_A_RECEIVED, received, RDMA_MPATH_A_PAD) ||
	       nla_put_u64_64bit(skb, RDMA_MPATH_A_FAILOVERS, path->failovers, RDMA_MPATH_A_PAD);
}

static int mpath_dump_path(struct sk_buff *skb, struct netlink_callback *cb,
			   const struct mpath_path *path)
{
	void *header = genlmsg_put(skb, NETLINK_CB(cb->skb).portid, cb->nlh->nlmsg_seq,
				   &mpath_family, NLM_F_MULTI, RDMA_MPATH_CMD_GET);

	if (!header)
		return -EMSGSIZE;
	if (mpath_put_path(skb, path)) {
		genlmsg_cancel(skb, header);
		return -EMSGSIZE;
	}
	genlmsg_end(skb, header);
	return 0;
}

static int mpath_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	u64 *done = (u64 *)cb->ctx;
	struct mpath_peer *peer;

	guard(spinlock_bh)(&mpath_lock);
	list_for_each_entry(peer, &mpath_net(sock_net(skb->sk))->peers, node) {
		for (unsigned int i = 0; i < peer->nr_paths; i++) {
			u64 place = peer->id * RDMA_MPATH_MAX_PATHS + i;

			if (place <= *done)
				continue;
			if (mpath_dump_path(skb, cb, &peer->paths[i]))
				return skb->len ?: -EMSGSIZE;
			*done = place;
		}
	}
	return 0;
}

static const struct genl_ops mpath_ops[] = {
	{
		.cmd = RDMA_MPATH_CMD_SET,
		.flags = GENL_UNS_ADMIN_PERM,
		.doit = mpath_set_doit,
		.policy = mpath_set_policy,
		.maxattr = ARRAY_SIZE(mpath_set_policy) - 1,
	}, {
		.cmd = RDMA_MPATH_CMD_DEL,
		.flags = GENL_UNS_ADMIN_PERM,
		.doit = mpath_del_doit,
		.policy = mpath_path_policy,
		.maxattr = RDMA_MPATH_A_ADDRESS,
	}, {
		.cmd = RDMA_MPATH_CMD_GET,
		.dumpit = mpath_get_dumpit,
	},
};

static struct genl_family mpath_family __ro_after_init = {
	.name = RDMA_MPATH_FAMILY_NAME,
	.version = RDMA_MPATH_FAMILY_VERSION,
	.module = THIS_MODULE,
	.netnsok = true,
	.parallel_ops = true,
	.ops = mpath_ops,
	.n_ops = ARRAY_SIZE(mpath_ops),
};

/* So that the table can be loaded before anything that uses it. */
MODULE_ALIAS_GENL_FAMILY(RDMA_MPATH_FAMILY_NAME);

int __init mpath_netlink_init(void)
{
	return genl_register_family(&mpath_family);
}

void mpath_netlink_exit(void)
{
	genl_unregister_family(&mpath_family);
}
