/*
 * The toolchain for the instrumentation of clang and rustc: source-based coverage, and both kinds
 * of profile-guided optimisation (PGO), which instrument in the front end or in LLVM's IR.
 *
 * The compiler leaves these sections in an instrumented file:
 * - __llvm_prf_cnts: the counters.
 * - __llvm_prf_data: a record for each function, which says where its counters are (records.h).
 * - __llvm_prf_names: the functions' names (names.h).
 * - __llvm_prf_bits: bitmaps for MC/DC coverage (mcdc.h).
 * - __llvm_prf_vals and __llvm_prf_vnds: value profiles for PGO (values.h).
 * - __llvm_covfun: for each function, a coverage mapping from counters to source text (mapping.h).
 * - __llvm_covmap: for each translation unit, a list of source files (sources.h).
 *
 * For a run, read module.h, tally.h, mender.h and profraw.h. For a report, start at evaluation.h.
 */
#pragma once

#include "toolchain/toolchain.h"

extern const struct toolchain toolchain_llvm;

/* Adds counts that tally_add() gave, in any order. */
int llvm_tally_add_counts(struct tally *base, const struct counts *counts, struct error *error);
