/* The tracefile format of lcov, which coverage services and editors read. */
#pragma once

#include <stdio.h>

#include "report/export/export.h"

/* Prints a `struct export_input`. For outfile_print(). */
bool lcov_write(const void *export_input, FILE *out);
