/* The tracefile format of lcov, which coverage services and editors read. */
#pragma once

#include <stdio.h>

#include "report/coverage.h"

/* Prints a finished `struct coverage`. For outfile_print(). */
bool lcov_write(const void *coverage, FILE *out);
