/* `report --base`: which lines this run has gained and lost against an earlier one. */
#pragma once

#include "report/change/run_sources.h"
#include "report/changes.h"

/* Indexed by enum patch_side. The base's paths have been mapped to the present ones. */
struct comparison_input {
	const struct coverage *coverages[SIDES];
	const struct run_sources *sources[SIDES];
	const struct diff_coverage *diff; /* or NULL */
};

/* Fills in all of `base` but its `name` and `is_complete`. 0 or -ENOMEM. */
int comparison_make(struct base_comparison *base, const struct comparison_input *input);
