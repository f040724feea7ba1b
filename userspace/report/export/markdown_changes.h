/* The parts of the Markdown summary that --diff and --base add. */
#pragma once

#include <stdio.h>

#include "report/export/export.h"

/* These return false when out of memory. */
bool markdown_write_diff(const struct export_input *input, FILE *out);
bool markdown_write_base(const struct export_input *input, FILE *out);
