/* `report --diff`: the coverage of the lines that a change adds. */
#pragma once

#include "report/change/diff_input.h"
#include "report/changes.h"

struct diff_coverage_input {
	const struct diff_input *diff;
	const struct coverage *whole;
	const struct run_sources *sources;
	const struct path_rules *rules;
	const struct run_dirs *dirs;
};

/*
 * Fills in the rest of `diff`, whose patch has been placed, and tells the user of what it cannot
 * count. Fails if the run is not of the change's new side, since the lines would be the wrong ones.
 */
int diff_coverage_measure(struct diff_coverage *diff, const struct diff_coverage_input *input,
			  struct error *error);
