/* The modules and counts of some runs that the options choose for a report. */
#pragma once

#include "report/measure.h"
#include "report/report.h"

/* Start it zeroed, and do not move it. */
struct selection {
	struct path_rules rules;
	struct module_set modules;
	struct stock_files stock_files;
	struct report_input input; /* refers to the members above */
};

/* `options` and `dirs` must outlive it. Call selection_deinit() after a failure too. */
int selection_init(struct selection *selection, const struct report_options *options,
		   const struct run_dirs *dirs, struct error *error);
void selection_deinit(struct selection *selection);
