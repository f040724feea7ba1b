/*
 * Decoded instructions, in a form that is the same for every machine.
 *
 * An instruction is where control goes next, and a few simple operations on registers and memory.
 * The operations are exact for what compilers use to count and to dispatch. Of any other
 * instruction they say only which registers and memory it overwrites.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NO_INSTRUCTION UINT32_MAX
#define VECTOR_LANES 8 /* each 64 bits of a vector register count as one register */

/* The numbers below REGISTER_STACK are the machine's general registers. */
enum {
	REGISTER_STACK = 31,
	REGISTER_VECTORS = 32,
	/* Scratch registers, which hold values within one instruction. */
	REGISTER_TARGET = REGISTER_VECTORS + 32 * VECTOR_LANES, /* of an indirect call or jump */
	REGISTER_ADDRESS,
	REGISTER_LEFT,
	REGISTER_RIGHT,
	REGISTER_LANES,
	REGISTER_UNKNOWN = REGISTER_LANES + 2 * VECTOR_LANES, /* is never known */
	REGISTER_NONE,					      /* reads as 0 */
};

static inline uint16_t vector_lane(unsigned vector, unsigned lane)
{
	return REGISTER_VECTORS + vector * VECTOR_LANES + lane;
}

/* Below, R is `right` plus `number`. A result is cut to `size` bytes, and extended with zeros. */
enum operation_kind {
	OPERATION_MOVE,	       /* to = R */
	OPERATION_EXTEND_SIGN, /* to = R, extended with its sign */
	OPERATION_MERGE,       /* the low `size` bytes of to = R; the others stay */
	OPERATION_ADD,	       /* to = left + R */
	OPERATION_SUBTRACT,
	OPERATION_AND,
	OPERATION_OR,
	OPERATION_XOR,
	OPERATION_SHIFT_LEFT,
	OPERATION_SHIFT_RIGHT,
	OPERATION_CHOOSE,  /* to = left or R, depending on data */
	OPERATION_LOAD,	   /* to = the memory at R */
	OPERATION_STORE,   /* the memory at R = left */
	OPERATION_COMPARE, /* sets the flags from left - R */
	OPERATION_FORGET,  /* `number` registers from `to` on become unknown */
};

struct operation {
	uint8_t kind; /* enum operation_kind */
	uint8_t size;
	uint16_t to, left, right;
	uint64_t number;
};

enum control {
	CONTROL_NEXT,
	CONTROL_CALL,
	CONTROL_JUMP,
	CONTROL_BRANCH, /* a jump on a condition */
	CONTROL_RETURN,
	CONTROL_TRAP,
};

/* Opposite conditions differ in their lowest bit. "Above" and "below" are unsigned. */
enum condition {
	CONDITION_OTHER,
	CONDITION_NOT_OTHER,
	CONDITION_EQUAL,
	CONDITION_NOT_EQUAL,
	CONDITION_ABOVE,
	CONDITION_NOT_ABOVE,
	CONDITION_BELOW,
	CONDITION_NOT_BELOW,
	CONDITION_GREATER,
	CONDITION_NOT_GREATER,
	CONDITION_LESS,
	CONDITION_NOT_LESS,
};

struct instruction {
	uint64_t address;
	uint64_t target; /* of a call, jump or branch; 0 when REGISTER_TARGET holds it */
	uint32_t first_operation;
	uint8_t operation_count;
	uint8_t size;
	uint8_t control;   /* enum control */
	uint8_t condition; /* enum condition */
	bool has_own_test; /* a branch that compares by itself, and leaves the flags as they were */
	bool is_atomic;
	bool is_padding;
};

struct listing {
	struct instruction *instructions; /* by rising address */
	size_t count, capacity;
	struct operation *operations;
	size_t operation_count, operation_capacity;
	bool failed; /* an allocation failed */
};

#define FOR_EACH_OPERATION(item, listing, instruction)                                             \
	for (const struct operation *(item) =                                                      \
		     (listing)->operations + (instruction)->first_operation;                       \
	     (item) < (listing)->operations + (instruction)->first_operation +                     \
			      (instruction)->operation_count;                                      \
	     (item)++)

void listing_deinit(struct listing *listing);

/* Appends an operation, which will belong to the next instruction to be appended. */
void listing_emit(struct listing *listing, enum operation_kind kind, unsigned size, uint16_t to,
		  uint16_t left, uint16_t right, uint64_t number);
void listing_append(struct listing *listing, struct instruction instruction);

/* The index of the instruction that starts at an address, or NO_INSTRUCTION. */
uint32_t listing_find(const struct listing *listing, uint64_t address);
/* The index of the instruction that lies right behind another, or NO_INSTRUCTION. */
uint32_t listing_next(const struct listing *listing, uint32_t index);

/* Shorthands for the decoders. */

static inline void emit_move(struct listing *listing, unsigned size, uint16_t to, uint16_t from)
{
	listing_emit(listing, OPERATION_MOVE, size, to, REGISTER_NONE, from, 0);
}

static inline void emit_number(struct listing *listing, uint16_t to, uint64_t number)
{
	listing_emit(listing, OPERATION_MOVE, 8, to, REGISTER_NONE, REGISTER_NONE, number);
}

static inline void emit_forget(struct listing *listing, uint16_t first, unsigned count)
{
	listing_emit(listing, OPERATION_FORGET, 8, first, REGISTER_NONE, REGISTER_NONE, count);
}

static inline void emit_load(struct listing *listing, unsigned size, uint16_t to, uint16_t base,
			     uint64_t offset)
{
	listing_emit(listing, OPERATION_LOAD, size, to, REGISTER_NONE, base, offset);
}

static inline void emit_store(struct listing *listing, unsigned size, uint16_t from, uint16_t base,
			      uint64_t offset)
{
	listing_emit(listing, OPERATION_STORE, size, REGISTER_NONE, from, base, offset);
}

static inline void emit_compare(struct listing *listing, unsigned size, uint16_t left,
				uint16_t right, uint64_t number)
{
	listing_emit(listing, OPERATION_COMPARE, size, REGISTER_NONE, left, right, number);
}

static inline void emit_forget_flags(struct listing *listing)
{
	emit_compare(listing, 8, REGISTER_UNKNOWN, REGISTER_UNKNOWN, 0);
}
