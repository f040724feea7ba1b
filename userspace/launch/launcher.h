/*
 * The processes and signals of `profkeep run` and `profkeep perf`. Start here for this folder.
 *
 * Both run a command and watch all that it starts. The command must get its signals as if profkeep
 * were not there, and the output must be finished however the command ends. One process cannot do
 * both. If it stays in the shell's job (the process group), a SIGKILL for the job kills it too. If
 * it leaves the job, the shell has nothing there to wait for or to signal. So there are four:
 *
 *   launcher           The process that the shell started. It stays in the job, passes signals on
 *    |                 to the agent, and exits with the agent's status.            (launcher.c)
 *    +- group listener Stays in the job, and only receives signals.          (group_listener.c)
 *    +- agent          Forks the command, leaves the job's session, and does the work. It reaps
 *        |             the command and the orphans below it.                   (command_tree.c)
 *        +- command    Stays in the job. It waits to exec until the agent is ready.   (child.c)
 *
 * A signal that is sent to the whole job, as by Ctrl-C or `kill -- -PGID`, reaches the command
 * directly. A signal that is sent to the launcher alone has to be passed on. The launcher receives
 * both kinds alike, so it asks the group listener whether that got the signal too.
 *
 * After the command has ended, the agent lingers: it waits a limited time for the processes that
 * the command left running. A signal of either kind ends that wait.
 *
 * If the agent dies, the command becomes the launcher's child and runs on.
 *
 * The work itself is in run.c for `profkeep run`, and in jit/profile.c for `profkeep perf`.
 * Under sudo, caller.h gives the command back what sudo changed. `profkeep run --sudo` has the
 * same four processes, but the third only stands in for an agent elsewhere (split_run.h).
 * `profkeep agent` has no command, so its agent needs none of the other processes (service.c).
 */
#pragma once

#include "launch/command_tree.h"

struct launcher_options {
	struct command_tree_options tree;
	/* The agent's main function. It gets `tree.context`, and returns the exit status. */
	int (*run_agent)(struct command_tree *tree, void *context);
	/* If the agent dies, these two are printed in a row: "perf.data" "was not written". */
	const char *output;
	const char *output_state_without_agent;
};

/* Makes the calling process the launcher, and forks the agent. Returns the exit status. */
int launcher_run(struct launcher_options *options);
