#include "jit/forks.h"

#include <errno.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/macros.h"

/* Longer than the gap between two records of one fork, and shorter than the reuse of a pid. */
#define SAME_FORK_NS (100 * NS_PER_MS)

void forks_deinit(struct forks *forks)
{
	free(forks->list);
}

int forks_add(struct forks *forks, const struct perf_task *task)
{
	if (task->pid == task->parent_pid)
		return 0;
	if (ARRAY_RESERVE(forks->list, forks->capacity, forks->count + 1) < 0)
		return -ENOMEM;
	forks->list[forks->count++] = *task;
	return 0;
}

static int compare_pids(const void *left, const void *right)
{
	return COMPARE(((const struct perf_task *)left)->pid,
		       ((const struct perf_task *)right)->pid);
}

static int compare_forks(const void *left, const void *right)
{
	const struct perf_task *a = left, *b = right;

	if (a->pid != b->pid)
		return compare_pids(a, b);
	return COMPARE(a->time_ns, b->time_ns);
}

/* For bsearch(): matches a fork of the key's pid within SAME_FORK_NS after the key's time. */
static int compare_with_next_fork(const void *key, const void *item)
{
	const struct perf_task *a = key, *b = item;

	if (a->pid == b->pid && b->time_ns - a->time_ns < SAME_FORK_NS)
		return 0;
	return compare_forks(a, b);
}

void forks_sort(struct forks *forks)
{
	if (forks->count)
		qsort(forks->list, forks->count, sizeof(*forks->list), compare_forks);
}

static const struct perf_task *find(const struct forks *forks, uint32_t pid, uint64_t time_ns,
				    int (*compare)(const void *, const void *))
{
	struct perf_task key = {.pid = pid, .time_ns = time_ns};

	return forks->count ? bsearch(&key, forks->list, forks->count, sizeof(key), compare) : NULL;
}

uint32_t forks_parent(const struct forks *forks, uint32_t pid)
{
	const struct perf_task *task = find(forks, pid, 0, compare_pids);

	return task ? task->parent_pid : 0;
}

uint64_t forks_not_before(const struct forks *forks, uint32_t pid, uint64_t time_ns)
{
	const struct perf_task *task = find(forks, pid, time_ns, compare_with_next_fork);

	return task ? task->time_ns + 1 : time_ns;
}
