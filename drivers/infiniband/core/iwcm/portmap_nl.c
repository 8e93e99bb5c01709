// SPDX-License-Identifier: GPL-2.0-only
/*
 * Encode and decode the port mapper's messages.  One operation has a different
 * layout in each direction, and every attribute of a layout is required.
 */
#include <net/netlink.h>

#include "portmap_nl.h"

enum field_kind { FIELD_NONE, FIELD_NUMBER, FIELD_FLAGS, FIELD_TEXT, FIELD_ADDRESS };

/* Where an attribute goes in struct iwcm_pm_msg. */
struct field {
	u16 offset;
	u8 size;
	u8 kind;
};

#define FIELD(kind, member)						\
	{ offsetof(struct iwcm_pm_msg, member),				\
	  sizeof_field(struct iwcm_pm_msg, member), FIELD_##kind }

#define NR_ATTRS IWPM_NLA_RQUERY_MAPPING_MAX

static const struct field to_daemon[RDMA_NL_IWPM_NUM_OPS][NR_ATTRS] = {
	[RDMA_NL_IWPM_REG_PID] = {
		[IWPM_NLA_REG_PID_SEQ]			= FIELD(NUMBER, echo),
		[IWPM_NLA_REG_IF_NAME]			= FIELD(TEXT, ifname),
		[IWPM_NLA_REG_IBDEV_NAME]		= FIELD(TEXT, devname),
		[IWPM_NLA_REG_ULIB_NAME]		= FIELD(TEXT, library),
	},
	[RDMA_NL_IWPM_ADD_MAPPING] = {
		[IWPM_NLA_MANAGE_MAPPING_SEQ]		= FIELD(NUMBER, echo),
		[IWPM_NLA_MANAGE_ADDR]			= FIELD(ADDRESS, local),
		[IWPM_NLA_MANAGE_FLAGS]			= FIELD(FLAGS, flags),
	},
	[RDMA_NL_IWPM_QUERY_MAPPING] = {
		[IWPM_NLA_QUERY_MAPPING_SEQ]		= FIELD(NUMBER, echo),
		[IWPM_NLA_QUERY_LOCAL_ADDR]		= FIELD(ADDRESS, local),
		[IWPM_NLA_QUERY_REMOTE_ADDR]		= FIELD(ADDRESS, remote),
		[IWPM_NLA_QUERY_FLAGS]			= FIELD(FLAGS, flags),
	},
	[RDMA_NL_IWPM_REMOVE_MAPPING] = {
		[IWPM_NLA_MANAGE_MAPPING_SEQ]		= FIELD(NUMBER, echo),
		[IWPM_NLA_MANAGE_ADDR]			= FIELD(ADDRESS, local),
	},
	[RDMA_NL_IWPM_MAPINFO] = {
		[IWPM_NLA_MAPINFO_LOCAL_ADDR]		= FIELD(ADDRESS, local),
		[IWPM_NLA_MAPINFO_MAPPED_ADDR]		= FIELD(ADDRESS, mapped_local),
		[IWPM_NLA_MAPINFO_FLAGS]		= FIELD(FLAGS, flags),
	},
	[RDMA_NL_IWPM_MAPINFO_NUM] = {
		[IWPM_NLA_MAPINFO_SEQ]			= FIELD(NUMBER, echo),
		[IWPM_NLA_MAPINFO_SEND_NUM]		= FIELD(NUMBER, count),
	},
	[RDMA_NL_IWPM_HELLO] = {
		[IWPM_NLA_HELLO_ABI_VERSION]		= FIELD(NUMBER, version),
	},
};

#define BOTH_ENDS {								\
		[IWPM_NLA_RQUERY_MAPPING_SEQ]		= FIELD(NUMBER, echo),	\
		[IWPM_NLA_RQUERY_LOCAL_ADDR]		= FIELD(ADDRESS, local), \
		[IWPM_NLA_RQUERY_REMOTE_ADDR]		= FIELD(ADDRESS, remote), \
		[IWPM_NLA_RQUERY_MAPPED_LOC_ADDR]	= FIELD(ADDRESS, mapped_local), \
		[IWPM_NLA_RQUERY_MAPPED_REM_ADDR]	= FIELD(ADDRESS, mapped_remote), \
		[IWPM_NLA_RQUERY_MAPPING_ERR]		= FIELD(NUMBER, error),	\
	}

static const struct field from_daemon[RDMA_NL_IWPM_NUM_OPS][NR_ATTRS] = {
	[RDMA_NL_IWPM_REG_PID] = {
		[IWPM_NLA_RREG_PID_SEQ]			= FIELD(NUMBER, echo),
		[IWPM_NLA_RREG_IBDEV_NAME]		= FIELD(TEXT, devname),
		[IWPM_NLA_RREG_ULIB_NAME]		= FIELD(TEXT, library),
		[IWPM_NLA_RREG_ULIB_VER]		= FIELD(NUMBER, version),
		[IWPM_NLA_RREG_PID_ERR]			= FIELD(NUMBER, error),
	},
	[RDMA_NL_IWPM_ADD_MAPPING] = {
		[IWPM_NLA_RMANAGE_MAPPING_SEQ]		= FIELD(NUMBER, echo),
		[IWPM_NLA_RMANAGE_ADDR]			= FIELD(ADDRESS, local),
		[IWPM_NLA_RMANAGE_MAPPED_LOC_ADDR]	= FIELD(ADDRESS, mapped_local),
		[IWPM_NLA_RMANAGE_MAPPING_ERR]		= FIELD(NUMBER, error),
	},
	[RDMA_NL_IWPM_QUERY_MAPPING] = BOTH_ENDS,
	[RDMA_NL_IWPM_REMOTE_INFO] = BOTH_ENDS,
	[RDMA_NL_IWPM_HANDLE_ERR] = {
		[IWPM_NLA_ERR_SEQ]			= FIELD(NUMBER, echo),
		[IWPM_NLA_ERR_CODE]			= FIELD(NUMBER, error),
	},
	[RDMA_NL_IWPM_MAPINFO] = {
		[IWPM_NLA_MAPINFO_ULIB_NAME]		= FIELD(TEXT, library),
		[IWPM_NLA_MAPINFO_ULIB_VER]		= FIELD(NUMBER, version),
	},
	[RDMA_NL_IWPM_MAPINFO_NUM] = {
		[IWPM_NLA_MAPINFO_SEQ]			= FIELD(NUMBER, echo),
		[IWPM_NLA_MAPINFO_ACK_NUM]		= FIELD(NUMBER, count),
	},
	[RDMA_NL_IWPM_HELLO] = {
		[IWPM_NLA_HELLO_ABI_VERSION]		= FIELD(NUMBER, version),
	},
};

static int iwcm_put_message(struct sk_buff *skb, const struct iwcm_pm_msg *msg)
{
	bool multipart = msg->op == RDMA_NL_IWPM_MAPINFO;
	const struct field *field;
	struct nlmsghdr *nlh;

	nlh = nlmsg_put(skb, 0, msg->seq, RDMA_NL_GET_TYPE(RDMA_NL_IWCM, msg->op),
			0, multipart ? NLM_F_MULTI : NLM_F_REQUEST);
	if (!nlh)
		return -EMSGSIZE;

	for (int attr = 0; attr < NR_ATTRS; attr++) {
		field = &to_daemon[msg->op][attr];
		if (field->kind == FIELD_NONE ||
		    (field->kind == FIELD_FLAGS && msg->version < IWPM_UABI_VERSION))
			continue;
		if (nla_put(skb, attr, field->size, (void *)msg + field->offset))
			return -EMSGSIZE;
	}
	nlmsg_end(skb, nlh);

	if (multipart && !nlmsg_put(skb, 0, msg->seq, NLMSG_DONE, 0, NLM_F_MULTI))
		return -EMSGSIZE;
	return 0;
}

/* Returns a datagram for the daemon, or NULL if memory is short. */
struct sk_buff *iwcm_pm_encode(const struct iwcm_pm_msg *msg)
{
	/* The longest message has two addresses and a few words. */
	struct sk_buff *skb = nlmsg_new(2 * sizeof(msg->local) + 64, GFP_KERNEL);

	if (skb && iwcm_put_message(skb, msg)) {
		nlmsg_free(skb);
		return NULL;
	}
	return skb;
}

/* All addresses of a message must be IPv4, or all IPv6. */
static bool iwcm_get_field(const struct field *field, const struct nlattr *attr,
			   struct iwcm_pm_msg *msg)
{
	void *value = (void *)msg + field->offset;
	sa_family_t family;

	if (!attr)
		return false;
	if (field->kind == FIELD_TEXT)
		return nla_strscpy(value, attr, field->size) >= 0;
	if (nla_len(attr) < field->size)
		return false;
	memcpy(value, nla_data(attr), field->size);
	if (field->kind != FIELD_ADDRESS)
		return true;

	family = ((struct sockaddr_storage *)value)->ss_family;
	return (family == AF_INET || family == AF_INET6) &&
	       family == msg->local.ss_family;
}

/* Returns 0, or -EINVAL if the daemon's message is malformed. */
int iwcm_pm_decode(const struct nlmsghdr *nlh, struct iwcm_pm_msg *msg)
{
	const struct field *field;
	struct nlattr *attrs[NR_ATTRS];

	memset(msg, 0, sizeof(*msg));
	msg->op = RDMA_NL_GET_OP(nlh->nlmsg_type);
	msg->seq = nlh->nlmsg_seq;
	if (msg->op >= RDMA_NL_IWPM_NUM_OPS ||
	    nlmsg_parse_deprecated(nlh, 0, attrs, NR_ATTRS - 1, NULL, NULL))
		return -EINVAL;

	for (int attr = 0; attr < NR_ATTRS; attr++) {
		field = &from_daemon[msg->op][attr];
		if (field->kind != FIELD_NONE && !iwcm_get_field(field, attrs[attr], msg))
			return -EINVAL;
	}
	return 0;
}
