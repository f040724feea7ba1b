/*
 * Calls that the optimiser has merged. When two branches end in the same call, they share its code,
 * and the debug information gives that code no line.
 */
#pragma once

#include "toolchain/llvm/calls/frame.h"

struct llvm_merging {
	bool is_behind; /* such a call is open, or is the last thing that has finished */
	bool is_ahead;	/* one can run before any code of a later line */
	/* The first position that the code ahead has, after the frame's own; or UINT64_MAX. */
	uint64_t next_position;
};

/* The frame must have positions. 0 or -ENOMEM. */
int llvm_merging_find(const struct llvm_frame *frame, struct llvm_merging *out);
