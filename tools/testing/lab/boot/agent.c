// SPDX-License-Identifier: GPL-2.0
/*
 * Process 1 of a test guest. It runs the host's shell commands, any number at
 * once, and streams their output back over a virtio serial port.
 * ../channel.py is the other end.
 */
#define _GNU_SOURCE
#include <endian.h>
#include <errno.h>
#include <error.h>
#include <fcntl.h>
#include <linux/random.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum kind { RUN, SIGNAL, RESUME, STDOUT, STDERR, EXIT };

/* Little-endian, as is the time that the host sends. */
struct frame {
	uint32_t kind;
	uint32_t job;
	uint32_t length;
};

/* A descriptor in the epoll set, and the kind of frame that it gives rise to. */
struct source {
	int fd;
	enum kind kind;
	uint32_t job;
};

struct job {
	struct job *next;
	uint32_t id;
	pid_t pid;
};

static struct job *jobs;
static int port, poller;

static long must(long result)
{
	if (result < 0)
		error(1, errno, "agent");
	return result;
}

static void *allocate(size_t size)
{
	void *memory = malloc(size);

	must(memory ? 0 : -1);
	return memory;
}

static void read_all(void *buffer, size_t length)
{
	for (size_t done = 0; done < length;)
		done += must(read(port, buffer + done, length - done));
}

static void write_all(int fd, const void *buffer, size_t length)
{
	for (size_t done = 0; done < length;)
		done += must(write(fd, buffer + done, length - done));
}

static void reply(enum kind kind, uint32_t job, const void *data, uint32_t length)
{
	struct frame frame = { htole32(kind), htole32(job), htole32(length) };

	write_all(port, &frame, sizeof(frame));
	write_all(port, data, length);
}

static void watch(int fd, enum kind kind, uint32_t job)
{
	struct source *source = allocate(sizeof(*source));
	struct epoll_event event = { .events = EPOLLIN, .data.ptr = source };

	*source = (struct source){ fd, kind, job };
	must(epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event));
}

static int open_output(enum kind kind, uint32_t job)
{
	int ends[2];

	must(pipe2(ends, O_CLOEXEC));
	watch(ends[0], kind, job);
	return ends[1];
}

/* The payload is a command, a NUL, and the command's standard input. */
static void run(uint32_t id, const char *payload, size_t length)
{
	int fds[] = {
		must(memfd_create("stdin", MFD_CLOEXEC)),
		open_output(STDOUT, id),
		open_output(STDERR, id),
	};
	struct job *job = allocate(sizeof(*job));
	size_t skip = strlen(payload) + 1;
	sigset_t none;

	write_all(fds[0], payload + skip, length - skip);
	lseek(fds[0], 0, SEEK_SET);
	sigemptyset(&none);

	job->pid = must(vfork());
	if (!job->pid) {
		setsid();
		sigprocmask(SIG_SETMASK, &none, NULL);
		for (int i = 0; i < 3; i++)
			dup2(fds[i], i);
		execl("/bin/sh", "sh", "-ec", payload, NULL);
		_exit(127);
	}
	for (int i = 0; i < 3; i++)
		close(fds[i]);
	job->id = id;
	job->next = jobs;
	jobs = job;
}

/*
 * Guests start from one snapshot, so each needs the time and its own random
 * numbers. The payload is a timespec and a seed.
 */
static void resume(const void *payload, size_t length)
{
	int random = must(open("/dev/urandom", O_WRONLY));
	const uint64_t *now = payload;
	int bits = 256;

	must(clock_settime(CLOCK_REALTIME, &(struct timespec){ le64toh(now[0]), le64toh(now[1]) }));
	write_all(random, payload, length);
	must(ioctl(random, RNDADDTOENTCNT, &bits));
	must(ioctl(random, RNDRESEEDCRNG));
	close(random);
}

static void obey(void)
{
	struct frame frame;
	char *payload;

	read_all(&frame, sizeof(frame));
	frame = (struct frame){ le32toh(frame.kind), le32toh(frame.job), le32toh(frame.length) };
	payload = allocate(frame.length);
	read_all(payload, frame.length);

	if (frame.kind == RUN)
		run(frame.job, payload, frame.length);
	else if (frame.kind == RESUME)
		resume(payload, frame.length);
	else
		for (struct job *job = jobs; job; job = job->next)
			if (job->id == frame.job)
				kill(-job->pid, payload[0]);
	free(payload);
}

static void forward(struct source *source)
{
	static char buffer[65536];
	ssize_t length = must(read(source->fd, buffer, sizeof(buffer)));

	if (length) {
		reply(source->kind, source->job, buffer, length);
		return;
	}
	must(epoll_ctl(poller, EPOLL_CTL_DEL, source->fd, NULL));
	close(source->fd);
	free(source);
}

/* One read empties a pipe, so after this all that a dead job wrote is sent. */
static void flush_output(void)
{
	static struct epoll_event events[1024];
	int count = epoll_wait(poller, events, 1024, 0);

	for (int i = 0; i < count; i++) {
		struct source *source = events[i].data.ptr;

		if (source->kind == STDOUT || source->kind == STDERR)
			forward(source);
	}
}

static void reap(int signals)
{
	struct signalfd_siginfo info;
	int status;
	pid_t pid;

	must(read(signals, &info, sizeof(info)));
	while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
		struct job **link = &jobs, *job;
		uint8_t code;

		while (*link && (*link)->pid != pid)
			link = &(*link)->next;
		job = *link;
		if (!job)
			continue;
		code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
		flush_output();
		reply(EXIT, job->id, &code, 1);
		*link = job->next;
		free(job);
	}
}

int main(int argc, char **argv)
{
	sigset_t child;

	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	sigprocmask(SIG_BLOCK, &child, NULL);
	poller = must(epoll_create1(EPOLL_CLOEXEC));
	port = must(open(argv[1], O_RDWR | O_CLOEXEC));
	watch(port, RUN, 0);
	watch(must(signalfd(-1, &child, SFD_CLOEXEC)), EXIT, 0);

	for (;;) {
		struct epoll_event event;
		struct source *source;

		if (epoll_wait(poller, &event, 1, -1) != 1)
			continue;
		source = event.data.ptr;
		if (source->kind == RUN)
			obey();
		else if (source->kind == EXIT)
			reap(source->fd);
		else
			forward(source);
	}
}
