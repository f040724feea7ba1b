/* Coverage by source file, summed over modules, runs and toolchains. */
#pragma once

#include "base/hash.h"
#include "toolchain/reporting.h"

/* Lines, functions and branches come first. Every toolchain has them, and every table too. */
#define COVERAGE_COMMON_KINDS (COVERAGE_BRANCH + 1)

struct coverage_entry {
	struct coverage_item item; /* owns its `name` */
	/* The place of its toolchain in `toolchains`. Each one has branches of its own. */
	uint32_t toolchain;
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
	struct coverage_list lists[COVERAGE_KINDS];
	/* Functions that begin on one line, as a template's instances do, count as one. */
	struct coverage_ratio ratios[COVERAGE_KINDS];
	bool has_page; /* in the HTML report */
	UT_hash_handle hh;
};

/* Start it zeroed. */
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
/*
 * Adds up equal items, sorts them by their place, drops files without lines, sorts the files by
 * path, and fills in the ratios.
 */
void coverage_finish(struct coverage *coverage);

/* Whether two branches are outcomes of one condition. */
bool coverage_is_same_condition(const struct coverage_entry *a, const struct coverage_entry *b);
/* The length of the longest directory, with its slash, that holds all the files. */
size_t coverage_common_prefix(const struct coverage *coverage);
/* In tenths of a percent; 0 and 1000 only when that is exact. */
unsigned coverage_permille(struct coverage_ratio ratio);
