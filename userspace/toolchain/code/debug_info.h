/* Where an instruction stands in the source, by the DWARF in an ELF file. */
#pragma once

#include "toolchain/elf_file.h"

#define DEBUG_MAX_POSITIONS 64
#define DEBUG_MAX_BYTES (1ULL << 30) /* of all debug sections, inflated; more is not read */

/* The texts live as long as the `struct debug_info`. */
struct source_position {
	const char *directory; /* where the compiler ran; or NULL */
	const char *file;      /* absolute, or from `directory`; NULL when unknown */
	const char *function;  /* the linker's name, or else the plain one; NULL when unknown */
	uint32_t line;	       /* 0 for code that belongs to no one line */
	uint32_t column;       /* 0 when unknown */
	uint64_t copy;	       /* tells one inlined copy of a function from another */
};

struct debug_info;

/* Sets *out to NULL when the file has no usable debug information. 0 or -ENOMEM. */
int debug_info_create(const struct elf_file *file, struct debug_info **out);
void debug_info_destroy(struct debug_info *info);

/*
 * Gives the position of the instruction that holds `address`, and then that of each inlined call
 * which led there, innermost first. Returns how many; 0 when nothing is known or `info` is NULL.
 */
size_t debug_info_find(struct debug_info *info, uint64_t address,
		       struct source_position out[DEBUG_MAX_POSITIONS]);
