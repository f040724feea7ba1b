/* The summary of coverage by source file: a table for people, and JSON for scripts. */
#pragma once

#include <stdio.h>

#include "base/json.h"
#include "report/coverage.h"

/* "Lines", "Functions" and so on. */
extern const char *const FILE_TABLE_TITLES[COVERAGE_KINDS];

/* The COVERAGE_BIT of each kind that gets a column: the common ones, and those that it has. */
unsigned file_table_kinds(const struct coverage *coverage);

/* These return false when out of memory. */
bool file_table_print(const struct coverage *coverage, FILE *out);
bool file_table_set_ratio(json_object *object, const char *key, struct coverage_ratio ratio);
/* Sets a member for each of the COVERAGE_KINDS `ratios`. */
bool file_table_set_ratios(json_object *object, const struct coverage_ratio *ratios);

/* The summary, with `files` in the order of the coverage. NULL when out of memory. */
json_object *file_table_json(const struct coverage *coverage, bool complete);
