/*
 * The three occasions on which counts are mended. mender.h says why, and how. Each function gives
 * 0 or -ENOMEM.
 */
#pragma once

#include "toolchain/llvm/tally.h"

/*
 * Raises `added`, a forked child's own counts, until no region is negative, so that the child takes
 * nothing away from other processes. Notes what it inherited in the tally's surplus.
 */
int llvm_mending_child(struct llvm_tally *tally, const struct sample *sample, struct counts *added);

/*
 * Raises `counters`, a copy of the tally's, until every region that ran is positive and none is
 * negative. Marks the functions that it changes in `mended`.
 */
int llvm_mending_total(const struct llvm_tally *tally, uint64_t *counters, bool *mended,
		       struct findings *findings);

/* Raises a label's counts, which are by rising index, until no region is negative. */
int llvm_mending_label(struct llvm_module *module, struct counts *counts);
