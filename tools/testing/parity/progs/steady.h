/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Workers that each repeat one verified exchange, at an easy pace.
 *
 * "ready" is printed when each has made one.  SIGUSR2 makes all of them start
 * another at once.  After SIGUSR1 each makes two more, and the program prints
 * "done EXCHANGES ERRORS" and ends.  Wrong data ends it at once, with status 3.
 */
#ifndef STEADY_H
#define STEADY_H

#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define STEADY_OPTIONS	"w:u:s:p:o:"
#define STEADY_USAGE	"[-w WORKERS] [-u USERS] [-s BYTES] [-p PAUSE_MS] [-o FIRST_WORKER]"
#define FIRST_UID	2000
#define RETRY_US	200000

#define wrong(format, ...) errx(3, "wrong: " format, ##__VA_ARGS__)

struct worker {
	pthread_t thread;
	unsigned int number, round, failures, dice;
	void *state;
};

static unsigned int workers = 1, users, size = 4096, pause_ms = 100, first_worker;
/* Tells this run's data from any earlier run's. */
static uint32_t epoch;
static atomic_uint exchanges, errors, started;

static pthread_mutex_t pace_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t pace_changed = PTHREAD_COND_INITIALIZER;
static unsigned int surges;
static bool finishing;

/* Returns false if it failed and may be tried again. */
static bool exchange(struct worker *worker);

static inline void *must_allocate(size_t bytes)
{
	void *memory;

	if (posix_memalign(&memory, 4096, bytes))
		errx(1, "out of memory");
	return memory;
}

static inline void fill(void *buffer, size_t bytes, const struct worker *worker, uint32_t number)
{
	uint64_t seed = ((uint64_t)epoch << 32) + (worker->number << 20) + number, *word = buffer;

	for (size_t i = 0; i < (bytes + 7) / 8; i++) {
		seed = seed * 6364136223846793005ull + 1442695040888963407ull;
		word[i] = seed;
	}
}

/* Mostly short, so that emulated guests keep up; the most now and then. */
static inline size_t pick_length(struct worker *worker)
{
	unsigned int kind = rand_r(&worker->dice) % 8;

	if (!kind)
		return size;
	return 1 + rand_r(&worker->dice) % (kind < 3 || size < 5000 ? size : 5000);
}

static inline bool steady_option(int option)
{
	unsigned int *const values[] = { &workers, &users, &size, &pause_ms, &first_worker };
	const char *letter = strchr(STEADY_OPTIONS, option);

	if (letter)
		*values[(letter - STEADY_OPTIONS) / 2] = atoi(optarg);
	return letter;
}

/* The C library's call would change every thread. */
static inline void become_user(unsigned int number)
{
	if (users && syscall(SYS_setuid, FIRST_UID + number % users))
		err(1, "setuid");
}

/* Returns false once it is time to finish. */
static inline bool rest(struct worker *worker)
{
	unsigned int ms = pause_ms / 2 + rand_r(&worker->dice) % (pause_ms + 1), seen;
	struct timespec until;
	bool go_on;

	clock_gettime(CLOCK_REALTIME, &until);
	ms += until.tv_nsec / 1000000;
	until = (struct timespec){ until.tv_sec + ms / 1000, ms % 1000 * 1000000 };

	pthread_mutex_lock(&pace_lock);
	for (seen = surges; seen == surges && !finishing;)
		if (pthread_cond_timedwait(&pace_changed, &pace_lock, &until))
			break;
	go_on = !finishing;
	pthread_mutex_unlock(&pace_lock);
	return go_on;
}

static inline void succeed(struct worker *worker)
{
	for (; !exchange(worker); worker->failures++)
		usleep(RETRY_US);
	worker->round++;
	exchanges++;
}

static inline void *work(void *arg)
{
	struct worker *worker = arg;

	become_user(worker->number);
	succeed(worker);
	if (++started == workers)
		puts("ready");
	while (rest(worker))
		succeed(worker);
	succeed(worker);
	succeed(worker);
	return NULL;
}

static inline int steady(void)
{
	struct worker *all = calloc(workers, sizeof(*all));
	pthread_attr_t small;
	sigset_t orders;
	int order;

	if (!all || getrandom(&epoch, sizeof(epoch), 0) < 0)
		err(1, "start");
	setlinebuf(stdout);
	sigemptyset(&orders);
	sigaddset(&orders, SIGUSR1);
	sigaddset(&orders, SIGUSR2);
	pthread_sigmask(SIG_BLOCK, &orders, NULL);
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 1 << 17);
	for (unsigned int i = 0; i < workers; i++) {
		all[i].number = first_worker + i;
		all[i].dice = all[i].number;
		if (pthread_create(&all[i].thread, &small, work, &all[i]))
			errx(1, "pthread_create");
	}

	while (!finishing && !sigwait(&orders, &order)) {
		pthread_mutex_lock(&pace_lock);
		surges++;
		finishing = order == SIGUSR1;
		pthread_cond_broadcast(&pace_changed);
		pthread_mutex_unlock(&pace_lock);
	}
	for (unsigned int i = 0; i < workers; i++)
		pthread_join(all[i].thread, NULL);
	printf("done %u %u\n", exchanges, errors);
	return 0;
}

#endif
