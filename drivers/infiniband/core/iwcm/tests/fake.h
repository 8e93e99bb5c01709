/* SPDX-License-Identifier: GPL-2.0-only */
/* A provider that does what a test tells it, and a consumer that takes notes. */
#ifndef _IWCM_TESTS_FAKE_H
#define _IWCM_TESTS_FAKE_H

#include <kunit/test.h>
#include <rdma/iw_cm_ext.h>

#include "../iwcm.h"

#define FAKE_QPN	7
#define FAKE_HERE	0xc6336401
#define FAKE_THERE	0xc6336402
#define FAKE_PORT	7000
/* Vendor ids.  The provider has siw's quirks unless a case gives it another. */
#define FAKE_SIW	0x626d74
#define FAKE_IRDMA	0x8086
#define PATIENCE	(60 * HZ)

struct note {
	struct iw_cm_id *id;
	struct iw_cm_event event;
	u8 private_data[U8_MAX];
};

/**
 * struct consumer - the context of an id under test
 * @result: what the callback returns
 * @inside: runs in the callback; may be NULL
 * @count: how many callbacks have finished
 * @wait: woken after each
 * @notes: the first few
 */
struct consumer {
	int result;
	void (*inside)(struct consumer *consumer, struct iw_cm_id *id);
	atomic_t count;
	wait_queue_head_t wait;
	struct note notes[8];
};

/**
 * struct fake - a device with one QP
 * @device: the device
 * @ports: its one port, counted from 1
 * @qp: the QP
 * @qp_refs: iw_cm's references on it
 * @calls: how often each call was made
 * @result: what listen, connect, accept and reject return
 * @inside: runs in every call; may be NULL
 * @reject_len: the private data length of the latest reject
 * @consumer: for the ids on this device
 * @entered: for a test that holds up a call or a callback
 * @proceed: the same
 */
struct fake {
	struct ib_device device;
	struct ib_port_data ports[2];
	struct ib_qp qp;
	atomic_t qp_refs;
	atomic_t calls[IWCM_NR_CALLS];
	int result;
	void (*inside)(struct iw_cm_id *id);
	u8 reject_len;
	struct consumer consumer;
	struct completion entered;
	struct completion proceed;
};

/* A call that runs beside the test. */
struct background {
	struct work_struct work;
	int (*call)(struct iw_cm_id *id);
	struct iw_cm_id *id;
	int result;
};

#define fake_of(id)		container_of((id)->device, struct fake, device)
#define fake_calls(fake, call)	atomic_read(&(fake)->calls[IWCM_CALL_##call])

void consumer_init(struct consumer *consumer);
int consumer_callback(struct iw_cm_id *id, struct iw_cm_event *event);
struct note *consumer_wait(struct kunit *test, struct consumer *consumer, int index);

int fake_init(struct kunit *test);
void fake_exit(struct kunit *test);
struct sockaddr_storage fake_addr(u32 ip, u16 port);
struct iw_cm_id *fake_id(struct kunit *test);
int fake_listen(struct iw_cm_id *id);
int fake_connect(struct iw_cm_id *id);
int fake_accept(struct iw_cm_id *id);
int fake_upcall_event(struct iw_cm_id *id, struct iw_cm_event *event);
int fake_upcall(struct iw_cm_id *id, enum iw_cm_event_type type, int status);
struct iw_cm_id *fake_child(struct kunit *test);
void fake_expire(struct iw_cm_id *id);
void fake_settle(struct iw_cm_id *id);
enum rdma_reason fake_cause(struct iw_cm_id *id);

struct background *background_start(struct kunit *test, int (*call)(struct iw_cm_id *id),
				    struct iw_cm_id *id);
int background_finish(struct background *background);

#endif /* _IWCM_TESTS_FAKE_H */
