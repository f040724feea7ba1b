/* What is known of the registers and the stack at one point, and how an instruction changes it. */
#pragma once

#include "toolchain/code/graph.h"
#include "toolchain/code/graph/callees.h"
#include "toolchain/code/graph/value.h"

#define STATE_MAX_FACTS 192

/*
 * A "place" is a register's number plus one, or a stack slot as a negative number. 0 is no place.
 * A place without a fact is unknown.
 */
struct fact {
	int32_t place;
	uint8_t size; /* of a slot */
	struct value value;
};

struct state {
	struct values *values;
	/*
	 * Along one path, numbers in stack slots are kept too. Elsewhere that would be unsafe: a
	 * slot may be a variable that is changed through a pointer.
	 */
	bool is_on_path;
	struct {
		struct value left, right;
		uint8_t size;
		int32_t place;	 /* the register that still holds `left`, or 0 */
		int32_t slot;	 /* a slot that holds a copy of it, or 0 */
		bool is_passing; /* they are one branch's own test, and not the machine's flags */
	} flags;
	/*
	 * The places of the latest store of a whole register, while they are sure to be equal.
	 * Unoptimised code spills a table's index before it tests the bound, and loads it after.
	 */
	struct {
		int32_t place, slot;
	} spill;
	size_t count;
	struct fact facts[STATE_MAX_FACTS];
};

/* The facts of a state, in little memory. The flags are left out. */
struct saved_state {
	size_t count;
	struct fact facts[];
};

struct increments {
	struct graph_increment *items;
	size_t count, capacity;
};

/* Knows nothing but the stack pointer, and that only `is_at_entry`. */
void state_init(struct state *state, struct values *values, bool is_at_entry);
/* The caller frees the result. NULL after a failed allocation, which the image remembers. */
struct saved_state *state_save(const struct state *state);
void state_restore(struct state *state, const struct saved_state *saved);
/* Makes `saved` cover `state` too. Returns whether it changed. */
bool state_join(struct saved_state *saved, const struct state *state, bool is_in_loop);

/* Forgets all but numbers and stack addresses, and makes each number's place its origin. */
void state_keep_numbers(struct state *state);

/* A slot's distance from the stack pointer at the entry. False when that is not known. */
bool state_slot_offset(int32_t place, int32_t *out);
struct value state_at(const struct state *state, int32_t place);
struct value state_register(const struct state *state, uint16_t number);
/* Whether the stack pointer is where it was at the entry, as it is for a tail call. */
bool state_has_no_frame(const struct state *state);

/*
 * Runs an instruction, and appends its increments to `out` unless that is NULL. For a call, returns
 * what is known of the callee.
 */
struct callee state_step(struct state *state, const struct listing *listing,
			 const struct instruction *instruction, struct increments *out);
/* Learns from a condition that holds of the flags: it may bound the index of a table. */
void state_assume(struct state *state, enum condition condition);
/* Whether the flags are known to contradict a condition. */
bool state_denies(const struct state *state, enum condition condition);
