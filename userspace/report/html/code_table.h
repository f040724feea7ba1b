/* Lines of one source as a table, each with its count, branches, tests and part in a change. */
#pragma once

#include "report/html/code_text.h"
#include "report/html/site.h"
#include "report/html/test_data.h"

/* The caller fills in the first group of members, and leaves the rest zeroed. */
struct code_table {
	FILE *out;
	const struct site *site;
	const struct coverage_file *file;
	struct page_sets *sets;
	/* Excerpts stand on the page of changes. Their line numbers link to the source's page. */
	bool is_excerpt;

	struct code_text text;
	const uint32_t *test_sets;
	const struct patch_file *patch;
	size_t patch_at;
	const struct file_comparison *comparison;
	const struct death *deaths; /* those that have not been marked yet */
	size_t death_count;
	size_t row_count;
};

/* Returns false when out of memory. Otherwise code_table_end() must follow. */
bool code_table_begin(struct code_table *table);
void code_table_end(struct code_table *table);

/* Lines must come in rising order. Keys that go to an uncovered line skip one that `is_context`. */
void code_table_print_line(struct code_table *table, uint32_t number,
			   const struct source_line *line, bool is_context);
/* A line that the change removed. */
void code_table_print_removed(struct code_table *table, const char *text);
/* Stands for lines that are not shown. */
void code_table_print_gap(struct code_table *table);
