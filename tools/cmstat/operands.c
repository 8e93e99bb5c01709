// SPDX-License-Identifier: GPL-2.0-only
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "operands.h"
#include "ports.h"
#include "recorder.h"

#define WHOLE_ADDRESS 128

static bool prefix_parse(struct filter *filter, const char *word)
{
	const char *slash = strchr(word, '/');
	union address *address = filter->host.addresses;
	unsigned long bits;
	char *end;

	if (!slash || !isdigit((unsigned char)slash[1]) ||
	    !address_parse(address, text_format("%.*s", (int)(slash - word), word).s))
		return false;
	bits = strtoul(slash + 1, &end, 10);
	if (*end || bits > 8 * address_length(address))
		return false;
	filter->prefix_bits = bits;
	filter->host.count = 1;
	return true;
}

/* A device that has been removed lives on in the reports. */
static bool device_is_remembered(const char *word)
{
	struct filter filter = { .device = text_format("%s", word) };
	struct entries reports;
	bool found;

	if (!isalpha((unsigned char)*word) || origin_of_loaded("rdma_cm") != ORIGIN_HAWSER)
		return false;
	reports = recorder_reports(&filter);
	found = reports.count;
	entries_free(&reports);
	return found;
}

static bool take_operand(struct filter *filter, const char *word)
{
	unsigned int port;

	if (port_parse(&port, word) || (!strncmp(word, "*:", 2) && port_parse(&port, word + 2))) {
		if (filter->port)
			return false;
		filter->port = port;
		return true;
	}
	if (!*filter->device.s) {
		filter->device = device_named(word);
		if (!*filter->device.s && device_is_remembered(word))
			filter->device = text_format("%s", word);
		if (*filter->device.s)
			return true;
	}
	return !filter->host.count &&
	       (prefix_parse(filter, word) || host_parse(&filter->host, word));
}

struct filter filter_from(const struct options *options)
{
	struct filter filter = { .prefix_bits = WHOLE_ADDRESS };

	for (int i = 0; i < options->nr_operands; i++)
		if (!take_operand(&filter, options->operands[i]))
			die(STATUS_USAGE,
			    "unexpected '%s': give at most one known host or prefix, one port from 1 to 65535, and one RDMA device",
			    options->operands[i]);
	return filter;
}

struct text device_from(const char *word)
{
	struct text device = device_named(word);

	return *device.s ? device : text_format("%s", word);
}

static bool in_prefix(const union address *address, const union address *prefix,
		      unsigned int bits)
{
	const uint8_t *a = address_bytes(address), *b = address_bytes(prefix);

	if (address->sa.sa_family != prefix->sa.sa_family)
		return false;
	for (unsigned int bit = 0; bit < bits && bit < 8 * address_length(prefix); bit++)
		if ((a[bit / 8] ^ b[bit / 8]) & 0x80 >> bit % 8)
			return false;
	return true;
}

static bool end_matches(const struct filter *filter, const union address *end)
{
	const struct host *host = &filter->host;

	if (host->port && host->port != address_port(end))
		return false;
	for (size_t i = 0; i < host->count; i++)
		if (in_prefix(end, &host->addresses[i], filter->prefix_bits))
			return true;
	return false;
}

bool filter_matches(const struct filter *filter, const union address *local,
		    const union address *peer, const char *device)
{
	if (*filter->device.s && strcmp(filter->device.s, device))
		return false;
	if (filter->port && filter->port != address_port(local) &&
	    filter->port != address_port(peer))
		return false;
	return !filter->host.count || end_matches(filter, local) || end_matches(filter, peer);
}

static bool age_parse(uint64_t *seconds, const char *word)
{
	static const struct {
		const char *name;
		unsigned int seconds;
	} units[] = { { "seconds", 1 }, { "minutes", 60 }, { "hours", 3600 }, { "days", 86400 } };
	unsigned int count;
	char unit[16];
	int end = 0;

	if (!isdigit((unsigned char)*word) ||
	    sscanf(word, "%9u %15[a-zA-Z]%n", &count, unit, &end) != 2 ||
	    (word[end] && strcasecmp(word + end, " ago")))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (strncasecmp(units[i].name, unit, strlen(unit)))
			continue;
		*seconds = (uint64_t)count * units[i].seconds;
		return true;
	}
	return false;
}

/* In nanoseconds since the epoch.  A time of day that is yet to come is yesterday's. */
uint64_t time_from(const char *word)
{
	static const char *const formats[] = {
		"%F %T", "%FT%T", "%F %R", "%FT%R", "%F", "%T", "%R",
	};
	uint64_t now = now_ns(), seconds;
	time_t today = now / NS_PER_S;

	if (age_parse(&seconds, word))
		return seconds < now / NS_PER_S ? now - seconds * NS_PER_S : 0;
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		struct tm when = *localtime(&today);
		const char *rest;
		time_t time;

		when.tm_hour = 0;
		when.tm_min = 0;
		when.tm_sec = 0;
		when.tm_isdst = -1;
		rest = strptime(word, formats[i], &when);
		if (!rest || *rest)
			continue;
		time = mktime(&when);
		if (time > today && !strchr(word, '-'))
			time -= 86400;
		return time > 0 ? (uint64_t)time * NS_PER_S : 0;
	}
	die(STATUS_USAGE, "'%s' is not a time such as 90s, 10m, 2h, 14:30 or '2027-01-31 14:30'",
	    word);
}
