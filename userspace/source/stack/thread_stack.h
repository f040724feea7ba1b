/* What a source takes from a thread so that its stack can be unwound: registers, and memory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define REGISTER_COUNT 32
#define STACK_MAX_PIECES 4
/* arm64 may sign a return address in its upper bits. */
#define CODE_ADDRESS_MASK ((1ULL << 48) - 1)

struct registers {
	uint16_t machine; /* EM_X86_64, EM_386 or EM_AARCH64 */
	uint64_t pc;
	uint64_t values[REGISTER_COUNT]; /* by their numbers in DWARF */
	uint32_t known;			 /* a bit for each value */
};

struct stack_piece {
	uint64_t address;
	const void *bytes;
	size_t size;
};

/* Start it zeroed. */
struct thread_stack {
	struct registers registers;
	/* `pc` is a return address. Otherwise the instruction at `pc` has yet to run. */
	bool is_in_call;
	/* Frames that end here or below are known to raise no counter. May be 0. */
	uint64_t uncounted_end;
	/* Copies of its memory, in any order. They may end anywhere. */
	struct stack_piece pieces[STACK_MAX_PIECES];
	size_t piece_count;
	/* May be NULL. Reads what no piece has, and returns whether it could. */
	bool (*read)(void *context, uint64_t address, void *out, size_t size);
	void *context;
};

/*
 * Takes the registers from the kernel's `struct pt_regs` of this machine, of which it reads 21
 * words on x86-64 and 33 on arm64. A 32-bit program is told by its code segment.
 */
void registers_from_kernel(struct registers *registers, const uint64_t *pt_regs);

/* The stack pointer's number in DWARF. */
unsigned registers_sp_number(uint16_t machine);

/* Reads a word of the program's pointer size. False when the stack does not have it. */
bool thread_stack_read(const struct thread_stack *stack, uint64_t address, uint64_t *word);
