/* The agent's loop while perf records, and the rules for when that ends. */
#pragma once

#include "jit/recording.h"
#include "launch/command_tree.h"

/*
 * These return the exit status. The first records until the command has ended, and lingers for what
 * that left running.
 */
int follow_command(struct recording *recording, struct command_tree *tree);
/*
 * Records until a signal comes or, if there is a command, until that ends. It also stops when the
 * processes have all ended. A cgroup may fill again, and a command may be about to end, so for
 * those it lingers first, as it does for a command that survives SIGINT or SIGTERM.
 */
int follow_target(struct recording *recording, struct command_tree *tree);
