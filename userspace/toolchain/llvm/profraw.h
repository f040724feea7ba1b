/* Writes and loads a tally as a .profraw file, in the raw version of its module. */
#pragma once

#include "toolchain/llvm/module.h"

#define LLVM_MAX_LISTED_MENDED 1000 /* names in run.json; "mended_count" has the full number */
#define LLVM_MAX_PROFILE_BYTES (8ULL << 30)
/* In the header from version 11: the uniform counters' number, padding and place. */
#define LLVM_UNIFORM_HEADER_BYTES (3 * sizeof(uint64_t))

/* The first word of a file. */
static inline uint64_t llvm_profraw_magic(const struct llvm_records *records)
{
	return records->pointer_size == 4 ? 0xff6c70726f665281ULL : 0xff6c70726f667281ULL;
}

/* See tally_write and tally_load in struct toolchain. */
int llvm_profraw_write(struct tally *base, const struct destination *destination,
		       struct error *error);
int llvm_profraw_load(struct tally *base, int dir_fd, json_object *entry, struct error *error);

/*
 * Fills the module's build id, records, names and vtables from a file that llvm_profraw_write()
 * wrote. The caller must have set the module's version and spans, and allocated each buffer at its
 * full size. 0 or a negative errno.
 */
int llvm_profraw_read_metadata(struct llvm_module *module, int fd);
