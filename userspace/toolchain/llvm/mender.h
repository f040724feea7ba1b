/*
 * Mending: raises a function's counters until llvm-cov would give a true report of the function.
 *
 * Most regions' counts are differences of counters: an `else` is the entries to the `if` less the
 * count of the `then`. That assumes that a function is left as often as it is entered. A function
 * that forks is entered once and left twice, so exact counters can give a region that ran a count
 * of zero or less. The stock runtime hides this by counting the parent's past again in each child,
 * which makes other counts far too high.
 *
 * Each region therefore gets a floor: 1 if it is known to have run, and otherwise 0. While a region
 * is below its floor, a counter that adds to that region is raised. Where several counters would
 * do, these rules choose, in order:
 *
 * 1. the fewest regions show as run that did not run;
 * 2. the least is left to mend;
 * 3. the fewest regions change their count.
 */
#pragma once

#include "toolchain/llvm/mapping.h"

/* The state of mending. It can be reused for the next function, to save allocations. */
struct llvm_mender {
	struct llvm_mapping mapping; /* the caller fills this with llvm_mapping_decode() */
	bool is_clang;		     /* the caller sets this when clang made the mapping */
	uint64_t work;		     /* steps taken so far, for the caller to bound */
	uint64_t *terms;
	size_t term_capacity;
	/* For each region, the state bits that mender.c defines. */
	uint8_t *states;
	size_t state_capacity;
};

enum llvm_mend_goal {
	LLVM_MEND_NEGATIVES, /* no region is below 0 */
	LLVM_MEND_ZEROS_TOO, /* and each region that `history` shows as run is at least 1 */
};

void llvm_mender_deinit(struct llvm_mender *mender);

/*
 * Mends the counters of the function whose mapping is in mender->mapping. `history` may be NULL.
 * Otherwise it holds the same counters as the stock runtime would have them, with each child's
 * inherited counts added again, and serves as evidence of which regions ran.
 *
 * Returns 1 when it raised `counters`, and 0 when they needed no mending. Fails with -ENOMEM, or
 * with -EBADMSG when the mapping is damaged or no solution was found; `counters` is then unchanged.
 */
int llvm_mender_run(struct llvm_mender *mender, uint64_t *counters, const uint64_t *history,
		    enum llvm_mend_goal goal);
