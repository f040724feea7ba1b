/*
 * Whether a fork came through GCC's wrapper, and which modules the wrapper then resets.
 *
 * GCC turns fork() in instrumented code into a wrapper that zeroes the child's counters. A raw
 * clone, or a fork in other code, zeroes nothing; and the wrapper reaches only the modules on its
 * own list. The counters cannot tell these apart, since a child can repeat all that its parent did.
 * The stack can: the wrapper's return address is on it.
 *
 * A stack also keeps such addresses from calls that have returned. But there is no such leftover at
 * the wrapper's first fork. So that fork shows at what depth the true return address lies, and only
 * that depth is looked at from then on, in the process and its children.
 */
#pragma once

#include "source/kernel/capture.h"

/* What an address space has learnt of the frames of libc's fork(). All zeros until it has. */
struct fork_frames {
	uint64_t code;	/* where the system call is made */
	uint32_t depth; /* from the stack pointer to the wrapper's return address */
};

/* How a child came about. */
struct fork_origin {
	struct capture wrapper; /* the module, without words; `tracked` is NULL for no wrapper */
	uint32_t depth;
	bool may_be_hidden; /* some module may have a wrapper, and its file does not say where */
};

enum fork_effect {
	FORK_KEEPS,
	FORK_RESETS,
	FORK_MAY_RESET,
};

/* `set` is that of MOMENT_FORK. */
struct fork_origin fork_origin_find(const struct capture_set *set, struct fork_frames *frames);
/* What the fork does to one of the modules in the child's first snapshot. */
enum fork_effect fork_effect_on(const struct fork_origin *origin, const struct capture_set *birth,
				const struct capture *capture);
/* Whether the wrapper had yet to return when a child with this stack died. */
bool fork_was_unfinished(const struct fork_origin *origin, const struct stack *stack);
