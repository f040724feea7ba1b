/*
 * Which text of a function from clang an open call has reached.
 *
 * That is mostly the text before the call. But text runs out of order: arguments before their
 * function, a loop's body before its increment, and a label before the text above it.
 */
#pragma once

#include "toolchain/llvm/calls/stand.h"

/* Moves stand->frontier past the later text that has run. `derived` has the path's terms. */
void llvm_reach_extend(struct llvm_stand *stand, const uint64_t *derived);

bool llvm_reach_has_entered(const struct llvm_stand *stand, const struct llvm_region *region);
/* The first line of an entered region that has not been reached; 0 or a later line if none. */
uint32_t llvm_reach_cut_line(const struct llvm_stand *stand, const struct llvm_region *region);

/* Whether the call is in a macro whose arguments may span lines. All those have one position. */
bool llvm_reach_is_in_long_macro(const struct llvm_stand *stand);
