/* Which raw version and mode a module was built for, with or without its symbols. */
#pragma once

#include "toolchain/elf_file.h"
#include "toolchain/llvm/records.h"

struct llvm_version {
	uint64_t word; /* 0 when the file does not say where it is */
	/* The word that moves the counters in continuous mode; 0 when unused, or stripped. */
	uint64_t bias_address;
};

/* The compilers that a file's .comment names. */
struct llvm_compilers {
	uint64_t clang_majors; /* a bit for each */
	unsigned rustc_minor;  /* 0 for none */
};

int llvm_version_compilers(const struct elf_file *file, struct llvm_compilers *out,
			   struct error *error);

/* Reads the word that the stock runtime would read. */
int llvm_version_read(const struct elf_file *file, struct llvm_version *out, struct error *error);
/* Works the word out from the records and the file's other sections. -ENOTSUP when ambiguous. */
int llvm_version_infer(const struct elf_file *file, const struct llvm_records *records,
		       struct llvm_span counters, uint64_t *word, struct error *error);
/* -ENOTSUP, with the cause, for a version or a mode whose counters cannot be collected. */
int llvm_version_check(const struct elf_file *file, uint64_t word, struct error *error);
