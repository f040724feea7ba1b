/*
 * Giving a forked child regions of its own.
 *
 * The child makes and sends its memfds one at a time. Across the fork itself the runtime holds no
 * descriptor, lock or signal mask. More modules cost only more time.
 *
 * Named counters need a baseline (baseline.h): their values at the fork. The child cannot read the
 * baseline from the shared counters, because the parent goes on counting. So before the fork the
 * parent copies the baselines into private memory, and does nothing else.
 *
 * Each module has a copy of the runtime, and any copy's handlers serve the regions of all modules.
 */
#pragma once

#include "counters/gate.h"

extern const struct fork_handlers profkeep_fork_handlers;

/*
 * The three fork handlers. Call them directly around a fork that bypasses pthread_atfork(), such as
 * a raw clone. With no hub they do nothing.
 */
void profkeep_fork_before(void);
void profkeep_fork_in_parent(void);
void profkeep_fork_in_child(void);
/* In place of the last, for a child that does not return into its parent's calls. */
void profkeep_fork_in_child_on_new_stack(void);

/* For the parent of a child that has memory of its own, but in which no fork handler can run. */
void profkeep_fork_was_unhandled(void);
