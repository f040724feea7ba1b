/* The project's root: the folder from which diffs and the reports for CI services name sources. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/*
 * Sets *root to a real, absolute path, to free(): that of the folder `chosen`; or, if that is NULL,
 * the top of the git work tree that holds the working directory; or else the working directory.
 */
int project_root_find(const char *chosen, char **root, struct error *error);

/* Whether `folder` is the top of a git work tree. */
bool project_root_is_work_tree(const char *folder);

/*
 * The part of the source's `path` that lies below `root`, or NULL for a source outside it. A path
 * that is relative already, because its source was not found, is taken to start at the root.
 */
const char *project_root_relative(const char *root, const char *path);
