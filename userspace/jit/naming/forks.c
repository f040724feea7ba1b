#include "jit/naming/forks.h"

#include <errno.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/macros.h"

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

static int compare_forks(const void *left, const void *right)
{
	const struct perf_task *a = left, *b = right;

	if (a->pid != b->pid)
		return COMPARE(a->pid, b->pid);
	return COMPARE(a->time_ns, b->time_ns);
}

void forks_sort(struct forks *forks)
{
	array_sort_unless_sorted(forks->list, forks->count, sizeof(*forks->list), compare_forks);
}

const struct perf_task *forks_find(const struct forks *forks, uint32_t pid, uint64_t time_ns)
{
	struct perf_task key = {.pid = pid, .time_ns = time_ns};
	size_t after =
		array_count_up_to(&key, forks->list, forks->count, sizeof(key), compare_forks);

	return after && forks->list[after - 1].pid == pid ? &forks->list[after - 1] : NULL;
}
