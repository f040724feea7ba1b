/* Has each module's toolchain evaluate its counts, and adds up the results by source file. */
#pragma once

#include "report/coverage.h"
#include "report/module_set.h"
#include "report/stock_files.h"

/* What a report is made from. */
struct report_input {
	const struct run_dirs *dirs;
	const struct path_rules *rules;
	struct module_set *modules;
	struct stock_files *stock_files; /* empty when `by_label` is set */
	/* Report each module's `counts`, which come from labels, instead of the runs' totals. */
	bool by_label;
	bool is_base; /* of --base, so its binaries are expected to have been rebuilt */
};

/*
 * Fills in and finishes `coverage`, for the kinds whose COVERAGE_BIT is in `kinds`. -ENODATA, with
 * advice, when no module has source lines.
 */
int measure_coverage(const struct report_input *input, unsigned kinds, struct coverage *coverage,
		     struct error *error);
