/* The instrumentation of clang and rustc: source-based coverage, front-end PGO and IR PGO. */
#pragma once

#include "toolchain/toolchain.h"

extern const struct toolchain toolchain_llvm;

/* Adds counts that tally_add() gave, in any order. */
int llvm_tally_add_counts(struct tally *base, const struct counts *counts, struct error *error);
