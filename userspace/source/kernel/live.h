/* Reading the counters of unlinked processes that are still running, without stopping them. */
#pragma once

#include "source/kernel/kernel.h"

extern const struct cause cause_unreadable_process;

/* Adds every live address space to the collection's view. Calls `between` after each space. */
void live_view(struct kernel *kernel, void (*between)(void *context), void *context);
