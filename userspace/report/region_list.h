/*
 * The regions of one source file. They outnumber all other items together, and no report shows how
 * often one ran. So they are kept apart, in a third of the room that a coverage_entry takes.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The members are those of a coverage_item. */
struct source_region {
	uint32_t line, column;
	uint32_t end_line, end_column;
	uint32_t ordinal : 31;
	uint32_t is_hit : 1;
};

/* Start it zeroed, and free `items`. */
struct region_list {
	struct source_region *items;
	size_t count;
	size_t capacity;
};

/* 0 or -ENOMEM. */
int region_list_add(struct region_list *list, const struct source_region *region);
/* Makes one of the regions at each place, and sorts them. A region comes before those inside it. */
void region_list_add_up(struct region_list *list);
