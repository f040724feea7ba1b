/* A tally as a .profraw file, in the raw version of its module. */
#pragma once

#include "toolchain/toolchain.h"

#define LLVM_MAX_LISTED_MENDED 1000 /* names in run.json; "mended_count" has the full number */

/* See tally_write and tally_load in struct toolchain. */
int llvm_profraw_write(struct tally *base, const struct destination *destination,
		       struct error *error);
int llvm_profraw_load(struct tally *base, int dir_fd, json_object *entry, struct error *error);

/* 1 when the stock runtime wrote the open file for this very build, 0 when not, or a negative
 * errno. */
int llvm_profraw_matches(const struct module *base, int fd);
