/* SonarQube's format for "generic test coverage". */
#pragma once

#include <stdio.h>

#include "report/export/export.h"

/* Prints a `struct export_input`. For outfile_print(). */
bool sonar_write(const void *export_input, FILE *out);
