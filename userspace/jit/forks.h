/* The forks in a recording. Add them all, then sort them, then ask. */
#pragma once

#include <stddef.h>

#include "source/process/perf_records.h"

struct forks {
	struct perf_task *list;
	size_t count;
	size_t capacity;
};

void forks_deinit(struct forks *forks);
/* Passes over new threads. 0 or -ENOMEM. */
int forks_add(struct forks *forks, const struct perf_task *task);
void forks_sort(struct forks *forks);

/* The parent of `pid`, or 0 if the recording does not say. */
uint32_t forks_parent(const struct forks *forks, uint32_t pid);
/*
 * Moves `time_ns` to just after the fork of `pid`, if that fork follows closely. The watcher dates
 * inherited code by its own record of the fork, which can be a little before perf's. That code
 * would be lost, since at a fork perf forgets what it knew of the pid.
 */
uint64_t forks_not_before(const struct forks *forks, uint32_t pid, uint64_t time_ns);
