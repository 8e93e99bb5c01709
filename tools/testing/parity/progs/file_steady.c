// SPDX-License-Identifier: GPL-2.0
/*
 * Each exchange writes to a file or disk and reads it back, past the page
 * cache.  Workers take the paths in turn, and each has its own offsets.
 */
#define _GNU_SOURCE
#include <fcntl.h>

#include "steady.h"

#define USAGE "usage: file_steady " STEADY_USAGE " [-a ALIGNMENT] [-c] PATH...  -c: cached writes"

/* A write that failed or was sent twice may land late, so no offset is used again soon. */
#define MAX_WORKERS	1024
#define GENERATIONS	64
#define SLOTS		4
#define STRIDE		(2 << 20)

struct files {
	int writer, reader;
	char *wanted, *got;
};

static unsigned int alignment = 1, path_count;
static bool cached;
static char **paths;

static bool failed(const char *what)
{
	if (!errors++)
		warn("%s", what);
	return false;
}

static bool open_files(struct worker *worker)
{
	const char *path = paths[worker->number % path_count];
	struct files *files = worker->state;

	if (!files) {
		files = must_allocate(sizeof(*files));
		*files = (struct files){ -1, -1, must_allocate(size + 8), must_allocate(size) };
		worker->state = files;
	}
	if (files->writer < 0)
		files->writer = open(path, O_WRONLY | (cached ? O_DSYNC : O_DIRECT));
	if (files->reader < 0)
		files->reader = open(path, O_RDONLY | O_DIRECT);
	return files->writer >= 0 && files->reader >= 0;
}

static bool exchange(struct worker *worker)
{
	ssize_t length = (pick_length(worker) + alignment - 1) / alignment * alignment;
	off_t area = worker->failures % GENERATIONS * MAX_WORKERS + worker->number;
	off_t offset = (area * SLOTS + worker->round % SLOTS) * STRIDE;
	struct files *files;

	if (!open_files(worker))
		return failed("open");
	files = worker->state;
	fill(files->wanted, length, worker, worker->round);
	if (pwrite(files->writer, files->wanted, length, offset) != length)
		return failed("write");
	if (pread(files->reader, files->got, length, offset) != length)
		return failed("read");
	if (memcmp(files->got, files->wanted, length))
		wrong("%zd bytes at %lld", length, (long long)offset);
	return true;
}

int main(int argc, char **argv)
{
	int option;

	while ((option = getopt(argc, argv, STEADY_OPTIONS "a:c")) != -1) {
		if (option == 'a')
			alignment = atoi(optarg);
		else if (option == 'c')
			cached = true;
		else if (!steady_option(option))
			errx(2, USAGE);
	}
	paths = argv + optind;
	path_count = argc - optind;
	if (!path_count || size > STRIDE || first_worker + workers > MAX_WORKERS)
		errx(2, USAGE);
	return steady();
}
