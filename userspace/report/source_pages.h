/* The HTML report's annotated sources, which lcov's genhtml renders for every toolchain alike. */
#pragma once

#include "base/temp_dir.h"
#include "report/coverage.h"

/* The page of the source /a/b.c is at FOLDER/a/b.c SUFFIX, in the report's folder. */
#define SOURCE_PAGES_FOLDER "source"
#define SOURCE_PAGES_SUFFIX ".gcov.html"

/* Returns 1 when it wrote pages; 0, having told the user why, when it cannot; or a negative errno.
 */
int source_pages_write(const struct coverage *coverage, const struct temp_dir *scratch,
		       const char *folder, struct error *error);
/* Whether a file gets a page. */
bool source_pages_has(const struct coverage_file *file);
