/* lcov's tracefile format, which llvm-cov exports and most coverage services import. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "report/coverage.h"

/* Adds a tracefile, and overwrites `text` in doing so. */
int lcov_read(struct coverage *coverage, char *text, struct error *error);
/* A printer for outfile_print(). */
bool lcov_write(const void *coverage, FILE *out);
void lcov_write_file(const struct coverage_file *file, FILE *out);
