/* Creating a region's memfd, and putting into it what it starts with. */
#pragma once

#include "counters/region.h"

struct content_origin {
	bool is_lent;	 /* by the agent, and so it has its pages already */
	bool had_counts; /* the module ran before its constructor */
};

/* Gives each piece of the region its offset. */
void profkeep_content_plan(struct region *region);

/* Returns a sealed memfd that is all zeros, or a negative errno. */
int profkeep_content_memfd(const char *name, size_t size);
/* These return a region's first memfd or a sequel, or a negative errno. Lock the hub. */
int profkeep_content_first(const struct region *region, struct content_origin *origin);
int profkeep_content_sequel(const struct region *region);
