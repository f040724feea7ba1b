/*
 * How far the path to an open call can have come in the text of a function from rustc, where no
 * debug information says. The branches around the call set bounds: it lies above what a later
 * branch leads to, and inside what another way through the function leaves out. Within those bounds
 * the latest point is taken, so that no line is lost.
 */
#pragma once

#include "toolchain/llvm/calls/tour.h"

/* Sets *out to the latest position that may have been reached. 0 or -ENOMEM. */
int llvm_bound_find(struct llvm_tour *tour, uint64_t *out);
