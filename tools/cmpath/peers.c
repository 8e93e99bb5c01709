// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "peers.h"

#define MAX_LINE 4096
#define MAX_WORDS (3 * RDMA_MPATH_MAX_PATHS + 1)
#define UTF8_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

static const struct text sound = { "" };

static bool is_routable(const union address *address)
{
	const struct in6_addr *v6 = &address->v6.sin6_addr;
	unsigned int first = ntohl(address->v4.sin_addr.s_addr) >> 24;

	if (address->sa.sa_family == AF_INET)
		return first && first != IN_LOOPBACKNET && first >> 4 != 0xe &&
		       address->v4.sin_addr.s_addr != INADDR_BROADCAST;
	return !IN6_IS_ADDR_UNSPECIFIED(v6) && !IN6_IS_ADDR_LOOPBACK(v6) &&
	       !IN6_IS_ADDR_MULTICAST(v6) && !IN6_IS_ADDR_LINKLOCAL(v6) &&
	       !IN6_IS_ADDR_V4MAPPED(v6);
}

/* Of a name's addresses, takes the first of @family, or of any if that is AF_UNSPEC. */
static struct text address_like(union address *address, const char *word, int family)
{
	struct host host;
	size_t i = 0;

	if (!host_parse(&host, word))
		return text_format("'%.80s' is not an address or a known host", word);
	if (host.port)
		return text_format("'%.80s' has a port, but a path serves every port", word);
	while (family && host.addresses[i].sa.sa_family != family)
		if (++i == host.count)
			return text_format("'%.80s' mixes IPv4 and IPv6 in one peer", word);
	*address = host.addresses[i];
	if (!is_routable(address))
		return text_format("'%.80s' is a wildcard, loopback, multicast or link-local",
				   word);
	return sound;
}

struct text peer_address(union address *address, const char *word)
{
	return address_like(address, word, AF_UNSPEC);
}

static struct text find_repeat(const struct peer *peer)
{
	for (size_t i = 0; i < peer->nr_paths; i++)
		for (size_t j = 0; j < i; j++)
			if (address_same_host(&peer->paths[i].address, &peer->paths[j].address) &&
			    address_same_host(&peer->paths[i].local, &peer->paths[j].local))
				return text_format("the path to %s is given twice",
						   address_host(&peer->paths[i].address).s);
	return sound;
}

struct text peer_parse(struct peer *peer, char **words, size_t count)
{
	struct text fault = sound;

	*peer = (struct peer){};
	for (size_t i = 0; i < count && !*fault.s; i++) {
		int family = peer->paths[0].address.sa.sa_family;
		size_t last = peer->nr_paths - 1;
		bool from = !strcasecmp(words[i], "from");

		if (from && (!i || ++i == count || address_length(&peer->paths[last].local)))
			return text_format("'from' goes between an address and one of this host's");
		if (!from && peer->nr_paths == RDMA_MPATH_MAX_PATHS)
			return text_format("a peer has at most %d paths", RDMA_MPATH_MAX_PATHS);
		fault = address_like(from ? &peer->paths[last].local :
					    &peer->paths[peer->nr_paths++].address,
				     words[i], family);
	}
	if (*fault.s)
		return fault;
	return peer->nr_paths < 2 ? text_format("a peer needs an address and an alternate") :
				    find_repeat(peer);
}

static struct text find_clash(const struct peer *peer, const struct peer *earlier)
{
	for (size_t i = 0; i < peer->nr_paths; i++)
		for (size_t j = 0; j < earlier->nr_paths; j++)
			if (address_same_host(&peer->paths[i].address, &earlier->paths[j].address))
				return text_format("%s is on line %zu too",
						   address_host(&peer->paths[i].address).s,
						   earlier->line);
	return sound;
}

/* A line ends with LF, CRLF or CR.  Returns false at the end of the file. */
static bool read_line(FILE *file, char line[MAX_LINE], struct text *fault)
{
	size_t length = 0;
	int byte;

	while ((byte = getc(file)) != EOF && byte != '\n' && byte != '\r') {
		if (!byte)
			*fault = text_format("this has a NUL byte; save it as UTF-8, not UTF-16");
		else if (length == MAX_LINE - 1)
			*fault = text_format("the line is longer than %d bytes", MAX_LINE - 1);
		if (*fault->s)
			break;
		line[length++] = byte;
	}
	line[length] = '\0';
	if (byte == '\r') {
		int next = getc(file);

		if (next != '\n')
			ungetc(next, file);
	}
	return byte != EOF || length;
}

static size_t split(char *line, char *words[MAX_WORDS])
{
	size_t count = 0;
	char *at;

	while ((at = strstr(line, UTF8_MARK)))
		memset(at, ' ', strlen(UTF8_MARK));
	while ((at = strstr(line, NO_BREAK_SPACE)))
		memset(at, ' ', strlen(NO_BREAK_SPACE));
	line[strcspn(line, "#")] = '\0';
	while (count < MAX_WORDS && (at = strsep(&line, " \t\f,")))
		if (*at)
			words[count++] = at;
	return count;
}

size_t peers_read(struct peer **peers, const char *name)
{
	FILE *file = strcmp(name, "-") ? fopen(name, "re") : stdin;
	char line[MAX_LINE], *words[MAX_WORDS];
	size_t count = 0, number = 0, nr_words;
	struct text fault = sound;
	struct peer peer;

	*peers = NULL;
	while (file && !*fault.s && read_line(file, line, &fault)) {
		number++;
		nr_words = split(line, words);
		if (*fault.s || !nr_words)
			continue;
		fault = count < RDMA_MPATH_MAX_PEERS ? peer_parse(&peer, words, nr_words) :
			text_format("the table has at most %d peers", RDMA_MPATH_MAX_PEERS);
		for (size_t i = 0; i < count && !*fault.s; i++)
			fault = find_clash(&peer, &(*peers)[i]);
		peer.line = number;
		*peers = grow_array(*peers, count, sizeof(peer));
		(*peers)[count++] = peer;
	}
	if (!file || ferror(file))
		die(STATUS_PROBLEM, "cannot read %s: %s", name, strerror(errno));
	if (*fault.s)
		die(STATUS_PROBLEM, "%s, line %zu: %s; nothing has changed", name, number, fault.s);
	fclose(file);
	return count;
}
