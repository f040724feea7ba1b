/* The steps that --diff and --base add to the making of a report. */
#pragma once

#include "report/change/diff_input.h"
#include "report/measure.h"
#include "report/report.h"

/* Set `options` and `changes`, and zero the rest. */
struct change_work {
	const struct report_options *options;
	struct changes *changes; /* the result; its owner calls changes_deinit() in any case */

	struct diff_input diff;
	struct run_dirs base_dirs;
	struct run_sources sources;
};

void change_work_deinit(struct change_work *work);

/* Reads the diff and opens the base, so that a wrong option fails before anything slow is done. */
int change_work_start(struct change_work *work, struct error *error);
/* Fills in the changes, once `coverage` has been measured from `input`. */
int change_work_finish(struct change_work *work, const struct report_input *input,
		       const struct coverage *coverage, struct error *error);
