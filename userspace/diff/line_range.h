/* Some lines of a source. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* From `first` to `last`, inclusive. */
struct line_range {
	uint32_t first;
	uint32_t last;
};

#define ALL_LINES ((struct line_range){1, UINT32_MAX})

static inline bool line_range_has(struct line_range range, uint32_t line)
{
	return range.first <= line && line <= range.last;
}

static inline bool line_range_overlaps(struct line_range a, struct line_range b)
{
	return a.first <= b.last && b.first <= a.last;
}
