/*
 * `profkeep run --sudo`: only the agent goes through sudo. Read launcher.h first.
 *
 * The command must not descend from sudo, so the agent cannot be its parent. The process that would
 * have been the agent keeps the user's rights, and does all that a parent has to do:
 *
 *   launcher
 *    +- sudo           Asks for the password, starts the agent, and ends. The rest begins only
 * then, |                 so the command never shares its terminal or its input with sudo.
 *    +- group listener
 *    +- stand-in       Forks and reaps the command, passes signals on, and times the linger.
 *        +- command                                                               (split_run.c)
 *
 *   agent              In a session of its own. It only collects.               (split_agent.c)
 *
 * sudo closes descriptors, so the agent connects to a socket that the launcher has named on its
 * command line. split_link.h has what the stand-in and the agent then say to each other.
 *
 * Programs and inner runs look for the agent among their ancestors, and believe a socket only if
 * that ancestor began to listen on it. So the stand-in does that, and hands the socket to the
 * agent.
 *
 * The agent trusts nothing that the stand-in says about who the user is, or whose the command is.
 */
#pragma once

#include "agent/agent.h"

/* The option of `profkeep run` that makes it such an agent. Its value names the socket. */
#define SPLIT_RUN_AGENT_OPTION "for-launcher"

/* The user's side. `arguments` are the words after "run". Returns the exit status. */
int split_run_command(struct agent_options *options, char **arguments);

/* What sudo runs. It returns an exit status as soon as a child has become the agent. */
int split_run_serve(struct agent_options *options, const char *socket_name);
