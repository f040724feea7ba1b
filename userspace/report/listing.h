/* One source file as an HTML page: its functions, and each line with its count and its branches. */
#pragma once

#include <stdio.h>

#include "report/coverage.h"
#include "report/death_list.h"

struct listing {
	const struct coverage_file *file;
	const struct buffer *source; /* the file's bytes */
	/* The relative link from this page back to index.html. */
	const char *front_url;
	const struct death *deaths; /* in this file, by line */
	size_t death_count;
};

/* Prints a `struct listing`. For outfile_print(). */
bool listing_print(const void *listing, FILE *out);
