/* The HTML report's pages of annotated source: where they go, and which files get one. */
#pragma once

#include "report/coverage.h"
#include "report/death_list.h"

/* Within the report's folder, the page of the source /a/b.c is source/a/b.c.gcov.html. */
#define SOURCE_PAGES_FOLDER "source"
#define SOURCE_PAGES_SUFFIX ".gcov.html"

/* Sets `has_page` in each file that gets one. A source that cannot be read is only a warning. */
int source_pages_write(struct coverage *coverage, const struct death_list *deaths,
		       const char *folder, struct error *error);
