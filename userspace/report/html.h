/* What the pages of the HTML report share. They have no script, and load nothing. */
#pragma once

#include <stdio.h>

#include "report/coverage.h"

/* Everything before a page's content. `style` adds to the style that all pages have. */
void html_begin(const char *title, const char *style, FILE *out);
void html_end(FILE *out);

/* Prints `text` escaped, so that it is safe between tags and in a quoted attribute. */
void html_text(const char *text, FILE *out);
/*
 * Prints `text` escaped, between two pieces of markup. Prints nothing at all when `text` is NULL.
 */
void html_text_between(const char *before, const char *text, const char *after, FILE *out);
/* Prints a file's path percent-encoded, for use in a URL. */
void html_url_path(const char *path, FILE *out);

/* A table cell with the counts, the percentage and a bar. */
void html_ratio_cell(struct coverage_ratio ratio, FILE *out);
/* A row of boxes, one for each kind of coverage. `ratios` has COVERAGE_KINDS items. */
void html_totals(const struct coverage_ratio *ratios, FILE *out);
