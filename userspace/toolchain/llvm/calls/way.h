/*
 * The counters of one way from the entry of a function from clang to an open call, which goes round
 * no loop twice.
 *
 * The path through the machine code gives that way, unless the optimiser has unrolled a loop, or
 * has merged or moved increments. The way is then worked out from the mapping: the counters that
 * enter each region around the call, and leave no region negative.
 */
#pragma once

#include "toolchain/llvm/calls/stand.h"

/* Fills `terms`, which has room for every term. False when no way was found. */
bool llvm_way_find(const struct llvm_stand *stand, uint64_t *terms);
