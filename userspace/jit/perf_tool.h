/* Runs the real perf. When perf ends, what it printed is shown, unless that is routine. */
#pragma once

#include "base/subprocess.h"

/* A running `perf record`. It ends by itself when the last process that it samples has ended. */
struct perf_recorder {
	struct subprocess perf;
	/* A socket on which perf takes commands such as "stop". */
	int control_fd;
};

/*
 * Returns once `perf record` is sampling `pid` and whatever that starts. `options` ends with NULL.
 * After a success, call perf_recorder_finish().
 */
int perf_recorder_start(struct perf_recorder *recorder, pid_t pid, const char *output,
			char *const *options, struct error *error);
/* Ends the recording, if it has not ended, and waits for perf. */
int perf_recorder_finish(struct perf_recorder *recorder, struct error *error);
