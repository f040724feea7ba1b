/*
 * A function's flow graph, with a count on every arc.
 *
 * GCC counts only the arcs off a spanning tree, and gcov derives the rest from what enters a block
 * also leaving it. Each call has a "fake" arc to the exit, which takes up the difference when the
 * call never returns, or returns twice. A process that dies anywhere else, or threads that race,
 * break the rule: derived counts go negative, or a loop seems to run in a function never entered.
 */
#pragma once

#include "toolchain/gcov/notes.h"

#define GCOV_ENTRY_BLOCK 0
#define GCOV_EXIT_BLOCK 1

struct gcov_arc {
	uint32_t from, to;
	bool counted, fake;
	int64_t count;
};

/* Zero it once; it can then be solved for one function after another. */
struct gcov_flow {
	struct gcov_arc *arcs; /* the counted ones are in the order of their counters */
	size_t arc_count, arc_capacity;
	struct gcov_block *blocks;
	size_t block_count, block_capacity;
	uint32_t *links; /* each block's arcs, in and out */
	size_t link_capacity;
	uint64_t work_left;
};

void gcov_flow_deinit(struct gcov_flow *flow);

/*
 * Derives every count as gcov does. `counters` is NULL for a function that has none in the module.
 * -EBADMSG when the graph does not fit the counters, and -ERANGE when a count is too high to be
 * real.
 */
int gcov_flow_solve(struct gcov_flow *flow, const struct gcov_notes *notes,
		    const struct gcov_notes_function *function, const struct gcda_array *counters);
bool gcov_flow_block_ran(const struct gcov_flow *flow, uint32_t block);

/*
 * Adds flow around cycles until no count is negative; with `cut_short`, also until each block that
 * ran was reached. It keeps to arcs that did run where it can. True when anything changed.
 */
bool gcov_flow_mend(struct gcov_flow *flow, bool cut_short);
