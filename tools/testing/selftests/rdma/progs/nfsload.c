// SPDX-License-Identifier: GPL-2.0
/*
 * File operations for the NFS tests.  Any error or wrong byte ends it with 1.
 *
 *   nfsload write DIR	write files of awkward sizes, direct and cached
 *   nfsload check DIR	read them back, both ways, past the page cache
 *   nfsload link DIR	make long symlinks and a large directory
 *   nfsload list DIR	read those back
 *   nfsload churn DIR	write and check new data in rounds, until SIGTERM
 *   nfsload hold PATH	hold the inode lock of a file or directory, until killed
 *   nfsload swap -	push memory out to swap and check it as it comes back
 */
#define _GNU_SOURCE
#include <dirent.h>
#include <endian.h>
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#define COUNT(array)	(sizeof(array) / sizeof(*(array)))
#define PAGE		4096
#define ROOM		(2 << 20)
#define ENTRIES		300
#define NAME_LENGTH	200

static const size_t sizes[] = { 1, 3, 4095, 4097, 65537, 1048577 };
static const size_t link_lengths[] = { 1, 1001, 4095 };
static const int modes[] = { 0, O_DIRECT };

/* The data starts at an odd place in a page, so that 1 MiB spans 257 of them. */
static _Alignas(PAGE) unsigned char wanted_room[ROOM], got_room[ROOM];
static unsigned char *const wanted = wanted_room + 8, *const got = got_room + 1001;
static sig_atomic_t stopping;

static void fill(void *buffer, size_t size, uint64_t seed)
{
	uint64_t *word = buffer;

	for (size_t i = 0; i < (size + 7) / 8; i++) {
		seed = seed * 6364136223846793005ull + 1442695040888963407ull;
		word[i] = htole64(seed);
	}
}

static int open_file(size_t size, int written_as, int flags, unsigned int round)
{
	char name[32];
	int fd;

	snprintf(name, sizeof(name), "%s-%zu", written_as ? "direct" : "cached", size);
	fd = open(name, flags, 0644);
	if (fd < 0)
		err(1, "open %s", name);
	fill(wanted, size, size + !!written_as + ((uint64_t)round << 32));
	return fd;
}

static void write_files(unsigned int round)
{
	for (size_t i = 0; i < COUNT(sizes) * COUNT(modes); i++) {
		size_t size = sizes[i / COUNT(modes)];
		int mode = modes[i % COUNT(modes)];
		int fd = open_file(size, mode, O_WRONLY | O_CREAT | mode, round);

		if (write(fd, wanted, size) != (ssize_t)size || fsync(fd) || close(fd))
			err(1, "write %zu bytes", size);
	}
}

static void check_file(size_t size, int written_as, int read_as, unsigned int round)
{
	int fd = open_file(size, written_as, O_RDONLY | read_as, round);
	struct stat status;

	posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
	memset(got, 0xa5, size + 4);
	if (read(fd, got, size) != (ssize_t)size || fstat(fd, &status))
		err(1, "read %zu bytes", size);
	if ((size_t)status.st_size != size || memcmp(got, wanted, size))
		errx(1, "wrong data in %zu bytes", size);
	if (memcmp(got + size, "\xa5\xa5\xa5\xa5", 4))
		errx(1, "a read of %zu bytes overran its buffer", size);
	close(fd);
}

static void check_files(unsigned int round)
{
	struct statfs fs;
	/* A server checks its own export, and an older tmpfs has no direct I/O. */
	int direct = !statfs(".", &fs) && fs.f_type == TMPFS_MAGIC ? 0 : O_DIRECT;

	for (size_t i = 0; i < COUNT(sizes); i++) {
		check_file(sizes[i], 0, direct, round);
		check_file(sizes[i], O_DIRECT, 0, round);
	}
}

static const char *link_text(size_t length, char *name)
{
	for (size_t i = 0; i < length; i++)
		wanted[i] = 'a' + (i + i / 26) % 26;
	wanted[length] = 0;
	sprintf(name, "link-%zu", length);
	return (char *)wanted;
}

static void make_names(void)
{
	char name[PATH_MAX];

	for (size_t i = 0; i < COUNT(link_lengths); i++)
		if (symlink(link_text(link_lengths[i], name), name))
			err(1, "symlink %s", name);
	if (mkdir("many", 0755))
		err(1, "mkdir");
	for (int i = 0; i < ENTRIES; i++) {
		sprintf(name, "many/%0*d", NAME_LENGTH, i);
		if (link("link-1", name))
			err(1, "link %d", i);
	}
}

static void check_names(void)
{
	char name[32], seen[ENTRIES] = {};
	DIR *many = opendir("many");
	struct dirent *entry;

	for (size_t i = 0; i < COUNT(link_lengths); i++) {
		size_t length = link_lengths[i];
		const char *text = link_text(length, name);

		if (readlink(name, (char *)got, PATH_MAX) != (ssize_t)length ||
		    memcmp(got, text, length))
			errx(1, "wrong text in %s", name);
	}
	if (!many)
		err(1, "opendir");
	while ((entry = readdir(many))) {
		unsigned int number = atoi(entry->d_name);

		if (entry->d_name[0] == '.')
			continue;
		if (strlen(entry->d_name) != NAME_LENGTH || number >= ENTRIES || seen[number]++)
			errx(1, "wrong entry %s", entry->d_name);
	}
	if (memchr(seen, 0, ENTRIES))
		errx(1, "an entry is missing");
}

static void on_signal(int number)
{
	stopping = number;
}

static void churn(void)
{
	signal(SIGTERM, on_signal);
	for (unsigned int round = 1; !stopping; round++) {
		write_files(round);
		check_files(round);
		printf("round %u\n", round);
	}
}

static void *announce_fault(void *faults)
{
	struct uffd_msg message;

	if (read((intptr_t)faults, &message, sizeof(message)) > 0)
		puts("holding");
	return NULL;
}

/* Both calls touch their buffer with the lock held, and the page never comes. */
static void hold(const char *path)
{
	void *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct uffdio_register range = { { (uintptr_t)page, PAGE }, UFFDIO_REGISTER_MODE_MISSING };
	struct uffdio_api api = { UFFD_API };
	intptr_t faults = syscall(SYS_userfaultfd, 0);
	int directory = open(path, O_DIRECTORY);
	pthread_t thread;

	if (ioctl(faults, UFFDIO_API, &api) || ioctl(faults, UFFDIO_REGISTER, &range))
		err(1, "userfaultfd");
	pthread_create(&thread, NULL, announce_fault, (void *)faults);
	if (directory >= 0)
		getdents64(directory, page, PAGE);
	else if (write(open(path, O_WRONLY), page, 1) < 0)
		err(1, "write");
	errx(1, "the call did not block");
}

static void swap_out_and_in(void)
{
	unsigned char resident[ROOM / PAGE];
	int tries = 0;

	madvise(got_room, ROOM, MADV_NOHUGEPAGE);
	fill(wanted_room, ROOM, 1);
	fill(got_room, ROOM, 1);
	/* The first pass only starts the writes; a later one drops the clean pages. */
	do {
		usleep(100000);
		if (++tries > 600)
			errx(1, "nothing was swapped out");
		if (madvise(got_room, ROOM, MADV_PAGEOUT) || mincore(got_room, ROOM, resident))
			err(1, "page out");
		if (system("echo 8M >/sys/fs/cgroup/memory.reclaim") < 0)
			err(1, "reclaim");
	} while (!memchr(resident, 0, sizeof(resident)));
	if (memcmp(got_room, wanted_room, ROOM))
		errx(1, "wrong data came back from swap");
}

int main(int argc, char **argv)
{
	const char *action = argc == 3 ? argv[1] : "";

	setlinebuf(stdout);
	if (!strcmp(action, "hold"))
		hold(argv[2]);
	else if (!strcmp(action, "swap"))
		swap_out_and_in();
	else if (argc == 3 && chdir(argv[2]))
		err(1, "%s", argv[2]);
	else if (!strcmp(action, "write"))
		write_files(0);
	else if (!strcmp(action, "check"))
		check_files(0);
	else if (!strcmp(action, "link"))
		make_names();
	else if (!strcmp(action, "list"))
		check_names();
	else if (!strcmp(action, "churn"))
		churn();
	else
		errx(2, "usage: nfsload write|check|link|list|churn|hold|swap PATH");
	return 0;
}
