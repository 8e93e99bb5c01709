/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _COMPAT_INET_H
#define _COMPAT_INET_H

#include <linux/inet.h>
#include <net/inet6_hashtables.h>
#include <net/tcp.h>

#ifndef HAVE_ANY_ADDRESS_OF_STORAGE
#define inet_addr_is_any(storage) inet_addr_is_any((struct sockaddr *)(storage))
#endif

#ifndef HAVE_LOOKUP_BY_NAMESPACE
#define inet_lookup_established(net, ...) \
	inet_lookup_established(net, (net)->ipv4.tcp_death_row.hashinfo, __VA_ARGS__)
#define __inet6_lookup_established(net, ...) \
	__inet6_lookup_established(net, (net)->ipv4.tcp_death_row.hashinfo, __VA_ARGS__)
#endif

#endif /* _COMPAT_INET_H */
