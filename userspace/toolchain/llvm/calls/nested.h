/*
 * Open calls in functions from clang, whose regions nest as the statements do.
 *
 * clang derives its counts as if an open call had returned, and the function had then taken each
 * turn that has no counter: every `else`, the way back to a loop's condition, and the way out of
 * the loop. So, given where the call stands (stand.h):
 *
 * - a region further on has not been entered;
 * - a region further back has its derived count, less the turn that an open loop has yet to make;
 * - a region around the call has been entered, but its later lines have not been reached;
 * - a branch that is not decided yet has neither outcome.
 */
#pragma once

#include "toolchain/llvm/calls/frame.h"

/* Appends the frame's adjustments. Returns an `enum call_verdict`, or -ENOMEM. */
int llvm_nested_explain(const struct llvm_frame *frame);
