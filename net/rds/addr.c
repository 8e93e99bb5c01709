// SPDX-License-Identifier: GPL-2.0-only
/* Converts between socket addresses and struct rds_addr. */
#include <linux/netdevice.h>
#include <net/addrconf.h>
#include <net/route.h>

#include "addr.h"

static bool rds_is_unicast_v4(__be32 ip)
{
	return ip && !ipv4_is_multicast(ip) && !ipv4_is_lbcast(ip);
}

static int rds_parse_v6(struct rds_addr *addr, const struct sockaddr_in6 *sin6)
{
	const struct in6_addr *ip = &sin6->sin6_addr;

	if (ipv6_addr_v4mapped(ip) ? !rds_is_unicast_v4(ip->s6_addr32[3]) :
				     !(ipv6_addr_type(ip) & IPV6_ADDR_UNICAST))
		return -EPROTOTYPE;
	addr->ip = *ip;
	addr->port = ntohs(sin6->sin6_port);
	addr->scope = rds_ip_is_scoped(ip) ? sin6->sin6_scope_id : 0;
	return rds_ip_is_scoped(ip) && !addr->scope ? -EINVAL : 0;
}

/* Accepts one unicast address.  The errors are those of connect(). */
int rds_addr_parse(struct rds_addr *addr, const void *sockaddr, int len)
{
	const union rds_sockaddr *name = sockaddr;

	if (len < (int)sizeof(name->sa.sa_family))
		return -EINVAL;
	if (IS_ENABLED(CONFIG_IPV6) && name->sa.sa_family == AF_INET6)
		return len < sizeof(name->v6) ? -EINVAL : rds_parse_v6(addr, &name->v6);
	if (name->sa.sa_family != AF_INET)
		return -EAFNOSUPPORT;
	if (len < sizeof(name->v4))
		return -EINVAL;
	if (!rds_is_unicast_v4(name->v4.sin_addr.s_addr))
		return name->v4.sin_addr.s_addr ? -EINVAL : -EDESTADDRREQ;

	ipv6_addr_set_v4mapped(name->v4.sin_addr.s_addr, &addr->ip);
	addr->port = ntohs(name->v4.sin_port);
	addr->scope = 0;
	return 0;
}

/* Writes a sockaddr_in or a sockaddr_in6, and returns its length. */
int rds_sockaddr_fill(void *sockaddr, const struct in6_addr *ip, u16 port, u32 scope)
{
	union rds_sockaddr *name = sockaddr;

	if (ipv6_addr_v4mapped(ip)) {
		name->v4 = (struct sockaddr_in){
			.sin_family = AF_INET,
			.sin_port = htons(port),
			.sin_addr.s_addr = ip->s6_addr32[3],
		};
		return sizeof(name->v4);
	}
	name->v6 = (struct sockaddr_in6){
		.sin6_family = AF_INET6,
		.sin6_port = htons(port),
		.sin6_addr = *ip,
		.sin6_scope_id = rds_ip_is_scoped(ip) ? scope : 0,
	};
	return sizeof(name->v6);
}
EXPORT_SYMBOL_GPL(rds_sockaddr_fill);

/* Gives the unspecified address for a family other than the two of IP. */
void rds_sockaddr_ip(const struct sockaddr *sa, struct in6_addr *ip)
{
	const union rds_sockaddr *name = (const void *)sa;

	if (sa->sa_family == AF_INET)
		ipv6_addr_set_v4mapped(name->v4.sin_addr.s_addr, ip);
	else
		*ip = sa->sa_family == AF_INET6 ? name->v6.sin6_addr : in6addr_any;
}
EXPORT_SYMBOL_GPL(rds_sockaddr_ip);

bool rds_ip_is_local(struct net *net, const struct in6_addr *ip, u32 scope)
{
	struct net_device *dev;

	if (ipv6_addr_v4mapped(ip))
		return inet_addr_type(net, ip->s6_addr32[3]) == RTN_LOCAL;
	if (!IS_ENABLED(CONFIG_IPV6) || !ipv6_mod_enabled())
		return false;

	guard(rcu)();
	dev = scope ? dev_get_by_index_rcu(net, scope) : NULL;
	return (dev || !scope) && ipv6_chk_addr(net, ip, dev, 0);
}
EXPORT_SYMBOL_GPL(rds_ip_is_local);
