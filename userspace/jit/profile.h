/*
 * `profkeep perf`: records a command's tree, and leaves a file in which JIT code has names. Start
 * here for this folder.
 *
 * perf learns of generated code from a jitdump, a file in which a JIT lists its functions. The JIT
 * maps that file executable, so that the recording holds its path; that mapping is the "marker".
 * Afterwards `perf inject` reads each marked jitdump, and adds its functions to the recording.
 *
 * The command is started as for `profkeep run` (launch/launcher.h). The agent then
 *
 *   1. runs `perf record` on the command                                     (perf_tool.h)
 *   2. meanwhile writes jitdumps for the JITs that talk only to gdb          (watcher.h)
 *   3. moves all the jitdumps into one directory, and repairs them           (dump_store.h)
 *   4. edits the recording to match                                          (recording.h)
 *   5. runs `perf inject`
 */
#pragma once

#include <stdint.h>

#include "base/rights.h"

#define PROFILE_STORE_SUFFIX ".jit"

struct profile_options {
	const char *output;
	uint64_t linger_s;
	struct user user;	   /* who runs the command */
	char *const *perf_options; /* ends with NULL */
	char **command;		   /* ends with NULL */
};

/* Returns the exit status: the command's, or EXIT_OWN_FAILURE after a message. */
int profile_run(struct profile_options *options);
