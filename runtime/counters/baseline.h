/* A region's baseline: what this process and its ancestors have counted in it so far. */
#pragma once

#include "counters/region.h"

/* The room that the words may need. 0 for a region that has no baseline. */
size_t profkeep_baseline_max_bytes(const struct region *region);

/*
 * Writes the words that are not zero, by rising address, and returns how many. `words` is fresh
 * anonymous memory, aligned to the size of a word. Lock the hub.
 */
size_t profkeep_baseline_take(const struct region *region, struct protocol_word *words);
