/* Applies the mender (mender.h) to each function of a tally that has adjustments. */
#pragma once

#include "toolchain/llvm/tally.h"

/*
 * Raises the tally's own counters, since a copy of them all would be large. Appends the raises to
 * `raises`, and sets the item of `mended` for each function that has any. 0 or -ENOMEM. Either way,
 * call llvm_mending_undo() before the tally is used for anything but writing.
 */
int llvm_mending_run(struct llvm_tally *tally, struct counts *raises, bool *mended,
		     struct findings *findings);
void llvm_mending_undo(struct llvm_tally *tally, const struct counts *raises);
