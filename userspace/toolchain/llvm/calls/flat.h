/*
 * Open calls in functions from rustc, whose regions are short pieces of text that do not nest.
 *
 * The counters of a path say little until the path is continued to an end of the function. That
 * tour (tour.h) gives each region a true count, and what is left is to tell the entries before the
 * call from those after it. The order of the text does that: the path has entered what the tour
 * enters above the frontier (frontier.h, or bound.h without debug information), but for the exits
 * of open loops (loop_exits.h). A condition that the tour enters twice has one entry on each side.
 * Where the optimiser has copied a loop's body, the calls in it are counted instead.
 */
#pragma once

#include "toolchain/llvm/calls/frame.h"

/* Appends the frame's adjustments. Returns an `enum call_verdict`, or -ENOMEM. */
int llvm_flat_explain(const struct llvm_frame *frame);
