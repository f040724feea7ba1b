/*
 * Asks git for a change. It uses only git's plumbing, with every choice spelt out, so that the
 * user's settings for `git diff` make no difference.
 */
#pragma once

#include "base/error.h"
#include "diff/patch.h"

/* Whether the repository that holds `folder` knows each revision in `range`. */
bool git_knows(const char *folder, const char *range);

/*
 * Adds to `patch` the change that `range` names:
 *
 *   REV     from where HEAD parted from REV, to the working tree
 *   A...B   from where B parted from A, to B
 *   A..B    from A to B
 *
 * Submodules are followed where they are checked out. For the working tree, each untracked file is
 * added with no lines. Sets *top to the folder at which the paths start, to free().
 */
int git_read_change(struct patch *patch, const char *folder, const char *range, char **top,
		    struct error *error);
