/* One source file as an HTML page: its totals, its functions and its lines. */
#pragma once

#include "report/html/site.h"
#include "report/html/source_text.h"

struct listing {
	const struct site *site;
	const struct coverage_file *file;
	const struct source_text *source;
	size_t first_edit; /* the first line that is not as it was in the run, or 0 */
	const char *top;   /* as in struct site_page */
};

/* Prints a `struct listing`. For outfile_print(). */
bool listing_print(const void *listing, FILE *out);
