/* The text of a line as HTML: with its syntax styles, and marks on the regions that never ran. */
#pragma once

#include <stdio.h>

#include "report/coverage.h"
#include "report/html/source_text.h"

struct code_text {
	const struct region_list *regions;
	size_t next; /* the first region that has not begun */
	/* A stack of the regions that have begun, innermost last. */
	const struct source_region **open;
	size_t open_count;
};

/* Returns false when out of memory. */
bool code_text_init(struct code_text *text, const struct region_list *regions);
void code_text_deinit(struct code_text *text);

/* Regions are marked only in a line that `has_run`, and such lines must come in rising order. */
void code_text_print(struct code_text *text, uint32_t number, const struct source_line *line,
		     bool has_run, FILE *out);
