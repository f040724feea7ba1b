/*
 * Increments that the optimiser has moved out of a loop. The counts are then in registers while the
 * loop runs, and are lost if the process ends there. A call that could see the counters prevents
 * it.
 */
#pragma once

#include "toolchain/code/graph.h"

/*
 * Whether an address lies in a loop without calls, which leads to an increment of an unknown amount
 * that lies outside the loop, and for which `is_counter` holds. 1, 0 or -ENOMEM.
 */
int delays_find(const struct graph *graph, uint64_t address,
		bool (*is_counter)(const void *context, uint64_t word), const void *context);
