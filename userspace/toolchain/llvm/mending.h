/*
 * Applies the mender on three occasions: to a forked child's counts as they arrive, to a module's
 * total when it is written, and to a label's counts in a report. mender.h says why counts need
 * mending, and how it works. Each function returns 0 or -ENOMEM.
 */
#pragma once

#include "toolchain/llvm/tally.h"

/*
 * Raises `added`, a forked child's own counts, until no region is negative. A negative count would
 * cancel what other processes counted in that region. Also updates tally->surplus with what the
 * child inherited and what was raised.
 */
int llvm_mending_child(struct llvm_tally *tally, const struct sample *sample, struct counts *added);

/*
 * Raises `counters`, a copy of the tally's counters, until every region that ran is positive and
 * none is negative. Sets mended[i] for each function i that it changes.
 */
int llvm_mending_total(const struct llvm_tally *tally, uint64_t *counters, bool *mended,
		       struct findings *findings);

/* Raises a label's counts, which must be sorted by index, until no region is negative. */
int llvm_mending_label(struct llvm_module *module, struct counts *counts);
