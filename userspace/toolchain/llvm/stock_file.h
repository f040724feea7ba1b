/* The .profraw files that unlinked programs write themselves, in a run without BPF. */
#pragma once

#include "toolchain/toolchain.h"

/*
 * See tally_add_stock_file in struct toolchain_reporting. Adds the counters and the bitmaps. The
 * value profiles are of use only to PGO, for which llvm-profdata reads the file itself.
 */
int llvm_stock_file_add(struct tally *base, int fd, const char *path, struct error *error);
