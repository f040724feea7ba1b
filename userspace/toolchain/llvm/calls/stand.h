/*
 * Where an open call stands in the text of a function from clang.
 *
 * Debug information names a line and a column. But it gives all of a macro the position of its use,
 * and it may be missing. The counters then set bounds: the call lies before the next counter that
 * its code can reach, and inside what depends on the last counter that it needs. Within those
 * bounds the latest point is taken, so that no line is lost.
 */
#pragma once

#include "toolchain/llvm/calls/frame.h"
#include "toolchain/llvm/calls/text_order.h"

struct llvm_stand {
	const struct llvm_frame *frame;
	struct llvm_text_order order;
	/* The call stands just before this spot. */
	struct llvm_spot call;
	/*
	 * The text before this spot has been reached. It can lie beyond the call, since arguments
	 * run before their function, and a loop's body before its increment.
	 */
	struct llvm_spot frontier;
	bool is_in_macro;
	uint64_t macro_name_end;  /* 0 unless that macro has an expansion */
	bool is_near_merged_call; /* see merged.h */
	struct llvm_spot
		statement_end; /* the frontier, as far as the call's own statement sets it */
	/* Between these positions lie further regions of the call's own statement; see reach.h. */
	uint64_t arguments_start, last_argument_end;
	/* The regions of code around the call, outermost first. */
	const struct llvm_region **open;
	size_t open_count;
	struct llvm_counter_facts {
		/* The region at whose start it is raised; NULL when it counts none. */
		const struct llvm_region *home;
		size_t home_place;
		bool is_next;	/* the code can raise it before any other */
		bool is_recent; /* the path raised it after its last step before the call's text */
	} * counters;
};

/* 0 or -ENOMEM. */
int llvm_stand_init(struct llvm_stand *stand, const struct llvm_frame *frame);
void llvm_stand_deinit(struct llvm_stand *stand);

/* The facts of a term that is one counter; NULL for any other term. */
struct llvm_counter_facts *llvm_stand_counter(const struct llvm_stand *stand, uint32_t term);
/* Whether the region lies in the function's text, and has a count. */
bool llvm_stand_knows(const struct llvm_stand *stand, const struct llvm_region *region);
bool llvm_stand_is_inside(const struct llvm_stand *stand, const struct llvm_region *region);

/* These take the place of a branch's true outcome. */

/* Which outcome has a counter of its own: 0 for true, and 1 for false. */
size_t llvm_stand_counted_outcome(const struct llvm_stand *stand, const struct llvm_place *branch);
/* Whether the branch is a label of a switch, and not a condition. */
bool llvm_stand_is_case(const struct llvm_stand *stand, const struct llvm_place *branch);
