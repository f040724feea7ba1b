/*
 * Open calls in functions from rustc, whose regions are short pieces of text that do not nest.
 *
 * rustc puts its counters wherever the fewest will do, so a region's count may follow from counters
 * that come long after it. But once a path is continued to a return, every count is right. The
 * lowest count that any such continuation gives (onward.h) is how often the path has entered the
 * region, plus the entries that cannot be avoided on the way out. Debug information tells those two
 * apart: it shows which regions the path has passed, and which the continuation passes.
 */
#pragma once

#include "toolchain/llvm/calls/frame.h"

/* Appends the frame's adjustments. Returns an `enum call_verdict`, or -ENOMEM. */
int llvm_flat_explain(const struct llvm_frame *frame);
