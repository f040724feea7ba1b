/* The ways on from an open call to a return, and what they add to a term. */
#pragma once

#include "toolchain/llvm/calls/frame.h"

struct llvm_onward {
	const struct llvm_frame *frame;
	uint64_t work; /* steps taken so far */
	/* The results of llvm_onward_find(). */
	int64_t added;
	bool *is_passed; /* for each instruction */

	/* The remaining fields are scratch space. */
	uint64_t *weights;
	struct llvm_onward_block *blocks;
	uint32_t *queue;
};

/* 0 or -ENOMEM. */
int llvm_onward_init(struct llvm_onward *onward, const struct llvm_frame *frame);
void llvm_onward_deinit(struct llvm_onward *onward);

/*
 * Finds the way that adds least to `term`. False when the function cannot return, when the
 * increments contradict the mapping, or past a limit on the work.
 */
bool llvm_onward_find(struct llvm_onward *onward, uint32_t term);
