/* Where an indirect jump can lead within its function. */
#pragma once

#include "toolchain/code/graph/flow.h"

enum jump_kind {
	JUMP_UNKNOWN, /* it may have more targets than were found */
	JUMP_INSIDE,
	JUMP_OUTSIDE, /* it can be a tail call, besides any targets that were found */
};

/* Appends to `flow->targets` the instructions that a jump to `value` can lead to, once each. */
enum jump_kind jump_tables_follow(struct flow *flow, struct value value);
