/*
 * A region's baseline: what this process and its ancestors have counted in the region so far.
 *
 * A child's named counters go on from the baseline. For source-based coverage it serves only agents
 * that take no stacks, which mend by it the functions that the child starts in. A baseline is a
 * list of words, each the address and the value of a 64-bit counter that is not zero.
 */
#pragma once

#include "counters/region.h"

/* The most bytes that the baseline's words can take. 0 for a region that has no baseline. */
size_t profkeep_baseline_max_bytes(const struct region *region);

/*
 * Writes the baseline to `words` by rising address, and returns the number of words. `words` must
 * be profkeep_baseline_max_bytes() of fresh anonymous memory, aligned to the size of a
 * protocol_word. The caller holds the hub's lock.
 */
size_t profkeep_baseline_take(const struct region *region, struct protocol_word *words);
