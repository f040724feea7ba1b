/* Line, function and branch counts by source file, summed over modules, runs and toolchains. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/hash.h"
#include "report/sources.h"

enum coverage_kind {
	COVERAGE_LINE,
	COVERAGE_FUNCTION,
	COVERAGE_BRANCH,
	COVERAGE_KINDS
};

/* Something that can be run. */
struct coverage_item {
	uint32_t line;
	uint32_t block;	 /* of a branch */
	uint32_t branch; /* the same */
	bool from_gcc;	 /* of a branch, as the toolchains number them differently */
	bool reached;	 /* of a branch: its condition was evaluated */
	char *name;	 /* of a function */
	uint64_t count;
};

struct coverage_list {
	struct coverage_item *items;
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
	UT_hash_handle hh;
};

struct coverage {
	const struct source_rules *rules;
	struct coverage_file *files;
	struct coverage_ratio ratios[COVERAGE_KINDS];
};

void coverage_deinit(struct coverage *coverage);

/* Sets *out to NULL when the rules leave the file out. 0 or -ENOMEM. */
int coverage_open_file(struct coverage *coverage, const char *directory, const char *path,
		       struct coverage_file **out);
/* Copies the item's name. 0 or -ENOMEM. */
int coverage_add(struct coverage_file *file, enum coverage_kind kind, struct coverage_item item);
/* Sorts the files and their items, merges like items, drops empty files and fills in the ratios. */
void coverage_finish(struct coverage *coverage);

/* The length of the longest directory, with its slash, that holds all the files. */
size_t coverage_common_prefix(const struct coverage *coverage);
/* In tenths of a percent; 0 and 1000 only when that is exact. */
unsigned coverage_permille(struct coverage_ratio ratio);
