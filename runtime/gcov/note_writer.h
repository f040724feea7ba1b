/* Writing a region's note; note.h has the format. The caller holds the hub's lock. */
#pragma once

#include "counters/region.h"
#include "gcov/note.h"
#include "gcov/stock.h"

/* The room to reserve for the note of a module with this list of objects. Needs no lock. */
size_t profkeep_gcov_note_capacity(const struct gcov_info *objects);

/* Writes the note anew, with the environment as it is now and no sites. */
void profkeep_gcov_note_begin(struct region *region, const struct gcov_info *objects,
			      uint32_t flags);
/* Replaces the sites in the note with the lists that libgcov's profilers have made so far. */
void profkeep_gcov_note_values(struct region *region, const struct gcov_info *objects);

/*
 * Empties libgcov's lists, so that values that belong to an earlier region are not counted again.
 */
void profkeep_gcov_forget_values(const struct gcov_info *objects);
