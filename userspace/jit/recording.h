/* `perf record` at work, with the tracker (target/tracker.h) beside it. */
#pragma once

#include "jit/perf_tool.h"
#include "jit/target/tracker.h"

/* Set the first four fields, and zero the rest. */
struct recording {
	struct store *store;
	const struct target *target;
	char *const *perf_options; /* ends with NULL */
	const char *path;	   /* the file to write, in the store's directory */

	struct perf_recorder recorder;
	struct tracker *tracker;
	struct roster roster;
	struct attached_jvms jvms;
	struct error why_no_probe; /* is empty if there is a probe on gdb's hook */
};

/* Call this once the sources have been gathered. */
void recording_deinit(struct recording *recording);

/*
 * Returns once the target is being sampled; or, if there is none, `command_pid` with all that it
 * starts. After a success, call recording_stop().
 */
int recording_start(struct recording *recording, int command_pid, struct error *error);
/* Leaves the file at `path`, still without names. */
int recording_stop(struct recording *recording, struct error *error);
