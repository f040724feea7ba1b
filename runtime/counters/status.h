/* The few facts that the runtime needs from /proc/PID/status. */
#pragma once

#include <stdbool.h>

struct process_status {
	int parent_pid;
	unsigned thread_count;
	unsigned seccomp_filters;
	bool stopped;
};

/* `pid` 0 is the calling thread. Uses only openat, pread and close. 0 or a negative errno. */
int profkeep_status_read(int pid, struct process_status *status);
