/*
 * The counts of one source file's lines, from the regions of all the functions in it, by the rules
 * of llvm-cov.
 *
 * A function cannot be evaluated alone and added to the others. A lambda's lines lie inside the
 * function around it, and must show the lambda's count only; a template's instances add up region
 * by region. So the regions are gathered first, and regions of equal extent are added.
 *
 * A sweep from the top of the file then cuts the text into segments. Within a segment, the
 * innermost region stays the same. A line's count is the largest of these: the count of the segment
 * that continues from the line before, and the counts of the code regions that start on the line.
 *
 * One thing is added to those rules: a region's count can change part of the way down, where a call
 * in it never returned (see true_counts.h).
 */
#pragma once

#include "toolchain/llvm/mapping.h"
#include "toolchain/reporting.h"

struct llvm_counted_region {
	uint64_t start;
	uint64_t end;
	uint64_t count;
	enum llvm_region_kind kind; /* a kind for which llvm_region_affects_lines() is true */
};

/* From `line` on, a region's text has run more or less often than the region was entered. */
struct llvm_line_change {
	struct llvm_counted_region region; /* its `count` is the change, which wraps */
	uint32_t line;
};

/* Start it zeroed. */
struct llvm_line_counts {
	struct llvm_counted_region *regions;
	size_t count;
	size_t capacity;
	struct llvm_line_change *changes;
	size_t change_count;
	size_t change_capacity;
};

/* Where the lines go. */
struct llvm_line_output {
	struct coverage_sink *sink;
	void *file;
	uint64_t max_count; /* 1 for single-byte counters, which do not add up */
	/* How many more lines may be emitted; limits the work on a bad region. */
	uint64_t *lines_left;
};

void llvm_line_counts_deinit(struct llvm_line_counts *lines);
/* These two return 0 or -ENOMEM. */
int llvm_line_counts_add(struct llvm_line_counts *lines, struct llvm_counted_region region);
int llvm_line_counts_change(struct llvm_line_counts *lines, struct llvm_line_change change);
/* Gives the sink each line that has code. 0, -ENOMEM, or -EFBIG when `lines_left` runs out. */
int llvm_line_counts_emit(struct llvm_line_counts *lines, const struct llvm_line_output *output);

/* Adds two counts, stopping at UINT64_MAX instead of wrapping. */
static inline uint64_t llvm_add_counts(uint64_t a, uint64_t b)
{
	return a + MIN(b, UINT64_MAX - a);
}
