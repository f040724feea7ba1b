/*
 * Follows control and data through one function.
 *
 * Patterns of instructions cannot find counters in optimised code: a counter's address, its old
 * value and the amount may each be put in a register long before the store. Nor can they find jump
 * tables, for the same reason. So the function is run on abstract values (value.h), such as "the
 * word at 0x4010, plus 1". Where two ways meet their values are joined, until nothing changes. One
 * more pass then notes what each store raises, and where each jump and call leads.
 */
#pragma once

#include "toolchain/code/graph/parts.h"
#include "toolchain/code/graph/state.h"

/* What is known of one instruction. */
struct mark {
	struct saved_state *state; /* before a target that has been reached, while the flow runs */
	uint64_t callee;	   /* as in struct callee */
	uint32_t landing_pad;	   /* of a call, or NO_INSTRUCTION */
	uint32_t first_target, target_count; /* of a jump or branch, in `targets` */
	uint32_t last_jump;		     /* the `jump_count` when it was last listed */
	bool is_target;			     /* control comes from more than the one before */
	bool has_direct_jump;
	bool is_landing_pad;
	bool is_pending;
	bool is_reached;
	bool falls_through;
	bool may_not_return;
	bool exits;
	bool has_unknown_targets;
};

struct addresses {
	uint64_t *items;
	size_t count, capacity;
};

struct flow {
	struct values values;
	struct parts parts;
	struct listing listing;
	struct mark *marks; /* one for each instruction */
	uint32_t entry;
	uint32_t *targets;
	size_t target_count, target_capacity;
	struct increments increments; /* by rising address */
	/* For jump_tables.c: the constants that this function names, and those of one other. */
	struct addresses addresses, neighbour_addresses;
	bool has_addresses;
	const struct frame *neighbour;
	uint32_t jump_count;
};

/* Fails as graph_create() does. */
int flow_create(struct image *image, uint64_t address, struct flow **out);
void flow_destroy(struct flow *flow);
DEFINE_CLEANUP(struct flow *, flow_destroy)
