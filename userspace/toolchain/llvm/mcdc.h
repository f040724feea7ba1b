/*
 * MC/DC, or modified condition/decision coverage: whether each condition in a decision such as
 * `a && (b || c)` was shown to decide the result by itself.
 *
 * A decision is a graph, in which each outcome of a condition leads to another condition or to the
 * result. Each path through it has a bit in the function's bitmap, which the program sets when it
 * takes the path. A condition is covered if two paths were taken that give different results, and
 * disagree on no other condition that both evaluate.
 */
#pragma once

#include "base/buffer.h"
#include "toolchain/llvm/places.h"

struct llvm_condition {
	const struct llvm_place *place; /* of its true outcome */
	bool is_covered;
};

/* The state of evaluation. It can be reused for the next function, to save allocations. */
struct llvm_mcdc {
	/* Set by the caller. */
	bool numbers_paths_by_mask; /* as LLVM 18 does; see add_masked_path() */
	/* A budget of steps for all calls together, so that no file can take forever. */
	uint64_t work_left;

	struct llvm_condition *conditions; /* the result, without conditions that are constant */
	size_t count;
	size_t capacity;
};

void llvm_mcdc_deinit(struct llvm_mcdc *mcdc);

/*
 * Evaluates all the decisions of one function. Bits past the end of `bitmap` are taken as 0.
 * 0, -EBADMSG, -ENOMEM, or -E2BIG when `work_left` runs out.
 */
int llvm_mcdc_evaluate(struct llvm_mcdc *mcdc, const struct llvm_places *places,
		       const struct buffer *bitmap);
