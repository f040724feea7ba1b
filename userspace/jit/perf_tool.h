/* Runs the real perf. What it prints is held back, and shown when it is not routine. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct perf_tool {
	pid_t pid; /* 0 unless it runs */
	int messages_fd;
	int control_fd;
};

#define PERF_TOOL_INIT                                                                             \
	{                                                                                          \
		.messages_fd = -1, .control_fd = -1                                                \
	}

/* Returns once `perf record` is sampling `pid` and whatever that starts. `options` ends in NULL. */
int perf_tool_record(struct perf_tool *perf, pid_t pid, const char *output, char *const *options,
		     struct error *error);
/* Ends the recording, if it has not ended, and waits for perf. */
int perf_tool_finish(struct perf_tool *perf, struct error *error);

int perf_tool_inject(const char *input, const char *output, struct error *error);
