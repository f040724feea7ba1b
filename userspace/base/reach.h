/* Finding our own path to a file that a process with another root or other mounts has named. */
#pragma once

#include "base/mounts.h"

/*
 * Sets *out, to free(), to where the absolute `path` leads for a process with these mounts. The
 * file need not exist. Symbolic links are followed as that process would follow them.
 *
 * -ENOENT when no mount of ours leads there, as to a private tmpfs, or the table is not known.
 */
int reach_path(const struct mounts *mounts, const char *path, char **out);
