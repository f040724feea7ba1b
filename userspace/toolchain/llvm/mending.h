/* Applies the mender (mender.h) to each function of a tally that has adjustments. */
#pragma once

#include "toolchain/llvm/tally.h"

/*
 * Raises `counters`, a copy of the tally's, and appends the raises to destination->mending. Sets
 * mended[i] for each function i that it changes. 0 or -ENOMEM.
 */
int llvm_mending_run(const struct llvm_tally *tally, uint64_t *counters, bool *mended,
		     const struct destination *destination);
