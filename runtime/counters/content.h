/* Creating a region's memfd, and putting into it what it starts with. */
#pragma once

#include "counters/region.h"

/* Gives each piece of the region its offset. */
void profkeep_content_plan(struct region *region);

/* Each returns a memfd, or a negative errno. This one is sealed, and all zeros. */
int profkeep_content_memfd(const char *name, size_t size);
/* These need the hub locked. One that `is_lent` has its pages already. */
int profkeep_content_first(const struct region *region, bool *is_lent);
int profkeep_content_sequel(const struct region *region);
