/* The HTML report's pages of annotated source: where they go, and which files get one. */
#pragma once

#include "report/html/site.h"

/* Sets `has_page` in each file that gets one. A source that cannot be read is only a warning. */
int source_pages_write(const struct site *site, struct coverage *coverage, struct error *error);
