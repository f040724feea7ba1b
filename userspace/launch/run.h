/* The agent of `profkeep run`: it collects counters from a command and its descendants. */
#pragma once

#include "agent/agent.h"

/* What is said of the output directory when the agent has died. */
#define RUN_STATE_WITHOUT_AGENT "is incomplete, and has what it wrote last"

/* Returns the exit status, once the output is written and the command has ended. */
int run_command(struct agent_options *options);

/* The exit status of a run. `has_succeeded` is the result of agent_finish(). */
int run_exit_status(const struct agent_options *options, int command_status, bool has_succeeded);
