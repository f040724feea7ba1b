/*
 * Finding our own path to a file that a process with another root or other mounts has named.
 *
 * /proc/PID/root would lead there only while the process lives. So the process's mount table turns
 * the path into a file system and a path within it, and our own table turns those into our path.
 */
#pragma once

#include "base/mounts.h"

/*
 * Sets *out to our path for the absolute `path` of a process with these mounts. The caller frees
 * *out. The file need not exist. Symbolic links are followed as that process would follow them.
 *
 * Returns -ENOENT when no mount of ours leads there, as with a private tmpfs, or when the table is
 * not known.
 */
int reach_path(const struct mounts *mounts, const char *path, char **out);
