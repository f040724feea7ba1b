/*
 * How often a line ran, from the counts on a function's flow graph.
 *
 * Adding up the counts of a line's blocks would be wrong: `if (a && b) c();` has three blocks, and
 * would count three times for one pass. So gcov counts how often control entered the line's blocks
 * from elsewhere, and adds the turns of the loops that lie wholly on the line.
 *
 * To count the turns, gcov takes a cycle among the line's blocks, adds its lowest count, subtracts
 * that from each of its arcs, and repeats. Where cycles share arcs, the result depends on the order
 * of the cycles. This file keeps gcov's order: by the cycle's lowest block, and then by the blocks
 * that follow. Each cycle uses up an arc, so there are no more rounds than arcs, however many
 * cycles the graph has.
 */
#pragma once

#include "toolchain/gcov/flow.h"
#include "toolchain/gcov/mentions.h"

/* An arc, as seen from the block that it leaves. */
struct gcov_exit {
	uint32_t to;
	uint32_t arc; /* its index in the flow */
	bool fake;
	bool throws; /* an exception takes it */
	int64_t count;
	int64_t unused; /* the part of `count` that no cycle on the line at hand has taken */
};

struct gcov_line_block {
	int64_t count;		 /* how often it was entered */
	struct gcov_exit *exits; /* by rising `to`; for clang, in the order of the notes */
	uint32_t exit_count;
	bool has_branches; /* more than one exit is not fake */
	bool has_choice;   /* more than one is neither fake nor taken by an exception */
	/* For the line at hand. */
	uint32_t attachments; /* see struct gcov_mention; 0 when the block is not on the line */
	uint32_t
		back_arcs; /* arcs with an unused count that come from this block or a higher one */
	/* For the search at hand. */
	uint64_t last_search; /* the latest search that has visited the block */
	uint32_t next_exit;
	uint32_t parent;
};

/* Start with a zeroed struct, which can then be reused for one function after another. */
struct gcov_line_graph {
	struct gcov_line_block *blocks;
	size_t block_count, block_capacity;
	struct gcov_exit *exits;
	size_t exit_capacity;
	uint64_t search_count;
	int64_t steps_left; /* the work still allowed; in proportion to the function's size */
};

void gcov_line_graph_deinit(struct gcov_line_graph *graph);

/* Takes the counts of a solved flow, whose blocks have `mention_count` mentions. 0 or -ENOMEM. */
int gcov_line_graph_set(struct gcov_line_graph *graph, const struct gcov_flow *flow,
			const struct gcov_format *format, size_t mention_count);
/*
 * Counts one line, given its mentions by rising block. Only attached blocks take part. Returns 0,
 * or -EFBIG when the function has used up its steps.
 */
int gcov_line_graph_count(struct gcov_line_graph *graph, const struct gcov_mention *mentions,
			  size_t mention_count, int64_t *count);
