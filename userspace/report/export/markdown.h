/* A summary in GitHub's Markdown, small enough for a comment on a pull request. */
#pragma once

#include <stdio.h>

#include "report/export/export.h"

/* Prints a `struct export_input`. For outfile_print(). */
bool markdown_write(const void *export_input, FILE *out);
