/* The sources that some runs know, by their paths in a report, and the version of each. */
#pragma once

#include "diff/digests.h"
#include "report/coverage.h"
#include "report/module_set.h"
#include "report/source_names.h"

/* Start it zeroed. A source of which the runs stored no facts has none but its path. */
struct run_sources {
	struct source_facts *table;
};

void run_sources_deinit(struct run_sources *sources);

/* Adds the sources that the runs listed. For a run that listed none, it loads the modules. */
int run_sources_add_runs(struct run_sources *sources, struct source_names *names,
			 struct module_set *modules, struct error *error);
/* Adds the report's other files, such as those of --object. 0 or -ENOMEM. */
int run_sources_add_coverage(struct run_sources *sources, const struct coverage *coverage);

/*
 * Sets `out` to the version of a source that ran. Returns 1, or 0 if that is not known, or -ENOMEM.
 * With `may_assume`, a source without stored digests is taken to be as it is now. Accepts NULL.
 */
int run_source_version(const struct source_facts *source, bool may_assume, struct digests *out);
