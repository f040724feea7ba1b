/*
 * A function's flow graph, with a count on every arc.
 *
 * A block is a straight run of code, and an arc is a way from one block to another. GCC gives no
 * counter to the arcs of a spanning tree. gcov derives their counts by one rule: what enters a
 * block also leaves it. Each call has a "fake" arc to the exit, which takes up the difference when
 * the call never returns, or returns twice.
 *
 * A process that dies anywhere else breaks the rule, and so do threads that race. Derived counts
 * then go negative, or a loop seems to run in a function that was never entered. Setting a negative
 * count to 0 would not help, since gcov derives it again from the counters. So mending adds flow
 * around a whole cycle, which keeps the rule. An extra arc from the exit to the entry makes a whole
 * call of the function a cycle too.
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
	struct gcov_arc *arcs; /* the counted arcs are in the order of their counters */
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
 * ran is reached from the entry. It prefers arcs that did run. True when anything changed.
 */
bool gcov_flow_mend(struct gcov_flow *flow, bool cut_short);
