/*
 * Applies the mender on three occasions: to a forked child's counts as they arrive, to a module's
 * total when it is written, and to a label's counts in a report. mender.h says why counts need
 * mending, and how it works. Each function returns 0 or -ENOMEM.
 */
#pragma once

#include "toolchain/llvm/tally.h"

/*
 * Raises `counters`, a copy of the tally's counters, until every region that ran is positive and
 * none is negative. Sets mended[i] for each function i that it changes.
 */
int llvm_mending_total(const struct llvm_tally *tally, uint64_t *counters, bool *mended,
		       struct findings *findings);
