/*
 * Mending: raises a function's counters so that llvm-cov, which knows nothing of open calls, shows
 * no negative count and loses no line.
 *
 * Most regions' counts are differences of counters: an `else` is the entries to the `if` less the
 * count of the `then`. A function that forks is entered once and left twice, so exact counters can
 * give a region that ran a count of zero or less. The function's adjustments (true_counts.h) say
 * which regions really ran, and the mender takes the smallest raise that meets these rules:
 *
 * 1. No counter is lowered, and none is raised that lies off the path which was taken.
 * 2. A region that never ran does not become positive. One that is positive already, since it lies
 *    behind the point where a process died, may stay so.
 * 3. No region or branch is negative, and each that ran is at least 1.
 *
 * After a kill there may be no such counters. Code before the point of death and code behind it can
 * hang on one counter, as in the first pass of a Rust loop. A branch then keeps its 0. But to save
 * a line, or to be rid of a negative count, the mender breaks rules 1 and 2 as little as it can.
 * The code behind the point of death then shows as run, as it does in most killed functions anyway.
 *
 * A region whose true count is negative has no rule, since no open call explains that; see races.h.
 */
#pragma once

#include "toolchain/llvm/true_counts.h"

/*
 * Mends `counters`, those of the function that has this mapping, these places and these
 * adjustments. Every step is taken from *work_left.
 *
 * Returns 1 when it raised `counters`, and 0 when it did not. Fails with -ENOMEM, or with -E2BIG
 * when the function is too large or too intricate; `counters` is then unchanged.
 */
int llvm_mender_run(const struct llvm_mapping *mapping, const struct llvm_places *places,
		    struct count_range adjustments, uint64_t *counters, uint64_t *work_left);
