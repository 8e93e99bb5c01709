/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The flight recorder.  Each connection keeps a trail of its last steps, and a
 * layer that drops, refuses or loses one files a report, which outlives it.
 * A report never holds private data, keys or kernel pointers.
 */
#ifndef _RDMA_CM_FLIGHT_H
#define _RDMA_CM_FLIGHT_H

#include <linux/jiffies.h>
#include <linux/sched.h>
#include <linux/socket.h>
#include <linux/uidgid.h>
#include <rdma/cm_reason.h>

struct net;
struct flight_outage;

/* A wait for the peer that lasts this long is a stall. */
#define RDMA_STALL_MS 1000

/**
 * struct rdma_layer - how a layer names itself and its steps
 * @name: the module's name
 * @states: names of the states; may be NULL
 * @inputs: names of the inputs; may be NULL
 * @nr_states: length of @states
 * @nr_inputs: length of @inputs
 *
 * The recorder copies what it keeps, so the layer's module may unload.
 */
struct rdma_layer {
	const char *name;
	const char *const *states;
	const char *const *inputs;
	u8 nr_states;
	u8 nr_inputs;
};

/* Enough for a handshake that fails.  Every id carries them, in each layer. */
#define RDMA_TRAIL_STEPS 8

/**
 * struct rdma_trail_step - one input to a state machine
 * @time: low bits of jiffies, at the latest repeat
 * @code: an errno, a reject code or 0
 * @reason: an enum rdma_reason
 * @repeats: how many more times the same step followed, up to 255
 * @from: the state before
 * @input: the input
 * @to: the state after
 */
struct rdma_trail_step {
	u32 time;
	s16 code;
	u16 reason;
	u8 repeats;
	u8 from;
	u8 input;
	u8 to;
};

/**
 * struct rdma_trail - the recent history of one id; starts as all zeroes
 * @layer: names the steps
 * @count: steps ever added; the latest is at (count - 1) % RDMA_TRAIL_STEPS
 * @code: the raw code that came with @cause
 * @cause: the first reason given to rdma_trail_blame()
 * @steps: a ring
 *
 * The lock that guards the owner's state guards its trail.
 */
struct rdma_trail {
	const struct rdma_layer *layer;
	u32 count;
	s32 code;
	u16 cause;
	struct rdma_trail_step steps[RDMA_TRAIL_STEPS];
};

/* Note a step.  A repeat is folded, so that retries do not erase the rest. */
static inline void rdma_trail_add(struct rdma_trail *trail, u8 from, u8 input,
				  u8 to, enum rdma_reason reason, int code)
{
	struct rdma_trail_step *last;

	last = &trail->steps[(trail->count - 1) % RDMA_TRAIL_STEPS];
	if (trail->count && last->from == from && last->input == input &&
	    last->to == to && last->reason == reason) {
		last->time = jiffies;
		if (last->repeats < U8_MAX)
			last->repeats++;
		return;
	}
	trail->steps[trail->count++ % RDMA_TRAIL_STEPS] =
		(struct rdma_trail_step){ jiffies, code, reason, 0, from, input, to };
}

/* Say why the connection is ending.  The first cause wins; true if this is it. */
static inline bool rdma_trail_blame(struct rdma_trail *trail,
				    enum rdma_reason reason, int code)
{
	if (trail->cause)
		return false;
	trail->cause = reason;
	trail->code = code;
	return true;
}

/**
 * struct rdma_owner - who made a connection
 * @pid: thread group id in the initial pid namespace; 0 for the kernel
 * @uid: the user, root for the kernel
 * @name: the command, or the kernel module
 */
struct rdma_owner {
	pid_t pid;
	kuid_t uid;
	char name[TASK_COMM_LEN];
};

/* The module called @kernel_name, or the current task if that is NULL. */
void rdma_owner_init(struct rdma_owner *owner, const char *kernel_name);

/**
 * struct rdma_progress - how a lower CM is getting on with an id
 * @state: the name of its state
 * @established: whether the connection is up
 * @tries: copies sent of the latest message that needed an answer
 * @waited_ms: how long that message has waited, or did wait
 * @left_ms: time until the CM gives up; 0 if it is not waiting
 * @unsent: how many of @tries did not leave this host
 * @obstacle: what is known to hold the wait up, if anything
 * @peer_said: what the peer said of how its end went, in a sentence, or NULL
 */
struct rdma_progress {
	const char *state;
	bool established;
	u32 tries;
	u32 waited_ms;
	u32 left_ms;
	u32 unsent;
	enum rdma_reason obstacle;
	const char *peer_said;
};

/**
 * struct rdma_flight - a description of one connection, for a report or a list
 * @layer: who describes it; the only member that is required
 * @net: its namespace; NULL means the initial one
 * @owner: who made it; NULL means the layer's module
 * @local: this host's address and port
 * @peer: the other host's
 * @device: name of the RDMA device
 * @port: number of the device's port
 * @stage: a few words on how far it had come, such as "resolving address"
 * @passive: whether the peer started it
 * @listening: whether it is a listener
 * @routed: The addresses are IP, and interrupts are on.  Before a report blames
 *	silence on the path, it then looks at the interface, route and neighbour.
 * @quiet: it only tests the way, so its failure is neither kept nor counted
 * @orderly: it was closed in good order, which is a failure only if its owner
 *	still wanted it
 * @recovered: the trouble is over already
 * @idle: nothing is waiting for it, so its outage leaves the host healthy
 * @side: which part failed, if that is known better than the reason says
 * @age_ms: time since it was made
 * @progress: from the lower CM
 * @trail: this layer's history
 * @lower_trail: the lower CM's history
 *
 * It lives on the caller's stack: the recorder keeps none of the pointers.
 */
struct rdma_flight {
	const struct rdma_layer *layer;
	const struct net *net;
	const struct rdma_owner *owner;
	const struct sockaddr *local;
	const struct sockaddr *peer;
	const char *device;
	u32 port;
	const char *stage;
	bool passive;
	bool listening;
	bool routed;
	bool quiet;
	bool orderly;
	bool recovered;
	bool idle;
	enum rdma_side side;
	u32 age_ms;
	struct rdma_progress progress;
	const struct rdma_trail *trail;
	const struct rdma_trail *lower_trail;
};

/*
 * Count @reason and store a report.  @code is the raw errno or reject code.
 * @fmt, which may be NULL, gives the facts of this case in one short sentence.
 * Repeats are folded, and a passive report without a trail counts as a refusal,
 * which is sampled and stored apart, so a flood flushes nothing.  Any context.
 */
__printf(4, 5)
void rdma_flight_report(const struct rdma_flight *flight,
			enum rdma_reason reason, int code, const char *fmt, ...);

/* Count a drop that needs no report, such as a duplicate.  Any context. */
void rdma_flight_count(const struct net *net, enum rdma_reason reason);

/* What failed before between these ends now works.  Cheap if nothing did.  Any context. */
void rdma_flight_recover(const struct rdma_flight *flight);

/* The same for a condition that did no harm, whose report is dropped.  Any context. */
void rdma_flight_retract(const struct rdma_flight *flight, enum rdma_reason reason);

/* Add a successful connect to the histogram.  Any context. */
void rdma_flight_time_connect(const struct net *net, u64 ns);

/**
 * struct rdma_outage - a lasting connection's part in an outage
 * @held: the outage, while this connection keeps it open
 * @down: true from the first failure until the recovery
 *
 * All connections of one module to one service share an outage, which so outlives
 * the transports of a mount that retries.  Starts as all zeroes.  The caller
 * serialises the calls below, which must be made with interrupts on.
 */
struct rdma_outage {
	struct flight_outage *held;
	bool down;
};

void rdma_outage_begin(struct rdma_outage *outage,
		       const struct rdma_flight *flight, enum rdma_reason reason);
void rdma_outage_end(struct rdma_outage *outage,
		     const struct rdma_flight *flight);
void rdma_outage_release(struct rdma_outage *outage);
void rdma_outage_forget(const struct rdma_flight *flight);

/**
 * struct rdma_flight_source - a module that lists its live connections
 * @walk: Call @visit, which does not sleep, for each id of @net whose index is
 *	at least *@index, in order.  If @visit returns non-zero, leave *@index
 *	at that id and return the same.  Return 0 at the end.  May sleep.
 */
struct rdma_flight_source {
	int (*walk)(struct net *net, unsigned long *index,
		    int (*visit)(const struct rdma_flight *flight, void *arg),
		    void *arg);
};

/* There is one source, rdma_cm.  NULL withdraws it and waits for readers. */
void rdma_flight_set_source(const struct rdma_flight_source *source);

#endif /* _RDMA_CM_FLIGHT_H */
