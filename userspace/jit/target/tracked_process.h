/* One live process under the tracker (tracker.h). */
#pragma once

#include "jit/probe/watcher.h"
#include "jit/target/process_sources.h"
#include "jit/target/roster.h"

struct tracked_process {
	int pid;
	uint64_t known_ns; /* since when it has been tracked, or its last exec */
	uint64_t exec_ns;  /* 0 unless its exec was seen */
	struct thread_list threads;
	struct process_sources sources;
	bool may_be_jvm; /* and has not been tried as one */
	bool is_missing; /* from the last listing of the cgroup */
	UT_hash_handle hh;
};

/* A process with its main thread alone. NULL when out of memory. */
struct tracked_process *tracked_process_create(struct store *store, int pid, uint64_t time_ns);
void tracked_process_destroy(struct tracked_process *process, bool has_ended);

/* Takes an event of the process, other than its fork. */
void tracked_process_apply(struct tracked_process *process, const struct tree_event *event);

/*
 * For a process whose start was not seen. Reads its threads and mappings from /proc, and tells
 * `watcher` (which may be NULL) as if they had come at `known_ns`. False if it has ended.
 */
bool tracked_process_adopt(struct tracked_process *process, struct watcher *watcher);
/*
 * Puts the present state of the process in the roster, dated `time_ns`, and holds the files of what
 * it has mapped or has inherited. Call it once at most, and after perf has begun.
 */
void tracked_process_take_snapshot(struct tracked_process *process, struct roster *roster,
				   uint64_t time_ns);
