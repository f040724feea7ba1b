/* What `gcov --json-format --stdout` prints: one JSON document a line, for each object file. */
#pragma once

#include "base/error.h"
#include "report/coverage.h"

/* Adds the documents, and overwrites `text` in doing so. */
int gcov_json_read(struct coverage *coverage, char *text, struct error *error);
