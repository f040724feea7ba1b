/* A quick look at a file of machine code: who compiled it, and whether it has counters. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

enum counter_kinds {
	COUNTERS_GCC = 1,
	COUNTERS_LLVM = 2,	 /* source-based coverage, of clang or rustc */
	COUNTERS_CLANG_GCOV = 4, /* clang's --coverage */
};

/* An ELF file for this machine, or such a member of an archive. */
struct code_part {
	bool is_member;
	bool is_linked; /* a program or a shared library */
	bool has_code;
	unsigned counters;
	/* It was compiled for coverage. It has no counters if the compiler made up all its code. */
	bool is_instrumented;
	bool is_llvm_runtime; /* it has LLVM's profile writer */
	/* The compilers that it names. */
	unsigned gcc_major, clang_major;
	bool is_rust;

	struct Elf *elf;
};

/*
 * Calls `visit` for each part of the file at `path`. A file that has none, or cannot be read, is no
 * error. The members of a thin archive are files of their own, and are visited too.
 */
void code_file_visit(const char *path, void (*visit)(void *context, const struct code_part *part),
		     void *context);

/* Whether the file is one of clang's objects for LTO, and has no counters. It has no parts. */
bool code_file_is_plain_bitcode(const char *path);

/* Appends the last component of each source that the part's symbols name, with its NUL. */
void code_part_list_sources(const struct code_part *part, struct buffer *names);
