/* Parts of sources for the page of changes: a diff's hunks, or the lines gained and lost. */
#pragma once

#include "report/html/site.h"
#include "report/html/test_data.h"

/* The caller fills in all but `row_count`, which starts at 0. */
struct excerpts {
	const struct site *site;
	FILE *out;
	struct page_sets *sets;
	size_t row_count;
};

/*
 * Each prints a section with a heading. Once the page has very many
 * rows, a section only links to its source's page. They return false when out of memory.
 */
bool excerpts_print_patch(struct excerpts *excerpts, const struct coverage_file *file,
			  const struct patch_file *patch, size_t index);
bool excerpts_print_comparison(struct excerpts *excerpts, const struct coverage_file *file,
			       const struct file_comparison *comparison, size_t index);

/* What stands before `index` in the id of each kind of section. */
#define EXCERPTS_PATCH_ID "diff-"
#define EXCERPTS_COMPARISON_ID "base-"
