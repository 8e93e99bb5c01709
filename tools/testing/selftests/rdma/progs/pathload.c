// SPDX-License-Identifier: GPL-2.0
/*
 * Steady work for the multipath tests.  It prints "working" each tenth of a second that
 * it gets on, and "stalled MS" after any longer gap.  Any error ends it with 1.
 *
 *   pathload read FILE        direct reads of 4 KiB
 *   pathload names DIR        calls that fail if they run twice
 *   pathload rds LOCAL PEER   pings
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static long now_ms(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static void step(const char *what, int failed)
{
	static long last, said;
	long now = now_ms();

	if (failed)
		err(1, "%s", what);
	if (last && now - last > 100)
		dprintf(1, "stalled %ld\n", now - last);
	if (now - said > 100) {
		dprintf(1, "working\n");
		said = now;
	}
	usleep(2000);
	last = now_ms();
}

static void read_file(const char *name)
{
	static char block[4096] __attribute__((__aligned__(4096)));
	int fd = open(name, O_RDONLY | O_DIRECT);

	for (;;)
		step("read", pread(fd, block, sizeof(block), 0) != sizeof(block));
}

static void make_names(const char *folder)
{
	step("chdir", chdir(folder));
	for (;;) {
		step("mkdir", mkdir("folder", 0700));
		step("create", mknod("first", S_IFREG | 0600, 0));
		step("rename", rename("first", "second"));
		step("link", link("second", "third"));
		step("remove", unlink("second") || unlink("third"));
		step("rmdir", rmdir("folder"));
	}
}

static void ping(const char *local, const char *peer)
{
	struct sockaddr_in from = { AF_INET, 0, { inet_addr(local) } };
	struct sockaddr_in to = { AF_INET, 0, { inet_addr(peer) } };
	int fd = socket(AF_RDS, SOCK_SEQPACKET, 0);
	char byte;

	step("bind", bind(fd, (struct sockaddr *)&from, sizeof(from)));
	for (;;)
		step("ping", sendto(fd, "", 0, 0, (struct sockaddr *)&to, sizeof(to)) < 0 ||
		     recv(fd, &byte, 1, 0) < 0);
}

int main(int argc, char **argv)
{
	if (argc == 3 && !strcmp(argv[1], "read"))
		read_file(argv[2]);
	if (argc == 3 && !strcmp(argv[1], "names"))
		make_names(argv[2]);
	if (argc == 4 && !strcmp(argv[1], "rds"))
		ping(argv[2], argv[3]);
	errx(2, "usage: pathload read FILE | names DIR | rds LOCAL PEER");
}
