/*
 * A function's flow graph, with a count on every arc.
 *
 * A block is a straight run of code, and an arc is a way from one block to another. To save
 * counters, GCC picks a spanning tree of the graph and counts only the arcs outside it. gcov
 * derives the counts of the tree's arcs by one rule: what enters a block also leaves it. Each call
 * has a "fake" arc to the exit, which takes up the difference when the call never returns, or
 * returns twice. clang has no fake arcs.
 *
 * A process that dies anywhere else breaks the rule, and so do threads that race. Derived counts
 * then go negative, or a loop seems to run in a function that was never entered. Setting a negative
 * count to 0 would not help, since gcov derives it again from the counters. So the repair, called
 * mending, adds the same amount to each arc of a cycle, which keeps the rule. An extra arc from the
 * exit to the entry makes a whole call of the function a cycle too.
 */
#pragma once

#include "toolchain/gcov/notes.h"

#define GCOV_ENTRY_BLOCK 0
#define GCOV_EXIT_BLOCK 1

struct gcov_arc {
	uint32_t from, to;
	bool counted, fake; /* `counted`: the arc has a counter, so its count is not derived */
	int64_t count;
};

/* Start with a zeroed struct, which can then be reused for one function after another. */
struct gcov_flow {
	struct gcov_arc *arcs; /* the counted arcs are in the order of their counters */
	size_t arc_count, arc_capacity;
	struct gcov_block *blocks;
	size_t block_count, block_capacity;
	uint32_t *links; /* indexes of `arcs`: for each block in turn, its arcs in and out */
	size_t link_capacity;
	/*
	 * clang has no spanning tree in an object that calls fork() or exec, and leaves some arcs
	 * out of the notes there. The rule then does not hold, so nothing is mended. As llvm-cov
	 * does, the few counts that are derived are taken without their sign.
	 */
	bool is_in_pieces;
	uint64_t work_left; /* the steps of searching that gcov_flow_mend() may still take */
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
