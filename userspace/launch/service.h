/* The agent of `profkeep agent`: it collects from processes that something else starts. */
#pragma once

#include "agent/agent.h"

/*
 * Collects until `profkeep stop` or a signal, and returns the exit status. With `background` a
 * child does that, and the call returns as soon as collection has begun.
 */
int service_run(const struct agent_options *options, bool background);
