/* The front page's table: a row for each file, and one with the totals of each folder. */
#pragma once

#include "report/html/site.h"

/* Returns false when out of memory. */
bool file_tree_print(const struct site *site, FILE *out);
