/* Going through the files of a project. */
#pragma once

#include <stdbool.h>

/* Whether `git worktree add` made `folder`, which is then another checkout. */
bool walk_is_worktree(const char *folder);

/*
 * Calls `visit` with the path of each regular file below `folder`, down to `depth` levels. It skips
 * what is not built from the project's sources: hidden folders, installed packages, worktrees, a
 * build system's trials, and Cargo's `target`, which Cargo keeps in order itself. Links are not
 * followed.
 *
 * Returns 0, -ENOMEM, or the first negative result of `visit`.
 */
int walk_project(const char *folder, int depth, int (*visit)(void *context, const char *path),
		 void *context);
