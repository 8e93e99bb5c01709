/* SPDX-License-Identifier: GPL-2.0-only */
/* IP addresses and ports: parsing, comparing and printing. */
#ifndef CMSTAT_ADDRESS_H
#define CMSTAT_ADDRESS_H

#include <netinet/in.h>
#include <sys/socket.h>

#include "text.h"

/* The family is AF_UNSPEC while there is no address. */
union address {
	struct sockaddr sa;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

#define MAX_HOST_ADDRESSES 16

struct host {
	union address addresses[MAX_HOST_ADDRESSES];	/* the preferred one first */
	size_t count;
	unsigned int port;		/* 0 unless it came as HOST:PORT */
};

/* Takes an address or a name, with or without a port.  False if it is neither. */
bool host_parse(struct host *host, const char *word);

bool address_parse(union address *address, const char *text);
bool port_parse(unsigned int *port, const char *text);

/* Takes 4 or 16 bytes; any other length leaves no address. */
void address_set(union address *address, const void *bytes, size_t length);
void address_set_port(union address *address, unsigned int port);

const void *address_bytes(const union address *address);
size_t address_length(const union address *address);
unsigned int address_port(const union address *address);
bool address_same_host(const union address *a, const union address *b);
bool address_is_wildcard(const union address *address);

struct text address_host(const union address *address);
struct text address_with_port(const union address *address);

#endif
