/* For a wrapper that has work to do after its tool, and must otherwise pass for that tool. */
#pragma once

#include <stdbool.h>

/*
 * Forks. Returns false in the process that is to exec the tool, which is this one if it cannot
 * fork. The other returns true once the tool has succeeded, and otherwise ends as the tool did.
 */
bool waiting_for_tool(void);
