/*
 * Whether a fork came through a stock runtime's wrapper, and which modules the wrapper then resets.
 *
 * GCC turns fork() in instrumented code into a wrapper that zeroes the child's counters. A raw
 * clone, or a fork in other code, zeroes nothing. And the wrapper reaches only the modules that
 * have registered on the same list as its own module. The counters cannot tell these cases apart,
 * since a child can repeat all that its parent did. The stack can, because it holds a return
 * address inside the wrapper.
 *
 * A stack also keeps such addresses from calls that have returned. But there is no such leftover at
 * the wrapper's first fork. So that fork shows at what depth the true return address lies, and only
 * that depth is looked at from then on, in the process and its children.
 */
#pragma once

#include "source/kernel/capture.h"

/* What an address space has learnt of the frames of libc's fork(). All zeros at first. */
struct fork_frames {
	uint64_t code;	/* where the system call is made */
	uint32_t depth; /* from the stack pointer to the wrapper's return address */
};

/* How a child came about. */
struct fork_origin {
	struct capture wrapper; /* the wrapper's module, without words; `tracked` is NULL if none */
	uint32_t depth;
	bool may_be_hidden; /* some module may have a wrapper, and its file does not say where */
};

/* What a fork does to a module's counters in the child. */
enum fork_effect {
	FORK_KEEPS,
	FORK_RESETS,
	FORK_MAY_RESET,
};

enum fork_progress {
	FORK_FINISHED, /* or there was no wrapper */
	FORK_UNFINISHED,
	FORK_PERHAPS_IN_RESET,
};

/* Finds how a child came about, from the parent's `set` of MOMENT_FORK. May fill in `frames`. */
struct fork_origin fork_origin_find(const struct capture_set *set, struct fork_frames *frames);
/* What the fork does to one of the modules in the child's first snapshot. */
enum fork_effect fork_effect_on(const struct fork_origin *origin, const struct capture_set *birth,
				const struct capture *capture);
/* How far the wrapper had got when a child had this stack, which may be NULL. */
enum fork_progress fork_progress_at(const struct fork_origin *origin, const struct stack *stack);
