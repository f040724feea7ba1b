/*
 * Adding the regions of live processes to a view.
 *
 * With BPF, a live process's stacks go with its counts, and both must be of one moment. So its
 * regions are first read, between two looks at its threads, and are added only if that went well.
 * A region that is too large to keep in memory leaves only a digest. It is read again as it is
 * added, and the stacks go with it if the digest is the same.
 */
#pragma once

#include "source/region/regions.h"

/* What one process's regions held at one time. Start it zeroed. */
struct region_reading {
	struct read_region *list;
	size_t word_count; /* kept in all of them */
};

/*
 * Reads the process's regions that have lines. One that cannot be read is left to regions_view().
 * No region may be committed while the reading lives.
 */
void regions_read(struct regions *regions, const struct process *process,
		  struct region_reading *reading);
void region_reading_deinit(struct region_reading *reading);
bool region_reading_has(const struct region_reading *reading, const struct tracked_module *tracked);
/* Adds a reading to the view. Afterwards it lacks the modules whose counts had changed by then. */
void regions_view_reading(struct regions *regions, struct region_reading *reading);

/*
 * Adds to the collection's view the live regions that it still lacks. Calls `between` after each.
 * That callback may receive more regions, but must not commit any.
 */
void regions_view(struct regions *regions, void (*between)(void *context), void *context);
