/* Reading the counters and stacks of processes that are still running, without stopping them. */
#pragma once

#include "source/kernel/kernel.h"
#include "source/region/regions.h"

extern const struct cause cause_unreadable_process;

/*
 * Adds every live address space to the collection's view, with those of its regions that need
 * stacks. Calls `between` now and then, which must drain the kernel and receive new regions, but
 * must not commit any.
 */
void live_view(struct kernel *kernel, struct regions *regions, void (*between)(void *context),
	       void *context);
