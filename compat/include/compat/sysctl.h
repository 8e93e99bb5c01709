/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _COMPAT_SYSCTL_H
#define _COMPAT_SYSCTL_H

#include <linux/slab.h>
#include <linux/sysctl.h>
#include <net/net_namespace.h>

/* For the table that a handler is given. */
#ifdef HAVE_CONST_SYSCTL
#define sysctl_const const
#else
#define sysctl_const
#endif

#ifndef HAVE_SIZED_SYSCTL
/* A table must end in an empty entry, so a longer copy is registered.  @net may be NULL. */
static inline struct ctl_table_header *
register_net_sysctl_sz(struct net *net, const char *path, const struct ctl_table *table,
		       size_t count)
{
	struct ctl_table *copy = kcalloc(count + 1, sizeof(*copy), GFP_KERNEL);
	struct ctl_table_header *header;

	if (!copy)
		return NULL;
	memcpy(copy, table, count * sizeof(*copy));
	header = net ? register_net_sysctl(net, path, copy) : register_sysctl(path, copy);
	if (!header)
		kfree(copy);
	return header;
}

static inline void compat_unregister_sysctl(struct ctl_table_header *header)
{
	struct ctl_table *copy = header ? header->ctl_table_arg : NULL;

	unregister_sysctl_table(header);
	kfree(copy);
}

#define register_net_sysctl(net, path, table) \
	register_net_sysctl_sz(net, path, table, ARRAY_SIZE(table))
#define register_sysctl(path, table) register_net_sysctl(NULL, path, table)
#define unregister_net_sysctl_table compat_unregister_sysctl
#define unregister_sysctl_table compat_unregister_sysctl
#endif

#endif /* _COMPAT_SYSCTL_H */
