/*
 * Raises a function's counters until llvm-cov would give a true report of it.
 *
 * Most regions' counts are differences of counters, which assumes that a function is left as often
 * as it is entered. A function that forks is entered once and left twice, so exact counters can
 * give a region that ran a count of zero or less. The stock runtime hides this by counting the
 * parent's past again in each child, which makes other counts far too high.
 *
 * Each region therefore gets a floor: 1 if it is known to have run, and otherwise 0. While a region
 * is below its floor, a counter that adds to that region is raised. The counter chosen is the one
 * that shows the least unrun code as run. Ties go to the counter that leaves the least to mend, and
 * then to the one that changes the fewest regions.
 */
#pragma once

#include "toolchain/llvm/mapping.h"

/* Can be used for one function after another, and keeps its memory. */
struct llvm_mender {
	struct llvm_mapping mapping; /* the caller decodes into this */
	uint64_t work;		     /* steps taken so far, for the caller to bound */
	uint64_t *terms;
	size_t term_capacity;
	uint8_t *states;
	size_t state_capacity;
};

enum llvm_mend_goal {
	LLVM_MEND_NEGATIVES, /* no region is below 0 */
	LLVM_MEND_ZEROS_TOO, /* and each region that `history` shows as run is at least 1 */
};

void llvm_mender_deinit(struct llvm_mender *mender);

/*
 * `history` is the same counters as the stock runtime would have them, with each child's inherited
 * counts added again; or NULL. Returns 1 when it raised `counters`, 0 when it left them alone,
 * -EBADMSG or -ENOMEM.
 */
int llvm_mender_run(struct llvm_mender *mender, uint64_t *counters, const uint64_t *history,
		    enum llvm_mend_goal goal);
