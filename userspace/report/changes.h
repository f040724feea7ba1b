/*
 * What `--diff` and `--base` add to a report, for the writers to show.
 *
 * A writer gets the coverage of the whole project, as ever, and a `struct changes` beside it. With
 * --diff, the table, the JSON summary and the thresholds are of `covered` instead of the whole.
 * Tracefiles and other files for services stay whole.
 */
#pragma once

#include "diff/line_range.h"
#include "diff/patch.h"
#include "report/coverage.h"

/* Some lines, in order. Start it zeroed. */
struct line_ranges {
	struct line_range *items;
	size_t count, capacity;
	uint64_t line_count;
};

/* The result of --diff. */
struct diff_coverage {
	const char *name;   /* the option's value */
	struct patch patch; /* each file's `source` is the path of its file in the report */
	/*
	 * Finished coverage of the added and changed lines alone, and of the functions, branches,
	 * regions and conditions that start on them. It has no files if no such line has code.
	 */
	struct coverage covered;
	/* Changed sources that have new code but are in no module, so that nothing counts them. */
	const struct patch_file **unmeasured;
	size_t unmeasured_count, unmeasured_capacity;
	bool is_unverified; /* a changed source may not be the version that was compiled */
};

/* One file of the report, of the base, or of both. */
struct file_comparison {
	char *path; /* as in the report; for a file that only the base has, where it would be */
	char *base_path; /* differs after a rename; NULL for a file that the base lacks */
	struct coverage_ratio before[COVERAGE_KINDS], after[COVERAGE_KINDS];
	/* Lines that both have, and that only this run or only the base ran. Numbered as now. */
	struct line_ranges gained, lost;
	struct coverage_ratio added;   /* the lines that the base lacks */
	struct coverage_ratio removed; /* the lines that only the base has */
	/* Nothing says which line became which, so only `before` and `after` are set. */
	bool is_unmatched;
};

/* The result of --base. */
struct base_comparison {
	const char *name;	       /* the option's value */
	bool is_complete;	       /* the base's run */
	struct file_comparison *files; /* only those that differ, by path */
	size_t file_count, file_capacity;
	/* Of the whole project, even with --diff. */
	struct coverage_ratio before[COVERAGE_KINDS], after[COVERAGE_KINDS];
	uint64_t gained, lost;
	struct coverage_ratio added, removed;
};

/* Each is NULL without its option. */
struct changes {
	struct diff_coverage *diff;
	struct base_comparison *base;
};

void changes_deinit(struct changes *changes);
void file_comparison_deinit(struct file_comparison *file);

/* The change to the report's file with this path, or NULL. Accepts a `diff` of NULL. */
const struct patch_file *changes_find_file(const struct diff_coverage *diff, const char *path);

/* Sets `out` to the lines of `file` that never ran. The caller frees `out->items`. 0 or -ENOMEM. */
int changes_list_uncovered(const struct coverage_file *file, struct line_ranges *out);
/* Adds a line that lies after those added so far. 0 or -ENOMEM. */
int line_ranges_add(struct line_ranges *ranges, uint32_t line);
/* Whether `line` lies within one of the ranges. */
bool line_ranges_has(const struct line_ranges *ranges, uint32_t line);
