/* Value profiling into a region. */
#pragma once

#include "counters/region.h"

/*
 * Sends profiled values, from now on, to the shadows of two spans: `heads` has the head of each
 * site's list, and `nodes` has the nodes. The function is weak, so that values.c and its wrappers
 * stay out of a program that is not instrumented.
 */
__attribute__((weak, visibility("hidden"))) void
profkeep_values_start(const struct region *region, const struct region_span *heads,
		      const struct region_span *nodes, unsigned raw_version);
