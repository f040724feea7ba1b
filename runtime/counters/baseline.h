/*
 * A region's baseline: the values that its named counters have at a fork.
 *
 * A program reads its named counters, so in a child they go on from the baseline, and the agent
 * subtracts it again. A compiler's counters need none: a child's start at zero. A baseline is a
 * list of words, each the offset and the value of a counter that is not zero.
 */
#pragma once

#include "counters/region.h"

/* The most bytes that the baseline's words can take. 0 for a region that has no baseline. */
size_t profkeep_baseline_max_bytes(const struct region *region);

/*
 * Writes the baseline to `words` by rising address, and returns the number of words. `words` must
 * have room for profkeep_baseline_max_bytes(). The caller holds the hub's lock.
 */
size_t profkeep_baseline_take(const struct region *region, struct protocol_word *words);
/* Starts a sequel's counters at the baseline. */
void profkeep_baseline_restore(const struct region *region, const struct protocol_word *words,
			       size_t count);
