/* Creating a region's memfd, and putting into it what it starts with. */
#pragma once

#include "counters/region.h"

/* Gives each piece of the region its offset. */
void profkeep_content_plan(struct region *region);

/* Each returns a memfd, or a negative errno. One that `is_lent` has its pages already. */
int profkeep_content_first(const struct region *region, bool *is_lent);
int profkeep_content_sequel(const struct region *region);

/* Writes what has been counted, by this process and its ancestors, as the baseline in `fd`. */
int profkeep_content_write_baseline(const struct region *region, int fd, uint64_t *count);
