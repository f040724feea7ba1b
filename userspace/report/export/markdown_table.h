/* Markdown's tables and names, written so that any name stays text and any table fits. */
#pragma once

#include <stdio.h>

#include "report/export/export.h"

/*
 * Prints `text` as a code span, in which nothing is markup, a link or a mention of a user. A very
 * long text loses its start. False when out of memory.
 */
bool markdown_name(const char *text, bool is_in_table, FILE *out);

/* A table's head: "File", a column for each kind in `kinds`, and `last` unless that is NULL. */
void markdown_head(unsigned kinds, const char *last, FILE *out);
/* Such as "90.9% (40/44)". */
void markdown_ratio(struct coverage_ratio ratio, FILE *out);
/* A cell for each kind in `kinds`, each followed by its bar. */
void markdown_ratio_cells(const struct coverage_ratio *ratios, unsigned kinds, FILE *out);

struct markdown_row {
	const void *item;
	const char *path;
	uint64_t weight; /* how much a reader needs this row */
};

/* Prints one row and its newline. False when out of memory. */
typedef bool markdown_row_printer(const void *context, const struct markdown_row *row, FILE *out);

struct markdown_rows {
	struct markdown_row *items;
	size_t count;
	const void *context;
	markdown_row_printer *print;
};

/*
 * Sorts the rows, the heaviest first, and prints them until they have taken 16,000 bytes. Then it
 * says how many are left out. `out` must be seekable. False when out of memory.
 */
bool markdown_print_rows(const struct markdown_rows *rows, FILE *out);
/*
 * The same for the files of `coverage`, weighed by their missed lines. `print` gets the coverage as
 * its context, and each `struct coverage_file` as an item.
 */
bool markdown_print_files(const struct export_input *input, const struct coverage *coverage,
			  markdown_row_printer *print, FILE *out);
