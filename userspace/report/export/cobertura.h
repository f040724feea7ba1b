/* Cobertura's XML, version 04, which GitLab, Jenkins and Azure DevOps read. */
#pragma once

#include <stdio.h>

#include "report/export/export.h"

/* Prints a `struct export_input`. For outfile_print(). */
bool cobertura_write(const void *export_input, FILE *out);
