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

/* Whether perf was built to unwind with libdw, and without libunwind. False if it does not say. */
bool perf_tool_unwinds_with_libdw(void);

/* Runs `perf inject --jit`, which copies a recording and adds the code in its jitdumps. */
int perf_tool_inject(const char *input, const char *output, struct error *error);
