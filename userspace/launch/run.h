/* The agent of `profkeep run`: it collects counters from a command and its descendants. */
#pragma once

#include "agent/agent.h"

/* Returns the exit status, once the output is written and the command has ended. */
int run_command(const struct agent_options *options);
