/* The forks in a recording. Add them all and call forks_sort() before making any query. */
#pragma once

#include <stddef.h>

#include "source/process/perf_records.h"

struct forks {
	struct perf_task *list;
	size_t count;
	size_t capacity;
};

void forks_deinit(struct forks *forks);
/* Adds a fork record, unless it is of a new thread. 0 or -ENOMEM. */
int forks_add(struct forks *forks, const struct perf_task *task);
void forks_sort(struct forks *forks);

/* The parent of `pid`, or 0 if the recording does not say. */
uint32_t forks_parent(const struct forks *forks, uint32_t pid);
/*
 * If `pid` was forked shortly after `time_ns`, returns a time just after that fork. Otherwise
 * returns `time_ns`.
 *
 * The watcher dates a child's inherited code by its own record of the fork, which can be a little
 * earlier than perf's record. Code with that date would lose its names, because at a fork perf
 * forgets what it knew of the pid.
 */
uint64_t forks_not_before(const struct forks *forks, uint32_t pid, uint64_t time_ns);
