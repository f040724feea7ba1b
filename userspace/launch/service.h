/* The collector for processes that something else starts: `profkeep agent`. */
#pragma once

#include "agent/agent.h"

/* Collects until it is stopped. In the `background` it returns once collection has begun. */
int service_run(const struct agent_options *options, bool background);
