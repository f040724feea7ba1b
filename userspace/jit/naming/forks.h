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

/* The fork that made the process which had `pid` at this time; NULL if the recording lacks it. */
const struct perf_task *forks_find(const struct forks *forks, uint32_t pid, uint64_t time_ns);
