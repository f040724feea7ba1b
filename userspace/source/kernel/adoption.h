/*
 * Taking in processes that were running before the agent.
 *
 * BPF has seen neither their exec nor their libraries being loaded. So the agent reads /proc, fills
 * BPF's maps itself, and has the hook `adopt` mark the threads. The process runs on meanwhile, and
 * may exit, exec or load a library. The hook therefore checks that the program is still the same,
 * and the agent looks at the libraries once more afterwards.
 */
#pragma once

#include "source/kernel/kernel.h"

extern const struct cause cause_not_adopted, cause_adopted_fork;

/*
 * Both functions skip the processes that the tree has already, and return how many they added, or a
 * negative errno. A process or a library that cannot be taken in is reported as a loss. `variables`
 * names the environment variables to record for each process.
 */
int adopt_descendants(struct kernel *kernel, int root_pid, const char *const *variables);
int adopt_cgroup(struct kernel *kernel, const char *path, const char *const *variables);
