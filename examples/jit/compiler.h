/*
 * A JIT compiler to x86-64, for a language with one variable and a statement to a line:
 *
 *   def NAME ... end      a function; the last one is the program
 *   repeat N ... end
 *   add N, mul N
 *   call NAME             of an earlier function
 *   count NAME            adds 1 to a profkeep counter
 *   print
 */
#pragma once

#include <profkeep/jit.h>
#include <stdbool.h>
#include <stdio.h>

#define MAX_FUNCTIONS 16
#define MAX_LINES 64
#define MAX_WORD 64
#define EH_FRAME_BYTES 56

struct program {
	/* Set by the caller. The code is written at `code`, to run at `address`. */
	uint8_t *code;
	uint64_t address;
	size_t capacity;
	size_t spacing; /* left free after each function */

	size_t size;
	size_t count;
	struct profkeep_jit_function functions[MAX_FUNCTIONS];
	struct {
		char name[MAX_WORD];
		struct profkeep_jit_line lines[MAX_LINES];
		uint8_t eh_frame[EH_FRAME_BYTES];
	} storage[MAX_FUNCTIONS];
};

/* `path` must outlive the program. On an error, prints it and returns false. */
bool program_compile(struct program *program, FILE *source, const char *path);

static inline uint64_t program_call(uint64_t address, uint64_t value)
{
	return ((uint64_t(*)(uint64_t))address)(value);
}
