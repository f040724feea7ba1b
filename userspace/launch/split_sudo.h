/* Starting the agent of `profkeep run --sudo`. See split_run.h. */
#pragma once

#include "base/error.h"

/*
 * Runs sudo to its end. `arguments` are the words after "run". Returns the connection to the agent,
 * or a negative errno.
 */
int split_sudo_start_agent(char **arguments, struct error *error);
