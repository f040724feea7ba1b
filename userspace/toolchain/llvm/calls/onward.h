/*
 * Searches for ways through a function's machine code, from an instruction on. No way follows an
 * exception.
 */
#pragma once

#include "toolchain/llvm/calls/frame.h"

/* An instruction that has yet to run, and its block. */
struct llvm_code_point {
	uint32_t block;
	uint32_t instruction;
};

/* Blocks in the order in which they run. The first is entered at `start`. */
struct llvm_stretch {
	struct llvm_code_point start;
	uint32_t *blocks;
	size_t count;
};

struct llvm_onward {
	const struct llvm_frame *frame;
	/* For each block, its number from 1 on the path from the entry to the call; or 0. */
	uint32_t *steps;
	uint64_t work; /* done so far */

	/* The remaining fields describe the latest search. */
	struct llvm_code_point start;
	uint32_t avoided;
	bool is_weighed;
	uint64_t *weights;
	struct llvm_onward_node *nodes;
	uint32_t *queue;
};

/* Both return 0 or -ENOMEM. A stretch gets room for any way through the frame's code. */
int llvm_onward_init(struct llvm_onward *onward, const struct llvm_frame *frame);
void llvm_onward_deinit(struct llvm_onward *onward);
int llvm_stretch_init(struct llvm_stretch *stretch, const struct llvm_frame *frame);
void llvm_stretch_deinit(struct llvm_stretch *stretch);

/* Whether the limit on work has been reached. Every search then fails. */
bool llvm_onward_is_exhausted(const struct llvm_onward *onward);

/*
 * Finds a short way to each block, around the block `avoided` or GRAPH_NONE. A way that meets the
 * path to the call follows it as far as it can. False when the search has failed.
 */
bool llvm_onward_search(struct llvm_onward *onward, struct llvm_code_point start, uint32_t avoided);
/* These three read the result of a search. With a block twice in a way, they mean its second. */
bool llvm_onward_reaches(const struct llvm_onward *onward, uint32_t block);
/* The nearest block that returns, or GRAPH_NONE. */
uint32_t llvm_onward_nearest_return(const struct llvm_onward *onward);
void llvm_onward_trace(const struct llvm_onward *onward, uint32_t block, struct llvm_stretch *out);

/*
 * Sets *added to the least that `term` gains on a way that starts as `way` does, and ends with its
 * last block or, if `may_return`, at any return. False if no way is sure.
 */
bool llvm_onward_find_least(struct llvm_onward *onward, const struct llvm_stretch *way,
			    bool may_return, uint32_t term, int64_t *added);

/*
 * Adds what a stretch raises to the counters among `terms`, without evaluating the other terms.
 * With `is_open`, it ends before its last block. False if an increment depends on data.
 */
bool llvm_stretch_count(const struct llvm_stretch *stretch, const struct llvm_frame *frame,
			bool is_open, uint64_t *terms);
