/* Taking in processes that were running before the agent. */
#pragma once

#include "source/kernel/kernel.h"

extern const struct cause cause_not_adopted, cause_adopted_fork;

/* Both pass over the processes that the tree has already, and return how many they added.
 * A process or a library that cannot be taken in is reported as a loss. */
int adopt_descendants(struct kernel *kernel, int root_pid, const char *const *variables);
int adopt_cgroup(struct kernel *kernel, const char *path, const char *const *variables);
