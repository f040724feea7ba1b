/* Creating a region's memfd, and writing its initial content. region.h has the layout. */
#pragma once

#include "counters/region.h"

/* What was learned while making a region's first memfd. */
struct content_origin {
	bool is_lent;	 /* the agent lent the memfd, so its pages are allocated already */
	bool had_counts; /* some spans were not zero: the module ran before its constructor */
};

/* Lays out the memfd: sets the offsets of the note, spans and baseline, and the region's sizes. */
void profkeep_content_plan(struct region *region);

/* Returns a sealed memfd that is all zeros, or a negative errno. */
int profkeep_content_memfd(const char *name, size_t size);
/*
 * These two return a filled memfd, or a negative errno. A first memfd keeps what the module has
 * counted so far. A sequel holds only the spans and the note that are marked as inherited. The
 * caller holds the hub's lock.
 */
int profkeep_content_first(struct region *region, struct content_origin *origin);
int profkeep_content_sequel(struct region *region);
