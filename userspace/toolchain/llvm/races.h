/*
 * Counters that threads have raced on.
 *
 * clang's increments are not atomic by default, so threads overwrite each other's. Every counter
 * then falls short by an amount of its own. An `else` that never ran, which is the entries less the
 * `then`, comes out as millions, or as minus millions.
 *
 * Only a negative count proves anything. A function is taken to have raced when a true count
 * (true_counts.h) is -100 or less, unless that has one of these other explanations:
 *
 * - What is subtracted is at least twice the rest. Counters that stand for the same number lose
 *   about the same share. A call that returns twice, as setjmp() or a fork() whose stack is missing
 *   does, gives that ratio or a higher one.
 * - A counter that adds to the count is 0. clang leaves out the increment after a `try` whose body
 *   cannot throw, and a loop around that has a negative exit.
 * - rustc made the function. Its increments are atomic.
 *
 * The worst such count measures the function's noise. A difference that is small beside both its
 * own counters and that noise proves nothing. But a counter that is not 0 still proves that its
 * code ran, as a race never undoes the first increment. So such a difference is replaced by the
 * highest count inside its region that needs no subtraction, which is 0 if there is none.
 */
#pragma once

#include "toolchain/llvm/places.h"
#include "toolchain/llvm/tally.h"

/*
 * If the function has raced, replaces the items of `counts` that the noise can explain, and returns
 * 1. Otherwise returns 0, or -ENOMEM. `terms` are as llvm_mapping_evaluate() gave them, and
 * `counts` has the true count of each place, which may be negative.
 */
int llvm_races_settle(const struct llvm_module *module, const struct llvm_mapping *mapping,
		      const struct llvm_places *places, const uint64_t *terms, int64_t *counts);

/* Adds a note that names the tally's functions which have raced, if any has. 0 or -ENOMEM. */
int llvm_races_note(const struct llvm_tally *tally, struct findings *findings);
