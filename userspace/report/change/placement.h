/*
 * Finds the run's source for each file of a change.
 *
 * A diff's paths start at some folder, after a prefix such as "new/", and the run may have been
 * made in another folder or on another machine. Matching each file by the end of its path would
 * take tools/util.c for src/util.c. So all the files share one root, and a match that the paths do
 * not prove must be borne out by the lines.
 */
#pragma once

#include "diff/patch.h"
#include "report/change/run_sources.h"

/*
 * Sets each file's `source`, and cuts the prefixes off its paths. `tree` is the folder here at
 * which the change's paths most likely start. Fails if two roots fit equally well.
 */
int placement_find(struct patch *patch, const char *tree, const struct run_sources *sources,
		   struct error *error);

/*
 * The path of a run's `source` from the root at which the placed file `example` has its own; or
 * NULL for a source outside that root.
 */
const char *placement_relative(const struct patch_file *example, const char *source);
