// SPDX-License-Identifier: GPL-2.0-only
/* The address of an rpc_xprt, and the strings in which sunrpc displays it. */
#include <linux/sunrpc/addr.h>

#include "address.h"

static void rpcrdma_replace_string(struct rpc_xprt *xprt, enum rpc_display_format_t which,
				   const char *text)
{
	if (!text)
		return;
	kfree(xprt->address_strings[which]);
	xprt->address_strings[which] = text;
}

void rpcrdma_address_set_port(struct rpc_xprt *xprt, unsigned short port)
{
	rpc_set_port((struct sockaddr *)&xprt->addr, port);
	rpcrdma_replace_string(xprt, RPC_DISPLAY_PORT, kasprintf(GFP_KERNEL, "%u", port));
	rpcrdma_replace_string(xprt, RPC_DISPLAY_HEX_PORT, kasprintf(GFP_KERNEL, "%4x", port));
}

static const char *rpcrdma_hex_address(const struct sockaddr *addr)
{
	if (addr->sa_family == AF_INET6)
		return kasprintf(GFP_KERNEL, "%pi6",
				 &((const struct sockaddr_in6 *)addr)->sin6_addr);
	return kasprintf(GFP_KERNEL, "%08x",
			 ntohl(((const struct sockaddr_in *)addr)->sin_addr.s_addr));
}

/* Returns 0, -EBADF for an overlong address, -EAFNOSUPPORT or -ENOMEM. */
int rpcrdma_address_init(struct rpc_xprt *xprt, const struct xprt_create *args)
{
	const struct sockaddr *addr = (const struct sockaddr *)&xprt->addr;
	const char **strings = xprt->address_strings;
	char text[INET6_ADDRSTRLEN + IPV6_SCOPE_ID_LEN] = "";

	if (args->addrlen > sizeof(xprt->addr))
		return -EBADF;
	memcpy(&xprt->addr, args->dstaddr, args->addrlen);
	xprt->addrlen = args->addrlen;
	if (addr->sa_family != AF_INET && addr->sa_family != AF_INET6)
		return -EAFNOSUPPORT;

	rpc_ntop(addr, text, sizeof(text));
	strings[RPC_DISPLAY_ADDR] = kstrdup(text, GFP_KERNEL);
	strings[RPC_DISPLAY_HEX_ADDR] = rpcrdma_hex_address(addr);
	strings[RPC_DISPLAY_PROTO] = "rdma";
	strings[RPC_DISPLAY_NETID] = addr->sa_family == AF_INET6 ? RPCBIND_NETID_RDMA6 :
								   RPCBIND_NETID_RDMA;
	rpcrdma_address_set_port(xprt, rpc_get_port(addr));

	for (int i = 0; i < RPC_DISPLAY_MAX; i++) {
		if (!strings[i]) {
			rpcrdma_address_free(xprt);
			return -ENOMEM;
		}
	}
	return 0;
}

void rpcrdma_address_free(struct rpc_xprt *xprt)
{
	for (int i = 0; i < RPC_DISPLAY_MAX; i++)
		if (i != RPC_DISPLAY_PROTO && i != RPC_DISPLAY_NETID)
			kfree(xprt->address_strings[i]);
}
