/* Text and figures as HTML. */
#pragma once

#include <stdio.h>

#include "report/coverage.h"

/*
 * Prints the character at `text` escaped, and returns its size, which is at most `size`. A byte
 * that is not UTF-8 is taken for Latin-1, and a control character other than a tab shows as a
 * space.
 */
size_t html_character(const char *text, size_t size, FILE *out);
/* Prints `text` escaped, so that it is safe between tags and in a quoted attribute. */
void html_text(const char *text, FILE *out);
/*
 * Prints `text` escaped, between two pieces of markup. Prints nothing at all when `text` is NULL.
 */
void html_text_between(const char *before, const char *text, const char *after, FILE *out);
/* The same for the first `size` bytes of `text`. */
void html_part_between(const char *before, const char *text, size_t size, const char *after,
		       FILE *out);
/* Prints a file's path percent-encoded, for use in a URL. */
void html_url_path(const char *path, FILE *out);
/* Prints `size` bytes for the query of a URL, which a script reads as html_text() shows them. */
void html_url_text(const char *text, size_t size, FILE *out);

/* Prints "1 file" or "2 files". */
void html_plural(size_t count, const char *noun, FILE *out);

/* Whether a page with these ratios shows a kind: the common kinds, and any that the build has. */
bool html_shows_kind(const struct coverage_ratio *ratios, int kind);
/* A table cell with the percentage and the counts. */
void html_ratio_cell(struct coverage_ratio ratio, FILE *out);
/* A box with a title, the percentage and the counts. `base` is what to compare with, or NULL. */
void html_ratio_box(const char *title, struct coverage_ratio ratio,
		    const struct coverage_ratio *base, FILE *out);
/* A box for each kind that is shown. `ratios` has COVERAGE_KINDS items, as has `base` unless NULL.
 */
void html_ratio_boxes(const struct coverage_ratio *ratios, const struct coverage_ratio *base,
		      FILE *out);
