/* Runs the real perf. When perf ends, what it printed is shown, unless that is routine. */
#pragma once

#include "base/subprocess.h"

#define PERF_START_TIMEOUT_S 120

/* A running `perf record`. It ends by itself when the last process that it samples has ended. */
struct perf_recorder {
	struct subprocess perf;
	/* A socket on which perf takes commands such as "stop". */
	int control_fd;
	bool is_attached;
};

struct perf_recorder_options {
	const char *output;
	char *const *user_options; /* ends with NULL */
	/* These processes and whatever they start; or, unless it is -1, this cgroup. */
	const int *pids;
	size_t pid_count;
	int cgroup_fd;
	/* They were running already. The caller adds their mappings (target/roster.h). */
	bool is_attached;
};

/* Fails, with advice, unless the kernel lets this user sample at all. */
int perf_check_permission(struct error *error);

/* Starts perf, and returns at once. After a success, call one of the last three functions. */
int perf_recorder_spawn(struct perf_recorder *recorder, const struct perf_recorder_options *options,
			struct error *error);
/* Waits until perf is sampling, which `control_fd` shows by being readable. False if it failed. */
bool perf_recorder_await(struct perf_recorder *recorder);

/* For a perf that failed to start. Shows its complaint, and returns a negative errno. */
int perf_recorder_explain(struct perf_recorder *recorder, struct error *error);
/* Kills perf, and shows nothing. */
void perf_recorder_cancel(struct perf_recorder *recorder);
/* Ends the recording, if it has not ended, and waits for perf. */
int perf_recorder_finish(struct perf_recorder *recorder, struct error *error);

/* Whether the user's options for `perf record` ask that nothing go into the build-id cache. */
bool perf_options_refuse_cache(char *const *options);
