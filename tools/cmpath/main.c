// SPDX-License-Identifier: GPL-2.0-only
/* cmpath: says which addresses are one peer, so that NFS and RDS can use them all. */
#include <errno.h>
#include <getopt.h>
#include <linux/genetlink.h>
#include <stdlib.h>
#include <string.h>

#include "json.h"
#include "mpath.h"
#include "netlink.h"
#include "peers.h"

/* A peer whose paths all have two IPv6 addresses. */
#define MAX_PEER_BYTES (MNL_ATTR_HDRLEN + RDMA_MPATH_MAX_PATHS * (3 * MNL_ATTR_HDRLEN + 32))

static const char usage[] =
	"Usage: cmpath set PATH PATH...  say that these lead to one peer\n"
	"       cmpath del ADDRESS       forget the peer that has this address\n"
	"       cmpath load FILE         replace the table: a peer's paths on each line\n"
	"       cmpath [show]            each path's state, links, bytes and failovers\n"
	"\n"
	"A PATH is ADDRESS, or 'ADDRESS from LOCAL' to name this host's end too.\n"
	"\n"
	"  -j, --json     print JSON\n"
	"  -V, --version  print the version\n"
	"  -h, --help     print this help\n"
	"\n"
	"Exit status: 0 done, 1 refused, 2 bad usage,\n"
	"3 Hawser is not installed, 4 cmpath itself failed.\n";

static uint16_t family_id(void)
{
	struct family family;

	if (!family_find(&family, RDMA_MPATH_FAMILY_NAME))
		die(STATUS_NOT_LOADED, "this kernel has no table of paths; see 'cmstat status'");
	return family.id;
}

static void put_address(struct nlmsghdr *message, int type, const union address *address)
{
	if (address_length(address))
		mnl_attr_put(message, type, address_length(address), address_bytes(address));
}

static void put_peer(struct nlmsghdr *message, const struct peer *peer)
{
	struct nlattr *nest = mnl_attr_nest_start(message, RDMA_MPATH_A_PEER), *path;

	for (size_t i = 0; i < peer->nr_paths; i++) {
		path = mnl_attr_nest_start(message, RDMA_MPATH_A_PATH);
		put_address(message, RDMA_MPATH_A_ADDRESS, &peer->paths[i].address);
		put_address(message, RDMA_MPATH_A_LOCAL, &peer->paths[i].local);
		mnl_attr_nest_end(message, path);
	}
	mnl_attr_nest_end(message, nest);
}

static void send_change(struct request *request)
{
	int error = -netlink_ask(NETLINK_GENERIC, request, NULL, NULL);

	if (error == EPERM)
		die(STATUS_PROBLEM, "changing the table needs CAP_NET_ADMIN");
	if (error == EEXIST)
		die(STATUS_PROBLEM, "an address belongs to another peer; see 'cmpath show'");
	if (error == ENOENT)
		die(STATUS_PROBLEM, "no peer has that address; see 'cmpath show'");
	if (error == ENOSPC)
		die(STATUS_PROBLEM, "the table has at most %d peers", RDMA_MPATH_MAX_PEERS);
	if (error)
		die(STATUS_ERROR, "cannot change the table: %s", strerror(error));
}

static void set_peers(const struct peer *peers, size_t count, bool replace)
{
	size_t size = sizeof(struct request) + count * MAX_PEER_BYTES;
	struct request *request = memset(grow_array(NULL, 0, size), 0, size);

	generic_request(request, family_id(), RDMA_MPATH_CMD_SET, NLM_F_ACK);
	if (replace)
		mnl_attr_put(&request->header, RDMA_MPATH_A_REPLACE, 0, "");
	for (size_t i = 0; i < count; i++)
		put_peer(&request->header, &peers[i]);
	send_change(request);
	free(request);
}

static void refuse_if(struct text fault)
{
	if (*fault.s)
		die(STATUS_USAGE, "%s", fault.s);
}

static void set(char **words, size_t count)
{
	struct peer peer;

	refuse_if(peer_parse(&peer, words, count));
	set_peers(&peer, 1, false);
}

static void del(const char *word)
{
	struct request request;
	union address address;

	refuse_if(peer_address(&address, word));
	generic_request(&request, family_id(), RDMA_MPATH_CMD_DEL, NLM_F_ACK);
	put_address(&request.header, RDMA_MPATH_A_ADDRESS, &address);
	send_change(&request);
}

static void load(const char *name)
{
	struct peer *peers;
	size_t count = peers_read(&peers, name);

	set_peers(peers, count, true);
	free(peers);
}

static void show(bool json)
{
	struct mpaths paths;

	family_id();
	paths = mpaths_read();
	if (json) {
		json_object(NULL);
		mpaths_json(&paths);
		json_end();
	} else {
		mpaths_print(&paths);
	}
	free(paths.at);
}

int main(int argc, char **argv)
{
	static const struct option known[] = {
		{ "json", no_argument, NULL, 'j' },
		{ "version", no_argument, NULL, 'V' },
		{ "help", no_argument, NULL, 'h' },
		{}
	};
	const char *command;
	int option;

	while ((option = getopt_long(argc, argv, "jVh", known, NULL)) >= 0) {
		if (option == '?')
			die(STATUS_USAGE, "bad option");
		if (option != 'j') {
			fputs(option == 'h' ? usage : "cmpath (Hawser) " HAWSER_VERSION "\n",
			      stdout);
			return finish(STATUS_OK);
		}
		errors_in_json = true;
	}
	command = optind < argc ? argv[optind++] : "show";
	argc -= optind;
	argv += optind;

	if (!strcmp(command, "set"))
		set(argv, argc);
	else if (!strcmp(command, "del") && argc == 1)
		del(argv[0]);
	else if (!strcmp(command, "load") && argc == 1)
		load(argv[0]);
	else if (!strcmp(command, "show") && !argc)
		show(errors_in_json);
	else
		die(STATUS_USAGE, "unknown command, or the wrong number of arguments for it");
	return finish(STATUS_OK);
}
