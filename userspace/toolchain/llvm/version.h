/* Which raw version and mode a module was built for, with or without its symbols. */
#pragma once

#include "toolchain/elf_file.h"
#include "toolchain/llvm/records.h"

struct llvm_version {
	uint64_t word; /* the version word (see records.h); 0 when the file does not locate it */
	/*
	 * The address of the counter bias, an offset by which LLVM's continuous mode redirects the
	 * counters into a mapped file. 0 when the module does not use it, or is stripped.
	 */
	uint64_t bias_address;
};

/* The compilers that a file's .comment names. */
struct llvm_compilers {
	uint64_t clang_majors; /* bit N is set for clang N */
	unsigned rustc_minor;  /* N for rustc 1.N; 0 for no rustc */
};

int llvm_version_compilers(const struct elf_file *file, struct llvm_compilers *out,
			   struct error *error);

/* Reads the version word, found by its symbol or through the stock runtime's code. */
int llvm_version_read(const struct elf_file *file, struct llvm_version *out, struct error *error);
/*
 * For when llvm_version_read() finds no word: infers the word from the records and the file's other
 * sections. -ENOTSUP when they leave a doubt.
 */
int llvm_version_infer(const struct elf_file *file, const struct llvm_records *records,
		       struct llvm_span counters, uint64_t *word, struct error *error);
/* -ENOTSUP, with the cause, for a version or a mode whose counters cannot be collected. */
int llvm_version_check(const struct elf_file *file, uint64_t word, struct error *error);
