// SPDX-License-Identifier: GPL-2.0-only
#include <arpa/inet.h>
#include <ctype.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>

#include "address.h"

bool address_parse(union address *address, const char *text)
{
	struct addrinfo hints = {
		.ai_family = AF_INET6,
		.ai_flags = AI_NUMERICHOST,
	};
	struct addrinfo *found;

	/* getaddrinfo() knows %interface, but also takes "80" for IPv4. */
	*address = (union address){ .v4.sin_family = AF_INET };
	if (inet_pton(AF_INET, text, &address->v4.sin_addr) == 1)
		return true;
	address->sa.sa_family = AF_UNSPEC;
	if (getaddrinfo(text, NULL, &hints, &found))
		return false;
	memcpy(&address->v6, found->ai_addr, sizeof(address->v6));
	freeaddrinfo(found);
	return true;
}

bool port_parse(unsigned int *port, const char *text)
{
	char *end;
	unsigned long value = strtoul(text, &end, 10);

	if (!isdigit((unsigned char)*text) || *end || !value || value > 65535)
		return false;
	*port = value;
	return true;
}

void address_set(union address *address, const void *bytes, size_t length)
{
	memset(address, 0, sizeof(*address));
	if (length == sizeof(struct in_addr)) {
		address->sa.sa_family = AF_INET;
		memcpy(&address->v4.sin_addr, bytes, length);
	} else if (length == sizeof(struct in6_addr)) {
		address->sa.sa_family = AF_INET6;
		memcpy(&address->v6.sin6_addr, bytes, length);
	}
}

/* Both families keep the port in the same place. */
void address_set_port(union address *address, unsigned int port)
{
	address->v4.sin_port = htons(port);
}

unsigned int address_port(const union address *address)
{
	return ntohs(address->v4.sin_port);
}

const void *address_bytes(const union address *address)
{
	if (address->sa.sa_family == AF_INET)
		return &address->v4.sin_addr;
	return &address->v6.sin6_addr;
}

size_t address_length(const union address *address)
{
	if (address->sa.sa_family == AF_UNSPEC)
		return 0;
	return address->sa.sa_family == AF_INET ? sizeof(struct in_addr) :
						  sizeof(struct in6_addr);
}

bool address_same_host(const union address *a, const union address *b)
{
	return a->sa.sa_family == b->sa.sa_family &&
	       !memcmp(address_bytes(a), address_bytes(b), address_length(a));
}

bool address_is_wildcard(const union address *address)
{
	return !memcmp(address_bytes(address), &in6addr_any,
		       address_length(address));
}

struct text address_host(const union address *address)
{
	struct text text = { "" };

	if (address_length(address))
		inet_ntop(address->sa.sa_family, address_bytes(address), text.s,
			  sizeof(text.s));
	return text;
}

struct text address_with_port(const union address *address)
{
	struct text host = address_host(address);

	if (!*host.s)
		return text_format("*");
	if (!address_port(address))
		return host;
	return text_format(address->sa.sa_family == AF_INET6 ? "[%s]:%u" : "%s:%u",
			   host.s, address_port(address));
}

static bool look_up(struct host *host, const char *name)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *found, *one;

	if (address_parse(&host->addresses[0], name)) {
		host->count = 1;
		return true;
	}
	/* The resolver would take "192.0.2" for an address. */
	if (!name[strspn(name, "0123456789.")] || strpbrk(name, ":/") ||
	    getaddrinfo(name, NULL, &hints, &found))
		return false;
	for (one = found; one && host->count < MAX_HOST_ADDRESSES; one = one->ai_next)
		if (one->ai_addrlen <= sizeof(union address))
			memcpy(&host->addresses[host->count++], one->ai_addr, one->ai_addrlen);
	freeaddrinfo(found);
	return host->count;
}

bool host_parse(struct host *host, const char *word)
{
	struct text copy = text_format("%s", word);
	char *name = copy.s, *port = NULL, *mark;

	*host = (struct host){};
	if (*name == '[') {
		mark = strchr(++name, ']');
		if (!mark || (mark[1] && mark[1] != ':'))
			return false;
		port = mark[1] ? mark + 2 : NULL;
		*mark = '\0';
	} else if (strchr(name, ':') && strchr(name, ':') == strrchr(name, ':')) {
		port = strchr(name, ':');
		*port++ = '\0';
	}
	return strlen(word) < sizeof(copy.s) && (!port || port_parse(&host->port, port)) &&
	       look_up(host, name);
}
