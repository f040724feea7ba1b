/* The forks in a recording. Add them all, then sort them, then ask. */
#pragma once

#include <stddef.h>

#include "jit/perf_event.h"

struct forks {
	struct perf_task *list;
	size_t count;
	size_t capacity;
};

void forks_deinit(struct forks *forks);
/* Passes over new threads. 0 or -ENOMEM. */
int forks_add(struct forks *forks, const struct perf_task *task);
void forks_sort(struct forks *forks);

/* 0 if the recording does not say. */
uint32_t forks_parent(const struct forks *forks, uint32_t pid);
/*
 * `time_ns`, or the moment after the process's fork if that follows closely. At a fork perf drops
 * what it knew of the pid, and the watcher's time for the same fork can be a little before perf's.
 */
uint64_t forks_not_before(const struct forks *forks, uint32_t pid, uint64_t time_ns);
