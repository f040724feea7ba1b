/*
 * Giving a forked child regions of its own.
 *
 * The parent only copies the baselines into private memory, since by the time the child runs it has
 * counted on. The child then makes and sends its memfds one at a time. So across the fork itself
 * the runtime holds no descriptor, lock or signal mask, and nothing depends on how many modules
 * there are but time and the memory of the baselines.
 *
 * Any copy's handlers serve the regions of all modules.
 */
#pragma once

#include "counters/gate.h"

extern const struct fork_handlers profkeep_fork_handlers;

/* The same, for a fork that does not run handlers by itself. With no hub they do nothing. */
void profkeep_fork_before(void);
void profkeep_fork_in_parent(void);
void profkeep_fork_in_child(void);
