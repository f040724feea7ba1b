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
 * then go negative, code that never ran seems to have run, or a loop seems to run in a function
 * that was never entered. The rule holds again once each block is told how many flows stopped in
 * it; see stops.h.
 */
#pragma once

#include "toolchain/gcov/notes.h"

#define GCOV_ENTRY_BLOCK 0
#define GCOV_EXIT_BLOCK 1
/* No real count comes near this. */
#define GCOV_MAX_COUNT (1LL << 52)
#define GCOV_MAX_SPREAD 64

struct gcov_arc {
	uint32_t from, to;
	bool counted, fake; /* `counted`: the arc has a counter, so its count is not derived */
	bool falls_through;
	uint32_t counter; /* its index among the function's counters, if it is counted */
	int64_t count;
};

struct gcov_block {
	int64_t stopped; /* the flows that ended here, less those that began here */
	bool is_cut_off; /* see gcov_flow_restore_arcs() */

	/* The remaining fields are private to flow.c. */
	uint32_t cut_off_count; /* of the arcs into it from blocks that are cut off */
	uint32_t first_link, link_count;
	uint32_t next; /* in a list of blocks to visit */
	bool listed, reached, is_root;
	uint32_t unknown_count; /* of the block's arcs whose counts are not known yet */
	uint32_t unknown; /* the XOR of their indexes, which is the index when one arc is left */
	uint64_t surplus; /* what is known to enter, less what is known to leave */
};

/* Start with a zeroed struct, which can then be reused for one function after another. */
struct gcov_flow {
	/* In the order of the notes, and then a fake arc from the exit back to the entry. */
	struct gcov_arc *arcs;
	size_t arc_count, arc_capacity;
	struct gcov_block *blocks;
	size_t block_count, block_capacity;
	uint32_t *links; /* indexes of `arcs`: for each block in turn, its arcs in and out */
	size_t link_capacity;
	uint32_t *counted_arcs; /* indexes of `arcs`, by counter */
	size_t counter_count, counter_capacity;
	bool is_clangs;
	/*
	 * clang has no spanning tree in an object that calls fork() or exec, and leaves some arcs
	 * out of the notes there. The rule then does not hold, so nothing is mended. As llvm-cov
	 * does, the few counts that are derived are taken without their sign. Unlike llvm-cov, a
	 * block that is entered by such an arc gets at least the count of what leaves it.
	 */
	bool is_in_pieces;
};

void gcov_flow_deinit(struct gcov_flow *flow);

/*
 * Reads a function's graph, and gives the counted arcs their counts, or 0 if `counters` is NULL.
 * -EBADMSG when the graph does not fit the counters.
 */
int gcov_flow_read(struct gcov_flow *flow, const struct gcov_notes *notes,
		   const struct gcov_notes_function *function, const struct gcda_array *counters);
/*
 * Gives a flow that has just been read the arcs that clang leaves out of its notes. The flow then
 * has the shape of the machine code, and can no longer be solved. 0 or -ENOMEM.
 *
 * To count an arc from a branch to a block with several ways in, clang puts a new block on that
 * arc, right after the branch's block. It then forgets both the counter and the arc into the new
 * block, which is thus cut off.
 */
int gcov_flow_restore_arcs(struct gcov_flow *flow);
/*
 * Derives the other counts from those and from each block's `stopped`; as gcov does, if nothing
 * stopped. It can be called again. -EBADMSG, or -ERANGE when a count is too high to be real.
 */
int gcov_flow_solve(struct gcov_flow *flow);

/* The sum of the arcs into a block. */
int64_t gcov_flow_entries(const struct gcov_flow *flow, uint32_t block);
/* How many arcs lead into a block. */
size_t gcov_flow_count_ways_in(const struct gcov_flow *flow, uint32_t block);
/* Whether the block has a fake arc to the exit. */
bool gcov_flow_ends_in_call(const struct gcov_flow *flow, uint32_t block);
/* The block's one real exit; NULL if it has none or several. */
const struct gcov_arc *gcov_flow_only_exit(const struct gcov_flow *flow, uint32_t block);
/*
 * Lists `start` and then the blocks to which control can go from there without passing a counter,
 * nearest first. Returns how many.
 */
size_t gcov_flow_spread(const struct gcov_flow *flow, uint32_t start,
			uint32_t blocks[GCOV_MAX_SPREAD]);

static inline struct gcov_arc *gcov_flow_counter(const struct gcov_flow *flow, size_t counter)
{
	return &flow->arcs[flow->counted_arcs[counter]];
}

/* The `index`th of the arcs into and out of a block, or NULL after the last. */
static inline struct gcov_arc *gcov_flow_link(const struct gcov_flow *flow, uint32_t block,
					      size_t index)
{
	if (index >= flow->blocks[block].link_count)
		return NULL;
	return &flow->arcs[flow->links[flow->blocks[block].first_link + index]];
}

#define GCOV_FOR_EACH_ARC(arc, flow, block)                                                        \
	for (struct gcov_arc * (arc) = gcov_flow_link(flow, block, 0); (arc); (arc) = NULL)        \
		for (size_t link_ = 1; (arc); (arc) = gcov_flow_link(flow, block, link_++))

/* Whether this is the fake arc of a call. */
static inline bool gcov_arc_is_call(const struct gcov_arc *arc)
{
	return arc->fake && arc->to == GCOV_EXIT_BLOCK;
}

static inline bool gcov_is_real_count(int64_t count)
{
	return count > -GCOV_MAX_COUNT && count < GCOV_MAX_COUNT;
}

/* Adds two counts, and stops at the limits of int64_t. No real count reaches those limits. */
static inline int64_t gcov_add_counts(int64_t a, int64_t b)
{
	int64_t sum;

	if (__builtin_add_overflow(a, b, &sum))
		return a < 0 ? INT64_MIN : INT64_MAX;
	return sum;
}
