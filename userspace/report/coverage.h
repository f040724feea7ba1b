/* Coverage by source file, summed over modules, runs and toolchains. */
#pragma once

#include "base/hash.h"
#include "report/region_list.h"
#include "toolchain/reporting.h"

/*
 * The first kinds in enum coverage_kind are lines, functions and branches. Every toolchain provides
 * these common kinds, and every table shows them.
 */
#define COVERAGE_COMMON_KINDS (COVERAGE_BRANCH + 1)

struct coverage_entry {
	struct coverage_item item; /* owns its `name` */
	/*
	 * The index in `toolchains` of the toolchain that gave the item. Branches from different
	 * toolchains are never added together.
	 */
	uint32_t toolchain;
	bool repeats_name; /* a function on an earlier line of the file has this name too */
};

struct coverage_list {
	struct coverage_entry *entries;
	size_t count;
	size_t capacity;
};

struct coverage_ratio {
	uint64_t hit;
	uint64_t total;
};

struct coverage_file {
	char *path;
	struct coverage_list lists[COVERAGE_KINDS]; /* that for regions stays empty */
	struct region_list regions;
	struct coverage_list excluded; /* the lines that markers took out of `lists`, in order */
	/*
	 * Set by coverage_finish(). Functions that begin on the same line, as a template's
	 * instances do, count as one function here.
	 */
	struct coverage_ratio ratios[COVERAGE_KINDS];
	bool has_page; /* the HTML report has a page of this file's source */
	UT_hash_handle hh;
};

/* To use: start with a zeroed struct, add files and items, and then call coverage_finish(). */
struct coverage {
	struct coverage_file *files;
	struct coverage_ratio ratios[COVERAGE_KINDS];
};

void coverage_deinit(struct coverage *coverage);

/* Finds or adds a file. NULL when out of memory. */
struct coverage_file *coverage_get_file(struct coverage *coverage, const char *path);
/* Copies the item and its name. 0 or -ENOMEM. */
int coverage_add(struct coverage_file *file, enum coverage_kind kind,
		 const struct coverage_item *item, uint32_t toolchain);
/* Adds up a file's equal items ahead of coverage_finish(). All but functions are then in order. */
void coverage_add_up(struct coverage_file *file);
/*
 * Adds up equal items, sorts them by their place, drops files without lines, sorts the files by
 * path, and fills in the ratios.
 */
void coverage_finish(struct coverage *coverage);

/* The index of the first entry at or after `line` in a finished list, or the list's `count`. */
size_t coverage_list_find(const struct coverage_list *list, uint32_t line);
/* Whether two branches are outcomes of one condition. */
bool coverage_is_same_condition(const struct coverage_entry *a, const struct coverage_entry *b);
/*
 * The length of the deepest directory that holds all the files, with its final slash. 0 when that
 * directory is the root.
 */
size_t coverage_common_prefix(const struct coverage *coverage);
/*
 * The ratio in tenths of a percent. Rounding never gives 0 or 1000: those results mean that nothing
 * was hit, or that everything was.
 */
unsigned coverage_permille(struct coverage_ratio ratio);
