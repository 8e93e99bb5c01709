// SPDX-License-Identifier: GPL-2.0-only
/* cmstat: shows RDMA connections, and why they failed. */
#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "cmstat.h"

static const char usage[] =
	"Usage: cmstat [list] [WHICH...]   listeners and connections\n"
	"       cmstat why [WHICH...]      recent failures, explained\n"
	"       cmstat health [DEVICE...]  whether all is well now\n"
	"       cmstat check HOST [PORT]   test the way to a peer, step by step\n"
	"       cmstat watch [WHICH...]    failures as they happen\n"
	"       cmstat counters            how often each cause occurred\n"
	"       cmstat status              which modules are Hawser's\n"
	"\n"
	"WHICH is a host, HOST:PORT, a prefix, a port or a device.\n"
	"\n"
	"  -j, --json        print JSON\n"
	"  -v, --verbose     list, why, watch: add the state history\n"
	"  -a, --all         why, watch: add ordinary closes; counters: add zeroes\n"
	"  -S, --since TIME  why: only since TIME, such as 10m, 14:30 or 2027-01-31\n"
	"  -s, --source ADDRESS  check: from this address of ours\n"
	"  -p, --prometheus  counters: print Prometheus text\n"
	"  -V, --version     print the version\n"
	"  -h, --help        print this help\n"
	"\n"
	"Exit status: 0 fine, 1 a problem was found, 2 bad usage,\n"
	"3 Hawser is not loaded, 4 cmstat itself failed.\n";

static const struct command {
	const char *name;
	enum status (*run)(const struct options *options);
	int max_operands;
} commands[] = {
	{ "list", cmd_list, 3 },
	{ "why", cmd_why, 3 },
	{ "health", cmd_health, INT_MAX },
	{ "check", cmd_check, 2 },
	{ "watch", cmd_watch, 3 },
	{ "counters", cmd_counters, 0 },
	{ "status", cmd_status, 0 },
};

static struct options options;

static void parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		{ "json", no_argument, NULL, 'j' },
		{ "verbose", no_argument, NULL, 'v' },
		{ "all", no_argument, NULL, 'a' },
		{ "since", required_argument, NULL, 'S' },
		{ "source", required_argument, NULL, 's' },
		{ "prometheus", no_argument, NULL, 'p' },
		{ "version", no_argument, NULL, 'V' },
		{ "help", no_argument, NULL, 'h' },
		{}
	};
	int option;

	while ((option = getopt_long(argc, argv, "jvaS:s:pVh", known, NULL)) >= 0) {
		switch (option) {
		case 'j':
			options.json = true;
			errors_in_json = true;
			break;
		case 'v':
			options.verbose = true;
			break;
		case 'a':
			options.all = true;
			break;
		case 'S':
			options.since = optarg;
			break;
		case 's':
			options.source = optarg;
			break;
		case 'p':
			options.prometheus = true;
			break;
		case 'V':
			puts("cmstat (Hawser) " HAWSER_VERSION);
			exit(STATUS_OK);
		case 'h':
			fputs(usage, stdout);
			exit(STATUS_OK);
		default:
			die(STATUS_USAGE, "bad option");
		}
	}
	options.operands = argv + optind;
	options.nr_operands = argc - optind;
}

/* Takes the command's name off the operands.  Without one, it is "list". */
static const struct command *take_command(void)
{
	size_t i;

	for (i = 0; options.nr_operands && i < ARRAY_SIZE(commands); i++) {
		if (strcmp(commands[i].name, options.operands[0]))
			continue;
		options.operands++;
		options.nr_operands--;
		return &commands[i];
	}
	if (options.nr_operands && !strpbrk(options.operands[0], "0123456789:."))
		die(STATUS_USAGE, "unknown command '%s'", options.operands[0]);
	return &commands[0];
}

int main(int argc, char **argv)
{
	const struct command *command;

	parse_options(argc, argv);
	command = take_command();
	if (options.nr_operands > command->max_operands)
		die(STATUS_USAGE, "too many arguments for '%s'", command->name);
	if (options.prometheus && (command->run != cmd_counters || options.json))
		die(STATUS_USAGE, "--prometheus goes with 'counters', and not with --json");
	if (options.since && command->run != cmd_why)
		die(STATUS_USAGE, "--since goes with 'why'");
	if (options.source && command->run != cmd_check)
		die(STATUS_USAGE, "--source goes with 'check'");

	return finish(command->run(&options));
}
