// SPDX-License-Identifier: GPL-2.0-only
/* "cmstat status": whose modules are loaded, and whose would load next. */
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "json.h"
#include "review.h"
#include "text.h"

#define LIBRARY "rdma_cmlib"

static const char *const module_names[] = {
	LIBRARY, "ib_cm", "iw_cm", "rdma_cm", "rdma_ucm", "rpcrdma",
	"rds", "rds_rdma", "rds_tcp", "kdapl",
};

enum match { MATCH_UNKNOWN, MATCH_SAME, MATCH_DIFFERENT };

static const char *const origin_names[] = {
	[ORIGIN_HAWSER] = "hawser",
	[ORIGIN_STOCK] = "stock",
	[ORIGIN_OTHER] = "other",
};

struct module {
	const char *name;
	enum origin loaded;
	enum origin on_disk;
	enum match match;
	struct text file;
};

struct bytes {
	char *data;
	size_t size;
};

/* Ours are built outside the kernel's tree and rest on the library. */
enum origin origin_of_loaded(const char *name)
{
	if (!file_exists("/sys/module/%s/initstate", name))
		return ORIGIN_NONE;
	if (!strchr(text_from_file("/sys/module/%s/taint", name).s, 'O'))
		return ORIGIN_STOCK;
	if (!strcmp(name, LIBRARY) ||
	    file_exists("/sys/module/" LIBRARY "/holders/%s", name))
		return ORIGIN_HAWSER;
	if (!strncmp(name, "rds_", 4) && origin_of_loaded("rds") == ORIGIN_HAWSER)
		return ORIGIN_HAWSER;
	return ORIGIN_OTHER;
}

/* modules.dep has a line "file: its dependencies" for what modprobe loads. */
static void find_on_disk(struct module *module, const char *directory)
{
	FILE *index = fopen(text_format("%s/modules.dep", directory).s, "re");
	struct text wanted = text_format("/%s.ko", module->name);
	char *line = NULL;
	size_t size;

	if (!index)
		return;
	while (!module->on_disk && getline(&line, &size, index) > 0) {
		bool needs_library = strstr(line, "/" LIBRARY ".ko");

		line[strcspn(line, ":")] = '\0';
		if (!strstr(line, wanted.s))
			continue;
		module->file = text_format("%s/%s", directory, line);
		if (!strncmp(line, "kernel/", strlen("kernel/")))
			module->on_disk = ORIGIN_STOCK;
		else
			module->on_disk = needs_library ? ORIGIN_HAWSER : ORIGIN_OTHER;
	}
	free(line);
	fclose(index);
}

/* Reads and closes @fd.  The result is empty if anything fails. */
static struct bytes read_all(int fd)
{
	struct bytes all = {};
	char block[65536];
	FILE *sink;
	ssize_t got;

	if (fd < 0)
		return all;
	sink = open_memstream(&all.data, &all.size);
	if (!sink)
		die(STATUS_ERROR, "out of memory");
	while ((got = read(fd, block, sizeof(block))) > 0)
		fwrite(block, 1, got, sink);
	if (fclose(sink) || got < 0)
		all.size = 0;
	close(fd);
	return all;
}

static struct bytes read_through(char *unpacker, char *file)
{
	char *const argv[] = { unpacker, "-dc", file, NULL };
	posix_spawn_file_actions_t actions;
	struct bytes all;
	int ends[2], error, status;
	pid_t child;

	if (pipe2(ends, O_CLOEXEC))
		die(STATUS_ERROR, "cannot make a pipe: %s", strerror(errno));
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	error = posix_spawnp(&child, unpacker, &actions, NULL, argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	all = read_all(ends[0]);
	if (error || waitpid(child, &status, 0) < 0 || status)
		all.size = 0;
	return all;
}

static struct bytes read_module(char *file)
{
	const char *suffix = strrchr(file, '.');

	if (!strcmp(suffix, ".xz"))
		return read_through("xz", file);
	if (!strcmp(suffix, ".zst"))
		return read_through("zstd", file);
	if (!strcmp(suffix, ".gz"))
		return read_through("gzip", file);
	return read_all(open(file, O_RDONLY | O_CLOEXEC));
}

/* The linker's build id names one build, and survives stripping and signing. */
static enum match compare_with_disk(struct module *module)
{
	struct text note = text_format("/sys/module/%s/notes/.note.gnu.build-id",
				       module->name);
	enum match match = MATCH_UNKNOWN;
	struct bytes id, image;

	if (!module->loaded)
		return MATCH_UNKNOWN;
	if (module->loaded != module->on_disk)
		return MATCH_DIFFERENT;
	id = read_all(open(note.s, O_RDONLY | O_CLOEXEC));
	image = read_module(module->file.s);
	if (id.size && image.size)
		match = memmem(image.data, image.size, id.data, id.size) ?
			MATCH_SAME : MATCH_DIFFERENT;
	free(id.data);
	free(image.data);
	return match;
}

static enum status judge(const struct module *modules, const char **summary)
{
	bool ours = false, foreign = false, installed = false, stale = false;
	const struct module *module;

	for (module = modules; module < modules + ARRAY_SIZE(module_names); module++) {
		ours |= module->loaded == ORIGIN_HAWSER;
		foreign |= module->loaded && module->loaded != ORIGIN_HAWSER;
		installed |= module->on_disk == ORIGIN_HAWSER;
		stale |= module->match == MATCH_DIFFERENT;
	}

	if (!ours && foreign)
		*summary = installed ?
			"Hawser is installed, but stock modules are loaded: reboot." :
			"Hawser is not installed: stock modules are loaded.";
	else if (!ours)
		*summary = installed ? "Hawser is installed, and not loaded yet." :
				       "Hawser is neither installed nor loaded.";
	else if (foreign)
		*summary = "Hawser's modules are mixed with others.";
	else if (stale)
		*summary = "The loaded modules differ from those on disk: reboot, or reload them.";
	else
		*summary = "Hawser is in use.";

	if (!ours)
		return STATUS_NOT_LOADED;
	return foreign || stale ? STATUS_PROBLEM : STATUS_OK;
}

static void print_json(const struct module *modules, const char *summary,
		       const struct review *review)
{
	const struct module *module;

	json_object(NULL);
	json_array("modules");
	for (module = modules; module < modules + ARRAY_SIZE(module_names); module++) {
		json_object(NULL);
		json_string("name", module->name);
		json_string("loaded", origin_names[module->loaded]);
		json_string("on_disk", origin_names[module->on_disk]);
		json_string("file", module->file.s);
		if (module->match == MATCH_UNKNOWN)
			json_null("matches_disk");
		else
			json_bool("matches_disk", module->match == MATCH_SAME);
		json_end();
	}
	json_end();
	json_string("summary", summary);
	json_string("kernel", review->running.s);
	json_string("last_reviewed", review->last);
	json_bool("reviewed", !*review->warning.s);
	json_end();
}

static void print_table(const struct module *modules, const char *summary)
{
	static const char *const matches[] = { "-", "yes", "NO" };
	const struct module *module;

	puts("MODULE      LOADED  ON DISK  MATCH  FILE");
	for (module = modules; module < modules + ARRAY_SIZE(module_names); module++)
		text_line("%-11s %-7s %-8s %-6s %s", module->name,
			  origin_names[module->loaded] ?: "-",
			  origin_names[module->on_disk] ?: "-",
			  matches[module->match],
			  *module->file.s ? module->file.s : "-");
	puts(summary);
}

enum status cmd_status(const struct options *options)
{
	struct module modules[ARRAY_SIZE(module_names)] = {};
	struct utsname kernel;
	struct review review;
	const char *summary;
	enum status status;
	size_t i;

	uname(&kernel);
	for (i = 0; i < ARRAY_SIZE(modules); i++) {
		modules[i].name = module_names[i];
		modules[i].loaded = origin_of_loaded(module_names[i]);
		find_on_disk(&modules[i], text_format("/lib/modules/%s", kernel.release).s);
		modules[i].match = compare_with_disk(&modules[i]);
	}
	status = judge(modules, &summary);
	review = review_of(&kernel);
	if (options->json) {
		print_json(modules, summary, &review);
	} else {
		print_table(modules, summary);
		if (*review.warning.s)
			text_line("%s", review.warning.s);
	}
	return status;
}
