/* `profkeep report --html`. site.h says how the pages are built. */
#pragma once

#include "report/changes.h"
#include "report/measure.h"
#include "report/report.h"

/*
 * Writes the report into options->html, in place of any earlier one. `coverage` is that of the
 * whole project, even with --diff; this sets `has_page` in its files.
 */
int html_report_write(const struct report_options *options, const struct report_input *input,
		      struct coverage *coverage, const struct changes *changes,
		      struct error *error);
