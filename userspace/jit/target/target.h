/* What is running already and is to be recorded: some processes, or a cgroup. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

/* Start it zeroed. */
struct pid_list {
	int *pids;
	size_t count;
	size_t capacity;
};

void pid_list_deinit(struct pid_list *list);
/* 0 or -ENOMEM. */
int pid_list_add(struct pid_list *list, int pid);

/* Start it zeroed, which stands for no target: a command is recorded instead. */
struct target {
	struct pid_list roots;	 /* with all that is below them */
	const char *cgroup_path; /* borrowed */
	int cgroup_fd;		 /* only with a path */
};

void target_deinit(struct target *target);

/* Adds the processes of "PID[,PID...]". Fails unless each of them lives and may be recorded. */
int target_add_pids(struct target *target, const char *text, struct error *error);
int target_set_cgroup(struct target *target, const char *path, struct error *error);

static inline bool target_is_set(const struct target *target)
{
	return target->roots.count || target->cgroup_path;
}

/*
 * Adds the processes that the target has now, which may include profkeep's own. 0 or a negative
 * errno; -ENOENT if the cgroup has been removed.
 */
int target_list(const struct target *target, struct pid_list *list);
