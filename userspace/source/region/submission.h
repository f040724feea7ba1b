/* Adding a held region's counts, and the calls of its stacks, to the collection. */
#pragma once

#include "source/region/held_region.h"

/* Adds a region that has ended to the totals, and offers its memfd `fd` as a spare. */
void submission_commit(struct regions *regions, struct held_region *region, int fd);
/*
 * Adds a live region to the view. Returns whether its counts were added. If so, and `digest` is not
 * NULL, sets that to the digest of the slices; see submission_digest().
 */
bool submission_view(struct regions *regions, struct held_region *region, uint64_t *digest);
/* Adds to the view a region that was read earlier. `contents` has been opened for it. */
void submission_view_slices(struct regions *regions, struct held_region *region,
			    struct contents *contents, const struct snapshot *slices, size_t count);

/* Extends the digest of a region's slices, which starts as 0, by one slice. */
uint64_t submission_digest(uint64_t digest, const struct snapshot *slice);
