/*
 * Which test reaches what, in the form that assets/test_data.js reads. The pages call a label a
 * test, as that is what it nearly always is.
 */
#pragma once

#include <stdio.h>

#include "report/html/line_labels.h"

/* How each script of data begins. */
#define TEST_DATA_START "receiveData("

/* The sets of tests that one page's lines have, numbered from 1. Start it zeroed. */
struct page_sets {
	struct page_set *all;
	bool failed; /* ran out of memory */
};

void page_sets_deinit(struct page_sets *sets);
/*
 * Prints a line's cell, with how many tests `set` has. The page lists a set's tests at first only
 * if some line with that set `is_subject`, and not just context.
 */
void page_sets_print_cell(struct page_sets *sets, const struct line_labels *labels, uint32_t set,
			  bool is_subject, FILE *out);
/* Prints the block of data that the cells refer to. Returns false when out of memory. */
bool page_sets_print(const struct page_sets *sets, const struct line_labels *labels, FILE *out);

/*
 * Calls `store` with the name and the text of each script that has the tests' names, or how many
 * lines of each file they reach. Stops at the first failure.
 */
typedef int test_data_store(void *context, const char *name, const void *text, size_t size,
			    struct error *error);
int test_data_make(const struct line_labels *labels, const struct coverage *coverage,
		   test_data_store *store, void *context, struct error *error);
