/* Files that git does not know of yet. A new source is a part of a change before `git add`. */
#pragma once

#include "diff/patch.h"
#include "report/change/run_sources.h"

/*
 * Reads the untracked sources under `tree`, and drops the other untracked files and all those of
 * build folders. A source that is much like a deleted one becomes its rename. 0 or -ENOMEM.
 */
int untracked_settle(struct patch *patch, const char *tree, const struct run_sources *sources);
