/* Going through the files of a project. */
#pragma once

/*
 * Calls `visit` with the path of each regular file below `folder`, down to `depth` levels. It skips
 * what is not built from the project's sources: hidden folders, installed packages, a build
 * system's trials, and Cargo's `target`, which Cargo keeps in order itself. Links are not followed.
 *
 * Returns 0, -ENOMEM, or the first negative result of `visit`.
 */
int walk_project(const char *folder, int depth, int (*visit)(void *context, const char *path),
		 void *context);
