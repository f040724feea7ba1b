/* Gives ranges of addresses a value. As with mappings, a new range replaces what it overlaps. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct range {
	uint64_t start;
	uint64_t end;
	void *value;
};

/* Start it zeroed. */
struct range_table {
	struct range *items; /* by address; no two overlap */
	size_t count;
	size_t capacity;
};

/* Leaves the table empty, and fit for use. */
void range_table_deinit(struct range_table *table);

/* These return 0 or -ENOMEM. The range must not be empty. A NULL value clears it. */
int range_table_set(struct range_table *table, uint64_t start, uint64_t end, void *value);
int range_table_copy(struct range_table *to, const struct range_table *from);

/* The lowest range that overlaps this one, or NULL. */
const struct range *range_table_overlap(const struct range_table *table, uint64_t start,
					uint64_t end);
/* Shrinks `range`, which holds `address`, until the table has one value, or none, all through it.
 */
void range_table_narrow(const struct range_table *table, uint64_t address, struct range *range);
/* The value at an address, or NULL. */
void *range_table_get(const struct range_table *table, uint64_t address);
