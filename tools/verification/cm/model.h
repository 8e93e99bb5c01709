/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Two hosts that run the real table and classifier, over a network that loses,
 * repeats and reorders.  Any timer may fire at any time, which covers every
 * schedule of retries.
 */
#ifndef _MODEL_H
#define _MODEL_H

#include "../search.h"
#include "fsm.h"

#define SLOTS		2	/* ids at once, per host */
#define MAX_IN_FLIGHT	3	/* messages, each way */

enum side { CLIENT, SERVER, NR_SIDES };

/* What a consumer knows from its own calls and its events. */
enum belief {
	NO_CONSUMER,
	FRESH,
	ASKED,
	OFFERED,
	ACCEPTED,
	REPLIED,
	UP,
	CLOSING,
	TOLD_TO_CLOSE,
	OVER,
	SIDR_ASKED,
	SIDR_OFFERED,
	NR_BELIEFS
};

/* The fields that the classifier reads.  All zeroes is no message. */
union packet {
	struct {
		u16 kind:4;
		u16 local_id:3;
		u16 remote_id:2;
		u16 qpn:2;
		u16 subject:2;
		u16 code:3;	/* half of the code; they are all even */
	};
	u16 all;
};

/* A free slot is all zeroes. */
struct id {
	u8 number;
	u8 state;
	u8 remote_id;
	u8 remote_qpn;
	u8 keys;
	u8 belief;
	union packet kept;
};

struct world {
	struct host {
		struct id ids[SLOTS];
		union packet inbox[MAX_IN_FLIGHT];
		u8 ids_made;
		u8 restarts;
	} hosts[NR_SIDES];
};

struct scenario {
	const char *name;
	u8 ids[NR_SIDES];	/* ever; the client's all have one QP number */
	u8 restarts[NR_SIDES];
	u8 in_flight;
	bool sidr;
	bool slow;		/* only with --long */
};

struct move {
	enum { CONNECT, INPUT, DELIVER, REPEAT, LOSE, RESTART } what:8;
	u8 side;
	u8 index;	/* of the slot, or in the inbox */
	u8 input;
	bool late;	/* may_retry is false, drep_overdue is true, a request is a query */
};

/* The table under test, and the cells that have been looked up. */
extern struct cm_cell table[CM_NR_STATES][CM_NR_INPUTS];
extern bool consulted[CM_NR_STATES][CM_NR_INPUTS];

/* world.c */
int list_moves(const struct scenario *scenario, const struct world *world, struct move *moves);
void make_move(const struct scenario *scenario, struct world *world, struct move move);

/* rules.c */
bool call_is_in_bounds(const struct world *world, enum side side, const struct id *id,
		       enum cm_input input);
void check_step(struct id *id, enum cm_input input, const struct cm_cell *cell);
void check_world(const struct world *world);
bool move_repairs(struct move move);
bool move_winds_down(struct move move);
bool nobody_waits(const void *any);
bool nothing_is_left(const void *any);

/* explore.c: the number of states, or 0 if a rule is broken. */
unsigned int explore(const struct scenario *scenario, bool trace);

/* page.c */
void print_page(void);

#endif /* _MODEL_H */
