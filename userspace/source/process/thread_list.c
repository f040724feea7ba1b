#include "source/process/thread_list.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/proc.h"
#include "base/text.h"

void thread_list_deinit(struct thread_list *threads)
{
	free(threads->ids);
	*threads = (struct thread_list){0};
}

bool thread_list_has(const struct thread_list *threads, int tid)
{
	for (size_t i = 0; i < threads->count; i++)
		if (threads->ids[i] == tid)
			return true;
	return false;
}

int thread_list_add(struct thread_list *threads, int tid)
{
	if (thread_list_has(threads, tid))
		return 0;
	if (ARRAY_RESERVE(threads->ids, threads->capacity, threads->count + 1) < 0)
		return -ENOMEM;
	threads->ids[threads->count++] = tid;
	return 0;
}

void thread_list_remove(struct thread_list *threads, int tid)
{
	size_t kept = 0;

	for (size_t i = 0; i < threads->count; i++)
		if (threads->ids[i] != tid)
			threads->ids[kept++] = threads->ids[i];
	threads->count = kept;
}

int thread_list_read(struct thread_list *threads, int pid)
{
	struct proc_stat status;
	char path[32];
	uint64_t tid;

	snprintf(path, sizeof(path), "/proc/%d/task", pid);

	_cleanup_(closedir_p) DIR *directory = opendir(path);

	if (!directory)
		return -errno;
	for (struct dirent *entry; (entry = readdir(directory));) {
		if (text_to_u64(entry->d_name, INT_MAX, &tid) < 0)
			continue;
		/* A main thread that has exited stays listed until the process ends. */
		if ((int)tid == pid && (proc_stat(pid, &status) < 0 || status.is_exiting))
			continue;
		if (thread_list_add(threads, tid) < 0)
			return -ENOMEM;
	}
	return 0;
}
