/* Value profiling into a region. */
#pragma once

#include "counters/region.h"

/*
 * From now on values go to the shadows of these two spans, of the list heads and of the nodes.
 * Weak, so that values.c and its wrappers stay out of a program that is not instrumented.
 */
__attribute__((weak, visibility("hidden"))) void
profkeep_values_start(const struct region *region, const struct region_span *heads,
		      const struct region_span *nodes, unsigned raw_version);
