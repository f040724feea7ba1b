/* The few facts that the runtime needs from /proc/PID/status. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct process_status {
	int parent_pid;
	unsigned thread_count;
	unsigned seccomp_filters;
	/* Stopped by a signal or by a tracer. */
	bool stopped;
	bool is_asleep; /* in a system call, or ended */
	/* How often the thread has left its CPU. Only profkeep_status_threads() reads this far. */
	uint64_t switches;
};

/* What the threads of this process, other than the caller, were doing at one moment. */
struct thread_survey {
	bool is_any_busy; /* some thread is not asleep, or /proc is missing and one may not be */
	/* Equal in two surveys when the same threads slept through all the time between them. */
	uint64_t sleep_digest;
};

/* `pid` 0 is the calling thread. Uses only openat, pread and close. Returns 0 or -errno. */
int profkeep_status_read(int pid, struct process_status *status);

/* The caller holds the hub's lock. */
struct thread_survey profkeep_status_threads(void);

/* Whether another thread lives, or may. The caller holds the hub's lock. */
bool profkeep_status_has_other_threads(void);

/* Whether the process has never had a second thread. False when libc does not say. */
bool profkeep_status_is_single_threaded(void);
