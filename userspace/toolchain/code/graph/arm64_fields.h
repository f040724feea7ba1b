/* The fields of an arm64 instruction, and the parts of its decoder. */
#pragma once

#include "toolchain/code/graph/listing.h"

/* Where registers' numbers lie in an instruction. */
#define FIELD_TO 0
#define FIELD_FIRST 5
#define FIELD_THIRD 10
#define FIELD_SECOND 16

static inline uint32_t bits(uint32_t word, unsigned lowest, unsigned count)
{
	return word >> lowest & ((1U << count) - 1);
}

static inline int64_t signed_bits(uint32_t word, unsigned lowest, unsigned count)
{
	int64_t sign = 1LL << (count - 1);

	return (bits(word, lowest, count) ^ sign) - sign;
}

/* Register 31 is the stack pointer in some fields. In the others it is zero, and ignores writes. */
static inline uint16_t register_or_stack(uint32_t word, unsigned field)
{
	return bits(word, field, 5);
}

static inline uint16_t register_or_zero(uint32_t word, unsigned field)
{
	return bits(word, field, 5) == 31 ? REGISTER_NONE : bits(word, field, 5);
}

/* The first lane of a vector register. */
static inline uint16_t vector_in(uint32_t word, unsigned field)
{
	return vector_lane(bits(word, field, 5), 0);
}

/* Puts the second register into REGISTER_RIGHT, extended as bits 13 to 15 say, and shifted. */
static inline void emit_extended(struct listing *listing, uint32_t word, unsigned shift)
{
	listing_emit(listing, bits(word, 15, 1) ? OPERATION_EXTEND_SIGN : OPERATION_MOVE,
		     1 << bits(word, 13, 2), REGISTER_RIGHT, REGISTER_NONE,
		     register_or_zero(word, FIELD_SECOND), 0);
	if (shift)
		listing_emit(listing, OPERATION_SHIFT_LEFT, 8, REGISTER_RIGHT, REGISTER_RIGHT,
			     REGISTER_NONE, shift);
}

/* Each emits the operations of one group of the architecture's encodings. */
void arm64_translate_memory(struct listing *listing, uint32_t word,
			    struct instruction *instruction);
void arm64_translate_vector(struct listing *listing, uint32_t word);
