/*
 * `profkeep perf`: records a command's tree, or what is running already, and leaves a file in which
 * JIT code has names. Start here for this folder.
 *
 * The command is started as for `profkeep run` (launch/launcher.h), with variables that make its
 * runtimes name their code (runtimes/runtime.h). The agent then
 *
 *   1. runs `perf record`                                                    (recording.h)
 *   2. meanwhile follows the processes, to hold their sources of names open,
 *      and to write jitdumps for the JITs that talk only to gdb              (target/tracker.h)
 *   3. adds the sampled code from all the jitdumps and perf maps             (naming/naming.h)
 *   4. says how many samples got names, lines and stacks                     (jit_summary.h)
 */
#pragma once

#include <stdint.h>

#include "base/rights.h"
#include "jit/target/target.h"

struct profile_options {
	const char *output;
	uint64_t linger_s;
	bool keeps_environment;	   /* the runtimes' settings are not added */
	struct user user;	   /* who runs the command */
	char *const *perf_options; /* ends with NULL */
	/* If this is set, the command is not recorded, and may have no words. */
	struct target target;
	char **command; /* ends with NULL */
};

/* Returns the exit status: the command's, or EXIT_OWN_FAILURE after a message. */
int profile_run(struct profile_options *options);
