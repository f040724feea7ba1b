/* Reads and writes the operands of an x86 instruction, as operations of a listing. */
#pragma once

#include <capstone.h>

#include "toolchain/code/graph/listing.h"

/* An instruction that is being translated. */
struct x86_translation {
	struct listing *listing;
	const cs_insn *decoded;
	const cs_x86_op *operands; /* the destination is the first */
	unsigned operand_count;
	unsigned pointer_size;
	struct instruction instruction;
};

/* A register plus a number. */
struct x86_sum {
	uint16_t base;
	uint64_t number;
};

/* A register's number in a listing, which for a vector is its first lane; or REGISTER_UNKNOWN. */
uint16_t x86_register(unsigned name);
bool x86_is_vector(const cs_x86_op *operand);
/* Makes a register unknown, with all that shares its bits. */
void x86_forget(struct x86_translation *at, unsigned name);

/* Computes a memory operand's address. May use REGISTER_ADDRESS. */
struct x86_sum x86_address(struct x86_translation *at, const cs_x86_op *operand);
/* A scalar operand's value. Memory is loaded into `scratch`. */
struct x86_sum x86_read(struct x86_translation *at, const cs_x86_op *operand, uint16_t scratch);
/* As x86_read(), but puts a constant into `scratch` too. */
uint16_t x86_read_register(struct x86_translation *at, const cs_x86_op *operand, uint16_t scratch);
void x86_write(struct x86_translation *at, const cs_x86_op *operand, uint16_t from);

/* Copies an operand's first 64-bit lanes into the registers from `to` on. */
void x86_read_lanes(struct x86_translation *at, const cs_x86_op *operand, uint16_t to,
		    unsigned count);
void x86_write_lanes(struct x86_translation *at, const cs_x86_op *operand, uint16_t from,
		     unsigned count);
