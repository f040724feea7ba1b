/* The few facts that the runtime needs from /proc/PID/status. */
#pragma once

#include <stdbool.h>

struct process_status {
	int parent_pid;
	unsigned thread_count;
	unsigned seccomp_filters;
	/* Stopped by a signal or by a tracer. */
	bool stopped;
	bool is_asleep; /* in a system call, or ended */
};

/* `pid` 0 is the calling thread. Uses only openat, pread and close. Returns 0 or -errno. */
int profkeep_status_read(int pid, struct process_status *status);

/*
 * Whether /proc shows a thread, besides the caller, that is not asleep. The caller holds the hub's
 * lock.
 */
bool profkeep_status_has_busy_threads(void);
