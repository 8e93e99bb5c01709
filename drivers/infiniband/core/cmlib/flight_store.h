/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _CMLIB_FLIGHT_STORE_H
#define _CMLIB_FLIGHT_STORE_H

#include <linux/in6.h>
#include <linux/list.h>
#include <linux/spinlock.h>
#include <rdma/cm_flight.h>

/* Anyone on the network can cause refusals and closes, so they are kept apart. */
enum flight_shelf {
	FLIGHT_FAILURES,
	FLIGHT_REFUSALS,
	FLIGHT_CLOSES,
	FLIGHT_NR_SHELVES
};

#define FLIGHT_MAX_FAILURES 256
#define FLIGHT_MAX_REFUSALS 64
#define FLIGHT_MAX_CLOSES 64
#define FLIGHT_SERVICE_BITS 8
#define FLIGHT_RESERVED 16
#define FLIGHT_NAME_MAX 32

/* An IP address or a GID of @length bytes, which is 0 if there is none. */
struct flight_endpoint {
	struct in6_addr address;
	u16 length;
	u16 port;
};

/*
 * What repeats of one failure have in common.  It leaves out the process id and
 * the client's port, which change with each try.  Compared as bytes.
 */
struct flight_key {
	u16 reason;
	u16 shelf;
	s32 code;
	kuid_t uid;
	u32 device_port;
	struct flight_endpoint local;
	struct flight_endpoint peer;
	char owner[TASK_COMM_LEN];
	char layer[FLIGHT_NAME_MAX];
	char device[FLIGHT_NAME_MAX];
};

/**
 * struct flight_record - a report and its repeats
 * @node: in the store, by rising @id
 * @key: which reports fold into this one
 * @pid: of the latest repeat that was described
 * @id: unique in the store, and kept across repeats
 * @used: the store's clock at the latest repeat
 * @count: how many reports this stands for
 * @first_time: of the first, in nanoseconds since the epoch
 * @last_time: of the latest
 * @recovered_time: when what failed has worked since; 0 if it has not
 * @size: of @attributes
 * @attributes: the description, ready for netlink, so that it points nowhere
 */
struct flight_record {
	struct list_head node;
	struct flight_key key;
	pid_t pid;
	u64 id;
	u64 used;
	u64 count;
	u64 first_time;
	u64 last_time;
	u64 recovered_time;
	size_t size;
	u8 attributes[];
};

struct flight_store {
	spinlock_t lock;	/* guards all the rest, and the records */
	struct list_head records;
	unsigned int nr_records[FLIGHT_NR_SHELVES];
	u64 clock;
	/* Records that have not recovered, so that most connects need not take the lock. */
	u16 unrecovered[1 << FLIGHT_SERVICE_BITS];
	atomic_t *allowance;
};

void flight_store_init(struct flight_store *store, atomic_t *allowance);
void flight_store_destroy(struct flight_store *store);
bool flight_store_fold(struct flight_store *store, const struct flight_key *key, bool recovered);
bool flight_store_add(struct flight_store *store, struct flight_record *record);
bool flight_store_may_recover(struct flight_store *store, const struct flight_endpoint *local,
			      const struct flight_endpoint *peer);
void flight_store_recover(struct flight_store *store, const struct flight_key *key,
			  bool any_user, u64 time);
void flight_store_retract(struct flight_store *store, const struct flight_key *key);
int flight_store_walk(struct flight_store *store, u64 *after_id,
		      int (*visit)(const struct flight_record *record, void *arg),
		      void *arg);

#endif /* _CMLIB_FLIGHT_STORE_H */
